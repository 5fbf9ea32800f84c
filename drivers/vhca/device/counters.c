// SPDX-License-Identifier: GPL-2.0
/* The port's counters, and the sets that QPs can be bound to. */

#include "commands.h"

void vdev_count_mmio_writes(struct vdev *vdev, u64 writes)
{
	vdev_count_many(vdev, VHCA_COUNT_MMIO_WRITES, writes);
}

static u64 vdev_counters_sum(struct vdev *vdev, enum vhca_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(vdev->counters, cpu)->values[counter]);
	return sum;
}

enum vhca_status vdev_counters_query(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_counters *set = vdev_table_find(&vdev->counter_sets, cmd->object);

	if (cmd->object != VHCA_PORT_COUNTERS && !set)
		return VHCA_BAD_OBJECT;
	for (u32 i = 0; i < VHCA_COUNTERS; i++)
		cmd->counters[i] = set ? atomic64_read(&set->values[i]) :
					 vdev_counters_sum(vdev, i);
	return VHCA_OK;
}

enum vhca_status vdev_counters_create(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_counters *set;
	enum vhca_status status;

	if (cmd->object == VHCA_PORT_COUNTERS)
		return VHCA_BAD_OBJECT;
	set = kzalloc(sizeof(*set), GFP_KERNEL);
	if (!set)
		return VHCA_NO_RESOURCES;

	set->object.number = cmd->object;
	status = vdev_table_add(&vdev->counter_sets, &set->object);
	if (status)
		kfree(set);
	return status;
}

enum vhca_status vdev_counters_destroy(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_counters *set = vdev_table_find(&vdev->counter_sets, cmd->object);

	if (!set)
		return VHCA_BAD_OBJECT;
	if (set->users)
		return VHCA_IN_USE;
	vdev_table_remove(&vdev->counter_sets, &set->object);
	kfree(set);
	return VHCA_OK;
}

void vdev_counters_switch(struct vdev_qp *qp, struct vdev_counters *set)
{
	if (set)
		set->users++;
	vdev_qp_lock(qp);
	swap(qp->counters, set);
	vdev_qp_unlock(qp);
	if (set)
		set->users--;
}

enum vhca_status vdev_counters_bind(struct vdev_qp *qp, struct vhca_command *cmd)
{
	struct vdev_counters *set = vdev_table_find(&qp->vdev->counter_sets, cmd->value);

	if (cmd->value != VHCA_PORT_COUNTERS && !set)
		return VHCA_BAD_PARAMETER;
	vdev_counters_switch(qp, set);
	return VHCA_OK;
}
