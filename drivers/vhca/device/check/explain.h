/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Saying why a request failed. The data path only knows that it did, so these go
 * over its checks again, one at a time. They report nothing if all of them pass,
 * as after a fault that was injected.
 */

#ifndef _VDEV_CHECK_EXPLAIN_H
#define _VDEV_CHECK_EXPLAIN_H

#include "device/qp.h"

/*
 * Under RCU. These fill in the reason and the key of a bad key's @finding, and
 * return whether there is one. A key that died with its process is nobody's fault.
 */
bool vdev_explain_buffer(struct vdev *checker, const struct vdev_buffer *buffer, u64 length,
			 struct vhca_finding *finding);
/* What @wqe of @qp names at @peer, whose rq.lock is held. */
bool vdev_explain_remote(struct vdev_qp *qp, struct vdev_qp *peer, const struct vdev_send_wqe *wqe,
			 struct vhca_finding *finding);
/* A peer that we cannot look into has refused @wqe's key. */
bool vdev_explain_refusal(const struct vdev_send_wqe *wqe, struct vhca_finding *finding);
/* A bind, a registration or an invalidation that @qp has refused. */
bool vdev_explain_change(struct vdev *checker, struct vdev_qp *qp,
			 const struct vhca_wqe_control *control, struct vhca_finding *finding);

/* Under sq.lock, with no carrier open. Reports on a request that ended with @status. */
void vdev_explain_failure(struct vdev_qp *qp, u32 index, enum vhca_cqe_status status);

#endif
