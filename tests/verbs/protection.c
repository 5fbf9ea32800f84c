// SPDX-License-Identifier: GPL-2.0
/* Keys, domains, bounds and access flags: rule 17. */
#include "observe.h"

/* Several runs, so that a check made only on reaching the bad byte comes too late. */
#define LENGTH (2 * RUN + 8)

enum flaw_kind {
	UNKNOWN_KEY,
	ALTERED_KEY,
	FREED_KEY,
	OTHER_PD,
	STARTS_EARLY,
	ENDS_LATE,
	WRAPS_AROUND,
	NOT_PERMITTED,
	FLAWS
};

static const char * const flaw_names[FLAWS] = {
	[UNKNOWN_KEY] = "unknown key",
	[ALTERED_KEY] = "key with one bit changed",
	[FREED_KEY] = "freed key",
	[OTHER_PD] = "key of another PD",
	[STARTS_EARLY] = "starts a byte early",
	[ENDS_LATE] = "ends a byte late",
	[WRAPS_AROUND] = "wraps around the address space",
	[NOT_PERMITTED] = "region lacks the permission",
};

/* Describe the start of @ep's buffer, wrongly, for an access that needs @access. */
static struct ibv_sge flawed_range(struct endpoint *ep, enum flaw_kind flaw, u32 length, int access)
{
	int others = access == IBV_ACCESS_LOCAL_WRITE ? IBV_ACCESS_REMOTE_READ :
						       FULL_ACCESS & ~access;
	struct ibv_sge range = sge_in(ep->mr, 0, length);
	struct ibv_pd *pd = ep->mr->pd;
	struct ibv_mr *mr;

	switch (flaw) {
	case UNKNOWN_KEY:
		range.lkey = BAD_KEY;
		break;
	case ALTERED_KEY:
		range.lkey ^= 1;
		break;
	case FREED_KEY:
		mr = new_mr(pd, ep->buf, length, FULL_ACCESS);
		range.lkey = mr->lkey;
		ASSERT_EQ(ibv_dereg_mr(mr), 0);
		break;
	case OTHER_PD:
		range.lkey = new_mr(new_pd(), ep->buf, length, FULL_ACCESS)->lkey;
		break;
	case STARTS_EARLY:
		range.lkey = new_mr(pd, ep->buf + 1, length, FULL_ACCESS)->lkey;
		break;
	case ENDS_LATE:
		range.lkey = new_mr(pd, ep->buf, length - 1, FULL_ACCESS)->lkey;
		break;
	case WRAPS_AROUND:
		range.addr = -8ull;
		break;
	default:
		range.lkey = new_mr(pd, ep->buf, length, others)->lkey;
	}
	return range;
}

static struct endpoint *new_large_pair(void)
{
	struct endpoint *a = new_pair(.size = 2 * LENGTH);

	/* flawed_range() serves for both. */
	ASSERT_EQ(a->mr->lkey, a->mr->rkey);
	return a;
}

/* Start afresh, with data at the source and zeros at the destination. */
static void prepare(struct endpoint *a, const struct operation *op)
{
	connect_pair(a, a->peer);
	memset(a->buf, op->fetches ? 0 : 0x5a, a->size);
	memset(a->peer->buf, op->fetches ? 0x5a : 0, a->size);
}

static void expect_no_byte_moved(struct endpoint *a, const struct operation *op)
{
	struct endpoint *source = op->fetches ? a->peer : a;

	ASSERT(is_zero(source->peer->buf, a->size));
	ASSERT_MEM_EQ(source->buf, source->buf + 1, a->size - 1);
}

static void expect_responder_failed(struct endpoint *b, enum ibv_event_type event)
{
	expect_async(event, b->qp);
	ASSERT_EQ(state_of(b), IBV_QPS_ERR);
}

static u32 length_for(const struct operation *op)
{
	return op->atomic ? 8 : LENGTH;
}

