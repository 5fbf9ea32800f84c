// SPDX-License-Identifier: GPL-2.0
/* A send request's way into the ledger: what is wrong with posting it, and its plan. */

#include "device/carrier.h"
#include "explain.h"
#include "findings.h"
#include "ledger.h"
#include "lookout.h"

/* A lost ACK costs a timeout, and an RNR NAK the peer's timer. These are 67 and 10 ms. */
#define LONGEST_TIMEOUT 14
#define LONGEST_RNR_TIMER 20
#define SPARE_RETRIES 2

/* A long round with a lost ACK, and some time to act on its completion. */
#define QUIET_AFTER_NS (200 * NSEC_PER_MSEC)

#define FEWEST_TURNS 2U
#define MOST_TURNS 8U

static void report_queue(struct vdev_qp *qp, enum vhca_finding_kind kind, enum vhca_reason reason,
			 u64 wr_id, u32 depth)
{
	struct vhca_finding finding = vdev_finding_on(qp, kind, wr_id);

	finding.reason = reason;
	finding.queue.depth = depth;
	finding.queue.outstanding = depth + (kind == VHCA_FOUND_OVERPOSTED);
	vdev_report(qp->vdev, &finding);
}

/* Returns false if the request is bound to fail here. */
static bool look_at_buffer(struct vdev_qp *qp, struct vdev_record *record)
{
	const struct vdev_send_wqe *wqe = &qp->ledger->wqe;
	struct vdev_buffer buffer = vdev_ledger_buffer(qp);

	if (!wqe->length || wqe->is_inline)
		return true;
	if (wqe->operation->has_response)
		return vdev_buffer_check(&buffer, wqe->length);
	qp->ledger->spent += vdev_fingerprint_cost(wqe->length);
	return vdev_fingerprint_take(&record->print, &buffer, wqe->length);
}

static bool takes_receive(const struct vdev_operation *operation)
{
	return !operation->is_local &&
	       (operation->packet == VDEV_SEND || (operation->last_flags & VDEV_IMMEDIATE));
}

/* Under RCU. Whether datagram @index would find a receive now. One for a group counts as not. */
static bool vdev_check_destination_is_ready(struct vdev_qp *qp, u32 index)
{
	u32 qpn = qp->ledger->wqe.control.destination.qpn & VHCA_MAX_QPN;
	const struct vhca_gid *source;
	struct vdev_route route = {};
	struct vhca_av av;
	struct vdev_port *port;
	struct vdev_qp *peer;
	bool ready;

	vdev_ring_read(&qp->sq.ring, index, offsetof(struct vhca_send_wqe, av), &av, sizeof(av));
	source = vdev_port_gid(&qp->vdev->port, av.sgid_index);
	if (!source || qpn == VHCA_MULTICAST_QPN)
		return false;
	port = vdev_port_route(&qp->vdev->port, av.dgid, source->network, &route);
	if (!port)
		return vdev_port_is_wired(&qp->vdev->port);
	peer = vdev_table_find(&vdev_of_port(port)->qps, qpn);
	if (!peer)
		return false;

	spin_lock(&peer->rq.lock);
	ready = vdev_qp_receives(peer) && vdev_rq_posted(&peer->rq) > index - qp->sq.at.done;
	spin_unlock(&peer->rq.lock);
	return ready;
}

/*
 * Whether the peer would take the request now. If not, a late start would give
 * the program time that it has no right to.
 */
static bool peer_is_ready(struct vdev_qp *qp, u32 index, u8 *rnr_timer)
{
	const struct vdev_send_wqe *wqe = &qp->ledger->wqe;
	struct vdev_carrier carrier = {};
	struct vhca_finding unused;
	struct vdev_qp *peer;
	bool ready;

	if (vdev_qp_is_datagram(qp))
		return vdev_check_destination_is_ready(qp, index);

	vdev_carrier_open(&carrier, qp);
	/* Of that peer we know nothing. */
	if (carrier.on_wire) {
		*rnr_timer = qp->attr.min_rnr_timer;
		return true;
	}
	peer = vdev_carrier_reach(&carrier);
	ready = peer && vdev_qp_receives(peer) && !vdev_explain_remote(qp, peer, wqe, &unused);
	if (ready && takes_receive(wqe->operation))
		ready = vdev_rq_posted(&peer->rq) > index - qp->sq.at.done;
	if (ready)
		*rnr_timer = peer->attr.min_rnr_timer;
	vdev_carrier_close(&carrier);
	return ready;
}

