// SPDX-License-Identifier: GPL-2.0
/* A checked request on its way to the peer: rare answers, and why it failed. */

#include "device/carrier.h"
#include "explain.h"
#include "findings.h"
#include "ledger.h"

static struct vhca_finding finding_on(struct vdev_qp *qp, enum vhca_finding_kind kind,
				      const struct vdev_send_wqe *wqe)
{
	struct vhca_finding finding = vdev_finding_on(qp, kind, wqe->control.wr_id);

	finding.opcode = wqe->operation - vdev_operations;
	return finding;
}

static void report_on_peer(struct vdev_qp *qp, enum vhca_finding_kind kind, u8 reason,
			   const struct vdev_send_wqe *wqe, u32 ours, u32 theirs)
{
	struct vhca_finding finding = finding_on(qp, kind, wqe);

	finding.reason = reason;
	finding.peer.qpn = qp->attr.dest_qpn;
	finding.peer.ours = ours;
	finding.peer.theirs = theirs;
	vdev_report(qp->vdev, &finding);
}

/* Reports if the path MTU keeps @wqe's message from arriving. @peer is locked, or NULL. */
static bool vdev_check_blame_mtu(struct vdev_qp *qp, struct vdev_qp *peer,
				 const struct vdev_send_wqe *wqe)
{
	u32 ours = qp->attr.mtu, theirs = ours, active = vdev_port_mtu(&qp->vdev->port);

	if (peer && vdev_qp_state(peer) >= VHCA_QPS_RTR && peer->attr.mtu) {
		theirs = peer->attr.mtu;
		active = min(active, vdev_port_mtu(&peer->vdev->port));
	}
	if (min(wqe->length, ours) > active)
		report_on_peer(qp, VHCA_FOUND_BAD_MTU, VHCA_REASON_PORT_MTU, wqe, ours, active);
	else if (ours != theirs && wqe->length > min(ours, theirs))
		report_on_peer(qp, VHCA_FOUND_BAD_MTU, VHCA_REASON_PEER_MTU, wqe, ours, theirs);
	else
		return false;
	return true;
}

static bool vdev_check_blame_mtu_aside(struct vdev_qp *qp, const struct vdev_send_wqe *wqe)
{
	struct vdev_carrier aside;
	bool blamed;

	rcu_read_lock();
	vdev_carrier_open_aside(&aside, qp);
	blamed = vdev_check_blame_mtu(qp, vdev_carrier_reach(&aside), wqe);
	vdev_carrier_close(&aside);
	rcu_read_unlock();
	return blamed;
}

static void explain_retries(struct vdev_qp *qp, enum vhca_cqe_status status)
{
	const struct vdev_sq_progress *at = &qp->sq.at;
	const struct vdev_send_wqe *wqe = &qp->ledger->wqe;
	enum vhca_wait why;
	u32 expected = 0;

	if (status == VHCA_CQE_RNR_RETRY_EXC_ERR && at->rnr_retries > qp->attr.rnr_retry) {
		report_on_peer(qp, VHCA_FOUND_EXHAUSTED, VHCA_WAIT_RECEIVE, wqe, 0, 0);
	} else if (status == VHCA_CQE_RETRY_EXC_ERR && at->retries > qp->attr.retry_count) {
		why = vdev_carrier_diagnose(qp, &expected);
		if (why != VHCA_WAIT_PORT_MTU || !vdev_check_blame_mtu_aside(qp, wqe))
			report_on_peer(qp, VHCA_FOUND_EXHAUSTED, why, wqe,
				       at->unacked_psn & VDEV_PSN_MASK, expected);
	}
}

