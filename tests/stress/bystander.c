// SPDX-License-Identifier: GPL-2.0
#include <poll.h>

#include "stress.h"

#define MAX_VECTORS 4
#define USED (12 * KIB)

static struct {
	atomic_ulong rounds;
	atomic_bool stop;
} *shared;
static pid_t bystander;

/* Each completion is waited for, so a lost event ends the test. */
static void complete(struct endpoint *ep, enum ibv_wr_opcode opcode, u32 length)
{
	arm(ep->send_cq);
	post(ep, opcode, 1, length);
	expect_event(ep->send_cq);
	expect_ok(ep->send_cq, 1);
}

static void move(struct endpoint *ep, enum ibv_wr_opcode opcode, u32 longest, u32 seed)
{
	static u8 expected[USED];
	struct endpoint *from = opcode == IBV_WR_RDMA_READ ? ep->peer : ep;
	u32 length = 1 + next_random(&seed) % longest;

	fill(expected, length, seed);
	memcpy(from->buf, expected, length);
	if (opcode == IBV_WR_SEND)
		post_recv(ep->peer, 2, length);
	complete(ep, opcode, length);
	if (opcode == IBV_WR_SEND)
		ASSERT_EQ(expect_ok(ep->peer->recv_cq, 2).byte_len, header_size(ep) + length);
	ASSERT_MEM_EQ(from->buf, expected, length);
	ASSERT_MEM_EQ(from->peer->buf, expected, length);
	ASSERT(is_zero(ep->buf + USED, ep->size - USED));
	ASSERT(is_zero(ep->peer->buf + USED, ep->size - USED));
}

static void run_bystander(void)
{
	struct endpoint *rc[MAX_VECTORS], *ud;
	int vectors;
	u32 seed = 0;

	become_nobody();
	vectors = context()->num_comp_vectors < MAX_VECTORS ? context()->num_comp_vectors :
							      MAX_VECTORS;
	for (int i = 0; i < vectors; i++)
		rc[i] = new_pair(.send_cq = new_cq_on_vector(63, i));
	ud = new_pair(.type = IBV_QPT_UD);

	while (!shared->stop) {
		for (int i = 0; i < vectors; i++) {
			move(rc[i], IBV_WR_SEND, USED, ++seed);
			move(rc[i], IBV_WR_RDMA_WRITE, USED, ++seed);
			move(rc[i], IBV_WR_RDMA_READ, USED, ++seed);
		}
		/* A lost datagram is not sent again. */
		if (!getenv("LOSSY"))
			move(ud, IBV_WR_SEND, KIB, ++seed);
		shared->rounds++;
	}
	expect_no_async();
}

void start_bystander(void)
{
	shared = new_shared(sizeof(*shared));
	bystander = start_process(run_bystander);
	await_bystander();
}

void await_bystander(void)
{
	unsigned long target = shared->rounds + 2;
	double deadline = test_now() + 2 * WAIT_SECONDS;

	while (shared->rounds < target) {
		if (test_now() > deadline)
			FAIL("the bystander stands still after %lu rounds", shared->rounds);
		poll(NULL, 0, 5);
	}
}

void stop_bystander(void)
{
	await_bystander();
	shared->stop = true;
	join_process(bystander);
	test_note("the bystander checked %lu rounds", shared->rounds);
}
