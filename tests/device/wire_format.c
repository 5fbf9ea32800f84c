// SPDX-License-Identifier: GPL-2.0
/* The bytes that the device puts on the wire, and what it makes of a peer's. */

#include <endian.h>

#include "rig/peer.h"

#define MTU 1024
#define IMM 0xdeadbeef

/*
 * A write with immediate data, as Scapy 2.5 builds it. Its RoCE layer has no ICRC for
 * IPv6, so that one is zlib's CRC of the packet that Scapy builds with the masked fields set.
 */
static const struct raw known_packets[] = {
	{ 40, 92, {
		0x66, 0x89, 0xab, 0xcd, 0x00, 0x34, 0x11, 0x21,
		0x20, 0x01, 0x0d, 0xb8, 0x00, 0x00, 0x00, 0x00,
		0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x01,
		0x20, 0x01, 0x0d, 0xb8, 0x00, 0x00, 0x00, 0x00,
		0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0xc8,
		0xeb, 0xeb, 0x12, 0xb7, 0x00, 0x34, 0x00, 0x00,
		0x0b, 0xf0, 0xff, 0xff, 0x00, 0xab, 0xcd, 0xef, 0x80, 0x12, 0x34, 0x56,
		0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08,
		0x0a, 0x0b, 0x0c, 0x0d, 0x00, 0x00, 0x00, 0x05,
		0xde, 0xad, 0xbe, 0xef,
		0x68, 0x65, 0x6c, 0x6c, 0x6f, 0x00, 0x00, 0x00,
		0xb9, 0xdf, 0x39, 0x63,
	} },
	{ 20, 72, {
		0x45, 0x68, 0x00, 0x48, 0x00, 0x00, 0x40, 0x00, 0x21, 0x11, 0xd4, 0x73,
		0xc0, 0x00, 0x02, 0x01, 0xc0, 0x00, 0x02, 0xc8,
		0xeb, 0xeb, 0x12, 0xb7, 0x00, 0x34, 0x00, 0x00,
		0x0b, 0xf0, 0xff, 0xff, 0x00, 0xab, 0xcd, 0xef, 0x80, 0x12, 0x34, 0x56,
		0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08,
		0x0a, 0x0b, 0x0c, 0x0d, 0x00, 0x00, 0x00, 0x05,
		0xde, 0xad, 0xbe, 0xef,
		0x68, 0x65, 0x6c, 0x6c, 0x6f, 0x00, 0x00, 0x00,
		0xe9, 0x3c, 0xd4, 0xfa,
	} },
};

TEST_ON_IP(wire_packet_is_the_known_answer)
{
	const struct raw *known = &known_packets[test_variant()];
	struct vhca_qp_attr path = default_path();
	struct send_wqe wqe;
	struct raw sent;
	struct end end;

	path.sq_psn = 0x123456;
	path.flow_label = 0x9abcd;
	path.traffic_class = 0x68;
	path.hop_limit = 33;
	end = peer_set_up(VHCA_QP_RC, path);
	mr_write(end.mr, 0, "hello", 5);
	wqe = end_wqe(&end, 1, VHCA_WQE_WRITE_IMM, 5);
	wqe.head.control.imm = htobe32(IMM);
	wqe.head.control.flags |= VHCA_WQE_SOLICITED;
	qp_post(end.qp, wqe);

	sent = EXPECT_PACKET(end.qp, OP_WRITE_ONLY_IMM, .solicited = true, .wants_ack = true,
			     .psn = 0x123456, .remote = PEER_SGE(5), .imm = IMM, .payload = "hello",
			     .length = 5);
	ASSERT_EQ(sent.size, known->size);
	ASSERT_MEM_EQ(sent.bytes, known->bytes, known->size);
	ASSERT_EQ(counter(end.adapter, VHCA_COUNT_PACKETS_SENT), 1);
}

/* The bits of byte @at that a router may change. */
static u8 variant_bits(const struct raw *raw, u32 at)
{
	if (at >= raw->ip_size) {
		at -= raw->ip_size;
		return at == 6 || at == 7 || at == RAW_UDP + 4 ? 0xff : 0;
	}
	if (raw->ip_size == 20)
		return at == 1 || at == 8 || at == 10 || at == 11 ? 0xff : 0;
	return !at ? 0x0f : at <= 3 || at == 7 ? 0xff : 0;
}

