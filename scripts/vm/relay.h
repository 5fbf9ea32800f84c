/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A command's standard streams and exit status, as frames on one virtio serial
 * port. The guest speaks first, because a port drops what arrives before it is
 * open; the host ends the VM, because only it knows that all output has arrived.
 */
#ifndef RELAY_H
#define RELAY_H

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define FRAME_MAX	16384
#define GUEST_PORT	3	/* guest-relay's descriptor */

/* As in scripts/lib/common.sh */
#define EXIT_TIMEOUT	124
#define EXIT_SETUP	125

enum frame_type {
	/* From the guest */
	FRAME_READY,
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_EXIT,	/* the status, in decimal */

	/* From the host */
	FRAME_START,	/* struct start */
	FRAME_STDIN,	/* empty at the end of input */
	FRAME_RESIZE,	/* struct winsize */

	/* From on-node, before all others */
	FRAME_COMMAND,
};

struct start {
	bool terminal;		/* stdin and stdout are one */
	bool terminal_stderr;	/* and so is stderr */
	struct winsize size;
};

struct frame {
	struct {
		uint32_t type;
		uint32_t length;
	} head;
	union {
		char data[FRAME_MAX];
		struct start start;
		struct winsize size;
	};
};

static inline bool write_all(int fd, const void *data, size_t length)
{
	while (length) {
		struct pollfd room = { .fd = fd, .events = POLLOUT };
		ssize_t done = write(fd, data, length);

		if (done < 0 && errno != EAGAIN && errno != EINTR)
			return false;
		if (done < 0) {
			poll(&room, 1, -1);
			continue;
		}
		data += done;
		length -= done;
	}
	return true;
}

static inline bool read_all(int fd, void *data, size_t length)
{
	while (length) {
		ssize_t done = read(fd, data, length);

		if (done <= 0)
			return false;
		data += done;
		length -= done;
	}
	return true;
}

static inline bool send_frame(int fd, enum frame_type type, const void *data, size_t length)
{
	struct frame frame;

	frame.head.type = type;
	frame.head.length = length;
	memcpy(frame.data, data, length);
	return write_all(fd, &frame, sizeof(frame.head) + length);
}

static inline bool receive_frame(int fd, struct frame *frame)
{
	return read_all(fd, &frame->head, sizeof(frame->head)) &&
	       frame->head.length <= FRAME_MAX &&
	       read_all(fd, frame->data, frame->head.length);
}

#endif
