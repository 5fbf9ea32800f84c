// SPDX-License-Identifier: GPL-2.0
/* The virtual bus's interrupt chip. */

#include <linux/cpu.h>
#include <linux/irq.h>

#include "fixture.h"

#define OTHER_CPU 1

static void bring_back(void *unused)
{
	add_cpu(OTHER_CPU);
}

/* The kernel does not migrate a per-CPU interrupt, so the vector keeps its offline CPU. */
static void vector_of_an_offline_cpu_fires_where_it_is_raised(struct kunit *test)
{
	struct test_cq *cq = make_firing_cq(test);
	int irq = first_eq(test)->irq, err;

	run_on_cpu(test, 0);
	KUNIT_ASSERT_EQ(test, irq_set_affinity(irq, cpumask_of(OTHER_CPU)), 0);
	irq_set_status_flags(irq, IRQ_PER_CPU);
	err = remove_cpu(OTHER_CPU);
	irq_clear_status_flags(irq, IRQ_PER_CPU);
	KUNIT_ASSERT_EQ(test, err, 0);
	add_cleanup(test, bring_back, test);

	for (int events = 1; events <= 2; events++) {
		arm(cq);
		WAIT_UNTIL(test, atomic_read(&cq->events) == events);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(vector_of_an_offline_cpu_fires_where_it_is_raised),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_irq",
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
