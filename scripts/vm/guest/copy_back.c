// SPDX-License-Identifier: GPL-2.0
/* Copying the overlay's changes to the host: files, links and directories, but no deletion. */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "files.h"

/* A list of struct start_time. The guest's caches can be as old as the last command's start. */
#define STARTS "starts"

struct start_time {
	struct timespec guest, host;
};

/* As in Documentation/vm.md */
static const char *const system_directories[] = {
	"/bin", "/boot", "/dev", "/etc", "/lib", "/lib32", "/lib64", "/libx32", "/proc", "/run",
	"/sbin", "/snap", "/sys", "/usr", "/var", NULL
};

/* An entry of the upper directory. */
struct entry {
	struct entry *parent;
	const char *name;
	struct stat status;
	struct record record;
	bool is_new;	/* a directory that may have been renamed, with older files in it */
	int upper;	/* opened once, since another process may delete the entry */
	int host;	/* of a directory, once it has been needed */
};

static const struct request *request;
static struct timespec started;
/* If other processes are running, a file that this command did not write is left to them. */
static bool is_alone;
static bool has_failed;

/* Opens a directory on the host, and makes it if need be. A link is not followed. */
static int open_on_host(struct entry *dir)
{
	int parent, flags = O_PATH | O_DIRECTORY | O_NOFOLLOW;

	if (dir->host >= 0)
		return dir->host;
	parent = open_on_host(dir->parent);
	if (parent < 0)
		return -1;
	dir->host = openat(parent, dir->name, flags);
	if (dir->host < 0 && errno == ENOENT &&
	    !mkdirat(parent, dir->name, (dir->status.st_mode & ACCESSPERMS) | 0700))
		dir->host = openat(parent, dir->name, flags);
	return dir->host;
}

static bool write_piece(const void *piece, size_t length, off_t at, void *fd)
{
	return lseek(*(int *)fd, at, SEEK_SET) == at && write_all(*(int *)fd, piece, length);
}

/* Closes @to. The host's user may be allowed to write a file, and not to set its mode or times. */
static bool copy_content(const struct entry *entry, int to)
{
	bool copied = file_read(entry->upper, write_piece, &to) &&
		      !ftruncate(to, entry->status.st_size);
	int error = errno;

	fchmod(to, entry->status.st_mode & ACCESSPERMS);
	futimens(to, (struct timespec[]) { entry->status.st_atim, entry->status.st_mtim });
	errno = error;
	return !close(to) && copied;
}

static bool create_copy(const struct entry *entry, int dir, const char *name)
{
	char target[PATH_MAX + 1] = {};
	int fd;

	if (S_ISLNK(entry->status.st_mode))
		return readlinkat(entry->upper, "", target, PATH_MAX) > 0 &&
		       !symlinkat(target, dir, name);
	fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
	return fd >= 0 && copy_content(entry, fd);
}

/*
 * A file is written in place if it can be, since the caller may have it open. One with more
 * names is replaced, as the overlay has done, so that its other names keep their content.
 */
static bool replace_on_host(const struct entry *entry, int dir, const struct stat *old)
{
	int fd = -1;

	if (S_ISREG(entry->status.st_mode) && S_ISREG(old->st_mode) && old->st_nlink == 1)
		fd = openat(dir, entry->name, O_WRONLY | O_TRUNC);
	if (fd >= 0)
		return copy_content(entry, fd);
	return !unlinkat(dir, entry->name, 0) && create_copy(entry, dir, entry->name);
}

static void keep_elsewhere(const struct entry *entry, const char *reason)
{
	const char *path = entry->record.path;
	char *copy;

	if (asprintf(&copy, LIVE "%s%s", request->unsaved, path) < 0)
		abort();
	if (make_directory(dirname(strdupa(copy))) && (!unlink(copy) || errno == ENOENT) &&
	    create_copy(entry, AT_FDCWD, copy)) {
		command_say("%s was not copied to the host (%s); it is kept as %s", path, reason,
			    copy + strlen(LIVE));
	} else {
		command_say("%s was not copied to the host (%s), and is lost: %m", path, reason);
		has_failed = true;
	}
	free(copy);
}

void files_note_start(struct timespec guest, struct timespec host)
{
	int fd = open(STARTS, O_WRONLY | O_APPEND | O_CREAT, 0600);

	write_all(fd, &(struct start_time) { guest, host }, sizeof(struct start_time));
	close(fd);
}

/* When, by the host's clock, the last command before @time started. */
static struct timespec start_before(struct timespec time)
{
	FILE *starts = fopen(STARTS, "r");
	struct timespec found = {};
	struct start_time start;

	while (starts && fread(&start, sizeof(start), 1, starts) && !is_before(time, start.guest))
		found = start.host;
	if (starts)
		fclose(starts);
	return found;
}

/* Whether the host's file has changed since the guest can have seen it. */
static bool host_has_changed(const struct entry *entry, const struct stat *host, bool has_record)
{
	struct timespec since = request->start.now, born;
	struct statx guest;

	if (has_record)
		return !is_same_time(host->st_ctim, entry->record.host_ctime);
	if (!statx(entry->upper, "", AT_EMPTY_PATH, STATX_BTIME, &guest) &&
	    (guest.stx_mask & STATX_BTIME)) {
		born = (struct timespec) { guest.stx_btime.tv_sec, guest.stx_btime.tv_nsec };
		if (is_before(born, started))
			since = start_before(born);
	}
	return !is_before(host->st_ctim, since);
}

