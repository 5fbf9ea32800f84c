// SPDX-License-Identifier: GPL-2.0
/*
 * Requests behind a read or an atomic. Without a fence they may run before its response has come,
 * and before a read has been carried out. We report those that touch the same bytes. For the rest,
 * such as a send that lets the peer reuse the memory, we make it happen.
 *
 * A late read is sent as usual, but its response is dropped. The sends and writes behind it go on,
 * and we keep the latest of their replies. After a pause the requester goes back, which costs no
 * retry, and the responder carries the read out again. The kept reply then stands for the others.
 */

#include "check.h"

static bool vdev_check_fetches(const struct vdev_send_wqe *wqe)
{
	return wqe->length && wqe->operation->has_response;
}

/* Addresses under different keys cannot be compared, since each MR chooses its own. */
static bool vdev_check_overlap(const struct vhca_sge *a, const struct vhca_sge *b,
			       struct vhca_finding *finding)
{
	u64 start = max(a->addr, b->addr), end = min(a->addr + a->length, b->addr + b->length);

	if (a->key != b->key || start >= end)
		return false;
	finding->key.key = a->key;
	finding->key.address = start;
	finding->key.length = end - start;
	return true;
}

static bool vdev_check_sends_target(const struct vdev_send_wqe *wqe,
				    const struct vdev_send_wqe *read, struct vhca_finding *finding)
{
	u32 sources = wqe->operation->has_response ? 0 : vdev_wqe_sges(wqe);
	u32 targets = vdev_wqe_sges(read);

	for (u32 i = 0; i < sources; i++)
		for (u32 j = 0; j < targets; j++)
			if (vdev_check_overlap(&wqe->tail.sge[i], &read->tail.sge[j], finding))
				return true;
	return false;
}

static bool vdev_check_changes_source(const struct vdev_send_wqe *wqe,
				      const struct vdev_send_wqe *read,
				      struct vhca_finding *finding)
{
	struct vhca_sge target = vdev_wqe_remote(wqe), source = vdev_wqe_remote(read);

	/* The responder carries an atomic out when it comes, and never again. */
	return read->operation->kind == VDEV_READ &&
	       (wqe->operation->remote_access & VDEV_ACCESS_MODIFIES) &&
	       vdev_check_overlap(&target, &source, finding);
}

/* Reports if the checker's copy of a WQE needs a fence behind request @index. */
static bool vdev_check_needs_fence(struct vdev_qp *qp, u32 index)
{
	struct vhca_finding finding = vdev_check_request_finding(qp, VHCA_FOUND_NO_FENCE);
	struct vdev_qp_check *check = vdev_check_qp(qp);
	struct vdev_send_wqe *read = &check->other_wqe;

	if (vdev_wqe_fetch_send(read, &qp->sq.ring, index, qp->type) || !vdev_check_fetches(read))
		return false;
	if (vdev_check_sends_target(&check->wqe, read, &finding))
		finding.reason = VHCA_REASON_LOCAL;
	else if (vdev_check_changes_source(&check->wqe, read, &finding))
		finding.reason = VHCA_REASON_REMOTE;
	/* Another thread may have polled the completion, and then posted the WQE that we read. */
	smp_rmb();
	if (!finding.reason || !vdev_check_is_outstanding(qp, index))
		return false;

	finding.opcode = check->wqe.operation - vdev_operations;
	finding.other_stack = vdev_check_stack(qp, read->control.stack);
	finding.key.is_remote = finding.reason == VHCA_REASON_REMOTE;
	vdev_findings_add(qp->vdev, &finding);
	return true;
}

void vdev_check_fence(struct vdev_qp *qp, u32 index, bool is_sampled)
{
	struct vdev_qp_check *check = vdev_check_qp(qp);
	struct vdev_reads *reads = &check->reads;
	bool has_response = check->wqe.operation->has_response;

	if (check->wqe.control.flags & VHCA_WQE_FENCE)
		reads->unfenced = 0;
	/* The limit acts as a fence: a read does not start until there is room for it. */
	if (has_response && reads->unfenced >= qp->attr.max_rd_atomic && reads->unfenced)
		reads->unfenced--;

	for (u32 age = 1; is_sampled && age <= reads->unfenced; age++) {
		u32 read = reads->indices[(reads->count - age) % VDEV_CHECK_READS];

		if (!vdev_check_is_outstanding(qp, read))
			reads->unfenced = age - 1;
		else if (vdev_check_needs_fence(qp, read))
			break;
	}

	if (has_response) {
		reads->indices[reads->count++ % VDEV_CHECK_READS] = index;
		reads->unfenced = min_t(u32, reads->unfenced + 1, VDEV_CHECK_READS);
	}
}

bool vdev_check_has_late_read(struct vdev_qp *qp)
{
	return vdev_check_qp(qp)->late_read.chosen - qp->sq.done < qp->sq.posted - qp->sq.done;
}

