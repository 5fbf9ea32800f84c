# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# scripts/test passes only if every test that it chose has said so.

all_run_on --quick host

# count_results NAME RESULT...: count the results of the tests a and b.
count_results() {
	printf '%s\n' a b >expected
	record "$1" "$TOP/scripts/testing/count-results" expected < <(printf '%s\n' "${@:2}")
	SUMMARY=${OUT##*$'\n'}
}

test_a_failure_fails() {
	count_results failure 'ok a' '# why' 'not ok b'
	status_is 1
	equal "the last line" "$SUMMARY" "1 passed, 1 failed"
	contains "the output" "$OUT" '# why'
}

test_silence_fails() {
	count_results silence 'ok a'
	status_is 1
	contains "the output" "$OUT" 'not ok b (did not report)'
	equal "the last line" "$SUMMARY" "1 passed, 1 failed"
}

test_the_slowest_ten_come_before_the_count() {
	local results

	mapfile -t results < <(printf 'ok c%s (%s.50 s)\n' {1..10}{,})
	count_results slowest 'ok a (0.25 s)' 'not ok b (100.00 s)' "${results[@]}"
	equal "the slowest" "$(tail -n 11 <<<"$OUT" | awk '$1 == "#" { print $2, $4 }' | xargs)" \
		"100.00 b $(for i in {10..2}; do echo "$i.50 c$i"; done | xargs)"
	equal "the last line" "$SUMMARY" "11 passed, 1 failed"
}

test_each_set_holds_the_one_before() {
	local set

	for set in quick all soak; do
		VHCA_SOAK='' VHCA_SECONDS='' "$TOP/scripts/test" --list --$set | sort >$set
	done
	VHCA_SOAK='' "$TOP/scripts/test" --list | sort | cmp - quick
	equal "what only the quick set has" "$(comm -23 quick all)" ''
	equal "what the soak lacks" "$(comm -23 all soak)" ''
	equal "the quick set's groups" "$(grep -oE '^(verbs/[^/]+|\w+)' quick | grep -v stock | uniq | xargs)" \
		'daemon device fuzz guest kunit lint nodes runner scenario verbs/6.12 verbs/pci'
}

# With no compiler, to build a test program would fail.
test_a_name_builds_only_the_programs_that_it_can_match() {
	local name

	for name in lint 6.1/tools/rdma_statistic 'kunit/debug/arm_*'; do
		VHCA_CACHE=$PWD/empty CC=false "$TOP/scripts/test" --list "$name"
	done
	for name in device 'verbs/6.1' '6.1/rule*' 'rule*'; do
		VHCA_CACHE=$PWD/empty CC=false record "build-${name//\//-}" "$TOP/scripts/test" --list "$name"
		contains stderr "$ERR" "failed while building"
	done
}

test_a_name_that_matches_nothing_fails() {
	record unmatched "$TOP/scripts/test" --list lint no_such_test
	status_is 125
	contains stderr "$ERR" "no test matches 'no_such_test'"
}

test_a_guest_test_brings_its_final_check() {
	record glob "$TOP/scripts/test" --list '6.1/tools/rdma_statisti?'
	equal "the list" "$OUT" $'scenario/6.1/tools/rdma_statistic\nguest/6.1/ends_cleanly'
}

runs_on --all host
test_a_signal_ends_the_run() {
	"$TOP/scripts/test" lint/layers verbs/6.12 >signalled.out &
	DEADLINE=600 wait_for "the first result" grep -q "ok lint/layers" signalled.out
	kill $!
	refuses wait $!
	refuses grep "^ok guest/6.12/ends_cleanly" signalled.out
}

test_help_is_the_header_comment() {
	equal "the last line" "$("$TOP/scripts/test" --help | tail -n 1)" \
		'Prints a line for each test, the slowest ten, then "N passed, N failed".'
}
