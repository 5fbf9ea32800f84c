// SPDX-License-Identifier: GPL-2.0
/* How a check tells a process that polls in an odd way from one that does not poll. */

#include "rig/checking.h"

static struct pair process_pair(u32 depth)
{
	return checked_pair_as((struct pair_config) { depth, .cq_flags = VHCA_CQ_USER });
}

static void post_writes(struct pair *pair, u64 first, u64 last)
{
	for (; first <= last; first++)
		pair_post(pair, first, VHCA_WQE_WRITE, 8);
}

TEST(finding_overrun_is_not_averted_by_holding_the_sends_of_a_shared_cq)
{
	struct pair pair = checked_pair_as((struct pair_config) { 8, 4, VHCA_CQ_USER });

	qp_connect(pair.a.qp, pair.a.qp, default_path());
	for (u32 i = 0; i < 4; i++) {
		qp_post_recv(pair.a.qp, i, mr_sge(pair.a.mr, 8, 8));
		pair_post(&pair, i, VHCA_WQE_SEND, 8);
	}
	while (host_next_timer() != HOST_NEVER &&
	       !counter(pair.a.adapter, VHCA_COUNT_CQ_OVERRUNS)) {
		await_timer();
		cq_drain(pair.a.cq);
	}
	EXPECT_CQ_ERROR(pair.a.adapter->async, pair.a.cq, FATAL_OVERRUN);
}

TEST(ordering_lets_no_connection_request_overtake_a_hold)
{
	struct pair pair = checked_pair();
	struct qp *gsi = qp_create_as(pair.b.cq, 1, (struct qp_kind) { VHCA_QP_GSI }, NULL);
	struct send_wqe wqe = pair_wqe(&pair, 2, VHCA_WQE_SEND, 0);

	qp_connect(gsi, gsi, default_path());
	settle();
	post_writes(&pair, 1, 1);
	qp_push(gsi, &wqe);
	doorbell(gsi->adapter, VHCA_DB_SEND, gsi->number, gsi->sq.header->producer);
	ASSERT_EQ(await_cqe(pair.b.cq), 200 * MS);
}

TEST(ordering_delays_no_connection_request_for_longer_than_one_hold)
{
	struct pair pair = checked_pair(), busy = pair;
	struct cq *cq = cq_create(pair.a.adapter, END_DEPTH);
	struct qp *gsi = qp_create_as(cq, END_DEPTH, (struct qp_kind) { VHCA_QP_GSI }, NULL);
	u32 done = 0;

	avs_create(gsi->adapter);
	qp_connect(gsi, gsi, default_path());
	settle();
	for (u32 sent = 1; sent <= 20; sent++) {
		struct send_wqe wqe = pair_wqe(&pair, sent, VHCA_WQE_SEND, 0);

		/* Each new CQ begins with a long hold. */
		busy.a.qp = qp_create(cq_create(gsi->adapter, 1), 1);
		qp_connect(busy.a.qp, busy.a.qp, default_path());
		post_writes(&busy, 1, 1);
		qp_push(gsi, &wqe);
		doorbell(gsi->adapter, VHCA_DB_SEND, gsi->number, gsi->sq.header->producer);
		elapse(50 * MS);
		done += cq_drain(cq);
		ASSERT_EQ(done, sent / 4 * 4);
	}
}

/* @a sends a request and polls only until the reply from @b has come. */
static void request_and_reply(struct pair *pair)
{
	struct vhca_sge reply = mr_sge(pair->b.mr, 0, 8);
	struct vhca_cqe cqe = {};

	ASSERT(!ring_is_full(&pair->a.qp->sq));
	qp_post_recv(pair->a.qp, 1, mr_sge(pair->a.mr, 8, 8));
	pair_post_recv(pair, 2);
	pair_post(pair, 3, VHCA_WQE_SEND, 8);
	while (cqe.wr_id != 2)
		if (!cq_poll(pair->b.cq, &cqe))
			await_timer();
	qp_post(pair->b.qp, make_wqe(4, VHCA_WQE_SEND, reply, reply));
	while (cqe.wr_id != 1)
		if (!cq_poll(pair->a.cq, &cqe))
			await_timer();
}

TEST(ordering_does_not_fill_a_deep_queue_with_requests_and_replies)
{
	for (u32 seed = 0; seed < 20; seed++) {
		struct pair pair = process_pair(16);

		test_case("seed %u", seed);
		check_stop(pair.a.adapter);
		check_start(pair.a.adapter, seed);
		for (u32 turn = 0; turn < 100; turn++)
			request_and_reply(&pair);
		EXPECT_FINDINGS(pair.a.adapter, 0);
	}
}

TEST_VARIANTS(ordering_puts_the_reply_first_though_the_server_reads_before_it,
	      TEST_DEFAULT_SECONDS, { "", 0 }, { "_slowly", 60 })
{
	for (u32 seed = 0; seed < 20; seed++) {
		struct pair pair = checked_pair(), back = { pair.b, pair.a };

		test_case("seed %u", seed);
		check_stop(pair.a.adapter);
		check_start(pair.a.adapter, seed);
		pair_post_recv(&back, 1);
		pair_post_recv(&pair, 2);
		pair_post(&pair, 3, VHCA_WQE_SEND, 8);
		AWAIT_CQE(pair.b.cq, 2, SUCCESS);
		pair_post(&back, 4, VHCA_WQE_READ, 8);
		AWAIT_CQE(pair.b.cq, 4, SUCCESS);
		elapse(test_variant() * MS);
		pair_post(&back, 5, VHCA_WQE_SEND, 8);
		AWAIT_CQE(pair.a.cq, 1, SUCCESS);
	}
}

