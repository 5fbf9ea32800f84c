/* SPDX-License-Identifier: GPL-2.0 */
/* Multicast groups. */

#ifndef _VHCA_HCA_GROUP_H
#define _VHCA_HCA_GROUP_H

#include "hca.h"

extern const struct ib_device_ops vhca_group_ops;

/* Under the RTNL. */
void vhca_groups_follow_netdev(struct vhca_dev *dev);
/* For the groups of QPs that a kernel consumer has leaked. */
void vhca_groups_stop(struct vhca_dev *dev);

#endif
