# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The counters that monitoring reads: the port's standard ones, and those of QPs and of MRs.

all_run_on --all 6.12 pci 6.1 --soak debug latest
installs jq

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"

port_counter() {
	cat "/sys/class/infiniband/vhca0/ports/1/counters/$1"
}

# perftest sends a few small messages besides its writes, and each packet has 16 bytes of headers.
runs_on --quick 6.12 --all pci 6.1 --soak debug latest
test_port_counts_the_bytes_of_ib_write_bw_with_odp() {
	local name moved=$((1000 * 64 * KIB)) bytes

	pair ib_write_bw -d vhca0 -x "$(ipv4_gid vhca0)" -F --odp -s $((64 * KIB)) -n 1000
	above vhca0 page_faults 0 || fail "there was no page fault"
	for name in port_{xmit,rcv}_data; do
		bytes=$((4 * $(port_counter "$name")))
		((bytes >= moved && bytes <= moved + moved / 50)) ||
			fail "$name has $bytes bytes, for $moved"
	done
	equal "the unicasts" "$(port_counter unicast_rcv_packets)" "$(port_counter port_rcv_packets)"
}

test_port_counts_its_outages() {
	equal "link_downed" "$(port_counter link_downed)" 0
	ip link set vhcanet0 down
	wait_for "the port to go down" port_is vhca0 DOWN
	equal "link_downed" "$(port_counter link_downed)" 1
}

# Only a virtual device hears what the kernel sends to itself.
runs_on --all 6.12 6.1 --soak debug latest
test_port_counts_a_packet_that_is_too_short() {
	vhca set force_wire=1
	echo short >/dev/udp/192.0.2.1/4791
	wait_for "the error" above vhca0 bad_length 0
	equal "port_rcv_errors" "$(port_counter port_rcv_errors)" 1
}

# qp_counter NAME: of each set, in one line.
qp_counter() {
	rdma -j statistic qp show | jq -r --arg name "$1" '[.[][$name]] | sort | join(" ")'
}

has_traffic_in_two_sets() {
	[[ $(qp_counter requests) =~ ^[1-9][0-9]*\ [1-9][0-9]*$ ]]
}

test_qps_count_in_their_sets_and_the_port_has_the_sum() {
	local gid before

	gid=$(ipv4_gid vhca0)
	rdma statistic qp set link vhca0/1 auto pid on
	at_exit stop_traffic
	start_traffic vhca0 ibv_rc_pingpong -g "$gid" -n 100000000
	wait_for "a set for each process" has_traffic_in_two_sets
	stop_traffic
	equal "the sets that are left" "$(qp_counter requests)" ""

	before=$(counter vhca0 requests)
	pair ibv_rc_pingpong -d vhca0 -g "$gid" -n 50
	equal "the port's requests" $(($(counter vhca0 requests) - before)) 100
}

has_traffic_in_one_set() {
	[[ $(qp_counter requests) =~ ^[1-9][0-9]*$ ]]
}

test_qp_is_bound_and_unbound_by_hand() {
	local qpn set

	at_exit stop_traffic
	start_traffic vhca0 ibv_rc_pingpong -g "$(ipv4_gid vhca0)" -n 100000000
	qpn=$(rdma -j resource show qp type RC | jq '.[0].lqpn')
	rdma statistic qp bind link vhca0/1 lqpn "$qpn"
	wait_for "its requests" has_traffic_in_one_set
	set=$(rdma -j statistic qp show | jq '.[0].cntn')
	rdma statistic qp unbind link vhca0/1 cntn "$set" lqpn "$qpn"
	equal "the sets that are left" "$(qp_counter requests)" ""
}

mrs_have_faults() {
	rdma -j statistic show mr | jq -e 'length > 0 and all(.page_faults > 0)'
}

test_paged_mrs_count_their_faults() {
	at_exit stop_traffic
	start_traffic vhca0 ibv_rc_pingpong -g "$(ipv4_gid vhca0)" --odp -n 100000000
	mrs_have_faults
}
