// SPDX-License-Identifier: GPL-2.0
/* When a slot comes back, and what becomes of the completions of a QP that goes: rules 3 and 19. */
#include "observe.h"
#include "srq_fixture.h"

#define DEPTH 7

static int try_signaled_nop(struct endpoint *ep, u64 id)
{
	return try_post_nop(ep, id, IBV_SEND_SIGNALED);
}

static void await_cqes(u64 since, u64 count)
{
	WAIT_UNTIL(counter("cqes") == since + count);
}

TEST_NEEDS_LIBRARY(rule03_send_slots_come_back_at_poll);
TEST_EACH_TYPE(rule03_send_slots_come_back_at_poll)
{
	struct endpoint *a = new_pair(.send_depth = DEPTH);
	u64 cqes = counter("cqes");

	for (int i = 0; i < DEPTH; i++)
		post_nop(a, i);
	await_cqes(cqes, DEPTH);
	for (int i = 0; i < 3 * DEPTH; i++) {
		ASSERT_EQ(try_signaled_nop(a, 99), ENOMEM);
		expect_ok(a->send_cq, i);
		post_nop(a, DEPTH + i);
	}
}

static void expect_receive_slots_at_poll(struct endpoint *a)
{
	struct endpoint *b = a->peer;

	for (int i = 0; i < DEPTH; i++)
		post_recv(b, i, 8);
	for (int i = 0; i < 3 * DEPTH; i++) {
		post(a, IBV_WR_SEND, i, 8);
		expect_ok(a->send_cq, i);
		ASSERT_EQ(try_post_recv(b, 99, 8), ENOMEM);
		expect_ok(b->recv_cq, i);
		post_recv(b, DEPTH + i, 8);
	}
}

TEST_NEEDS_LIBRARY(rule03_receive_slots_come_back_at_poll);
TEST_EACH_TYPE(rule03_receive_slots_come_back_at_poll)
{
	expect_receive_slots_at_poll(new_pair(.recv_depth = DEPTH));
	expect_receive_slots_at_poll(new_sender_to(new_srq(DEPTH, 1)));
}

TEST_NEEDS_LIBRARY(rule03_a_resized_srq_remembers_what_is_unpolled);
TEST(rule03_a_resized_srq_remembers_what_is_unpolled)
{
	struct ibv_srq *srq = new_srq(DEPTH, 1);
	struct endpoint *a = new_sender_to(srq);

	fill_srq(srq, 0, DEPTH);
	expect_taken(a, 0, 2);
	post(a, IBV_WR_SEND, 1, 8);
	expect_ok(a->send_cq, 1);

	ASSERT_EQ(try_resize_srq(srq, 15), 0);
	fill_srq(srq, DEPTH, 15 - (DEPTH - 2));
	ASSERT_EQ(try_fill_srq(srq, 99, 1), ENOMEM);
	expect_ok(a->peer->recv_cq, 2);
	fill_srq(srq, 99, 1);
	ASSERT_EQ(try_fill_srq(srq, 99, 1), ENOMEM);
}

/* With the stock provider the posts go further, and it is the device that waits. */
TEST_EACH_TYPE(rule03_posting_until_enomem_does_not_overrun_a_cq_as_deep_as_its_queue)
{
	struct endpoint *a = new_loop(.send_depth = DEPTH, .send_cq = new_cq(DEPTH));
	u64 posted = 0, polled = 0;

	for (int round = 0; round < 5; round++) {
		while (!try_signaled_nop(a, posted))
			posted++;
		while (polled < posted)
			expect_ok(a->send_cq, polled++);
	}
	ASSERT_GE(posted, 5 * DEPTH);
	expect_no_async();
}

TEST(rule03_queues_of_a_power_of_two_do_not_outgrow_the_cq_that_they_share)
{
	struct ibv_cq *cq = new_cq(3 * 16);
	u64 posted = 0;

	for (int i = 0; i < 3; i++) {
		struct endpoint *ep = new_loop(.send_depth = 16, .send_cq = cq);

		ASSERT_EQ(ep->cap.max_send_wr, 16);
		while (!try_signaled_nop(ep, 0))
			posted++;
	}
	while (posted--)
		expect_ok(cq, 0);
	expect_no_async();
}

#define HANDOFFS 5000

