/* SPDX-License-Identifier: GPL-2.0 */
/* The one RoCEv2 port, which takes its addresses and its state from a netdev. */

#ifndef _VHCA_HCA_PORT_H
#define _VHCA_HCA_PORT_H

#include "hca.h"

extern const struct ib_device_ops vhca_port_ops;

/* Under the RTNL, for a registered device. */
void vhca_port_follow_netdev(struct vhca_dev *dev);

#endif
