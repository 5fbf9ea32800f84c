/* SPDX-License-Identifier: GPL-2.0 */
/* A software interrupt controller, whose vectors are real Linux interrupts. */

#ifndef _VHCA_IRQ_H
#define _VHCA_IRQ_H

#include <linux/types.h>

struct vhca_irqchip;

struct vhca_irqchip *vhca_irq_create_chip(u32 vectors);
/* No vector may be raised from here on. */
void vhca_irq_destroy_chip(struct vhca_irqchip *chip);

int vhca_irq_number(struct vhca_irqchip *chip, u32 vector);
void vhca_irq_raise(struct vhca_irqchip *chip, u32 vector);

#endif
