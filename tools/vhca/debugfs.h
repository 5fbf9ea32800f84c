/* SPDX-License-Identifier: GPL-2.0 */
/* A device's files in debugfs. A failure ends the program. */
#ifndef VHCA_TOOL_DEBUGFS_H
#define VHCA_TOOL_DEBUGFS_H

/* The directory of the device called @name. */
const char *debugfs_dir(const char *name);
/* All of a file, as one string. */
char *debugfs_read(const char *dir, const char *file);

#endif /* VHCA_TOOL_DEBUGFS_H */
