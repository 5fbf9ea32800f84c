// SPDX-License-Identifier: GPL-2.0
/*
 * Garbage in commands, doorbells, WQEs and indices. Most of it is a valid thing
 * with a flaw or two, since pure noise fails the first check. The sanitizers
 * watch each access, and settle() watches for work that does not end.
 */

#include "rig/rig.h"
#include "rig/wire.h"

#define REGION_BYTES (70 * KIB)
/* The rig's objects have numbers below this. */
#define NUMBERS 32

enum {
	WRITABLE,
	READ_ONLY,
	OTHER_PD,
	LOCAL_ONLY,	/* never named as a local buffer */
	REGIONS
};

static struct target {
	struct adapter *adapter;
	struct pair pair;
	struct region *regions[REGIONS];
	u8 before[REGIONS][REGION_BYTES + PAGE_BYTES];
	u32 statuses;	/* a bit for each that was seen */
} target;

static void set_up(void)
{
	static const u32 access[REGIONS] = {
		VHCA_ACCESS_ALL, VHCA_ACCESS_REMOTE_READ, VHCA_ACCESS_ALL, VHCA_ACCESS_LOCAL_WRITE,
	};
	struct region *foreign;

	target.pair = pair_create(default_path());
	target.adapter = target.pair.a.adapter;
	for (u32 i = 0; i < REGIONS; i++) {
		struct region *region = region_create(target.adapter, REGION_BYTES, access[i]);

		target.regions[i] = region;
		memory_read(region->memory, 0, target.before[i], region->memory->size);
	}

	foreign = target.regions[OTHER_PD];
	MUST(target.adapter, DESTROY_MR, foreign->key);
	MUST(target.adapter, CREATE_MR, foreign->key,
	     .mr = { foreign->memory->list, foreign->iova, foreign->length, ~RIG_PDN,
		     VHCA_ACCESS_ALL });
}

static void check_and_tear_down(void)
{
	static u8 after[sizeof(target.before[0])];

	for (u32 i = 0; i < REGIONS; i++) {
		const struct memory *memory = target.regions[i]->memory;

		/* Of the writable one, that leaves the part of its first page before it. */
		memory_read(memory, 0, after, memory->size);
		ASSERT_MEM_EQ(after, target.before[i],
			      memory->size - (i == WRITABLE ? REGION_BYTES : 0));
	}
	adapter_destroy(target.adapter);
	ASSERT_EQ(host_heap.live, 0);
}

static void spoil(void *thing, u32 size)
{
	do {
		u32 width = 1 << random_below(4);
		u64 value = random_edgy();

		memcpy(thing + random_below(size / width) * width, &value, width);
	} while (one_in(3));
}

static struct vhca_sge random_sge(u32 regions, u32 length)
{
	const struct region *region = target.regions[one_in(6) ? random_below(regions) : WRITABLE];
	struct vhca_sge sge = region_sge(region, 8 * random_below(100), length);

	if (one_in(12))
		sge.addr = region->iova + (one_in(2) ? REGION_BYTES - length : 0) +
			   random_below(17) - 8;
	if (one_in(40))
		spoil(&sge, sizeof(sge));
	return sge;
}

static u32 random_length(void)
{
	return one_in(10) ? random_between(60 * KIB, 68 * KIB) : random_below(2000);
}

static struct send_wqe random_send_wqe(void)
{
	u32 opcode = random_below(RIG_OPCODES);
	u32 length = opcode > VHCA_WQE_READ ? 8 : random_length();
	struct send_wqe wqe = make_wqe(0, opcode, random_sge(LOCAL_ONLY, length),
				       random_sge(REGIONS, length));

	if (one_in(8)) {
		wqe.head.data.num_sge = random_below(VHCA_MAX_SGE + 1);
		for (u32 i = 0; i < VHCA_MAX_SGE; i++)
			wqe.sge[i] = random_sge(one_in(8) ? LOCAL_ONLY : 1, random_below(300));
	}
	if (one_in(10))
		spoil(&wqe.head.control, sizeof(wqe.head.control));
	if (one_in(10))
		spoil(&wqe.head.data, sizeof(wqe.head.data));
	if (one_in(100))
		random_fill(&wqe, sizeof(wqe));
	return wqe;
}

static struct recv_wqe random_recv_wqe(void)
{
	struct recv_wqe wqe = { .head.data.num_sge = random_between(1, 3) };

	for (u32 i = 0; i < wqe.head.data.num_sge; i++)
		wqe.sge[i] = random_sge(LOCAL_ONLY, one_in(2) ? 68 * KIB : random_length());
	if (one_in(10))
		spoil(&wqe.head, sizeof(wqe.head));
	return wqe;
}

