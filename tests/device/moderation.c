// SPDX-License-Identifier: GPL-2.0
/* Moderation delays events, never CQEs, and drops none. */

#include "rig/rig.h"

#define US NSEC_PER_USEC

static struct cq *armed_cq(u16 count, u16 period_us)
{
	struct cq *cq = cq_create(adapter_create(), 63);

	MUST(cq->adapter, MODERATE_CQ, cq->number, .moderation = { count, period_us });
	cq_arm(cq, VHCA_DB_ARM_NEXT);
	return cq;
}

static u32 events(struct cq *cq)
{
	return eq_drain(cq->adapter->completions);
}

static void complete_and_poll(struct cq *cq, u32 cqes)
{
	for (u32 i = 0; i < cqes; i++) {
		ASSERT(cq_inject(cq, i, CQE_PLAIN));
		EXPECT_CQE(cq, i, SUCCESS);
	}
}

static void expect_event_in(struct cq *cq, u64 ns)
{
	elapse(ns - 1);
	ASSERT_EQ(events(cq), 0);
	elapse(1);
	ASSERT_EQ(events(cq), 1);
	ASSERT_EQ(host_next_timer(), HOST_NEVER);
}

TEST(moderation_period_runs_from_the_first_cqe)
{
	struct cq *cq = armed_cq(8, 100);

	elapse(1000 * US);
	complete_and_poll(cq, 1);
	elapse(60 * US);
	complete_and_poll(cq, 1);
	cq_arm(cq, VHCA_DB_ARM_NEXT);
	expect_event_in(cq, 40 * US);
}

TEST(moderation_count_ends_the_wait_and_stops_the_timer)
{
	struct cq *cq = armed_cq(8, 100);

	complete_and_poll(cq, 7);
	ASSERT_EQ(events(cq), 0);
	complete_and_poll(cq, 1);
	ASSERT_EQ(events(cq), 1);
	ASSERT_EQ(host_next_timer(), HOST_NEVER);
}

TEST(moderation_without_a_period_does_not_wait)
{
	struct cq *cq = armed_cq(8, 0);

	complete_and_poll(cq, 1);
	ASSERT_EQ(events(cq), 1);
}

TEST(moderation_without_a_count_waits_out_the_period)
{
	struct cq *cq = armed_cq(0, 0xffff);

	complete_and_poll(cq, 70000);
	expect_event_in(cq, 0xffff * US);
}

TEST(moderation_counts_the_cqes_that_a_late_arm_missed)
{
	struct cq *cq = cq_create(adapter_create(), 63);
	u32 seen = cq_seen(cq);

	MUST(cq->adapter, MODERATE_CQ, cq->number, .moderation = { 4, 100 });
	complete_and_poll(cq, 3);
	doorbell(cq->adapter, VHCA_DB_ARM_NEXT, cq->number, seen);
	ASSERT_EQ(events(cq), 0);
	complete_and_poll(cq, 1);
	ASSERT_EQ(events(cq), 1);
}

TEST(moderation_that_changes_releases_the_held_event)
{
	struct cq *cq = armed_cq(8, 100);

	complete_and_poll(cq, 1);
	MUST(cq->adapter, MODERATE_CQ, cq->number, .moderation = {});
	ASSERT_EQ(events(cq), 1);
	ASSERT_EQ(host_next_timer(), HOST_NEVER);
}

TEST(moderation_holds_no_event_for_a_destroyed_cq)
{
	struct cq *cq = armed_cq(8, 100);

	complete_and_poll(cq, 1);
	MUST(cq->adapter, DESTROY_CQ, cq->number);
	elapse(200 * US);
	ASSERT_EQ(events(cq), 0);
}

TEST(moderation_settings_apply_to_user_cqs_alone)
{
	struct adapter *adapter = adapter_create();
	struct cq *user, *kernel;

	MUST(adapter, SET_SETTING, VHCA_SET_USER_CQ_COUNT, .value = 2);
	MUST(adapter, SET_SETTING, VHCA_SET_USER_CQ_PERIOD_US, .value = 30);
	user = cq_create_on(adapter->completions, 1, VHCA_CQ_USER);
	kernel = cq_create(adapter, 1);

	cq_arm(kernel, VHCA_DB_ARM_NEXT);
	complete_and_poll(kernel, 1);
	ASSERT_EQ(events(kernel), 1);
	cq_arm(user, VHCA_DB_ARM_NEXT);
	complete_and_poll(user, 1);
	expect_event_in(user, 30 * US);
	cq_arm(user, VHCA_DB_ARM_NEXT);
	complete_and_poll(user, 2);
	ASSERT_EQ(events(user), 1);
}

static void follow_model(struct cq *cq, u32 count, u64 period)
{
	u64 due = HOST_NEVER;
	bool armed = true;
	u32 held = 0;

	for (int step = 0; step < 1000; step++) {
		bool fires;

		if (one_in(4)) {
			cq_arm(cq, VHCA_DB_ARM_NEXT);
			armed = true;
		} else if (one_in(2)) {
			elapse(random_below(8) * US);
		} else {
			complete_and_poll(cq, 1);
			if (armed && !held++)
				due = vdev_host_now() + period;
		}

		fires = vdev_host_now() >= due || (count && held == count);
		ASSERT_EQ(events(cq), fires);
		if (fires) {
			due = HOST_NEVER;
			armed = false;
			held = 0;
		}
		ASSERT_EQ(host_next_timer(), due);
	}
}

TEST(moderation_gives_each_event_at_its_count_or_its_time)
{
	for (u32 round = 0; round < 200; round++) {
		u16 count, period_us;
		struct cq *cq;

		random_round(round);
		count = random_below(10);
		period_us = random_below(30);
		cq = armed_cq(count, period_us);
		follow_model(cq, count, period_us * US);
		adapter_destroy(cq->adapter);
	}
}
