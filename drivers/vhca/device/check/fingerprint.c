// SPDX-License-Identifier: GPL-2.0

#include "device/writes.h"
#include "fingerprint.h"

#define MIN_PIECE 8U
/* Bounds the time under a lock. The pieces of a longer buffer are samples. */
#define MAX_PIECE (512U * 1024)

struct sums {
	u64 contents;
	u64 where;
};

/* Each step can be undone, so a change in one word always shows in the sum. */
static __always_inline u64 stir(u64 sum, u64 word)
{
	sum = (sum ^ word) * 0x9e3779b97f4a7c15ULL;
	return sum << 31 | sum >> 33;
}

static __always_inline u64 word_at(const u8 *bytes, u32 size)
{
	u64 word = 0;

	memcpy(&word, bytes, size);
	return word;
}

static void add_span(void *context, const u8 *bytes, u32 length)
{
	struct sums *sums = context;
	u64 sum = sums->contents;

	sums->where = stir(sums->where, (uintptr_t)bytes);
	for (; length >= 32; bytes += 32, length -= 32) {
		sum = stir(stir(sum, word_at(bytes, 8)), word_at(bytes + 8, 8));
		sum = stir(stir(sum, word_at(bytes + 16, 8)), word_at(bytes + 24, 8));
	}
	for (; length >= 8; bytes += 8, length -= 8)
		sum = stir(sum, word_at(bytes, 8));
	sums->contents = stir(sum, word_at(bytes, length));
}

static u32 fold(u64 sum)
{
	return sum ^ sum >> 32;
}

/* Returns the size of piece @number, which may be 0. */
static u32 piece_of(u32 length, u32 number, u32 *offset)
{
	u32 size = max(DIV_ROUND_UP(length, VDEV_PIECES), MIN_PIECE);

	if (size > MAX_PIECE) {
		*offset = number == VDEV_PIECES - 1 ? length - MAX_PIECE : number * size;
		return MAX_PIECE;
	}
	*offset = min(number * size, length);
	return min(size, length - *offset);
}

u32 vdev_fingerprint_cost(u32 length)
{
	return min(length, VDEV_PIECES * MAX_PIECE);
}

static bool sum_up(struct vdev_fingerprint *print, struct vdev_buffer buffer, u32 length)
{
	struct sums sums = {};

	for (u32 i = 0; i < VDEV_PIECES; i++) {
		u32 size = piece_of(length, i, &buffer.offset);

		sums.contents = 0;
		if (!vdev_buffer_visit(&buffer, size, add_span, &sums))
			return false;
		print->pieces[i] = fold(sums.contents);
	}
	print->where = fold(sums.where);
	print->length = length;
	return true;
}

bool vdev_fingerprint_take(struct vdev_fingerprint *print, const struct vdev_buffer *buffer,
			   u32 length)
{
	print->mark = vdev_writes_mark();
	return sum_up(print, *buffer, length);
}

struct search {
	u64 mark;
	bool found;
};

static void search_log(void *context, const u8 *bytes, u32 length)
{
	struct search *search = context;

	search->found = search->found || vdev_written_since(search->mark, bytes, length);
}

bool vdev_fingerprint_differs(const struct vdev_fingerprint *print,
			      const struct vdev_buffer *buffer, u32 *offset, u32 *span)
{
	struct vdev_buffer piece = *buffer;
	struct vdev_fingerprint now;

	/* A key that has been given other memory says nothing about the old. */
	if (!sum_up(&now, piece, print->length) || now.where != print->where)
		return false;

	for (u32 i = 0; i < VDEV_PIECES; i++) {
		struct search search = { .mark = print->mark };

		if (now.pieces[i] == print->pieces[i])
			continue;
		*span = piece_of(print->length, i, &piece.offset);
		*offset = piece.offset;
		if (vdev_buffer_visit(&piece, *span, search_log, &search) && !search.found)
			return true;
	}
	return false;
}
