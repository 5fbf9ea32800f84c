/* SPDX-License-Identifier: GPL-2.0 */
/* Where datagrams go: the address vector, the network header, and their one or many peers. */

#ifndef _VDEV_DATAGRAM_H
#define _VDEV_DATAGRAM_H

#include "packet.h"

struct vdev_carrier;

/* Under sq.lock: sends @packet to where the loaded WQE says. */
enum vdev_outcome vdev_datagram_send(struct vdev_carrier *carrier);
/* The last layer of vdev_carrier_send(). */
enum vdev_outcome vdev_datagram_deliver(struct vdev_carrier *carrier,
					const struct vdev_packet *request);
/* Gives a datagram to a QP, under RCU. Returns false if the adapter has no such QP. */
bool vdev_datagram_hand_over(struct vdev *vdev, u32 qpn, const struct vdev_packet *request,
			     enum vdev_outcome *outcome);

#endif
