// SPDX-License-Identifier: GPL-2.0
/* Where and when a kernel consumer's completion handler runs. These need two CPUs. */

#include <linux/delay.h>
#include <linux/irq.h>

#include "fixture.h"

static struct {
	void (*handle)(struct vhca_eq *eq, const struct vhca_eqe *eqe);
	int irq_cpu;
	bool irq_was_hard;
	int handler_cpu;
	bool handler_in_softirq;
	bool handler_after_irq;
} seen;

static void note_hard_irq(struct vhca_eq *eq, const struct vhca_eqe *eqe)
{
	seen.irq_cpu = smp_processor_id();
	seen.irq_was_hard = in_hardirq();
	seen.handle(eq, eqe);
}

static void note_handler(struct test_cq *cq)
{
	seen.handler_cpu = smp_processor_id();
	seen.handler_in_softirq = in_serving_softirq() && !in_hardirq();
	seen.handler_after_irq = seen.irq_was_hard;
}

static void handler_runs_in_softirq_after_a_hard_irq_on_the_vectors_cpu(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);
	struct vhca_eq *eq = first_eq(test);

	seen.handle = eq->handle;
	eq->handle = note_hard_irq;
	cq->on_event = note_handler;

	for (int round = 0; round < 4; round++) {
		int target = round / 2, source = round % 2;

		seen.irq_was_hard = false;
		KUNIT_ASSERT_EQ(test, irq_set_affinity(eq->irq, cpumask_of(target)), 0);
		run_on_cpu(test, source);
		arm(cq);
		write_cqe(test, qp, round);
		WAIT_UNTIL(test, atomic_read_acquire(&cq->events) == round + 1);

		KUNIT_EXPECT_TRUE(test, seen.handler_after_irq);
		KUNIT_EXPECT_TRUE(test, seen.handler_in_softirq);
		KUNIT_EXPECT_EQ(test, seen.irq_cpu, target);
		KUNIT_EXPECT_EQ(test, seen.handler_cpu, target);
		/* A tasklet that is still running would take the next event on its old CPU. */
		tasklet_kill(&eq->tasklet);
	}
}

static void vectors_start_out_on_a_cpu_each(struct kunit *test)
{
	struct fixture *f = test->priv;

	for (int vector = 0; vector < f->ibdev->num_comp_vectors; vector++) {
		int irq = f->dev->eqs[1 + vector].irq;

		KUNIT_EXPECT_TRUE(test, cpumask_equal(irq_get_effective_affinity_mask(irq),
						      cpumask_of(vector)));
	}
}

static void rule10_handler_waits_for_the_consumers_lock(struct kunit *test)
{
	struct test_cq *cq = make_firing_cq(test);
	struct vhca_eq *eq = first_eq(test);
	int events_inside;

	KUNIT_ASSERT_EQ(test, irq_set_affinity(eq->irq, cpumask_of(0)), 0);
	run_on_cpu(test, 0);

	/* What spin_lock_bh() does. The hard IRQ comes; the handler must not. */
	local_bh_disable();
	arm(cq);
	while (!READ_ONCE(eq->interrupts))
		cpu_relax();
	events_inside = atomic_read(&cq->events);
	local_bh_enable();

	KUNIT_EXPECT_EQ(test, events_inside, 0);
	WAIT_UNTIL(test, atomic_read(&cq->events) == 1);
}

/* Keeps a handler running until @released is set, or until destroy_cq() waits for it. */
static struct {
	atomic_t inside;
	bool overlapped;
	bool released;
} hold;

static void wait_while_held(struct test_cq *cq)
{
	struct vhca_eq *eq = cq->context;
	unsigned long deadline = jiffies + 10 * HZ;

	if (atomic_inc_return(&hold.inside) > 1)
		hold.overlapped = true;
	while (!hold.overlapped && !READ_ONCE(hold.released) && !wq_has_sleeper(&eq->call_ended) &&
	       time_before(jiffies, deadline))
		cpu_relax();
	atomic_dec(&hold.inside);
}

/* Returns on CPU 1, with the new CQ's handler held on CPU 0. */
static struct test_cq *hold_handler(struct kunit *test)
{
	struct test_cq *cq = make_firing_cq(test);
	struct vhca_eq *eq = first_eq(test);

	memset(&hold, 0, sizeof(hold));
	cq->on_event = wait_while_held;
	cq->context = eq;
	KUNIT_ASSERT_EQ(test, irq_set_affinity(eq->irq, cpumask_of(0)), 0);
	run_on_cpu(test, 1);
	arm(cq);
	WAIT_UNTIL(test, atomic_read(&hold.inside));
	return cq;
}

