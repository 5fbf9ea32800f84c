/* SPDX-License-Identifier: GPL-2.0 */
/* Requests that change what a key leads to. They run under a QP's lock, and can fail. */

#ifndef _VDEV_KEY_H
#define _VDEV_KEY_H

#include <vhca/ring.h>

#include "host.h"

struct vdev_qp;

/* A bind, a fast registration or a local invalidation. */
bool vdev_key_change(struct vdev_qp *qp, const struct vhca_wqe_control *control);
bool vdev_key_invalidate(struct vdev_qp *qp, u32 key);

#endif
