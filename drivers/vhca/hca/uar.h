/* SPDX-License-Identifier: GPL-2.0 */
/* A user context's doorbells: what an adapter calls its user access region (UAR). */

#ifndef _VHCA_HCA_UAR_H
#define _VHCA_HCA_UAR_H

#include <linux/refcount.h>

struct vhca_uar;

/* In a QP or a CQ. It starts out zeroed but for @ring, and then no process can ring it. */
struct vhca_uar_slot {
	int (*ring)(struct vhca_uar_slot *slot, bool solicited);
	struct vhca_uar *uar;
	u32 number;
	refcount_t users;
};

int vhca_uar_init(void);
/* Once all devices have gone. */
void vhca_uar_exit(void);

struct vhca_uar *vhca_uar_create(void);
void vhca_uar_destroy(struct vhca_uar *uar);
int vhca_uar_bind_file(struct vhca_uar *uar, u64 fd);

/* Gives @slot a number, unless it has one. The caller serialises these two for each slot. */
int vhca_uar_add(struct vhca_uar *uar, struct vhca_uar_slot *slot);
void vhca_uar_remove(struct vhca_uar_slot *slot);

int vhca_uar_ring(struct vhca_uar *uar, u64 doorbell);

#endif
