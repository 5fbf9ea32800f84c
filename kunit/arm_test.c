// SPDX-License-Identifier: GPL-2.0
/* Arming: one shot, solicited, moderated, and the race with polling. */

#include <linux/kthread.h>

#include "fixture.h"

#define MAX_CQES 3
/* An arm's two steps, a poll for each CQE, and the poll that finds none. */
#define MAX_STEPS (2 + MAX_CQES + 1)

static u64 eqes(struct kunit *test)
{
	return counter(test, VHCA_COUNT_EQES);
}

static void rule06_repeated_arms_give_one_event(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);

	write_cqe(test, qp, 1);
	arm(cq);
	arm(cq);
	KUNIT_EXPECT_EQ(test, eqes(test), 0);
	write_cqe(test, qp, 2);
	KUNIT_EXPECT_EQ(test, eqes(test), 1);
	write_cqe(test, qp, 3);
	KUNIT_EXPECT_EQ(test, eqes(test), 1);
	WAIT_UNTIL(test, atomic_read(&cq->events) == 1);
}

static void rule06_resizing_neither_disarms_nor_arms(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 3);
	struct test_qp *qp = make_loop(test, cq->ibcq, 15);

	/* Past the end of the first ring, so that no two of the rings agree on the index. */
	for (int i = 0; i < 5; i++) {
		write_cqe(test, qp, i);
		expect_wc(test, cq, i, IB_WC_SUCCESS);
	}
	write_cqe(test, qp, 5);
	arm(cq);
	KUNIT_ASSERT_EQ(test, ib_resize_cq(cq->ibcq, 15), 0);
	KUNIT_EXPECT_EQ(test, eqes(test), 0);
	write_cqe(test, qp, 6);
	KUNIT_EXPECT_EQ(test, eqes(test), 1);

	write_cqe(test, qp, 7);
	KUNIT_ASSERT_EQ(test, ib_resize_cq(cq->ibcq, 7), 0);
	KUNIT_EXPECT_GT(test, ib_req_notify_cq(cq->ibcq, IB_CQ_NEXT_COMP |
					       IB_CQ_REPORT_MISSED_EVENTS), 0);
	KUNIT_EXPECT_EQ(test, eqes(test), 1);
	write_cqe(test, qp, 8);
	KUNIT_EXPECT_EQ(test, eqes(test), 2);
}

static void deliver(struct kunit *test, struct test_qp *qp, int flags)
{
	KUNIT_ASSERT_EQ(test, post_recv(test, qp, 0, MESSAGE_BYTES), 0);
	KUNIT_ASSERT_EQ(test, post_send(test, qp, 0, flags), 0);
	wait_for_sends(qp);
}

static void rule07_solicited_arm_fires_for_solicited_receives_and_errors(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 15);
	struct test_qp *qp = make_loop(test, cq->ibcq, 15);

	ib_req_notify_cq(cq->ibcq, IB_CQ_SOLICITED);
	deliver(test, qp, IB_SEND_SIGNALED);
	KUNIT_EXPECT_EQ(test, eqes(test), 0);
	deliver(test, qp, IB_SEND_SOLICITED);
	KUNIT_EXPECT_EQ(test, eqes(test), 1);

	ib_req_notify_cq(cq->ibcq, IB_CQ_SOLICITED);
	move_qp(test, qp, IB_QPS_ERR);
	KUNIT_EXPECT_EQ(test, eqes(test), 1);
	write_cqe(test, qp, 0);
	KUNIT_EXPECT_EQ(test, eqes(test), 2);
}

static void rule07_the_wider_arm_wins(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);

	ib_req_notify_cq(cq->ibcq, IB_CQ_SOLICITED);
	arm(cq);
	deliver(test, qp, 0);
	KUNIT_EXPECT_EQ(test, eqes(test), 1);

	arm(cq);
	ib_req_notify_cq(cq->ibcq, IB_CQ_SOLICITED);
	deliver(test, qp, 0);
	KUNIT_EXPECT_EQ(test, eqes(test), 2);
}

static void rule09_arm_reports_waiting_cqes_when_asked(struct kunit *test)
{
	const int flags = IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS;
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);

	write_cqe(test, qp, 1);
	KUNIT_EXPECT_EQ(test, ib_req_notify_cq(cq->ibcq, IB_CQ_NEXT_COMP), 0);
	KUNIT_EXPECT_GT(test, ib_req_notify_cq(cq->ibcq, flags), 0);
	expect_wc(test, cq, 1, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, ib_req_notify_cq(cq->ibcq, flags), 0);
}

