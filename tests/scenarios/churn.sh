# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Kernels: debug
#
# Reports and leaks that these provoke fail the guest's final check.

bounce() {
	ip link set "$2" down
	wait_for "$1 to go down" port_is "$1" DOWN
	ip link set "$2" up
	wait_for "$1 to come up" port_is "$1" ACTIVE
}

test_load_traffic_unload_beside_rxe() {
	local round

	add_link rxe0 rxe net1 198.51.100.1
	rmmod vhca

	for round in {1..20}; do
		echo "round $round"
		load_vhca
		start_traffic vhca0
		bounce vhca0 vhcanet0
		bounce rxe0 net1
		stop_traffic

		wait_for "the IPv4 GID" ipv4_gid vhca0
		ping_pong vhca0
		above vhca0 interrupts 0
		rmmod vhca
		equal devices "$(devices)" rxe0
	done
	ping_pong rxe0
}
