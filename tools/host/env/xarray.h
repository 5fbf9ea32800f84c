/* SPDX-License-Identifier: GPL-2.0 */
/* Pointers by 32-bit number, in a radix tree of fixed height. */

#ifndef _VHCA_ENV_XARRAY_H
#define _VHCA_ENV_XARRAY_H

#include "base.h"

struct xarray {
	void *root;
	u32 highest;	/* index ever used, at which a search can end */
};

struct xa_limit {
	u32 first;
	u32 last;
};

#define DEFINE_XARRAY_ALLOC(name) struct xarray name
#define XA_LIMIT(first, last) ((struct xa_limit) { first, last })

static inline void xa_init(struct xarray *array)
{
	*array = (struct xarray) {};
}

#define xa_init_flags(array, ...) xa_init(array)

void *xa_load(const struct xarray *array, u32 index);
/* These two return 0, -EBUSY or -ENOMEM. */
int xa_insert(struct xarray *array, u32 index, void *entry, int flags);
int xa_alloc(struct xarray *array, u32 *index, void *entry, struct xa_limit limit, int flags);
void xa_erase(struct xarray *array, u32 index);
void xa_destroy(struct xarray *array);

/* A reservation would only save the time of allocating nodes. */
#define XA_CHUNK_MASK 63
#define xa_reserve(...) 0
#define xa_release(...) ((void)0)

/* The first entry at or after *@index, which is moved there; or NULL. */
void *xa_next_entry(const struct xarray *array, unsigned long *index);

static inline unsigned long *xa_rewind(unsigned long *index, unsigned long start)
{
	*index = start;
	return index;
}

/* The body may erase entries. */
#define xa_for_each_start(array, index, entry, start) \
	for (unsigned long *at_ = xa_rewind(&(index), start); \
	     ((entry) = xa_next_entry(array, at_)); ++*at_)
#define xa_for_each(array, index, entry) xa_for_each_start(array, index, entry, 0)

#endif
