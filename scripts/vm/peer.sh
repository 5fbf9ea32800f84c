# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For a script that runs on both of two nodes, after guest.sh.

# find_peer: open the way for "meet", on descriptors 5 and 6.
find_peer() {
	exec 5< <(on-node "$VHCA_PEERS" 'mkfifo /run/to-peer && exec cat /run/to-peer')
	wait_for "the peer" test -p /run/to-peer
	exec 6>/run/to-peer
}

# meet WORD: wait until the peer has come as far, and set THEIRS to its word.
meet() {
	echo "$1" >&6
	# shellcheck disable=SC2034 # for the caller
	read -r THEIRS <&5 || fail "the peer has left"
}

# use_driver vhca|rxe: sets DEVICE to the only one on the link. Each wants the UDP port.
use_driver() {
	local netdev=eth0

	[ -e /sys/class/net/$netdev ] || netdev=vhcanet0
	DEVICE=${1}0
	[ ! -e "/sys/class/infiniband/$DEVICE" ] || return 0
	if [ "$1" = rxe ]; then
		rdma link delete vhca0
	else
		rdma link delete rxe0
		rmmod rdma_rxe
	fi
	# A PCI function gets its RDMA device back by a reset.
	if [[ $1 = vhca && $netdev = vhcanet0 ]]; then
		echo 1 >/sys/class/net/$netdev/device/reset
	else
		rdma link add "$DEVICE" type "$1" netdev $netdev
	fi
	wait_for "$DEVICE's IPv4 GID" ipv4_gid "$DEVICE" >/dev/null
	wait_for "$DEVICE's IPv6 GID" ipv6_gid "$DEVICE" >/dev/null
}
