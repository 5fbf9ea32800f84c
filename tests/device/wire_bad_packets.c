// SPDX-License-Identifier: GPL-2.0
/* Packets that break the rules: each is dropped or refused, is counted, and touches nothing. */

#include "rig/peer.h"

#define MTU 1024
/* The peer may access this part of the end's MR. The memory on both sides is watched. */
#define TARGET_AT 1000
#define TARGET_BYTES (4 * MTU)
#define WATCHED_BYTES (8 * MTU)
#define UNCOUNTED VHCA_COUNTERS

static const enum vhca_counter error_counters[] = {
	VHCA_COUNT_BAD_LENGTH, VHCA_COUNT_BAD_ICRC, VHCA_COUNT_BAD_OPCODE, VHCA_COUNT_BAD_PKEY,
	VHCA_COUNT_BAD_QP, VHCA_COUNT_BAD_SOURCE, VHCA_COUNT_DROPPED_BAD_QKEY,
};

static struct end end;
static u32 target_key;
static u8 *contents;
static u64 counts[ARRAY_SIZE(error_counters)];
static u8 junk[RAW_MAX_PAYLOAD];

static u32 register_target(u32 pdn, u32 access)
{
	u32 key = ++end.adapter->last_number << VHCA_KEY_INDEX_SHIFT;
	u64 iova = end.mr->iova + TARGET_AT, size = iova % PAGE_BYTES + TARGET_BYTES;

	MUST(end.adapter, CREATE_MR, key,
	     .mr = { memory_repeat(end.adapter, end.mr->memory, size), iova, TARGET_BYTES, pdn,
		     access });
	return key;
}

static void set_up(enum vhca_qp_type type)
{
	end = peer_set_up(type, default_path());
	target_key = register_target(RIG_PDN, VHCA_ACCESS_ALL);
	contents = end_snapshot(&end);
	memset(counts, 0, sizeof(counts));
	random_fill(junk, sizeof(junk));
}

static struct vhca_sge target(s32 offset, u32 length)
{
	return (struct vhca_sge) { end.mr->iova + TARGET_AT + offset, length, target_key };
}

static struct raw packet(u8 opcode, u32 length)
{
	return PEER_PACKET(end.qp, opcode, .remote = target(0, length), .qkey = PEER_QKEY,
			   .payload = junk, .length = length);
}

static struct raw with_icrc(struct raw raw)
{
	raw_set_icrc(&raw);
	return raw;
}

static void expect_nothing_else(void)
{
	u8 bytes[WATCHED_BYTES];

	mr_read(end.mr, 0, bytes, sizeof(bytes));
	ASSERT_MEM_EQ(bytes, contents, sizeof(bytes));
	ASSERT_EQ(peer_waiting(), 0);
	ASSERT_EQ(cq_unpolled(end.cq), 0);
	ASSERT_EQ(eq_drain(end.adapter->async), 0);
}

static void expect_harmless(enum vhca_counter error)
{
	for (u32 i = 0; i < ARRAY_SIZE(error_counters); i++) {
		counts[i] += error_counters[i] == error;
		ASSERT_EQ(counter(end.adapter, error_counters[i]), counts[i]);
	}
	expect_nothing_else();
}

static void expect_dropped(struct raw raw, enum vhca_counter error)
{
	u32 state = qp_query(end.qp).state;

	peer_send(raw);
	expect_harmless(error);
	ASSERT_EQ(qp_query(end.qp).state, state);
}

/* Connects the QP again afterwards. */
static void expect_refused(struct raw raw, u8 syndrome, enum vhca_counter error)
{
	u32 psn = qp_query(end.qp).rq_psn;

	peer_send(raw);
	EXPECT_PACKET(end.qp, OP_ACK, .syndrome = syndrome, .psn = psn);
	expect_event(HERE, end.adapter->async,
		     syndrome == AETH_ACCESS ? VHCA_EQE_QP_ACCESS_ERROR : VHCA_EQE_QP_REQUEST_ERROR,
		     end.qp->number, 0);
	expect_harmless(error);
	ASSERT_EQ(qp_query(end.qp).state, VHCA_QPS_ERR);
	peer_connect(end.qp, default_path());
}

/*
 * Sends an intact write. Its success shows that the earlier packets were dropped for their damage
 * alone, and that none of them used up a PSN.
 */
static void expect_taken(struct raw write)
{
	peer_send(write);
	EXPECT_AETH(end.qp, ACK, 0, 1);
	ASSERT_MEM_EQ(end_snapshot(&end) + TARGET_AT, junk, 8);
}

