# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Paths, messages and cached steps, for every script. Sourcing this file
# brings in the rest of the library.

set -euo pipefail
shopt -s inherit_errexit

# Exit statuses of our own, beside those of timeout(1).
readonly EXIT_SPLAT=123 EXIT_TIMEOUT=124 EXIT_SETUP=125
# Where the kernel's makefiles can work
readonly PLAIN_PATH='^[[:alnum:]/._+@-]+$'

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
CACHE=$(realpath -m "${VHCA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/vhca}")
. "$TOP/scripts/lib/hosts.sh"
# What is built from this checkout
WORK=$CACHE/work-$(sha256sum <<<"$TOP" | cut -c1-12)
PROGRAMS=$WORK/tests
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
	sed -n '4,/^$/s/^# \{0,1\}//p' "$0"
}

digest() {
	sha256sum | cut -c1-12
}

# logged WHAT CMD...: run CMD, and show its output only if it fails.
logged() {
	local what=$1 file log status
	shift

	file=$(mktemp)
	exec {log}>"$file"
	rm "$file"
	# Under "if" or "||" a function would run on past its first failure.
	set +e
	(
		set -e
		"$@"
	) 1>&"$log" 2>&1 </dev/null
	status=$?
	set -e
	[ "$status" = 0 ] || tail -n 40 "/dev/fd/$log" >&2
	exec {log}>&-
	[ "$status" = 0 ] || die "failed while $what"
}

# step WHAT CMD...: a long step, with its one line of progress.
step() {
	say "$1"
	logged "$@"
}

need_cache() {
	[[ $CACHE =~ $PLAIN_PATH ]] ||
		die "the kernel cannot build under '$CACHE'; set VHCA_CACHE to a plainer path"
	if ! mkdir -p "$CACHE" 2>/dev/null || [ ! -w "$CACHE" ]; then
		die "cannot write to $CACHE; set VHCA_CACHE"
	fi
}

# The directories of the cache that this script has used
CACHE_USED=()

# mark_done DIR [FILE...]: with checksums of those files or of all, for discard_damaged.
mark_done() (
	cd "$1" || exit
	shift
	find "${@:-.}" -xtype f ! -name '.done*' -exec md5sum {} + >.done.new
	mv .done.new .done
)

# cached DIR WHAT CMD...: run CMD inside an empty DIR, unless it once finished.
cached() {
	local dir=$1 time
	shift

	CACHE_USED+=("$dir")
	[ ! -s "$dir/.done" ] || return 0
	need_cache
	mkdir -p "$(dirname "$dir")"
	(
		flock 9
		[ ! -s "$dir/.done" ] || exit 0
		# The directory is whole, but has no checksums. What was built from it stays newer.
		if [ -e "$dir/.done" ]; then
			time=$(stat -c %y "$dir/.done")
			mark_done "$dir"
			touch -d "$time" "$dir/.done"
			exit 0
		fi
		rm -rf "$dir"
		mkdir "$dir"
		cd "$dir"
		step "$@"
		mark_done .
	) 9>"$dir.lock"
}

# Delete those of CACHE_USED whose files have changed, and succeed if there were any. That
# reads them all, so it is only for after a failure.
discard_damaged() {
	local dir found=1

	for dir in "${CACHE_USED[@]}"; do
		[ -s "$dir/.done" ] || continue
		env -C "$dir" md5sum --check --status .done 2>/dev/null && continue
		say "$dir is damaged, and is made again"
		flock "$dir.lock" rm -rf "$dir"
		found=0
	done
	return $found
}

# end_tree PID: a parent first, so that it starts nothing more.
end_tree() {
	local child children

	children=$(pgrep -P "$1" || true)
	kill "$1" 2>/dev/null || true
	for child in $children; do
		end_tree "$child"
	done
}

end_jobs() {
	local pid

	for pid in $(jobs -p); do
		end_tree "$pid"
	done
	wait
}

remove_scratch() {
	end_jobs
	rm -rf "$SCRATCH"
}

# make_scratch: sets SCRATCH to a directory. It and the script's background
# jobs end with the script.
make_scratch() {
	local now

	need_cache
	[ -d "$CACHE/scratch" ] || mkdir -p "$CACHE/scratch"
	printf -v now '%(%Y%m%d-%H%M%S)T' -1
	SCRATCH=$(mktemp -d "$CACHE/scratch/$now-XXXX")
	trap remove_scratch EXIT
	trap 'exit 130' INT
	trap 'exit 143' TERM
}

. "$TOP/scripts/lib/apt.sh"
. "$TOP/scripts/lib/probe.sh"
. "$TOP/scripts/lib/kernel.sh"
. "$TOP/scripts/lib/host-kernel.sh"
. "$TOP/scripts/lib/module.sh"
. "$TOP/scripts/lib/newer.sh"
. "$TOP/scripts/lib/pci.sh"
. "$TOP/scripts/lib/qemu.sh"
. "$TOP/scripts/lib/vm.sh"
. "$TOP/scripts/lib/console.sh"
. "$TOP/scripts/lib/request.sh"
. "$TOP/scripts/lib/kept.sh"
. "$TOP/scripts/lib/nodes.sh"
