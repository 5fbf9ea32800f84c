// SPDX-License-Identifier: GPL-2.0
/* What QEMU does for an ivshmem-doorbell and a memory-backend-file. */
#include <endian.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "rig.h"

/* A message of the server is a number, perhaps with a file descriptor. */
static int64_t receive_message(int socket, int *fd)
{
	char control[CMSG_SPACE(sizeof(int))] TEST_ATTRIBUTE(aligned(8));
	struct pollfd ready = { socket, POLLIN };
	int64_t number;
	struct iovec data = { &number, sizeof(number) };
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};

	ASSERT_EQ(poll(&ready, 1, DEADLINE_SECONDS * 1000), 1);
	ASSERT_EQ(recvmsg(socket, &message, MSG_CMSG_CLOEXEC), sizeof(number));
	ASSERT_EQ(!!message.msg_controllen, !!fd);
	if (fd)
		memcpy(fd, CMSG_DATA((struct cmsghdr *)control), sizeof(*fd));
	return le64toh(number);
}

static void *map(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	struct stat file;

	ASSERT(memory != MAP_FAILED);
	ASSERT_EQ(fstat(fd, &file), 0);
	ASSERT_EQ(file.st_size, size);
	close(fd);
	return memory;
}

int guest_open_socket(const struct guest *guest)
{
	struct sockaddr_un address = { AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	ASSERT_LT(snprintf(address.sun_path, sizeof(address.sun_path), "%s.socket", guest->path),
		  sizeof(address.sun_path));
	ASSERT_EQ(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	return fd;
}

void guest_plug(struct guest *guest)
{
	char path[sizeof(guest->path) + 4];
	int64_t id;
	int fd;

	snprintf(path, sizeof(path), "%s.ram", guest->path);
	guest->memory = map(open(path, O_RDWR), MEMORY);
	guest->unused = PAGE;
	guest->socket = guest_open_socket(guest);

	ASSERT_EQ(receive_message(guest->socket, NULL), 0);
	id = receive_message(guest->socket, NULL);
	ASSERT_GT(id, 0);
	ASSERT_EQ(receive_message(guest->socket, &fd), -1);
	guest->registers = map(fd, VHCA_REGISTER_BAR_SIZE);
	/* A write of zero to the doorbell register is for vector 0 of peer 0. */
	ASSERT_EQ(receive_message(guest->socket, &guest->wake), 0);
	for (int i = 0; i < VECTORS; i++)
		ASSERT_EQ(receive_message(guest->socket, &guest->vectors[i]), id);
}

void guest_unplug(struct guest *guest)
{
	close(guest->socket);
	close(guest->wake);
	for (int i = 0; i < VECTORS; i++)
		close(guest->vectors[i]);
	munmap(guest->registers, VHCA_REGISTER_BAR_SIZE);
	munmap(guest->memory, MEMORY);
}

void guest_reset(struct guest *guest)
{
	STORE(*(__u32 *)guest_at(guest, VHCA_BOOT_ID_ADDRESS), 0);
}

void *guest_at(const struct guest *guest, __u64 dma)
{
	ASSERT(dma < LOW_END || (dma >= HIGH_START && dma < HIGH_END));
	return guest->memory + (dma < LOW_END ? dma : dma - HIGH_START + LOW_END);
}

void guest_wake(struct guest *guest)
{
	ASSERT_EQ(eventfd_write(guest->wake, 1), 0);
	guest->wakes++;
}

__u64 guest_interrupts(struct guest *guest, int vector)
{
	struct pollfd raised = { guest->vectors[vector], POLLIN };
	eventfd_t count = 0;

	if (poll(&raised, 1, 0))
		ASSERT_EQ(eventfd_read(raised.fd, &count), 0);
	return count;
}