TEST_ON_IP(wire_drops_a_packet_that_ends_within_its_headers)
{
	set_up(VHCA_QP_RC);
	for (u32 opcode = 0; opcode <= (OP_UD | OP_SEND_ONLY_IMM); opcode++) {
		struct raw whole = packet(opcode, opcode == OP_ATOMIC_WRITE ? 8 : 0);

		if (opcode > OP_ATOMIC_WRITE && opcode < (OP_UD | OP_SEND_ONLY))
			continue;
		for (u32 size = whole.ip_size; size < whole.size; size++) {
			struct raw raw = whole;

			test_case("opcode %#x, %u bytes", opcode, size);
			raw_resize(&raw, size);
			expect_dropped(with_icrc(raw), VHCA_COUNT_BAD_LENGTH);
		}
	}
	expect_taken(packet(OP_WRITE_ONLY, 8));
}

/* No adapter can tell that such a packet was meant for it. */
TEST_ON_IP(wire_ignores_a_packet_whose_ip_header_is_not_valid)
{
	struct raw whole, raw;

	set_up(VHCA_QP_RC);
	whole = packet(OP_WRITE_ONLY, 8);
	raw = whole;
	for (raw.size = 0; raw.size < whole.size; raw.size++)
		expect_dropped(raw, UNCOUNTED);

	test_case("TCP");
	raw.bytes[test_variant() ? 9 : 6] = 6;
	expect_dropped(with_icrc(raw), UNCOUNTED);
	test_case("IPv4 with options");
	raw = whole;
	raw.bytes[0] = 0x46;
	expect_dropped(with_icrc(raw), UNCOUNTED);
	expect_taken(whole);
}

TEST(wire_ignores_ipv4_addresses_in_an_ipv6_header)
{
	struct raw raw;

	set_up(VHCA_QP_RC);
	raw = packet(OP_WRITE_ONLY, 8);
	memcpy(end.adapter->gid.raw, (u8[16]) { [10] = 0xff, 0xff, 192, 0, 2, 1 }, 16);
	MUST(end.adapter, ADD_GID, 0, .gid = end.adapter->gid);
	peer_connect(end.qp, default_path());

	memcpy(raw.bytes + 8, peer_gid(end.adapter), 16);
	memcpy(raw.bytes + 24, end.adapter->gid.raw, 16);
	expect_dropped(with_icrc(raw), UNCOUNTED);
	expect_taken(packet(OP_WRITE_ONLY, 8));
}

TEST_ON_IP(wire_drops_a_packet_with_a_bad_icrc)
{
	set_up(VHCA_QP_RC);
	for (u32 from_end = 1; from_end <= RAW_ICRC + 8; from_end++) {
		struct raw raw = packet(OP_WRITE_ONLY, 8);

		raw.bytes[raw.size - from_end] ^= 0x10;
		expect_dropped(raw, VHCA_COUNT_BAD_ICRC);
	}
	expect_taken(packet(OP_WRITE_ONLY, 8));
}

static struct raw with_pkey(u16 pkey)
{
	struct raw raw = packet(OP_WRITE_ONLY, 8);

	raw_bth(&raw)[2] = pkey >> 8;
	raw_bth(&raw)[3] = pkey;
	return with_icrc(raw);
}

TEST(wire_drops_another_partitions_packet_but_takes_a_limited_members)
{
	set_up(VHCA_QP_RC);
	for (u32 bit = 0; bit < 15; bit++)
		expect_dropped(with_pkey(~BIT(bit)), VHCA_COUNT_BAD_PKEY);
	expect_dropped(with_pkey(0), VHCA_COUNT_BAD_PKEY);
	expect_taken(with_pkey(0x7fff));
}

TEST(wire_drops_a_datagram_with_a_bad_qkey)
{
	for (u32 type = VHCA_QP_UD; type <= VHCA_QP_GSI; type++) {
		set_up(type);
		qp_post_recv(end.qp, 1, target(0, MTU));
		for (u32 bit = 0; bit < 32; bit++)
			expect_dropped(PEER_PACKET(end.qp, OP_UD | OP_SEND_ONLY, .payload = junk,
						   .length = 256, .qkey = PEER_QKEY ^ BIT(bit)),
				       VHCA_COUNT_DROPPED_BAD_QKEY);
		peer_send(packet(OP_UD | OP_SEND_ONLY, 256));
		EXPECT_CQE(end.cq, 1, SUCCESS);
	}
}

