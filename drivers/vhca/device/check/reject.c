// SPDX-License-Identifier: GPL-2.0
/*
 * Why a responder fails or drops a request. A finding is the same for both ends: its QP, wr_id and
 * stack are the sender's, as far as they are known, and its peer is the responder.
 */

#include "check.h"

static struct vhca_finding vdev_reject_finding(const struct vdev_qp *qp,
					       const struct vdev_burst *request,
					       enum vhca_finding_kind kind, enum vhca_reason reason)
{
	struct vhca_finding finding = {
		.kind = kind,
		.reason = reason,
		.opcode = vdev_note_opcode(request),
		.wr_id = request->sender.wr_id,
		.qpn = request->datagram ? request->datagram->source_qpn : qp->attr.dest_qpn,
		.stack = request->sender.stack,
		.clash.peer = qp->object.number,
	};

	/* A QP before RTR has no dest_qpn yet. */
	if (request->sender.qp)
		finding.qpn = request->sender.qp->object.number;
	return finding;
}

/* Returns false if the key shows nothing wrong. Otherwise a monitored sender reports it too. */
static bool vdev_reject_key(struct vdev_qp *qp, const struct vdev_burst *request)
{
	struct vhca_finding finding = vdev_reject_finding(qp, request, VHCA_FOUND_DENIED, 0);
	struct vhca_sge range = request->kind == VDEV_WRITE ? qp->rq.target : request->remote;
	struct vdev_qp *sender = request->sender.qp;
	struct vdev *checked = qp->monitor ? qp->vdev : sender->vdev;
	struct vhca_wqe_control invalidation = {
		.opcode = VHCA_WQE_SEND_INVALIDATE,
		.invalidate_key = request->invalidate_key,
	};
	u32 access;
	bool found;

	if (finding.opcode == VHCA_WQE_OPCODES)
		return false;
	access = vdev_remote_access(&vdev_operations[finding.opcode], request->flush.placement);
	if (request->kind == VDEV_FLUSH && request->flush.level != VHCA_FLUSH_RANGE)
		range.length = 0;
	if (request->kind == VDEV_SEND)
		found = vdev_explain_change(checked, &qp->rq.remote_prot, &invalidation, &finding);
	else
		found = vdev_explain_target(checked, qp, range, access, &finding);

	finding.key.peer = qp->object.number;
	if (found && !vdev_note_shares_check(sender, qp))
		vdev_note_add_at_peer(sender, qp, &finding);
	return found;
}

/* Whether @request is from the wire, where a packet of the wrong length has had a finding. */
static bool vdev_reject_is_packet(struct vdev_qp *qp, const struct vdev_burst *request)
{
	const struct vdev_qp *sender = vdev_note_find_peer(qp);

	return !request->sender.qp && (!sender || vdev_port_forces_wire(sender->vdev) ||
				       vdev_port_forces_wire(qp->vdev));
}

static void vdev_reject_set_values(struct vdev_qp *qp, const struct vdev_burst *request,
				   struct vhca_finding *finding)
{
	typeof(finding->clash) *clash = &finding->clash;
	const struct vdev_rq *rq = &qp->rq;

	switch (finding->reason) {
	case VHCA_REASON_SHORT_RECEIVE:
	case VHCA_REASON_NO_HEADER_ROOM:
		/* Only a local sender's burst tells how much of the message is still to come. */
		clash->ours = (u64)rq->received +
			      (request->sender.qp ? request->remote.length : request->length);
		clash->theirs = rq->wqe.length;
		break;
	case VHCA_REASON_QKEY:
		clash->ours = request->datagram->qkey;
		clash->theirs = qp->attr.qkey;
		break;
	case VHCA_REASON_DATAGRAM_LENGTH:
		clash->ours = request->length;
		clash->theirs = vdev_port_mtu(qp->vdev);
		break;
	case VHCA_REASON_TOO_LONG:
		clash->ours = request->remote.length;
		clash->theirs = VHCA_MAX_MESSAGE;
		break;
	case VHCA_REASON_PEER_MTU:
		clash->ours = request->mtu;
		clash->theirs = qp->attr.mtu;
		break;
	case VHCA_REASON_MISALIGNED:
		clash->ours = request->remote.addr;
		break;
	case VHCA_REASON_MAX_DEST_RD_ATOMIC:
		clash->ours = max(request->outstanding, 1U);
		clash->theirs = qp->attr.max_dest_rd_atomic;
		break;
	case VHCA_REASON_BAD_FLUSH:
		clash->ours = request->flush.placement;
		clash->theirs = request->flush.level;
		break;
	case VHCA_REASON_PACKET_LOST:
		clash->ours = request->psn;
		clash->theirs = rq->expected_psn;
		break;
	}
}

static bool vdev_reject_fails_receive(enum vhca_reason reason)
{
	return reason == VHCA_REASON_SHORT_RECEIVE || reason == VHCA_REASON_NO_HEADER_ROOM ||
	       reason == VHCA_REASON_BAD_RECEIVE || reason == VHCA_REASON_BAD_WQE;
}

static void vdev_reject_report(struct vdev_qp *qp, const struct vdev_burst *request,
			       enum vhca_finding_kind kind, enum vhca_reason reason)
{
	struct vhca_finding finding = vdev_reject_finding(qp, request, kind, reason);
	struct vdev_qp *sender = request->sender.qp;
	bool is_shared = vdev_note_shares_check(sender, qp);

	vdev_reject_set_values(qp, request, &finding);
	if (vdev_reject_fails_receive(reason) && qp->rq.has_wqe)
		finding.other_stack = vdev_check_stack(qp, qp->rq.wqe.stack);

	/* The first two have a finding of their own at one end, which the other may not see. */
	if (reason == VHCA_REASON_PEER_MTU) {
		if (!is_shared && !vdev_reject_is_packet(qp, request))
			vdev_note_add_at_peer(sender, qp, &finding);
	} else if (reason == VHCA_REASON_BAD_RECEIVE) {
		if (sender && (!is_shared || READ_ONCE(qp->owner_is_exiting)))
			vdev_note_add(sender, qp, &finding);
	} else {
		vdev_note_add_at_both(sender, qp, &finding);
	}
}

void vdev_check_rejected(struct vdev_qp *qp, const struct vdev_burst *request,
			 enum vhca_reason reason)
{
	bool fails = qp->type == VHCA_QP_RC || vdev_reject_fails_receive(reason);
	enum vhca_finding_kind kind = fails ? VHCA_FOUND_FAILED : VHCA_FOUND_DROPPED;

	if (fails && qp->monitor)
		vdev_check_set_error_reason(qp, VHCA_REASON_RESPONDER);
	if (request->sender.qp && qp->type == VHCA_QP_RC)
		vdev_check_qp(request->sender.qp)->explained.knows_reply = true;

	if (reason == VHCA_REASON_RKEY || reason == VHCA_REASON_QP_RIGHTS) {
		if (vdev_reject_key(qp, request))
			return;
		reason = VHCA_REASON_KEY_GONE;
	} else if (reason == VHCA_REASON_PEER_READY) {
		reason = vdev_note_why_unready(qp);
	} else if (reason == VHCA_REASON_SHORT_RECEIVE && request->datagram &&
		   request->length <= qp->rq.wqe.length) {
		reason = VHCA_REASON_NO_HEADER_ROOM;
	}
	vdev_reject_report(qp, request, kind, reason);
}
