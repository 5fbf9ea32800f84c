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
	PATH=$PWD/stalling:$PATH record stall vm -- true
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

# find_qemu PID: sets QEMU to the grandchild that runs a VM.
find_qemu() {
	local relay

	relay=$(pgrep -x -P "$1" host-relay) && QEMU=$(pgrep -P "$relay" qemu)
}

ended() {
	! grep -qsE '^State:\s+[^Z]' "/proc/$1/status"
}

runs_on --quick host
test_no_signal_leaves_qemu_behind() {
	local signal

	for signal in INT TERM HUP KILL; do
		env --default-signal "$TOP/scripts/run" --timeout 600 -- sleep infinity &
		DEADLINE=600 wait_for QEMU find_qemu $!
		kill -$signal $!
		refuses wait $!
		wait_for "QEMU to end on SIG$signal" ended "$QEMU"
	done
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
}
