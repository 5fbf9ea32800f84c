# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Kernels: 6.1 6.12 debug

readonly TRACING=/sys/kernel/tracing

test_a_completion_can_be_followed() {
	local stage trace rest

	echo mono >$TRACING/trace_clock
	echo 1 >$TRACING/events/vhca/enable
	pair ib_read_lat -d vhca0 -x 0 -F -e -n 5
	echo 0 >$TRACING/events/vhca/enable
	trace=$(<$TRACING/trace)

	rest=$trace
	for stage in doorbell wqe cqe eqe_write irq eqe_read cq_handler; do
		[[ $rest = *" vhca_$stage: "* ]] || fail "vhca_$stage is not in its place: $trace"
		rest=${rest#*" vhca_$stage: "}
	done
}
