// SPDX-License-Identifier: GPL-2.0

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "protocol.h"

bool write_all(int fd, const void *data, size_t length)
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

static bool read_all(int fd, void *data, size_t length)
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

bool write_frame(int fd, const struct frame *frame)
{
	return write_all(fd, frame, sizeof(frame->head) + frame->head.length);
}

bool send_frame(int fd, enum frame_type type, const void *data, size_t length)
{
	struct frame frame;

	frame.head.channel = 0;
	frame.head.type = type;
	frame.head.length = length;
	memcpy(frame.data, data, length);
	return write_frame(fd, &frame);
}

bool receive_frame(int fd, struct frame *frame)
{
	return read_all(fd, &frame->head, sizeof(frame->head)) && frame->head.length <= FRAME_MAX &&
	       read_all(fd, frame->data, frame->head.length);
}

static uint64_t checksum_word(uint64_t word, uint64_t offset)
{
	word *= (offset + 1) * 0x9e3779b97f4a7c15;
	return (word ^ word >> 32) * 0xd6e8feb86659fd93;
}

uint64_t checksum(const void *data, size_t length, uint64_t offset)
{
	uint64_t sum = 0, word;
	size_t at;

	for (at = 0; length - at >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, data + at, sizeof(word));
		sum += checksum_word(word, offset + at);
	}
	word = 0;
	memcpy(&word, data + at, length - at);
	return sum + checksum_word(word, offset + at);
}
