/* SPDX-License-Identifier: GPL-2.0 */
/* A software interrupt controller, whose vectors are real Linux interrupts. */

#ifndef _VHCA_IRQ_H
#define _VHCA_IRQ_H

#include <linux/types.h>

struct vhca_irqchip;

struct vhca_irqchip *vhca_irqchip_create(u32 vectors);
/* Nobody may raise a vector any more. */
void vhca_irqchip_destroy(struct vhca_irqchip *chip);

int vhca_irqchip_irq(struct vhca_irqchip *chip, u32 vector);
void vhca_irqchip_raise(struct vhca_irqchip *chip, u32 vector);

#endif
