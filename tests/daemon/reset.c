// SPDX-License-Identifier: GPL-2.0
/* A guest that is reset without stopping its function. */
#include <signal.h>
#include <unistd.h>

#include "rig.h"

/* The next kernel takes all of the memory. Returns what it has put there. */
static const char *boot_again(struct guest *guest)
{
	static char reused[MEMORY];

	memset(reused + PAGE, 'r', MEMORY - PAGE);
	memcpy(guest->memory, reused, MEMORY);
	return reused;
}

TEST_VARIANTS(nothing_reaches_a_guest_after_its_reset, TEST_DEFAULT_SECONDS, { "", 0 },
	      { "_on_the_wire", 1 })
{
	struct daemon daemon;
	struct guest *a = daemon_start(&daemon, 2, ""), *b = a + 1;
	static char before[MEMORY];

	guests_connect(a, b, test_variant());
	guest_post_buffer(b, guest_alloc(b, PAGE), PAGE);
	guests_check(a, b);
	guest_reset(b);
	usleep(VHCA_RESET_MS * 1000);
	memcpy(before, b->memory, MEMORY);

	fill(guest_at(a, STREAM_START), PAGE, 1);
	ASSERT_EQ(guest_write(a, STREAM_START, STREAM_START, PAGE), VHCA_CQE_RETRY_EXC_ERR);
	guest_transmit(a, guest_frame(a, broadcast, 60), 60);
	ASSERT_MEM_EQ(b->memory, before, MEMORY);

	guests_connect(a, b, test_variant());
	guests_check(a, b);
	daemon_end(&daemon);
}

/* vhcad loses its CPU, most likely within a copy, and gets it back when a kernel has booted. */
TEST(a_reset_ends_a_copy_that_is_under_way)
{
	for (int round = 0; round < 4; round++) {
		struct daemon daemon;
		struct guest *a = daemon_start(&daemon, 2, ""), *b = a + 1;
		const char *reused;

		guests_connect(a, b, false);
		guests_stream(a, b);
		daemon_freeze(&daemon);
		ASSERT_LT(a->cq->producer, ENTRIES - 1);
		guest_reset(b);
		usleep(VHCA_RESET_MS * 1000);
		reused = boot_again(b);

		ASSERT_EQ(kill(daemon.pid, SIGCONT), 0);
		guest_sync(a);
		ASSERT_MEM_EQ(b->memory, reused, MEMORY);
		first_failure(a);
		ASSERT_MEM_EQ(b->memory, reused, MEMORY);
		daemon_end(&daemon);
	}
}

TEST(a_function_that_starts_does_not_hide_the_reset_from_another)
{
	struct daemon daemon;
	struct guest *first = daemon_start(&daemon, 2, ""), *peer = first + 1, second = *first;

	guest_plug(&second);
	second.unused = HIGH_START;
	guests_connect(peer, first, false);
	guest_reset(first);
	guest_start(&second);
	ASSERT_EQ(guest_write(peer, STREAM_START, MIB, PAGE), VHCA_CQE_RETRY_EXC_ERR);
	guest_sync(&second);
	daemon_end(&daemon);
}
