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

	wq->ring.max_sge = vhca_grant(dev, VHCA_LIMIT_SGE, sges,
				      (BIT(wq->ring.entry_shift) - header) / sge_size);
	spin_lock_init(&wq->lock);
	return 0;
}

void vhca_wq_clear(struct vhca_wq *wq)
{
	spin_lock_irq(&wq->lock);
	vhca_wq_reset(&wq->ring);
	spin_unlock_irq(&wq->lock);
}

int vhca_wq_post_receives(struct vhca_wq *wq, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	for (; wr; wr = wr->next) {
		int err = vhca_wq_post_receive(&wq->ring, wr->wr_id, wr->sg_list, wr->num_sge);

		if (err) {
			*bad_wr = wr;
			return err;
		}
	}
	return 0;
}
