// SPDX-License-Identifier: GPL-2.0

#include "carrier.h"
#include "group.h"
#include "qp.h"
#include "stray.h"

/* In a memo, for a peer that is not reached by reference. */
static struct vdev_qp *const by_wire = (struct vdev_qp *)1;

/* Our own address, while the port has it and is up. */
static const struct vhca_gid *find_source(struct vdev_qp *qp)
{
	return vdev_port_find(&qp->vdev->port, qp->attr.sgid, qp->attr.sgid_index);
}

static struct vdev_port *find_port(struct vdev_qp *qp)
{
	const struct vhca_gid *source = find_source(qp);

	if (!source)
		return NULL;
	return vdev_port_route(&qp->vdev->port, qp->attr.dgid, source->network, &qp->sq.route);
}

static struct vdev_qp *peer_on(struct vdev_port *port, const struct vdev_qp *qp)
{
	return port ? vdev_table_find(&vdev_of_port(port)->qps, qp->attr.dest_qpn) : NULL;
}

static bool is_forced(struct vdev *vdev)
{
	return vdev_setting(vdev, VHCA_SET_FORCE_WIRE) && vdev_port_is_wired(&vdev->port);
}

static struct vdev_qp *choose_way(struct vdev_qp *qp)
{
	struct vdev_port *port = find_port(qp);

	if (is_forced(qp->vdev) || (vdev_port_is_wired(&qp->vdev->port) && !port))
		return by_wire;
	return peer_on(port, qp);
}

void vdev_carrier_open(struct vdev_carrier *carrier, struct vdev_qp *qp)
{
	struct vdev_memo *memo = &qp->sq.peer;

	carrier->qp = qp;
	carrier->peer = NULL;
	if (vdev_qp_is_datagram(qp)) {
		carrier->on_wire = vdev_port_is_wired(&qp->vdev->port);
		return;
	}
	if (!vdev_memo_holds(memo, qp->attr.dest_qpn))
		memo->found = choose_way(qp);
	carrier->on_wire = memo->found == by_wire;
	carrier->found = carrier->on_wire ? NULL : memo->found;
}

bool vdev_carrier_open_aside(struct vdev_carrier *carrier, struct vdev_qp *qp)
{
	struct vdev_port *port = find_port(qp);

	*carrier = (struct vdev_carrier) { .qp = qp, .found = peer_on(port, qp) };
	return port;
}

/* Nobody else would tell of an unreliable message that finds no QP. */
static enum vdev_outcome no_peer(struct vdev_qp *qp, const struct vdev_packet *request)
{
	if (qp->type != VHCA_QP_RC && (request->flags & VDEV_FIRST))
		vdev_count(qp->vdev, VHCA_COUNT_DROPPED_NO_PEER);
	return VDEV_NO_REPLY;
}

/*
 * The wire names a packet's source by address alone. On one host everybody has
 * the same address, so there the QP must match too: a stranger can do no harm.
 */
static bool is_connected_to(const struct vdev_qp *peer, const struct vdev_qp *qp)
{
	return peer->attr.dest_qpn == qp->object.name &&
	       !memcmp(peer->attr.dgid, qp->attr.sgid, sizeof(qp->attr.sgid)) &&
	       !memcmp(peer->attr.sgid, qp->attr.dgid, sizeof(qp->attr.dgid));
}

/* Takes the peer's lock, if there is a peer that listens to us. */
static struct vdev_qp *lock_peer(struct vdev_qp *qp, struct vdev_qp *peer)
{
	if (!peer || peer->type != qp->type)
		return NULL;

	spin_lock(&peer->rq.lock);
	if (!is_connected_to(peer, qp) && vdev_qp_state(peer) >= VHCA_QPS_RTR) {
		spin_unlock(&peer->rq.lock);
		return NULL;
	}
	/* The carrier keeps it, which sparse cannot follow. */
	__release(&peer->rq.lock);
	return peer;
}

struct vdev_qp *vdev_carrier_reach(struct vdev_carrier *carrier)
{
	if (!carrier->peer)
		carrier->peer = lock_peer(carrier->qp, carrier->found);
	return carrier->peer;
}

void vdev_carrier_close(struct vdev_carrier *carrier)
{
	if (carrier->peer) {
		__acquire(&carrier->peer->rq.lock);
		spin_unlock(&carrier->peer->rq.lock);
	}
}

static enum vhca_wait diagnose_peer(struct vdev_qp *peer, const struct vdev_qp *qp, u32 *psn)
{
	const struct vdev_sq_progress *at = &qp->sq.at;
	enum vhca_wait wait = VHCA_WAIT_ACK;

	spin_lock(&peer->rq.lock);
	*psn = peer->rq.at.expected_psn;
	if (!vdev_qp_receives(peer))
		wait = VHCA_WAIT_PEER_READY;
	else if (!is_connected_to(peer, qp))
		wait = VHCA_WAIT_PEER_CONNECTED;
	else if (vdev_psn_distance(at->unacked_psn, *psn) > at->unsent_psn - at->unacked_psn)
		wait = VHCA_WAIT_PEER_PSN;
	spin_unlock(&peer->rq.lock);
	return wait;
}

