/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Any bytes will do: a value that chooses from a list is taken modulo its length.
 * target_run() returns how many messages were carried out.
 */

#ifndef VHCA_FUZZ_PACKET_INPUT_H
#define VHCA_FUZZ_PACKET_INPUT_H

#include "device/rig/peer.h"
#include "fuzz/target.h"

enum qp_choice {
	QP_RC,
	QP_RC_SRQ,
	QP_UC,
	QP_UC_SRQ,
	QP_UD,
	QP_GSI,
	QP_CHOICES
};

struct setup {
	u8 qp;
	u8 ipv4;
	u8 mtu_shift;
	u8 before_wrap;		/* the first PSN, counted back from 0 */
	u8 denied;		/* the QP's access flags, inverted */
	u8 fewer_reads;		/* than VHCA_MAX_RD_ATOMIC */
	u8 fewer_retries;	/* than 7, for timeouts and for RNR NAKs */
	u8 only_receives;	/* in RTR */
	u8 unused[8];
};

enum action {
	ACT_PACKET,		/* with valid lengths and ICRC */
	ACT_DAMAGED_PACKET,
	ACT_POST_SEND,		/* of @length bytes; @opcode is a WQE's */
	ACT_POST_RECV,		/* of @length bytes */
	ACT_TIMER,
	ACT_FAULT,		/* @opcode says which */
	ACTIONS
};

enum fault {
	FAULT_CONGESTION,	/* at @length packets */
	FAULT_NO_MEMORY,
	FAULT_LOST_REPLY,
	FAULT_LINK,		/* down if @length is odd */
	FAULT_DRAIN,
	FAULT_ERROR,
	FAULT_DESTROY_MW,	/* KEY_MW */
	FAULTS
};

enum key {
	KEY_OPEN,
	KEY_MW,			/* onto the same memory */
	KEY_READ_ONLY,
	KEY_LOCAL_ONLY,
	KEY_FOREIGN,		/* of another PD */
	KEY_DESTROYED,
	KEYS
};

enum step_flags {
	STEP_IN_BURST = 1 << 0,	/* no work runs before the next step */
	STEP_WANTS_ACK = 1 << 1,
	STEP_SOLICITED = 1 << 2,
	STEP_MULTICAST = 1 << 3,
	STEP_FROM_END = 1 << 4,	/* @offset counts back from the end of the MR */
	/* These three are for a damaged packet. */
	STEP_CUT = 1 << 5,
	STEP_WIDE = 1 << 6,	/* eight bytes are damaged */
	STEP_STALE_ICRC = 1 << 7,
};

/* Long messages are slow, so a length is cut to a few packets unless its high byte is this. */
#define LONG_MARK 0xa500
#define LONG_UNIT 300

struct step {
	u8 action;
	u8 opcode;
	u8 flags;
	int8_t psn;		/* from the one that the device expects */
	u16 length;
	u16 claimed;		/* the length in a RETH */
	int16_t offset;
	u8 key;
	u8 syndrome;		/* or the flush header */
	u8 damage_at;
	u8 damage;
	u8 cut_to;
	u8 unused;
};

static_assert(sizeof(struct setup) == STEP_BYTES && sizeof(struct step) == STEP_BYTES, "");

#endif
