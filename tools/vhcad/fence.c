// SPDX-License-Identifier: GPL-2.0
/*
 * Ending a function's DMA when the function or its guest is reset, even in the middle of a copy.
 *
 * A driver that gets no answer resets its function, waits VHCA_STOP_MS, and frees its memory. If
 * the daemon was only stopped, it might then go on with a copy into that memory. But a periodic
 * timer's signal is pending by then, and the handler unmaps the guest before the next instruction.
 *
 * Neither the guest nor QEMU's ivshmem device reports a reset of the guest. But the reset clears
 * the boot id in the guest's memory, and the signal handler checks the boot id too.
 */

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "daemon.h"

#define TICK_US 4000

static_assert(TICK_US < VHCA_RESET_MS * 1000 && VHCA_RESET_MS < VHCA_STOP_MS, "too slow a timer");

static u32 *boot_id_in(u8 *memory)
{
	return (u32 *)(memory + VHCA_BOOT_ID_ADDRESS);
}

/*
 * A guest's functions share its boot id. An id is never used twice, so that a function that
 * starts after a reset cannot hide the reset from the others.
 */
void fence_note_boot(struct function *function, u8 *memory)
{
	static u32 last_id;

	function->boot_id = READ_ONCE(*boot_id_in(memory));
	if (!function->boot_id) {
		last_id = last_id + 1 ?: 1;
		function->boot_id = last_id;
		WRITE_ONCE(*boot_id_in(memory), last_id);
	}
}

bool fence_guest_was_reset(const struct function *function)
{
	u8 *memory = READ_ONCE(function->memory);

	return memory && READ_ONCE(*boot_id_in(memory)) != function->boot_id;
}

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
		if (READ_ONCE(function->memory) && !READ_ONCE(function->host.is_fenced) &&
		    (READ_ONCE(function->registers->run) != READ_ONCE(function->run) ||
		     fence_guest_was_reset(function)))
			fence_off(function);
}

void fence_start(void)
{
	const struct sigaction action = { .sa_handler = tick, .sa_flags = SA_RESTART };
	const struct itimerval period = {
		.it_interval.tv_usec = TICK_US,
		.it_value.tv_usec = TICK_US,
	};

	if (sigaction(SIGALRM, &action, NULL) || setitimer(ITIMER_REAL, &period, NULL))
		err(EXIT_FAILURE, "cannot start a timer");
}
