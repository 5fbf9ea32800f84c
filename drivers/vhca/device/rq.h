/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A QP's receives, from its own queue or from an SRQ. No doorbell announces
 * them: the device looks for one when it needs it.
 */

#ifndef _VDEV_RQ_H
#define _VDEV_RQ_H

#include "srq.h"
#include "wire/wire.h"

struct vdev_qp;

/* The result of an atomic, kept in case its request comes again. */
struct vdev_atomic_result {
	u64 original;
	u32 psn;
};

/* Everything that a reset clears. */
struct vdev_rq_progress {
	u32 done;
	bool holds_receive;	/* in rq->wqe, until it completes */
	bool last_wqe_reported;

	/* The message that is coming in: see message.c. */
	bool in_message;
	enum vdev_packet_kind kind;
	u32 received;
	struct vhca_sge target;

	/* The responder's: see responder.c. */
	u32 expected_psn;
	bool established;
	bool nak_sent;		/* since the last packet that was accepted */
	u64 atomics;		/* whose results have been kept */
};

struct vdev_rq {
	spinlock_t lock;	/* for all of it */
	struct vdev_srq *srq;	/* or NULL, for ... */
	struct vdev_ring ring;
	struct vdev_cq *cq;
	struct vdev_rights rights;	/* for receives */
	struct vdev_rights peer_rights;
	struct vdev_rq_progress at;
	struct vdev_atomic_result *results;	/* of the latest atomics */
	u32 result_room;			/* a power of two, or 0 */
	struct vdev_memo peer_route;		/* see vdev_carrier_takes_packets() */
	struct vdev_answers answers;
	struct vdev_recv_wqe wqe;
};

static inline struct vdev_atomic_result *vdev_rq_result(struct vdev_rq *rq, u64 index)
{
	return &rq->results[index & (rq->result_room - 1)];
}

/* Moves the results to an array of @room, which must hold them, and returns the old one. */
struct vdev_atomic_result *vdev_rq_replace_results(struct vdev_rq *rq,
						   struct vdev_atomic_result *results, u32 room);
void vdev_rq_reset(struct vdev_rq *rq);
/* How many receives wait. The index in the ring may be any number, so this may be wrong. */
u32 vdev_rq_posted(struct vdev_rq *rq);
bool vdev_rq_take(struct vdev_qp *qp);
void vdev_rq_complete(struct vdev_qp *qp, struct vhca_cqe *cqe, bool solicited);
bool vdev_rq_flush(struct vdev_qp *qp);

/* A hint, for those without the lock. Not for a QP with an SRQ. */
static inline bool vdev_rq_may_have_receives(const struct vdev_rq *rq)
{
	u32 done = READ_ONCE(rq->at.done), posted = done;

	return vdev_ring_follow(&rq->ring, &posted, READ_ONCE(rq->ring.header->producer),
				done + rq->ring.depth) && posted != done;
}

#endif
