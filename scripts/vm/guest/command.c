// SPDX-License-Identifier: GPL-2.0
/*
 * One request of the host's, from its channel's first frame to its last.
 *
 * A request is a list of strings, each ended by a zero byte. A string's first letter tells which
 * member of struct request the rest is: see parse().
 */

#include <ctype.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <termios.h>
#include <unistd.h>

#include "guest.h"

/* Messages are not acknowledged, so all must fit in the channel's buffer. */
#define MAX_MESSAGES	20
#define MESSAGE_MAX	1024
/* A request can be late, so a guest's clock that is less ahead than this is left alone. */
#define MAX_AHEAD_SECONDS 60

void command_say(const char *format, ...)
{
	char text[MESSAGE_MAX] = "vhca: ";
	static int messages;
	va_list arguments;
	size_t length;

	if (messages++ > MAX_MESSAGES)
		return;
	va_start(arguments, format);
	vsnprintf(strchr(text, '\0'), sizeof(text) - strlen(text),
		  messages > MAX_MESSAGES ? "and so on" : format, arguments);
	va_end(arguments);
	for (length = 0; text[length]; length++)
		if (iscntrl((unsigned char)text[length]))
			text[length] = '?';
	text[length] = '\n';
	send_frame(CHANNEL, FRAME_STDERR, text, length + 1);
}

/* The strings that start with @letter, and then NULL. */
static char **select_strings(char *text, size_t length, char letter)
{
	char **strings = NULL;
	size_t count = 0;

	for (char *string = text;; string = strchr(string, '\0') + 1) {
		if (string < text + length && *string != letter)
			continue;
		strings = reallocarray(strings, count + 1, sizeof(*strings));
		if (!strings)
			err(EXIT_SETUP, "the request");
		strings[count++] = string < text + length ? string + 1 : NULL;
		if (string >= text + length)
			return strings;
	}
}

static void parse(struct request *request)
{
	char *text;
	size_t length = streams_read_request(&text, &request->start);

	request->arguments = select_strings(text, length, 'a');
	request->environment = select_strings(text, length, 'e');
	request->live = select_strings(text, length, 'l');
	request->directory = *select_strings(text, length, 'd') ?: "/";
	request->cache = *select_strings(text, length, 'c');
	request->unsaved = *select_strings(text, length, 'u');
	request->core_limit = *select_strings(text, length, 'k') ?: "0";
	request->refresh = *select_strings(text, length, 'r');
	request->stop = *select_strings(text, length, 's');
}

/* The guest's clock stands still while it is saved, or the host is suspended. */
static void set_clock(const struct timespec *host)
{
	struct timespec guest;

	clock_gettime(CLOCK_REALTIME, &guest);
	if (is_before(guest, *host) || guest.tv_sec > host->tv_sec + MAX_AHEAD_SECONDS)
		clock_settime(CLOCK_REALTIME, host);
}

static void allow_core_dumps(const char *limit)
{
	rlim_t bytes = isdigit(*limit) ? strtoull(limit, NULL, 10) * 1024 : RLIM_INFINITY;

	if (!bytes)
		return;
	setrlimit(RLIMIT_CORE, &(struct rlimit) { bytes, RLIM_INFINITY });
	write_file("/proc/sys/kernel/core_pattern", "|/run/vhca/save-core %P %c");
	/* With a limit, the process does not end until its dump has been saved. */
	write_file("/proc/sys/kernel/core_pipe_limit", "64");
}

/* Returns the directory that could not be made live, or NULL. */
static const char *prepare(const struct request *request)
{
	set_clock(&request->start.now);
	allow_core_dumps(request->core_limit);
	if (request->refresh)
		files_refresh();
	for (char **live = request->live; *live; live++)
		if (!root_make_live(*live))
			return *live;
	return NULL;
}

static void report_if_full(const char *path, const char *name)
{
	struct statfs space;

	if (!statfs(path, &space) && !space.f_bavail)
		command_say("the guest ran out of memory for %s; raise VHCA_MEMORY", name);
}

/* How often a process has had to wait for the kernel to free memory. */
static unsigned long count_memory_stalls(void)
{
	FILE *counters = fopen("/proc/vmstat", "re");
	unsigned long stalls = 0;
	char line[128];

	while (counters && fgets(line, sizeof(line), counters))
		if (!strncmp(line, "allocstall", strlen("allocstall")))
			stalls += strtoul(strchrnul(line, ' '), NULL, 10);
	if (counters)
		fclose(counters);
	return stalls;
}

void command_serve(void)
{
	unsigned long stalls = count_memory_stalls();
	int lock = open("lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600), status = 0;
	struct timespec started;
	struct request request;
	const char *missing;

	/* So that signal_session() counts this process. */
	setsid();
	parse(&request);
	flock(lock, LOCK_EX);
	missing = prepare(&request);
	/* The clock that stamps files. */
	clock_gettime(CLOCK_REALTIME_COARSE, &started);
	files_note_start(started, request.start.now);
	flock(lock, LOCK_UN);

	if (!missing && *request.arguments)
		status = streams_run(&request.start, request.arguments, request.environment,
				     request.directory);
	send_frame(CHANNEL, FRAME_ENDED, "", 0);
	if (missing) {
		command_say("cannot share %s with the guest: %m", missing);
		status = EXIT_SETUP;
	}
	/* A guest can spend minutes on freeing memory before it kills a process. */
	if (streams_hung_up() && count_memory_stalls() != stalls)
		command_say("the guest was slowed by a lack of memory; raise VHCA_MEMORY");
	report_if_full(CHANGES, "the files outside the live directories");
	report_if_full("/dev/shm", "/dev/shm");

	flock(lock, LOCK_EX);
	if (request.stop)
		kill(-1, SIGKILL);
	if (!files_copy_back(&request, started))
		status = status ?: EXIT_SETUP;
	send_frame(CHANNEL, FRAME_COPIED, "", 0);
	if (request.stop && !streams_hung_up() && !stop_unload(&request))
		return;
	flock(lock, LOCK_UN);

	/* The host is about to look for the kernel's reports. */
	tcdrain(STDOUT_FILENO);
	streams_exit(status);
}
