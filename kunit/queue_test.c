// SPDX-License-Identifier: GPL-2.0
/* A kernel consumer's queues: who owns the slots, flushing, purging and overrun. */

#include "fixture.h"

static void rule01_slots_come_back_at_poll(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 1);

	KUNIT_ASSERT_EQ(test, post_recv(test, qp, 1, 8), 0);
	KUNIT_ASSERT_EQ(test, post_send(test, qp, 2, 8, IB_SEND_SIGNALED), 0);
	settle(qp);
	KUNIT_ASSERT_EQ(test, counter(test, VHCA_COUNT_CQES), 2);

	KUNIT_EXPECT_EQ(test, post_recv(test, qp, 3, 8), -ENOMEM);
	expect_wc(test, cq, 1, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, post_recv(test, qp, 3, 8), 0);

	KUNIT_EXPECT_EQ(test, post_empty_write(qp, 4, 0), -ENOMEM);
	expect_wc(test, cq, 2, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, post_empty_write(qp, 4, 0), 0);
}

static void rule02_unsignaled_requests_keep_their_slots_until_a_later_cqe(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);

	for (int i = 0; i < 6; i++)
		KUNIT_ASSERT_EQ(test, post_empty_write(qp, i, 0), 0);
	write_cqe(test, qp, 6);
	expect_wc(test, cq, 6, IB_WC_SUCCESS);

	for (int i = 0; i < 7; i++)
		KUNIT_ASSERT_EQ(test, post_empty_write(qp, i, 0), 0);
	settle(qp);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_REQUESTS), 14);
	expect_empty(test, cq);
	KUNIT_EXPECT_EQ(test, post_empty_write(qp, 7, IB_SEND_SIGNALED), -ENOMEM);
}

static void rule03_full_queue_names_the_bad_request_and_keeps_the_earlier(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 3);
	struct ib_send_wr send[5] = {};
	struct ib_recv_wr recv[5] = {};
	const struct ib_send_wr *bad_send;
	const struct ib_recv_wr *bad_recv;

	for (int i = 0; i < 5; i++) {
		recv[i] = (struct ib_recv_wr) { .next = i < 4 ? &recv[i + 1] : NULL, .wr_id = i };
		send[i].next = i < 4 ? &send[i + 1] : NULL;
		send[i].opcode = IB_WR_SEND;
	}
	KUNIT_EXPECT_EQ(test, ib_post_recv(qp->ibqp, recv, &bad_recv), -ENOMEM);
	KUNIT_EXPECT_PTR_EQ(test, bad_recv, &recv[3]);
	KUNIT_EXPECT_EQ(test, ib_post_send(qp->ibqp, send, &bad_send), -ENOMEM);
	KUNIT_EXPECT_PTR_EQ(test, bad_send, &send[3]);

	for (int i = 0; i < 3; i++)
		expect_wc(test, cq, i, IB_WC_SUCCESS);
}

static void rule04_failure_completes_though_unsignaled_and_the_rest_is_flushed(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);
	struct ib_sge sge = sge_of(test, qp->buffer, 8);
	struct ib_send_wr after = { .wr_id = 3, .opcode = IB_WR_SEND };
	struct ib_send_wr bad = {
		.next = &after, .wr_id = 2, .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_SEND,
	};

	sge.lkey++;
	KUNIT_ASSERT_EQ(test, post_empty_write(qp, 1, 0), 0);
	KUNIT_ASSERT_EQ(test, ib_post_send(qp->ibqp, &bad, NULL), 0);
	expect_wc(test, cq, 2, IB_WC_LOC_PROT_ERR);
	expect_wc(test, cq, 3, IB_WC_WR_FLUSH_ERR);

	KUNIT_ASSERT_EQ(test, post_recv(test, qp, 4, 8), 0);
	expect_wc(test, cq, 4, IB_WC_WR_FLUSH_ERR);
	KUNIT_ASSERT_EQ(test, post_empty_write(qp, 5, 0), 0);
	expect_wc(test, cq, 5, IB_WC_WR_FLUSH_ERR);
	KUNIT_EXPECT_EQ(test, qp_state(test, qp), IB_QPS_ERR);
}

static void rule04_qp_that_fails_in_rtr_flushes_sends(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *sender = make_qp(test, cq->ibcq, 1), *qp = make_qp(test, cq->ibcq, 1);

	connect_qp(test, sender, qp);
	prepare_qp(test, qp, sender);
	KUNIT_EXPECT_EQ(test, post_empty_write(qp, 1, 0), -EINVAL);

	KUNIT_ASSERT_EQ(test, post_recv(test, qp, 2, 4), 0);
	KUNIT_ASSERT_EQ(test, post_send(test, sender, 3, 8, 0), 0);
	expect_wc(test, cq, 2, IB_WC_LOC_LEN_ERR);
	expect_wc(test, cq, 3, IB_WC_REM_INV_REQ_ERR);

	KUNIT_ASSERT_EQ(test, post_empty_write(qp, 4, 0), 0);
	expect_wc(test, cq, 4, IB_WC_WR_FLUSH_ERR);
}

