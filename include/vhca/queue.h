/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A consumer's side of the rings, which the driver builds for kernel consumers and libvhca for a
 * process. The includer supplies memcpy(), READ_ONCE() and the like, and does the locking.
 *
 * A post takes a slot of a work queue, and polling its completion frees that slot. Posts and polls
 * are counted in the ring's header, where a check and a forked child see them too.
 */

#ifndef _VHCA_QUEUE_H
#define _VHCA_QUEUE_H

#include <linux/errno.h>
#include <vhca/command.h>
#include <vhca/ring.h>

struct vhca_ring_backing;

struct vhca_ring {
	struct vhca_ring_header *header;
	__u32 mask;
	__u32 entry_shift;
	__u32 depth;
	__u32 max_sge;				/* in a work queue */
	__u32 number;				/* of a CQ or an SRQ; libvhca's */
	__u32 doorbell;				/* of a CQ or a send queue; libvhca's */
	__u32 stack;				/* of the post under way, in a check; or 0 */
	struct vhca_ring_backing *backing;	/* the driver's */
};

static inline void *vhca_ring_entry(const struct vhca_ring *ring, __u32 index)
{
	return (char *)(ring->header + 1) + ((size_t)(index & ring->mask) << ring->entry_shift);
}

static inline __u32 vhca_ring_producer(const struct vhca_ring *ring)
{
	/* Pairs with the producer's release, which follows its entries. */
	return smp_load_acquire(&ring->header->producer);
}

/* A QP is in the error state as soon as the device says so, whatever the driver has set. */
static inline bool vhca_sq_is_flushing(const struct vhca_ring *sq)
{
	return READ_ONCE(sq->header->qp_state) != VHCA_QPS_RESET && READ_ONCE(sq->header->flushing);
}

static inline bool vhca_qp_takes_sends(const struct vhca_ring *sq)
{
	return READ_ONCE(sq->header->qp_state) >= VHCA_QPS_RTS || vhca_sq_is_flushing(sq);
}

static inline bool vhca_qp_takes_receives(const struct vhca_ring *sq)
{
	return READ_ONCE(sq->header->qp_state) != VHCA_QPS_RESET;
}

/* The index of the next WQE. */
static inline __u32 vhca_wq_posted(const struct vhca_ring *wq)
{
	return wq->header->produced;
}

/* How many of the WQEs before @index still hold a slot. */
static inline __u32 vhca_wq_outstanding(const struct vhca_ring *wq, __u32 index)
{
	/* Pairs with the poll's release, which follows the device's read of those WQEs. */
	__u32 retrieved = smp_load_acquire(&wq->header->retrieved);

	/* Pairs with the device's release of the receives that will have no CQE. */
	return index - retrieved - smp_load_acquire(&wq->header->abandoned);
}

/* The slot for WQE @index, or NULL if the queue is full. */
static inline void *vhca_wq_slot(const struct vhca_ring *wq, __u32 index, __u64 wr_id)
{
	if (vhca_wq_outstanding(wq, index) < wq->depth)
		return vhca_ring_entry(wq, index);

	WRITE_ONCE(wq->header->refused_wr_id, wr_id);
	WRITE_ONCE(wq->header->refused_stack, wq->stack);
	/* Orders those two before the count that tells a check to read them. */
	smp_store_release(&wq->header->refusals, wq->header->refusals + 1);
	return NULL;
}

/* Whether a post that ended with @err needs a doorbell only so that a check hears of it. */
static inline bool vhca_wq_reports_refusal(const struct vhca_ring *wq, int err)
{
	return READ_ONCE(wq->header->checked) &&
	       (err == -ENOMEM || READ_ONCE(wq->header->wants_doorbell));
}

/* Hands the device the WQEs before @index. */
static inline void vhca_wq_publish(const struct vhca_ring *wq, __u32 index)
{
	WRITE_ONCE(wq->header->produced, index);
	/* Orders the WQEs before the index. */
	smp_store_release(&wq->header->producer, index & wq->mask);
}

/* Gives back the slots of a QP's WQEs before @index. */
static inline void vhca_wq_retrieve(struct vhca_ring_header *header, __u32 index)
{
	/* Orders the device's use of the slots, seen through its CQE, before a new post. */
	smp_store_release(&header->retrieved, index);
}

