// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues. */

#include "rq.h"

/* Gets the unmasked producer index. An impossible one kills the SRQ. Fails if the SRQ is dead. */
static bool vdev_srq_read_producer(struct vdev_srq *srq, u32 *posted)
{
	/* Pairs with the producer's release, which follows the WQEs. */
	u32 claimed = smp_load_acquire(&srq->ring.header->producer);

	*posted = srq->taken;
	if (unlikely(srq->dead))
		return false;
	if (likely(vdev_ring_advance(&srq->ring, posted, claimed, srq->released + srq->ring.depth)))
		return true;

	srq->dead = true;
	vdev_eq_post(&srq->events, VHCA_EQE_SRQ_ERROR, VHCA_SYNDROME_NONE);
	return false;
}

static enum vdev_take_result vdev_srq_take_locked(struct vdev_srq *srq, struct vdev_recv_wqe *wqe)
{
	u32 posted;

	if (!vdev_srq_read_producer(srq, &posted))
		return VDEV_QUEUE_CORRUPT;
	if (posted == srq->taken)
		return VDEV_QUEUE_EMPTY;

	vdev_wqe_fetch_recv(wqe, &srq->ring, srq->taken++);
	if (unlikely(posted - srq->taken < srq->limit)) {
		srq->limit = 0;
		vdev_eq_post(&srq->events, VHCA_EQE_SRQ_LIMIT, VHCA_SYNDROME_NONE);
	}
	return VDEV_TAKEN;
}

enum vdev_take_result vdev_srq_take(struct vdev_srq *srq, struct vdev_recv_wqe *wqe)
{
	enum vdev_take_result result;

	spin_lock(&srq->lock);
	result = vdev_srq_take_locked(srq, wqe);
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

static bool vdev_srq_fits(struct vdev_srq *srq, const struct vdev_ring *ring, u32 *posted)
{
	return vdev_srq_read_producer(srq, posted) && *posted - srq->released <= ring->depth;
}

/* Nobody posts during a resize, and only commands replace a ring, so the copy needs no lock. */
static bool vdev_srq_copy_receives(struct vdev_srq *srq, struct vdev_ring *ring)
{
	u32 first, posted;
	bool copied;

	spin_lock_bh(&srq->lock);
	copied = vdev_srq_fits(srq, ring, &posted);
	first = srq->taken;
	spin_unlock_bh(&srq->lock);

	if (copied) {
		vdev_ring_copy_sleeping(ring, &srq->ring, first, posted);
		ring->header->producer = posted & ring->mask;
	}
	return copied;
}

/* On success, leaves the old ring in *@ring. */
static bool vdev_srq_switch_ring(struct vdev_srq *srq, struct vdev_ring *ring)
{
	u32 posted;
	bool moved;

	spin_lock_bh(&srq->lock);
	moved = vdev_srq_fits(srq, ring, &posted);
	if (moved) {
		ring->header->abandoned = srq->abandoned;
		vdev_ring_release(ring, srq->released);
		swap(srq->ring, *ring);
	}
	spin_unlock_bh(&srq->lock);
	return moved;
}

static enum vhca_status vdev_srq_import_ring(struct vdev *vdev, struct vdev_ring *ring,
					     const struct vhca_ring_desc *desc)
{
	return vdev_ring_import(ring, vdev->host, desc, sizeof(struct vhca_recv_wqe),
				VHCA_MAX_QUEUE_DEPTH);
}

enum vhca_status vdev_srq_resize(struct vdev_srq *srq, struct vhca_command *cmd)
{
	struct vdev_ring ring = {};
	enum vhca_status status;

	if (cmd->resize.ring.entry_shift != srq->ring.entry_shift)
		return VHCA_BAD_PARAMETER;

	status = vdev_srq_import_ring(srq->vdev, &ring, &cmd->resize.ring);
	if (!status && !cmd->resize.mirrored && !vdev_srq_copy_receives(srq, &ring))
		status = VHCA_BAD_PARAMETER;
	if (!status && !vdev_srq_switch_ring(srq, &ring))
		status = VHCA_BAD_PARAMETER;
	vdev_ring_free(&ring);
	return status;
}

enum vhca_status vdev_srq_arm(struct vdev_srq *srq, struct vhca_command *cmd)
{
	spin_lock_bh(&srq->lock);
	srq->limit = cmd->value;
	spin_unlock_bh(&srq->lock);
	return VHCA_OK;
}

enum vhca_status vdev_srq_query(struct vdev_srq *srq, struct vhca_command *cmd)
{
	spin_lock_bh(&srq->lock);
	cmd->value = srq->limit;
	spin_unlock_bh(&srq->lock);
	return VHCA_OK;
}

static void vdev_srq_free(struct vdev_srq *srq)
{
	vdev_eq_detach(&srq->events);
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

	srq->object.number = cmd->object;
	srq->vdev = vdev;
	srq->pdn = cmd->srq.pdn;
	spin_lock_init(&srq->lock);
	vdev_eq_attach(&srq->events, async_eq, cmd->object);

	status = vdev_srq_import_ring(vdev, &srq->ring, &cmd->srq.ring);
	if (!status) {
		vdev_ring_release(&srq->ring, 0);
		status = vdev_table_add(&vdev->srqs, &srq->object);
	}
	if (status)
		vdev_srq_free(srq);
	return status;
}

enum vhca_status vdev_srq_destroy(struct vdev_srq *srq, struct vhca_command *cmd)
{
	if (srq->users)
		return VHCA_IN_USE;

	vdev_table_remove(&srq->vdev->srqs, &srq->object);
	vdev_srq_free(srq);
	return VHCA_OK;
}
