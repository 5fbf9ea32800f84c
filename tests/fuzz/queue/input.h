/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Commands, WQEs, indices and doorbells. Each step builds a valid one from a few choices, and may
 * then give it a flaw: random bytes would fail the device's first validation.
 */

#ifndef VHCA_FUZZ_QUEUE_INPUT_H
#define VHCA_FUZZ_QUEUE_INPUT_H

#include "fuzz/target.h"

/* Of the two QPs that an input starts with, which are connected and share a CQ. */
struct setup {
	u8 type;
	u8 flags;
	u8 mtu_shift;
	u8 fewer_retries;
	u8 is_checked;
	u8 unused[11];
};

enum action {
	ACT_COMMAND,
	ACT_SEND,	/* on the QP that @object picks */
	ACT_RECEIVE,
	ACT_INDEX,	/* the flaw goes into a ring's header */
	ACT_DOORBELL,
	ACT_TIMER,
	ACT_POLL,
	ACTIONS
};

enum step_flags {
	STEP_FLAWED = 1 << 0,
	STEP_IN_BURST = 1 << 1,		/* no doorbell or work before the next step */
	STEP_REWRITES = 1 << 2,		/* the WQE that was posted last */
	STEP_NO_MEMORY = 1 << 3,	/* the first or the second allocation fails */
	STEP_LONG = 1 << 4,		/* @length counts in threes, and is not cut */
};

/* Also the index of each key. Those from KEY_FAST on have no memory at first. */
enum key {
	KEY_OPEN,
	KEY_READ_ONLY,
	KEY_FOREIGN,
	KEY_FAST,
	KEY_MW_1,
	KEY_MW_2,
	KEY_SPARE,
	KEYS
};

struct step {
	u8 action;
	u8 flags;
	u8 opcode;
	u8 object;
	u8 choice[3];
	u8 flaw_at;
	u16 length;
	u8 flaw_size;	/* its logarithm, and then how far @flaw is shifted */
	u8 offset;
	s32 flaw;
};

static_assert(sizeof(struct setup) == STEP_BYTES && sizeof(struct step) == STEP_BYTES, "");

#define FIRST_QPN 2
#define SPARES 3
#define OPEN_BYTES (200 * KIB)
#define IOVA 0x70000000

/* All memory outlives an input, and is cleared for the next. The device does not. */
struct fixture {
	struct adapter *adapter;
	struct ring sq[2], rq[2], cq;
	struct ring spares[SPARES];	/* a page each, for whatever a command makes */
	struct vhca_page_list open;
	/* What the last input did with success: a bit for each opcode, of commands and of CQEs. */
	u64 commands;
	u32 completions;
};

extern struct fixture fixture;

static inline u32 key_of(u32 choice)
{
	return (choice % KEYS + 1) << VHCA_KEY_INDEX_SHIFT;
}

/* build.c */
void add_flaw(void *thing, u32 size, const struct step *step);
struct vhca_qp_attr build_path(u32 qpn, enum vhca_qp_state state);
struct vhca_command build_command(const struct step *step);
struct send_wqe build_send(const struct step *step, bool is_datagram);
struct recv_wqe build_receive(const struct step *step);

#endif
