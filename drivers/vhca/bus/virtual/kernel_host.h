/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel as the device's host. */

#ifndef _VHCA_KERNEL_HOST_H
#define _VHCA_KERNEL_HOST_H

#include <linux/types.h>
#include <vhca/command.h>

#include "irq.h"

struct vhca_host_counters {
	u64 value[VHCA_COUNTERS];
};

struct vdev_host {
	struct vhca_irqchip *irqchip;
	struct workqueue_struct *workqueue;
	struct vhca_host_counters __percpu *counters;
	struct net_device *netdev;
	struct vdev *vdev;

	/* socket.c's, under its mutex. */
	struct list_head link;
	struct net *net;	/* NULL while the netdev is in none */
	bool leads_somewhere;
	bool is_forced;
	bool has_port;
	bool has_complained;
};

/* @host starts out zeroed, and needs destroying even if this fails. */
int vhca_host_init(struct vdev_host *host, const char *name, u32 vectors);
void vhca_host_destroy(struct vdev_host *host);

#endif
