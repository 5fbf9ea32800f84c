# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# How scripts/run fails.

# build_faulty KERNEL: make KERNEL/vhca.ko from faulty.c.
build_faulty() {
	mkdir "$1"
	cp "$TOP/tests/runner/faulty.c" "$1"
	printf 'obj-m := vhca.o\nvhca-y := faulty.o\n' >"$1/Kbuild"
	# shellcheck disable=SC2016 # for the inner shell
	bash -c '. "$0/scripts/lib/common.sh"; need_vm "$1"; make_module "$1" -C "$KERNEL/build" M="$2"' \
		"$TOP" "$1" "$PWD/$1"
}

# with_faulty KERNEL PARAMETER: a command that quiets the console, leaves a bad vhca
# loaded, and succeeds.
with_faulty() {
	build_faulty "$1"
	record "faulty-$1" vm --kernel "$1" -- \
		sh -c "echo 1 >/proc/sys/kernel/printk && rmmod vhca && insmod $1/vhca.ko $2"
}

# log_was_kept TEXT: TEXT was shown, and is in the file that was named.
log_was_kept() {
	local log=${ERR##*the console log is kept in }

	contains stderr "$ERR" "$1"
	grep -F "$1" "$log"
	rm "$log"
}

test_warning_during_rmmod_is_a_splat() {
	with_faulty 6.12 warn=1
	status_is 123
	log_was_kept "faulty_exit"
}

runs_on --soak host
test_leak_is_a_splat() {
	with_faulty debug leak=1
	status_is 123
	log_was_kept "unreferenced object"
}

test_panic_is_a_splat() {
	record panic vm --kernel 6.1 -- sh -c 'echo c >/proc/sysrq-trigger'
	status_is 123
	log_was_kept "Kernel panic"
}

# No option makes a kernel stall at will, so QEMU is a script.
runs_on --quick host
test_stalled_boot_is_a_splat() {
	mkdir stalling
	cat >stalling/qemu-system-x86_64 <<-'END'
		#!/bin/bash
		[ "$1" != --version ] || exec echo "QEMU emulator version 10.0.0"
		echo "[   23.097020] rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:"
		read -rt 120 <&3
		echo "nobody ended the VM"
	END
	chmod +x stalling/*
	PATH=$PWD/stalling:$PATH record stall vm --cold -- true
	status_is 123
	[[ $ERR != *"nobody ended"* ]] || fail "the VM ran on after its stall"
	log_was_kept "detected stalls"
}

runs_on --quick host
test_timeout_ends_the_vm() {
	record timeout "$TOP/scripts/run" --timeout 1 -- sleep infinity
	status_is 124
	contains stderr "$ERR" "timed out; the console log is kept in"
	rm "${ERR##*kept in }"
}

runs_on --quick host
test_no_signal_leaves_a_process_behind() {
	local signal run processes

	for signal in INT TERM HUP KILL; do
		env --default-signal "$TOP/scripts/run" --timeout 600 -- \
			sh -c "touch started-$signal; sleep infinity" &
		run=$!
		DEADLINE=600 wait_for "the command" test -e started-$signal
		processes=$(descendants $run)
		contains "the processes" "$(ps -o comm= -p "${processes//$'\n'/,}")" qemu
		kill -$signal $run
		refuses wait $run
		wait_for "all to end on SIG$signal" have_ended "$processes"
	done
}

test_a_run_that_is_killed_while_it_boots_leaves_no_process() {
	local run processes

	"$TOP/scripts/run" --cold --bus pci --nodes 2 --timeout 600 -- sleep infinity &
	run=$!
	DEADLINE=600 wait_for "both guests" runs_guests $run 2
	processes=$(descendants $run)
	kill -KILL $run
	wait_for "all to end" have_ended "$processes"
}

# runs_guests PID COUNT
runs_guests() {
	[ "$(descendants "$1" | xargs -r ps -o comm= -p | grep -c qemu)" = "$2" ]
}

runs_on --quick host
test_a_guest_that_runs_out_of_memory_says_so() {
	VHCA_MEMORY=' 0.25gb' record oom vm -- sh -c 'tail /dev/zero; echo "tail: $?"; cat /dev/zero >/var/tmp/full'
	status_is 1
	equal stdout "$OUT" 'tail: 137'
	contains stderr "$ERR" "ran out of memory, and killed a process: raise VHCA_MEMORY from 256M"
	contains stderr "$ERR" "ran out of memory for the files outside the live directories; raise VHCA_MEMORY"
}

test_a_command_that_is_broken_off_is_told_of_a_lack_of_memory() {
	VHCA_MEMORY=256M "$TOP/scripts/run" --timeout 600 -- \
		sh -c 'tail /dev/zero; touch starved; sleep infinity' 2>starved.err &
	DEADLINE=600 wait_for "the command" test -e starved
	kill $!
	refuses wait $!
	contains stderr "$(<starved.err)" "slowed by a lack of memory; raise VHCA_MEMORY"
}

test_memory_that_is_too_small_for_the_kernel_or_too_large_is_named() {
	VHCA_KERNEL_OPTIONS=mem=64M record tiny vm -- true
	status_is 125
	contains stderr "$ERR" "raise VHCA_MEMORY"
	VHCA_MEMORY=9999T record huge vm -- true
	status_is 125
	contains stderr "$ERR" VHCA_MEMORY
}

# rejected MESSAGE ARGUMENT...
rejected() {
	rm -f rejected.status
	record rejected "$TOP/scripts/run" "${@:2}"
	status_is 125
	contains stderr "$ERR" "$1"
}

runs_on --quick host
test_bad_options_are_explained() {
	rejected "unknown kernel '5.4'" --kernel 5.4
	rejected "--kernel needs a value" --kernel
	rejected "whole seconds" --timeout=soon
	rejected "a command goes after '--'" true
	rejected "cannot share 'nowhere': it is no directory" --share nowhere -- true
	rejected "cannot share /usr: it is the system's own" --share /usr/../usr -- true
	rejected "not '../up'" --vm ../up -- true
	rejected "--vm needs a value" --vm -- true
	rejected "--stop needs --vm" --stop
	rejected "--stop takes no command" --vm a --stop -- true
	rejected "--vm does not go with --nodes" --vm a --nodes 2 -- true
	VHCA_MEMORY=128M rejected "VHCA_MEMORY=128M is too small" -- true
	VHCA_MEMORY=4 rejected "VHCA_MEMORY=4 is too small" -- true
	VHCA_MEMORY=lots rejected "VHCA_MEMORY must be a size like 512M or 4G, not 'lots'" -- true
	VHCA_CPUS=0 rejected "VHCA_CPUS must be a number from 1 to 255, not '0'" -- true
	VHCA_CPUS=2x rejected "VHCA_CPUS must be" -- true
}
