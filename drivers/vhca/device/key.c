// SPDX-License-Identifier: GPL-2.0

#include "key.h"
#include "mr.h"
#include "qp.h"

#define KEY_TAG_MASK (BIT(VHCA_KEY_INDEX_SHIFT) - 1)
#define WINDOW_RIGHTS (VDEV_REMOTE_CHANGES | VHCA_ACCESS_REMOTE_READ)

static void set_tag(struct vdev_mr *mr, u32 key)
{
	mr->key = (mr->key & ~KEY_TAG_MASK) | (key & KEY_TAG_MASK);
}

static bool takes_window(struct vdev_qp *qp, const struct vdev_mr *region,
			 const struct vhca_wqe_control *control)
{
	u32 needed = vdev_bind_needs(control);

	return region->kind == VHCA_MR_PINNED && region->key == control->bind.mr_key &&
	       region->pdn == qp->pdn && (region->access & (needed | VHCA_ZERO_BASED)) == needed &&
	       vdev_mr_contains(qp->vdev, region, control->iova, control->bind.length);
}

/* The region to bind to, which cannot go until the window lets it; or NULL. */
static struct vdev_mr *claim_region(struct vdev_qp *qp, const struct vhca_wqe_control *control)
{
	struct vdev_mr *region;

	rcu_read_lock();
	region = vdev_table_find(&qp->vdev->mrs, vdev_key_index(control->bind.mr_key));
	if (region &&
	    !(takes_window(qp, region, control) && atomic_inc_unless_negative(&region->windows)))
		region = NULL;
	rcu_read_unlock();
	return region;
}

static bool may_bind(const struct vdev_mr *window, const struct vhca_wqe_control *control)
{
	if (window->kind == VHCA_MW_TYPE_1)
		return !(control->bind.access & VHCA_ZERO_BASED);
	return window->kind == VHCA_MW_TYPE_2 && !vdev_mr_is_open(window) && control->bind.length;
}

static bool bind_window(struct vdev_qp *qp, struct vdev_mr *window,
			const struct vhca_wqe_control *control)
{
	struct vdev_mr *region = NULL;

	if (!may_bind(window, control))
		return false;
	if (control->bind.length) {
		region = claim_region(qp, control);
		if (!region)
			return false;
	}

	vdev_mr_close(window);
	set_tag(window, control->bind.new_key);
	if (!region)
		return true;

	window->region = region;
	window->pages = region->pages;
	window->first = region->first + (control->iova - region->iova);
	window->iova = control->bind.access & VHCA_ZERO_BASED ? 0 : control->iova;
	window->length = control->bind.length;
	window->access = control->bind.access & WINDOW_RIGHTS;
	window->qpn = qp->object.name;
	vdev_mr_open(window);
	return true;
}

static bool register_pages(struct vdev_qp *qp, struct vdev_mr *mr,
			   const struct vhca_wqe_control *control)
{
	u32 access = control->reg.access, shift = control->reg.page_shift;

	if (mr->kind != VHCA_MR_FAST || vdev_mr_is_open(mr) ||
	    ((access & VDEV_REMOTE_CHANGES) && !(access & VHCA_ACCESS_LOCAL_WRITE)) ||
	    !vdev_mr_set_range(mr, control->iova, control->reg.length, access, shift) ||
	    !vdev_pages_load(&mr->pages, mr->capacity, qp->vdev->host, control->reg.pages, shift,
			     mr->first, mr->first + mr->length))
		return false;

	set_tag(mr, control->reg.key);
	vdev_mr_open(mr);
	return true;
}

static bool invalidate(struct vdev_qp *qp, struct vdev_mr *mr,
		       const struct vhca_wqe_control *control)
{
	if (mr->kind != VHCA_MR_FAST && mr->kind != VHCA_MW_TYPE_2)
		return false;
	/* To invalidate twice is no error, even if the owner has chosen the MR's next key. */
	if (!vdev_mr_is_open(mr))
		return mr->kind == VHCA_MR_FAST || mr->key == control->invalidate_key;
	if (mr->key != control->invalidate_key ||
	    (mr->kind == VHCA_MW_TYPE_2 && mr->qpn != qp->object.name))
		return false;

	vdev_mr_close(mr);
	return true;
}

/*
 * As on mlx5, a fast-registered MR's owner need only name its index. A consumer that chooses the
 * next key as it posts is ahead of the device once a registration has been flushed.
 */
static bool vdev_key_invalidate_own(struct vdev_qp *qp, struct vdev_mr *mr,
				    const struct vhca_wqe_control *control)
{
	if (mr->kind != VHCA_MR_FAST)
		return invalidate(qp, mr, control);
	vdev_mr_close(mr);
	return true;
}

/* Applies @change to whatever has @key's index, if that is in the QP's PD. */
static bool change_key(struct vdev_qp *qp, u32 key, const struct vhca_wqe_control *control,
		       bool (*change)(struct vdev_qp *qp, struct vdev_mr *mr,
				      const struct vhca_wqe_control *control))
{
	struct vdev_mr *mr = vdev_table_get(&qp->vdev->mrs, vdev_key_index(key));
	bool changed = false;

	if (!mr)
		return false;

	if (mr->pdn == qp->pdn) {
		spin_lock(&mr->lock);
		changed = change(qp, mr, control);
		spin_unlock(&mr->lock);
	}
	vdev_object_put(&mr->object);
	return changed;
}

bool vdev_key_invalidate(struct vdev_qp *qp, u32 key)
{
	return change_key(qp, key, &(struct vhca_wqe_control) { .invalidate_key = key },
			  invalidate);
}

bool vdev_key_change(struct vdev_qp *qp, const struct vhca_wqe_control *control)
{
	switch (control->opcode) {
	case VHCA_WQE_BIND:
		return change_key(qp, control->bind.mw_key, control, bind_window);
	case VHCA_WQE_REGISTER:
		return change_key(qp, control->reg.key, control, register_pages);
	default:
		return change_key(qp, control->invalidate_key, control, vdev_key_invalidate_own);
	}
}
