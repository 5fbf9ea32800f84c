// SPDX-License-Identifier: GPL-2.0

#include "device/bytes.h"
#include "roce.h"

#define OPERATION_MASK 0x1f
#define LAST_UC_OPERATION 0x0b
#define CLASS_RC 0x00
#define CLASS_UC 0x20
#define CLASS_UD 0x60
#define OPCODE_CNP 0x81

#define BTH_SOLICITED 0x80
#define BTH_MIGRATED 0x40
#define BTH_PAD_SHIFT 4
#define BTH_VERSION_MASK 0x0f
#define BTH_WANTS_ACK 0x80
#define FULL_MEMBER 0x8000
#define DEFAULT_PKEY 0xffff

/* An ACK that grants no credits, which says that we do not count them. */
#define SYNDROME_ACK 0x1f
#define SYNDROME_RNR 0x20
#define SYNDROME_NAK 0x60
#define SYNDROME_VALUE_MASK 0x1f

/* In the order in which they follow the base header. */
enum part {
	DETH = 1 << 0,
	FETH = 1 << 1,
	RETH = 1 << 2,
	ATOMIC_ETH = 1 << 3,
	AETH = 1 << 4,
	ORIGINAL = 1 << 5,	/* of an atomic's response */
	OPERAND = 1 << 6,	/* of an atomic write */
	IMMEDIATE = 1 << 7,
	IETH = 1 << 8,
	PAYLOAD = 1 << 9,
};

static const u8 part_sizes[] = { VDEV_DETH_SIZE, 4, 16, 28, 4, 8, 8, 4, 4 };

#define ONLY (VDEV_FIRST | VDEV_LAST)
#define SHAPE (ONLY | VDEV_IMMEDIATE | VDEV_INVALIDATE)

/* By the low bits of the opcode. Those without parts are reserved. */
static const struct operation {
	u8 kind;
	u8 flags;
	u16 parts;
} operations[OPERATION_MASK + 1] = {
	[0x00] = { VDEV_SEND, VDEV_FIRST, PAYLOAD },
	[0x01] = { VDEV_SEND, 0, PAYLOAD },
	[0x02] = { VDEV_SEND, VDEV_LAST, PAYLOAD },
	[0x03] = { VDEV_SEND, VDEV_LAST | VDEV_IMMEDIATE, IMMEDIATE | PAYLOAD },
	[0x04] = { VDEV_SEND, ONLY, PAYLOAD },
	[0x05] = { VDEV_SEND, ONLY | VDEV_IMMEDIATE, IMMEDIATE | PAYLOAD },
	[0x06] = { VDEV_WRITE, VDEV_FIRST, RETH | PAYLOAD },
	[0x07] = { VDEV_WRITE, 0, PAYLOAD },
	[0x08] = { VDEV_WRITE, VDEV_LAST, PAYLOAD },
	[0x09] = { VDEV_WRITE, VDEV_LAST | VDEV_IMMEDIATE, IMMEDIATE | PAYLOAD },
	[0x0a] = { VDEV_WRITE, ONLY, RETH | PAYLOAD },
	[0x0b] = { VDEV_WRITE, ONLY | VDEV_IMMEDIATE, RETH | IMMEDIATE | PAYLOAD },
	[0x0c] = { VDEV_READ, ONLY, RETH },
	[0x0d] = { VDEV_READ_RESPONSE, VDEV_FIRST, AETH | PAYLOAD },
	[0x0e] = { VDEV_READ_RESPONSE, 0, PAYLOAD },
	[0x0f] = { VDEV_READ_RESPONSE, VDEV_LAST, AETH | PAYLOAD },
	[0x10] = { VDEV_READ_RESPONSE, ONLY, AETH | PAYLOAD },
	[0x11] = { VDEV_ACK, ONLY, AETH },
	[0x12] = { VDEV_ATOMIC_RESPONSE, ONLY, AETH | ORIGINAL },
	[0x13] = { VDEV_COMPARE_SWAP, ONLY, ATOMIC_ETH },
	[0x14] = { VDEV_FETCH_ADD, ONLY, ATOMIC_ETH },
	[0x16] = { VDEV_SEND, VDEV_LAST | VDEV_INVALIDATE, IETH | PAYLOAD },
	[0x17] = { VDEV_SEND, ONLY | VDEV_INVALIDATE, IETH | PAYLOAD },
	[0x1c] = { VDEV_FLUSH, ONLY, FETH | RETH },
	[0x1d] = { VDEV_ATOMIC_WRITE, ONLY, RETH | OPERAND },
};

