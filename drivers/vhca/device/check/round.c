// SPDX-License-Identifier: GPL-2.0

#include <vhca/fault.h>

#include "round.h"

#define EARLY_REQUESTS 12
#define WARM_UP_REQUESTS 64
#define EARLY_LATE_STARTS 4
#define EARLY_FILLS 3
/* With more outstanding, a request shares its round with others that have had their chance. */
#define STREAM 16

/* Each of these times is longer by up to an eighth, as the dice fall. */
#define SHORT_ROUND_NS (100 * NSEC_PER_USEC)
#define WARM_UP_ROUND_NS (26 * NSEC_PER_MSEC)
#define LONG_ROUND_NS (70 * NSEC_PER_MSEC)
#define LATE_START_NS (30 * NSEC_PER_MSEC)

#define EXTENSION_NS (40 * NSEC_PER_MSEC)
#define LONGEST_ROUND_NS (500 * NSEC_PER_MSEC)

static u32 roll(const struct vdev_rounds *rounds, enum vdev_dice dice, u32 n)
{
	return vhca_prng((u64)dice << 32 | rounds->seed, n);
}

bool vdev_rounds_rarely(const struct vdev_rounds *rounds, enum vdev_dice dice, u32 n, u32 certain)
{
	return n < certain || roll(rounds, dice, n) % n < 2;
}

static u32 vary(u32 ns, u32 dice)
{
	return ns + dice % (ns / 8);
}

static void extend(struct vdev_rounds *rounds, u64 until)
{
	if (rounds->latest)
		rounds->ends = max(rounds->ends, min(until, rounds->latest));
}

struct vdev_plan vdev_rounds_join(struct vdev_rounds *rounds, u32 opcode, u32 outstanding,
				  u32 depth, u32 max_turns)
{
	u32 n = rounds->requests++, dice = roll(rounds, VDEV_DICE_PLAN, n);
	bool is_long = outstanding <= STREAM &&
		       vdev_rounds_rarely(rounds, VDEV_DICE_REQUEST, n, EARLY_REQUESTS);
	u64 now = vdev_host_now();
	struct vdev_plan plan = {};

	is_long |= !(rounds->opcodes & BIT(opcode));
	rounds->opcodes |= BIT(opcode);
	if (outstanding >= depth && (s32)(n - rounds->next_lap) >= 0) {
		is_long |= vdev_rounds_rarely(rounds, VDEV_DICE_FILL, rounds->fills++, EARLY_FILLS);
		rounds->next_lap = n + depth;
	}

	rounds->turns += rounds->saw_reply;
	rounds->saw_reply = false;
	if (now >= rounds->ends || rounds->turns >= max_turns) {
		rounds->turns = 0;
		rounds->number++;
		rounds->ends = now + vary(SHORT_ROUND_NS, dice);
		rounds->latest = 0;
	}
	plan.round = rounds->number;
	extend(rounds, now + EXTENSION_NS);
	if (!is_long && n >= WARM_UP_REQUESTS)
		return plan;

	rounds->latest = rounds->latest ?: now + LONGEST_ROUND_NS;
	extend(rounds, now + vary(is_long ? LONG_ROUND_NS : WARM_UP_ROUND_NS, dice));
	if (is_long && (n < EARLY_LATE_STARTS || dice >> 31)) {
		plan.starts = now + vary(LATE_START_NS, dice);
		extend(rounds, plan.starts + vary(LONG_ROUND_NS, dice));
	}
	plan.held_until = rounds->ends;
	if (!is_long)
		return plan;

	plan.loses_ack = (dice >> 28 & 7) < 2;
	plan.meets_rnr = (dice >> 28 & 7) == 2;
	return plan;
}

void vdev_rounds_await_peer(struct vdev_rounds *rounds, u64 time)
{
	if (vdev_host_now() < rounds->ends && !rounds->saw_reply)
		extend(rounds, time + LONG_ROUND_NS);
}

void vdev_rounds_reply(struct vdev_rounds *rounds)
{
	u64 now = vdev_host_now();

	if (now < rounds->ends && !rounds->saw_reply)
		extend(rounds, now + EXTENSION_NS);
	rounds->saw_reply = true;
}
