// SPDX-License-Identifier: GPL-2.0

#include "message.h"
#include "qp.h"
#include "unreliable.h"

#define MAD_SIZE 256

static enum vdev_outcome drop(struct vdev_qp *qp, enum vhca_counter reason)
{
	vdev_message_drop(qp);
	vdev_count(qp->vdev, reason);
	return VDEV_NO_REPLY;
}

static enum vdev_outcome place(struct vdev_qp *qp, const struct vdev_packet *request)
{
	switch (vdev_message_place(qp, request)) {
	case VDEV_PAYLOAD_GONE:
		vdev_message_drop(qp);
		return VDEV_UNREADABLE;
	case VDEV_NO_RECEIVE:
		return drop(qp, VHCA_COUNT_DROPPED_NO_RECEIVE);
	case VDEV_INVALID:
	case VDEV_DENIED:
		return drop(qp, VHCA_COUNT_DROPPED_INVALID);
	default:
		return VDEV_NO_REPLY;
	}
}

static enum vdev_outcome receive_connected(struct vdev_qp *qp, const struct vdev_packet *request)
{
	struct vdev_rq_progress *at = &qp->rq.at;

	if (request->flags & VDEV_FIRST) {
		/* The last message has lost its end. */
		if (at->in_message)
			drop(qp, VHCA_COUNT_DROPPED_INVALID);
		at->expected_psn = request->psn;
	} else if (!at->in_message) {
		return VDEV_NO_REPLY;
	}

	if (!vdev_qp_receives(qp) || request->psn != at->expected_psn ||
	    !vdev_message_expects(&qp->rq, request) || !vdev_packet_fits(request, qp->attr.mtu))
		return drop(qp, VHCA_COUNT_DROPPED_INVALID);
	at->expected_psn = vdev_psn_add(request->psn, vdev_packets(request->length, request->mtu));
	return place(qp, request);
}

static enum vdev_outcome receive_datagram(struct vdev_qp *qp, const struct vdev_packet *request)
{
	if (!vdev_qp_receives(qp) || request->length > vdev_port_mtu(&qp->vdev->port))
		return drop(qp, VHCA_COUNT_DROPPED_INVALID);
	if (request->envelope->qkey != qp->attr.qkey)
		return drop(qp, VHCA_COUNT_DROPPED_BAD_QKEY);
	/* A failed receive would take every connection manager on the port down. */
	if (qp->type == VHCA_QP_GSI && request->length != MAD_SIZE)
		return drop(qp, VHCA_COUNT_DROPPED_INVALID);
	return place(qp, request);
}

enum vdev_outcome vdev_unreliable_receive(struct vdev_qp *qp, const struct vdev_packet *request)
{
	return vdev_qp_is_datagram(qp) ? receive_datagram(qp, request) :
					 receive_connected(qp, request);
}
