// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying MRs and MWs, and the requests that change their keys. */

#include "device/ops.h"

/* The low bits of a key, which the consumer chooses at each bind or registration. */
#define KEY_TAG_MASK (BIT(VHCA_KEY_INDEX_SHIFT) - 1)

atomic_t vdev_stale_mrs;

/* The key must be closed. Fails if the range is empty or wraps. */
static bool vdev_mr_set_range(struct vdev_mr *mr, u64 iova, u64 length, u32 access, u32 page_shift)
{
	mr->first = iova & (BIT_ULL(page_shift % 64) - 1);
	mr->iova = access & VHCA_ZERO_BASED ? 0 : iova;
	mr->length = length;
	mr->access = access;
	return length && length - 1 <= U64_MAX - iova && length <= U64_MAX - mr->first;
}

static void vdev_mr_set_tag(struct vdev_mr *mr, u32 key)
{
	mr->key = (mr->key & ~KEY_TAG_MASK) | (key & KEY_TAG_MASK);
}

static void vdev_mr_open(struct vdev_mr *mr)
{
	/* Orders the new range and rights before the first holder's reads of them. */
	atomic_set_release(&mr->holders, 0);
}

/* When this returns, the device no longer touches the key's memory, and an MW is unbound. */
static void vdev_mr_close(struct vdev_mr *mr)
{
	atomic_or(VDEV_KEY_CLOSED, &mr->holders);
	while (atomic_read_acquire(&mr->holders) != VDEV_KEY_CLOSED)
		cpu_relax();

	if (mr->parent)
		atomic_dec_return_release(&mr->parent->bound_mws);
	mr->parent = NULL;
}

/* The MR that a bind names, which then cannot be destroyed until the MW is closed; or NULL. */
static struct vdev_mr *vdev_mr_get_parent(const struct vdev_protection *prot,
					  const struct vhca_wqe_control *control)
{
	struct vdev_mr *mr;

	rcu_read_lock();
	mr = vdev_mr_find(prot->vdev, control->bind.mr_key);
	if (!mr || mr->kind > VHCA_MR_PAGED || (mr->access & VHCA_ZERO_BASED) ||
	    vdev_mr_validate(mr, prot, control->bind.mr_key, false, vdev_mr_bind_access(control)) ||
	    !vdev_mr_contains(prot->vdev, mr, control->iova, control->bind.length) ||
	    !atomic_inc_unless_negative(&mr->bound_mws))
		mr = NULL;
	rcu_read_unlock();
	return mr;
}

static bool vdev_mr_bind(struct vdev_mr *mw, const struct vdev_protection *prot,
			 const struct vhca_wqe_control *control)
{
	bool is_zero_based = control->bind.access & VHCA_ZERO_BASED;
	struct vdev_mr *parent = NULL;

	if (mw->kind == VHCA_MW_TYPE_1 ? is_zero_based :
					 vdev_mr_is_open(mw) || !control->bind.length)
		return false;
	if (control->bind.length) {
		parent = vdev_mr_get_parent(prot, control);
		if (!parent)
			return false;
	}

	vdev_mr_close(mw);
	vdev_mr_set_tag(mw, control->bind.new_key);
	if (!parent)
		return true;

	mw->parent = parent;
	mw->pages = parent->pages;
	mw->table = parent->table;
	mw->is_persistent = parent->is_persistent;
	mw->first = vdev_mr_offset(parent, control->iova);
	mw->iova = is_zero_based ? 0 : control->iova;
	mw->length = control->bind.length;
	mw->access = control->bind.access & (VDEV_ACCESS_MODIFIES | VHCA_ACCESS_REMOTE_READ);
	mw->qpn = prot->qpn;
	vdev_mr_open(mw);
	return true;
}

