/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The driver's device.
 *
 * Lock order:
 *
 *	qp->mutex		modifying a QP, and a user QP's doorbell; under salvage.mutex
 *	 cq->mutex, srq->mutex	resizing
 *	  dev->cmd_mutex	also under ib_core's GID table lock, check.mutex,
 *				and dev->port_mutex, which in turn is under
 *				faults.mutex or the RTNL with main.c's devices_mutex
 *	    eq->lock		irqsave; asynchronous handlers run under it
 *	      cq->lock		irqsave
 *	        wq->lock	irqsave; only an SRQ's is ever under a CQ's
 *
 * Lifetimes: interrupt handlers and poll find CQs, QPs and SRQs by number, and
 * take no reference. In exchange, destroying an object first stops it in the
 * device, then removes whatever still names it from the EQs and CQs, waiting for
 * those who are reading them, and frees its number last.
 */

#ifndef _VHCA_HCA_H
#define _VHCA_HCA_H

#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

#include "bus/bus.h"
#include "check.h"
#include "compat.h"
#include "fault.h"
#include "input.h"
#include "limit.h"
#include "quota.h"
#include "salvage.h"

#define VHCA_GSI_QPN 1
#define VHCA_PORT 1

struct vhca_debugfs;
struct vhca_eq;

struct vhca_dev {
	struct ib_device ibdev;
	struct vhca_bus *bus;
	struct mutex cmd_mutex;		/* one command at a time */
	struct vhca_caps caps;
	struct vhca_eq *eqs;		/* one for each vector */

	struct vhca_quota quotas[VHCA_QUOTAS];
	struct vhca_limits limits;
	struct xarray pds;
	struct xarray cqs;
	struct xarray qps;
	struct xarray srqs;
	struct xarray mrs;		/* windows too */
	struct xarray ahs;		/* its lock is irqsave */
	u32 next_pdn;
	u32 next_qpn;
	u32 next_mr;
	u32 next_ah;

	struct mutex port_mutex;	/* for writing the next three */
	bool link_up;
	u32 health;			/* enum vhca_health */
	enum ib_mtu mtu;
	struct work_struct health_work;
	bool shows_netdev;		/* to ib_core */
	struct list_head groups;	/* of group.c */

	struct vhca_debugfs *debugfs;
	struct vhca_refusal refusal;
	struct vhca_check check;
	struct vhca_faults faults;
	struct vhca_salvage salvage;

	struct list_head link;
	struct work_struct reap;
};

void vhca_stop_leaked_queues(struct vhca_dev *dev);

static inline struct vhca_dev *to_vhca(struct ib_device *ibdev)
{
	return container_of(ibdev, struct vhca_dev, ibdev);
}

static inline u32 vhca_limit(const struct vhca_dev *dev, enum vhca_limit limit)
{
	return READ_ONCE(dev->limits.value[limit]);
}

static inline bool vhca_is_checking(const struct vhca_dev *dev)
{
	return unlikely(READ_ONCE(dev->check.running));
}

/* Leave to make an object, which vhca_quota_return() gives back. */
static inline bool vhca_may_create(struct vhca_dev *dev, enum vhca_quota_kind kind, bool is_user)
{
	return !vhca_fault_fails_creation(dev, kind) &&
	       vhca_quota_take(&dev->quotas[kind], is_user);
}

/* What to grant of @available. The limit may have been lowered since @asked was checked. */
static inline u32 vhca_grant(const struct vhca_dev *dev, enum vhca_limit limit, u32 asked,
			     u32 available)
{
	if (vhca_is_checking(dev))
		return asked;
	return min(available, max(asked, vhca_limit(dev, limit)));
}

/*
 * Whether ib_uverbs is destroying what a closed file has left, which it does in any order. Some
 * verbs get no udata that would say so. But an object has one reference from its file's table and
 * one from its list, and only a process's own call holds a third.
 */
static inline bool vhca_is_cleaned_up(const struct ib_uobject *uobject)
{
	return uobject && kref_read(&uobject->ref) <= 2;
}

static inline int vhca_respond(struct ib_udata *udata, void *response, size_t size)
{
	return udata->outlen < size ? -EINVAL : ib_copy_to_udata(udata, response, size);
}

#endif
