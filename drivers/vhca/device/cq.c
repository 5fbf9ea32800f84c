// SPDX-License-Identifier: GPL-2.0

#include "check/check.h"
#include "cq.h"

#define LOCKED_COPY_CQES 1024
#define RESIZE_ROUNDS 32
#define POISON 0x6b6b6b6b

static void vdev_cq_raise_event(struct vdev_cq *cq)
{
	cq->arm = VDEV_UNARMED;
	cq->since_event = 0;
	vdev_source_post(&cq->completions, VHCA_EQE_COMPLETION, VHCA_SYNDROME_NONE);
	if (unlikely(cq->lookout))
		vdev_check_event_raised(cq);
}

static bool enough_held(const struct vdev_cq *cq)
{
	return cq->moderation.count && cq->held >= cq->moderation.count;
}

static void event_due(struct vdev_cq *cq, u32 cqes)
{
	cq->held = cqes;
	if (unlikely(cq->lookout) && vdev_check_defers(cq)) {
		cq->arm = VDEV_EVENT_HELD;
		return;
	}
	if (!cq->moderation.period_us || enough_held(cq)) {
		vdev_cq_raise_event(cq);
		return;
	}
	cq->arm = VDEV_EVENT_HELD;
	vdev_timer_start(&cq->timer, cq->moderation.period_us * NSEC_PER_USEC);
}

void vdev_cq_release_event(struct vdev_cq *cq)
{
	if (cq->arm == VDEV_EVENT_HELD) {
		vdev_timer_stop(&cq->timer);
		vdev_cq_raise_event(cq);
	}
}

