/* SPDX-License-Identifier: GPL-2.0 */
/* A device's files in debugfs. A failure ends the program. */
#ifndef VHCA_TOOL_DEBUGFS_H
#define VHCA_TOOL_DEBUGFS_H

#include "base.h"

/* The directory of the device called @name. */
const char *debugfs_dir(const char *name);
/* All of a file, as one string. */
char *debugfs_read(const char *dir, const char *file);
/* In one write. */
void debugfs_write(const char *dir, const char *file, const char *line);
/* For a write to @file that has just failed: ends the program with the module's words. */
__noreturn void debugfs_die_of_refusal(const char *dir, const char *file);

#endif /* VHCA_TOOL_DEBUGFS_H */