static struct timespec host_ctime(const char *path)
{
	struct stat host;

	return lstat(IN(LIVE, path), &host) ? (struct timespec) {} : host.st_ctim;
}

/* Sets the record's is_on_host and host_ctime. */
static void copy_to_host(struct entry *entry, bool has_record)
{
	struct record *record = &entry->record;
	int dir = open_on_host(entry->parent);
	struct stat host = {};

	if (dir < 0) {
		record->is_on_host = false;
	} else if (fstatat(dir, entry->name, &host, AT_SYMLINK_NOFOLLOW)) {
		record->is_on_host = create_copy(entry, dir, entry->name);
	} else if (!host_has_changed(entry, &host, has_record)) {
		record->is_on_host = replace_on_host(entry, dir, &host);
	} else if (file_has_checksum(dir, entry->name, &host, record->checksum)) {
		record->is_on_host = true;
	} else {
		keep_elsewhere(entry, "the host has changed it meanwhile");
		record->is_on_host = false;
		/* No file has this time, so the host's keeps counting as changed. */
		record->host_ctime = (struct timespec) { .tv_nsec = 1 };
		return;
	}
	if (!record->is_on_host) {
		keep_elsewhere(entry, strerror(errno));
		has_failed = true;
	}
	fstatat(dir, entry->name, &host, AT_SYMLINK_NOFOLLOW);
	record->host_ctime = host.st_ctim;
}

static void visit_file(struct entry *entry, bool has_record)
{
	struct record *record = &entry->record;
	uint64_t old = record->checksum;
	struct timespec now;

	if (is_same_time(record->ctime, entry->status.st_ctim) &&
	    is_same_time(record->atime, entry->status.st_atim))
		return;
	entry->upper = file_open(entry->parent->upper, entry->name, &entry->status);
	if (entry->upper < 0)
		return;
	fstat(entry->upper, &entry->status);

	/* A change in this tick of the clock, or through a mapping, would leave these times. */
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	record->ctime = entry->status.st_ctim;
	record->atime = entry->status.st_atim;
	if (!is_before(record->ctime, now) || !is_before(record->atime, now) ||
	    file_is_being_written(record->path))
		record->ctime = (struct timespec) {};

	record->checksum = file_checksum(entry->upper, &entry->status);
	if (!has_record || record->checksum != old ||
	    !is_same_time(record->mtime, entry->status.st_mtim))
		copy_to_host(entry, has_record);
	record->mtime = entry->status.st_mtim;
	record_write(record);
	close(entry->upper);
}

static bool is_the_guests_own(const char *path)
{
	for (const char *const *own = system_directories; *own; own++)
		if (!strcmp(path, *own))
			return true;
	return !strcmp(path, request->cache);
}

static void visit_entries(struct entry *dir);

static void visit(struct entry *entry)
{
	struct record *record = &entry->record;
	mode_t mode = entry->status.st_mode;
	bool has_record, is_due;

	record->is_directory = S_ISDIR(mode);
	has_record = record_find(record);
	is_due = has_record || is_alone || entry->parent->is_new ||
		 !is_before(entry->status.st_ctim, started);

	if (S_ISDIR(mode)) {
		entry->is_new = !has_record && is_due;
		/* An empty directory that the host refuses, like a mount point, loses no data. */
		if (entry->is_new) {
			record->is_on_host = open_on_host(entry) >= 0;
			record_write(record);
		}
		visit_entries(entry);
	} else if (is_whiteout(&entry->status)) {
		if (is_same_time(record->ctime, entry->status.st_ctim))
			return;
		record->ctime = entry->status.st_ctim;
		record->checksum = 0;
		if (!has_record)
			record->host_ctime = host_ctime(record->path);
		record_write(record);
	} else if (is_due && (S_ISREG(mode) || S_ISLNK(mode))) {
		visit_file(entry, has_record);
	}
}

static void visit_entries(struct entry *dir)
{
	struct entry *entry = malloc(sizeof(*entry));
	struct dirent *found;
	size_t length;
	DIR *list;

	dir->upper = openat(dir->parent ? dir->parent->upper : AT_FDCWD, dir->name,
			    O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
	list = fdopendir(dir->upper);
	while (entry && list && (found = readdir(list))) {
		*entry = (struct entry) { .parent = dir, .name = found->d_name, .host = -1 };
		if (!strcmp(entry->name, ".") || !strcmp(entry->name, "..") ||
		    fstatat(dir->upper, entry->name, &entry->status, AT_SYMLINK_NOFOLLOW))
			continue;
		length = snprintf(entry->record.path, PATH_MAX, "%s/%s", dir->record.path,
				  entry->name);
		if (length + sizeof(UPPER) >= PATH_MAX) {
			command_say("a path is too long to copy to the host: %s", dir->record.path);
			has_failed = true;
		} else if (!is_the_guests_own(entry->record.path)) {
			visit(entry);
		}
		close(entry->host);
	}
	if (list)
		closedir(list);
	free(entry);
}

bool files_copy_back(const struct request *ending, struct timespec command_started)
{
	struct entry root = { .name = UPPER, .host = open(LIVE, O_PATH) };

	request = ending;
	started = command_started;
	is_alone = request->stop || !signal_session(0, 0);
	umask(0);
	mkdir(RECORDS, 0700);
	visit_entries(&root);
	umask(022);
	close(root.host);
	return !has_failed;
}
