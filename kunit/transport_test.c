// SPDX-License-Identifier: GPL-2.0
/* A kernel consumer's operations, between two QPs. */

#include "fixture.h"

#define IMMEDIATE cpu_to_be32(0x1234abcd)

struct pair {
	struct test_cq *a_cq, *b_cq;
	struct test_qp *a, *b;
	u32 rkey;
};

static struct pair make_pair(struct kunit *test)
{
	struct pair p = { .a_cq = make_cq(test, 15), .b_cq = make_cq(test, 15) };

	p.a = make_qp(test, p.a_cq->ibcq, 7);
	p.b = make_qp(test, p.b_cq->ibcq, 7);
	p.rkey = ((struct fixture *)test->priv)->mr->rkey;
	connect_qp(test, p.a, p.b);
	connect_qp(test, p.b, p.a);
	get_random_bytes(p.a->buffer, BUFFER_SIZE);
	return p;
}

static void post(struct kunit *test, struct pair *p, struct ib_send_wr *wr,
		 enum ib_wr_opcode opcode, struct ib_sge *sge, int num_sge)
{
	wr->wr_id = 1;
	wr->opcode = opcode;
	wr->sg_list = sge;
	wr->num_sge = num_sge;
	wr->send_flags |= IB_SEND_SIGNALED;
	wr->ex.imm_data = IMMEDIATE;
	KUNIT_ASSERT_EQ(test, ib_post_send(p->a->ibqp, wr, NULL), 0);
}

static void send_gathers_and_scatters(struct kunit *test)
{
	struct pair p = make_pair(test);
	u8 *from = p.a->buffer, *to = p.b->buffer;
	struct ib_sge gather[] = { sge_of(test, from + 9000, 5), {}, sge_of(test, from + 1, 6000) };
	struct ib_sge scatter[] = { sge_of(test, to + 8000, 1005), sge_of(test, to + 3, 7000) };
	struct ib_recv_wr recv = { .wr_id = 2, .sg_list = scatter, .num_sge = 2 };
	struct ib_send_wr send = {};
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, ib_post_recv(p.b->ibqp, &recv, NULL), 0);
	post(test, &p, &send, IB_WR_SEND_WITH_IMM, gather, 3);
	KUNIT_EXPECT_EQ(test, expect_wc(test, p.a_cq, 1, IB_WC_SUCCESS).opcode, IB_WC_SEND);

	wc = expect_wc(test, p.b_cq, 2, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.opcode, IB_WC_RECV);
	KUNIT_EXPECT_EQ(test, wc.byte_len, 6005);
	KUNIT_EXPECT_EQ(test, wc.wc_flags, IB_WC_WITH_IMM);
	KUNIT_EXPECT_TRUE(test, wc.ex.imm_data == IMMEDIATE);
	KUNIT_EXPECT_PTR_EQ(test, wc.qp, p.b->ibqp);
	KUNIT_EXPECT_MEMEQ(test, to + 8000, from + 9000, 5);
	KUNIT_EXPECT_MEMEQ(test, to + 8005, from + 1, 1000);
	KUNIT_EXPECT_MEMEQ(test, to + 3, from + 1001, 5000);
	KUNIT_EXPECT_NULL(test, memchr_inv(to + 5003, 0, 8000 - 5003));
}

static void inline_data_is_taken_at_post_and_needs_no_key(struct kunit *test)
{
	struct pair p = make_pair(test);
	char text[] = "on the stack";
	struct ib_sge sge = { .addr = (uintptr_t)text, .length = sizeof(text) };
	struct ib_send_wr send = { .send_flags = IB_SEND_INLINE };

	post(test, &p, &send, IB_WR_SEND, &sge, 1);
	memset(text, 0, sizeof(text));
	WAIT_UNTIL(test, counter(test, VHCA_COUNT_RNR_RETRIES));
	KUNIT_ASSERT_EQ(test, post_recv(test, p.b, 2, 100), 0);
	KUNIT_EXPECT_EQ(test, expect_wc(test, p.b_cq, 2, IB_WC_SUCCESS).byte_len, sizeof(text));
	KUNIT_EXPECT_STREQ(test, (char *)p.b->buffer, "on the stack");
}