static u32 parts_of(u8 opcode)
{
	return operations[opcode & OPERATION_MASK].parts | (opcode >= CLASS_UD ? DETH : 0);
}

static u32 headers_size(u32 ip_size, u32 parts)
{
	u32 size = ip_size + VDEV_UDP_SIZE + VDEV_BTH_SIZE;

	for (parts &= ~PAYLOAD; parts; parts &= parts - 1)
		size += part_sizes[__builtin_ctz(parts)];
	return size;
}

struct vdev_layout vdev_frame_layout(const struct vdev_frame *frame, u32 ip_size)
{
	static const u8 classes[] = {
		[VHCA_QP_RC] = CLASS_RC, [VHCA_QP_UC] = CLASS_UC, [VHCA_QP_UD] = CLASS_UD,
	};
	const struct vdev_packet *packet = &frame->packet;
	u8 kind = packet->kind >= VDEV_NAK_RNR ? VDEV_ACK : packet->kind, number = 0;
	struct vdev_layout layout = { .ip_size = ip_size };

	while (number < OPERATION_MASK && (operations[number].kind != kind ||
					   operations[number].flags != (packet->flags & SHAPE)))
		number++;
	layout.opcode = classes[frame->type] | number;
	layout.payload_at = headers_size(ip_size, parts_of(layout.opcode));
	layout.size = layout.payload_at + round_up(packet->length, 4) + VDEV_ICRC_SIZE;
	return layout;
}

static u8 syndrome_of(const struct vdev_packet *packet)
{
	if (packet->kind == VDEV_NAK_RNR)
		return SYNDROME_RNR | packet->rnr_timer;
	return packet->kind < VDEV_NAK_RNR ? SYNDROME_ACK :
					     SYNDROME_NAK | (packet->kind - VDEV_NAK_SEQUENCE);
}

static void write_part(u8 *at, enum part part, const struct vdev_frame *frame)
{
	const struct vdev_packet *packet = &frame->packet;
	bool adds = packet->kind == VDEV_FETCH_ADD;

	switch (part) {
	case DETH:
		vdev_put(at, 4, frame->qkey);
		vdev_put(at + 4, 4, frame->source_qpn);
		break;
	case FETH:
		vdev_put(at, 4, (packet->flush.level & 3) << 4 | (packet->flush.placement & 0xf));
		break;
	case RETH:
		vdev_put(at, 8, packet->remote.addr);
		vdev_put(at + 8, 4, packet->remote.key);
		vdev_put(at + 12, 4,
			 packet->kind == VDEV_ATOMIC_WRITE ? sizeof(u64) : packet->remote.length);
		break;
	case ATOMIC_ETH:
		vdev_put(at, 8, packet->remote.addr);
		vdev_put(at + 8, 4, packet->remote.key);
		vdev_put(at + 12, 8, adds ? packet->compare_add : packet->swap);
		vdev_put(at + 20, 8, adds ? 0 : packet->compare_add);
		break;
	case AETH:
		at[0] = syndrome_of(packet);
		vdev_put(at + 1, 3, frame->msn);
		break;
	case ORIGINAL:
		vdev_put(at, 8, packet->original);
		break;
	case OPERAND:
		memcpy(at, &packet->swap, 8);
		break;
	case IMMEDIATE:
		memcpy(at, &packet->imm, 4);
		break;
	default:
		vdev_put(at, 4, packet->invalidate_key);
	}
}

