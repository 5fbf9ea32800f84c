// SPDX-License-Identifier: GPL-2.0
/*
 * The response queue: a responder's replies on their way to the wire. They keep their order, since
 * a reply that overtook a response would tell the requester that the response was lost.
 */

#include "wire.h"

/* Enough for a requester that keeps the rules. A reply that does not fit is dropped. */
#define MAX_QUEUED (2 * VHCA_MAX_RD_ATOMIC)

struct vdev_response {
	struct list_head link;
	struct vdev_burst rest;	/* that is still to be sent; a read's payload points to .remote */
	u32 end_psn;
	u32 msn;
	bool is_replay;		/* for a duplicate request */
	bool is_awaited;	/* counts against max_dest_rd_atomic */
};

static void vdev_response_free(struct vdev_wire_qp *wire, struct vdev_response *response)
{
	list_del_init(&response->link);
	wire->queued--;
	wire->awaited -= response->is_awaited;
	kfree(response);
}

/* Sends a reply that has no payload. */
static void vdev_response_send_header(struct vdev_qp *qp, struct vdev_burst reply, u32 msn)
{
	reply.flags = VDEV_ONLY;
	reply.length = 0;
	if (!vdev_port_loses_reply(qp->vdev))
		vdev_wire_tx_to_peer(qp, &reply, msn);
}

static void vdev_response_send_ack(struct vdev_qp *qp)
{
	struct vdev_burst ack = { .kind = VDEV_ACK, .psn = vdev_psn_add(qp->rq.expected_psn, -1) };

	vdev_wire_qp(qp)->owes_ack = false;
	vdev_response_send_header(qp, ack, vdev_wire_qp(qp)->msn);
}

enum vdev_progress {
	VDEV_SENT_ALL,
	VDEV_SENT_PART,
	VDEV_SENT_NONE,	/* until a page fault is over */
};

static enum vdev_outcome vdev_response_transmit(struct vdev_qp *qp, const struct vdev_burst *burst,
						u32 msn)
{
	if (vdev_buffer_presence(&burst->payload, burst->length) == VDEV_ABSENT)
		return VDEV_UNREADABLE;
	if (vdev_port_loses_reply(qp->vdev))
		return VDEV_NO_REPLY;
	return vdev_wire_tx_to_peer(qp, burst, msn);
}

/*
 * Sends one burst of a read response.
 *
 * If the rkey has become invalid, a replay gets no NAK. The requester may have had the first
 * response and given up the key, and Soft-RoCE would apply the NAK to its next read. A requester
 * that still needs the data asks again, and gets the NAK then.
 */
static enum vdev_progress vdev_response_send_read(struct vdev_qp *qp,
						  struct vdev_response *response)
{
	struct vdev_burst *rest = &response->rest, burst = *rest;

	burst.length = min(rest->length, min(VDEV_NET_BURST_PACKETS * burst.mtu, VDEV_MAX_BURST));
	if (burst.length < rest->length)
		burst.flags &= ~VDEV_LAST;
	if (vdev_response_transmit(qp, &burst, response->msn) == VDEV_UNREADABLE) {
		if (vdev_paging_fault(qp, VHCA_RESPONDER, burst.psn, &burst.payload, burst.length,
				      rest->length))
			return VDEV_SENT_NONE;
		burst = (struct vdev_burst) { .kind = VDEV_NAK_ACCESS, .psn = burst.psn };
		if (!response->is_replay)
			vdev_response_send_header(qp, burst, response->msn);
		return VDEV_SENT_ALL;
	}

	rest->flags &= ~VDEV_FIRST;
	rest->psn = vdev_psn_add(rest->psn, burst.length / burst.mtu);
	rest->payload.offset += burst.length;
	rest->length -= burst.length;
	return rest->length ? VDEV_SENT_PART : VDEV_SENT_ALL;
}

/* Returns false if some are left for the tasklet. */
static bool vdev_response_send_queue(struct vdev_qp *qp)
{
	struct vdev_wire_qp *wire = vdev_wire_qp(qp);

	for (u32 cost = 0; wire->queued;) {
		struct vdev_response *next =
			list_first_entry(&wire->responses, typeof(*next), link);
		bool is_read = next->rest.kind == VDEV_READ_RESPONSE;
		enum vdev_progress progress = VDEV_SENT_ALL;

		if (cost >= VDEV_MAX_BURST) {
			vdev_engine_defer(qp, VDEV_JOB_RESPOND);
			return false;
		}
		if (is_read && vdev_host_is_congested(qp->vdev->host)) {
			vdev_wire_tx_pause(qp);
			return false;
		}

		cost += next->rest.length;
		if (is_read)
			progress = vdev_response_send_read(qp, next);
		else
			vdev_response_send_header(qp, next->rest, next->msn);
		if (progress == VDEV_SENT_NONE)
			return false;
		if (progress == VDEV_SENT_ALL)
			vdev_response_free(wire, next);
	}
	return true;
}

/* Returns whether the QP's monitor has the queue wait. */
static bool vdev_response_start_hold(struct vdev_qp *qp)
{
	u64 delay = unlikely(qp->monitor) ? qp->monitor->response_delay(qp) : 0;

	if (delay) {
		vdev_wire_qp(qp)->held_until = vdev_host_now() + delay;
		vdev_timer_start(&vdev_wire_qp(qp)->timer, delay);
	}
	return delay;
}

