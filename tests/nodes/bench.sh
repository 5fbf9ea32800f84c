# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# scripts/bench --wire runs, and reports both drivers. No figure is judged here.

runs_on --soak host
test_table_shows_both_drivers() {
	local row

	record wire-bench "$TOP/scripts/bench" --wire --timeout 600 --rounds 1
	status_is 0
	for row in '64 KiB write, MiB/s' '64 B writes, 1 per doorbell, 1000/s' 'send latency, us'; do
		grep -E "^$row( +[0-9.]+ \([0-9.-]+\)){2} +[0-9.]+x\$" <<<"$OUT"
	done
}
