// SPDX-License-Identifier: GPL-2.0
/*
 * Arming. The races are among three parties: a device that writes CQEs, a
 * consumer that reads the producer index and polls, and the consumer's arm
 * doorbell, which arrives at any time after that read. Each order of their
 * steps is played out on a new CQ.
 */

#include "rig/rig.h"

#define MAX_CQES 3
#define MAX_STEPS 16

struct race {
	/* In order: 'A' arms, 'P' polls until the CQ is empty. */
	const char *consumer;
	enum vhca_doorbell arm;
	bool fires_on_unpolled;
	u32 depth;
	u32 cqes;
	enum cqe_kind kinds[MAX_CQES];
};

struct trial {
	const struct race *race;
	struct cq *cq;
	const char *consumer;
	u32 written;
	u32 seen;
	bool has_read;
	bool in_flight;
	bool event_due;
	/* 'w' write, 'r' read the index, 'd' doorbell, 'p' poll one, 'e' find it empty */
	char steps[MAX_STEPS];
};

struct totals {
	u32 orders;
	u32 stranded;	/* ended with a CQE that no event announces */
};

static bool qualifies(const struct race *race, u32 cqe)
{
	return race->arm == VHCA_DB_ARM_NEXT || race->kinds[cqe] != CQE_PLAIN;
}

static bool unpolled_qualifies(const struct trial *trial)
{
	for (u32 cqe = trial->written - cq_unpolled(trial->cq); cqe < trial->written; cqe++)
		if (qualifies(trial->race, cqe))
			return true;
	return false;
}

static u32 possible_steps(const struct trial *trial, char *steps)
{
	u32 count = 0;

	if (trial->written < trial->race->cqes && cq_unpolled(trial->cq) < trial->race->depth)
		steps[count++] = 'w';
	if (trial->in_flight)
		steps[count++] = 'd';
	if (*trial->consumer == 'A')
		steps[count++] = 'r';
	if (*trial->consumer == 'P')
		steps[count++] = cq_unpolled(trial->cq) ? 'p' : 'e';
	return count;
}

static void take_step(struct trial *trial, char step)
{
	const struct race *race = trial->race;
	struct cq *cq = trial->cq;

	trial->steps[strlen(trial->steps)] = step;
	switch (step) {
	case 'w':
		if (trial->has_read)
			trial->event_due |= qualifies(race, trial->written);
		ASSERT(cq_inject(cq, trial->written, race->kinds[trial->written]));
		trial->written++;
		break;
	case 'r':
		trial->seen = cq_seen(cq);
		trial->has_read = true;
		trial->in_flight = true;
		trial->consumer++;
		break;
	case 'd':
		trial->event_due |= race->fires_on_unpolled && unpolled_qualifies(trial);
		trial->in_flight = false;
		doorbell(cq->adapter, race->arm, cq->number, trial->seen);
		break;
	case 'p':
		ASSERT(cq_poll(cq, &(struct vhca_cqe) {}));
		break;
	case 'e':
		trial->consumer++;
		break;
	}
}

/* Plays @prefix, and then each way in which it can go on. */
static void explore(struct adapter *adapter, const struct race *race, const char *prefix,
		    struct totals *totals)
{
	struct trial trial = { race, cq_create(adapter, race->depth), race->consumer };
	u32 count, events;
	char next[3];

	test_case("%s, depth %u, CQE kinds %u%u%u, steps %s", race->consumer, race->depth,
		  race->kinds[0], race->kinds[1], race->kinds[2], prefix);
	for (const char *step = prefix; *step; step++)
		take_step(&trial, *step);
	count = possible_steps(&trial, next);
	events = eq_drain(adapter->completions);
	MUST(adapter, DESTROY_CQ, trial.cq->number);

	if (!count) {
		ASSERT_EQ(events, trial.event_due);
		totals->orders++;
		totals->stranded += !events && unpolled_qualifies(&trial);
	}
	for (u32 i = 0; i < count; i++) {
		trial.steps[strlen(prefix)] = next[i];
		explore(adapter, race, trial.steps, totals);
	}
}

static struct totals run_race(const struct race *race)
{
	struct adapter *adapter = adapter_create();
	struct totals totals = {};

	MUST(adapter, SET_SETTING, VHCA_SET_ARM_FIRES_ON_UNPOLLED,
	     .value = race->fires_on_unpolled);
	explore(adapter, race, "", &totals);
	adapter_destroy(adapter);
	return totals;
}

/* By the number of CQEs. */
static const u32 arm_then_poll_orders[] = { 2, 10, 39, 145 };
static const u32 poll_then_arm_orders[] = { 1, 4, 11, 27 };
static const u32 none[MAX_CQES + 1];

