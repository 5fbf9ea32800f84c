// SPDX-License-Identifier: GPL-2.0
/*
 * Channels on one port, the same in the host and the guest. A thread for each channel copies its
 * frames to the port, and mux_run() copies the port's frames to their channels.
 */

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "protocol.h"

struct channel {
	LIST_ENTRY(channel) link;	/* until the other side has closed it */
	uint32_t number;
	int port;
	int fd;
	atomic_int directions;		/* that are still open */
};

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t port_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, channel) channels;

static void close_direction(struct channel *channel)
{
	if (--channel->directions)
		return;
	close(channel->fd);
	free(channel);
}

static void *copy_to_port(void *data)
{
	struct channel *channel = data;
	struct frame frame;

	do {
		if (!receive_frame(channel->fd, &frame)) {
			frame.head.type = FRAME_CLOSE;
			frame.head.length = 0;
		}
		frame.head.channel = channel->number;
		pthread_mutex_lock(&port_lock);
		write_frame(channel->port, &frame);
		pthread_mutex_unlock(&port_lock);
	} while (frame.head.type != FRAME_CLOSE);
	close_direction(channel);
	return NULL;
}

void mux_add(int port, uint32_t number, int fd)
{
	struct channel *channel = malloc(sizeof(*channel));
	pthread_t thread;

	if (!channel)
		err(EXIT_SETUP, "a new channel");
	*channel = (struct channel) { .number = number, .port = port, .fd = fd, .directions = 2 };
	pthread_mutex_lock(&list_lock);
	LIST_INSERT_HEAD(&channels, channel, link);
	pthread_mutex_unlock(&list_lock);
	if (pthread_create(&thread, NULL, copy_to_port, channel))
		errx(EXIT_SETUP, "cannot start a thread");
	pthread_detach(thread);
}

static struct channel *find_channel(const struct frame *frame)
{
	struct channel *channel;

	pthread_mutex_lock(&list_lock);
	LIST_FOREACH(channel, &channels, link)
		if (channel->number == frame->head.channel)
			break;
	if (channel && frame->head.type == FRAME_CLOSE)
		LIST_REMOVE(channel, link);
	pthread_mutex_unlock(&list_lock);
	return channel;
}

void mux_run(int port, int (*accept)(void))
{
	struct frame frame;

	while (receive_frame(port, &frame)) {
		struct channel *channel = find_channel(&frame);

		if (!channel && accept) {
			mux_add(port, frame.head.channel, accept());
			channel = find_channel(&frame);
		}
		if (!channel)
			continue;
		if (frame.head.type != FRAME_CLOSE) {
			write_frame(channel->fd, &frame);
			continue;
		}
		shutdown(channel->fd, SHUT_WR);
		close_direction(channel);
	}
}
