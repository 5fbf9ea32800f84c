/* SPDX-License-Identifier: GPL-2.0 */
/* The device's files in vhca/DEVICE/. */

#ifndef _VHCA_HCA_DEBUGFS_H
#define _VHCA_HCA_DEBUGFS_H

#include "hca.h"

void vhca_debugfs_init(void);
void vhca_debugfs_exit(void);

int vhca_debugfs_add(struct vhca_dev *dev);
void vhca_debugfs_remove(struct vhca_dev *dev);

#endif
