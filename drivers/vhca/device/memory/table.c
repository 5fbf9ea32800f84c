// SPDX-License-Identifier: GPL-2.0

#include "table.h"

atomic64_t vdev_cache_generation;

void vdev_table_init(struct vdev_table *table, u32 limit, u32 shift)
{
	xa_init(&table->objects);
	table->limit = limit;
	table->shift = shift;
}

/*
 * With numbers that the driver hands out cyclically, the xarray would allocate and free a path of
 * nodes for each short-lived object. A reserved entry at the end of the latest leaf keeps them.
 */
static void vdev_table_keep_nodes(struct vdev_table *table, u32 number)
{
	u32 last = number | XA_CHUNK_MASK;

	if (last != table->reserved || last == number)
		xa_release(&table->objects, table->reserved);
	if (last != table->reserved && last != number &&
	    !xa_reserve(&table->objects, last, GFP_KERNEL))
		table->reserved = last;
}

enum vhca_status vdev_table_add(struct vdev_table *table, struct vdev_object *object)
{
	u32 number = object->number >> table->shift;
	int err;

	if (table->count == table->limit)
		return VHCA_NO_RESOURCES;

	refcount_set(&object->references, 1);
	init_completion(&object->unused);
	vdev_table_keep_nodes(table, number);
	err = xa_insert(&table->objects, number, object, GFP_KERNEL);
	if (err)
		return err == -EBUSY ? VHCA_BAD_OBJECT : VHCA_NO_RESOURCES;
	rcu_assign_pointer(table->recent[number % VDEV_TABLE_RECENT], object);
	table->count++;
	return VHCA_OK;
}

void vdev_table_remove(struct vdev_table *table, struct vdev_object *object)
{
	u32 number = object->number >> table->shift;

	if (rcu_dereference_raw(table->recent[number % VDEV_TABLE_RECENT]) == object)
		rcu_assign_pointer(table->recent[number % VDEV_TABLE_RECENT], NULL);
	xa_erase(&table->objects, number);
	vdev_cache_invalidate_all();
	table->count--;
	if (!refcount_dec_and_test(&object->references))
		wait_for_completion(&object->unused);
}
