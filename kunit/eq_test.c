// SPDX-License-Identifier: GPL-2.0
/* Event queues: overrun, doorbell coalescing, masking, and late events. */

#include <linux/irq.h>

#include "fixture.h"

#define STORM_CQS 8
#define STORM_EVENTS 100000
/* Bursts, so that a slow guest does not spend a watchdog period in interrupts. */
#define STORM_BURST 5000
/* Room for the CQs and a doorbell batch, but not for an interrupt's whole budget. */
#define STORM_EQ_ENTRIES 128

static struct {
	struct test_cq *cq[STORM_CQS];
	atomic_t arms_left;
	atomic_t events;
	u64 interrupt;
	u32 in_interrupt;
	u32 most_in_interrupt;
} storm;

/* Swaps the first completion EQ, which has no CQs yet, for a smaller one. */
static struct vhca_eq *shrink_eq(struct kunit *test, u32 entries,
				 void (*handle)(struct vhca_eq *eq, const struct vhca_eqe *eqe))
{
	struct vhca_eq *eq = first_eq(test);
	struct fixture *f = test->priv;

	vhca_eq_destroy(eq);
	KUNIT_ASSERT_EQ(test, vhca_eq_create(f->dev, eq->eqn, entries, "small", handle), 0);
	return eq;
}

static void storm_rearm(struct test_cq *cq)
{
	if (atomic_dec_if_positive(&storm.arms_left) >= 0)
		arm(cq);
	atomic_inc_return(&storm.events);
}

/* A PCI function takes a while over a doorbell. */
static void await_next_eqe(struct vhca_eq *eq)
{
	u32 index = eq->consumed + 1;
	const struct vhca_eqe *next = (struct vhca_eqe *)eq->buffer.cpu + index % eq->entries;
	ktime_t end = ktime_add_ms(ktime_get(), MSEC_PER_SEC);

	while (READ_ONCE(next->owner) != vhca_eqe_owner(index, eq->entries) &&
	       ktime_before(ktime_get(), end))
		cpu_relax();
}

/* As early drivers did, runs the consumer inside the EQ loop: the loop feeds itself. */
static void storm_handle_eqe(struct vhca_eq *eq, const struct vhca_eqe *eqe)
{
	struct vhca_cq *cq = xa_load(&eq->dev->cqs, eqe->object);

	if (storm.interrupt != eq->interrupts) {
		storm.interrupt = eq->interrupts;
		storm.in_interrupt = 0;
	}
	storm.most_in_interrupt = max(storm.most_in_interrupt, ++storm.in_interrupt);
	storm_rearm(cq->ibcq.cq_context);
	/* No EQE follows a burst's last, or comes while the device takes the EQ to be full. */
	if (atomic_read(&storm.events) % STORM_BURST &&
	    (eq->batch < eq->entries || storm.in_interrupt < eq->entries))
		await_next_eqe(eq);
}

static void run_storm(struct kunit *test, int events)
{
	memset(&storm, 0, sizeof(storm));
	for (int i = 0; i < STORM_CQS; i++) {
		storm.cq[i] = make_firing_cq(test);
		storm.cq[i]->on_event = storm_rearm;
	}

	for (int total = STORM_BURST; total <= events; total += STORM_BURST) {
		atomic_set(&storm.arms_left, STORM_BURST - STORM_CQS);
		disable_irq(first_eq(test)->irq);
		for (int i = 0; i < STORM_CQS; i++)
			arm(storm.cq[i]);
		enable_irq(first_eq(test)->irq);
		WAIT_UNTIL(test, atomic_read(&storm.events) >= total);
	}
	KUNIT_EXPECT_EQ(test, atomic_read(&storm.events), events);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQES), events);
}

static void rule11_consumer_index_only_on_empty_fills_the_eq(struct kunit *test)
{
	struct vhca_eq *eq = shrink_eq(test, STORM_EQ_ENTRIES, storm_handle_eqe);

	eq->batch = U32_MAX;
	eq->budget = U32_MAX;
	run_storm(test, STORM_BURST);
	KUNIT_EXPECT_GT(test, counter(test, VHCA_COUNT_EQ_FULL_DEFERRALS), 0);
	KUNIT_EXPECT_EQ(test, storm.most_in_interrupt, STORM_EQ_ENTRIES);
}

static void rule11_eq_that_never_empties_never_fills(struct kunit *test)
{
	shrink_eq(test, STORM_EQ_ENTRIES, storm_handle_eqe);
	run_storm(test, STORM_EVENTS);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQ_FULL_DEFERRALS), 0);
	/* The EQ did stay non-empty, and yet the handler let go of the CPU. */
	KUNIT_EXPECT_EQ(test, storm.most_in_interrupt, VHCA_EQ_BUDGET);
}

static void rule11_rearming_from_the_tasklet_loses_nothing(struct kunit *test)
{
	run_storm(test, STORM_EVENTS);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQ_FULL_DEFERRALS), 0);
}

