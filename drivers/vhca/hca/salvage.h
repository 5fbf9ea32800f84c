/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Standing in for a device that is lost. Consumers must still be able to drain and
 * destroy their objects, so the driver itself flushes all queues, again and again.
 */

#ifndef _VHCA_HCA_SALVAGE_H
#define _VHCA_HCA_SALVAGE_H

#include <linux/workqueue.h>

struct vhca_command;
struct vhca_dev;

struct vhca_salvage {
	struct mutex mutex;	/* keeps the QP that is being flushed in dev->qps */
	struct delayed_work work;
};

void vhca_salvage_init(struct vhca_dev *dev);
void vhca_salvage_start(struct vhca_dev *dev);
void vhca_salvage_stop(struct vhca_dev *dev);
/* The answer that a command gets in place of the device's. */
int vhca_salvage_command(struct vhca_command *cmd);

#endif
