// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying the device, and dispatching its commands and doorbells. */

#include "commands.h"

/* Leaves a driver some spare entries in a completion EQ of 65,536. */
#define MAX_CQ (65536 - 256)
/* Powers of two for users, and some more for the kernel. */
#define MAX_QP (131072 + 1024)
#define MAX_SRQ (32768 + 1024)
#define MAX_MR (1048576 + 65536)

/*
 * The wire is first. If another feature cannot attach to a new QP, that QP is destroyed, which
 * needs the wire's operations. Attaching those cannot fail.
 */
static const struct vdev_feature *const vdev_features[] = {
	&vdev_wire_feature,
	&vdev_fault_feature,
#ifdef CONFIG_VHCA_CHECK
	&vdev_check_feature,
#endif
	NULL
};

static enum vhca_status vdev_query_device(struct vdev *vdev, struct vhca_command *cmd)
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

static enum vhca_status vdev_query_clock(struct vdev *vdev, struct vhca_command *cmd)
{
	cmd->ticks = vdev_host_now() & VHCA_CLOCK_MASK;
	return VHCA_OK;
}

static enum vhca_status vdev_query_health(struct vdev *vdev, struct vhca_command *cmd)
{
	cmd->value = READ_ONCE(vdev->health);
	return VHCA_OK;
}

static enum vhca_status vdev_get_setting(struct vdev *vdev, struct vhca_command *cmd)
{
	if (cmd->object >= VHCA_SETTINGS)
		return VHCA_BAD_OBJECT;
	cmd->value = vdev_setting(vdev, cmd->object);
	return VHCA_OK;
}

static enum vhca_status vdev_set_setting(struct vdev *vdev, struct vhca_command *cmd)
{
	if (cmd->object >= VHCA_SETTINGS)
		return VHCA_BAD_OBJECT;
	if (cmd->value > vhca_setting_greatest(cmd->object))
		return VHCA_BAD_PARAMETER;
	if (cmd->object == VHCA_SET_FORCE_WIRE && !vdev_host_force_wire(vdev->host, cmd->value))
		return VHCA_IN_USE;
	atomic_set(&vdev->settings[cmd->object], cmd->value);
	vdev_cache_invalidate_all();
	return VHCA_OK;
}

static const struct vdev_handler vdev_commands[VHCA_CMD_OPCODES] = {
	[VHCA_CMD_QUERY_DEVICE].device = vdev_query_device,
	[VHCA_CMD_QUERY_CLOCK].device = vdev_query_clock,
	[VHCA_CMD_QUERY_COUNTERS].device = vdev_counters_query,
	[VHCA_CMD_CREATE_COUNTERS].device = vdev_counters_create,
	[VHCA_CMD_BIND_COUNTERS].qp = vdev_counters_bind,
	[VHCA_CMD_DESTROY_COUNTERS].device = vdev_counters_destroy,
	[VHCA_CMD_QUERY_HEALTH].device = vdev_query_health,
	[VHCA_CMD_GET_SETTING].device = vdev_get_setting,
	[VHCA_CMD_SET_SETTING].device = vdev_set_setting,
	[VHCA_CMD_SET_LINK].device = vdev_port_set_link,
	[VHCA_CMD_SET_MTU].device = vdev_port_set_mtu,
	[VHCA_CMD_ADD_GID].device = vdev_port_add_gid,
	[VHCA_CMD_DEL_GID].device = vdev_port_del_gid,
	[VHCA_CMD_CREATE_EQ].device = vdev_eq_create,
	[VHCA_CMD_INSPECT_EQ].eq = vdev_inspect_eq,
	[VHCA_CMD_DESTROY_EQ].eq = vdev_eq_destroy,
	[VHCA_CMD_CREATE_CQ].device = vdev_cq_create,
	[VHCA_CMD_MODERATE_CQ].cq = vdev_cq_moderate,
	[VHCA_CMD_TIMESTAMP_CQ].cq = vdev_cq_enable_timestamps,
	[VHCA_CMD_RESIZE_CQ].cq = vdev_cq_resize,
	[VHCA_CMD_INSPECT_CQ].cq = vdev_inspect_cq,
	[VHCA_CMD_DESTROY_CQ].cq = vdev_cq_destroy,
	[VHCA_CMD_CREATE_MR].device = vdev_mr_create,
	[VHCA_CMD_DESTROY_MR].device = vdev_mr_destroy,
	[VHCA_CMD_CREATE_SRQ].device = vdev_srq_create,
	[VHCA_CMD_RESIZE_SRQ].srq = vdev_srq_resize,
	[VHCA_CMD_ARM_SRQ].srq = vdev_srq_arm,
	[VHCA_CMD_QUERY_SRQ].srq = vdev_srq_query,
	[VHCA_CMD_DESTROY_SRQ].srq = vdev_srq_destroy,
	[VHCA_CMD_CREATE_QP].device = vdev_qp_create,
	[VHCA_CMD_MODIFY_QP].qp = vdev_qp_modify,
	[VHCA_CMD_QUERY_QP].qp = vdev_qp_query,
	[VHCA_CMD_INSPECT_QP].qp = vdev_inspect_qp,
	[VHCA_CMD_ATTACH_MCAST].qp = vdev_mcast_attach,
	[VHCA_CMD_DETACH_MCAST].qp = vdev_mcast_detach,
	[VHCA_CMD_QUERY_PAGE_FAULT].qp = vdev_paging_query,
	[VHCA_CMD_RESUME_QP].qp = vdev_paging_resume,
	[VHCA_CMD_DESTROY_QP].qp = vdev_qp_destroy,
};