static void adopt_plan(struct vdev_qp *qp, u32 index, const struct vdev_plan *plan, bool sound)
{
	struct vdev_record *record = vdev_record(qp, index);
	struct vdev_ledger *ledger = qp->ledger;
	u8 rnr_timer = 0;

	record->round = plan->round;
	if (vdev_ledger_is_hurried(qp, index) ||
	    !(ledger->starts || plan->starts || plan->loses_ack || plan->meets_rnr))
		return;
	if (!sound || !peer_is_ready(qp, index, &rnr_timer)) {
		ledger->starts = 0;
		return;
	}

	if (!ledger->starts) {
		ledger->starts = plan->starts;
		ledger->late_from = index;
	}
	if (qp->type != VHCA_QP_RC)
		return;
	record->loses_ack = plan->loses_ack && qp->attr.retry_count >= SPARE_RETRIES &&
			    qp->attr.timeout && qp->attr.timeout <= LONGEST_TIMEOUT;
	if (plan->meets_rnr && ledger->wqe.operation->packet == VDEV_SEND &&
	    qp->attr.rnr_retry == VDEV_RNR_RETRY_FOREVER && rnr_timer <= LONGEST_RNR_TIMER)
		record->rnr_timer = rnr_timer;
}

/*
 * A server may read or write before it replies, and its reply may start late. Its client's
 * completion waits for all that.
 */
static void keep_peer_waiting(struct vdev_qp *qp, u64 until)
{
	struct vdev_carrier carrier = {};
	struct vdev_qp *peer;
	unsigned long flags;

	vdev_carrier_open(&carrier, qp);
	peer = vdev_carrier_reach(&carrier);
	if (peer && peer->ledger && peer->sq.cq != qp->sq.cq) {
		spin_lock_irqsave(&peer->sq.cq->lock, flags);
		vdev_rounds_await_peer(&peer->sq.cq->lookout->rounds, until);
		spin_unlock_irqrestore(&peer->sq.cq->lock, flags);
	}
	vdev_carrier_close(&carrier);
}

/* Enters the request in its CQ's books. */
static struct vdev_plan book(struct vdev_qp *qp, u32 index, bool signaled)
{
	struct vdev_ledger *ledger = qp->ledger;
	const struct vdev_send_wqe *wqe = &ledger->wqe;
	u32 max_turns = min(max(qp->sq.ring.depth / 2, FEWEST_TURNS), MOST_TURNS);
	u32 outstanding = index + 1 - vdev_ledger_retrieved_sends(qp);
	struct vdev_cq *cq = qp->sq.cq;
	struct vdev_plan plan;
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	if (signaled)
		vdev_lookout_check_room(cq, qp, wqe->control.wr_id, 1);
	cq->lookout->owed += signaled;
	plan = vdev_rounds_join(&cq->lookout->rounds, wqe->operation - vdev_operations,
				outstanding, qp->sq.ring.depth, max_turns);
	spin_unlock_irqrestore(&cq->lock, flags);

	if (plan.held_until)
		WRITE_ONCE(qp->vdev->quiet_at, vdev_host_now() + QUIET_AFTER_NS);
	ledger->owed += signaled;
	return plan;
}

