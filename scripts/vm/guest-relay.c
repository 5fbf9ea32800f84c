// SPDX-License-Identifier: GPL-2.0
/*
 * guest-relay run CMD...	run CMD on the host's streams; exit as it does
 * guest-relay exit STATUS	tell the host that the guest has finished
 *
 * The port to the host is descriptor 3.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "relay.h"

#define PIPE_MAX	(1 << 20)

/* The two ends of the command's stdin, stdout and stderr; -1 is none of ours. */
static int ours[3], theirs[3];
static bool terminal;

static void open_pipe(int stream)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		err(EXIT_SETUP, "pipe");
	ours[stream] = ends[stream == STDIN_FILENO];
	theirs[stream] = ends[stream != STDIN_FILENO];
}

static void open_streams(const struct start *start)
{
	int master, slave;

	terminal = start->terminal;
	if (!terminal) {
		for (int stream = 0; stream < 3; stream++)
			open_pipe(stream);
		return;
	}

	if (openpty(&master, &slave, NULL, NULL, &start->size))
		err(EXIT_SETUP, "openpty");
	for (int stream = 0; stream < 3; stream++) {
		ours[stream] = stream == STDERR_FILENO ? -1 : master;
		theirs[stream] = slave;
	}
	if (!start->terminal_stderr)
		open_pipe(STDERR_FILENO);
}

static void exec_command(char **argv)
{
	int error;

	setsid();
	if (terminal)
		ioctl(theirs[STDIN_FILENO], TIOCSCTTY, 0);
	for (int stream = 0; stream < 3; stream++)
		dup2(theirs[stream], stream);
	closefrom(3);

	execvp(argv[0], argv);
	error = errno;
	fprintf(stderr, "vhca: %s: %s\n", argv[0], strerror(error));
	_exit(error == ENOENT ? 127 : 126);
}

static void *receive_input(void *unused)
{
	int fd = ours[STDIN_FILENO];
	struct frame frame;

	while (receive_frame(GUEST_PORT, &frame) && frame.head.length) {
		if (frame.head.type == FRAME_RESIZE)
			ioctl(fd, TIOCSWINSZ, &frame.size);
		else if (!write_all(fd, frame.data, frame.head.length))
			break;
	}
	if (!terminal)
		close(fd);
	return NULL;
}

/* Returns how many bytes were waiting. We hold both ends, so there is no EOF. */
static size_t send_output(int stream)
{
	char data[FRAME_MAX];
	ssize_t length = read(ours[stream], data, sizeof(data));

	if (length <= 0)
		return 0;
	send_frame(GUEST_PORT, stream == STDOUT_FILENO ? FRAME_STDOUT : FRAME_STDERR, data, length);
	return length;
}

/* The command has ended, but children that it left may write for ever. */
static void send_remainder(int stream)
{
	size_t total = 0, length;

	do {
		length = send_output(stream);
		total += length;
	} while (length && total < PIPE_MAX);
}

static void relay_until_exit(pid_t command)
{
	struct pollfd fds[] = {
		{ syscall(SYS_pidfd_open, command, 0), POLLIN },
		{ ours[STDOUT_FILENO], POLLIN },
		{ ours[STDERR_FILENO], POLLIN },
	};

	if (fds[0].fd < 0)
		err(EXIT_SETUP, "pidfd_open");
	fcntl(ours[STDOUT_FILENO], F_SETFL, O_NONBLOCK);
	fcntl(ours[STDERR_FILENO], F_SETFL, O_NONBLOCK);

	while (!fds[0].revents) {
		poll(fds, 3, -1);
		send_output(STDOUT_FILENO);
		send_output(STDERR_FILENO);
	}
	send_remainder(STDOUT_FILENO);
	send_remainder(STDERR_FILENO);
}

static int run(char **argv)
{
	struct frame frame;
	pthread_t thread;
	pid_t command;
	int status;

	if (!send_frame(GUEST_PORT, FRAME_READY, "", 0) || !receive_frame(GUEST_PORT, &frame))
		err(EXIT_SETUP, "no answer from the host");
	open_streams(&frame.start);

	command = fork();
	if (command < 0)
		err(EXIT_SETUP, "fork");
	if (!command)
		exec_command(argv);

	if (pthread_create(&thread, NULL, receive_input, NULL))
		errx(EXIT_SETUP, "cannot start a thread");
	relay_until_exit(command);
	waitpid(command, &status, 0);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
	if (argc > 2 && !strcmp(argv[1], "run"))
		return run(argv + 2);
	if (argc == 3 && !strcmp(argv[1], "exit"))
		return !send_frame(GUEST_PORT, FRAME_EXIT, argv[2], strnlen(argv[2], FRAME_MAX));
	errx(EXIT_SETUP, "usage: guest-relay run CMD... | exit STATUS");
}
