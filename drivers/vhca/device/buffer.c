// SPDX-License-Identifier: GPL-2.0

#include "buffer.h"
#include "mr.h"
#include "writes.h"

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
	bool is_remote = vdev_access_is_remote(buffer->access);

	if (vdev_mr_key(mr, is_remote) != key || mr->pdn != buffer->rights->pdn ||
	    (mr->access & buffer->access) != buffer->access)
		return false;
	if (likely(!vdev_mr_is_window(mr)))
		return true;
	/* A window's key is no lkey. */
	return is_remote && (mr->kind == VHCA_MW_TYPE_1 || mr->qpn == buffer->rights->qpn);
}

/* The key may change as we look, which is why a copy checks again. */
static __always_inline const struct vdev_mr *peek(const struct vdev_buffer *buffer, u32 key)
{
	const struct vdev_mr *mr = find(buffer->rights, key);

	return mr && vdev_mr_is_open(mr) && permits(mr, buffer, key) ? mr : NULL;
}

static __always_inline bool vdev_buffer_check_entry(const struct vdev_buffer *buffer,
						    const struct vhca_sge *sge, u32 offset,
						    u32 length)
{
	const struct vdev_mr *mr = peek(buffer, sge->key);
	u64 addr = sge->addr + offset;

	return mr && addr >= sge->addr && vdev_mr_contains(buffer->rights->vdev, mr, addr, length);
}

