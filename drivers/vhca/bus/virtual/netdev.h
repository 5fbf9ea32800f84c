/* SPDX-License-Identifier: GPL-2.0 */
/* A private netdev: somewhere to keep addresses. It carries no packets. */

#ifndef _VHCA_NETDEV_H
#define _VHCA_NETDEV_H

struct device;
struct net_device;

int vhca_netdev_init(void);
void vhca_netdev_exit(void);

struct net_device *vhca_netdev_create(struct device *parent);
void vhca_netdev_destroy(struct net_device *netdev);

#endif
