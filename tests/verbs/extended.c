// SPDX-License-Identifier: GPL-2.0
/* The ibv_wr_*() calls and the extended CQ, which fill and read the rings in their own way. */
#include "observe.h"

static struct ibv_qp_ex *start_batch(struct endpoint *ep)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	ibv_wr_start(qp);
	qp->wr_id = 1;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void build(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode, u32 rkey, u64 addr)
{
	switch (opcode) {
	case IBV_WR_SEND:
		ibv_wr_send(qp);
		break;
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, IMMEDIATE);
		break;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, rkey, addr);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, rkey, addr, IMMEDIATE);
		break;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, rkey, addr);
		break;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		ibv_wr_atomic_fetch_add(qp, rkey, addr, 1000);
		break;
	default:
		ibv_wr_atomic_cmp_swp(qp, rkey, addr, 200, 1200);
	}
}

TEST_EACH_TYPE(wr_calls_post_every_operation_in_one_batch)
{
	struct endpoint *a = new_pair(.extended = true), *b = a->peer;
	u64 *local = (u64 *)a->buf, *remote = (u64 *)b->buf;
	struct ibv_qp_ex *qp = start_batch(a);

	for_each_operation(op) {
		/* Far enough apart for a datagram's header. */
		int i = 8 * (op - operations + 1);
		struct ibv_sge sge = sge_in(b->mr, 8 * i - header_size(b), header_size(b) + 8);

		local[i] = 100;
		remote[i] = 200;
		if (op->takes_receive)
			post_recv_list(b, i, &sge, 1);
		qp->wr_id = i;
		build(qp, op->opcode, b->mr->rkey, sge.addr);
		if (tested_type() == IBV_QPT_UD)
			ibv_wr_set_ud_addr(qp, ah_of(a), b->qp->qp_num, QKEY);
		ibv_wr_set_sge(qp, a->mr->lkey, (uintptr_t)&local[i], 8);
	}
	ASSERT_EQ(ibv_wr_complete(qp), 0);

	for_each_operation(op) {
		int i = 8 * (op - operations + 1);

		test_case("%s", op->name);
		ASSERT_EQ(expect_ok(a->send_cq, i).opcode, op->completes_as);
		if (op->immediate)
			ASSERT_EQ(expect_ok(b->recv_cq, i).imm_data, IMMEDIATE);
		else if (op->takes_receive)
			expect_ok(b->recv_cq, i);
		ASSERT_EQ(local[i], op->fetches ? 200 : 100);
		ASSERT_EQ(remote[i], op->atomic ? 1200 : local[i]);
	}
}

/* For such a list, the stock provider writes a wrong total length into the WQE. */
TEST(wr_calls_gather_pieces_of_unequal_length)
{
	struct endpoint *a = new_pair(.extended = true, .sges = 3), *b = a->peer;
	struct ibv_sge sges[] = {
		sge_in(a->mr, 0, 10), sge_in(a->mr, 10, 2000), sge_in(a->mr, 2010, 1),
	};
	struct ibv_qp_ex *qp = start_batch(a);

	fill(a->buf, 2011, 1);
	post_recv(b, 2, b->size);
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, ARRAY_SIZE(sges), sges);
	ASSERT_EQ(ibv_wr_complete(qp), 0);

	ASSERT_EQ(expect_ok(b->recv_cq, 2).byte_len, 2011);
	ASSERT_MEM_EQ(b->buf, a->buf, b->size);
}

/* ibv_wr_post(3) asks for no flag, and the library sets none. */
TEST(wr_calls_send_inline_data_with_or_without_the_flag)
{
	struct endpoint *a = new_pair(.extended = true, .inline_size = 100), *b = a->peer;
	u8 data[100];

	for (int flagged = 1; flagged >= 0; flagged--) {
		struct ibv_qp_ex *qp = start_batch(a);

		test_case("%s IBV_SEND_INLINE", flagged ? "with" : "without");
		fill(data, sizeof(data), flagged);
		post_recv(b, 2, b->size);
		if (flagged)
			qp->wr_flags |= IBV_SEND_INLINE;
		ibv_wr_send(qp);
		ibv_wr_set_inline_data(qp, data, sizeof(data));
		ASSERT_EQ(ibv_wr_complete(qp), 0);

		expect_ok(a->send_cq, 1);
		ASSERT_EQ(expect_ok(b->recv_cq, 2).byte_len, sizeof(data));
		ASSERT_MEM_EQ(b->buf, data, sizeof(data));
	}
}

TEST(an_aborted_batch_never_runs)
{
	struct endpoint *a = new_pair(.extended = true), *b = a->peer;
	struct ibv_qp_ex *qp = start_batch(a);

	fill(a->buf, 8, 1);
	ibv_wr_rdma_write(qp, b->mr->rkey, (uintptr_t)b->buf);
	ibv_wr_set_sge(qp, a->mr->lkey, (uintptr_t)a->buf, 8);
	ibv_wr_abort(qp);

	expect_idle(a);
	ASSERT(is_zero(b->buf, 8));
}