static void admit(struct vdev_qp *qp, u32 index)
{
	struct vdev_ledger *ledger = qp->ledger;
	bool sound = vdev_ledger_fetch(qp, index);
	const struct vhca_wqe_control *control = &ledger->wqe.control;
	bool signaled = qp->sq.signal_all || (control->flags & VHCA_WQE_SIGNALED);
	struct vdev_plan plan = book(qp, index, signaled);
	struct vdev_record *record = vdev_ledger_add(qp);

	record->request.wr_id = control->wr_id;
	record->is_owed = signaled;
	sound = sound && look_at_buffer(qp, record);
	adopt_plan(qp, index, &plan, sound);
	if (sound && plan.held_until)
		keep_peer_waiting(qp, takes_receive(ledger->wqe.operation) ? plan.starts :
									     plan.held_until);

	/* A failure has a CQE too. */
	if (signaled || !sound)
		ledger->unsignaled_from = index + 1;
	else if (index + 1 - ledger->unsignaled_from == qp->sq.ring.depth)
		report_queue(qp, VHCA_FOUND_UNSIGNALED, VHCA_REASON_NONE, control->wr_id,
			     qp->sq.ring.depth);
}

static void vdev_check_refusal(struct vdev_qp *qp, const struct vdev_ring *ring, u32 *seen,
			       enum vhca_reason reason)
{
	/* Pairs with the post's release, which follows refused_wr_id. */
	u32 refusals = smp_load_acquire(&ring->header->refusals);

	if (refusals != *seen)
		report_queue(qp, VHCA_FOUND_OVERPOSTED, reason,
			     READ_ONCE(ring->header->refused_wr_id), ring->depth);
	*seen = refusals;
}

void vdev_ledger_report_refusals(struct vdev_qp *qp)
{
	struct vdev_ledger *ledger = qp->ledger;
	const struct vdev_ring *sq = &qp->sq.ring;

	/* A queue that is full of unsignaled requests has had its finding, with the right cure. */
	if (sq->depth && ledger->admitted - ledger->unsignaled_from == sq->depth)
		ledger->send_refusals = READ_ONCE(sq->header->refusals);
	else
		vdev_check_refusal(qp, sq, &ledger->send_refusals, VHCA_REASON_SEND);
	if (!qp->rq.srq)
		vdev_check_refusal(qp, &qp->rq.ring, &ledger->receive_refusals,
				   VHCA_REASON_RECEIVE);
}

/* Refusals are read only after a doorbell, so that the finding arises in the refused call. */
void vdev_check_doorbell(struct vdev_qp *qp)
{
	unsigned long flags;

	spin_lock_irqsave(&qp->sq.cq->lock, flags);
	if (qp->ledger)
		atomic_xchg(&qp->ledger->was_rung, 1);
	spin_unlock_irqrestore(&qp->sq.cq->lock, flags);
}

bool vdev_check_admit(struct vdev_qp *qp)
{
	struct vdev_ledger *ledger = qp->ledger;
	u64 end = ledger->spent + VDEV_CHECK_SLICE;

	if (ledger->starts && vdev_host_now() >= ledger->starts)
		ledger->starts = 0;

	rcu_read_lock();
	while (ledger->admitted != qp->sq.at.posted && ledger->spent < end) {
		ledger->spent += VDEV_RECORD_COST;
		admit(qp, ledger->admitted);
	}
	rcu_read_unlock();

	return ledger->admitted != qp->sq.at.posted;
}

bool vdev_check_delays_gsi(struct vdev_qp *qp)
{
	struct vdev *vdev = qp->vdev;
	u64 due = READ_ONCE(vdev->gsi_due), now = vdev_host_now();
	u32 posted = READ_ONCE(qp->sq.at.posted);

	/* If the QP has not run since a wait began, this message joins the ones that wait. */
	if (!due || posted != READ_ONCE(vdev->gsi_posted))
		due = READ_ONCE(vdev->quiet_at);
	if (now >= due)
		return false;

	WRITE_ONCE(vdev->gsi_due, due);
	WRITE_ONCE(vdev->gsi_posted, posted);
	vdev_timer_start(&qp->sq.timer, due - now);
	return true;
}

bool vdev_check_may_start(struct vdev_qp *qp, u32 index)
{
	const struct vdev_ledger *ledger = qp->ledger;

	return !ledger->starts || (s32)(index - ledger->late_from) < 0;
}
