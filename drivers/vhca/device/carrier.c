// SPDX-License-Identifier: GPL-2.0

#include "carrier.h"
#include "qp.h"

static struct vdev_qp *get_peer(struct vdev_qp *qp)
{
	struct vdev_qp *peer = NULL;
	struct vdev_port *port;

	rcu_read_lock();
	port = vdev_port_route(&qp->vdev->port, &qp->attr, &qp->sq.route);
	if (port)
		peer = vdev_table_get(&container_of(port, struct vdev, port)->qps,
				      qp->attr.dest_qpn);
	rcu_read_unlock();
	return peer;
}

static bool lose_reply(struct vdev *vdev)
{
	return unlikely(vdev_setting(vdev, VHCA_SET_LOSE_ACKS)) &&
	       atomic_dec_if_positive(&vdev->settings[VHCA_SET_LOSE_ACKS]) >= 0;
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

enum vdev_outcome vdev_carrier_send(struct vdev_carrier *carrier,
				    const struct vdev_packet *request, struct vdev_packet *reply)
{
	struct vdev_qp *peer = carrier->peer ?: get_peer(carrier->qp);
	enum vdev_outcome outcome = VDEV_NO_REPLY;

	if (!peer)
		return VDEV_NO_REPLY;
	carrier->peer = peer;

	spin_lock(&peer->rq.lock);
	if (is_connected_to(peer, carrier->qp))
		outcome = vdev_responder_receive(peer, request, reply);
	spin_unlock(&peer->rq.lock);
	return outcome == VDEV_REPLIED && lose_reply(peer->vdev) ? VDEV_NO_REPLY : outcome;
}

void vdev_carrier_close(struct vdev_carrier *carrier)
{
	if (carrier->peer)
		vdev_object_put(&carrier->peer->object);
}
