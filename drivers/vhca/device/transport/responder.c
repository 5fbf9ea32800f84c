// SPDX-License-Identifier: GPL-2.0
/*
 * The responders of RC, UC and UD.
 *
 * A request changes the responder's state only once it has been carried out. So one that gets an
 * RNR NAK, or whose payload has become unreadable, has the same effect as one that was lost.
 */

#include "transport.h"

#define MAD_SIZE 256

/* Whether @request can be the next burst, given the message that is coming in. */
static bool vdev_responder_expects(const struct vdev_rq *rq, const struct vdev_burst *request)
{
	bool first = request->flags & VDEV_FIRST;

	return rq->in_message ? !first && request->kind == rq->kind : first;
}

static enum vdev_outcome vdev_responder_ack(struct vdev_qp *qp, struct vdev_burst *reply)
{
	return vdev_burst_reply(reply, VDEV_ACK, vdev_psn_add(qp->rq.expected_psn, -1));
}

void vdev_responder_explain(struct vdev_qp *qp, const struct vdev_burst *request,
			    enum vhca_reason reason)
{
	const struct vdev_qp *monitored = qp->monitor ? qp : request->sender.qp;

	if (unlikely(monitored))
		monitored->monitor->rejected(qp, request, reason);
}

/* Answers with a fatal NAK, puts the QP in the error state, and tells the consumer by an event. */
static enum vdev_outcome vdev_responder_fail(struct vdev_qp *qp, const struct vdev_burst *request,
					     struct vdev_burst *reply, enum vdev_packet_kind nak)
{
	vdev_qp_enter_error(qp);
	vdev_qp_event(qp, nak == VDEV_NAK_ACCESS ? VHCA_EQE_QP_ACCESS_ERROR :
						   VHCA_EQE_QP_REQUEST_ERROR);
	return vdev_burst_reply(reply, nak, request->psn);
}

static enum vdev_outcome vdev_responder_reject(struct vdev_qp *qp, const struct vdev_burst *request,
					       struct vdev_burst *reply, enum vhca_reason reason)
{
	vdev_responder_explain(qp, request, reason);
	return vdev_responder_fail(qp, request, reply,
				   reason == VHCA_REASON_RKEY ? VDEV_NAK_ACCESS : VDEV_NAK_INVALID);
}

static enum vdev_outcome vdev_responder_nak_fault(struct vdev_qp *qp,
						  const struct vdev_burst *request,
						  struct vdev_burst *reply)
{
	qp->rq.nak_sent |= request->psn == qp->rq.expected_psn;
	return vdev_paging_nak(request, reply);
}

/* An atomic has found no word in @buffer. */
static enum vdev_outcome vdev_responder_no_word(struct vdev_qp *qp,
						const struct vdev_burst *request,
						struct vdev_burst *reply,
						const struct vdev_buffer *buffer)
{
	const struct vdev_mr *mr = vdev_buffer_mr(buffer);

	/* Through a zero-based MW the word may be misaligned, which no page fault cures. */
	if (mr && !(vdev_mr_offset(mr, request->remote.addr) % sizeof(u64)) &&
	    vdev_paging_fault(qp, VHCA_RESPONDER, request->psn, buffer, sizeof(u64), sizeof(u64)))
		return vdev_responder_nak_fault(qp, request, reply);
	return vdev_responder_reject(qp, request, reply, VHCA_REASON_RKEY);
}

static void vdev_responder_accept(struct vdev_rq *rq, u32 packets)
{
	rq->expected_psn = vdev_psn_add(rq->expected_psn, packets);
	rq->nak_sent = false;
}

/*
 * A write with immediate data and a bad rkey also fails a receive, but only if it is one packet:
 * the rkey is in a write's first packet, and the immediate data in its last.
 */
static void vdev_responder_deny_receive(struct vdev_qp *qp, const struct vdev_burst *request)
{
	const u32 only = VDEV_ONLY | VDEV_IMMEDIATE;

	if ((request->flags & only) == only && request->length <= request->mtu && vdev_rq_take(qp))
		vdev_rq_fail(qp, VHCA_CQE_LOC_ACCESS_ERR);
}

