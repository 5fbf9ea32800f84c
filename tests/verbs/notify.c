// SPDX-License-Identifier: GPL-2.0
/* Polling, arming and moderation: rules 5 to 9. */
#include "observe.h"

/* A race runs for a time, since no count of turns suits both the fast and the slow kernels. */
#define RACE_SECONDS 1.5

#define LONGEST_PERIOD_US 65535
#define LONGEST_PERIOD (LONGEST_PERIOD_US / 1e6)

/* Leave one more completion, unpolled, in the peer's receive CQ. */
static void deliver_as(struct endpoint *ep, enum ibv_wr_opcode opcode, u64 id, int flags)
{
	post_recv(ep->peer, id, 8);
	post_flagged(ep, opcode, id, 8, IBV_SEND_SIGNALED | flags);
	expect_ok(ep->send_cq, id);
}

static void deliver(struct endpoint *ep, u64 id)
{
	deliver_as(ep, IBV_WR_SEND, id, 0);
}

static void deliver_solicited(struct endpoint *ep, u64 id)
{
	deliver_as(ep, IBV_WR_SEND, id, IBV_SEND_SOLICITED);
}

/* A thread that sends numbered messages, never more than @window ahead of the reader. */
struct stream {
	struct endpoint *sender;
	u32 window;
	double end;
	atomic_uint consumed;
	atomic_bool over;
	pthread_t thread;
};

static u32 length_of_message(u32 number)
{
	return 1 + number % 251;
}

static void *send_stream(void *arg)
{
	struct stream *stream = arg;
	struct endpoint *ep = stream->sender;
	struct ibv_send_wr *wr = new_wr(ep, IBV_WR_SEND_WITH_IMM, 0, 1);

	for (u32 i = 0;; i++) {
		WAIT_UNTIL(stream->over || i - stream->consumed < stream->window);
		if (stream->over)
			return NULL;
		post_recv(ep->peer, i, 256);
		wr->imm_data = htobe32(~i);
		wr->sg_list->length = length_of_message(i);
		post_wr(ep, wr);
		expect_ok(ep->send_cq, 0);
	}
}

static void start_stream(struct stream *stream, struct ibv_cq *cq, u32 window)
{
	*stream = (struct stream){ .sender = new_endpoint(), .window = window };
	connect_pair(stream->sender, new_endpoint(.recv_cq = cq));
	stream->end = test_now() + RACE_SECONDS;
	stream->thread = start_thread(send_stream, stream);
}

/* Let the sender go on, or stop it if the time is up. */
static bool next_message(struct stream *stream)
{
	if (test_now() < stream->end) {
		stream->consumed++;
		return true;
	}
	stream->over = true;
	join_thread(stream->thread);
	return false;
}

static void check_message(const struct ibv_wc *wc, u32 number)
{
	ASSERT_EQ(wc->wr_id, number);
	ASSERT_EQ(wc->status, IBV_WC_SUCCESS);
	ASSERT_EQ(wc->opcode, IBV_WC_RECV);
	ASSERT_EQ(wc->byte_len, length_of_message(number));
	ASSERT_EQ(be32toh(wc->imm_data), ~number);
}

static void spin(u32 spins)
{
	while (spins--)
		atomic_signal_fence(memory_order_seq_cst);
}

/*
 * Race one arm with each message. Every turn consumes its event, since one left over would hide
 * a lost one. The delay adapts, so that the arm comes ever closer to the moment of the CQE.
 */
static void race_arms_with_messages(void)
{
	struct ibv_cq *cq = new_cq(63);
	struct endpoint *helper = new_loop(.send_cq = cq);
	u32 delay = 1000, seed = 1;
	struct stream stream;
	struct ibv_wc wc;

	start_stream(&stream, cq, 1);
	do {
		spin(delay - next_random(&seed) % (delay / 2));
		arm(cq);
		if (ibv_poll_cq(cq, 1, &wc)) {
			/* If the message came before the arm, this fires it. */
			expect_idle(helper);
			expect_event(cq);
			delay -= delay > 16 ? delay / 4 : 0;
		} else {
			expect_event(cq);
			ASSERT_EQ(ibv_poll_cq(cq, 1, &wc), 1);
			delay += delay < 1000000 ? delay / 4 : 0;
		}
		check_message(&wc, stream.consumed);
	} while (next_message(&stream));
	expect_no_event(cq);
}

