// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues. Resizing is in resize.c. */
#include "observe.h"
#include "srq_fixture.h"

#define LAST_WQE IBV_EVENT_QP_LAST_WQE_REACHED
#define LIMIT_REACHED IBV_EVENT_SRQ_LIMIT_REACHED

static struct endpoint *new_typed_sender(enum ibv_qp_type type, struct ibv_srq *srq)
{
	struct endpoint *sender = new_endpoint(.type = type);

	connect_pair(sender, new_endpoint(.type = type, .srq = srq));
	return sender;
}

TEST(srq_gives_its_oldest_receive_to_a_qp_of_any_type)
{
	struct ibv_srq *srq = new_srq(7, 1);
	struct endpoint *senders[] = {
		new_typed_sender(IBV_QPT_RC, srq), new_typed_sender(IBV_QPT_RC, srq),
		new_typed_sender(IBV_QPT_UC, srq), new_typed_sender(IBV_QPT_UD, srq),
	};
	u32 seed = 1;

	fill_srq(srq, 0, 6);
	for (u32 id = 0; id < 50; id++) {
		fill_srq(srq, id + 6, 1);
		expect_taken(senders[next_random(&seed) % ARRAY_SIZE(senders)], id, 1);
	}
	expect_no_async();
}

TEST_EACH_TYPE(srq_receives_are_taken_by_the_operations_that_need_one)
{
	struct ibv_srq *srq = new_srq(7, 1);
	struct endpoint *a = new_sender_to(srq);
	u32 id = 0;

	fill_srq(srq, 0, 7);
	for_each_operation(op) {
		test_case("%s", op->name);
		post(a, op->opcode, 1, 8);
		expect_ok(a->send_cq, 1);
		if (op->takes_receive) {
			struct ibv_wc wc = expect_ok(a->peer->recv_cq, id++);

			ASSERT_EQ(!!(wc.wc_flags & IBV_WC_WITH_IMM), op->immediate);
		}
	}
	expect_taken(a, id, 1);
}

static atomic_int ready;

static void start_together(void)
{
	ready++;
	WAIT_UNTIL(ready == 2);
}

static void *run_second_sender(void *sender)
{
	start_together();
	fill_srq_and_send(sender, SRQ_IDS / 2, SRQ_IDS / 2);
	return NULL;
}

TEST_EACH_TYPE(srq_gives_each_receive_to_one_of_two_racing_qps)
{
	struct ibv_srq *srq = new_srq(63, 1);
	struct endpoint *first = new_sender_to(srq), *second = new_sender_to(srq);
	pthread_t thread = start_thread(run_second_sender, second);

	start_together();
	fill_srq_and_send(first, 0, SRQ_IDS / 2);
	join_thread(thread);

	expect_each_taken_once(SRQ_IDS);
	expect_empty(first->peer->recv_cq);
	expect_empty(second->peer->recv_cq);
}

TEST(srq_is_full_at_exactly_the_depth_that_it_reports)
{
	static const u32 asked[] = { 1, 2, 7, 8, 100 }, given[] = { 1, 2, 7, 8, 127 };

	for (size_t i = 0; i < ARRAY_SIZE(asked); i++) {
		struct ibv_srq_init_attr init = { .attr = { .max_wr = asked[i], .max_sge = 3 } };
		struct ibv_srq *srq = ibv_create_srq(default_pd(), &init);
		const u32 depth = given[i];

		test_case("asked for %u", asked[i]);
		ASSERT(srq);
		ASSERT_EQ(init.attr.max_wr, depth);
		ASSERT_GE(init.attr.max_sge, 3);
		ASSERT_EQ(query_srq(srq).max_wr, depth);
		ASSERT_EQ(query_srq(srq).max_sge, init.attr.max_sge);
		ASSERT_EQ(query_srq(srq).srq_limit, 0);

		fill_srq(srq, 0, depth);
		ASSERT_EQ(try_fill_srq(srq, depth, 1), ENOMEM);
		expect_taken(new_sender_to(srq), 0, 1);
		fill_srq(srq, depth, 1);
		ASSERT_EQ(try_fill_srq(srq, depth + 1, 1), ENOMEM);
	}
}

