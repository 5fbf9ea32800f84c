// SPDX-License-Identifier: GPL-2.0
/* Who owns a queue slot and a buffer, and what a failure does to the rest: rules 1 to 4. */
#include "observe.h"

#define DEPTH 7

static int try_another(struct endpoint *ep)
{
	return try_post_nop(ep, 99, IBV_SEND_SIGNALED);
}

/* With no timeout, a request whose ACK is lost stays outstanding. */
static struct endpoint *new_pair_without_timeout(u32 send_depth)
{
	struct endpoint *a = new_endpoint(.send_depth = send_depth);

	a->attr.timeout = TIMEOUT_NEVER;
	connect_pair(a, new_endpoint());
	return a;
}

TEST(rule01_data_in_memory_does_not_free_a_slot)
{
	struct endpoint *a = new_pair_without_timeout(DEPTH), *b = a->peer;

	fill(a->buf, DEPTH, 1);
	set("lose_acks", ALL_REPLIES);
	for (int i = 1; i <= DEPTH; i++)
		post(a, IBV_WR_RDMA_WRITE, i, i);
	WAIT_UNTIL(!memcmp(b->buf, a->buf, DEPTH));

	ASSERT_EQ(try_another(a), ENOMEM);
	expect_empty(a->send_cq);

	move_to(a, IBV_QPS_ERR);
	for (int i = 1; i <= DEPTH; i++)
		expect_flushed(a->send_cq, i);
	ASSERT_EQ(try_another(a), 0);
}

TEST_EACH_TYPE(rule01_a_reply_does_not_free_a_slot)
{
	struct endpoint *a = new_pair_without_timeout(1), *b = a->peer;

	post_recv(b, 1, 64);
	if (tested_type() == IBV_QPT_RC) {
		set("lose_acks", 1);
		post(a, IBV_WR_SEND, 2, 64);
	} else {
		/* UC and UD await no ACK, so only being unsignaled keeps the send outstanding. */
		post_unsignaled(a, IBV_WR_SEND, 2, 64);
	}
	expect_ok(b->recv_cq, 1);
	expect_working(b);

	ASSERT_EQ(try_another(a), ENOMEM);
	expect_empty(a->send_cq);
}

static void *send_everything(void *arg)
{
	struct endpoint *ep = arg;

	post(ep, IBV_WR_SEND, 1, ep->size);
	return NULL;
}

TEST_EACH_TYPE(rule01_a_completion_gives_the_buffer_back)
{
	const u32 length = at_most(3 * DOORBELL_BUDGET);
	struct endpoint *a = new_pair(.size = length), *b = a->peer;
	u8 *sent = new_buffer(length);

	for (int round = 0; round < 5; round++) {
		pthread_t poster;

		fill(sent, length, round);
		memcpy(a->buf, sent, length);
		post_recv(b, 2, length);
		/* This thread stays free to act the moment that the completion shows. */
		poster = start_thread(send_everything, a);
		expect_ok(a->send_cq, 1);
		memset(a->buf + length - KIB, 0, KIB);
		join_thread(poster);

		expect_ok(b->recv_cq, 2);
		ASSERT_MEM_EQ(b->buf, sent, length);
	}
}

TEST_EACH_TYPE(rule02_unsignaled_requests_keep_their_slots)
{
	struct endpoint *a = new_pair(.send_depth = DEPTH), *b = a->peer;

	for (int i = 0; i < DEPTH; i++) {
		post_recv(b, i, 8);
		post_unsignaled(a, IBV_WR_SEND, i, 8);
		expect_ok(b->recv_cq, i);
	}
	/* Traffic the other way comes after the last ACK. */
	expect_working(b);

	ASSERT_EQ(try_another(a), ENOMEM);
	expect_empty(a->send_cq);
}

TEST_EACH_TYPE(rule02_a_completion_covers_earlier_requests)
{
	struct endpoint *a = new_pair(.send_depth = DEPTH), *b = a->peer;

	for (int round = 0; round < 5; round++) {
		fill(a->buf, DEPTH * 100, round);
		for (int i = DEPTH; i > 1; i--) {
			post_recv(b, i, i * 100);
			post_unsignaled(a, IBV_WR_SEND, 100 + i, i * 100);
		}
		post_nop(a, round);

		expect_ok(a->send_cq, round);
		ASSERT_MEM_EQ(b->buf, a->buf, DEPTH * 100);
	}
	expect_idle(a);
}

