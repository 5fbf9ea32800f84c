// SPDX-License-Identifier: GPL-2.0
/*
 * The requester sends a QP's requests, takes the replies, and retries. Its PSNs count in 32 bits,
 * and are cut to 24 in packets:
 *
 *	unacked_psn <= cursor_psn <= unsent_psn <= next_psn
 *
 * @cursor and @cursor_psn are the request and the packet to send next. A retry takes them back to
 * the oldest packet that is not acknowledged. On UC and UD, a packet counts as acknowledged once it
 * has been sent.
 *
 * On the wire, the congestion window @cwnd limits the unacknowledged packets. A retry halves it,
 * since all that follows a lost packet is wasted, and each reply that brings progress adds one.
 */

#include "transport.h"

#define MIN_CWND 8
/* A receiver acknowledges a batch of 64 packets at once. Several batches keep both ends busy. */
#define MAX_CWND 256
#define MIN_STREAM 4
#define RNR_DOUBLINGS 10
#define RETRIES_PER_DOUBLING 16
/* The endless RNR retries of an adapter's user QPs share a token bucket. */
#define TOKEN_NS (500ULL * NSEC_PER_USEC)
#define BUCKET_NS (128 * TOKEN_NS)
#define MAX_RNR_DELAY_NS (2ULL * NSEC_PER_SEC)
/* About 8 ms. QPs that have slowed down for others expire in batches, which spares interrupts. */
#define BATCH_NS BIT_ULL(23)

/* The RNR timer's encoding, in units of 10 us: 65536, 1, 2, 3, 4, 6, 8, 12 ... */
static u64 vdev_requester_rnr_ns(u8 code)
{
	u32 units;

	if (code < 2)
		units = code ?: 65536;
	else
		units = (2 + code % 2) << (code / 2 - 1);
	return units * 10ULL * NSEC_PER_USEC;
}

static void vdev_requester_clear_deadline(struct vdev_sq *sq)
{
	if (unlikely(sq->deadline)) {
		sq->deadline = 0;
		sq->rnr_waiting = false;
		/* On the wire there will soon be another deadline, so the timer is left running. */
		if (!sq->on_wire) {
			sq->timer_due = 0;
			vdev_timer_stop(&sq->timer);
		}
	}
}

static struct vdev_request *vdev_requester_oldest(struct vdev_sq *sq)
{
	return vdev_sq_request(sq, sq->done);
}

static u32 vdev_requester_end_psn(const struct vdev_qp *qp, const struct vdev_request *request)
{
	return request->first_psn + vdev_packets(request->length, qp->attr.mtu);
}

/* Makes sq.wqe the WQE of a request that has started. */
static inline bool vdev_requester_load(struct vdev_qp *qp, u32 index)
{
	return likely(qp->sq.wqe_valid && qp->sq.wqe_index == index) || vdev_sq_reload(qp, index);
}

void vdev_requester_go_back(struct vdev_sq *sq)
{
	sq->cursor = sq->done;
	sq->cursor_psn = sq->unacked_psn;
	vdev_requester_clear_deadline(sq);
}

static void vdev_requester_retry(struct vdev_qp *qp)
{
	if (qp->sq.retries++ >= qp->attr.retry_count) {
		vdev_sq_fail(qp, VHCA_CQE_RETRY_EXC_ERR);
		return;
	}
	vdev_qp_count(qp, VHCA_COUNT_RETRIES);
	qp->sq.cwnd = max(qp->sq.cwnd / 2, MIN_CWND);
	vdev_requester_go_back(&qp->sq);
}

/*
 * Several replies can report the same loss, and it must cost one retry. So they are ignored until
 * something has been sent again, and on the wire until that has been acknowledged.
 */
static void vdev_requester_retry_on_reply(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;

	if (sq->cursor_psn == sq->unacked_psn || sq->recovering)
		return;
	sq->recovering = sq->on_wire;
	vdev_requester_retry(qp);
}

static bool vdev_requester_take_token(struct vdev *vdev, u64 now)
{
	u64 empty, full = now - min(now, BUCKET_NS);

	do {
		empty = atomic64_read(&vdev->rnr_bucket_empty);
		if (empty > now)
			return false;
	} while (atomic64_cmpxchg(&vdev->rnr_bucket_empty, empty,
				  max(empty, full) + TOKEN_NS) != empty);
	return true;
}

