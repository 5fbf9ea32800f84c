/* SPDX-License-Identifier: GPL-2.0 */
/* The virtual bus: devices that live in this module. */

#ifndef _VHCA_VIRTUAL_H
#define _VHCA_VIRTUAL_H

struct net_device;

int vhca_virtual_init(void);
void vhca_virtual_exit(void);

/* With no @netdev, the device gets one of its own. */
int vhca_virtual_add(const char *name, struct net_device *netdev);

#endif