static void rule10_handlers_of_one_cq_never_overlap(struct kunit *test)
{
	struct test_cq *cq = hold_handler(test);
	struct vhca_eq *eq = first_eq(test);

	/* The second event interrupts this CPU, whose softirqs run before we do again. */
	KUNIT_EXPECT_EQ(test, irq_set_affinity(eq->irq, cpumask_of(1)), 0);
	arm(cq);
	WAIT_UNTIL(test, READ_ONCE(eq->consumed) == 2);
	WRITE_ONCE(hold.released, true);

	WAIT_UNTIL(test, atomic_read_acquire(&cq->events) == 2);
	KUNIT_EXPECT_FALSE(test, hold.overlapped);
}

static void rule10_destroy_waits_for_the_handler_and_drops_the_rest(struct kunit *test)
{
	struct test_cq *marker = make_firing_cq(test), *cq = hold_handler(test);

	arm(cq);
	WAIT_UNTIL(test, READ_ONCE(first_eq(test)->consumed) == 2);
	destroy_cq(test, cq);
	KUNIT_EXPECT_EQ(test, atomic_read(&hold.inside), 0);
	WRITE_ONCE(hold.released, true);

	arm(marker);
	WAIT_UNTIL(test, atomic_read(&marker->events));
	KUNIT_EXPECT_EQ(test, atomic_read(&cq->events), 1);
}

struct polled {
	struct ib_cqe cqe;
	struct task_struct *consumer;
	atomic_t succeeded;
	bool misplaced;
};

static bool is_in_context(struct ib_cq *cq, struct polled *polled)
{
	switch (cq->poll_ctx) {
	case IB_POLL_SOFTIRQ:
		return in_serving_softirq() && !in_hardirq();
	case IB_POLL_DIRECT:
		return in_task() && current == polled->consumer;
	default:
		return in_task() && current_work() == &cq->work;
	}
}

static void count_success(struct ib_cq *cq, struct ib_wc *wc)
{
	struct polled *polled = container_of(wc->wr_cqe, struct polled, cqe);

	if (!is_in_context(cq, polled))
		polled->misplaced = true;
	if (wc->status == IB_WC_SUCCESS)
		atomic_inc(&polled->succeeded);
}

static int successes(struct ib_cq *cq, struct polled *polled)
{
	if (cq->poll_ctx == IB_POLL_DIRECT)
		ib_process_cq_direct(cq, -1);
	return atomic_read(&polled->succeeded);
}

static void run_poller(struct kunit *test, enum ib_poll_context context)
{
	struct polled *polled = allocate(test, sizeof(*polled));
	const int depth = 63, rounds = 16;
	struct ib_cq *cq = alloc_core_cq(test, 2 * depth, context);
	struct test_qp *qp = make_loop(test, cq, depth);

	polled->cqe.done = count_success;
	polled->consumer = current;
	KUNIT_EXPECT_EQ(test, !!cq->dim, context != IB_POLL_DIRECT);

	for (int round = 0; round <= rounds; round++) {
		WAIT_UNTIL(test, successes(cq, polled) == round * depth);
		for (int i = 0; i < depth; i++)
			KUNIT_ASSERT_EQ(test, post_nop(qp, (uintptr_t)&polled->cqe,
						       IB_SEND_SIGNALED), 0);
	}
	/* With the last round's events still on their way. */
	destroy_qp(test, qp);
	free_core_cq(test, cq);
	KUNIT_EXPECT_FALSE_MSG(test, polled->misplaced, "poll context %d", context);
}

static void core_pollers_get_every_completion_and_can_be_freed_in_traffic(struct kunit *test)
{
	run_poller(test, IB_POLL_DIRECT);
	run_poller(test, IB_POLL_SOFTIRQ);
	run_poller(test, IB_POLL_WORKQUEUE);
	run_poller(test, IB_POLL_UNBOUND_WORKQUEUE);
}

static void count_call(struct ib_cq *cq, void *calls)
{
	atomic_inc(calls);
}

/* Otherwise the event could wake a poller that ib_free_cq() has stopped. */
static void late_event_of_a_core_cq_waits_for_its_next_qp(struct kunit *test)
{
	atomic_t *calls = allocate(test, sizeof(*calls));
	struct ib_cq *cq = alloc_core_cq(test, 4, IB_POLL_WORKQUEUE);
	struct vhca_eq_call *call = &vhca_to_cq(cq)->call;
	struct test_qp *qp = make_loop(test, cq, 1);

	cq->cq_context = calls;
	cq->comp_handler = count_call;
	destroy_qp(test, qp);

	/* As the device would for a CQE that was purged while moderation held its event. */
	spin_lock_irq(&vhca_to_cq(cq)->eq->lock);
	vhca_eq_queue_call(vhca_to_cq(cq)->eq, call);
	spin_unlock_irq(&vhca_to_cq(cq)->eq->lock);
	WAIT_UNTIL(test, !READ_ONCE(vhca_to_cq(cq)->eq->tasklet.state));
	KUNIT_EXPECT_EQ(test, atomic_read(calls), 0);

	make_loop(test, cq, 1);
	WAIT_UNTIL(test, atomic_read(calls) == 1);
}

