// SPDX-License-Identifier: GPL-2.0

#include "key.h"
#include "message.h"
#include "qp.h"

static enum vdev_verdict fail_receive(struct vdev_qp *qp, enum vhca_cqe_status status)
{
	vdev_qp_enter_error(qp);
	vdev_rq_complete(qp, &(struct vhca_cqe) { .status = status }, false);

	switch (status) {
	case VHCA_CQE_LOC_LEN_ERR:
	case VHCA_CQE_REM_INV_REQ_ERR:
		return VDEV_FAILED_INVALID;
	case VHCA_CQE_KEY_ERR:
		return VDEV_FAILED_ACCESS;
	default:
		return VDEV_FAILED_OPERATION;
	}
}

static enum vdev_verdict no_receive(struct vdev_qp *qp)
{
	/* Looking for one may have found the queue corrupt. */
	return vdev_qp_state(qp) == VHCA_QPS_ERR ? VDEV_FAILED_OPERATION : VDEV_NO_RECEIVE;
}

static void complete_receive(struct vdev_qp *qp, const struct vdev_packet *request, u32 length)
{
	struct vhca_cqe cqe = {
		.opcode = request->kind == VDEV_SEND ? VHCA_CQE_RECV : VHCA_CQE_RECV_RDMA_WITH_IMM,
		.length = length,
		.source_qpn = qp->attr.dest_qpn,
	};

	if (request->flags & VDEV_IMMEDIATE) {
		cqe.flags = VHCA_CQE_WITH_IMM;
		cqe.imm = request->imm;
	} else if (request->flags & VDEV_INVALIDATE) {
		cqe.flags = VHCA_CQE_WITH_INVALIDATE;
		cqe.invalidated_key = request->invalidate_key;
	}
	if (request->envelope) {
		cqe.flags |= VHCA_CQE_WITH_HEADER;
		cqe.network = request->envelope->network;
		cqe.vlan = request->envelope->vlan;
		cqe.source_qpn = request->envelope->source_qpn;
	}
	/* A CQ that loses this takes our QP down, but the message did arrive. */
	vdev_rq_complete(qp, &cqe, request->flags & VDEV_SOLICITED);
}

/* The payload is in place, and the message has @received bytes so far. */
static inline enum vdev_verdict delivered(struct vdev_qp *qp, const struct vdev_packet *request,
					  u32 received)
{
	struct vdev_rq_progress *at = &qp->rq.at;

	at->in_message = !(request->flags & VDEV_LAST);
	at->kind = request->kind;
	at->received = at->in_message ? received : 0;
	if (!at->in_message && (request->kind == VDEV_SEND || (request->flags & VDEV_IMMEDIATE)))
		complete_receive(qp, request, received);
	return VDEV_DELIVERED;
}

/* Writes @length bytes to the receive: the network header, if any, and the payload. */
static enum vdev_copy_result fill_receive(struct vdev_qp *qp, const struct vdev_packet *request,
					  u32 length)
{
	struct vdev_rq *rq = &qp->rq;
	struct vdev_buffer buffer = vdev_buffer_of(&rq->rights, rq->wqe.tail.sge,
						   VHCA_ACCESS_LOCAL_WRITE, rq->at.received);

	if (!vdev_buffer_check(&buffer, length))
		return VDEV_BAD_DESTINATION;

	if (request->envelope) {
		struct vdev_buffer header = { .bytes = request->envelope->header };

		if (vdev_buffer_copy(&buffer, &header, VHCA_NETWORK_HEADER_SIZE) != VDEV_COPIED)
			return VDEV_BAD_DESTINATION;
		buffer.offset += VHCA_NETWORK_HEADER_SIZE;
	}
	return vdev_buffer_copy(&buffer, &request->payload, request->length);
}

static enum vdev_verdict place_send(struct vdev_qp *qp, const struct vdev_packet *request)
{
	u32 length = request->length + (request->envelope ? VHCA_NETWORK_HEADER_SIZE : 0);
	struct vdev_rq *rq = &qp->rq;
	u64 received = (u64)rq->at.received + length;
	enum vdev_copy_result result;

