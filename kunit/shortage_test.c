// SPDX-License-Identifier: GPL-2.0
/*
 * The event path is built without each of its allocations in turn. The guest's final
 * scan finds what a failure has leaked.
 */

#include "bus/virtual/irq.h"
#include "fixture.h"

#define VECTORS 3

/* @attempt returns an error, or undoes what it did. */
static void fail_each_allocation(struct kunit *test, int (*attempt)(void *data), void *data)
{
	unsigned int failures = 0;
	bool fired = true;

	for (unsigned int nth = 1; fired; nth++) {
		int err;

		WRITE_ONCE(current->fail_nth, nth);
		err = attempt(data);
		fired = !xchg(&current->fail_nth, 0);
		KUNIT_EXPECT_TRUE_MSG(test, !err || (fired && err == -ENOMEM),
				      "error %d without allocation %u", err, nth);
		failures += !!err;
	}
	KUNIT_EXPECT_GT(test, failures, 0);
}

static int try_irqchip(void *unused)
{
	struct vhca_irqchip *chip = vhca_irqchip_create(VECTORS);
	int last;

	if (!chip)
		return -ENOMEM;
	last = vhca_irqchip_irq(chip, VECTORS - 1);
	vhca_irqchip_destroy(chip);
	return last > 0 ? 0 : -ENXIO;
}

static void interrupt_chip_is_whole_or_absent(struct kunit *test)
{
	fail_each_allocation(test, try_irqchip, NULL);
}

static int try_eq(void *eq)
{
	int err = remake_eq(eq);

	if (!err)
		vhca_eq_destroy(eq);
	return err;
}

static void expect_eq_to_come_back(struct kunit *test)
{
	struct test_cq *cq;

	KUNIT_ASSERT_EQ(test, remake_eq(first_eq(test)), 0);
	cq = make_firing_cq(test);
	arm(cq);
	WAIT_UNTIL(test, atomic_read(&cq->events) == 1);
}

static void eq_without_memory_leaves_nothing_behind(struct kunit *test)
{
	vhca_eq_destroy(first_eq(test));
	fail_each_allocation(test, try_eq, first_eq(test));
	expect_eq_to_come_back(test);
}

static int no_vector(struct vhca_bus *bus, u32 vector)
{
	return -ENOSPC;
}

static void eq_without_a_vector_leaves_nothing_behind(struct kunit *test)
{
	struct vhca_eq *eq = first_eq(test);

	vhca_eq_destroy(eq);
	patch_bus(test)->irq = no_vector;
	KUNIT_EXPECT_EQ(test, try_eq(eq), -ENOSPC);
	unpatch_bus();
	expect_eq_to_come_back(test);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(interrupt_chip_is_whole_or_absent),
	KUNIT_CASE_SLOW(eq_without_memory_leaves_nothing_behind),
	KUNIT_CASE(eq_without_a_vector_leaves_nothing_behind),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_shortage",
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