static void moderation_delays_the_event_and_not_the_cqe(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);
	struct ib_wc wc;
	ktime_t start;

	KUNIT_ASSERT_EQ(test, rdma_set_cq_moderation(cq->ibcq, 3, U16_MAX), 0);
	arm(cq);
	start = ktime_get();
	write_cqe(test, qp, 1);
	KUNIT_EXPECT_EQ(test, ib_poll_cq(cq->ibcq, 1, &wc), 1);
	WAIT_UNTIL(test, atomic_read(&cq->events) == 1);
	KUNIT_EXPECT_GE(test, ktime_us_delta(ktime_get(), start), U16_MAX);

	arm(cq);
	for (int i = 0; i < 3; i++)
		write_cqe(test, qp, i);
	KUNIT_EXPECT_EQ(test, eqes(test), 2);
}

/*
 * One interleaving. The consumer's steps are each poll, the arm's reading of
 * the producer index, and the arm's doorbell. CQE i is written just before step
 * number @before[i], or after the last if the consumer takes fewer.
 */
static struct race {
	struct kunit *test;
	struct test_cq *cq;
	struct test_qp *qp;
	int cqes;
	int before[MAX_CQES];
	int steps;
	int written;
} race;

static void write_cqes_due(int step)
{
	while (race.written < race.cqes && race.before[race.written] <= step)
		write_cqe(race.test, race.qp, race.written++);
}

static void next_step(void)
{
	write_cqes_due(race.steps++);
}

static void ring_late(struct vhca_bus *bus, enum vhca_doorbell kind, u32 object, u32 index)
{
	if (kind == VHCA_DB_ARM_NEXT)
		next_step();
	real_bus_ops()->ring(bus, kind, object, index);
}

static int poll_until_empty(bool stepping)
{
	struct ib_wc wc;

	for (int polled = 0;; polled++) {
		if (stepping)
			next_step();
		if (!ib_poll_cq(race.cq->ibcq, 1, &wc))
			return polled;
	}
}

/* Returns true if the consumer would now sleep for good on a CQE. */
static bool run_race(bool arm_first)
{
	u64 eqes_before = eqes(race.test);
	int unpolled, arm_step;
	bool fired;

	race.steps = 0;
	race.written = 0;
	if (!arm_first)
		poll_until_empty(true);
	arm_step = race.steps;
	next_step();
	arm(race.cq);
	if (arm_first)
		poll_until_empty(true);
	write_cqes_due(MAX_STEPS);

	fired = eqes(race.test) != eqes_before;
	unpolled = poll_until_empty(false);
	if (race.before[race.cqes - 1] > arm_step)
		KUNIT_EXPECT_TRUE_MSG(race.test, fired, "no event for a CQE after the arm");

	/* Leave the CQ unarmed and empty, and see that the arm was good for one event. */
	write_cqe(race.test, race.qp, 0);
	poll_until_empty(false);
	KUNIT_EXPECT_EQ(race.test, eqes(race.test), eqes_before + 1);
	return unpolled && !fired;
}

/* Steps through the ways to place the CQEs, which keep their order. */
static bool next_placement(void)
{
	int i = race.cqes - 1;

	while (i >= 0 && race.before[i] == MAX_STEPS)
		i--;
	if (i < 0)
		return false;
	race.before[i]++;
	for (int later = i + 1; later < race.cqes; later++)
		race.before[later] = race.before[i];
	return true;
}

static int count_stranding_interleavings(struct kunit *test, bool arm_first)
{
	int runs = 0, stranded = 0;

	race = (struct race) { .test = test, .cq = make_cq(test, 7) };
	race.qp = make_loop(test, race.cq->ibcq, 7);
	patch_bus(test)->ring = ring_late;

	for (race.cqes = 1; race.cqes <= MAX_CQES; race.cqes++) {
		memset(race.before, 0, sizeof(race.before));
		do {
			stranded += run_race(arm_first);
			runs++;
		} while (next_placement());
	}
	unpatch_bus();

	/* One, two and three CQEs in seven places. */
	KUNIT_EXPECT_EQ(test, runs, 7 + 28 + 84);
	return stranded;
}

static void rule08_arm_then_poll_strands_nothing_in_any_interleaving(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, count_stranding_interleavings(test, true), 0);
	set(test, VHCA_SET_ARM_FIRES_ON_UNPOLLED, 1);
	KUNIT_EXPECT_EQ(test, count_stranding_interleavings(test, true), 0);
}

/*
 * Counts the interleavings in which the last CQE falls between the empty poll and the arm. With k
 * CQEs polled before, the i-th of them in time for poll i, there are Catalan(k) placements, and k
 * is less than the number of CQEs: 1 + (1 + 1) + (1 + 1 + 2).
 */
static void rule09_poll_then_arm_can_strand_a_cqe(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, count_stranding_interleavings(test, false), 7);
}

