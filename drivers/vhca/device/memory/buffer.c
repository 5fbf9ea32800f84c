// SPDX-License-Identifier: GPL-2.0
/* Copies and atomics on buffers. */

#include "buffer.h"

const struct vdev_write_ops *vdev_write_monitor;

/* A position in a buffer. */
struct vdev_cursor {
	const struct vdev_buffer *buffer;
	const struct vhca_sge *sge;
	u32 offset;		/* from the start of @sge */
	struct vdev_mr *mr;	/* @sge's MR, once it is held */
	struct vdev_lookup *lookup;	/* if that MR is paged: the pages of the latest walk */
};

static __always_inline struct vdev_cursor vdev_cursor_start(const struct vdev_buffer *buffer,
							    struct vdev_lookup *lookup)
{
	return (struct vdev_cursor) { buffer, buffer->sge, buffer->offset, NULL, lookup };
}

static __always_inline void vdev_cursor_release(struct vdev_cursor *cursor)
{
	if (cursor->mr)
		vdev_mr_release(cursor->mr);
	cursor->mr = NULL;
}

/* Steps to the SGE that has the next byte. Returns how much of @length that SGE has. */
static __always_inline u32 vdev_cursor_seek(struct vdev_cursor *cursor, u32 length)
{
	while (cursor->offset >= cursor->sge->length) {
		cursor->offset -= cursor->sge->length;
		cursor->sge++;
		vdev_cursor_release(cursor);
	}
	return min(length, cursor->sge->length - cursor->offset);
}

static __always_inline struct vdev_mr *vdev_buffer_find_mr(struct vdev_protection *prot, u32 key)
{
	if (!vdev_cache_hit(&prot->last_mr, vdev_mr_index(key)))
		prot->last_mr.entry = vdev_mr_find(prot->vdev, key);
	return prot->last_mr.entry;
}

static __always_inline bool vdev_buffer_permits(const struct vdev_mr *mr,
						const struct vdev_buffer *buffer, u32 key)
{
	return !vdev_mr_validate(mr, buffer->prot, key, vdev_buffer_has_rkeys(buffer),
				 buffer->access);
}

/* This does not hold the MR, so the key can change at once. A copy validates it again. */
static __always_inline struct vdev_mr *vdev_buffer_peek(const struct vdev_buffer *buffer, u32 key)
{
	struct vdev_mr *mr = vdev_buffer_find_mr(buffer->prot, key);

	return mr && vdev_mr_is_open(mr) && vdev_buffer_permits(mr, buffer, key) ? mr : NULL;
}

static __always_inline bool vdev_buffer_sge_is_valid(const struct vdev_buffer *buffer,
						     const struct vhca_sge *sge, u32 offset,
						     u32 length)
{
	const struct vdev_mr *mr = vdev_buffer_peek(buffer, sge->key);
	u64 addr = sge->addr + offset;

	return mr && addr >= sge->addr && vdev_mr_contains(buffer->prot->vdev, mr, addr, length);
}

static noinline bool vdev_buffer_sges_are_valid(const struct vdev_buffer *buffer, u32 length)
{
	struct vdev_cursor cursor = vdev_cursor_start(buffer, NULL);

	while (length) {
		u32 part = vdev_cursor_seek(&cursor, length);

		if (!vdev_buffer_sge_is_valid(buffer, cursor.sge, cursor.offset, part))
			return false;
		cursor.offset += part;
		length -= part;
	}
	return true;
}

bool vdev_buffer_is_valid(const struct vdev_buffer *buffer, u32 length)
{
	if (!buffer->prot || !length)
		return true;
	if (likely(!buffer->offset && length <= buffer->sge->length))
		return vdev_buffer_sge_is_valid(buffer, buffer->sge, 0, length);
	return vdev_buffer_sges_are_valid(buffer, length);
}

