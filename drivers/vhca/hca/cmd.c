// SPDX-License-Identifier: GPL-2.0
/* Commands: the driver fills in a struct vhca_command, and sleeps until the device answers. */

#include <linux/sched/mm.h>

#include "hca.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static int vhca_cmd_errno(enum vhca_status status)
{
	switch (status) {
	case VHCA_OK:
		return 0;
	case VHCA_BAD_OPCODE:
		return -EOPNOTSUPP;
	case VHCA_BAD_OBJECT:
	case VHCA_BAD_PARAMETER:
	case VHCA_BAD_STATE:
		return -EINVAL;
	case VHCA_IN_USE:
		return -EBUSY;
	case VHCA_NO_RESOURCES:
		return -ENOMEM;
	case VHCA_DEAD:
		break;
	}
	return -EIO;
}

/* Returns the device's status as an errno, or @if_lost if the bus has lost the device. */
static int vhca_cmd_exec(struct vhca_dev *dev, struct vhca_command *cmd, int if_lost)
{
	unsigned int flags;
	int err;

	mutex_lock(&dev->cmd_mutex);
	/* Reclaim must not wait for storage on this device, whose recovery needs commands. */
	flags = memalloc_noio_save();
	err = dev->bus->ops->exec(dev->bus, cmd);
	memalloc_noio_restore(flags);
	mutex_unlock(&dev->cmd_mutex);
	return err ? if_lost : vhca_cmd_errno(cmd->status);
}

int vhca_cmd(struct vhca_dev *dev, struct vhca_command *cmd)
{
	return vhca_cmd_exec(dev, cmd, -EIO);
}
EXPORT_SYMBOL_IF_KUNIT(vhca_cmd);

/* For the steps of a teardown, which must go on without a device: then @cmd stays as it is. */
int vhca_cmd_unless_lost(struct vhca_dev *dev, struct vhca_command *cmd)
{
	return vhca_cmd_exec(dev, cmd, 0);
}

/* A device that is lost uses no object any more, so destroying one succeeds. */
int vhca_cmd_destroy(struct vhca_dev *dev, enum vhca_opcode opcode, u32 object)
{
	struct vhca_command cmd = { .opcode = opcode, .object = object };

	return vhca_cmd_unless_lost(dev, &cmd);
}

/* Doorbells are posted writes. Any command waits for those before it, as a PCI read would. */
void vhca_cmd_flush_doorbells(struct vhca_dev *dev)
{
	vhca_cmd(dev, &(struct vhca_command) { .opcode = VHCA_CMD_QUERY_HEALTH });
}
