// SPDX-License-Identifier: GPL-2.0
/* The device's front: its life, its commands and its doorbells. */

#include "adapter.h"
#include "check/check.h"
#include "cq.h"
#include "eq.h"
#include "group.h"
#include "inspect.h"
#include "mr.h"
#include "qp.h"

/* Leaves a driver some spare entries in a completion EQ of 65,536. */
#define MAX_CQ (65536 - 256)
/* Round numbers, and some for the kernel. */
#define MAX_QP (131072 + 1024)
#define MAX_SRQ (32768 + 1024)
#define MAX_MR (1048576 + 65536)

static enum vhca_status query_device(struct vdev *vdev, struct vhca_command *cmd)
{
	cmd->caps = (struct vhca_caps) {
		.vectors = vdev->vectors,
		.max_cq = vdev->cqs.limit,
		.max_qp = vdev->qps.limit,
		.max_mr = vdev->mrs.limit,
		.max_srq = vdev->srqs.limit,
	};
	return VHCA_OK;
}

static enum vhca_status query_counters(struct vdev *vdev, struct vhca_command *cmd)
{
	for (u32 i = 0; i < VHCA_COUNTERS; i++)
		cmd->counters[i] = vdev_host_counter(vdev->host, i);
	return VHCA_OK;
}

static enum vhca_status get_setting(struct vdev *vdev, struct vhca_command *cmd)
{
	if (cmd->object >= VHCA_SETTINGS)
		return VHCA_BAD_OBJECT;
	cmd->value = vdev_setting(vdev, cmd->object);
	return VHCA_OK;
}

static enum vhca_status set_setting(struct vdev *vdev, struct vhca_command *cmd)
{
	if (cmd->object >= VHCA_SETTINGS)
		return VHCA_BAD_OBJECT;
	if (cmd->value > vhca_setting_greatest(cmd->object))
		return VHCA_BAD_PARAMETER;
	if (cmd->object == VHCA_SET_FORCE_WIRE && !vdev_host_force_wire(vdev->host, cmd->value))
		return VHCA_IN_USE;
	atomic_set(&vdev->settings[cmd->object], cmd->value);
	vdev_void_memos();
	return VHCA_OK;
}

static enum vhca_status (*const commands[VHCA_CMD_OPCODES])(struct vdev *vdev,
							    struct vhca_command *cmd) = {
	[VHCA_CMD_QUERY_DEVICE] = query_device,
	[VHCA_CMD_QUERY_COUNTERS] = query_counters,
	[VHCA_CMD_GET_SETTING] = get_setting,
	[VHCA_CMD_SET_SETTING] = set_setting,
	[VHCA_CMD_SET_LINK] = vdev_port_set_link,
	[VHCA_CMD_SET_MTU] = vdev_port_set_mtu,
	[VHCA_CMD_ADD_GID] = vdev_port_add_gid,
	[VHCA_CMD_DEL_GID] = vdev_port_del_gid,
	[VHCA_CMD_CREATE_EQ] = vdev_eq_create,
	[VHCA_CMD_DESTROY_EQ] = vdev_eq_destroy,
	[VHCA_CMD_CREATE_CQ] = vdev_cq_create,
	[VHCA_CMD_MODERATE_CQ] = vdev_cq_moderate,
	[VHCA_CMD_RESIZE_CQ] = vdev_cq_resize,
	[VHCA_CMD_DESTROY_CQ] = vdev_cq_destroy,
	[VHCA_CMD_CREATE_MR] = vdev_mr_create,
	[VHCA_CMD_DESTROY_MR] = vdev_mr_destroy,
	[VHCA_CMD_CREATE_SRQ] = vdev_srq_create,
	[VHCA_CMD_RESIZE_SRQ] = vdev_srq_resize,
	[VHCA_CMD_ARM_SRQ] = vdev_srq_arm,
	[VHCA_CMD_QUERY_SRQ] = vdev_srq_query,
	[VHCA_CMD_DESTROY_SRQ] = vdev_srq_destroy,
	[VHCA_CMD_CREATE_QP] = vdev_qp_create,
	[VHCA_CMD_MODIFY_QP] = vdev_qp_modify,
	[VHCA_CMD_QUERY_QP] = vdev_qp_query,
	[VHCA_CMD_ATTACH_MCAST] = vdev_group_join,
	[VHCA_CMD_DETACH_MCAST] = vdev_group_leave,
	[VHCA_CMD_DESTROY_QP] = vdev_qp_destroy,
	[VHCA_CMD_INSPECT_QP] = vdev_inspect_qp,
	[VHCA_CMD_INSPECT_CQ] = vdev_inspect_cq,
	[VHCA_CMD_INSPECT_EQ] = vdev_inspect_eq,
	[VHCA_CMD_START_CHECK] = vdev_check_start,
	[VHCA_CMD_STOP_CHECK] = vdev_check_stop,
	[VHCA_CMD_COUNT_FINDINGS] = vdev_check_tally,
	[VHCA_CMD_READ_FINDING] = vdev_check_read,
	[VHCA_CMD_BEFORE_ARM] = vdev_check_before_arm,
	[VHCA_CMD_DESTROY_AH] = vdev_check_ah_going,
	[VHCA_CMD_SET_FAULT] = vdev_fault_set,
	[VHCA_CMD_QUERY_FAULT] = vdev_fault_query,
	[VHCA_CMD_QUERY_HEALTH] = vdev_fault_health,
};

