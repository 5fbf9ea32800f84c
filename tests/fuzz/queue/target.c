// SPDX-License-Identifier: GPL-2.0
/*
 * Plays an input against a new device. Besides what the sanitizers see, a finding is a write to a
 * read-only MR, any access to another PD's MR, a failed command that keeps memory, work without
 * end, and anything that outlives the device.
 */

#include "device/rig/network.h"
#include "input.h"

#define ENTRY_SHIFT 8
#define ENTRIES 8
#define GUARDED_BYTES 2048
/* The device trusts a command that names these, so they are numbers that no flaw will hit. */
#define FOREIGN_PDN 0x6b1d94e3
#define GUARDED_DMA 0x3a7c51e9d2b00000

struct fixture fixture;

static struct memory *eqs[2], *data, *read_only, *foreign;
static bool is_datagram, shares_receives;
static size_t allocations;

static struct ring new_ring(u32 entry_shift)
{
	struct memory *page = memory_create(fixture.adapter, PAGE_BYTES);

	return (struct ring) {
		page, (void *)page->page[0], { page->list, ENTRIES, entry_shift, ENTRIES - 1 },
	};
}

void target_create(void)
{
	struct adapter *adapter = adapter_create_bare();

	fixture.adapter = adapter;
	memcpy(adapter->gid.raw, "\x20\x01\x0d\xb8", 4);
	for (u32 i = 0; i < 2; i++) {
		eqs[i] = memory_create(adapter, PAGE_BYTES);
		fixture.sq[i] = new_ring(ENTRY_SHIFT);
		fixture.rq[i] = new_ring(ENTRY_SHIFT);
	}
	fixture.cq = new_ring(VHCA_CQE_SHIFT);
	for (u32 i = 0; i < SPARES; i++)
		fixture.spares[i] = new_ring(ENTRY_SHIFT);
	data = memory_create(adapter, 2 * PAGE_BYTES);
	fixture.open = memory_repeat(adapter, data, OPEN_BYTES);

	adapter->last_dma = GUARDED_DMA;
	read_only = memory_create(adapter, GUARDED_BYTES);
	memset(read_only->page[0], 'r', GUARDED_BYTES);
	foreign = memory_create(adapter, GUARDED_BYTES);
	poison(foreign, 0, GUARDED_BYTES);
	host_heap.largest = 1024 * KIB;
	allocations = host_heap.live;
}

static void clear(const struct memory *memory)
{
	for (u32 i = 0; i < memory->list.count; i++)
		memset(memory->page[i], 0, PAGE_BYTES);
}

static void clear_memory(void)
{
	for (u32 i = 0; i < 2; i++) {
		clear(eqs[i]);
		clear(fixture.sq[i].memory);
		clear(fixture.rq[i].memory);
	}
	for (u32 i = 0; i < SPARES; i++)
		clear(fixture.spares[i].memory);
	clear(fixture.cq.memory);
	clear(data);
}

static void create_keys(struct adapter *adapter)
{
	MUST(adapter, CREATE_MR, key_of(KEY_OPEN),
	     .mr = { fixture.open, IOVA, OPEN_BYTES, RIG_PDN, VHCA_ACCESS_ALL });
	MUST(adapter, CREATE_MR, key_of(KEY_READ_ONLY),
	     .mr = { read_only->list, IOVA, GUARDED_BYTES, RIG_PDN,
		     VHCA_ACCESS_REMOTE_READ | VHCA_ACCESS_BIND });
	MUST(adapter, CREATE_MR, key_of(KEY_FOREIGN),
	     .mr = { foreign->list, IOVA, GUARDED_BYTES, FOREIGN_PDN, VHCA_ACCESS_ALL });
	for (u32 kind = VHCA_MR_FAST; kind < VHCA_MR_KINDS; kind++)
		MUST(adapter, CREATE_MR, key_of(KEY_FAST + kind - VHCA_MR_FAST),
		     .mr = { .pages.count = 4, .pdn = RIG_PDN, .kind = kind });
}

static void create_qp(struct adapter *adapter, u32 side, const struct setup *setup)
{
	struct vhca_qp_attr path = build_path(FIRST_QPN + side, VHCA_QPS_INIT);

	MUST(adapter, CREATE_QP, FIRST_QPN + side,
	     .qp = { fixture.sq[side].desc, fixture.rq[side].desc, RIG_PDN,
		     .flags = setup->flags % (2 * VHCA_QP_USES_SRQ),
		     .type = setup->type % VHCA_QP_TYPES });
	path.mtu = VHCA_MIN_MTU << setup->mtu_shift % 5;
	path.retry_count -= setup->fewer_retries % 8;
	path.rnr_retry = path.retry_count;
	for (; path.state <= VHCA_QPS_RTS; path.state++)
		MUST(adapter, MODIFY_QP, FIRST_QPN + side, .qp_attr = path);
}

