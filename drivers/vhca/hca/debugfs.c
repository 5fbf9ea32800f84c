// SPDX-License-Identifier: GPL-2.0

#include <linux/debugfs.h>

#include "cmd.h"
#include "debugfs.h"

struct vhca_debugfs {
	struct dentry *dir;
	struct setting_file {
		struct vhca_dev *dev;
		enum vhca_setting setting;
	} files[VHCA_SETTINGS];
};

static const char *const names[VHCA_SETTINGS] = {
	[VHCA_SET_ARM_FIRES_ON_UNPOLLED] = "arm_fires_on_unpolled",
	[VHCA_SET_OVERRUN_IS_FATAL] = "overrun_is_fatal",
	[VHCA_SET_USER_CQ_COUNT] = "user_cq_count",
	[VHCA_SET_USER_CQ_PERIOD_US] = "user_cq_period_us",
	[VHCA_SET_LOSE_ACKS] = "lose_acks",
};

static struct dentry *root;

static int setting_get(void *data, u64 *value)
{
	struct setting_file *file = data;
	struct vhca_command cmd = { .opcode = VHCA_CMD_GET_SETTING, .object = file->setting };
	int err = vhca_cmd(file->dev, &cmd);

	*value = cmd.value;
	return err;
}

static int setting_set(void *data, u64 value)
{
	struct setting_file *file = data;
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_SET_SETTING,
		.object = file->setting,
		.value = value,
	};

	return value > U32_MAX ? -EINVAL : vhca_cmd(file->dev, &cmd);
}

DEFINE_DEBUGFS_ATTRIBUTE(setting_fops, setting_get, setting_set, "%llu\n");

int vhca_debugfs_add(struct vhca_dev *dev)
{
	struct vhca_debugfs *debugfs = kzalloc(sizeof(*debugfs), GFP_KERNEL);

	if (!debugfs)
		return -ENOMEM;

	debugfs->dir = debugfs_create_dir(dev_name(&dev->ibdev.dev), root);
	for (int i = 0; i < VHCA_SETTINGS; i++) {
		debugfs->files[i] = (struct setting_file) { dev, i };
		debugfs_create_file_unsafe(names[i], 0600, debugfs->dir, &debugfs->files[i],
					   &setting_fops);
	}
	dev->debugfs = debugfs;
	return 0;
}

void vhca_debugfs_remove(struct vhca_dev *dev)
{
	if (dev->debugfs)
		debugfs_remove(dev->debugfs->dir);
	kfree(dev->debugfs);
}

void vhca_debugfs_init(void)
{
	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
}

void vhca_debugfs_exit(void)
{
	debugfs_remove(root);
}