static atomic_int completions;

static void *poll_all(void *cq)
{
	for (; completions < HANDOFFS; completions++)
		expect_ok(cq, completions);
	return NULL;
}

TEST_NEEDS_LIBRARY(rule03_a_thread_that_takes_each_slot_at_once_overruns_no_cq);
TEST(rule03_a_thread_that_takes_each_slot_at_once_overruns_no_cq)
{
	struct endpoint *a = new_loop(.send_depth = 31, .send_cq = new_cq(31));
	pthread_t poller = start_thread(poll_all, a->send_cq);

	for (int i = 0; i < HANDOFFS; i++)
		WAIT_UNTIL(!try_signaled_nop(a, i));
	join_thread(poller);
	expect_no_async();
}

TEST_NEEDS_LIBRARY(rule03_a_request_that_is_too_large_for_its_slot_is_refused);
TEST(rule03_a_request_that_is_too_large_for_its_slot_is_refused)
{
	struct endpoint *a = new_pair(.extended = true, .inline_size = 16);
	struct endpoint *shared = new_sender_to(new_srq(DEPTH, 1))->peer;
	struct ibv_send_wr *wr = new_wr(a, IBV_WR_RDMA_WRITE, 1, a->cap.max_inline_data + 1), *bad;
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a->qp);

	wr->send_flags |= IBV_SEND_INLINE;
	ASSERT_EQ(ibv_post_send(a->qp, wr, &bad), ENOMEM);
	ASSERT(bad == wr);
	wr->sg_list->length = 1;
	wr->num_sge = a->cap.max_send_sge + 1;
	ASSERT_EQ(try_post_wr(a, wr), ENOMEM);
	wr->send_flags = 0;
	ASSERT_EQ(try_post_wr(a, wr), ENOMEM);
	ASSERT_EQ(try_post_recv_list(a, 1, wr->sg_list, a->cap.max_recv_sge + 1), EINVAL);
	ASSERT_EQ(try_post_recv_list(shared, 1, wr->sg_list, MAX_SGE), EINVAL);

	for (int is_inline = 0; is_inline < 2; is_inline++) {
		ibv_wr_start(qp);
		ibv_wr_send(qp);
		if (is_inline)
			ibv_wr_set_inline_data(qp, a->buf, a->cap.max_inline_data + 1);
		else
			ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
		ASSERT_EQ(ibv_wr_complete(qp), ENOMEM);
	}
	expect_idle(a);
}

TEST_NEEDS_STOCK(a_stock_receiver_that_reposts_early_overruns_no_cq);
TEST_EACH_TYPE(a_stock_receiver_that_reposts_early_overruns_no_cq)
{
	struct endpoint *a = new_endpoint();
	struct endpoint *b = new_endpoint(.recv_depth = DEPTH, .recv_cq = new_cq(DEPTH));
	u64 rnr_retries = counter("rnr_retries");

	connect_pair(a, b);
	for (int i = 0; i <= DEPTH; i++) {
		post_recv(b, i, 8);
		if (i == DEPTH)
			watch_drops();
		post(a, IBV_WR_SEND, i, 8);
		if (i < DEPTH || tested_type() != IBV_QPT_RC)
			expect_ok(a->send_cq, i);
	}
	if (tested_type() == IBV_QPT_RC)
		WAIT_UNTIL(counter("rnr_retries") > rnr_retries);
	else
		expect_drops("dropped_no_receive", 1);

	for (int i = 0; i < DEPTH; i++)
		expect_ok(b->recv_cq, i);
	if (tested_type() != IBV_QPT_RC)
		post(a, IBV_WR_SEND, DEPTH, 8);
	expect_ok(b->recv_cq, DEPTH);
	expect_no_async();
}

static void stop_qp(struct endpoint *ep, bool destroy)
{
	if (destroy)
		ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
	else
		move_to(ep, IBV_QPS_RESET);
}