/*
 * The peer's timer is a minimum. Endless retries at 10 us, or of many QPs, would use up the CPUs.
 * So a QP backs off slowly by itself. Besides, its delay doubles when it gets no token and halves
 * when it gets one, so that it stays in proportion to the time that the QP has waited already.
 */
static u64 vdev_requester_endless_deadline(struct vdev_qp *qp, u64 now, u64 delay)
{
	struct vdev_sq *sq = &qp->sq;

	if (sq->endless_retries < RNR_DOUBLINGS * RETRIES_PER_DOUBLING)
		sq->endless_retries++;
	delay = max(delay,
		    vdev_requester_rnr_ns(1) << (sq->endless_retries / RETRIES_PER_DOUBLING));

	/* @delay may have grown. Doublings beyond the limit would each take a token to undo. */
	while (sq->missed_tokens && delay << (sq->missed_tokens - 1) >= MAX_RNR_DELAY_NS)
		sq->missed_tokens--;
	if (sq->endless_retries == 1 || qp->is_privileged)
		sq->missed_tokens = 0;
	else if (vdev_requester_take_token(qp->vdev, now))
		sq->missed_tokens -= !!sq->missed_tokens;
	else if (delay << sq->missed_tokens < MAX_RNR_DELAY_NS)
		sq->missed_tokens++;
	delay = min(delay << sq->missed_tokens, MAX_RNR_DELAY_NS);
	if (sq->missed_tokens && delay > BATCH_NS)
		return round_up(now + delay, BATCH_NS);
	return now + delay;
}

static void vdev_requester_retry_after_rnr(struct vdev_qp *qp, const struct vdev_burst *nak)
{
	u64 now = vdev_host_now(), delay = vdev_requester_rnr_ns(nak->rnr_timer);
	u64 deadline = now + delay;
	struct vdev_sq *sq = &qp->sq;

	if (sq->rnr_waiting)
		return;
	sq->rnr_is_page_fault = nak->flags & VDEV_PAGE_FAULT;
	if (qp->attr.rnr_retry == VDEV_RNR_RETRY_FOREVER) {
		deadline = vdev_requester_endless_deadline(qp, now, delay);
	} else if (sq->rnr_retries++ >= qp->attr.rnr_retry) {
		vdev_sq_fail(qp, VHCA_CQE_RNR_RETRY_EXC_ERR);
		return;
	}
	vdev_qp_count(qp, VHCA_COUNT_RNR_RETRIES);
	vdev_requester_go_back(sq);
	sq->retries = 0;
	sq->rnr_waiting = true;
	sq->deadline = deadline;
}

/* The next @packets of the oldest request have been acknowledged. */
static inline void vdev_requester_advance(struct vdev_qp *qp, u32 packets)
{
	struct vdev_sq *sq = &qp->sq;

	sq->unacked_psn += packets;
	sq->retries = 0;
	sq->rnr_retries = 0;
	sq->endless_retries = 0;
	sq->recovering = false;
	vdev_requester_clear_deadline(sq);
	if (sq->unacked_psn == vdev_requester_end_psn(qp, vdev_requester_oldest(sq)))
		vdev_sq_retire(sq, VHCA_CQE_SUCCESS);
	/* After a retry, a reply can cover packets that have not been sent again yet. */
	if ((s32)(sq->unacked_psn - sq->cursor_psn) > 0)
		vdev_requester_go_back(sq);
}

/*
 * The responder has seen @packets more, which completes sends and writes. If they include a read
 * or an atomic, its response was lost, and this fails.
 */
static bool vdev_requester_acknowledge(struct vdev_qp *qp, u32 packets)
{
	while (packets) {
		const struct vdev_request *request = vdev_requester_oldest(&qp->sq);
		u32 part = min(packets, vdev_requester_end_psn(qp, request) - qp->sq.unacked_psn);

		if (vdev_sq_operation(request)->has_response) {
			vdev_requester_retry_on_reply(qp);
			return false;
		}
		vdev_requester_advance(qp, part);
		packets -= part;
	}
	return true;
}

