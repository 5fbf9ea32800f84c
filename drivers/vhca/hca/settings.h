/* SPDX-License-Identifier: GPL-2.0 */
/* The device's settings and the driver's limits, as files in debugfs. */

#ifndef _VHCA_HCA_SETTINGS_H
#define _VHCA_HCA_SETTINGS_H

#include "hca.h"

struct vhca_settings {
	struct vhca_setting_file {
		struct vhca_dev *dev;
		unsigned int number;	/* a setting's, or beyond those a limit's */
	} files[VHCA_SETTINGS + VHCA_LIMITS];
};

/* A file for each, and "settings", which lists them. @settings must outlive @dir. */
void vhca_settings_publish(struct vhca_dev *dev, struct vhca_settings *settings,
			   struct dentry *dir);

#endif
