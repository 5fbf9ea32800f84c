/* SPDX-License-Identifier: GPL-2.0 */
/*
 * libvhca: the data path of a process on a vhca device.
 *
 * The stock provider still creates and destroys each object, so it owns the structure that the
 * program holds. Ours stands beside that one, and is found by the object's handle.
 *
 * Lock order: a CQ's lock, then a work queue's. A program can post inside a batch of polls.
 */

#ifndef LIBVHCA_H
#define LIBVHCA_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* What vhca/queue.h needs of the kernel's vocabulary. */
#define READ_ONCE(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define WRITE_ONCE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define OPTIMIZER_HIDE_VAR(variable) __asm__("" : "+r"(variable))
/* Each use says what it orders. */
#define smp_load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
/* Likewise. */
#define smp_store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)

#include <vhca/queue.h>
#include <vhca/user.h>

#include "table.h"

/* The verbs that we wrap, and that programs reach through functions of libibverbs. */
struct vhca_verbs {
	struct ibv_cq *(*create_cq)(struct ibv_context *context, int cqe,
				    struct ibv_comp_channel *channel, int vector);
	struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *context,
					  struct ibv_cq_init_attr_ex *attr);
	int (*resize_cq)(struct ibv_cq *ibcq, int cqe);
	int (*destroy_cq)(struct ibv_cq *ibcq);
	struct ibv_srq *(*create_srq)(struct ibv_pd *pd, struct ibv_srq_init_attr *attr);
	struct ibv_srq *(*create_srq_ex)(struct ibv_context *context,
					 struct ibv_srq_init_attr_ex *attr);
	int (*modify_srq)(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask);
	int (*destroy_srq)(struct ibv_srq *ibsrq);
	struct ibv_qp *(*create_qp)(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
	struct ibv_qp *(*create_qp_ex)(struct ibv_context *context,
				       struct ibv_qp_init_attr_ex *attr);
	int (*modify_qp)(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask);
	int (*destroy_qp)(struct ibv_qp *ibqp);
	struct ibv_ah *(*create_ah)(struct ibv_pd *pd, struct ibv_ah_attr *attr);
	int (*destroy_ah)(struct ibv_ah *ibah);
};

/* The stock provider's, which ours call. */
extern struct vhca_verbs vhca_stock;

/* Each of our objects starts with this. Both functions may be NULL. */
struct vhca_object {
	/* Also in a forked child, which lacks the threads that held them. */
	void (*init_locks)(struct vhca_object *object);
	/* Frees what the object points to. */
	void (*release)(struct vhca_object *object);
};

struct vhca_wq {
	pthread_spinlock_t lock;	/* for posting */
	struct vhca_ring ring;
	struct vhca_ring_header *counts;	/* where a QP's polls count; under the CQ's lock */
};

struct vhca_srq {
	struct vhca_object object;
	struct vhca_wq wq;
	uint32_t polled;	/* receives that a poll could not yet count in the ring */
};

struct vhca_qp {
	struct vhca_object object;
	struct vhca_wq sq;
	struct vhca_wq rq;	/* has no ring if the QP has an SRQ */
	struct vhca_srq *srq;
	struct vhca_cq *send_cq;
	struct vhca_cq *recv_cq;
	uint32_t number;
	uint32_t max_inline;

	/* From ibv_wr_start() to ibv_wr_complete(), under the send queue's lock. */
	struct vhca_send_wqe *wqe;	/* the latest, or NULL after an error */
	uint32_t index;			/* of the next */
	int err;
};

struct vhca_cq {
	struct vhca_object object;
	pthread_spinlock_t lock;
	void *batch_thread;	/* that has the lock from ibv_start_poll() to ibv_end_poll() */
	struct vhca_ring ring;
	struct vhca_cq_qp {
		uint32_t qpn;
		struct vhca_qp *qp;
	} *qps;			/* that complete here, by ascending number */
	size_t qp_count;
	struct vhca_cqe cqe;	/* that the extended calls are at */
};

struct vhca_ah {
	struct vhca_object object;
	struct vhca_user_ah data;
};

/* context.c. Functions that can fail return 0 or an errno, unless they say otherwise. */

/* By the context's file descriptor: a table of its objects, by their handles. */
extern struct vhca_table vhca_contexts;

int vhca_context_attach(struct ibv_context *context);
int vhca_call(struct ibv_context *context, enum vhca_user_method method, uint32_t handle,
	      uint64_t value);
int vhca_query(struct ibv_context *context, enum vhca_user_method method, uint32_t handle,
	       void *result, size_t size);
/* For a CQ or an SRQ. Leaves *@ring as it was on failure. */
int vhca_query_ring(struct ibv_context *context, enum vhca_user_method method, uint32_t handle,
		    struct vhca_ring *ring);
/* After the stock provider's resize has ended with @err. */
int vhca_follow_resize(struct ibv_context *context, enum vhca_user_method method, uint32_t handle,
		       struct vhca_ring *ring, int err);
struct vhca_ring vhca_ring_of(const struct vhca_user_ring *ring);
/* Zeroed but for @base, and with its locks ready. NULL without memory. */
void *vhca_object_alloc(size_t size, struct vhca_object base);
void vhca_object_free(void *object);

static inline struct vhca_table *vhca_objects(const struct ibv_context *context)
{
	return vhca_table_get(&vhca_contexts, context->cmd_fd);
}

