// SPDX-License-Identifier: GPL-2.0
/* ib_drain_qp(), with requests outstanding. */

#include "fixture.h"

#define REQUESTS 20

struct counts {
	struct ib_cqe cqe;
	atomic_t completed;
	atomic_t flushed;
};

static void count_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct counts *counts = container_of(wc->wr_cqe, struct counts, cqe);

	atomic_inc(&counts->completed);
	if (wc->status == IB_WC_WR_FLUSH_ERR)
		atomic_inc(&counts->flushed);
}

static struct counts *make_counts(struct kunit *test)
{
	struct counts *counts = allocate(test, sizeof(*counts));

	counts->cqe.done = count_completion;
	return counts;
}

static u64 wr_id_of(struct counts *counts)
{
	return (uintptr_t)&counts->cqe;
}

static void drain(struct kunit *test, enum ib_poll_context context, enum ib_qp_state state,
		  struct test_srq *srq)
{
	struct counts *sends = make_counts(test), *receives = make_counts(test);
	struct counts *failures = make_counts(test);
	struct ib_cq *cq = alloc_core_cq(test, 4 * REQUESTS, context);
	struct test_qp *qp = make_qp_on_srq(test, cq, 2 * REQUESTS, srq);
	struct test_qp *peer = make_qp(test, cq, 1);
	/* The peer has no receives. Only an RC QP waits for one. */
	bool sends_wait = state != IB_QPS_RTS || is_reliable(qp);

	connect_qp(test, qp, peer);
	connect_qp(test, peer, qp);
	if (state == IB_QPS_SQE)
		KUNIT_ASSERT_EQ(test, post_bad_send(test, qp, wr_id_of(failures)), 0);
	else
		move_qp(test, qp, state);

	for (int i = 0; i < REQUESTS; i++) {
		KUNIT_ASSERT_EQ(test, srq ? post_srq_recv(srq, wr_id_of(receives)) :
					    post_recv(test, qp, wr_id_of(receives), 0), 0);
		KUNIT_ASSERT_EQ(test, post_send(test, qp, wr_id_of(sends), IB_SEND_SIGNALED), 0);
	}
	wait_for_sends(qp);
	KUNIT_ASSERT_EQ(test, qp_state(test, qp), state);

	ib_drain_qp(qp->ibqp);
	KUNIT_EXPECT_EQ_MSG(test, atomic_read(&sends->completed), REQUESTS,
			    "context %d, state %d", context, state);
	KUNIT_EXPECT_EQ_MSG(test, atomic_read(&sends->flushed), sends_wait ? REQUESTS : 0,
			    "context %d, state %d", context, state);
	KUNIT_EXPECT_EQ_MSG(test, atomic_read(&receives->flushed), srq ? 0 : REQUESTS,
			    "context %d, state %d", context, state);
	/* ib_core would also return without it, after a minute. */
	if (srq)
		WAIT_UNTIL(test, atomic_read(&qp->events[IB_EVENT_QP_LAST_WQE_REACHED]) == 1);

	destroy_qp(test, peer);
	destroy_qp(test, qp);
	free_core_cq(test, cq);
}

static void drain_from_every_state(struct kunit *test, struct test_srq *srq)
{
	drain(test, IB_POLL_SOFTIRQ, IB_QPS_RTS, srq);
	drain(test, IB_POLL_WORKQUEUE, IB_QPS_SQD, srq);
	drain(test, IB_POLL_UNBOUND_WORKQUEUE, IB_QPS_ERR, srq);
	if (((struct fixture *)test->priv)->qp_type != IB_QPT_RC)
		drain(test, IB_POLL_SOFTIRQ, IB_QPS_SQE, srq);
	drain(test, IB_POLL_DIRECT, IB_QPS_SQD, srq);
}

static void rule04_drain_returns_with_everything_flushed(struct kunit *test)
{
	drain_from_every_state(test, NULL);
}

static void rule04_drain_returns_and_leaves_an_srq_its_receives(struct kunit *test)
{
	struct fixture *f = test->priv;

	drain_from_every_state(test, make_srq(test, f->pd, 5 * REQUESTS));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(rule04_drain_returns_with_everything_flushed, all_types),
	KUNIT_CASE_PARAM(rule04_drain_returns_and_leaves_an_srq_its_receives, srq_types),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_drain",
	.suite_init = add_shared_device,
	.suite_exit = remove_shared_device,
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
