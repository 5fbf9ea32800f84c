// SPDX-License-Identifier: GPL-2.0
/*
 * A request changes the responder's state only once it has been carried out, so
 * one that is refused for now, or whose payload vanishes, might as well have
 * been lost.
 */

#include "message.h"
#include "qp.h"
#include "unreliable.h"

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

/* Refuses a request for good, and tells the consumer by an event. */
static enum vdev_outcome reject(struct vdev_qp *qp, const struct vdev_packet *request,
				struct vdev_packet *reply, enum vdev_packet_kind nak)
{
	vdev_qp_enter_error(qp);
	vdev_qp_event(qp, nak == VDEV_NAK_ACCESS ? VHCA_EQE_QP_ACCESS_ERROR :
						   VHCA_EQE_QP_REQUEST_ERROR);
	return answer(reply, nak, request->psn);
}

static void accept(struct vdev_rq *rq, u32 packets)
{
	rq->at.expected_psn = vdev_psn_add(rq->at.expected_psn, packets);
	rq->at.nak_sent = false;
}

/* Only the last packet of a write says that it has immediate data, and only the first has a key. */
static void vdev_responder_deny_receive(struct vdev_qp *qp, const struct vdev_packet *request)
{
	const u32 only = VDEV_FIRST | VDEV_LAST | VDEV_IMMEDIATE;

	if ((request->flags & only) != only || request->length > request->mtu || !vdev_rq_take(qp))
		return;
	vdev_qp_enter_error(qp);
	vdev_rq_complete(qp, &(struct vhca_cqe) { .status = VHCA_CQE_LOC_ACCESS_ERR }, false);
}

static enum vdev_outcome receive_message(struct vdev_qp *qp, const struct vdev_packet *request,
					 struct vdev_packet *reply)
{
	switch (vdev_message_place(qp, request)) {
	case VDEV_DELIVERED:
		accept(&qp->rq, vdev_packets(request->length, request->mtu));
		return ack_all(qp, reply);
	case VDEV_PAYLOAD_GONE:
		return VDEV_UNREADABLE;
	case VDEV_NO_RECEIVE:
		qp->rq.at.nak_sent = true;
		reply->rnr_timer = qp->attr.min_rnr_timer;
		return answer(reply, VDEV_NAK_RNR, request->psn);
	case VDEV_INVALID:
		return reject(qp, request, reply, VDEV_NAK_INVALID);
	case VDEV_DENIED:
		vdev_responder_deny_receive(qp, request);
		return reject(qp, request, reply, VDEV_NAK_ACCESS);
	case VDEV_FAILED_INVALID:
		return answer(reply, VDEV_NAK_INVALID, request->psn);
	case VDEV_FAILED_ACCESS:
		return answer(reply, VDEV_NAK_ACCESS, request->psn);
	default:
		return answer(reply, VDEV_NAK_OPERATION, request->psn);
	}
}

static bool may_respond(const struct vdev_qp *qp, u32 access)
{
	return (qp->attr.access & access) && qp->attr.max_dest_rd_atomic;
}

/* With @length bytes of the reply's payload. */
static enum vdev_outcome answer_read(struct vdev_qp *qp, const struct vdev_packet *request,
				     struct vdev_packet *reply, u32 length)
{
	reply->length = length;
	reply->mtu = qp->attr.mtu;
	reply->flags = VDEV_FIRST | VDEV_LAST;
	if (request->psn == qp->rq.at.expected_psn)
		accept(&qp->rq, vdev_packets(length, reply->mtu));
	return answer(reply, VDEV_READ_RESPONSE, request->psn);
}

static enum vdev_outcome answer_empty(struct vdev_qp *qp, const struct vdev_packet *request,
				      struct vdev_packet *reply)
{
	reply->payload = (struct vdev_buffer) {};
	return answer_read(qp, request, reply, 0);
}

/*
 * A read leaves no state behind, so one that comes again is simply done again. It
 * may be a stale copy, whose key has rightly gone: only the requester can tell.
 */
static enum vdev_outcome receive_read(struct vdev_qp *qp, const struct vdev_packet *request,
				      struct vdev_packet *reply)
{
	if (request->remote.length > VHCA_MAX_MESSAGE) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_LENGTH);
		return reject(qp, request, reply, VDEV_NAK_INVALID);
	}
	if (!may_respond(qp, VHCA_ACCESS_REMOTE_READ))
		return reject(qp, request, reply, VDEV_NAK_INVALID);

	reply->remote = request->remote;
	reply->payload = vdev_qp_target(qp, &reply->remote, VHCA_ACCESS_REMOTE_READ, 0);
	if (vdev_buffer_check(&reply->payload, request->remote.length))
		return answer_read(qp, request, reply, request->remote.length);
	if (request->psn != qp->rq.at.expected_psn)
		return answer(reply, VDEV_NAK_ACCESS, request->psn);
	return reject(qp, request, reply, VDEV_NAK_ACCESS);
}

/* The CPU has done the earlier writes, so they are visible: only the checks remain. */
static enum vdev_outcome receive_flush(struct vdev_qp *qp, const struct vdev_packet *request,
				       struct vdev_packet *reply)
{
	struct vdev_buffer buffer = vdev_qp_target(qp, &request->remote, VHCA_ACCESS_FLUSH, 0);
	u8 placement = request->flush.placement;
	bool allowed;

