// SPDX-License-Identifier: GPL-2.0

#include "qp.h"

/* A resize copies at most this many CQEs with the lock held, and gives up after these tries. */
#define LOCKED_COPY_CQES 1024
#define RESIZE_TRIES 32

static void vdev_cq_raise_event(struct vdev_cq *cq)
{
	cq->arm = VHCA_CQ_UNARMED;
	cq->since_event = 0;
	vdev_eq_post(&cq->completions, VHCA_EQE_COMPLETION, VHCA_SYNDROME_NONE);
	if (unlikely(cq->monitor))
		cq->monitor->event_raised(cq);
}

void vdev_cq_release_event(struct vdev_cq *cq)
{
	if (cq->arm == VHCA_CQ_MODERATING) {
		vdev_timer_stop(&cq->timer);
		vdev_cq_raise_event(cq);
	}
}

static bool vdev_cq_count_is_reached(const struct vdev_cq *cq)
{
	return cq->moderation.count && cq->moderated >= cq->moderation.count;
}

static void vdev_cq_period_expired(struct vdev_timer *timer)
{
	struct vdev_cq *cq = container_of(timer, struct vdev_cq, timer);
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	vdev_cq_release_event(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
}

static void vdev_cq_event_due(struct vdev_cq *cq, u32 cqes)
{
	cq->moderated = cqes;
	if (unlikely(cq->monitor) && cq->monitor->defers_event(cq)) {
		cq->arm = VHCA_CQ_MODERATING;
	} else if (!cq->moderation.period_us || vdev_cq_count_is_reached(cq)) {
		vdev_cq_raise_event(cq);
	} else {
		cq->arm = VHCA_CQ_MODERATING;
		vdev_timer_start(&cq->timer, cq->moderation.period_us * NSEC_PER_USEC);
	}
}

/* An event is due if one of the newest @cqes entries is of the kind that the CQ is armed for. */
static inline void vdev_cq_notify(struct vdev_cq *cq, u32 cqes)
{
	if ((cq->arm == VHCA_CQ_ARMED && cqes) ||
	    (cq->arm == VHCA_CQ_ARMED_SOLICITED && cq->since_solicited < cqes))
		vdev_cq_event_due(cq, cqes);
}

static void vdev_cq_kill(struct vdev_cq *cq, enum vhca_eqe_syndrome syndrome)
{
	WRITE_ONCE(cq->dead, true);
	vdev_eq_post(&cq->errors, VHCA_EQE_CQ_ERROR, syndrome);
	vdev_poller_fail_qps(cq->vdev);
}

void vdev_cq_access_error(struct vdev_cq *cq, enum vhca_eqe_syndrome syndrome)
{
	vdev_count(cq->vdev, VHCA_COUNT_CQ_ACCESS_ERRORS);
	vdev_cq_kill(cq, syndrome);
}

void vdev_cq_overrun(struct vdev_cq *cq)
{
	vdev_count(cq->vdev, VHCA_COUNT_CQ_OVERRUNS);
	if (cq->monitor || vdev_setting(cq->vdev, VHCA_SET_OVERRUN_IS_FATAL))
		vdev_cq_kill(cq, VHCA_SYNDROME_FATAL_OVERRUN);
	else if (!cq->overrunning)
		vdev_eq_post(&cq->errors, VHCA_EQE_CQ_ERROR, VHCA_SYNDROME_OVERRUN);
	cq->overrunning = true;
}

/* Updates cq->consumed. An impossible consumer index kills the CQ. Fails if the CQ is dead. */
static bool vdev_cq_read_consumer(struct vdev_cq *cq)
{
	bool one_past;
	u32 claimed;

	if (unlikely(cq->dead))
		return false;

	/* Orders the consumer's reads of its entries before we overwrite them. */
	claimed = smp_load_acquire(&cq->ring.header->consumer);
	if (likely(vdev_ring_advance(&cq->ring, &cq->consumed, claimed, cq->produced)))
		return true;

	one_past = claimed == ((cq->produced + 1) & cq->ring.mask);
	vdev_cq_access_error(cq, one_past ? VHCA_SYNDROME_PAST_PRODUCER : VHCA_SYNDROME_BAD_INDEX);
	return false;
}

/* An impossible index is not used here. It kills the CQ when the next CQE is written. */
static bool vdev_cq_peek_consumer(struct vdev_cq *cq, u32 *consumer)
{
	*consumer = cq->consumed;
	return vdev_ring_advance(&cq->ring, consumer, READ_ONCE(cq->ring.header->consumer),
				 cq->produced);
}

u32 vdev_cq_consumer(struct vdev_cq *cq)
{
	u32 consumer;

	vdev_cq_peek_consumer(cq, &consumer);
	return consumer;
}

bool vdev_cq_reserve(struct vdev_cq *cq, u32 srq_depth)
{
	u32 consumer, unpolled;
	unsigned long flags;
	bool is_full;

	spin_lock_irqsave(&cq->lock, flags);
	unpolled = vdev_cq_peek_consumer(cq, &consumer) ? cq->produced - consumer : 0;
	/* With nothing to poll, waiting would never make room. */
	is_full = unpolled && unpolled + cq->reserved >= cq->ring.depth && !cq->dead &&
		  cq->ring.depth >= READ_ONCE(cq->queue_depths) + srq_depth;
	cq->reserved += !is_full;
	spin_unlock_irqrestore(&cq->lock, flags);
	return !is_full;
}

void vdev_cq_unreserve(struct vdev_cq *cq, u32 count)
{
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	cq->reserved -= min(cq->reserved, count);
	spin_unlock_irqrestore(&cq->lock, flags);
}

void vdev_cq_publish(struct vdev_cq *cq)
{
	struct vhca_ring_header *header = cq->ring.header;

	/* Orders the CQEs, and the data that they report, before the index. */
	smp_store_release(&header->producer, cq->produced & cq->ring.mask);
	/* The driver arms with this index, and must be able to poll every CQE before it. */
	smp_store_release(&header->produced, cq->produced);
}

static u32 vdev_cq_saturating_inc(u32 count)
{
	return count + (count < U32_MAX);
}

int vdev_cq_write(struct vdev_cq *cq, const struct vhca_cqe *cqe, bool solicited)
{
	struct vdev_ring *ring = &cq->ring;
	struct vhca_cqe *slot;

	lockdep_assert_held(&cq->lock);
	cq->reserved -= !!cq->reserved;
	if (!vdev_cq_read_consumer(cq))
		return -EIO;
	if (unlikely(cq->produced - cq->consumed == ring->depth)) {
		vdev_cq_overrun(cq);
		return -ENOSPC;
	}
	cq->overrunning = false;

	slot = vdev_pages_at(&ring->pages, vdev_ring_offset(ring, cq->produced));
	if (likely(!cqe->status))
		*slot = *cqe;
	else
		*slot = vhca_error_cqe(cqe->wr_id, cqe->status, cqe->qpn, cqe->wqes_done,
				       cqe->is_receive);
	if (unlikely(cq->has_timestamps)) {
		u64 now = vdev_host_now();

		slot->timestamp_low = now;
		slot->timestamp_high = now >> 32;
	}
	trace_vhca_cqe(cq->object.number, cq->produced & ring->mask, cqe);
	vdev_count(cq->vdev, VHCA_COUNT_CQES);
	cq->produced++;
	if (likely(!cq->monitor) || cq->monitor->written(cq, cqe, slot))
		vdev_cq_publish(cq);

	cq->since_event = vdev_cq_saturating_inc(cq->since_event);
	cq->since_solicited = solicited || cqe->status ? 0 :
			      vdev_cq_saturating_inc(cq->since_solicited);
	if (cq->arm != VHCA_CQ_MODERATING) {
		vdev_cq_notify(cq, 1);
		return 0;
	}
	cq->moderated++;
	if (vdev_cq_count_is_reached(cq))
		vdev_cq_release_event(cq);
	return 0;
}

/* How many of the newest CQEs count as having come after an arm that has @seen that index. */
static u32 vdev_cq_after_arm(const struct vdev_cq *cq, u32 seen)
{
	/* A second arm may arrive after the event that both arms asked for, and gets no other. */
	u32 later = min(cq->produced - seen, cq->since_event);

	if (vdev_setting(cq->vdev, VHCA_SET_ARM_FIRES_ON_UNPOLLED))
		return max(later, cq->produced - cq->consumed);
	return later;
}

void vdev_cq_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 cqn, u32 seen)
{
	enum vhca_cq_state arm = kind == VHCA_DB_ARM_NEXT ? VHCA_CQ_ARMED : VHCA_CQ_ARMED_SOLICITED;
	struct vdev_cq *cq = vdev_table_get(&vdev->cqs, cqn);
	unsigned long flags;

	if (!cq)
		return;

	spin_lock_irqsave(&cq->lock, flags);
	if (vdev_cq_read_consumer(cq) && arm > cq->arm) {
		u32 later = vdev_cq_after_arm(cq, seen);

		cq->arm = arm;
		if (unlikely(cq->monitor))
			cq->monitor->armed(cq, later);
		vdev_cq_notify(cq, later);
	}
	spin_unlock_irqrestore(&cq->lock, flags);
	vdev_table_put(&cq->object);
}