bool vdev_buffer_check(const struct vdev_buffer *buffer, u32 length)
{
	struct cursor cursor = cursor_start(buffer);

	if (!buffer->rights || !length)
		return true;
	if (likely(!buffer->offset && length <= buffer->sge->length))
		return vdev_buffer_check_entry(buffer, buffer->sge, 0, length);

	while (length) {
		u32 part = cursor_settle(&cursor, length);

		if (!vdev_buffer_check_entry(buffer, cursor.sge, cursor.offset, part))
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

bool vdev_buffer_is_relaxed(const struct vdev_buffer *buffer)
{
	const struct vdev_mr *mr = peek(buffer, buffer->sge->key);

	return mr && (mr->access & VHCA_ACCESS_RELAXED);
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

static void vdev_buffer_move_unaligned(u8 *to, const u8 *from, u32 length)
{
	u32 body = length - min_t(u32, length, sizeof(long));
	u8 tail[sizeof(long)];

	/* The tail is read first, since the body may overwrite it. */
	memcpy(tail, from + body, length - body);
	move_bytes(to, from, body);
	for (u32 i = body; i < length; i++) {
		/* Orders all that was stored so far before this byte. */
		smp_store_release(&to[i], tail[i - body]);
	}
}

/*
 * memcpy() stores in any order, and programs poll the end of an RDMA write to learn that all of
 * it has come. So the last word is stored after the rest: at once if it is aligned, or else from
 * its first byte to its last.
 */
static __always_inline void vdev_buffer_move_ordered(u8 *to, const u8 *from, u32 length)
{
	u32 body = length - sizeof(long);
	unsigned long word;

	if (unlikely(length < sizeof(word) || (uintptr_t)(to + length) % sizeof(word))) {
		vdev_buffer_move_unaligned(to, from, length);
		return;
	}
	/* The word is read first, since the body may overwrite it. */
	memcpy(&word, from + body, sizeof(word));
	move_bytes(to, from, body);
	/* Orders the body, and all earlier writes, before the word. */
	smp_store_release((unsigned long *)(to + body), word);
}

static __always_inline void vdev_buffer_move_span(u8 *to, const u8 *from, u32 length, bool ordered)
{
	if (ordered)
		vdev_buffer_move_ordered(to, from, length);
	else
		move_bytes(to, from, length);
}

static void copy_walks(struct vdev_walk to, struct vdev_walk from, u32 length, bool logged,
		       bool ordered)
{
	for (;;) {
		u32 span = min(min(to.span, from.span), length);

		if (logged)
			vdev_write_begin(to.bytes, span);
		vdev_buffer_move_span(to.bytes, from.bytes, span, ordered && span == length);
		if (logged)
			vdev_write_end();
		length -= span;
		if (!length)
			return;
		vdev_walk_on(&to, span, length);
		vdev_walk_on(&from, span, length);
	}
}

static bool is_fenced(const struct vdev_buffer *buffer)
{
	return buffer->rights && vdev_host_is_fenced(buffer->rights->vdev->host);
}

static enum vdev_copy_result copy_entries(struct cursor *to, struct cursor *from, u32 length)
{
	while (length) {
		u32 readable = length, writable = length, part;
		bool ordered = to->buffer->access & VHCA_ACCESS_REMOTE_WRITE, logged;
		struct vdev_walk source, destination;

		if (!cursor_open(from, &readable, &source))
			return VDEV_BAD_SOURCE;
		if (!cursor_open(to, &writable, &destination))
			return VDEV_BAD_DESTINATION;

		part = min(readable, writable);
		logged = vdev_writes_are_logged() && to->buffer->rights;
		if (likely(part <= source.span && part <= destination.span && !logged))
			vdev_buffer_move_span(destination.bytes, source.bytes, part, ordered);
		else
			copy_walks(destination, source, part, logged, ordered);
		if (is_fenced(from->buffer))
			return VDEV_BAD_SOURCE;
		if (is_fenced(to->buffer))
			return VDEV_BAD_DESTINATION;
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

bool vdev_buffer_visit(const struct vdev_buffer *buffer, u32 length,
		       void (*visit)(void *context, const u8 *bytes, u32 length), void *context)
{
	struct cursor cursor = cursor_start(buffer);
	struct vdev_walk walk;

	for (u32 part = length; length && cursor_open(&cursor, &part, &walk); part = length) {
		cursor.offset += part;
		length -= part;
		while (part > walk.span) {
			visit(context, walk.bytes, walk.span);
			part -= walk.span;
			vdev_walk_on(&walk, walk.span, part);
		}
		visit(context, walk.bytes, part);
	}
	cursor_release(&cursor);
	return !length;
}

/* A word of a region, from word_open() to word_close(), which is due even if there is none. */
struct word {
	struct cursor cursor;
	atomic64_t *value;
	bool logged;
};

static bool word_open(struct word *word, const struct vdev_buffer *buffer)
{
	u32 length = sizeof(u64);
	struct vdev_walk walk;

	*word = (struct word) { .cursor = cursor_start(buffer) };
	/* A zero-based key shifts addresses by any amount. */
	if (!cursor_open(&word->cursor, &length, &walk) || (uintptr_t)walk.bytes % sizeof(u64))
		return false;

	word->value = (atomic64_t *)walk.bytes;
	word->logged = vdev_writes_are_logged();
	if (word->logged)
		vdev_write_begin(word->value, sizeof(u64));
	return true;
}

static bool word_close(struct word *word)
{
	if (word->logged)
		vdev_write_end();
	cursor_release(&word->cursor);
	return word->value;
}

bool vdev_buffer_store(const struct vdev_buffer *buffer, u64 value)
{
	struct word word;

	/* Whoever sees the value may count on the writes that came before it. */
	if (word_open(&word, buffer))
		atomic64_set_release(word.value, value);
	return word_close(&word);
}

bool vdev_buffer_compare_swap(const struct vdev_buffer *buffer, u64 compare, u64 swap, u64 *old)
{
	struct word word;

	if (word_open(&word, buffer))
		*old = atomic64_cmpxchg(word.value, compare, swap);
	return word_close(&word);
}

bool vdev_buffer_fetch_add(const struct vdev_buffer *buffer, u64 add, u64 *old)
{
	struct word word;

	if (word_open(&word, buffer))
		*old = atomic64_fetch_add(add, word.value);
	return word_close(&word);
}
