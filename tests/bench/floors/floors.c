// SPDX-License-Identifier: GPL-2.0
/* Reading a parameter of this module times one operation, in nanoseconds. */

#include <linux/interrupt.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/slab.h>

/* The adapter's own interrupt chip, with nothing behind it. */
#include "bus/virtual/irq.c"

#define SAMPLE_NS (200 * NSEC_PER_MSEC)
#define CALLS_PER_CLOCK 16

static struct vhca_irqchip *irqchip;
static atomic_t interrupts;
static u8 *buffer;

static void copy(void)
{
	memcpy(buffer, buffer + SZ_64K, SZ_64K);
}

static irqreturn_t count_interrupt(int irq, void *data)
{
	atomic_inc(&interrupts);
	return IRQ_HANDLED;
}

static void interrupt(void)
{
	int before = atomic_read(&interrupts);

	vhca_irq_raise(irqchip, 0);
	while (atomic_read(&interrupts) == before)
		cpu_relax();
}

static int time_calls(char *text, void (*operation)(void))
{
	u64 start = ktime_get_ns(), calls;

	for (calls = 0; ktime_get_ns() - start < SAMPLE_NS; calls += CALLS_PER_CLOCK) {
		for (int i = 0; i < CALLS_PER_CLOCK; i++)
			operation();
		cond_resched();
	}
	return sprintf(text, "%llu\n", div64_u64(ktime_get_ns() - start, calls));
}

static int time_copy(char *text, const struct kernel_param *param)
{
	buffer = kzalloc(2 * SZ_64K, GFP_KERNEL);
	if (!buffer)
		return -ENOMEM;
	time_calls(text, copy);
	kfree(buffer);
	return strlen(text);
}

static int time_interrupt(char *text, const struct kernel_param *param)
{
	int irq, result;

	irqchip = vhca_irq_create_chip(1);
	if (!irqchip)
		return -ENOMEM;
	irq = vhca_irq_number(irqchip, 0);
	result = request_irq(irq, count_interrupt, 0, KBUILD_MODNAME, NULL);
	if (!result) {
		migrate_disable();
		irq_set_affinity(irq, cpumask_of(smp_processor_id()));
		result = time_calls(text, interrupt);
		migrate_enable();
		free_irq(irq, NULL);
	}
	vhca_irq_destroy_chip(irqchip);
	return result;
}

module_param_call(copy_ns, NULL, time_copy, NULL, 0400);
module_param_call(interrupt_ns, NULL, time_interrupt, NULL, 0400);
MODULE_DESCRIPTION("The floors of vhca's benchmark");
MODULE_LICENSE("GPL");
