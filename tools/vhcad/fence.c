// SPDX-License-Identifier: GPL-2.0
/*
 * A driver that gets no answer resets its function, waits VHCA_STOP_MS, and frees its
 * memory. If we were only stopped, we might then go on with a copy into that memory. But
 * the timer's signal is pending by then, and its handler runs before our next instruction.
 */

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "daemon.h"

static_assert(VHCA_STOP_MS > 1000, "the timer ticks once a second");

/* Private pages take the place of the guest's, so that every pointer stays valid. */
void fence_off(struct function *function)
{
	if (mmap(function->memory, function->guest->size, PROT_READ | PROT_WRITE,
		 MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
		abort();
	WRITE_ONCE(function->host.is_fenced, true);
}

static void tick(int signal)
{
	for_each_function(function)
		if (READ_ONCE(function->memory) &&
		    READ_ONCE(function->registers->run) != READ_ONCE(function->run))
			fence_off(function);
}

void fence_start(void)
{
	const struct sigaction action = { .sa_handler = tick, .sa_flags = SA_RESTART };
	const struct itimerval second = { .it_interval.tv_sec = 1, .it_value.tv_sec = 1 };

	if (sigaction(SIGALRM, &action, NULL) || setitimer(ITIMER_REAL, &second, NULL))
		err(EXIT_FAILURE, "cannot start a timer");
}