/* Adds an entry, full or not, or else rewrites one of the last few. */
static void scribble(struct ring *ring, const void *entry, u32 size, bool add)
{
	u32 index = ring->header->producer - (add ? 0 : random_between(1, 3));

	memory_write(ring->memory, ring_offset(ring, index), entry, size);
	if (add)
		ring->header->producer = (index + 1) % ring->desc.entries;
}

static void spoil_an_index(struct end *end)
{
	struct ring *rings[] = { &end->qp->sq, &end->qp->rq, &end->cq->ring };
	struct vhca_ring_header *header = rings[random_below(3)]->header;
	u32 *words[] = {
		&header->producer, &header->consumer, &header->index_mask, &header->entry_shift,
	};

	*words[random_below(4)] = random_edgy();
}

static void collect(struct end *end)
{
	struct vhca_cqe cqe;

	while (cq_poll(end->cq, &cqe))
		target.statuses |= BIT(cqe.status);
}

static void misbehave(struct end *end)
{
	static const char *const scripts[] = { "", "", "q", "a", "aa", ".a", ".q", "qqq", "aaa" };
	struct send_wqe send = random_send_wqe();
	struct recv_wqe recv = random_recv_wqe();
	struct qp *qp = end->qp;

	wire_script(scripts[random_below(ARRAY_SIZE(scripts))]);
	scribble(&qp->sq, &send, sizeof(send), !one_in(4));
	if (one_in(2))
		scribble(&qp->rq, &recv, sizeof(recv), !one_in(4));
	if (one_in(40))
		spoil_an_index(end);
	if (one_in(10))
		doorbell(target.adapter, random_below(VHCA_DB_EQ_ARM + 3), random_below(NUMBERS),
			 random_edgy());
	if (!one_in(3))
		doorbell(target.adapter, one_in(2) ? VHCA_DB_SEND : VHCA_DB_SEND_NOW, qp->number,
			 qp->sq.header->producer);
	if (one_in(2))
		elapse(random_below(100 * NSEC_PER_USEC));
	if (one_in(4))
		eq_drain(target.adapter->async);
}

static struct vhca_qp_attr random_path(void)
{
	struct vhca_qp_attr path = default_path();

	path.mtu = VHCA_MIN_MTU << random_below(5);
	path.timeout = random_between(1, 4);
	path.min_rnr_timer = random_between(1, 8);
	path.retry_count = random_below(8);
	path.rnr_retry = random_below(8);
	path.max_rd_atomic = random_below(VHCA_MAX_RD_ATOMIC + 1);
	return path;
}

TEST(garbage_in_queues_writes_only_where_it_may)
{
	struct pair *pair = &target.pair;

	for (u32 round = 0; round < 400; round++) {
		random_round(round);
		set_up();
		for (int connection = 0; connection < 10; connection++) {
			/* The QPs of a dead CQ cannot be connected again. */
			if (counter(target.adapter, VHCA_COUNT_CQ_ACCESS_ERRORS))
				break;
			pair_connect(pair, random_path());
			if (one_in(8))
				qp_connect(pair->b.qp, pair->a.qp, random_path());
			for (int step = 0; step < 12; step++) {
				misbehave(one_in(4) ? &pair->b : &pair->a);
				collect(&pair->a);
				collect(&pair->b);
			}
		}
		check_and_tear_down();
	}

	/* The garbage went deep enough to earn every status there is. */
	ASSERT_EQ(target.statuses,
		  BIT(VHCA_CQE_SUCCESS) | BIT(VHCA_CQE_LOC_LEN_ERR) | BIT(VHCA_CQE_LOC_QP_OP_ERR) |
		  BIT(VHCA_CQE_LOC_PROT_ERR) | BIT(VHCA_CQE_WR_FLUSH_ERR) |
		  BIT(VHCA_CQE_KEY_ERR) | BIT(VHCA_CQE_BAD_RESP_ERR) | BIT(VHCA_CQE_REM_INV_REQ_ERR) |
		  BIT(VHCA_CQE_REM_ACCESS_ERR) | BIT(VHCA_CQE_REM_OP_ERR) |
		  BIT(VHCA_CQE_RETRY_EXC_ERR) | BIT(VHCA_CQE_RNR_RETRY_EXC_ERR));
}

TEST(garbage_that_lengthens_a_wqe_between_retries_fails_it)
{
	struct pair pair = pair_create(default_path());
	struct send_wqe longer = pair_wqe(&pair, 99, VHCA_WQE_WRITE, 16);

	wire_script("qq");
	pair_push(&pair, 1, VHCA_WQE_WRITE, 8);
	pair_post(&pair, 2, VHCA_WQE_WRITE, 8);
	memory_write(pair.a.qp->sq.memory, ring_offset(&pair.a.qp->sq, 0), &longer, sizeof(longer));
	await_timer();
	EXPECT_CQE(pair.a.cq, 1, LOC_QP_OP_ERR);
	EXPECT_CQE(pair.a.cq, 2, WR_FLUSH_ERR);
	ASSERT(!regions_match(pair.a.region, pair.b.region, 8));
}

