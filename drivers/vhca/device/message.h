/* SPDX-License-Identifier: GPL-2.0 */
/* Placing sends and writes in memory, whatever their transport. Under rq.lock. */

#ifndef _VDEV_MESSAGE_H
#define _VDEV_MESSAGE_H

#include "rq.h"

struct vdev_qp;

enum vdev_verdict {
	VDEV_DELIVERED,
	/* These change nothing. What follows from them depends on the transport. */
	VDEV_PAYLOAD_GONE,
	VDEV_NO_RECEIVE,
	VDEV_INVALID,
	VDEV_DENIED,
	/* With these the QP is in error, and its consumer has been told. */
	VDEV_FAILED_INVALID,
	VDEV_FAILED_ACCESS,
	VDEV_FAILED_OPERATION,
};

/* Whether @request can be the next run, given the message that is coming in. */
static inline bool vdev_message_expects(const struct vdev_rq *rq, const struct vdev_packet *request)
{
	bool first = request->flags & VDEV_FIRST;

	return rq->at.in_message ? !first && request->kind == rq->at.kind : first;
}

enum vdev_verdict vdev_message_place(struct vdev_qp *qp, const struct vdev_packet *request);
/* Gives up on the message that is coming in. The next one gets its receive. */
void vdev_message_drop(struct vdev_qp *qp);

#endif
