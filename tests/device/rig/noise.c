// SPDX-License-Identifier: GPL-2.0

#include "noise.h"
#include "wire.h"

#define REGION_BYTES (70 * KIB)
#define FAST_PAGES 20
#define MAD_BYTES 256
#define USED_ADDRESSES 4

enum {
	WRITABLE,
	READ_ONLY,
	OTHER_PD,
	LOCAL_ONLY,	/* never named as a local buffer */
	REGIONS
};

static struct target {
	struct adapter *adapter;
	struct qp_kind kind;
	struct pair pair;
	struct region *regions[REGIONS];
	u8 before[REGIONS][REGION_BYTES + PAGE_BYTES];
	u32 keys[VHCA_MR_KINDS];	/* of the kinds that WQEs change */
	const struct region *last_bound;
	struct memory *fast_pages;	/* addresses that a privileged QP may register */
} target;

void spoil(void *thing, u32 size)
{
	do {
		u32 width = 1 << random_below(4);
		u64 value = random_edgy();

		memcpy(thing + random_below(size / width) * width, &value, width);
	} while (one_in(3));
}

struct qp_kind random_kind(void)
{
	return (struct qp_kind) {
		.type = one_in(2) ? VHCA_QP_RC : random_below(VHCA_QP_TYPES),
		.flags = random_below(2 * VHCA_QP_USES_SRQ),
	};
}

struct vhca_gid random_group(void)
{
	return (struct vhca_gid) { .raw = { 0xff, random_below(2) } };
}

static bool sends_datagrams(void)
{
	return target.kind.type == VHCA_QP_UD || target.kind.type == VHCA_QP_GSI;
}

static void create_keys(void)
{
	struct memory *scratch = memory_create(target.adapter, FAST_PAGES * PAGE_BYTES);

	for (u32 kind = VHCA_MR_FAST; kind < VHCA_MR_KINDS; kind++)
		target.keys[kind] = key_create(target.adapter, kind, FAST_PAGES);
	target.fast_pages = memory_create(target.adapter, PAGE_BYTES);
	for (u32 i = 0; i < PAGE_BYTES / sizeof(u64); i++) {
		u64 dma = scratch->dma[i % FAST_PAGES] + (one_in(100) ? 1 << random_below(13) : 0);

		memory_write(target.fast_pages, i * sizeof(dma), &dma, sizeof(dma));
	}
}

struct pair *victim_create(struct qp_kind kind)
{
	static const u32 access[REGIONS] = {
		[WRITABLE] = VHCA_ACCESS_ALL,
		[READ_ONLY] = VHCA_ACCESS_REMOTE_READ | VHCA_ACCESS_BIND,
		[OTHER_PD] = VHCA_ACCESS_ALL,
		[LOCAL_ONLY] = VHCA_ACCESS_LOCAL_WRITE,
	};
	struct region *foreign;

	target.kind = kind;
	target.pair = pair_create_as(default_path(), kind);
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

	create_keys();
	target.last_bound = target.regions[WRITABLE];
	if (kind.type == VHCA_QP_UD) {
		MUST(target.adapter, ATTACH_MCAST, target.pair.a.qp->number, .gid = random_group());
		MUST(target.adapter, ATTACH_MCAST, target.pair.b.qp->number, .gid = random_group());
	}
	/* A command may name any page, so later ones lie where no flaw leads back to these. */
	target.adapter->last_dma += 0x0101010100000000;
	ASSERT_LT(target.adapter->last_number, NUMBERS);
	return &target.pair;
}

void victim_destroy(void)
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

/* Mostly of @kind, and mostly with the tag that it has. */
static u32 random_key(enum vhca_mr_kind kind)
{
	return target.keys[one_in(8) ? random_between(VHCA_MR_FAST, VHCA_MW_TYPE_2) : kind] +
	       one_in(8);
}

static struct vhca_sge random_sge(u32 regions, u32 length)
{
	bool changing_key = one_in(regions == REGIONS ? 4 : 40);
	const struct region *region = changing_key ? target.last_bound :
				      target.regions[one_in(6) ? random_below(regions) : WRITABLE];
	struct vhca_sge sge = region_sge(region, 8 * random_below(100), length);

	if (one_in(12))
		sge.addr = region->iova + (one_in(2) ? REGION_BYTES - length : 0) +
			   random_below(17) - 8;
	if (changing_key)
		sge.key = random_key(random_between(VHCA_MR_FAST, VHCA_MW_TYPE_2));
	if (one_in(40))
		spoil(&sge, sizeof(sge));
	return sge;
}

static u32 random_length(void)
{
	if (target.kind.type == VHCA_QP_GSI && one_in(2))
		return MAD_BYTES;
	return one_in(10) ? random_between(60 * KIB, 68 * KIB) : random_below(2000);
}

