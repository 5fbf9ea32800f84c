# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Two devices of one host reach each other. Servers are on vhca0, clients on "far".

all_run_on --all 6.12
installs rdmacm-utils

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"

# In the same subnet: rdma_cm rejects a client that the listener's netdev has no route to.
readonly FAR=192.0.2.2 COUNT=50 SIZE=1000

# sent DEVICE MESSAGES: since it was made.
sent() {
	above "$1" bytes $(($2 * SIZE - 1)) || fail "$1 sent only $(counter "$1" bytes) bytes"
}

test_each_type_of_qp_plays_ping_pong() {
	local options=(-g 1 -e -c -n "$COUNT" -s "$SIZE") type messages=0

	add_link far vhca net1 $FAR
	for type in rc uc ud; do
		serve ibv_${type}_pingpong -d vhca0 "${options[@]}"
		ready on_tcp 18515
		client ibv_${type}_pingpong -d far "${options[@]}" 127.0.0.1
		client_said "remote address: .*::ffff:$ADDRESS"
		messages=$((messages + COUNT))
		sent vhca0 $messages
		sent far $messages
	done
	refuses server_said 'invalid data'
}

# Unless it binds its source, a client on the server's host uses the server's device.
runs_on --quick 6.12
test_rping_with_a_bound_source() {
	local options=(-a "$ADDRESS" -V -C "$COUNT" -S "$SIZE")

	add_link far vhca net1 $FAR
	serve rping -s "${options[@]}"
	ready on_cm
	client rping -c -I $FAR "${options[@]}"
	# The server reads and writes the data, and the client sends only its keys.
	sent vhca0 $((2 * COUNT))
	above far requests $((2 * COUNT - 1))
}

test_a_multicast_reaches_the_other_device() {
	local options=(-m 239.1.2.3 -C "$COUNT" -S "$SIZE")

	add_link far vhca net1 $FAR
	serve mckey -b $ADDRESS "${options[@]}"
	ready server_said 'joined dgid'
	client mckey -s -b $FAR "${options[@]}"
	server_said 'data transfers complete'
	sent far $COUNT
	equal "vhca0's CQEs" "$(counter vhca0 cqes)" $COUNT
	equal "vhca0's requests" "$(counter vhca0 requests)" 0
}
