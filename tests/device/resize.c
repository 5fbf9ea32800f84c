// SPDX-License-Identifier: GPL-2.0
/*
 * Moving a CQ or an SRQ to a new ring. Entries are numbered as they are put in,
 * and must come out in that order.
 */

#include "device/transport/transport.h"
#include "rig/rig.h"

#define MAX_ENTRIES 16
/* Behind the ring's header, every eighth straddles two pages with most of its length. */
#define RECEIVE_SHIFT 9
#define RECEIVE_SGES 29

struct queue_type {
	enum vhca_opcode resize;
	/* An empty queue, whose indices are at @start. */
	void (*create)(u32 depth, u32 start);
	void (*put)(u64 number);
	void (*take)(u64 number);
	/* Brings the driver's side of @new up to date. */
	void (*mirror)(struct ring *new);
};

static struct queue {
	const struct queue_type *type;
	struct pair pair;
	struct ring *ring;
	struct ring *mirrored;	/* the new ring, if a resize is under way that wants it so */
	u32 number;
	u64 put;
	u64 taken;
	/* What happens while the device copies with the queue unlocked. */
	u32 takes_meanwhile;
	u32 puts_meanwhile;
	u32 copies;
	bool outruns_the_copy;
} queue;

static void create_cq(u32 depth, u32 start)
{
	struct cq *cq = cq_create(queue.pair.b.adapter, depth);
	struct vdev_cq *internal = vdev_table_find(&cq->adapter->vdev->cqs, cq->number);

	internal->produced = start;
	internal->consumed = start;
	queue.pair.b.cq = cq;
	queue.ring = &cq->ring;
	queue.number = cq->number;
}

static void put_cqe(u64 number)
{
	ASSERT(cq_inject(queue.pair.b.cq, number, CQE_PLAIN));
}

static void take_cqe(u64 number)
{
	EXPECT_CQE(queue.pair.b.cq, number, SUCCESS);
}

static void mirror_cq(struct ring *new)
{
	new->header->consumer = queue.taken % new->desc.entries;
}

static void create_srq(u32 depth, u32 start)
{
	struct end *b = &queue.pair.b;
	struct srq *srq = srq_create(b->adapter, depth, RECEIVE_SHIFT);
	struct vdev_srq *internal = vdev_table_find(&b->adapter->vdev->srqs, srq->number);

	internal->taken = start;
	internal->released = start;
	b->qp = qp_create_as(b->cq, 1, (struct qp_kind) {}, srq);
	pair_connect(&queue.pair, default_path());
	queue.ring = &srq->ring;
	queue.number = srq->number;
}

/* Only its last entry has room, so all of a WQE that straddles two pages is needed. */
static void put_receive(u64 number)
{
	struct recv_wqe wqe = { .head = { .wr_id = number, .data.num_sge = RECEIVE_SGES } };

	wqe.sge[RECEIVE_SGES - 1] = mr_sge(queue.pair.b.mr, 0, 8);
	ring_push(queue.ring, &wqe, BIT(RECEIVE_SHIFT));
}

static void take_receive(u64 number)
{
	pair_post(&queue.pair, 0, VHCA_WQE_SEND, 8);
	EXPECT_CQE(queue.pair.a.cq, 0, SUCCESS);
	EXPECT_CQE(queue.pair.b.cq, number, SUCCESS);
}

static void mirror_srq(struct ring *new)
{
	u8 wqe[BIT(RECEIVE_SHIFT)];

	for (u64 index = queue.taken; index < queue.put; index++) {
		memory_read(queue.ring->memory, ring_offset(queue.ring, index), wqe, sizeof(wqe));
		memory_write(new->memory, ring_offset(new, index), wqe, sizeof(wqe));
	}
	new->header->producer = queue.put % new->desc.entries;
}

static const struct queue_type cq_type = {
	VHCA_CMD_RESIZE_CQ, create_cq, put_cqe, take_cqe, mirror_cq,
};

static const struct queue_type srq_type = {
	VHCA_CMD_RESIZE_SRQ, create_srq, put_receive, take_receive, mirror_srq,
};

static u32 held(void)
{
	return queue.put - queue.taken;
}

static void put(u32 count)
{
	while (count--)
		queue.type->put(queue.put++);
}

static void take(u32 count)
{
	while (count--)
		queue.type->take(queue.taken++);
}

typeof(vdev_ring_copy_sleeping) __real_vdev_ring_copy_sleeping, __wrap_vdev_ring_copy_sleeping;

/* The traffic comes first, so it may overwrite entries that are about to be copied. */
void __wrap_vdev_ring_copy_sleeping(const struct vdev_ring *to, const struct vdev_ring *from,
				    u32 first, u32 end)
{
	/* The device's side goes on. The driver's does only if it is mirrored. */
	bool may_put = queue.type == &cq_type, may_take = !may_put || queue.mirrored;

	queue.copies++;
	for (u32 i = 0; may_take && i < queue.takes_meanwhile; i++) {
		put(may_put && !held());
		take(!!held());
	}
	if (may_put)
		put(min(queue.puts_meanwhile, queue.ring->desc.depth - held()));
	if (queue.mirrored)
		queue.type->mirror(queue.mirrored);
	if (!queue.outruns_the_copy) {
		queue.takes_meanwhile /= 2;
		queue.puts_meanwhile /= 2;
	}
	__real_vdev_ring_copy_sleeping(to, from, first, end);
}

