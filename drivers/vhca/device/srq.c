// SPDX-License-Identifier: GPL-2.0

#include "srq.h"

/* Finds where the producer is. Returns false if the SRQ is dead. */
static bool follow_producer(struct vdev_srq *srq, u32 *posted)
{
	/* Pairs with the producer's release, which follows the WQEs. */
	u32 claimed = smp_load_acquire(&srq->ring.header->producer);

	*posted = srq->taken;
	if (unlikely(srq->dead))
		return false;
	if (likely(vdev_ring_follow(&srq->ring, posted, claimed, srq->released + srq->ring.depth)))
		return true;

	srq->dead = true;
	vdev_source_post(&srq->events, VHCA_EQE_SRQ_ERROR, VHCA_SYNDROME_NONE);
	return false;
}

static enum vdev_take_result take_locked(struct vdev_srq *srq, struct vdev_recv_wqe *wqe)
{
	u32 posted;

	if (!follow_producer(srq, &posted))
		return VDEV_QUEUE_CORRUPT;
	if (posted == srq->taken)
		return VDEV_QUEUE_EMPTY;

	vdev_recv_wqe_fetch(wqe, &srq->ring, srq->taken++);
	if (unlikely(posted - srq->taken < srq->limit)) {
		srq->limit = 0;
		vdev_source_post(&srq->events, VHCA_EQE_SRQ_LIMIT, VHCA_SYNDROME_NONE);
	}
	return VDEV_TAKEN;
}

enum vdev_take_result vdev_srq_take(struct vdev_srq *srq, struct vdev_recv_wqe *wqe)
{
	enum vdev_take_result result;

	spin_lock(&srq->lock);
	result = take_locked(srq, wqe);
	spin_unlock(&srq->lock);
	return result;
}

void vdev_srq_release(struct vdev_srq *srq)
{
	spin_lock(&srq->lock);
	vdev_ring_release(&srq->ring, ++srq->released);
	spin_unlock(&srq->lock);
}

void vdev_srq_abandon(struct vdev_srq *srq)
{
	spin_lock(&srq->lock);
	/* Orders our read of the WQE before the driver's next write to its slot. */
	smp_store_release(&srq->ring.header->abandoned, ++srq->abandoned);
	spin_unlock(&srq->lock);
}

static bool fits(struct vdev_srq *srq, const struct vdev_ring *ring, u32 *posted)
{
	return follow_producer(srq, posted) && *posted - srq->released <= ring->depth;
}

/* Nobody posts meanwhile, and only commands replace a ring, so the copy needs no lock. */
static bool copy_receives(struct vdev_srq *srq, struct vdev_ring *ring)
{
	u32 first, posted;
	bool copied;

	spin_lock_bh(&srq->lock);
	copied = fits(srq, ring, &posted);
	first = srq->taken;
	spin_unlock_bh(&srq->lock);

	if (copied) {
		vdev_ring_copy_sleeping(ring, &srq->ring, first, posted);
		ring->header->producer = posted & ring->mask;
	}
	return copied;
}

/* On success *@ring is the old one. */
static bool move_to(struct vdev_srq *srq, struct vdev_ring *ring)
{
	u32 posted;
	bool moved;

	spin_lock_bh(&srq->lock);
	moved = fits(srq, ring, &posted);
	if (moved) {
		ring->header->abandoned = srq->abandoned;
		vdev_ring_release(ring, srq->released);
		swap(srq->ring, *ring);
	}
	spin_unlock_bh(&srq->lock);
	return moved;
}

static enum vhca_status import_ring(struct vdev *vdev, struct vdev_ring *ring,
				    const struct vhca_ring_desc *desc)
{
	return vdev_ring_import(ring, vdev->host, desc, sizeof(struct vhca_recv_wqe),
				VHCA_MAX_QUEUE_DEPTH);
}

enum vhca_status vdev_srq_resize(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_srq *srq = vdev_table_find(&vdev->srqs, cmd->object);
	struct vdev_ring ring = {};
	enum vhca_status status;

	if (!srq)
		return VHCA_BAD_OBJECT;
	if (cmd->resize.ring.entry_shift != srq->ring.entry_shift)
		return VHCA_BAD_PARAMETER;

	status = import_ring(vdev, &ring, &cmd->resize.ring);
	if (!status && !cmd->resize.mirrored && !copy_receives(srq, &ring))
		status = VHCA_BAD_PARAMETER;
	if (!status && !move_to(srq, &ring))
		status = VHCA_BAD_PARAMETER;
	vdev_ring_free(&ring);
	return status;
}

enum vhca_status vdev_srq_arm(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_srq *srq = vdev_table_find(&vdev->srqs, cmd->object);

	if (!srq)
		return VHCA_BAD_OBJECT;

	spin_lock_bh(&srq->lock);
	srq->limit = cmd->value;
	spin_unlock_bh(&srq->lock);
	return VHCA_OK;
}

enum vhca_status vdev_srq_query(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_srq *srq = vdev_table_find(&vdev->srqs, cmd->object);

	if (!srq)
		return VHCA_BAD_OBJECT;

	spin_lock_bh(&srq->lock);
	cmd->value = srq->limit;
	spin_unlock_bh(&srq->lock);
	return VHCA_OK;
}

static void srq_free(struct vdev_srq *srq)
{
	vdev_source_detach(&srq->events);
	vdev_ring_free(&srq->ring);
	kfree_rcu(srq, object.rcu);
}

enum vhca_status vdev_srq_create(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_eq *async_eq = vdev_table_find(&vdev->eqs, VHCA_ASYNC_EQ);
	enum vhca_status status;
	struct vdev_srq *srq;

	if (!async_eq)
		return VHCA_BAD_PARAMETER;

	srq = kzalloc(sizeof(*srq), GFP_KERNEL);
	if (!srq)
		return VHCA_NO_RESOURCES;

	srq->object.name = cmd->object;
	srq->pdn = cmd->srq.pdn;
	spin_lock_init(&srq->lock);
	vdev_source_attach(&srq->events, async_eq, cmd->object);

	status = import_ring(vdev, &srq->ring, &cmd->srq.ring);
	if (!status) {
		vdev_ring_release(&srq->ring, 0);
		status = vdev_table_add(&vdev->srqs, cmd->object, &srq->object);
	}
	if (status)
		srq_free(srq);
	return status;
}

enum vhca_status vdev_srq_destroy(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_srq *srq = vdev_table_find(&vdev->srqs, cmd->object);

	if (!srq)
		return VHCA_BAD_OBJECT;
	if (srq->users)
		return VHCA_IN_USE;

	vdev_table_remove(&vdev->srqs, cmd->object, &srq->object);
	srq_free(srq);
	return VHCA_OK;
}
