/* SPDX-License-Identifier: GPL-2.0 */
/*
 * MRs and MWs, and what their keys permit.
 *
 * A key is open while it leads to memory. A copy finds the MR under RCU and holds it for one burst,
 * in which it waits for nothing but the write log's lock. Closing a key keeps new holders out and
 * spins until the present ones are gone, so a WQE can do it under its QP's lock. The memory and
 * rights behind a key change only while it is closed.
 */

#ifndef _VDEV_MEMORY_MR_H
#define _VDEV_MEMORY_MR_H

#include <vhca/ring.h>

#include "device/adapter.h"
#include "page_table.h"

#define VDEV_KEY_CLOSED INT_MIN
/* The remote rights that also need local write access. */
#define VDEV_ACCESS_MODIFIES (VHCA_ACCESS_REMOTE_WRITE | VHCA_ACCESS_REMOTE_ATOMIC)

/* An MR or an MW. */
struct vdev_mr {
	struct vdev_object object;
	enum vhca_mr_kind kind;
	u32 pdn;
	u32 used_by;		/* for a check: see check/in_use.c */
	atomic_t holders;	/* copies under way, plus VDEV_KEY_CLOSED while the key is closed */
	atomic_t bound_mws;	/* negative once the MR is being destroyed */
	u32 max_pages;		/* of a VHCA_MR_FAST */
	u8 *stale;		/* for a check: an enum vhca_reason for each 4 KiB, or NULL */

	spinlock_t lock;	/* for closing and opening, and for changing the fields below */
	u32 key;
	bool is_persistent;	/* its memory, whatever the key's rights */
	u8 rkey_flip;		/* the bits in which the rkey differs from @key */
	u32 access;
	u32 qpn;		/* that a type 2 MW is bound through */
	u64 iova;
	u64 length;
	u64 first;		/* the offset of @iova in @pages */
	/* An MW borrows these from @parent. A table without levels means that the MR has none. */
	struct vdev_pages pages;
	struct vhca_page_table table;
	struct vdev_mr *parent;		/* the MR that an MW is bound to */
};

/* The PD and the QP on whose behalf keys are used. */
struct vdev_protection {
	struct vdev *vdev;
	u32 pdn;
	u32 qpn;
	bool lacks_pages;	/* for a check: all pages of paged MRs count as absent */
	struct vdev_cache last_mr;
};

enum vhca_status vdev_mr_create(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_mr_destroy(struct vdev *vdev, struct vhca_command *cmd);
void vdev_mr_drain(struct vdev *vdev, u32 key);

/*
 * A bind, a fast registration or an invalidation changes a key. These return that key, tell why
 * the request may not change @mr, and carry it out under a lock of its QP.
 */
u32 vdev_mr_key_to_change(const struct vhca_wqe_control *control);
enum vhca_reason vdev_mr_validate_change(const struct vdev_mr *mr,
					 const struct vdev_protection *prot,
					 const struct vhca_wqe_control *control);
bool vdev_mr_change(const struct vdev_protection *prot, const struct vhca_wqe_control *control);

static inline u32 vdev_mr_index(u32 key)
{
	return key >> VHCA_KEY_INDEX_SHIFT;
}

/* How many MRs, of all adapters, have a @stale. */
extern atomic_t vdev_stale_mrs;

/* Under RCU. The MR or MW that has the index of @key, whatever the key's low bits. */
static inline struct vdev_mr *vdev_mr_find(struct vdev *vdev, u32 key)
{
	return vdev_table_find(&vdev->mrs, vdev_mr_index(key));
}

static inline bool vdev_mr_is_mw(const struct vdev_mr *mr)
{
	return mr->kind >= VHCA_MW_TYPE_1;
}

static inline bool vdev_mr_is_paged(const struct vdev_mr *mr)
{
	return mr->table.levels;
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

/* The rights that an MR must have for an MW to be bound to it. */
static inline u32 vdev_mr_bind_access(const struct vhca_wqe_control *control)
{
	return VHCA_ACCESS_BIND |
	       (control->bind.access & VDEV_ACCESS_MODIFIES ? VHCA_ACCESS_LOCAL_WRITE : 0);
}

/*
 * Why @key, used as an rkey or as an lkey, does not give @access to an open @mr; or
 * VHCA_REASON_NONE. The range is checked separately.
 */
static __always_inline enum vhca_reason vdev_mr_validate(const struct vdev_mr *mr,
							 const struct vdev_protection *prot,
							 u32 key, bool is_rkey, u32 access)
{
	u32 wrong_bits = key ^ mr->key ^ (is_rkey ? mr->rkey_flip : 0);

	if (unlikely(vdev_mr_is_mw(mr)) && !is_rkey)
		return VHCA_REASON_MW_AS_LKEY;
	if (unlikely(wrong_bits)) {
		if (wrong_bits == mr->rkey_flip)
			return is_rkey ? VHCA_REASON_LKEY_AS_RKEY : VHCA_REASON_RKEY_AS_LKEY;
		return mr->kind < VHCA_MR_FAST ? VHCA_REASON_UNKNOWN : VHCA_REASON_INVALID;
	}
	if (unlikely(mr->pdn != prot->pdn))
		return VHCA_REASON_FOREIGN_PD;
	if (unlikely(mr->kind == VHCA_MW_TYPE_2) && mr->qpn != prot->qpn)
		return VHCA_REASON_FOREIGN_QP;
	return unlikely(access & ~mr->access) ? VHCA_REASON_RIGHTS : VHCA_REASON_NONE;
}

static inline bool vdev_mr_contains(struct vdev *vdev, const struct vdev_mr *mr, u64 addr,
				    u64 length)
{
	if (mr->kind == VHCA_MR_DMA)
		return vdev_host_map(vdev->host, addr, length);
	return addr >= mr->iova && length <= mr->length && addr - mr->iova <= mr->length - length;
}

/* From the start of the MR's first page. */
static inline u64 vdev_mr_offset(const struct vdev_mr *mr, u64 addr)
{
	return addr - mr->iova + mr->first;
}

/* Starts a walk over a range of an MR that is not paged. Fails unless it contains that range. */
static __always_inline bool vdev_mr_walk(struct vdev *vdev, const struct vdev_mr *mr, u64 addr,
					 u32 length, struct vdev_walk *walk)
{
	if (mr->kind == VHCA_MR_DMA) {
		*walk = vdev_walk_flat(vdev_host_map(vdev->host, addr, length), length);
		return walk->bytes;
	}
	if (!vdev_mr_contains(vdev, mr, addr, length))
		return false;
	*walk = vdev_pages_walk(&mr->pages, vdev_mr_offset(mr, addr), length);
	return true;
}

#endif
