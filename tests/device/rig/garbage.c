// SPDX-License-Identifier: GPL-2.0

#include "garbage.h"
#include "wire.h"

#define MR_BYTES (70 * KIB)
#define FAST_PAGES 20
#define MAD_BYTES 256
#define USED_AVS 4

enum {
	WRITABLE,
	READ_ONLY,
	OTHER_PD,
	LOCAL_ONLY,	/* never named as a local buffer */
	MRS
};

static struct victim {
	struct adapter *adapter;
	struct qp_kind kind;
	struct pair pair;
	struct mr *mrs[MRS];
	u8 before[MRS][MR_BYTES + PAGE_BYTES];
	u32 keys[VHCA_MR_KINDS];	/* of the kinds that WQEs change */
	const struct mr *last_bound;
	struct memory *fast_pages;	/* addresses that a privileged QP may register */
} victim;

void corrupt(void *thing, u32 size)
{
	do {
		u32 width = 1 << random_below(4);
		u64 value = random_edge();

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

struct vhca_gid random_mgid(void)
{
	return (struct vhca_gid) { .raw = { 0xff, random_below(2) } };
}

static bool sends_datagrams(void)
{
	return victim.kind.type == VHCA_QP_UD || victim.kind.type == VHCA_QP_GSI;
}

static void create_keys(void)
{
	struct memory *scratch = memory_create(victim.adapter, FAST_PAGES * PAGE_BYTES);

	for (u32 kind = VHCA_MR_FAST; kind < VHCA_MR_KINDS; kind++)
		victim.keys[kind] = key_create(victim.adapter, kind, FAST_PAGES);
	victim.fast_pages = memory_create(victim.adapter, PAGE_BYTES);
	for (u32 i = 0; i < PAGE_BYTES / sizeof(u64); i++) {
		u64 dma = scratch->dma[i % FAST_PAGES] + (one_in(100) ? 1 << random_below(13) : 0);

		memory_write(victim.fast_pages, i * sizeof(dma), &dma, sizeof(dma));
	}
}

struct pair *victim_create(struct qp_kind kind)
{
	static const u32 access[MRS] = {
		[WRITABLE] = VHCA_ACCESS_ALL,
		[READ_ONLY] = VHCA_ACCESS_REMOTE_READ | VHCA_ACCESS_BIND,
		[OTHER_PD] = VHCA_ACCESS_ALL,
		[LOCAL_ONLY] = VHCA_ACCESS_LOCAL_WRITE,
	};
	struct mr *foreign;

	victim.kind = kind;
	victim.pair = pair_create_as(default_path(), kind);
	victim.adapter = victim.pair.a.adapter;
	victim.adapter->host.prefers_tasklets = one_in(2);
	for (u32 i = 0; i < MRS; i++) {
		struct mr *mr = mr_create(victim.adapter, MR_BYTES, access[i]);

		victim.mrs[i] = mr;
		memory_read(mr->memory, 0, victim.before[i], mr->memory->size);
	}

	foreign = victim.mrs[OTHER_PD];
	MUST(victim.adapter, DESTROY_MR, foreign->key);
	MUST(victim.adapter, CREATE_MR, foreign->key,
	     .mr = { foreign->memory->list, foreign->iova, foreign->length, ~RIG_PDN,
		     VHCA_ACCESS_ALL });

	create_keys();
	victim.last_bound = victim.mrs[WRITABLE];
	if (kind.type == VHCA_QP_UD) {
		MUST(victim.adapter, ATTACH_MCAST, victim.pair.a.qp->number, .gid = random_mgid());
		MUST(victim.adapter, ATTACH_MCAST, victim.pair.b.qp->number, .gid = random_mgid());
	}
	/*
	 * A command may name any page. Later pages get distant DMA addresses, so that corrupting
	 * one of those does not yield a page that victim_destroy() compares.
	 */
	victim.adapter->last_dma += 0x0101010100000000;
	ASSERT_LT(victim.adapter->last_number, NUMBERS);
	return &victim.pair;
}

void victim_destroy(void)
{
	static u8 after[sizeof(victim.before[0])];

	for (u32 i = 0; i < MRS; i++) {
		const struct memory *memory = victim.mrs[i]->memory;

		/* Of the writable MR, only the bytes before its start are compared. */
		memory_read(memory, 0, after, memory->size);
		ASSERT_MEM_EQ(after, victim.before[i],
			      memory->size - (i == WRITABLE ? MR_BYTES : 0));
	}
	adapter_destroy(victim.adapter);
	ASSERT_EQ(host_heap.live, 0);
}

/* A key that is usually of @kind, and usually has the right low bits. */
static u32 random_key(enum vhca_mr_kind kind)
{
	return victim.keys[one_in(8) ? random_between(VHCA_MR_FAST, VHCA_MW_TYPE_2) : kind] +
	       one_in(8);
}

static struct vhca_sge random_sge(u32 mrs, u32 length)
{
	bool changing_key = one_in(mrs == MRS ? 4 : 40);
	const struct mr *mr = changing_key ? victim.last_bound :
				      victim.mrs[one_in(6) ? random_below(mrs) : WRITABLE];
	struct vhca_sge sge = mr_sge(mr, 8 * random_below(100), length);

	if (one_in(12))
		sge.addr = mr->iova + (one_in(2) ? MR_BYTES - length : 0) +
			   random_below(17) - 8;
	if (changing_key)
		sge.key = random_key(random_between(VHCA_MR_FAST, VHCA_MW_TYPE_2));
	if (one_in(40))
		corrupt(&sge, sizeof(sge));
	return sge;
}

static u32 random_length(void)
{
	if (victim.kind.type == VHCA_QP_GSI && one_in(2))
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
	if (victim.kind.type == VHCA_QP_UC && one_in(2))
		return random_below(VHCA_WQE_READ);
	return one_in(3) ? rarer[random_below(ARRAY_SIZE(rarer))] :
			   random_below(VHCA_WQE_FETCH_ADD + 1);
}

static void set_destination(struct vhca_wqe_control *control)
{
	struct end *end = one_in(2) ? &victim.pair.a : &victim.pair.b;

	control->destination.qpn = one_in(4) ? VHCA_MULTICAST_QPN : end->qp->number;
	control->destination.qkey = one_in(2) ? VHCA_OWN_QKEY : one_in(8);
	control->datagram.ah_number = one_in(20) ? random_edge() : random_below(USED_AVS);
}

static struct send_wqe plausible_send_wqe(void)
{
	const struct mr *mr = victim.mrs[one_in(2) ? random_below(MRS) : WRITABLE];
	u32 opcode = random_opcode();
	u32 length = opcode > VHCA_WQE_READ ? 8 : random_length();
	struct send_wqe wqe = make_wqe(0, opcode, random_sge(LOCAL_ONLY, length),
				       random_sge(MRS, length));

	switch (opcode) {
	case VHCA_WQE_BIND:
		victim.last_bound = mr;
		return bind_wqe(0, random_key(VHCA_MW_TYPE_1 + one_in(2)), mr);
	case VHCA_WQE_REGISTER:
		return register_wqe(0, random_key(VHCA_MR_FAST), mr);
	case VHCA_WQE_LOCAL_INVALIDATE:
	case VHCA_WQE_SEND_INVALIDATE:
		if (!one_in(8))
			wqe.head.control.invalidate_key =
				random_key(one_in(2) ? VHCA_MR_FAST : VHCA_MW_TYPE_2);
		break;
	}
	if (sends_datagrams())
		set_destination(&wqe.head.control);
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
		corrupt(control, sizeof(*control));
	if (one_in(10))
		corrupt(&wqe.head.data, sizeof(wqe.head.data));
	if (one_in(100))
		random_fill(&wqe, sizeof(wqe));

	/* A privileged QP may register any page, so keep it off the guarded MRs' pages. */
	if (control->opcode == VHCA_WQE_REGISTER && (victim.kind.flags & VHCA_QP_PRIVILEGED))
		control->reg.pages = victim.fast_pages->dma[0] +
				     (one_in(4) ? 4 * random_below(PAGE_BYTES / 4) : 0);
	return wqe;
}

static struct recv_wqe random_recv_wqe(void)
{
	struct recv_wqe wqe = { .head.data.num_sge = random_between(1, 3) };

	for (u32 i = 0; i < wqe.head.data.num_sge; i++)
		wqe.sge[i] = random_sge(LOCAL_ONLY, one_in(2) ? 68 * KIB : random_length());
	if (one_in(10))
		corrupt(&wqe.head, sizeof(wqe.head));
	return wqe;
}

/* Adds an entry even to a full ring, or else rewrites one of the last few. */
static void write_entry(struct ring *ring, const void *entry, u32 size, bool add)
{
	u32 index = ring->header->producer - (add ? 0 : random_between(1, 3));

	memory_write(ring->memory, ring_offset(ring, index), entry, size);
	if (add)
		ring->header->producer = (index + 1) % ring->desc.entries;
}

static void corrupt_index(struct end *end)
{
	struct ring *rings[] = { &end->qp->sq, qp_receives(end->qp), &end->cq->ring };
	struct vhca_ring_header *header = rings[random_below(3)]->header;
	u32 *words[] = {
		&header->producer, &header->consumer, &header->index_mask, &header->entry_shift,
		&header->superseded, &header->abandoned,
	};

	*words[random_below(one_in(2) ? 2 : ARRAY_SIZE(words))] = random_edge();
}

static void rewrite_av(void)
{
	struct vhca_av *entry = &victim.adapter->avs[random_below(USED_AVS)];
	struct vhca_gid gid = one_in(2) ? random_mgid() : victim.adapter->gid;

	*entry = (struct vhca_av) { .valid = true, .pdn = RIG_PDN };
	memcpy(entry->dgid, gid.raw, sizeof(entry->dgid));
	if (one_in(2))
		corrupt(entry, sizeof(*entry));
}

void write_garbage(struct end *end)
{
	static const char *const scripts[] = { "", "", "q", "a", "aa", ".a", ".q", "qqq", "aaa" };
	struct send_wqe send = random_send_wqe();
	struct recv_wqe recv = random_recv_wqe();
	struct qp *qp = end->qp;

	wire_script(scripts[random_below(ARRAY_SIZE(scripts))]);
	wqe_copy_av(&send, qp->adapter);
	write_entry(&qp->sq, &send, sizeof(send), !one_in(4));
	if (one_in(2))
		write_entry(qp_receives(qp), &recv, sizeof(recv), !one_in(4));
	if (one_in(40))
		corrupt_index(end);
	if (sends_datagrams() && one_in(4))
		rewrite_av();
	if (one_in(10))
		doorbell(victim.adapter, random_below(VHCA_DB_EQ_ARM + 3), random_below(NUMBERS),
			 random_edge());
	if (!one_in(3))
		doorbell(victim.adapter, one_in(2) ? VHCA_DB_SEND : VHCA_DB_SEND_NOW, qp->number,
			 qp->sq.header->producer);
	if (one_in(2))
		elapse(random_below(100 * NSEC_PER_USEC));
	if (one_in(4))
		eq_drain(victim.adapter->async);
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