TEST(wire_drops_an_opcode_that_no_transport_of_ours_has)
{
	struct raw raw;

	set_up(VHCA_QP_RC);
	for (u32 opcode = (OP_UC | OP_WRITE_ONLY_IMM) + 1; opcode <= U8_MAX; opcode++) {
		test_case("opcode %#x", opcode);
		if (opcode != (OP_UD | OP_SEND_ONLY) && opcode != (OP_UD | OP_SEND_ONLY_IMM))
			expect_dropped(packet(opcode, 8),
				       opcode == OP_CNP ? VHCA_COUNT_CNPS : VHCA_COUNT_BAD_OPCODE);
	}
	for (u32 version = 1; version < 16; version++) {
		test_case("header version %u", version);
		raw = packet(OP_WRITE_ONLY, 8);
		raw_bth(&raw)[1] |= version;
		expect_dropped(with_icrc(raw), VHCA_COUNT_BAD_OPCODE);
	}
	expect_taken(packet(OP_WRITE_ONLY, 8));
}

TEST(wire_refuses_a_reserved_rc_opcode)
{
	static const u8 opcodes[] = { 0x15, 0x18, 0x19, 0x1a, 0x1b, 0x1e, 0x1f };

	set_up(VHCA_QP_RC);
	for (u32 i = 0; i < ARRAY_SIZE(opcodes); i++) {
		test_case("opcode %#x", opcodes[i]);
		expect_refused(packet(opcodes[i], 8), AETH_INVALID, VHCA_COUNT_BAD_OPCODE);
	}
}

TEST(wire_drops_a_reply_with_a_reserved_syndrome)
{
	set_up(VHCA_QP_RC);
	qp_post(end.qp, end_wqe(&end, 1, VHCA_WQE_READ, 0));
	peer_discard(1);
	for (u32 syndrome = AETH_RNR; syndrome <= U8_MAX; syndrome++) {
		test_case("syndrome %#x", syndrome);
		expect_dropped(PEER_PACKET(end.qp, OP_RESPONSE_ONLY, .syndrome = syndrome),
			       VHCA_COUNT_BAD_OPCODE);
		if (syndrome >> 5 != 1 && (syndrome < AETH_SEQUENCE || syndrome > AETH_OPERATION))
			expect_dropped(PEER_PACKET(end.qp, OP_ACK, .syndrome = syndrome),
				       VHCA_COUNT_BAD_OPCODE);
	}
	PEER_SEND(end.qp, OP_RESPONSE_ONLY);
	EXPECT_CQE(end.cq, 1, SUCCESS);
}

TEST(wire_drops_a_packet_for_a_qp_that_is_unknown_or_of_another_type)
{
	static const u8 classes[] = { [VHCA_QP_UC] = OP_UC, [VHCA_QP_UD] = OP_UD };

	for (u32 type = 0; type < ARRAY_SIZE(classes); type++) {
		set_up(type);
		qp_post_recv(end.qp, 1, target(0, MTU));
		for (u32 other = 0; other < ARRAY_SIZE(classes); other++) {
			u32 qpn = end.qp->number + (other == type ? 0x10000 : 0);

			test_case("QP type %u, packet type %u", type, other);
			expect_dropped(PEER_PACKET(end.qp, classes[other] | OP_SEND_ONLY,
						   .qkey = PEER_QKEY, .qpn = qpn),
				       VHCA_COUNT_BAD_QP);
		}
	}
}

TEST(wire_drops_a_packet_for_a_qp_that_does_not_receive)
{
	static const u32 states[] = { VHCA_QPS_ERR, VHCA_QPS_RESET, VHCA_QPS_INIT };

	set_up(VHCA_QP_RC);
	for (u32 i = 0; i < ARRAY_SIZE(states); i++) {
		qp_move(end.qp, states[i]);
		expect_dropped(packet(OP_WRITE_ONLY, 8), VHCA_COUNT_BAD_QP);
		expect_dropped(packet(OP_ACK, 0), VHCA_COUNT_BAD_QP);
	}
}

static struct raw with_address_off(struct raw raw, bool destination)
{
	raw.bytes[raw.ip_size - 1 - (destination ? 0 : raw.ip_size == 20 ? 4 : 16)] ^= 0x40;
	return with_icrc(raw);
}

