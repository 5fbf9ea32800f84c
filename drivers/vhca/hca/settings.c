// SPDX-License-Identifier: GPL-2.0

#include <linux/debugfs.h>

#include "cmd.h"
#include "port.h"
#include "settings.h"

#define LIMIT(name) (VHCA_SETTINGS + VHCA_LIMIT_##name)

static const struct {
	const char *name;
	const char *help;
} descriptions[VHCA_SETTINGS + VHCA_LIMITS] = {
	[VHCA_SET_ARM_FIRES_ON_UNPOLLED] = {
		"arm_fires_on_unpolled", "an arm also fires for CQEs not yet polled" },
	[VHCA_SET_OVERRUN_IS_FATAL] = { "overrun_is_fatal", "an overrun kills the CQ and its QPs" },
	[VHCA_SET_USER_CQ_COUNT] = { "user_cq_count", "CQEs that a new user CQ's event waits for" },
	[VHCA_SET_USER_CQ_PERIOD_US] = { "user_cq_period_us", "the longest wait for them" },
	[VHCA_SET_LOSE_ACKS] = { "lose_acks", "replies still to be lost" },
	[VHCA_SET_FORCE_WIRE] = { "force_wire", "send packets even to peers on this machine" },
	[LIMIT(QP)] = { "max_qp", "QPs of all processes together" },
	[LIMIT(QP_WR)] = { "max_qp_wr", "requests in a queue or an SRQ" },
	[LIMIT(CQE)] = { "max_cqe", "entries in a CQ" },
	[LIMIT(SGE)] = { "max_sge", "scatter/gather entries in a request" },
	[LIMIT(INLINE)] = { "max_inline", "bytes of inline data" },
	[LIMIT(RD_ATOM)] = { "max_rd_atom", "reads and atomics under way on a QP" },
	[LIMIT(MTU)] = { "max_mtu", "bytes in a packet; a power of two" },
};

static int setting_get(const struct vhca_setting_file *file, u64 *value)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_GET_SETTING, .object = file->number };
	int err;

	if (file->number >= VHCA_SETTINGS) {
		*value = vhca_limit(file->dev, file->number - VHCA_SETTINGS);
		return 0;
	}
	err = vhca_cmd(file->dev, &cmd);
	*value = cmd.value;
	return err;
}

static struct vhca_limit_range range_of(const struct vhca_setting_file *file)
{
	if (file->number >= VHCA_SETTINGS)
		return file->dev->limits.range[file->number - VHCA_SETTINGS];
	return (struct vhca_limit_range) { 0, vhca_setting_greatest(file->number) };
}

static int set_mtu(struct vhca_dev *dev, u32 bytes)
{
	if (!is_power_of_2(bytes))
		return vhca_refuse(dev, -EINVAL, "max_mtu takes a power of two, not %u", bytes);
	if (bytes == vhca_limit(dev, VHCA_LIMIT_MTU))
		return 0;
	return vhca_port_limit_mtu(dev, bytes);
}

static int obey(struct vhca_dev *dev, char *line, void *data)
{
	struct vhca_setting_file *file = data;
	struct vhca_command cmd = { .opcode = VHCA_CMD_SET_SETTING, .object = file->number };
	struct vhca_limit_range range = range_of(file);
	int err;

	if (kstrtou32(line, 0, &cmd.value) || cmd.value < range.least || cmd.value > range.greatest)
		return vhca_refuse(dev, -EINVAL, "%s takes a number from %u to %u, not '%s'",
				   descriptions[file->number].name, range.least, range.greatest,
				   line);
	if (file->number == LIMIT(MTU))
		return set_mtu(dev, cmd.value);
	if (file->number >= VHCA_SETTINGS)
		return vhca_limit_set(dev, file->number - VHCA_SETTINGS, cmd.value);
	err = vhca_cmd(dev, &cmd);
	if (err == -EBUSY)
		return vhca_refuse(dev, err, "RoCE's UDP port is taken, perhaps by rdma_rxe");
	return err;
}

static ssize_t setting_write(struct file *file, const char __user *buffer, size_t count,
			     loff_t *position)
{
	struct vhca_setting_file *setting = file_inode(file)->i_private;

	return vhca_take_line(setting->dev, buffer, count, obey, setting);
}

static int setting_show(struct seq_file *file, void *unused)
{
	u64 value;
	int err = setting_get(file->private, &value);

	if (!err)
		seq_printf(file, "%llu\n", value);
	return err;
}

static int setting_open(struct inode *inode, struct file *file)
{
	return single_open(file, setting_show, inode->i_private);
}

static const struct file_operations setting_fops = {
	.owner = THIS_MODULE,
	.open = setting_open,
	.read = seq_read,
	.write = setting_write,
	.llseek = seq_lseek,
	.release = single_release,
};

/* A line for each: name, value, least, greatest, default, and what it means. */
static int list_show(struct seq_file *list, void *unused)
{
	struct vhca_settings *settings = list->private;

	for (unsigned int i = 0; i < ARRAY_SIZE(descriptions); i++) {
		struct vhca_setting_file *file = &settings->files[i];
		bool is_limit = i >= VHCA_SETTINGS;
		struct vhca_limit_range range = range_of(file);
		u64 value;
		int err = setting_get(file, &value);

		if (err)
			return err;
		seq_printf(list, "%s %llu %u %u %u %s\n", descriptions[i].name, value, range.least,
			   range.greatest, is_limit ? range.greatest : 0, descriptions[i].help);
	}
	return 0;
}

DEFINE_SHOW_ATTRIBUTE(list);

void vhca_settings_publish(struct vhca_dev *dev, struct vhca_settings *settings, struct dentry *dir)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(descriptions); i++) {
		settings->files[i] = (struct vhca_setting_file) { dev, i };
		debugfs_create_file(descriptions[i].name, 0600, dir, &settings->files[i],
				    &setting_fops);
	}
	debugfs_create_file("settings", 0400, dir, settings, &list_fops);
}
