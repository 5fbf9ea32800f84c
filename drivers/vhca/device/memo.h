/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The result of a lookup, kept for the next request.
 *
 * A memo holds no reference. Instead, all memos of all adapters are void from
 * the moment that anything they could lead to goes away, which is before RCU
 * frees it. So what a memo gives is as good as a new lookup in the same RCU
 * read-side section. Its owner serialises its use.
 */

#ifndef _VDEV_MEMO_H
#define _VDEV_MEMO_H

#include "host.h"

/* Starts out zeroed. */
struct vdev_memo {
	void *found;
	u64 epoch;
	u32 number;
};

extern atomic64_t vdev_epoch;

/* After making something impossible to find. */
static inline void vdev_void_memos(void)
{
	atomic64_inc_return(&vdev_epoch);
}

/* If this fails, the caller looks @number up, and stores the result in @memo->found. */
static inline bool vdev_memo_holds(struct vdev_memo *memo, u32 number)
{
	/* A lookup that follows cannot find what went before this epoch. */
	u64 epoch = atomic64_read_acquire(&vdev_epoch);

	RCU_LOCKDEP_WARN(!rcu_read_lock_held(), "a memo is used outside RCU");
	if (likely(memo->found && memo->number == number && memo->epoch == epoch))
		return true;
	memo->number = number;
	memo->epoch = epoch;
	return false;
}

#endif