static void write_then_read_returns_the_same_bytes(struct kunit *test)
{
	struct pair p = make_pair(test);
	struct ib_sge out = sge_of(test, p.a->buffer, 5000);
	struct ib_sge back = sge_of(test, p.a->buffer + 8000, 5000);
	struct ib_rdma_wr wr = {
		.remote_addr = sge_of(test, p.b->buffer + 7, 5000).addr,
		.rkey = p.rkey,
	};
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, post_recv(test, p.b, 2, 0), 0);
	post(test, &p, &wr.wr, IB_WR_RDMA_WRITE_WITH_IMM, &out, 1);
	KUNIT_EXPECT_EQ(test, expect_wc(test, p.a_cq, 1, IB_WC_SUCCESS).opcode, IB_WC_RDMA_WRITE);
	wc = expect_wc(test, p.b_cq, 2, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.opcode, IB_WC_RECV_RDMA_WITH_IMM);
	KUNIT_EXPECT_EQ(test, wc.byte_len, 5000);
	KUNIT_EXPECT_MEMEQ(test, p.b->buffer + 7, p.a->buffer, 5000);

	post(test, &p, &wr.wr, IB_WR_RDMA_READ, &back, 1);
	wc = expect_wc(test, p.a_cq, 1, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.opcode, IB_WC_RDMA_READ);
	KUNIT_EXPECT_EQ(test, wc.byte_len, 5000);
	KUNIT_EXPECT_MEMEQ(test, p.a->buffer + 8000, p.a->buffer, 5000);
}

static void atomics_return_the_old_value(struct kunit *test)
{
	static const struct {
		enum ib_wr_opcode opcode;
		u64 compare_add, old, new;
	} steps[] = {
		{ IB_WR_ATOMIC_FETCH_AND_ADD, 5, 0, 5 },
		{ IB_WR_ATOMIC_CMP_AND_SWP, 4, 5, 5 },
		{ IB_WR_ATOMIC_CMP_AND_SWP, 5, 5, 77 },
	};
	struct pair p = make_pair(test);
	struct ib_sge result = sge_of(test, p.a->buffer, 8);

	for (int i = 0; i < ARRAY_SIZE(steps); i++) {
		struct ib_atomic_wr wr = {
			.remote_addr = sge_of(test, p.b->buffer, 8).addr,
			.compare_add = steps[i].compare_add,
			.swap = 77,
			.rkey = p.rkey,
		};

		post(test, &p, &wr.wr, steps[i].opcode, &result, 1);
		expect_wc(test, p.a_cq, 1, IB_WC_SUCCESS);
		KUNIT_EXPECT_EQ(test, *(u64 *)p.a->buffer, steps[i].old);
		KUNIT_EXPECT_EQ(test, *(u64 *)p.b->buffer, steps[i].new);
	}
}

static void rule15_reply_can_arrive_before_the_send_completes(struct kunit *test)
{
	struct ib_qp_attr no_timeout = { .qp_state = IB_QPS_SQD, .timeout = 0 };
	struct pair p = make_pair(test);

	/* With no timeout there is no retry: only the ACK of a later request completes the send. */
	move_qp(test, p.a, IB_QPS_SQD);
	KUNIT_ASSERT_EQ(test, ib_modify_qp(p.a->ibqp, &no_timeout, IB_QP_STATE | IB_QP_TIMEOUT), 0);
	move_qp(test, p.a, IB_QPS_RTS);
	set(test, VHCA_SET_LOSE_ACKS, 1);

	KUNIT_ASSERT_EQ(test, post_recv(test, p.a, 1, MESSAGE_BYTES), 0);
	KUNIT_ASSERT_EQ(test, post_recv(test, p.b, 2, MESSAGE_BYTES), 0);
	KUNIT_ASSERT_EQ(test, post_send(test, p.a, 3, IB_SEND_SIGNALED), 0);
	expect_wc(test, p.b_cq, 2, IB_WC_SUCCESS);
	KUNIT_ASSERT_EQ(test, post_send(test, p.b, 4, 0), 0);
	expect_wc(test, p.a_cq, 1, IB_WC_SUCCESS);
	expect_empty(test, p.a_cq);

	KUNIT_ASSERT_EQ(test, post_nop(p.a, 5, 0), 0);
	expect_wc(test, p.a_cq, 3, IB_WC_SUCCESS);
}

