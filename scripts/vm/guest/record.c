// SPDX-License-Identifier: GPL-2.0
/* Records of the files that have been copied back, and telling whether a file has changed since. */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "files.h"

/* Each is a file in RECORDS, named by a checksum of its path. */
static char *record_name(const char *path, char *name)
{
	sprintf(name, RECORDS "/%016lx", checksum(path, strlen(path), 0));
	return name;
}

bool record_read(const char *name, struct record *record)
{
	int fd = open(name, O_RDONLY);
	bool found = fd >= 0 && read(fd, record, sizeof(*record)) > 0;

	close(fd);
	return found;
}

bool record_find(struct record *record)
{
	struct record found;
	char name[32];

	if (!record_read(record_name(record->path, name), &found) ||
	    strcmp(found.path, record->path) || found.is_directory != record->is_directory)
		return false;
	*record = found;
	return true;
}

void record_write(const struct record *record)
{
	char name[32];
	int fd = creat(record_name(record->path, name), 0600);

	write_all(fd, record, strchr(record->path, '\0') + 1 - (char *)record);
	close(fd);
}

bool file_read(int fd, bool (*action)(const void *, size_t, off_t, void *), void *data)
{
	static char piece[1 << 18];
	ssize_t length;
	off_t at = 0;

	while ((at = lseek(fd, at, SEEK_DATA)) >= 0) {
		length = pread(fd, piece, sizeof(piece), at);
		if (length <= 0)
			return !length;
		if (!action(piece, length, at, data))
			return false;
		at += length;
	}
	return errno == ENXIO;
}

static bool add_to_checksum(const void *piece, size_t length, off_t at, void *sum)
{
	*(uint64_t *)sum += checksum(piece, length, at);
	return true;
}

int file_open(int dir, const char *name, const struct stat *status)
{
	int access = S_ISREG(status->st_mode) ? O_RDONLY | O_NOATIME : O_PATH;
	int fd = openat(dir, name, access | O_NOFOLLOW);
	struct stat opened;

	if (!fstat(fd, &opened) && !((opened.st_mode ^ status->st_mode) & S_IFMT))
		return fd;
	close(fd);
	return -1;
}

uint64_t file_checksum(int fd, const struct stat *status)
{
	uint64_t sum = status->st_size << 16 | (status->st_mode & (S_IFMT | ACCESSPERMS));
	char target[PATH_MAX];
	ssize_t length;

	if (S_ISREG(status->st_mode)) {
		file_read(fd, add_to_checksum, &sum);
		return sum;
	}
	length = readlinkat(fd, "", target, sizeof(target));
	return length > 0 ? sum + checksum(target, length, 0) : sum;
}

bool file_has_checksum(int dir, const char *name, const struct stat *status, uint64_t sum)
{
	int fd = file_open(dir, name, status);
	bool same = fd >= 0 && file_checksum(fd, status) == sum;

	close(fd);
	return same;
}

/* The kernel refuses a lease on a file that is open or mapped for writing. */
bool file_is_being_written(const char *path)
{
	int fd = open(IN(UPPER, path), O_RDONLY | O_NOATIME | O_NOFOLLOW | O_NONBLOCK);
	bool refused;

	/* This comes if the lease is broken, and is ignored by default. */
	fcntl(fd, F_SETSIG, SIGURG);
	refused = fd >= 0 && fcntl(fd, F_SETLEASE, F_RDLCK);
	close(fd);
	return refused;
}

/* A store through a mapping need not change ctime, but mmap() changes atime. */
bool record_matches(const struct record *record, const struct stat *guest)
{
	if (is_same_time(record->ctime, guest->st_ctim) &&
	    is_same_time(record->atime, guest->st_atim))
		return true;
	return file_has_checksum(AT_FDCWD, IN(UPPER, record->path), guest, record->checksum);
}