void vdev_check_choose_late_read(struct vdev_qp *qp, u32 index, u32 pause_ns)
{
	struct vdev_record *record = vdev_check_record(qp, index);
	struct vdev_qp_check *check = vdev_check_qp(qp);
	const struct vdev_send_wqe *wqe = &check->wqe;

	record->overtakes = !wqe->operation->has_response && !wqe->operation->is_local &&
			    !(wqe->control.flags & VHCA_WQE_FENCE) && !record->last_byte_ns;
	if (pause_ns && vdev_check_fetches(wqe) &&
	    vdev_check_use_ordering(qp, VHCA_ORDER_LATE_READ)) {
		record->late_read_ns = pause_ns;
		check->late_read.chosen = index;
	}
}

void vdev_check_end_late_read(struct vdev_qp *qp)
{
	struct vdev_late_read *late = &vdev_check_qp(qp)->late_read;

	if (late->until)
		vdev_requester_go_back(&qp->sq);
	late->until = 0;
}

static void vdev_check_begin_late_read(struct vdev_xmit *xmit, u32 pause_ns)
{
	struct vdev_late_read *late = &vdev_check_qp(xmit->qp)->late_read;

	late->until = vdev_host_now() + pause_ns;
	late->index = xmit->qp->sq.cursor;
	late->has_result = xmit->reply.kind == VDEV_ATOMIC_RESPONSE;
	late->result = late->has_result ? xmit->reply.original : 0;
	late->has_reply = false;
	/* In place of the ACK timeout, which may be shorter. We go back before this. */
	xmit->qp->sq.deadline = late->until + NSEC_PER_SEC;
}

bool vdev_check_withholds_reply(struct vdev_xmit *xmit, struct vdev_record *record)
{
	struct vdev_qp *qp = xmit->qp;
	struct vdev_late_read *late = &vdev_check_qp(qp)->late_read;
	const struct vdev_burst *reply = &xmit->reply;
	u32 pause_ns = record->late_read_ns;

	if (late->until) {
		late->has_reply = true;
		late->kind = reply->kind;
		late->psn = reply->psn;
		late->rnr_timer = reply->kind == VDEV_NAK_RNR ? reply->rnr_timer : 0;
		/* The fault will be over before we pass its NAK on, and would wake nobody. */
		if (reply->kind == VDEV_NAK_RNR && (reply->flags & VDEV_PAGE_FAULT))
			late->has_reply = false;
		if (reply->kind != VDEV_ACK)
			late->until = vdev_host_now();
		return true;
	}

	record->late_read_ns = 0;
	if (!pause_ns || qp->sq.cursor != qp->sq.done || qp->sq.cursor + 1 != qp->sq.started ||
	    qp->sq.retries || qp->filter || !vdev_check_may_delay(qp, qp->sq.cursor) ||
	    (reply->kind != VDEV_READ_RESPONSE && reply->kind != VDEV_ATOMIC_RESPONSE) ||
	    !vdev_burst_fits(reply, qp->attr.mtu))
		return false;
	vdev_check_begin_late_read(xmit, pause_ns);
	return true;
}

static bool vdev_check_make_response(struct vdev_xmit *xmit, enum vdev_packet_kind kind, u32 length)
{
	xmit->reply.length = length;
	xmit->reply.mtu = xmit->request.mtu;
	xmit->reply.flags = VDEV_ONLY;
	vdev_burst_reply(&xmit->reply, kind, xmit->request.psn);
	return true;
}

/* A request behind the read has failed the peer's QP, which no longer answers. */
static bool vdev_check_read_for_peer(struct vdev_xmit *xmit)
{
	struct vdev_burst *reply = &xmit->reply;

	if (!vdev_xmit_lock_peer(xmit) || vdev_qp_state(xmit->peer) != VHCA_QPS_ERR)
		return false;
	reply->remote = xmit->request.remote;
	reply->payload = vdev_qp_target(xmit->peer, &reply->remote, VHCA_ACCESS_REMOTE_READ, 0);
	return vdev_buffer_is_valid(&reply->payload, reply->remote.length) &&
	       vdev_buffer_presence(&reply->payload, min(reply->remote.length, VDEV_MAX_BURST)) !=
	       VDEV_ABSENT &&
	       vdev_check_make_response(xmit, VDEV_READ_RESPONSE, reply->remote.length);
}

/* The peer has seen the effects of these requests and may rightly be gone, so it is not asked. */
bool vdev_check_repeats_reply(struct vdev_xmit *xmit)
{
	struct vdev_late_read *late = &vdev_check_qp(xmit->qp)->late_read;
	const struct vdev_sq *sq = &xmit->qp->sq;
	struct vdev_burst *reply = &xmit->reply;

	if ((!late->has_result && !late->has_reply) || late->until || sq->cursor != sq->done)
		return false;

	if (sq->cursor == late->index && late->has_result) {
		late->has_result = false;
		reply->original = late->result;
		reply->payload = (struct vdev_buffer) { .bytes = &reply->original };
		return vdev_check_make_response(xmit, VDEV_ATOMIC_RESPONSE, sizeof(u64));
	}
	if (sq->cursor == late->index)
		return late->kind > VDEV_NAK_SEQUENCE && xmit->request.kind == VDEV_READ &&
		       vdev_check_read_for_peer(xmit);

	late->has_reply = false;
	reply->rnr_timer = late->rnr_timer;
	reply->flags = 0;
	vdev_burst_reply(reply, late->kind, late->psn);
	return true;
}
