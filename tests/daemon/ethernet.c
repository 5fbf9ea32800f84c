// SPDX-License-Identifier: GPL-2.0
#include "rig.h"

enum { A = 1, B = 2, C = 4 };

static struct guest *start_three(struct daemon *daemon)
{
	struct guest *guests = daemon_start(daemon, 3, "");

	for (int i = 0; i < 3; i++)
		guest_start(&guests[i]);
	return guests;
}

/* Send a frame while each guest has a buffer, and return the set of those that got it. */
static int receivers(struct guest *guests, int sender, const __u8 *to, __u32 length)
{
	__u64 frame = guest_frame(&guests[sender], to, length);
	int set = 0;

	for (int i = 0; i < 3; i++) {
		struct vhca_progress *progress = &guests[i].exchange->receive.progress;

		if (progress->done == progress->posted)
			guest_post_buffer(&guests[i], HIGH_START, 2 * VHCA_MAX_FRAME);
	}
	guest_transmit(&guests[sender], frame, length);
	for (int i = 0; i < 3; i++) {
		struct vhca_frame_ring *ring = &guests[i].exchange->receive;
		__u32 last = ring->progress.posted - 1;
		bool received;

		guest_sync(&guests[i]);
		received = LOAD(ring->progress.done) != last;
		if (received || i == sender)
			AWAIT(guest_interrupts(&guests[i], VHCA_SERVICE_VECTOR));
		else
			ASSERT_EQ(guest_interrupts(&guests[i], VHCA_SERVICE_VECTOR), 0);
		if (!received)
			continue;
		ASSERT_EQ(ring->slots[last % VHCA_FRAME_SLOTS].length, length);
		ASSERT_MEM_EQ(guest_at(&guests[i], HIGH_START), guest_at(&guests[sender], frame),
			      length);
		set |= 1 << i;
	}
	return set;
}

TEST(the_switch_floods_and_learns)
{
	struct daemon daemon;
	struct guest *guests = start_three(&daemon);
	__u8 *a = guests[0].registers->mac, *b = guests[1].registers->mac;

	ASSERT_EQ(receivers(guests, 0, b, 60), B | C);
	ASSERT_EQ(receivers(guests, 1, a, 60), A);
	ASSERT_EQ(receivers(guests, 0, b, 60), B);
	ASSERT_EQ(receivers(guests, 2, broadcast, 60), A | B);

	test_case("an address that moves");
	memcpy(a, b, 6);
	ASSERT_EQ(receivers(guests, 0, broadcast, 60), B | C);
	ASSERT_EQ(receivers(guests, 2, b, 60), A);

	test_case("a group address as the source");
	memcpy(a, broadcast, 6);
	ASSERT_EQ(receivers(guests, 0, broadcast, 60), B | C);
	ASSERT_EQ(receivers(guests, 2, broadcast, 60), A | B);

	test_case("a function that has been reset");
	ASSERT_EQ(receivers(guests, 1, broadcast, 60), A | C);
	guest_start(&guests[1]);
	ASSERT_EQ(receivers(guests, 2, b, 60), A | B);
	daemon_end(&daemon);
}

TEST(frames_of_a_bad_length_are_dropped)
{
	struct daemon daemon;
	struct guest *guests = start_three(&daemon);

	ASSERT_EQ(receivers(guests, 0, broadcast, 13), 0);
	ASSERT_EQ(receivers(guests, 0, broadcast, VHCA_MAX_FRAME + 1), 0);
	guest_transmit(guests, PAGE, 0);
	guest_transmit(guests, PAGE, UINT32_MAX);
	ASSERT_EQ(guests[1].exchange->receive.progress.done, 0);
	/* Enough frames for the rings to wrap. */
	for (int i = 0; i < VHCA_FRAME_SLOTS; i++)
		ASSERT_EQ(receivers(guests, 0, broadcast, 14 + i), B | C);
	ASSERT_EQ(receivers(guests, 0, broadcast, VHCA_MAX_FRAME), B | C);
	daemon_end(&daemon);
}

TEST(a_frame_needs_a_buffer_that_fits)
{
	static const char zeros[100];
	struct daemon daemon;
	struct guest *a = start_three(&daemon), *b = a + 1;
	struct vhca_progress *progress = &b->exchange->receive.progress;
	__u64 frame = guest_frame(a, broadcast, 100);
	struct vhca_frame_slot *small, *exact;

	guest_transmit(a, frame, 100);
	small = guest_post_buffer(b, HIGH_START, 99);
	exact = guest_post_buffer(b, HIGH_START, 100);
	guest_sync(b);
	ASSERT_EQ(progress->done, 0);

	guest_transmit(a, frame, 100);
	ASSERT_EQ(progress->done, 1);
	ASSERT_EQ(small->length, 0);
	ASSERT_MEM_EQ(guest_at(b, HIGH_START), zeros, 100);

	guest_transmit(a, frame, 100);
	ASSERT_EQ(progress->done, 2);
	ASSERT_EQ(exact->length, 100);
	ASSERT_MEM_EQ(guest_at(b, HIGH_START), guest_at(a, frame), 101);
	daemon_end(&daemon);
}
