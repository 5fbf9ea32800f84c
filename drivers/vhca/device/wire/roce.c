// SPDX-License-Identifier: GPL-2.0

#include "device/transport/ip.h"
#include "roce.h"

#define OPCODE_OPERATION GENMASK(4, 0)
#define OPCODE_ROCE_CNP (IB_OPCODE_CNP | 1)

/* The three words of the base transport header. */
#define BTH0_OPCODE GENMASK(31, 24)
#define BTH0_SOLICITED BIT(23)
#define BTH0_MIGRATED BIT(22)
#define BTH0_PAD GENMASK(21, 20)
#define BTH0_VERSION GENMASK(19, 16)
#define BTH0_PKEY GENMASK(15, 0)
#define BTH1_QPN GENMASK(23, 0)
#define BTH2_ACK_REQUEST BIT(31)
#define BTH2_PSN GENMASK(23, 0)

#define PKEY_FULL_MEMBER 0x8000
#define DETH_SOURCE_QPN GENMASK(23, 0)
#define FETH_LEVEL GENMASK(5, 4)
#define FETH_PLACEMENT GENMASK(3, 0)
#define AETH_TYPE GENMASK(31, 29)
#define AETH_VALUE GENMASK(28, 24)
#define AETH_MSN GENMASK(23, 0)
/* The value of an ACK that says that we do not count credits. */
#define AETH_NO_CREDITS 0x1f

enum { AETH_ACK = 0, AETH_RNR = 1, AETH_NAK = 3 };

/* What can follow the base header, in order. */
enum vdev_roce_part {
	DETH = 1 << 0,
	FETH = 1 << 1,
	RETH = 1 << 2,
	ATOMIC_ETH = 1 << 3,
	AETH = 1 << 4,
	ATOMIC_ACK_ETH = 1 << 5,
	OPERAND = 1 << 6,	/* of an atomic write */
	IMMDT = 1 << 7,
	IETH = 1 << 8,
	PAYLOAD = 1 << 9,
};

static const u8 vdev_roce_part_sizes[] = { IB_DETH_BYTES, 4, 16, 28, 4, 8, 8, 4, 4 };

/* The flags that take part in choosing an opcode. */
#define OPCODE_FLAGS (VDEV_ONLY | VDEV_IMMEDIATE | VDEV_INVALIDATE)

