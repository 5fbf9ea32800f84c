// SPDX-License-Identifier: GPL-2.0
/* The caller's end of a command's channel: for scripts/run on the host, and for on-node. */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include "protocol.h"

#define ABORT_KEY	(']' & 0x1f)
/* How long an interrupted command may take to end, and then its files to be copied back. */
#define KILL_SECONDS	10
#define COPY_SECONDS	300

atomic_int client_interrupted;
static atomic_int grace_seconds = KILL_SECONDS;
static atomic_bool has_copied;
static int channel = -1;
static bool terminal_is_raw;
static struct termios saved_terminal;

/* Also runs in signal handlers. */
static void restore_terminal(void)
{
	if (terminal_is_raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &saved_terminal);
	terminal_is_raw = false;
}

static void give_up(int number)
{
	static const char text[] = "vhca: the guest hangs, so files may not be copied back\n";

	/* Nobody may be reading stderr. */
	if (!has_copied && poll(&(struct pollfd) { STDERR_FILENO, POLLOUT }, 1, 0) > 0)
		write_all(STDERR_FILENO, text, sizeof(text) - 1);
	_exit(client_interrupted);
}

void client_interrupt(int status)
{
	if (client_interrupted)
		return;
	client_interrupted = status;
	restore_terminal();
	/* A write that waits for a slow reader is restarted on this. */
	dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
	signal(SIGALRM, give_up);
	alarm(grace_seconds);
	if (shutdown(channel, SHUT_WR))
		_exit(status);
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
	if (getenv("VHCA_SHARES_TERMINAL"))
		raw.c_oflag = saved_terminal.c_oflag;
	terminal_is_raw = true;
	tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
}

static void send_start(int input)
{
	struct start start = {};

	if (input == STDIN_FILENO && isatty(STDOUT_FILENO) && tcgetpgrp(input) == getpgrp()) {
		start.terminal = true;
		start.terminal_stderr = isatty(STDERR_FILENO);
		ioctl(input, TIOCGWINSZ, &start.size);
		make_terminal_raw();
	}
	clock_gettime(CLOCK_REALTIME, &start.now);
	send_frame(channel, FRAME_START, &start, sizeof(start));
}

static int watch_resizes(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

static void send_size(int resizes)
{
	struct signalfd_siginfo info;
	struct winsize size;

	if (read(resizes, &info, sizeof(info)) > 0 && terminal_is_raw &&
	    !ioctl(STDIN_FILENO, TIOCGWINSZ, &size))
		send_frame(channel, FRAME_RESIZE, &size, sizeof(size));
}

/* Returns whether a frame was sent. The end of input is never acknowledged. */
static bool send_input(int input)
{
	char data[FRAME_MAX];
	ssize_t length = read(input, data, sizeof(data));

	if (length < 0 && errno == EAGAIN)
		return false;
	send_frame(channel, FRAME_STDIN, data, length < 0 ? 0 : length);
	return true;
}

static void deliver(const struct frame *frame)
{
	if (write_all(frame->head.type == FRAME_STDOUT ? STDOUT_FILENO : STDERR_FILENO,
		      frame->data, frame->head.length)) {
		send_frame(channel, FRAME_ACK, "", 0);
	} else if (errno == EPIPE) {
		client_interrupt(128 + SIGPIPE);
	} else {
		warn("cannot write the command's output");
		client_interrupt(EXIT_SETUP);
	}
}

static void set_grace(int seconds)
{
	grace_seconds = seconds;
	if (client_interrupted)
		alarm(seconds);
}

int client_run(int fd, int input)
{
	struct pollfd fds[] = { { fd, POLLIN }, { input, POLLIN }, { watch_resizes(), POLLIN } };
	struct frame frame;

	signal(SIGPIPE, SIG_IGN);
	/* A background job sees the end of its input, and is not stopped. */
	signal(SIGTTIN, SIG_IGN);
	channel = fd;
	send_start(input);

	for (;;) {
		if (poll(fds, 3, -1) < 0)
			continue;
		if (fds[2].revents)
			send_size(fds[2].fd);
		if (fds[1].revents && send_input(input))
			fds[1].fd = -1;
		if (!fds[0].revents)
			continue;
		if (!receive_frame(fd, &frame)) {
			restore_terminal();
			return -1;
		}
		switch (frame.head.type) {
		case FRAME_ACK:
			fds[1].fd = input;
			break;
		case FRAME_STDOUT:
		case FRAME_STDERR:
			deliver(&frame);
			break;
		case FRAME_ENDED:
			fds[1].fd = -1;
			restore_terminal();
			set_grace(COPY_SECONDS);
			break;
		case FRAME_COPIED:
			has_copied = true;
			set_grace(KILL_SECONDS);
			break;
		case FRAME_EXIT:
			return frame.status;
		}
	}
}
