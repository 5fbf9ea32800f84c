# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Reports and leaks that these provoke fail the guest's final check.

all_run_on --soak debug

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
		insmod "$VHCA_MODULE"
		wait_for "GID 0" has_gid_0 vhca0
		start_traffic vhca0 ibv_rc_pingpong -g 0 -e -n 100000000
		above vhca0 interrupts 0
		bounce vhca0 vhcanet0

		# Every other round unloads with the device still open.
		((round % 2)) || stop_traffic
		rmmod vhca
		((round % 2 == 0)) || stop_traffic
		no_device vhca0
	done

	load_vhca
	bounce rxe0 net1
	wait_for "rxe's IPv4 GID" ipv4_gid rxe0
	ping_pong rxe0
	ping_pong vhca0
}
