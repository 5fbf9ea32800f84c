/* SPDX-License-Identifier: GPL-2.0 */
/* The debugfs file "status": a line for each QP, CQ and EQ. */

#ifndef _VHCA_HCA_STATUS_H
#define _VHCA_HCA_STATUS_H

#include <linux/fs.h>

/* Its inode's private data is the struct vhca_dev. */
extern const char *const vhca_waits[VHCA_WAITS];
extern const struct file_operations vhca_status_fops;

#endif
