/* SPDX-License-Identifier: GPL-2.0 */
/* The device's heap, which can be made to fail. */

#ifndef _VHCA_ENV_ALLOC_H
#define _VHCA_ENV_ALLOC_H

#include "base.h"

enum {
	GFP_KERNEL,
	__GFP_NOWARN = 2,
	GFP_NOWAIT = 4,	/* any other allocation counts as one that may sleep */
};

typedef unsigned int __bitwise gfp_t;

struct host_heap {
	u64 live;	/* allocations not yet freed */
	u64 fail_in;	/* counts allocations down; the one that reaches zero fails */
	size_t largest;	/* any request for more fails */
};

extern struct host_heap host_heap;

void *kzalloc(size_t size, gfp_t flags);
void *kvmalloc_array(size_t count, size_t size, gfp_t flags);
void kfree(void *memory);
void host_free_after_readers(void *memory);

#define kvzalloc(size, flags) kzalloc(size, flags)
#define kvfree(memory) kfree(memory)
#define kfree_rcu(memory, ...) host_free_after_readers(memory)

/* There is one CPU. */
#define __percpu
#define alloc_percpu(type) kzalloc(sizeof(type), GFP_KERNEL)
#define free_percpu(memory) kfree(memory)
#define per_cpu_ptr(memory, cpu) ((memory) + (cpu))
#define this_cpu_add(place, amount) ((place) += (amount))
#define for_each_possible_cpu(cpu) for (bool once = ((cpu) = 0, true); once; once = false)

#endif
