/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The seam between a requester and its responder. A peer on this host gets each
 * descriptor by reference, and its reply comes back as the result. For any other
 * there is wire/wire.h, and the reply comes later.
 */

#ifndef _VDEV_CARRIER_H
#define _VDEV_CARRIER_H

#include "packet.h"

struct vdev_qp;

/*
 * Open for one slice of a requester's work, under RCU. From its first packet on
 * it has the peer's rq.lock, which also covers the payload of a reply.
 */
struct vdev_carrier {
	struct vdev_qp *qp;
	struct vdev_qp *found;	/* on this host, perhaps the peer */
	struct vdev_qp *peer;
	bool on_wire;		/* for datagrams: perhaps */
	bool is_faulty;		/* see stray.h */
	struct vdev_packet request;
	struct vdev_packet reply;
};

void vdev_carrier_open(struct vdev_carrier *carrier, struct vdev_qp *qp);
/*
 * Only to reach a peer that is on this host though the packets take the wire.
 * Returns whether its address is local.
 */
bool vdev_carrier_open_aside(struct vdev_carrier *carrier, struct vdev_qp *qp);
/* Sends the carrier's request, in up to three layers: a check, faults, and delivery. */
enum vdev_outcome vdev_carrier_send(struct vdev_carrier *carrier);
enum vdev_outcome vdev_carrier_transmit(struct vdev_carrier *carrier);
enum vdev_outcome vdev_carrier_deliver(struct vdev_carrier *carrier,
				       const struct vdev_packet *request);
/* The peer of a connected QP, with its lock; or NULL, if none listens to us. */
struct vdev_qp *vdev_carrier_reach(struct vdev_carrier *carrier);
void vdev_carrier_close(struct vdev_carrier *carrier);

/* Whether even a peer on this host is reached by packets. */
bool vdev_carrier_is_forced(struct vdev *vdev);

/*
 * Whether a connected QP's peer sends packets, rather than descriptors. Under RCU, and the lock
 * of the half that @memo belongs to.
 */
bool vdev_carrier_takes_packets(struct vdev_qp *qp, struct vdev_memo *memo);

/* Counts a run of a QP of @type that is lost because it is too long for the port of @vdev. */
void vdev_carrier_count_too_long(struct vdev *vdev, enum vhca_qp_type type,
				 const struct vdev_packet *run);

/* Whether the run's packets fit the port's active MTU. Counts them if not. */
static inline bool vdev_carrier_fits_port(struct vdev *vdev, enum vhca_qp_type type,
					  const struct vdev_packet *run)
{
	if (likely(vdev_packet_longest(run) <= vdev_port_mtu(&vdev->port)))
		return true;
	vdev_carrier_count_too_long(vdev, type, run);
	return false;
}

/* Why an RC QP gets no answer. Under its sq.lock, with no carrier open. */
enum vhca_wait vdev_carrier_diagnose(struct vdev_qp *qp, u32 *peer_psn);

#endif