static enum vdev_outcome vdev_responder_message(struct vdev_qp *qp,
						const struct vdev_burst *request,
						struct vdev_burst *reply)
{
	switch (vdev_message_place(qp, request)) {
	case VDEV_PLACED:
		vdev_responder_accept(&qp->rq, vdev_packets(request->length, request->mtu));
		return vdev_responder_ack(qp, reply);
	case VDEV_PAYLOAD_GONE:
		return VDEV_UNREADABLE;
	case VDEV_NO_RECEIVE:
		qp->rq.nak_sent = true;
		reply->rnr_timer = qp->attr.min_rnr_timer;
		reply->flags = 0;
		return vdev_burst_reply(reply, VDEV_NAK_RNR, request->psn);
	case VDEV_NO_PAGE:
		return vdev_responder_nak_fault(qp, request, reply);
	case VDEV_INVALID:
		return vdev_responder_fail(qp, request, reply, VDEV_NAK_INVALID);
	case VDEV_DENIED:
		vdev_responder_deny_receive(qp, request);
		return vdev_responder_fail(qp, request, reply, VDEV_NAK_ACCESS);
	case VDEV_FAILED_INVALID:
		return vdev_burst_reply(reply, VDEV_NAK_INVALID, request->psn);
	case VDEV_FAILED_ACCESS:
		return vdev_burst_reply(reply, VDEV_NAK_ACCESS, request->psn);
	default:
		return vdev_burst_reply(reply, VDEV_NAK_OPERATION, request->psn);
	}
}

/* Why the QP does not take a request that has a response and needs @access, if it does not. */
static enum vhca_reason vdev_responder_validate(const struct vdev_qp *qp, u32 access)
{
	if (access & ~qp->attr.access)
		return VHCA_REASON_QP_RIGHTS;
	return qp->attr.max_dest_rd_atomic ? VHCA_REASON_NONE : VHCA_REASON_MAX_DEST_RD_ATOMIC;
}

static enum vhca_reason vdev_responder_validate_atomic(const struct vdev_qp *qp, u32 access,
						       const struct vdev_burst *request)
{
	return vdev_responder_validate(qp, access) ?:
	       request->remote.addr % sizeof(u64) ? VHCA_REASON_MISALIGNED : VHCA_REASON_NONE;
}

/* The response has @length bytes of reply->payload. */
static enum vdev_outcome vdev_responder_reply_read(struct vdev_qp *qp,
						   const struct vdev_burst *request,
						   struct vdev_burst *reply, u32 length)
{
	reply->length = length;
	reply->mtu = qp->attr.mtu;
	reply->flags = VDEV_ONLY;
	if (request->psn == qp->rq.expected_psn)
		vdev_responder_accept(&qp->rq, vdev_packets(length, reply->mtu));
	return vdev_burst_reply(reply, VDEV_READ_RESPONSE, request->psn);
}

static enum vdev_outcome vdev_responder_reply_empty(struct vdev_qp *qp,
						    const struct vdev_burst *request,
						    struct vdev_burst *reply)
{
	reply->payload = (struct vdev_buffer) {};
	return vdev_responder_reply_read(qp, request, reply, 0);
}

/*
 * A read leaves no state behind, so a duplicate is simply done again. The duplicate may be stale,
 * and its rkey rightly gone. Only the requester can tell, so that NAK does not fail this QP.
 */
static enum vdev_outcome vdev_responder_read(struct vdev_qp *qp, const struct vdev_burst *request,
					     struct vdev_burst *reply)
{
	enum vhca_reason reason = vdev_responder_validate(qp, VHCA_ACCESS_REMOTE_READ);
	u32 length = request->remote.length, burst = min(length, VDEV_MAX_BURST);

	if (length > VHCA_MAX_MESSAGE) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_LENGTH);
		reason = VHCA_REASON_TOO_LONG;
	}
	if (reason)
		return vdev_responder_reject(qp, request, reply, reason);

	reply->remote = request->remote;
	reply->payload = vdev_qp_target(qp, &reply->remote, VHCA_ACCESS_REMOTE_READ, 0);
	if (vdev_buffer_is_valid(&reply->payload, length)) {
		if (vdev_buffer_presence(&reply->payload, burst) == VDEV_PRESENT)
			return vdev_responder_reply_read(qp, request, reply, length);
		if (vdev_paging_fault(qp, VHCA_RESPONDER, request->psn, &reply->payload, burst,
				      length))
			return vdev_responder_nak_fault(qp, request, reply);
	}
	if (request->psn != qp->rq.expected_psn)
		return vdev_burst_reply(reply, VDEV_NAK_ACCESS, request->psn);
	return vdev_responder_reject(qp, request, reply, VHCA_REASON_RKEY);
}

