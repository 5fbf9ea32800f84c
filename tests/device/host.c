// SPDX-License-Identifier: GPL-2.0
/* The user-space host itself, on which the other tests rest. */

#include <unistd.h>

#include "rig/rig.h"

TEST(host_xarray_agrees_with_a_sorted_array)
{
	static const u32 indices[] = {
		0, 1, 255, 256, 257, 65535, 65536, 0xffffff, 0x1000000, 0xffffff00, U32_MAX,
	};
	void *model[ARRAY_SIZE(indices)] = {}, *entry;
	struct xarray array = {};
	unsigned long index;

	random_round(0);
	for (int step = 0; step < 10000; step++) {
		u32 i = random_below(ARRAY_SIZE(indices));

		if (one_in(2)) {
			ASSERT_EQ(xa_insert(&array, indices[i], &model[i], GFP_KERNEL),
				  model[i] ? -EBUSY : 0);
			model[i] = &model[i];
		} else {
			xa_erase(&array, indices[i]);
			model[i] = NULL;
		}
		for (i = 0; i < ARRAY_SIZE(indices); i++)
			ASSERT(xa_load(&array, indices[i]) == model[i]);

		i = 0;
		xa_for_each(&array, index, entry) {
			while (!model[i])
				i++;
			ASSERT_EQ(index, indices[i]);
			ASSERT(entry == model[i++]);
		}
		for (; i < ARRAY_SIZE(indices); i++)
			ASSERT(!model[i]);
	}
	xa_destroy(&array);
	ASSERT_EQ(host_heap.live, 0);
}

TEST(host_maps_only_what_lies_within_one_dma_range)
{
	struct vdev_host host = {};
	u8 low[16], high[16];

	ASSERT(!vdev_host_map(&host, 0, 1));
	ASSERT_EQ(host_dma_add(&host, 116, high, 16), 0);
	ASSERT_EQ(host_dma_add(&host, 100, low, 16), 0);
	ASSERT_EQ(host_dma_add(&host, 90, low, 11), -EEXIST);
	ASSERT_EQ(host_dma_add(&host, 131, low, 16), -EEXIST);
	ASSERT_EQ(host_dma_add(&host, U64_MAX - 8, low, 16), -EINVAL);

	ASSERT(vdev_host_map(&host, 100, 16) == low);
	ASSERT(vdev_host_map(&host, 131, 1) == &high[15]);
	ASSERT(!vdev_host_map(&host, 99, 2));
	ASSERT(!vdev_host_map(&host, 115, 2));
	ASSERT(!vdev_host_map(&host, 132, 1));
	ASSERT(!vdev_host_map(&host, U64_MAX, 102));

	ASSERT_EQ(host_dma_remove(&host, 101), -ENOENT);
	ASSERT_EQ(host_dma_remove(&host, 100), 0);
	ASSERT(!vdev_host_map(&host, 100, 1));
	ASSERT(vdev_host_map(&host, 116, 16) == high);
	host_destroy(&host);
}

static u32 expiries;

static void expire_again(struct vdev_timer *timer)
{
	expiries++;
	vdev_timer_start(timer, 10);
}

static void stall(void)
{
	ASSERT_EQ(usleep(1000), 0);
}

TEST(host_makes_up_for_no_ticks_after_a_stall)
{
	struct vdev_timer timer;

	host_use_real_clock();
	vdev_timer_init(&timer, expire_again);
	vdev_timer_start(&timer, 10);
	stall();
	host_advance_to(vdev_host_now());
	ASSERT_EQ(expiries, 1);
	vdev_timer_stop(&timer);
}

TEST(host_counts_no_earlier_stall_towards_a_wait)
{
	struct vdev_timer timer;
	u64 before;

	host_use_real_clock();
	before = vdev_host_now();
	host_advance_to(before);
	stall();
	vdev_timer_init(&timer, expire_again);
	vdev_timer_start(&timer, 10);
	ASSERT_GE(host_next_timer(), before + NSEC_PER_MSEC + 10);
	ASSERT_GE(vdev_host_now(), before + NSEC_PER_MSEC);
	vdev_timer_stop(&timer);
}

TEST(host_that_is_fenced_gives_no_data)
{
	struct pair pair = pair_create(default_path());

	pair.a.adapter->host.is_fenced = true;
	pair_post_recv(&pair, 1);
	pair_post(&pair, 2, VHCA_WQE_SEND, 64);
	EXPECT_CQE(pair.a.cq, 2, LOC_PROT_ERR);
	ASSERT_EQ(cq_unpolled(pair.b.cq), 0);
}