const struct vdev_mr *vdev_buffer_mr(const struct vdev_buffer *buffer)
{
	return vdev_buffer_peek(buffer, buffer->sge->key);
}

/* The MR that has the index of @key, if it is open; or NULL. */
static __always_inline struct vdev_mr *vdev_buffer_hold(const struct vdev_buffer *buffer, u32 key)
{
	struct vdev_mr *mr = vdev_buffer_find_mr(buffer->prot, key);

	return mr && vdev_mr_hold(mr) ? mr : NULL;
}

/*
 * Holds the MR of the SGE that has the next byte, whose address goes to *@addr, and cuts *@length
 * to what that SGE has. Fails if the key does not permit the access.
 */
static __always_inline bool vdev_cursor_hold(struct vdev_cursor *cursor, u32 *length, u64 *addr)
{
	const struct vdev_buffer *buffer = cursor->buffer;

	*length = vdev_cursor_seek(cursor, *length);
	*addr = cursor->sge->addr + cursor->offset;
	if (!cursor->mr)
		cursor->mr = vdev_buffer_hold(buffer, cursor->sge->key);
	return cursor->mr && vdev_buffer_permits(cursor->mr, buffer, cursor->sge->key) &&
	       *addr >= cursor->sge->addr;
}

static bool vdev_buffer_is_written(const struct vdev_buffer *buffer)
{
	return buffer->access & (VHCA_ACCESS_LOCAL_WRITE | VDEV_ACCESS_MODIFIES);
}

/* For a paged MR that is held. Looks no further than VDEV_LOOKUP_BYTES. */
static enum vdev_presence vdev_buffer_look_up(const struct vdev_buffer *buffer,
					      const struct vdev_mr *mr, u64 addr, u32 length,
					      struct vdev_lookup *lookup)
{
	const struct vdev_protection *prot = buffer->prot;

	lookup->count = 0;
	if (!vdev_mr_contains(prot->vdev, mr, addr, length))
		return VDEV_UNREACHABLE;
	if (prot->lacks_pages)
		return VDEV_ABSENT;
	return vdev_page_table_lookup(&mr->table, prot->vdev->host, vdev_mr_offset(mr, addr),
				      min(length, VDEV_LOOKUP_BYTES),
				      vdev_buffer_is_written(buffer), lookup);
}

static __always_inline bool vdev_cursor_open_paged(struct vdev_cursor *cursor, u64 addr,
						   u32 *length, struct vdev_walk *walk)
{
	const struct vdev_mr *mr = cursor->mr;
	struct vdev_pages pages = { cursor->lookup->pages, mr->table.page_shift };

	if (vdev_buffer_look_up(cursor->buffer, mr, addr, *length, cursor->lookup))
		return false;
	*length = min(*length, VDEV_LOOKUP_BYTES);
	*walk = vdev_pages_walk(&pages, vdev_pages_offset(&pages, vdev_mr_offset(mr, addr)),
				*length);
	return true;
}

/* Starts a walk over the next bytes, and cuts *@length to those. Fails if one is not accessible. */
static __always_inline bool vdev_cursor_open(struct vdev_cursor *cursor, u32 *length,
					     struct vdev_walk *walk)
{
	const struct vdev_buffer *buffer = cursor->buffer;
	u64 addr;

	if (!buffer->prot) {
		*walk = vdev_walk_flat(buffer->bytes + cursor->offset, *length);
		return true;
	}
	if (!vdev_cursor_hold(cursor, length, &addr))
		return false;
	if (unlikely(vdev_mr_is_paged(cursor->mr)))
		return vdev_cursor_open_paged(cursor, addr, length, walk);
	return vdev_mr_walk(buffer->prot->vdev, cursor->mr, addr, *length, walk);
}

