// SPDX-License-Identifier: GPL-2.0
/* What becomes of DIM's profiles. */

#include <linux/dim.h>

#include "fixture.h"

static struct vhca_moderation commanded;

static int exec_and_note(struct vhca_bus *bus, struct vhca_command *cmd)
{
	if (cmd->opcode == VHCA_CMD_MODERATE_CQ)
		commanded = cmd->moderation;
	return real_bus_ops()->exec(bus, cmd);
}

static void profiles_fit_the_rate_and_leave_requests_in_flight(struct kunit *test)
{
	/* ib_core's profiles, by the CQEs that they wait for */
	enum { OF_1 = 0, OF_4 = 1, OF_32 = 8 };
	static const struct {
		u32 profile, per_ms, backlog;
		struct vhca_moderation expected;
	} rows[] = {
		{ OF_4, 100, 600, { 32, 320 } },
		{ OF_4, 100, 12, { 10, 100 } },
		{ OF_32, 2, 12, { 10, 1000 } },
		{ OF_32, 1000000, VHCA_MAX_CQ_DEPTH, { 256, 1 } },
		{ OF_32, 100, 2, {} },
		{ OF_1, 100, 600, {} },
		{ OF_4, 0, 600, {} },
	};
	struct ib_cq *cq = alloc_core_cq(test, 1, IB_POLL_SOFTIRQ);

	KUNIT_ASSERT_NOT_NULL(test, cq->dim);
	patch_bus(test)->exec = exec_and_note;
	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		const struct vhca_moderation *expected = &rows[i].expected;

		memset(&commanded, 0xff, sizeof(commanded));
		cq->dim->profile_ix = rows[i].profile;
		cq->dim->prev_stats.cpms = rows[i].per_ms;
		vhca_to_cq(cq)->backlog.recent = rows[i].backlog;
		schedule_work(&cq->dim->work);
		flush_work(&cq->dim->work);

		KUNIT_EXPECT_EQ_MSG(test, commanded.count, expected->count, "case %d", i);
		KUNIT_EXPECT_EQ_MSG(test, commanded.period_us, expected->period_us, "case %d", i);
	}
}

static void a_burst_is_forgotten_within_one_window_of_dim(struct kunit *test)
{
	struct vhca_backlog backlog = {};

	vhca_backlog_update(&backlog, 50);
	for (int poll = 1; poll < 2 * VHCA_BACKLOG_POLLS; poll++) {
		KUNIT_EXPECT_EQ(test, backlog.recent, poll < VHCA_BACKLOG_POLLS ? 0 : 50);
		vhca_backlog_update(&backlog, 2);
	}
	KUNIT_EXPECT_EQ(test, backlog.recent, 2);
	KUNIT_EXPECT_LE(test, 2 * VHCA_BACKLOG_POLLS, DIM_NEVENTS);
}

static void moderation_follows_the_backlog_even_if_dim_keeps_its_profile(struct kunit *test)
{
	struct ib_cq *cq = alloc_core_cq(test, 1, IB_POLL_SOFTIRQ);
	struct ib_wc wc;

	patch_bus(test)->exec = exec_and_note;
	cq->dim->profile_ix = 1;
	cq->dim->prev_stats.cpms = 100;
	vhca_to_cq(cq)->backlog.recent = 12;
	schedule_work(&cq->dim->work);
	flush_work(&cq->dim->work);
	KUNIT_ASSERT_EQ(test, commanded.count, 10);

	for (int poll = 0; poll < VHCA_BACKLOG_POLLS; poll++)
		KUNIT_ASSERT_EQ(test, ib_poll_cq(cq, 1, &wc), 0);
	flush_work(&cq->dim->work);
	KUNIT_EXPECT_EQ(test, commanded.period_us, 0);

	vhca_to_cq(cq)->backlog.peak = 6;
	for (int poll = 0; poll < VHCA_BACKLOG_POLLS; poll++)
		KUNIT_ASSERT_EQ(test, ib_poll_cq(cq, 1, &wc), 0);
	flush_work(&cq->dim->work);
	KUNIT_EXPECT_EQ(test, commanded.count, 5);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(moderation_follows_the_backlog_even_if_dim_keeps_its_profile),
	KUNIT_CASE(profiles_fit_the_rate_and_leave_requests_in_flight),
	KUNIT_CASE(a_burst_is_forgotten_within_one_window_of_dim),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_dim",
	.suite_init = add_shared_device,
	.suite_exit = remove_shared_device,
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
