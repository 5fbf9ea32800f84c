// SPDX-License-Identifier: GPL-2.0
/*
 * Making a CQE land between a process's last poll and its arm, and seeing
 * whether it stays there.
 *
 * After an event we may draw a curtain, behind which new CQEs stay unpublished
 * until the arm is about to happen. If there are none, the driver makes the arm
 * wait for one. Once a CQ is armed with CQEs unpolled we watch it, and defer
 * the event of a later CQE, which would cover the mistake up. We raise no event
 * of our own, so a program that would sleep for ever on an adapter does so here.
 */

#include "findings.h"
#include "lookout.h"

#define EARLY_CHANCES 6
#define CURTAIN_NS (30 * NSEC_PER_MSEC)
#define STALL_US 120000
/* Ticks and not time, so that a machine that stood still accuses nobody. */
#define TICK_MS 2
#define PATIENCE 150
#define LAST_PATIENCE 40
/* Bounds the time under the CQ's lock. */
#define SEARCHED_CQES 1024U

static bool is_chosen(const struct vdev_cq *cq, enum vdev_dice dice, u32 n)
{
	return cq->is_user && !cq->is_stock && !cq->lookout->has_stranded &&
	       vdev_rounds_rarely(&cq->lookout->rounds, dice, n, EARLY_CHANCES);
}

void vdev_check_lift_curtain(struct vdev_cq *cq)
{
	cq->lookout->curtain = false;
	cq->lookout->hidden = 0;
	vdev_cq_publish(cq);
}

static void draw_curtain(struct vdev_lookout *lookout)
{
	if (!lookout->curtain)
		vdev_timer_start(&lookout->timer, CURTAIN_NS);
	lookout->curtain = true;
}

void vdev_lookout_conceal(struct vdev_cq *cq)
{
	if (cq->is_user && cq->arm == VDEV_UNARMED)
		draw_curtain(cq->lookout);
}

void vdev_lookout_reveal(struct vdev_cq *cq)
{
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	vdev_check_lift_curtain(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
}

bool vdev_check_hides(struct vdev_cq *cq, const struct vhca_cqe *cqe)
{
	struct vdev_lookout *lookout = cq->lookout;

	lookout->hidden += lookout->curtain;
	if (lookout->curtain && (cqe->status || cqe->qpn == READ_ONCE(lookout->leaving_qpn)))
		vdev_check_lift_curtain(cq);
	return lookout->curtain;
}

void vdev_check_event_raised(struct vdev_cq *cq)
{
	struct vdev_lookout *lookout = cq->lookout;

	lookout->watching = false;
	lookout->defers = false;
	if (is_chosen(cq, VDEV_DICE_CURTAIN, lookout->events++))
		draw_curtain(lookout);
}

enum vhca_status vdev_check_before_arm(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_cq *cq = vdev_table_find(&vdev->cqs, cmd->object);
	unsigned long flags;

	if (!cq)
		return VHCA_BAD_OBJECT;

	cmd->value = 0;
	spin_lock_irqsave(&cq->lock, flags);
	if (cq->lookout) {
		cq->lookout->in_sight = cq->produced - cq->lookout->hidden;
		vdev_check_lift_curtain(cq);
		if (cq->arm == VDEV_UNARMED && vdev_lookout_consumer(cq) == cq->produced &&
		    is_chosen(cq, VDEV_DICE_STALL, cq->lookout->arms++))
			cmd->value = STALL_US;
	}
	spin_unlock_irqrestore(&cq->lock, flags);
	return VHCA_OK;
}

void vdev_check_armed(struct vdev_cq *cq, u32 later)
{
	struct vdev_lookout *lookout = cq->lookout;

	vdev_check_lift_curtain(cq);
	lookout->armed_at = cq->produced - later;
	lookout->watched_consumer = vdev_lookout_consumer(cq);
	/* The stock provider's index stands still while its program is in a batch of polls. */
	lookout->watching = !cq->is_stock &&
			    (s32)(lookout->armed_at - lookout->watched_consumer) > 0 &&
			    (cq->arm == VDEV_ARMED_NEXT ||
			     cq->since_solicited < cq->produced - lookout->watched_consumer);
	/* Whoever leaves a CQE that was in plain sight may mean to wait for the next. */
	lookout->defers = lookout->watching && cq->is_user && !lookout->has_stranded &&
			  lookout->watched_consumer == lookout->in_sight;
	if (!lookout->watching)
		return;
	lookout->ticks = 0;
	vdev_timer_start(&lookout->timer, TICK_MS * NSEC_PER_MSEC);
}

bool vdev_check_defers(struct vdev_cq *cq)
{
	return cq->lookout->defers && vdev_lookout_consumer(cq) == cq->lookout->watched_consumer;
}

/* A program whose QP has failed may leave its flushed requests unpolled, so those do not count. */
static void report_stranded(struct vdev_cq *cq, u32 consumer)
{
	u32 unpolled = cq->lookout->armed_at - consumer;
	struct vhca_cqe cqe;

	for (u32 i = 0; i < min(unpolled, SEARCHED_CQES); i++) {
		vdev_ring_read(&cq->ring, consumer + i, 0, &cqe, sizeof(cqe));
		if (cqe.status == VHCA_CQE_WR_FLUSH_ERR)
			continue;
		cq->lookout->has_stranded = true;
		vdev_report(cq->vdev, &(struct vhca_finding) {
			.owner = cq->owner,
			.kind = VHCA_FOUND_STRANDED,
			.wr_id = cqe.wr_id,
			.qpn = cqe.qpn,
			.cqn = cq->object.name,
			.stranded = { unpolled, cq->lookout->ticks * TICK_MS },
		});
		return;
	}
}

void vdev_lookout_last_look(struct vdev_cq *cq)
{
	const struct vdev_lookout *lookout = cq->lookout;

	if (lookout->watching && lookout->ticks >= LAST_PATIENCE && !cq->dead &&
	    vdev_lookout_consumer(cq) == lookout->watched_consumer)
		report_stranded(cq, lookout->watched_consumer);
}

static void watch(struct vdev_cq *cq, struct vdev_lookout *lookout)
{
	u32 consumer = vdev_lookout_consumer(cq);

	if (cq->dead) {
		lookout->watching = false;
	} else if (consumer != lookout->watched_consumer) {
		lookout->watched_consumer = consumer;
		lookout->ticks = 0;
		lookout->watching = (s32)(lookout->armed_at - consumer) > 0;
	} else if (++lookout->ticks >= PATIENCE) {
		report_stranded(cq, consumer);
		lookout->watching = false;
	}
	if (lookout->defers && (!lookout->watching || !lookout->ticks)) {
		lookout->defers = false;
		vdev_cq_release_event(cq);
	}
	if (lookout->watching)
		vdev_timer_start(&lookout->timer, TICK_MS * NSEC_PER_MSEC);
}

void vdev_lookout_tick(struct vdev_timer *timer)
{
	struct vdev_lookout *lookout = container_of(timer, struct vdev_lookout, timer);
	struct vdev_cq *cq = lookout->cq;
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	if (cq->lookout == lookout) {
		vdev_check_lift_curtain(cq);
		if (lookout->watching)
			watch(cq, lookout);
	}
	spin_unlock_irqrestore(&cq->lock, flags);
}
