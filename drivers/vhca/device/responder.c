// SPDX-License-Identifier: GPL-2.0
/*
 * A request changes the responder's state only once it has been carried out, so
 * one that is refused for now, or whose payload vanishes, might as well have
 * been lost.
 */

#include "qp.h"

static enum vdev_outcome answer(struct vdev_packet *reply, enum vdev_packet_kind kind, u32 psn)
{
	reply->kind = kind;
	reply->psn = psn;
	return VDEV_REPLIED;
}

static enum vdev_outcome ack_all(struct vdev_qp *qp, struct vdev_packet *reply)
{
	return answer(reply, VDEV_ACK, vdev_psn_add(qp->rq.at.expected_psn, -1));
}

/* Refuses a request for good, where no receive can carry the bad news. */
static enum vdev_outcome reject(struct vdev_qp *qp, const struct vdev_packet *request,
				struct vdev_packet *reply, enum vdev_packet_kind nak)
{
	vdev_qp_enter_error(qp);
	vdev_qp_event(qp, nak == VDEV_NAK_ACCESS ? VHCA_EQE_QP_ACCESS_ERROR :
						   VHCA_EQE_QP_REQUEST_ERROR);
	return answer(reply, nak, request->psn);
}

/* Refuses a request for good, and fails the receive that it was for. */
static enum vdev_outcome fail_receive(struct vdev_qp *qp, const struct vdev_packet *request,
				      struct vdev_packet *reply, enum vhca_cqe_status status)
{
	bool our_fault = status == VHCA_CQE_LOC_PROT_ERR || status == VHCA_CQE_LOC_QP_OP_ERR;

	vdev_qp_enter_error(qp);
	vdev_rq_complete(qp, &(struct vhca_cqe) { .status = status }, false);
	return answer(reply, our_fault ? VDEV_NAK_OPERATION : VDEV_NAK_INVALID, request->psn);
}

static enum vdev_outcome not_ready(struct vdev_qp *qp, const struct vdev_packet *request,
				   struct vdev_packet *reply)
{
	/* Looking for a receive has found the queue corrupt. */
	if (vdev_qp_state(qp) == VHCA_QPS_ERR)
		return answer(reply, VDEV_NAK_OPERATION, request->psn);

	qp->rq.at.nak_sent = true;
	reply->rnr_timer = qp->attr.min_rnr_timer;
	return answer(reply, VDEV_NAK_RNR, request->psn);
}

static void accept(struct vdev_rq *rq, u32 packets)
{
	rq->at.expected_psn = vdev_psn_add(rq->at.expected_psn, packets);
	rq->at.nak_sent = false;
}

static struct vdev_buffer local_buffer(struct vdev_qp *qp, const struct vhca_sge *sge, u32 access,
				       u32 offset)
{
	return (struct vdev_buffer) {
		.vdev = qp->vdev,
		.pdn = qp->pdn,
		.access = access,
		.sge = sge,
		.offset = offset,
	};
}

/* The payload of a send or a write is in place. */
static enum vdev_outcome accept_payload(struct vdev_qp *qp, const struct vdev_packet *request,
					struct vdev_packet *reply, u32 received)
{
	bool immediate = request->flags & VDEV_IMMEDIATE;
	struct vdev_rq *rq = &qp->rq;

	if ((request->flags & VDEV_LAST) && (request->kind == VDEV_SEND || immediate)) {
		struct vhca_cqe cqe = {
			.opcode = request->kind == VDEV_SEND ? VHCA_CQE_RECV :
							       VHCA_CQE_RECV_RDMA_WITH_IMM,
			.length = received,
			.imm = immediate ? request->imm : 0,
			.flags = immediate ? VHCA_CQE_WITH_IMM : 0,
		};

		/* A CQ that loses this takes our QP down, but the message did arrive. */
		vdev_rq_complete(qp, &cqe, request->flags & VDEV_SOLICITED);
	}

	rq->at.in_message = !(request->flags & VDEV_LAST);
	rq->at.kind = request->kind;
	rq->at.received = rq->at.in_message ? received : 0;
	accept(rq, vdev_packets(request->length, request->mtu));
	return ack_all(qp, reply);
}

static enum vdev_outcome receive_send(struct vdev_qp *qp, const struct vdev_packet *request,
				      struct vdev_packet *reply)
{
	enum vdev_copy_result result = VDEV_BAD_DESTINATION;
	struct vdev_rq *rq = &qp->rq;
	u64 received = (u64)rq->at.received + request->length;
	struct vdev_buffer buffer;

