// SPDX-License-Identifier: GPL-2.0
/* CQs that overrun, and CQs whose consumer index is impossible. */

#include "rig/rig.h"

static void fill(struct cq *cq)
{
	for (u32 i = cq_unpolled(cq); i < cq->ring.desc.depth; i++)
		ASSERT(cq_inject(cq, i, CQE_PLAIN));
}

/* In RTS, and connected to itself. */
static struct qp *looped_qp(struct cq *cq)
{
	struct qp *qp = qp_create(cq, 8);

	qp_connect(qp, qp, default_path());
	return qp;
}

static void post_empty_write(struct qp *qp, u64 wr_id)
{
	struct send_wqe wqe = make_wqe(wr_id, VHCA_WQE_WRITE, (struct vhca_sge) {},
				       (struct vhca_sge) {});

	qp_push(qp, &wqe);
	qp_ring(qp);
}

TEST(rule13_an_overrun_loses_the_new_cqe_and_is_reported_once_per_episode)
{
	struct adapter *adapter = adapter_create();
	struct cq *cq = cq_create(adapter, 5);

	for (u32 episode = 1; episode <= 3; episode++) {
		fill(cq);
		ASSERT_EQ(eq_drain(adapter->async), 0);
		for (int i = 0; i < 4; i++)
			ASSERT(!cq_inject(cq, 99, CQE_PLAIN));
		EXPECT_CQ_ERROR(adapter->async, cq, OVERRUN);
		ASSERT_EQ(eq_drain(adapter->async), 0);
		ASSERT_EQ(counter(adapter, VHCA_COUNT_CQ_OVERRUNS), 4 * episode);

		for (u32 i = 0; i < 5; i++)
			EXPECT_CQE(cq, i, SUCCESS);
		ASSERT_EQ(cq_unpolled(cq), 0);
	}
	ASSERT_EQ(counter(adapter, VHCA_COUNT_CQ_ACCESS_ERRORS), 0);
}

TEST(rule13_only_the_qp_that_lost_a_completion_fails_and_a_reset_recovers_it)
{
	struct adapter *adapter = adapter_create();
	struct cq *cq = cq_create(adapter, 3);
	struct qp *loser = looped_qp(cq), *bystander = looped_qp(cq);

	fill(cq);
	post_empty_write(loser, 10);
	post_empty_write(loser, 11);
	EXPECT_CQ_ERROR(adapter->async, cq, OVERRUN);
	EXPECT_EVENT(adapter->async, QP_FATAL, loser->number);
	ASSERT_EQ(eq_drain(adapter->async), 0);
	ASSERT_EQ(qp_query(loser).state, VHCA_QPS_ERR);
	ASSERT_EQ(cq_drain(cq), 3);

	post_empty_write(bystander, 12);
	EXPECT_CQE(cq, 12, SUCCESS);
	qp_connect(loser, loser, default_path());
	post_empty_write(loser, 13);
	EXPECT_CQE(cq, 13, SUCCESS);
}

TEST(rule13_a_setting_makes_an_overrun_kill_the_cq_and_its_qps)
{
	struct adapter *adapter = adapter_create();
	struct cq *cq = cq_create(adapter, 3);
	struct qp *idle = looped_qp(cq);

	MUST(adapter, SET_SETTING, VHCA_SET_OVERRUN_IS_FATAL, .value = 1);
	fill(cq);
	ASSERT(!cq_inject(cq, 3, CQE_PLAIN));
	settle();
	EXPECT_CQ_ERROR(adapter->async, cq, FATAL_OVERRUN);
	EXPECT_EVENT(adapter->async, QP_FATAL, idle->number);

	ASSERT_EQ(cq_drain(cq), 3);
	ASSERT(!cq_inject(cq, 4, CQE_PLAIN));
	ASSERT_EQ(eq_drain(adapter->async), 0);
}

