/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How many objects of each kind processes may have together, which is the limit
 * that is advertised. The device has more. Without those, a process could keep
 * the connection manager from answering, and storage from reconnecting.
 */

#ifndef _VHCA_HCA_QUOTA_H
#define _VHCA_HCA_QUOTA_H

#include <linux/atomic.h>
#include <vhca/command.h>

enum vhca_quota_kind {
	VHCA_QUOTA_PD,
	VHCA_QUOTA_KEY,
	VHCA_QUOTA_AH,
	VHCA_QUOTA_CQ,
	VHCA_QUOTA_QP,
	VHCA_QUOTA_SRQ,
	VHCA_QUOTAS
};

struct vhca_quota {
	u32 limit;
	atomic_t used;
};

void vhca_quotas_init(struct vhca_quota *quotas, const struct vhca_caps *caps);

static inline bool vhca_quota_take(struct vhca_quota *quota, bool is_user)
{
	int used = atomic_read(&quota->used);

	if (!is_user)
		return true;
	/* The limit may have been lowered to less than is in use. */
	do {
		if (used >= READ_ONCE(quota->limit))
			return false;
	} while (!atomic_try_cmpxchg(&quota->used, &used, used + 1));
	return true;
}

static inline void vhca_quota_return(struct vhca_quota *quota, bool is_user)
{
	if (is_user)
		atomic_dec(&quota->used);
}

#endif
