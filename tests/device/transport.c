// SPDX-License-Identifier: GPL-2.0
/* PSNs, long messages, and what may be under way at once. */

#include "rig/rig.h"
#include "rig/wire.h"

static const u32 data_opcodes[] = { VHCA_WQE_WRITE, VHCA_WQE_SEND, VHCA_WQE_READ };

static void expect_psns(struct pair *pair, u32 psn)
{
	ASSERT_EQ(qp_query(pair->a.qp).sq_psn, psn);
	ASSERT_EQ(qp_query(pair->b.qp).rq_psn, psn);
}

TEST_LOCAL_AND_WIRE(rule16_psns_wrap_in_the_middle_of_a_message)
{
	static const char *const scripts[] = { "", "q", "a", ".q", ".a", "..q", "aaaa" };
	struct vhca_qp_attr path = default_path();

	/* The message has 256 packets, or four bursts, and its 101st packet has PSN 0. */
	path.sq_psn = 0x1000000 - 100;
	for (u32 i = 0; i < ARRAY_SIZE(data_opcodes); i++) {
		for (u32 j = 0; j < ARRAY_SIZE(scripts); j++) {
			struct pair pair = pair_create(path);

			test_case("opcode %u, wire \"%s\"", data_opcodes[i], scripts[j]);
			wire_script(scripts[j]);
			pair_post_recv(&pair, 2);
			pair_post(&pair, 1, data_opcodes[i], END_BYTES);
			elapse(NSEC_PER_SEC);
			EXPECT_CQE(pair.a.cq, 1, SUCCESS);
			ASSERT(mrs_match(pair.a.mr, pair.b.mr, END_BYTES));
			ASSERT_EQ(wire.log[0].psn, 0xffff9c);
			expect_psns(&pair, 156);
			adapter_destroy(pair.a.adapter);
		}
	}
}

/* The longest message there is, on one page that is mapped again and again. */
static struct vhca_sge huge_mr(struct adapter *adapter, const struct memory *page, u32 key)
{
	MUST(adapter, CREATE_MR, key,
	     .mr = { memory_repeat(adapter, page, VHCA_MAX_MESSAGE), 0, VHCA_MAX_MESSAGE, RIG_PDN,
		     VHCA_ACCESS_ALL });
	return (struct vhca_sge) { 0, VHCA_MAX_MESSAGE, key };
}

static void move_2_gib(u32 opcode)
{
	struct vhca_qp_attr path = default_path();
	struct memory *local, *remote;
	struct vhca_sge target;
	struct send_wqe wqe;
	struct pair pair;

	path.mtu = 256;
	path.sq_psn = 0xc00000;
	pair = pair_create(path);
	local = memory_create(pair.a.adapter, PAGE_BYTES);
	remote = memory_create(pair.b.adapter, PAGE_BYTES);
	random_fill((opcode == VHCA_WQE_READ ? remote : local)->page[0], PAGE_BYTES);
	target = huge_mr(pair.b.adapter, remote, 0x200000);
	wqe = make_wqe(2, opcode, huge_mr(pair.a.adapter, local, 0x100000), target);
	qp_post_recv(pair.b.qp, 4, target);

	/* It takes half of all PSNs, so it has to wait for the request before it. */
	wire_script("a.a");
	pair_push(&pair, 1, VHCA_WQE_WRITE, 8);
	qp_push(pair.a.qp, &wqe);
	pair_post(&pair, 3, VHCA_WQE_WRITE, 8);
	ASSERT_EQ(wire.count, 1);

	elapse(NSEC_PER_SEC);
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	ASSERT_EQ(EXPECT_CQE(pair.a.cq, 2, SUCCESS).length, VHCA_MAX_MESSAGE);
	EXPECT_CQE(pair.a.cq, 3, SUCCESS);
	if (opcode == VHCA_WQE_SEND)
		ASSERT_EQ(EXPECT_CQE(pair.b.cq, 4, SUCCESS).length, VHCA_MAX_MESSAGE);
	ASSERT_MEM_EQ(local->page[0], remote->page[0], PAGE_BYTES);
	expect_psns(&pair, 0x400002);
}

/* Not on the wire, where each would be eight million packets. */
TEST(rule16_a_write_of_2_gib_at_mtu_256_arrives)
{
	move_2_gib(VHCA_WQE_WRITE);
}

TEST(rule16_a_send_of_2_gib_at_mtu_256_arrives)
{
	move_2_gib(VHCA_WQE_SEND);
}

