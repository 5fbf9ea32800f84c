/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The send queue: starting WQEs as requests, and completing them. Its indices are, in order:
 *
 *	released <= completed <= counted <= done <= started <= posted
 *
 * The slots below @released are free again. Those from there to @completed are of unsignaled
 * requests, and wait for a later CQE to free them. Each WQE from @completed to @started has a
 * struct vdev_request. Before sq.lock is dropped, vdev_sq_complete() brings @counted up to @done,
 * and @completed too unless a monitor holds it back.
 */

#ifndef _VDEV_QUEUE_SQ_H
#define _VDEV_QUEUE_SQ_H

#include "cq.h"
#include "wqe.h"

/* How many requests can be active, from @counted to @started, unless max_rd_atomic is greater. */
#define VDEV_SQ_ACTIVE 32

/* What is kept of a WQE from its start to its completion. Packed to keep struct vdev_qp small. */
struct vdev_request {
	u64 wr_id;
	u32 length;
	u32 first_psn;
	u8 opcode;
	u8 status;	/* a request with an error fails when it has become the oldest */
	bool signaled;
	u8 responses;	/* sq.responses_asked, once the request had started */
} __packed __aligned(4);

struct vdev_sq {
	u32 doorbell;		/* the index of the latest doorbell; written without the lock */
	/* Written with the lock, but read without. */
	bool awaits_cq_room;
	bool is_streaming;	/* see vdev_requester_detect_stream() */

	spinlock_t lock;	/* for the fields below */
	bool signal_all;
	struct vdev_ring ring;
	struct vdev_cq *cq;
	struct vdev_protection prot;
	struct vdev_cache peer;
	struct vdev_timer timer;
	struct vdev_send_wqe wqe;
	u32 max_active;
	u32 request_mask;
	struct vdev_request *requests;	/* @own_requests, or a larger array */
	struct vdev_request own_requests[VDEV_SQ_ACTIVE];

	/* A reset clears everything from here on. */
	u32 released;
	u32 completed;
	u32 counted;
	u32 done;
	u32 started;
	u32 posted;
	u32 next_psn;		/* for the next WQE to start */
	u32 wqe_index;		/* of @wqe, if @wqe_valid */
	bool wqe_valid;
	u16 reserved_cqes;	/* by a stock QP */
	u16 turn_start;		/* @posted, when the peer had last sent a request */
	struct vdev_route route;

	/*
	 * Counts of the requests that have a response: reads, atomics and flushes. The last four
	 * wrap at 256, and serve only vdev_requester_outstanding().
	 */
	u32 responses_due;	/* started and not done */
	u8 responses_asked;	/* started */
	u8 responses_fenced;	/* started before the latest fence */
	u8 responses_released;	/* started up to the latest CQE */
	u8 responses_known;	/* started up to the latest CQE that came before the latest post */

	/* See transport/requester.c. */
	u32 cursor;
	u32 cursor_psn;
	u32 unacked_psn;
	u32 unsent_psn;
	u8 retries;
	u8 rnr_retries;
	u8 endless_retries;	/* with an rnr_retry of 7; sets the backoff */
	u8 missed_tokens;	/* each doubles it */
	bool rnr_waiting;
	bool rnr_is_page_fault;	/* of the latest RNR NAK */
	bool on_wire;
	bool recovering;	/* has gone back for a NAK, and has had no progress since */
	bool continues_read;
	bool is_filtered;	/* sends single packets, through the filter */
	u16 cwnd;
	u64 deadline;		/* of the ACK timeout or the RNR wait; or 0 */
	u64 timer_due;
	struct vdev_page_fault page_fault;
};

/* Moves the requests to an array of @size. Returns the old array, if that is to be freed. */
struct vdev_request *vdev_sq_swap_requests(struct vdev_sq *sq, struct vdev_request *requests,
					   u32 size);
void vdev_sq_reset(struct vdev_sq *sq);
/* Updates sq.posted. A QP that has not reached RTS drops the new WQEs. */
void vdev_sq_read_doorbell(struct vdev_qp *qp);
/* Starts the next WQE, if there is one and it need not wait. */
bool vdev_sq_start(struct vdev_qp *qp);
/* Fetches a request's WQE again. Fails if the process has meanwhile changed it into another. */
bool vdev_sq_reload(struct vdev_qp *qp, u32 index);
/* Ends the oldest request with an error, which stops the QP, or for UC and UD its send queue. */
void vdev_sq_fail(struct vdev_qp *qp, enum vhca_cqe_status status);
/* Counts the requests that are done, and writes their CQEs. */
void vdev_sq_complete(struct vdev_qp *qp);
/* Flushes a pass's budget of WQEs. Returns true if there are more. */
bool vdev_sq_flush(struct vdev_qp *qp);

static inline struct vdev_request *vdev_sq_request(struct vdev_sq *sq, u32 index)
{
	return &sq->requests[index & sq->request_mask];
}

static inline const struct vdev_operation *vdev_sq_operation(const struct vdev_request *request)
{
	return &vdev_operations[request->opcode];
}

static inline bool vdev_sq_is_saturated(const struct vdev_sq *sq)
{
	return sq->started - sq->counted >= sq->max_active;
}

/* The local memory of one of the queue's WQEs. */
static inline struct vdev_buffer vdev_sq_buffer(struct vdev_sq *sq, const struct vdev_send_wqe *wqe,
						u32 offset)
{
	u32 access = wqe->operation->has_response ? VHCA_ACCESS_LOCAL_WRITE : 0;

	if (wqe->is_inline)
		return (struct vdev_buffer) { .bytes = wqe->tail.bytes, .offset = offset };
	return vdev_buffer_of(&sq->prot, wqe->tail.sge, access, offset);
}

static inline void vdev_sq_read_av(const struct vdev_sq *sq, u32 index, struct vhca_av *av)
{
	vdev_ring_read(&sq->ring, index, offsetof(struct vhca_send_wqe, av), av, sizeof(*av));
}

/* Marks the oldest request as done. */
static inline void vdev_sq_retire(struct vdev_sq *sq, enum vhca_cqe_status status)
{
	struct vdev_request *request = vdev_sq_request(sq, sq->done++);

	request->status = status;
	sq->responses_due -= vdev_sq_operation(request)->has_response;
}

#endif