/* Earlier writes are visible already, and persistent if they can be. A flush is only validated. */
static enum vdev_outcome vdev_responder_flush(struct vdev_qp *qp, const struct vdev_burst *request,
					      struct vdev_burst *reply)
{
	u32 access = vdev_flush_access(request->flush.placement);
	struct vdev_buffer buffer = vdev_qp_target(qp, &request->remote, access, 0);
	enum vhca_reason reason = vdev_responder_validate(qp, access);
	bool allowed;

	if (reason || !access || request->flush.level > VHCA_FLUSH_MR)
		return vdev_responder_reject(qp, request, reply, reason ?: VHCA_REASON_BAD_FLUSH);

	allowed = request->flush.level == VHCA_FLUSH_MR ?
		  !!vdev_buffer_mr(&buffer) :
		  vdev_buffer_is_valid(&buffer, request->remote.length);
	if (!allowed)
		return vdev_responder_reject(qp, request, reply, VHCA_REASON_RKEY);
	return vdev_responder_reply_empty(qp, request, reply);
}

static enum vdev_outcome vdev_responder_atomic_write(struct vdev_qp *qp,
						     const struct vdev_burst *request,
						     struct vdev_burst *reply)
{
	struct vdev_buffer buffer =
		vdev_qp_target(qp, &request->remote, VHCA_ACCESS_REMOTE_WRITE, 0);
	enum vhca_reason reason =
		vdev_responder_validate_atomic(qp, VHCA_ACCESS_REMOTE_WRITE, request);

	if (reason)
		return vdev_responder_reject(qp, request, reply, reason);
	if (!vdev_buffer_store(&buffer, request->swap))
		return vdev_responder_no_word(qp, request, reply, &buffer);
	return vdev_responder_reply_empty(qp, request, reply);
}

static enum vdev_outcome vdev_responder_reply_atomic(struct vdev_qp *qp,
						     const struct vdev_atomic_result *result,
						     struct vdev_burst *reply)
{
	reply->original = result->original;
	reply->payload = (struct vdev_buffer) { .bytes = &reply->original };
	reply->length = sizeof(reply->original);
	reply->mtu = qp->attr.mtu;
	reply->flags = VDEV_ONLY;
	return vdev_burst_reply(reply, VDEV_ATOMIC_RESPONSE, result->psn);
}

static enum vdev_outcome vdev_responder_atomic(struct vdev_qp *qp, const struct vdev_burst *request,
					       struct vdev_burst *reply)
{
	struct vdev_buffer buffer =
		vdev_qp_target(qp, &request->remote, VHCA_ACCESS_REMOTE_ATOMIC, 0);
	struct vdev_atomic_result result = { .psn = request->psn };
	struct vdev_rq *rq = &qp->rq;
	enum vhca_reason reason;
	bool done;

	reason = vdev_responder_validate_atomic(qp, VHCA_ACCESS_REMOTE_ATOMIC, request);
	if (reason)
		return vdev_responder_reject(qp, request, reply, reason);

	if (request->kind == VDEV_FETCH_ADD)
		done = vdev_buffer_fetch_add(&buffer, request->compare_add, &result.original);
	else
		done = vdev_buffer_compare_swap(&buffer, request->compare_add, request->swap,
						&result.original);
	if (!done)
		return vdev_responder_no_word(qp, request, reply, &buffer);

	*vdev_rq_result(rq, rq->atomics++) = result;
	vdev_responder_accept(rq, 1);
	return vdev_responder_reply_atomic(qp, &result, reply);
}

/* Newest first, since PSNs wrap. */
static enum vdev_outcome vdev_responder_replay_atomic(struct vdev_qp *qp,
						      const struct vdev_burst *request,
						      struct vdev_burst *reply)
{
	struct vdev_rq *rq = &qp->rq;

