// SPDX-License-Identifier: GPL-2.0

#include <vhca/address.h>

#include "carrier.h"
#include "datagram.h"
#include "qp.h"
#include "wire/roce.h"

#define FRAMING_SIZE (VDEV_UDP_SIZE + VDEV_BTH_SIZE + VDEV_DETH_SIZE + VDEV_ICRC_SIZE)

enum vhca_status vdev_datagram_set_addresses(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_pages pages = {};
	enum vhca_status status;

	if (vdev->qps.count)
		return VHCA_IN_USE;

	if (cmd->addresses.count) {
		status = vdev_pages_import(&pages, vdev->host, &cmd->addresses, 0,
					   VHCA_ADDRESSES * sizeof(struct vhca_address));
		if (status)
			return status;
	}
	vdev_pages_free(&vdev->addresses);
	vdev->addresses = pages;
	return VHCA_OK;
}

static bool read_address(struct vdev_qp *qp, u32 index, struct vhca_address *address)
{
	const struct vdev_pages *table = &qp->vdev->addresses;
	const struct vhca_address *entry;
	u32 version;

	if (!table->page || index >= VHCA_ADDRESSES)
		return false;
	entry = vdev_pages_at(table, array_index_nospec(index, VHCA_ADDRESSES) * sizeof(*entry));

	/* Pairs with the driver's release, which follows the fields. */
	version = smp_load_acquire(&entry->version);
	*address = *entry;
	/* The copy is whole if the entry has not been withdrawn by its end. */
	smp_rmb();
	return version % 2 && READ_ONCE(entry->version) == version && address->pdn == qp->pdn;
}

/* The IP header that the packet would have on a wire. The envelope starts out zeroed. */
static void write_header(const struct vdev_packet *packet)
{
	u32 length = FRAMING_SIZE + (packet->flags & VDEV_IMMEDIATE ? sizeof(packet->imm) : 0) +
		     round_up(packet->length, 4);
	struct vdev_envelope *envelope = packet->envelope;
	u32 size = vdev_ip_size(&envelope->path);

	envelope->network = size == VDEV_IPV4_SIZE ? VHCA_CQE_IPV4 : VHCA_CQE_IPV6;
	vdev_ip_write(envelope->header + sizeof(envelope->header) - size, size, &envelope->path,
		      length);
}

enum vdev_outcome vdev_datagram_send(struct vdev_carrier *carrier)
{
	struct vdev_qp *qp = carrier->qp;
	const struct vhca_wqe_control *control = &qp->sq.wqe.control;
	struct vdev_envelope envelope = { .source_qpn = qp->object.name };
	const struct vhca_gid *source;
	struct vhca_address address;
	enum vdev_outcome outcome;

	if (!read_address(qp, control->datagram.address, &address))
		return VDEV_BAD_ADDRESS;
	source = vdev_port_gid(&qp->vdev->port, address.sgid_index);
	if (!source) {
		vdev_count(qp->vdev, VHCA_COUNT_DROPPED_NO_PEER);
		return VDEV_NO_REPLY;
	}

	envelope.path.source = *source;
	memcpy(envelope.path.destination, address.dgid, sizeof(address.dgid));
	envelope.path.flow_label = address.flow_label;
	envelope.path.hop_limit = address.hop_limit;
	envelope.path.traffic_class = address.traffic_class;
	envelope.destination_qpn = control->destination.qpn & VHCA_MAX_QPN;
	envelope.qkey = control->destination.qkey & VHCA_OWN_QKEY ? qp->attr.qkey :
								    control->destination.qkey;
	carrier->request.envelope = &envelope;
	write_header(&carrier->request);
	outcome = vdev_carrier_send(carrier);
	carrier->request.envelope = NULL;
	return outcome;
}
