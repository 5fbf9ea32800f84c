// SPDX-License-Identifier: GPL-2.0
/* A guest's memory and socket, and the server's side of QEMU's ivshmem protocol. */

#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon.h"

/* A function's ivshmem link has only two peers: the daemon and the guest. */
enum {
	IVSHMEM_VERSION = 0,
	IVSHMEM_MEMORY = -1,
	OUR_ID = 0,
	GUEST_ID = 1,
};

/* The memfd is sealed, since a file that shrank would kill us with SIGBUS. */
static int make_memory(const char *name, u64 size)
{
	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd >= 0 && (ftruncate(fd, size) ||
			fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))) {
		close(fd);
		return -1;
	}
	return fd;
}

static char *with_suffix(const char *path, const char *suffix)
{
	char *result;

	if (asprintf(&result, "%s.%s", path, suffix) < 0)
		err(EXIT_FAILURE, "%s", path);
	return result;
}

/* A path is stored only once its file has been created, since guest_close() removes the file. */
void guest_open(struct guest *guest, const char *path)
{
	char *memory_path = with_suffix(path, "ram"), *socket_path = with_suffix(path, "socket");
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char target[64];

	if (strlen(socket_path) >= sizeof(address.sun_path))
		errx(EXIT_FAILURE, "%s: too long for a socket", socket_path);
	strcpy(address.sun_path, socket_path);

	guest->memory = make_memory("guest", guest->size);
	snprintf(target, sizeof(target), "/proc/%d/fd/%d", getpid(), guest->memory);
	if (guest->memory < 0 || symlink(target, memory_path))
		err(EXIT_FAILURE, "%s", memory_path);
	guest->memory_path = memory_path;

	guest->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (guest->listener < 0 || bind(guest->listener, (void *)&address, sizeof(address)))
		err(EXIT_FAILURE, "%s", socket_path);
	guest->socket_path = socket_path;
	if (listen(guest->listener, MAX_FUNCTIONS))
		err(EXIT_FAILURE, "%s", socket_path);
}

void guest_close(struct guest *guest)
{
	if (guest->socket_path)
		unlink(guest->socket_path);
	if (guest->memory_path)
		unlink(guest->memory_path);
}

/* Sends one ivshmem message: @number, and with it @fd unless that is negative. */
static bool send_message(const struct function *function, s64 number, int fd)
{
	char control[CMSG_SPACE(sizeof(fd))] __aligned(8) = {};
	u64 word = htole64(number);
	struct iovec data = { &word, sizeof(word) };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };

	if (fd >= 0) {
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
		*CMSG_FIRSTHDR(&message) = (struct cmsghdr) {
			.cmsg_len = CMSG_LEN(sizeof(fd)),
			.cmsg_level = SOL_SOCKET,
			.cmsg_type = SCM_RIGHTS,
		};
		memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof(fd));
	}
	return sendmsg(function->socket, &message, MSG_NOSIGNAL) == sizeof(word);
}

static bool send_registers(struct function *function)
{
	int fd = make_memory("registers", VHCA_REGISTER_BAR_SIZE);
	struct vhca_registers *registers;
	bool sent = false;

	registers = mmap(NULL, VHCA_REGISTER_BAR_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (registers != MAP_FAILED) {
		function->registers = registers;
		memcpy(registers->signature, VHCA_PCI_SIGNATURE, sizeof(registers->signature));
		registers->version = htole32(VHCA_PCI_VERSION);
		registers->vectors = htole32(function->vectors);
		/* A locally administered unicast address. */
		registers->mac[0] = 0x02;
		sent = getrandom(registers->mac + 1, MAC_SIZE - 1, 0) == MAC_SIZE - 1 &&
			  send_message(function, IVSHMEM_MEMORY, fd);
	}
	close(fd);
	return sent;
}

static bool send_eventfd(const struct function *function, int id, int *fd)
{
	*fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return *fd >= 0 && send_message(function, id, *fd);
}

static bool send_setup(struct function *function)
{
	if (!send_message(function, IVSHMEM_VERSION, -1) || !send_message(function, GUEST_ID, -1) ||
	    !send_registers(function) || !send_eventfd(function, OUR_ID, &function->wake))
		return false;
	for (u32 i = 0; i < function->vectors; i++)
		if (!send_eventfd(function, GUEST_ID, &function->interrupts[i]))
			return false;
	return true;
}

static struct function *find_slot(void)
{
	for_each_function(function)
		if (!function->guest)
			return function;
	return function_slots < MAX_FUNCTIONS ? &functions[function_slots++] : NULL;
}

void guest_accept(const struct guest *guest, u32 vectors)
{
	int socket = accept4(guest->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct function *function = socket < 0 ? NULL : find_slot();

	if (!function) {
		warnx("%s: no room for another function", guest->socket_path);
		close(socket);
		return;
	}

	*function = (struct function) { guest, socket, .wake = -1, .vectors = vectors };
	memset(function->interrupts, -1, sizeof(function->interrupts));
	if (!send_setup(function)) {
		warn("%s", guest->socket_path);
		function_disconnect(function);
	}
}

void function_disconnect(struct function *function)
{
	function_stop(function);
	if (function->registers)
		munmap(function->registers, VHCA_REGISTER_BAR_SIZE);
	for (u32 i = 0; i < function->vectors; i++)
		close(function->interrupts[i]);
	close(function->wake);
	close(function->socket);
	function->guest = NULL;
}