/* An SRQ's receives complete in any order and on any CQ, so this needs the SRQ's lock. */
static inline void vhca_srq_retire(const struct vhca_ring *srq, __u32 count)
{
	vhca_wq_retrieve(srq->header, srq->header->retrieved + count);
}

/* Empties a work queue. The caller has purged the QP's CQEs. */
static inline void vhca_wq_reset(const struct vhca_ring *wq)
{
	vhca_wq_publish(wq, 0);
	vhca_wq_retrieve(wq->header, 0);
}

/* The bytes after a WQE's header. Unless hidden, the compiler takes them to be out of bounds. */
static inline void *vhca_wqe_tail(struct vhca_wqe_data *data)
{
	OPTIMIZER_HIDE_VAR(data);
	return data + 1;
}

/* Fails if @count is more than a WQE holds. @sges has the layout of struct vhca_sge. */
static inline bool vhca_wqe_set_sges(const struct vhca_ring *wq, struct vhca_wqe_data *data,
				     const void *sges, size_t count)
{
	if (count > wq->max_sge)
		return false;

	*data = (struct vhca_wqe_data) { .num_sge = count };
	for (size_t i = 0; i < count; i++)
		((struct vhca_sge *)vhca_wqe_tail(data))[i] = ((const struct vhca_sge *)sges)[i];
	return true;
}

/* Appends to the inline data, of which there is none in a zeroed @data. Fails beyond @limit. */
static inline bool vhca_wqe_add_inline(struct vhca_wqe_data *data, const void *bytes,
				       size_t length, __u32 limit)
{
	if (length > limit - data->length)
		return false;

	if (length)
		memcpy((char *)vhca_wqe_tail(data) + data->length, bytes, length);
	data->length += length;
	return true;
}

/* Inline data is named by the CPU's address, and needs no key. */
static inline bool vhca_wqe_set_inline(struct vhca_wqe_data *data, const void *sges, int count,
				       __u32 limit)
{
	const struct vhca_sge *sge = sges;

	*data = (struct vhca_wqe_data) {};
	for (int i = 0; i < count; i++)
		if (!vhca_wqe_add_inline(data, (void *)(uintptr_t)sge[i].addr, sge[i].length,
					 limit))
			return false;
	return true;
}

/* Writes and publishes one receive. Returns 0 or a negative errno. */
static inline int vhca_wq_post_receive(const struct vhca_ring *wq, __u64 wr_id, const void *sges,
				       int count)
{
	__u32 index = vhca_wq_posted(wq);
	struct vhca_recv_wqe *wqe = vhca_wq_slot(wq, index, wr_id);

	if (!wqe)
		return -ENOMEM;
	if (!vhca_wqe_set_sges(wq, &wqe->data, sges, count))
		return -EINVAL;

	wqe->wr_id = wr_id;
	wqe->stack = wq->stack;
	vhca_wq_publish(wq, index + 1);
	return 0;
}

/* How many CQEs there are from @index on. */
static inline __u32 vhca_cq_waiting(const struct vhca_ring *cq, __u32 index)
{
	return (vhca_ring_producer(cq) - index) & cq->mask;
}

/*
 * Gives the device the CQEs before @index. Call this before freeing their work queue slots: another
 * thread can post to a slot at once, and its completion must find room.
 */
static inline void vhca_cq_consume(const struct vhca_ring *cq, __u32 index)
{
	/* Orders our use of the entries before the device's next writes to them. */
	smp_store_release(&cq->header->consumer, index & cq->mask);
}

/* Whether a poll passes on more than the four fields that every completion has. */
static inline bool vhca_cqe_has_details(const struct vhca_cqe *cqe)
{
	return !cqe->status || cqe->is_poisoned;
}

/*
 * Removes the CQEs of a QP that has stopped, by moving older ones over them. Returns the index
 * up to which the caller is to consume, and counts in *@receives those that were of receives.
 */
static inline __u32 vhca_cq_remove_qp(const struct vhca_ring *cq, __u32 qpn, __u32 *receives)
{
	__u32 consumer = cq->header->consumer, removed = 0;

	for (__u32 i = vhca_cq_waiting(cq, consumer); i--;) {
		struct vhca_cqe *cqe = vhca_ring_entry(cq, consumer + i);

		if (cqe->qpn == qpn) {
			*receives += cqe->is_receive;
			removed++;
		} else if (removed) {
			*(struct vhca_cqe *)vhca_ring_entry(cq, consumer + i + removed) = *cqe;
		}
	}
	return consumer + removed;
}

#endif
