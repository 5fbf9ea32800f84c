/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the host and the guest say to each other: frames on one virtio serial port.
 *
 * The guest speaks first, because a port drops what arrives before it is open. After it has been
 * resumed, each command has a channel of its own on the port (mux.c):
 *
 *	host				guest
 *	REQUEST..., START	->
 *	STDIN, RESIZE, ACK	<->	STDOUT, STDERR, ACK
 *				<-	ENDED, STDERR for messages, COPIED, EXIT
 *
 * The host closes its side of a channel early to have the command killed.
 */
#ifndef PROTOCOL_H
#define PROTOCOL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <time.h>

/* As in scripts/lib/common.sh */
#define EXIT_TIMEOUT	124
#define EXIT_SETUP	125

/*
 * Each frame of a stream is acknowledged once it has been delivered. A window of them fits in a
 * Unix socket's buffer, so a command that does not read holds up no other channel.
 */
#define FRAME_MAX	32768
#define OUTPUT_WINDOW	4

#define SEED_SIZE	64

enum frame_type {
	FRAME_BOOTED,	/* the guest has nothing of the host's mounted, and can be saved */
	FRAME_RESUME,	/* a seed for the guest's random numbers */
	FRAME_READY,
	FRAME_CLOSE,	/* the sender's last frame on this channel */

	FRAME_REQUEST,	/* the next part of the request: see guest/command.c */
	FRAME_START,
	FRAME_STDIN,	/* empty at the end of input. The window is one frame */
	FRAME_RESIZE,
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_ACK,
	FRAME_ENDED,	/* all output has been sent */
	FRAME_COPIED,	/* so have the files */
	FRAME_EXIT,
};

struct start {
	struct timespec now;	/* by the host's clock */
	bool terminal;		/* stdin and stdout are one */
	bool terminal_stderr;	/* and so is stderr */
	struct winsize size;
};

struct frame {
	struct {
		uint32_t channel;	/* on the port only */
		uint16_t type;
		uint16_t length;
	} head;
	union {
		char data[FRAME_MAX];
		struct start start;
		struct winsize size;
		int status;
	};
};

/* protocol.c */
bool write_all(int fd, const void *data, size_t length);
bool write_frame(int fd, const struct frame *frame);
bool send_frame(int fd, enum frame_type type, const void *data, size_t length);
bool receive_frame(int fd, struct frame *frame);
/* Of bytes at @offset, a multiple of 8. The sums of a file's parts add up, and zeros add 0. */
uint64_t checksum(const void *data, size_t length, uint64_t offset);

/* mux.c. Each channel is a stream socket, which these take over. */
void mux_add(int port, uint32_t channel, int fd);
/* Returns once @port is closed. @accept, if not NULL, gives the socket for a new channel. */
void mux_run(int port, int (*accept)(void));

/* client.c. Runs a command whose request has been sent, on our streams. -1 is no exit status. */
int client_run(int fd, int input);
/* For signal handlers. Has the command killed. */
void client_interrupt(int status);
/* The first argument of client_interrupt(), or 0. */
extern atomic_int client_interrupted;

#endif
