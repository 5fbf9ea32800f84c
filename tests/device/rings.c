// SPDX-License-Identifier: GPL-2.0
/* Rings, against models that count in 64 bits and so never wrap. */

#include "device/transport/transport.h"
#include "rig/rig.h"

#define NEAR_WRAP 0xffffff00U

static struct vdev_ring import(struct adapter *adapter, const struct ring *ring)
{
	struct vdev_ring view = {};

	ASSERT_EQ(vdev_ring_import(&view, &adapter->host, &ring->desc, 1, U32_MAX), VHCA_OK);
	return view;
}

TEST(ring_follows_only_an_index_between_its_own_and_the_limit)
{
	random_round(0);
	for (int step = 0; step < 200000; step++) {
		u32 entries = 1 << random_below(8);
		struct vdev_ring ring = { .mask = entries - 1 };
		u64 start = one_in(2) ? U32_MAX - random_below(entries) : (u32)random_u64();
		u64 limit = start + random_below(entries), expected = start;
		u32 claimed = one_in(8) ? random_edge() : random_below(entries);
		u32 index = start;

		while (expected <= limit && expected % entries != claimed)
			expected++;
		ASSERT_EQ(vdev_ring_advance(&ring, &index, claimed, limit), expected <= limit);
		ASSERT_EQ(index, (u32)(expected <= limit ? expected : start));
	}
}

static void stream_through(struct ring *ring, struct vdev_ring *view)
{
	u32 entries = ring->desc.entries, depth = ring->desc.depth;
	u32 size = 1 << ring->desc.entry_shift;
	u64 produced = NEAR_WRAP, consumed = NEAR_WRAP;
	static u8 model[64][KIB];
	u32 followed = NEAR_WRAP;

	vdev_ring_release(view, consumed);
	while (consumed < NEAR_WRAP + 512ULL) {
		for (u32 n = random_below(entries + 1); n && produced - consumed < depth; n--) {
			random_fill(model[produced % entries], size);
			ring_push(ring, model[produced++ % entries], size);
		}
		ASSERT_EQ(ring_is_full(ring), produced - consumed == depth);
		ASSERT(vdev_ring_advance(view, &followed, ring->header->producer,
					 consumed + depth));
		ASSERT_EQ(followed, (u32)produced);

		for (u32 n = random_between(0, produced - consumed); n; n--, consumed++) {
			u32 offset = random_below(size), length = random_between(0, size - offset);
			u8 bytes[KIB];

			vdev_ring_read(view, consumed, offset, bytes, length);
			ASSERT_MEM_EQ(bytes, model[consumed % entries] + offset, length);
		}
		vdev_ring_release(view, consumed);
	}
}

TEST(ring_carries_entries_at_exactly_its_depth_across_the_index_wrap)
{
	struct adapter *adapter = adapter_create_bare();

	for (u32 round = 0; round < 300; round++) {
		struct vdev_ring view;
		struct ring ring;
		u32 entries;

		random_round(round);
		entries = 1 << random_between(1, 6);
		ring = ring_create(adapter, entries, random_between(5, 10),
				   random_between(1, entries - 1));
		view = import(adapter, &ring);
		stream_through(&ring, &view);
		vdev_ring_free(&view);
	}
}

TEST(ring_of_no_depth_is_always_full)
{
	struct qp *qp = qp_create(cq_create(adapter_create(), 1), 0);

	ASSERT(ring_is_full(&qp->sq));
	ASSERT(ring_is_full(&qp->rq));
}

TEST(rule02_unsignaled_requests_keep_their_slots_until_a_completion)
{
	struct pair pair = pair_create(default_path());
	struct send_wqe wqe = pair_wqe(&pair, 1, VHCA_WQE_WRITE, 8);

	wqe.head.control.flags = 0;
	for (int i = 0; i < END_DEPTH - 1; i++)
		qp_push(pair.a.qp, &wqe);
	qp_ring(pair.a.qp);
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_REQUESTS), END_DEPTH - 1);
	pair_push(&pair, 2, VHCA_WQE_WRITE, 8);
	ASSERT(ring_is_full(&pair.a.qp->sq));

	qp_ring(pair.a.qp);
	ASSERT_EQ(EXPECT_CQE(pair.a.cq, 2, SUCCESS).wqes_done, END_DEPTH);
	for (int i = 0; i < END_DEPTH; i++)
		qp_push(pair.a.qp, &wqe);
	ASSERT(ring_is_full(&pair.a.qp->sq));
}

/* Sets the indices and PSNs as if the end had done NEAR_WRAP requests of one packet each. */
static void move_near_wrap(struct end *end)
{
	struct vdev_qp *qp = vdev_table_find(&end->adapter->vdev->qps, end->qp->number);
	struct vdev_sq *sq = &qp->sq;
	u32 *indices[] = {
		&sq->released, &sq->completed, &sq->counted, &sq->done, &sq->started, &sq->posted,
		&sq->cursor, &qp->rq.done, &qp->sq.cq->produced, &qp->sq.cq->consumed,
	};
	u32 *psns[] = { &sq->next_psn, &sq->cursor_psn, &sq->unacked_psn, &sq->unsent_psn };

	for (u32 i = 0; i < ARRAY_SIZE(indices); i++)
		*indices[i] = NEAR_WRAP;
	for (u32 i = 0; i < ARRAY_SIZE(psns); i++)
		*psns[i] = NEAR_WRAP;
	qp->rq.expected_psn = NEAR_WRAP & VDEV_PSN_MASK;
	end->cq->ring.header->produced = NEAR_WRAP;
}

TEST(queues_carry_on_when_their_32_bit_indices_wrap)
{
	struct pair pair = pair_create(default_path());

	move_near_wrap(&pair.a);
	move_near_wrap(&pair.b);
	for (u32 first = 0; first < 600; first += 50) {
		u32 seen = cq_seen(pair.a.cq);

		for (u32 i = first; i < first + 50; i++) {
			pair_post_recv(&pair, i);
			pair_push(&pair, i, VHCA_WQE_SEND, 100);
		}
		MUST(pair.b.adapter, SET_SETTING, VHCA_SET_LOSE_ACKS, .value = 40);
		qp_ring(pair.a.qp);
		elapse(NSEC_PER_SEC);
		for (u32 i = first; i < first + 50; i++) {
			ASSERT_EQ(EXPECT_CQE(pair.a.cq, i, SUCCESS).wqes_done, NEAR_WRAP + i + 1);
			ASSERT_EQ(EXPECT_CQE(pair.b.cq, i, SUCCESS).wqes_done, NEAR_WRAP + i + 1);
		}
		doorbell(pair.a.adapter, VHCA_DB_ARM_NEXT, pair.a.cq->number, seen);
		EXPECT_EVENT(pair.a.adapter->completions, COMPLETION, pair.a.cq->number);
	}
	ASSERT_EQ(eq_drain(pair.a.adapter->async), 0);
}