/* By the low bits of the opcode. Those without parts are reserved. */
static const struct vdev_roce_operation {
	u8 kind;
	u8 flags;
	u16 parts;
} vdev_roce_operations[OPCODE_OPERATION + 1] = {
	[IB_OPCODE_SEND_FIRST] = { VDEV_SEND, VDEV_FIRST, PAYLOAD },
	[IB_OPCODE_SEND_MIDDLE] = { VDEV_SEND, 0, PAYLOAD },
	[IB_OPCODE_SEND_LAST] = { VDEV_SEND, VDEV_LAST, PAYLOAD },
	[IB_OPCODE_SEND_LAST_WITH_IMMEDIATE] = { VDEV_SEND, VDEV_LAST | VDEV_IMMEDIATE,
						 IMMDT | PAYLOAD },
	[IB_OPCODE_SEND_ONLY] = { VDEV_SEND, VDEV_ONLY, PAYLOAD },
	[IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE] = { VDEV_SEND, VDEV_ONLY | VDEV_IMMEDIATE,
						 IMMDT | PAYLOAD },
	[IB_OPCODE_RDMA_WRITE_FIRST] = { VDEV_WRITE, VDEV_FIRST, RETH | PAYLOAD },
	[IB_OPCODE_RDMA_WRITE_MIDDLE] = { VDEV_WRITE, 0, PAYLOAD },
	[IB_OPCODE_RDMA_WRITE_LAST] = { VDEV_WRITE, VDEV_LAST, PAYLOAD },
	[IB_OPCODE_RDMA_WRITE_LAST_WITH_IMMEDIATE] = { VDEV_WRITE, VDEV_LAST | VDEV_IMMEDIATE,
						       IMMDT | PAYLOAD },
	[IB_OPCODE_RDMA_WRITE_ONLY] = { VDEV_WRITE, VDEV_ONLY, RETH | PAYLOAD },
	[IB_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE] = { VDEV_WRITE, VDEV_ONLY | VDEV_IMMEDIATE,
						       RETH | IMMDT | PAYLOAD },
	[IB_OPCODE_RDMA_READ_REQUEST] = { VDEV_READ, VDEV_ONLY, RETH },
	[IB_OPCODE_RDMA_READ_RESPONSE_FIRST] = { VDEV_READ_RESPONSE, VDEV_FIRST, AETH | PAYLOAD },
	[IB_OPCODE_RDMA_READ_RESPONSE_MIDDLE] = { VDEV_READ_RESPONSE, 0, PAYLOAD },
	[IB_OPCODE_RDMA_READ_RESPONSE_LAST] = { VDEV_READ_RESPONSE, VDEV_LAST, AETH | PAYLOAD },
	[IB_OPCODE_RDMA_READ_RESPONSE_ONLY] = { VDEV_READ_RESPONSE, VDEV_ONLY, AETH | PAYLOAD },
	[IB_OPCODE_ACKNOWLEDGE] = { VDEV_ACK, VDEV_ONLY, AETH },
	[IB_OPCODE_ATOMIC_ACKNOWLEDGE] = { VDEV_ATOMIC_RESPONSE, VDEV_ONLY, AETH | ATOMIC_ACK_ETH },
	[IB_OPCODE_COMPARE_SWAP] = { VDEV_COMPARE_SWAP, VDEV_ONLY, ATOMIC_ETH },
	[IB_OPCODE_FETCH_ADD] = { VDEV_FETCH_ADD, VDEV_ONLY, ATOMIC_ETH },
	[IB_OPCODE_SEND_LAST_WITH_INVALIDATE] = { VDEV_SEND, VDEV_LAST | VDEV_INVALIDATE,
						  IETH | PAYLOAD },
	[IB_OPCODE_SEND_ONLY_WITH_INVALIDATE] = { VDEV_SEND, VDEV_ONLY | VDEV_INVALIDATE,
						  IETH | PAYLOAD },
	[IB_OPCODE_FLUSH] = { VDEV_FLUSH, VDEV_ONLY, FETH | RETH },
	[IB_OPCODE_ATOMIC_WRITE] = { VDEV_ATOMIC_WRITE, VDEV_ONLY, RETH | OPERAND },
};

static u32 vdev_roce_parts(u8 opcode)
{
	return vdev_roce_operations[opcode & OPCODE_OPERATION].parts |
	       (opcode >= IB_OPCODE_UD ? DETH : 0);
}

static u32 vdev_roce_headers_size(u32 ip_size, u32 parts)
{
	u32 size = ip_size + IB_UDP_BYTES + IB_BTH_BYTES;

	for (parts &= ~PAYLOAD; parts; parts &= parts - 1)
		size += vdev_roce_part_sizes[__ffs(parts)];
	return size;
}

/*
 * The invariant CRC of a packet of @size bytes, the ICRC's own included. It is Ethernet's CRC,
 * with ones in place of InfiniBand's local route header and of all that a router may change.
 */
static u32 vdev_roce_icrc(const u8 *bytes, u32 size, u32 ip_size)
{
	u8 masked[IB_LRH_BYTES + sizeof(struct ipv6hdr) + IB_UDP_BYTES + IB_BTH_BYTES] __aligned(8);
	u32 headers = vdev_roce_headers_size(ip_size, 0), crc;
	void *ip = masked + IB_LRH_BYTES;
	struct udphdr *udp = ip + ip_size;
	struct ipv6hdr *ip6 = ip;
	struct iphdr *ip4 = ip;

	memset(masked, 0xff, IB_LRH_BYTES);
	memcpy(ip, bytes, headers);
	if (ip_size == sizeof(*ip4)) {
		ip4->tos = 0xff;
		ip4->ttl = 0xff;
		ip4->check = CSUM_MANGLED_0;
	} else {
		ip6_flow_hdr(ip6, 0xff, htonl(IB_GRH_FLOWLABEL_MASK));
		ip6->hop_limit = 0xff;
	}
	udp->check = CSUM_MANGLED_0;
	/* The BTH's byte with the congestion marks. */
	masked[IB_LRH_BYTES + ip_size + IB_UDP_BYTES + 4] = 0xff;

	crc = crc32_le(U32_MAX, masked, IB_LRH_BYTES + headers);
	return ~crc32_le(crc, bytes + headers, size - headers - IB_ICRC_BYTES);
}

