/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hold windows: when send completions are held back, and for how long.
 *
 * Each request on a CQ joins that CQ's current window, and completes when the window ends. Most
 * windows last a fraction of a millisecond. A long one outlasts a program that sleeps instead of
 * polling, and is extended while that program keeps posting. But it ends after a few exchanges with
 * the peer, each a reply and a request after it: a program may rightly count on a send queue that
 * is far deeper than the requests it has in flight.
 *
 * Programs repeat themselves, so a mistake tends to come early, or with something new. Long windows
 * are therefore certain at first and then ever rarer: their number grows with the logarithm of the
 * requests. The PRNG is indexed by requests and not by time, so a seed repeats its choices.
 */

#ifndef _VDEV_CHECK_WINDOW_H
#define _VDEV_CHECK_WINDOW_H

#include "device/host.h"

/* Each kind of choice has its own sequence of pseudo-random numbers. */
enum vdev_prng_stream {
	VDEV_PRNG_REQUEST,
	VDEV_PRNG_FULL_QUEUE,
	VDEV_PRNG_DELAYS,
	VDEV_PRNG_HIDE,
	VDEV_PRNG_ARM,
};

struct vdev_windows {
	u32 seed;
	u32 requests;
	u32 full_queues;	/* requests that filled their queue, at most one for each depth */
	u32 next_full_queue;	/* the first request that can count as the next of those */
	u32 opcodes;		/* a bit for each that has been used */

	/* Of the current window. */
	u32 number;
	u64 ends;
	u64 latest;		/* to which a long window can be extended; 0 in a short one */
	u32 exchanges;
	bool saw_reply;		/* since the last request */
};

/* What is to happen to one request. */
struct vdev_delays {
	u32 window;
	u64 starts_at;		/* or 0, for at once */
	u64 held_until;		/* or 0, in a short window */
	bool loses_ack;
	bool meets_rnr;
};

/* True for the first @certain values of @n, and later with a chance of 2 in @n. */
bool vdev_window_rarely(const struct vdev_windows *windows, enum vdev_prng_stream stream, u32 n,
			u32 certain);
/* For a request that has just been posted, and is one of @outstanding in a queue of @depth. */
struct vdev_delays vdev_window_add(struct vdev_windows *windows, u32 opcode, u32 outstanding,
				   u32 depth, u32 max_exchanges);
/* A request of the peer's is delayed until @time, and the peer may need it in order to reply. */
void vdev_window_await_peer(struct vdev_windows *windows, u64 time);
/* A message has come for a QP of this CQ. Its owner gets time to act on it. */
void vdev_window_saw_reply(struct vdev_windows *windows);

#endif
