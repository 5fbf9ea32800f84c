// SPDX-License-Identifier: GPL-2.0
/*
 * on-node HOST WORD...	run a shell command on that node, as rsh would, with no input
 * on-node --serve	take such commands, in the background
 *
 * The channel is a TCP connection, and the request is the command's text.
 */

#include <err.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "guest.h"

#define SERVICE "514"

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
	char *argv[4] = { "/bin/sh", "-c" };
	struct start start;

	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	streams_read_request(&argv[2], &start);
	streams_exit(streams_run(&start, argv, environ, "."));
	return 0;
}

static int take_calls(void)
{
	int listener = open_socket(NULL, (void *)bind);

	if (listen(listener, SOMAXCONN) || daemon(true, false))
		err(EXIT_SETUP, "cannot listen");
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		int connection = accept(listener, NULL, NULL);

		if (connection >= 0 && !fork()) {
			close(listener);
			dup2(connection, CHANNEL);
			return serve_one();
		}
		close(connection);
	}
}

static int call(const char *host, char **words)
{
	int fd = open_socket(host, (void *)connect), status;

	for (; *words; words++) {
		if (strlen(*words) > FRAME_MAX)
			errx(EXIT_SETUP, "the command is too long");
		send_frame(fd, FRAME_REQUEST, *words, strlen(*words));
		send_frame(fd, FRAME_REQUEST, " ", 1);
	}
	status = client_run(fd, open("/dev/null", O_RDONLY));
	if (status < 0)
		errx(EXIT_SETUP, "%s has hung up", host);
	return client_interrupted ?: status;
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--serve"))
		return take_calls();
	if (argc < 3)
		errx(EXIT_SETUP, "usage: on-node HOST COMMAND...");
	return call(argv[1], argv + 2);
}
