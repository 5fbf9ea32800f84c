// SPDX-License-Identifier: GPL-2.0

#include <linux/debugfs.h>

#include "debugfs.h"
#include "settings.h"
#include "status.h"

struct vhca_debugfs {
	struct dentry *dir;
	struct vhca_settings settings;
};

static struct dentry *root;

/* A directory keeps its name if its device is renamed, so the name may be taken. */
static struct dentry *create_dir(struct ib_device *ibdev)
{
	struct dentry *taken = debugfs_lookup(dev_name(&ibdev->dev), root);
	char name[IB_DEVICE_NAME_MAX + 16];

	if (IS_ERR_OR_NULL(taken))
		return debugfs_create_dir(dev_name(&ibdev->dev), root);

	dput(taken);
	snprintf(name, sizeof(name), "%s.%u", dev_name(&ibdev->dev), ibdev->index);
	return debugfs_create_dir(name, root);
}

int vhca_debugfs_add(struct vhca_dev *dev)
{
	struct vhca_debugfs *debugfs = kzalloc(sizeof(*debugfs), GFP_KERNEL);

	if (!debugfs)
		return -ENOMEM;

	mutex_init(&dev->refusal.mutex);
	mutex_init(&dev->check.mutex);
	mutex_init(&dev->faults.mutex);
	spin_lock_init(&dev->faults.lock);

	debugfs->dir = create_dir(&dev->ibdev);
	debugfs_create_u32("index", 0400, debugfs->dir, &dev->ibdev.index);
	debugfs_create_file("status", 0400, debugfs->dir, dev, &vhca_status_fops);
	debugfs_create_file("refusal", 0400, debugfs->dir, dev, vhca_refusal_fops);
	debugfs_create_file("check", 0600, debugfs->dir, dev, &vhca_check_fops);
	debugfs_create_file("faults", 0600, debugfs->dir, dev, &vhca_faults_fops);
	vhca_settings_publish(dev, &debugfs->settings, debugfs->dir);
	dev->debugfs = debugfs;
	return 0;
}

void vhca_debugfs_remove(struct vhca_dev *dev)
{
	if (!dev->debugfs)
		return;
	debugfs_remove(dev->debugfs->dir);
	vhca_check_abandon(dev);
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
