// SPDX-License-Identifier: GPL-2.0
/*
 * CQs from ib_alloc_cq(), which ib_core polls and moderates (DIM) for a kernel consumer.
 *
 * This is the only file that touches ib_core's private members of struct ib_cq: wc, dim and iop.
 * No kernel from 6.1 to 7.3 gives a driver another way, and each use says why.
 */

#include <linux/dim.h>
#include <linux/irq_poll.h>

#include "objects.h"

#define DIM_COUNT_FACTOR 8U
#define DIM_MIN_BACKLOG 3U
#define DIM_MAX_PERIOD_US 1000U

/* create_cq() is not told who calls it, but only ib_alloc_cq() gives a CQ an array to poll into. */
static bool vhca_core_cq_is_polled(const struct ib_cq *ibcq)
{
	return ibcq->wc;
}

/* ib_cq_pool_get() cuts its request to max_cqe, and makes CQs for ever if that is too few. */
bool vhca_core_cq_is_cut_short(struct ib_cq *ibcq, u32 entries)
{
	return vhca_core_cq_is_polled(ibcq) &&
	       entries == vhca_limit(vhca_to_dev(ibcq->device), VHCA_LIMIT_CQE);
}

/*
 * Fits @moderation to an adapter that is only as fast as a CPU, if it is one of DIM's profiles.
 * modify_cq() is told neither that DIM is its caller nor the rate that DIM has measured.
 *
 * The profiles wait for 1 to 32 us, which is over before this device's next CQE. So only their
 * count is used, and the period is the time that those CQEs take at the measured rate.
 *
 * A consumer whose requests have all completed sits idle until its event. So the count leaves a
 * sixth of the CQ's backlog in flight, and there is no moderation if requests come singly.
 */
void vhca_core_cq_adapt_dim(struct vhca_cq *cq, struct vhca_moderation *moderation)
{
	u32 backlog = READ_ONCE(cq->backlog.recent), count = moderation->count, per_ms;
	struct dim *dim = cq->ibcq.dim;

	if (!dim || current_work() != &dim->work)
		return;

	per_ms = READ_ONCE(dim->prev_stats.cpms);
	*moderation = (struct vhca_moderation) {};
	WRITE_ONCE(cq->dim_backlog, backlog);
	WRITE_ONCE(cq->dim_count, 0);
	if (count < 2 || backlog < DIM_MIN_BACKLOG || !per_ms)
		return;
	count = min(count * DIM_COUNT_FACTOR, backlog * 5 / 6);
	moderation->count = count;
	moderation->period_us = min(DIV_ROUND_UP(count * 1000, per_ms), DIM_MAX_PERIOD_US);
	WRITE_ONCE(cq->dim_count, count);
}

/*
 * From a poll that has found @waiting CQEs. DIM calls the driver only when it changes its profile,
 * which under a steady load it may never do. A count that the backlog no longer reaches would then
 * cost each request a whole period. So DIM's work item is made to apply the same profile again, in
 * that case and when the backlog has grown by a half.
 */
void vhca_core_cq_note_backlog(struct vhca_cq *cq, u32 waiting)
{
	u32 backlog;

	vhca_backlog_update(&cq->backlog, waiting);
	if (likely(cq->backlog.polls) || !cq->ibcq.dim)
		return;
	backlog = cq->backlog.recent;
	if (backlog < READ_ONCE(cq->dim_count) ||
	    backlog >= max(READ_ONCE(cq->dim_backlog) * 3 / 2, DIM_MIN_BACKLOG))
		schedule_work(&cq->ibcq.dim->work);
}

/*
 * ib_core's softirq poller calls irq_poll_complete(), and only then arms the CQ and updates DIM.
 * ib_free_cq() waits for the first of these steps, and frees the DIM state under the other two.
 * The pre_destroy_cq() of newer kernels comes before that wait, so it too would need @iop.
 * Here the poller is stopped, and a grace period waits for the end of its softirq.
 */
static void vhca_core_cq_drain_poller(struct ib_cq *ibcq)
{
	irq_poll_disable(&ibcq->iop);
	synchronize_rcu();
	irq_poll_enable(&ibcq->iop);
	/* A poller that was stopped at the end of its budget has not armed the CQ. */
	ib_req_notify_cq(ibcq, IB_CQ_NEXT_COMP);
}

void vhca_core_cq_attach_queue(struct vhca_cq *cq)
{
	mutex_lock(&cq->mutex);
	if (!cq->queues++)
		vhca_eq_resume_call(cq->eq, &cq->call);
	mutex_unlock(&cq->mutex);
}

/*
 * ib_free_cq() stops its poller and frees the DIM state before it calls destroy_cq(), so a late
 * event must not wake that poller. Only a CQ without work queues can be freed, and such a CQ is
 * empty. So events are held back from the last detach until the next attach, if there is one.
 */
void vhca_core_cq_detach_queue(struct vhca_cq *cq)
{
	mutex_lock(&cq->mutex);
	if (!--cq->queues && vhca_core_cq_is_polled(&cq->ibcq)) {
		vhca_eq_suspend_call(cq->eq, &cq->call);
		if (cq->ibcq.poll_ctx == IB_POLL_SOFTIRQ)
			vhca_core_cq_drain_poller(&cq->ibcq);
	}
	mutex_unlock(&cq->mutex);
}
