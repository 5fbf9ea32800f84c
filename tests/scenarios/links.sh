# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Devices come and go: by "rdma link", with their netdev, and with a module.

all_run_on --all 6.1 --soak 6.12 debug

readonly PERFTEST=(ib_send_bw -x 0 -F -s 4096 --run_infinitely)

runs_on --quick 6.1 --soak 6.12 debug
test_add_and_delete() {
	add_link extra vhca net1 198.51.100.1
	contains "rdma link" "$(rdma link show extra/1)" "state ACTIVE"
	equal "GID 0's netdev" "$(</sys/class/infiniband/extra/ports/1/gid_attrs/ndevs/0)" net1
	ping_pong extra
	above extra cqes 0
	equal "vhca0's CQEs" "$(counter vhca0 cqes)" 0

	rdma link delete extra
	equal devices "$(devices)" vhca0
	no_vectors extra
	ip link show net1
}

test_device_goes_with_its_netdev() {
	add_link extra vhca net1 198.51.100.1
	ip link delete net1
	wait_for "the device to go" no_device extra
	ping_pong vhca0
}

test_duplicate_name_is_refused() {
	ip link add net1 up type dummy
	refuses rdma link add vhca0 type vhca netdev net1
	equal devices "$(devices)" vhca0
	rdma link add extra type vhca netdev net1
}

test_second_device_on_a_netdev_is_refused() {
	add_link extra vhca net1 198.51.100.1
	refuses rdma link add second type vhca netdev net1
	refuses rdma link add second type vhca netdev vhcanet0
	equal devices "$(devices)" "extra vhca0"
}

test_port_follows_the_netdev() {
	add_link extra vhca net1 198.51.100.1
	ip link set net1 down
	wait_for "the port to go down" port_is extra DOWN
	port_is vhca0 ACTIVE

	ip link set net1 up
	wait_for "the port to come up" port_is extra ACTIVE
	ip link set net1 carrier off
	wait_for "the port to lose its carrier" port_is extra DOWN
	ip link set net1 carrier on
	wait_for "the port to have its carrier" port_is extra ACTIVE

	wait_for "the IPv4 GID" ipv4_gid extra
	ping_pong extra
}

test_devices_0_makes_none() {
	rmmod vhca
	insmod "$VHCA_MODULE" devices=0
	equal devices "$(devices)" ""
	refuses ip link show vhcanet0

	add_link extra vhca net1 198.51.100.1
	ping_pong extra
}

runs_on --quick 6.12 --all 6.1 --soak debug latest
test_insmod_needs_only_ib_uverbs() {
	rmmod vhca
	remove_with_users udp_tunnel
	modprobe ib_uverbs
	insmod "$VHCA_MODULE"

	add_address vhca0 vhcanet0 198.51.100.1
	vhca set force_wire=1
	ping_pong vhca0
	above vhca0 packets_received 0
	rmmod vhca
	equal "udp_tunnel's users" "$(</sys/module/udp_tunnel/refcnt)" 0
}

runs_on --all 6.12
test_local_peers_need_no_udp_tunnel() {
	local loader=/proc/sys/kernel/modprobe

	rmmod vhca
	remove_with_users udp_tunnel
	at_exit sh -c "echo $(<$loader) >$loader"
	echo /bin/false >$loader
	insmod "$VHCA_MODULE"
	contains "the log" "$(dmesg | tail -n 20)" 'the module udp_tunnel cannot be loaded'

	add_address vhca0 vhcanet0 198.51.100.1
	refuses vhca set force_wire=1
	ping_pong vhca0
}

runs_on --all nocheck
test_options_that_are_off_leave_nothing() {
	test -e /sys/kernel/debug/vhca/vhca0/faults
	refuses test -e /sys/kernel/debug/vhca/vhca0/check
	refuses test -e /sys/bus/pci/drivers/vhca
	rejected 1 "built without the checker" vhca check true
}

test_devices_2_makes_two() {
	rmmod vhca
	insmod "$VHCA_MODULE" devices=2
	equal devices "$(devices)" "vhca0 vhca1"
	refuses cmp /sys/class/infiniband/vhca{0,1}/node_guid

	add_address vhca1 vhcanet1 198.51.100.1
	ping_pong vhca1
}

test_rmmod_takes_every_device() {
	add_link extra vhca net1 198.51.100.1
	rmmod vhca
	equal devices "$(devices)" ""
	no_vectors vhca0
	refuses ip link show vhcanet0
}

# The two modules share a driver id, by which rdma_rxe removes its devices.
test_survives_rmmod_of_rxe() {
	add_link rxe0 rxe net1 198.51.100.1
	rmmod rdma_rxe
	equal devices "$(devices)" ""
	no_vectors vhca0

	add_link extra vhca net2 203.0.113.1
	ping_pong extra
}

test_delete_under_traffic() {
	add_link extra vhca net1 198.51.100.1
	wait_for "GID 0" has_gid_0 extra
	start_traffic extra "${PERFTEST[@]}"
	rdma link delete extra
	equal devices "$(devices)" vhca0
	stop_traffic
	ping_pong vhca0
}

test_rmmod_under_traffic() {
	start_traffic vhca0 "${PERFTEST[@]}"
	rmmod vhca
	equal devices "$(devices)" ""
	stop_traffic
	load_vhca
	ping_pong vhca0
}
