/* SPDX-License-Identifier: GPL-2.0 */
/*
 * libvhca: the data path of a process on a vhca device.
 *
 * The stock provider still creates and destroys each object, so it owns the structure that the
 * program holds. The library has a structure of its own for the object, found by the handle.
 *
 * Lock order: a CQ's lock, then a work queue's. A program can post inside a batch of polls.
 */

#ifndef LIBVHCA_H
#define LIBVHCA_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The kernel's macros that vhca/queue.h uses. */
#define READ_ONCE(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define WRITE_ONCE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define OPTIMIZER_HIDE_VAR(variable) __asm__("" : "+r"(variable))
/* Each caller of this barrier says what it orders. */
#define smp_load_acquire(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
/* Each caller of this barrier says what it orders. */
#define smp_store_release(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)

#include <vhca/queue.h>
#include <vhca/user.h>

#include "check/batches.h"
#include "check/buffers.h"
#include "check/destroyed.h"
#include "check/intercept.h"
#include "check/log.h"
#include "check/objects.h"
#include "check/refusals.h"
#include "check/verbs.h"
#include "table.h"

/* The verbs that we wrap, with the signatures that a provider has for them. */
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
	void (*free_context)(struct ibv_context *context);

	/* These only under a check. */
	struct ibv_pd *(*alloc_pd)(struct ibv_context *context);
	int (*dealloc_pd)(struct ibv_pd *pd);
	struct ibv_mr *(*reg_mr)(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				 int access);
	int (*rereg_mr)(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
			int access);
	int (*dereg_mr)(struct ibv_mr *mr);
	struct ibv_mw *(*alloc_mw)(struct ibv_pd *pd, enum ibv_mw_type type);
	int (*dealloc_mw)(struct ibv_mw *mw);
	int (*query_qp)(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
			struct ibv_qp_init_attr *init);
	int (*attach_mcast)(struct ibv_qp *ibqp, const union ibv_gid *gid, uint16_t lid);
	int (*detach_mcast)(struct ibv_qp *ibqp, const union ibv_gid *gid, uint16_t lid);
	void (*cq_event)(struct ibv_cq *ibcq);
	void (*async_event)(struct ibv_context *context, struct ibv_async_event *event);
};

/* The stock provider's functions, which the library's wrappers call. */
extern struct vhca_verbs vhca_stock;

/* The first member of each of the library's objects. Both functions may be NULL. */
struct vhca_object {
	/* Runs again in a forked child, which lacks the threads that held the locks. */
	void (*init_locks)(struct vhca_object *object);
	/* Frees what the object points to. */
	void (*release)(struct vhca_object *object);
};

struct vhca_wq {
	pthread_spinlock_t lock;	/* for posting */
	struct vhca_ring ring;
	struct vhca_ring_header *counts;	/* where polls are counted, under the CQ's lock */
	struct ibv_context *checked;		/* its context if a check covers that, or NULL */
	struct vhca_wq_buffers *buffers;	/* see check/buffers.h */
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
	uint32_t index;			/* of the next WQE */
	int err;
	void *batch_thread;		/* under a check */
	uint32_t batch_stack;		/* likewise */
};

struct vhca_cq {
	struct vhca_object object;
	pthread_spinlock_t lock;
	void *batch_thread;	/* holds the lock from ibv_start_poll() to ibv_end_poll() */
	struct vhca_ring ring;
	struct vhca_cq_qp {
		uint32_t qpn;
		struct vhca_qp *qp;
	} *qps;			/* the QPs that complete on this CQ, by ascending number */
	size_t qp_count;
	size_t holes;		/* entries of @qps whose QP has gone */
	struct vhca_cqe cqe;	/* the current CQE of the extended calls */
	struct vhca_user_clock clock;	/* a recent sample, if the CQ has timestamps */

	/* Under a check. */
	void *poller;		/* the thread that last called ibv_poll_cq() */
	uint32_t batch_stack;	/* of the ibv_start_poll() of @batch_thread */
};

struct vhca_ah {
	struct vhca_object object;
	struct vhca_user_ah data;
};

/* context.c. Functions that can fail return 0 or an errno, unless they say otherwise. */

struct vhca_context {
	int uar;			/* a descriptor of VHCA_UAR_FILE, or -1 */
	struct vhca_table objects;	/* by handle */
};