	if (!may_respond(qp, VHCA_ACCESS_FLUSH) || request->flush.level > VHCA_FLUSH_MR ||
	    !placement || (placement & ~(VHCA_FLUSH_TO_GLOBAL | VHCA_FLUSH_TO_PERSISTENT)))
		return reject(qp, request, reply, VDEV_NAK_INVALID);

	allowed = request->flush.level == VHCA_FLUSH_MR ?
		  vdev_buffer_check_key(&buffer) :
		  vdev_buffer_check(&buffer, request->remote.length);
	if (!allowed || (placement & VHCA_FLUSH_TO_PERSISTENT))
		return reject(qp, request, reply, VDEV_NAK_ACCESS);
	return answer_empty(qp, request, reply);
}

static enum vdev_outcome receive_atomic_write(struct vdev_qp *qp, const struct vdev_packet *request,
					      struct vdev_packet *reply)
{
	struct vhca_sge word = { request->remote.addr, sizeof(u64), request->remote.key };
	struct vdev_buffer buffer = vdev_qp_target(qp, &word, VHCA_ACCESS_REMOTE_WRITE, 0);

	if (!may_respond(qp, VHCA_ACCESS_REMOTE_WRITE) || word.addr % sizeof(u64))
		return reject(qp, request, reply, VDEV_NAK_INVALID);
	if (!vdev_buffer_store(&buffer, request->swap))
		return reject(qp, request, reply, VDEV_NAK_ACCESS);
	return answer_empty(qp, request, reply);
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
	struct vdev_buffer buffer = vdev_qp_target(qp, &word, VHCA_ACCESS_REMOTE_ATOMIC, 0);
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

	*vdev_rq_result(rq, rq->at.atomics++) = result;
	accept(rq, 1);
	return answer_atomic(qp, &result, reply);
}

/* Newest first, since PSNs wrap. */
static enum vdev_outcome replay_atomic(struct vdev_qp *qp, const struct vdev_packet *request,
				       struct vdev_packet *reply)
{
	struct vdev_rq *rq = &qp->rq;

	for (u64 age = 1; age <= min_t(u64, rq->at.atomics, rq->result_room); age++) {
		const struct vdev_atomic_result *result = vdev_rq_result(rq, rq->at.atomics - age);

		if (result->psn == request->psn)
			return answer_atomic(qp, result, reply);
	}
	return VDEV_NO_REPLY;
}

static enum vdev_outcome receive_duplicate(struct vdev_qp *qp, const struct vdev_packet *request,
					   struct vdev_packet *reply)
{
	if (!(request->flags & VDEV_NEXT_RUN))
		vdev_count(qp->vdev, VHCA_COUNT_DUPLICATES);
	switch (request->kind) {
	case VDEV_READ:
		return receive_read(qp, request, reply);
	case VDEV_COMPARE_SWAP:
	case VDEV_FETCH_ADD:
		return replay_atomic(qp, request, reply);
	case VDEV_ATOMIC_WRITE:
	case VDEV_FLUSH:
		return answer_empty(qp, request, reply);
	default:
		return ack_all(qp, reply);
	}
}

static enum vdev_outcome receive_early(struct vdev_qp *qp, struct vdev_packet *reply)
{
	vdev_count(qp->vdev, VHCA_COUNT_OUT_OF_SEQUENCE);
	if (qp->rq.at.nak_sent)
		return VDEV_NO_REPLY;
	qp->rq.at.nak_sent = true;
	return answer(reply, VDEV_NAK_SEQUENCE, qp->rq.at.expected_psn);
}

static enum vdev_outcome receive_expected(struct vdev_qp *qp, const struct vdev_packet *request,
					  struct vdev_packet *reply)
{
	if (unlikely(!vdev_message_expects(&qp->rq, request))) {
		/* The carrier has counted an opcode that is reserved. */
		if (request->kind != VDEV_RESERVED)
			vdev_count(qp->vdev, VHCA_COUNT_BAD_OPCODE);
		return reject(qp, request, reply, VDEV_NAK_INVALID);
	}
	if (vdev_packet_has_response(request) && request->under_way > qp->attr.max_dest_rd_atomic)
		return reject(qp, request, reply, VDEV_NAK_INVALID);

	switch (request->kind) {
	case VDEV_READ:
		return receive_read(qp, request, reply);
	case VDEV_COMPARE_SWAP:
	case VDEV_FETCH_ADD:
		return receive_atomic(qp, request, reply);
	case VDEV_ATOMIC_WRITE:
		return receive_atomic_write(qp, request, reply);
	case VDEV_FLUSH:
		return receive_flush(qp, request, reply);
	default:
		return receive_message(qp, request, reply);
	}
}

enum vdev_outcome vdev_responder_receive(struct vdev_qp *qp, const struct vdev_packet *request,
					 struct vdev_packet *reply)
{
	struct vdev_rq *rq = &qp->rq;

	lockdep_assert_held(&rq->lock);

	if (unlikely(vdev_qp_state(qp) == VHCA_QPS_RTR) && !vdev_qp_is_datagram(qp) &&
	    !rq->at.established) {
		rq->at.established = true;
		vdev_qp_event(qp, VHCA_EQE_ESTABLISHED);
	}
	if (qp->type != VHCA_QP_RC)
		return vdev_unreliable_receive(qp, request);
	if (!vdev_qp_receives(qp))
		return VDEV_NO_REPLY;

	if (likely(request->psn == rq->at.expected_psn))
		return receive_expected(qp, request, reply);
	if (vdev_psn_before(request->psn, rq->at.expected_psn))
		return receive_duplicate(qp, request, reply);
	return receive_early(qp, reply);
}
