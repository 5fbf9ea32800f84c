# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Stock programs that find their peer through rdma_cm. Its own messages cross
# the device too, so each test moves more than those could account for.

all_run_on --all 6.12
installs rdmacm-utils qperf

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"

readonly COUNT=50 SIZE=1000 GROUP=239.1.2.3

# rping_at ADDRESS OPTION...: the server reads each ping and writes it back, and
# the client compares the two.
rping_at() {
	local options=(-a "$1" -V -C "$COUNT" -S "$SIZE" "${@:2}")

	serve rping -s "${options[@]}"
	ready on_cm
	crosses $((6 * COUNT)) $((2 * COUNT * SIZE)) client rping -c -v "${options[@]}"
	equal pings "$(grep -c '^ping data: rdma-ping-' "$FILES/client")" $COUNT
}

runs_on --quick 6.12 --all 6.1 pci --soak debug pci-debug
test_rping() {
	rping_at $ADDRESS
}

runs_on --all 6.12 --soak 6.1
test_rping_over_ipv6() {
	add_ipv6_address
	rping_at $ADDRESS6
}

test_rping_with_its_own_qp() {
	rping_at $ADDRESS -q
}

# echoes PROGRAM ADDRESS: each end of four connections sends, and awaits as much.
echoes() {
	local options=(-c 4 -C "$COUNT" -S "$SIZE")

	serve "$1" -b "$2" "${options[@]}"
	ready on_cm
	crosses $((8 * COUNT)) $((8 * COUNT * SIZE)) client "$1" -s "$2" "${options[@]}"
	client_said 'data transfers complete'
	server_said 'data transfers complete'
}

test_ucmatose() {
	echoes ucmatose $ADDRESS
}

test_udaddy() {
	echoes udaddy $ADDRESS
}

# The server makes its address handle from the header of the first datagram.
test_udaddy_over_ipv6() {
	add_ipv6_address
	echoes udaddy $ADDRESS6
}

# The sender succeeds whatever happens. The receiver ends once it has them all.
test_mckey() {
	local options=(-m "$GROUP" -b "$ADDRESS" -C "$COUNT" -S "$SIZE")

	serve mckey "${options[@]}"
	ready server_said 'joined dgid'
	crosses $COUNT $((COUNT * SIZE)) client mckey -s "${options[@]}"
	server_said 'data transfers complete'
}

# They send 16 bytes each way, after rdma_cm's three messages of 256.
test_rdma_server() {
	serve rdma_server -s $ADDRESS
	ready on_cm
	crosses 5 $((3 * 256 + 2 * 16)) client rdma_client -s $ADDRESS
	client_said 'rdma_client: end 0'
	server_said 'rdma_server: end 0'
}

test_rstream() {
	local options=(-T verify -I 2 -C 10 -S $((64 * KIB)))

	serve rstream -b $ADDRESS "${options[@]}"
	ready on_cm
	crosses 40 $((40 * 64 * KIB)) client rstream -s $ADDRESS "${options[@]}"
	client_said '^custom +64k +10 +2 '
	refuses grep -i 'verification failed' "$FILES"/{client,server}
}

# qperf prints a result only if the receiver counted something.
test_qperf() {
	local name

	serve qperf
	ready on_tcp 19765
	for name in rc_{bw,lat} rc_rdma_{read,write}_bw; do
		crosses $COUNT $((COUNT * SIZE)) bounded qperf $ADDRESS -cm1 -t 1 -m $SIZE "$name" |
			tee "$FILES/client"
		client_said '(bw|latency) += +[0-9.]*[1-9]'
	done
	client qperf $ADDRESS quit
}

# perftest_with_cm PROGRAM OPTION...
perftest_with_cm() {
	local command=("$@" -R -d vhca0 -F -n "$COUNT" -s "$SIZE")

	serve "${command[@]}"
	ready on_cm
	crosses $COUNT $((COUNT * SIZE)) client "${command[@]}" $ADDRESS
	client_said 'rdma_cm QPs\s*: ON'
	client_said "^ $SIZE +$COUNT "
}

test_ib_send_bw() {
	perftest_with_cm ib_send_bw
}

test_ib_write_bw() {
	perftest_with_cm ib_write_bw
}

test_ib_read_lat() {
	perftest_with_cm ib_read_lat
}

test_ib_send_lat_on_ud() {
	perftest_with_cm ib_send_lat -c UD
}
