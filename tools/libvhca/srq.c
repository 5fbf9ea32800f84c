// SPDX-License-Identifier: GPL-2.0
/* An SRQ's life, and its slots. */

#include "libvhca.h"

static void vhca_srq_init_locks(struct vhca_object *object)
{
	struct vhca_srq *srq = (struct vhca_srq *)object;

	pthread_spin_init(&srq->wq.lock, PTHREAD_PROCESS_PRIVATE);
	/* After a fork these are the parent's to count. */
	srq->polled = 0;
}

/* Returns @ibsrq, which may be NULL; or destroys it, and returns NULL. */
static struct ibv_srq *vhca_srq_adopt(struct ibv_srq *ibsrq)
{
	struct vhca_srq *srq;
	int err;

	if (!ibsrq)
		return NULL;

	srq = vhca_object_alloc(sizeof(*srq), (struct vhca_object) { vhca_srq_init_locks, NULL });
	err = !srq ? ENOMEM :
	      vhca_query_ring(ibsrq->context, VHCA_METHOD_QUERY_SRQ, ibsrq->handle,
			      &srq->wq.ring) ?:
	      vhca_remember(ibsrq, ibsrq->context, ibsrq->handle, srq);
	if (!err)
		return ibsrq;

	vhca_object_free(srq);
	vhca_stock.destroy_srq(ibsrq);
	errno = err;
	return NULL;
}

struct ibv_srq *vhca_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	return vhca_srq_adopt(vhca_stock.create_srq(pd, attr));
}

struct ibv_srq *vhca_create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	return vhca_srq_adopt(vhca_stock.create_srq_ex(context, attr));
}

int vhca_modify_srq(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask)
{
	struct vhca_srq *srq = vhca_find(ibsrq);
	int err;

	if (!(mask & IBV_SRQ_MAX_WR))
		return vhca_stock.modify_srq(ibsrq, attr, mask);

	pthread_spin_lock(&srq->wq.lock);
	err = vhca_stock.modify_srq(ibsrq, attr, mask);
	err = vhca_follow_resize(ibsrq->context, VHCA_METHOD_QUERY_SRQ, ibsrq->handle,
				 &srq->wq.ring, err);
	pthread_spin_unlock(&srq->wq.lock);
	return vhca_result(err);
}

int vhca_destroy_srq(struct ibv_srq *ibsrq)
{
	struct vhca_destroy destroy;
	void *srq = vhca_destroy_begin(&destroy, ibsrq, ibsrq->context, ibsrq->handle);
	int err = vhca_stock.destroy_srq(ibsrq);

	vhca_destroy_end(&destroy, err);
	if (!err)
		vhca_object_free(srq);
	return err;
}

void vhca_srq_count_polled(struct vhca_srq *srq)
{
	if (READ_ONCE(srq->polled))
		vhca_srq_retire(&srq->wq.ring,
				__atomic_exchange_n(&srq->polled, 0, __ATOMIC_ACQUIRE));
}

/* A resize holds the lock for long, and a poll is not to wait for it. */
void vhca_srq_free_slots(struct vhca_srq *srq, uint32_t count)
{
	__atomic_fetch_add(&srq->polled, count, __ATOMIC_RELEASE);
	if (!pthread_spin_trylock(&srq->wq.lock)) {
		vhca_srq_count_polled(srq);
		pthread_spin_unlock(&srq->wq.lock);
	}
}