TEST(an_extended_cq_reports_every_field)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = 3,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_QP_NUM,
	};
	struct ibv_cq_ex *cq = ibv_create_cq_ex(context(), &init);
	struct ibv_poll_cq_attr attr = {};
	struct endpoint *a = new_endpoint(), *b;

	ASSERT(cq);
	b = new_endpoint(.recv_cq = ibv_cq_ex_to_cq(cq));
	connect_pair(a, b);
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 3; i++) {
			post_recv(b, i, 100);
			post(a, IBV_WR_SEND_WITH_IMM, i, 10 * round + i);
			expect_ok(a->send_cq, i);
		}
		/* Stop at the last entry: some libraries mishandle a poll past it. */
		for (int i = 0; i < 3; i++) {
			ASSERT_EQ(i ? ibv_next_poll(cq) : ibv_start_poll(cq, &attr), 0);
			ASSERT_EQ(cq->wr_id, i);
			ASSERT_EQ(cq->status, IBV_WC_SUCCESS);
			ASSERT_EQ(ibv_wc_read_opcode(cq), IBV_WC_RECV);
			ASSERT_EQ(ibv_wc_read_byte_len(cq), 10 * round + i);
			ASSERT_EQ(ibv_wc_read_wc_flags(cq), IBV_WC_WITH_IMM);
			ASSERT_EQ(ibv_wc_read_imm_data(cq), IMMEDIATE);
			ASSERT_EQ(ibv_wc_read_qp_num(cq), b->qp->qp_num);
		}
		ibv_end_poll(cq);
		ASSERT_EQ(ibv_start_poll(cq, &attr), ENOENT);
	}
}

TEST_NEEDS_LIBRARY(wr_calls_send_a_list_of_inline_data);
TEST_EACH_TYPE(wr_calls_send_a_list_of_inline_data)
{
	struct endpoint *a = new_pair(.extended = true, .inline_size = 16), *b = a->peer;
	const struct ibv_data_buf list[] = { { "in ", 3 }, { NULL, 0 }, { "pieces", 7 } };
	struct ibv_qp_ex *qp = start_batch(a);

	post_recv(b, 2, b->size);
	ibv_wr_send(qp);
	if (tested_type() == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp, ah_of(a), b->qp->qp_num, QKEY);
	ibv_wr_set_inline_data_list(qp, ARRAY_SIZE(list), list);
	ASSERT_EQ(ibv_wr_complete(qp), 0);

	ASSERT_EQ(expect_ok(b->recv_cq, 2).byte_len, header_size(b) + 10);
	ASSERT_STR_EQ((char *)b->buf, "in pieces");
}

static struct endpoint *new_loop_on_extended_cq(struct ibv_cq_ex **cq)
{
	*cq = ibv_create_cq_ex(context(), &(struct ibv_cq_init_attr_ex){ .cqe = 3 });
	ASSERT(*cq);
	return new_loop(.send_cq = ibv_cq_ex_to_cq(*cq), .send_depth = 3);
}

TEST_NEEDS_LIBRARY(rule14_a_batch_of_polls_may_go_on_until_the_cq_is_empty);
TEST(rule14_a_batch_of_polls_may_go_on_until_the_cq_is_empty)
{
	struct ibv_poll_cq_attr attr = {};
	struct ibv_cq_ex *cq;
	struct endpoint *a = new_loop_on_extended_cq(&cq);
	u64 posted = 0, polled = 0;

	for (int round = 0; round < 20; round++) {
		for (int i = 0; i <= round % 3; i++)
			post_nop(a, posted++);
		while (polled < posted) {
			WAIT_UNTIL(!ibv_start_poll(cq, &attr));
			do {
				ASSERT_EQ(cq->status, IBV_WC_SUCCESS);
				ASSERT_EQ(cq->wr_id, polled++);
			} while (!ibv_next_poll(cq));
			ibv_end_poll(cq);
		}
		ASSERT_EQ(ibv_start_poll(cq, &attr), ENOENT);
	}
	expect_no_async();
}

TEST_NEEDS_LIBRARY(a_batch_of_polls_can_post_resize_and_destroy);
TEST(a_batch_of_polls_can_post_resize_and_destroy)
{
	struct ibv_poll_cq_attr attr = {};
	struct ibv_cq_ex *cq;
	struct endpoint *a = new_loop_on_extended_cq(&cq);

	for (int i = 0; i < 3; i++)
		post_nop(a, i);
	WAIT_UNTIL(!ibv_start_poll(cq, &attr));
	/* The queue and the CQ are full, but for the completion that is being read. */
	for (int i = 0; i < 20; i++) {
		ASSERT_EQ(cq->wr_id, i);
		post_nop(a, i + 3);
		if (i == 10)
			ASSERT_EQ(ibv_resize_cq(a->send_cq, 100), 0);
		ASSERT_EQ(ibv_wc_read_opcode(cq), IBV_WC_RDMA_WRITE);
		WAIT_UNTIL(!ibv_next_poll(cq));
	}
	ASSERT_EQ(ibv_destroy_qp(a->qp), 0);
	ASSERT_EQ(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	expect_no_async();
}
