# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The verdict on a run, from the guest's console log. The log of a VM's directory is DIR/console.

readonly SPLAT='\[ *[0-9]+\.[0-9]+\] (WARNING:|BUG:|kernel BUG|Oops|UBSAN:|ODEBUG:|Kernel panic'\
'|general protection fault|-+\[ cut here|watchdog: BUG:|INFO: task .* blocked|INFO: trying to'\
'|rcu: INFO:|irq [0-9]+: nobody cared|unregister_netdevice: waiting|kmemleak: [0-9]+ new)'\
'|^unreferenced object 0x'
readonly OOM_KILL='\[ *[0-9]+\.[0-9]+\] Out of memory: Killed process'
# A kernel that cannot go on for want of memory panics, which is no bug.
readonly FATAL_OOM='\] (Kernel panic - not syncing: (System is deadlocked on memory|Out of memory)'\
'|Initramfs unpacking failed: write error)|^qemu.*: initrd is too large'
readonly HOST_OOM='^qemu.*: (cannot set up guest memory|unable to map backing store)'

# fail_with_console DIR STATUS MESSAGE: show the log from just before its first
# splat, or else its end; keep it; and exit.
fail_with_console() {
	local node=${1#"$SCRATCH"} log first

	node=${node#/}
	log=$CACHE/logs/${SCRATCH##*/}${node:+-$node}.log
	mkdir -p "$CACHE/logs"
	: >>"$1/console"
	tr -d '\r' <"$1/console" >"$log"
	if first=$(grep -anE -m1 "$SPLAT" "$log" | cut -d: -f1); then
		sed -n "$((first > 10 ? first - 10 : 1)),+200p" "$log" >&2
	else
		tail -n 40 "$log" >&2
	fi
	say "${node:+$node: }$3; the console log is kept in $log"
	exit "$2"
}

# console_has DIR PATTERN
console_has() {
	grep -qsaE "$2" "$1/console"
}

# check_console DIR: exit if the kernel has reported a bug, or has died for want of memory.
check_console() {
	local short="the guest ran out of memory"

	console_has "$1" "$SPLAT|$OOM_KILL|$FATAL_OOM|$HOST_OOM" || return 0
	! console_has "$1" "$HOST_OOM" ||
		fail_with_console "$1" "$EXIT_SETUP" "this machine cannot spare VHCA_MEMORY=$MEMORY"
	! console_has "$1" "$FATAL_OOM" ||
		fail_with_console "$1" "$EXIT_SETUP" "$short: raise VHCA_MEMORY from $MEMORY"
	! console_has "$1" "$OOM_KILL" ||
		say "$short, and killed a process: raise VHCA_MEMORY from $MEMORY"
	! console_has "$1" "$SPLAT" ||
		fail_with_console "$1" "$EXIT_SPLAT" "the guest's kernel reported a bug"
}

# fail_vm DIR STATUS: exit as scripts/run should, given how "vm-host run" has failed.
fail_vm() {
	case $2 in
	"$EXIT_TIMEOUT") fail_with_console "$1" "$2" "timed out" ;;
	"$EXIT_SETUP") fail_with_console "$1" "$2" "the VM stopped early" ;;
	*) exit "$2" ;;
	esac
}

# conclude DIR STATUS: likewise, if it may also have succeeded.
conclude() {
	local status

	check_console "$1"
	[ "$2" = 0 ] || fail_vm "$@"
	read -r status <"$1/status"
	[ "$status" != $((128 + 4)) ] || explain_sigill
	exit "$status"
}