TEST(rule13_deferred_errors_keep_their_syndromes)
{
	struct adapter *adapter = adapter_create_bare();
	struct eq *async = eq_create(adapter, VHCA_ASYNC_EQ, 1), *eq = eq_create(adapter, 1, 1);
	struct cq *first = cq_create_on(eq, 0, 0), *cq = cq_create_on(eq, 0, 0);

	ASSERT(!cq_inject(first, 0, CQE_PLAIN));
	ASSERT(!cq_inject(cq, 0, CQE_PLAIN));
	cq->ring.header->consumer = 1000;
	ASSERT(!cq_inject(cq, 0, CQE_PLAIN));

	EXPECT_CQ_ERROR(async, first, OVERRUN);
	EXPECT_CQ_ERROR(async, cq, OVERRUN);
	EXPECT_CQ_ERROR(async, cq, BAD_INDEX);
}

TEST(rule14_each_consumer_index_is_either_possible_or_kills_the_cq)
{
	struct adapter *adapter = adapter_create();
	u32 errors = 0;

	for (u32 index = 0; index < 20; index++) {
		struct cq *cq = cq_create(adapter, 7);
		bool possible = index >= 2 && index <= 4;

		test_case("index %u, with 2 of 4 CQEs known to be polled", index);
		for (u32 i = 0; i < 4; i++) {
			ASSERT(cq_inject(cq, i, CQE_PLAIN));
			if (i == 1)
				cq_drain(cq);
		}
		cq->ring.header->consumer = index;
		ASSERT_EQ(cq_inject(cq, 4, CQE_PLAIN), possible);
		if (index == 5)
			EXPECT_CQ_ERROR(adapter->async, cq, PAST_PRODUCER);
		else if (!possible)
			EXPECT_CQ_ERROR(adapter->async, cq, BAD_INDEX);

		cq->ring.header->consumer = 4;
		ASSERT_EQ(cq_inject(cq, 5, CQE_PLAIN), possible);
		ASSERT_EQ(eq_drain(adapter->async), 0);
		errors += !possible;
		ASSERT_EQ(counter(adapter, VHCA_COUNT_CQ_ACCESS_ERRORS), errors);
	}
	ASSERT_EQ(counter(adapter, VHCA_COUNT_CQ_OVERRUNS), 0);
}

TEST(rule14_a_dead_cq_fails_all_its_qps_and_takes_no_new_ones)
{
	struct adapter *adapter = adapter_create();
	struct cq *cq = cq_create(adapter, 7);
	struct qp *one = looped_qp(cq), *two = looped_qp(cq);
	struct qp *elsewhere = looped_qp(cq_create(adapter, 7));

	cq->ring.header->consumer = 8;
	cq_arm(cq, VHCA_DB_ARM_NEXT);
	settle();
	EXPECT_CQ_ERROR(adapter->async, cq, BAD_INDEX);
	EXPECT_EVENT(adapter->async, QP_FATAL, one->number);
	EXPECT_EVENT(adapter->async, QP_FATAL, two->number);
	ASSERT_EQ(eq_drain(adapter->async), 0);
	ASSERT_EQ(qp_query(one).state, VHCA_QPS_ERR);
	ASSERT_EQ(qp_query(two).state, VHCA_QPS_ERR);
	ASSERT_EQ(qp_query(elsewhere).state, VHCA_QPS_RTS);

	ASSERT_EQ(COMMAND(adapter, CREATE_QP, 1000,
			  .qp = { one->sq.desc, one->rq.desc, RIG_PDN, cq->number, cq->number }),
		  VHCA_BAD_PARAMETER);
}

TEST(rule13_requests_behind_a_lost_completion_are_flushed_unsignaled_ones_too)
{
	struct pair pair = pair_create(default_path());
	struct send_wqe silent = pair_wqe(&pair, 2, VHCA_WQE_WRITE, 8);

	while (cq_unpolled(pair.a.cq) < pair.a.cq->ring.desc.depth)
		ASSERT(cq_inject(pair.a.cq, 0, CQE_PLAIN));
	silent.head.control.flags = 0;
	pair_push(&pair, 1, VHCA_WQE_WRITE, 8);
	qp_post(pair.a.qp, silent);
	/* The second overrun is the unsignaled request's flush CQE. */
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_CQ_OVERRUNS), 2);
}