TEST_ON_IP(wire_drops_a_packet_that_is_not_between_the_qps_addresses)
{
	for (u32 class = 0; class <= OP_UC; class += OP_UC) {
		struct vhca_gid second;

		set_up(class ? VHCA_QP_UC : VHCA_QP_RC);
		expect_dropped(with_address_off(packet(class | OP_WRITE_ONLY, 8), false),
			       VHCA_COUNT_BAD_SOURCE);
		expect_dropped(with_address_off(packet(class | OP_WRITE_ONLY, 8), true), UNCOUNTED);

		second = end.adapter->gid;
		second.raw[15] ^= 0x40;
		MUST(end.adapter, ADD_GID, 1, .gid = second);
		expect_dropped(with_address_off(packet(class | OP_WRITE_ONLY, 8), true),
			       VHCA_COUNT_BAD_SOURCE);
	}
}

TEST_ON_IP(wire_drops_a_strangers_reply)
{
	set_up(VHCA_QP_RC);
	qp_post(end.qp, end_wqe(&end, 1, VHCA_WQE_READ, 8));
	peer_discard(1);
	expect_dropped(with_address_off(packet(OP_RESPONSE_ONLY, 8), false), VHCA_COUNT_BAD_SOURCE);
	peer_send(packet(OP_RESPONSE_ONLY, 8));
	EXPECT_CQE(end.cq, 1, SUCCESS);
}

TEST(wire_does_not_reach_an_adapter_in_another_network_or_without_a_wire)
{
	struct vhca_gid elsewhere;

	set_up(VHCA_QP_RC);
	elsewhere = end.adapter->gid;
	elsewhere.network++;
	MUST(end.adapter, ADD_GID, 0, .gid = elsewhere);
	expect_dropped(packet(OP_WRITE_ONLY, 8), UNCOUNTED);
	MUST(end.adapter, ADD_GID, 0, .gid = end.adapter->gid);
	vdev_set_wired(end.adapter->vdev, false);
	expect_dropped(packet(OP_WRITE_ONLY, 8), UNCOUNTED);
	vdev_set_wired(end.adapter->vdev, true);
	expect_taken(packet(OP_WRITE_ONLY, 8));
}

TEST(wire_takes_a_packet_only_from_the_link_of_its_address)
{
	struct vhca_gid elsewhere;

	set_up(VHCA_QP_RC);
	elsewhere = end.adapter->gid;
	elsewhere.interface++;
	MUST(end.adapter, ADD_GID, 0, .gid = elsewhere);
	expect_dropped(packet(OP_WRITE_ONLY, 8), UNCOUNTED);
	MUST(end.adapter, ADD_GID, 1, .gid = end.adapter->gid);
	expect_taken(packet(OP_WRITE_ONLY, 8));
}

TEST(wire_reaches_an_adapter_without_a_wire_over_loopback)
{
	struct vdev_rx loopback = { .is_loopback = true };
	struct raw raw;

	set_up(VHCA_QP_UC);
	vdev_set_wired(end.adapter->vdev, false);
	raw = packet(OP_UC | OP_WRITE_ONLY, 8);
	rcu_read_lock();
	vdev_receive(&loopback, raw.bytes, raw.size);
	rcu_read_unlock();
	ASSERT_MEM_EQ(end_snapshot(&end) + TARGET_AT, junk, 8);
}

TEST_ON_IP(wire_drops_a_packet_whose_framing_lengths_disagree)
{
	static const u8 bare[] = { OP_READ, OP_ACK, OP_ATOMIC_ACK, OP_COMPARE_SWAP, OP_FLUSH };
	struct raw raw;

	set_up(VHCA_QP_RC);
	test_case("the UDP length");
	raw = packet(OP_WRITE_ONLY, 8);
	raw.bytes[raw.ip_size + 5] -= 4;
	expect_dropped(with_icrc(raw), VHCA_COUNT_BAD_LENGTH);

	test_case("no whole words");
	raw = packet(OP_WRITE_ONLY, 8);
	raw_resize(&raw, raw.size - 1);
	expect_dropped(with_icrc(raw), VHCA_COUNT_BAD_LENGTH);

	test_case("a pad without a payload");
	raw = packet(OP_WRITE_ONLY, 0);
	raw_bth(&raw)[1] |= 0x10;
	expect_dropped(with_icrc(raw), VHCA_COUNT_BAD_LENGTH);

	test_case("more than any MTU");
	expect_dropped(packet(OP_WRITE_ONLY, VHCA_MAX_MTU + 1), VHCA_COUNT_BAD_LENGTH);

	test_case("an atomic write of another size");
	expect_dropped(PEER_PACKET(end.qp, OP_ATOMIC_WRITE, .remote = target(0, 16),
				   .payload = junk, .length = 8), VHCA_COUNT_BAD_LENGTH);

	for (u32 i = 0; i < ARRAY_SIZE(bare); i++) {
		test_case("a payload with opcode %#x", bare[i]);
		expect_dropped(packet(bare[i], 4), VHCA_COUNT_BAD_LENGTH);
	}
	expect_taken(packet(OP_WRITE_ONLY, 8));
}

