// SPDX-License-Identifier: GPL-2.0

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base.h"
#include "journal.h"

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

/* NULL if there is no such object. */
static const char *entry_of(enum deed deed, const char *object)
{
	static const char * const names[] = { [DEED_MADE] = "made", [DEED_RAISED] = "raised" };
	struct stat status;

	if (stat(object, &status))
		return NULL;
	return format(JOURNAL "/%s-%ju", names[deed], (uintmax_t)status.st_ino);
}

void journal_add(enum deed deed, const char *object)
{
	const char *entry = entry_of(deed, object);

	if (entry && mknod(entry, S_IFREG | 0600, 0) && errno != EEXIST)
		die("cannot create %s: %m", entry);
}

bool journal_has(enum deed deed, const char *object)
{
	const char *entry = entry_of(deed, object);

	return entry && exists(entry);
}

void journal_drop(enum deed deed, const char *object)
{
	const char *entry = entry_of(deed, object);

	if (entry && unlink(entry) && errno != ENOENT)
		die("cannot remove %s: %m", entry);
}
