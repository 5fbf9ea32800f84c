/* SPDX-License-Identifier: GPL-2.0 */
/* Event queues: the hard IRQ handler, and the tasklet behind it. */

#ifndef _VHCA_HCA_EQ_H
#define _VHCA_HCA_EQ_H

#include <linux/interrupt.h>
#include <vhca/event.h>

#include "memory.h"

/* EQEs for each consumer-index doorbell, and for each interrupt. */
#define VHCA_EQ_BATCH 64
#define VHCA_EQ_BUDGET 256
/* Room for the EQEs that we have consumed without the device knowing yet. */
#define VHCA_EQ_SPARE 256

struct vhca_eq {
	struct vhca_dev *dev;
	u32 eqn;
	int irq;
	struct vhca_memory memory;
	u32 entries;
	u32 batch;
	u32 budget;
	void (*handle)(struct vhca_eq *eq, const struct vhca_eqe *eqe);

	spinlock_t lock;		/* held by the hard handler; for these, and the calls */
	u32 consumed;
	u64 interrupts;
	struct list_head ready;
	struct vhca_eq_call *running;
	wait_queue_head_t call_ended;

	struct tasklet_struct tasklet;
	u64 tasklet_runs;

	char name[IB_DEVICE_NAME_MAX + 16];
};

/* Something that the tasklet runs, once for each time that it is queued. */
struct vhca_eq_call {
	struct list_head link;
	u64 pending;
	bool suspended;
	void (*run)(struct vhca_eq_call *call);
};

/* @handle gets each EQE, in hard IRQ context and under the EQ's lock. */
int vhca_eq_create(struct vhca_dev *dev, u32 eqn, u32 entries, const char *dev_name,
		   void (*handle)(struct vhca_eq *eq, const struct vhca_eqe *eqe));
void vhca_eq_destroy(struct vhca_eq *eq);

void vhca_eq_queue_call(struct vhca_eq *eq, struct vhca_eq_call *call);
void vhca_eq_suspend_call(struct vhca_eq *eq, struct vhca_eq_call *call);
void vhca_eq_resume_call(struct vhca_eq *eq, struct vhca_eq_call *call);
void vhca_eq_forget(struct vhca_eq *eq, u32 object, enum vhca_eqe_type first,
		    enum vhca_eqe_type last);

#endif