TEST(srq_that_is_empty_makes_an_rc_sender_wait)
{
	struct ibv_srq *srq = new_srq(7, 1);
	struct endpoint *a = new_sender_to(srq), *impatient = new_sender_to(srq);
	u64 retries = counter("rnr_retries");

	post(a, IBV_WR_SEND, 1, 8);
	WAIT_UNTIL(counter("rnr_retries") > retries);
	expect_empty(a->send_cq);

	impatient->attr.rnr_retry = 1;
	connect_pair(impatient, impatient->peer);
	post(impatient, IBV_WR_SEND, 2, 8);
	expect_wc(impatient->send_cq, 2, IBV_WC_RNR_RETRY_EXC_ERR);
	ASSERT_EQ(state_of(impatient->peer), IBV_QPS_RTS);

	fill_srq(srq, 5, 1);
	expect_ok(a->peer->recv_cq, 5);
	expect_ok(a->send_cq, 1);
	expect_no_async();
}

TEST_UNRELIABLE(srq_that_is_empty_drops_the_message)
{
	struct ibv_srq *srq = new_srq(7, 1);
	struct endpoint *a = new_sender_to(srq);
	u64 dropped = counter("dropped_no_receive");

	post(a, IBV_WR_SEND, 1, 8);
	expect_ok(a->send_cq, 1);
	WAIT_UNTIL(counter("dropped_no_receive") == dropped + 1);

	fill_srq(srq, 0, 1);
	expect_taken(a, 0, 1);
}

TEST_EACH_TYPE(srq_limit_fires_once_for_each_time_that_it_is_set)
{
	struct ibv_srq *srq = new_srq(15, 1);
	struct endpoint *a = new_sender_to(srq);

	fill_srq(srq, 0, 10);
	ASSERT_EQ(try_limit_srq(srq, 8), 0);
	expect_taken(a, 0, 2);
	expect_no_async();
	ASSERT_EQ(query_srq(srq).srq_limit, 8);

	expect_taken(a, 2, 1);
	expect_async(LIMIT_REACHED, srq);
	ASSERT_EQ(query_srq(srq).srq_limit, 0);

	/* Falling further, or crossing the old limit again, raises no event. */
	expect_taken(a, 3, 1);
	fill_srq(srq, 10, 2);
	expect_taken(a, 4, 6);
	expect_no_async();

	ASSERT_EQ(try_limit_srq(srq, 1), 0);
	expect_taken(a, 10, 1);
	expect_no_async();
	expect_taken(a, 11, 1);
	expect_async(LIMIT_REACHED, srq);
	expect_no_async();
}

TEST(srq_limit_counts_the_receives_posted_since_the_last_message)
{
	struct ibv_srq *srq = new_srq(15, 1);
	struct endpoint *a = new_sender_to(srq);

	fill_srq(srq, 0, 5);
	ASSERT_EQ(try_limit_srq(srq, 4), 0);
	for (u32 id = 0; id < 20; id++) {
		expect_taken(a, id, 1);
		fill_srq(srq, id + 5, 1);
	}
	expect_no_async();
	ASSERT_EQ(query_srq(srq).srq_limit, 4);
}

TEST(srq_limit_above_the_posted_count_waits_for_a_message)
{
	struct ibv_srq *srq = new_srq(15, 1);
	struct endpoint *a = new_sender_to(srq);

	fill_srq(srq, 0, 3);
	ASSERT_EQ(try_limit_srq(srq, 15), 0);
	ASSERT_EQ(try_limit_srq(srq, 16), EINVAL);
	ASSERT_EQ(query_srq(srq).srq_limit, 15);
	expect_no_async();
	expect_taken(a, 0, 1);
	expect_async(LIMIT_REACHED, srq);

	/* A limit of 0 takes an earlier one back. */
	ASSERT_EQ(try_limit_srq(srq, 15), 0);
	ASSERT_EQ(try_limit_srq(srq, 0), 0);
	expect_taken(a, 1, 2);
	expect_no_async();
}

