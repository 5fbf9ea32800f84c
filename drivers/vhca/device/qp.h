/* SPDX-License-Identifier: GPL-2.0 */
/* Queue pairs: their state, and when their two halves get to run. */

#ifndef _VDEV_QP_H
#define _VDEV_QP_H

#include "check/check.h"
#include "cq.h"
#include "requester.h"
#include "responder.h"
#include "rq.h"
#include "sq.h"

/*
 * A QP works in slices, holding a lock for each: up to VDEV_SLICE_WQES WQEs, or
 * until VDEV_MAX_RUN bytes have been copied.
 */
#define VDEV_SLICE_WQES VDEV_SQ_WINDOW

struct vdev_ledger;

/* Keep this within 2 KiB: beyond that kmalloc() takes 4. */
struct vdev_qp {
	struct vdev_object object;
	struct vdev *vdev;
	enum vhca_qp_type type;
	u32 pdn;
	bool is_privileged;
	bool is_stock;
	bool is_abandoned;	/* its process is exiting, and may lose its keys first */
	struct vhca_owner owner;
	u32 groups;	/* that it has joined */
	struct vdev_source events;
	struct vdev_work work;
	struct vdev_work cpu_work;	/* on sq.cpu */
	struct vdev_tasklet follow_up;	/* see wire/wire.h */
	struct vdev_timer pause;
	struct list_head sweep_link;

	/*
	 * Written with both locks, read with either. But either is enough to
	 * enter the error state, and sq.lock alone covers @draining.
	 */
	struct vhca_qp_attr attr;
	atomic_t fatal_reported;
	struct vdev_ledger *ledger;	/* see check/check.h */

	struct vdev_sq sq;
	struct vdev_rq rq;
};

enum vhca_status vdev_qp_create(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_qp_modify(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_qp_query(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_qp_destroy(struct vdev *vdev, struct vhca_command *cmd);
void vdev_qp_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 qpn, u32 index);

void vdev_qp_init_engine(struct vdev_qp *qp);
/* Once it has been reset, and nobody can ring. */
void vdev_qp_stop_engine(struct vdev_qp *qp);
void vdev_qp_run(struct vdev_qp *qp);
void vdev_qp_check_doom(struct vdev_qp *qp);
/* Under sq.lock. */
void vdev_qp_check_drained(struct vdev_qp *qp);
/* Returns true if more could be done right away. */
bool vdev_qp_run_slice(struct vdev_qp *qp);
void vdev_qp_enter_send_error(struct vdev_qp *qp);

/* These need one of the QP's locks. */
void vdev_qp_enter_error(struct vdev_qp *qp);
void vdev_qp_fatal(struct vdev_qp *qp);

static inline enum vhca_qp_state vdev_qp_state(const struct vdev_qp *qp)
{
	return READ_ONCE(qp->attr.state);
}

static inline bool vdev_qp_receives(const struct vdev_qp *qp)
{
	enum vhca_qp_state state = vdev_qp_state(qp);

	return state >= VHCA_QPS_RTR && state != VHCA_QPS_ERR;
}

static inline bool vdev_qp_is_datagram(const struct vdev_qp *qp)
{
	return qp->type == VHCA_QP_UD || qp->type == VHCA_QP_GSI;
}

/* Memory that the peer names. */
static inline struct vdev_buffer vdev_qp_target(struct vdev_qp *qp, const struct vhca_sge *sge,
						u32 access, u32 offset)
{
	return vdev_buffer_of(&qp->rq.peer_rights, sge, access, offset);
}

/* Whether a fault of one of these @kinds can still fire for this QP. */
static inline bool vdev_qp_awaits_fault(const struct vdev_qp *qp, u32 kinds)
{
	return unlikely(READ_ONCE(qp->vdev->faults.kinds) & kinds) &&
	       vdev_faults_concern(qp, kinds);
}

static inline bool vdev_qp_is_doomed(const struct vdev_qp *qp)
{
	return vdev_cq_is_dead(qp->sq.cq) || vdev_cq_is_dead(qp->rq.cq) ||
	       (vdev_faults_killed(&qp->vdev->faults) && qp->type != VHCA_QP_GSI);
}

/* For a stock QP. @cq is one of its two. */
static inline bool vdev_qp_reserve_cqe(struct vdev_qp *qp, struct vdev_cq *cq)
{
	struct vdev_srq *srq = cq == qp->rq.cq ? qp->rq.srq : NULL;

	return vdev_cq_reserve(cq, srq ? READ_ONCE(srq->ring.requested) : 0);
}

static inline void vdev_qp_schedule(struct vdev_qp *qp)
{
	vdev_work_queue(qp->vdev->host, &qp->work);
}

static inline void vdev_qp_event(struct vdev_qp *qp, enum vhca_eqe_type type)
{
	vdev_source_post(&qp->events, type, VHCA_SYNDROME_NONE);
}

#endif
