/* SPDX-License-Identifier: GPL-2.0 */
/* Queue pairs, and the state changes that the device makes by itself. */

#ifndef _VDEV_QUEUE_QP_H
#define _VDEV_QUEUE_QP_H

#include "rq.h"
#include "sq.h"

/*
 * A QP works in passes, each in one hold of its lock. The budget of a pass is this many WQEs, or
 * as many as it takes to copy VDEV_MAX_BURST bytes.
 */
#define VDEV_BUDGET_WQES VDEV_SQ_ACTIVE

/* A set of counters other than the port's. See counters.c. */
struct vdev_counters {
	struct vdev_object object;
	u32 users;
	atomic64_t values[VHCA_COUNTERS];
};

/* Keep this within 2 KiB, @net_data included: beyond that kmalloc() takes 4. */
struct vdev_qp {
	struct vdev_object object;
	struct vdev *vdev;
	enum vhca_qp_type type;
	u32 pdn;
	bool is_privileged;
	bool is_stock;
	bool owner_is_exiting;	/* so its MRs may be destroyed before it is */
	bool peer_has_sent;	/* a request on the wire, lately; has no lock */
	struct vhca_owner owner;
	u32 mcast_groups;	/* that it is attached to */
	atomic_t fatal_reported;
	atomic_t deferred;	/* the jobs of @tasklet */
	struct vdev_event_source events;
	struct vdev_work work;
	struct vdev_tasklet tasklet;
	struct list_head poller_link;

	/*
	 * Written with both locks, and read with either. But either is enough to enter the error
	 * state, and sq.lock alone covers @draining.
	 */
	struct vhca_qp_attr attr;
	struct vdev_counters *counters;	/* or NULL, for the port's */
	struct vdev_sq sq;
	struct vdev_rq rq;

	/* See ops.h. A monitor keeps sq.requests as large as the ring. */
	const struct vdev_qp_monitor_ops *monitor;
	const struct vdev_filter_ops *filter;
	const struct vdev_net_ops *net;
	void *monitor_data;
	void *filter_data;
	u64 net_data[];
};

/* qp.c. Under either of the QP's locks. */
void vdev_qp_enter_error(struct vdev_qp *qp);
/* The same, for a caller that runs the QP afterwards. */
void vdev_qp_set_error(struct vdev_qp *qp);
/* For an error that no completion can report. */
void vdev_qp_fatal(struct vdev_qp *qp);
/* vdev_cq_write() has failed with @err. */
void vdev_qp_cqe_lost(struct vdev_qp *qp, struct vdev_cq *cq, u64 wr_id, u32 stack, int err);
/* Under sq.lock. */
void vdev_qp_enter_send_error(struct vdev_qp *qp);
void vdev_qp_check_drained(struct vdev_qp *qp);

/* poller.c */
void vdev_poller_init(struct vdev *vdev);
void vdev_poller_stop(struct vdev *vdev);
void vdev_poller_add(struct vdev_qp *qp);
void vdev_poller_remove(struct vdev_qp *qp);
/* In any context, when a CQ or the adapter has died: soon puts their QPs in the error state. */
void vdev_poller_fail_qps(struct vdev *vdev);

static inline void vdev_qp_lock(struct vdev_qp *qp)
{
	spin_lock_bh(&qp->sq.lock);
	spin_lock(&qp->rq.lock);
}

static inline void vdev_qp_unlock(struct vdev_qp *qp)
{
	spin_unlock(&qp->rq.lock);
	spin_unlock_bh(&qp->sq.lock);
}

static inline enum vhca_qp_state vdev_qp_state(const struct vdev_qp *qp)
{
	return READ_ONCE(qp->attr.state);
}

static inline bool vdev_qp_can_receive(const struct vdev_qp *qp)
{
	enum vhca_qp_state state = vdev_qp_state(qp);

	return state >= VHCA_QPS_RTR && state != VHCA_QPS_ERR;
}

static inline bool vdev_qp_is_datagram(const struct vdev_qp *qp)
{
	return qp->type == VHCA_QP_UD || qp->type == VHCA_QP_GSI;
}

/* Whether one of the QP's CQs, or its adapter, has died. */
static inline bool vdev_qp_fatal_is_pending(const struct vdev_qp *qp)
{
	return vdev_cq_is_dead(qp->sq.cq) || vdev_cq_is_dead(qp->rq.cq) ||
	       (vdev_is_dead(qp->vdev) && qp->type != VHCA_QP_GSI);
}

/* The QP's own memory, as its peer names it by an rkey. */
static inline struct vdev_buffer vdev_qp_target(struct vdev_qp *qp, const struct vhca_sge *sge,
						u32 access, u32 offset)
{
	return vdev_buffer_of(&qp->rq.remote_prot, sge, access, offset);
}

/* For a stock QP: see VHCA_QP_STOCK. @cq is one of its two. */
static inline bool vdev_qp_reserve_cqe(struct vdev_qp *qp, struct vdev_cq *cq)
{
	struct vdev_srq *srq = cq == qp->rq.cq ? qp->rq.srq : NULL;

	return vdev_cq_reserve(cq, srq ? READ_ONCE(srq->ring.requested) : 0);
}

/* Has the QP's work item run it: see transport/engine.c. */
static inline void vdev_qp_schedule(struct vdev_qp *qp)
{
	vdev_work_queue(qp->vdev->host, &qp->work);
}

/* Under either of the QP's locks. */
static inline void vdev_qp_count_many(struct vdev_qp *qp, enum vhca_counter counter, u64 amount)
{
	if (unlikely(qp->counters))
		atomic64_add(amount, &qp->counters->values[counter]);
	else
		vdev_count_many(qp->vdev, counter, amount);
}

static inline void vdev_qp_count(struct vdev_qp *qp, enum vhca_counter counter)
{
	vdev_qp_count_many(qp, counter, 1);
}

static inline void vdev_qp_event(struct vdev_qp *qp, enum vhca_eqe_type type)
{
	vdev_eq_post(&qp->events, type, VHCA_SYNDROME_NONE);
}

#endif
