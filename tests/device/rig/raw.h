/* SPDX-License-Identifier: GPL-2.0 */
/* RoCEv2 packets, byte for byte. This shares no code with the device, so as to check it. */

#ifndef VHCA_TESTS_RAW_H
#define VHCA_TESTS_RAW_H

#include "rig.h"

enum {
	OP_SEND_FIRST,
	OP_SEND_MIDDLE,
	OP_SEND_LAST,
	OP_SEND_LAST_IMM,
	OP_SEND_ONLY,
	OP_SEND_ONLY_IMM,
	OP_WRITE_FIRST,
	OP_WRITE_MIDDLE,
	OP_WRITE_LAST,
	OP_WRITE_LAST_IMM,
	OP_WRITE_ONLY,
	OP_WRITE_ONLY_IMM,
	OP_READ,
	OP_RESPONSE_FIRST,
	OP_RESPONSE_MIDDLE,
	OP_RESPONSE_LAST,
	OP_RESPONSE_ONLY,
	OP_ACK,
	OP_ATOMIC_ACK,
	OP_COMPARE_SWAP,
	OP_FETCH_ADD,
	OP_SEND_LAST_INVALIDATE = 0x16,
	OP_SEND_ONLY_INVALIDATE,
	OP_FLUSH = 0x1c,
	OP_ATOMIC_WRITE,
	/* To be added to those, which are RC's. */
	OP_UC = 0x20,
	OP_UD = 0x60,
	/* A congestion notification, for a QP of any type. */
	OP_CNP = 0x81,
};

enum {
	AETH_ACK = 0x1f,
	AETH_RNR = 0x20,
	AETH_SEQUENCE = 0x60,
	AETH_INVALID,
	AETH_ACCESS,
	AETH_OPERATION,
};

/* The opcode decides which of these a packet has. */
struct fields {
	u8 opcode;
	bool solicited;
	bool wants_ack;
	u32 qpn;
	u32 psn;
	u32 qkey;
	u32 source_qpn;
	u8 flush;		/* the last byte of its header */
	struct vhca_sge remote;
	u64 swap_add;
	u64 compare;
	u8 syndrome;
	u32 msn;
	u64 original;
	u32 imm;		/* or the key to invalidate */
	const void *payload;
	u32 length;
};

#define RAW_UDP 8
#define RAW_BTH 12
#define RAW_ICRC 4
#define RAW_MAX_PAYLOAD (VHCA_MAX_MTU + 64)

struct raw {
	u32 ip_size;
	u32 size;
	u8 bytes[128 + RAW_MAX_PAYLOAD];
};

static inline u8 *raw_bth(struct raw *raw)
{
	return raw->bytes + raw->ip_size + RAW_UDP;
}

static inline bool gid_is_ipv4(const u8 *gid)
{
	return !gid[0] && gid[10] == 0xff;
}

/* The addresses are GIDs. */
void raw_build(struct raw *raw, const u8 *source, const u8 *destination,
	       const struct fields *fields);
/* Changes the size, and the lengths in the IP and UDP headers. */
void raw_resize(struct raw *raw, u32 size);
/* Makes the last four bytes the ICRC, if there is room for one. */
void raw_set_icrc(struct raw *raw);

#endif
