/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RoCEv2 packets, through the host's network.
 *
 * Requests leave from the requester's passes. A packet that arrives is handled at once, under the
 * QP's sq.lock if it is a reply, or its rq.lock if it is a request. What can wait until the end of
 * a batch of packets is left to the QP's tasklet: the ACK, and sending what the peer's ACKs allow.
 */

#ifndef _VDEV_WIRE_H
#define _VDEV_WIRE_H

#include "device/transport/transport.h"
#include "roce.h"

/* A QP's net_data. */
struct vdev_wire_qp {
	struct vdev_timer timer;	/* schedules the QP's tasklet */
	struct vdev_work cpu_work;	/* runs the QP on @cpu */

	/* Under sq.lock. */
	int cpu;			/* may have packets of a UC QP queued; or VDEV_NO_CPU */
	struct vdev_cache reply_source;

	/* Under rq.lock. */
	struct vdev_cache request_source;
	struct list_head responses;	/* and NAKs, in order */
	u16 queued;			/* in @responses */
	u16 awaited;			/* those of them that count against max_dest_rd_atomic */
	bool owes_ack;			/* after @responses */
	u32 msn;
	u64 held_until;			/* by the monitor; or 0 */
};

static inline struct vdev_wire_qp *vdev_wire_qp(struct vdev_qp *qp)
{
	return (struct vdev_wire_qp *)qp->net_data;
}

/* tx.c, under RCU and the lock that the payload needs. Return VDEV_NO_REPLY or VDEV_UNREADABLE. */
enum vdev_outcome vdev_wire_tx_request(struct vdev_qp *qp, const struct vdev_burst *request);
enum vdev_outcome vdev_wire_tx_to_peer(struct vdev_qp *qp, const struct vdev_burst *burst, u32 msn);
/* The host is congested. Has the QP's tasklet run a little later. */
void vdev_wire_tx_pause(struct vdev_qp *qp);

/* response.c, under rq.lock. */
void vdev_response_receive(struct vdev_qp *qp, struct vdev_packet *request);
/* Sends a pass's budget of what is queued, and sees to it that the rest follows. */
void vdev_response_send(struct vdev_qp *qp);
/* The QP stops responding, but first acknowledges what it can. */
void vdev_response_stop(struct vdev_qp *qp);

#endif
