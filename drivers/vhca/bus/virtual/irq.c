// SPDX-License-Identifier: GPL-2.0
/*
 * A software interrupt controller. A vector fires from an irq_work, which is a self-IPI and so true
 * hard IRQ context. A vector of another CPU takes a cross-call, which is mostly a hard IRQ too. But
 * an idle CPU may run the cross-call from its idle task, and then needs the irq_work as well.
 */

#include <linux/irq.h>
#include <linux/irq_work.h>
#include <linux/irqdomain.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "compat.h"
#include "irq.h"

enum {
	VECTOR_MASKED,
	VECTOR_LATCHED,
	VECTOR_CALLING,	/* @call is on its way, and must not be sent again */
};

struct vhca_vector {
	call_single_data_t call;
	struct irq_work work;
	struct vhca_irqchip *chip;
	unsigned long state;
	unsigned int cpu;
	unsigned int irq;
};

struct vhca_irqchip {
	struct irq_domain *domain;
	u32 count;
	struct vhca_vector vectors[];
};

static void vhca_irq_fire(struct irq_work *work)
{
	struct vhca_vector *vector = container_of(work, struct vhca_vector, work);

	generic_handle_domain_irq(vector->chip->domain, vector - vector->chip->vectors);
}

static void vhca_irq_end_call(struct vhca_vector *vector)
{
	/* Fully ordered: the interrupt that follows also serves a raise that found the bit set. */
	test_and_clear_bit(VECTOR_CALLING, &vector->state);
}

static void vhca_irq_cross_call(void *data)
{
	struct vhca_vector *vector = data;

	vhca_irq_end_call(vector);
	if (in_hardirq())
		vhca_irq_fire(&vector->work);
	else
		irq_work_queue(&vector->work);
}

static void vhca_irq_send(struct vhca_vector *vector)
{
	unsigned int cpu = READ_ONCE(vector->cpu);

	if (cpu == get_cpu()) {
		irq_work_queue(&vector->work);
	} else if (!test_and_set_bit(VECTOR_CALLING, &vector->state) &&
		   smp_call_function_single_async(cpu, &vector->call)) {
		/* That CPU is offline. */
		vhca_irq_end_call(vector);
		irq_work_queue(&vector->work);
	}
	put_cpu();
}

static void vhca_irq_send_latched(struct vhca_vector *vector)
{
	/* Raising and unmasking each write one bit, then read the other's. */
	smp_mb__after_atomic();
	if (!test_bit(VECTOR_MASKED, &vector->state) &&
	    test_and_clear_bit(VECTOR_LATCHED, &vector->state))
		vhca_irq_send(vector);
}

void vhca_irq_raise(struct vhca_irqchip *chip, u32 number)
{
	struct vhca_vector *vector = &chip->vectors[number];

	set_bit(VECTOR_LATCHED, &vector->state);
	vhca_irq_send_latched(vector);
}

static void vhca_irq_ack(struct irq_data *data)
{
}

static void vhca_irq_mask(struct irq_data *data)
{
	struct vhca_vector *vector = irq_data_get_irq_chip_data(data);

	set_bit(VECTOR_MASKED, &vector->state);
}

static void vhca_irq_unmask(struct irq_data *data)
{
	struct vhca_vector *vector = irq_data_get_irq_chip_data(data);

	clear_bit(VECTOR_MASKED, &vector->state);
	vhca_irq_send_latched(vector);
}

static int vhca_irq_retrigger(struct irq_data *data)
{
	struct vhca_vector *vector = irq_data_get_irq_chip_data(data);

	vhca_irq_raise(vector->chip, irqd_to_hwirq(data));
	return 1;
}

static int vhca_irq_set_affinity(struct irq_data *data, const struct cpumask *mask, bool force)
{
	struct vhca_vector *vector = irq_data_get_irq_chip_data(data);
	unsigned int cpu = cpumask_first_and(mask, cpu_online_mask);

	if (cpu >= nr_cpu_ids)
		return -EINVAL;
	WRITE_ONCE(vector->cpu, cpu);
	irq_data_update_effective_affinity(data, cpumask_of(cpu));
	return IRQ_SET_MASK_OK;
}

static const struct irq_chip vhca_chip = {
	.name = "vhca",
	.irq_ack = vhca_irq_ack,
	.irq_mask = vhca_irq_mask,
	.irq_unmask = vhca_irq_unmask,
	.irq_retrigger = vhca_irq_retrigger,
	.irq_set_affinity = vhca_irq_set_affinity,
};

static int vhca_irq_domain_map(struct irq_domain *domain, unsigned int irq, irq_hw_number_t number)
{
	struct vhca_irqchip *chip = domain->host_data;

	irq_set_chip_data(irq, &chip->vectors[number]);
	irq_set_chip_and_handler_name(irq, &vhca_chip, handle_edge_irq, "edge");
	/* A change of affinity need not wait for the next interrupt. */
	irq_set_status_flags(irq, IRQ_MOVE_PCNTXT);
	return 0;
}

static const struct irq_domain_ops domain_ops = {
	.map = vhca_irq_domain_map,
};

int vhca_irq_number(struct vhca_irqchip *chip, u32 vector)
{
	return vector < chip->count ? chip->vectors[vector].irq : -EINVAL;
}
EXPORT_SYMBOL_IF_KUNIT(vhca_irq_number);

struct vhca_irqchip *vhca_irq_create_chip(u32 vectors)
{
	struct vhca_irqchip *chip = kzalloc(struct_size(chip, vectors, vectors), GFP_KERNEL);

	if (!chip)
		return NULL;
	chip->domain = irq_domain_create_linear(NULL, vectors, &domain_ops, chip);
	if (!chip->domain) {
		kfree(chip);
		return NULL;
	}

	for (; chip->count < vectors; chip->count++) {
		struct vhca_vector *vector = &chip->vectors[chip->count];

		INIT_CSD(&vector->call, vhca_irq_cross_call, vector);
		vector->work = IRQ_WORK_INIT_HARD(vhca_irq_fire);
		vector->chip = chip;
		vector->state = BIT(VECTOR_MASKED);
		vector->irq = irq_create_mapping(chip->domain, chip->count);
		if (!vector->irq) {
			vhca_irq_destroy_chip(chip);
			return NULL;
		}
	}
	return chip;
}
EXPORT_SYMBOL_IF_KUNIT(vhca_irq_create_chip);

void vhca_irq_destroy_chip(struct vhca_irqchip *chip)
{
	for (u32 i = 0; i < chip->count; i++)
		while (test_bit(VECTOR_CALLING, &chip->vectors[i].state))
			cpu_relax();
	/* A cross-call runs with interrupts off, so a grace period waits for its end. */
	synchronize_rcu();

	for (u32 i = 0; i < chip->count; i++) {
		irq_work_sync(&chip->vectors[i].work);
		irq_dispose_mapping(chip->vectors[i].irq);
	}
	irq_domain_remove(chip->domain);
	kfree(chip);
}
EXPORT_SYMBOL_IF_KUNIT(vhca_irq_destroy_chip);
