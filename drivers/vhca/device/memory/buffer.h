/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Payload by reference: SGEs and an offset, with the protection of the QP that named them.
 *
 * A buffer pins nothing. Each use validates its keys again, under RCU and the lock that covers
 * @prot, and holds an MR only while it copies.
 */

#ifndef _VDEV_MEMORY_BUFFER_H
#define _VDEV_MEMORY_BUFFER_H

#include "mr.h"

struct vdev_buffer {
	struct vdev_protection *prot;	/* NULL if the buffer is the device's own memory */
	union {
		void *bytes;			/* without @prot */
		const struct vhca_sge *sge;	/* with @prot */
	};
	u32 access;			/* that its keys must permit */
	u32 offset;
};

static inline struct vdev_buffer vdev_buffer_of(struct vdev_protection *prot,
						const struct vhca_sge *sge, u32 access, u32 offset)
{
	return (struct vdev_buffer) { prot, { .sge = sge }, access, offset };
}

static inline bool vdev_buffer_has_rkeys(const struct vdev_buffer *buffer)
{
	return buffer->access & ~VHCA_ACCESS_LOCAL_WRITE;
}

static inline bool vdev_buffer_may_be_paged(const struct vdev_buffer *buffer)
{
	return buffer->prot && unlikely(READ_ONCE(buffer->prot->vdev->paged_mrs));
}

enum vdev_copy_result {
	VDEV_COPIED,
	VDEV_BAD_SOURCE,
	VDEV_BAD_DESTINATION,
};

/* Bytes of a paged MR, within one SGE. */
struct vdev_miss {
	u64 offset;	/* as in struct vhca_page_fault, but always at the start of a page */
	u32 length;
	u32 key;
	u32 end;	/* the buffer's offset behind those bytes */
	bool is_write;
};

/* If set, these enclose each write to an MR by any adapter on the host. Writers are under RCU. */
extern const struct vdev_write_ops {
	void (*begin)(const void *bytes, u32 length);
	void (*end)(void);
} *vdev_write_monitor;

/* In all of these, the caller knows that the SGEs have @length bytes from the offset on. */
bool vdev_buffer_is_valid(const struct vdev_buffer *buffer, u32 length);
/* The first SGE's MR, if its key permits the access, whatever the range; or NULL. */
const struct vdev_mr *vdev_buffer_mr(const struct vdev_buffer *buffer);
/*
 * Looks at the pages of @length bytes. @miss begins at the first that is absent, or else at the
 * first of a paged MR, and goes on towards the end of @needed bytes. It has no length if no MR is
 * paged.
 */
enum vdev_presence vdev_buffer_find_absent(const struct vdev_buffer *buffer, u32 length, u32 needed,
					   struct vdev_miss *miss);

/* For a valid buffer, where a copy that fails halfway would do harm. */
static inline enum vdev_presence vdev_buffer_presence(const struct vdev_buffer *buffer, u32 length)
{
	struct vdev_miss unused;

	if (!vdev_buffer_may_be_paged(buffer))
		return VDEV_PRESENT;
	return vdev_buffer_find_absent(buffer, length, length, &unused);
}

/*
 * A page that is absent makes the rest fail like a key that is not valid.
 *
 * This validates each SGE before it touches that SGE. If @to is the target of an RDMA write, its
 * last byte is stored last.
 */
enum vdev_copy_result vdev_buffer_copy(const struct vdev_buffer *to,
				       const struct vdev_buffer *from, u32 length);
/* Calls @visit for each contiguous span. Fails at an SGE that is not valid. */
bool vdev_buffer_visit(const struct vdev_buffer *buffer, u32 length,
		       void (*visit)(void *context, const u8 *bytes, u32 length), void *context);

/* These act on one SGE of eight bytes. They fail if it is not valid, or not aligned in memory. */
bool vdev_buffer_store(const struct vdev_buffer *buffer, u64 value);
bool vdev_buffer_compare_swap(const struct vdev_buffer *buffer, u64 compare, u64 swap, u64 *old);
bool vdev_buffer_fetch_add(const struct vdev_buffer *buffer, u64 add, u64 *old);

#endif
