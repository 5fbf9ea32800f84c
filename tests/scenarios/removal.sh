# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Each way of removing a device returns while processes use it, and they are told.

all_run_on --all 6.12 --soak debug
installs rdmacm-utils

# Half of the processes' own timeout, so that a removal that waited for them would fail.
readonly PROMPTLY=10

rping_listens() {
	[[ $(rdma resource show cm_id state LISTEN) = *'comm rping'* ]]
}

# Sets RPING to the two ends of a connection that pings until something stops it.
start_rping() {
	local before

	nice -n 19 rping -s -a 192.0.2.1 &
	RPING=($!)
	wait_for "rping to listen" rping_listens
	before=$(counter vhca0 requests)
	nice -n 19 rping -c -a 192.0.2.1 -V &
	RPING+=($!)
	wait_for "pings" above vhca0 requests $((before + 50))
}

# remove CMD...: with its netdev, a device goes a moment after the command returns.
remove() {
	timeout --foreground --verbose $PROMPTLY "$@"
	DEADLINE=$PROMPTLY wait_for "vhca0 to go" no_device vhca0
}

start_processes() {
	start_rping
	start_role sender
	ROLES=($!)
	start_role churner
	ROLES+=($!)
}

# The roles check their completions, events and errors.
processes_are_told() {
	local pid

	for pid in "${ROLES[@]}"; do
		wait "$pid"
	done
	for pid in "${RPING[@]}"; do
		wait_for "rping to give up" ended "$pid"
	done
}

# remove_under_traffic CMD...
remove_under_traffic() {
	start_processes
	remove "$@"
	processes_are_told
}

runs_on --quick 6.12 --soak debug
test_rdma_link_delete() {
	remove_under_traffic rdma link delete vhca0
	refuses ip link show vhcanet0
}

runs_on --all 6.1 --soak 6.12 debug
test_deleting_the_private_netdev() {
	remove_under_traffic ip link delete vhcanet0
	rmmod vhca
}

runs_on --all 6.12
test_deleting_a_dummy_netdev() {
	rdma link delete vhca0
	add_link vhca0 vhca net1 192.0.2.1
	remove_under_traffic ip link delete net1
}

runs_on --all 6.1 debug --soak 6.12
test_rmmod() {
	remove_under_traffic rmmod vhca
	no_vectors vhca0
}

runs_on --all 6.12
test_a_stopped_process_holds_nothing_back() {
	start_rping
	kill -STOP "${RPING[@]}"
	remove vhca down
	refuses loaded vhca
	kill -KILL "${RPING[@]}"
}
