/* SPDX-License-Identifier: GPL-2.0 */
/* The verbs that are off the fast path, as driver.c and debugfs/ see them. */

#ifndef _VHCA_HCA_VERBS_H
#define _VHCA_HCA_VERBS_H

#include "hca/objects.h"

extern const struct ib_device_ops vhca_ah_ops;
extern const struct ib_device_ops vhca_mcast_ops;
extern const struct ib_device_ops vhca_mr_ops;
extern const struct ib_device_ops vhca_pd_ops;
extern const struct ib_device_ops vhca_pma_ops;
extern const struct ib_device_ops vhca_port_ops;
extern const struct ib_device_ops vhca_qp_ops;
extern const struct ib_device_ops vhca_srq_ops;
extern const struct ib_device_ops vhca_stats_ops;
extern const struct uapi_definition vhca_user_methods[];

bool vhca_pd_charge(struct ib_pd *ibpd, enum vhca_quota_kind kind);
void vhca_pd_uncharge(struct ib_pd *ibpd, enum vhca_quota_kind kind);

void vhca_qp_stop_events(struct vhca_qp *qp);
void vhca_qp_fail_user_qps(struct vhca_dev *dev);

void vhca_port_init(struct vhca_dev *dev);
void vhca_port_show_netdev(struct vhca_dev *dev);
void vhca_port_follow_netdev(struct vhca_dev *dev);
void vhca_port_follow_health(struct vhca_dev *dev);
int vhca_port_limit_mtu(struct vhca_dev *dev, u32 bytes);

void vhca_mcast_follow_netdev(struct vhca_dev *dev);
void vhca_mcast_free_leaked(struct vhca_dev *dev);

void vhca_flush_init(struct vhca_dev *dev);
void vhca_flush_start(struct vhca_dev *dev);
void vhca_flush_stop(struct vhca_dev *dev);

/*
 * Whether ib_uverbs is destroying the objects of a closed file, which it does in any order. Some
 * verbs get no udata that would say so. But an object has one reference from its file's table and
 * one from its file's list, and only a process's own call holds a third.
 */
static inline bool vhca_uobject_is_cleanup(const struct ib_uobject *uobject)
{
	return uobject && kref_read(&uobject->ref) <= 2;
}

#endif
