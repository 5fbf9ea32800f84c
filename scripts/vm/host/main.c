// SPDX-License-Identifier: GPL-2.0
/*
 * vm-host supervise ...		run a VM: see supervise.c
 * vm-host run SECONDS REQUEST STATUS	run a command in the VM of the current directory
 *
 * "run" sends the file REQUEST, and connects the command to our standard streams. It exits with 0
 * once the command's status is in the file STATUS, with EXIT_TIMEOUT after SECONDS (0 is never),
 * with 128 + N after signal N, and with EXIT_SETUP if the VM ends first.
 */

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "host.h"

static int open_socket(const char *path, int (*attach)(int, const struct sockaddr *, socklen_t))
{
	struct sockaddr_un address = { AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (!attach(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;
	close(fd);
	return -1;
}

int listen_at(const char *path)
{
	int fd;

	unlink(path);
	fd = open_socket(path, (void *)bind);
	if (listen(fd, SOMAXCONN))
		err(EXIT_SETUP, "cannot listen at %s", path);
	return fd;
}

int connect_to(const char *path)
{
	return open_socket(path, (void *)connect);
}

void die_with_parent(pid_t parent, int number)
{
	prctl(PR_SET_PDEATHSIG, number);
	if (getppid() != parent)
		_exit(EXIT_SETUP);
}

static void on_signal(int number)
{
	client_interrupt(number == SIGALRM ? EXIT_TIMEOUT : 128 + number);
}

static int run(int seconds, const char *request_path, const char *status_path)
{
	int fd = connect_to("socket"), request = open(request_path, O_RDONLY), status;
	char data[FRAME_MAX];
	ssize_t length;

	if (fd < 0 || request < 0)
		err(EXIT_SETUP, "cannot reach the VM");
	die_with_parent(getppid(), SIGTERM);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGALRM, on_signal);
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	/* Unless the caller is nohup. */
	if (signal(SIGHUP, on_signal) == SIG_IGN)
		signal(SIGHUP, SIG_IGN);
	alarm(seconds);

	while ((length = read(request, data, sizeof(data))) > 0)
		send_frame(fd, FRAME_REQUEST, data, length);
	status = client_run(fd, STDIN_FILENO);
	if (client_interrupted || status < 0)
		return client_interrupted ?: EXIT_SETUP;
	if (dprintf(creat(status_path, 0600), "%d\n", status) < 0)
		err(EXIT_SETUP, "%s", status_path);
	return 0;
}

int main(int argc, char **argv)
{
	/* A closed standard stream must not become one of our sockets. */
	while (open("/dev/null", O_RDWR) < STDERR_FILENO)
		;
	if (argc > 1 && !strcmp(argv[1], "supervise"))
		return supervisor_run(argc - 1, argv + 1);
	if (argc == 5 && !strcmp(argv[1], "run"))
		return run(atoi(argv[2]), argv[3], argv[4]);
	errx(EXIT_SETUP, "usage: vm-host supervise ... | run SECONDS REQUEST STATUS");
}
