/* SPDX-License-Identifier: GPL-2.0 */
/* What "up" has done, for "down" to undo. */
#ifndef VHCA_TOOL_JOURNAL_H
#define VHCA_TOOL_JOURNAL_H

#include <stdbool.h>

enum deed {
	DEED_MADE,
	DEED_RAISED,
};

/* Waits for any other vhca command that changes things, and keeps the next one waiting. */
void journal_open(void);

/*
 * An @object is a directory in sysfs. Entries go by its inode number, which is
 * not used again, so one never applies to a later object of the same name.
 */
void journal_add(enum deed deed, const char *object);
bool journal_has(enum deed deed, const char *object);
void journal_drop(enum deed deed, const char *object);

#endif /* VHCA_TOOL_JOURNAL_H */
