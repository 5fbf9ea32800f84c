// SPDX-License-Identifier: GPL-2.0
/*
 * on-node HOST WORD...	run a shell command on that node, as rsh would, with no input
 * on-node --serve	take such commands, in the background
 *
 * The client stands in for host-relay, on a TCP connection to a guest-relay.
 */
#define _GNU_SOURCE
#include <err.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "relay.h"

#define SERVICE		"514"
#define GUEST_RELAY	"/run/vhca/guest-relay"

/* @host is NULL for a server, whose connections inherit the option. */
static int open_socket(const char *host, int (*attach)(int, const struct sockaddr *, socklen_t))
{
	struct addrinfo hints = { AI_PASSIVE, AF_INET, SOCK_STREAM }, *found;
	int error = getaddrinfo(host, SERVICE, &hints, &found), on = 1;
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (error)
		errx(EXIT_SETUP, "%s: %s", host, gai_strerror(error));
	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    attach(fd, found->ai_addr, found->ai_addrlen))
		err(EXIT_SETUP, "%s", host ?: "port " SERVICE);
	return fd;
}

static int serve_one(void)
{
	struct frame frame;
	int status;

	signal(SIGCHLD, SIG_DFL);
	if (!receive_frame(GUEST_PORT, &frame) || frame.head.length == FRAME_MAX)
		return EXIT_SETUP;
	frame.data[frame.head.length] = '\0';
	if (!fork()) {
		execl(GUEST_RELAY, GUEST_RELAY, "run", "/bin/sh", "-c", frame.data, NULL);
		err(EXIT_SETUP, GUEST_RELAY);
	}
	if (wait(&status) < 0 || !WIFEXITED(status))
		return EXIT_SETUP;

	sprintf(frame.data, "%d", WEXITSTATUS(status));
	send_frame(GUEST_PORT, FRAME_EXIT, frame.data, strlen(frame.data) + 1);
	/* To close with input unread would reset the connection, and lose output. */
	while (read(GUEST_PORT, frame.data, sizeof(frame.data)) > 0)
		;
	return 0;
}

static int take_calls(void)
{
	int listener = open_socket(NULL, (void *)bind);

	if (listen(listener, SOMAXCONN) || daemon(true, true))
		err(EXIT_SETUP, "cannot listen");
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		int connection = accept(listener, NULL, NULL);

		if (connection >= 0 && !fork()) {
			close(listener);
			dup2(connection, GUEST_PORT);
			return serve_one();
		}
		close(connection);
	}
}

static void send_command(int fd, char **words)
{
	char text[FRAME_MAX];
	size_t length = 0;

	for (; *words; words++) {
		length += snprintf(text + length, sizeof(text) - length, "%s ", *words);
		if (length >= sizeof(text))
			errx(EXIT_SETUP, "the command is too long");
	}
	send_frame(fd, FRAME_COMMAND, text, length);
}

static int call(const char *host, char **words)
{
	int fd = open_socket(host, (void *)connect);
	struct start start = {};
	struct frame frame;

	send_command(fd, words);
	send_frame(fd, FRAME_START, &start, sizeof(start));
	send_frame(fd, FRAME_STDIN, "", 0);
	while (receive_frame(fd, &frame)) {
		if (frame.head.type == FRAME_EXIT)
			return atoi(frame.data);
		if (!write_all(frame.head.type == FRAME_STDOUT ? STDOUT_FILENO : STDERR_FILENO,
			       frame.data, frame.head.length))
			err(EXIT_SETUP, "cannot write the command's output");
	}
	errx(EXIT_SETUP, "%s has hung up", host);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--serve"))
		return take_calls();
	if (argc < 3)
		errx(EXIT_SETUP, "usage: on-node HOST COMMAND...");
	return call(argv[1], argv + 2);
}
