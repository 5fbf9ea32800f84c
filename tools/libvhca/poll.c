// SPDX-License-Identifier: GPL-2.0
/*
 * Polling, by the classic call and the extended ones. Both free a completion's CQE and its work
 * queue slots at once, so the device knows exactly what the program has retrieved.
 */

#include <assert.h>

#include "libvhca.h"

static_assert(offsetof(struct vhca_cqe, wqes_done) == sizeof(struct ibv_wc),
	      "a CQE starts with a struct ibv_wc");

/* Needs the CQ's lock. Takes the oldest CQE, if there is one. */
static inline bool vhca_poll_one(struct ibv_cq *ibcq, struct vhca_cq *cq, struct vhca_cqe *cqe)
{
	uint32_t consumer = cq->ring.header->consumer;
	struct vhca_qp *qp;

	if (!vhca_cq_waiting(&cq->ring, consumer))
		return false;

	*cqe = *(struct vhca_cqe *)vhca_ring_entry(&cq->ring, consumer);
	/* This is the last moment at which the send buffers are the device's. */
	if (unlikely(cqe->has_checksums))
		vhca_report_polled(ibcq, consumer);
	vhca_cq_consume(&cq->ring, consumer + 1);
	qp = vhca_cq_find_qp(cq, cqe->qpn);
	if (qp && unlikely(qp->sq.checked))
		vhca_buffers_retrieve(qp, cqe);
	if (qp && cqe->is_receive && qp->srq)
		vhca_srq_free_slots(qp->srq, 1);
	else if (qp)
		vhca_wq_retrieve(cqe->is_receive ? qp->rq.counts : qp->sq.counts, cqe->wqes_done);
	return true;
}

void vhca_poll_purge(struct vhca_cq *cq, struct vhca_qp *qp)
{
	uint32_t receives = 0;

	vhca_cq_consume(&cq->ring, vhca_cq_remove_qp(&cq->ring, qp->number, &receives));
	if (qp->srq)
		vhca_srq_free_slots(qp->srq, receives);
}

int vhca_poll_cq(struct ibv_cq *ibcq, int wanted, struct ibv_wc *wc)
{
	struct vhca_cq *cq = vhca_find(ibcq);
	struct vhca_cqe cqe;
	int count = 0;

	vhca_cq_lock(cq);
	for (; count < wanted && vhca_poll_one(ibcq, cq, &cqe); count++, wc++) {
		if (vhca_cqe_has_details(&cqe)) {
			cqe.timestamp_low = 0;
			memcpy(wc, &cqe, sizeof(*wc));
		} else {
			wc->wr_id = cqe.wr_id;
			wc->status = cqe.status;
			wc->vendor_err = cqe.vendor_error;
			wc->qp_num = cqe.qpn;
		}
	}
	vhca_cq_unlock(cq);
	return count;
}

static int vhca_poll_step(struct ibv_cq_ex *ibcq, struct vhca_cq *cq)
{
	if (!vhca_poll_one(ibv_cq_ex_to_cq(ibcq), cq, &cq->cqe))
		return ENOENT;

	ibcq->wr_id = cq->cqe.wr_id;
	ibcq->status = cq->cqe.status;
	return 0;
}

static int vhca_start_poll(struct ibv_cq_ex *ibcq, struct ibv_poll_cq_attr *attr)
{
	struct vhca_cq *cq = vhca_find(ibcq);
	int err;

	vhca_cq_lock(cq);
	err = vhca_poll_step(ibcq, cq);
	if (err)
		vhca_cq_unlock(cq);
	else
		WRITE_ONCE(cq->batch_thread, __builtin_thread_pointer());
	return err;
}

static int vhca_next_poll(struct ibv_cq_ex *ibcq)
{
	return vhca_poll_step(ibcq, vhca_find(ibcq));
}

static void vhca_end_poll(struct ibv_cq_ex *ibcq)
{
	struct vhca_cq *cq = vhca_find(ibcq);

	WRITE_ONCE(cq->batch_thread, NULL);
	vhca_cq_unlock(cq);
}

static const struct vhca_cqe *vhca_poll_current(struct ibv_cq_ex *ibcq)
{
	return &((struct vhca_cq *)vhca_find(ibcq))->cqe;
}

static enum ibv_wc_opcode vhca_read_opcode(struct ibv_cq_ex *ibcq)
{
	return vhca_poll_current(ibcq)->opcode;
}

static uint32_t vhca_read_vendor_err(struct ibv_cq_ex *ibcq)
{
	return vhca_poll_current(ibcq)->vendor_error;
}

static uint32_t vhca_read_byte_len(struct ibv_cq_ex *ibcq)
{
	return vhca_poll_current(ibcq)->length;
}

static __be32 vhca_read_imm_data(struct ibv_cq_ex *ibcq)
{
	return vhca_poll_current(ibcq)->imm;
}

static uint32_t vhca_read_qp_num(struct ibv_cq_ex *ibcq)
{
	return vhca_poll_current(ibcq)->qpn;
}

static uint32_t vhca_read_src_qp(struct ibv_cq_ex *ibcq)
{
	return vhca_poll_current(ibcq)->source_qpn;
}

static unsigned int vhca_read_wc_flags(struct ibv_cq_ex *ibcq)
{
	return vhca_poll_current(ibcq)->flags;
}

static uint8_t vhca_read_sl(struct ibv_cq_ex *ibcq)
{
	return vhca_poll_current(ibcq)->network;
}

/* RoCE has no LIDs. */
static uint32_t vhca_read_slid(struct ibv_cq_ex *ibcq)
{
	return 0;
}

static uint8_t vhca_read_dlid_path_bits(struct ibv_cq_ex *ibcq)
{
	return 0;
}

/* As on an adapter, a field that was not asked for has no reader. */
#define INSTALL(name) (ibcq->read_##name = ibcq->read_##name ? vhca_read_##name : NULL)

void vhca_poll_install(struct ibv_cq_ex *ibcq)
{
	ibcq->start_poll = vhca_start_poll;
	ibcq->next_poll = vhca_next_poll;
	ibcq->end_poll = vhca_end_poll;
	INSTALL(opcode);
	INSTALL(vendor_err);
	INSTALL(byte_len);
	INSTALL(imm_data);
	INSTALL(qp_num);
	INSTALL(src_qp);
	INSTALL(wc_flags);
	INSTALL(sl);
	INSTALL(slid);
	INSTALL(dlid_path_bits);
}