static void create(u32 depth, u32 start)
{
	queue.type->create(depth, start);
	queue.ring->header->producer = start % queue.ring->desc.entries;
	queue.ring->header->consumer = queue.ring->header->producer;
	queue.put = start;
	queue.taken = start;
}

/* Succeeds exactly if what the queue holds fits, both before and after the copy. */
static void resize(u32 depth, bool mirrored)
{
	struct adapter *adapter = queue.pair.b.adapter;
	struct ring new = ring_create(adapter, entries_for(depth), queue.ring->desc.entry_shift,
				      depth);
	struct vhca_command cmd = { .opcode = queue.type->resize, .object = queue.number };
	bool fits = held() <= depth;

	cmd.resize = (struct vhca_resize) { new.desc, mirrored };
	queue.mirrored = mirrored ? &new : NULL;
	if (mirrored)
		queue.type->mirror(&new);
	execute(adapter, &cmd);
	queue.mirrored = NULL;
	fits &= held() <= depth && !queue.outruns_the_copy;
	ASSERT_EQ(cmd.status, fits ? VHCA_OK :
			      queue.outruns_the_copy ? VHCA_IN_USE : VHCA_BAD_PARAMETER);
	if (queue.type == &cq_type) {
		ASSERT_EQ(queue.ring->header->superseded, fits);
		ASSERT(!fits || new.header->produced == (u32)queue.put);
	}
	if (fits)
		*queue.ring = new;
}

static void fill_and_empty(void)
{
	put(queue.ring->desc.depth - held());
	ASSERT(ring_is_full(queue.ring));
	take(held());
	ASSERT_EQ(eq_drain(queue.pair.b.adapter->async), 0);
}

static void resize_from_every_position(const struct queue_type *type, u32 from, u32 to)
{
	queue = (struct queue) { .type = type, .pair = pair_create(default_path()) };
	/* Each place in either ring, and the wrap of the unmasked index. */
	for (u32 start = -MAX_ENTRIES; start != 1; start++) {
		for (u32 count = 0; count <= from; count++) {
			test_case("depth %u to %u, %u entries from %#x", from, to, count, start);
			create(from, start);
			put(count);
			resize(to, false);
			fill_and_empty();
		}
	}
	adapter_destroy(queue.pair.a.adapter);
}

static void resize_between_all_sizes(const struct queue_type *type)
{
	for (u32 from = 2; from <= MAX_ENTRIES; from *= 2)
		for (u32 to = 2; to <= MAX_ENTRIES; to *= 2)
			resize_from_every_position(type, from - 1, to - 1);
}

TEST(resized_cq_keeps_its_entries_from_every_position)
{
	resize_between_all_sizes(&cq_type);
}

TEST(resized_srq_keeps_its_receives_from_every_position)
{
	resize_between_all_sizes(&srq_type);
}

/* All sizes are times @scale. */
static void resize_in_traffic(const struct queue_type *type, u32 scale, u32 rounds)
{
	queue = (struct queue) { .type = type, .pair = pair_create(default_path()) };
	create(8 * scale - 1, -1000);
	for (u32 round = 0; round < rounds; round++) {
		random_round(round);
		put(random_between(0, queue.ring->desc.depth - held()));
		take(random_between(0, held()));
		queue.takes_meanwhile = random_below(scale * (one_in(4) ? 2 * MAX_ENTRIES : 3));
		queue.puts_meanwhile = random_below(scale * (one_in(4) ? MAX_ENTRIES : 3));
		resize((2 << random_below(4)) * scale - 1, one_in(2));
	}
	fill_and_empty();
	ASSERT_GT(queue.copies, rounds / 10);
}

/* A CQ with few entries is copied under its lock. */
#define LARGE 1024

TEST(cq_can_be_filled_and_polled_while_it_is_copied)
{
	resize_in_traffic(&cq_type, LARGE, 150);
}

TEST(cq_that_fills_faster_than_it_is_copied_stays_as_it_was)
{
	queue = (struct queue) { .type = &cq_type, .pair = pair_create(default_path()) };
	create(4 * LARGE - 1, 0);
	put(2 * LARGE);
	queue.takes_meanwhile = 2 * LARGE;
	queue.puts_meanwhile = 2 * LARGE;
	queue.outruns_the_copy = true;
	resize(8 * LARGE - 1, true);
	fill_and_empty();
}

TEST(srq_can_be_emptied_while_it_is_copied)
{
	resize_in_traffic(&srq_type, 1, 2000);
}