static int (*core_poll)(struct irq_poll *iop, int budget);

static void wait_for_bit(struct irq_poll *iop, int bit)
{
	unsigned long deadline = jiffies + 10 * HZ;

	while (!READ_ONCE(hold.released) && !test_bit(bit, &iop->state) &&
	       time_before(jiffies, deadline))
		cpu_relax();
}

/* Delays after irq_poll_complete(), where ib_core's poller arms the CQ and updates DIM. */
static int poll_and_delay(struct irq_poll *iop, int budget)
{
	int completed = core_poll(iop, budget);

	iop->poll = core_poll;
	atomic_inc(&hold.inside);
	wait_for_bit(iop, IRQ_POLL_F_SCHED);
	/* irq_poll_disable() has returned. A destroy that waits only for that would end now. */
	mdelay(100);
	atomic_dec(&hold.inside);
	return completed;
}

/* A poller that is stopped with its budget spent, and so does not arm the CQ. */
static int spend_budget(struct irq_poll *iop, int budget)
{
	iop->poll = core_poll;
	atomic_inc(&hold.inside);
	wait_for_bit(iop, IRQ_POLL_F_DISABLE);
	atomic_dec(&hold.inside);
	return budget;
}

static void schedule_poller(void *iop)
{
	irq_poll_sched(iop);
}

/* Destroys an unarmed CQ's last QP while @poll runs, and tries the CQ with its next. */
static void destroy_under_poller(struct kunit *test, int (*poll)(struct irq_poll *iop, int budget))
{
	struct polled *polled = allocate(test, sizeof(*polled));
	atomic_t *calls = allocate(test, sizeof(*calls));
	struct ib_cq *cq = alloc_core_cq(test, 4, IB_POLL_SOFTIRQ);
	struct test_qp *qp = make_loop(test, cq, 1), *idle = make_loop(test, cq, 1);
	ib_comp_handler core_handler = cq->comp_handler;

	/* Another QP uses up the arm: a destroy would wait for work behind the held poller. */
	polled->cqe.done = count_success;
	cq->cq_context = calls;
	cq->comp_handler = count_call;
	KUNIT_ASSERT_EQ(test, post_nop(qp, (uintptr_t)&polled->cqe, IB_SEND_SIGNALED), 0);
	WAIT_UNTIL(test, atomic_read(calls));
	destroy_qp(test, qp);
	cq->comp_handler = core_handler;

	memset(&hold, 0, sizeof(hold));
	core_poll = cq->iop.poll;
	cq->iop.poll = poll;
	run_on_cpu(test, 1);
	smp_call_function_single(0, schedule_poller, &cq->iop, true);
	WAIT_UNTIL(test, atomic_read(&hold.inside));
	destroy_qp(test, idle);
	KUNIT_EXPECT_EQ(test, atomic_read(&hold.inside), 0);
	WRITE_ONCE(hold.released, true);

	qp = make_loop(test, cq, 1);
	KUNIT_ASSERT_EQ(test, post_nop(qp, (uintptr_t)&polled->cqe, IB_SEND_SIGNALED), 0);
	WAIT_UNTIL(test, successes(cq, polled) == 1);
}

static void last_qp_of_a_core_cq_outlasts_its_softirq_poller(struct kunit *test)
{
	destroy_under_poller(test, poll_and_delay);
}

static void core_cq_is_armed_though_its_poller_was_stopped(struct kunit *test)
{
	destroy_under_poller(test, spend_budget);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(handler_runs_in_softirq_after_a_hard_irq_on_the_vectors_cpu),
	KUNIT_CASE(vectors_start_out_on_a_cpu_each),
	KUNIT_CASE(rule10_handler_waits_for_the_consumers_lock),
	KUNIT_CASE(rule10_handlers_of_one_cq_never_overlap),
	KUNIT_CASE(rule10_destroy_waits_for_the_handler_and_drops_the_rest),
	KUNIT_CASE_SLOW(core_pollers_get_every_completion_and_can_be_freed_in_traffic),
	KUNIT_CASE(late_event_of_a_core_cq_waits_for_its_next_qp),
	KUNIT_CASE(last_qp_of_a_core_cq_outlasts_its_softirq_poller),
	KUNIT_CASE(core_cq_is_armed_though_its_poller_was_stopped),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_handler",
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
