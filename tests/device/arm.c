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

struct play {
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

struct tally {
	u32 orders;
	u32 stranded;	/* ended with a CQE that no event announces */
};

static bool qualifies(const struct race *race, u32 cqe)
{
	return race->arm == VHCA_DB_ARM_NEXT || race->kinds[cqe] != CQE_PLAIN;
}

static bool unpolled_qualifies(const struct play *play)
{
	for (u32 cqe = play->written - cq_unpolled(play->cq); cqe < play->written; cqe++)
		if (qualifies(play->race, cqe))
			return true;
	return false;
}

static u32 possible_steps(const struct play *play, char *steps)
{
	u32 count = 0;

	if (play->written < play->race->cqes && cq_unpolled(play->cq) < play->race->depth)
		steps[count++] = 'w';
	if (play->in_flight)
		steps[count++] = 'd';
	if (*play->consumer == 'A')
		steps[count++] = 'r';
	if (*play->consumer == 'P')
		steps[count++] = cq_unpolled(play->cq) ? 'p' : 'e';
	return count;
}

static void take_step(struct play *play, char step)
{
	const struct race *race = play->race;
	struct cq *cq = play->cq;

	play->steps[strlen(play->steps)] = step;
	switch (step) {
	case 'w':
		if (play->has_read)
			play->event_due |= qualifies(race, play->written);
		ASSERT(cq_inject(cq, play->written, race->kinds[play->written]));
		play->written++;
		break;
	case 'r':
		play->seen = cq_seen(cq);
		play->has_read = true;
		play->in_flight = true;
		play->consumer++;
		break;
	case 'd':
		play->event_due |= race->fires_on_unpolled && unpolled_qualifies(play);
		play->in_flight = false;
		doorbell(cq->adapter, race->arm, cq->number, play->seen);
		break;
	case 'p':
		ASSERT(cq_poll(cq, &(struct vhca_cqe) {}));
		break;
	case 'e':
		play->consumer++;
		break;
	}
}

/* Plays @prefix, and then each way in which it can go on. */
static void explore(struct adapter *adapter, const struct race *race, const char *prefix,
		    struct tally *tally)
{
	struct play play = { race, cq_create(adapter, race->depth), race->consumer };
	u32 count, events;
	char next[3];

	test_case("%s, depth %u, CQE kinds %u%u%u, steps %s", race->consumer, race->depth,
		  race->kinds[0], race->kinds[1], race->kinds[2], prefix);
	for (const char *step = prefix; *step; step++)
		take_step(&play, *step);
	count = possible_steps(&play, next);
	events = eq_drain(adapter->completions);
	MUST(adapter, DESTROY_CQ, play.cq->number);

	if (!count) {
		ASSERT_EQ(events, play.event_due);
		tally->orders++;
		tally->stranded += !events && unpolled_qualifies(&play);
	}
	for (u32 i = 0; i < count; i++) {
		play.steps[strlen(prefix)] = next[i];
		explore(adapter, race, play.steps, tally);
	}
}

static struct tally run_race(const struct race *race)
{
	struct adapter *adapter = adapter_create();
	struct tally tally = {};

	MUST(adapter, SET_SETTING, VHCA_SET_ARM_FIRES_ON_UNPOLLED,
	     .value = race->fires_on_unpolled);
	explore(adapter, race, "", &tally);
	adapter_destroy(adapter);
	return tally;
}

/* By the number of CQEs. */
static const u32 arm_then_poll_orders[] = { 2, 10, 39, 145 };
static const u32 poll_then_arm_orders[] = { 1, 4, 11, 27 };
static const u32 none[MAX_CQES + 1];

static void expect_races(struct race race, const u32 *orders, const u32 *stranded)
{
	race.depth = 7;
	for (race.cqes = 0; race.cqes <= MAX_CQES; race.cqes++) {
		struct tally tally = run_race(&race);

		ASSERT_EQ(tally.orders, orders[race.cqes]);
		ASSERT_EQ(tally.stranded, stranded[race.cqes]);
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

TEST(rule08_a_late_arm_survives_a_lap_of_the_ring)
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
