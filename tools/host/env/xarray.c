// SPDX-License-Identifier: GPL-2.0

#include "alloc.h"
#include "xarray.h"

#define INDEX_BITS 32
#define LEVEL_BITS 8
#define SLOTS BIT(LEVEL_BITS)

/*
 * A subtree that covers @bits bits of the index is a node, or with no bits left,
 * an entry. No node is empty.
 */
struct node {
	u32 used;
	void *slots[SLOTS];
};

static void **slot_of(struct node *node, u32 bits, u32 index)
{
	return &node->slots[(index >> (bits - LEVEL_BITS)) % SLOTS];
}

void *xa_load(const struct xarray *array, u32 index)
{
	void *tree = array->root;

	for (u32 bits = INDEX_BITS; tree && bits; bits -= LEVEL_BITS)
		tree = *slot_of(tree, bits, index);
	return tree;
}

/* Sets an entry, or with NULL clears it. Returns false if memory ran out. */
static bool store(void **tree, u32 bits, u32 index, void *entry)
{
	struct node *node = *tree;
	bool stored;
	void **slot;

	if (!bits) {
		*tree = entry;
		return true;
	}
	if (!node && entry)
		node = kzalloc(sizeof(*node), GFP_KERNEL);
	if (!node)
		return !entry;

	slot = slot_of(node, bits, index);
	node->used -= !!*slot;
	stored = store(slot, bits - LEVEL_BITS, index, entry);
	node->used += !!*slot;

	*tree = node->used ? node : NULL;
	if (!*tree)
		kfree(node);
	return stored;
}

int xa_insert(struct xarray *array, u32 index, void *entry, int flags)
{
	if (xa_load(array, index))
		return -EBUSY;
	array->highest = max(array->highest, index);
	return store(&array->root, INDEX_BITS, index, entry) ? 0 : -ENOMEM;
}

int xa_alloc(struct xarray *array, u32 *index, void *entry, struct xa_limit limit, int flags)
{
	for (u64 candidate = limit.first; candidate <= limit.last; candidate++) {
		int err = xa_insert(array, candidate, entry, flags);

		if (!err)
			*index = candidate;
		if (err != -EBUSY)
			return err;
	}
	return -EBUSY;
}

void xa_erase(struct xarray *array, u32 index)
{
	store(&array->root, INDEX_BITS, index, NULL);
}

void *xa_next_entry(const struct xarray *array, unsigned long *index)
{
	for (u64 at = *index; at <= array->highest;) {
		void *tree = array->root;
		u32 bits = INDEX_BITS;

		for (; tree && bits; bits -= LEVEL_BITS)
			tree = *slot_of(tree, bits, at);
		if (tree) {
			*index = at;
			return tree;
		}
		/* Skip the subtree that is missing. */
		at = (at | (BIT_ULL(bits) - 1)) + 1;
	}
	return NULL;
}

void xa_destroy(struct xarray *array)
{
	for (unsigned long index = 0; xa_next_entry(array, &index);)
		xa_erase(array, index);
}