static struct vhca_ring_desc random_ring(u32 entry_shift)
{
	u32 entries = 1 << random_below(5), depth = random_below(entries);
	u64 size = sizeof(struct vhca_ring_header) + (entries << entry_shift);
	/* Whole pages, since a spoiled description may rightly use all that it lists. */
	struct memory *memory = memory_create(target.adapter, (size | (PAGE_BYTES - 1)) + 1);

	for (u64 offset = 0; offset < size; offset += 4 * random_between(1, 16)) {
		u32 word = one_in(2) ? 0 : random_edgy();

		memory_write(memory, offset, &word, sizeof(word));
	}
	return (struct vhca_ring_desc) { memory->list, entries, entry_shift, depth };
}

static struct vhca_page_list random_pages(void)
{
	struct vhca_page_list list = memory_create(target.adapter, 2 * PAGE_BYTES)->list;

	if (one_in(8))
		spoil(vdev_host_map(&target.adapter->host, list.first_block, 24), 24);
	return list;
}

/* Returns the size of the arguments. */
static u32 plausible_arguments(struct vhca_command *cmd)
{
	struct end *end = one_in(2) ? &target.pair.a : &target.pair.b;

	switch (cmd->opcode) {
	case VHCA_CMD_CREATE_EQ:
		cmd->eq = (struct vhca_create_eq) { random_pages(), 1 << random_below(12) };
		return sizeof(cmd->eq);
	case VHCA_CMD_CREATE_CQ:
		cmd->cq = (struct vhca_create_cq) { random_ring(VHCA_CQE_SHIFT), random_below(3) };
		return sizeof(cmd->cq);
	case VHCA_CMD_CREATE_MR:
		cmd->mr = (struct vhca_create_mr) {
			random_pages(), random_edgy(), random_edgy(), RIG_PDN, random_below(16),
		};
		return sizeof(cmd->mr);
	case VHCA_CMD_CREATE_QP:
		cmd->qp = (struct vhca_create_qp) {
			random_ring(random_between(8, 10)), random_ring(random_between(6, 10)),
			RIG_PDN, end->cq->number,
			one_in(2) ? end->cq->number : random_below(NUMBERS),
		};
		return sizeof(cmd->qp);
	case VHCA_CMD_MODIFY_QP:
		cmd->qp_attr = random_path();
		cmd->qp_attr.state = random_below(VHCA_QP_STATES);
		cmd->qp_attr.dest_qpn = end->qp->number;
		memcpy(cmd->qp_attr.sgid, target.adapter->gid.raw, sizeof(cmd->qp_attr.sgid));
		memcpy(cmd->qp_attr.dgid, target.adapter->gid.raw, sizeof(cmd->qp_attr.dgid));
		return sizeof(cmd->qp_attr);
	default:
		cmd->value = random_edgy();
		return sizeof(cmd->gid);
	}
}

static void random_command(void)
{
	struct vhca_command cmd = {
		.opcode = one_in(3) ? VHCA_CMD_MODIFY_QP : random_below(VHCA_CMD_OPCODES + 1),
		.object = one_in(10) ? random_edgy() : random_below(NUMBERS),
	};
	u32 size = plausible_arguments(&cmd);
	u64 live = host_heap.live;

	if (cmd.opcode == VHCA_CMD_CREATE_MR || cmd.opcode == VHCA_CMD_DESTROY_MR)
		cmd.object <<= VHCA_KEY_INDEX_SHIFT;
	if (one_in(2))
		spoil(&cmd.value, size);
	if (one_in(50))
		random_fill(&cmd.value, size);

	target.statuses |= BIT(execute(target.adapter, &cmd));
	if (cmd.status)
		ASSERT_EQ(host_heap.live, live);
}

TEST(garbage_in_commands_is_refused_or_harmless)
{
	host_heap.largest = 1024 * KIB;
	for (u32 round = 0; round < 100; round++) {
		random_round(round);
		set_up();
		for (int step = 0; step < 600; step++) {
			random_command();
			misbehave(one_in(2) ? &target.pair.a : &target.pair.b);
			doorbell(target.adapter, random_below(VHCA_DB_EQ_ARM + 1),
				 random_below(NUMBERS), random_below(4));
		}
		check_and_tear_down();
	}
	ASSERT_EQ(target.statuses, BIT(VHCA_NO_RESOURCES + 1) - 1);
}
