// SPDX-License-Identifier: GPL-2.0

#include "buffer.h"
#include "mr.h"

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
static u32 cursor_settle(struct cursor *cursor, u32 length)
{
	while (cursor->offset >= cursor->sge->length) {
		cursor->offset -= cursor->sge->length;
		cursor->sge++;
		cursor_release(cursor);
	}
	return min(length, cursor->sge->length - cursor->offset);
}

static bool key_permits(const struct vdev_mr *mr, const struct vdev_buffer *buffer, u32 key)
{
	if (!mr || mr->key != key || mr->pdn != buffer->pdn ||
	    (mr->access & buffer->access) != buffer->access)
		return false;
	if (likely(!vdev_mr_is_window(mr)))
		return true;
	/* A window's key is no lkey. */
	return (buffer->access & ~VHCA_ACCESS_LOCAL_WRITE) &&
	       (mr->kind == VHCA_MR_WINDOW_1 || mr->qpn == buffer->qpn);
}

static bool permits(const struct vdev_mr *mr, const struct cursor *cursor, u32 length)
{
	u64 addr = cursor->sge->addr + cursor->offset;

	return key_permits(mr, cursor->buffer, cursor->sge->key) && addr >= cursor->sge->addr &&
	       vdev_mr_contains(cursor->buffer->vdev, mr, addr, length);
}

/* Under RCU. The key may change as we look, which is why a copy checks again. */
static const struct vdev_mr *peek(struct vdev *vdev, u32 key)
{
	const struct vdev_mr *mr = vdev_table_find(&vdev->mrs, vdev_key_index(key));

	return mr && vdev_mr_is_open(mr) ? mr : NULL;
}

/*
 * *@length comes in as all that is left to do, so that one check covers what
 * will be asked of this entry, and goes out as the length of the span.
 */
static void *cursor_span(struct cursor *cursor, u32 *length)
{
	struct vdev *vdev = cursor->buffer->vdev;

	if (!cursor->sge)
		return cursor->buffer->bytes + cursor->offset;

	*length = cursor_settle(cursor, *length);
	if (!cursor->mr) {
		cursor->mr = vdev_mr_hold(vdev, cursor->sge->key);
		if (!permits(cursor->mr, cursor, *length))
			return NULL;
	}
	return vdev_mr_span(vdev, cursor->mr, cursor->sge->addr + cursor->offset, length);
}

bool vdev_buffer_check(const struct vdev_buffer *buffer, u32 length)
{
	struct cursor cursor = cursor_start(buffer);

	if (!buffer->sge)
		return true;

	rcu_read_lock();
	while (length) {
		u32 part = cursor_settle(&cursor, length);

		if (!permits(peek(buffer->vdev, cursor.sge->key), &cursor, part))
			break;
		cursor.offset += part;
		length -= part;
	}
	rcu_read_unlock();
	return !length;
}

bool vdev_buffer_check_key(const struct vdev_buffer *buffer)
{
	bool permitted;

	rcu_read_lock();
	permitted = key_permits(peek(buffer->vdev, buffer->sge->key), buffer, buffer->sge->key);
	rcu_read_unlock();
	return permitted;
}

static enum vdev_copy_result copy_spans(struct cursor *to, struct cursor *from, u32 length)
{
	while (length) {
		u32 readable = length, writable = length, span;
		void *source, *destination;

		source = cursor_span(from, &readable);
		if (!source)
			return VDEV_BAD_SOURCE;
		destination = cursor_span(to, &writable);
		if (!destination)
			return VDEV_BAD_DESTINATION;

		/* Over loopback, both may be the same memory. */
		span = min(readable, writable);
		memmove(destination, source, span);
		from->offset += span;
		to->offset += span;
		length -= span;
	}
	return VDEV_COPIED;
}

enum vdev_copy_result vdev_buffer_copy(const struct vdev_buffer *to,
				       const struct vdev_buffer *from, u32 length)
{
	struct cursor source = cursor_start(from), destination = cursor_start(to);
	enum vdev_copy_result result = copy_spans(&destination, &source, length);

	cursor_release(&source);
	cursor_release(&destination);
	return result;
}

static atomic64_t *cursor_word(struct cursor *cursor)
{
	u32 length = sizeof(u64);
	void *word = cursor_span(cursor, &length);

	/* A zero-based key shifts addresses by any amount. */
	return (uintptr_t)word % sizeof(u64) ? NULL : word;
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
