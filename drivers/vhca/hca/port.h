/* SPDX-License-Identifier: GPL-2.0 */
/* The one RoCEv2 port, which takes its addresses and its state from a netdev. */

#ifndef _VHCA_HCA_PORT_H
#define _VHCA_HCA_PORT_H

#include "hca.h"

extern const struct ib_device_ops vhca_port_ops;

void vhca_port_init(struct vhca_dev *dev);
void vhca_port_show_netdev(struct vhca_dev *dev);
/* Asks the device what faults have done to it, and tells the consumers. */
void vhca_port_follow_health(struct vhca_dev *dev);
/* Sets the limit, and makes the netdev fit it. */
int vhca_port_limit_mtu(struct vhca_dev *dev, u32 bytes);
/* Under the RTNL, for a registered device. */
void vhca_port_follow_netdev(struct vhca_dev *dev);

#endif
