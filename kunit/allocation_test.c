// SPDX-License-Identifier: GPL-2.0
/*
 * The event path is created with each of its allocations failing in turn. The guest's final
 * kmemleak scan finds what a failure has leaked.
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
	struct vhca_irqchip *chip = vhca_irq_create_chip(VECTORS);
	int last;

	if (!chip)
		return -ENOMEM;
	last = vhca_irq_number(chip, VECTORS - 1);
	vhca_irq_destroy_chip(chip);
	return last > 0 ? 0 : -ENXIO;
}

static void irq_chip_without_memory_leaves_nothing_behind(struct kunit *test)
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

static void expect_an_event(struct kunit *test)
{
	struct test_cq *cq = make_firing_cq(test);

	arm(cq);
	WAIT_UNTIL(test, atomic_read(&cq->events) == 1);
}

static void eq_without_memory_leaves_nothing_behind(struct kunit *test)
{
	vhca_eq_destroy(first_eq(test));
	fail_each_allocation(test, try_eq, first_eq(test));
	KUNIT_ASSERT_EQ(test, remake_eq(first_eq(test)), 0);
	expect_an_event(test);
}

static int only_the_async_vector(struct vhca_bus *bus, u32 vector)
{
	return vector == VHCA_ASYNC_EQ ? real_bus_ops()->irq(bus, vector) : -ENOSPC;
}

static void eq_without_a_vector_destroys_the_earlier_eqs(struct kunit *test)
{
	struct vhca_dev *dev = first_eq(test)->dev;

	vhca_eq_destroy_all(dev);
	patch_bus(test)->irq = only_the_async_vector;
	KUNIT_EXPECT_EQ(test, vhca_eq_create_all(dev, "short"), -ENOSPC);
	unpatch_bus();
	KUNIT_ASSERT_EQ(test, vhca_eq_create_all(dev, "again"), 0);
	expect_an_event(test);
}

static void cq_without_a_number_leaves_nothing_behind(struct kunit *test)
{
	struct fixture *f = test->priv;
	u32 max_cq = f->dev->caps.max_cq;

	make_cq(test, 1);
	f->dev->caps.max_cq = 1;
	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(ib_alloc_cq(f->ibdev, NULL, 1, 0, IB_POLL_DIRECT)),
			-ENOMEM);
	f->dev->caps.max_cq = max_cq;
	expect_an_event(test);
}

static int exec_with_a_bad_ring(struct vhca_bus *bus, struct vhca_command *cmd)
{
	if (cmd->opcode == VHCA_CMD_CREATE_CQ)
		cmd->cq.ring.entries = 3;
	return real_bus_ops()->exec(bus, cmd);
}

static void cq_that_the_device_refuses_leaves_nothing_behind(struct kunit *test)
{
	struct fixture *f = test->priv;

	patch_bus(test)->exec = exec_with_a_bad_ring;
	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(ib_alloc_cq(f->ibdev, NULL, 1, 0, IB_POLL_DIRECT)),
			-EINVAL);
	unpatch_bus();
	expect_an_event(test);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(irq_chip_without_memory_leaves_nothing_behind),
	KUNIT_CASE_SLOW(eq_without_memory_leaves_nothing_behind),
	KUNIT_CASE(eq_without_a_vector_destroys_the_earlier_eqs),
	KUNIT_CASE(cq_without_a_number_leaves_nothing_behind),
	KUNIT_CASE(cq_that_the_device_refuses_leaves_nothing_behind),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_allocation",
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