/* A good first packet, which writes what is there already. */
static void begin_write(u8 class, u32 length)
{
	PEER_SEND(end.qp, class | OP_WRITE_FIRST, .remote = target(0, length),
		  .payload = contents + TARGET_AT, .length = MTU);
}

TEST_VARIANTS(wire_write_whose_lengths_disagree_moves_no_byte, TEST_DEFAULT_SECONDS,
	      { "_rc", 0 }, { "_uc", OP_UC })
{
	static const struct {
		u8 opcode;
		u32 claimed, length;
	} rows[] = {
		{ OP_WRITE_ONLY, 8, 9 },
		{ OP_WRITE_ONLY, 8, 7 },
		{ OP_WRITE_ONLY, 0, 4 },
		{ OP_WRITE_ONLY, MTU + 1, MTU + 1 },
		{ OP_WRITE_ONLY, 8, MTU + 1 },
		{ OP_WRITE_FIRST, 8, MTU },
		{ OP_WRITE_FIRST, MTU, MTU },
		{ OP_WRITE_FIRST, 2 * MTU, MTU - 4 },
		{ OP_WRITE_FIRST, 2 * MTU, 0 },
		{ OP_WRITE_FIRST, VHCA_MAX_MESSAGE + 1U, MTU },
		{ OP_WRITE_MIDDLE, 2 * MTU, MTU },
		{ OP_WRITE_MIDDLE, 4 * MTU, 2 * MTU },
		{ OP_WRITE_LAST, MTU + 8, 9 },
		{ OP_WRITE_LAST, MTU + 8, 7 },
	};
	u8 class = test_variant();

	set_up(class ? VHCA_QP_UC : VHCA_QP_RC);
	for (u32 i = 0; i < ARRAY_SIZE(rows); i++) {
		bool goes_on = rows[i].opcode == OP_WRITE_MIDDLE || rows[i].opcode == OP_WRITE_LAST;
		struct raw raw = PEER_PACKET(end.qp, class | rows[i].opcode, .psn = goes_on,
					     .remote = target(0, rows[i].claimed), .payload = junk,
					     .length = rows[i].length);

		test_case("row %u", i);
		if (goes_on)
			begin_write(class, rows[i].claimed);
		if (class)
			expect_dropped(raw, VHCA_COUNT_BAD_LENGTH);
		else
			expect_refused(raw, AETH_INVALID, VHCA_COUNT_BAD_LENGTH);
	}
}

TEST(wire_refuses_a_read_longer_than_any_message)
{
	set_up(VHCA_QP_RC);
	expect_refused(PEER_PACKET(end.qp, OP_READ, .remote = target(0, VHCA_MAX_MESSAGE + 1U)),
		       AETH_INVALID, VHCA_COUNT_BAD_LENGTH);
}

TEST(wire_refuses_a_send_that_fits_neither_the_mtu_nor_the_receive)
{
	static const u32 rows[][4] = {
		{ OP_SEND_FIRST, MTU - 4, VHCA_CQE_REM_INV_REQ_ERR, VHCA_COUNT_BAD_LENGTH },
		{ OP_SEND_FIRST, 0, VHCA_CQE_REM_INV_REQ_ERR, VHCA_COUNT_BAD_LENGTH },
		{ OP_SEND_ONLY, MTU + 1, VHCA_CQE_REM_INV_REQ_ERR, VHCA_COUNT_BAD_LENGTH },
		{ OP_SEND_ONLY, 9, VHCA_CQE_LOC_LEN_ERR, UNCOUNTED },
	};

	set_up(VHCA_QP_RC);
	for (u32 i = 0; i < ARRAY_SIZE(rows); i++) {
		test_case("row %u", i);
		peer_connect(end.qp, default_path());
		qp_post_recv(end.qp, 1, target(0, 8));
		peer_send(packet(rows[i][0], rows[i][1]));
		EXPECT_AETH(end.qp, INVALID, 0, 0);
		expect_cqe(HERE, end.cq, 1, rows[i][2]);
		expect_harmless(rows[i][3]);
	}
}