struct vdev_roce_layout vdev_roce_layout(const struct vdev_packet *packet, u32 ip_size)
{
	static const u8 transports[] = {
		[VHCA_QP_RC] = IB_OPCODE_RC,
		[VHCA_QP_UC] = IB_OPCODE_UC,
		[VHCA_QP_UD] = IB_OPCODE_UD,
	};
	const struct vdev_burst *burst = &packet->burst;
	u8 kind = burst->kind >= VDEV_NAK_RNR ? VDEV_ACK : burst->kind, number = 0;
	struct vdev_roce_layout layout = { .ip_size = ip_size };

	while (number < OPCODE_OPERATION &&
	       (vdev_roce_operations[number].kind != kind ||
		vdev_roce_operations[number].flags != (burst->flags & OPCODE_FLAGS)))
		number++;
	layout.opcode = transports[packet->type] | number;
	layout.payload_offset = vdev_roce_headers_size(ip_size, vdev_roce_parts(layout.opcode));
	layout.size = layout.payload_offset + round_up(burst->length, 4) + IB_ICRC_BYTES;
	return layout;
}

static u32 vdev_roce_syndrome(const struct vdev_burst *burst)
{
	if (burst->kind < VDEV_NAK_RNR)
		return FIELD_PREP(AETH_TYPE, AETH_ACK) | FIELD_PREP(AETH_VALUE, AETH_NO_CREDITS);
	if (burst->kind == VDEV_NAK_RNR)
		return FIELD_PREP(AETH_TYPE, AETH_RNR) | FIELD_PREP(AETH_VALUE, burst->rnr_timer);
	return FIELD_PREP(AETH_TYPE, AETH_NAK) |
	       FIELD_PREP(AETH_VALUE, burst->kind - VDEV_NAK_SEQUENCE);
}

static void vdev_roce_write_part(u8 *at, enum vdev_roce_part part, const struct vdev_packet *packet)
{
	const struct vdev_burst *burst = &packet->burst;
	bool adds = burst->kind == VDEV_FETCH_ADD;

	switch (part) {
	case DETH:
		put_unaligned_be32(packet->qkey, at);
		put_unaligned_be32(packet->source_qpn, at + 4);
		break;
	case FETH:
		put_unaligned_be32(FIELD_PREP(FETH_LEVEL, burst->flush.level) |
				   FIELD_PREP(FETH_PLACEMENT, burst->flush.placement), at);
		break;
	case RETH:
		put_unaligned_be64(burst->remote.addr, at);
		put_unaligned_be32(burst->remote.key, at + 8);
		put_unaligned_be32(burst->remote.length, at + 12);
		break;
	case ATOMIC_ETH:
		put_unaligned_be64(burst->remote.addr, at);
		put_unaligned_be32(burst->remote.key, at + 8);
		put_unaligned_be64(adds ? burst->compare_add : burst->swap, at + 12);
		put_unaligned_be64(adds ? 0 : burst->compare_add, at + 20);
		break;
	case AETH:
		put_unaligned_be32(vdev_roce_syndrome(burst) | FIELD_PREP(AETH_MSN, packet->msn),
				   at);
		break;
	case ATOMIC_ACK_ETH:
		put_unaligned_be64(burst->original, at);
		break;
	case OPERAND:
		memcpy(at, &burst->swap, sizeof(burst->swap));
		break;
	case IMMDT:
		memcpy(at, &burst->imm, sizeof(burst->imm));
		break;
	default:
		put_unaligned_be32(burst->invalidate_key, at);
	}
}

