/* SPDX-License-Identifier: GPL-2.0 */
/* What the checker knows of a CQ. All of it is under the CQ's lock. */

#ifndef _VDEV_CHECK_LOOKOUT_H
#define _VDEV_CHECK_LOOKOUT_H

#include "device/qp.h"
#include "round.h"

struct vdev_lookout {
	struct vdev_cq *cq;
	struct vdev_rounds rounds;
	u32 owed;		/* CQEs, to signaled requests */
	u32 held;		/* those of them that are due, and held back */

	/* See arm.c. */
	struct vdev_timer timer;
	u32 arms;
	u32 events;
	bool curtain;
	u32 hidden;		/* the newest CQEs, behind it */
	u32 leaving_qpn;	/* whose CQEs are not hidden; written without the lock */
	u32 in_sight;		/* the producer index when the process came to arm */
	bool watching;
	bool defers;
	bool has_stranded;
	u32 armed_at;		/* the producer index then */
	u32 watched_consumer;
	u32 ticks;
};

/* NULL for lack of memory. It is the caller's until vdev_lookout_attach(). */
struct vdev_lookout *vdev_lookout_create(struct vdev_cq *cq);
/* Takes the CQ's lock. Frees @lookout, which may be NULL, if the CQ has one. */
void vdev_lookout_attach(struct vdev_cq *cq, struct vdev_lookout *lookout);

/* The unmasked consumer index. */
u32 vdev_lookout_consumer(struct vdev_cq *cq);
/* Reports if @more CQEs, beside those that are owed or unpolled, would not fit. */
void vdev_lookout_check_room(struct vdev_cq *cq, struct vdev_qp *qp, u64 wr_id, u32 more);
/* Keeps the next CQEs out of sight for a while, unless an event is to announce them. */
void vdev_lookout_conceal(struct vdev_cq *cq);

/* These take the CQ's lock. */
bool vdev_lookout_write(struct vdev_cq *cq, struct vdev_qp *qp, const struct vhca_cqe *cqe,
			bool solicited);
/* One more CQE is held back. If the CQ would have no room for them all, it overruns now. */
void vdev_lookout_hold(struct vdev_cq *cq, struct vdev_qp *qp, u64 wr_id);
void vdev_lookout_reveal(struct vdev_cq *cq);

/* Under the CQ's lock again. Reports a CQE that has been stranded for long enough. */
void vdev_lookout_last_look(struct vdev_cq *cq);

void vdev_lookout_tick(struct vdev_timer *timer);

#endif
