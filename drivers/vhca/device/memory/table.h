/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Objects by number, and caches of lookups.
 *
 * Lookups take no lock. References are held briefly, so removal can wait for the last of them.
 * After that only RCU readers still see the object, and its owner frees it with kfree_rcu().
 */

#ifndef _VDEV_MEMORY_TABLE_H
#define _VDEV_MEMORY_TABLE_H

#include <vhca/command.h>

#include "device/host.h"

/* The first member of each kind of object, so that a lookup can return any of them. */
struct vdev_object {
	u32 number;	/* as commands give it; for an MR, its first key */
	refcount_t references;
	struct completion unused;
	struct rcu_head rcu;
};

#define VDEV_TABLE_RECENT 256

struct vdev_table {
	struct xarray objects;
	/* Direct-mapped: the objects that were added last. This spares most walks of the xarray. */
	struct vdev_object __rcu *recent[VDEV_TABLE_RECENT];
	u32 shift;	/* from an object's number to its index in @objects */
	u32 count;
	u32 limit;
	u32 reserved;	/* see vdev_table_keep_nodes() */
};

void vdev_table_init(struct vdev_table *table, u32 limit, u32 shift);
enum vhca_status vdev_table_add(struct vdev_table *table, struct vdev_object *object);
void vdev_table_remove(struct vdev_table *table, struct vdev_object *object);

/* For commands, and under rcu_read_lock(). */
static inline void *vdev_table_find(struct vdev_table *table, u32 number)
{
	struct vdev_object *object = rcu_dereference_raw(table->recent[number % VDEV_TABLE_RECENT]);

	if (likely(object && object->number >> table->shift == number))
		return object;
	return xa_load(&table->objects, number);
}

static inline void *vdev_table_get(struct vdev_table *table, u32 number)
{
	struct vdev_object *object;

	rcu_read_lock();
	object = vdev_table_find(table, number);
	if (object && !refcount_inc_not_zero(&object->references))
		object = NULL;
	rcu_read_unlock();
	return object;
}

static inline void vdev_table_put(struct vdev_object *object)
{
	if (refcount_dec_and_test(&object->references))
		complete(&object->unused);
}

/*
 * The result of one lookup, kept for the next request. It starts out zeroed, and its owner
 * serialises its use.
 *
 * A cache holds no reference. Instead, all caches of all adapters are invalidated when anything
 * that they could point to is removed, which is before RCU frees it. So a hit is as good as a new
 * lookup in the same RCU read-side section.
 */
struct vdev_cache {
	void *entry;
	u64 generation;
	u32 number;
};

extern atomic64_t vdev_cache_generation;

/* Call this after the change that makes a lookup give another result. */
static inline void vdev_cache_invalidate_all(void)
{
	atomic64_inc_return(&vdev_cache_generation);
}

/* After a miss the caller looks @number up, and stores the result in @cache->entry. */
static inline bool vdev_cache_hit(struct vdev_cache *cache, u32 number)
{
	/* Orders the generation before the caller's lookup, which then finds nothing older. */
	u64 generation = atomic64_read_acquire(&vdev_cache_generation);

	RCU_LOCKDEP_WARN(!rcu_read_lock_held(), "a lookup cache is used outside RCU");
	if (likely(cache->entry && cache->number == number && cache->generation == generation))
		return true;
	cache->number = number;
	cache->generation = generation;
	return false;
}

#endif