static void vdev_response_end_hold(struct vdev_qp *qp)
{
	if (unlikely(vdev_wire_qp(qp)->held_until)) {
		vdev_wire_qp(qp)->held_until = 0;
		vdev_response_send_queue(qp);
	}
}

void vdev_response_send(struct vdev_qp *qp)
{
	struct vdev_wire_qp *wire = vdev_wire_qp(qp);

	if (unlikely(wire->held_until)) {
		if (vdev_host_now() < wire->held_until) {
			vdev_timer_start_at(&wire->timer, wire->held_until);
			return;
		}
		wire->held_until = 0;
	}
	if (vdev_response_send_queue(qp) && wire->owes_ack)
		vdev_response_send_ack(qp);
}

/* The requester has gone back to @psn, and will ask again for all that follows. */
static void vdev_response_cancel_from(struct vdev_wire_qp *wire, u32 psn)
{
	while (wire->queued) {
		struct vdev_response *last = list_last_entry(&wire->responses, typeof(*last), link);

		if (!vdev_psn_before(psn, last->end_psn))
			break;
		vdev_response_free(wire, last);
	}
}

static void vdev_response_enqueue(struct vdev_wire_qp *wire, const struct vdev_burst *reply,
				  bool is_replay, bool is_awaited)
{
	struct vdev_response *response = NULL;

	if (wire->queued < MAX_QUEUED)
		response = kzalloc(sizeof(*response), GFP_NOWAIT | __GFP_NOWARN);
	if (!response)
		return;

	response->rest = *reply;
	if (reply->kind == VDEV_READ_RESPONSE && reply->payload.prot)
		response->rest.payload.sge = &response->rest.remote;
	response->end_psn = vdev_psn_add(reply->psn, vdev_packets(reply->length, reply->mtu));
	response->msn = wire->msn;
	response->is_replay = is_replay;
	response->is_awaited = is_awaited;
	list_add_tail(&response->link, &wire->responses);
	wire->queued++;
	wire->awaited += is_awaited;
}

void vdev_response_receive(struct vdev_qp *qp, struct vdev_packet *packet)
{
	struct vdev_wire_qp *wire = vdev_wire_qp(qp);
	struct vdev_burst *request = &packet->burst, reply = {};
	u32 expected = qp->rq.expected_psn;
	/*
	 * Whether the request counts against max_dest_rd_atomic. A flush does not, since Soft-RoCE
	 * sends any number of them whatever its limit.
	 */
	bool is_limited = request->psn == expected && vdev_burst_has_response(request) &&
			  request->kind != VDEV_FLUSH;
	bool is_duplicate = vdev_psn_before(request->psn, expected), was_idle;

	WRITE_ONCE(qp->peer_has_sent, true);
	/* Any other request may change what a held read returns, or follow a timeout. */
	if (!is_limited)
		vdev_response_end_hold(qp);
	else if (wire->awaited >= vdev_round_rd_atomic(qp->attr.max_dest_rd_atomic))
		request->outstanding = wire->awaited + 1;

	was_idle = !wire->queued;
	if (vdev_responder_receive(qp, request, &reply) != VDEV_REPLIED)
		return;
	wire->msn += qp->rq.expected_psn != expected && (request->flags & VDEV_LAST);

	if (reply.kind == VDEV_ACK) {
		/* Some requesters wait for an ACK at the end of a message without asking for it. */
		if (packet->wants_ack || (request->flags & VDEV_LAST)) {
			wire->owes_ack = true;
			vdev_engine_defer(qp, VDEV_JOB_RESPOND);
		}
		return;
	}

	if (reply.kind == VDEV_NAK_RNR && (reply.flags & VDEV_PAGE_FAULT))
		reply.rnr_timer = vdev_paging_next_rnr_timer(qp);
	if (is_duplicate)
		vdev_response_cancel_from(wire, request->psn);
	else
		wire->owes_ack = false;
	/* A response that waited for a page fault may just have been cancelled. */
	was_idle |= qp->rq.page_fault.state == VDEV_FAULT_PENDING;
	vdev_response_enqueue(wire, &reply, is_duplicate, is_limited);
	if (was_idle && !(is_limited && vdev_response_start_hold(qp)))
		vdev_response_send_queue(qp);
	/* After a NAK the QP may be in error, and its consumer about to destroy it. */
	if (reply.kind >= VDEV_NAK_RNR)
		vdev_response_end_hold(qp);
}

void vdev_response_stop(struct vdev_qp *qp)
{
	struct vdev_wire_qp *wire = vdev_wire_qp(qp);

	/* A consumer that has had its last message may stop the QP before the tasklet has run. */
	rcu_read_lock();
	vdev_response_end_hold(qp);
	if (wire->owes_ack && !wire->queued)
		vdev_response_send_ack(qp);
	rcu_read_unlock();

	while (wire->queued)
		vdev_response_free(wire, list_first_entry(&wire->responses, struct vdev_response,
							  link));
	wire->owes_ack = false;
	wire->msn = 0;
}
