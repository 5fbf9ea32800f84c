/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The second carrier: RoCEv2 packets, through the host's network.
 *
 * Requests leave from the requester's slices. A packet that arrives is handled at
 * once, under the lock of the half that it is for. What can wait for the rest of
 * a burst is left to the QP's follow-up: the ACK, and sending what an ACK allows.
 */

#ifndef _VDEV_WIRE_H
#define _VDEV_WIRE_H

#include "device/packet.h"

/* The most that go out in one run. Its last packet asks for an ACK. */
#define VDEV_WIRE_RUN_PACKETS 32U

struct vdev_frame;
struct vdev_qp;

/* What a responder still has to send. Under rq.lock. */
struct vdev_answers {
	struct list_head queue;	/* responses and NAKs, in order */
	u16 count;
	u16 awaited;		/* responses among them that the peer is sure to lack */
	bool owes_ack;		/* behind them */
	u32 messages;
	u32 checked_bursts;
	u64 held_until;		/* by a check; or 0 */
};

/* Under RCU and the lock that the payload needs. These return VDEV_NO_REPLY or VDEV_UNREADABLE. */
enum vdev_outcome vdev_wire_send_request(struct vdev_qp *qp, const struct vdev_packet *request);
/* To a connected QP's peer. */
enum vdev_outcome vdev_wire_send(struct vdev_qp *qp, const struct vdev_packet *run, u32 msn);
/* The host is congested, so the QP's follow-up is to try again. Under either of its locks. */
void vdev_wire_pause(struct vdev_qp *qp);

/* These are under rq.lock. */
void vdev_answers_receive(struct vdev_qp *qp, struct vdev_frame *request);
/* Sends a slice of them, and sees to it that the rest follow. */
void vdev_answers_send(struct vdev_qp *qp);
/* The QP stops responding, but acknowledges what it can. */
void vdev_answers_end(struct vdev_qp *qp);

#endif