static u32 random_opcode(void)
{
	static const u32 rarer[] = {
		VHCA_WQE_LOCAL_INVALIDATE, VHCA_WQE_BIND, VHCA_WQE_SEND_INVALIDATE, VHCA_WQE_FLUSH,
		VHCA_WQE_ATOMIC_WRITE, VHCA_WQE_REGISTER,
	};

	if (sends_datagrams() && !one_in(8))
		return random_between(VHCA_WQE_SEND, VHCA_WQE_SEND_IMM);
	if (target.kind.type == VHCA_QP_UC && one_in(2))
		return random_below(VHCA_WQE_READ);
	return one_in(3) ? rarer[random_below(ARRAY_SIZE(rarer))] :
			   random_below(VHCA_WQE_FETCH_ADD + 1);
}

static void address(struct vhca_wqe_control *control)
{
	struct end *end = one_in(2) ? &target.pair.a : &target.pair.b;

	control->destination.qpn = one_in(4) ? VHCA_MULTICAST_QPN : end->qp->number;
	control->destination.qkey = one_in(2) ? VHCA_OWN_QKEY : one_in(8);
	control->datagram.ah_number = one_in(20) ? random_edgy() : random_below(USED_ADDRESSES);
}

static struct send_wqe plausible_send_wqe(void)
{
	const struct region *region = target.regions[one_in(2) ? random_below(REGIONS) : WRITABLE];
	u32 opcode = random_opcode();
	u32 length = opcode > VHCA_WQE_READ ? 8 : random_length();
	struct send_wqe wqe = make_wqe(0, opcode, random_sge(LOCAL_ONLY, length),
				       random_sge(REGIONS, length));

	switch (opcode) {
	case VHCA_WQE_BIND:
		target.last_bound = region;
		return bind_wqe(0, random_key(VHCA_MW_TYPE_1 + one_in(2)), region);
	case VHCA_WQE_REGISTER:
		return register_wqe(0, random_key(VHCA_MR_FAST), region);
	case VHCA_WQE_LOCAL_INVALIDATE:
	case VHCA_WQE_SEND_INVALIDATE:
		if (!one_in(8))
			wqe.head.control.invalidate_key =
				random_key(one_in(2) ? VHCA_MR_FAST : VHCA_MW_TYPE_2);
		break;
	}
	if (sends_datagrams())
		address(&wqe.head.control);
	return wqe;
}

static struct send_wqe random_send_wqe(void)
{
	struct send_wqe wqe = plausible_send_wqe();
	struct vhca_wqe_control *control = &wqe.head.control;

	if (one_in(8)) {
		wqe.head.data.num_sge = random_below(VHCA_MAX_SGE + 1);
		for (u32 i = 0; i < VHCA_MAX_SGE; i++)
			wqe.sge[i] = random_sge(one_in(8) ? LOCAL_ONLY : 1, random_below(300));
	}
	if (one_in(10))
		spoil(control, sizeof(*control));
	if (one_in(10))
		spoil(&wqe.head.data, sizeof(wqe.head.data));
	if (one_in(100))
		random_fill(&wqe, sizeof(wqe));

	/* The kernel may register any page, so it is not given those that we watch. */
	if (control->opcode == VHCA_WQE_REGISTER && (target.kind.flags & VHCA_QP_PRIVILEGED))
		control->reg.pages = target.fast_pages->dma[0] +
				     (one_in(4) ? 4 * random_below(PAGE_BYTES / 4) : 0);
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
	struct ring *rings[] = { &end->qp->sq, qp_receives(end->qp), &end->cq->ring };
	struct vhca_ring_header *header = rings[random_below(3)]->header;
	u32 *words[] = {
		&header->producer, &header->consumer, &header->index_mask, &header->entry_shift,
		&header->superseded, &header->abandoned,
	};

	*words[random_below(one_in(2) ? 2 : ARRAY_SIZE(words))] = random_edgy();
}

static void rewrite_an_address(void)
{
	struct vhca_av *entry = &target.adapter->addresses[random_below(USED_ADDRESSES)];
	struct vhca_gid gid = one_in(2) ? random_group() : target.adapter->gid;

	*entry = (struct vhca_av) { .valid = true, .pdn = RIG_PDN };
	memcpy(entry->dgid, gid.raw, sizeof(entry->dgid));
	if (one_in(2))
		spoil(entry, sizeof(*entry));
}

void misbehave(struct end *end)
{
	static const char *const scripts[] = { "", "", "q", "a", "aa", ".a", ".q", "qqq", "aaa" };
	struct send_wqe send = random_send_wqe();
	struct recv_wqe recv = random_recv_wqe();
	struct qp *qp = end->qp;

	wire_script(scripts[random_below(ARRAY_SIZE(scripts))]);
	wqe_copy_av(&send, qp->adapter);
	scribble(&qp->sq, &send, sizeof(send), !one_in(4));
	if (one_in(2))
		scribble(qp_receives(qp), &recv, sizeof(recv), !one_in(4));
	if (one_in(40))
		spoil_an_index(end);
	if (sends_datagrams() && one_in(4))
		rewrite_an_address();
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

struct vhca_qp_attr random_path(void)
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
