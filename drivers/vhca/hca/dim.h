/* SPDX-License-Identifier: GPL-2.0 */
/* Fitting RDMA DIM's profiles to an adapter that is only as fast as a CPU. */

#ifndef _VHCA_HCA_DIM_H
#define _VHCA_HCA_DIM_H

#include <linux/math.h>
#include <linux/minmax.h>
#include <vhca/command.h>

/* Half of the events that DIM looks at, so that its rate and our backlog are of one load. */
#define VHCA_BACKLOG_POLLS 32

/* The most CQEs that a poll has lately found waiting. Written under the CQ's lock. */
struct vhca_backlog {
	u32 recent;
	u32 peak;	/* of the last @polls */
	u32 polls;
};

static inline void vhca_backlog_note(struct vhca_backlog *backlog, u32 waiting)
{
	backlog->peak = max(backlog->peak, waiting);
	if (++backlog->polls == VHCA_BACKLOG_POLLS) {
		WRITE_ONCE(backlog->recent, backlog->peak);
		backlog->peak = 0;
		backlog->polls = 0;
	}
}

/*
 * DIM's profiles wait for 1 to 32 us, which is over before our next CQE. So we take
 * only their @count, and wait as long as it takes at @per_ms CQEs a millisecond.
 *
 * A consumer whose requests have all completed sits idle until we tell it. So the
 * count leaves a sixth of its @backlog in flight, or is none if requests come singly.
 */
static inline struct vhca_moderation vhca_dim_moderation(u32 count, u32 per_ms, u32 backlog)
{
	const u32 count_factor = 8, longest_us = 1000;

	if (count < 2 || backlog < 3 || !per_ms)
		return (struct vhca_moderation) {};

	count = min(count * count_factor, backlog * 5 / 6);
	return (struct vhca_moderation) {
		.count = count,
		.period_us = min(DIV_ROUND_UP(count * 1000, per_ms), longest_us),
	};
}

#endif