/* @response is to bring the oldest request's bytes from @offset on. */
static enum vhca_cqe_status vdev_requester_validate_response(struct vdev_qp *qp, u32 offset,
							     const struct vdev_burst *response)
{
	const struct vdev_request *request = vdev_requester_oldest(&qp->sq);
	const struct vdev_operation *operation = vdev_sq_operation(request);
	bool is_atomic = vdev_is_atomic(operation->kind);
	u32 left = request->length - offset;

	/* A packet of the wrong length was counted when it arrived. */
	if (!vdev_burst_fits(response, qp->attr.mtu))
		return VHCA_CQE_BAD_RESP_ERR;
	if (!operation->has_response ||
	    response->kind != (is_atomic ? VDEV_ATOMIC_RESPONSE : VDEV_READ_RESPONSE)) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_OPCODE);
		return VHCA_CQE_BAD_RESP_ERR;
	}
	if (response->flags & VDEV_LAST ? response->length != left : response->length >= left) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_LENGTH);
		return VHCA_CQE_BAD_RESP_ERR;
	}
	return vdev_requester_load(qp, qp->sq.done) ? VHCA_CQE_SUCCESS : VHCA_CQE_LOC_QP_OP_ERR;
}

/*
 * Stores up to one burst of a response, and returns its length. The rest of a long read is
 * requested again, so that nothing refers to the responder's memory between passes.
 */
static u32 vdev_requester_take_response(struct vdev_qp *qp, const struct vdev_burst *response)
{
	struct vdev_sq *sq = &qp->sq;
	u32 offset = (sq->unacked_psn - vdev_requester_oldest(sq)->first_psn) * qp->attr.mtu;
	enum vhca_cqe_status status = vdev_requester_validate_response(qp, offset, response);
	u32 length = min(response->length, VDEV_MAX_BURST), total = sq->wqe.length;
	struct vdev_buffer buffer = vdev_sq_buffer(sq, &sq->wqe, offset);

	/*
	 * A bad lkey must not leave a response half stored, so the whole buffer is validated first.
	 * If one copy fills one SGE, that copy does the validation.
	 */
	if (!status && !offset && total && (length != total || buffer.sge->length != total) &&
	    !vdev_buffer_is_valid(&buffer, total))
		status = VHCA_CQE_LOC_PROT_ERR;
	if (status) {
		vdev_sq_fail(qp, status);
		return 0;
	}

	switch (vdev_buffer_copy(&buffer, &response->payload, length)) {
	case VDEV_COPIED:
		vdev_requester_advance(qp, vdev_packets(length, qp->attr.mtu));
		if (length < response->length) {
			vdev_requester_go_back(sq);
			sq->continues_read = true;
		}
		break;
	case VDEV_BAD_SOURCE:
		/* The rkey or a page has just gone. Asked again, the responder will send a NAK. */
		vdev_requester_go_back(sq);
		break;
	case VDEV_BAD_DESTINATION:
		/* The response is dropped, and asked for again after the fault. */
		if (!vdev_paging_fault(qp, VHCA_REQUESTER, 0, &buffer, length, total - offset)) {
			vdev_sq_fail(qp, VHCA_CQE_LOC_PROT_ERR);
			break;
		}
		vdev_requester_go_back(sq);
		/* Its other packets are no sign of a loss. */
		sq->recovering |= sq->on_wire;
		break;
	}
	return length;
}

u32 vdev_requester_take_reply(struct vdev_qp *qp, const struct vdev_burst *reply)
{
	struct vdev_sq *sq = &qp->sq;
	u32 before = vdev_psn_distance(sq->unacked_psn, reply->psn);

	if (before >= sq->unsent_psn - sq->unacked_psn ||
	    !vdev_requester_acknowledge(qp, reply->kind == VDEV_ACK ? before + 1 : before))
		return 0;

	switch (reply->kind) {
	case VDEV_READ_RESPONSE:
	case VDEV_ATOMIC_RESPONSE:
		return vdev_requester_take_response(qp, reply);
	case VDEV_NAK_RNR:
		vdev_requester_retry_after_rnr(qp, reply);
		break;
	case VDEV_NAK_SEQUENCE:
		vdev_requester_retry_on_reply(qp);
		break;
	case VDEV_NAK_INVALID:
		vdev_sq_fail(qp, VHCA_CQE_REM_INV_REQ_ERR);
		break;
	case VDEV_NAK_ACCESS:
		vdev_sq_fail(qp, VHCA_CQE_REM_ACCESS_ERR);
		break;
	case VDEV_NAK_OPERATION:
		vdev_sq_fail(qp, VHCA_CQE_REM_OP_ERR);
		break;
	default:
		break;
	}
	return 0;
}