TEST_EACH_TYPE(rule05_a_short_poll_has_drained_the_cq)
{
	struct endpoint *a = new_pair();
	struct ibv_cq *cq = a->peer->recv_cq;
	struct ibv_wc wcs[15];

	for (int i = 0; i < 13; i++)
		deliver(a, i);

	ASSERT_EQ(ibv_poll_cq(cq, 5, wcs), 5);
	ASSERT_EQ(ibv_poll_cq(cq, 5, wcs + 5), 5);
	ASSERT_EQ(ibv_poll_cq(cq, 5, wcs + 10), 3);
	for (int i = 0; i < 13; i++)
		ASSERT_EQ(wcs[i].wr_id, i);
	expect_working(a);
}

TEST(rule05_a_cqe_is_visible_before_its_event)
{
	struct ibv_cq *cq = new_cq_on_vector(63, context()->num_comp_vectors - 1);
	struct stream stream;
	struct ibv_wc wc;

	arm(cq);
	start_stream(&stream, cq, 1);
	do {
		expect_event(cq);
		ASSERT_EQ(ibv_poll_cq(cq, 1, &wc), 1);
		check_message(&wc, stream.consumed);
		arm(cq);
	} while (next_message(&stream));
}

TEST(rule05_a_cqe_is_never_half_written)
{
	struct ibv_cq *cq = new_cq(63);
	struct stream stream;

	start_stream(&stream, cq, 16);
	do {
		struct ibv_wc wc = await_wc(cq);

		check_message(&wc, stream.consumed);
	} while (next_message(&stream));
}

TEST(rule06_an_unarmed_cq_raises_no_event)
{
	struct endpoint *a = new_pair();

	deliver_solicited(a, 1);
	expect_no_event(a->peer->recv_cq);
	expect_no_event(a->send_cq);
}

TEST_EACH_TYPE(rule06_arming_is_one_shot_however_often_repeated)
{
	struct endpoint *a = new_pair();
	struct ibv_cq *cq = a->peer->recv_cq;

	for (int arms = 1; arms <= 3; arms++) {
		test_case("armed %d times", arms);
		for (int i = 0; i < arms; i++)
			arm(cq);
		expect_no_event(cq);

		deliver(a, 1);
		expect_event(cq);
		deliver(a, 2);
		expect_no_event(cq);

		expect_ok(cq, 1);
		expect_ok(cq, 2);
	}
}

TEST_EACH_TYPE(rule07_a_solicited_arm_waits_for_a_solicited_receive)
{
	struct endpoint *a = new_pair();
	struct ibv_cq *cq = a->peer->recv_cq;

	for_each_operation(op) {
		if (!op->takes_receive)
			continue;
		test_case("%s", op->name);
		arm_solicited(cq);
		arm_solicited(a->send_cq);
		deliver_as(a, op->opcode, 1, 0);
		expect_no_event(cq);

		deliver_as(a, op->opcode, 2, IBV_SEND_SOLICITED);
		expect_event(cq);
		expect_no_event(a->send_cq);
	}
}

