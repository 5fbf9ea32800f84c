// SPDX-License-Identifier: GPL-2.0
/* The file "faults". Each line is a fault: KIND [KEY=VALUE...]. */

#include <linux/ctype.h>

#include "debugfs.h"

#define DEFAULT_DELAY_US 1000
/* Parsed like a kind of fault, but only ends the port-down faults. */
#define VHCA_FAULT_PORT_UP (VHCA_FAULT_CREATE + 1)

enum fault_key {
	KEY_PERCENT,
	KEY_NTH,
	KEY_SEED,
	KEY_QP,
	KEY_US,
	KEY_STATUS,
	KEY_OBJECT,
	KEYS
};

#define TRIGGERS (BIT(KEY_PERCENT) | BIT(KEY_NTH) | BIT(KEY_SEED))
#define USUAL (TRIGGERS | BIT(KEY_QP))

static const char *const keys[KEYS] = { "percent", "nth", "seed", "qp", "us", "status", "object" };

static const struct kind {
	const char *name;
	u32 takes;	/* a bit for each enum fault_key */
	u32 needs;
} kinds[] = {
	[VHCA_FAULT_DROP] = { "drop", USUAL },
	[VHCA_FAULT_DUPLICATE] = { "duplicate", USUAL },
	[VHCA_FAULT_DELAY] = { "delay", USUAL | BIT(KEY_US) },
	[VHCA_FAULT_REORDER] = { "reorder", USUAL },
	[VHCA_FAULT_FAIL] = { "fail", USUAL | BIT(KEY_STATUS), BIT(KEY_STATUS) },
	[VHCA_FAULT_QP_FATAL] = { "qp-fatal", USUAL },
	[VHCA_FAULT_CQ_OVERRUN] = { "cq-overrun", USUAL },
	[VHCA_FAULT_CQ_ERROR] = { "cq-error", USUAL },
	[VHCA_FAULT_PORT_DOWN] = { "port-down", USUAL },
	[VHCA_FAULT_DEVICE_FATAL] = { "device-fatal", USUAL },
	[VHCA_FAULT_CREATE] = { "create", TRIGGERS | BIT(KEY_OBJECT), BIT(KEY_OBJECT) },
	[VHCA_FAULT_PORT_UP] = { "port-up" },
};

static const char *const statuses[] = {
	[VHCA_CQE_LOC_LEN_ERR] = "loc-len-err",
	[VHCA_CQE_LOC_QP_OP_ERR] = "loc-qp-op-err",
	[VHCA_CQE_LOC_PROT_ERR] = "loc-prot-err",
	[VHCA_CQE_WR_FLUSH_ERR] = "wr-flush-err",
	[VHCA_CQE_KEY_ERR] = "mw-bind-err",
	[VHCA_CQE_BAD_RESP_ERR] = "bad-resp-err",
	[VHCA_CQE_LOC_ACCESS_ERR] = "loc-access-err",
	[VHCA_CQE_REM_INV_REQ_ERR] = "rem-inv-req-err",
	[VHCA_CQE_REM_ACCESS_ERR] = "rem-access-err",
	[VHCA_CQE_REM_OP_ERR] = "rem-op-err",
	[VHCA_CQE_RETRY_EXC_ERR] = "retry-exc-err",
	[VHCA_CQE_RNR_RETRY_EXC_ERR] = "rnr-retry-exc-err",
};

static const char *const objects[VHCA_QUOTAS] = {
	[VHCA_QUOTA_PD] = "pd", [VHCA_QUOTA_KEY] = "mr", [VHCA_QUOTA_AH] = "ah",
	[VHCA_QUOTA_CQ] = "cq", [VHCA_QUOTA_QP] = "qp", [VHCA_QUOTA_SRQ] = "srq",
};

static int vhca_faults_parse_choice(struct vhca_dev *dev, enum fault_key key, const char *text,
				    const char *const *names, u32 count, u32 *choice)
{
	char list[208];
	int length = 0;

	for (*choice = 0; *choice < count; ++*choice) {
		if (!names[*choice])
			continue;
		if (!strcmp(names[*choice], text))
			return 0;
		length += scnprintf(list + length, sizeof(list) - length, " %s", names[*choice]);
	}
	return vhca_text_error(dev, -EINVAL, "%s is not '%.24s' but one of:%s", keys[key], text,
			       list);
}

