// SPDX-License-Identifier: GPL-2.0
/* What the generator does to its rings. */
#include "generator.h"

#define SGES 3
#define SEND_WQE_BYTES (sizeof(struct rxe_send_wqe) + SGES * sizeof(struct rxe_sge))
#define RECV_WQE_BYTES (sizeof(struct rxe_recv_wqe) + SGES * sizeof(struct rxe_sge))
#define CQE_BYTES 64

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* The entry is within the span, even if another thread is just replacing the ring. */
static void *entry(const struct ring *ring, u32 index)
{
	return ring->header->data + ((index & ring->mask) << ring->shift) % (SPAN - 4 * KIB);
}

static void push(struct ring *ring, void *wqe, size_t size)
{
	u32 index = LOAD(ring->header->producer_index), next = (index + 1) & ring->mask;

	if (next == LOAD(ring->header->consumer_index) && !one_in(50))
		return;
	if (one_in(30))
		corrupt(wqe, size);
	memcpy(entry(ring, index), wqe, size);
	STORE(ring->header->producer_index, next);
}

static struct rxe_sge any_range(u32 length)
{
	const struct object *mr = any(MR);

	return (struct rxe_sge){ (uintptr_t)mr->start + 8 * below(64), length, mr->number };
}

static void set_operands(struct rxe_send_wqe *wqe, const struct object *qp)
{
	const struct object *mr = any(MR), *mw = any(MW);
	u32 rkey = one_in(30) ? mw->rkey : mr->rkey;
	struct rxe_send_wr *wr = &wqe->wr;

	if (qp->type == IBV_QPT_UD) {
		wr->wr.ud.remote_qpn = one_in(4) ? 0xffffff : one_in(4) ? below(qp->number + 8) :
									  qp->number;
		wr->wr.ud.remote_qkey = GENERATOR_QKEY;
		wr->wr.ud.ah_num = any(AH)->number;
	} else if (wr->opcode == IBV_WR_BIND_MW) {
		wr->wr.mw = (typeof(wr->wr.mw)){
			(uintptr_t)mr->start, 4 * KIB, mr->number, mw->rkey, mw->rkey,
			REMOTE_ACCESS,
		};
	} else {
		wr->wr.atomic = (typeof(wr->wr.atomic)){ (uintptr_t)mr->start, 1, 2, rkey, 0 };
		if (wr->opcode < IBV_WR_ATOMIC_CMP_AND_SWP)
			wr->wr.rdma.rkey = rkey;
		wr->ex.invalidate_rkey = mw->rkey;
	}
}

static u32 any_opcode(u32 type)
{
	if (one_in(12))
		return below(17);
	if (type == IBV_QPT_UD)
		return IBV_WR_SEND + below(2);
	return below(type == IBV_QPT_RC ? IBV_WR_LOCAL_INV : IBV_WR_RDMA_READ);
}

static void post_request(struct object *qp)
{
	u64 room[SEND_WQE_BYTES / sizeof(u64)] = {};
	struct rxe_send_wqe *wqe = (void *)room;
	bool is_atomic;

	wqe->wr.opcode = any_opcode(qp->type);
	wqe->wr.send_flags = below(8) | IBV_SEND_SIGNALED * below(2);
	is_atomic = wqe->wr.opcode > IBV_WR_RDMA_READ;
	wqe->dma.num_sge = is_atomic ? 1 : 1 + below(SGES);
	for (u32 i = 0; i < wqe->dma.num_sge; i++) {
		struct rxe_sge sge = any_range(is_atomic ? 8 : below(one_in(16) ? SPAN / 4 : 300));

		memcpy((u8 *)(wqe + 1) + i * sizeof(sge), &sge, sizeof(sge));
		wqe->dma.length += sge.length;
	}
	if (one_in(16)) {
		wqe->wr.send_flags |= IBV_SEND_INLINE;
		wqe->dma.length = 8 * below(6);
	}
	set_operands(wqe, qp);
	push(&qp->rings[1], &room, sizeof(room));
}

void ring_doorbell(const struct object *qp)
{
	struct ib_uverbs_post_send in = {
		.qp_handle = qp->handle, .wqe_size = sizeof(struct ib_uverbs_send_wr),
	};
	struct ib_uverbs_post_send_resp out = {};

	CALL(POST_SEND, SIZED(in), SIZED(out));
}

void post_requests(void)
{
	struct object *qp = any(QP);

	for (u32 left = 1 + below(6); left; left--)
		post_request(qp);
	ring_doorbell(qp);
}

void post_receives(void)
{
	struct ring *ring = any(one_in(4) ? SRQ : QP)->rings;
	u64 room[RECV_WQE_BYTES / sizeof(u64)];
	struct rxe_recv_wqe head = { .dma.num_sge = SGES };

	for (u32 left = 1 + below(12); left; left--) {
		u8 *end = mempcpy(room, &head, sizeof(head));

		for (int i = 0; i < SGES; i++) {
			struct rxe_sge sge = any_range(one_in(30) ? below(100) : SPAN / 4);

			end = mempcpy(end, &sge, sizeof(sge));
		}
		push(ring, &room, sizeof(room));
	}
}

void poll_completions(void)
{
	struct ring *ring = any(CQ)->rings;
	u32 index = LOAD(ring->header->consumer_index) & ring->mask;

	for (u32 left = 200; left && index != LOAD(ring->header->producer_index); left--) {
		const struct ib_uverbs_wc *wc = entry(ring, index);

		expect_no_kernel_bytes("a completion", wc, CQE_BYTES);
		/* A stale index leads to entries that were never written. */
		if (wc->qp_num)
			counts->completions[wc->status % STATUSES]++;
		index = (index + 1) & ring->mask;
	}
	STORE(ring->header->consumer_index, index);
}

/* Corrupts a ring, mostly in the WQEs that the device will read next. */
void scribble(void)
{
	enum kind kind = one_in(8) ? CQ + below(2) : QP;
	struct ring *ring = &any(kind)->rings[kind == QP && !one_in(3)];
	struct rxe_queue_buf *header = ring->header;
	u32 *words[] = { &header->producer_index, &header->consumer_index, &header->index_mask };

	if (one_in(30))
		corrupt(header, 8 * sizeof(u32));
	else if (kind == CQ || one_in(20))
		corrupt(words[below(ARRAY_SIZE(words))], sizeof(u32));
	else
		corrupt(entry(ring, LOAD(header->consumer_index) + below(4)), SEND_WQE_BYTES);
}
