/* SPDX-License-Identifier: GPL-2.0 */
/*
 * When send completions are held back, and for how long.
 *
 * The requests on one CQ complete in rounds, all of a round at its end. Most
 * rounds take a fraction of a millisecond. A long one outlasts a program that
 * sleeps and hopes, and goes on while that program keeps posting. It lasts for
 * only a few turns of a dialogue, each a reply and a request after it: a program
 * may well count on a send queue that is far deeper than its dialogue.
 *
 * Programs repeat themselves, so a mistake tends to come early, or with
 * something new. Long rounds are therefore certain at first and then ever
 * rarer: their number grows with the logarithm of the requests. The dice count
 * requests and not time, so a seed repeats its choices.
 */

#ifndef _VDEV_CHECK_ROUND_H
#define _VDEV_CHECK_ROUND_H

#include "device/host.h"

enum vdev_dice {
	VDEV_DICE_REQUEST,
	VDEV_DICE_FILL,
	VDEV_DICE_PLAN,
	VDEV_DICE_CURTAIN,
	VDEV_DICE_STALL,
};

struct vdev_rounds {
	u32 seed;
	u32 requests;
	u32 fills;	/* at most one counts in each lap of a queue ... */
	u32 next_lap;	/* ... which starts with this request */
	u32 opcodes;	/* a bit for each that has been used */
	u32 number;
	u64 ends;
	u64 latest;	/* that a long round may end; 0 in a short one */
	u32 turns;	/* of this round */
	bool saw_reply;	/* since the last request */
};

/* What is to happen to one request. */
struct vdev_plan {
	u32 round;
	u64 starts;	/* or 0, for at once */
	u64 held_until;	/* or 0, for only a moment */
	bool loses_ack;
	bool meets_rnr;
};

/* True for the first @certain values of @n, and later with a chance of 2 in @n. */
bool vdev_rounds_rarely(const struct vdev_rounds *rounds, enum vdev_dice dice, u32 n, u32 certain);
/*
 * For a request that has just been posted, and is one of @outstanding in a queue of
 * @depth. It starts a new round if this one has had @max_turns.
 */
struct vdev_plan vdev_rounds_join(struct vdev_rounds *rounds, u32 opcode, u32 outstanding,
				  u32 depth, u32 max_turns);
/* A peer's request is held until @time. It may need that one in order to reply. */
void vdev_rounds_await_peer(struct vdev_rounds *rounds, u64 time);
/* A message has come for a QP of this CQ. Its owner gets time to act on it. */
void vdev_rounds_reply(struct vdev_rounds *rounds);

#endif
