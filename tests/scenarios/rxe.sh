# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Loading rdma_rxe, which needs UDP port 4791 in the first namespace, after vhca has opened it.

all_run_on --all 6.12 --soak 6.1 debug
installs rdmacm-utils

# shellcheck source=tests/scenarios/namespaces.sh
. "$TOP/tests/scenarios/namespaces.sh"

# logs TEXT CMD...: CMD adds one line with TEXT to the kernel's log.
logs() {
	local before

	before=$(dmesg | grep -c "$1") || true
	"${@:2}"
	equal "the lines with '$1'" "$(dmesg | grep -c "$1")" $((before + 1))
}

# rxe_is_refused REASON
rxe_is_refused() {
	logs "here: vhca keeps UDP port 4791 from rdma_rxe: $1" refuses modprobe rdma_rxe
}

# A connection request from the other namespace, to a server that is waiting in this one.
far_client_is_served() {
	client "${THERE[@]}" rping -c -a $NEAR -C 3 -V
	above near packets_received 0
}

test_idle_device_gives_up_the_port() {
	join vhca
	serve rping -s -a $NEAR -C 3 -V
	ready on_cm
	far_client_is_served

	logs "here: vhca reaches only this machine" modprobe rdma_rxe
	ping_pong near

	# Now rxe has the port, and the device in the other namespace still has its own.
	rdma link delete near
	rdma link add near type rxe netdev here
	serve "${THERE[@]}" rping -s -a $FAR -C 3 -V
	ready there_on_cm
	client rping -c -a $FAR -C 3 -V
}

test_work_elsewhere_does_not_keep_the_port() {
	join vhca
	serve ibv_rc_pingpong -d vhca0 -g "$(ipv4_gid vhca0)" -n 5
	ready on_tcp 18515
	modprobe rdma_rxe
	client ibv_rc_pingpong -d vhca0 -g "$(ipv4_gid vhca0)" -n 5 127.0.0.1
}

# A listener has no QP until a request comes. One on all addresses has not even opened the device.
test_listener_keeps_the_port() {
	local address

	join vhca
	for address in $NEAR 0.0.0.0; do
		serve rping -s -a "$address" -C 3 -V
		ready on_cm
		rxe_is_refused "its device is in use"
		far_client_is_served
	done
}

test_unconnected_qp_keeps_the_port() {
	join vhca
	wait_for "the IPv4 GID" ipv4_gid near
	serve ibv_rc_pingpong -d near -g "$(ipv4_gid near)" -n 5
	ready on_tcp 18515
	rxe_is_refused "its device is in use"
	client "${THERE[@]}" ibv_rc_pingpong -d far -g "$(ipv4_gid far)" -n 5 $NEAR
}

test_force_wire_keeps_the_port() {
	join vhca
	vhca -d near set force_wire=1
	rxe_is_refused "force_wire is set"
	vhca -d near set force_wire=0
	modprobe rdma_rxe
}

# This rxe opens the port only for its first device.
runs_on --soak latest
test_port_comes_back_if_rxe_does_not_take_it() {
	join vhca
	logs "here: vhca has UDP port 4791" modprobe rdma_rxe
	serve rping -s -a $NEAR -C 3 -V
	ready on_cm
	far_client_is_served
}