void vdev_roce_write(u8 *bytes, const struct vdev_packet *packet,
		     const struct vdev_roce_layout *layout, const struct vdev_path *path,
		     u16 source_port)
{
	const struct vdev_burst *burst = &packet->burst;
	u32 udp_length = layout->size - layout->ip_size, pad = -burst->length & 3;
	struct udphdr udp = { htons(source_port), htons(VDEV_ROCE_PORT), htons(udp_length) };
	u8 *bth = bytes + layout->ip_size + sizeof(udp), *at = bth + IB_BTH_BYTES;

	vdev_ip_write(bytes, layout->ip_size, path, udp_length);
	memcpy(bytes + layout->ip_size, &udp, sizeof(udp));
	put_unaligned_be32(FIELD_PREP(BTH0_OPCODE, layout->opcode) | BTH0_MIGRATED |
			   (burst->flags & VDEV_SOLICITED ? BTH0_SOLICITED : 0) |
			   FIELD_PREP(BTH0_PAD, pad) | IB_DEFAULT_PKEY_FULL, bth);
	put_unaligned_be32(packet->qpn, bth + 4);
	put_unaligned_be32((packet->wants_ack ? BTH2_ACK_REQUEST : 0) |
			   FIELD_PREP(BTH2_PSN, burst->psn), bth + 8);

	for (u32 parts = vdev_roce_parts(layout->opcode) & ~PAYLOAD; parts; parts &= parts - 1) {
		vdev_roce_write_part(at, parts & -parts, packet);
		at += vdev_roce_part_sizes[__ffs(parts)];
	}
	memset(at + burst->length, 0, pad);
	put_unaligned_le32(vdev_roce_icrc(bytes, layout->size, layout->ip_size),
			   at + burst->length + pad);
}

static bool vdev_roce_read_syndrome(struct vdev_burst *burst, u32 aeth)
{
	u8 type = FIELD_GET(AETH_TYPE, aeth), value = FIELD_GET(AETH_VALUE, aeth);

	if (type == AETH_ACK)
		return true;
	if (burst->kind != VDEV_ACK)
		return false;

	if (type == AETH_RNR) {
		burst->kind = VDEV_NAK_RNR;
		burst->rnr_timer = value;
		return true;
	}
	burst->kind = VDEV_NAK_SEQUENCE + value;
	return type == AETH_NAK && value <= VDEV_NAK_OPERATION - VDEV_NAK_SEQUENCE;
}

/* Fails at a value that the protocol reserves. */
static bool vdev_roce_read_part(struct vdev_packet *packet, enum vdev_roce_part part, const u8 *at)
{
	struct vdev_burst *burst = &packet->burst;
	u32 first_word = get_unaligned_be32(at);

	switch (part) {
	case DETH:
		packet->qkey = first_word;
		packet->source_qpn = FIELD_GET(DETH_SOURCE_QPN, get_unaligned_be32(at + 4));
		break;
	case FETH:
		burst->flush.level = FIELD_GET(FETH_LEVEL, first_word);
		burst->flush.placement = FIELD_GET(FETH_PLACEMENT, first_word);
		break;
	case RETH:
		burst->remote = (struct vhca_sge) { get_unaligned_be64(at),
						    get_unaligned_be32(at + 12),
						    get_unaligned_be32(at + 8) };
		break;
	case ATOMIC_ETH:
		burst->remote = (struct vhca_sge) { get_unaligned_be64(at), sizeof(u64),
						    get_unaligned_be32(at + 8) };
		burst->swap = get_unaligned_be64(at + 12);
		burst->compare_add = burst->kind == VDEV_FETCH_ADD ? burst->swap :
								     get_unaligned_be64(at + 20);
		break;
	case AETH:
		packet->msn = FIELD_GET(AETH_MSN, first_word);
		return vdev_roce_read_syndrome(burst, first_word);
	case ATOMIC_ACK_ETH:
		burst->original = get_unaligned_be64(at);
		burst->payload.bytes = &burst->original;
		burst->length = sizeof(burst->original);
		break;
	case OPERAND:
		memcpy(&burst->swap, at, sizeof(burst->swap));
		break;
	case IMMDT:
		memcpy(&burst->imm, at, sizeof(burst->imm));
		break;
	default:
		burst->invalidate_key = first_word;
	}
	return true;
}

