/* SPDX-License-Identifier: GPL-2.0 */
/* Writes to debugfs, and saying why one was refused: an errno alone would not. */

#ifndef _VHCA_HCA_INPUT_H
#define _VHCA_HCA_INPUT_H

#include <linux/fs.h>
#include <linux/mutex.h>

struct vhca_dev;

struct vhca_refusal {
	struct mutex mutex;	/* for the text */
	char text[256];
};

/* Takes the struct vhca_dev as its data. */
extern const struct file_operations *const vhca_refusal_fops;

/* Keeps the cause for the file "refusal", logs it, and returns @err. */
__printf(3, 4) int vhca_refuse(struct vhca_dev *dev, int err, const char *fmt, ...);

/* Hands @obey one line of printable ASCII, which it may change. Returns what write() does. */
ssize_t vhca_take_line(struct vhca_dev *dev, const char __user *buffer, size_t count,
		       int (*obey)(struct vhca_dev *dev, char *line, void *data), void *data);
/* Takes the next word off *@line; or NULL. */
char *vhca_next_word(char **line);
/* Decimal. @name is for the refusal. */
int vhca_parse_number(struct vhca_dev *dev, const char *name, const char *text, u32 least,
		      u32 greatest, u32 *number);

#endif
