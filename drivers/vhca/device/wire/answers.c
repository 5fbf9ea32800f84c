// SPDX-License-Identifier: GPL-2.0
/*
 * A responder's replies, on their way to the wire. They keep their order, since one
 * that passed a response would tell the requester that the response was lost.
 */

#include "device/qp.h"
#include "roce.h"

/* Enough for a requester that keeps the rules. What does not fit counts as lost. */
#define MAX_ANSWERS (2 * VHCA_MAX_RD_ATOMIC)

/* See vdev_answers_hold(). */
#define LONGEST_HOLD_NS (10 * NSEC_PER_MSEC)
#define EARLY_BURSTS 8

struct vdev_answer {
	struct list_head link;
	struct vdev_packet rest;	/* of the reply; a read's payload is in .remote */
	u32 end_psn;
	u32 msn;
	bool is_replay;
	bool is_awaited;
};

static struct vdev_answer *to_answer(struct list_head *link)
{
	return container_of(link, struct vdev_answer, link);
}

static void forget(struct vdev_answers *answers, struct vdev_answer *answer)
{
	list_del_init(&answer->link);
	answers->count--;
	answers->awaited -= answer->is_awaited;
	kfree(answer);
}

static void send_plain(struct vdev_qp *qp, struct vdev_packet reply, u32 msn)
{
	reply.flags = VDEV_FIRST | VDEV_LAST;
	reply.length = 0;
	if (!vdev_loses_reply(qp->vdev))
		vdev_wire_send(qp, &reply, msn);
}

static void send_ack(struct vdev_qp *qp)
{
	struct vdev_answers *answers = &qp->rq.answers;
	u32 psn = vdev_psn_add(qp->rq.at.expected_psn, -1);

	answers->owes_ack = false;
	send_plain(qp, (struct vdev_packet) { .kind = VDEV_ACK, .psn = psn }, answers->messages);
}

/*
 * Returns whether that was all of it. A replay may have waited while the requester got the
 * first response and gave up the key, and Soft-RoCE would charge a NAK to its next read.
 * A requester that still needs the data asks again, and is refused then.
 */
static bool send_read_run(struct vdev_qp *qp, struct vdev_answer *answer)
{
	struct vdev_packet *rest = &answer->rest, run = *rest;

	run.length = min(rest->length, min(VDEV_WIRE_RUN_PACKETS * run.mtu, VDEV_MAX_RUN));
	if (run.length < rest->length)
		run.flags &= ~VDEV_LAST;
	if (!vdev_loses_reply(qp->vdev) &&
	    vdev_wire_send(qp, &run, answer->msn) == VDEV_UNREADABLE) {
		run = (struct vdev_packet) { .kind = VDEV_NAK_ACCESS, .psn = run.psn };
		if (!answer->is_replay)
			send_plain(qp, run, answer->msn);
		return true;
	}

	rest->flags &= ~VDEV_FIRST;
	rest->psn = vdev_psn_add(rest->psn, run.length / run.mtu);
	rest->payload.offset += run.length;
	rest->length -= run.length;
	return !rest->length;
}

/* Returns false if some are left. */
static bool send_queue(struct vdev_qp *qp)
{
	struct vdev_answers *answers = &qp->rq.answers;

	for (u32 cost = 0; answers->count;) {
		struct vdev_answer *answer = to_answer(answers->queue.next);
		bool is_read = answer->rest.kind == VDEV_READ_RESPONSE;

		if (cost >= VDEV_MAX_RUN) {
			vdev_tasklet_schedule(&qp->follow_up);
			return false;
		}
		if (is_read && vdev_host_is_congested(qp->vdev->host)) {
			vdev_wire_pause(qp);
			return false;
		}

		cost += answer->rest.length;
		if (!is_read)
			send_plain(qp, answer->rest, answer->msn);
		if (!is_read || send_read_run(qp, answer))
			forget(answers, answer);
	}
	return true;
}

/*
 * A requester that has too many reads and atomics under way shows it only while responses wait.
 * So under a check they do, after a QP's first few bursts and then ever more rarely. Our own
 * timeout is the best guess at the peer's.
 */
static bool vdev_answers_hold(struct vdev_qp *qp)
{
	struct vdev_answers *answers = &qp->rq.answers;
	u32 burst = ++answers->checked_bursts;
	u64 delay = LONGEST_HOLD_NS;

	if (burst > EARLY_BURSTS && !is_power_of_2(burst))
		return false;
	if (qp->attr.timeout)
		delay = min(delay, vdev_ack_timeout_ns(qp->attr.timeout) / 4);
	answers->held_until = vdev_host_now() + delay;
	vdev_timer_start(&qp->pause, delay);
	return true;
}

