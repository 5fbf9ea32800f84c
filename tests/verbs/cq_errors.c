// SPDX-License-Identifier: GPL-2.0
/* CQ overrun and access errors: rules 13 and 14. */
#include "observe.h"

/* No other ring in these tests has this size. */
#define ENTRIES 7

static void fill_cq(struct endpoint *ep)
{
	ASSERT_EQ(ep->send_cq->cqe, ENTRIES);
	for (int i = 0; i < ENTRIES; i++)
		post_nop(ep, i);
}

static void drain_cq(struct ibv_cq *cq)
{
	for (int i = 0; i < ENTRIES; i++)
		expect_ok(cq, i);
	expect_empty(cq);
}

static void expect_fatal(struct endpoint *ep)
{
	expect_async(IBV_EVENT_QP_FATAL, ep->qp);
	ASSERT_EQ(state_of(ep), IBV_QPS_ERR);
}

static void lose_a_completion(struct endpoint *ep)
{
	post_nop(ep, 99);
	expect_fatal(ep);
}

TEST(rule13_a_cq_holds_exactly_what_it_reports)
{
	struct endpoint *ep = new_loop(.send_cq = new_cq(ENTRIES - 2));

	for (int round = 0; round < 3; round++) {
		fill_cq(ep);
		expect_no_async();
		drain_cq(ep->send_cq);
	}
	fill_cq(ep);
	lose_a_completion(ep);
}

TEST_EACH_TYPE(rule13_an_overrun_loses_only_the_new_completion)
{
	struct ibv_cq *cq = new_cq(ENTRIES);
	struct endpoint *victim = new_loop(.send_cq = cq), *other = new_loop(.send_cq = cq);
	u64 overruns = counter("cq_overruns"), access_errors = counter("cq_access_errors");

	fill_cq(victim);
	lose_a_completion(victim);
	expect_async(IBV_EVENT_CQ_ERR, cq);
	expect_no_async();
	ASSERT_EQ(counter("cq_overruns"), overruns + 1);
	ASSERT_EQ(counter("cq_access_errors"), access_errors);

	drain_cq(cq);
	ASSERT_EQ(state_of(other), IBV_QPS_RTS);
	expect_working(other);
}

TEST(rule13_each_episode_raises_one_cq_error)
{
	struct ibv_cq *cq = new_cq(ENTRIES);
	struct endpoint *first = new_loop(.send_cq = cq), *second = new_loop(.send_cq = cq);
	struct endpoint *third = new_loop(.send_cq = cq);

	fill_cq(first);
	lose_a_completion(first);
	lose_a_completion(second);
	expect_async(IBV_EVENT_CQ_ERR, cq);
	expect_no_async();

	drain_cq(cq);
	fill_cq(third);
	lose_a_completion(third);
	expect_async(IBV_EVENT_CQ_ERR, cq);
	expect_no_async();
}

TEST(rule13_a_qp_that_loses_many_completions_gets_one_event)
{
	struct endpoint *ep = new_loop(.send_cq = new_cq(ENTRIES));

	fill_cq(ep);
	for (int i = 0; i < 5; i++)
		post_nop(ep, 99);
	post_recv(ep, 1, 0);

	expect_fatal(ep);
	expect_async(IBV_EVENT_CQ_ERR, ep->send_cq);
	expect_flushed(ep->recv_cq, 1);
	expect_no_async();
}

TEST_EACH_TYPE(rule13_a_lost_receive_completion_stops_the_responder)
{
	struct endpoint *a = new_endpoint(), *b = new_endpoint(.recv_cq = new_cq(ENTRIES));

	connect_pair(a, b);
	for (int i = 0; i <= ENTRIES; i++) {
		post_recv(b, i, 0);
		post_unsignaled(a, IBV_WR_SEND, i, 0);
	}

	expect_async(IBV_EVENT_CQ_ERR, b->recv_cq);
	expect_fatal(b);
	drain_cq(b->recv_cq);
}

TEST_EACH_TYPE(rule13_a_reset_recovers_from_an_overrun)
{
	struct endpoint *ep = new_loop(.send_cq = new_cq(ENTRIES));

	fill_cq(ep);
	lose_a_completion(ep);
	drain_cq(ep->send_cq);

	restart_in(ep, IBV_QPS_RTS);
	arm(ep->send_cq);
	expect_working(ep);
	expect_event(ep->send_cq);
}

/* A CQ with a QP that sends through it and one that only receives through it. */
struct shared_cq {
	struct ibv_cq *cq;
	struct endpoint *sender, *receiver;
};

