/* SPDX-License-Identifier: GPL-2.0 */
/* The file "faults". The device has them all, but for those that fail creations. */

#ifndef _VHCA_HCA_FAULT_H
#define _VHCA_HCA_FAULT_H

#include <linux/fs.h>
#include <linux/mutex.h>
#include <vhca/fault.h>

#include "quota.h"

/* Kinds beyond the device's. The value of the first is an enum vhca_quota_kind. */
#define VHCA_FAULT_CREATE VHCA_FAULT_KINDS
#define VHCA_FAULT_PORT_UP (VHCA_FAULT_KINDS + 1)

struct seq_file;
struct vhca_dev;

struct vhca_faults {
	struct mutex mutex;	/* for changing any of it; outside port_mutex */
	u32 last_id;
	u32 ids[VHCA_MAX_FAULTS];	/* 0 for a free slot */

	bool fails_creations;	/* a hint */
	spinlock_t lock;	/* irqsave, for the slots */
	struct vhca_fault slots[VHCA_MAX_FAULTS];
};

/* Takes the struct vhca_dev as its data. */
extern const struct file_operations vhca_faults_fops;

/* Any context. Counts a creation, and says whether it is to fail. */
bool vhca_fault_fails_creation(struct vhca_dev *dev, enum vhca_quota_kind object);

/* The words of a fault, from its @kind on. */
int vhca_fault_parse(struct vhca_dev *dev, const char *kind, char *line, struct vhca_fault *fault);
void vhca_fault_print(struct seq_file *file, u32 id, const struct vhca_fault *fault);

#endif