TEST(ordering_holds_a_stream_rarely)
{
	struct pair pair = process_pair(END_DEPTH);
	u64 start = vdev_host_now();

	for (u32 posted = 0, polled = 0; polled < 5000; polled += cq_drain(pair.a.cq)) {
		for (; posted - polled < END_DEPTH; posted++)
			post_writes(&pair, posted, posted);
		await_cqe(pair.a.cq);
	}
	ASSERT_LT(vdev_host_now() - start, 1500 * MS);
}

TEST(ordering_outlasts_a_sleep_after_a_warm_up)
{
	struct pair pair = checked_pair();

	for (u32 i = 0; i < 64; i++) {
		post_writes(&pair, i, i);
		ASSERT_GT(await_cqe(pair.a.cq), 25 * MS);
		EXPECT_CQE(pair.a.cq, i, SUCCESS);
	}
}

/* The process finds its CQ empty, and the CQE comes before the arm. */
static struct pair pair_that_lost_the_race(enum cqe_kind kind, enum vhca_doorbell arm)
{
	struct pair pair = process_pair(0);

	MUST(pair.a.adapter, BEFORE_ARM, pair.a.cq->number);
	cq_inject(pair.a.cq, 1, kind);
	cq_arm(pair.a.cq, arm);
	return pair;
}

TEST(finding_stranded_under_a_solicited_arm_needs_a_solicited_cqe)
{
	struct pair plain = pair_that_lost_the_race(CQE_PLAIN, VHCA_DB_ARM_SOLICITED);
	struct pair solicited = pair_that_lost_the_race(CQE_SOLICITED, VHCA_DB_ARM_SOLICITED);

	elapse(LONG_ENOUGH);
	EXPECT_FINDINGS(plain.a.adapter, 0);
	EXPECT_FINDINGS(solicited.a.adapter, 1);
}

TEST(ordering_defers_no_event_of_an_arm_that_left_nothing_unpolled)
{
	struct pair pair = pair_that_lost_the_race(CQE_SOLICITED, VHCA_DB_ARM_SOLICITED);

	ASSERT_EQ(cq_drain(pair.a.cq), 1);
	cq_arm(pair.a.cq, VHCA_DB_ARM_NEXT);
	cq_inject(pair.a.cq, 2, CQE_PLAIN);
	EXPECT_EVENT(pair.a.adapter->completions, COMPLETION, pair.a.cq->number);
}

TEST(finding_stranded_reaches_a_process_that_gives_up_early)
{
	for (u32 ms = 79; ms <= 80; ms++) {
		struct pair pair = pair_that_lost_the_race(CQE_PLAIN, VHCA_DB_ARM_NEXT);

		elapse(ms * MS);
		check_stop(pair.a.adapter);
		EXPECT_FINDINGS(pair.a.adapter, ms == 80);
	}
}

/* As Valkey does: it arms, polls up to the first error, and then waits for rdma_cm's event. */
TEST(finding_stranded_spares_flushed_requests)
{
	struct pair pair = process_pair(0);
	struct cq *cq = pair.a.cq;

	for (u32 i = 0; i < 8; i++)
		qp_post_recv(pair.a.qp, i, mr_sge(pair.a.mr, 0, 8));
	qp_move(pair.a.qp, VHCA_QPS_ERR);
	cq_arm(cq, VHCA_DB_ARM_NEXT);
	EXPECT_CQE(cq, 0, WR_FLUSH_ERR);
	elapse(LONG_ENOUGH);
	EXPECT_FINDINGS(cq->adapter, 0);
}

TEST(finding_stranded_names_a_completion_behind_flushed_ones)
{
	struct pair pair = process_pair(0);
	struct cq *cq = pair.a.cq;

	pair.a.qp = qp_create(cq, 4);
	pair_connect(&pair, default_path());
	cq_inject(cq, 1, CQE_FAILED);
	post_writes(&pair, 2, 2);
	elapse(LONG_ENOUGH);
	cq_arm(cq, VHCA_DB_ARM_NEXT);
	elapse(LONG_ENOUGH);
	EXPECT_FINDING(pair.a.qp, 0, STRANDED, .wr_id = 2, .cqn = cq->number,
		       .stranded = { 2, 300 });
}

TEST(finding_stranded_spares_a_cqe_that_was_left_visible_for_the_next_event)
{
	struct pair pair = process_pair(0);

	cq_inject(pair.a.cq, 1, CQE_PLAIN);
	MUST(pair.a.adapter, BEFORE_ARM, pair.a.cq->number);
	cq_arm(pair.a.cq, VHCA_DB_ARM_NEXT);
	cq_inject(pair.a.cq, 2, CQE_PLAIN);
	EXPECT_EVENT(pair.a.adapter->completions, COMPLETION, pair.a.cq->number);
	elapse(LONG_ENOUGH);
	EXPECT_FINDINGS(pair.a.adapter, 0);
}