TEST_EACH_TYPE(rule03_a_full_send_queue_refuses_the_rest_of_a_list)
{
	struct endpoint *a = new_pair(.send_depth = DEPTH - 2);
	struct ibv_send_wr *wrs[DEPTH + 2], *bad = NULL;

	ASSERT_EQ(a->cap.max_send_wr, DEPTH);
	for (int i = 0; i < DEPTH + 2; i++) {
		wrs[i] = new_nop(a, i);
		if (i)
			wrs[i - 1]->next = wrs[i];
	}

	ASSERT_EQ(ibv_post_send(a->qp, wrs[0], &bad), ENOMEM);
	ASSERT(bad == wrs[DEPTH]);
	for (int i = 0; i < DEPTH; i++)
		expect_ok(a->send_cq, i);
	expect_idle(a);
}

TEST_EACH_TYPE(rule03_a_full_receive_queue_refuses_the_rest_of_a_list)
{
	struct endpoint *a = new_pair(.recv_depth = DEPTH - 2), *b = a->peer;
	struct ibv_recv_wr wrs[DEPTH + 2], *bad = NULL;
	struct ibv_sge sge = sge_in(b->mr, 0, GRH_SIZE);

	ASSERT_EQ(b->cap.max_recv_wr, DEPTH);
	for (int i = 0; i < DEPTH + 2; i++) {
		wrs[i] = (struct ibv_recv_wr){ .wr_id = i, .sg_list = &sge, .num_sge = 1 };
		if (i)
			wrs[i - 1].next = &wrs[i];
	}

	ASSERT_EQ(ibv_post_recv(b->qp, wrs, &bad), ENOMEM);
	ASSERT(bad == &wrs[DEPTH]);
	for (int i = 0; i < DEPTH; i++) {
		post_unsignaled(a, IBV_WR_SEND, i, 0);
		expect_ok(b->recv_cq, i);
	}
	expect_working(a);
}

TEST_EACH_TYPE(rule03_a_batch_that_does_not_fit_is_dropped_whole)
{
	struct endpoint *a = new_pair(.send_depth = DEPTH - 2, .extended = true), *b = a->peer;
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a->qp);

	fill(a->buf, 8, 1);
	post_recv(b, 1, 8);
	ibv_wr_start(qp);
	for (u32 i = 0; i <= a->cap.max_send_wr; i++) {
		qp->wr_id = i;
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_send(qp);
		if (tested_type() == IBV_QPT_UD)
			ibv_wr_set_ud_addr(qp, ah_of(a), b->qp->qp_num, QKEY);
		ibv_wr_set_sge(qp, a->mr->lkey, (uintptr_t)a->buf, 8);
	}
	ASSERT_EQ(ibv_wr_complete(qp), test_is_stock() ? ENOSPC : ENOMEM);

	expect_idle(a);
	ASSERT(is_zero(b->buf, 8));
}

#define HANDOFFS 1000

static atomic_int handoffs;

/* Whoever sees the completion posts again, while the other is still in its doorbell. */
static void *poll_and_post(void *arg)
{
	struct endpoint *ep = arg;
	struct ibv_wc wc;

	for (;;) {
		WAIT_UNTIL(handoffs >= HANDOFFS || ibv_poll_cq(ep->send_cq, 1, &wc));
		if (handoffs++ >= HANDOFFS)
			return NULL;
		ASSERT_EQ(wc.status, IBV_WC_SUCCESS);
		ASSERT_EQ(try_another(ep), 0);
	}
}

TEST(rule03_a_slot_is_free_by_the_time_its_completion_shows)
{
	struct endpoint *a = new_pair(.send_depth = 1);
	pthread_t other = start_thread(poll_and_post, a);

	ASSERT_EQ(try_another(a), 0);
	poll_and_post(a);
	join_thread(other);
}

TEST_EACH_TYPE(rule04_an_unsignaled_request_that_fails_completes)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_send_wr *good = new_wr(a, IBV_WR_SEND, 1, 64);
	struct ibv_send_wr *bad = new_wr(a, IBV_WR_SEND, 2, 64);

	fill(a->buf, 64, 1);
	bad->sg_list->lkey = BAD_KEY;
	good->send_flags = 0;
	bad->send_flags = 0;
	good->next = bad;
	post_recv(b, 3, 64);
	post_wr(a, good);

	expect_wc(a->send_cq, 2, IBV_WC_LOC_PROT_ERR);
	ASSERT_EQ(state_of(a), send_error_state(a));
	expect_ok(b->recv_cq, 3);
	ASSERT_MEM_EQ(b->buf, a->buf, 64);
	expect_idle(a);
}