TEST(rule17_local_access_is_checked_before_a_byte_moves)
{
	struct endpoint *a = new_large_pair(), *b = a->peer;

	for (int i = 0; i < OPERATIONS * FLAWS; i++) {
		const struct operation *op = &operations[i / FLAWS];
		struct ibv_send_wr *wr = new_wr(a, op->opcode, 1, 1);
		enum flaw_kind flaw = i % FLAWS;

		/* Reading local memory takes no permission. */
		if (op->immediate || (flaw == NOT_PERMITTED && !op->fetches))
			continue;
		test_case("%s: %s", op->name, flaw_names[flaw]);
		prepare(a, op);
		*wr->sg_list = flawed_range(a, flaw, length_for(op), IBV_ACCESS_LOCAL_WRITE);
		post_recv(b, 2, LENGTH);
		post_wr(a, wr);

		expect_wc(a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
		expect_no_byte_moved(a, op);
		ASSERT_EQ(state_of(a), IBV_QPS_ERR);
		ASSERT_EQ(state_of(b), IBV_QPS_RTS);
		expect_empty(b->recv_cq);
	}
	expect_no_async();
}

TEST(rule17_the_last_sge_is_checked_before_the_first_moves)
{
	struct endpoint *a = new_large_pair();

	for (const struct operation *op = operations; !op->atomic; op++) {
		struct ibv_send_wr *wr = new_wr(a, op->opcode, 1, LENGTH);

		test_case("%s", op->name);
		prepare(a, op);
		wr->sg_list[wr->num_sge++] = flawed_range(a, UNKNOWN_KEY, 1, 0);
		post_recv(a->peer, 2, 2 * LENGTH);
		post_wr(a, wr);

		expect_wc(a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
		expect_no_byte_moved(a, op);
	}
}

TEST(rule17_remote_access_is_checked_before_a_byte_moves)
{
	struct endpoint *a = new_large_pair(), *b = a->peer;

	for (int i = 0; i < OPERATIONS * FLAWS; i++) {
		const struct operation *op = &operations[i / FLAWS];
		struct ibv_send_wr *wr = new_wr(a, op->opcode, 1, length_for(op));
		struct ibv_sge range;

		if (op->takes_receive)
			continue;
		test_case("%s: %s", op->name, flaw_names[i % FLAWS]);
		prepare(a, op);
		range = flawed_range(b, i % FLAWS, length_for(op), op->remote_access);
		set_remote(wr, range.addr, range.lkey);
		post_wr(a, wr);

		expect_wc(a->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
		expect_responder_failed(b, IBV_EVENT_QP_ACCESS_ERR);
		expect_no_byte_moved(a, op);
	}
	expect_no_async();
}

TEST(rule17_a_write_with_immediate_is_checked_like_a_write)
{
	const struct operation *op = operation_of(IBV_WR_RDMA_WRITE_WITH_IMM);
	struct endpoint *a = new_large_pair(), *b = a->peer;
	struct ibv_send_wr *wr = new_wr(a, op->opcode, 1, LENGTH);

	prepare(a, op);
	wr->wr.rdma.rkey = flawed_range(b, ENDS_LATE, LENGTH, 0).lkey;
	post_recv(b, 2, 0);
	post_wr(a, wr);

	expect_wc(a->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
	expect_responder_failed(b, IBV_EVENT_QP_ACCESS_ERR);
	expect_flushed(b->recv_cq, 2);
	expect_no_byte_moved(a, op);
}

TEST(rule17_the_qps_access_flags_are_checked)
{
	struct endpoint *a = new_large_pair(), *b = a->peer;

	for (const struct operation *op = operations; op < operations + OPERATIONS; op++) {
		if (op->takes_receive)
			continue;
		test_case("%s", op->name);
		b->attr.qp_access_flags = op->remote_access;
		prepare(a, op);
		post(a, op->opcode, 1, 8);
		expect_ok(a->send_cq, 1);

		b->attr.qp_access_flags = REMOTE_ACCESS & ~op->remote_access;
		prepare(a, op);
		post(a, op->opcode, 2, 8);
		expect_wc(a->send_cq, 2, IBV_WC_REM_INV_REQ_ERR);
		expect_responder_failed(b, IBV_EVENT_QP_REQ_ERR);
		expect_no_byte_moved(a, op);
	}
	expect_no_async();
}

TEST(rule17_a_receive_buffer_is_checked)
{
	const struct operation *op = operation_of(IBV_WR_SEND);
	struct endpoint *a = new_large_pair(), *b = a->peer;

	for (enum flaw_kind flaw = 0; flaw < FLAWS; flaw++) {
		struct ibv_sge sge = flawed_range(b, flaw, 100, IBV_ACCESS_LOCAL_WRITE);

		test_case("%s", flaw_names[flaw]);
		prepare(a, op);
		post_recv_list(b, 1, &sge, 1);
		post(a, IBV_WR_SEND, 2, 100);

		expect_wc(b->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
		expect_wc(a->send_cq, 2, IBV_WC_REM_OP_ERR);
		ASSERT_EQ(state_of(b), IBV_QPS_ERR);
		expect_no_byte_moved(a, op);
	}
	expect_no_async();
}

TEST(rule17_a_message_does_not_overflow_its_receive)
{
	static const u32 lengths[] = { 0, 99, KIB, RUN, LENGTH - 1 };
	struct endpoint *a = new_large_pair(), *b = a->peer;

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		test_case("receive of %u bytes", lengths[i]);
		prepare(a, operation_of(IBV_WR_SEND));
		post_recv(b, 1, lengths[i]);
		post_recv(b, 2, LENGTH);
		post(a, IBV_WR_SEND, 3, lengths[i] + 1);

		expect_wc(b->recv_cq, 1, IBV_WC_LOC_LEN_ERR);
		expect_flushed(b->recv_cq, 2);
		expect_wc(a->send_cq, 3, IBV_WC_REM_INV_REQ_ERR);
		ASSERT(is_zero(b->buf + lengths[i], b->size - lengths[i]));
	}
	expect_no_async();
}

TEST(rule17_a_zero_length_rdma_needs_no_key)
{
	struct endpoint *a = new_pair(), *b = a->peer;

	for (const struct operation *op = operations; !op->atomic; op++) {
		struct ibv_send_wr *wr = new_wr(a, op->opcode, 1, 0);

		if (!op->remote_access)
			continue;
		test_case("%s", op->name);
		set_remote(wr, 0, BAD_KEY);
		if (op->takes_receive)
			post_recv(b, 2, 0);
		post_wr(a, wr);

		expect_ok(a->send_cq, 1);
		if (op->takes_receive)
			ASSERT_EQ(expect_ok(b->recv_cq, 2).byte_len, 0);
	}
}

static void expect_distinct(const u32 *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < i; j++)
			ASSERT_NE(numbers[i], numbers[j]);
}

TEST(rule17_a_freed_key_is_not_soon_reused)
{
	u8 *buf = new_buffer(8);
	/* More than a key's low byte alone could tell apart. */
	u32 keys[300];

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		struct ibv_mr *mr = new_mr(default_pd(), buf, 8, FULL_ACCESS);

		keys[i] = mr->rkey;
		ASSERT_EQ(ibv_dereg_mr(mr), 0);
	}
	expect_distinct(keys, ARRAY_SIZE(keys));
}

TEST(rule17_a_freed_qp_number_is_not_soon_reused)
{
	struct ibv_cq *cq = new_cq(1);
	u32 numbers[20];

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct endpoint *ep = new_endpoint(.send_cq = cq, .recv_cq = cq);

		numbers[i] = ep->qp->qp_num;
		ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
	}
	expect_distinct(numbers, ARRAY_SIZE(numbers));
}

TEST(only_the_part_of_a_receive_that_is_reached_is_checked)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_sge sges[] = { sge_in(b->mr, 0, 100), flawed_range(b, UNKNOWN_KEY, 100, 0) };
	struct ibv_sge overhang = sge_in(b->mr, b->size - 100, MIB);

	post_recv_list(b, 1, sges, 2);
	post_recv_list(b, 2, &overhang, 1);
	post_recv_list(b, 3, sges, 2);
	post_unsignaled(a, IBV_WR_SEND, 1, 100);
	post_unsignaled(a, IBV_WR_SEND, 2, 100);
	post_unsignaled(a, IBV_WR_SEND, 3, 101);

	expect_ok(b->recv_cq, 1);
	expect_ok(b->recv_cq, 2);
	expect_wc(b->recv_cq, 3, IBV_WC_LOC_PROT_ERR);
}

TEST(reads_and_atomics_need_resources_at_both_ends)
{
	struct endpoint *a = new_large_pair(), *b = a->peer;

	for (const struct operation *op = operations; op < operations + OPERATIONS; op++) {
		if (!op->fetches)
			continue;
		test_case("%s", op->name);
		a->attr.max_rd_atomic = 0;
		b->attr.max_dest_rd_atomic = 1;
		prepare(a, op);
		post(a, op->opcode, 1, 8);
		expect_wc(a->send_cq, 1, IBV_WC_LOC_QP_OP_ERR);
		expect_no_byte_moved(a, op);

		a->attr.max_rd_atomic = 1;
		b->attr.max_dest_rd_atomic = 0;
		prepare(a, op);
		post(a, op->opcode, 2, 8);
		expect_wc(a->send_cq, 2, IBV_WC_REM_INV_REQ_ERR);
		expect_responder_failed(b, IBV_EVENT_QP_REQ_ERR);
		expect_no_byte_moved(a, op);
	}
}
