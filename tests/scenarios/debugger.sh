# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# vhca check --trap, under gdb.

all_run_on --soak 6.12
installs gdb
builds examples

test_the_program_stops_in_the_call_and_can_go_on() {
	local said status=0

	said=$(vhca check --seed 1 --trap -- gdb -nx -batch -ex run -ex backtrace -ex continue \
		--args "$VHCA_PROGRAMS/example" send-queue-unsignaled wrong 2>&1) || status=$?
	equal "the check's status" $status 66
	contains "gdb's output" "$said" 'received signal SIGTRAP'
	contains "the backtrace" "$said" ibv_post_send
	refuses grep -E 'SIGILL|SIGSEGV' <<<"$said"
}
