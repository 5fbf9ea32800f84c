// SPDX-License-Identifier: GPL-2.0
/* A kernel consumer's shared receive queues. */

#include <linux/kthread.h>

#include "fixture.h"

static struct test_srq *make_own_srq(struct kunit *test, u32 depth)
{
	return make_srq(test, ((struct fixture *)test->priv)->pd, depth);
}

static struct test_qp *make_srq_loop(struct kunit *test, struct test_cq *cq, struct test_srq *srq)
{
	struct test_qp *qp = make_qp_on_srq(test, cq->ibcq, 63, srq);

	connect_qp(test, qp, qp);
	return qp;
}

/* Posts until the SRQ is full, numbering from @wr_id. Returns how many it took. */
static int fill(struct kunit *test, struct test_srq *srq, u64 wr_id)
{
	int posted = 0, err;

	while (!(err = post_srq_recv(srq, wr_id + posted)))
		KUNIT_ASSERT_LT(test, ++posted, 1000);
	KUNIT_EXPECT_EQ(test, err, -ENOMEM);
	return posted;
}

/* Returns when the messages have arrived. */
static void deliver(struct kunit *test, struct test_qp *qp, int messages)
{
	while (messages--)
		KUNIT_ASSERT_EQ(test, post_send(test, qp, 1000, 0), 0);
	wait_for_sends(qp);
}

static int modify(struct test_srq *srq, enum ib_srq_attr_mask what, u32 value)
{
	struct ib_srq_attr attr = { .max_wr = value, .srq_limit = value };

	return ib_modify_srq(srq->ibsrq, &attr, what);
}

static struct ib_srq_attr query(struct kunit *test, struct test_srq *srq)
{
	struct ib_srq_attr attr;

	KUNIT_ASSERT_EQ(test, ib_query_srq(srq->ibsrq, &attr), 0);
	return attr;
}

static void rule01_srq_slots_come_back_at_poll_in_any_order(struct kunit *test)
{
	struct test_cq *slow_cq = make_cq(test, 15), *fast_cq = make_cq(test, 15);
	struct test_srq *srq = make_own_srq(test, 3);
	struct test_qp *slow = make_srq_loop(test, slow_cq, srq);
	struct test_qp *fast = make_srq_loop(test, fast_cq, srq);

	KUNIT_ASSERT_EQ(test, fill(test, srq, 0), 3);
	deliver(test, slow, 1);

	/* Round the ring twice, past the oldest receive, whose CQE still waits. */
	for (int i = 1; i < 10; i++) {
		deliver(test, fast, 1);
		KUNIT_EXPECT_EQ(test, fill(test, srq, 100), 0);
		KUNIT_EXPECT_PTR_EQ(test, expect_wc(test, fast_cq, i, IB_WC_SUCCESS).qp,
				    fast->ibqp);
		KUNIT_EXPECT_EQ(test, fill(test, srq, i + 2), 1);
	}
	KUNIT_EXPECT_PTR_EQ(test, expect_wc(test, slow_cq, 0, IB_WC_SUCCESS).qp, slow->ibqp);
	KUNIT_EXPECT_EQ(test, fill(test, srq, 100), 1);
}

static void rule01_srq_slots_come_back_when_their_cqes_are_purged(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 15);
	struct test_srq *srq = make_own_srq(test, 7);
	struct test_qp *qp = make_srq_loop(test, cq, srq), *kept = make_srq_loop(test, cq, srq);

	KUNIT_ASSERT_EQ(test, fill(test, srq, 0), 7);
	deliver(test, kept, 1);
	deliver(test, qp, 2);
	/* A send's CQE is purged with them, and has no slot in the SRQ. */
	write_cqe(test, qp, 100);
	reconnect_qp(test, qp, qp);
	KUNIT_EXPECT_EQ(test, fill(test, srq, 7), 2);

	deliver(test, qp, 3);
	destroy_qp(test, qp);
	KUNIT_EXPECT_EQ(test, fill(test, srq, 9), 3);

	expect_wc(test, cq, 0, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, fill(test, srq, 12), 1);
	deliver(test, kept, 1);
	expect_wc(test, cq, 6, IB_WC_SUCCESS);
}

static void rule13_srq_slot_of_a_lost_cqe_comes_back(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 1);
	struct test_srq *srq = make_own_srq(test, 3);
	struct test_qp *qp = make_srq_loop(test, cq, srq);

	KUNIT_ASSERT_EQ(test, fill(test, srq, 0), 3);
	deliver(test, qp, 2);
	WAIT_UNTIL(test, atomic_read(&qp->events[IB_EVENT_QP_FATAL]));
	expect_wc(test, cq, 0, IB_WC_SUCCESS);

	reconnect_qp(test, qp, qp);
	KUNIT_EXPECT_EQ(test, fill(test, srq, 3), 2);
	deliver(test, qp, 1);
	expect_wc(test, cq, 2, IB_WC_SUCCESS);
	destroy_qp(test, qp);
	KUNIT_EXPECT_EQ(test, fill(test, srq, 5), 1);
}

