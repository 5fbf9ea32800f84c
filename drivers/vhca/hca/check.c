// SPDX-License-Identifier: GPL-2.0

#include <linux/sched/signal.h>

#include "cmd.h"
#include "finding.h"

#define NO_TRAP U64_MAX
/* These come to light some time after the mistake, perhaps in a call that is not to blame. */
#define LATE_KINDS (BIT(VHCA_FOUND_CHANGED) | BIT(VHCA_FOUND_STRANDED))

/* A reader goes through the table in passes, and each pass ends with a read of nothing. */
struct vhca_check_reader {
	bool started;
	u32 next;
	u64 lost;	/* this and the counts are as last told */
	u64 counts[VHCA_FINDING_TABLE];
	char text[4096];
};

static u64 count_trapped(struct vhca_dev *dev)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_COUNT_FINDINGS,
		.totals = { .pid = task_tgid_nr(current), .kinds = READ_ONCE(dev->check.traps) },
	};

	return !cmd.totals.kinds || vhca_cmd(dev, &cmd) ? NO_TRAP : cmd.totals.count;
}

u64 vhca_trap_set(struct vhca_dev *dev)
{
	return unlikely(READ_ONCE(dev->check.traps)) ? count_trapped(dev) : NO_TRAP;
}

void vhca_trap_spring(struct vhca_dev *dev, u64 before)
{
	u64 after = unlikely(before != NO_TRAP) ? count_trapped(dev) : NO_TRAP;

	/* gdb would take one of the kernel's for a breakpoint, and step back a byte. */
	if (after != NO_TRAP && after > before)
		send_sig(SIGTRAP, current, 0);
}

static int parse_traps(struct vhca_dev *dev, char *names, u32 *traps)
{
	while (names) {
		const char *name = strsep(&names, ",");
		int kind = vhca_finding_kind(name);

		if (kind < 0)
			return vhca_refuse(dev, -EINVAL, "there is no finding '%s'", name);
		*traps |= BIT(kind);
	}
	return 0;
}

static int begin(struct vhca_dev *dev, char *line)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_START_CHECK };
	struct vhca_check *check = &dev->check;
	u32 traps = 0;
	char *word;
	int err = 0;

	while (!err && (word = vhca_next_word(&line))) {
		if (str_has_prefix(word, "seed="))
			err = vhca_parse_number(dev, "seed", word + 5, 0, U32_MAX, &cmd.value);
		else if (str_has_prefix(word, "trap="))
			err = parse_traps(dev, word + 5, &traps);
		else
			err = vhca_refuse(dev, -EINVAL, "start takes seed= and trap=, not '%s'",
					  word);
	}
	if (err)
		return err;
	if (check->running)
		return vhca_refuse(dev, -EBUSY, "the check has started already");
	err = vhca_cmd(dev, &cmd);
	if (err)
		return vhca_refuse(dev, err, "the device has no memory for a check");

	memset(check->reader, 0, sizeof(*check->reader));
	check->reader->started = true;
	WRITE_ONCE(check->running, true);
	WRITE_ONCE(check->traps, traps & ~LATE_KINDS);
	return 0;
}

static int stop(struct vhca_dev *dev)
{
	WRITE_ONCE(dev->check.traps, 0);
	WRITE_ONCE(dev->check.running, false);
	dev->check.reader->next = 0;
	return vhca_cmd_on(dev, VHCA_CMD_STOP_CHECK, 0);
}

static int obey(struct vhca_dev *dev, char *line, void *unused)
{
	const char *verb = vhca_next_word(&line);

	if (!strcmp(verb, "start"))
		return begin(dev, line);
	if (strcmp(verb, "stop"))
		return vhca_refuse(dev, -EINVAL, "a check can start or stop, not '%s'", verb);
	if (vhca_next_word(&line))
		return vhca_refuse(dev, -EINVAL, "stop takes no argument");
	if (!dev->check.running)
		return vhca_refuse(dev, -EINVAL, "no check has started");
	return stop(dev);
}

