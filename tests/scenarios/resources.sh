# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# "rdma resource" shows every object, with the driver's details.

all_run_on --all 6.12 --soak 6.1
installs rdmacm-utils

readonly KINDS=(qp cq mr pd srq cm_id ctx)

objects() {
	rdma -dd resource show "$1"
}

# shows KIND COUNT REGEX: that many objects match.
shows() {
	local all

	all=$(objects "$1")
	[ "$(grep -cE "$3" <<<"$all")" = "$2" ] || fail "not $2 of these match '$3': $all"
}

test_the_gsi_qp_is_there_from_the_start() {
	shows qp 1 .
	shows qp 1 'lqpn 1 .*type GSI state RTS .*comm \[ib_core\].* drv_'
	shows cq 1 'comm \[ib_core\].* drv_'
}

runs_on --quick 6.12 --soak 6.1
test_a_process_has_all_its_objects_listed() {
	local pid

	start_role sender
	pid=$(pgrep -P $! -x verbs-test)
	kill -STOP "$pid"
	above vhca0 requests 99

	shows qp 2 "type RC state RTS .*pid $pid .* drv_sq_depth 31 .* drv_srqn "
	shows qp 1 "type RC state RTS .*pid $pid .* drv_rq_depth 31 "
	shows qp 1 "type UC state RTS .*pid $pid .* drv_rq_depth 31 "
	shows qp 3 "type UD state RTS .*pid $pid .* drv_rq_depth 31 "
	shows cq 14 "pid $pid .* drv_vector 0 drv_irq [1-9]"
	# Memory that happens to be contiguous gets larger pages.
	shows mr 10 "pid $pid .* drv_kind pinned drv_page_size (4096|8192|16384|32768) "
	shows srq 1 "lqpn [0-9]+-[0-9]+ .*pid $pid "
	# Linux 6.1 asks the driver nothing about SRQs.
	[[ $(uname -r) = 6.1.* ]] || shows srq 1 "drv_depth 31 drv_sges 1 "
	shows pd 1 "pid $pid "
	shows ctx 1 "pid $pid "

	kill -KILL "$pid"
	refuses wait $!
	shows qp 1 .
	shows srq 0 .
}

listens() {
	[[ $(objects cm_id) = *"state LISTEN "*"pid $1 "*"src-addr 192.0.2.1:7174"* ]]
}

runs_on --all 6.12
test_a_listener_is_listed() {
	rping -s -a 192.0.2.1 -p 7174 &
	wait_for "rping's cm_id" listens $!
	kill $!
}

runs_on --soak debug
test_listing_races_with_destruction() {
	local kind output

	start_role churner
	output=$(for _ in {1..60}; do
		printf 'resource show %s\n' "${KINDS[@]}"
	done | nice -n 19 rdma -dd -b - 2>&1)
	refuses grep -i error <<<"$output"
	for kind in lqpn cqn mrn srqn; do
		[ "$(grep -oE " $kind [0-9]+" <<<"$output" | sort -u | wc -l)" -ge 3 ] ||
			fail "the listings met too few objects by $kind"
	done

	rdma link delete vhca0
	wait $!
}
