/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Payload by reference: keys and offsets, with the rights of the QP that named
 * them. A buffer pins nothing. Each use checks its keys afresh, under RCU and the
 * lock of its rights, and holds a region only while it copies.
 */

#ifndef _VDEV_BUFFER_H
#define _VDEV_BUFFER_H

#include <vhca/ring.h>

#include "adapter.h"
#include "memo.h"

/* On whose behalf keys are used. */
struct vdev_rights {
	struct vdev *vdev;
	u32 pdn;
	u32 qpn;
	struct vdev_memo last_key;
};

struct vdev_buffer {
	struct vdev_rights *rights;	/* or NULL, for the device's own ... */
	union {
		void *bytes;		/* ... memory */
		const struct vhca_sge *sge;
	};
	u32 access;			/* what its regions must allow */
	u32 offset;
};

static inline struct vdev_buffer vdev_buffer_of(struct vdev_rights *rights,
						const struct vhca_sge *sge, u32 access, u32 offset)
{
	return (struct vdev_buffer) { rights, { .sge = sge }, access, offset };
}

enum vdev_copy_result {
	VDEV_COPIED,
	VDEV_BAD_SOURCE,
	VDEV_BAD_DESTINATION,
};

/* The caller knows that @length bytes from the offset on lie within the buffer. */
bool vdev_buffer_check(const struct vdev_buffer *buffer, u32 length);
/* The first entry's key and rights, whatever its range. */
bool vdev_buffer_check_key(const struct vdev_buffer *buffer);
/* Whether the first entry's MR lets the bytes of a write be stored in any order. */
bool vdev_buffer_is_relaxed(const struct vdev_buffer *buffer);
/*
 * Checks each entry before it touches that entry. If @to is the target of an RDMA write, its
 * last byte is stored last.
 */
enum vdev_copy_result vdev_buffer_copy(const struct vdev_buffer *to,
				       const struct vdev_buffer *from, u32 length);

/* Shows @length bytes to @visit, span by span. Fails at an entry that is not accessible. */
bool vdev_buffer_visit(const struct vdev_buffer *buffer, u32 length,
		       void (*visit)(void *context, const u8 *bytes, u32 length), void *context);

/* On one entry of eight bytes. They fail if it is not accessible, or not aligned in memory. */
bool vdev_buffer_store(const struct vdev_buffer *buffer, u64 value);
bool vdev_buffer_compare_swap(const struct vdev_buffer *buffer, u64 compare, u64 swap, u64 *old);
bool vdev_buffer_fetch_add(const struct vdev_buffer *buffer, u64 add, u64 *old);

#endif
