# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# RoCEv2 between network namespaces.

all_run_on --all 6.12
installs rdmacm-utils

# shellcheck source=tests/scenarios/namespaces.sh
. "$TOP/tests/scenarios/namespaces.sh"

readonly PINGS=20

has_gid() {
	grep -qs "$2\$" "/sys/class/infiniband/$1/ports/1/gids/"{0..15}
}

# rping_to ADDRESS: messages of several packets, with padding.
rping_to() {
	local options=(-a "$1" -V -C "$PINGS" -S 9001)

	serve "${THERE[@]}" rping -s "${options[@]}"
	ready there_on_cm
	client rping -c "${options[@]}"
}

# sends_packets COUNT CMD...
sends_packets() {
	local before

	before=$(counter "$DEVICE" packets_sent)
	"${@:2}"
	above "$DEVICE" packets_sent $((before + $1)) || fail "too few packets for: ${*:2}"
	equal "bad packets" "$(counter "$DEVICE" bad_icrc)$(counter "$DEVICE" bad_length)" 00
}

# Both devices get GIDs on a VLAN.
add_vlan() {
	ip link add link here name here.7 up type vlan id 7
	ip address add 203.0.113.1/24 dev here.7
	ip -n there link add link yonder name yonder.7 up type vlan id 7
	ip -n there address add 203.0.113.2/24 dev yonder.7
	wait_for "near's GID" has_gid near cb00:7101
	wait_for "far's GID" has_gid far cb00:7102
}

# port_is_open [PREFIX...]
port_is_open() {
	"$@" grep -q ':12B7 ' /proc/net/udp
}

runs_on --all 6.1 --soak 6.12
test_rping_crosses_a_veth() {
	join
	sends_packets $((5 * PINGS)) rping_to $FAR
	sends_packets $((5 * PINGS)) rping_to $FAR6
}

runs_on --quick 6.12 --soak debug
test_rping_crosses_a_vlan_and_a_bad_link() {
	join
	add_vlan
	tc qdisc add dev here root netem delay 200us reorder 25% duplicate 25%
	sends_packets $((5 * PINGS)) rping_to 203.0.113.2
	above far duplicate_requests 0
}

# The VLAN's egress map gives every packet of the kernel's own priority 0.
test_service_level_is_the_vlan_priority() {
	local type gid=0000:0000:0000:0000:0000:ffff:cb00:

	join
	add_vlan
	tc qdisc add dev here clsact
	for type in rc ud; do
		tc filter add dev here egress prio 1 protocol 802.1q flower vlan_id 7 vlan_prio 5 \
			action pass
		serve "${THERE[@]}" ibv_${type}_pingpong -d far -g "$(find_gid far $gid)" -e -n $PINGS -s 64
		ready "${THERE[@]}" grep -qs ':4853 ' /proc/net/tcp{,6}
		client ibv_${type}_pingpong -d near -g "$(find_gid near $gid)" -e -n $PINGS -s 64 -l 5 $FAR
		[[ $(tc -s filter show dev here egress) =~ ([0-9]+)\ pkt ]]
		[ "${BASH_REMATCH[1]}" -ge $PINGS ] || fail "${BASH_REMATCH[1]} $type packets had priority 5"
		tc filter delete dev here egress
	done
}

test_rxe_is_a_peer() {
	join rxe
	DEVICE=far
	sends_packets $((5 * PINGS)) rping_to $FAR
	sends_packets $((5 * PINGS)) rping_to $FAR6
}

test_multicast_crosses_a_veth() {
	local options=(-m 239.1.2.3 -C "$PINGS" -S 1001)

	join
	serve "${THERE[@]}" mckey -b $FAR "${options[@]}"
	ready server_said 'joined dgid'
	sends_packets $((PINGS - 1)) client mckey -s -b $NEAR "${options[@]}"
	server_said 'data transfers complete'
	refuses grep 239.1.2.3 <<<"$(ip -n there maddress)"
}

# rdma_cm joins the group on the netdev that it is bound to, so the server is bound to the other.
runs_on --all 6.12 --soak debug
test_multicast_crosses_a_vlan() {
	local options=(-m 239.1.2.3 -C "$PINGS" -S 1001)

	join
	add_vlan
	serve "${THERE[@]}" mckey -b $FAR "${options[@]}"
	ready server_said 'joined dgid'

	ip -n there link add link yonder name yonder.8 type vlan id 8
	contains "a later VLAN's groups" "$(ip -n there maddress show dev yonder.8)" 239.1.2.3
	ip -n there link delete yonder.8

	sends_packets $((PINGS - 1)) client mckey -s -b 203.0.113.1 "${options[@]}"
	server_said 'data transfers complete'
	refuses grep 239.1.2.3 <<<"$(ip -n there maddress)"
}

