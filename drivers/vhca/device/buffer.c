// SPDX-License-Identifier: GPL-2.0

#include "buffer.h"
#include "mr.h"

/* A place in a buffer. */
struct cursor {
	const struct vdev_buffer *buffer;
	const struct vhca_sge *sge;
	u32 offset;		/* from the start of @sge */
	struct vdev_mr *mr;	/* @sge's region, once we hold it */
};

static struct cursor cursor_start(const struct vdev_buffer *buffer)
{
	return (struct cursor) { .buffer = buffer, .sge = buffer->sge, .offset = buffer->offset };
}

static void cursor_release(struct cursor *cursor)
{
	if (cursor->mr)
		vdev_mr_release(cursor->mr);
	cursor->mr = NULL;
}

/* Steps to the entry with the next byte. Returns how much of @length it holds. */
static __always_inline u32 cursor_settle(struct cursor *cursor, u32 length)
{
	while (cursor->offset >= cursor->sge->length) {
		cursor->offset -= cursor->sge->length;
		cursor->sge++;
		cursor_release(cursor);
	}
	return min(length, cursor->sge->length - cursor->offset);
}

static __always_inline struct vdev_mr *find(struct vdev_rights *rights, u32 key)
{
	struct vdev_memo *memo = &rights->last_key;

	if (!vdev_memo_holds(memo, vdev_key_index(key)))
		memo->found = vdev_table_find(&rights->vdev->mrs, vdev_key_index(key));
	return memo->found;
}

static __always_inline bool permits(const struct vdev_mr *mr, const struct vdev_buffer *buffer,
				    u32 key)
{
	if (mr->key != key || mr->pdn != buffer->rights->pdn ||
	    (mr->access & buffer->access) != buffer->access)
		return false;
	if (likely(!vdev_mr_is_window(mr)))
		return true;
	/* A window's key is no lkey. */
	return (buffer->access & ~VHCA_ACCESS_LOCAL_WRITE) &&
	       (mr->kind == VHCA_MR_WINDOW_1 || mr->qpn == buffer->rights->qpn);
}

/* The key may change as we look, which is why a copy checks again. */
static __always_inline const struct vdev_mr *peek(const struct vdev_buffer *buffer, u32 key)
{
	const struct vdev_mr *mr = find(buffer->rights, key);

	return mr && vdev_mr_is_open(mr) && permits(mr, buffer, key) ? mr : NULL;
}

bool vdev_buffer_check(const struct vdev_buffer *buffer, u32 length)
{
	struct cursor cursor = cursor_start(buffer);

	while (buffer->rights && length) {
		u32 part = cursor_settle(&cursor, length);
		const struct vdev_mr *mr = peek(buffer, cursor.sge->key);
		u64 addr = cursor.sge->addr + cursor.offset;

		if (!mr || addr < cursor.sge->addr ||
		    !vdev_mr_contains(buffer->rights->vdev, mr, addr, part))
			return false;
		cursor.offset += part;
		length -= part;
	}
	return true;
}

bool vdev_buffer_check_key(const struct vdev_buffer *buffer)
{
	return peek(buffer, buffer->sge->key);
}

/*
 * Holds the entry with the next byte, and cuts *@length to its part, all of which
 * is checked. Returns false if it is not accessible.
 */
static __always_inline bool cursor_open(struct cursor *cursor, u32 *length, struct vdev_walk *walk)
{
	const struct vdev_buffer *buffer = cursor->buffer;
	u64 addr;

	if (!buffer->rights) {
		*walk = vdev_walk_flat(buffer->bytes + cursor->offset, *length);
		return true;
	}

	*length = cursor_settle(cursor, *length);
	addr = cursor->sge->addr + cursor->offset;
	if (!cursor->mr) {
		struct vdev_mr *mr = find(buffer->rights, cursor->sge->key);

		if (!mr || !vdev_mr_hold(mr))
			return false;
		cursor->mr = mr;
	}
	return permits(cursor->mr, buffer, cursor->sge->key) && addr >= cursor->sge->addr &&
	       vdev_mr_walk(buffer->rights->vdev, cursor->mr, addr, *length, walk);
}

static void move_bytes(u8 *to, const u8 *from, u32 length)
{
	/* Over loopback, both may be the same memory. */
	if (unlikely((uintptr_t)to - (uintptr_t)from + length < 2UL * length))
		memmove(to, from, length);
	else
		memcpy(to, from, length);
}

static void copy_walks(struct vdev_walk to, struct vdev_walk from, u32 length)
{
	for (;;) {
		u32 span = min(min(to.span, from.span), length);

		move_bytes(to.bytes, from.bytes, span);
		length -= span;
		if (!length)
			return;
		vdev_walk_on(&to, span, length);
		vdev_walk_on(&from, span, length);
	}
}

static enum vdev_copy_result copy_entries(struct cursor *to, struct cursor *from, u32 length)
{
	while (length) {
		u32 readable = length, writable = length, part;
		struct vdev_walk source, destination;

		if (!cursor_open(from, &readable, &source))
			return VDEV_BAD_SOURCE;
		if (!cursor_open(to, &writable, &destination))
			return VDEV_BAD_DESTINATION;

		part = min(readable, writable);
		copy_walks(destination, source, part);
		from->offset += part;
		to->offset += part;
		length -= part;
	}
	return VDEV_COPIED;
}

enum vdev_copy_result vdev_buffer_copy(const struct vdev_buffer *to,
				       const struct vdev_buffer *from, u32 length)
{
	struct cursor source = cursor_start(from), destination = cursor_start(to);
	enum vdev_copy_result result = copy_entries(&destination, &source, length);

	cursor_release(&source);
	cursor_release(&destination);
	return result;
}

static atomic64_t *cursor_word(struct cursor *cursor)
{
	u32 length = sizeof(u64);
	struct vdev_walk walk;

	/* A zero-based key shifts addresses by any amount. */
	if (!cursor_open(cursor, &length, &walk) || (uintptr_t)walk.bytes % sizeof(u64))
		return NULL;
	return (atomic64_t *)walk.bytes;
}

bool vdev_buffer_store(const struct vdev_buffer *buffer, u64 value)
{
	struct cursor cursor = cursor_start(buffer);
	atomic64_t *word = cursor_word(&cursor);

	/* Whoever sees the value may count on the writes that came before it. */
	if (word)
		atomic64_set_release(word, value);
	cursor_release(&cursor);
	return word;
}

bool vdev_buffer_compare_swap(const struct vdev_buffer *buffer, u64 compare, u64 swap, u64 *old)
{
	struct cursor cursor = cursor_start(buffer);
	atomic64_t *word = cursor_word(&cursor);

	if (word)
		*old = atomic64_cmpxchg(word, compare, swap);
	cursor_release(&cursor);
	return word;
}

bool vdev_buffer_fetch_add(const struct vdev_buffer *buffer, u64 add, u64 *old)
{
	struct cursor cursor = cursor_start(buffer);
	atomic64_t *word = cursor_word(&cursor);

	if (word)
		*old = atomic64_fetch_add(add, word);
	cursor_release(&cursor);
	return word;
}