static void rearm_until_told(struct test_cq *cq)
{
	if (READ_ONCE(cq->context))
		arm(cq);
}

static void rule11_endless_events_leave_their_cpu_usable(struct kunit *test)
{
	struct test_cq *cq = make_firing_cq(test);
	struct vhca_eq *eq = first_eq(test);

	KUNIT_ASSERT_EQ(test, irq_set_affinity(eq->irq, cpumask_of(0)), 0);
	run_on_cpu(test, 0);
	cq->on_event = rearm_until_told;
	cq->context = test;
	arm(cq);

	/* Only this thread can end the events, and it runs only on their CPU. */
	WAIT_UNTIL(test, atomic_read(&cq->events) > 1000);
	WRITE_ONCE(cq->context, NULL);
	KUNIT_EXPECT_GT(test, READ_ONCE(eq->tasklet_runs), 1);
}

/* Raises @each events on each of @count new CQs, with the interrupt masked, and then unmasks. */
static void run_burst(struct kunit *test, int count, int each, u64 expected_deferrals)
{
	struct test_cq **cqs = kunit_kcalloc(test, count, sizeof(*cqs), GFP_KERNEL);
	struct vhca_eq *eq = first_eq(test);
	u64 doorbells;

	KUNIT_ASSERT_NOT_NULL(test, cqs);
	for (int i = 0; i < count; i++)
		cqs[i] = make_firing_cq(test);
	doorbells = counter(test, VHCA_COUNT_EQ_DOORBELLS);

	disable_irq(eq->irq);
	for (int i = 0; i < count * each; i++)
		arm(cqs[i % count]);
	/* Disabling is lazy: the vector is masked only once it has fired while disabled. */
	WAIT_UNTIL(test, irqd_irq_masked(irq_get_irq_data(eq->irq)));
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQ_FULL_DEFERRALS), expected_deferrals);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQ_DOORBELLS), doorbells);
	KUNIT_EXPECT_EQ(test, atomic_read(&cqs[0]->events), 0);
	enable_irq(eq->irq);

	for (int i = 0; i < count; i++)
		WAIT_UNTIL(test, atomic_read(&cqs[i]->events) >= each);
	synchronize_irq(eq->irq);
	tasklet_kill(&eq->tasklet);
	for (int i = 0; i < count; i++)
		KUNIT_EXPECT_EQ(test, atomic_read(&cqs[i]->events), each);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQES), count * each);
}

static void burst_of_1024_eqes_costs_at_most_32_doorbells(struct kunit *test)
{
	u64 doorbells = counter(test, VHCA_COUNT_EQ_DOORBELLS);

	run_burst(test, 16, 64, 0);
	doorbells = counter(test, VHCA_COUNT_EQ_DOORBELLS) - doorbells;
	kunit_info(test, "%llu doorbells, %llu interrupts\n", doorbells,
		   first_eq(test)->interrupts);
	KUNIT_EXPECT_LE(test, doorbells, 32);
	KUNIT_EXPECT_GE(test, doorbells, 1024 / VHCA_EQ_BATCH);
}

static void full_eq_defers_events_and_loses_none(struct kunit *test)
{
	shrink_eq(test, 16, first_eq(test)->handle);
	run_burst(test, 5, 100, 5 * 100 - 16);
}

static void eqs_have_room_for_every_object_and_a_batch(struct kunit *test)
{
	struct fixture *f = test->priv;
	const struct vhca_caps *caps = &f->dev->caps;

	KUNIT_EXPECT_EQ(test, f->ibdev->num_comp_vectors, num_online_cpus());
	KUNIT_EXPECT_GT(test, f->dev->eqs[VHCA_ASYNC_EQ].entries,
			caps->max_cq + caps->max_qp + caps->max_srq + VHCA_EQ_BATCH);
	for (int vector = 0; vector < f->ibdev->num_comp_vectors; vector++)
		KUNIT_EXPECT_GT(test, f->dev->eqs[1 + vector].entries,
				caps->max_cq + VHCA_EQ_BATCH);
}

static void rule12_event_while_masked_comes_after_unmasking(struct kunit *test)
{
	run_burst(test, 1, 1, 0);
}

static void rearm_once(struct test_cq *cq)
{
	if (!atomic_read(&cq->events))
		arm(cq);
}

static void rule12_event_while_the_handler_runs_comes_after_it(struct kunit *test)
{
	struct test_cq *cq = make_firing_cq(test);

	cq->on_event = rearm_once;
	arm(cq);
	WAIT_UNTIL(test, atomic_read(&cq->events) == 2);
}