enum vhca_wait vdev_carrier_diagnose(struct vdev_qp *qp, u32 *peer_psn)
{
	enum vhca_wait wait;
	struct vdev_qp *peer;

	rcu_read_lock();
	peer = peer_on(find_port(qp), qp);
	if (peer && peer->type == qp->type)
		wait = diagnose_peer(peer, qp, peer_psn);
	else if (find_port(qp))
		wait = VHCA_WAIT_PEER_QP;
	else if (!find_source(qp))
		wait = VHCA_WAIT_LINK;
	else
		wait = vdev_port_is_wired(&qp->vdev->port) ? VHCA_WAIT_ACK : VHCA_WAIT_PEER_ADDRESS;
	rcu_read_unlock();
	return wait;
}

bool vdev_carrier_hand_over(struct vdev *vdev, u32 qpn, const struct vdev_packet *request,
			    enum vdev_outcome *outcome)
{
	struct vdev_qp *peer = vdev_table_find(&vdev->qps, qpn);

	if (!peer || !vdev_qp_is_datagram(peer))
		return false;

	spin_lock(&peer->rq.lock);
	*outcome = vdev_responder_receive(peer, request, NULL);
	spin_unlock(&peer->rq.lock);
	return true;
}

static enum vdev_outcome multicast(struct vdev_carrier *carrier, const struct vdev_packet *request)
{
	const struct vdev_path *path = &request->envelope->path;
	enum vdev_outcome outcome = VDEV_NO_REPLY;
	bool found = carrier->on_wire && vdev_gid_is_multicast(path->destination);

	if (found && vdev_wire_send_request(carrier->qp, request) == VDEV_UNREADABLE)
		return VDEV_UNREADABLE;

	for (struct vdev_port *port = vdev_port_next(0, path->source.network); port;
	     port = vdev_port_next(port->number, path->source.network)) {
		struct vdev *vdev = vdev_of_port(port);
		const struct vdev_group *group = vdev_group_find(vdev, path->destination);

		for (u32 i = 0; group && i < VHCA_MAX_GROUP_QPS; i++) {
			found |= vdev_carrier_hand_over(vdev, READ_ONCE(group->qpns[i]), request,
							&outcome);
			if (outcome == VDEV_UNREADABLE)
				return outcome;
		}
	}
	if (!found)
		no_peer(carrier->qp, request);
	return VDEV_MULTICAST;
}

static enum vdev_outcome deliver_datagram(struct vdev_carrier *carrier,
					  const struct vdev_packet *request)
{
	struct vdev_envelope *envelope = request->envelope;
	const struct vdev_path *path = &envelope->path;
	struct vdev_qp *qp = carrier->qp;
	const struct vhca_gid *theirs;
	enum vdev_outcome outcome;
	struct vdev_port *port;

	if (envelope->destination_qpn == VHCA_MULTICAST_QPN)
		return multicast(carrier, request);

	port = vdev_port_route(&qp->vdev->port, path->destination, path->source.network,
			       &qp->sq.route);
	if (carrier->on_wire && (!port || is_forced(qp->vdev)))
		return vdev_wire_send_request(qp, request);

	theirs = port ? vdev_port_gid(port, qp->sq.route.gid_index) : NULL;
	if (!theirs)
		return no_peer(qp, request);
	envelope->vlan = theirs->vlan;
	if (vdev_carrier_hand_over(vdev_of_port(port), envelope->destination_qpn, request,
				   &outcome))
		return outcome;
	return no_peer(qp, request);
}

enum vdev_outcome vdev_carrier_deliver(struct vdev_carrier *carrier,
				       const struct vdev_packet *request)
{
	enum vdev_outcome outcome;
	struct vdev_qp *peer;

	if (request->envelope)
		return deliver_datagram(carrier, request);
	if (carrier->on_wire)
		return vdev_wire_send_request(carrier->qp, request);

	peer = vdev_carrier_reach(carrier);
	if (!peer)
		return no_peer(carrier->qp, request);
	outcome = vdev_responder_receive(peer, request, &carrier->reply);
	return outcome == VDEV_REPLIED && vdev_loses_reply(peer->vdev) ? VDEV_NO_REPLY : outcome;
}

enum vdev_outcome vdev_carrier_transmit(struct vdev_carrier *carrier)
{
	if (carrier->is_faulty)
		return vdev_stray_send(carrier);
	return vdev_carrier_deliver(carrier, &carrier->request);
}

enum vdev_outcome vdev_carrier_send(struct vdev_carrier *carrier)
{
	if (unlikely(carrier->qp->ledger))
		return vdev_check_send(carrier);
	return vdev_carrier_transmit(carrier);
}
