/* SPDX-License-Identifier: GPL-2.0 */
/* Limits that can be lowered, to play a smaller adapter. Objects that exist keep what they have. */

#ifndef _VHCA_HCA_LIMIT_H
#define _VHCA_HCA_LIMIT_H

#include <linux/mutex.h>
#include <linux/types.h>

struct ib_device_attr;
struct vhca_dev;

enum vhca_limit {
	VHCA_LIMIT_QP,
	VHCA_LIMIT_QP_WR,
	VHCA_LIMIT_CQE,
	VHCA_LIMIT_SGE,
	VHCA_LIMIT_INLINE,
	VHCA_LIMIT_RD_ATOM,
	VHCA_LIMIT_MTU,
	VHCA_LIMITS
};

struct vhca_limit_range {
	u32 least;
	u32 greatest;	/* and the default */
};

struct vhca_limits {
	struct vhca_limit_range range[VHCA_LIMITS];
	struct mutex mutex;	/* for writing the values, and their copies */
	u32 value[VHCA_LIMITS];
};

/* After the quotas. */
void vhca_limits_init(struct vhca_dev *dev);
/* Leaves an MTU that has been set, since the netdev keeps its own. */
void vhca_limits_reset(struct vhca_dev *dev);
int vhca_limit_set(struct vhca_dev *dev, enum vhca_limit limit, u32 value);
void vhca_limits_advertise(struct vhca_dev *dev, struct ib_device_attr *attr);

#endif