enum vhca_status vdev_cq_enable_timestamps(struct vdev_cq *cq, struct vhca_command *cmd)
{
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	cq->has_timestamps = true;
	spin_unlock_irqrestore(&cq->lock, flags);
	return VHCA_OK;
}

enum vhca_status vdev_cq_moderate(struct vdev_cq *cq, struct vhca_command *cmd)
{
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	cq->moderation = cmd->moderation;
	vdev_cq_release_event(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
	return VHCA_OK;
}

/* Leaves the old ring in *@ring. */
static void vdev_cq_switch_ring(struct vdev_cq *cq, struct vdev_ring *ring, bool mirrored)
{
	if (!mirrored)
		ring->header->consumer = cq->consumed & ring->mask;
	ring->header->producer = cq->produced & ring->mask;
	ring->header->produced = cq->produced;
	/* Orders the new ring's contents before a poll that switches to it. */
	smp_store_release(&cq->ring.header->superseded, true);
	swap(cq->ring, *ring);
	if (cq->monitor)
		cq->monitor->resized(cq);
}

/* Copies the CQEs without the lock, then those that came meanwhile, until few are left. */
static enum vhca_status vdev_cq_move(struct vdev_cq *cq, struct vdev_ring *ring, bool mirrored)
{
	unsigned long flags;
	u32 copied = 0;