static void rule09_poll_then_arm_is_safe_with_the_mellanox_setting(struct kunit *test)
{
	set(test, VHCA_SET_ARM_FIRES_ON_UNPOLLED, 1);
	KUNIT_EXPECT_EQ(test, count_stranding_interleavings(test, false), 0);
}

#define STRESS_AHEAD 2

struct stress {
	struct test_cq *cq;
	struct test_qp *qp;
	int cqes;
	int polled;
	int resizes;
	int resize_error;
};

/* Stays just ahead of the consumer, so a lost wake-up stops both. */
static int stress_produce(void *data)
{
	struct stress *stress = data;

	for (int posted = 0; !kthread_should_stop(); cond_resched()) {
		int ahead = posted - READ_ONCE(stress->polled);

		if (posted == stress->cqes || ahead > posted % STRESS_AHEAD)
			continue;
		ndelay(get_random_u32_below(200 * NSEC_PER_USEC));
		if (!post_nop(stress->qp, posted, IB_SEND_SIGNALED))
			posted++;
		wait_for_sends(stress->qp);
	}
	return 0;
}

/* Spins, since the race would be long over by the time that a sleeper woke. */
static bool await_event(struct test_cq *cq, int *handled)
{
	unsigned long deadline = jiffies + DEADLINE;

	while (atomic_read(&cq->events) == *handled) {
		if (time_after(jiffies, deadline))
			return false;
		cond_resched();
	}
	++*handled;
	return true;
}

static struct stress *make_stress(struct kunit *test, int cqes)
{
	struct stress *stress = allocate(test, sizeof(*stress));

	stress->cq = make_cq(test, 7);
	stress->qp = make_loop(test, stress->cq->ibcq, 7);
	stress->cqes = cqes;
	return stress;
}

static void run_stress(struct kunit *test, struct stress *stress)
{
	struct test_cq *cq = stress->cq;
	struct task_struct *producer;
	int handled = 0;
	struct ib_wc wc;

	run_on_cpu(test, 0);
	producer = spawn_thread(test, stress_produce, stress, 1);
	do {
		arm(cq);
		while (ib_poll_cq(cq->ibcq, 1, &wc)) {
			KUNIT_ASSERT_EQ(test, wc.wr_id, stress->polled);
			WRITE_ONCE(stress->polled, stress->polled + 1);
		}
	} while (stress->polled < stress->cqes && await_event(cq, &handled));

	stop_thread(test, producer);
	KUNIT_EXPECT_EQ(test, stress->polled, stress->cqes);
}

static void rule08_arm_then_poll_loses_no_wakeup_across_two_cpus(struct kunit *test)
{
	run_stress(test, make_stress(test, 5000));
}

/* Changes CPUs, so that it runs now beside the producer and now beside the consumer. */
static int stress_resize(void *data)
{
	struct stress *stress = data;

	while (!kthread_should_stop()) {
		int entries = STRESS_AHEAD << get_random_u32_below(5);
		int err = ib_resize_cq(stress->cq->ibcq, entries);

		if (err)
			stress->resize_error = err;
		set_cpus_allowed_ptr(current, cpumask_of(++stress->resizes / 4 % 2));
	}
	return 0;
}

static void rule08_resizing_loses_no_cqe_and_no_wakeup(struct kunit *test)
{
	struct stress *stress = make_stress(test, 1000);
	struct task_struct *resizer = spawn_thread(test, stress_resize, stress, 0);

	run_stress(test, stress);
	stop_thread(test, resizer);
	kunit_info(test, "%d resizes\n", stress->resizes);
	KUNIT_EXPECT_EQ(test, stress->resize_error, 0);
	KUNIT_EXPECT_GT(test, stress->resizes, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(rule06_repeated_arms_give_one_event),
	KUNIT_CASE(rule06_resizing_neither_disarms_nor_arms),
	KUNIT_CASE_PARAM(rule07_solicited_arm_fires_for_solicited_receives_and_errors, all_types),
	KUNIT_CASE(rule07_the_wider_arm_wins),
	KUNIT_CASE_SLOW(rule08_arm_then_poll_strands_nothing_in_any_interleaving),
	KUNIT_CASE_SLOW(rule08_arm_then_poll_loses_no_wakeup_across_two_cpus),
	KUNIT_CASE_SLOW(rule08_resizing_loses_no_cqe_and_no_wakeup),
	KUNIT_CASE_SLOW(rule09_poll_then_arm_can_strand_a_cqe),
	KUNIT_CASE_SLOW(rule09_poll_then_arm_is_safe_with_the_mellanox_setting),
	KUNIT_CASE_PARAM(rule09_arm_reports_waiting_cqes_when_asked, all_types),
	KUNIT_CASE(moderation_delays_the_event_and_not_the_cqe),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_arm",
	.suite_init = add_shared_device,
	.suite_exit = remove_shared_device,
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
