// SPDX-License-Identifier: GPL-2.0

#include <vhca/address.h>

#include "carrier.h"
#include "datagram.h"
#include "qp.h"

#define IPV4_HEADER_SIZE 20
#define IPV4_DONT_FRAGMENT 0x4000
#define IPV4_IN_GID 12
#define PROTOCOL_UDP 17
#define FLOW_LABEL_MASK 0xfffff
/* The UDP, base transport and datagram headers, and the invariant CRC. */
#define FRAMING_SIZE (8 + 12 + 8 + 4)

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

static bool is_ipv4(const u8 *gid)
{
	static const u8 prefix[IPV4_IN_GID] = { [10] = 0xff, [11] = 0xff };

	return !memcmp(gid, prefix, sizeof(prefix));
}

static void put16(u8 *bytes, u32 value)
{
	bytes[0] = value >> 8;
	bytes[1] = value;
}

static void write_ipv4(u8 *header, const u8 *sgid, const struct vhca_address *address, u32 length)
{
	u32 sum = 0;

	header[0] = 4 << 4 | IPV4_HEADER_SIZE / 4;
	header[1] = address->traffic_class;
	put16(header + 2, IPV4_HEADER_SIZE + length);
	put16(header + 6, IPV4_DONT_FRAGMENT);
	header[8] = address->hop_limit;
	header[9] = PROTOCOL_UDP;
	memcpy(header + 12, sgid + IPV4_IN_GID, 4);
	memcpy(header + 16, address->dgid + IPV4_IN_GID, 4);

	for (u32 i = 0; i < IPV4_HEADER_SIZE; i += 2)
		sum += header[i] << 8 | header[i + 1];
	sum = (sum & 0xffff) + (sum >> 16);
	put16(header + 10, ~(sum + (sum >> 16)));
}

static void write_ipv6(u8 *header, const u8 *sgid, const struct vhca_address *address, u32 length)
{
	u32 word = 6U << 28 | address->traffic_class << 20 |
		   (address->flow_label & FLOW_LABEL_MASK);

	put16(header, word >> 16);
	put16(header + 2, word);
	put16(header + 4, length);
	header[6] = PROTOCOL_UDP;
	header[7] = address->hop_limit;
	memcpy(header + 8, sgid, sizeof(address->dgid));
	memcpy(header + 24, address->dgid, sizeof(address->dgid));
}

/* The IP header that the packet would have on a wire. The envelope starts out zeroed. */
static void write_header(const struct vdev_packet *packet, const u8 *sgid,
			 const struct vhca_address *address)
{
	u32 length = FRAMING_SIZE + (packet->flags & VDEV_IMMEDIATE ? sizeof(packet->imm) : 0) +
		     round_up(packet->length, 4);
	struct vdev_envelope *envelope = packet->envelope;

	if (is_ipv4(sgid) && is_ipv4(address->dgid)) {
		envelope->network = VHCA_CQE_IPV4;
		write_ipv4(envelope->header + sizeof(envelope->header) - IPV4_HEADER_SIZE, sgid,
			   address, length);
	} else {
		envelope->network = VHCA_CQE_IPV6;
		write_ipv6(envelope->header, sgid, address, length);
	}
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

	memcpy(envelope.destination.raw, address.dgid, sizeof(address.dgid));
	envelope.destination.network = source->network;
	envelope.destination_qpn = control->destination.qpn & VHCA_MAX_QPN;
	envelope.qkey = control->destination.qkey & VHCA_OWN_QKEY ? qp->attr.qkey :
								    control->destination.qkey;
	carrier->request.envelope = &envelope;
	write_header(&carrier->request, source->raw, &address);
	outcome = vdev_carrier_send(carrier);
	carrier->request.envelope = NULL;
	return outcome;
}