static void rule16_seven_retries_are_seven(struct kunit *test)
{
	struct pair p = make_pair(test);

	destroy_qp(test, p.b);
	KUNIT_ASSERT_EQ(test, post_nop(p.a, 1, 0), 0);
	expect_wc(test, p.a_cq, 1, IB_WC_RETRY_EXC_ERR);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_RETRIES), 7);
}

static void expect_refused(struct kunit *test, struct pair *p, enum ib_wr_opcode opcode, u64 addr,
			   u32 rkey)
{
	struct ib_sge sge = sge_of(test, p->a->buffer, 8);
	struct ib_rdma_wr wr = { .remote_addr = addr, .rkey = rkey };

	post(test, p, &wr.wr, opcode, &sge, 1);
	expect_wc(test, p->a_cq, 1, IB_WC_REM_ACCESS_ERR);
	WAIT_UNTIL(test, atomic_read(&p->b->events[IB_EVENT_QP_ACCESS_ERR]) == 1);
	KUNIT_EXPECT_NULL(test, memchr_inv(p->b->buffer, 0, BUFFER_SIZE));
}

static void rule17_local_dma_key_is_no_remote_key(struct kunit *test)
{
	struct pair p = make_pair(test);
	struct ib_sge target = sge_of(test, p.b->buffer, 8);

	expect_refused(test, &p, IB_WR_RDMA_WRITE, target.addr, target.lkey);
}

static void rule17_dma_mr_holds_only_memory(struct kunit *test)
{
	const u64 holes[] = { 0, 8, U64_MAX - 3, (uintptr_t)high_memory + SZ_1G };

	for (int i = 0; i < ARRAY_SIZE(holes); i++) {
		struct pair p = make_pair(test);

		expect_refused(test, &p, i % 2 ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE, holes[i],
			       p.rkey);
	}
}

static void rule17_dma_key_is_good_in_its_own_pd_only(struct kunit *test)
{
	struct pair p = make_pair(test);
	struct ib_sge sge = sge_of(test, p.a->buffer, 8);
	struct ib_ud_wr send = p.a->to;

	sge.lkey = make_pd(test)->local_dma_lkey;
	post(test, &p, &send.wr, IB_WR_SEND, &sge, 1);
	expect_wc(test, p.a_cq, 1, IB_WC_LOC_PROT_ERR);
}

static void rule21_atomic_fails_where_an_adapter_finds_the_error(struct kunit *test)
{
	static const struct {
		u32 offset, lkey_flip, rkey_flip;
		enum ib_wc_status status;
	} rows[] = {
		{ 4, 0, 0, IB_WC_REM_INV_REQ_ERR },
		{ 0, 1, 1, IB_WC_REM_ACCESS_ERR },
		{ 0, 1, 0, IB_WC_LOC_PROT_ERR },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct pair p = make_pair(test);
		struct ib_sge sge = sge_of(test, p.a->buffer, 8);
		struct ib_atomic_wr wr = {
			.remote_addr = sge_of(test, p.b->buffer, 8).addr + rows[i].offset,
			.rkey = p.rkey ^ rows[i].rkey_flip << 20,
			.compare_add = 1,
		};

		sge.lkey ^= rows[i].lkey_flip << 20;
		post(test, &p, &wr.wr, IB_WR_ATOMIC_FETCH_AND_ADD, &sge, 1);
		expect_wc(test, p.a_cq, 1, rows[i].status);
		KUNIT_EXPECT_EQ(test, *(u64 *)p.b->buffer, rows[i].status == IB_WC_LOC_PROT_ERR);
	}
}