static bool needs_life(enum vhca_opcode opcode)
{
	return opcode == VHCA_CMD_CREATE_CQ || opcode == VHCA_CMD_CREATE_MR ||
	       opcode == VHCA_CMD_CREATE_SRQ || opcode == VHCA_CMD_CREATE_QP;
}

void vdev_command(struct vdev *vdev, struct vhca_command *cmd)
{
	if (cmd->opcode >= VHCA_CMD_OPCODES)
		cmd->status = VHCA_BAD_OPCODE;
	else if (vdev_faults_killed(&vdev->faults) && needs_life(cmd->opcode))
		cmd->status = VHCA_DEAD;
	else
		cmd->status = commands[cmd->opcode](vdev, cmd);
}

void vdev_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 object, u32 index)
{
	switch (kind) {
	case VHCA_DB_SEND:
	case VHCA_DB_SEND_NOW:
	case VHCA_DB_RECV:
		vdev_qp_doorbell(vdev, kind, object, index);
		break;
	case VHCA_DB_ARM_NEXT:
	case VHCA_DB_ARM_SOLICITED:
		vdev_cq_doorbell(vdev, kind, object, index);
		break;
	case VHCA_DB_EQ_UPDATE:
	case VHCA_DB_EQ_ARM:
		vdev_eq_doorbell(vdev, kind, object, index);
		break;
	}
}

struct vdev *vdev_create(struct vdev_host *host, u32 vectors)
{
	struct vdev *vdev = kzalloc(sizeof(*vdev), GFP_KERNEL);

	if (!vdev)
		return NULL;

	vdev->host = host;
	vdev->vectors = vectors;
	vdev_table_init(&vdev->eqs, vectors);
	vdev_table_init(&vdev->cqs, MAX_CQ);
	vdev_table_init(&vdev->qps, MAX_QP);
	vdev_table_init(&vdev->mrs, MAX_MR);
	vdev_table_init(&vdev->srqs, MAX_SRQ);
	xa_init_flags(&vdev->groups, XA_FLAGS_ALLOC);
	vdev_sweep_init(&vdev->sweep);
	spin_lock_init(&vdev->faults.lock);
	if (!vdev_port_plug(&vdev->port)) {
		kfree(vdev);
		return NULL;
	}
	return vdev;
}

static void destroy_all(struct vdev *vdev, struct vdev_table *table, enum vhca_opcode opcode)
{
	struct vdev_object *object;
	unsigned long number;

	/* A region with a window stays for a second round. */
	while (table->count) {
		xa_for_each(&table->objects, number, object) {
			struct vhca_command cmd = { .opcode = opcode, .object = object->name };

			vdev_command(vdev, &cmd);
		}
	}
	xa_destroy(&table->objects);
}

void vdev_destroy(struct vdev *vdev)
{
	vdev_port_unplug(&vdev->port);
	destroy_all(vdev, &vdev->qps, VHCA_CMD_DESTROY_QP);
	destroy_all(vdev, &vdev->srqs, VHCA_CMD_DESTROY_SRQ);
	destroy_all(vdev, &vdev->mrs, VHCA_CMD_DESTROY_MR);
	destroy_all(vdev, &vdev->cqs, VHCA_CMD_DESTROY_CQ);
	destroy_all(vdev, &vdev->eqs, VHCA_CMD_DESTROY_EQ);
	vdev_sweep_stop(&vdev->sweep);
	vdev_check_free(vdev);
	xa_destroy(&vdev->groups);
	kfree(vdev);
}