TEST(rule16_a_read_of_2_gib_at_mtu_256_arrives)
{
	move_2_gib(VHCA_WQE_READ);
}

TEST_LOCAL_AND_WIRE(rule16_a_path_mtu_that_the_peer_does_not_accept_is_an_error)
{
	struct vhca_qp_attr path = default_path();
	struct pair pair = pair_create(path);

	path.mtu = 256;
	qp_connect(pair.b.qp, pair.a.qp, path);
	pair_post(&pair, 1, VHCA_WQE_WRITE, 256);
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	pair_post(&pair, 2, VHCA_WQE_WRITE, 257);
	EXPECT_CQE(pair.a.cq, 2, REM_INV_REQ_ERR);
	EXPECT_EVENT(pair.b.adapter->async, QP_REQUEST_ERROR, pair.b.qp->number);
}

/* Reads a word and then overwrites it, losing the response. Did the read see the old one? */
static bool read_precedes_write(u32 flags)
{
	struct pair pair = pair_create(default_path());
	struct send_wqe write = pair_wqe(&pair, 2, VHCA_WQE_WRITE, 8);
	u64 old = mr_word(pair.b.mr, 0);

	write.sge[0].addr += 8;
	write.head.control.flags |= flags;
	wire_script("a");
	pair_push(&pair, 1, VHCA_WQE_READ, 8);
	qp_push(pair.a.qp, &write);
	qp_ring(pair.a.qp);
	elapse(NSEC_PER_SEC);

	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
	ASSERT_EQ(mr_word(pair.b.mr, 0), mr_word(pair.a.mr, 8));
	return mr_word(pair.a.mr, 0) == old;
}

TEST_LOCAL_AND_WIRE(rule16_only_a_fence_keeps_a_write_behind_a_repeated_read)
{
	ASSERT(read_precedes_write(VHCA_WQE_FENCE));
	ASSERT(!read_precedes_write(0));
}

TEST_LOCAL_AND_WIRE(rule15_a_reply_can_complete_before_the_send_that_it_answers)
{
	struct pair pair = pair_create(default_path());
	struct pair back = { pair.b, pair.a };

	pair_post_recv(&pair, 1);
	pair_post_recv(&back, 2);
	MUST(pair.b.adapter, SET_SETTING, VHCA_SET_LOSE_ACKS, .value = 1);
	pair_post(&pair, 3, VHCA_WQE_SEND, 8);
	EXPECT_CQE(pair.b.cq, 1, SUCCESS);
	pair_post(&back, 4, VHCA_WQE_SEND, 8);
	await_timer();

	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
	EXPECT_CQE(pair.a.cq, 3, SUCCESS);
	EXPECT_CQE(pair.b.cq, 4, SUCCESS);
	ASSERT_EQ(cq_unpolled(pair.b.cq), 0);
}

TEST_LOCAL_AND_WIRE(rule17_an_mr_destroyed_between_retries_is_touched_no_more)
{
	for (u32 i = 0; i < 2 * ARRAY_SIZE(data_opcodes); i++) {
		struct pair pair = pair_create(default_path());
		u32 opcode = data_opcodes[i / 2];
		u32 remote_status = opcode == VHCA_WQE_SEND ? VHCA_CQE_REM_OP_ERR :
							      VHCA_CQE_REM_ACCESS_ERR;
		bool local = i % 2;

		test_case("opcode %u, %s MR", opcode, local ? "local" : "remote");
		wire_script("q");
		pair_post_recv(&pair, 2);
		pair_post(&pair, 1, opcode, 8);
		MUST(pair.a.adapter, DESTROY_MR, (local ? pair.a : pair.b).mr->key);
		elapse(NSEC_PER_SEC);
		expect_cqe(HERE, pair.a.cq, 1, local ? VHCA_CQE_LOC_PROT_ERR : remote_status);
		ASSERT(!mrs_match(pair.a.mr, pair.b.mr, 8));
	}
}

TEST_LOCAL_AND_WIRE(rule17_a_long_write_that_ends_outside_its_mr_moves_no_byte)
{
	struct pair pair = pair_create(default_path());
	struct mr *target = mr_create(pair.b.adapter, END_BYTES - 1, VHCA_ACCESS_ALL);

	qp_post(pair.a.qp, make_wqe(1, VHCA_WQE_WRITE, mr_sge(pair.a.mr, 0, END_BYTES),
				    mr_sge(target, 0, END_BYTES)));
	EXPECT_CQE(pair.a.cq, 1, REM_ACCESS_ERR);
	ASSERT(!mrs_match(pair.a.mr, target, 8));
}