void target_begin(const struct setup *setup)
{
	struct adapter *adapter = fixture.adapter;

	fixture.commands = 0;
	fixture.completions = 0;
	is_datagram = setup->type % VHCA_QP_TYPES >= VHCA_QP_UD;
	shares_receives = setup->flags & VHCA_QP_USES_SRQ;
	clear_memory();

	MUST(adapter, ADD_GID, 0, .gid = adapter->gid);
	MUST(adapter, SET_LINK, 0, .value = true);
	vdev_set_wired(adapter->vdev, true);
	for (u32 i = 0; i < 2; i++)
		MUST(adapter, CREATE_EQ, i, .eq = { eqs[i]->list, 2 });
	MUST(adapter, CREATE_CQ, 0, .cq = { fixture.cq.desc, 1, VHCA_CQ_USER });
	if (shares_receives)
		MUST(adapter, CREATE_SRQ, 0, .srq = { fixture.rq[0].desc, RIG_PDN });
	create_keys(adapter);
	create_qp(adapter, 0, setup);
	create_qp(adapter, 1, setup);
	if (setup->is_checked % 2)
		MUST(adapter, START_CHECK, 0, .value = setup->is_checked / 2);
}

static void run_command(const struct step *step)
{
	struct vhca_command cmd = build_command(step);
	u64 live = host_heap.live;

	/* Even a modification that fails lets the requests before it run. */
	if (!execute(fixture.adapter, &cmd))
		fixture.commands |= BIT_ULL(cmd.opcode);
	else if (cmd.opcode != VHCA_CMD_MODIFY_QP && host_heap.live != live)
		FAIL("command %u has failed with status %u, but has changed the heap", cmd.opcode,
		     cmd.status);
}

/* Whether or not the ring is full. */
static void put(struct ring *ring, const void *entry, const struct step *step)
{
	u32 index = ring->header->producer - !!(step->flags & STEP_REWRITES);

	memory_write(ring->memory, ring_offset(ring, index), entry, 1 << ENTRY_SHIFT);
	ring->header->producer = (index + 1) % ENTRIES;
}

static void post_send(const struct step *step)
{
	struct send_wqe wqe = build_send(step, is_datagram);
	struct ring *sq = &fixture.sq[step->object % 2];

	put(sq, &wqe, step);
	if (!(step->flags & STEP_IN_BURST))
		doorbell(fixture.adapter, step->object & 2 ? VHCA_DB_SEND : VHCA_DB_SEND_NOW,
			 FIRST_QPN + step->object % 2, sq->header->producer);
}

static void post_receive(const struct step *step)
{
	struct recv_wqe wqe = build_receive(step);

	put(&fixture.rq[shares_receives ? 0 : step->object % 2], &wqe, step);
}

static void corrupt_index(const struct step *step)
{
	struct ring *rings[] = {
		&fixture.sq[0], &fixture.sq[1], &fixture.rq[0], &fixture.rq[1], &fixture.cq,
		&fixture.spares[0],
	};
	struct vhca_ring_header *header = rings[step->object % ARRAY_SIZE(rings)]->header;
	u32 *words[] = {
		&header->producer, &header->consumer, &header->produced, &header->index_mask,
		&header->entry_shift, &header->flushing, &header->superseded, &header->abandoned,
	};

	*words[step->opcode % ARRAY_SIZE(words)] = step->flaw;
}

/* As a driver does, but ready for whatever the indices have become. */
static void poll_cq(void)
{
	struct vhca_ring_header *header = fixture.cq.header;
	struct vhca_cqe cqe;

	for (; (header->producer - header->consumer) % ENTRIES;
	     header->consumer = (header->consumer + 1) % ENTRIES) {
		memory_read(fixture.cq.memory, ring_offset(&fixture.cq, header->consumer), &cqe,
			    sizeof(cqe));
		if (!cqe.status)
			fixture.completions |= BIT(cqe.opcode < 16 ? cqe.opcode :
								     16 + cqe.opcode % 4);
	}
}

void target_step(const struct step *step)
{
	host_heap.fail_in = step->flags & STEP_NO_MEMORY ? 1 + step->offset % 2 : 0;
	switch (step->action % ACTIONS) {
	case ACT_COMMAND:
		run_command(step);
		break;
	case ACT_SEND:
		post_send(step);
		break;
	case ACT_RECEIVE:
		post_receive(step);
		break;
	case ACT_INDEX:
		corrupt_index(step);
		break;
	case ACT_DOORBELL:
		doorbell(fixture.adapter, step->opcode % (VHCA_DB_EQ_ARM + 2), step->object % 8,
			 step->flaw);
		break;
	case ACT_TIMER:
		for (u32 i = 0; i <= step->opcode % 4 && host_next_timer() != HOST_NEVER; i++)
			await_timer();
		break;
	default:
		poll_cq();
	}
	if (!(step->flags & STEP_IN_BURST))
		settle();
	host_heap.fail_in = 0;
}

u32 target_end(void)
{
	struct adapter *adapter = fixture.adapter;
	const u8 *bytes = read_only->page[0];

	vdev_destroy(adapter->vdev);
	while (network_run())
		;
	ASSERT_EQ(host_next_timer(), HOST_NEVER);
	ASSERT(!host_run_work());
	adapter->vdev = vdev_create(&adapter->host, RIG_VECTORS);
	ASSERT_EQ(host_heap.live, allocations);
	ASSERT(*bytes == 'r' && !memcmp(bytes, bytes + 1, GUARDED_BYTES - 1));
	return fixture.completions;
}