void vdev_explain_failure(struct vdev_qp *qp, u32 index, enum vhca_cqe_status status)
{
	const struct vdev_send_wqe *wqe = &qp->ledger->wqe;
	struct vhca_finding finding;
	struct vdev_buffer buffer;
	bool found = false;

	if (status == VHCA_CQE_WR_FLUSH_ERR || !vdev_ledger_fetch(qp, index))
		return;

	finding = finding_on(qp, VHCA_FOUND_BAD_KEY, wqe);
	buffer = vdev_ledger_buffer(qp);
	rcu_read_lock();
	if (status == VHCA_CQE_KEY_ERR && wqe->operation->is_local)
		found = vdev_explain_change(qp->vdev, qp, &wqe->control, &finding);
	else if (status == VHCA_CQE_LOC_PROT_ERR && !wqe->is_inline)
		found = vdev_explain_buffer(qp->vdev, &buffer, wqe->length, &finding);
	rcu_read_unlock();

	if (found)
		vdev_report(qp->vdev, &finding);
	else
		explain_retries(qp, status);
}

/* With the peer's rq.lock. */
static void blame_key(struct vdev_qp *qp, struct vdev_qp *peer, const struct vdev_send_wqe *wqe)
{
	struct vhca_finding finding = finding_on(qp, VHCA_FOUND_BAD_KEY, wqe);

	if (wqe->control.opcode == VHCA_WQE_SEND_INVALIDATE ?
	    vdev_explain_change(qp->vdev, peer, &wqe->control, &finding) :
	    vdev_explain_remote(qp, peer, wqe, &finding))
		vdev_report(qp->vdev, &finding);
}

static void explain_reply(struct vdev_carrier *carrier)
{
	struct vdev_qp *qp = carrier->qp, *peer = carrier->peer;
	const struct vdev_send_wqe *wqe = &qp->sq.wqe;
	enum vdev_packet_kind kind = carrier->reply.kind;

	/* A clash of MTUs shows in a read's response, and makes any other request invalid. */
	if (kind == (wqe->operation->has_response ? VDEV_READ_RESPONSE : VDEV_NAK_INVALID) &&
	    vdev_check_blame_mtu(qp, peer, wqe))
		return;
	if (kind == VDEV_NAK_ACCESS || kind == VDEV_NAK_INVALID)
		blame_key(qp, peer, wqe);
}

void vdev_check_answered(struct vdev_qp *qp, u32 index)
{
	enum vhca_cqe_status status = vdev_sq_request(&qp->sq, index)->status;
	const struct vdev_send_wqe *wqe = &qp->ledger->wqe;
	struct vhca_finding finding;
	struct vdev_carrier aside;

	if ((status != VHCA_CQE_REM_ACCESS_ERR && status != VHCA_CQE_REM_INV_REQ_ERR) ||
	    !vdev_ledger_fetch(qp, index))
		return;
	if (status == VHCA_CQE_REM_INV_REQ_ERR && !wqe->operation->has_response &&
	    vdev_check_blame_mtu_aside(qp, wqe))
		return;

	finding = finding_on(qp, VHCA_FOUND_BAD_KEY, wqe);
	if (vdev_carrier_open_aside(&aside, qp)) {
		/* A peer that has gone or been reset since it refused has nothing to tell. */
		if (vdev_carrier_reach(&aside) && vdev_qp_state(aside.peer) >= VHCA_QPS_RTR)
			blame_key(qp, aside.peer, wqe);
	} else if (status == VHCA_CQE_REM_ACCESS_ERR && vdev_explain_refusal(wqe, &finding)) {
		vdev_report(qp->vdev, &finding);
	}
	vdev_carrier_close(&aside);
}

/* Nothing comes back, and the receiver may be done with its key once it has the data. */
static void explain_unreliable(struct vdev_carrier *carrier)
{
	struct vdev_qp *qp = carrier->qp, *peer;
	struct vdev_carrier aside = {};

	if (carrier->on_wire)
		vdev_carrier_open_aside(&aside, qp);
	peer = vdev_carrier_reach(carrier->on_wire ? &aside : carrier);
	if (!vdev_check_blame_mtu(qp, peer, &qp->sq.wqe) && peer && vdev_qp_receives(peer))
		blame_key(qp, peer, &qp->sq.wqe);
	vdev_carrier_close(&aside);
}

