/* SPDX-License-Identifier: GPL-2.0 */
/* The driver's objects: DMA memory, rings, EQs, and the objects of the verbs. */

#ifndef _VHCA_HCA_OBJECTS_H
#define _VHCA_HCA_OBJECTS_H

#include <linux/bitfield.h>
#include <linux/interrupt.h>
#include <rdma/rdma_user_rxe.h>
#include <vhca/event.h>
#include <vhca/queue.h>
#include <vhca/user.h>

#include "hca.h"
#include "uar.h"

/* Zeroed, coherent, and fit to be mapped by a process. */
struct vhca_dma_buffer {
	void *cpu;	/* only the first page, unless the buffer was allocated as contiguous */
	struct page **pages;
	u64 *dma;
	u32 count;
};

/* The memory behind a struct vhca_page_list. It is needed only until its command returns. */
struct vhca_dma_list {
	struct vhca_dma_block *last;
	u32 count;	/* of the pages that it is to have */
	u32 added;
	u64 *next;	/* in @last */
};

#define VHCA_RING_ALIGN 128

/* A work queue: a QP's send or receive queue, or an SRQ. */
struct vhca_wq {
	struct vhca_ring ring;
	spinlock_t lock;	/* for a kernel consumer's posts, and the doorbell */
	u32 flushed;		/* the next WQE that the software flush completes */
};

/* EQEs for each consumer-index doorbell, and for each interrupt. */
#define VHCA_EQ_BATCH 64
#define VHCA_EQ_BUDGET 256
/* Room for the EQEs that the driver has consumed without the device knowing yet. */
#define VHCA_EQ_SPARE 256

struct vhca_eq {
	struct vhca_dev *dev;
	u32 eqn;
	int irq;
	struct vhca_dma_buffer buffer;
	u32 entries;
	u32 batch;
	u32 budget;
	/* Gets each EQE, in hard IRQ context and under @lock. */
	void (*handle)(struct vhca_eq *eq, const struct vhca_eqe *eqe);

	spinlock_t lock;	/* held by the hard IRQ handler; for this block, and the calls */
	u32 consumed;
	u64 interrupts;
	struct list_head ready;
	struct vhca_eq_call *running;
	wait_queue_head_t call_ended;

	struct tasklet_struct tasklet;
	u64 tasklet_runs;

	char name[IB_DEVICE_NAME_MAX + 16];
};

/* A function that an EQ's tasklet calls, once for each time that it was queued. */
struct vhca_eq_call {
	struct list_head link;
	u64 pending;
	bool suspended;
	void (*run)(struct vhca_eq_call *call);
};

/* Half of the events in one of DIM's samples, so that its rate and the backlog are of one load. */
#define VHCA_BACKLOG_POLLS 32

/* The most CQEs that a poll has lately found waiting. */
struct vhca_backlog {
	u32 recent;
	u32 peak;	/* of the last @polls polls */
	u32 polls;
};

struct vhca_cq {
	struct ib_cq ibcq;
	u32 cqn;
	bool is_user;
	bool is_stock;		/* its process has the stock provider alone, without libvhca */
	struct vhca_owner owner;
	struct vhca_eq *eq;
	struct vhca_eq_call call;
	struct vhca_uar_slot doorbell;
	struct mutex mutex;	/* for @queues; keeps a purge or another resize out of a resize */
	u32 queues;		/* work queues that complete here */
	u32 dim_count;		/* the moderation that was last made of a DIM profile */
	u32 dim_backlog;	/* and the backlog that it was made for */
	u32 was_armed;		/* the software flush may raise an event */

	spinlock_t lock;	/* for the rest, and a kernel CQ's consumer index */
	struct vhca_ring ring;
	struct vhca_ring *new_ring;	/* while a kernel CQ is being resized */
	struct vhca_backlog backlog;
};

/* Resolves the page faults of one side of a QP. */
struct vhca_fault_work {
	struct work_struct work;
	enum vhca_side side;
};

struct vhca_qp {
	struct ib_qp ibqp;
	struct vhca_wq sq;
	struct vhca_wq rq;	/* has no ring if the QP has an SRQ */
	u32 max_inline;
	bool is_user;
	bool is_stock;		/* as in struct vhca_cq */
	bool signal_all;
	struct vhca_owner owner;
	struct vhca_fault_work faults[VHCA_SIDES];
	bool faults_are_stopped;
	struct vhca_uar_slot doorbell;