/* From the start of the page that is @skipped pages after that of @addr, the cursor's address. */
static struct vdev_miss vdev_cursor_miss(const struct vdev_cursor *cursor, u64 addr, u32 skipped,
					 u32 done, u32 needed)
{
	const struct vdev_mr *mr = cursor->mr;
	u32 shift = mr->table.page_shift, rest = min(cursor->sge->length - cursor->offset, needed);
	u64 offset = vdev_mr_offset(mr, addr), start = ((offset >> shift) + skipped) << shift;

	/* The SGE of a receive may be longer than its MR. */
	rest = min_t(u64, rest, mr->length - (addr - mr->iova));
	return (struct vdev_miss) {
		.offset = start,
		.length = offset + rest - start,
		.key = (mr->parent ?: mr)->object.number,
		.end = cursor->buffer->offset + done + rest,
		.is_write = vdev_buffer_is_written(cursor->buffer),
	};
}

enum vdev_presence vdev_buffer_find_absent(const struct vdev_buffer *buffer, u32 length, u32 needed,
					   struct vdev_miss *miss)
{
	struct vdev_lookup lookup;
	struct vdev_cursor cursor = vdev_cursor_start(buffer, &lookup);
	enum vdev_presence presence = VDEV_PRESENT;
	u64 addr;

	miss->length = 0;
	for (u32 done = 0, part; buffer->prot && done < length && !presence; done += part) {
		part = length - done;
		if (!vdev_cursor_hold(&cursor, &part, &addr) ||
		    !vdev_mr_contains(buffer->prot->vdev, cursor.mr, addr, part)) {
			presence = VDEV_UNREACHABLE;
		} else if (vdev_mr_is_paged(cursor.mr)) {
			presence = vdev_buffer_look_up(buffer, cursor.mr, addr, part, &lookup);
			part = min(part, VDEV_LOOKUP_BYTES);
			if (presence || !miss->length)
				*miss = vdev_cursor_miss(&cursor, addr, presence ? lookup.count : 0,
							 done, needed - done);
		}
		cursor.offset += part;
	}
	vdev_cursor_release(&cursor);
	return presence;
}

static __always_inline void vdev_buffer_move(u8 *to, const u8 *from, u32 length)
{
	/* A QP can write to its own memory, so the ranges may overlap. */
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
	vdev_buffer_move(to, from, body);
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
	vdev_buffer_move(to, from, body);
	/* Orders the body, and all earlier writes, before the word. */
	smp_store_release((unsigned long *)(to + body), word);
}

static __always_inline void vdev_buffer_move_span(u8 *to, const u8 *from, u32 length, bool ordered)
{
	if (ordered)
		vdev_buffer_move_ordered(to, from, length);
	else
		vdev_buffer_move(to, from, length);
}

static __always_inline void vdev_buffer_write_span(u8 *to, const u8 *from, u32 length,
						   const struct vdev_write_ops *monitor,
						   bool ordered)
{
	if (monitor)
		monitor->begin(to, length);
	vdev_buffer_move_span(to, from, length, ordered);
	if (monitor)
		monitor->end();
}

static __always_inline void vdev_buffer_copy_walks(struct vdev_walk to, struct vdev_walk from,
						   u32 length, const struct vdev_write_ops *monitor,
						   bool ordered)
{
	for (u32 span; (span = min(to.span, from.span)) < length;) {
		vdev_buffer_write_span(to.bytes, from.bytes, span, monitor, false);
		length -= span;
		vdev_walk_advance(&to, span, length);
		vdev_walk_advance(&from, span, length);
	}
	vdev_buffer_write_span(to.bytes, from.bytes, length, monitor, ordered);
}

/* A flush can name gigabytes, too many for one pass. So each write is made persistent at once. */
static void vdev_buffer_persist(struct vdev_walk walk, u32 length)
{
	for (; length > walk.span; vdev_walk_advance(&walk, walk.span, length)) {
		vdev_host_persist(walk.bytes, walk.span);
		length -= walk.span;
	}
	vdev_host_persist(walk.bytes, length);
}

