// SPDX-License-Identifier: GPL-2.0
/* More doorbells than a PCI function's ring has records, while vhcad is stopped. */
#include <stdio.h>

#include "observe.h"

#define RECORDS 16384
#define POSTS (RECORDS + 100)

/* Asks tests/runner/pci.sh to signal vhcad. It answers with an empty line. */
static void signal_daemon(const char *name)
{
	printf("signal %s\n", name);
	fflush(stdout);
	ASSERT_EQ(getchar(), '\n');
}

static void fill_ring(void)
{
	struct endpoint *filler = new_pair(.send_depth = POSTS + 1), *late = new_pair();

	fill(late->buf, KIB, 1);
	post_recv(late->peer, 1, KIB);

	signal_daemon("STOP");
	for (int i = 0; i < POSTS; i++)
		post_unsignaled(filler, IBV_WR_RDMA_WRITE, i, 8);
	post(filler, IBV_WR_RDMA_WRITE, POSTS, 8);
	arm(late->peer->recv_cq);
	post(late, IBV_WR_SEND, 2, KIB);
	signal_daemon("CONT");

	expect_event(late->peer->recv_cq);
	expect_ok(late->peer->recv_cq, 1);
	ASSERT_MEM_EQ(late->peer->buf, late->buf, KIB);
	expect_ok(late->send_cq, 2);
	expect_ok(filler->send_cq, POSTS);
	expect_no_async();
}

/* The test needs help from outside the guest, so it exists only if a scenario asks for it. */
static __attribute__((constructor)) void register_role(void)
{
	const struct test_variant plain = { "", 0 };
	const struct test test = {
		.name = "ring_filler", .run = fill_ring, .seconds = 300, .file = __FILE__,
	};

	if (!strcmp(getenv("ROLE") ?: "", test.name))
		test_register(&test, &plain, 1);
}