/* Maps a context's file descriptor to its struct vhca_context. */
extern struct vhca_table vhca_contexts;

/* A method of RDMA_VERBS_IOCTL. */
struct vhca_request {
	struct ib_uverbs_ioctl_hdr header;
	struct ib_uverbs_attr attrs[4];
};

#define VHCA_REQUEST(object, method) { .header = { .object_id = (object), .method_id = (method) } }

/* @data is a pointer if @length is more than eight, or for a result. */
static inline void vhca_request_add(struct vhca_request *request, uint16_t id, size_t length,
				    uint64_t data)
{
	request->attrs[request->header.num_attrs++] = (struct ib_uverbs_attr) {
		.attr_id = id,
		.len = length,
		.flags = UVERBS_ATTR_F_MANDATORY,
		.data = data,
	};
}

int vhca_request_send(struct ibv_context *context, struct vhca_request *request);
int vhca_context_attach(struct ibv_context *context);
void vhca_free_context(struct ibv_context *context);
int vhca_ring_doorbell(struct ibv_context *context, uint32_t doorbell);
int vhca_report_polled(struct ibv_cq *ibcq, uint32_t index);
int vhca_query(struct ibv_context *context, enum vhca_user_method method, uint32_t handle,
	       void *result, size_t size);
int vhca_query_check(struct ibv_context *context, struct vhca_user_check *result);
int vhca_query_clock(struct ibv_context *context, struct vhca_user_clock *result);
int vhca_timestamp_cq(struct ibv_context *context, uint32_t handle);
int vhca_send_line(struct ibv_context *context, const char *line);
/* Returns @context, which may be of any device, if a check covers it, and otherwise NULL. */
struct ibv_context *vhca_context_checked(struct ibv_context *context);
/* Returns an open context that a check covers, or NULL. */
struct ibv_context *vhca_context_any_checked(void);
void vhca_context_end_check(struct ibv_context *context);
/* Updates *@ring of a CQ or an SRQ, after the stock provider's resize has returned @err. */
int vhca_finish_resize(struct ibv_context *context, enum vhca_user_method method, uint32_t handle,
		       struct vhca_ring *ring, int err);
struct vhca_ring vhca_ring_of(const struct vhca_user_ring *ring);
/* Returns an object that is zeroed but for @base and its locks, or NULL without memory. */
void *vhca_object_alloc(size_t size, struct vhca_object base);
void vhca_object_free(void *object);
/* Has vhca_find(@ibobj) return @object from now on. */
int vhca_object_add(const void *ibobj, const struct ibv_context *context, uint32_t handle,
		    void *object);

/* CQs and SRQs have a single ring each, and are created and destroyed in the same way. */
struct vhca_queue_type {
	size_t size;
	size_t ring_offset;
	struct vhca_object base;
	enum vhca_user_method query;
	int (*stock_destroy)(void *ibobj);
};

/*
 * Makes the library's object for @ibobj, which the stock provider has just created. Returns
 * @ibobj; or destroys it, sets errno and returns NULL.
 */
void *vhca_queue_adopt(const struct vhca_queue_type *type, void *ibobj, struct ibv_context *context,
		       uint32_t handle);
int vhca_queue_destroy(const struct vhca_queue_type *type, void *ibobj,
		       const struct ibv_context *context, uint32_t handle);

static inline struct vhca_context *vhca_context_of(const struct ibv_context *context)
{
	return vhca_table_get(&vhca_contexts, context->cmd_fd);
}

static inline struct vhca_table *vhca_objects(const struct ibv_context *context)
{
	return &vhca_context_of(context)->objects;
}

/*
 * A destroy that is under way. It waits until the object's events are acknowledged, and the event
 * handler may use the object meanwhile. But the kernel has freed the handle by then, and a new
 * object can have it. So vhca_find() also searches the list vhca_destroys, by @ibobj.
 */
struct vhca_destroy {
	const void *ibobj;
	void *object;
	struct vhca_table *objects;
	uint32_t handle;
	struct vhca_destroy *next;
};

extern struct vhca_destroy *vhca_destroys;

/* Puts @destroy on the list, and returns the library's object. */
void *vhca_destroy_begin(struct vhca_destroy *destroy, const void *ibobj,
			 const struct ibv_context *context, uint32_t handle);
