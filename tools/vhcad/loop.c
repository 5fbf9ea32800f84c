// SPDX-License-Identifier: GPL-2.0
/* The main loop: it works, polls for more work for a moment, and then sleeps. */

#include <err.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <time.h>

#include "daemon.h"

/* How long a busy daemon may leave its sockets alone. */
#define POLL_INTERVAL_NS (10 * NSEC_PER_MSEC)
#define MAX_BACKOFF 255U

/*
 * Polling pays only while the guest's CPUs have cores beside ours. If we have displaced the one
 * that we wait for, it wastes the whole period. So it backs off when it finds nothing.
 */
struct polling {
	u64 period_ns;
	u64 busy_at;
	bool has_begun;
	u32 backoff;
	u32 sleeps_left;	/* before polling is tried again */
};

struct loop {
	const struct guest *guests;
	unsigned int guest_count;
	u32 vectors;
	int signals;
	sigset_t blocked_in_sleep;
	u64 polled_at;
};

/* Fires the devices' timers, and returns the time. */
static u64 tick(void)
{
	u64 now = vdev_host_now();

	host_advance_to(now);
	return now;
}

/* Does a bounded amount of each kind of work, so that no function and no QP starves another. */
static bool step(void)
{
	bool busy = false;

	/* Resets come first, since one function's requests write to another's guest. */
	for_each_function(function)
		function_follow_reset(function);
	for_each_function(function)
		busy |= function->guest && function_step(function);
	busy |= host_run_work();
	busy |= switch_packets();
	for_each_function(function)
		if (function->vdev)
			function_interrupt(function);
	return busy;
}

static void set_polling(bool polling)
{
	for_each_function(function)
		if (function->vdev)
			WRITE_ONCE(function->exchange->polling, polling);
	/* Either we see what a driver posts now, or it sees that it has to wake us. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

static void note_work(struct polling *polling)
{
	polling->busy_at = tick();
	if (polling->has_begun && polling->backoff)
		polling->backoff--;
	polling->has_begun = false;
}

/* There is no work. Returns false if it is time to sleep. */
static bool keeps_polling(struct polling *polling, u64 now)
{
	if (!polling->sleeps_left && now - polling->busy_at < polling->period_ns) {
		polling->has_begun = true;
		return true;
	}

	if (polling->has_begun) {
		polling->backoff = min(2 * polling->backoff + 1, MAX_BACKOFF);
		polling->sleeps_left = polling->backoff;
	} else if (polling->sleeps_left) {
		polling->sleeps_left--;
	}
	polling->has_begun = false;
	return false;
}

/* Waits until @end at most. Returns false when it is time to exit. */
static bool poll_until(struct loop *loop, u64 end)
{
	struct pollfd fds[1 + MAX_GUESTS + 2 * MAX_FUNCTIONS], *fd = fds;
	u64 now = vdev_host_now(), wait = end > now ? end - now : 0;
	struct timespec timeout = { wait / NSEC_PER_SEC, wait % NSEC_PER_SEC };

	*fd++ = (struct pollfd) { loop->signals, POLLIN };
	for_each_function(function) {
		*fd++ = (struct pollfd) { function->guest ? function->wake : -1, POLLIN };
		*fd++ = (struct pollfd) { function->guest ? function->socket : -1, POLLIN };
	}
	for (unsigned int i = 0; i < loop->guest_count; i++)
		*fd++ = (struct pollfd) { loop->guests[i].listener, POLLIN };

	loop->polled_at = now;
	if (ppoll(fds, fd - fds, end == HOST_NEVER ? NULL : &timeout,
		  &loop->blocked_in_sleep) <= 0)
		return true;

	fd = fds + 1;
	for_each_function(function) {
		if (fd++->revents)
			function_count_wakes(function);
		/* QEMU never writes to its socket, so an event there is a disconnection. */
		if (fd++->revents)
			function_disconnect(function);
	}
	for (unsigned int i = 0; i < loop->guest_count; i++)
		if (fd++->revents)
			guest_accept(&loop->guests[i], loop->vectors);
	return !fds[0].revents;
}

static int catch_signals(void)
{
	sigset_t set;
	int fd;

	sigemptyset(&set);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	fd = signalfd(-1, &set, SFD_CLOEXEC);
	if (fd < 0 || sigprocmask(SIG_BLOCK, &set, NULL))
		err(EXIT_FAILURE, "cannot catch signals");
	return fd;
}

void serve(const struct guest *guests, unsigned int count, u32 vectors, u64 busy_poll_ns)
{
	struct loop loop = { guests, count, vectors, catch_signals() };
	struct polling polling = { busy_poll_ns };
	bool running = true;

	host_use_real_clock();
	fence_start();
	/* The fence's timer need not end a sleep: its handler runs as soon as the sleep ends. */
	sigprocmask(SIG_BLOCK, NULL, &loop.blocked_in_sleep);
	sigaddset(&loop.blocked_in_sleep, SIGALRM);
	puts("ready");
	fflush(stdout);
	while (running) {
		u64 now = tick();

		if (step()) {
			note_work(&polling);
		} else if (!keeps_polling(&polling, now)) {
			set_polling(false);
			if (!step())
				running = poll_until(&loop, host_next_timer());
			/* Notice resets before set_polling() writes to memory that they freed. */
			tick();
			step();
			set_polling(true);
			polling.busy_at = tick();
		}
		if (running && now > loop.polled_at + POLL_INTERVAL_NS)
			running = poll_until(&loop, 0);
	}
}