TEST_LOCAL_AND_WIRE(a_long_read_without_loss_counts_no_duplicate)
{
	struct pair pair = pair_create(default_path());

	pair_post(&pair, 1, VHCA_WQE_READ, END_BYTES);
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	ASSERT_EQ(counter(pair.b.adapter, VHCA_COUNT_DUPLICATES), 0);

	wire_script(on_wire() ? "a" : ".a");
	pair_post(&pair, 2, VHCA_WQE_READ, END_BYTES);
	await_timer();
	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
	ASSERT_EQ(counter(pair.b.adapter, VHCA_COUNT_DUPLICATES), 1);
}

TEST_LOCAL_AND_WIRE(rule21_the_local_buffer_is_checked_when_the_response_comes)
{
	static const u32 opcodes[] = { VHCA_WQE_READ, VHCA_WQE_FETCH_ADD };

	for (u32 i = 0; i < 2 * ARRAY_SIZE(opcodes); i++) {
		struct pair pair = pair_create(default_path());
		struct send_wqe wqe = pair_wqe(&pair, 1, opcodes[i / 2], 8);
		u64 before = mr_word(pair.b.mr, 0);
		bool bad_rkey = i % 2;

		test_case("opcode %u, %s rkey", opcodes[i / 2], bad_rkey ? "bad" : "good");
		wqe.sge[0].key++;
		wqe.head.control.remote_addr -= bad_rkey * 8;
		qp_post(pair.a.qp, wqe);
		expect_cqe(HERE, pair.a.cq, 1,
			   bad_rkey ? VHCA_CQE_REM_ACCESS_ERR : VHCA_CQE_LOC_PROT_ERR);
		ASSERT_EQ(mr_word(pair.b.mr, 0) - before,
			  opcodes[i / 2] == VHCA_WQE_FETCH_ADD && !bad_rkey);
		ASSERT_EQ(qp_query(pair.b.qp).state, bad_rkey ? VHCA_QPS_ERR : VHCA_QPS_RTS);
	}
}

TEST_LOCAL_AND_WIRE(rule17_a_long_read_that_ends_outside_its_buffer_moves_no_byte)
{
	struct pair pair = pair_create(default_path());
	struct mr *target = mr_create(pair.a.adapter, END_BYTES - 1, VHCA_ACCESS_ALL);

	qp_post(pair.a.qp, make_wqe(1, VHCA_WQE_READ, mr_sge(target, 0, END_BYTES),
				    mr_sge(pair.b.mr, 0, END_BYTES)));
	EXPECT_CQE(pair.a.cq, 1, LOC_PROT_ERR);
	ASSERT(!mrs_match(pair.b.mr, target, 8));
}

TEST_LOCAL_AND_WIRE(rule21_a_bad_rkey_fails_the_receive_of_a_one_packet_write_with_immediate)
{
	const u32 mtu = default_path().mtu;
	const struct {
		u32 opcode, length, receive;
	} rows[] = {
		{ VHCA_WQE_WRITE_IMM, mtu, VHCA_CQE_LOC_ACCESS_ERR },
		{ VHCA_WQE_WRITE_IMM, mtu + 1, VHCA_CQE_WR_FLUSH_ERR },
		{ VHCA_WQE_WRITE_IMM, VDEV_MAX_BURST + 1, VHCA_CQE_WR_FLUSH_ERR },
		{ VHCA_WQE_WRITE, mtu, VHCA_CQE_WR_FLUSH_ERR },
	};

	for (u32 i = 0; i < ARRAY_SIZE(rows); i++) {
		struct pair pair = pair_create(default_path());
		struct send_wqe wqe = pair_wqe(&pair, 1, rows[i].opcode, rows[i].length);

		test_case("row %u", i);
		wqe.head.control.rdma.rkey++;
		pair_post_recv(&pair, 2);
		pair_post_recv(&pair, 3);
		qp_post(pair.a.qp, wqe);
		EXPECT_CQE(pair.a.cq, 1, REM_ACCESS_ERR);
		expect_cqe(HERE, pair.b.cq, 2, rows[i].receive);
		EXPECT_CQE(pair.b.cq, 3, WR_FLUSH_ERR);
		EXPECT_EVENT(pair.b.adapter->async, QP_ACCESS_ERROR, pair.b.qp->number);
	}
}
