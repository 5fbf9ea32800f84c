/* SPDX-License-Identifier: GPL-2.0 */
/* A PCI function's Ethernet side, which carries all but RDMA: ARP, TCP and the rest. */

#ifndef _VHCA_ETHER_H
#define _VHCA_ETHER_H

#include "channel.h"

/* Not registered yet, and freed with the binding. NULL without memory. */
struct net_device *vhca_ether_alloc(struct vhca_channel *channel);
/* Each follows the same step of the channel. */
void vhca_ether_start(struct net_device *netdev);
void vhca_ether_stop(struct net_device *netdev);
void vhca_ether_interrupt(struct net_device *netdev);

#endif
