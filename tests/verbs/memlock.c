// SPDX-License-Identifier: GPL-2.0
/* The memory of rings counts against the RLIMIT_MEMLOCK of the process that asked for them. */
#include <sys/mman.h>

#include "advertised.h"
#include "machine.h"
#include "observe.h"
#include "srq_fixture.h"

static int try_create_qp(u32 send_depth, u32 recv_depth, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = send_depth, .max_recv_wr = recv_depth },
	};
	struct ibv_qp *qp = ibv_create_qp(default_pd(), &init);

	return qp ? ibv_destroy_qp(qp) : errno;
}

static int try_create_cq(int entries)
{
	struct ibv_cq *cq = ibv_create_cq(context(), entries, NULL, NULL, 0);

	return cq ? ibv_destroy_cq(cq) : errno;
}

static int try_create_srq(u32 depth)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = depth, .max_sge = 1 } };
	struct ibv_srq *srq = ibv_create_srq(default_pd(), &init);

	return srq ? ibv_destroy_srq(srq) : errno;
}

TEST(rings_count_as_locked_memory)
{
	/* A little over half of the limit. */
	const int entries = 8191;
	struct ibv_cq *cq;
	u64 before;

	limit_locked_memory(MIB);
	cq = new_cq(1);
	before = locked_memory();
	ASSERT_EQ(try_create_qp(MAX_QP_WR, 1023, cq), ENOMEM);
	ASSERT_EQ(try_create_qp(1023, MAX_QP_WR, cq), ENOMEM);
	ASSERT_EQ(try_create_srq(MAX_QP_WR), ENOMEM);
	ASSERT_EQ(try_create_qp(1023, 1023, cq), 0);
	ASSERT_EQ(try_create_srq(1023), 0);
	ASSERT_EQ(try_create_cq(entries), 0);
	/* Neither a refusal nor a destroyed ring stays charged. */
	ASSERT_EQ(locked_memory(), before);

	new_cq(entries);
	ASSERT_EQ(try_create_cq(entries), ENOMEM);
}

static u64 size_of_ring(u32 entries)
{
	struct rxe_queue_buf *ring = find_ring(entries);
	u64 size = sizeof(*ring) + ((entries + 1ull) << ring->log2_elem_size);

	return size + -size % getpagesize();
}

TEST(rings_count_while_they_are_mapped)
{
	const int entries = 8191;
	struct ibv_cq *cq;
	size_t size;
	void *kept;

	limit_locked_memory(MIB);
	cq = ibv_create_cq(context(), entries, NULL, NULL, 0);
	ASSERT(cq);
	/* Move the ring, or the provider would unmap it. */
	size = size_of_ring(entries);
	kept = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT(mremap(find_ring(entries), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, kept) == kept);
	ASSERT_EQ(ibv_destroy_cq(cq), 0);

	ASSERT_EQ(try_create_cq(entries), ENOMEM);
	ASSERT_EQ(try_create_cq(entries / 2), 0);
	ASSERT_EQ(munmap(kept, size), 0);
	ASSERT_EQ(try_create_cq(entries), 0);
}

TEST(rings_are_charged_at_their_size_through_every_resize)
{
	static const u32 depths[] = { 1023, 8191, 15, 255 };
	struct ibv_cq *cq = new_cq(1);
	struct ibv_srq *srq = new_srq(3, 4);

	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		u32 depth = depths[i];

		test_case("depth %u", depth);
		ASSERT_EQ(ibv_resize_cq(cq, depth), 0);
		ASSERT_EQ(try_resize_srq(srq, depth / 2), 0);
		ASSERT_EQ(locked_memory(), size_of_ring(depth) + size_of_ring(depth / 2));
	}
	ASSERT_EQ(ibv_destroy_cq(cq), 0);
	ASSERT_EQ(ibv_destroy_srq(srq), 0);
	ASSERT_EQ(locked_memory(), 0);
}

TEST(rings_stay_as_they_were_when_a_resize_is_refused)
{
	struct ibv_srq *srq;
	struct endpoint *a;
	u64 before;

	limit_locked_memory(MIB);
	srq = new_srq(7, 1);
	a = new_sender_to(srq);
	before = locked_memory();
	fill_srq(srq, 0, 7);
	post(a, IBV_WR_RDMA_WRITE, 1, 0);
	post(a, IBV_WR_RDMA_WRITE, 2, 0);
	ASSERT_EQ(ibv_resize_cq(a->send_cq, 16383), ENOMEM);
	ASSERT_EQ(try_resize_srq(srq, 16383), ENOMEM);
	ASSERT_EQ(try_resize_srq(srq, 3), EINVAL);
	ASSERT_EQ(locked_memory(), before);

	expect_ok(a->send_cq, 1);
	expect_ok(a->send_cq, 2);
	expect_taken(a, 0, 7);
}