static struct shared_cq share(struct ibv_cq *cq)
{
	return (struct shared_cq){ cq, new_loop(.send_cq = cq), new_loop(.recv_cq = cq) };
}

static void expect_death(struct shared_cq *shared)
{
	expect_async(IBV_EVENT_CQ_ERR, shared->cq);
	expect_fatal(shared->sender);
	expect_fatal(shared->receiver);
	expect_no_async();
}

static void expect_nothing_is_written(struct shared_cq *shared)
{
	struct endpoint *ep = shared->sender;

	/* The receive has a CQ that works, and its flush shows that the device has looked. */
	post_nop(ep, 1);
	post_recv(ep, 2, 0);
	expect_flushed(ep->recv_cq, 2);
	expect_empty(shared->cq);
}

static void destroy_shared(struct shared_cq *shared)
{
	ASSERT_EQ(ibv_destroy_qp(shared->sender->qp), 0);
	ASSERT_EQ(ibv_destroy_qp(shared->receiver->qp), 0);
	ASSERT_EQ(ibv_destroy_cq(shared->cq), 0);
}

TEST(rule13_a_setting_makes_an_overrun_fatal)
{
	struct shared_cq shared;

	set("overrun_is_fatal", 1);
	shared = share(new_cq(ENTRIES));
	fill_cq(shared.sender);
	post_nop(shared.sender, 99);

	expect_death(&shared);
	drain_cq(shared.cq);
	expect_nothing_is_written(&shared);
}

TEST(rule14_an_impossible_consumer_index_kills_the_cq)
{
	/* Two entries have been written and polled. */
	static const struct {
		u32 index;
		bool by_arm;
	} cases[] = {
		{ 3, false }, { 3, true }, { 6, false }, { ENTRIES + 3, true }, { ~0u, false },
	};
	struct endpoint *bystander = new_loop();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		u64 overruns = counter("cq_overruns"), access_errors = counter("cq_access_errors");
		struct shared_cq shared = share(new_cq(ENTRIES));
		struct rxe_queue_buf *ring = find_ring(ENTRIES);

		test_case("row %zu", i);
		expect_idle(shared.sender);
		expect_idle(shared.sender);
		ring->consumer_index = cases[i].index;
		if (cases[i].by_arm)
			ibv_req_notify_cq(shared.cq, 0);
		else
			post_nop(shared.sender, 1);

		expect_death(&shared);
		ASSERT_EQ(counter("cq_access_errors"), access_errors + 1);
		ASSERT_EQ(counter("cq_overruns"), overruns);
		expect_working(bystander);
		destroy_shared(&shared);
	}
}

TEST_EACH_TYPE(rule14_a_dead_cq_stays_dead)
{
	struct shared_cq shared = share(new_cq(ENTRIES));
	struct rxe_queue_buf *ring = find_ring(ENTRIES);

	ring->consumer_index = 4;
	post_nop(shared.sender, 1);
	expect_death(&shared);

	ring->consumer_index = 0;
	expect_nothing_is_written(&shared);
}

/* Poll as ibv_create_cq_ex(3) says. Returns whether that left the indices crossed. */
static bool poll_to_the_end(struct ibv_cq_ex *cq, const struct rxe_queue_buf *ring)
{
	struct ibv_poll_cq_attr attr = {};

	WAIT_UNTIL(ibv_start_poll(cq, &attr) == 0);
	ASSERT_EQ(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	return ring->consumer_index != ring->producer_index;
}

TEST(rule14_the_log_names_ibv_end_poll_when_it_overshoots)
{
	double deadline = test_now() + WAIT_SECONDS;
	bool library_overshoots;
	int log = open_log();

	/* The message is rate-limited, and earlier tests may have used up the allowance. */
	do {
		struct ibv_cq_init_attr_ex init = { .cqe = ENTRIES };
		struct ibv_cq_ex *cq = ibv_create_cq_ex(context(), &init);
		struct rxe_queue_buf *ring = find_ring(ENTRIES);
		struct shared_cq shared = share(ibv_cq_ex_to_cq(cq));

		ASSERT(test_now() < deadline);
		post_nop(shared.sender, 1);
		library_overshoots = poll_to_the_end(cq, ring);
		if (!library_overshoots) {
			expect_idle(shared.sender);
			ring->consumer_index++;
		}
		ASSERT_EQ(ring->consumer_index, ring->producer_index + 1);

		post_nop(shared.sender, 2);
		expect_death(&shared);
		destroy_shared(&shared);
	} while (!next_log_line(log, "ibv_end_poll"));

	test_note("this library's ibv_end_poll() %s",
		  library_overshoots ? "overshoots" : "is sound, so the test overshot for it");
}
