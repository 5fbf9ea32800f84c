/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Objects by number.
 *
 * Lookups take no lock. References are held briefly, so removal can wait for
 * the last of them; after that, only RCU readers still see the object, and its
 * owner frees it with kfree_rcu().
 */

#ifndef _VDEV_TABLE_H
#define _VDEV_TABLE_H

#include <vhca/command.h>

#include "host.h"

struct vdev_object {
	u32 name;	/* what commands call it: its number, or a region's key */
	refcount_t references;
	struct completion unused;
	struct rcu_head rcu;
};

struct vdev_table {
	struct xarray objects;
	u32 count;
	u32 limit;
};

void vdev_table_init(struct vdev_table *table, u32 limit);
enum vhca_status vdev_table_add(struct vdev_table *table, u32 number, struct vdev_object *object);
void vdev_table_remove(struct vdev_table *table, u32 number, struct vdev_object *object);

/* Each kind of object starts with its struct vdev_object, so these return any. */

/* For commands, and under rcu_read_lock(). */
static inline void *vdev_table_find(struct vdev_table *table, u32 number)
{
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

static inline void vdev_object_put(struct vdev_object *object)
{
	if (refcount_dec_and_test(&object->references))
		complete(&object->unused);
}

#endif
