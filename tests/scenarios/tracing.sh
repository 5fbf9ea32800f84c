# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash

all_run_on --quick 6.12 --soak 6.1 debug

readonly TRACING=/sys/kernel/tracing

# next EVENT FIELDS: read on to the next such event. Leaves BASH_REMATCH.
next() {
	local line

	while read -r line; do
		[[ "$line " =~ \ vhca_$1:\ $2\  ]] && return
	done
	cat $TRACING/trace
	fail "no vhca_$1 with '$2' follows"
}

# Each event is found by the numbers in the ones before it.
follow_a_completion() {
	local qpn wr_id cqn eqn index

	next doorbell '.*kind=send_now object=([0-9]+)'
	qpn=${BASH_REMATCH[1]}
	next wqe "qpn=$qpn .*wr_id=([0-9a-fx]+)"
	wr_id=${BASH_REMATCH[1]}
	next cqe "cqn=([0-9]+) .*qpn=$qpn .*wr_id=$wr_id status=0"
	cqn=${BASH_REMATCH[1]}
	next eqe_write "eqn=([0-9]+) index=([0-9]+) .*object=$cqn"
	eqn=${BASH_REMATCH[1]} index=${BASH_REMATCH[2]}
	next irq ".*eqn=$eqn"
	next eqe_read "eqn=$eqn index=$index .*object=$cqn"
	next cq_handler ".*cqn=$cqn"
}

test_a_completion_can_be_followed() {
	echo mono >$TRACING/trace_clock
	echo 1 >$TRACING/events/vhca/enable
	pair ib_read_lat -d vhca0 -x 0 -F -e -n 5
	echo 0 >$TRACING/events/vhca/enable
	follow_a_completion < <(cat $TRACING/trace)
}