	if (request->flags & VDEV_FIRST) {
		enum vhca_cqe_status status;

		if (!vdev_rq_has_receive(qp))
			return not_ready(qp, request, reply);
		status = vdev_recv_wqe_fetch(&rq->wqe, &rq->ring, rq->at.done);
		if (status)
			return fail_receive(qp, request, reply, status);
	}
	if (!vdev_packet_fits(request, qp->attr.mtu))
		return fail_receive(qp, request, reply, VHCA_CQE_REM_INV_REQ_ERR);
	if (received > min_t(u64, rq->wqe.length, VHCA_MAX_MESSAGE))
		return fail_receive(qp, request, reply, VHCA_CQE_LOC_LEN_ERR);

	buffer = local_buffer(qp, rq->wqe.sge, VHCA_ACCESS_LOCAL_WRITE, rq->at.received);
	if (vdev_buffer_check(&buffer, request->length))
		result = vdev_buffer_copy(&buffer, &request->payload, request->length);
	if (result == VDEV_BAD_SOURCE)
		return VDEV_UNREADABLE;
	if (result == VDEV_BAD_DESTINATION)
		return fail_receive(qp, request, reply, VHCA_CQE_LOC_PROT_ERR);
	return accept_payload(qp, request, reply, received);
}

static bool write_is_valid(struct vdev_qp *qp, const struct vdev_packet *request, u64 received)
{
	u32 total = qp->rq.at.target.length;

	return (qp->attr.access & VHCA_ACCESS_REMOTE_WRITE) &&
	       vdev_packet_fits(request, qp->attr.mtu) && total <= VHCA_MAX_MESSAGE &&
	       (request->flags & VDEV_LAST ? received == total : received < total);
}

static enum vdev_outcome receive_write(struct vdev_qp *qp, const struct vdev_packet *request,
				       struct vdev_packet *reply)
{
	struct vdev_rq *rq = &qp->rq;
	u64 received = (u64)rq->at.received + request->length;
	struct vdev_buffer buffer;

	if (request->flags & VDEV_FIRST)
		rq->at.target = request->remote;
	if (!write_is_valid(qp, request, received))
		return reject(qp, request, reply, VDEV_NAK_INVALID);

	buffer = local_buffer(qp, &rq->at.target, VHCA_ACCESS_REMOTE_WRITE, rq->at.received);
	if ((request->flags & VDEV_FIRST) && !vdev_buffer_check(&buffer, rq->at.target.length))
		return reject(qp, request, reply, VDEV_NAK_ACCESS);

	if (request->flags & VDEV_IMMEDIATE) {
		if (!vdev_rq_has_receive(qp))
			return not_ready(qp, request, reply);
		/* Only its wr_id matters. */
		vdev_recv_wqe_fetch(&rq->wqe, &rq->ring, rq->at.done);
	}

	switch (vdev_buffer_copy(&buffer, &request->payload, request->length)) {
	case VDEV_BAD_SOURCE:
		return VDEV_UNREADABLE;
	case VDEV_BAD_DESTINATION:
		return reject(qp, request, reply, VDEV_NAK_ACCESS);
	default:
		return accept_payload(qp, request, reply, received);
	}
}

static bool may_respond(const struct vdev_qp *qp, u32 access)
{
	return (qp->attr.access & access) && qp->attr.max_dest_rd_atomic;
}

/* A read leaves no state behind, so one that comes again is simply done again. */
static enum vdev_outcome receive_read(struct vdev_qp *qp, const struct vdev_packet *request,
				      struct vdev_packet *reply)
{
	if (!may_respond(qp, VHCA_ACCESS_REMOTE_READ) || request->remote.length > VHCA_MAX_MESSAGE)
		return reject(qp, request, reply, VDEV_NAK_INVALID);

	reply->remote = request->remote;
	reply->payload = local_buffer(qp, &reply->remote, VHCA_ACCESS_REMOTE_READ, 0);
	reply->length = request->remote.length;
	reply->mtu = qp->attr.mtu;
	reply->flags = VDEV_FIRST | VDEV_LAST;
	if (!vdev_buffer_check(&reply->payload, reply->length))
		return reject(qp, request, reply, VDEV_NAK_ACCESS);

	if (request->psn == qp->rq.at.expected_psn)
		accept(&qp->rq, vdev_packets(reply->length, reply->mtu));
	return answer(reply, VDEV_READ_RESPONSE, request->psn);
}

static enum vdev_outcome answer_atomic(struct vdev_qp *qp, const struct vdev_atomic_result *result,
				       struct vdev_packet *reply)
{
	reply->original = result->original;
	reply->payload = (struct vdev_buffer) { .bytes = &reply->original };
	reply->length = sizeof(reply->original);
	reply->mtu = qp->attr.mtu;
	reply->flags = VDEV_FIRST | VDEV_LAST;
	return answer(reply, VDEV_ATOMIC_RESPONSE, result->psn);
}

