# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Two guests whose PCI functions are served by one vhcad.

installs rdmacm-utils

# On each node. perftest's first words go over TCP, and so through the functions' Ethernet.
talk() {
	# shellcheck source=scripts/vm/guest.sh
	. /run/vhca/guest.sh
	[ "$VHCA_RANK" = 0 ] || return 0

	on-node node1 'rping -s -V -C 20' &
	wait_for "rping to listen" on-node node1 'rdma resource show cm_id | grep -q LISTEN'
	rping -c -a "$VHCA_PEERS" -V -C 20
	wait $!
	for program in ib_{write,read,send}_bw; do
		on-node node1 "$program -F -x 1 -n 100" &
		wait_for "$program to listen" on-node node1 "grep -q ':4853 0*:0000 0A' /proc/net/tcp*"
		$program -F -x 1 -n 100 "$VHCA_PEERS"
		wait $!
	done
	rdma statistic show link vhca0/1
}

test_rping_and_perftest_cross_the_daemon() {
	record pci-nodes vm --bus pci --nodes 2 -- bash -ec "$(declare -f talk); talk"
	status_is 0
	counted_over $((3 * 100 * 65536)) bytes
	counted_over 0 mmio_writes
}
