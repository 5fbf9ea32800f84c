/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Packets that a fault drops, doubles or holds up. While one can fire for its QP, a
 * requester sends one packet at a time. A stray is a copy of one, payload and
 * all, that its sender's QP delivers later. All of this is under sq.lock.
 */

#ifndef _VDEV_STRAY_H
#define _VDEV_STRAY_H

#include "packet.h"

struct vdev_carrier;
struct vdev_sq;

/* In place of vdev_carrier_deliver(). */
enum vdev_outcome vdev_stray_send(struct vdev_carrier *carrier);
/* Delivers a stray whose time has come, if there is one. */
bool vdev_stray_deliver(struct vdev_carrier *carrier, enum vdev_outcome *outcome);
/* When the next is due, or 0. */
u64 vdev_stray_next(const struct vdev_sq *sq);
void vdev_stray_drop_all(struct vdev_sq *sq);

#endif
