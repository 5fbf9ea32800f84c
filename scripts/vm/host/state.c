// SPDX-License-Identifier: GPL-2.0
/* A saved guest is QEMU's migration stream, followed by a checksum of it. */

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host.h"

static FILE *monitor;
/* How the migration has ended. The event can come before the answer to a command. */
static bool has_completed, has_failed;

/* Returns the next line from QEMU, after noting if it is such an event. */
static const char *qmp_read(void)
{
	static size_t size;
	static char *line;

	if (getline(&line, &size, monitor) < 0)
		return NULL;
	has_completed |= !!strstr(line, "\"status\": \"completed\"");
	has_failed |= !!strstr(line, "\"status\": \"failed\"");
	return line;
}

static bool qmp(const char *command, const char *arguments)
{
	const char *line;

	dprintf(fileno(monitor), "{\"execute\": \"%s\", \"arguments\": {%s}}\n",
		command, arguments);
	while ((line = qmp_read()) && !strstr(line, "\"error\":"))
		if (strstr(line, "\"return\":"))
			return true;
	return false;
}

static bool qmp_open(int fd)
{
	monitor = fdopen(fd, "r");
	return monitor && qmp("qmp_capabilities", "") &&
	       qmp("migrate-set-capabilities",
		   "\"capabilities\": [{\"capability\": \"events\", \"state\": true}]") &&
	       qmp("migrate-set-parameters", "\"max-bandwidth\": 100000000000");
}

static bool start_migration(const char *command, const char *socket)
{
	char uri[PATH_MAX + 32];

	snprintf(uri, sizeof(uri), "\"uri\": \"unix:%s\"", socket);
	return qmp(command, uri);
}

static bool await_migration(void)
{
	while (!has_completed && !has_failed && qmp_read())
		;
	return has_completed;
}

static bool receive_stream(int from, int file)
{
	static char data[1 << 18];
	uint64_t sum = 0, offset = 0;
	ssize_t length;

	while ((length = recv(from, data, sizeof(data), MSG_WAITALL)) > 0) {
		if (!write_all(file, data, length))
			return false;
		sum += checksum(data, length, offset);
		offset += length;
	}
	sum += offset;
	return !length && write_all(file, &sum, sizeof(sum));
}

/* If this fails, for want of disk space or since a device cannot be saved, the guest still runs. */
bool state_save(int fd, const char *dir)
{
	char socket[PATH_MAX], path[PATH_MAX];
	int listener, file, stream;
	bool saved = false;

	snprintf(socket, sizeof(socket), "%s/migration", dir);
	snprintf(path, sizeof(path), "%s/state", dir);
	listener = listen_at(socket);
	file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	if (qmp_open(fd) && qmp("stop", "") && start_migration("migrate", socket)) {
		stream = accept(listener, NULL, NULL);
		saved = receive_stream(stream, file);
		close(stream);
		saved &= await_migration();
	}
	qmp("cont", "");
	close(listener);
	return !close(file) && saved;
}

bool state_restore(int fd, const char *dir)
{
	char socket[PATH_MAX], path[PATH_MAX], *data;
	int file, stream;
	bool sent;
	uint64_t sum;
	off_t length;

	snprintf(socket, sizeof(socket), "%s/migration", dir);
	snprintf(path, sizeof(path), "%s/state", dir);
	file = open(path, O_RDONLY);
	length = lseek(file, -sizeof(sum), SEEK_END);
	if (length <= 0 || read(file, &sum, sizeof(sum)) != sizeof(sum))
		return false;
	data = mmap(NULL, length, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
	close(file);
	if (data == MAP_FAILED || checksum(data, length, 0) + length != sum)
		return false;

	if (!qmp_open(fd) || !start_migration("migrate-incoming", socket))
		return false;
	stream = connect_to(socket);
	sent = write_all(stream, data, length);
	close(stream);
	munmap(data, length);
	return sent && await_migration() && qmp("cont", "");
}
