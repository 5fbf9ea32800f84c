// SPDX-License-Identifier: GPL-2.0
/*
 * host-relay SECONDS LOG STATUS QEMU...
 *
 * Run QEMU with its output in the file LOG and the guest's port on descriptor
 * 3, and connect our standard streams to the guest's command. Exits with 0
 * once the command's status is in the file STATUS, with EXIT_TIMEOUT after
 * SECONDS (0 is never), and with EXIT_SETUP if the VM ends first or its boot
 * stalls. However this process or its parent ends, QEMU does too.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>

#include "relay.h"

#define QEMU_PORT_FD	3
#define BOOT_PERIOD_MS	2000
#define ABORT_KEY	(']' & 0x1f)

static pid_t qemu;
static int port, resizes;
static bool terminal_is_raw;
static struct termios saved_terminal;

/* Also runs in signal handlers. */
static void finish(int status)
{
	if (qemu > 0 && !waitpid(qemu, NULL, WNOHANG)) {
		kill(qemu, SIGKILL);
		waitpid(qemu, NULL, 0);
	}
	if (terminal_is_raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &saved_terminal);
	_exit(status);
}

static void on_signal(int number)
{
	finish(number == SIGALRM ? EXIT_TIMEOUT : 128 + number);
}

static void die_with_parent(pid_t parent, int number)
{
	prctl(PR_SET_PDEATHSIG, number);
	if (getppid() != parent)
		_exit(EXIT_SETUP);
}

static void catch_signals(void)
{
	sigset_t set;

	signal(SIGALRM, on_signal);
	signal(SIGINT, on_signal);
	signal(SIGPIPE, on_signal);
	signal(SIGTERM, on_signal);
	/* A background job sees the end of its input, and is not stopped. */
	signal(SIGTTIN, SIG_IGN);

	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	sigprocmask(SIG_BLOCK, &set, NULL);
	resizes = signalfd(-1, &set, SFD_CLOEXEC);
}

static void start_qemu(const char *log_path, char **argv)
{
	int null, log, pair[2];
	pid_t parent = getpid();

	null = open("/dev/null", O_RDONLY);
	log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (null < 0 || log < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		err(EXIT_SETUP, "%s", log_path);

	qemu = fork();
	if (qemu < 0)
		err(EXIT_SETUP, "fork");
	if (!qemu) {
		die_with_parent(parent, SIGKILL);
		dup2(null, STDIN_FILENO);
		dup2(log, STDOUT_FILENO);
		dup2(log, STDERR_FILENO);
		dup2(pair[1], QEMU_PORT_FD);
		execvp(argv[0], argv);
		err(EXIT_SETUP, "%s", argv[0]);
	}
	close(pair[1]);
	port = pair[0];
}

static bool has_stalled(const char *log_path)
{
	FILE *log = fopen(log_path, "re");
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
static void await_boot(const char *log_path)
{
	struct pollfd guest = { port, POLLIN };
	bool stalled = false;

	/* The report of a stall gets one more period to end. */
	while (!poll(&guest, 1, BOOT_PERIOD_MS)) {
		if (stalled)
			finish(EXIT_SETUP);
		stalled = has_stalled(log_path);
	}
}

static void send_size(void)
{
	struct signalfd_siginfo info;
	struct winsize size;

	if (read_all(resizes, &info, sizeof(info)) && !ioctl(STDIN_FILENO, TIOCGWINSZ, &size))
		send_frame(port, FRAME_RESIZE, &size, sizeof(size));
}

/* A thread of its own, so that input which nobody reads holds up no output. */
static void *send_input(void *unused)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN }, { resizes, POLLIN } };
	char data[FRAME_MAX];
	ssize_t length;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);

	while (poll(fds, 2, -1) > 0) {
		if (fds[1].revents)
			send_size();
		if (!fds[0].revents)
			continue;
		length = read(STDIN_FILENO, data, sizeof(data));
		if (length < 0 && errno == EAGAIN)
			continue;
		if (length <= 0 || !send_frame(port, FRAME_STDIN, data, length))
			break;
	}
	send_frame(port, FRAME_STDIN, "", 0);
	return NULL;
}

/* Every key goes to the guest but one, which works even if the guest hangs. */
static void make_terminal_raw(void)
{
	struct termios raw;

	tcgetattr(STDIN_FILENO, &saved_terminal);
	raw = saved_terminal;
	cfmakeraw(&raw);
	raw.c_lflag |= ISIG;
	raw.c_cc[VINTR] = ABORT_KEY;
	raw.c_cc[VQUIT] = _POSIX_VDISABLE;
	raw.c_cc[VSUSP] = _POSIX_VDISABLE;
	/* Other nodes write here too, and have no terminal to end their lines for them. */
	if (getenv("RELAY_SHARES_TERMINAL"))
		raw.c_oflag = saved_terminal.c_oflag;
	terminal_is_raw = true;
	tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
}

static void start_command(void)
{
	struct start start = {};
	pthread_t thread;

	if (isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp()) {
		start.terminal = true;
		start.terminal_stderr = isatty(STDERR_FILENO);
		ioctl(STDIN_FILENO, TIOCGWINSZ, &start.size);
		make_terminal_raw();
	}
	send_frame(port, FRAME_START, &start, sizeof(start));
	if (pthread_create(&thread, NULL, send_input, NULL))
		finish(EXIT_SETUP);
}

static void deliver(int fd, const struct frame *frame)
{
	if (write_all(fd, frame->data, frame->head.length))
		return;
	warn("cannot write the command's output");
	finish(EXIT_SETUP);
}

int main(int argc, char **argv)
{
	struct frame frame;

	if (argc < 5)
		errx(EXIT_SETUP, "usage: host-relay SECONDS LOG STATUS QEMU...");

	die_with_parent(getppid(), SIGTERM);
	start_qemu(argv[2], argv + 4);
	catch_signals();
	alarm(atoi(argv[1]));
	await_boot(argv[2]);

	while (receive_frame(port, &frame)) {
		switch (frame.head.type) {
		case FRAME_READY:
			start_command();
			break;
		case FRAME_STDOUT:
			deliver(STDOUT_FILENO, &frame);
			break;
		case FRAME_STDERR:
			deliver(STDERR_FILENO, &frame);
			break;
		case FRAME_EXIT:
			deliver(creat(argv[3], 0600), &frame);
			finish(0);
		}
	}
	finish(EXIT_SETUP);
}
