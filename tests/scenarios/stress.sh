# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The tests of tests/stress. Reports and leaks that they provoke fail the guest's final check.

all_run_on --all debug --soak pci-debug
builds stress

stress() {
	"$VHCA_PROGRAMS/stress-test" "$1"
}

# The log's last sequence number, which goes on growing when the oldest lines are dropped.
lines_logged() {
	{ dd if=/dev/kmsg iflag=nonblock bs=8k 2>/dev/null || true; } |
		awk -F, '/^[0-9]+,/ { last = $2 } END { print last }'
}

# The kernel's usual rate limit lets ten lines through in five seconds, and one that counts the rest.
runs_on --quick debug --soak 6.1 6.12 latest pci-debug kcsan threaded
test_generator_harms_nobody() {
	local start=$SECONDS lines

	lines=$(lines_logged)
	stress generator | tee /run/generator
	note "$(grep -o '[0-9]* processes.*' /run/generator)"
	lines=$(($(lines_logged) - lines))
	[ "$lines" -le $((11 * ((SECONDS - start) / 5 + 2))) ] ||
		fail "the log has $lines new lines: $(dmesg | tail -n 40)"
}

# The generator earns many findings, so the check has to fail.
runs_on --soak debug
test_generator_under_a_check() {
	local status=0

	# shellcheck disable=SC2016 # for the inner shell
	vhca check -- sh -c '"$0" generator && touch /run/passed' "$VHCA_PROGRAMS/stress-test" ||
		status=$?
	equal "the check's status" $status 66
	rm /run/passed
}

runs_on --soak debug
test_generator_on_a_bad_wire() {
	local kind

	vhca set force_wire=1
	for kind in drop duplicate reorder; do
		vhca fault $kind percent=1
	done
	LOSSY=1 stress generator
	above vhca0 packets_received 0
	above vhca0 duplicate_requests 0
}

runs_on --all debug --soak 6.1 6.12 latest pci-debug kcsan threaded
test_cpus_and_affinities_change() {
	stress cpus_and_affinities_change
}

test_objects_are_made_until_the_limit() {
	stress objects_are_made_until_the_limit
}

test_each_allocation_of_a_verb_fails() {
	stress each_allocation_of_a_verb_fails
}

# reload_core PARAMETER...
reload_core() {
	remove_with_users ib_core
	modprobe ib_core "$@"
	modprobe ib_uverbs
}

# fault_filter FIRST_CALLER FIRST_SPARED LAST_SPARED: addresses among the nearest callers.
fault_filter() {
	local dir=/sys/kernel/debug/failslab

	echo 7 >$dir/stacktrace-depth
	echo "0x$1" >$dir/require-start
	echo "0x$2" >$dir/reject-start
	echo "0x$3" >$dir/reject-end
}

fail_for_any_caller() {
	fault_filter 0 0 0
}

# Thousands of allocations lie deeper, in sysfs, procfs and tracing, and some of those make
# the kernel warn when they fail. ib_uverbs leaks the nodes of a radix tree.
fail_only_near_modules() {
	local first_module=ffffffffa0000000 uverbs

	mapfile -t uverbs < <(grep -iE ' t .*\[ib_uverbs]' /proc/kallsyms | cut -d' ' -f1 | sort)
	at_exit fail_for_any_caller
	fault_filter $first_module "${uverbs[0]}" "${uverbs[-1]}"
}

# The MAD layer allocates each of its receives, so it gets the fewest.
runs_on --soak debug
test_each_allocation_of_the_module_fails() {
	reload_core recv_queue_size=64
	fail_only_near_modules
	stress each_allocation_of_the_module_fails | tee /run/allocations
	note "$(grep -o 'the module: .*' /run/allocations)"
	reload_core
	load_vhca
	ping_pong vhca0
}
