# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# scripts/test passes only if every test that it chose has said so.

# tally NAME RESULT...: count the results of the tests a and b.
tally() {
	printf '%s\n' a b >expected
	record "$1" "$TOP/scripts/testing/tally" expected < <(printf '%s\n' "${@:2}")
	SUMMARY=${OUT##*$'\n'}
}

test_a_failure_fails() {
	tally failure 'ok a' '# why' 'not ok b'
	status_is 1
	equal "the last line" "$SUMMARY" "1 passed, 1 failed"
	contains "the output" "$OUT" '# why'
}

test_silence_fails() {
	tally silence 'ok a'
	status_is 1
	contains "the output" "$OUT" 'not ok b (did not report)'
	equal "the last line" "$SUMMARY" "1 passed, 1 failed"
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

test_a_signal_ends_the_run() {
	"$TOP/scripts/test" lint/layers verbs/6.12 >signalled.out &
	DEADLINE=600 wait_for "the first result" grep -q "ok lint/layers" signalled.out
	kill $!
	refuses wait $!
	refuses grep "^ok guest/6.12/ends_cleanly" signalled.out
}

test_help_is_the_header_comment() {
	equal "the last line" "$("$TOP/scripts/test" --help | tail -n 1)" \
		'Prints a line for each test, then "N passed, N failed".'
}
