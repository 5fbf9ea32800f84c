// SPDX-License-Identifier: GPL-2.0
/* A process without libvhca gets a note, and each finding that does not depend on its polls. */

#include "rig/checking.h"

#define NOTE 1	/* entries before the first finding */

static void post_writes(struct pair *pair, u64 first, u64 last)
{
	for (; first <= last; first++)
		pair_post(pair, first, VHCA_WQE_WRITE, 8);
}

TEST(stock_process_gets_one_note)
{
	struct pair pair = checked_pair_as(STOCK_CONFIG(4, 8));

	qp_create_as(pair.a.cq, 1, (struct qp_kind) { .flags = VHCA_QP_STOCK }, NULL);
	EXPECT_FINDINGS(pair.a.adapter, NOTE);
	EXPECT_FINDING(pair.a.qp, 0, STOCK, .count = 2);

	test_case("in a check that starts after it");
	check_stop(pair.a.adapter);
	check_start(pair.a.adapter, 1);
	EXPECT_FINDING(pair.a.qp, 0, STOCK, .count = 2);
}

/* The device sees no poll until ibv_end_poll(). */
TEST(stock_process_may_do_anything_in_a_long_batch_of_polls)
{
	struct pair pair = checked_pair_as(STOCK_CONFIG(4, 4));
	struct mr *first = pair.a.mr;

	post_writes(&pair, 1, 3);
	elapse(LONG_ENOUGH);
	cq_arm(pair.a.cq, VHCA_DB_ARM_NEXT);
	elapse(LONG_ENOUGH);
	MUST(pair.a.adapter, DESTROY_MR, first->key);
	pair.a.mr = mr_create(pair.a.adapter, 8, VHCA_ACCESS_ALL);
	post_writes(&pair, 4, 7);
	ASSERT_EQ(cq_drain(pair.a.cq), 3);
	elapse(LONG_ENOUGH);
	ASSERT_EQ(cq_drain(pair.a.cq), 4);
	EXPECT_FINDINGS(pair.a.adapter, NOTE);
}

TEST(stock_process_is_told_of_an_mr_under_a_request_without_a_cqe)
{
	struct pair pair = checked_pair_as(STOCK_CONFIG(4, 8));

	post_writes(&pair, 1, 1);
	elapse(LONG_ENOUGH);
	post_writes(&pair, 2, 2);
	qp_post_recv(pair.a.qp, 3, mr_sge(pair.a.mr, 8, 8));
	MUST(pair.a.adapter, DESTROY_MR, pair.a.mr->key);
	EXPECT_FINDING(pair.a.qp, NOTE, IN_USE, .reason = VHCA_REASON_SEND, .wr_id = 2,
		       .key.key = pair.a.mr->key);
	EXPECT_FINDING(pair.a.qp, NOTE + 1, IN_USE, .reason = VHCA_REASON_RECEIVE, .wr_id = 3,
		       .key.key = pair.a.mr->key);
}

TEST(stock_process_is_told_of_an_ah_under_a_request_without_a_cqe)
{
	struct pair_config config = STOCK_CONFIG(4, 8);
	struct pair pair;

	config.kind.type = VHCA_QP_UD;
	pair = checked_pair_as(config);
	qp_post(pair.a.qp, datagram_wqe(&pair, 1, 1));
	elapse(LONG_ENOUGH);
	qp_post(pair.a.qp, datagram_wqe(&pair, 2, 1));
	MUST(pair.a.adapter, DESTROY_AH, 1, .value = RIG_PDN);
	EXPECT_FINDING(pair.a.qp, NOTE, AH_IN_USE, .wr_id = 2);
}

TEST(stock_process_is_told_of_a_queue_full_of_unsignaled_requests)
{
	struct pair pair = checked_pair_as(STOCK_CONFIG(2, 8));

	for (u32 i = 1; i <= 2; i++)
		qp_post(pair.a.qp, unsignaled(pair_wqe(&pair, i, VHCA_WQE_WRITE, 8)));
	EXPECT_FINDING(pair.a.qp, NOTE, UNSIGNALED, .wr_id = 2, .queue = { 2, 2 });
}

TEST(stock_process_is_told_of_a_cq_that_is_too_small)
{
	struct pair pair = checked_pair_as(STOCK_CONFIG(8, 4));
	u32 qpn = pair.a.qp->number, cqn = pair.a.cq->number;

	post_writes(&pair, 1, 5);
	elapse(LONG_ENOUGH);
	EXPECT_FINDING(pair.a.qp, NOTE, OVERCOMMITTED, .wr_id = 5, .cqn = cqn, .queue = { 4, 5 });
	EXPECT_FINDING(pair.a.qp, NOTE + 1, OVERRUN, .wr_id = 5, .cqn = cqn,
		       .overrun = { 16, 2, 4, { { qpn, VHCA_FEEDER_SEND, 8 },
						{ qpn, VHCA_FEEDER_RECV, 8 } } });
}

/* It sends to itself for as long as it gets slots, and only then polls. */
TEST(stock_process_waits_for_room_in_a_deep_cq_under_a_check)
{
	for (u32 seed = 0; seed < 20; seed++) {
		struct pair pair = checked_pair_as(STOCK_CONFIG(4, 8));
		struct qp *qp = pair.a.qp;
		u32 posted = 0, polled = 0;

		test_case("seed %u", seed);
		qp_connect(qp, qp, default_path());
		check_stop(qp->adapter);
		check_start(qp->adapter, seed);
		for (u32 turn = 0; turn < 40; turn++) {
			for (; !ring_is_full(&qp->sq) && !ring_is_full(&qp->rq); posted += 2) {
				qp_post_recv(qp, 1, mr_sge(pair.a.mr, 8, 8));
				pair_post(&pair, 2, VHCA_WQE_SEND, 8);
			}
			elapse(100 * MS);
			if (turn % 10 == 9)
				polled += cq_drain(pair.a.cq);
		}
		while (polled < posted) {
			await_cqe(pair.a.cq);
			polled += cq_drain(pair.a.cq);
		}
		ASSERT_EQ(qp_query(qp).state, VHCA_QPS_RTS);
		EXPECT_FINDINGS(qp->adapter, NOTE);
		adapter_destroy(qp->adapter);
	}
}
