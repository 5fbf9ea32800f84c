// SPDX-License-Identifier: GPL-2.0
/* The clock, which is virtual unless it is told otherwise, and its timers. */

#include <time.h>

#include "user_host.h"

static u64 now = NSEC_PER_SEC;
static bool is_real;
static u64 calls;
/* By time, then in the order of starting. */
static struct list_head running = { &running, &running };

static struct vdev_timer *to_timer(struct list_head *link)
{
	return container_of(link, struct vdev_timer, link);
}

void host_use_real_clock(void)
{
	is_real = true;
}

/* Read afresh each time: after a stall of the process, an older reading would shorten a wait. */
u64 vdev_host_now(void)
{
	struct timespec time;

	if (!is_real)
		return now;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

void vdev_timer_init(struct vdev_timer *timer, void (*expire)(struct vdev_timer *))
{
	INIT_LIST_HEAD(&timer->link);
	timer->expire = expire;
}

void vdev_timer_stop(struct vdev_timer *timer)
{
	calls++;
	list_del_init(&timer->link);
}

void vdev_timer_stop_sync(struct vdev_timer *timer)
{
	might_sleep();
	vdev_timer_stop(timer);
}

void vdev_timer_start(struct vdev_timer *timer, u64 delay_ns)
{
	struct list_head *later = &running;

	vdev_timer_stop(timer);
	timer->due = vdev_host_now() + delay_ns;
	/* From the back, which is where most timers belong. */
	while (later->prev != &running && to_timer(later->prev)->due > timer->due)
		later = later->prev;
	list_add_tail(&timer->link, later);
}

u64 host_next_timer(void)
{
	return list_empty(&running) ? HOST_NEVER : to_timer(running.next)->due;
}

void host_advance_to(u64 time)
{
	while (!list_empty(&running) && host_next_timer() <= time) {
		struct vdev_timer *timer = to_timer(running.next);

		list_del_init(&timer->link);
		now = max(now, timer->due);
		host_context.in_irq = true;
		timer->expire(timer);
		host_context.in_irq = false;
	}
	if (time > now)
		now = time;
}

u64 host_timer_calls(void)
{
	return calls;
}
