/* SPDX-License-Identifier: GPL-2.0 */
/* The responders of UC and UD, which never answer. Under rq.lock. */

#ifndef _VDEV_UNRELIABLE_H
#define _VDEV_UNRELIABLE_H

#include "packet.h"

struct vdev_qp;

enum vdev_outcome vdev_unreliable_receive(struct vdev_qp *qp, const struct vdev_packet *request);

#endif
