/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Fault injection. fault.c decides when a fault fires. delay.c keeps the packets that one delays or
 * reorders: each is a copy, payload included, which its sender's QP delivers later.
 */

#ifndef _VDEV_FAULT_H
#define _VDEV_FAULT_H

#include "device/transport/transport.h"

/* Under sq.lock. With @reorder, xmit->request is sent early if a later packet overtakes it. */
enum vdev_outcome vdev_delay_add(struct vdev_xmit *xmit, u64 delay_ns, bool reorder);
/* A packet has just been sent, and has overtaken those that were waiting for that. */
void vdev_delay_overtaken(struct vdev_qp *qp);
/* Delivers the packets that are due. Returns their cost, as a requester's pass counts it. */
u32 vdev_delay_deliver(struct vdev_xmit *xmit);
bool vdev_delay_is_empty(const struct vdev_qp *qp);
void vdev_delay_drop_all(struct vdev_qp *qp);

/* Once the QP has been reset. */
void vdev_delay_free(struct vdev_qp *qp);

#endif