/* Takes @destroy off the list, and the object out of its table unless the destroy had an @err. */
void vhca_destroy_end(struct vhca_destroy *destroy, int err);
void *vhca_destroy_find(const void *ibobj);

static inline void *vhca_lookup(const void *ibobj, const struct ibv_context *context,
				uint32_t handle)
{
	/* Read the table first: a destroy is listed before its handle can go to another object. */
	void *object = vhca_table_get(vhca_objects(context), handle);

	return READ_ONCE(vhca_destroys) ? vhca_destroy_find(ibobj) ?: object : object;
}

/* Returns the library's object for a struct ibv_qp, ibv_cq, ibv_cq_ex, ibv_srq or ibv_ah. */
#define vhca_find(ibobj) ({						\
	typeof(ibobj) ibobj_ = (ibobj);					\
									\
	vhca_lookup(ibobj_, ibobj_->context, ibobj_->handle);		\
})

/*
 * A thread holds the CQ's lock from ibv_start_poll() to ibv_end_poll(), and may meanwhile poll,
 * resize the CQ, and create or destroy QPs. It must not take the lock again then.
 */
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

/* attach.c. Has the stock provider call @wrapper in place of *@next, which this sets. */
void vhca_wrap_provider_free(typeof(free) *wrapper, typeof(free) **next);

/* clock.c */
#define VHCA_WC_TIMESTAMPS \
	(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

int vhca_query_rt_values(struct ibv_context *context, struct ibv_values_ex *values);
/* @size is that of the program's structure, which may be from an older release. */
void vhca_clock_advertise(struct ibv_device_attr_ex *attr, size_t size);
int vhca_clock_attach_cq(struct ibv_cq_ex *ibcq, uint64_t wc_flags);

/* cq.c */
struct ibv_cq *vhca_create_cq(struct ibv_context *context, int cqe,
			      struct ibv_comp_channel *channel, int vector);
struct ibv_cq_ex *vhca_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
int vhca_resize_cq(struct ibv_cq *ibcq, int cqe);
int vhca_destroy_cq(struct ibv_cq *ibcq);
int vhca_req_notify_cq(struct ibv_cq *ibcq, int solicited_only);
int vhca_cq_attach_qp(struct vhca_cq *cq, struct vhca_qp *qp);
/* Also removes the QP's completions. The QP need not have been attached. */
void vhca_cq_detach_qp(struct vhca_cq *cq, struct vhca_qp *qp);
/* Needs the CQ's lock. Returns NULL for a QP that another process made. */
struct vhca_qp *vhca_cq_find_qp(const struct vhca_cq *cq, uint32_t qpn);

/* extended.c */
void vhca_extended_install(struct verbs_context *context);

/* poll.c */
int vhca_poll_cq(struct ibv_cq *ibcq, int wanted, struct ibv_wc *wc);
void vhca_poll_install(struct ibv_cq_ex *ibcq);
/* Needs the CQ's lock. Removes the completions of a QP that has stopped. */
void vhca_poll_purge(struct vhca_cq *cq, struct vhca_qp *qp);

/* post.c */
int vhca_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
int vhca_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int vhca_post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int vhca_bind_mw(struct ibv_qp *ibqp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
/* Needs the send queue's lock. Points *@wqe to WQE @index, with no operands and no data. */
int vhca_post_begin(struct vhca_qp *qp, uint32_t index, uint64_t wr_id, uint32_t opcode,
		    uint32_t flags, struct vhca_send_wqe **wqe);
void vhca_post_set_bind(struct vhca_wqe_control *control, const struct ibv_mw *mw, uint32_t rkey,
			const struct ibv_mw_bind_info *info);
/*
 * Publishes the WQEs before @index, unlocks the send queue, and rings the doorbell. Returns @err,
 * or if that is 0, the doorbell's result.
 */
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
/* Frees the slots of @count receives whose completions have been polled or purged. */
void vhca_srq_free_slots(struct vhca_srq *srq, uint32_t count);
/* Needs the SRQ's lock. Adds the receives in srq->polled to the ring's count, before a post. */
void vhca_srq_count_polled(struct vhca_srq *srq);

/* wr.c */
void vhca_wr_install(struct ibv_qp_ex *ibqp, uint64_t send_ops);

#endif