TEST_EACH_TYPE(rule07_a_solicited_arm_fires_for_any_error)
{
	struct endpoint *a = new_pair();
	struct ibv_send_wr *wr = new_wr(a, IBV_WR_SEND, 1, 8);

	arm_solicited(a->send_cq);
	arm_solicited(a->recv_cq);
	post_recv(a, 2, 8);
	wr->sg_list->lkey = BAD_KEY;
	post_wr(a, wr);

	expect_event(a->send_cq);
	expect_wc(a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	if (tested_type() != IBV_QPT_RC)
		move_to(a, IBV_QPS_ERR);
	expect_event(a->recv_cq);
	expect_flushed(a->recv_cq, 2);
}

TEST(rule07_a_next_completion_arm_widens_a_solicited_one)
{
	struct endpoint *a = new_pair();
	struct ibv_cq *cq = a->peer->recv_cq;

	arm_solicited(cq);
	arm(cq);
	deliver(a, 1);
	expect_event(cq);

	deliver_solicited(a, 2);
	expect_no_event(cq);
}

TEST(rule07_a_solicited_arm_does_not_narrow_the_other)
{
	struct endpoint *a = new_pair();
	struct ibv_cq *cq = a->peer->recv_cq;

	arm(cq);
	arm_solicited(cq);
	deliver(a, 1);
	expect_event(cq);

	/* The event has ended the arm for any completion. */
	arm_solicited(cq);
	deliver(a, 2);
	expect_no_event(cq);
}

TEST_EACH_TYPE(rule08_an_arm_outlasts_the_poll_that_follows)
{
	struct endpoint *a = new_pair();
	struct ibv_cq *cq = a->peer->recv_cq;

	for (int waiting = 0; waiting <= 3; waiting++) {
		test_case("%d completions before the arm", waiting);
		for (int i = 0; i < waiting; i++)
			deliver(a, i);
		arm(cq);
		for (int i = 0; i < waiting; i++)
			expect_ok(cq, i);
		expect_empty(cq);

		deliver(a, 9);
		expect_event(cq);
		expect_ok(cq, 9);
	}
}

TEST(rule08_arm_then_poll_loses_no_wakeup_between_two_threads)
{
	for (int fires = 0; fires <= 1; fires++) {
		test_case("arm_fires_on_unpolled %d", fires);
		set("arm_fires_on_unpolled", fires);
		race_arms_with_messages();
	}
}

TEST_EACH_TYPE(rule09_poll_then_arm_strands_a_completion)
{
	struct endpoint *a = new_pair();
	struct ibv_cq *cq = a->peer->recv_cq;

	expect_empty(cq);
	deliver(a, 1);
	arm(cq);

	expect_no_event(cq);
	expect_ok(cq, 1);
}

TEST(rule09_a_setting_makes_the_arm_fire_for_unpolled_completions)
{
	struct endpoint *a = new_pair();
	struct ibv_cq *cq = a->peer->recv_cq;

	set("arm_fires_on_unpolled", 1);
	expect_empty(cq);
	deliver(a, 1);
	arm(cq);
	expect_event(cq);

	/* That used up the arm. */
	deliver(a, 2);
	expect_no_event(cq);

	expect_ok(cq, 1);
	expect_ok(cq, 2);
	arm(cq);
	expect_no_event(cq);
}

TEST(rule09_with_the_setting_a_solicited_arm_still_chooses)
{
	struct endpoint *a = new_pair();
	struct ibv_cq *cq = a->peer->recv_cq;

	set("arm_fires_on_unpolled", 1);
	deliver_solicited(a, 1);
	deliver(a, 2);
	arm_solicited(cq);
	expect_event(cq);

	expect_ok(cq, 1);
	arm_solicited(cq);
	expect_no_event(cq);
}

TEST(one_event_moves_each_counter_on_its_path)
{
	static const char * const names[] = {
		"send_doorbells", "requests", "cqes", "eqes", "interrupts", "eq_doorbells",
		"tasklet_runs",
	};
	struct endpoint *a = new_pair();
	u64 before[ARRAY_SIZE(names)], bytes = counter("bytes");

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		before[i] = counter(names[i]);
	arm(a->send_cq);
	post(a, IBV_WR_RDMA_WRITE, 1, 5000);
	expect_event(a->send_cq);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		test_case("%s", names[i]);
		WAIT_UNTIL(counter(names[i]) > before[i]);
		ASSERT_EQ(counter(names[i]), before[i] + 1);
	}
	ASSERT_EQ(counter("bytes"), bytes + 5000);
}

