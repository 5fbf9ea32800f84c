/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the checker knows of a QP: a record of each send request, from its
 * doorbell until its CQE. With the indices of sq.h:
 *
 *	released <= shown <= reported <= started <= admitted <= posted
 *
 * Requests from @shown to @reported are done, and wait for their round to end.
 */

#ifndef _VDEV_CHECK_LEDGER_H
#define _VDEV_CHECK_LEDGER_H

#include "device/qp.h"
#include "fingerprint.h"

/* In bytes read for fingerprints, of which each request counts some too. */
#define VDEV_CHECK_SLICE (1024 * 1024)
#define VDEV_RECORD_COST (VDEV_CHECK_SLICE / 1024)
/* What one command waits for: enough to send 64 MiB with both its fingerprints. */
#define VDEV_FINISHING_BUDGET (192 * 1024 * 1024)

struct vdev_record {
	struct vdev_request request;
	struct vdev_fingerprint print;
	u32 round;
	bool is_owed;		/* these two count in the lookout */
	bool is_held;
	bool loses_ack;
	u8 rnr_timer;		/* unless 0, it meets an RNR NAK */
};

struct vdev_ledger {
	struct vdev_qp *qp;
	struct vdev_timer timer;

	atomic_t was_rung;

	/* Under sq.lock. */
	struct vdev_send_wqe wqe;	/* for a second look at one */
	u32 send_refusals;	/* these two as last read from the rings */
	u32 receive_refusals;
	u32 rechecked;		/* from @released to @shown */
	u32 shown;
	u32 admitted;
	u32 unsignaled_from;
	u32 hurried;		/* nothing before this is held; from @shown to @posted */
	u32 late_from;		/* requests from here on wait ... */
	u64 starts;		/* ... until this time, unless it is 0 */
	u64 spent;		/* in all its slices, counted as for VDEV_CHECK_SLICE */
	u32 owed;
	u32 held;
	bool keeps_ack;		/* that was lost, in case the peer is gone when we ask again */
	u32 ack_psn;
	struct vdev_record records[];
};

/* Also gives the QP's CQs their lookouts. */
bool vdev_ledger_attach(struct vdev_qp *qp);
/* vdev_check_finish() for one of many QPs. What exceeds their *@budget is left to the work. */
void vdev_ledger_finish(struct vdev_qp *qp, s64 *budget);

static inline struct vdev_record *vdev_record(struct vdev_qp *qp, u32 index)
{
	return &qp->ledger->records[index & qp->sq.ring.mask];
}

/* Admits the next request, with a blank record. */
struct vdev_record *vdev_ledger_add(struct vdev_qp *qp);

static inline bool vdev_ledger_is_hurried(struct vdev_qp *qp, u32 index)
{
	return (s32)(index - qp->ledger->hurried) < 0 || vdev_qp_state(qp) != VHCA_QPS_RTS;
}

/* Reads a WQE that still has its slot into ledger->wqe. Fails if it is malformed. */
static inline bool vdev_ledger_fetch(struct vdev_qp *qp, u32 index)
{
	return !vdev_send_wqe_fetch(&qp->ledger->wqe, &qp->sq.ring, index, qp->type);
}

/* The local memory of that WQE. */
static inline struct vdev_buffer vdev_ledger_buffer(struct vdev_qp *qp)
{
	return vdev_sq_buffer_of(&qp->sq, &qp->ledger->wqe, 0);
}

/*
 * The first WQE of @ring that has its slot, given that CQEs cover those before @completed. The
 * stock provider does not say what it has polled, so there all of those count as retrieved.
 */
u32 vdev_ledger_retrieved(const struct vdev_qp *qp, const struct vdev_ring *ring, u32 completed);

/* Under sq.lock. */
static inline u32 vdev_ledger_retrieved_sends(const struct vdev_qp *qp)
{
	return vdev_ledger_retrieved(qp, &qp->sq.ring, qp->sq.at.released);
}

/* Reports the posts that a full queue has refused since the last call. */
void vdev_ledger_report_refusals(struct vdev_qp *qp);
/* Writes all the CQEs that are held, without looking at buffers. */
void vdev_ledger_release_all(struct vdev_qp *qp);

#endif