TEST_EACH_TYPE(srq_keeps_its_receives_when_a_qp_is_moved_to_error)
{
	struct ibv_srq *srq = new_srq(7, 1);
	struct endpoint *a = new_sender_to(srq), *b = a->peer, *other = new_sender_to(srq);

	fill_srq(srq, 0, 7);
	for (u32 id = 0; id < 4; id += 2) {
		expect_taken(a, id, 1);
		move_to(b, IBV_QPS_ERR);
		expect_async(LAST_WQE, b->qp);
		move_to(b, IBV_QPS_ERR);
		expect_no_async();

		expect_taken(other, id + 1, 1);
		expect_empty(b->recv_cq);
		connect_pair(a, b);
	}

	/* A QP with receives of its own has no such event. */
	move_to(a, IBV_QPS_ERR);
	expect_no_async();
}

TEST_EACH_TYPE(srq_loses_only_the_receive_that_fails)
{
	struct ibv_srq *srq = new_srq(7, 1);
	struct endpoint *a = new_sender_to(srq), *b = a->peer, *other = new_sender_to(srq);

	for (int too_short = 0; too_short < 2; too_short++) {
		struct ibv_sge sge = sge_in(b->mr, 0, too_short ? 50 : 200);
		struct ibv_wc wc;

		test_case(too_short ? "too short" : "bad key");
		if (!too_short)
			sge.lkey = BAD_KEY;
		post_recv_list(b, 9, &sge, 1);
		fill_srq(srq, 0, 2);
		post(a, IBV_WR_SEND, 1, 100);

		wc = expect_wc(b->recv_cq, 9, too_short ? IBV_WC_LOC_LEN_ERR : IBV_WC_LOC_PROT_ERR);
		ASSERT_EQ(wc.qp_num, b->qp->qp_num);
		expect_async(LAST_WQE, b->qp);
		ASSERT_EQ(state_of(b), IBV_QPS_ERR);
		expect_no_async();
		expect_taken(other, 0, 2);
		expect_empty(b->recv_cq);

		await_wc(a->send_cq);
		connect_pair(a, b);
	}
}

TEST_EACH_TYPE(srq_last_wqe_follows_a_send_error_only_if_that_ends_the_qp)
{
	struct ibv_srq *srq = new_srq(7, 1);
	struct endpoint *a = new_sender_to(srq), *b = a->peer;
	struct ibv_send_wr *wr = new_wr(b, IBV_WR_SEND, 1, 8);

	fill_srq(srq, 0, 2);
	wr->sg_list->lkey = BAD_KEY;
	post_wr(b, wr);
	expect_wc(b->send_cq, 1, IBV_WC_LOC_PROT_ERR);

	if (send_error_state(b) == IBV_QPS_ERR) {
		expect_async(LAST_WQE, b->qp);
		expect_empty(b->recv_cq);
		connect_pair(a, b);
	}
	expect_no_async();
	expect_taken(a, 0, 2);
}

/* Stop a long message half-way, in receive 0. False if it was too quick for that. */
static bool interrupt_message(struct endpoint *a)
{
	struct ibv_send_wr *wr = new_wr(a, IBV_WR_SEND, 1, 0);
	struct endpoint *b = a->peer;
	struct ibv_sge scatter[MAX_SGE];
	struct ibv_wc wc;

	for (; wr->num_sge < MAX_SGE; wr->num_sge++) {
		wr->sg_list[wr->num_sge] = sge_in(a->mr, 0, a->size);
		scatter[wr->num_sge] = sge_in(b->mr, 0, b->size);
	}
	connect_pair(a, b);
	a->buf[0] = 1;
	b->buf[0] = 0;
	wr->send_flags = 0;
	post_recv_list(b, 0, scatter, MAX_SGE);
	post_wr(a, wr);
	WAIT_UNTIL(__atomic_load_n(b->buf, __ATOMIC_RELAXED));
	move_to(a, IBV_QPS_RESET);
	return !ibv_poll_cq(b->recv_cq, 1, &wc);
}

static struct endpoint *new_interrupted_receiver(struct ibv_srq *srq)
{
	struct endpoint *a = new_endpoint(.size = 2 * MIB, .sges = MAX_SGE);

	set_peers(a, new_endpoint(.size = a->size, .srq = srq));
	WAIT_UNTIL(interrupt_message(a));
	return a->peer;
}

