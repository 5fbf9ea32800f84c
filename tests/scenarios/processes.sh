# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What a process is told, and what it pays for.

all_run_on --all 6.1 --soak 6.12

# heard LOG EVENT...: these port events, in this order, and no others.
heard() {
	[ "$(grep -oP 'IBV_EVENT_PORT_\K\w+' "$1" | xargs)" = "${*:2}" ]
}

runs_on --quick 6.1 --soak 6.12
test_hears_of_the_port_and_of_the_devices_end() {
	local log

	log=$(mktemp -p "$FILES")
	add_link extra vhca net1 198.51.100.1
	stdbuf -oL ibv_asyncwatch -d extra >"$log" &
	wait_for "the watcher" grep -q "async event FD" "$log"

	ip link set net1 down
	wait_for "the port's error" heard "$log" ERR
	ip link set net1 up
	wait_for "the port's return" heard "$log" ERR ACTIVE
	# A new MTU is no news of the port's state.
	ip link set net1 mtu 9000
	ip link set net1 carrier off
	wait_for "the carrier's loss" heard "$log" ERR ACTIVE ERR
	ip link set net1 carrier on
	wait_for "the carrier's return" heard "$log" ERR ACTIVE ERR ACTIVE
	rdma link delete extra
	wait_for "the fatal event" grep -q IBV_EVENT_DEVICE_FATAL "$log"
	kill $!
}

test_rings_are_charged_to_the_memory_cgroup() {
	local root group server charged

	root=$(mktemp -dp /run)
	group=$root/rings
	mount -t cgroup2 none "$root"
	echo +memory >"$root/cgroup.subtree_control"
	mkdir "$group"

	# 32,768 receives: 4 MiB of receive queue, and as much of CQ.
	(echo 0 >"$group/cgroup.procs" && exec ibv_rc_pingpong -d vhca0 -g 0 -r 32768) &
	server=$!
	wait_for "the server to listen" listening $server
	charged=$(awk '$1 == "kernel" { print $2 }' "$group/memory.stat")
	kill $server
	wait $server || true
	rmdir "$group"
	umount "$root"
	[ "$charged" -ge $((8 << 20)) ] || fail "only $charged bytes of kernel memory were charged"
}