/* Sets the QP type. Fails if that transport does not have the operation. */
static bool vdev_roce_read_transport(struct vdev_packet *packet, u8 opcode)
{
	switch (opcode & ~OPCODE_OPERATION) {
	case IB_OPCODE_RC:
		packet->type = VHCA_QP_RC;
		return true;
	case IB_OPCODE_UC:
		packet->type = VHCA_QP_UC;
		return opcode <= IB_OPCODE_UC + IB_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE;
	case IB_OPCODE_UD:
		packet->type = VHCA_QP_UD;
		return opcode == IB_OPCODE_UD + IB_OPCODE_SEND_ONLY ||
		       opcode == IB_OPCODE_UD + IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE;
	default:
		return false;
	}
}

/* Reads the @size bytes between the base header and the ICRC. */
static enum vhca_counter vdev_roce_read_parts(struct vdev_packet *packet, u32 bth0, const u8 *at,
					      u32 size)
{
	u32 parts = vdev_roce_parts(FIELD_GET(BTH0_OPCODE, bth0));
	u32 headers = vdev_roce_headers_size(0, parts) - vdev_roce_headers_size(0, 0);
	u32 framing = headers + FIELD_GET(BTH0_PAD, bth0);
	struct vdev_burst *burst = &packet->burst;

	if (size < framing || size - framing > (parts & PAYLOAD ? VHCA_MAX_MTU : 0))
		return VHCA_COUNT_BAD_LENGTH;
	burst->length = size - framing;
	burst->payload.bytes = (void *)(at + headers);

	for (parts &= ~PAYLOAD; parts; parts &= parts - 1) {
		if (!vdev_roce_read_part(packet, parts & -parts, at))
			return VHCA_COUNT_BAD_OPCODE;
		at += vdev_roce_part_sizes[__ffs(parts)];
	}
	if (burst->kind == VDEV_ATOMIC_WRITE && burst->remote.length != sizeof(u64))
		return VHCA_COUNT_BAD_LENGTH;
	return VHCA_COUNT_PACKETS_RECEIVED;
}

enum vhca_counter vdev_roce_read(struct vdev_packet *packet, const u8 *bytes, u32 size, u32 ip_size)
{
	u32 base = vdev_roce_headers_size(ip_size, 0), bth0, bth2;
	const struct vdev_roce_operation *operation;
	struct vdev_burst *burst = &packet->burst;
	const u8 *bth;
	u8 opcode;

	if (size < base + IB_ICRC_BYTES || size % 4 ||
	    get_unaligned_be16(bytes + ip_size + offsetof(struct udphdr, len)) != size - ip_size)
		return VHCA_COUNT_BAD_LENGTH;
	if (get_unaligned_le32(bytes + size - IB_ICRC_BYTES) !=
	    vdev_roce_icrc(bytes, size, ip_size))
		return VHCA_COUNT_BAD_ICRC;

	bth = bytes + base - IB_BTH_BYTES;
	bth0 = get_unaligned_be32(bth);
	bth2 = get_unaligned_be32(bth + 8);
	opcode = FIELD_GET(BTH0_OPCODE, bth0);
	if (FIELD_GET(BTH0_VERSION, bth0))
		return VHCA_COUNT_BAD_OPCODE;
	if (!vdev_roce_read_transport(packet, opcode))
		return opcode == OPCODE_ROCE_CNP ? VHCA_COUNT_CNPS : VHCA_COUNT_BAD_OPCODE;
	if ((FIELD_GET(BTH0_PKEY, bth0) | PKEY_FULL_MEMBER) != IB_DEFAULT_PKEY_FULL)
		return VHCA_COUNT_BAD_PKEY;

	operation = &vdev_roce_operations[opcode & OPCODE_OPERATION];
	packet->qpn = FIELD_GET(BTH1_QPN, get_unaligned_be32(bth + 4));
	packet->wants_ack = bth2 & BTH2_ACK_REQUEST;
	burst->psn = FIELD_GET(BTH2_PSN, bth2);
	burst->kind = operation->parts ? operation->kind : VDEV_RESERVED;
	burst->flags = operation->flags | (bth0 & BTH0_SOLICITED ? VDEV_SOLICITED : 0);
	if (!operation->parts)
		return VHCA_COUNT_PACKETS_RECEIVED;
	return vdev_roce_read_parts(packet, bth0, bytes + base, size - base - IB_ICRC_BYTES);
}