void vdev_requester_receive(struct vdev_qp *qp, const struct vdev_burst *reply)
{
	struct vdev_sq *sq = &qp->sq;
	u32 unacked_psn = sq->unacked_psn, done = sq->done;

	if ((unlikely(qp->filter) && qp->filter->drops_reply(qp)) ||
	    (unlikely(qp->monitor) && qp->monitor->drops_reply(qp, reply)))
		return;

	/*
	 * After a loss, the rest of a long read response still arrives ahead of the part that we
	 * have asked for again. The peer is alive, so the ACK timeout starts over.
	 */
	if (sq->recovering && !sq->rnr_waiting && reply->kind == VDEV_READ_RESPONSE)
		vdev_requester_clear_deadline(sq);
	vdev_requester_take_reply(qp, reply);
	if (unlikely(qp->monitor) && sq->done != done)
		qp->monitor->replied(qp, sq->done - 1);
	sq->cwnd += sq->unacked_psn != unacked_psn && sq->cwnd < MAX_CWND;
	vdev_sq_complete(qp);
}

/*
 * A local peer answers each request before the next one starts, so it never sees too many reads
 * and atomics. If either QP has a monitor, the peer is told how many a real adapter could have
 * outstanding: those that neither a fence nor a CQE has shown to be done.
 */
static u32 vdev_requester_outstanding(const struct vdev_xmit *xmit)
{
	const struct vdev_qp *qp = xmit->qp, *peer = xmit->destination;
	const struct vdev_sq *sq = &qp->sq;
	u8 unfenced, unknown;

	/* When a request is sent again, the counts include later requests, so they are not used. */
	if (likely(!qp->monitor && !(peer && READ_ONCE(peer->monitor))) ||
	    sq->cursor_psn != sq->unsent_psn)
		return 0;
	unfenced = sq->responses_asked - sq->responses_fenced;
	unknown = sq->responses_asked - sq->responses_known;
	/* A count that has wrapped is too low, which never fails a correct program. */
	return min(min_t(u8, unknown, qp->attr.max_rd_atomic), unfenced);
}

/* A request that has a response is one packet without a payload. */
static void vdev_requester_build_rd_atomic(struct vdev_xmit *xmit)
{
	struct vdev_burst *burst = &xmit->request;
	struct vdev_sq *sq = &xmit->qp->sq;
	const struct vhca_wqe_control *control = &sq->wqe.control;

	if (vdev_is_atomic(burst->kind)) {
		burst->compare_add = control->atomic.compare_add;
		burst->swap = control->atomic.swap;
	} else if (burst->kind == VDEV_ATOMIC_WRITE) {
		memcpy(&burst->swap, sq->wqe.tail.bytes, sizeof(burst->swap));
	} else if (burst->kind == VDEV_FLUSH) {
		burst->flush.placement = control->flush.placement;
		burst->flush.level = control->flush.level;
	}
	burst->flags = VDEV_ONLY | (sq->continues_read ? VDEV_CONTINUED : 0);
	sq->continues_read = false;
	burst->outstanding = vdev_requester_outstanding(xmit);
	burst->length = 0;
}

static u32 vdev_requester_max_burst(const struct vdev_xmit *xmit)
{
	const struct vdev_qp *qp = xmit->qp;
	u32 room = qp->sq.cwnd - (qp->sq.cursor_psn - qp->sq.unacked_psn);

	if (unlikely(qp->sq.is_filtered))
		return qp->attr.mtu;
	if (!xmit->on_wire)
		return VDEV_MAX_BURST;
	return min(min(room, VDEV_NET_BURST_PACKETS) * qp->attr.mtu, VDEV_MAX_BURST);
}

/* Describes sq.wqe from @offset on in xmit->request. Returns the bytes that this covers. */
static u32 vdev_requester_build_burst(struct vdev_xmit *xmit, u32 offset)
{
	struct vdev_burst *burst = &xmit->request;
	struct vdev_qp *qp = xmit->qp;
	const struct vdev_send_wqe *wqe = &qp->sq.wqe;
	u32 left = wqe->length - offset;

	burst->remote = vdev_wqe_remote(wqe);
	burst->remote.addr += offset;
	burst->remote.length -= offset;
	burst->kind = wqe->operation->kind;
	burst->psn = qp->sq.cursor_psn & VDEV_PSN_MASK;
	burst->mtu = qp->attr.mtu;
	if (wqe->operation->has_response) {
		vdev_requester_build_rd_atomic(xmit);
		return left;
	}

	burst->payload = vdev_sq_buffer(&qp->sq, wqe, offset);
	burst->length = min(left, vdev_requester_max_burst(xmit));
	burst->flags = offset ? 0 : VDEV_FIRST;
	if (burst->length == left) {
		burst->imm = wqe->control.imm;	/* or the key to invalidate */
		burst->flags |= VDEV_LAST | wqe->operation->last_flags |
				(wqe->control.flags & VHCA_WQE_SOLICITED ? VDEV_SOLICITED : 0);
	}
	return burst->length;
}

