/* SPDX-License-Identifier: GPL-2.0 */
/* Requests that change what a key leads to. They run under a QP's lock, and can fail. */

#ifndef _VDEV_KEY_H
#define _VDEV_KEY_H

#include <vhca/command.h>
#include <vhca/ring.h>

#include "host.h"

struct vdev_qp;

#define VDEV_REMOTE_CHANGES (VHCA_ACCESS_REMOTE_WRITE | VHCA_ACCESS_REMOTE_ATOMIC)

/* The rights that a region must have to take this bind. */
static inline u32 vdev_bind_needs(const struct vhca_wqe_control *control)
{
	return VHCA_ACCESS_BIND |
	       (control->bind.access & VDEV_REMOTE_CHANGES ? VHCA_ACCESS_LOCAL_WRITE : 0);
}

/* A bind, a fast registration or a local invalidation. */
bool vdev_key_change(struct vdev_qp *qp, const struct vhca_wqe_control *control);
/* For a peer's send with invalidate. */
bool vdev_key_invalidate(struct vdev_qp *qp, u32 key);

#endif
