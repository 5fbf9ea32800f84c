# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What "session" does differently on one of several nodes. The host's side is
# scripts/lib/nodes.sh.

read -r RANK NODES BUS </run/vhca/node
readonly RANK NODES BUS

# ipv4_of RANK
ipv4_of() {
	echo "192.0.2.$(($1 + 1))"
}

host_name() {
	echo "node$RANK"
}

known_hosts() {
	local rank

	for ((rank = 0; rank < NODES; rank++)); do
		echo "$(ipv4_of $rank) node$rank"
	done
}

# Sets NETDEV. A PCI function brings its own.
add_device() {
	NETDEV=vhcanet0
	modprobe ib_uverbs
	insmod "$VHCA_MODULE" devices=0
	[ "$BUS" != pci ] || return 0

	NETDEV=eth0
	modprobe virtio_net
	echo 0 >/proc/sys/net/ipv6/conf/$NETDEV/accept_dad
	ip link set $NETDEV up
	rdma link add vhca0 type vhca netdev $NETDEV
}

# In this order, the GIDs are the link-local one, IPv4 and IPv6.
bring_up() {
	add_device
	vhca up --address "$(ipv4_of "$RANK")"
	ip address add "2001:db8::$((RANK + 1))/64" dev $NETDEV nodad
	wait_for "the IPv6 GID" ipv6_gid vhca0
}

# Sets VARIABLES.
describe_nodes() {
	local rank peers=()

	for ((rank = 0; rank < NODES; rank++)); do
		[ $rank = "$RANK" ] || peers+=("$(ipv4_of $rank)")
	done
	VARIABLES+=(VHCA_RANK="$RANK" VHCA_NODES="$NODES" VHCA_PEERS="${peers[*]}")
}

report_command() {
	local status=0

	run_command || status=$?
	echo "$RANK $status" >&4
}

# The node stays up after its command, for those that still talk to it.
run_job() {
	local order

	describe_nodes
	open_port 4 2
	as_caller /run/vhca/bin/on-node --serve 3>&- 4>&- || exit
	echo "$RANK up" >&4
	read -r order <&4
	[ "$order" = go ] || return 0
	report_command &
	disown
	read -r order <&4
}
