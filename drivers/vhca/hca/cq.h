/* SPDX-License-Identifier: GPL-2.0 */
/* Completion queues. A process polls its own; the rest is the same for all. */

#ifndef _VHCA_HCA_CQ_H
#define _VHCA_HCA_CQ_H

#include "dim.h"
#include "eq.h"
#include "owner.h"
#include "ring.h"

struct vhca_qp;

struct vhca_cq {
	struct ib_cq ibcq;
	u32 cqn;
	bool is_user;
	bool is_stock;		/* its process lacks libvhca */
	struct vhca_owner owner;
	struct vhca_eq *eq;
	struct vhca_eq_call call;
	struct mutex mutex;	/* for @queues; keeps a purge or another resize out of a resize */
	u32 queues;		/* that complete here */
	u32 was_armed;		/* so it may get an event from salvage.c */

	spinlock_t lock;	/* for the rest, and a kernel CQ's consumer index */
	struct vhca_ring ring;
	struct vhca_ring *successor;	/* while a kernel CQ is being resized */
	struct vhca_backlog backlog;
};

static inline struct vhca_cq *to_vhca_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct vhca_cq, ibcq);
}

extern const struct ib_device_ops vhca_cq_ops;

void vhca_cq_attach_queue(struct vhca_cq *cq);
void vhca_cq_detach_queue(struct vhca_cq *cq);
void vhca_cq_purge(struct vhca_cq *cq, struct vhca_qp *qp);

#endif
