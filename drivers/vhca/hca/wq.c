// SPDX-License-Identifier: GPL-2.0

#include "wq.h"

/* Each WQE has a @header, and behind it room for @sges entries and for @bytes, or more. */
int vhca_wq_create(struct vhca_dev *dev, struct vhca_wq *wq, u32 depth, u32 header, u32 sges,
		   u32 bytes, struct ib_udata *udata)
{
	const u32 sge_size = sizeof(struct vhca_sge);
	int err;

	if (sges > vhca_limit(dev, VHCA_LIMIT_SGE) || bytes > vhca_limit(dev, VHCA_LIMIT_INLINE))
		return -EINVAL;
	err = vhca_ring_create(dev, &wq->ring, depth, VHCA_LIMIT_QP_WR,
			       header + max(sges * sge_size, bytes), udata);
	if (err)
		return err;

	wq->max_sge = vhca_grant(dev, VHCA_LIMIT_SGE, sges,
				 (BIT(wq->ring.entry_shift) - header) / sge_size);
	spin_lock_init(&wq->lock);
	return 0;
}

void vhca_wq_reset(struct vhca_wq *wq)
{
	unsigned long flags;

	spin_lock_irqsave(&wq->lock, flags);
	wq->posted = 0;
	vhca_wq_retire(wq, 0);
	WRITE_ONCE(wq->ring.header->producer, 0);
	spin_unlock_irqrestore(&wq->lock, flags);
}

u32 vhca_wq_outstanding(const struct vhca_wq *wq)
{
	/* Pairs with the device's release, which follows its read of the WQE. */
	u32 abandoned = smp_load_acquire(&wq->ring.header->abandoned);

	return wq->posted - atomic_read_acquire(&wq->retrieved) - abandoned;
}

int vhca_wq_write_sges(const struct vhca_wq *wq, struct vhca_wqe_data *data,
		       const struct ib_sge *sg_list, int num_sge)
{
	if (num_sge < 0 || num_sge > wq->max_sge)
		return -EINVAL;

	*data = (struct vhca_wqe_data) { .num_sge = num_sge };
	if (num_sge)
		memcpy(data + 1, sg_list, num_sge * sizeof(*sg_list));
	return 0;
}

u32 vhca_wq_publish(struct vhca_wq *wq)
{
	u32 index = wq->posted & wq->ring.mask;

	/* Orders the WQEs before the index. */
	smp_store_release(&wq->ring.header->producer, index);
	return index;
}

static int write_recv_wqe(struct vhca_wq *wq, const struct ib_recv_wr *wr)
{
	void *entry = vhca_ring_entry(&wq->ring, wq->posted);
	struct vhca_recv_wqe *wqe = entry;

	if (vhca_wq_outstanding(wq) >= wq->ring.depth)
		return -ENOMEM;

	wqe->wr_id = wr->wr_id;
	return vhca_wq_write_sges(wq, entry + offsetof(struct vhca_recv_wqe, data), wr->sg_list,
				  wr->num_sge);
}

int vhca_wq_write_receives(struct vhca_wq *wq, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr)
{
	for (; wr; wr = wr->next) {
		int err = write_recv_wqe(wq, wr);

		if (err) {
			*bad_wr = wr;
			return err;
		}
		wq->posted++;
	}
	return 0;
}