void vdev_frame_write(u8 *bytes, const struct vdev_frame *frame, const struct vdev_layout *layout,
		      const struct vdev_path *path, u16 source_port)
{
	const struct vdev_packet *packet = &frame->packet;
	u8 *udp = bytes + layout->ip_size, *bth = udp + VDEV_UDP_SIZE, *at = bth + VDEV_BTH_SIZE;
	u32 udp_length = layout->size - layout->ip_size, pad = -packet->length & 3;

	vdev_ip_write(bytes, layout->ip_size, path, udp_length);
	vdev_put(udp, 2, source_port);
	vdev_put(udp + 2, 2, VDEV_ROCE_PORT);
	vdev_put(udp + 4, 2, udp_length);
	vdev_put(udp + 6, 2, 0);

	bth[0] = layout->opcode;
	bth[1] = (packet->flags & VDEV_SOLICITED ? BTH_SOLICITED : 0) | BTH_MIGRATED |
		 pad << BTH_PAD_SHIFT;
	vdev_put(bth + 2, 2, DEFAULT_PKEY);
	vdev_put(bth + 4, 4, frame->qpn);
	bth[8] = frame->wants_ack ? BTH_WANTS_ACK : 0;
	vdev_put(bth + 9, 3, packet->psn);

	for (u32 parts = parts_of(layout->opcode) & ~PAYLOAD; parts; parts &= parts - 1) {
		write_part(at, parts & -parts, frame);
		at += part_sizes[__builtin_ctz(parts)];
	}
	memset(at + packet->length, 0, pad);
	vdev_icrc(at + packet->length + pad, bytes, layout->size, layout->ip_size);
}

static bool read_syndrome(struct vdev_packet *packet, u8 syndrome)
{
	u8 value = syndrome & SYNDROME_VALUE_MASK;

	if (syndrome == value)
		return true;
	if (packet->kind != VDEV_ACK)
		return false;

	if (syndrome - value == SYNDROME_RNR) {
		packet->kind = VDEV_NAK_RNR;
		packet->rnr_timer = value;
		return true;
	}
	packet->kind = VDEV_NAK_SEQUENCE + value;
	return syndrome - value == SYNDROME_NAK && value <= VDEV_NAK_OPERATION - VDEV_NAK_SEQUENCE;
}

/* Fails at a value that the protocol reserves. */
static bool read_part(struct vdev_frame *frame, enum part part, const u8 *at)
{
	struct vdev_packet *packet = &frame->packet;

	switch (part) {
	case DETH:
		frame->qkey = vdev_get(at, 4);
		frame->source_qpn = vdev_get(at + 5, 3);
		break;
	case FETH:
		packet->flush.level = at[3] >> 4 & 3;
		packet->flush.placement = at[3] & 0xf;
		break;
	case RETH:
		packet->remote.addr = vdev_get(at, 8);
		packet->remote.key = vdev_get(at + 8, 4);
		packet->remote.length = vdev_get(at + 12, 4);
		break;
	case ATOMIC_ETH:
		packet->remote.addr = vdev_get(at, 8);
		packet->remote.key = vdev_get(at + 8, 4);
		packet->swap = vdev_get(at + 12, 8);
		packet->compare_add = packet->kind == VDEV_FETCH_ADD ? packet->swap :
								       vdev_get(at + 20, 8);
		break;
	case AETH:
		frame->msn = vdev_get(at + 1, 3);
		return read_syndrome(packet, at[0]);
	case ORIGINAL:
		packet->original = vdev_get(at, 8);
		packet->payload.bytes = &packet->original;
		packet->length = sizeof(packet->original);
		break;
	case OPERAND:
		memcpy(&packet->swap, at, 8);
		break;
	case IMMEDIATE:
		memcpy(&packet->imm, at, 4);
		break;
	default:
		packet->invalidate_key = vdev_get(at, 4);
	}
	return true;
}

