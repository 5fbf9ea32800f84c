/* SPDX-License-Identifier: GPL-2.0 */
/* Telling whether a send buffer has changed, without a copy of it. Under RCU. */

#ifndef _VDEV_CHECK_FINGERPRINT_H
#define _VDEV_CHECK_FINGERPRINT_H

#include "device/buffer.h"

#define VDEV_PIECES 8

struct vdev_fingerprint {
	u64 mark;	/* in the log of writes */
	u32 length;	/* 0 for no fingerprint */
	u32 where;	/* of the memory that the keys led to */
	u32 pieces[VDEV_PIECES];
};

/* How many bytes of a buffer of @length these functions read. */
u32 vdev_fingerprint_cost(u32 length);
/* Fails if the buffer is not accessible. */
bool vdev_fingerprint_take(struct vdev_fingerprint *print, const struct vdev_buffer *buffer,
			   u32 length);
/* True if a piece has changed that no adapter wrote to, and says which. */
bool vdev_fingerprint_differs(const struct vdev_fingerprint *print,
			      const struct vdev_buffer *buffer, u32 *offset, u32 *span);

#endif