static void period_expired(struct vdev_timer *timer)
{
	struct vdev_cq *cq = container_of(timer, struct vdev_cq, timer);
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	vdev_cq_release_event(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
}

/* Looks among the newest @cqes entries for one that the CQ is armed for. */
static void check_arm(struct vdev_cq *cq, u32 cqes)
{
	if ((cq->arm == VDEV_ARMED_NEXT && cqes) ||
	    (cq->arm == VDEV_ARMED_SOLICITED && cq->since_solicited < cqes))
		event_due(cq, cqes);
}

static void cq_kill(struct vdev_cq *cq, enum vhca_eqe_syndrome syndrome)
{
	WRITE_ONCE(cq->dead, true);
	vdev_source_post(&cq->errors, VHCA_EQE_CQ_ERROR, syndrome);
	vdev_sweep_for_doomed(&cq->vdev->sweep);
}

void vdev_cq_fail_access(struct vdev_cq *cq, enum vhca_eqe_syndrome syndrome)
{
	vdev_count(cq->vdev, VHCA_COUNT_CQ_ACCESS_ERRORS);
	cq_kill(cq, syndrome);
}

/* Catches up with polling. Returns false if the CQ is dead. */
static bool follow_consumer(struct vdev_cq *cq)
{
	bool one_past;
	u32 claimed;

	if (unlikely(cq->dead))
		return false;

	/* Orders the consumer's reads of its entries before we overwrite them. */
	claimed = smp_load_acquire(&cq->ring.header->consumer);
	if (likely(vdev_ring_follow(&cq->ring, &cq->consumed, claimed, cq->produced)))
		return true;

	one_past = claimed == ((cq->produced + 1) & cq->ring.mask);
	vdev_cq_fail_access(cq, one_past ? VHCA_SYNDROME_PAST_PRODUCER : VHCA_SYNDROME_BAD_INDEX);
	return false;
}

void vdev_cq_overrun(struct vdev_cq *cq)
{
	vdev_count(cq->vdev, VHCA_COUNT_CQ_OVERRUNS);
	if (cq->lookout || vdev_setting(cq->vdev, VHCA_SET_OVERRUN_IS_FATAL))
		cq_kill(cq, VHCA_SYNDROME_FATAL_OVERRUN);
	else if (!cq->overrunning)
		vdev_source_post(&cq->errors, VHCA_EQE_CQ_ERROR, VHCA_SYNDROME_OVERRUN);
	cq->overrunning = true;
}

static bool has_room(struct vdev_cq *cq)
{
	if (unlikely(cq->produced - cq->consumed == cq->ring.depth)) {
		vdev_cq_overrun(cq);
		return false;
	}
	cq->overrunning = false;
	return true;
}

bool vdev_cq_reserve(struct vdev_cq *cq, u32 srq_depth)
{
	u32 consumed, unpolled;
	unsigned long flags;
	bool is_full;

	spin_lock_irqsave(&cq->lock, flags);
	consumed = cq->consumed;
	/* An impossible index is for the next CQE to find. */
	unpolled = vdev_ring_follow(&cq->ring, &consumed, READ_ONCE(cq->ring.header->consumer),
				    cq->produced) ? cq->produced - consumed : 0;
	/* With nothing to poll, no wait would make room. */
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
	/* A driver that arms beyond a CQE must be able to poll it. */
	smp_store_release(&header->produced, cq->produced);
}

static u32 one_more(u32 count)
{
	return count + (count < U32_MAX);
}

/* Under a check, the fields that have no meaning describe a completion of the other queue. */
static struct vhca_cqe error_cqe(const struct vhca_cqe *cqe, bool poisoned)
{
	struct vhca_cqe error = {
		.wr_id = cqe->wr_id,
		.status = cqe->status,
		.vendor_error = cqe->vendor_error,
		.qpn = cqe->qpn,
		.wqes_done = cqe->wqes_done,
		.is_receive = cqe->is_receive,
		.is_poisoned = poisoned,
	};

	if (poisoned) {
		error.opcode = cqe->is_receive ? VHCA_CQE_SEND : VHCA_CQE_RECV;
		error.length = POISON;
		error.invalidated_key = POISON;
		error.source_qpn = POISON & VHCA_MAX_QPN;
		error.flags = VHCA_CQE_WITH_IMM;
	}
	return error;
}

static void append(struct vdev_cq *cq, const struct vhca_cqe *cqe, bool solicited)
{
	struct vdev_ring *ring = &cq->ring;
	struct vhca_cqe *slot = vdev_pages_at(&ring->pages, vdev_ring_offset(ring, cq->produced));

	if (likely(!cqe->status))
		*slot = *cqe;
	else
		*slot = error_cqe(cqe, cq->lookout);
	trace_vhca_cqe(cq->object.name, cq->produced & ring->mask, cqe);
	vdev_count(cq->vdev, VHCA_COUNT_CQES);
	cq->produced++;
	if (likely(!cq->lookout) || !vdev_check_hides(cq, cqe))
		vdev_cq_publish(cq);

	cq->since_event = one_more(cq->since_event);
	cq->since_solicited = solicited || cqe->status ? 0 : one_more(cq->since_solicited);
	if (cq->arm != VDEV_EVENT_HELD) {
		check_arm(cq, 1);
		return;
	}
	cq->held++;
	if (enough_held(cq))
		vdev_cq_release_event(cq);
}

bool vdev_cq_write_locked(struct vdev_cq *cq, const struct vhca_cqe *cqe, bool solicited)
{
	lockdep_assert_held(&cq->lock);
	cq->reserved -= !!cq->reserved;
	if (!follow_consumer(cq) || !has_room(cq))
		return false;
	append(cq, cqe, solicited);
	return true;
}

bool vdev_cq_write(struct vdev_cq *cq, const struct vhca_cqe *cqe, bool solicited)
{
	unsigned long flags;
	bool written;

	spin_lock_irqsave(&cq->lock, flags);
	written = vdev_cq_write_locked(cq, cqe, solicited);
	spin_unlock_irqrestore(&cq->lock, flags);
	return written;
}

/* How many of the newest CQEs count as having come after an arm. */
static u32 cqes_after_arm(const struct vdev_cq *cq, u32 seen)
{
	/* A repeated arm may arrive after the event that both asked for. */
	u32 later = min(cq->produced - seen, cq->since_event);

	if (vdev_setting(cq->vdev, VHCA_SET_ARM_FIRES_ON_UNPOLLED))
		return max(later, cq->produced - cq->consumed);
	return later;
}

void vdev_cq_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 cqn, u32 seen)
{
	enum vdev_arm arm = kind == VHCA_DB_ARM_NEXT ? VDEV_ARMED_NEXT : VDEV_ARMED_SOLICITED;
	struct vdev_cq *cq = vdev_table_get(&vdev->cqs, cqn);
	unsigned long flags;

	if (!cq)
		return;

	spin_lock_irqsave(&cq->lock, flags);
	if (follow_consumer(cq) && arm > cq->arm) {
		cq->arm = arm;
		if (unlikely(cq->lookout))
			vdev_check_armed(cq, cqes_after_arm(cq, seen));
		check_arm(cq, cqes_after_arm(cq, seen));
	}
	spin_unlock_irqrestore(&cq->lock, flags);
	vdev_object_put(&cq->object);
}