static enum vdev_outcome answer(struct vdev_carrier *carrier, enum vdev_packet_kind kind, u32 psn)
{
	carrier->reply.kind = kind;
	carrier->reply.psn = psn;
	return VDEV_REPLIED;
}

static enum vdev_outcome send_reliably(struct vdev_carrier *carrier, struct vdev_record *record)
{
	struct vdev_ledger *ledger = carrier->qp->ledger;
	bool kept_ack = ledger->keeps_ack;
	enum vdev_outcome outcome = vdev_carrier_transmit(carrier);

	if (outcome == VDEV_UNREADABLE)
		return outcome;
	ledger->keeps_ack = false;
	if (outcome != VDEV_REPLIED)
		return kept_ack ? answer(carrier, VDEV_ACK, ledger->ack_psn) : outcome;

	explain_reply(carrier);
	if (!record->loses_ack || carrier->reply.kind != VDEV_ACK ||
	    !(carrier->request.flags & VDEV_LAST) || kept_ack)
		return outcome;
	record->loses_ack = false;
	ledger->keeps_ack = true;
	ledger->ack_psn = carrier->reply.psn;
	return VDEV_NO_REPLY;
}

/* The length of a read's response is all that a peer on the wire shows of its path MTU. */
static void vdev_check_response_length(struct vdev_qp *qp, const struct vdev_packet *reply)
{
	const struct vdev_sq_progress *at = &qp->sq.at;

	if (reply->kind == VDEV_READ_RESPONSE && !vdev_packet_fits(reply, qp->attr.mtu) &&
	    at->done != at->started && reply->psn == (at->unacked_psn & VDEV_PSN_MASK) &&
	    vdev_ledger_fetch(qp, at->done))
		report_on_peer(qp, VHCA_FOUND_BAD_MTU, VHCA_REASON_PACKET_LENGTH, &qp->ledger->wqe,
			       qp->attr.mtu, min(reply->length, reply->mtu));
}

bool vdev_check_loses_reply(struct vdev_qp *qp, const struct vdev_packet *reply)
{
	const struct vdev_sq_progress *at = &qp->sq.at;
	struct vdev_record *record = vdev_record(qp, at->done);

	vdev_check_response_length(qp, reply);
	/* Only the ACK of all that is under way, which we can give in the peer's place. */
	if (at->done == at->started || !record->loses_ack || at->retries || at->responses_due ||
	    reply->kind != VDEV_ACK || reply->psn != vdev_psn_add(at->next_psn, -1) ||
	    at->cursor_psn != at->next_psn || vdev_ledger_is_hurried(qp, at->done))
		return false;
	record->loses_ack = false;
	qp->ledger->keeps_ack = true;
	qp->ledger->ack_psn = reply->psn;
	return true;
}

enum vdev_outcome vdev_check_send(struct vdev_carrier *carrier)
{
	struct vdev_qp *qp = carrier->qp;
	const struct vdev_sq_progress *at = &qp->sq.at;
	struct vdev_record *record = vdev_record(qp, at->cursor);

	if (qp->type == VHCA_QP_UC && (carrier->request.flags & VDEV_FIRST))
		explain_unreliable(carrier);
	if (qp->type != VHCA_QP_RC)
		return vdev_carrier_transmit(carrier);

	if (at->retries || vdev_ledger_is_hurried(qp, at->cursor)) {
		record->loses_ack = false;
		record->rnr_timer = 0;
	}
	/* An RNR NAK would acknowledge all before it. */
	if (!record->rnr_timer || at->unacked_psn != at->unsent_psn ||
	    !(carrier->request.flags & VDEV_FIRST))
		return send_reliably(carrier, record);
	carrier->reply.rnr_timer = record->rnr_timer;
	record->rnr_timer = 0;
	return answer(carrier, VDEV_NAK_RNR, carrier->request.psn);
}