TEST(destroying_a_cq_races_with_its_event)
{
	struct ibv_comp_channel *channel = new_cq(1)->channel;
	struct ibv_cq *recv_cq = new_cq(1);

	for (int i = 0; i < 20; i++) {
		int vector = i % context()->num_comp_vectors;
		struct ibv_cq *cq = ibv_create_cq(context(), 1, NULL, channel, vector);
		struct endpoint *ep = new_loop(.send_cq = cq, .recv_cq = recv_cq);

		expect_no_event(cq);
		arm(cq);
		post(ep, IBV_WR_RDMA_WRITE, 1, 0);
		ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
		ASSERT_EQ(ibv_destroy_cq(cq), 0);
	}
}

static void moderate_new_cqs(unsigned int count, unsigned int period_us)
{
	set("user_cq_count", count);
	set("user_cq_period_us", period_us);
}

/* Seconds from posting the first of @count requests to the event. */
static double time_to_event(struct endpoint *ep, int count)
{
	double start, elapsed;

	arm(ep->send_cq);
	start = test_now();
	for (int i = 0; i < count; i++)
		post(ep, IBV_WR_RDMA_WRITE, i, 0);
	expect_event(ep->send_cq);
	elapsed = test_now() - start;
	for (int i = 0; i < count; i++)
		expect_ok(ep->send_cq, i);
	return elapsed;
}

/* A busy machine can make any round slow, but no round can beat a timer. */
static void expect_prompt_event(struct endpoint *ep, int count)
{
	double deadline = test_now() + WAIT_SECONDS;

	while (time_to_event(ep, count) >= LONGEST_PERIOD)
		ASSERT(test_now() < deadline);
}

TEST(moderation_holds_an_event_until_the_count_or_the_period)
{
	struct endpoint *ep;

	moderate_new_cqs(4, LONGEST_PERIOD_US);
	ep = new_loop();

	ASSERT(time_to_event(ep, 1) >= LONGEST_PERIOD);
	expect_prompt_event(ep, 4);
	ASSERT(time_to_event(ep, 3) >= LONGEST_PERIOD);
}

TEST(moderation_without_a_count_goes_by_the_period)
{
	moderate_new_cqs(0, LONGEST_PERIOD_US);
	ASSERT(time_to_event(new_loop(), 20) >= LONGEST_PERIOD);
}

TEST(moderation_without_a_period_is_off)
{
	moderate_new_cqs(100, 0);
	expect_prompt_event(new_loop(), 1);
}

TEST(moderation_leaves_older_cqs_alone)
{
	struct endpoint *ep = new_loop();

	moderate_new_cqs(100, LONGEST_PERIOD_US);
	expect_prompt_event(ep, 1);
}

TEST(moderation_does_not_delay_the_cqe)
{
	double deadline = test_now() + WAIT_SECONDS, start, elapsed;
	struct endpoint *ep;

	moderate_new_cqs(0, LONGEST_PERIOD_US);
	ep = new_loop();
	do {
		ASSERT(test_now() < deadline);
		arm(ep->send_cq);
		start = test_now();
		expect_idle(ep);
		elapsed = test_now() - start;
		/* The event follows although its completion is gone. */
		expect_event(ep->send_cq);
	} while (elapsed >= LONGEST_PERIOD);
}

TEST(moderation_drops_no_event)
{
	moderate_new_cqs(2, 100);
	race_arms_with_messages();
}

TEST(moderation_timer_ends_with_its_cq)
{
	struct endpoint *destroyed, *witness;

	moderate_new_cqs(0, LONGEST_PERIOD_US);
	destroyed = new_loop();
	witness = new_loop();
	arm(destroyed->send_cq);
	expect_idle(destroyed);
	ASSERT_EQ(ibv_destroy_qp(destroyed->qp), 0);
	ASSERT_EQ(ibv_destroy_cq(destroyed->send_cq), 0);

	/* A timer left behind would expire before this one does. */
	ASSERT(time_to_event(witness, 1) >= LONGEST_PERIOD);
}