enum vhca_status vdev_cq_moderate(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_cq *cq = vdev_table_find(&vdev->cqs, cmd->object);
	unsigned long flags;

	if (!cq)
		return VHCA_BAD_OBJECT;

	spin_lock_irqsave(&cq->lock, flags);
	cq->moderation = cmd->moderation;
	vdev_cq_release_event(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
	return VHCA_OK;
}

/* Leaves the old ring in *@ring. */
static void turn_to(struct vdev_cq *cq, struct vdev_ring *ring, bool mirrored)
{
	if (!mirrored)
		ring->header->consumer = cq->consumed & ring->mask;
	ring->header->producer = cq->produced & ring->mask;
	ring->header->produced = cq->produced;
	/* Orders the new ring's contents before a poll that turns to it. */
	smp_store_release(&cq->ring.header->superseded, true);
	swap(cq->ring, *ring);
	if (cq->lookout)
		vdev_check_lift_curtain(cq);
}

/* Copies without the lock, and again what came meanwhile, until little is left. */
static enum vhca_status move_to(struct vdev_cq *cq, struct vdev_ring *ring, bool mirrored)
{
	unsigned long flags;
	u32 copied = 0;

	for (int round = 0; round < RESIZE_ROUNDS; round++) {
		bool fits;
		u32 left;

		spin_lock_irqsave(&cq->lock, flags);
		fits = follow_consumer(cq) && cq->produced - cq->consumed <= ring->depth;
		left = min(cq->produced - cq->consumed, round ? cq->produced - copied : U32_MAX);
		copied = cq->produced;
		if (fits && left <= LOCKED_COPY_CQES) {
			vdev_ring_copy(ring, &cq->ring, copied - left, copied);
			turn_to(cq, ring, mirrored);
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

static enum vhca_status import_ring(struct vdev *vdev, struct vdev_ring *ring,
				    const struct vhca_ring_desc *desc)
{
	if (desc->entry_shift != VHCA_CQE_SHIFT)
		return VHCA_BAD_PARAMETER;
	return vdev_ring_import(ring, vdev->host, desc, sizeof(struct vhca_cqe), VHCA_MAX_CQ_DEPTH);
}

enum vhca_status vdev_cq_resize(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_cq *cq = vdev_table_find(&vdev->cqs, cmd->object);
	struct vdev_ring ring = {};
	enum vhca_status status;

	if (!cq)
		return VHCA_BAD_OBJECT;

	status = import_ring(vdev, &ring, &cmd->resize.ring) ?:
		 move_to(cq, &ring, cmd->resize.mirrored);
	vdev_ring_free(&ring);
	return status;
}

static void cq_free(struct vdev_cq *cq)
{
	vdev_check_detach_cq(cq);
	vdev_timer_stop_sync(&cq->timer);
	vdev_source_detach(&cq->completions);
	vdev_source_detach(&cq->errors);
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

	cq->object.name = cmd->object;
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
	vdev_timer_init(&cq->timer, period_expired);
	vdev_source_attach(&cq->completions, eq, cmd->object);
	vdev_source_attach(&cq->errors, async_eq, cmd->object);

	status = import_ring(vdev, &cq->ring, &cmd->cq.ring) ?:
		 vdev_table_add(&vdev->cqs, cmd->object, &cq->object);
	if (status)
		cq_free(cq);
	return status;
}

enum vhca_status vdev_cq_destroy(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_cq *cq = vdev_table_find(&vdev->cqs, cmd->object);

	if (!cq)
		return VHCA_BAD_OBJECT;
	if (cq->users)
		return VHCA_IN_USE;

	vdev_table_remove(&vdev->cqs, cmd->object, &cq->object);
	cq_free(cq);
	return VHCA_OK;
}