	for (u64 age = 1; age <= min_t(u64, rq->atomics, rq->max_results); age++) {
		const struct vdev_atomic_result *result = vdev_rq_result(rq, rq->atomics - age);

		if (result->psn == request->psn)
			return vdev_responder_reply_atomic(qp, result, reply);
	}
	return VDEV_NO_REPLY;
}

static enum vdev_outcome vdev_responder_duplicate(struct vdev_qp *qp,
						  const struct vdev_burst *request,
						  struct vdev_burst *reply)
{
	if (!(request->flags & VDEV_CONTINUED))
		vdev_qp_count(qp, VHCA_COUNT_DUPLICATES);
	switch (request->kind) {
	case VDEV_READ:
		return vdev_responder_read(qp, request, reply);
	case VDEV_COMPARE_SWAP:
	case VDEV_FETCH_ADD:
		return vdev_responder_replay_atomic(qp, request, reply);
	case VDEV_ATOMIC_WRITE:
	case VDEV_FLUSH:
		return vdev_responder_reply_empty(qp, request, reply);
	default:
		return vdev_responder_ack(qp, reply);
	}
}

static enum vdev_outcome vdev_responder_out_of_sequence(struct vdev_qp *qp,
							struct vdev_burst *reply)
{
	vdev_qp_count(qp, VHCA_COUNT_OUT_OF_SEQUENCE);
	if (qp->rq.nak_sent)
		return VDEV_NO_REPLY;
	qp->rq.nak_sent = true;
	return vdev_burst_reply(reply, VDEV_NAK_SEQUENCE, qp->rq.expected_psn);
}

static enum vdev_outcome vdev_responder_execute(struct vdev_qp *qp,
						const struct vdev_burst *request,
						struct vdev_burst *reply)
{
	if (unlikely(!vdev_responder_expects(&qp->rq, request))) {
		/* A reserved opcode was counted when its packet arrived. */
		if (request->kind != VDEV_RESERVED)
			vdev_count(qp->vdev, VHCA_COUNT_BAD_OPCODE);
		return vdev_responder_reject(qp, request, reply, VHCA_REASON_BAD_PACKET);
	}
	if (vdev_burst_has_response(request) && request->outstanding > qp->attr.max_dest_rd_atomic)
		return vdev_responder_reject(qp, request, reply, VHCA_REASON_MAX_DEST_RD_ATOMIC);

	switch (request->kind) {
	case VDEV_READ:
		return vdev_responder_read(qp, request, reply);
	case VDEV_COMPARE_SWAP:
	case VDEV_FETCH_ADD:
		return vdev_responder_atomic(qp, request, reply);
	case VDEV_ATOMIC_WRITE:
		return vdev_responder_atomic_write(qp, request, reply);
	case VDEV_FLUSH:
		return vdev_responder_flush(qp, request, reply);
	default:
		return vdev_responder_message(qp, request, reply);
	}
}

/* Gives up on the message that is coming in. The next message gets its receive. */
static void vdev_responder_abort(struct vdev_rq *rq)
{
	rq->in_message = false;
	rq->received = 0;
}

static enum vdev_outcome vdev_responder_discard(struct vdev_qp *qp, enum vhca_counter counter)
{
	vdev_responder_abort(&qp->rq);
	vdev_qp_count(qp, counter);
	return VDEV_NO_REPLY;
}

static enum vdev_outcome vdev_responder_drop(struct vdev_qp *qp, const struct vdev_burst *request,
					     enum vhca_reason reason)
{
	vdev_responder_explain(qp, request, reason);
	if (reason == VHCA_REASON_NO_RECEIVE)
		return vdev_responder_discard(qp, VHCA_COUNT_DROPPED_NO_RECEIVE);
	if (reason == VHCA_REASON_PAGE_FAULT)
		return vdev_responder_discard(qp, VHCA_COUNT_DROPPED_PAGE_FAULT);
	if (reason == VHCA_REASON_QKEY)
		return vdev_responder_discard(qp, VHCA_COUNT_DROPPED_BAD_QKEY);
	return vdev_responder_discard(qp, VHCA_COUNT_DROPPED_INVALID);
}

