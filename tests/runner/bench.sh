# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# scripts/bench runs, and reports what it measured. No speed is judged here.

installs jq

short_run() {
	record bench "$TOP/scripts/bench" --timeout 600 --rounds 2 --json bench.json \
		--plot bench.svg floors rate memory
	status_is 0
}

test_json_sums_up_its_samples() {
	local figures=(bare_interrupt empty_doorbell kernel_copy listed_writes null_call
		page_memory pipe_wakeup qp_memory ring_memory single_writes)

	short_run
	equal "the figures" "$(jq -r '.figures | keys | join(" ")' bench.json)" "${figures[*]}"
	jq -e 'def near(a; b): (a / b - 1 | fabs) < 0.001;
		.figures.single_writes | near(.speedup; .vhca.median / .rxe.median) and
		(.rxe | (.samples | length) == 2 and near(.median; .samples | add / 2) and
			.min == (.samples | min) and .max == (.samples | max))' bench.json
	equal "the sizes" "$(jq -c '[.latency_by_size[].bytes] | [first, last]' bench.json)" \
		'[64,1048576]'
}

test_table_and_plot_show_each_device() {
	short_run
	grep -E '^64 B writes, 1 per doorbell, 1000/s( +[0-9.]+ \([0-9.-]+\)){2} +[0-9.]+x$' <<<"$OUT"
	equal "the plot's keys" "$(grep -oE '>(vhca|rxe)<' bench.svg | uniq | xargs)" \
		'>vhca< >rxe< >vhca< >rxe<'
}

test_a_qp_costs_less_than_4_kib() {
	short_run
	jq -e '.figures.qp_memory.vhca.median | debug | . > 2048 and . < 4096' bench.json
}

runs_on --soak host
test_namespaces_have_a_row_for_both_drivers_on_a_kernel_whose_rxe_can() {
	record bench-old "$TOP/scripts/bench" --timeout 600 --rounds 1 --namespaces rate
	status_is 1
	contains "the output" "$OUT$ERR" "rxe works only in the first namespace"
	record bench-namespaces "$TOP/scripts/bench" --timeout 600 --rounds 1 --namespaces \
		--kernel latest --json namespaces.json rate
	status_is 0
	equal "the rows" "$(jq '.figures | map(select(.speedup > 0)) | length' namespaces.json)" 2
}

test_each_workload_and_consumer_has_a_row_for_both_drivers() {
	record bench-rows "$TOP/scripts/bench" --timeout 600 --rounds 1 --json rows.json \
		workloads control nfs mpi
	status_is 0
	equal "the rows" "$(jq '.figures | map(select(.speedup > 0)) | length' rows.json)" 45
}

test_the_start_is_timed_in_three_ways() {
	record bench-start "$TOP/scripts/bench" --rounds 1 --json start.json start
	status_is 0
	equal "the rows" "$(grep -cE '^start .*, s +[0-9.]+ \([0-9.]+-[0-9.]+\)$' <<<"$OUT")" 3
	equal "the figures" "$(jq -r '.figures | map_values(select(.vhca.median > 0)) | keys | join(" ")' start.json)" \
		'cold_start kept_start warm_start'
	refuses grep ^bench- <("$TOP/scripts/run" --list)
}

test_bad_arguments_are_refused_before_the_boot() {
	record bench-name "$TOP/scripts/bench" rate speed
	status_is 125
	contains stderr "$ERR" "no experiment is called 'speed'"
	record bench-rounds "$TOP/scripts/bench" --rounds 101
	status_is 125
	contains stderr "$ERR" "from 1 to 100"
	record bench-file "$TOP/scripts/bench" --json no/such/file rate
	status_is 125
	contains stderr "$ERR" "cannot write to 'no/such/file'"
}
