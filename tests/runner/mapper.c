// SPDX-License-Identifier: GPL-2.0
/*
 * mapper FILE SOCKET
 *
 * Bind a Unix socket, and store "first" in a shared mapping of FILE. Then print "mapped", and
 * store the next five bytes of input, if there are any. That changes none of the file's times.
 */

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define LENGTH 5

int main(int argc, char **argv)
{
	int file = open(argv[1], O_RDWR | O_CREAT, 0644);
	struct sockaddr_un address = { AF_UNIX };
	char *bytes;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[2]);
	if (bind(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, sizeof(address)))
		err(1, "bind");
	if (ftruncate(file, LENGTH))
		err(1, "ftruncate");
	bytes = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (bytes == MAP_FAILED)
		err(1, "mmap");
	close(file);
	memcpy(bytes, "first", LENGTH);
	dprintf(STDOUT_FILENO, "mapped\n");
	return read(STDIN_FILENO, bytes, LENGTH) < 0;
}
