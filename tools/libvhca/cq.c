// SPDX-License-Identifier: GPL-2.0
/* Creating, resizing, arming and destroying a CQ, and the QPs that complete on it. */

#include "libvhca.h"

static void vhca_cq_init_locks(struct vhca_object *object)
{
	struct vhca_cq *cq = (struct vhca_cq *)object;

	pthread_spin_init(&cq->lock, PTHREAD_PROCESS_PRIVATE);
	cq->batch_thread = NULL;
}

static void vhca_cq_release(struct vhca_object *object)
{
	free(((struct vhca_cq *)object)->qps);
}

static int vhca_cq_stock_destroy(void *ibcq)
{
	return vhca_stock.destroy_cq(ibcq);
}

static const struct vhca_queue_type vhca_cq_type = {
	.size = sizeof(struct vhca_cq),
	.ring_offset = offsetof(struct vhca_cq, ring),
	.base = { vhca_cq_init_locks, vhca_cq_release },
	.query = VHCA_METHOD_QUERY_CQ,
	.stock_destroy = vhca_cq_stock_destroy,
};

static struct ibv_cq *vhca_cq_adopt(struct ibv_cq *ibcq)
{
	return ibcq ? vhca_queue_adopt(&vhca_cq_type, ibcq, ibcq->context, ibcq->handle) : NULL;
}

struct ibv_cq *vhca_create_cq(struct ibv_context *context, int cqe,
			      struct ibv_comp_channel *channel, int vector)
{
	return vhca_cq_adopt(vhca_stock.create_cq(context, cqe, channel, vector));
}

struct ibv_cq_ex *vhca_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	/* The stock provider would refuse timestamps. Older programs lack the last two members. */
	uint64_t timestamps = attr->wc_flags & VHCA_WC_TIMESTAMPS;
	struct ibv_cq_init_attr_ex stock_attr = {
		attr->cqe, attr->cq_context, attr->channel, attr->comp_vector,
		attr->wc_flags & ~timestamps, attr->comp_mask,
		attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0,
		attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD ? attr->parent_domain : NULL,
	};
	struct ibv_cq_ex *ibcq = vhca_stock.create_cq_ex(context, &stock_attr);
	int err;

	if (!vhca_cq_adopt(ibv_cq_ex_to_cq(ibcq)))
		return NULL;

	vhca_poll_install(ibcq);
	err = timestamps ? vhca_clock_attach_cq(ibcq, timestamps) : 0;
	if (!err)
		return ibcq;
	vhca_destroy_cq(ibv_cq_ex_to_cq(ibcq));
	errno = err;
	return NULL;
}

int vhca_resize_cq(struct ibv_cq *ibcq, int cqe)
{
	struct vhca_cq *cq = vhca_find(ibcq);
	int err;

	vhca_cq_lock(cq);
	err = vhca_stock.resize_cq(ibcq, cqe);
	err = vhca_finish_resize(ibcq->context, VHCA_METHOD_QUERY_CQ, ibcq->handle, &cq->ring, err);
	vhca_cq_unlock(cq);
	return vhca_result(err);
}

int vhca_destroy_cq(struct ibv_cq *ibcq)
{
	return vhca_queue_destroy(&vhca_cq_type, ibcq, ibcq->context, ibcq->handle);
}

int vhca_req_notify_cq(struct ibv_cq *ibcq, int solicited_only)
{
	struct vhca_cq *cq = vhca_find(ibcq);
	uint32_t flags = solicited_only ? VHCA_DOORBELL_SOLICITED : 0;

	return vhca_ring_doorbell(ibcq->context, cq->ring.doorbell | flags);
}

/* Returns the index of the first QP whose number is at least @qpn. */
static size_t vhca_cq_search(const struct vhca_cq *cq, uint32_t qpn)
{
	size_t low = 0, high = cq->qp_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (cq->qps[middle].qpn < qpn)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct vhca_qp *vhca_cq_find_qp(const struct vhca_cq *cq, uint32_t qpn)
{
	size_t at = vhca_cq_search(cq, qpn);

	return at < cq->qp_count && cq->qps[at].qpn == qpn ? cq->qps[at].qp : NULL;
}

int vhca_cq_attach_qp(struct vhca_cq *cq, struct vhca_qp *qp)
{
	struct vhca_cq_qp *qps;
	size_t at;

	vhca_cq_lock(cq);
	at = vhca_cq_search(cq, qp->number);
	qps = reallocarray(cq->qps, cq->qp_count + 1, sizeof(*qps));
	if (qps) {
		memmove(&qps[at + 1], &qps[at], (cq->qp_count++ - at) * sizeof(*qps));
		qps[at] = (struct vhca_cq_qp) { qp->number, qp };
		cq->qps = qps;
	}
	vhca_cq_unlock(cq);
	return qps ? 0 : ENOMEM;
}

static void vhca_cq_remove_holes(struct vhca_cq *cq)
{
	size_t kept = 0;

	for (size_t i = 0; i < cq->qp_count; i++)
		if (cq->qps[i].qp)
			cq->qps[kept++] = cq->qps[i];
	cq->qp_count = kept;
	cq->holes = 0;
}

/* Closing each hole at once would take quadratic time for many QPs. */
void vhca_cq_detach_qp(struct vhca_cq *cq, struct vhca_qp *qp)
{
	size_t at;

	vhca_cq_lock(cq);
	vhca_poll_purge(cq, qp);
	at = vhca_cq_search(cq, qp->number);
	if (at < cq->qp_count && cq->qps[at].qp == qp) {
		cq->qps[at].qp = NULL;
		if (++cq->holes > cq->qp_count / 2)
			vhca_cq_remove_holes(cq);
	}
	vhca_cq_unlock(cq);
}
