// SPDX-License-Identifier: GPL-2.0

#include <linux/seq_file.h>

#include "cmd.h"
#include "port.h"

bool vhca_fault_fails_creation(struct vhca_dev *dev, enum vhca_quota_kind object)
{
	struct vhca_faults *faults = &dev->faults;
	unsigned long flags;
	bool fails = false;

	if (likely(!READ_ONCE(faults->fails_creations)))
		return false;

	spin_lock_irqsave(&faults->lock, flags);
	for (u32 i = 0; i < VHCA_MAX_FAULTS; i++)
		if (faults->slots[i].kind == VHCA_FAULT_CREATE && faults->slots[i].value == object)
			fails |= vhca_fault_fires(&faults->slots[i]);
	spin_unlock_irqrestore(&faults->lock, flags);
	return fails;
}

/* With its counts. */
static struct vhca_fault load(struct vhca_dev *dev, u32 slot)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_FAULT, .object = slot };
	struct vhca_fault fault;

	spin_lock_irq(&dev->faults.lock);
	fault = dev->faults.slots[slot];
	spin_unlock_irq(&dev->faults.lock);
	if (fault.kind && fault.kind != VHCA_FAULT_CREATE && !vhca_cmd(dev, &cmd)) {
		fault.seen = cmd.fault.seen;
		fault.fired = cmd.fault.fired;
	}
	return fault;
}

static int store(struct vhca_dev *dev, u32 slot, const struct vhca_fault *fault)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_SET_FAULT, .object = slot };
	struct vhca_faults *faults = &dev->faults;
	bool fails_creations = false;
	int err;

	if (fault->kind != VHCA_FAULT_CREATE)
		cmd.fault = *fault;
	err = vhca_cmd(dev, &cmd);
	if (err)
		return vhca_refuse(dev, err, "the device does not take that fault");

	faults->ids[slot] = fault->kind ? ++faults->last_id : 0;
	spin_lock_irq(&faults->lock);
	faults->slots[slot] = *fault;
	for (u32 i = 0; i < VHCA_MAX_FAULTS; i++)
		fails_creations |= faults->slots[i].kind == VHCA_FAULT_CREATE;
	spin_unlock_irq(&faults->lock);
	WRITE_ONCE(faults->fails_creations, fails_creations);
	return 0;
}

static bool is_lasting(const struct vhca_fault *fault)
{
	return fault->kind == VHCA_FAULT_PORT_DOWN || fault->kind == VHCA_FAULT_DEVICE_FATAL;
}

static bool strikes_at_once(const struct vhca_fault *fault)
{
	return fault->kind >= VHCA_FAULT_QP_FATAL && fault->kind <= VHCA_FAULT_CQ_ERROR &&
	       !fault->chance && !fault->nth;
}

/* A free one, or else that of the oldest fault that is over. Negative if there is neither. */
static int find_slot(struct vhca_dev *dev)
{
	const u32 *ids = dev->faults.ids;
	int found = -1;

	for (int slot = 0; slot < VHCA_MAX_FAULTS; slot++) {
		struct vhca_fault fault = load(dev, slot);
		bool is_over = strikes_at_once(&fault) ||
			       (fault.nth && fault.seen >= fault.nth && !is_lasting(&fault));

		if ((!ids[slot] || is_over) && (found < 0 || ids[slot] < ids[found]))
			found = slot;
	}
	return found;
}

static int add(struct vhca_dev *dev, const struct vhca_fault *fault)
{
	int slot = find_slot(dev);

	if (strikes_at_once(fault) && fault->qpn && !xa_load(&dev->qps, fault->qpn))
		return vhca_refuse(dev, -EINVAL, "there is no QP %u", fault->qpn);
	if (slot < 0)
		return vhca_refuse(dev, -ENOSPC, "there are %u faults already; clear some",
				   VHCA_MAX_FAULTS);
	return store(dev, slot, fault);
}

static int free_slot(struct vhca_dev *dev, u32 slot)
{
	return store(dev, slot, &(struct vhca_fault) {});
}

static int restore_port(struct vhca_dev *dev)
{
	int err = 0;

	for (u32 slot = 0; !err && slot < VHCA_MAX_FAULTS; slot++) {
		struct vhca_fault fault = load(dev, slot);

		if (fault.kind == VHCA_FAULT_PORT_DOWN && fault.fired)
			err = free_slot(dev, slot);
	}
	return err;
}

static int remove_faults(struct vhca_dev *dev, char *line)
{
	const char *word = vhca_next_word(&line);
	u32 id = 0;
	int err = word ? vhca_parse_number(dev, "clear", word, 1, U32_MAX, &id) : 0;
	bool found = !word;

	if (!err && vhca_next_word(&line))
		return vhca_refuse(dev, -EINVAL, "clear takes one id, or none for all");
	for (u32 slot = 0; !err && slot < VHCA_MAX_FAULTS; slot++) {
		if (!word || dev->faults.ids[slot] == id) {
			found = true;
			err = free_slot(dev, slot);
		}
	}
	return err || found ? err : vhca_refuse(dev, -EINVAL, "there is no fault %u", id);
}

static int obey(struct vhca_dev *dev, char *line, void *unused)
{
	const char *kind = vhca_next_word(&line);
	struct vhca_fault fault;

	if (!strcmp(kind, "clear"))
		return remove_faults(dev, line);
	return vhca_fault_parse(dev, kind, line, &fault) ?:
	       (fault.kind == VHCA_FAULT_PORT_UP ? restore_port(dev) : add(dev, &fault));
}

static ssize_t faults_write(struct file *file, const char __user *buffer, size_t count,
			    loff_t *position)
{
	struct vhca_dev *dev = file_inode(file)->i_private;
	ssize_t result;

	mutex_lock(&dev->faults.mutex);
	result = vhca_take_line(dev, buffer, count, obey, NULL);
	/* The event would do it too, but only after the writer has gone on. */
	vhca_port_follow_health(dev);
	mutex_unlock(&dev->faults.mutex);
	return result;
}

static int faults_show(struct seq_file *file, void *unused)
{
	struct vhca_dev *dev = file->private;

	mutex_lock(&dev->faults.mutex);
	for (u32 slot = 0; slot < VHCA_MAX_FAULTS; slot++) {
		struct vhca_fault fault = load(dev, slot);

		if (dev->faults.ids[slot])
			vhca_fault_print(file, dev->faults.ids[slot], &fault);
	}
	mutex_unlock(&dev->faults.mutex);
	return 0;
}

static int faults_open(struct inode *inode, struct file *file)
{
	return single_open(file, faults_show, inode->i_private);
}

const struct file_operations vhca_faults_fops = {
	.owner = THIS_MODULE,
	.open = faults_open,
	.read = seq_read,
	.write = faults_write,
	.llseek = seq_lseek,
	.release = single_release,
};