static void rule18_what_cannot_be_posted_is_refused_at_once(struct kunit *test)
{
	struct pair p = make_pair(test);
	struct test_qp *fresh = make_qp(test, p.a_cq->ibcq, 1);
	struct ib_sge sge[VHCA_MAX_SGE + 1] = { sge_of(test, p.a->buffer, 1) };
	const struct ib_rdma_wr refused[] = {
		{ .wr = { .opcode = IB_WR_LSO } },
		/* These have no structure for a kernel consumer's arguments. */
		{ .wr = { .opcode = IB_WR_ATOMIC_WRITE } },
		{ .wr = { .opcode = IB_WR_FLUSH } },
		{ .wr = { .opcode = IB_WR_BIND_MW } },
		{ .wr = { .opcode = IB_WR_SEND, .sg_list = sge, .num_sge = ARRAY_SIZE(sge) } },
		{ .wr = { .opcode = IB_WR_RDMA_READ, .send_flags = IB_SEND_INLINE } },
	};

	for (int i = 0; i < ARRAY_SIZE(refused); i++)
		KUNIT_EXPECT_EQ(test, ib_post_send(p.a->ibqp, &refused[i].wr, NULL), -EINVAL);
	KUNIT_EXPECT_EQ(test, post_nop(fresh, 1, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, post_recv(test, fresh, 1, MESSAGE_BYTES), -EINVAL);

	write_cqe(test, p.a, 2);
	expect_wc(test, p.a_cq, 2, IB_WC_SUCCESS);
}

/* A worker would cost a wake-up. With interrupts off there is no other way. */
static void short_request_is_done_in_its_post_unless_interrupts_are_off(struct kunit *test)
{
	struct pair p = make_pair(test);
	struct ib_wc wc;
	int err;

	KUNIT_ASSERT_EQ(test, post_nop(p.a, 1, IB_SEND_SIGNALED), 0);
	KUNIT_ASSERT_EQ(test, ib_poll_cq(p.a_cq->ibcq, 1, &wc), 1);
	KUNIT_EXPECT_EQ(test, wc.status, IB_WC_SUCCESS);

	local_irq_disable();
	err = post_nop(p.a, 2, IB_SEND_SIGNALED);
	local_irq_enable();
	KUNIT_ASSERT_EQ(test, err, 0);
	expect_wc(test, p.a_cq, 2, IB_WC_SUCCESS);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(send_gathers_and_scatters, connected_types),
	KUNIT_CASE(inline_data_is_taken_at_post_and_needs_no_key),
	KUNIT_CASE(write_then_read_returns_the_same_bytes),
	KUNIT_CASE(atomics_return_the_old_value),
	KUNIT_CASE(short_request_is_done_in_its_post_unless_interrupts_are_off),
	KUNIT_CASE(rule15_reply_can_arrive_before_the_send_completes),
	KUNIT_CASE_SLOW(rule16_seven_retries_are_seven),
	KUNIT_CASE(rule17_local_dma_key_is_no_remote_key),
	KUNIT_CASE(rule17_dma_mr_holds_only_memory),
	KUNIT_CASE_PARAM(rule17_dma_key_is_good_in_its_own_pd_only, all_types),
	KUNIT_CASE(rule21_atomic_fails_where_an_adapter_finds_the_error),
	KUNIT_CASE(rule18_what_cannot_be_posted_is_refused_at_once),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_transport",
	.suite_init = add_shared_device,
	.suite_exit = remove_shared_device,
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