static bool vdev_buffer_is_fenced(const struct vdev_buffer *buffer)
{
	return buffer->prot && vdev_host_is_fenced(buffer->prot->vdev->host);
}

static bool vdev_buffer_is_ordered(const struct vdev_buffer *buffer)
{
	return buffer->access & VHCA_ACCESS_REMOTE_WRITE;
}

static __always_inline enum vdev_copy_result vdev_buffer_copied(const struct vdev_buffer *to,
								const struct vdev_buffer *from)
{
	if (vdev_buffer_is_fenced(from))
		return VDEV_BAD_SOURCE;
	return vdev_buffer_is_fenced(to) ? VDEV_BAD_DESTINATION : VDEV_COPIED;
}

/* Copies as much of *@length as both cursors can walk, and takes that off *@length. */
static enum vdev_copy_result vdev_buffer_copy_part(struct vdev_cursor *to, struct vdev_cursor *from,
						   u32 *length)
{
	const struct vdev_write_ops *monitor = READ_ONCE(vdev_write_monitor);
	u32 readable = *length, writable = *length, part;
	bool ordered = vdev_buffer_is_ordered(to->buffer);
	struct vdev_walk source, destination;

	if (!vdev_cursor_open(from, &readable, &source))
		return VDEV_BAD_SOURCE;
	if (!vdev_cursor_open(to, &writable, &destination))
		return VDEV_BAD_DESTINATION;

	part = min(readable, writable);
	if (unlikely(monitor) && to->mr)
		vdev_buffer_copy_walks(destination, source, part, monitor, ordered);
	else
		vdev_buffer_copy_walks(destination, source, part, NULL, ordered);
	if (to->mr && unlikely(to->mr->is_persistent))
		vdev_buffer_persist(destination, part);
	from->offset += part;
	to->offset += part;
	*length -= part;
	return vdev_buffer_copied(to->buffer, from->buffer);
}

static noinline enum vdev_copy_result
vdev_buffer_copy_sges(const struct vdev_buffer *to, const struct vdev_buffer *from, u32 length)
{
	struct vdev_lookup to_lookup, from_lookup;
	struct vdev_cursor destination = vdev_cursor_start(to, &to_lookup);
	struct vdev_cursor source = vdev_cursor_start(from, &from_lookup);
	enum vdev_copy_result result = VDEV_COPIED;

	while (length && result == VDEV_COPIED)
		result = vdev_buffer_copy_part(&destination, &source, &length);
	vdev_cursor_release(&source);
	vdev_cursor_release(&destination);
	return result;
}

/*
 * The buffer's next @length bytes, if they are contiguous in its first SGE and need nothing but a
 * memcpy(); or NULL. Even then, *@held may have to be released.
 */
static __always_inline u8 *vdev_buffer_open_span(const struct vdev_buffer *buffer, u32 length,
						 struct vdev_mr **held)
{
	const struct vhca_sge *sge = buffer->sge;
	struct vdev_walk walk;
	struct vdev_mr *mr;
	u64 addr;

	if (!buffer->prot)
		return buffer->bytes + buffer->offset;
	if ((u64)buffer->offset + length > sge->length)
		return NULL;
	mr = vdev_buffer_hold(buffer, sge->key);
	*held = mr;
	addr = sge->addr + buffer->offset;
	if (!mr || !vdev_buffer_permits(mr, buffer, sge->key) || addr < sge->addr ||
	    vdev_mr_is_paged(mr) || mr->is_persistent ||
	    !vdev_mr_walk(buffer->prot->vdev, mr, addr, length, &walk))
		return NULL;
	return walk.span >= length ? walk.bytes : NULL;
}

