// SPDX-License-Identifier: GPL-2.0

#include <linux/sched/mm.h>

#include "cmd.h"

static int status_to_errno(enum vhca_status status)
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

int vhca_cmd(struct vhca_dev *dev, struct vhca_command *cmd)
{
	unsigned int flags;
	int err;

	mutex_lock(&dev->cmd_mutex);
	/* Reclaim must not wait for storage on this device, whose recovery needs commands. */
	flags = memalloc_noio_save();
	err = dev->bus->ops->exec(dev->bus, cmd);
	memalloc_noio_restore(flags);
	mutex_unlock(&dev->cmd_mutex);
	return err ? vhca_salvage_command(cmd) : status_to_errno(cmd->status);
}
EXPORT_SYMBOL_IF_KUNIT(vhca_cmd);

int vhca_cmd_on(struct vhca_dev *dev, enum vhca_opcode opcode, u32 object)
{
	return vhca_cmd(dev, &(struct vhca_command) { .opcode = opcode, .object = object });
}