static ssize_t check_write(struct file *file, const char __user *buffer, size_t count,
			   loff_t *position)
{
	struct vhca_dev *dev = file->private_data;
	ssize_t result;

	mutex_lock(&dev->check.mutex);
	result = vhca_take_line(dev, buffer, count, obey, NULL);
	mutex_unlock(&dev->check.mutex);
	return result;
}

/* Fills @out with as much of the rest of the pass as fits. */
static int gather_news(struct vhca_dev *dev, struct vhca_check_reader *reader, struct seq_buf *out)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_COUNT_FINDINGS };
	int err = vhca_cmd(dev, &cmd);
	u32 findings = min_t(u32, cmd.totals.findings, VHCA_FINDING_TABLE);

	if (!err && !reader->next && cmd.totals.lost != reader->lost) {
		reader->lost = cmd.totals.lost;
		seq_buf_printf(out, "lost count=%llu\n", reader->lost);
	}
	while (!err && reader->next < findings && seq_buf_buffer_left(out) >= VHCA_FINDING_LINE) {
		u32 id = reader->next++;

		cmd = (struct vhca_command) { .opcode = VHCA_CMD_READ_FINDING, .object = id };
		err = vhca_cmd(dev, &cmd);
		if (!err && cmd.finding.count != reader->counts[id]) {
			reader->counts[id] = cmd.finding.count;
			vhca_finding_print(out, id, &cmd.finding);
		}
	}
	if (!seq_buf_used(out))
		reader->next = 0;
	return err;
}

static ssize_t check_read(struct file *file, char __user *buffer, size_t count, loff_t *position)
{
	struct vhca_dev *dev = file->private_data;
	struct vhca_check_reader *reader = dev->check.reader;
	struct seq_buf out;
	ssize_t result;

	if (count < 2 * VHCA_FINDING_LINE)
		return -EINVAL;

	mutex_lock(&dev->check.mutex);
	seq_buf_init(&out, reader->text, min(count, sizeof(reader->text)));
	result = reader->started ? gather_news(dev, reader, &out) : 0;
	if (!result && copy_to_user(buffer, reader->text, seq_buf_used(&out)))
		result = -EFAULT;
	mutex_unlock(&dev->check.mutex);
	return result ?: seq_buf_used(&out);
}

static int check_open(struct inode *inode, struct file *file)
{
	struct vhca_check_reader *reader = kvzalloc(sizeof(*reader), GFP_KERNEL);
	struct vhca_dev *dev = inode->i_private;
	bool busy;

	if (!reader)
		return -ENOMEM;

	mutex_lock(&dev->check.mutex);
	busy = dev->check.reader;
	if (!busy)
		dev->check.reader = reader;
	mutex_unlock(&dev->check.mutex);
	if (busy) {
		kvfree(reader);
		return vhca_refuse(dev, -EBUSY, "another check has the device");
	}

	get_device(&dev->ibdev.dev);
	file->private_data = dev;
	return stream_open(inode, file);
}

static int check_release(struct inode *inode, struct file *file)
{
	struct vhca_dev *dev = file->private_data;
	struct vhca_check *check = &dev->check;

	mutex_lock(&check->mutex);
	if (check->running && !check->gone)
		stop(dev);
	kvfree(check->reader);
	check->reader = NULL;
	mutex_unlock(&check->mutex);
	put_device(&dev->ibdev.dev);
	return 0;
}

const struct file_operations vhca_check_fops = {
	.owner = THIS_MODULE,
	.open = check_open,
	.read = check_read,
	.write = check_write,
	.release = check_release,
};

void vhca_check_abandon(struct vhca_dev *dev)
{
	mutex_lock(&dev->check.mutex);
	dev->check.gone = true;
	mutex_unlock(&dev->check.mutex);
}