static enum vdev_outcome receive_atomic(struct vdev_qp *qp, const struct vdev_packet *request,
					struct vdev_packet *reply)
{
	struct vhca_sge word = { request->remote.addr, sizeof(u64), request->remote.key };
	struct vdev_buffer buffer = local_buffer(qp, &word, VHCA_ACCESS_REMOTE_ATOMIC, 0);
	struct vdev_atomic_result result = { .psn = request->psn };
	struct vdev_rq *rq = &qp->rq;
	bool done;

	if (!may_respond(qp, VHCA_ACCESS_REMOTE_ATOMIC) || word.addr % sizeof(u64))
		return reject(qp, request, reply, VDEV_NAK_INVALID);

	if (request->kind == VDEV_FETCH_ADD)
		done = vdev_buffer_fetch_add(&buffer, request->compare_add, &result.original);
	else
		done = vdev_buffer_compare_swap(&buffer, request->compare_add, request->swap,
						&result.original);
	if (!done)
		return reject(qp, request, reply, VDEV_NAK_ACCESS);

	rq->at.results[rq->at.atomics++ % VHCA_MAX_RD_ATOMIC] = result;
	accept(rq, 1);
	return answer_atomic(qp, &result, reply);
}

/* Newest first, since PSNs wrap. */
static enum vdev_outcome replay_atomic(struct vdev_qp *qp, const struct vdev_packet *request,
				       struct vdev_packet *reply)
{
	const struct vdev_rq_progress *at = &qp->rq.at;

	for (u64 age = 1; age <= min_t(u64, at->atomics, VHCA_MAX_RD_ATOMIC); age++) {
		const struct vdev_atomic_result *result =
			&at->results[(at->atomics - age) % VHCA_MAX_RD_ATOMIC];

		if (result->psn == request->psn)
			return answer_atomic(qp, result, reply);
	}
	return VDEV_NO_REPLY;
}

static enum vdev_outcome receive_duplicate(struct vdev_qp *qp, const struct vdev_packet *request,
					   struct vdev_packet *reply)
{
	if (request->kind == VDEV_READ)
		return receive_read(qp, request, reply);
	if (vdev_is_atomic(request->kind))
		return replay_atomic(qp, request, reply);
	return ack_all(qp, reply);
}

static enum vdev_outcome receive_early(struct vdev_qp *qp, struct vdev_packet *reply)
{
	if (qp->rq.at.nak_sent)
		return VDEV_NO_REPLY;
	qp->rq.at.nak_sent = true;
	return answer(reply, VDEV_NAK_SEQUENCE, qp->rq.at.expected_psn);
}

static enum vdev_outcome receive_expected(struct vdev_qp *qp, const struct vdev_packet *request,
					  struct vdev_packet *reply)
{
	const struct vdev_rq_progress *at = &qp->rq.at;
	bool first = request->flags & VDEV_FIRST;

	if (at->in_message ? first || request->kind != at->kind : !first)
		return reject(qp, request, reply, VDEV_NAK_INVALID);

	switch (request->kind) {
	case VDEV_SEND:
		return receive_send(qp, request, reply);
	case VDEV_WRITE:
		return receive_write(qp, request, reply);
	case VDEV_READ:
		return receive_read(qp, request, reply);
	case VDEV_COMPARE_SWAP:
	case VDEV_FETCH_ADD:
		return receive_atomic(qp, request, reply);
	default:
		return reject(qp, request, reply, VDEV_NAK_INVALID);
	}
}

enum vdev_outcome vdev_responder_receive(struct vdev_qp *qp, const struct vdev_packet *request,
					 struct vdev_packet *reply)
{
	enum vhca_qp_state state = vdev_qp_state(qp);
	struct vdev_rq *rq = &qp->rq;

	lockdep_assert_held(&rq->lock);

	if (state < VHCA_QPS_RTR || state == VHCA_QPS_ERR)
		return VDEV_NO_REPLY;
	if (unlikely(state == VHCA_QPS_RTR) && !rq->at.established) {
		rq->at.established = true;
		vdev_qp_event(qp, VHCA_EQE_ESTABLISHED);
	}

	if (likely(request->psn == rq->at.expected_psn))
		return receive_expected(qp, request, reply);
	if (vdev_psn_before(request->psn, rq->at.expected_psn))
		return receive_duplicate(qp, request, reply);
	return receive_early(qp, reply);
}