static bool vdev_mr_register(struct vdev_mr *mr, struct vdev_host *host,
			     const struct vhca_wqe_control *control)
{
	u32 access = control->reg.access, shift = control->reg.page_shift;

	if (vdev_mr_is_open(mr) ||
	    ((access & VDEV_ACCESS_MODIFIES) && !(access & VHCA_ACCESS_LOCAL_WRITE)) ||
	    !vdev_mr_set_range(mr, control->iova, control->reg.length, access, shift) ||
	    !vdev_pages_load(&mr->pages, mr->max_pages, host, control->reg.pages, shift, mr->first,
			     mr->first + mr->length))
		return false;

	vdev_mr_set_tag(mr, control->reg.key);
	vdev_mr_open(mr);
	return true;
}

u32 vdev_mr_key_to_change(const struct vhca_wqe_control *control)
{
	if (control->opcode == VHCA_WQE_BIND)
		return control->bind.mw_key;
	return control->opcode == VHCA_WQE_REGISTER ? control->reg.key : control->invalidate_key;
}

enum vhca_reason vdev_mr_validate_change(const struct vdev_mr *mr,
					 const struct vdev_protection *prot,
					 const struct vhca_wqe_control *control)
{
	if (mr->pdn != prot->pdn)
		return VHCA_REASON_FOREIGN_PD;
	if (control->opcode == VHCA_WQE_BIND)
		return vdev_mr_is_mw(mr) ? VHCA_REASON_NONE : VHCA_REASON_WRONG_KIND;
	if (control->opcode == VHCA_WQE_REGISTER)
		return mr->kind == VHCA_MR_FAST ? VHCA_REASON_NONE : VHCA_REASON_WRONG_KIND;

	if (mr->kind != VHCA_MR_FAST && mr->kind != VHCA_MW_TYPE_2)
		return VHCA_REASON_WRONG_KIND;
	/*
	 * As on mlx5, a fast-registered MR's owner need only name its index: a consumer that picks
	 * the next key as it posts is ahead of the device once a registration has been flushed.
	 * Nor is it an error to invalidate such an MR twice, even by an older key.
	 */
	if (mr->kind == VHCA_MR_FAST &&
	    (control->opcode == VHCA_WQE_LOCAL_INVALIDATE || !vdev_mr_is_open(mr)))
		return VHCA_REASON_NONE;
	if (mr->key != control->invalidate_key)
		return VHCA_REASON_INVALID;
	if (mr->kind == VHCA_MW_TYPE_2 && vdev_mr_is_open(mr) && mr->qpn != prot->qpn)
		return VHCA_REASON_FOREIGN_QP;
	return VHCA_REASON_NONE;
}

bool vdev_mr_change(const struct vdev_protection *prot, const struct vhca_wqe_control *control)
{
	u32 index = vdev_mr_index(vdev_mr_key_to_change(control));
	struct vdev_mr *mr = vdev_table_get(&prot->vdev->mrs, index);
	bool changed = true;

	if (!mr)
		return false;

	spin_lock(&mr->lock);
	if (vdev_mr_validate_change(mr, prot, control))
		changed = false;
	else if (control->opcode == VHCA_WQE_BIND)
		changed = vdev_mr_bind(mr, prot, control);
	else if (control->opcode == VHCA_WQE_REGISTER)
		changed = vdev_mr_register(mr, prot->vdev->host, control);
	else
		vdev_mr_close(mr);
	spin_unlock(&mr->lock);
	vdev_table_put(&mr->object);
	return changed;
}

