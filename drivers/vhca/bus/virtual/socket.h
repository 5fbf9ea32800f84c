/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RoCEv2's UDP port. A network namespace has it open while a device there needs
 * it: one whose netdev leads somewhere, or one that is told to use the wire.
 * Devices that are idle give it up to rdma_rxe when that is loaded.
 */

#ifndef _VHCA_SOCKET_H
#define _VHCA_SOCKET_H

struct net;
struct sock;
struct vdev_host;

int vhca_socket_init(void);
void vhca_socket_exit(void);

/* From here on the host's device follows its netdev from namespace to namespace. */
void vhca_socket_attach(struct vdev_host *host);
/* Also if it was never attached. */
void vhca_socket_detach(struct vdev_host *host);

/* Under RCU. NULL if the port is not open. */
struct sock *vhca_socket_find(struct net *net, int family);

#endif
