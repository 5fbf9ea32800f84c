/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The guest's first process (init.c), and the process that it forks for each command (command.c).
 *
 * Commands see the host's files through an overlay, whose changes are kept in memory. The live
 * directories are bind mounts of a second, writable share. Commands cannot name that share, nor
 * the overlay's parts: they stay in the initramfs, which is the current directory of this code.
 */
#ifndef GUEST_H
#define GUEST_H

#include <string.h>
#include <sys/types.h>

#include "../protocol.h"

/* In the initramfs. A path of the host's is appended. */
#define LOWER		"host"		/* read-only and cached */
#define LIVE		"live"		/* writable and not cached */
#define CHANGES		"changes"
#define UPPER		CHANGES "/upper"
#define OVERLAY		"overlay"	/* without the mounts that commands see on it */

/* A command's process has its channel here. */
#define CHANNEL		3

struct request {
	struct start start;
	char **arguments;	/* empty if there is no command to run */
	char **environment;
	char **live;		/* directories */
	const char *directory;
	const char *cache;	/* the host's, to which nothing is copied back */
	const char *unsaved;	/* the directory for files that cannot be copied back */
	const char *core_limit;	/* as bash's "ulimit -c" prints it */
	bool refresh;		/* the host's files may have changed since the last command */
	bool stop;		/* end all processes afterwards, and unload vhca */
};

static inline bool is_before(struct timespec a, struct timespec b)
{
	return a.tv_sec < b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec < b.tv_nsec);
}

static inline bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* init.c. These return whether they have succeeded. */
bool make_directory(const char *path);	/* and its parents */
bool write_file(const char *path, const char *text);
bool run_script(const char *path, const char *directory, char **environment);

/* root.c */
void root_mount_own(void);
void root_enter(bool for_good);
void root_leave(void);
bool root_make_live(const char *directory);
void root_forget_names(void);

/* command.c */
void command_serve(void);
/* To the caller's stderr, once the command has ended. */
__attribute__((format(printf, 1, 2))) void command_say(const char *format, ...);

/* streams.c */
/* Reads the request into a new buffer, and returns its length. */
size_t streams_read_request(char **text, struct start *start);
/* Runs a command on the caller's streams, and returns its status. */
int streams_run(const struct start *start, char **argv, char **environment, const char *directory);
bool streams_hung_up(void);
/* Sends the status. Returns once all processes that the command left have closed its streams. */
void streams_exit(int status);
/* Sends @signal, or with 0 nothing, to @session, or with 0 to all others. Returns to how many. */
int signal_session(pid_t session, int signal);

/* copy_back.c */
void files_note_start(struct timespec guest, struct timespec host);
/* Returns false if a file could not be written to the host. */
bool files_copy_back(const struct request *request, struct timespec started);

/* refresh.c */
void files_refresh(void);

/* stop.c */
bool stop_unload(const struct request *request);

#endif
