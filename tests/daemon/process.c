// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

void keep_waiting(const char *where, const char *what, double start)
{
	if (test_now() - start > DEADLINE_SECONDS)
		test_fail(where, "gave up waiting for %s", what);
	usleep(20);
}

static int remove_entry(const char *path, const struct stat *stat, int type, struct FTW *walk)
{
	return remove(path);
}

static void remove_directory(const void *path)
{
	ASSERT_EQ(nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

void daemon_make_directory(struct daemon *daemon)
{
	memset(daemon, 0, sizeof(*daemon));
	snprintf(daemon->directory, sizeof(daemon->directory), "%s/vhcad-XXXXXX",
		 getenv("TMPDIR") ?: "/tmp");
	ASSERT(mkdtemp(daemon->directory));
	test_cleanup(remove_directory, daemon->directory, sizeof(daemon->directory));
}

int daemon_files(const struct daemon *daemon)
{
	DIR *directory = opendir(daemon->directory);
	int count = -2;

	ASSERT(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static __noreturn void execute(const char *directory, char *arguments)
{
	char self[PATH_MAX], program[PATH_MAX + 8], *argv[128] = { "vhcad" };
	int argc = 1;

	ASSERT(realpath("/proc/self/exe", self));
	snprintf(program, sizeof(program), "%s/vhcad", dirname(self));
	for (char *word = strtok(arguments, " "); word; word = strtok(NULL, " "))
		argv[argc++] = word;
	ASSERT_EQ(chdir(directory), 0);
	execv(program, argv);
	FAIL("%s: %m", program);
}

void daemon_spawn(struct daemon *daemon, const char *arguments)
{
	int ends[2];

	ASSERT_EQ(pipe2(ends, O_CLOEXEC), 0);
	daemon->pid = fork();
	ASSERT_GE(daemon->pid, 0);
	if (!daemon->pid) {
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		execute(daemon->directory, strdup(arguments));
	}
	close(ends[1]);
	daemon->output = ends[0];
}

const char *daemon_line(struct daemon *daemon)
{
	struct pollfd output = { daemon->output, POLLIN };
	static char line[1024];
	size_t length = 0;

	do {
		ASSERT_EQ(poll(&output, 1, DEADLINE_SECONDS * 1000), 1);
	} while (read(output.fd, &line[length], 1) == 1 && line[length++] != '\n' &&
		 length < sizeof(line) - 1);
	line[length] = 0;
	return line;
}

int daemon_exit_status(struct daemon *daemon)
{
	const char *line;
	int status;

	while (*(line = daemon_line(daemon)))
		test_note("%.*s", (int)strcspn(line, "\n"), line);
	close(daemon->output);
	AWAIT(waitpid(daemon->pid, &status, WNOHANG) == daemon->pid);
	ASSERT(WIFEXITED(status));
	return WEXITSTATUS(status);
}

struct guest *daemon_start(struct daemon *daemon, int guests, const char *options)
{
	char arguments[200];

	snprintf(arguments, sizeof(arguments), "--memory %lluM --below-4g %lluM %s %.*s",
		 MEMORY / MIB, LOW_END / MIB, options, 2 * guests, "0 1 2");
	daemon_make_directory(daemon);
	daemon_spawn(daemon, arguments);
	ASSERT_STR_EQ(daemon_line(daemon), "ready\n");
	for (int i = 0; i < guests; i++) {
		struct guest guest = { .number = i };

		snprintf(guest.path, sizeof(guest.path), "%s/%d", daemon->directory, i);
		guest_plug(&guest);
		daemon->guests[i] = guest;
	}
	return daemon->guests;
}

void daemon_end(struct daemon *daemon)
{
	ASSERT_EQ(kill(daemon->pid, SIGTERM), 0);
	ASSERT_EQ(daemon_exit_status(daemon), 0);
	ASSERT_EQ(daemon_files(daemon), 0);
}

void daemon_freeze(struct daemon *daemon)
{
	int status;

	ASSERT_EQ(kill(daemon->pid, SIGSTOP), 0);
	AWAIT(waitpid(daemon->pid, &status, WNOHANG | WUNTRACED) == daemon->pid);
	ASSERT(WIFSTOPPED(status));
}
