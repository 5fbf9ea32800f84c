# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Paths, messages and cached steps, for every script. Sourcing this file
# brings in the rest of the library.

set -euo pipefail
shopt -s inherit_errexit

# Exit statuses of our own, beside those of timeout(1).
readonly EXIT_SPLAT=123 EXIT_TIMEOUT=124 EXIT_SETUP=125

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
CACHE=$(realpath -m "${VHCA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/vhca}")
PATH=$PATH:/usr/sbin:/sbin

say() {
	printf 'vhca: %s\n' "$*" >&2
}

die() {
	say "$@"
	exit "$EXIT_SETUP"
}

# usage: the script's header comment is its help text.
usage() {
	sed -n '4,/^[^#]/s/^# \{0,1\}//p' "$0"
}

digest() {
	sha256sum | cut -c1-12
}

# logged WHAT CMD...: run CMD, and show its output only if it fails.
logged() {
	local what=$1 log status
	shift

	log=$(mktemp)
	# Under "if" or "||" a function would run on past its first failure.
	set +e
	(
		set -e
		"$@"
	) >"$log" 2>&1 </dev/null
	status=$?
	set -e
	[ "$status" = 0 ] || tail -n 40 "$log" >&2
	rm -f "$log"
	[ "$status" = 0 ] || die "failed while $what"
}

# step WHAT CMD...: a long step, with its one line of progress.
step() {
	say "$1"
	logged "$@"
}

# cached DIR WHAT CMD...: run CMD inside an empty DIR, unless it once finished.
cached() {
	local dir=$1
	shift

	[ ! -e "$dir/.done" ] || return 0
	mkdir -p "$(dirname "$dir")" || die "cannot write to $CACHE; set VHCA_CACHE"
	(
		flock 9
		[ ! -e "$dir/.done" ] || exit 0
		rm -rf "$dir"
		mkdir "$dir"
		cd "$dir"
		step "$@"
		touch .done
	) 9>"$dir.lock"
}

. "$TOP/scripts/lib/apt.sh"
. "$TOP/scripts/lib/kernel.sh"