TEST(wire_refuses_opcodes_that_are_out_of_order)
{
	static const u8 inside[] = { OP_WRITE_FIRST, OP_WRITE_ONLY, OP_SEND_MIDDLE, OP_SEND_LAST };
	static const u8 alone[] = { OP_WRITE_MIDDLE, OP_WRITE_LAST, OP_SEND_MIDDLE, OP_SEND_LAST };

	set_up(VHCA_QP_RC);
	for (u32 i = 0; i < ARRAY_SIZE(inside); i++) {
		test_case("row %u", i);
		expect_refused(packet(alone[i], MTU), AETH_INVALID, VHCA_COUNT_BAD_OPCODE);
		begin_write(0, 2 * MTU);
		expect_refused(PEER_PACKET(end.qp, inside[i], .psn = 1, .remote = target(0, MTU),
					   .payload = junk, .length = MTU),
			       AETH_INVALID, VHCA_COUNT_BAD_OPCODE);
	}
}

TEST(rule17_wire_refuses_memory_outside_an_mr_that_allows_it)
{
	static const u8 opcodes[] = {
		OP_WRITE_ONLY, OP_ATOMIC_WRITE, OP_READ, OP_COMPARE_SWAP, OP_FETCH_ADD, OP_FLUSH,
	};
	struct vhca_sge places[6];

	set_up(VHCA_QP_RC);
	for (u32 i = 0; i < ARRAY_SIZE(places); i++)
		places[i] = target(0, 8);
	places[0].addr -= 8;
	places[1].addr += TARGET_BYTES;
	places[2].addr = -8ULL;
	places[3].key ^= 1;
	places[4].key = register_target(RIG_PDN + 1, VHCA_ACCESS_ALL);
	places[5].key = register_target(RIG_PDN, VHCA_ACCESS_LOCAL_WRITE);

	for (u32 i = 0; i < ARRAY_SIZE(opcodes); i++) {
		for (u32 j = 0; j < ARRAY_SIZE(places); j++) {
			test_case("opcode %#x, place %u", opcodes[i], j);
			expect_refused(PEER_PACKET(end.qp, opcodes[i], .remote = places[j],
						   .swap_add = 1, .flush = VHCA_FLUSH_TO_GLOBAL,
						   .payload = junk, .length = i < 2 ? 8 : 0),
				       AETH_ACCESS, UNCOUNTED);
		}
	}
	test_case("a write that starts inside");
	expect_refused(PEER_PACKET(end.qp, OP_WRITE_FIRST, .remote = target(0, TARGET_BYTES + 1),
				   .payload = junk, .length = MTU), AETH_ACCESS, UNCOUNTED);
}

TEST(wire_response_that_does_not_fit_its_request_fails_it)
{
	static const struct {
		u32 request, asked;
		u8 opcode;
		u32 length;
	} rows[] = {
		{ VHCA_WQE_READ, 8, OP_RESPONSE_ONLY, 9 },
		{ VHCA_WQE_READ, 8, OP_RESPONSE_ONLY, 7 },
		{ VHCA_WQE_READ, MTU, OP_RESPONSE_FIRST, MTU },
		{ VHCA_WQE_READ, 2 * MTU, OP_RESPONSE_FIRST, 0 },
		{ VHCA_WQE_READ, 2 * MTU, OP_RESPONSE_ONLY, 2 * MTU },
		{ VHCA_WQE_READ, 8, OP_ATOMIC_ACK, 0 },
		{ VHCA_WQE_FETCH_ADD, 8, OP_RESPONSE_ONLY, 8 },
		{ VHCA_WQE_WRITE, 8, OP_RESPONSE_ONLY, 8 },
	};

	set_up(VHCA_QP_RC);
	for (u32 i = 0; i < ARRAY_SIZE(rows); i++) {
		test_case("row %u", i);
		peer_connect(end.qp, default_path());
		qp_post(end.qp, end_wqe(&end, 1, rows[i].request, rows[i].asked));
		peer_discard(1);
		peer_send(packet(rows[i].opcode, rows[i].length));
		EXPECT_CQE(end.cq, 1, BAD_RESP_ERR);
		expect_harmless(rows[i].request == VHCA_WQE_READ &&
				rows[i].opcode != OP_ATOMIC_ACK ?
				VHCA_COUNT_BAD_LENGTH : VHCA_COUNT_BAD_OPCODE);
	}
}
