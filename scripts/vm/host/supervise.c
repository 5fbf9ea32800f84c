// SPDX-License-Identifier: GPL-2.0
/*
 * vm-host supervise [-s | -r] [-a SOCKET | -c SOCKET]... DIR QEMU...
 *
 * Run QEMU with its output in DIR/console, the guest's port on descriptor 3, and its monitor on 4.
 * Print "ready" once the guest takes commands, which "vm-host run" sends to DIR/socket.
 * However this process or its parent ends, QEMU does too, and the other way round.
 *
 *   -s	save the guest to DIR/state once it has booted. If that works, print "saved" instead
 *   -r	restore it from there
 *   -a	accept a connection from another node, and give it to QEMU as the next descriptor
 *   -c	likewise, connect to one
 */

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

#define FIRST_FD	3
#define MAX_FDS		32
#define BOOT_PERIOD_MS	2000
#define CONNECT_PERIOD_US 5000

static pid_t qemu;
static int port, listener;
static char console[PATH_MAX];

/* Also runs in signal handlers. */
static void finish(int unused)
{
	if (qemu > 0) {
		kill(qemu, SIGKILL);
		waitpid(qemu, NULL, 0);
	}
	_exit(EXIT_SETUP);
}

/* Returns our end. */
static int open_pair(int *theirs)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		err(EXIT_SETUP, "socketpair");
	*theirs = pair[1];
	return pair[0];
}

static int connect_to_node(const char *path)
{
	int fd;

	while ((fd = connect_to(path)) < 0)
		usleep(CONNECT_PERIOD_US);
	return fd;
}

static void exec_qemu(char **argv, int *fds, int count)
{
	int log = open(console, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);

	dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
	dup2(log, STDOUT_FILENO);
	dup2(log, STDERR_FILENO);
	/* First out of the way of the numbers that they are to get. */
	for (int i = 0; i < count; i++)
		fds[i] = fcntl(fds[i], F_DUPFD, FIRST_FD + count);
	for (int i = 0; i < count; i++)
		dup2(fds[i], FIRST_FD + i);
	closefrom(FIRST_FD + count);
	execvp(argv[0], argv);
	err(EXIT_SETUP, "%s", argv[0]);
}

static void start_qemu(char **argv, int *fds, int count)
{
	pid_t parent = getpid();

	qemu = fork();
	if (qemu < 0)
		err(EXIT_SETUP, "fork");
	if (!qemu) {
		die_with_parent(parent, SIGKILL);
		exec_qemu(argv, fds, count);
	}
	for (int i = 0; i < count; i++)
		close(fds[i]);
}

static bool has_stalled(void)
{
	FILE *log = fopen(console, "re");
	bool found = false;
	char line[256];

	if (!log)
		return false;
	while (!found && fgets(line, sizeof(line), log))
		found = strstr(line, "] rcu: INFO:");
	fclose(log);
	return found;
}

/* The kernel heeds panic_on_rcu_stall only once init starts. An earlier stall may never end. */
static void await_frame(enum frame_type type)
{
	struct pollfd guest = { port, POLLIN };
	bool stalled = false;
	struct frame frame;

	/* The report of a stall gets one more period to end. */
	while (!poll(&guest, 1, BOOT_PERIOD_MS)) {
		if (stalled)
			finish(0);
		stalled = has_stalled();
	}
	if (!receive_frame(port, &frame) || frame.head.type != type)
		finish(0);
}

static void resume(void)
{
	char seed[SEED_SIZE];

	if (getrandom(seed, sizeof(seed), 0) != sizeof(seed))
		finish(0);
	send_frame(port, FRAME_RESUME, seed, sizeof(seed));
	await_frame(FRAME_READY);
}

static void *accept_commands(void *unused)
{
	for (uint32_t channel = 1;; channel++) {
		int fd = accept(listener, NULL, NULL);

		/* Out of descriptors: the caller waits until another command has ended. */
		if (fd < 0)
			usleep(CONNECT_PERIOD_US);
		else
			mux_add(port, channel, fd);
	}
	return NULL;
}

int supervisor_run(int argc, char **argv)
{
	int fds[MAX_FDS], count = 2, mode = 0, option, qmp;
	char socket[PATH_MAX];
	pthread_t thread;
	bool saved;

	die_with_parent(getppid(), SIGTERM);
	/* Ctrl-C is for the command, whose files the guest must still copy back. */
	setpgid(0, 0);
	closefrom(FIRST_FD);
	port = open_pair(&fds[0]);
	qmp = open_pair(&fds[1]);
	while (count < MAX_FDS && (option = getopt(argc, argv, "+sra:c:")) != -1) {
		if (option == 'a')
			fds[count++] = accept(listen_at(optarg), NULL, NULL);
		else if (option == 'c')
			fds[count++] = connect_to_node(optarg);
		else
			mode = option;
	}
	if (mode == '?' || argc - optind < 2)
		errx(EXIT_SETUP, "usage: vm-host supervise [OPTION...] DIR QEMU...");
	snprintf(console, sizeof(console), "%s/console", argv[optind]);
	snprintf(socket, sizeof(socket), "%s/socket", argv[optind]);
	start_qemu(argv + optind + 1, fds, count);
	signal(SIGTERM, finish);
	signal(SIGPIPE, SIG_IGN);

	if (mode != 'r')
		await_frame(FRAME_BOOTED);
	else if (!state_restore(qmp, argv[optind]))
		finish(0);
	saved = mode == 's' && state_save(qmp, argv[optind]);
	close(qmp);
	resume();

	listener = listen_at(socket);
	if (!pthread_create(&thread, NULL, accept_commands, NULL)) {
		dprintf(STDOUT_FILENO, saved ? "saved\n" : "ready\n");
		mux_run(port, NULL);
	}
	finish(0);
	return 0;
}
