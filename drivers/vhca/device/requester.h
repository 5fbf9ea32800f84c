/* SPDX-License-Identifier: GPL-2.0 */
/* The sending half of a QP. All of it runs under sq.lock. */

#ifndef _VDEV_REQUESTER_H
#define _VDEV_REQUESTER_H

#include "host.h"

#define VDEV_RNR_RETRY_FOREVER 7

struct vdev_packet;
struct vdev_qp;

static inline u64 vdev_ack_timeout_ns(u8 code)
{
	return 4096ULL << code;
}

void vdev_requester_start(struct vdev_qp *qp, u32 psn);
/* Has the next run send again what is not acknowledged, which costs no retry. */
void vdev_requester_repeat(struct vdev_qp *qp);
/* A reply from the wire, under RCU. A run must follow. */
void vdev_requester_take(struct vdev_qp *qp, const struct vdev_packet *reply);
/* Does a slice of work. Returns true if more could be done right away. */
bool vdev_requester_run(struct vdev_qp *qp);

#endif
