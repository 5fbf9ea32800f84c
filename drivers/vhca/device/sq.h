/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The send queue: which WQEs are under way, and completing them.
 *
 * Its indices, in order:
 *
 *	released <= reported <= done <= started <= posted
 *
 * Slots below @released are free again, and those up to @reported wait for a CQE
 * to free them. Each WQE from @reported to @started has a struct vdev_request.
 * Those that are done get their CQEs together, before sq.lock is let go.
 */

#ifndef _VDEV_SQ_H
#define _VDEV_SQ_H

#include "wqe.h"

/* The requests that can be under way, unless max_rd_atomic asks for more. */
#define VDEV_SQ_WINDOW 32

struct vdev_qp;

/* What is remembered of a WQE from its start to its completion. Packed for struct vdev_qp. */
struct vdev_request {
	u64 wr_id;
	u32 length;
	u32 first_psn;
	u8 operation;	/* in vdev_operations[] */
	u8 status;	/* once it is not success, the request only awaits its turn to fail */
	bool signaled;
	u8 responses;	/* responses_asked, once it had started */
} __packed __aligned(4);

/* Everything that a reset clears. */
struct vdev_sq_progress {
	u32 released;
	u32 reported;
	u32 done;
	u32 started;
	u32 posted;
	u32 responses_due;	/* requests under way that have a response */
	u32 next_psn;		/* for the next WQE to start */

	/* Requests with a response that have started, modulo 256. The rest are earlier values. */
	u8 responses_asked;
	u8 responses_fenced;	/* before the latest fence */
	u8 responses_released;	/* up to the latest CQE */
	u8 responses_known;	/* up to the latest CQE that came before the latest post */

	/* The requester's: see requester.c. */
	u32 cursor;
	u32 cursor_psn;
	u32 unacked_psn;
	u32 unsent_psn;
	u8 retries;
	u8 rnr_retries;
	u8 endless_retries;
	bool rnr_waiting;
	bool on_wire;
	bool recovering;
	bool wants_next_run;
	bool is_faulty;
	u16 window;
	u64 deadline;
	u64 timer_due;

	bool wqe_valid;
	u16 reserved;		/* entries of the CQ, by a stock QP */
	u32 wqe_index;
};

struct vdev_sq {
	u32 doorbell;		/* the latest index rung; written without the lock */
	bool awaits_follow_up;	/* written with the lock, but read without */
	bool awaits_cq_room;	/* likewise */

	spinlock_t lock;	/* for the rest */
	bool signal_all;
	struct vdev_ring ring;
	struct vdev_cq *cq;
	struct vdev_rights rights;
	struct vdev_route route;
	struct vdev_memo peer;
	struct vdev_memo peer_route;	/* see vdev_carrier_takes_packets() */
	struct vdev_timer timer;
	struct list_head strays;
	u32 stray_count;
	int cpu;		/* that may have packets of a UC QP queued; or VDEV_NO_CPU */
	struct vdev_sq_progress at;
	struct vdev_send_wqe wqe;
	u32 request_mask;
	struct vdev_request *requests;	/* these, or more: */
	struct vdev_request own_requests[VDEV_SQ_WINDOW];
};

static inline struct vdev_request *vdev_sq_request(struct vdev_sq *sq, u32 index)
{
	return &sq->requests[index & sq->request_mask];
}

static inline bool vdev_sq_window_is_full(const struct vdev_sq *sq)
{
	return sq->at.started - sq->at.reported > sq->request_mask;
}

static inline const struct vdev_operation *vdev_operation_of(const struct vdev_request *request)
{
	return &vdev_operations[request->operation];
}

static inline struct vdev_buffer vdev_sq_buffer_of(struct vdev_sq *sq,
						   const struct vdev_send_wqe *wqe, u32 offset)
{
	u32 access = wqe->operation->has_response ? VHCA_ACCESS_LOCAL_WRITE : 0;

	if (wqe->is_inline)
		return (struct vdev_buffer) { .bytes = wqe->tail.bytes, .offset = offset };
	return vdev_buffer_of(&sq->rights, wqe->tail.sge, access, offset);
}

/* The local memory of the WQE that is loaded. */
static inline struct vdev_buffer vdev_sq_buffer(struct vdev_sq *sq, u32 offset)
{
	return vdev_sq_buffer_of(sq, &sq->wqe, offset);
}

/* The oldest request is over. */
static inline void vdev_sq_retire(struct vdev_sq *sq, enum vhca_cqe_status status)
{
	struct vdev_request *request = vdev_sq_request(sq, sq->at.done++);

	request->status = status;
	sq->at.responses_due -= vdev_operation_of(request)->has_response;
}

/* Moves the requests to an array of @size. Returns the old one, if that is to be freed. */
struct vdev_request *vdev_sq_replace_requests(struct vdev_sq *sq, struct vdev_request *requests,
					      u32 size);
void vdev_sq_reset(struct vdev_sq *sq);
void vdev_sq_follow_doorbell(struct vdev_qp *qp);

bool vdev_sq_start(struct vdev_qp *qp);
bool vdev_sq_reload(struct vdev_qp *qp, u32 index);

/* Frees the slots below @end, for the CQE of the request before it, which it returns. */
struct vhca_cqe vdev_sq_release(struct vdev_qp *qp, const struct vdev_request *request, u32 end);
void vdev_sq_report(struct vdev_qp *qp);
void vdev_sq_fail(struct vdev_qp *qp, enum vhca_cqe_status status);
bool vdev_sq_flush(struct vdev_qp *qp);

#endif