TEST_CONNECTED(srq_receive_that_a_qp_has_begun_is_its_own_to_flush)
{
	struct ibv_srq *srq = new_srq(3, MAX_SGE);
	struct endpoint *b = new_interrupted_receiver(srq), *other = new_sender_to(srq);

	/* The begun receive keeps a slot, while later ones pass it and the ring is replaced. */
	for (int round = 0; round < 3; round++) {
		fill_srq(srq, 1, 2);
		ASSERT_EQ(try_fill_srq(srq, 3, 1), ENOMEM);
		expect_taken(other, 1, 2);
	}
	fill_srq(srq, 2, 2);
	ASSERT_EQ(try_resize_srq(srq, 7), 0);

	move_to(b, IBV_QPS_ERR);
	expect_async(LAST_WQE, b->qp);
	expect_flushed(b->recv_cq, 0);
	expect_taken(other, 2, 2);
	expect_empty(b->recv_cq);
	expect_no_async();
}

TEST(srq_gets_back_the_slot_of_a_receive_that_will_never_complete)
{
	struct ibv_srq *srq = new_srq(3, MAX_SGE);
	struct endpoint *reset = new_interrupted_receiver(srq);
	struct endpoint *destroyed = new_interrupted_receiver(srq);

	move_to(reset, IBV_QPS_RESET);
	ASSERT_EQ(ibv_destroy_qp(destroyed->qp), 0);
	fill_srq(srq, 1, 3);
	ASSERT_EQ(try_fill_srq(srq, 4, 1), ENOMEM);
	expect_taken(new_sender_to(srq), 1, 3);
	expect_empty(reset->recv_cq);
	expect_empty(destroyed->recv_cq);
}

TEST(srq_outlives_its_qps_and_is_busy_until_the_last_has_gone)
{
	struct ibv_srq *srq = new_srq(7, 1);
	struct endpoint *a = new_sender_to(srq), *other = new_sender_to(srq);

	fill_srq(srq, 0, 7);
	ASSERT_EQ(ibv_destroy_srq(srq), EBUSY);
	expect_taken(a, 0, 1);
	connect_pair(a, a->peer);
	expect_taken(a, 1, 1);

	ASSERT_EQ(ibv_destroy_qp(a->peer->qp), 0);
	ASSERT_EQ(ibv_destroy_srq(srq), EBUSY);
	expect_taken(other, 2, 1);
	expect_no_async();

	/* With receives in it, and an event that nobody has read. */
	ASSERT_EQ(try_limit_srq(srq, 7), 0);
	expect_taken(other, 3, 1);
	ASSERT_EQ(ibv_destroy_qp(other->peer->qp), 0);
	ASSERT_EQ(ibv_destroy_srq(srq), 0);
	expect_no_async();
	expect_empty(other->peer->recv_cq);
}

TEST(srq_makes_a_qps_own_receive_limits_irrelevant)
{
	struct ibv_srq *srq = new_srq(7, 1);
	struct ibv_cq *cq = new_cq(7);
	struct endpoint *ep = new_loop(.srq = srq, .recv_cq = cq, .recv_depth = 1 << 30);

	ASSERT_EQ(query_qp(ep).cap.max_recv_wr, 0);
	expect_working(ep);
}

TEST_EACH_TYPE(srq_with_an_impossible_producer_index_fails_the_qps_that_need_it)
{
	struct ibv_srq *srq = new_srq(7, 1);
	struct endpoint *senders[] = { new_sender_to(srq), new_sender_to(srq) };
	struct rxe_queue_buf *ring = find_ring(7);
	struct endpoint *bystander = new_sender_to(new_srq(3, 1));

	fill_srq(srq, 0, 2);
	expect_taken(senders[0], 0, 2);
	ring->producer_index = 7 + 4;

	for (size_t i = 0; i < ARRAY_SIZE(senders); i++) {
		struct endpoint *b = senders[i]->peer;

		ASSERT_EQ(state_of(b), IBV_QPS_RTS);
		post(senders[i], IBV_WR_SEND, 1, 8);
		if (!i)
			expect_async(IBV_EVENT_SRQ_ERR, srq);
		expect_async(IBV_EVENT_QP_FATAL, b->qp);
		expect_async(LAST_WQE, b->qp);
		expect_no_async();
		ASSERT_EQ(state_of(b), IBV_QPS_ERR);
		expect_empty(b->recv_cq);
		ASSERT_EQ(ibv_destroy_qp(b->qp), 0);
	}
	ASSERT_EQ(ibv_destroy_srq(srq), 0);
	expect_working(bystander);
}
