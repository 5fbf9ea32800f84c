/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The driver's part in a check. One lasts no longer than the file "check" is
 * open, so the device recovers however its user ends.
 */

#ifndef _VHCA_HCA_CHECK_H
#define _VHCA_HCA_CHECK_H

#include <linux/fs.h>
#include <linux/mutex.h>

struct vhca_dev;

struct vhca_check {
	bool running;		/* these two are read without the mutex */
	u32 traps;		/* a bit for each enum vhca_finding_kind */

	struct mutex mutex;	/* for all of it; outside cmd_mutex */
	bool gone;		/* the device, which an open file can outlive */
	struct vhca_check_reader *reader;	/* while the file is open */
};

/* Takes the struct vhca_dev as its data. */
extern const struct file_operations vhca_check_fops;

/* After the file has been removed. */
void vhca_check_abandon(struct vhca_dev *dev);

/* Around a process's call: it gets a SIGTRAP if that call led to a finding that is trapped. */
u64 vhca_trap_set(struct vhca_dev *dev);
void vhca_trap_spring(struct vhca_dev *dev, u64 before);

#endif
