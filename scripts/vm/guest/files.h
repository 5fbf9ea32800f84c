/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Files outside the live directories. What commands write there lands in the overlay's upper
 * directory. copy_back.c copies it to the host when a command ends, and leaves a record of each
 * entry that it has handled. In a VM that is kept, refresh.c uses the records before a command
 * starts, to uncover the host's files again.
 */
#ifndef FILES_H
#define FILES_H

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "guest.h"

#define RECORDS "records"

struct record {
	uint64_t checksum;		/* of the guest's file */
	struct timespec ctime, atime;	/* likewise; 0 if it could still change without these */
	struct timespec mtime;		/* of the guest's file */
	struct timespec host_ctime;	/* 0 if the host had no such file */
	bool is_on_host;		/* the host's file is a copy of the guest's */
	bool is_directory;
	char path[PATH_MAX];
};

/* A path of less than PATH_MAX in that part of the initramfs, for as long as the calling block. */
#define IN(part, path) join((char[sizeof(part) + PATH_MAX]) { part }, path)

static inline char *join(char *part, const char *path)
{
	return strcat(part, path);
}

/* The overlay's mark for a file that has been deleted. */
static inline bool is_whiteout(const struct stat *status)
{
	return S_ISCHR(status->st_mode) && !status->st_rdev;
}

/* record.c */
bool record_read(const char *name, struct record *record);
/* Fills in the rest of a record that has its path and is_directory. */
bool record_find(struct record *record);
void record_write(const struct record *record);
/* Opens a file for reading, or a link itself. Fails if it no longer has the type in @status. */
int file_open(int dir, const char *name, const struct stat *status);
/* Of the type, the permissions and the content. */
uint64_t file_checksum(int fd, const struct stat *status);
bool file_has_checksum(int dir, const char *name, const struct stat *status, uint64_t sum);
/* Calls @action for each piece of a file but its holes, and stops if that returns false. */
bool file_read(int fd, bool (*action)(const void *, size_t, off_t, void *), void *data);
bool file_is_being_written(const char *path);
/* Whether the guest's file still has the record's checksum. */
bool record_matches(const struct record *record, const struct stat *guest);

#endif
