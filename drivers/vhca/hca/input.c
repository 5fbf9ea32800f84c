// SPDX-License-Identifier: GPL-2.0

#include <linux/ctype.h>
#include <linux/seq_file.h>

#include "hca.h"

#define MAX_LINE 255

int vhca_refuse(struct vhca_dev *dev, int err, const char *fmt, ...)
{
	struct vhca_refusal *refusal = &dev->refusal;
	va_list args;

	mutex_lock(&refusal->mutex);
	va_start(args, fmt);
	vsnprintf(refusal->text, sizeof(refusal->text), fmt, args);
	va_end(args);
	ibdev_info_ratelimited(&dev->ibdev, "refused: %s\n", refusal->text);
	mutex_unlock(&refusal->mutex);
	return err;
}

static int refusal_show(struct seq_file *file, void *unused)
{
	struct vhca_dev *dev = file->private;

	mutex_lock(&dev->refusal.mutex);
	seq_printf(file, "%s\n", dev->refusal.text);
	mutex_unlock(&dev->refusal.mutex);
	return 0;
}

DEFINE_SHOW_ATTRIBUTE(refusal);

const struct file_operations *const vhca_refusal_fops = &refusal_fops;

ssize_t vhca_take_line(struct vhca_dev *dev, const char __user *buffer, size_t count,
		       int (*obey)(struct vhca_dev *dev, char *line, void *data), void *data)
{
	char line[MAX_LINE + 1];
	size_t length = count;

	if (count > MAX_LINE)
		return vhca_refuse(dev, -EINVAL, "the line has more than %u bytes", MAX_LINE);
	if (copy_from_user(line, buffer, count))
		return -EFAULT;
	if (length && line[length - 1] == '\n')
		length--;
	line[length] = '\0';

	for (size_t i = 0; i < length; i++)
		if (!isascii(line[i]) || !isprint(line[i]))
			return vhca_refuse(dev, -EINVAL, "byte %zu of the line is 0x%02x, not text",
					   i + 1, (u8)line[i]);
	if (!*skip_spaces(line))
		return vhca_refuse(dev, -EINVAL, "the line is empty");
	return obey(dev, line, data) ?: (ssize_t)count;
}

char *vhca_next_word(char **line)
{
	if (*line)
		*line = skip_spaces(*line);
	return *line && **line ? strsep(line, " ") : NULL;
}

int vhca_parse_number(struct vhca_dev *dev, const char *name, const char *text, u32 least,
		      u32 greatest, u32 *number)
{
	if (isdigit(*text) && !kstrtou32(text, 10, number) && *number >= least &&
	    *number <= greatest)
		return 0;
	return vhca_refuse(dev, -EINVAL, "%s takes a number from %u to %u, not '%s'", name, least,
			   greatest, text);
}