/* For a small message the cursors would cost more than the copy. */
static __always_inline bool vdev_buffer_copy_span(const struct vdev_buffer *to,
						  const struct vdev_buffer *from, u32 length)
{
	struct vdev_mr *from_mr = NULL, *to_mr = NULL;
	const u8 *source = vdev_buffer_open_span(from, length, &from_mr);
	u8 *destination = source ? vdev_buffer_open_span(to, length, &to_mr) : NULL;

	if (likely(destination))
		vdev_buffer_move_span(destination, source, length, vdev_buffer_is_ordered(to));
	if (from_mr)
		vdev_mr_release(from_mr);
	if (to_mr)
		vdev_mr_release(to_mr);
	return destination;
}

enum vdev_copy_result vdev_buffer_copy(const struct vdev_buffer *to,
				       const struct vdev_buffer *from, u32 length)
{
	if (length && length <= BIT(VHCA_MIN_PAGE_SHIFT) && !READ_ONCE(vdev_write_monitor) &&
	    likely(vdev_buffer_copy_span(to, from, length)))
		return vdev_buffer_copied(to, from);
	return vdev_buffer_copy_sges(to, from, length);
}

bool vdev_buffer_visit(const struct vdev_buffer *buffer, u32 length,
		       void (*visit)(void *context, const u8 *bytes, u32 length), void *context)
{
	struct vdev_lookup lookup;
	struct vdev_cursor cursor = vdev_cursor_start(buffer, &lookup);
	struct vdev_walk walk;

	for (u32 part = length; length && vdev_cursor_open(&cursor, &part, &walk); part = length) {
		cursor.offset += part;
		length -= part;
		while (part > walk.span) {
			visit(context, walk.bytes, walk.span);
			part -= walk.span;
			vdev_walk_advance(&walk, walk.span, part);
		}
		visit(context, walk.bytes, part);
	}
	vdev_cursor_release(&cursor);
	return !length;
}

/* The target of an atomic. Call vdev_word_close() even if vdev_word_open() has failed. */
struct vdev_word {
	struct vdev_cursor cursor;
	struct vdev_lookup lookup;
	atomic64_t *value;
	const struct vdev_write_ops *monitor;
};

static bool vdev_word_open(struct vdev_word *word, const struct vdev_buffer *buffer)
{
	u32 length = sizeof(u64);
	struct vdev_walk walk;

	word->cursor = vdev_cursor_start(buffer, &word->lookup);
	word->value = NULL;
	word->monitor = NULL;
	/* With a zero-based key, an aligned address need not be aligned in memory. */
	if (!vdev_cursor_open(&word->cursor, &length, &walk) || (uintptr_t)walk.bytes % sizeof(u64))
		return false;

	word->value = (atomic64_t *)walk.bytes;
	word->monitor = READ_ONCE(vdev_write_monitor);
	if (unlikely(word->monitor))
		word->monitor->begin(word->value, sizeof(u64));
	return true;
}

static bool vdev_word_close(struct vdev_word *word)
{
	if (unlikely(word->monitor))
		word->monitor->end();
	if (word->value && unlikely(word->cursor.mr->is_persistent))
		vdev_host_persist(word->value, sizeof(u64));
	vdev_cursor_release(&word->cursor);
	return word->value;
}

bool vdev_buffer_store(const struct vdev_buffer *buffer, u64 value)
{
	struct vdev_word word;

	/* Whoever sees the value may count on the writes that came before it. */
	if (vdev_word_open(&word, buffer))
		atomic64_set_release(word.value, value);
	return vdev_word_close(&word);
}

bool vdev_buffer_compare_swap(const struct vdev_buffer *buffer, u64 compare, u64 swap, u64 *old)
{
	struct vdev_word word;

	if (vdev_word_open(&word, buffer))
		*old = atomic64_cmpxchg(word.value, compare, swap);
	return vdev_word_close(&word);
}

bool vdev_buffer_fetch_add(const struct vdev_buffer *buffer, u64 add, u64 *old)
{
	struct vdev_word word;

	if (vdev_word_open(&word, buffer))
		*old = atomic64_fetch_add(add, word.value);
	return vdev_word_close(&word);
}