static struct {
	const struct vhca_bus_ops *bus_ops;
	struct test_qp *qp;
	int result;
} late_post;

static int exec_then_post(struct vhca_bus *bus, struct vhca_command *cmd)
{
	int err = late_post.bus_ops->exec(bus, cmd);

	if (cmd->opcode == VHCA_CMD_MODIFY_QP)
		late_post.result = post_empty_write(late_post.qp, 100, IB_SEND_SIGNALED);
	return err;
}

static void post_that_races_with_a_reset_is_refused(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);
	struct vhca_bus *bus = to_vhca(cq->ibcq->device)->bus;
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };
	static struct vhca_bus_ops racing_ops;

	write_cqe(test, qp, 1);
	late_post.bus_ops = bus->ops;
	late_post.qp = qp;
	racing_ops = *bus->ops;
	racing_ops.exec = exec_then_post;

	bus->ops = &racing_ops;
	KUNIT_EXPECT_EQ(test, ib_modify_qp(qp->ibqp, &attr, IB_QP_STATE), 0);
	bus->ops = late_post.bus_ops;
	KUNIT_EXPECT_EQ(test, late_post.result, -EINVAL);

	connect_qp(test, qp, qp);
	write_cqe(test, qp, 2);
	expect_wc(test, cq, 2, IB_WC_SUCCESS);
	expect_empty(test, cq);
}

struct flush_count {
	struct ib_cqe cqe;
	int flushed;
};

static void count_flush(struct ib_cq *cq, struct ib_wc *wc)
{
	struct flush_count *count = container_of(wc->wr_cqe, struct flush_count, cqe);

	count->flushed += wc->status == IB_WC_WR_FLUSH_ERR;
}

static void rule04_drain_returns_with_everything_flushed(struct kunit *test)
{
	struct fixture *f = test->priv;

	for (int context = IB_POLL_SOFTIRQ; context <= IB_POLL_DIRECT; context++) {
		struct ib_cq *cq = ib_alloc_cq(f->ibdev, NULL, 512, 0, context);
		struct flush_count count = { .cqe.done = count_flush };
		struct test_qp *qp;

		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, cq);
		qp = make_loop(test, cq, 255);
		move_qp(test, qp, IB_QPS_SQD);
		for (int i = 0; i < 100; i++) {
			KUNIT_EXPECT_EQ(test, post_recv(test, qp, (uintptr_t)&count.cqe, 8), 0);
			KUNIT_EXPECT_EQ(test, post_empty_write(qp, (uintptr_t)&count.cqe, 0), 0);
		}
		ib_drain_qp(qp->ibqp);
		KUNIT_EXPECT_EQ(test, count.flushed, 200);
		destroy_qp(test, qp);
		ib_free_cq(cq);
	}
}

static void rule05_short_poll_has_drained_the_cq(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);
	struct ib_wc wc[6];

	/* Three times, so that a poll crosses the end of the ring. */
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 7; i++)
			write_cqe(test, qp, i);
		KUNIT_ASSERT_EQ(test, ib_poll_cq(cq->ibcq, 2, wc), 2);
		KUNIT_ASSERT_EQ(test, ib_poll_cq(cq->ibcq, 6, wc), 5);
		for (int i = 0; i < 5; i++)
			KUNIT_EXPECT_EQ(test, wc[i].wr_id, 2 + i);
		expect_empty(test, cq);
	}
}

static void poll_one(struct test_cq *cq)
{
	struct ib_wc wc;

	if (ib_poll_cq(cq->ibcq, 1, &wc) == 1)
		cq->context = (void *)(uintptr_t)wc.wr_id;
}

static void rule05_cqe_is_there_when_its_event_comes(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);

	cq->on_event = poll_one;
	for (int i = 1; i <= 200; i++) {
		arm(cq);
		KUNIT_ASSERT_EQ(test, post_empty_write(qp, i, IB_SEND_SIGNALED), 0);
		WAIT_UNTIL(test, atomic_read_acquire(&cq->events) == i);
		KUNIT_ASSERT_EQ(test, (uintptr_t)cq->context, i);
	}
}

