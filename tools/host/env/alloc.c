// SPDX-License-Identifier: GPL-2.0

#include <stdlib.h>

#include "alloc.h"
#include "sync.h"

struct host_heap host_heap = { .largest = INT_MAX };

static void *allocate(size_t size, int flags, bool zeroed)
{
	void *memory;

	if (!(flags & GFP_NOWAIT))
		might_sleep();
	if ((host_heap.fail_in && !--host_heap.fail_in) || size > host_heap.largest)
		return NULL;

	memory = zeroed ? calloc(1, size) : malloc(size);
	if (memory)
		host_heap.live++;
	return memory;
}

void *kzalloc(size_t size, gfp_t flags)
{
	return allocate(size, flags, true);
}

void *kvmalloc_array(size_t count, size_t size, gfp_t flags)
{
	size_t total;

	return __builtin_mul_overflow(count, size, &total) ? NULL : allocate(total, flags, false);
}

void kfree(void *memory)
{
	if (memory)
		host_heap.live--;
	free(memory);
}

/* With one thread, no RCU reader but the caller can exist, so this frees at once. */
void host_free_after_readers(void *memory)
{
	host_require(!host_context.rcu_readers, "kfree_rcu() inside a reader");
	kfree(memory);
}