static enum vhca_status vdev_dispatch(struct vdev *vdev, const struct vdev_handler *handler,
				      struct vhca_command *cmd)
{
	void *object;

	if (handler->qp) {
		object = vdev_table_find(&vdev->qps, cmd->object);
		return object ? handler->qp(object, cmd) : VHCA_BAD_OBJECT;
	}
	if (handler->cq) {
		object = vdev_table_find(&vdev->cqs, cmd->object);
		return object ? handler->cq(object, cmd) : VHCA_BAD_OBJECT;
	}
	if (handler->srq) {
		object = vdev_table_find(&vdev->srqs, cmd->object);
		return object ? handler->srq(object, cmd) : VHCA_BAD_OBJECT;
	}
	if (handler->eq) {
		object = vdev_table_find(&vdev->eqs, cmd->object);
		return object ? handler->eq(object, cmd) : VHCA_BAD_OBJECT;
	}
	return handler->device ? handler->device(vdev, cmd) : VHCA_BAD_OPCODE;
}

static enum vhca_status vdev_run_command(struct vdev *vdev, struct vhca_command *cmd)
{
	u16 opcode = cmd->opcode;
	enum vhca_status status;

	if (opcode >= VHCA_CMD_OPCODES)
		return VHCA_BAD_OPCODE;
	if (vdev_is_dead(vdev) && (opcode == VHCA_CMD_CREATE_CQ || opcode == VHCA_CMD_CREATE_MR ||
				   opcode == VHCA_CMD_CREATE_SRQ || opcode == VHCA_CMD_CREATE_QP))
		return VHCA_DEAD;

	status = vdev_dispatch(vdev, &vdev_commands[opcode], cmd);
	for (u32 i = 0; status == VHCA_BAD_OPCODE && vdev_features[i]; i++)
		status = vdev_dispatch(vdev, &vdev_features[i]->commands[opcode], cmd);
	return status;
}

void vdev_command(struct vdev *vdev, struct vhca_command *cmd)
{
	cmd->status = vdev_run_command(vdev, cmd);
}

void vdev_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 object, u32 index)
{
	switch (kind) {
	case VHCA_DB_SEND:
	case VHCA_DB_SEND_NOW:
	case VHCA_DB_RECV:
		vdev_engine_doorbell(vdev, kind, object, index);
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

void vdev_drain(struct vdev *vdev, u32 key)
{
	vdev_mr_drain(vdev, key);
}

void vdev_set_wired(struct vdev *vdev, bool wired)
{
	WRITE_ONCE(vdev->port.wired, wired);
	vdev_cache_invalidate_all();
}

static void vdev_free(struct vdev *vdev)
{
	for (u32 i = 0; vdev_features[i]; i++)
		if (vdev_features[i]->exit)
			vdev_features[i]->exit(vdev);
	free_percpu(vdev->counters);
	kvfree(vdev);
}

struct vdev *vdev_create(struct vdev_host *host, u32 vectors)
{
	struct vdev *vdev = kvzalloc(sizeof(*vdev), GFP_KERNEL);
	bool ready;

	if (!vdev)
		return NULL;

	vdev->host = host;
	vdev->vectors = vectors;
	vdev->features = vdev_features;
	vdev_table_init(&vdev->eqs, vectors, 0);
	vdev_table_init(&vdev->cqs, MAX_CQ, 0);
	vdev_table_init(&vdev->qps, MAX_QP, 0);
	vdev_table_init(&vdev->mrs, MAX_MR, VHCA_KEY_INDEX_SHIFT);
	vdev_table_init(&vdev->srqs, MAX_SRQ, 0);
	vdev_table_init(&vdev->counter_sets, MAX_QP, 0);
	xa_init_flags(&vdev->mcast_groups, XA_FLAGS_ALLOC);
	vdev_poller_init(vdev);
	vdev->counters = alloc_percpu(struct vdev_port_counters);
	ready = vdev->counters;
	for (u32 i = 0; ready && vdev_features[i]; i++)
		ready = vdev_features[i]->init(vdev);
	if (ready && vdev_port_register(vdev))
		return vdev;
	vdev_free(vdev);
	return NULL;
}

static void vdev_destroy_all(struct vdev *vdev, struct vdev_table *table, enum vhca_opcode opcode)
{
	struct vdev_object *object;
	unsigned long number;

	/* An MR cannot be destroyed before the MWs that are bound to it, so this may go twice. */
	while (table->count) {
		xa_for_each(&table->objects, number, object) {
			struct vhca_command cmd = { .opcode = opcode, .object = object->number };

			vdev_command(vdev, &cmd);
		}
	}
	xa_destroy(&table->objects);
}

void vdev_destroy(struct vdev *vdev)
{
	vdev_port_unregister(vdev);
	vdev_destroy_all(vdev, &vdev->qps, VHCA_CMD_DESTROY_QP);
	vdev_destroy_all(vdev, &vdev->counter_sets, VHCA_CMD_DESTROY_COUNTERS);
	vdev_destroy_all(vdev, &vdev->srqs, VHCA_CMD_DESTROY_SRQ);
	vdev_destroy_all(vdev, &vdev->mrs, VHCA_CMD_DESTROY_MR);
	vdev_destroy_all(vdev, &vdev->cqs, VHCA_CMD_DESTROY_CQ);
	vdev_destroy_all(vdev, &vdev->eqs, VHCA_CMD_DESTROY_EQ);
	vdev_poller_stop(vdev);
	xa_destroy(&vdev->mcast_groups);
	vdev_free(vdev);
}