	struct mutex mutex;	/* for the rest */
	/* As last set. If the device has since moved to the error state, its SQ says so. */
	enum ib_qp_state state;
	struct rdma_ah_attr path;
	u32 last_doorbell;	/* the producer index of a process's last doorbell */
	bool destroyed;		/* "rdma resource" can still find the QP for a moment */
	bool flush_started;	/* the software flush has taken over both queues */
};

struct vhca_srq {
	struct ib_srq ibsrq;
	u32 srqn;
	struct mutex mutex;	/* for replacing the ring, which also takes wq.lock */
	struct vhca_wq wq;
	struct vhca_ring *new_ring;	/* while a kernel SRQ is being resized; under wq.lock */
};

struct vhca_pd {
	struct ib_pd ibpd;
	u32 pdn;
	bool is_user;		/* and so are all objects in the PD */
};

struct vhca_ah {
	struct ib_ah ibah;
	u32 number;
	bool is_stock;		/* as in struct vhca_cq */
	struct vhca_av av;
};

/* A key names its MR or MW by the index. A fast registration or a bind replaces the tag. */
#define VHCA_KEY_INDEX GENMASK(31, VHCA_KEY_INDEX_SHIFT)
#define VHCA_KEY_TAG GENMASK(VHCA_KEY_INDEX_SHIFT - 1, 0)
#define VHCA_PAGE_SIZES GENMASK(VHCA_MAX_PAGE_SHIFT, VHCA_MIN_PAGE_SHIFT)

/* In pages, as "rdma statistic show mr" gives them. */
struct vhca_paging_counts {
	atomic64_t faults;
	atomic64_t invalidations;
	atomic64_t prefetches;
};

struct vhca_mr {
	struct ib_mr ibmr;
	u32 first_key;		/* commands name the MR by it */
	enum vhca_mr_kind kind;
	struct ib_umem *umem;
	struct vhca_stale_watch *watch;	/* if it was registered during a check */
	struct vhca_paging *paging;	/* of a VHCA_MR_PAGED */
	struct vhca_paging_counts counts;

	/* The page list that the device reads when it runs a fast registration. */
	u64 *pages;
	u64 pages_dma;
	u32 capacity;
	u32 count;
};

struct vhca_ucontext {
	struct ib_ucontext ibucontext;
	struct vhca_uar *uar;
	bool has_library;
	bool has_reported_waits;
};

#define vhca_to_ah(ptr) container_of(ptr, struct vhca_ah, ibah)
#define vhca_to_cq(ptr) container_of(ptr, struct vhca_cq, ibcq)
#define vhca_to_mr(ptr) container_of(ptr, struct vhca_mr, ibmr)
#define vhca_to_pd(ptr) container_of(ptr, struct vhca_pd, ibpd)
#define vhca_to_qp(ptr) container_of(ptr, struct vhca_qp, ibqp)
#define vhca_to_srq(ptr) container_of(ptr, struct vhca_srq, ibsrq)
#define vhca_to_ucontext(ptr) container_of(ptr, struct vhca_ucontext, ibucontext)

int vhca_dma_alloc(struct vhca_dev *dev, struct vhca_dma_buffer *buffer, size_t size,
		   bool is_contiguous);
void vhca_dma_unmap(struct vhca_dev *dev, struct vhca_dma_buffer *buffer);
void vhca_dma_free_pages(struct vhca_dma_buffer *buffer);
void vhca_dma_free(struct vhca_dev *dev, struct vhca_dma_buffer *buffer);
bool vhca_dma_add_block(struct vhca_dma_list *list);
int vhca_dma_map_list(struct vhca_dev *dev, struct vhca_dma_list *list, struct vhca_page_list *desc,
		      u32 page_shift);
int vhca_dma_build_list(struct vhca_dev *dev, struct vhca_dma_list *list,
			struct vhca_page_list *desc, const struct vhca_dma_buffer *buffer);
void vhca_dma_free_list(struct vhca_dev *dev, struct vhca_dma_list *list);

int vhca_ring_create(struct vhca_dev *dev, struct vhca_ring *ring, u32 depth,
		     enum vhca_limit limit, u32 entry_size, struct ib_udata *udata);
int vhca_ring_create_wq(struct vhca_dev *dev, struct vhca_wq *wq, u32 depth, u32 header, u32 sges,
			u32 bytes, struct ib_udata *udata);
void vhca_ring_destroy(struct vhca_dev *dev, struct vhca_ring *ring);
int vhca_ring_describe(struct vhca_dev *dev, const struct vhca_ring *ring,
		       struct vhca_ring_desc *desc, struct vhca_dma_list *list);
