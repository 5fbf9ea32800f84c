# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For the scenarios with two network namespaces: "near" is in this one, and "far" in another.

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"

readonly NEAR=198.51.100.1 FAR=198.51.100.2 NEAR6=2001:db8:1::1 FAR6=2001:db8:1::2
readonly THERE=(nsenter --net=/run/netns/there)
DEVICE=near

leave() {
	[ ! -e /run/netns/there ] || ip netns delete there
	ip link delete here 2>/dev/null || true
	wait_for "near to go" no_device near
}

addresses_are_usable() {
	[ -z "$(ip -6 address show dev here tentative; ip -n there -6 address show tentative)" ]
}

# rdma_cm resolves no IPv6 peer while the link-local address is tentative, and the check for
# duplicates would keep it so for as long as rping waits.
add_veth() {
	ip netns add there
	at_exit leave
	ip link add here mtu 9000 type veth peer name yonder mtu 9000 netns there
	echo 0 >/proc/sys/net/ipv6/conf/here/accept_dad
	"${THERE[@]}" tee /proc/sys/net/ipv6/conf/yonder/accept_dad <<<0 >/dev/null
	ip -batch - <<-EOF
		address add $NEAR/24 dev here
		address add $NEAR6/64 dev here nodad
		link set here up
	EOF
	ip -n there -batch - <<-EOF
		address add $FAR/24 dev yonder
		address add $FAR6/64 dev yonder nodad
		link set yonder up
		link set lo up
	EOF
	wait_for "the IPv6 addresses" addresses_are_usable
}

# join [TYPE]: put the devices near and far on a new veth. TYPE is the driver of near.
join() {
	add_veth
	rdma link add near type "${1:-vhca}" netdev here
	"${THERE[@]}" rdma link add far type vhca netdev yonder
	wait_for "near's port" port_is near ACTIVE
}

there_on_cm() {
	[[ $("${THERE[@]}" rdma resource show cm_id) = *'state LISTEN'* ]]
}

# Sets TRAFFIC.
start_pings() {
	"${THERE[@]}" nice -n 19 rping -s -a "$1" -S 9001 &
	TRAFFIC=($!)
	wait_for "rping to listen" there_on_cm
	nice -n 19 rping -c -a "$1" -S 9001 -V &
	TRAFFIC+=($!)
	pings_go_on
}

pings_go_on() {
	wait_for "pings" above far requests $(($(counter far requests) + 20))
}
