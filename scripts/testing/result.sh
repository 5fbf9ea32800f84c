# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# A result is a line "ok PATH (SECONDS s)" or "not ok PATH (SECONDS s)".

# start_timer: sets STARTED, in microseconds. The decimal point depends on the locale.
start_timer() {
	STARTED=${EPOCHREALTIME//[!0-9]/}
}

# result STATUS PATH: for a test that began at STARTED.
result() {
	local verdict=ok hundredths=$(((${EPOCHREALTIME//[!0-9]/} - STARTED) / 10000))

	[ "$1" = 0 ] || verdict='not ok'
	[ $hundredths -ge 0 ] || hundredths=0
	printf '%s %s (%d.%02d s)\n' "$verdict" "$2" $((hundredths / 100)) $((hundredths % 100))
}