int vhca_ring_cmd(struct vhca_dev *dev, const struct vhca_ring *ring, struct vhca_command *cmd,
		  struct vhca_ring_desc *desc);
void *vhca_ring_at(const struct vhca_ring *ring, u32 index);
struct mminfo vhca_ring_mminfo(const struct vhca_ring *ring);
struct vhca_user_ring vhca_ring_for_library(const struct vhca_ring *ring);
int vhca_ring_mmap(struct ib_ucontext *context, struct vm_area_struct *vma);
void vhca_ring_mmap_free(struct rdma_user_mmap_entry *entry);

int vhca_eq_create(struct vhca_dev *dev, u32 eqn, u32 entries, const char *dev_name,
		   void (*handle)(struct vhca_eq *eq, const struct vhca_eqe *eqe));
void vhca_eq_destroy(struct vhca_eq *eq);
int vhca_eq_create_all(struct vhca_dev *dev, const char *name);
void vhca_eq_destroy_all(struct vhca_dev *dev);
void vhca_eq_queue_call(struct vhca_eq *eq, struct vhca_eq_call *call);
void vhca_eq_suspend_call(struct vhca_eq *eq, struct vhca_eq_call *call);
void vhca_eq_resume_call(struct vhca_eq *eq, struct vhca_eq_call *call);
void vhca_eq_purge(struct vhca_eq *eq, u32 object, enum vhca_eqe_type first,
		   enum vhca_eqe_type last);

extern const struct ib_device_ops vhca_cq_ops;
void vhca_cq_purge(struct vhca_cq *cq, struct vhca_qp *qp);

bool vhca_core_cq_is_cut_short(struct ib_cq *ibcq, u32 entries);
void vhca_core_cq_adapt_dim(struct vhca_cq *cq, struct vhca_moderation *moderation);
void vhca_core_cq_note_backlog(struct vhca_cq *cq, u32 waiting);
void vhca_core_cq_attach_queue(struct vhca_cq *cq);
void vhca_core_cq_detach_queue(struct vhca_cq *cq);

extern const struct ib_device_ops vhca_post_ops;
int vhca_post_user_doorbell(struct vhca_uar_slot *doorbell, bool solicited);
int vhca_post_receives(struct vhca_wq *wq, const struct ib_recv_wr *wr,
		       const struct ib_recv_wr **bad_wr);

/* @list starts out zeroed but for its count. Fails without memory. */
static inline bool vhca_dma_add_page(struct vhca_dma_list *list, u64 dma)
{
	if (WARN_ON_ONCE(list->added == list->count) ||
	    (unlikely(!(list->added % VHCA_PAGES_PER_BLOCK)) && !vhca_dma_add_block(list)))
		return false;
	*list->next++ = dma;
	list->added++;
	return true;
}

static inline void vhca_backlog_update(struct vhca_backlog *backlog, u32 waiting)
{
	backlog->peak = max(backlog->peak, waiting);
	if (++backlog->polls == VHCA_BACKLOG_POLLS) {
		WRITE_ONCE(backlog->recent, backlog->peak);
		backlog->peak = 0;
		backlog->polls = 0;
	}
}

/* The device's flags for the access flags of verbs. */
static inline u32 vhca_mr_flags(int access)
{
	return (access & (VHCA_ACCESS_ALL | VHCA_ZERO_BASED)) |
	       (access & IB_ACCESS_RELAXED_ORDERING ? VHCA_ACCESS_RELAXED : 0);
}

/* The owner is the calling process, by its id in the first PID namespace, or @res's module. */
static inline void vhca_owner_init(struct vhca_dev *dev, struct vhca_owner *owner,
				   const struct rdma_restrack_entry *res, bool is_user)
{
	if (is_user) {
		owner->pid = task_tgid_nr(current);
		get_task_comm(owner->name, current->group_leader);
		if (IS_ENABLED(CONFIG_VHCA_CHECK))
			owner->check = vhca_check_of_current(dev);
	} else {
		strscpy(owner->name, res->kern_name ?: "", sizeof(owner->name));
	}
}

/* Whether a verb comes from a process that has the stock provider alone, without libvhca. */
static inline bool vhca_udata_is_stock(struct ib_udata *udata)
{
	struct vhca_ucontext *context =
		rdma_udata_to_drv_context(udata, struct vhca_ucontext, ibucontext);

	return udata && !READ_ONCE(context->has_library);
}

static inline int vhca_udata_respond(struct ib_udata *udata, void *response, size_t size)
{
	return udata->outlen < size ? -EINVAL : ib_copy_to_udata(udata, response, size);
}

#endif