/*
 * A destroy waits until the object's events are acknowledged, and their handler may use the object
 * meanwhile. But the kernel has freed its handle by then, and a new object can have it. So while a
 * destroy is under way, the object is also found through this.
 */
struct vhca_destroy {
	const void *verbs;
	void *ours;
	struct vhca_table *objects;
	uint32_t handle;
	struct vhca_destroy *next;
};

extern struct vhca_destroy *vhca_destroys;

int vhca_remember(const void *verbs, const struct ibv_context *context, uint32_t handle,
		  void *ours);
/* Returns ours. */
void *vhca_destroy_begin(struct vhca_destroy *destroy, const void *verbs,
			 const struct ibv_context *context, uint32_t handle);
/* Forgets the object, unless the stock provider has refused with @err. */
void vhca_destroy_end(struct vhca_destroy *destroy, int err);
void *vhca_destroy_find(const void *verbs);

static inline void *vhca_lookup(const void *verbs, const struct ibv_context *context,
				uint32_t handle)
{
	/* In this order: a destroy is listed before its handle can go to another object. */
	void *ours = vhca_table_get(vhca_objects(context), handle);

	return READ_ONCE(vhca_destroys) ? vhca_destroy_find(verbs) ?: ours : ours;
}

/* Ours for a struct ibv_qp, ibv_cq, ibv_cq_ex, ibv_srq or ibv_ah. */
#define vhca_find(verbs) ({						\
	typeof(verbs) verbs_ = (verbs);					\
									\
	vhca_lookup(verbs_, verbs_->context, verbs_->handle);		\
})

/* A thread may poll, resize, and make or end QPs inside its own batch of polls. */
static inline bool vhca_cq_is_in_my_batch(struct vhca_cq *cq)
{
	return READ_ONCE(cq->batch_thread) == __builtin_thread_pointer();
}

static inline void vhca_cq_lock(struct vhca_cq *cq)
{
	if (!vhca_cq_is_in_my_batch(cq))
		pthread_spin_lock(&cq->lock);
}

static inline void vhca_cq_unlock(struct vhca_cq *cq)
{
	if (!vhca_cq_is_in_my_batch(cq))
		pthread_spin_unlock(&cq->lock);
}

/* Verbs both return an errno and set it. */
static inline int vhca_result(int err)
{
	if (err)
		errno = err;
	return err;
}

/* ah.c */
struct ibv_ah *vhca_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int vhca_destroy_ah(struct ibv_ah *ibah);
int vhca_ah_set_destination(struct vhca_send_wqe *wqe, struct ibv_ah *ibah, uint32_t qpn,
			    uint32_t qkey);

/* cq.c */
struct ibv_cq *vhca_create_cq(struct ibv_context *context, int cqe,
			      struct ibv_comp_channel *channel, int vector);
struct ibv_cq_ex *vhca_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
int vhca_resize_cq(struct ibv_cq *ibcq, int cqe);
int vhca_destroy_cq(struct ibv_cq *ibcq);
int vhca_req_notify_cq(struct ibv_cq *ibcq, int solicited_only);
int vhca_cq_attach_qp(struct vhca_cq *cq, struct vhca_qp *qp);
/* With its completions. It need not have been added. */
void vhca_cq_detach_qp(struct vhca_cq *cq, struct vhca_qp *qp);
/* Under the lock. NULL for a QP that another process made. */
struct vhca_qp *vhca_cq_find_qp(const struct vhca_cq *cq, uint32_t qpn);

/* poll.c */
int vhca_poll_cq(struct ibv_cq *ibcq, int wanted, struct ibv_wc *wc);
void vhca_poll_install(struct ibv_cq_ex *ibcq);
/* Under the lock. Removes the completions of a QP that has stopped. */
void vhca_poll_purge(struct vhca_cq *cq, struct vhca_qp *qp);

/* post.c */
int vhca_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int vhca_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int vhca_post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int vhca_bind_mw(struct ibv_qp *ibqp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
/* Under the send queue's lock. Points *@wqe to WQE @index, with no operands and no data. */
int vhca_post_begin(struct vhca_qp *qp, uint32_t index, uint64_t wr_id, uint32_t opcode,
		    uint32_t flags, struct vhca_send_wqe **wqe);
void vhca_post_set_bind(struct vhca_wqe_control *control, const struct ibv_mw *mw, uint32_t rkey,
			const struct ibv_mw_bind_info *info);
/* Hands over the WQEs before @index, unlocks the send queue, and rings. Returns @err, if any. */
int vhca_post_end(struct ibv_qp *ibqp, struct vhca_qp *qp, uint32_t index, int err);

/* qp.c */
struct ibv_qp *vhca_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
struct ibv_qp *vhca_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
int vhca_modify_qp(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask);
int vhca_destroy_qp(struct ibv_qp *ibqp);

/* srq.c */
struct ibv_srq *vhca_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr);
struct ibv_srq *vhca_create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr);
int vhca_modify_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask);
int vhca_destroy_srq(struct ibv_srq *ibsrq);
/* From a poll. */
void vhca_srq_free_slots(struct vhca_srq *srq, uint32_t count);
/* Under the lock, before a post. */
void vhca_srq_count_polled(struct vhca_srq *srq);

/* wr.c */
void vhca_wr_install(struct ibv_qp_ex *ibqp, uint64_t send_ops);

#endif
