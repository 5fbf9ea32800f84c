// SPDX-License-Identifier: GPL-2.0
/* What becomes of DIM's profiles. */

#include <linux/dim.h>

#include "fixture.h"

static void profiles_fit_the_rate_and_leave_requests_in_flight(struct kunit *test)
{
	static const struct {
		u32 count, per_ms, backlog;
		struct vhca_moderation expected;
	} rows[] = {
		{ 4, 100, 600, { 32, 320 } },
		{ 4, 100, 12, { 10, 100 } },
		{ 32, 2, 12, { 10, 1000 } },
		{ 32, 1000000, VHCA_MAX_CQ_DEPTH, { 256, 1 } },
		{ 32, 100, 2, {} },
		{ 1, 100, 600, {} },
		{ 4, 0, 600, {} },
	};

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct vhca_moderation got = vhca_dim_moderation(rows[i].count, rows[i].per_ms,
								 rows[i].backlog);

		KUNIT_EXPECT_EQ_MSG(test, got.count, rows[i].expected.count, "case %d", i);
		KUNIT_EXPECT_EQ_MSG(test, got.period_us, rows[i].expected.period_us, "case %d", i);
	}
}

static void a_burst_is_forgotten_within_one_window_of_dim(struct kunit *test)
{
	struct vhca_backlog backlog = {};

	vhca_backlog_note(&backlog, 50);
	for (int poll = 1; poll < 2 * VHCA_BACKLOG_POLLS; poll++) {
		KUNIT_EXPECT_EQ(test, backlog.recent, poll < VHCA_BACKLOG_POLLS ? 0 : 50);
		vhca_backlog_note(&backlog, 2);
	}
	KUNIT_EXPECT_EQ(test, backlog.recent, 2);
	KUNIT_EXPECT_LE(test, 2 * VHCA_BACKLOG_POLLS, DIM_NEVENTS);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(profiles_fit_the_rate_and_leave_requests_in_flight),
	KUNIT_CASE(a_burst_is_forgotten_within_one_window_of_dim),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_dim",
	.test_cases = cases,
};

kunit_test_suite(suite);
