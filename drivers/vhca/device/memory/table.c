// SPDX-License-Identifier: GPL-2.0

#include "table.h"

atomic64_t vdev_cache_generation;

void vdev_table_init(struct vdev_table *table, u32 limit)
{
	xa_init(&table->objects);
	table->limit = limit;
}

enum vhca_status vdev_table_add(struct vdev_table *table, u32 number, struct vdev_object *object)
{
	int err;

	if (table->count == table->limit)
		return VHCA_NO_RESOURCES;

	refcount_set(&object->references, 1);
	init_completion(&object->unused);
	err = xa_insert(&table->objects, number, object, GFP_KERNEL);
	if (err)
		return err == -EBUSY ? VHCA_BAD_OBJECT : VHCA_NO_RESOURCES;
	table->count++;
	return VHCA_OK;
}

void vdev_table_remove(struct vdev_table *table, u32 number, struct vdev_object *object)
{
	xa_erase(&table->objects, number);
	vdev_cache_invalidate_all();
	table->count--;
	vdev_table_put(object);
	wait_for_completion(&object->unused);
}