static void rule03_full_srq_names_the_bad_request_and_keeps_the_earlier(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_srq *srq = make_own_srq(test, 3);
	struct test_qp *qp = make_srq_loop(test, cq, srq);
	const struct ib_recv_wr *bad;
	struct ib_recv_wr recv[5];

	for (int i = 0; i < 5; i++) {
		recv[i] = (struct ib_recv_wr) { .wr_id = i, .sg_list = &srq->sge, .num_sge = 1 };
		recv[i].next = i < 4 ? &recv[i + 1] : NULL;
	}
	KUNIT_EXPECT_EQ(test, ib_post_srq_recv(srq->ibsrq, recv, &bad), -ENOMEM);
	KUNIT_EXPECT_PTR_EQ(test, bad, &recv[3]);
	KUNIT_EXPECT_EQ(test, post_recv(test, qp, 100, MESSAGE_BYTES), -EINVAL);

	deliver(test, qp, 3);
	for (int i = 0; i < 3; i++)
		expect_wc(test, cq, i, IB_WC_SUCCESS);
}

static void srq_limit_fires_once_when_fewer_receives_are_left(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_srq *srq = make_own_srq(test, 7);
	struct test_qp *qp = make_srq_loop(test, cq, srq);

	KUNIT_ASSERT_EQ(test, fill(test, srq, 0), 7);
	KUNIT_EXPECT_EQ(test, modify(srq, IB_SRQ_LIMIT, 8), -EINVAL);
	KUNIT_ASSERT_EQ(test, modify(srq, IB_SRQ_LIMIT, 5), 0);
	deliver(test, qp, 2);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQES), 0);
	KUNIT_EXPECT_EQ(test, query(test, srq).srq_limit, 5);

	deliver(test, qp, 1);
	WAIT_UNTIL(test, atomic_read(&srq->limit_events) == 1);
	KUNIT_EXPECT_EQ(test, query(test, srq).srq_limit, 0);
	deliver(test, qp, 4);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQES), 1);
}

static void late_eqe_misses_the_next_srq_of_that_number(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_srq *marker = make_own_srq(test, 1), *old = make_own_srq(test, 1), *new;
	struct test_qp *marker_qp = make_srq_loop(test, cq, marker);
	struct test_qp *old_qp = make_srq_loop(test, cq, old);
	int irq = vhca_to_dev(cq->ibcq->device)->eqs[VHCA_ASYNC_EQ].irq;

	KUNIT_ASSERT_EQ(test, fill(test, old, 0) + fill(test, marker, 0), 2);
	KUNIT_ASSERT_EQ(test, modify(old, IB_SRQ_LIMIT, 1) ?: modify(marker, IB_SRQ_LIMIT, 1), 0);

	disable_irq(irq);
	deliver(test, old_qp, 1);
	destroy_qp(test, old_qp);
	destroy_srq(test, old);
	new = make_own_srq(test, 1);
	deliver(test, marker_qp, 1);
	enable_irq(irq);

	WAIT_UNTIL(test, atomic_read(&marker->limit_events));
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQES), 2);
	KUNIT_EXPECT_EQ(test, atomic_read(&old->limit_events), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&new->limit_events), 0);
}

static void rule17_srq_checks_its_own_pd_and_outlives_a_failed_qp(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7), *failing_cq = make_cq(test, 7);
	struct test_srq *srq = make_srq(test, make_pd(test), 3);
	struct test_qp *qp = make_srq_loop(test, cq, srq);
	struct test_qp *failing = make_srq_loop(test, failing_cq, srq);
	struct ib_sge in_qps_pd = sge_of(test, srq->buffer, srq->sge.length);
	struct ib_recv_wr recv = { .wr_id = 1, .sg_list = &in_qps_pd, .num_sge = 1 };

	KUNIT_ASSERT_EQ(test, ib_post_srq_recv(srq->ibsrq, &recv, NULL), 0);
	KUNIT_ASSERT_EQ(test, fill(test, srq, 2), 2);
	deliver(test, failing, 1);
	expect_wc(test, failing_cq, 1, IB_WC_LOC_PROT_ERR);
	WAIT_UNTIL(test, atomic_read(&failing->events[IB_EVENT_QP_LAST_WQE_REACHED]) == 1);
	KUNIT_EXPECT_EQ(test, fill(test, srq, 4), 1);

	deliver(test, qp, 3);
	for (int i = 2; i <= 4; i++)
		expect_wc(test, cq, i, IB_WC_SUCCESS);
}

