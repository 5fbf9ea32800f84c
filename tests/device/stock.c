// SPDX-License-Identifier: GPL-2.0
/* With only the stock provider, slots come back early, and yet a CQ must not overrun. */

#include "rig/checking.h"

#define DEPTH 4
#define CQ_DEPTH (2 * DEPTH)

/* In RTS, and connected to itself. The rings are twice as deep as their owner asked for. */
static struct qp *stock_qp(struct cq *cq)
{
	struct adapter *adapter = cq->adapter;
	struct qp *qp = adapter_alloc(adapter, sizeof(*qp));

	*qp = (struct qp) { .adapter = adapter, .cq = cq, .number = ++adapter->last_number };
	qp->sq = ring_create(adapter, entries_for(2 * DEPTH), WQE_SHIFT, 2 * DEPTH);
	qp->rq = ring_create(adapter, entries_for(2 * DEPTH), WQE_SHIFT, 2 * DEPTH);
	qp->sq.desc.requested = DEPTH;
	qp->rq.desc.requested = DEPTH;
	MUST(adapter, CREATE_QP, qp->number,
	     .qp = { qp->sq.desc, qp->rq.desc, RIG_PDN, cq->number, cq->number, VHCA_QP_STOCK });
	qp_connect(qp, qp, default_path());
	return qp;
}

static struct cq *stock_cq(u32 depth)
{
	return cq_create_on(adapter_create()->completions, depth, VHCA_CQ_USER | VHCA_CQ_STOCK);
}

static struct send_wqe empty(u64 wr_id, u32 opcode)
{
	return make_wqe(wr_id, opcode, (struct vhca_sge) {}, (struct vhca_sge) {});
}

static enum vhca_wait wait_of(struct qp *qp)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_INSPECT_QP, .object = qp->number };

	ASSERT_EQ(execute(qp->adapter, &cmd), VHCA_OK);
	return cmd.qp_view.wait;
}

/* The stock provider rings no doorbell after a poll, so the device must find the room itself. */
static void expect_all_in_time(struct qp *qp, u32 count, u32 status)
{
	for (u32 i = 0; i < count; i++) {
		await_cqe(qp->cq);
		expect_cqe(HERE, qp->cq, i, status);
	}
	ASSERT_EQ(counter(qp->adapter, VHCA_COUNT_CQ_OVERRUNS), 0);
}

TEST_VARIANTS(stock_sends_wait_for_room_in_the_cq, 60, { "", false }, { "_checked", true })
{
	struct qp *qp = stock_qp(stock_cq(CQ_DEPTH));

	/* A QP that has gone no longer counts among the CQ's queues. */
	MUST(qp->adapter, DESTROY_QP, stock_qp(qp->cq)->number);
	if (test_variant())
		check_start(qp->adapter, 1);
	for (u32 i = 0; i < CQ_DEPTH + DEPTH; i++) {
		qp_post(qp, empty(i, VHCA_WQE_WRITE));
		elapse(LONG_ENOUGH);
	}
	ASSERT_EQ(cq_unpolled(qp->cq), CQ_DEPTH);
	ASSERT_EQ(wait_of(qp), VHCA_WAIT_CQ_ROOM);
	expect_all_in_time(qp, CQ_DEPTH + DEPTH, VHCA_CQE_SUCCESS);
}

TEST_VARIANTS(stock_flushes_wait_for_room_in_the_cq, 60, { "_send", false }, { "_receive", true })
{
	struct qp *qp = stock_qp(stock_cq(CQ_DEPTH));

	qp_move(qp, VHCA_QPS_ERR);
	for (u32 i = 0; i < CQ_DEPTH + DEPTH; i++) {
		if (test_variant())
			qp_post_recv(qp, i, (struct vhca_sge) {});
		else
			qp_post(qp, unsignaled(empty(i, VHCA_WQE_WRITE)));
		elapse(LONG_ENOUGH);
	}
	expect_all_in_time(qp, CQ_DEPTH + DEPTH, VHCA_CQE_WR_FLUSH_ERR);
}

TEST(stock_requests_that_end_without_a_cqe_leave_the_cq_its_room)
{
	struct qp *qp = stock_qp(stock_cq(CQ_DEPTH));

	for (u32 round = 0; round < 3 * CQ_DEPTH; round++) {
		qp_post(qp, unsignaled(empty(0, VHCA_WQE_WRITE)));
		/* This one finds no receive, and is under way at the reset. */
		qp_post(qp, empty(0, VHCA_WQE_SEND));
		qp_connect(qp, qp, default_path());
	}
	for (u32 i = 0; i < CQ_DEPTH; i++)
		qp_post(qp, empty(i, VHCA_WQE_WRITE));
	ASSERT_EQ(cq_unpolled(qp->cq), CQ_DEPTH);
}

TEST(stock_cq_that_is_shallower_than_its_queues_overruns)
{
	struct qp *qp = stock_qp(stock_cq(CQ_DEPTH - 1));

	for (u32 i = 0; i < CQ_DEPTH; i++)
		qp_post(qp, empty(i, VHCA_WQE_WRITE));
	EXPECT_CQ_ERROR(qp->adapter->async, qp->cq, OVERRUN);
}
