/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Whatever has a key: regions and windows.
 *
 * A key is open while it leads to memory. A copy finds it under RCU and holds it
 * for one run, waiting at most for the log of writes.h. To close a key is to keep
 * new holders out and to spin until the present ones are gone, which a WQE can do
 * under its QP's lock. What a key leads to changes only while it is closed.
 */

#ifndef _VDEV_MR_H
#define _VDEV_MR_H

#include "adapter.h"
#include "pages.h"

#define VDEV_KEY_CLOSED INT_MIN

struct vdev_mr {
	struct vdev_object object;
	enum vhca_mr_kind kind;
	u32 pdn;
	atomic_t holders;	/* plus VDEV_KEY_CLOSED */
	atomic_t windows;	/* bound to this region; negative once it is going */
	u32 capacity;		/* of a fast region, in pages */

	spinlock_t lock;	/* for closing and opening, and for changing the rest */
	u32 key;
	u8 rkey_flip;
	u32 access;
	u32 qpn;		/* that a type 2 window is bound through */
	u64 iova;
	u64 length;
	u64 first;		/* the offset of @iova in @pages */
	struct vdev_pages pages;	/* a window borrows them from ... */
	struct vdev_mr *region;		/* ... this */
};

enum vhca_status vdev_mr_create(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_mr_destroy(struct vdev *vdev, struct vhca_command *cmd);

bool vdev_mr_set_range(struct vdev_mr *mr, u64 iova, u64 length, u32 access, u32 page_shift);
void vdev_mr_close(struct vdev_mr *mr);

static inline bool vdev_mr_contains(struct vdev *vdev, const struct vdev_mr *mr, u64 addr,
				    u64 length)
{
	if (mr->kind == VHCA_MR_DMA)
		return vdev_host_map(vdev->host, addr, length);
	return addr >= mr->iova && length <= mr->length && addr - mr->iova <= mr->length - length;
}

/* Fails unless the region contains the range. */
static __always_inline bool vdev_mr_walk(struct vdev *vdev, const struct vdev_mr *mr, u64 addr,
					 u32 length, struct vdev_walk *walk)
{
	if (mr->kind == VHCA_MR_DMA) {
		*walk = vdev_walk_flat(vdev_host_map(vdev->host, addr, length), length);
		return walk->bytes;
	}
	if (!vdev_mr_contains(vdev, mr, addr, length))
		return false;
	*walk = vdev_pages_walk(&mr->pages, addr - mr->iova + mr->first, length);
	return true;
}

static inline u32 vdev_key_index(u32 key)
{
	return key >> VHCA_KEY_INDEX_SHIFT;
}

static inline bool vdev_access_is_remote(u32 access)
{
	return access & ~VHCA_ACCESS_LOCAL_WRITE;
}

static inline u32 vdev_mr_key(const struct vdev_mr *mr, bool is_remote)
{
	return mr->key ^ (is_remote ? mr->rkey_flip : 0);
}

static inline bool vdev_mr_is_window(const struct vdev_mr *mr)
{
	return mr->kind == VHCA_MW_TYPE_1 || mr->kind == VHCA_MW_TYPE_2;
}

static inline void vdev_mr_open(struct vdev_mr *mr)
{
	/* Orders what the key leads to before its first holder. */
	atomic_set_release(&mr->holders, 0);
}

static inline bool vdev_mr_is_open(const struct vdev_mr *mr)
{
	return atomic_read_acquire(&mr->holders) >= 0;
}

static inline bool vdev_mr_hold(struct vdev_mr *mr)
{
	return atomic_inc_unless_negative(&mr->holders);
}

static inline void vdev_mr_release(struct vdev_mr *mr)
{
	atomic_dec_return_release(&mr->holders);
}

#endif