TEST_EACH_TYPE(rule04_a_failure_flushes_both_queues_in_order)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_send_wr *first = new_wr(a, IBV_WR_SEND, 0, 8), *last = first;

	fill(a->buf, 8, 1);
	post_recv(b, 1, 8);
	first->sg_list->lkey = BAD_KEY;
	for (int i = 1; i <= DEPTH; i++) {
		post_recv(a, 100 + i, 8);
		last->next = new_wr(a, IBV_WR_SEND, i, 8);
		last = last->next;
		last->send_flags = i % 2 ? IBV_SEND_SIGNALED : 0;
	}
	post_wr(a, first);

	expect_wc(a->send_cq, 0, IBV_WC_LOC_PROT_ERR);
	for (int i = 1; i <= DEPTH; i++)
		ASSERT_EQ(expect_flushed(a->send_cq, i).qp_num, a->qp->qp_num);
	if (tested_type() != IBV_QPT_RC) {
		ASSERT_EQ(state_of(a), IBV_QPS_SQE);
		expect_empty(a->recv_cq);
		move_to(a, IBV_QPS_ERR);
	}
	for (int i = 1; i <= DEPTH; i++)
		ASSERT_EQ(expect_flushed(a->recv_cq, 100 + i).qp_num, a->qp->qp_num);
	expect_idle(a);
	ASSERT(is_zero(b->buf, 8));
}

TEST(rule04_a_local_failure_waits_its_turn)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_send_wr *bad = new_wr(a, IBV_WR_RDMA_WRITE, 2, 8);

	bad->sg_list->lkey = BAD_KEY;
	post(a, IBV_WR_SEND, 1, 8);
	post_wr(a, bad);
	post(a, IBV_WR_RDMA_WRITE, 3, 8);
	post_recv(b, 4, 8);

	expect_ok(a->send_cq, 1);
	expect_wc(a->send_cq, 2, IBV_WC_LOC_PROT_ERR);
	expect_flushed(a->send_cq, 3);
	expect_ok(b->recv_cq, 4);
}

TEST_EACH_TYPE(rule04_requests_posted_after_the_failure_are_flushed)
{
	struct endpoint *a = new_pair(.send_depth = 3, .recv_depth = 3);

	move_to(a, IBV_QPS_ERR);
	for (int i = 0; i < 8; i++) {
		post_unsignaled(a, IBV_WR_SEND, i, 8);
		expect_flushed(a->send_cq, i);
	}
	/* No doorbell tells the device of these. */
	for (int i = 0; i < 8; i++) {
		post_recv(a, i, 8);
		expect_flushed(a->recv_cq, i);
	}
}

TEST_UNRELIABLE(rule04_in_sqe_sends_are_flushed_and_receives_go_on)
{
	struct endpoint *a = new_pair(.send_depth = 3), *b = a->peer;

	post_recv(a, 1, 8);
	post_recv(b, 2, 8);
	fail_a_send(a);
	for (int i = 0; i < 8; i++) {
		post_unsignaled(a, IBV_WR_SEND, i, 8);
		expect_flushed(a->send_cq, i);
	}

	/* Receives from before the failure, and from after it. */
	post_unsignaled(b, IBV_WR_SEND, 3, 8);
	expect_ok(a->recv_cq, 1);
	expect_working(b);
	ASSERT_EQ(state_of(a), IBV_QPS_SQE);
	expect_empty(b->recv_cq);
	expect_no_async();
}

TEST_UNRELIABLE(rule04_a_qp_in_sqe_works_again_in_rts)
{
	struct endpoint *a = new_pair(.send_depth = 3), *b = a->peer;

	for (int round = 0; round < 4; round++) {
		post_recv(b, 1, 8);
		fail_a_send(a);
		post(a, IBV_WR_SEND, 2, 8);
		expect_flushed(a->send_cq, 2);
		move_to(a, IBV_QPS_RTS);

		/* Every slot is free, and what was flushed does not run after all. */
		ASSERT_EQ(try_post_nop(a, 3, 0), 0);
		ASSERT_EQ(try_post_nop(a, 4, 0), 0);
		post(a, IBV_WR_SEND, 5, 5);
		expect_ok(a->send_cq, 5);
		ASSERT_EQ(expect_ok(b->recv_cq, 1).byte_len, header_size(b) + 5);
		expect_working(a);
	}
}