static bool read_class(struct vdev_frame *frame, u8 opcode)
{
	const struct operation *operation = &operations[opcode & OPERATION_MASK];

	switch (opcode & ~OPERATION_MASK) {
	case CLASS_RC:
		frame->type = VHCA_QP_RC;
		return true;
	case CLASS_UC:
		frame->type = VHCA_QP_UC;
		return (opcode & OPERATION_MASK) <= LAST_UC_OPERATION;
	case CLASS_UD:
		frame->type = VHCA_QP_UD;
		return operation->kind == VDEV_SEND && (operation->flags & ~VDEV_IMMEDIATE) == ONLY;
	default:
		return false;
	}
}

/* Of a packet whose base header is known to be good. */
static enum vhca_counter read_rest(struct vdev_frame *frame, const u8 *bytes, u32 size, u32 ip_size)
{
	const u8 *bth = bytes + ip_size + VDEV_UDP_SIZE, *at = bth + VDEV_BTH_SIZE;
	u32 parts = parts_of(bth[0]), pad = bth[1] >> BTH_PAD_SHIFT & 3;
	u32 headers = headers_size(ip_size, parts), framing = headers + pad + VDEV_ICRC_SIZE;
	struct vdev_packet *packet = &frame->packet;

	if (size < framing || size - framing > (parts & PAYLOAD ? VHCA_MAX_MTU : 0))
		return VHCA_COUNT_BAD_LENGTH;
	packet->length = size - framing;
	packet->payload.bytes = (void *)(bytes + headers);

	for (parts &= ~PAYLOAD; parts; parts &= parts - 1) {
		if (!read_part(frame, parts & -parts, at))
			return VHCA_COUNT_BAD_OPCODE;
		at += part_sizes[__builtin_ctz(parts)];
	}
	if (packet->kind == VDEV_ATOMIC_WRITE && packet->remote.length != sizeof(u64))
		return VHCA_COUNT_BAD_LENGTH;
	return VHCA_COUNT_PACKETS_RECEIVED;
}

enum vhca_counter vdev_frame_read(struct vdev_frame *frame, const u8 *bytes, u32 size, u32 ip_size)
{
	struct vdev_packet *packet = &frame->packet;
	const struct operation *operation;
	u8 icrc[VDEV_ICRC_SIZE];
	const u8 *bth;

	if (size < headers_size(ip_size, 0) + VDEV_ICRC_SIZE || size % 4 ||
	    vdev_get(bytes + ip_size + 4, 2) != size - ip_size)
		return VHCA_COUNT_BAD_LENGTH;
	vdev_icrc(icrc, bytes, size, ip_size);
	if (memcmp(icrc, bytes + size - sizeof(icrc), sizeof(icrc)))
		return VHCA_COUNT_BAD_ICRC;

	bth = bytes + ip_size + VDEV_UDP_SIZE;
	if (bth[1] & BTH_VERSION_MASK)
		return VHCA_COUNT_BAD_OPCODE;
	if (!read_class(frame, bth[0]))
		return bth[0] == OPCODE_CNP ? VHCA_COUNT_CNPS : VHCA_COUNT_BAD_OPCODE;
	if ((vdev_get(bth + 2, 2) | FULL_MEMBER) != DEFAULT_PKEY)
		return VHCA_COUNT_BAD_PKEY;

	operation = &operations[bth[0] & OPERATION_MASK];
	frame->qpn = vdev_get(bth + 5, 3);
	frame->wants_ack = bth[8] & BTH_WANTS_ACK;
	packet->psn = vdev_get(bth + 9, 3);
	packet->kind = operation->parts ? operation->kind : VDEV_RESERVED;
	packet->flags = operation->flags | (bth[1] & BTH_SOLICITED ? VDEV_SOLICITED : 0);
	return operation->parts ? read_rest(frame, bytes, size, ip_size) :
				  VHCA_COUNT_PACKETS_RECEIVED;
}
