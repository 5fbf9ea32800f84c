# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Other people's decoders, on what tcpdump sees in a guest with force_wire.

installs tcpdump tshark python3-scapy
builds verbs

# Run in the guest. The last packet, which is no RoCE, shows that all are in the file.
capture_in_guest() {
	# shellcheck source=scripts/vm/guest.sh
	. /run/vhca/guest.sh
	vhca set force_wire=1
	tcpdump -Z root -U -B 65536 -i lo -w /run/wire.pcap udp 2>/run/tcpdump.log &
	wait_for "tcpdump" grep -qs listening /run/tcpdump.log
	"$1" 'the_wire_carries_*' invalidation_by_a_send_is_reported_with_its_receive \
		'atomic_write_stores_*' 'flush_completes_in_order_*'
	echo that-is-all >/dev/udp/127.0.0.1/9
	wait_for "the last packet" grep -q that-is-all /run/wire.pcap
	cp /run/wire.pcap .
}

capture() {
	record capture vm -- bash -ec "$(declare -f capture_in_guest); capture_in_guest \$0" \
		"$VHCA_PROGRAMS/verbs-test"
	status_is 0
}

# decode FILTER FIELD. The payloads are random, so no protocol above is to be guessed.
# RoCEv2 leaves the UDP checksum at zero, even over IPv6.
decode() {
	tshark -r wire.pcap --disable-heuristic mellanox_eoib --disable-heuristic eth_over_ib \
		--disable-protocol iser --disable-protocol nvme-rdma --disable-protocol rpcordma \
		--disable-protocol smb_direct --disable-protocol smc --disable-protocol lnet \
		--disable-protocol infiniband_sdp --disable-protocol fcoib \
		-o ip.check_checksum:TRUE -o udp.ignore_ipv6_zero_checksum:TRUE \
		-Y "udp.dstport == 4791 && ($1)" -T fields -e "$2"
}

test_tshark_decodes_every_opcode() {
	capture
	equal "the opcodes" "$(decode infiniband infiniband.bth.opcode | sort -nu | xargs)" \
		"$(echo {0..20} 22 23 28 29 {32..43} 100 101)"
	equal "the IP versions" "$(decode infiniband ip.version | sort -u | xargs)" "4 6"
	equal "the bad packets" \
		"$(decode '!infiniband || _ws.malformed || _ws.expert.severity == error' frame.number)" ""
}

# Its RoCE layer computes the ICRC for IPv4 only.
test_scapy_agrees_on_the_icrc() {
	capture
	/usr/bin/python3 - <<-'EOF'
		from scapy.contrib.roce import BTH
		from scapy.layers.inet import IP
		from scapy.utils import rdpcap

		packets = [p[IP] for p in rdpcap("wire.pcap") if IP in p and BTH in p]
		assert len(packets) > 50, len(packets)
		for packet in packets:
		    sent = bytes(packet)
		    packet[BTH].icrc = None
		    assert bytes(packet) == sent, packet.summary()
	EOF
}