	for (int try = 0; try < RESIZE_TRIES; try++) {
		u32 delayed, left;
		bool fits;

		spin_lock_irqsave(&cq->lock, flags);
		delayed = cq->monitor ? cq->monitor->delayed(cq) : 0;
		fits = vdev_cq_read_consumer(cq) &&
		       cq->produced - cq->consumed + delayed <= ring->depth;
		left = min(cq->produced - cq->consumed, try ? cq->produced - copied : U32_MAX);
		copied = cq->produced;
		if (fits && left <= LOCKED_COPY_CQES) {
			vdev_ring_copy(ring, &cq->ring, copied - left, copied);
			vdev_cq_switch_ring(cq, ring, mirrored);
		}
		spin_unlock_irqrestore(&cq->lock, flags);

		if (!fits)
			return VHCA_BAD_PARAMETER;
		if (left <= LOCKED_COPY_CQES)
			return VHCA_OK;
		vdev_ring_copy_sleeping(ring, &cq->ring, copied - left, copied);
	}
	return VHCA_IN_USE;
}

static enum vhca_status vdev_cq_import_ring(struct vdev *vdev, struct vdev_ring *ring,
					    const struct vhca_ring_desc *desc)
{
	if (desc->entry_shift != VHCA_CQE_SHIFT)
		return VHCA_BAD_PARAMETER;
	return vdev_ring_import(ring, vdev->host, desc, sizeof(struct vhca_cqe), VHCA_MAX_CQ_DEPTH);
}

enum vhca_status vdev_cq_resize(struct vdev_cq *cq, struct vhca_command *cmd)
{
	struct vdev_ring ring = {};
	enum vhca_status status = vdev_cq_import_ring(cq->vdev, &ring, &cmd->resize.ring) ?:
				  vdev_cq_move(cq, &ring, cmd->resize.mirrored);

	vdev_ring_free(&ring);
	return status;
}

static void vdev_cq_free(struct vdev_cq *cq)
{
	if (cq->monitor)
		cq->monitor->destroy(cq);
	vdev_timer_stop_sync(&cq->timer);
	vdev_eq_detach(&cq->completions);
	vdev_eq_detach(&cq->errors);
	vdev_ring_free(&cq->ring);
	kfree_rcu(cq, object.rcu);
}

enum vhca_status vdev_cq_create(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_eq *async_eq = vdev_table_find(&vdev->eqs, VHCA_ASYNC_EQ);
	struct vdev_eq *eq = vdev_table_find(&vdev->eqs, cmd->cq.eqn);
	enum vhca_status status;
	struct vdev_cq *cq;

	if (!async_eq || !eq || eq == async_eq)
		return VHCA_BAD_PARAMETER;

	cq = kzalloc(sizeof(*cq), GFP_KERNEL);
	if (!cq)
		return VHCA_NO_RESOURCES;

	cq->object.number = cmd->object;
	cq->vdev = vdev;
	cq->since_solicited = U32_MAX;
	cq->owner = cmd->cq.owner;
	cq->is_user = cmd->cq.flags & VHCA_CQ_USER;
	cq->is_stock = cmd->cq.flags & VHCA_CQ_STOCK;
	if (cq->is_user) {
		cq->moderation.count = vdev_setting(vdev, VHCA_SET_USER_CQ_COUNT);
		cq->moderation.period_us = vdev_setting(vdev, VHCA_SET_USER_CQ_PERIOD_US);
	}
	spin_lock_init(&cq->lock);
	vdev_timer_init(&cq->timer, vdev_cq_period_expired);
	vdev_eq_attach(&cq->completions, eq, cmd->object);
	vdev_eq_attach(&cq->errors, async_eq, cmd->object);

	status = vdev_cq_import_ring(vdev, &cq->ring, &cmd->cq.ring) ?:
		 vdev_table_add(&vdev->cqs, &cq->object);
	if (status)
		vdev_cq_free(cq);
	return status;
}

enum vhca_status vdev_cq_destroy(struct vdev_cq *cq, struct vhca_command *cmd)
{
	if (cq->users)
		return VHCA_IN_USE;

	vdev_table_remove(&cq->vdev->cqs, &cq->object);
	vdev_cq_free(cq);
	return VHCA_OK;
}
