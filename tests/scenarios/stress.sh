# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Kernels: debug (pci-debug)
# Builds: stress
#
# The tests of tests/stress. Reports and leaks that they provoke fail the guest's final check.

stress() {
	"$VHCA_PROGRAMS/stress-test" "$1"
}

# The kernel's usual rate limit lets ten lines through in five seconds, and one that counts the rest.
# Kernels: (6.1) (6.12) (latest) debug (pci-debug) (kcsan) (threaded)
test_generator_harms_nobody() {
	local start=$SECONDS lines

	dmesg --clear
	stress generator | tee /run/generator
	note "$(grep -o '[0-9]* lives.*' /run/generator)"
	lines=$(dmesg | wc -l)
	[ "$lines" -le $((11 * ((SECONDS - start) / 5 + 2))) ] ||
		fail "the log has $lines new lines: $(dmesg | tail -n 40)"
}

# Kernels: (6.1) (6.12) (latest) debug (pci-debug) (kcsan) (threaded)
test_cpus_and_affinities_change() {
	stress cpus_and_affinities_change
}

test_objects_are_made_until_the_limit() {
	stress objects_are_made_until_the_limit
}

test_each_allocation_of_a_verb_fails() {
	stress each_allocation_of_a_verb_fails
}

# Kernels: (debug)
test_each_allocation_of_the_module_fails() {
	rmmod vhca
	stress each_allocation_of_the_module_fails
	load_vhca
	ping_pong vhca0
}
