// SPDX-License-Identifier: GPL-2.0
/* Running a command whose standard streams are at the other end of a channel. */

#include <ctype.h>
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"

#define PIPE_MAX	(1 << 20)

/* The two ends of the command's stdin, stdout and stderr. We hold both until it has ended. */
static int ours[3] = { -1, -1, -1 }, theirs[3] = { -1, -1, -1 };
static bool terminal, hung_up;
static pid_t command;
static int unacknowledged;
/* What the command has not read yet. */
static struct frame input;
static size_t input_left;

int signal_session(pid_t session, int number)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;
	int count = 0;

	while (proc && (entry = readdir(proc))) {
		pid_t pid = atoi(entry->d_name), its = pid > 1 ? getsid(pid) : 0;

		/* Kernel threads are in session 0. */
		if (session ? its == session : its > 0 && pid != getpid())
			count += !kill(pid, number);
	}
	if (proc)
		closedir(proc);
	return count;
}

size_t streams_read_request(char **text, struct start *start)
{
	struct frame frame;
	size_t length;
	FILE *request = open_memstream(text, &length);

	while (request && receive_frame(CHANNEL, &frame)) {
		if (frame.head.type == FRAME_START && !fclose(request)) {
			*start = frame.start;
			return length;
		}
		fwrite(frame.data, 1, frame.head.length, request);
	}
	_exit(EXIT_SETUP);
}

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
	if (terminal && openpty(&master, &slave, NULL, NULL, &start->size))
		err(EXIT_SETUP, "openpty");
	for (int stream = 0; stream < 3; stream++) {
		if (!terminal || (stream == STDERR_FILENO && !start->terminal_stderr)) {
			open_pipe(stream);
		} else {
			ours[stream] = stream == STDERR_FILENO ? -1 : master;
			theirs[stream] = slave;
		}
		fcntl(ours[stream], F_SETFL, O_NONBLOCK);
	}
}

static void exec_command(char **argv, char **environment, const char *directory)
{
	int error;

	/* Only the processes that serve the host are to be safe from the OOM killer. */
	write_all(open("/proc/self/oom_score_adj", O_WRONLY), "0", 1);
	signal(SIGPIPE, SIG_DFL);
	setsid();
	if (terminal)
		ioctl(theirs[STDIN_FILENO], TIOCSCTTY, 0);
	for (int stream = 0; stream < 3; stream++)
		dup2(theirs[stream], stream);
	closefrom(3);

	if (chdir(directory)) {
		fprintf(stderr, "vhca: %s: %m\n", directory);
		_exit(EXIT_SETUP);
	}
	environ = environment;
	execvp(argv[0], argv);
	error = errno;
	fprintf(stderr, "vhca: %s: %s\n", argv[0], strerror(error));
	_exit(error == ENOENT ? 127 : 126);
}

static void write_input(void)
{
	ssize_t done = write(ours[STDIN_FILENO], input.data + input.head.length - input_left,
			     input_left);

	if (done <= 0)
		return;
	input_left -= done;
	if (!input_left)
		send_frame(CHANNEL, FRAME_ACK, "", 0);
}

static void take_frame(void)
{
	struct frame frame;

	if (!receive_frame(CHANNEL, &frame)) {
		hung_up = true;
		/* The command itself may not have started its session yet. */
		kill(command, SIGKILL);
		signal_session(command, SIGKILL);
	} else if (frame.head.type == FRAME_ACK) {
		unacknowledged--;
	} else if (frame.head.type == FRAME_RESIZE) {
		ioctl(ours[STDIN_FILENO], TIOCSWINSZ, &frame.size);
	} else if (frame.head.length) {
		input = frame;
		input_left = input.head.length;
	} else if (!terminal) {
		close(ours[STDIN_FILENO]);
		ours[STDIN_FILENO] = -1;
	}
}

static bool may_send(void)
{
	return !hung_up && unacknowledged < OUTPUT_WINDOW;
}

/* Returns how many bytes were waiting. */
static size_t send_output(int stream)
{
	char data[FRAME_MAX];
	ssize_t length = read(ours[stream], data, sizeof(data));

	if (length <= 0)
		return 0;
	send_frame(CHANNEL, stream == STDOUT_FILENO ? FRAME_STDOUT : FRAME_STDERR, data, length);
	unacknowledged++;
	return length;
}

/* The command has ended, but children that it left may write for ever. */
static void send_remainder(int stream)
{
	size_t total = 0, length;

	do {
		while (!hung_up && !may_send())
			take_frame();
		length = hung_up ? 0 : send_output(stream);
		total += length;
	} while (length && total < PIPE_MAX);
}

static void relay_until_exit(int pidfd)
{
	for (;;) {
		struct pollfd fds[] = {
			{ input_left ? ours[STDIN_FILENO] : -1, POLLOUT },
			{ may_send() ? ours[STDOUT_FILENO] : -1, POLLIN },
			{ may_send() ? ours[STDERR_FILENO] : -1, POLLIN },
			{ hung_up ? -1 : CHANNEL, POLLIN },
			{ pidfd, POLLIN },
		};

		poll(fds, 5, -1);
		if (fds[4].revents)
			return;
		if (fds[STDIN_FILENO].revents)
			write_input();
		for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
			if (fds[stream].revents)
				send_output(stream);
		if (fds[3].revents)
			take_frame();
	}
}

int streams_run(const struct start *start, char **argv, char **environment, const char *directory)
{
	int status, pidfd;

	open_streams(start);
	command = fork();
	if (!command)
		exec_command(argv, environment, directory);
	pidfd = syscall(SYS_pidfd_open, command, 0);
	if (pidfd < 0)
		err(EXIT_SETUP, "cannot start the command");

	relay_until_exit(pidfd);
	send_remainder(STDOUT_FILENO);
	send_remainder(STDERR_FILENO);
	waitpid(command, &status, 0);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool streams_hung_up(void)
{
	return hung_up;
}

/* A server that was left in the background must not die of SIGPIPE when it next prints. */
void streams_exit(int status)
{
	struct pollfd fds[] = {
		{ CHANNEL, POLLIN },
		{ ours[STDOUT_FILENO], POLLIN },
		{ ours[STDERR_FILENO], POLLIN },
	};
	char data[FRAME_MAX];

	send_frame(CHANNEL, FRAME_EXIT, &status, sizeof(status));
	for (int stream = 0; stream < 3; stream++)
		close(theirs[stream]);
	if (!terminal)
		close(ours[STDIN_FILENO]);
	/* To close a TCP channel with input unread would reset it, and lose output. */
	while (fds[0].fd >= 0 || fds[1].fd >= 0 || fds[2].fd >= 0) {
		poll(fds, 3, -1);
		for (int i = 0; i < 3; i++)
			if (fds[i].revents && read(fds[i].fd, data, sizeof(data)) <= 0)
				fds[i].fd = -1;
	}
}
