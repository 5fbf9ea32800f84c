// SPDX-License-Identifier: GPL-2.0

#include <linux/debugfs.h>

#include "cmd.h"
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
	[LIMIT(QP)] = { "max_qp", "QPs of all processes together" },
	[LIMIT(QP_WR)] = { "max_qp_wr", "requests in a queue or an SRQ" },
	[LIMIT(CQE)] = { "max_cqe", "entries in a CQ" },
	[LIMIT(SGE)] = { "max_sge", "scatter/gather entries in a request" },
	[LIMIT(INLINE)] = { "max_inline", "bytes of inline data" },
	[LIMIT(RD_ATOM)] = { "max_rd_atom", "reads and atomics under way on a QP" },
};

static int setting_get(void *data, u64 *value)
{
	struct vhca_setting_file *file = data;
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

static int setting_set(void *data, u64 value)
{
	struct vhca_setting_file *file = data;
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_SET_SETTING,
		.object = file->number,
		.value = value,
	};

	if (value > U32_MAX)
		return -EINVAL;
	if (file->number >= VHCA_SETTINGS)
		return vhca_limit_set(file->dev, file->number - VHCA_SETTINGS, value);
	return vhca_cmd(file->dev, &cmd);
}

DEFINE_DEBUGFS_ATTRIBUTE(setting_fops, setting_get, setting_set, "%llu\n");

/* A line for each: name, value, least, greatest, default, and what it means. */
static int list_show(struct seq_file *list, void *unused)
{
	struct vhca_settings *settings = list->private;

	for (unsigned int i = 0; i < ARRAY_SIZE(descriptions); i++) {
		struct vhca_setting_file *file = &settings->files[i];
		bool is_limit = i >= VHCA_SETTINGS;
		struct vhca_limit_range range = {};
		u64 value;
		int err = setting_get(file, &value);

		if (err)
			return err;
		if (is_limit)
			range = file->dev->limits.range[i - VHCA_SETTINGS];
		else
			range.greatest = vhca_setting_greatest(i);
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
		debugfs_create_file_unsafe(descriptions[i].name, 0600, dir, &settings->files[i],
					   &setting_fops);
	}
	debugfs_create_file("settings", 0400, dir, settings, &list_fops);
}