static void expect_races(struct race race, const u32 *orders, const u32 *stranded)
{
	race.depth = 7;
	for (race.cqes = 0; race.cqes <= MAX_CQES; race.cqes++) {
		struct totals totals = run_race(&race);

		ASSERT_EQ(totals.orders, orders[race.cqes]);
		ASSERT_EQ(totals.stranded, stranded[race.cqes]);
	}
}

TEST(rule08_arm_then_poll_loses_no_wake_up_in_any_order)
{
	expect_races((struct race) { "AP", VHCA_DB_ARM_NEXT, false }, arm_then_poll_orders, none);
	expect_races((struct race) { "AP", VHCA_DB_ARM_NEXT, true }, arm_then_poll_orders, none);
}

TEST(rule08_a_solicited_arm_loses_no_wake_up_for_any_mix_of_cqes)
{
	for (u32 mix = 0; mix < 27; mix++) {
		struct race race = {
			"AP", VHCA_DB_ARM_SOLICITED, .kinds = { mix % 3, mix / 3 % 3, mix / 9 },
		};

		expect_races(race, arm_then_poll_orders, none);
		race.fires_on_unpolled = true;
		expect_races(race, arm_then_poll_orders, none);
	}
}

TEST(rule08_a_late_arm_survives_a_wrap_of_the_ring)
{
	struct race race = { "AP", VHCA_DB_ARM_NEXT, .depth = 1 };

	for (race.cqes = 0; race.cqes <= MAX_CQES; race.cqes++)
		ASSERT_EQ(run_race(&race).stranded, 0);
}

TEST(rule09_poll_then_arm_strands_a_cqe_that_came_in_between)
{
	expect_races((struct race) { "PA", VHCA_DB_ARM_NEXT, false }, poll_then_arm_orders,
		     (const u32[]) { 0, 1, 2, 4 });
}

TEST(rule09_poll_then_arm_strands_nothing_if_arms_fire_on_unpolled_cqes)
{
	expect_races((struct race) { "PA", VHCA_DB_ARM_NEXT, true }, poll_then_arm_orders, none);
}

static u32 events_after(struct cq *cq, enum cqe_kind kind)
{
	ASSERT(cq_inject(cq, 0, kind));
	return eq_drain(cq->adapter->completions);
}

TEST(rule06_repeated_arms_give_one_event)
{
	struct cq *cq = cq_create(adapter_create(), 7);

	ASSERT_EQ(events_after(cq, CQE_PLAIN), 0);
	for (int i = 0; i < 3; i++)
		cq_arm(cq, VHCA_DB_ARM_NEXT);
	ASSERT_EQ(eq_drain(cq->adapter->completions), 0);
	ASSERT_EQ(events_after(cq, CQE_PLAIN), 1);
	ASSERT_EQ(events_after(cq, CQE_PLAIN), 0);
}

TEST(rule06_repeated_arms_give_one_event_however_late_they_arrive)
{
	struct adapter *adapter = adapter_create();

	for (u32 in_time = 0; in_time <= 3; in_time++) {
		struct cq *cq = cq_create(adapter, 7);
		u32 seen = cq_seen(cq);

		test_case("%u of 3 arms arrive before the CQE", in_time);
		for (u32 i = 0; i < in_time; i++)
			doorbell(adapter, VHCA_DB_ARM_NEXT, cq->number, seen);
		ASSERT(cq_inject(cq, 0, CQE_PLAIN));
		for (u32 i = in_time; i < 3; i++)
			doorbell(adapter, VHCA_DB_ARM_NEXT, cq->number, seen);
		ASSERT_EQ(eq_drain(adapter->completions), 1);
	}
}

TEST(rule07_a_solicited_arm_fires_for_solicited_receives_and_errors_only)
{
	struct cq *cq = cq_create(adapter_create(), 7);

	cq_arm(cq, VHCA_DB_ARM_SOLICITED);
	ASSERT_EQ(events_after(cq, CQE_PLAIN), 0);
	ASSERT_EQ(events_after(cq, CQE_SOLICITED), 1);
	cq_arm(cq, VHCA_DB_ARM_SOLICITED);
	ASSERT_EQ(events_after(cq, CQE_PLAIN), 0);
	ASSERT_EQ(events_after(cq, CQE_FAILED), 1);
}

TEST(rule07_an_arm_is_widened_but_never_narrowed)
{
	struct cq *cq = cq_create(adapter_create(), 7);

	cq_arm(cq, VHCA_DB_ARM_SOLICITED);
	cq_arm(cq, VHCA_DB_ARM_NEXT);
	ASSERT_EQ(events_after(cq, CQE_PLAIN), 1);
	cq_arm(cq, VHCA_DB_ARM_NEXT);
	cq_arm(cq, VHCA_DB_ARM_SOLICITED);
	ASSERT_EQ(events_after(cq, CQE_PLAIN), 1);
}
