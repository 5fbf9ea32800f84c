/* SPDX-License-Identifier: GPL-2.0 */
/* The receiving half of a QP, and of the RC transport. All of it runs under rq.lock. */

#ifndef _VDEV_RESPONDER_H
#define _VDEV_RESPONDER_H

#include "packet.h"

struct vdev_qp;

/* The payload of @reply may point into @reply itself. */
enum vdev_outcome vdev_responder_receive(struct vdev_qp *qp, const struct vdev_packet *request,
					 struct vdev_packet *reply);

#endif