static enum vdev_outcome vdev_requester_send_datagram(struct vdev_xmit *xmit)
{
	struct vdev_datagram datagram;
	enum vdev_outcome outcome;

	if (vdev_datagram_prepare(xmit, &datagram, &outcome)) {
		xmit->request.datagram = &datagram;
		outcome = vdev_xmit_send(xmit);
		xmit->request.datagram = NULL;
	}
	return outcome;
}

static enum vdev_outcome vdev_requester_transmit(struct vdev_xmit *xmit)
{
	struct vdev_qp *qp = xmit->qp;

	/* Packets that have left cannot be taken back if a later page is absent. */
	if (xmit->on_wire &&
	    vdev_buffer_presence(&xmit->request.payload, xmit->request.length) == VDEV_ABSENT)
		return VDEV_UNREADABLE;
	return vdev_qp_is_datagram(qp) ? vdev_requester_send_datagram(xmit) : vdev_xmit_send(xmit);
}

/* Sends one burst of the request at the cursor. Returns the bytes that were copied. */
static u32 vdev_requester_send_burst(struct vdev_xmit *xmit, struct vdev_request *request)
{
	struct vdev_qp *qp = xmit->qp;
	struct vdev_sq *sq = &qp->sq;
	u32 offset = (sq->cursor_psn - request->first_psn) * qp->attr.mtu;
	u32 packets = vdev_packets(vdev_requester_build_burst(xmit, offset), qp->attr.mtu);
	enum vdev_outcome outcome = vdev_requester_transmit(xmit);

	if (outcome == VDEV_UNREADABLE &&
	    vdev_paging_fault(qp, VHCA_REQUESTER, 0, &xmit->request.payload, xmit->request.length,
			      request->length - offset))
		return 0;
	if (outcome == VDEV_UNREADABLE || outcome == VDEV_BAD_AV) {
		request->status = outcome == VDEV_UNREADABLE ? VHCA_CQE_LOC_PROT_ERR :
							       VHCA_CQE_LOC_QP_OP_ERR;
		return 0;
	}

	sq->cursor_psn += packets;
	if (sq->cursor_psn == vdev_requester_end_psn(qp, request))
		sq->cursor++;
	if ((s32)(sq->cursor_psn - sq->unsent_psn) > 0)
		sq->unsent_psn = sq->cursor_psn;
	if (qp->type != VHCA_QP_RC)
		vdev_requester_advance(qp, packets);
	if (outcome == VDEV_MULTICAST)
		return VDEV_MAX_BURST;
	return xmit->request.length +
	       (outcome == VDEV_REPLIED ? vdev_requester_take_reply(qp, &xmit->reply) : 0);
}

/* Takes the request at the cursor one step on. Returns the bytes that were copied. */
static u32 vdev_requester_step(struct vdev_xmit *xmit, struct vdev_request *request)
{
	struct vdev_sq *sq = &xmit->qp->sq;

	if (!vdev_requester_load(xmit->qp, sq->cursor)) {
		request->status = VHCA_CQE_LOC_QP_OP_ERR;
	} else if (!sq->wqe.operation->is_local) {
		return vdev_requester_send_burst(xmit, request);
	} else if (!vdev_mr_change(&sq->prot, &sq->wqe.control)) {
		request->status = VHCA_CQE_KEY_ERR;
	} else {
		/* A local request takes no PSN, and starts only when it is the oldest. */
		sq->cursor++;
		vdev_sq_retire(sq, VHCA_CQE_SUCCESS);
	}
	return 0;
}

/* The request at the cursor, which this starts if need be; or NULL if nothing can be sent. */
static struct vdev_request *vdev_requester_next(struct vdev_qp *qp)
{
	enum vhca_qp_state state = vdev_qp_state(qp);
	struct vdev_sq *sq = &qp->sq;
	struct vdev_request *request;

	if (state == VHCA_QPS_ERR || sq->rnr_waiting || sq->page_fault.state == VDEV_FAULT_PENDING)
		return NULL;
	if (sq->cursor == sq->started && (state != VHCA_QPS_RTS || !vdev_sq_start(qp)))
		return NULL;

