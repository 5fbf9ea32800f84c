# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Tests of the scripts' own promises. They run on the host, in a directory that
# lasts as long as scripts/test, so that several can look at one boot.

set_up() {
	mkdir -p runner
	cd runner || exit
	HERE=$PWD
}

# record NAME CMD...: run CMD, unless a test already has. Sets STATUS, OUT and
# ERR; the exact bytes are in the files NAME.out and NAME.err.
record() {
	local base=$HERE/$1
	shift

	if [ ! -e "$base.status" ]; then
		STATUS=0
		"$@" >"$base.out" 2>"$base.err" || STATUS=$?
		echo $STATUS >"$base.status"
	fi
	STATUS=$(<"$base.status")
	OUT=$(tr -d '\0' <"$base.out")
	ERR=$(tr -d '\0' <"$base.err")
}

status_is() {
	[ "$STATUS" = "$1" ] || fail "the status is $STATUS, not $1: $OUT $ERR"
}

vm() {
	"$TOP/scripts/run" --timeout 600 "$@"
}

# descendants PID: one on each line.
descendants() {
	local child

	for child in $(pgrep -P "$1"); do
		echo "$child"
		descendants "$child"
	done
}

# have_ended PIDS
have_ended() {
	local pid

	for pid in $1; do
		! grep -qsE '^State:\s+[^Z]' "/proc/$pid/status" || return
	done
}

# with_library CODE: run it with the functions of scripts/lib.
with_library() {
	bash -c ". \"\$0/scripts/lib/common.sh\"; $1" "$TOP"
}

# Sets OUTSIDE to a new directory that is in no git work tree and not the system's.
make_outside() {
	OUTSIDE=$(mktemp -d /tmp/vhca-test-XXXX)
	at_exit rm -rf "$OUTSIDE"
}

at_exit() {
	UNDO="${*@Q}; ${UNDO:-}"
	trap 'eval "$UNDO"' EXIT
}