static int vhca_faults_parse_percent(struct vhca_dev *dev, const char *text, u32 *chance)
{
	const char *c = text;
	u32 value = 0;

	for (; isdigit(*c) && value <= VHCA_CERTAIN; c++)
		value = value * 10 + (*c - '0') * 100;
	if (*c == '.' && isdigit(c[1])) {
		c++;
		for (u32 worth = 10; worth && isdigit(*c); worth /= 10)
			value += (*c++ - '0') * worth;
	}
	*chance = value;
	if (!*c && value && value <= VHCA_CERTAIN)
		return 0;
	return vhca_text_error(dev, -EINVAL, "percent takes a number from 0.01 to 100, not '%s'",
			       text);
}

static int vhca_faults_parse_value(struct vhca_dev *dev, enum fault_key key, const char *text,
				   struct vhca_fault *fault)
{
	const char *name = keys[key];

	switch (key) {
	case KEY_PERCENT:
		return vhca_faults_parse_percent(dev, text, &fault->chance);
	case KEY_NTH:
		return vhca_text_number(dev, name, text, 1, U32_MAX, &fault->nth);
	case KEY_SEED:
		return vhca_text_number(dev, name, text, 0, U32_MAX, &fault->seed);
	case KEY_QP:
		return vhca_text_number(dev, name, text, 1, VHCA_MULTICAST_QPN - 1, &fault->qpn);
	case KEY_US:
		return vhca_text_number(dev, name, text, 1, VHCA_MAX_DELAY_US, &fault->value);
	case KEY_STATUS:
		return vhca_faults_parse_choice(dev, key, text, statuses, ARRAY_SIZE(statuses),
						&fault->value);
	default:
		return vhca_faults_parse_choice(dev, key, text, objects, ARRAY_SIZE(objects),
						&fault->value);
	}
}

static int vhca_faults_parse_word(struct vhca_dev *dev, char *word, struct vhca_fault *fault,
				  u32 *given)
{
	const char *name = strsep(&word, "=");
	int key = match_string(keys, KEYS, name);

	if (key < 0 || !(kinds[fault->kind].takes & BIT(key)))
		return vhca_text_error(dev, -EINVAL, "%s takes no '%s'", kinds[fault->kind].name,
				       name);
	if (!word)
		return vhca_text_error(dev, -EINVAL, "%s needs a value, as in %s=...", name, name);
	if (*given & BIT(key))
		return vhca_text_error(dev, -EINVAL, "%s is given twice", name);
	*given |= BIT(key);
	return vhca_faults_parse_value(dev, key, word, fault);
}

static int vhca_faults_validate(struct vhca_dev *dev, const struct vhca_fault *fault, u32 given)
{
	const struct kind *kind = &kinds[fault->kind];

	if (kind->needs & ~given)
		return vhca_text_error(dev, -EINVAL, "%s needs %s=", kind->name,
				       keys[__ffs(kind->needs)]);
	if (fault->chance && fault->nth)
		return vhca_text_error(dev, -EINVAL, "a fault takes percent or nth, not both");
	if (fault->qpn == VHCA_GSI_QPN && fault->kind > VHCA_FAULT_REORDER)
		return vhca_text_error(dev, -EINVAL,
				       "QP 1 is the connection manager's, and takes only packet faults");
	if (fault->qpn && fault->kind >= VHCA_FAULT_PORT_DOWN && !fault->chance && !fault->nth)
		return vhca_text_error(dev, -EINVAL, "%s takes qp only with percent or nth",
				       kind->name);
	return 0;
}

static int vhca_faults_parse_fault(struct vhca_dev *dev, const char *kind, char *line,
				   struct vhca_fault *fault)
{
	u32 given = 0;
	char *word;
	int err = 0;

	*fault = (struct vhca_fault) { .seed = get_random_u32() };
	for (u32 i = VHCA_FAULT_NONE + 1; i < ARRAY_SIZE(kinds); i++)
		if (!strcmp(kinds[i].name, kind))
			fault->kind = i;
	if (!fault->kind)
		return vhca_text_error(dev, -EINVAL, "there is no kind of fault called '%s'", kind);
	if (fault->kind == VHCA_FAULT_DELAY)
		fault->value = DEFAULT_DELAY_US;

	while (!err && (word = vhca_text_next_word(&line)))
		err = vhca_faults_parse_word(dev, word, fault, &given);
	return err ?: vhca_faults_validate(dev, fault, given);
}