static void late_eqe_misses_the_next_cq_of_that_number(struct kunit *test)
{
	struct test_cq *marker = make_firing_cq(test), *old = make_firing_cq(test), *new;
	u32 cqn = vhca_to_cq(old->ibcq)->cqn;
	struct vhca_eq *eq = first_eq(test);

	disable_irq(eq->irq);
	arm(old);
	destroy_cq(test, old);
	new = make_cq(test, 1);
	arm(marker);
	enable_irq(eq->irq);

	WAIT_UNTIL(test, atomic_read(&marker->events));
	KUNIT_EXPECT_EQ(test, vhca_to_cq(new->ibcq)->cqn, cqn);
	KUNIT_EXPECT_EQ(test, eq->consumed, 2);
	KUNIT_EXPECT_EQ(test, atomic_read(&old->events), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&new->events), 0);
}

static void drain_with_event(struct kunit *test, struct test_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_SQD, .en_sqd_async_notify = true };

	KUNIT_EXPECT_EQ(test, ib_modify_qp(qp->ibqp, &attr,
					   IB_QP_STATE | IB_QP_EN_SQD_ASYNC_NOTIFY), 0);
}

static void late_eqe_misses_the_next_qp_of_that_number(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 1);
	struct test_qp *marker = make_loop(test, cq->ibcq, 1), *old = make_loop(test, cq->ibcq, 1);
	struct vhca_dev *dev = vhca_to_dev(cq->ibcq->device);
	struct vhca_eq *eq = &dev->eqs[VHCA_ASYNC_EQ];
	u32 qpn = old->ibqp->qp_num;
	struct test_qp *new;

	disable_irq(eq->irq);
	drain_with_event(test, old);
	destroy_qp(test, old);
	dev->next_qpn = qpn;	/* as if the numbers had gone round */
	new = make_qp(test, cq->ibcq, 1);
	drain_with_event(test, marker);
	enable_irq(eq->irq);

	WAIT_UNTIL(test, atomic_read(&marker->events[IB_EVENT_SQ_DRAINED]));
	KUNIT_EXPECT_EQ(test, new->ibqp->qp_num, qpn);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQES), 2);
	KUNIT_EXPECT_EQ(test, atomic_read(&new->events[IB_EVENT_SQ_DRAINED]), 0);
}

/* A PCI function's EQEs are written by another program. */
static void eqe_for_no_object_is_dropped(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 1);
	struct test_qp *qp = make_qp(test, cq->ibcq, 1);
	struct vhca_eq *eqs = first_eq(test)->dev->eqs;

	for (struct vhca_eq *eq = eqs; eq <= first_eq(test); eq++) {
		spin_lock_irq(&eq->lock);
		for (u8 type = 0; type <= VHCA_EQE_TYPES; type++)
			eq->handle(eq, &(struct vhca_eqe) { .type = type, .object = U32_MAX });
		spin_unlock_irq(&eq->lock);
		tasklet_kill(&eq->tasklet);
	}
	KUNIT_EXPECT_EQ(test, atomic_read(&cq->events), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&cq->errors), 0);
	KUNIT_EXPECT_NULL(test, memchr_inv(qp->events, 0, sizeof(qp->events)));
}

/* ib_core warns of a real leak, so the fixture destroys the case's queues a second time. */
static void leaked_queues_keep_no_eq_in_the_device(struct kunit *test)
{
	struct vhca_eq *eq = first_eq(test);

	ignore_bad_objects(test);
	make_loop(test, make_cq(test, 1)->ibcq, 1);
	vhca_driver_stop_leaked(eq->dev);
	vhca_eq_destroy(eq);
	KUNIT_EXPECT_EQ(test, remake_eq(eq), 0);
}

static void poll_skips_the_cqes_of_a_leaked_qp(struct kunit *test)
{
	struct test_cq *cq;

	ignore_bad_objects(test);
	cq = make_cq(test, 1);
	write_cqe(test, make_loop(test, cq->ibcq, 1), 1);
	vhca_driver_stop_leaked(first_eq(test)->dev);
	expect_empty(test, cq);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(rule11_consumer_index_only_on_empty_fills_the_eq),
	KUNIT_CASE_SLOW(rule11_eq_that_never_empties_never_fills),
	KUNIT_CASE_SLOW(rule11_rearming_from_the_tasklet_loses_nothing),
	KUNIT_CASE_SLOW(rule11_endless_events_leave_their_cpu_usable),
	KUNIT_CASE_SLOW(burst_of_1024_eqes_costs_at_most_32_doorbells),
	KUNIT_CASE(full_eq_defers_events_and_loses_none),
	KUNIT_CASE(eqs_have_room_for_every_object_and_a_batch),
	KUNIT_CASE(rule12_event_while_masked_comes_after_unmasking),
	KUNIT_CASE(rule12_event_while_the_handler_runs_comes_after_it),
	KUNIT_CASE(late_eqe_misses_the_next_cq_of_that_number),
	KUNIT_CASE(late_eqe_misses_the_next_qp_of_that_number),
	KUNIT_CASE(eqe_for_no_object_is_dropped),
	KUNIT_CASE(leaked_queues_keep_no_eq_in_the_device),
	KUNIT_CASE(poll_skips_the_cqes_of_a_leaked_qp),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_eq",
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