static enum vhca_status vdev_mr_init(struct vdev *vdev, struct vdev_mr *mr,
				     const struct vhca_create_mr *desc)
{
	switch (mr->kind) {
	case VHCA_MR_PINNED:
		mr->is_persistent = desc->access & VHCA_WRITE_BACK;
		mr->rkey_flip = desc->rkey_flip;
		if (!vdev_mr_set_range(mr, desc->iova, desc->length, desc->access,
				       desc->pages.page_shift))
			return desc->length ? VHCA_BAD_PARAMETER : VHCA_OK;
		return vdev_pages_import(&mr->pages, vdev->host, &desc->pages, mr->first,
					 mr->first + mr->length);
	case VHCA_MR_PAGED:
		mr->rkey_flip = desc->rkey_flip;
		mr->table = desc->table;
		return vdev_page_table_is_valid(&mr->table) &&
		       vdev_mr_set_range(mr, desc->iova, desc->length, desc->access,
					 mr->table.page_shift) ? VHCA_OK : VHCA_BAD_PARAMETER;
	case VHCA_MR_DMA:
		mr->access = desc->access;
		return VHCA_OK;
	case VHCA_MR_FAST:
		mr->max_pages = desc->pages.count;
		if (!mr->max_pages || mr->max_pages > VHCA_MAX_FAST_PAGES)
			return VHCA_BAD_PARAMETER;
		vdev_mr_close(mr);
		return vdev_pages_alloc(&mr->pages, mr->max_pages) ? VHCA_OK : VHCA_NO_RESOURCES;
	default:
		vdev_mr_close(mr);
		return VHCA_OK;
	}
}

static void vdev_mr_free(struct vdev_mr *mr)
{
	if (!vdev_mr_is_mw(mr))
		vdev_pages_free(&mr->pages);
	if (mr->stale)
		atomic_dec(&vdev_stale_mrs);
	kvfree(mr->stale);
	kfree_rcu(mr, object.rcu);
}

enum vhca_status vdev_mr_create(struct vdev *vdev, struct vhca_command *cmd)
{
	enum vhca_status status;
	struct vdev_mr *mr;

	if ((cmd->mr.access & ~VHCA_MR_FLAGS) || cmd->mr.kind >= VHCA_MR_KINDS)
		return VHCA_BAD_PARAMETER;

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return VHCA_NO_RESOURCES;

	mr->object.number = cmd->object;
	mr->key = cmd->object;
	mr->kind = cmd->mr.kind;
	mr->pdn = cmd->mr.pdn;
	spin_lock_init(&mr->lock);
	status = vdev_mr_init(vdev, mr, &cmd->mr) ?:
		 vdev_table_add(&vdev->mrs, &mr->object);
	if (status)
		vdev_mr_free(mr);
	else
		WRITE_ONCE(vdev->paged_mrs, vdev->paged_mrs + (mr->kind == VHCA_MR_PAGED));
	return status;
}

enum vhca_status vdev_mr_destroy(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_mr *mr = vdev_mr_find(vdev, cmd->object);

	if (!mr || mr->object.number != cmd->object)
		return VHCA_BAD_OBJECT;
	if (atomic_cmpxchg(&mr->bound_mws, 0, -1))
		return VHCA_IN_USE;

	if (vdev->monitor)
		vdev->monitor->destroy_mr(vdev, mr, cmd->value);
	/* This waits for a WQE that is changing the key. */
	vdev_table_remove(&vdev->mrs, &mr->object);
	vdev_mr_close(mr);
	WRITE_ONCE(vdev->paged_mrs, vdev->paged_mrs - (mr->kind == VHCA_MR_PAGED));
	vdev_mr_free(mr);
	return VHCA_OK;
}

/* Later holders see the page table as it is now, so only the present ones are waited for. */
void vdev_mr_drain(struct vdev *vdev, u32 key)
{
	struct vdev_mr *mr;
	bool is_held;

	/* Either a copy sees the driver's stores, or we see its hold or its MW's bind. */
	smp_mb();
	rcu_read_lock();
	mr = vdev_mr_find(vdev, key);
	/* An MR that is being destroyed leaves the table before its last copy has ended. */
	is_held = !mr || atomic_read_acquire(&mr->holders) || atomic_read_acquire(&mr->bound_mws);
	rcu_read_unlock();
	/* The holders of a busy MR overlap, and their number need never be zero. */
	if (is_held)
		synchronize_rcu_expedited();
}
