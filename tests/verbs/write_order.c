// SPDX-License-Identifier: GPL-2.0
/* A program that polls the last byte of an RDMA write. */
#include "observe.h"

#define ROUNDS 200

static struct {
	u8 *bytes;
	u32 length;
	atomic_int seen;
} target;

static void *poll_last_byte(void *arg)
{
	for (int round = 1; round <= ROUNDS; round++) {
		u8 *last = &target.bytes[target.length - 1];

		WAIT_UNTIL(__atomic_load_n(last, __ATOMIC_ACQUIRE) == round);
		/* A copy that runs backwards stores this one last. */
		ASSERT_EQ(target.bytes[0], round);
		ASSERT_MEM_EQ(target.bytes, target.bytes + 1, target.length - 1);
		target.seen = round;
	}
	return arg;
}

TEST_CONNECTED(rule20_the_last_byte_of_a_write_comes_last)
{
	/* memcpy() picks its direction by the offsets. The last row is two writes. */
	static const struct {
		u32 offset, length, first_write;
	} rows[] = { { 64, 4000, 0 }, { 61, 4000, 0 }, { 64, 4000, 3999 } };
	struct endpoint *a = new_pair(), *b = a->peer;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		u32 first = rows[i].first_write;
		struct ibv_send_wr *head = new_wr(a, IBV_WR_RDMA_WRITE, 1, first);
		struct ibv_send_wr *tail = new_wr(a, IBV_WR_RDMA_WRITE, 2, rows[i].length - first);
		pthread_t poller;

		test_case("row %zu", i);
		memset(b->buf, 0, b->size);
		target.bytes = b->buf + rows[i].offset;
		target.length = rows[i].length;
		target.seen = 0;
		head->wr.rdma.remote_addr += rows[i].offset;
		head->send_flags = 0;
		head->next = tail;
		tail->wr.rdma.remote_addr += rows[i].offset + first;

		poller = start_thread(poll_last_byte, NULL);
		for (int round = 1; round <= ROUNDS; round++) {
			memset(a->buf, round, target.length);
			post_wr(a, head);
			expect_ok(a->send_cq, 2);
			WAIT_UNTIL(target.seen == round);
		}
		join_thread(poller);
	}
}
