// SPDX-License-Identifier: GPL-2.0
/*
 * A file for each setting of the device and each limit of the driver, and "settings", their list.
 */

#include "debugfs.h"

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

static int vhca_settings_get(const struct vhca_setting_file *file, u64 *value)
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

static struct vhca_limit_range vhca_settings_range(const struct vhca_setting_file *file)
{
	if (file->number >= VHCA_SETTINGS)
		return file->dev->limits.range[file->number - VHCA_SETTINGS];
	return (struct vhca_limit_range) { 0, vhca_setting_greatest(file->number) };
}

static int vhca_settings_set_mtu(struct vhca_dev *dev, u32 bytes)
{
	int err;

	if (!is_power_of_2(bytes))
		return vhca_text_error(dev, -EINVAL, "max_mtu takes a power of two, not %u", bytes);
	if (bytes == vhca_limit(dev, VHCA_LIMIT_MTU))
		return 0;

	err = vhca_port_limit_mtu(dev, bytes);
	if (err == -ENODEV)
		return vhca_text_error(dev, err, "the device's netdev has been deleted");
	if (err == -EMSGSIZE)
		return vhca_text_error(dev, -EINVAL,
				       "first lower the MTU of the device's netdev to %u",
				       2 * bytes);
	return err ? vhca_text_error(dev, err, "the netdev does not take another MTU") : 0;
}

static int vhca_settings_parse(struct vhca_dev *dev, char *line, void *data)
{
	struct vhca_setting_file *file = data;
	struct vhca_command cmd = { .opcode = VHCA_CMD_SET_SETTING, .object = file->number };
	struct vhca_limit_range range = vhca_settings_range(file);
	int err;

	if (kstrtou32(line, 0, &cmd.value) || cmd.value < range.least || cmd.value > range.greatest)
		return vhca_text_error(dev, -EINVAL, "%s takes a number from %u to %u, not '%s'",
				       descriptions[file->number].name, range.least, range.greatest,
				       line);
	if (file->number == LIMIT(MTU))
		return vhca_settings_set_mtu(dev, cmd.value);
	if (file->number >= VHCA_SETTINGS)
		return vhca_limit_set(dev, file->number - VHCA_SETTINGS, cmd.value);
	err = vhca_cmd(dev, &cmd);
	if (err == -EBUSY)
		return vhca_text_error(dev, err, "RoCE's UDP port is taken, perhaps by rdma_rxe");
	return err;
}

static ssize_t vhca_settings_write(struct file *file, const char __user *buffer, size_t count,
				   loff_t *position)
{
	struct vhca_setting_file *setting = file_inode(file)->i_private;

	return vhca_text_write(setting->dev, buffer, count, vhca_settings_parse, setting);
}

static int vhca_settings_show(struct seq_file *file, void *unused)
{
	u64 value;
	int err = vhca_settings_get(file->private, &value);

	if (!err)
		seq_printf(file, "%llu\n", value);
	return err;
}

static int vhca_settings_open(struct inode *inode, struct file *file)
{
	return single_open(file, vhca_settings_show, inode->i_private);
}

static const struct file_operations vhca_settings_fops = {
	.owner = THIS_MODULE,
	.open = vhca_settings_open,
	.read = seq_read,
	.write = vhca_settings_write,
	.llseek = seq_lseek,
	.release = single_release,
};

/* A line for each setting: its name, value, least and greatest value, default, and meaning. */
static int vhca_settings_list_show(struct seq_file *list, void *unused)
{
	struct vhca_dev *dev = list->private;

	for (unsigned int i = 0; i < ARRAY_SIZE(descriptions); i++) {
		struct vhca_setting_file *file = &dev->debugfs.settings[i];
		bool is_limit = i >= VHCA_SETTINGS;
		struct vhca_limit_range range = vhca_settings_range(file);
		u64 value;
		int err = vhca_settings_get(file, &value);

		if (err)
			return err;
		seq_printf(list, "%s %llu %u %u %u %s\n", descriptions[i].name, value, range.least,
			   range.greatest, is_limit ? range.greatest : 0, descriptions[i].help);
	}
	return 0;
}

DEFINE_SHOW_ATTRIBUTE(vhca_settings_list);

void vhca_settings_add_files(struct vhca_dev *dev)
{
	struct vhca_debugfs *debugfs = &dev->debugfs;

	for (unsigned int i = 0; i < ARRAY_SIZE(descriptions); i++) {
		debugfs->settings[i] = (struct vhca_setting_file) { dev, i };
		debugfs_create_file(descriptions[i].name, 0600, debugfs->dir, &debugfs->settings[i],
				    &vhca_settings_fops);
	}
	debugfs_create_file("settings", 0400, debugfs->dir, dev, &vhca_settings_list_fops);
}
