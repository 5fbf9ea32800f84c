// SPDX-License-Identifier: GPL-2.0
/* What "up" has done, for "down" to undo: an empty file for each action. */

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system.h"

#define JOURNAL "/run/vhca-up"

void journal_open(void)
{
	int fd;

	if (mkdir(JOURNAL, 0700) && errno != EEXIST)
		die("cannot create " JOURNAL ": %m");
	fd = open(JOURNAL, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || flock(fd, LOCK_EX))
		die("cannot lock " JOURNAL ": %m");
}

/* Returns the path of the entry, or NULL if @object does not exist. */
static const char *entry_of(enum journal_action action, const char *object)
{
	static const char * const names[] = {
		[JOURNAL_CREATED] = "made",
		[JOURNAL_BROUGHT_UP] = "raised",
	};
	struct stat status;

	if (stat(object, &status))
		return NULL;
	return format(JOURNAL "/%s-%ju", names[action], (uintmax_t)status.st_ino);
}

void journal_add(enum journal_action action, const char *object)
{
	const char *entry = entry_of(action, object);

	if (entry && mknod(entry, S_IFREG | 0600, 0) && errno != EEXIST)
		die("cannot create %s: %m", entry);
}

bool journal_has(enum journal_action action, const char *object)
{
	const char *entry = entry_of(action, object);

	return entry && exists(entry);
}

void journal_drop(enum journal_action action, const char *object)
{
	const char *entry = entry_of(action, object);

	if (entry && unlink(entry) && errno != ENOENT)
		die("cannot remove %s: %m", entry);
}