static void vdev_answers_end_hold(struct vdev_qp *qp)
{
	if (unlikely(qp->rq.answers.held_until)) {
		qp->rq.answers.held_until = 0;
		send_queue(qp);
	}
}

void vdev_answers_send(struct vdev_qp *qp)
{
	struct vdev_answers *answers = &qp->rq.answers;

	if (unlikely(answers->held_until)) {
		u64 now = vdev_host_now();

		if (now < answers->held_until) {
			vdev_timer_start(&qp->pause, answers->held_until - now);
			return;
		}
		answers->held_until = 0;
	}
	if (send_queue(qp) && answers->owes_ack)
		send_ack(qp);
}

/* The requester has gone back to @psn, and will ask again for all that follows. */
static void cancel_from(struct vdev_answers *answers, u32 psn)
{
	while (answers->count && vdev_psn_before(psn, to_answer(answers->queue.prev)->end_psn))
		forget(answers, to_answer(answers->queue.prev));
}

static void enqueue(struct vdev_answers *answers, const struct vdev_packet *reply, bool is_replay,
		    bool is_awaited)
{
	struct vdev_answer *answer = NULL;

	if (answers->count < MAX_ANSWERS)
		answer = kzalloc(sizeof(*answer), GFP_NOWAIT | __GFP_NOWARN);
	if (!answer)
		return;

	answer->rest = *reply;
	if (reply->kind == VDEV_READ_RESPONSE && reply->payload.rights)
		answer->rest.payload.sge = &answer->rest.remote;
	answer->end_psn = vdev_psn_add(reply->psn, vdev_packets(reply->length, reply->mtu));
	answer->msn = answers->messages;
	answer->is_replay = is_replay;
	answer->is_awaited = is_awaited;
	list_add_tail(&answer->link, &answers->queue);
	answers->count++;
	answers->awaited += is_awaited;
}

void vdev_answers_receive(struct vdev_qp *qp, struct vdev_frame *request)
{
	struct vdev_answers *answers = &qp->rq.answers;
	struct vdev_packet *packet = &request->packet;
	u32 expected = qp->rq.at.expected_psn;
	/* Soft-RoCE sends any number of flushes, whatever its max_rd_atomic. */
	bool is_limited = packet->psn == expected && vdev_packet_has_response(packet) &&
			  packet->kind != VDEV_FLUSH;
	bool is_old = vdev_psn_before(packet->psn, expected), was_idle;
	struct vdev_packet reply = {};

	/* Any other request may change what a read is to return, or tell of the peer's timeout. */
	if (!is_limited)
		vdev_answers_end_hold(qp);
	else if (answers->awaited >= vdev_rd_atomic_room(qp->attr.max_dest_rd_atomic))
		packet->under_way = answers->awaited + 1;

	was_idle = !answers->count;
	if (vdev_responder_receive(qp, packet, &reply) != VDEV_REPLIED)
		return;
	answers->messages += qp->rq.at.expected_psn != expected && (packet->flags & VDEV_LAST);

	if (reply.kind == VDEV_ACK) {
		/* Not every requester asks at the end of a message, though it waits. */
		if (request->wants_ack || (packet->flags & VDEV_LAST)) {
			answers->owes_ack = true;
			vdev_tasklet_schedule(&qp->follow_up);
		}
		return;
	}

	if (is_old)
		cancel_from(answers, packet->psn);
	else
		answers->owes_ack = false;
	enqueue(answers, &reply, is_old, is_limited);
	if (was_idle && !(unlikely(qp->ledger) && is_limited && vdev_answers_hold(qp)))
		send_queue(qp);
	/* The QP may be in error now, and its consumer about to leave. */
	if (reply.kind >= VDEV_NAK_RNR)
		vdev_answers_end_hold(qp);
}

void vdev_answers_end(struct vdev_qp *qp)
{
	struct vdev_answers *answers = &qp->rq.answers;

	/* A consumer that has its last message may leave before the follow-up comes. */
	rcu_read_lock();
	vdev_answers_end_hold(qp);
	if (answers->owes_ack && !answers->count)
		send_ack(qp);
	rcu_read_unlock();

	while (answers->count)
		forget(answers, to_answer(answers->queue.next));
	answers->owes_ack = false;
	answers->messages = 0;
	answers->checked_bursts = 0;
}
