// SPDX-License-Identifier: GPL-2.0
/* PSN arithmetic, against integers that do not wrap. */

#include "device/burst.h"
#include "rig/rig.h"

#define PSNS (1LL << 24)

static u32 random_psn(void)
{
	return random_edge() % PSNS;
}

TEST(psn_distance_undoes_psn_add)
{
	random_round(0);
	for (int step = 0; step < 1000000; step++) {
		u32 psn = random_psn(), packets = random_psn();

		ASSERT_EQ(vdev_psn_add(psn, packets), (psn + packets) % PSNS);
		ASSERT_EQ(vdev_psn_add(psn, -packets), (PSNS + psn - packets) % PSNS);
		ASSERT_EQ(vdev_psn_distance(psn, (psn + packets) % PSNS), packets);
	}
}

TEST(psn_before_is_true_for_exactly_the_half_that_lies_behind)
{
	for (u32 round = 0; round < 4; round++) {
		u32 reference;

		random_round(round);
		reference = random_psn();
		for (s64 ahead = -PSNS / 2; ahead < PSNS / 2; ahead++)
			ASSERT_EQ(vdev_psn_before((PSNS + reference + ahead) % PSNS, reference),
				  ahead < 0);
	}
}

TEST(psn_count_of_a_message_is_the_fewest_packets_that_hold_it)
{
	random_round(0);
	for (int step = 0; step < 1000000; step++) {
		u32 length = random_edge(), mtu = VHCA_MIN_MTU << random_below(5);

		ASSERT_EQ(vdev_packets(length, mtu), ((u64)length + mtu - 1) / mtu ?: 1);
	}
}