TEST_ON_IP(wire_icrc_covers_every_bit_but_those_that_routers_change)
{
	struct end end = peer_set_up(VHCA_QP_UC, default_path());
	struct raw good = PEER_PACKET(end.qp, OP_UC | OP_WRITE_ONLY, .payload = "hello",
				      .length = 5, .remote = mr_sge(end.mr, 0, 5));

	for (u32 bit = 0; bit < 8 * good.size; bit++) {
		u64 before = counter(end.adapter, VHCA_COUNT_PACKETS_RECEIVED);
		struct raw raw = good;

		test_case("byte %u, bit %u", bit / 8, bit % 8);
		raw.bytes[bit / 8] ^= BIT(bit % 8);
		peer_send(raw);
		ASSERT_EQ(counter(end.adapter, VHCA_COUNT_PACKETS_RECEIVED) - before,
			  variant_bits(&raw, bit / 8) >> bit % 8 & 1);
	}
}

TEST_ON_IP(wire_payload_is_padded_with_zeros_to_whole_words)
{
	struct end end = peer_set_up(VHCA_QP_RC, default_path());
	const u8 *bytes = end_snapshot(&end);

	for (u32 length = 0; length <= 8; length++) {
		test_case("%u bytes", length);
		qp_post(end.qp, end_wqe(&end, 1, VHCA_WQE_SEND, length));
		EXPECT_PACKET(end.qp, OP_SEND_ONLY, .wants_ack = true, .psn = length,
			      .payload = bytes, .length = length);
	}
}

TEST_ON_IP(wire_pad_is_not_delivered)
{
	struct end end = peer_set_up(VHCA_QP_UC, default_path());
	u8 *due = end_snapshot(&end);

	for (u32 length = 0; length <= 8; length++) {
		test_case("%u bytes", length);
		qp_post_recv(end.qp, 1, mr_sge(end.mr, 0, 16));
		PEER_SEND(end.qp, OP_UC | OP_SEND_ONLY, .payload = "abcdefgh", .length = length);
		ASSERT_EQ(EXPECT_CQE(end.cq, 1, SUCCESS).length, length);
		memcpy(due, "abcdefgh", length);
		ASSERT_MEM_EQ(end_snapshot(&end), due, 16);
	}
}

static const struct message {
	u32 wqe;
	u8 first, middle, last, only;
} messages[] = {
	{ VHCA_WQE_SEND, OP_SEND_FIRST, OP_SEND_MIDDLE, OP_SEND_LAST, OP_SEND_ONLY },
	{ VHCA_WQE_SEND_IMM, OP_SEND_FIRST, OP_SEND_MIDDLE, OP_SEND_LAST_IMM, OP_SEND_ONLY_IMM },
	{ VHCA_WQE_WRITE, OP_WRITE_FIRST, OP_WRITE_MIDDLE, OP_WRITE_LAST, OP_WRITE_ONLY },
	{ VHCA_WQE_WRITE_IMM, OP_WRITE_FIRST, OP_WRITE_MIDDLE, OP_WRITE_LAST_IMM,
	  OP_WRITE_ONLY_IMM },
	/* Only RC has this one. */
	{ VHCA_WQE_SEND_INVALIDATE, OP_SEND_FIRST, OP_SEND_MIDDLE, OP_SEND_LAST_INVALIDATE,
	  OP_SEND_ONLY_INVALIDATE },
}, response = { 0, OP_RESPONSE_FIRST, OP_RESPONSE_MIDDLE, OP_RESPONSE_LAST, OP_RESPONSE_ONLY };

static u8 opcode_at(const struct message *message, u32 offset, u32 length, u32 mtu)
{
	if (length - offset <= mtu)
		return offset ? message->last : message->only;
	return offset ? message->middle : message->first;
}

static void expect_segments(struct end *end, const struct message *message, u8 class, u32 length)
{
	struct send_wqe wqe = end_wqe(end, 1, message->wqe, length);
	struct vhca_qp_attr attr = qp_query(end->qp);
	bool solicits = message->wqe != VHCA_WQE_WRITE;
	u8 bytes[VHCA_MAX_MTU];

	test_case("class %#x, opcode %u, %u bytes, MTU %u", class, message->wqe, length, attr.mtu);
	if (message->wqe == VHCA_WQE_SEND_INVALIDATE)
		wqe.head.control.invalidate_key = IMM;
	else
		wqe.head.control.imm = htobe32(IMM);
	if (solicits)
		wqe.head.control.flags |= VHCA_WQE_SOLICITED;
	qp_post(end->qp, wqe);

	for (u32 offset = 0; offset < length; offset += attr.mtu) {
		u32 part = min(length - offset, attr.mtu);
		bool last = offset + part == length;

		mr_read(end->mr, offset, bytes, part);
		EXPECT_PACKET(end->qp, class | opcode_at(message, offset, length, attr.mtu),
			      .solicited = solicits && last, .wants_ack = !class && last,
			      .psn = attr.sq_psn++, .remote = PEER_SGE(length), .imm = IMM,
			      .payload = bytes, .length = part);
	}
	ASSERT_EQ(peer_waiting(), 0);
}