static enum vdev_outcome vdev_responder_place_unreliable(struct vdev_qp *qp,
							 const struct vdev_burst *request)
{
	switch (vdev_message_place(qp, request)) {
	case VDEV_PAYLOAD_GONE:
		/* After a page fault the sender goes on with this burst. */
		if (vdev_buffer_is_valid(&request->payload, request->length))
			qp->rq.expected_psn = request->psn;
		else
			vdev_responder_abort(&qp->rq);
		return VDEV_UNREADABLE;
	case VDEV_NO_RECEIVE:
		return vdev_responder_drop(qp, request, VHCA_REASON_NO_RECEIVE);
	case VDEV_NO_PAGE:
		return vdev_responder_drop(qp, request, VHCA_REASON_PAGE_FAULT);
	case VDEV_INVALID:
	case VDEV_DENIED:
		return vdev_responder_discard(qp, VHCA_COUNT_DROPPED_INVALID);
	default:
		return VDEV_NO_REPLY;
	}
}

static enum vdev_outcome vdev_responder_uc(struct vdev_qp *qp, const struct vdev_burst *request)
{
	struct vdev_rq *rq = &qp->rq;

	if (request->flags & VDEV_FIRST) {
		/* The end of the previous message was lost. */
		if (rq->in_message)
			vdev_responder_drop(qp, request, VHCA_REASON_PACKET_LOST);
		rq->expected_psn = request->psn;
	} else if (!rq->in_message) {
		return VDEV_NO_REPLY;
	}

	if (!vdev_qp_can_receive(qp))
		return vdev_responder_drop(qp, request, VHCA_REASON_PEER_READY);
	if (request->psn != rq->expected_psn)
		return vdev_responder_drop(qp, request, VHCA_REASON_PACKET_LOST);
	if (!vdev_responder_expects(&qp->rq, request))
		return vdev_responder_drop(qp, request, VHCA_REASON_BAD_PACKET);
	if (!vdev_burst_fits(request, qp->attr.mtu))
		return vdev_responder_drop(qp, request, VHCA_REASON_PEER_MTU);
	rq->expected_psn = vdev_psn_add(request->psn, vdev_packets(request->length, request->mtu));
	return vdev_responder_place_unreliable(qp, request);
}

static enum vdev_outcome vdev_responder_ud(struct vdev_qp *qp, const struct vdev_burst *request)
{
	if (!vdev_qp_can_receive(qp))
		return vdev_responder_drop(qp, request, VHCA_REASON_PEER_READY);
	if (request->length > vdev_port_mtu(qp->vdev))
		return vdev_responder_drop(qp, request, VHCA_REASON_DATAGRAM_LENGTH);
	if (request->datagram->qkey != qp->attr.qkey)
		return vdev_responder_drop(qp, request, VHCA_REASON_QKEY);
	/* Otherwise one bad MAD would fail the QP that all of the port's connections need. */
	if (qp->type == VHCA_QP_GSI && request->length != MAD_SIZE)
		return vdev_responder_drop(qp, request, VHCA_REASON_BAD_PACKET);
	return vdev_responder_place_unreliable(qp, request);
}

enum vdev_outcome vdev_responder_receive(struct vdev_qp *qp, const struct vdev_burst *request,
					 struct vdev_burst *reply)
{
	struct vdev_rq *rq = &qp->rq;

	lockdep_assert_held(&rq->lock);

	if (unlikely(vdev_qp_state(qp) == VHCA_QPS_RTR) && !vdev_qp_is_datagram(qp) &&
	    !rq->established) {
		rq->established = true;
		vdev_qp_event(qp, VHCA_EQE_ESTABLISHED);
	}
	if (qp->type != VHCA_QP_RC)
		return vdev_qp_is_datagram(qp) ? vdev_responder_ud(qp, request) :
						 vdev_responder_uc(qp, request);
	if (!vdev_qp_can_receive(qp))
		return VDEV_NO_REPLY;

	if (likely(request->psn == rq->expected_psn))
		return vdev_responder_execute(qp, request, reply);
	if (vdev_psn_before(request->psn, rq->expected_psn))
		return vdev_responder_duplicate(qp, request, reply);
	return vdev_responder_out_of_sequence(qp, reply);
}