static void resized_srq_keeps_its_receives_and_its_count_of_slots(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 31);
	struct test_srq *srq = make_own_srq(test, 7);
	struct test_qp *qp = make_srq_loop(test, cq, srq);

	KUNIT_ASSERT_EQ(test, fill(test, srq, 0), 7);
	deliver(test, qp, 3);
	expect_wc(test, cq, 0, IB_WC_SUCCESS);
	KUNIT_ASSERT_EQ(test, fill(test, srq, 7), 1);
	KUNIT_EXPECT_EQ(test, modify(srq, IB_SRQ_MAX_WR, 3), -EINVAL);

	/* Five receives wait in the ring, and two more slots wait for a poll. */
	KUNIT_ASSERT_EQ(test, modify(srq, IB_SRQ_MAX_WR, 15), 0);
	KUNIT_EXPECT_EQ(test, query(test, srq).max_wr, 15);
	KUNIT_EXPECT_EQ(test, fill(test, srq, 8), 8);
	deliver(test, qp, 11);
	for (int i = 1; i < 14; i++)
		expect_wc(test, cq, i, IB_WC_SUCCESS);

	KUNIT_ASSERT_EQ(test, modify(srq, IB_SRQ_MAX_WR, 3), 0);
	KUNIT_EXPECT_EQ(test, fill(test, srq, 16), 1);
	deliver(test, qp, 3);
	for (int i = 14; i < 17; i++)
		expect_wc(test, cq, i, IB_WC_SUCCESS);
}

static void post_and_use_a_receive(void *data)
{
	struct test_qp *qp = data;
	struct test_srq *srq = qp->ibqp->srq->srq_context;
	struct ib_ud_wr send = send_wr(qp, 1000, NULL, 0);

	post_srq_recv(srq, 1);
	ib_post_send(qp->ibqp, &send.wr, NULL);
	wait_for_sends(qp);
}

static void receive_posted_during_a_resize_is_there_at_once(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_srq *srq = make_own_srq(test, 3);
	struct test_qp *qp = make_srq_loop(test, cq, srq);

	after_command(test, VHCA_CMD_RESIZE_SRQ, post_and_use_a_receive, qp);
	KUNIT_ASSERT_EQ(test, modify(srq, IB_SRQ_MAX_WR, 7), 0);
	KUNIT_ASSERT_EQ(test, counter(test, VHCA_COUNT_RNR_RETRIES), 0);
	expect_wc(test, cq, 1, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, fill(test, srq, 2), 7);
}

#define RESIZES 60

struct resizer {
	struct test_srq *srq;
	int done;
	int error;
};

static int keep_resizing(void *data)
{
	struct resizer *resizer = data;

	while (!kthread_should_stop()) {
		int err = modify(resizer->srq, IB_SRQ_MAX_WR, 3 << resizer->done % 4);

		if (err)
			resizer->error = err;
		WRITE_ONCE(resizer->done, resizer->done + 1);
		cond_resched();
	}
	return 0;
}

static void srq_can_be_resized_beside_posts_and_messages(struct kunit *test)
{
	struct resizer *resizer = allocate(test, sizeof(*resizer));
	struct test_cq *cq = make_cq(test, 7);
	struct test_srq *srq = make_own_srq(test, 3);
	struct test_qp *qp = make_srq_loop(test, cq, srq);
	unsigned long deadline = jiffies + DEADLINE;
	struct task_struct *thread;
	u64 next = 0;

	resizer->srq = srq;
	run_on_cpu(test, 0);
	thread = spawn_thread(test, keep_resizing, resizer, 1);
	KUNIT_ASSERT_EQ(test, post_srq_recv(srq, 0), 0);
	for (; READ_ONCE(resizer->done) < RESIZES; next++) {
		KUNIT_ASSERT_TRUE(test, time_before(jiffies, deadline));
		KUNIT_ASSERT_EQ(test, post_srq_recv(srq, next + 1), 0);
		KUNIT_ASSERT_EQ(test, post_send(test, qp, U64_MAX, IB_SEND_SIGNALED), 0);
		wait_for_sends(qp);
		KUNIT_ASSERT_EQ(test, expect_wc(test, cq, next, IB_WC_SUCCESS).wr_id, next);
		expect_wc(test, cq, U64_MAX, IB_WC_SUCCESS);
	}
	stop_thread(test, thread);

	kunit_info(test, "%llu messages\n", next);
	KUNIT_EXPECT_EQ(test, resizer->error, 0);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_RNR_RETRIES), 0);
	KUNIT_EXPECT_EQ(test, fill(test, srq, 0), query(test, srq).max_wr - 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(rule01_srq_slots_come_back_at_poll_in_any_order, srq_types),
	KUNIT_CASE(rule01_srq_slots_come_back_when_their_cqes_are_purged),
	KUNIT_CASE(rule03_full_srq_names_the_bad_request_and_keeps_the_earlier),
	KUNIT_CASE_PARAM(rule13_srq_slot_of_a_lost_cqe_comes_back, srq_types),
	KUNIT_CASE_PARAM(rule17_srq_checks_its_own_pd_and_outlives_a_failed_qp, srq_types),
	KUNIT_CASE(srq_limit_fires_once_when_fewer_receives_are_left),
	KUNIT_CASE(late_eqe_misses_the_next_srq_of_that_number),
	KUNIT_CASE(resized_srq_keeps_its_receives_and_its_count_of_slots),
	KUNIT_CASE(receive_posted_during_a_resize_is_there_at_once),
	KUNIT_CASE_SLOW(srq_can_be_resized_beside_posts_and_messages),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_srq",
	.suite_init = add_shared_device,
	.suite_exit = remove_shared_device,
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
