// SPDX-License-Identifier: GPL-2.0
/*
 * Letting the next command see the host's files as they are now. Besides the caches, entries of
 * the upper directory hide them. Those that hold nothing of the guest's own any more are removed.
 */

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "files.h"

/*
 * Whether the overlay shows the host's files in the directory of @path. It does not if a command
 * has deleted that directory and made it again, or has made it and is still using it.
 */
static bool directory_is_merged(const char *path)
{
	struct stat dir;

	return !stat(dirname(IN(OVERLAY, path)), &dir) && dir.st_nlink == 1;
}

/* A link that has taken the place of a directory can lead anywhere, to live files too. */
static bool directory_exists(const char *path)
{
	struct open_how how = { .flags = O_PATH | O_DIRECTORY, .resolve = RESOLVE_NO_SYMLINKS };
	int fd = syscall(SYS_openat2, AT_FDCWD, dirname(IN(UPPER, path)), &how, sizeof(how));

	close(fd);
	return fd >= 0;
}

/* Through the overlay, which may be using it. That leaves a whiteout if the host has the name. */
static bool uncover(const char *path)
{
	struct stat left;

	if (remove(IN(OVERLAY, path)))
		return false;
	if (!lstat(IN(UPPER, path), &left) && is_whiteout(&left))
		unlink(IN(UPPER, path));
	return true;
}

/* Returns whether the record is done with. */
static bool refresh(const struct record *record, bool is_alone)
{
	const char *path = record->path;
	struct stat guest, host = {};
	bool is_on_host = !lstat(IN(LIVE, path), &host);
	bool has_changed = !is_same_time(host.st_ctim, record->host_ctime);

	if (!directory_exists(path))
		return true;
	/* A file that was deleted in a directory that is not merged has left no whiteout. */
	if (lstat(IN(UPPER, path), &guest)) {
		if (is_on_host && (!has_changed || S_ISDIR(host.st_mode)))
			mknod(IN(UPPER, path), S_IFCHR, 0);
		return true;
	}
	if (is_whiteout(&guest))
		return has_changed && !unlink(IN(UPPER, path));
	if (S_ISDIR(guest.st_mode))
		return record->is_on_host && !S_ISDIR(host.st_mode) && uncover(path);

	/* A copy that the host has too is dropped to free its memory, if no process can notice. */
	if (!has_changed && !(is_alone && record->is_on_host))
		return false;
	return (!is_on_host || directory_is_merged(path)) && !file_is_being_written(path) &&
	       record_matches(record, &guest) && uncover(path);
}

static bool refresh_all(void)
{
	bool is_alone = !signal_session(0, 0), any = false;
	struct record record;
	glob_t names;

	if (glob(RECORDS "/*", GLOB_NOSORT, NULL, &names))
		return false;
	for (size_t i = 0; i < names.gl_pathc; i++)
		if (record_read(names.gl_pathv[i], &record) && refresh(&record, is_alone))
			any |= !unlink(names.gl_pathv[i]);
	globfree(&names);
	return any;
}

void files_refresh(void)
{
	/* A directory can be removed only after its entries. */
	do
		root_forget_names();
	while (refresh_all());
	write_file("/proc/sys/vm/drop_caches", "3");
}
