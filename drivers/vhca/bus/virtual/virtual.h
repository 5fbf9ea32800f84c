/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The virtual bus: devices that live in this module, with the kernel as their host.
 *
 * virtual.c and socket.c call the device. The device calls host.c and tx.c, which never call back.
 */

#ifndef _VHCA_VIRTUAL_H
#define _VHCA_VIRTUAL_H

#include <linux/netdevice.h>
#include <vhca/command.h>

#include "irq.h"

struct vdev_host {
	struct vhca_irqchip *irqchip;
	struct workqueue_struct *workqueue;
	struct net_device *netdev;
	struct vdev *vdev;

	/* The rest belongs to socket.c, under its mutex. */
	bool (*force_wire)(struct vdev_host *host, bool forced);
	struct list_head link;
	struct net *net;	/* NULL while the netdev is in no namespace */
	bool carries_packets;	/* the netdev is neither a dummy nor vhca's own */
	bool is_forced;
	bool has_port;
	bool has_warned;
};

/* A network namespace's sockets on RoCEv2's UDP port. socket.c opens them, and tx.c sends. */
struct vhca_sockets {
	struct socket __rcu *ipv4;
	struct socket __rcu *ipv6;
	unsigned int users;
	bool is_left_to_rxe;	/* while the module rdma_rxe starts */
};

/* For net_generic(): finds a namespace's struct vhca_sockets. */
extern unsigned int vhca_net_id;

int vhca_host_init(struct vdev_host *host, const char *name, u32 vectors);
void vhca_host_destroy(struct vdev_host *host);

int vhca_netdev_init(void);
void vhca_netdev_exit(void);
struct net_device *vhca_netdev_create(struct device *parent);
void vhca_netdev_destroy(struct net_device *netdev);

int vhca_socket_init(void);
void vhca_socket_exit(void);
void vhca_socket_attach(struct vdev_host *host);
void vhca_socket_detach(struct vdev_host *host);

int vhca_virtual_init(void);
void vhca_virtual_exit(void);
int vhca_virtual_add(const char *name, struct net_device *netdev);

#endif
