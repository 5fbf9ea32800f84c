# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# How the fuzzers are started. In their place is a program that prints its options.

all_run_on --quick host

# fuzz VARIABLE=VALUE...
fuzz() {
	env -u VHCA_SOAK -u VHCA_SEED -u NOTES "$@" "$TOP/scripts/testing/run-fuzzer" /bin/echo
}

# seed_in OUTPUT
seed_in() {
	grep -oP ' -seed=\K\d+' <<<"$1"
}

test_a_soak_takes_a_new_seed_and_prints_it() {
	local first second

	first=$(fuzz VHCA_SOAK=1)
	second=$(fuzz VHCA_SOAK=1)
	[ "$(seed_in "$first")" != "$(seed_in "$second")" ] || fail "the same seed twice: $first"
	contains "the output" "$first" "VHCA_SEED=$(seed_in "$first")"$'\n'
	equal "a given seed" "$(seed_in "$(fuzz VHCA_SOAK=1 VHCA_SEED=7)")" 7
	equal "the usual seed" "$(seed_in "$(fuzz)")" 1
}

test_an_input_has_room_for_64_steps() {
	local step

	step=$(grep -oP '^#define STEP_BYTES \K\d+' "$TOP/tests/fuzz/target.h")
	contains "the options" "$(fuzz)" " -max_len=$((65 * step)) "
}
