// SPDX-License-Identifier: GPL-2.0

#include <vhca/fault.h>

#include "window.h"

#define EARLY_REQUESTS 12
#define WARM_UP_REQUESTS 64
#define EARLY_LATE_STARTS 4
#define EARLY_FULL_QUEUES 3
/* With more outstanding, a request starts no long window by chance: the earlier ones could. */
#define MAX_OUTSTANDING 16

/* Each of these times is longer by up to an eighth, at random. */
#define SHORT_WINDOW_NS (100 * NSEC_PER_USEC)
#define WARM_UP_WINDOW_NS (26 * NSEC_PER_MSEC)
#define LONG_WINDOW_NS (70 * NSEC_PER_MSEC)
#define LATE_START_NS (30 * NSEC_PER_MSEC)

#define EXTENSION_NS (40 * NSEC_PER_MSEC)
#define LONGEST_WINDOW_NS (500 * NSEC_PER_MSEC)

static u32 vdev_window_random(const struct vdev_windows *windows, enum vdev_prng_stream stream,
			      u32 n)
{
	return vhca_prng((u64)stream << 32 | windows->seed, n);
}

bool vdev_window_rarely(const struct vdev_windows *windows, enum vdev_prng_stream stream, u32 n,
			u32 certain)
{
	return n < certain || vdev_window_random(windows, stream, n) % n < 2;
}

static u32 vdev_window_vary(u32 ns, u32 random)
{
	return ns + random % (ns / 8);
}

static void vdev_window_extend(struct vdev_windows *windows, u64 until)
{
	if (windows->latest)
		windows->ends = max(windows->ends, min(until, windows->latest));
}

struct vdev_delays vdev_window_add(struct vdev_windows *windows, u32 opcode, u32 outstanding,
				   u32 depth, u32 max_exchanges)
{
	u32 n = windows->requests++, random = vdev_window_random(windows, VDEV_PRNG_DELAYS, n);
	bool is_long = outstanding <= MAX_OUTSTANDING &&
		       vdev_window_rarely(windows, VDEV_PRNG_REQUEST, n, EARLY_REQUESTS);
	u64 now = vdev_host_now();
	struct vdev_delays delays = {};

	is_long |= !(windows->opcodes & BIT(opcode));
	windows->opcodes |= BIT(opcode);
	if (outstanding >= depth && (s32)(n - windows->next_full_queue) >= 0) {
		is_long |= vdev_window_rarely(windows, VDEV_PRNG_FULL_QUEUE, windows->full_queues++,
					      EARLY_FULL_QUEUES);
		windows->next_full_queue = n + depth;
	}

	windows->exchanges += windows->saw_reply;
	windows->saw_reply = false;
	if (now >= windows->ends || windows->exchanges >= max_exchanges) {
		windows->exchanges = 0;
		windows->number++;
		windows->ends = now + vdev_window_vary(SHORT_WINDOW_NS, random);
		windows->latest = 0;
	}
	delays.window = windows->number;
	vdev_window_extend(windows, now + EXTENSION_NS);
	if (!is_long && n >= WARM_UP_REQUESTS)
		return delays;

	windows->latest = windows->latest ?: now + LONGEST_WINDOW_NS;
	vdev_window_extend(windows,
			   now + vdev_window_vary(is_long ? LONG_WINDOW_NS : WARM_UP_WINDOW_NS,
						  random));
	if (is_long && (n < EARLY_LATE_STARTS || random >> 31)) {
		delays.starts_at = now + vdev_window_vary(LATE_START_NS, random);
		vdev_window_extend(windows,
				   delays.starts_at + vdev_window_vary(LONG_WINDOW_NS, random));
	}
	delays.held_until = windows->ends;
	if (!is_long)
		return delays;

	delays.loses_ack = (random >> 28 & 7) < 2;
	delays.meets_rnr = (random >> 28 & 7) == 2;
	return delays;
}

void vdev_window_await_peer(struct vdev_windows *windows, u64 time)
{
	if (vdev_host_now() < windows->ends && !windows->saw_reply)
		vdev_window_extend(windows, time + LONG_WINDOW_NS);
}

void vdev_window_saw_reply(struct vdev_windows *windows)
{
	u64 now = vdev_host_now();

	if (now < windows->ends && !windows->saw_reply)
		vdev_window_extend(windows, now + EXTENSION_NS);
	windows->saw_reply = true;
}