TEST_NEEDS_LIBRARY(rule19_a_qp_takes_its_completions_with_it_and_no_others);
TEST_EACH_TYPE(rule19_a_qp_takes_its_completions_with_it_and_no_others)
{
	struct ibv_cq *sends = new_cq(15), *receives = new_cq(15);
	struct endpoint *stays = new_loop(.send_cq = sends, .recv_cq = receives);

	/* Enough to cross the end of the rings. */
	for (int round = 0; round < 6; round++) {
		struct endpoint *goes = new_loop(.send_cq = sends, .recv_cq = receives);
		u64 cqes = counter("cqes");

		for (int i = 0; i < 7; i++) {
			post_recv(i % 2 ? stays : goes, i, 8);
			post(i % 2 ? stays : goes, IBV_WR_SEND, i, 8);
		}
		await_cqes(cqes, 14);
		stop_qp(goes, round % 2);
		for (int i = 1; i < 7; i += 2) {
			expect_ok(sends, i);
			expect_ok(receives, i);
		}
		expect_empty(sends);
		expect_empty(receives);
	}
}

TEST_NEEDS_LIBRARY(rule19_a_qp_gives_back_the_slots_that_it_held_in_an_srq);
TEST(rule19_a_qp_gives_back_the_slots_that_it_held_in_an_srq)
{
	for (int destroy = 0; destroy < 2; destroy++) {
		struct ibv_srq *srq = new_srq(DEPTH, 1);
		struct endpoint *a = new_sender_to(srq);

		fill_srq(srq, 0, DEPTH);
		for (int i = 0; i < 3; i++) {
			post(a, IBV_WR_SEND, i, 8);
			expect_ok(a->send_cq, i);
		}
		ASSERT_EQ(try_fill_srq(srq, 99, 1), ENOMEM);

		stop_qp(a->peer, destroy);
		expect_empty(a->peer->recv_cq);
		fill_srq(srq, DEPTH, 3);
		ASSERT_EQ(try_fill_srq(srq, 99, 1), ENOMEM);
		expect_taken(new_sender_to(srq), 3, DEPTH);
	}
}

TEST_NEEDS_LIBRARY(rule19_a_destroy_that_is_refused_takes_nothing);
TEST_UD(rule19_a_destroy_that_is_refused_takes_nothing)
{
	union ibv_gid mgid = { .raw = { 0xff, 0x0e, [15] = 1 } };
	struct endpoint *a = new_loop(.send_depth = 1);

	ASSERT_EQ(ibv_attach_mcast(a->qp, &mgid, 0), 0);
	post_nop(a, 1);
	ASSERT_EQ(ibv_destroy_qp(a->qp), EBUSY);
	ASSERT_EQ(try_signaled_nop(a, 2), ENOMEM);
	expect_ok(a->send_cq, 1);
	expect_idle(a);
}

TEST_NEEDS_LIBRARY(rule19_holds_under_a_check);
TEST(rule19_holds_under_a_check)
{
	start_check(1);
	for (int round = 0; round < 4; round++) {
		struct ibv_cq *cq = new_cq(15);
		struct endpoint *goes = new_loop(.send_cq = cq, .recv_cq = cq, .send_depth = DEPTH);
		struct endpoint *stays = new_loop(.send_cq = cq, .send_depth = DEPTH);

		/* After an event, a check holds the CQEs that follow for a while. */
		arm(cq);
		post_nop(goes, 1);
		expect_event(cq);
		post_recv(goes, 2, 8);
		post(goes, IBV_WR_SEND, 3, 8);
		stop_qp(goes, round % 2);
		expect_idle(stays);
		expect_empty(cq);
	}
}

TEST(a_poll_frees_the_slots_of_a_qp_whichever_others_of_its_cq_have_gone)
{
	struct ibv_cq *cq = new_cq(255);
	struct endpoint *eps[21];

	for (u32 i = 0; i < ARRAY_SIZE(eps); i++)
		eps[i] = new_loop(.send_cq = cq, .recv_cq = cq, .send_depth = 1, .recv_depth = 1);
	/* Eight and the size have no common factor, so this takes each QP once. */
	for (u32 i = 0; i < ARRAY_SIZE(eps); i++) {
		u32 victim = i * 8 % ARRAY_SIZE(eps);

		ASSERT_EQ(ibv_destroy_qp(eps[victim]->qp), 0);
		eps[victim] = NULL;
		for (u32 j = 0; j < ARRAY_SIZE(eps); j++) {
			if (!eps[j])
				continue;
			post_nop(eps[j], j);
			expect_ok(cq, j);
		}
	}
}