TEST_ON_IP(wire_message_is_cut_at_the_path_mtu)
{
	for (u32 is_uc = 0; is_uc < 2; is_uc++) {
		struct vhca_qp_attr path = default_path();
		struct end end = peer_set_up(is_uc ? VHCA_QP_UC : VHCA_QP_RC, path);

		path.sq_psn = 0xfffffe;
		for (path.mtu = VHCA_MIN_MTU; path.mtu <= VHCA_MAX_MTU; path.mtu *= 2) {
			const u32 lengths[] = { path.mtu, path.mtu + 1, 3 * path.mtu };

			for (u32 i = 0; i < 3 * (ARRAY_SIZE(messages) - is_uc); i++) {
				peer_connect(end.qp, path);
				expect_segments(&end, &messages[i / 3], is_uc * OP_UC,
						lengths[i % 3]);
			}
		}
	}
}

TEST_ON_IP(wire_read_response_is_cut_at_the_path_mtu)
{
	static const u32 lengths[] = { 0, 1, MTU, MTU + 1, 3 * MTU, 200 * MTU + 2 };
	struct end end = peer_set_up(VHCA_QP_RC, default_path());
	const u8 *bytes = end_snapshot(&end);
	u32 psn = 0;

	for (u32 i = 0; i < ARRAY_SIZE(lengths); i++) {
		u32 length = lengths[i], offset = 0;

		test_case("%u bytes", length);
		PEER_SEND(end.qp, OP_READ, .psn = psn, .remote = mr_sge(end.mr, 3, length));
		do {
			EXPECT_PACKET(end.qp, opcode_at(&response, offset, length, MTU),
				      .psn = psn++, .syndrome = AETH_ACK, .msn = i + 1,
				      .payload = bytes + 3 + offset,
				      .length = min(length - offset, MTU));
			offset += MTU;
		} while (offset < length);
		ASSERT_EQ(peer_waiting(), 0);
	}
}

TEST_ON_IP(wire_requests_with_a_response_have_their_headers)
{
	struct end end = peer_set_up(VHCA_QP_RC, default_path());
	struct send_wqe swap = end_wqe(&end, 2, VHCA_WQE_COMPARE_SWAP, 8);
	struct send_wqe flush = end_wqe(&end, 5, VHCA_WQE_FLUSH, 77);
	const u64 word = 0x1122334455667788;

	qp_post(end.qp, end_wqe(&end, 1, VHCA_WQE_READ, 2 * MTU + 1));
	EXPECT_PACKET(end.qp, OP_READ, .wants_ack = true, .remote = PEER_SGE(2 * MTU + 1));

	swap.head.control.atomic.compare_add = word;
	swap.head.control.atomic.swap = ~word;
	qp_post(end.qp, swap);
	EXPECT_PACKET(end.qp, OP_COMPARE_SWAP, .wants_ack = true, .psn = 3, .remote = PEER_SGE(8),
		      .compare = word, .swap_add = ~word);

	qp_post(end.qp, end_wqe(&end, 3, VHCA_WQE_FETCH_ADD, 8));
	EXPECT_PACKET(end.qp, OP_FETCH_ADD, .wants_ack = true, .psn = 4, .remote = PEER_SGE(8),
		      .swap_add = 1);

	qp_post(end.qp, end_wqe(&end, word, VHCA_WQE_ATOMIC_WRITE, 8));
	EXPECT_PACKET(end.qp, OP_ATOMIC_WRITE, .wants_ack = true, .psn = 5, .remote = PEER_SGE(8),
		      .payload = &word, .length = 8);

	flush.head.control.flush.level = VHCA_FLUSH_MR;
	qp_post(end.qp, flush);
	EXPECT_PACKET(end.qp, OP_FLUSH, .wants_ack = true, .psn = 6, .remote = PEER_SGE(77),
		      .flush = 0x11);
}

static u32 source_port_of(struct end *end, u32 flow_label)
{
	struct vhca_qp_attr path = default_path();
	struct raw sent;

	path.flow_label = flow_label;
	peer_connect(end->qp, path);
	qp_post(end->qp, end_wqe(end, 1, VHCA_WQE_SEND, 0));
	sent = peer_take();
	return sent.bytes[sent.ip_size] << 8 | sent.bytes[sent.ip_size + 1];
}