	/* A request with an error blocks those behind it. */
	request = vdev_sq_request(sq, sq->cursor);
	return likely(!request->status) ? request : NULL;
}

/* Sends a pass's budget. Returns whether there is more to send. */
static bool vdev_requester_send(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	struct vdev_request *request;
	struct vdev_xmit xmit = {};
	u32 cost = 0;

	if (unlikely(qp->filter))
		qp->filter->begin_pass(qp);
	rcu_read_lock();
	vdev_xmit_open(&xmit, qp);
	sq->on_wire = xmit.on_wire;
	for (;;) {
		if (unlikely(qp->filter))
			cost += qp->filter->send_delayed(&xmit);
		request = vdev_requester_next(qp);
		/* Starting a request can make a fault take the port down: find the peer again. */
		if (unlikely(qp->filter)) {
			vdev_xmit_close(&xmit);
			vdev_xmit_open(&xmit, qp);
		}
		/* An ACK that opens the congestion window runs the QP again. */
		if (xmit.on_wire && request &&
		    (sq->cursor_psn - sq->unacked_psn >= sq->cwnd || !qp->net->may_send(qp)))
			request = NULL;
		if (!request || cost >= VDEV_MAX_BURST)
			break;
		cost += VDEV_BURST_COST + vdev_requester_step(&xmit, request);
	}
	vdev_xmit_close(&xmit);
	rcu_read_unlock();
	return request;
}

static void vdev_requester_start_timer(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	u64 now = vdev_host_now();

	if (!sq->deadline)
		sq->deadline = now + vdev_ack_timeout_ns(qp->attr.timeout);
	/* A timer that expires too early only runs a pass, which starts it again. */
	if (sq->timer_due > now && sq->timer_due <= sq->deadline)
		return;
	sq->timer_due = sq->deadline;
	vdev_timer_start_at(&sq->timer, sq->deadline);
}

/*
 * On the wire, the last request of each pass costs an ACK. So once a program is several requests
 * ahead of its CQEs and of its peer, its doorbells are left to the worker, which sends many
 * requests in a pass. That ends only when all is acknowledged: a veth queues by CPU, so a packet
 * from the program's CPU could overtake the worker's.
 */
static void vdev_requester_detect_stream(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;

	if (READ_ONCE(qp->peer_has_sent)) {
		WRITE_ONCE(qp->peer_has_sent, false);
		sq->turn_start = sq->posted;
	}
	if (sq->on_wire && sq->posted - sq->released >= MIN_STREAM &&
	    (u16)(sq->posted - sq->turn_start) >= MIN_STREAM)
		WRITE_ONCE(sq->is_streaming, true);
	else if (sq->done == sq->posted)
		WRITE_ONCE(sq->is_streaming, false);
}

bool vdev_requester_pass(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	bool more;

	lockdep_assert_held(&sq->lock);
	if (unlikely(sq->deadline) && vdev_host_now() >= sq->deadline) {
		if (sq->rnr_waiting)
			vdev_requester_clear_deadline(sq);
		else
			vdev_requester_retry(qp);
	}
	more = vdev_requester_send(qp);

	/* A request with an error fails once those before it are done. */
	if (unlikely(sq->done != sq->started) && vdev_requester_oldest(sq)->status &&
	    vdev_qp_state(qp) != VHCA_QPS_ERR)
		vdev_sq_fail(qp, vdev_requester_oldest(sq)->status);
	/* Completing requests lets more WQEs start. */
	more |= vdev_sq_is_saturated(sq) && sq->counted != sq->done && sq->started != sq->posted;
	vdev_sq_complete(qp);
	if (unlikely(sq->on_wire || sq->is_streaming) && qp->type == VHCA_QP_RC)
		vdev_requester_detect_stream(qp);

	/* Requests that are acknowledged at once never touch the timer. */
	if (unlikely(sq->deadline || (sq->unacked_psn != sq->cursor_psn && qp->attr.timeout)) &&
	    vdev_qp_state(qp) != VHCA_QPS_ERR)
		vdev_requester_start_timer(qp);
	return more;
}

void vdev_requester_set_psn(struct vdev_qp *qp, u32 psn)
{
	qp->sq.next_psn = psn;
	qp->sq.unsent_psn = psn;
	qp->sq.unacked_psn = psn;
	qp->sq.cwnd = MAX_CWND;
	vdev_requester_go_back(&qp->sq);
}