# The netdev loses its IPv6 addresses as it goes down, and their GIDs come back elsewhere.
test_connection_outlasts_an_outage() {
	join
	start_pings $FAR6
	ip -batch - <<-EOF
		link set here down
		link set here up
		address add $NEAR6/64 dev here nodad
	EOF
	pings_go_on
	stop_traffic
}

test_packets_keep_to_their_netdev_whatever_the_routes_prefer() {
	local address

	join
	ip link add astray up type dummy
	at_exit ip link delete astray
	for address in $FAR $FAR6; do
		start_pings "$address"
		ip route add "$address" dev astray
		pings_go_on
		stop_traffic
	done
	equal "packets without a route" "$(counter near no_route)" 0
}

# A route stays when its link has no carrier, and so does the GID of a link above the port's.
test_nothing_leaves_by_a_link_that_is_down() {
	local before

	join
	ip link add link here name upper up type macvlan
	ip address add 203.0.113.1/24 dev upper
	ip -n there address add 203.0.113.2/24 dev yonder
	echo 1 >/proc/sys/net/ipv4/conf/here/arp_ignore
	wait_for "near's GID" has_gid near cb00:7101
	wait_for "far's GID" has_gid far cb00:7102
	start_pings 203.0.113.2
	before=$(counter near no_route)
	ip link set upper protodown on
	wait_for "a packet without a route" above near no_route "$before"
	stop_traffic
}

all_arrived() {
	[ "$(counter far packets_received)" = "$(counter near packets_sent)" ]
}

# A doorbell sends the start of such a message, and a worker on another CPU the rest.
test_uc_loses_nothing_on_a_veth() {
	local options=(-F -c UC -n 20 -s $((2 * MIB)))

	join
	serve "${THERE[@]}" ib_write_bw -d far -x "$(ipv4_gid far)" "${options[@]}"
	ready "${THERE[@]}" grep -qs ':4853 ' /proc/net/tcp{,6}
	client ib_write_bw -d near -x "$(ipv4_gid near)" "${options[@]}" $FAR
	wait_for "all packets" all_arrived
	equal "dropped messages" "$(counter far dropped_invalid)" 0
}

test_full_socket_pauses_the_sender() {
	local options=(-F -c UC -n 100 -s 65536)

	join
	tc qdisc add dev here root tbf rate 40mbit burst 32k limit 4m
	serve "${THERE[@]}" ib_write_bw -d far -x "$(ipv4_gid far)" "${options[@]}"
	ready "${THERE[@]}" grep -qs ':4853 ' /proc/net/tcp{,6}
	client ib_write_bw -d near -x "$(ipv4_gid near)" "${options[@]}" $FAR
	above near send_pauses 0
	contains "the queue's statistics" "$(tc -s qdisc show dev here)" 'dropped 0,'
}

test_port_is_open_only_while_it_is_needed() {
	refuses port_is_open
	vhca set force_wire=1
	port_is_open
	DEVICE=vhca0 sends_packets 100 ping_pong vhca0
	vhca set force_wire=0
	refuses port_is_open

	add_veth
	rdma link add near type vhca netdev here
	port_is_open
	ip link set here netns there
	refuses port_is_open
	port_is_open "${THERE[@]}"
	rdma link delete near
	refuses port_is_open "${THERE[@]}"
}

test_port_that_is_taken_leaves_local_peers() {
	local warnings

	warnings=$(dmesg | grep -c 'UDP port 4791 is taken') || true
	modprobe rdma_rxe
	join
	ip link set here down
	ip link set here up
	equal warnings "$(dmesg | grep -c 'here: .*UDP port 4791 is taken')" $((warnings + 1))
	rejected 1 "port is taken" vhca set force_wire=1
	wait_for "the IPv4 GID" ipv4_gid near
	ping_pong near
}

runs_on --all 6.12 --soak debug
test_namespace_and_netdev_go_in_mid_traffic() {
	join
	start_pings $FAR
	ip link delete here
	wait_for "near to go" no_device near
	wait_for "far to go" no_device far
	stop_traffic

	leave
	join
	start_pings $FAR
	# The server is the last to hold the namespace, and the client goes on sending.
	ip netns delete there
	kill -KILL "${TRAFFIC[0]}"
	wait_for "far to go" no_device far
	wait_for "near to go" no_device near
	stop_traffic
	refuses port_is_open
}

runs_on --all 6.12 --soak debug
test_exclusive_mode_keeps_a_device_with_its_netdev() {
	rdma system set netns exclusive
	at_exit wait_for "shared mode" rdma system set netns shared
	join
	equal "devices here" "$(devices)" "near vhca0"
	contains "devices there" "$("${THERE[@]}" rdma dev)" far
	serve ip netns exec there rping -s -C $PINGS -V
	ready there_on_cm
	sends_packets $PINGS client rping -c -a $FAR -C $PINGS -V
}