TEST_ON_IP(wire_source_port_follows_the_flow_label_or_else_the_qp_numbers)
{
	struct end end = peer_set_up(VHCA_QP_RC, default_path());

	ASSERT_EQ(source_port_of(&end, 0x00001), 0xc001);
	ASSERT_EQ(source_port_of(&end, 0x03fff), 0xffff);
	ASSERT_EQ(source_port_of(&end, 0x04000), 0xc001);
	ASSERT_EQ(source_port_of(&end, 0xfffff), 0xffc0);

	/* 0x12 * 0xabcdef is 0xc147ace, which folds to the label 0x47a0f. */
	ASSERT_EQ(end.qp->number, 0x12);
	ASSERT_EQ(source_port_of(&end, 0), 0xfa1e);
}

TEST_ON_IP(wire_datagram_takes_its_ip_header_from_its_av)
{
	static const u8 starts[2][9] = {
		{ 0x6b, 0x81, 0x23, 0x45, 0, 40, 17, 9, 0x20 },
		{ 0x45, 0xb8, 0, 60, 0, 0, 0x40, 0, 9 },
	};
	struct end end = peer_set_up(VHCA_QP_UD, default_path());
	struct send_wqe wqe = end_wqe(&end, 1, VHCA_WQE_SEND_IMM, 3);
	struct vhca_av *av = &end.adapter->avs[5];
	struct raw sent;

	av->traffic_class = 0xb8;
	av->flow_label = 0x12345;
	av->hop_limit = 9;
	wqe.head.control.imm = htobe32(IMM);
	wqe.head.control.destination.qpn = 0x654321;
	wqe.head.control.destination.qkey = 0x01020304;
	wqe.head.control.datagram.ah_number = 5;
	qp_post(end.qp, wqe);

	EXPECT_CQE(end.cq, 1, SUCCESS);
	sent = EXPECT_PACKET(end.qp, OP_UD | OP_SEND_ONLY_IMM, .qpn = 0x654321, .qkey = 0x01020304,
			     .source_qpn = end.qp->number, .imm = IMM,
			     .payload = end_snapshot(&end), .length = 3);
	ASSERT_MEM_EQ(sent.bytes, starts[test_variant()], sizeof(*starts));
	ASSERT_MEM_EQ(sent.bytes + sent.ip_size, "\xe3\x41", 2);
}

TEST_ON_IP(wire_datagram_is_received_behind_its_ip_header)
{
	struct end end = peer_set_up(VHCA_QP_UD, default_path());
	struct raw raw = PEER_PACKET(end.qp, OP_UD | OP_SEND_ONLY_IMM, .qkey = PEER_QKEY,
				     .source_qpn = PEER_QPN, .imm = IMM, .payload = "hello",
				     .length = 5);
	struct vhca_cqe cqe;
	const u8 *bytes;

	end.adapter->gid.vlan = VHCA_CQE_VLAN | 42;
	MUST(end.adapter, ADD_GID, 0, .gid = end.adapter->gid);
	qp_post_recv(end.qp, 1, mr_sge(end.mr, 0, 45));
	peer_send(raw);
	cqe = EXPECT_CQE(end.cq, 1, SUCCESS);
	ASSERT_EQ(cqe.length, 45);
	ASSERT_EQ(cqe.flags, VHCA_CQE_WITH_HEADER | VHCA_CQE_WITH_IMM);
	ASSERT_EQ(cqe.imm, htobe32(IMM));
	ASSERT_EQ(cqe.source_qpn, PEER_QPN);
	ASSERT_EQ(cqe.vlan, VHCA_CQE_VLAN | 42);
	ASSERT_EQ(cqe.network, test_variant() ? VHCA_CQE_IPV4 : VHCA_CQE_IPV6);
	bytes = end_snapshot(&end);
	ASSERT_MEM_EQ(bytes + 40 - raw.ip_size, raw.bytes, raw.ip_size);
	ASSERT_MEM_EQ(bytes + 40, "hello", 5);
	ASSERT_EQ(peer_waiting(), 0);
}

TEST_ON_IP(wire_solicited_bit_wakes_the_cq)
{
	struct end end = peer_set_up(VHCA_QP_UC, default_path());

	cq_arm(end.cq, VHCA_DB_ARM_SOLICITED);
	for (u32 solicited = 0; solicited < 2; solicited++) {
		qp_post_recv(end.qp, 1, mr_sge(end.mr, 0, 8));
		PEER_SEND(end.qp, OP_UC | OP_SEND_ONLY, .solicited = solicited);
		ASSERT_EQ(eq_drain(end.adapter->completions), solicited);
	}
}