	if (!vdev_rq_take(qp))
		return no_receive(qp);
	if (rq->wqe.status)
		return fail_receive(qp, rq->wqe.status);
	if (!vdev_packet_fits(request, qp->attr.mtu))
		return fail_receive(qp, VHCA_CQE_REM_INV_REQ_ERR);
	if (received > min_t(u64, rq->wqe.length, VHCA_MAX_MESSAGE))
		return fail_receive(qp, VHCA_CQE_LOC_LEN_ERR);

	result = fill_receive(qp, request, length);
	if (result == VDEV_BAD_SOURCE)
		return VDEV_PAYLOAD_GONE;
	if (result == VDEV_BAD_DESTINATION)
		return fail_receive(qp, VHCA_CQE_LOC_PROT_ERR);
	if ((request->flags & VDEV_INVALIDATE) && !vdev_key_invalidate(qp, request->invalidate_key))
		return fail_receive(qp, VHCA_CQE_KEY_ERR);
	return delivered(qp, request, received);
}

static bool write_is_valid(struct vdev_qp *qp, const struct vdev_packet *request, u64 received)
{
	u32 total = qp->rq.at.target.length;

	if (!vdev_packet_fits(request, qp->attr.mtu))
		return false;
	if (total > VHCA_MAX_MESSAGE ||
	    (request->flags & VDEV_LAST ? received != total : received >= total)) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_LENGTH);
		return false;
	}
	return qp->attr.access & VHCA_ACCESS_REMOTE_WRITE;
}

/* Under a check, a program that polls the end of a write to a relaxed MR sees it too soon. */
static enum vdev_copy_result vdev_message_copy_checked(const struct vdev_buffer *target,
						       const struct vdev_packet *request)
{
	struct vdev_buffer to = *target, from = request->payload;
	u32 last = request->length - 1;

	if (!(request->flags & VDEV_LAST) || !request->length || !vdev_buffer_is_relaxed(target) ||
	    !vdev_buffer_check(target, request->length))
		return vdev_buffer_copy(target, &request->payload, request->length);

	to.offset += last;
	from.offset += last;
	return vdev_buffer_copy(&to, &from, 1) ?: vdev_buffer_copy(target, &request->payload, last);
}

static enum vdev_verdict place_write(struct vdev_qp *qp, const struct vdev_packet *request)
{
	struct vdev_rq_progress *at = &qp->rq.at;
	u64 received = (u64)at->received + request->length;
	struct vdev_buffer buffer;

	if (request->flags & VDEV_FIRST)
		at->target = request->remote;
	if (!write_is_valid(qp, request, received))
		return VDEV_INVALID;

	buffer = vdev_qp_target(qp, &at->target, VHCA_ACCESS_REMOTE_WRITE, at->received);
	/* A plain write in one run is checked by its copy. */
	if ((request->flags & VDEV_FIRST) &&
	    (request->flags & (VDEV_LAST | VDEV_IMMEDIATE)) != VDEV_LAST &&
	    !vdev_buffer_check(&buffer, at->target.length))
		return VDEV_DENIED;
	/* Only the wr_id of this receive matters. */
	if ((request->flags & VDEV_IMMEDIATE) && !vdev_rq_take(qp))
		return no_receive(qp);

	switch (unlikely(qp->ledger) ?
		vdev_message_copy_checked(&buffer, request) :
		vdev_buffer_copy(&buffer, &request->payload, request->length)) {
	case VDEV_BAD_SOURCE:
		return VDEV_PAYLOAD_GONE;
	case VDEV_BAD_DESTINATION:
		return VDEV_DENIED;
	default:
		return delivered(qp, request, received);
	}
}

enum vdev_verdict vdev_message_place(struct vdev_qp *qp, const struct vdev_packet *request)
{
	switch (request->kind) {
	case VDEV_SEND:
		return place_send(qp, request);
	case VDEV_WRITE:
		return place_write(qp, request);
	default:
		return VDEV_INVALID;
	}
}

void vdev_message_drop(struct vdev_qp *qp)
{
	qp->rq.at.in_message = false;
	qp->rq.at.received = 0;
}