static void reset_and_destroy_purge_only_that_qps_cqes(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 15);
	struct test_qp *kept = make_loop(test, cq->ibcq, 3), *reset = make_loop(test, cq->ibcq, 3);
	struct test_qp *destroyed = make_loop(test, cq->ibcq, 3);

	for (int i = 0; i < 3; i++) {
		write_cqe(test, reset, 100);
		write_cqe(test, kept, i);
		write_cqe(test, destroyed, 200);
	}
	move_qp(test, reset, IB_QPS_RESET);
	destroy_qp(test, destroyed);
	for (int i = 0; i < 3; i++)
		KUNIT_EXPECT_PTR_EQ(test, expect_wc(test, cq, i, IB_WC_SUCCESS).qp, kept->ibqp);
	expect_empty(test, cq);

	connect_qp(test, reset, reset);
	for (int i = 0; i < 3; i++)
		write_cqe(test, reset, i);
	for (int i = 0; i < 3; i++)
		expect_wc(test, cq, i, IB_WC_SUCCESS);
}

static void rule13_overrun_loses_one_cqe_and_fails_only_its_qp(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 3);
	struct test_qp *other = make_loop(test, cq->ibcq, 7), *loser = make_loop(test, cq->ibcq, 7);

	for (int i = 0; i < 3; i++)
		write_cqe(test, other, i);
	write_cqe(test, loser, 100);
	write_cqe(test, loser, 101);
	WAIT_UNTIL(test, atomic_read(&loser->events[IB_EVENT_QP_FATAL]));
	KUNIT_EXPECT_EQ(test, atomic_read(&cq->errors), 1);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQES), 2);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_CQ_OVERRUNS), 2);
	KUNIT_EXPECT_EQ(test, qp_state(test, loser), IB_QPS_ERR);

	for (int i = 0; i < 3; i++)
		expect_wc(test, cq, i, IB_WC_SUCCESS);
	write_cqe(test, other, 3);
	expect_wc(test, cq, 3, IB_WC_SUCCESS);

	move_qp(test, loser, IB_QPS_RESET);
	connect_qp(test, loser, loser);
	write_cqe(test, loser, 4);
	expect_wc(test, cq, 4, IB_WC_SUCCESS);
}

static void rule14_impossible_index_kills_the_cq_and_all_its_qps(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *idle = make_loop(test, cq->ibcq, 7), *busy = make_loop(test, cq->ibcq, 7);
	struct vhca_ring_header *header = to_vhca_cq(cq->ibcq)->ring.header;
	struct ib_qp_attr init = { .qp_state = IB_QPS_INIT, .port_num = VHCA_PORT };

	WRITE_ONCE(header->consumer, 3);
	write_cqe(test, busy, 1);
	WRITE_ONCE(header->consumer, 0);

	WAIT_UNTIL(test, atomic_read(&idle->events[IB_EVENT_QP_FATAL]));
	KUNIT_EXPECT_EQ(test, atomic_read(&cq->errors), 1);
	KUNIT_EXPECT_EQ(test, qp_state(test, idle), IB_QPS_ERR);
	KUNIT_EXPECT_EQ(test, qp_state(test, busy), IB_QPS_ERR);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_CQ_ACCESS_ERRORS), 1);
	write_cqe(test, idle, 2);
	expect_empty(test, cq);

	move_qp(test, idle, IB_QPS_RESET);
	KUNIT_EXPECT_EQ(test, ib_modify_qp(idle->ibqp, &init, IB_QP_STATE | IB_QP_PKEY_INDEX |
					   IB_QP_PORT | IB_QP_ACCESS_FLAGS), -EINVAL);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(rule01_slots_come_back_at_poll),
	KUNIT_CASE(rule02_unsignaled_requests_keep_their_slots_until_a_later_cqe),
	KUNIT_CASE(rule03_full_queue_names_the_bad_request_and_keeps_the_earlier),
	KUNIT_CASE(rule04_failure_completes_though_unsignaled_and_the_rest_is_flushed),
	KUNIT_CASE(rule04_qp_that_fails_in_rtr_flushes_sends),
	KUNIT_CASE(post_that_races_with_a_reset_is_refused),
	KUNIT_CASE_SLOW(rule04_drain_returns_with_everything_flushed),
	KUNIT_CASE(rule05_short_poll_has_drained_the_cq),
	KUNIT_CASE(rule05_cqe_is_there_when_its_event_comes),
	KUNIT_CASE(reset_and_destroy_purge_only_that_qps_cqes),
	KUNIT_CASE(rule13_overrun_loses_one_cqe_and_fails_only_its_qp),
	KUNIT_CASE(rule14_impossible_index_kills_the_cq_and_all_its_qps),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_queue",
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
