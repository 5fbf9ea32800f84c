// SPDX-License-Identifier: GPL-2.0
/* Queues that threads share, or a process and its child. */
#include <sys/wait.h>

#include "observe.h"

static atomic_bool is_over;

static void *poll_until_it_is_over(void *cq)
{
	struct ibv_wc wc[4];

	while (!is_over)
		ASSERT_GE(ibv_poll_cq(cq, ARRAY_SIZE(wc), wc), 0);
	return NULL;
}

TEST(qps_come_and_go_while_another_thread_polls_their_cq)
{
	struct ibv_cq *cq = new_cq(1023);
	pthread_t poller = start_thread(poll_until_it_is_over, cq);
	struct ibv_send_wr *list = NULL;

	for (int round = 0; round < 100; round++) {
		struct endpoint *ep = new_loop(.send_cq = cq, .recv_cq = cq);

		for (int i = 0; !round && i < 31; i++) {
			struct ibv_send_wr *wr = new_nop(ep, i);

			wr->next = list;
			list = wr;
		}
		post_wr(ep, list);
		/* The reset must leave all slots free, whatever the poller was retiring. */
		restart_in(ep, IBV_QPS_RTS);
		post_wr(ep, list);
		ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
	}
	is_over = true;
	join_thread(poller);
	expect_no_async();
}

#define POSTS 2000

static int try_add(struct endpoint *ep)
{
	return try_post(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8, IBV_SEND_SIGNALED);
}

static void *post_many(void *ep)
{
	for (int i = 0; i < POSTS; i++)
		WAIT_UNTIL(!try_add(ep));
	return NULL;
}

TEST(two_threads_post_to_one_qp_and_each_request_runs_once)
{
	struct endpoint *a = new_pair();
	pthread_t other = start_thread(post_many, a);
	int posted = 0, completed = 0;
	struct waiter waiter = {};
	struct ibv_wc wc;

	while (completed < 2 * POSTS) {
		if (posted < POSTS)
			posted += !try_add(a);
		if (ibv_poll_cq(a->send_cq, 1, &wc)) {
			ASSERT_EQ(wc.status, IBV_WC_SUCCESS);
			completed++;
			waiter = (struct waiter){};
		}
		keep_waiting(HERE, "a completion", &waiter);
	}
	join_thread(other);
	ASSERT_EQ(*(u64 *)a->peer->buf, 2 * POSTS);
}

/* A new CQ gets the lowest free handle. Returns NULL if that was not @handle. */
static struct ibv_cq *new_cq_with_handle(u32 handle)
{
	struct ibv_cq *cq = ibv_create_cq(context(), 1, NULL, NULL, 0);

	ASSERT(cq);
	if (cq->handle == handle)
		return cq;
	if (cq->handle > handle)
		ASSERT_EQ(ibv_destroy_cq(cq), 0);
	return NULL;
}

static void *destroy_cq(void *cq)
{
	ASSERT_EQ(ibv_destroy_cq(cq), 0);
	return NULL;
}

TEST(a_cq_can_be_polled_while_its_destroy_waits_for_an_acknowledgement)
{
	struct endpoint *a = new_loop();
	struct ibv_cq *cq = a->send_cq, *other;
	struct ibv_comp_channel *channel = cq->channel;
	pthread_t destroyer;
	void *unused;

	arm(cq);
	post_nop(a, 1);
	ASSERT_EQ(ibv_get_cq_event(channel, &other, &unused), 0);
	expect_ok(cq, 1);
	ASSERT_EQ(ibv_destroy_qp(a->qp), 0);
	destroyer = start_thread(destroy_cq, cq);

	/* Once the kernel has destroyed it, its handle goes to another. */
	WAIT_UNTIL((other = new_cq_with_handle(cq->handle)));
	post_nop(new_loop(.send_cq = other), 2);

	expect_empty(cq);
	ibv_ack_cq_events(cq, 1);
	join_thread(destroyer);
	expect_ok(other, 2);
}

static void in_child(void (*body)(struct endpoint *ep), struct endpoint *ep)
{
	pid_t child = fork();
	int status;

	ASSERT_GE(child, 0);
	if (!child) {
		body(ep);
		_exit(0);
	}
	ASSERT_EQ(waitpid(child, &status, 0), child);
	ASSERT_EQ(status, 0);
}

static void leave_one_unpolled(struct endpoint *ep)
{
	expect_ok(ep->send_cq, 1);
	expect_idle(ep);
	post_nop(ep, 2);
}

/* The stock provider's doorbell is a write(), which uverbs refuses from a child. */
TEST_NEEDS_LIBRARY(a_child_and_its_parent_take_turns_with_a_qp);
TEST_EACH_TYPE(a_child_and_its_parent_take_turns_with_a_qp)
{
	struct endpoint *a = new_pair(.send_depth = 1);

	post_nop(a, 1);
	in_child(leave_one_unpolled, a);
	ASSERT_EQ(try_post_nop(a, 3, 0), ENOMEM);
	expect_ok(a->send_cq, 2);
	expect_working(a);
}

static pthread_barrier_t barrier;

static void *pause_inside_batches(void *arg)
{
	struct ibv_poll_cq_attr attr = {};
	struct endpoint *ep = arg;
	struct ibv_cq_ex *cq = (struct ibv_cq_ex *)ep->send_cq;

	post_nop(ep, 1);
	WAIT_UNTIL(!ibv_start_poll(cq, &attr));
	ibv_wr_start(ibv_qp_to_qp_ex(ep->qp));
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	ibv_wr_abort(ibv_qp_to_qp_ex(ep->qp));
	ibv_end_poll(cq);
	return NULL;
}

static void use_the_qp(struct endpoint *ep)
{
	expect_idle(ep);
}

TEST_NEEDS_LIBRARY(a_child_does_not_inherit_the_locks_of_other_threads);
TEST(a_child_does_not_inherit_the_locks_of_other_threads)
{
	struct ibv_cq_init_attr_ex init = { .cqe = 7 };
	struct ibv_cq_ex *cq = ibv_create_cq_ex(context(), &init);
	struct endpoint *a = new_loop(.send_cq = ibv_cq_ex_to_cq(cq), .extended = true);
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	thread = start_thread(pause_inside_batches, a);
	pthread_barrier_wait(&barrier);
	in_child(use_the_qp, a);
	pthread_barrier_wait(&barrier);
	join_thread(thread);
	expect_idle(a);
}