static int vhca_faults_device_error(struct vhca_dev *dev, int err)
{
	return err ? vhca_text_error(dev, err, "the device does not take that fault") : 0;
}

static int vhca_faults_parse_clear(struct vhca_dev *dev, char *line)
{
	const char *word = vhca_text_next_word(&line);
	u32 id = 0;
	int err = word ? vhca_text_number(dev, "clear", word, 1, U32_MAX, &id) : 0;

	if (err)
		return err;
	if (vhca_text_next_word(&line))
		return vhca_text_error(dev, -EINVAL, "clear takes one id, or none for all");
	err = vhca_fault_clear(dev, id);
	if (err == -ENOENT)
		return vhca_text_error(dev, -EINVAL, "there is no fault %u", id);
	return vhca_faults_device_error(dev, err);
}

static int vhca_faults_parse(struct vhca_dev *dev, char *line, void *unused)
{
	const char *kind = vhca_text_next_word(&line);
	struct vhca_fault fault;
	int err;

	if (!strcmp(kind, "clear"))
		return vhca_faults_parse_clear(dev, line);
	err = vhca_faults_parse_fault(dev, kind, line, &fault);
	if (err)
		return err;

	err = fault.kind == VHCA_FAULT_PORT_UP ? vhca_fault_restore_port(dev) :
						 vhca_fault_add(dev, &fault);
	if (err == -ENOENT)
		return vhca_text_error(dev, -EINVAL, "there is no QP %u", fault.qpn);
	if (err == -ENOSPC)
		return vhca_text_error(dev, err, "there are %u faults already; clear some",
				       VHCA_MAX_FAULTS);
	return vhca_faults_device_error(dev, err);
}

static void vhca_faults_print(struct seq_file *file, u32 id, const struct vhca_fault *fault)
{
	seq_printf(file, "fault id=%u kind=%s", id, kinds[fault->kind].name);
	if (fault->kind == VHCA_FAULT_DELAY)
		seq_printf(file, " us=%u", fault->value);
	else if (fault->kind == VHCA_FAULT_FAIL)
		seq_printf(file, " status=%s", statuses[fault->value]);
	else if (fault->kind == VHCA_FAULT_CREATE)
		seq_printf(file, " object=%s", objects[fault->value]);

	if (fault->chance % 100)
		seq_printf(file, " percent=%u.%02u", fault->chance / 100, fault->chance % 100);
	else if (fault->chance)
		seq_printf(file, " percent=%u", fault->chance / 100);
	if (fault->chance)
		seq_printf(file, " seed=%u", fault->seed);
	if (fault->nth)
		seq_printf(file, " nth=%u", fault->nth);
	if (fault->qpn)
		seq_printf(file, " qp=%u", fault->qpn);
	seq_printf(file, " seen=%llu fired=%llu\n", fault->seen, fault->fired);
}

static ssize_t vhca_faults_write(struct file *file, const char __user *buffer, size_t count,
				 loff_t *position)
{
	struct vhca_dev *dev = file_inode(file)->i_private;
	ssize_t result;

	mutex_lock(&dev->faults.mutex);
	result = vhca_text_write(dev, buffer, count, vhca_faults_parse, NULL);
	/* The device's event would update the port too, but only after the write has returned. */
	vhca_port_follow_health(dev);
	mutex_unlock(&dev->faults.mutex);
	return result;
}

static int vhca_faults_show(struct seq_file *file, void *unused)
{
	struct vhca_dev *dev = file->private;

	mutex_lock(&dev->faults.mutex);
	for (u32 slot = 0; slot < VHCA_MAX_FAULTS; slot++) {
		struct vhca_fault fault = vhca_fault_query(dev, slot);

		if (dev->faults.ids[slot])
			vhca_faults_print(file, dev->faults.ids[slot], &fault);
	}
	mutex_unlock(&dev->faults.mutex);
	return 0;
}

static int vhca_faults_open(struct inode *inode, struct file *file)
{
	return single_open(file, vhca_faults_show, inode->i_private);
}

const struct file_operations vhca_faults_fops = {
	.owner = THIS_MODULE,
	.open = vhca_faults_open,
	.read = seq_read,
	.write = vhca_faults_write,
	.llseek = seq_lseek,
	.release = single_release,
};
