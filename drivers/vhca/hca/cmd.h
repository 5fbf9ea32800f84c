/* SPDX-License-Identifier: GPL-2.0 */
/* Talking to the device: commands and doorbells. */

#ifndef _VHCA_HCA_CMD_H
#define _VHCA_HCA_CMD_H

#include "hca.h"
#include "trace.h"

/* Sleeps, and turns the device's status into an errno. */
int vhca_cmd(struct vhca_dev *dev, struct vhca_command *cmd);
/* For commands with no more than an object to them. */
int vhca_cmd_on(struct vhca_dev *dev, enum vhca_opcode opcode, u32 object);

/* Doorbells are posted writes. A command waits for those before it, as a read would. */
static inline void vhca_flush_doorbells(struct vhca_dev *dev)
{
	vhca_cmd_on(dev, VHCA_CMD_QUERY_HEALTH, 0);
}

static inline void vhca_ring_doorbell(struct vhca_dev *dev, enum vhca_doorbell kind, u32 object,
				      u32 index)
{
	trace_vhca_doorbell(dev->ibdev.index, kind, object, index);
	dev->bus->ops->ring(dev->bus, kind, object, index);
}

#endif
