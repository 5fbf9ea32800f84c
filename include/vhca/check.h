/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Checking.
 *
 * Between VHCA_CMD_START_CHECK and VHCA_CMD_STOP_CHECK the device chooses rare but legal orderings
 * for all QPs but the GSI, and keeps a table of their mistakes. The table can be read until the
 * next start. A device without a checker answers the check's commands with VHCA_BAD_OPCODE.
 *
 * During a check the driver runs VHCA_CMD_BEFORE_ARM whenever a process arms a CQ. It then waits
 * for a CQE, for no more than the microseconds that the device has answered. Only after that does
 * it read the producer index and ring the doorbell.
 */

#ifndef _VHCA_CHECK_H
#define _VHCA_CHECK_H

#include <linux/types.h>

/* Notes have room of their own, so that they never cause a finding to be lost. */
#define VHCA_MAX_FINDINGS 1024
#define VHCA_MAX_NOTES 1024
#define VHCA_FINDING_TABLE (VHCA_MAX_FINDINGS + VHCA_MAX_NOTES)
#define VHCA_MAX_FEEDERS 6

/* Who created an object. The device only compares this, and copies it into findings. */
struct vhca_owner {
	__s32 pid;	/* 0 for the kernel */
	char name[16];
};

enum vhca_finding_kind {
	/* Violations		   member of the union */
	VHCA_FOUND_UNSIGNALED,	/* queue */
	VHCA_FOUND_CHANGED,	/* change */
	VHCA_FOUND_BAD_KEY,	/* key */
	VHCA_FOUND_OVERRUN,	/* overrun */
	/* Hazards */
	VHCA_FOUND_OVERPOSTED,	/* queue */
	VHCA_FOUND_OVERCOMMITTED,/* queue */
	VHCA_FOUND_KEY_REFUSED,	/* key. A bad key, unless its owner on the wire has exited */
	VHCA_FOUND_IN_USE,	/* key.key */
	VHCA_FOUND_AH_IN_USE,	/* none */
	VHCA_FOUND_STRANDED,	/* stranded */
	VHCA_FOUND_EXHAUSTED,	/* peer */
	VHCA_FOUND_BAD_MTU,	/* peer */
	/* Notes */
	VHCA_FOUND_STOCK,	/* none. The owner lacks libvhca, so its polls are not known */
	VHCA_FINDING_KINDS
};

#define VHCA_FIRST_HAZARD VHCA_FOUND_OVERPOSTED
#define VHCA_FIRST_NOTE VHCA_FOUND_STOCK

/* The reason of a VHCA_FOUND_EXHAUSTED is an enum vhca_wait instead. */
enum vhca_reason {
	VHCA_REASON_NONE,
	VHCA_REASON_SIGNALED,
	VHCA_REASON_UNSIGNALED,
	VHCA_REASON_SEND,
	VHCA_REASON_RECEIVE,
	/* Of a bad key. */
	VHCA_REASON_UNKNOWN,
	VHCA_REASON_DEREGISTERED,
	VHCA_REASON_INVALID,		/* unbound, invalidated, or replaced by a newer key */
	VHCA_REASON_FOREIGN_PD,
	VHCA_REASON_FOREIGN_QP,
	VHCA_REASON_RKEY_AS_LKEY,
	VHCA_REASON_LKEY_AS_RKEY,
	VHCA_REASON_MW_AS_LKEY,
	VHCA_REASON_WRONG_KIND,
	VHCA_REASON_RIGHTS,
	VHCA_REASON_QP_RIGHTS,
	VHCA_REASON_BEFORE_START,
	VHCA_REASON_PAST_END,
	VHCA_REASON_REFUSED,		/* by a peer on the wire, which does not say why */
	/* Of a bad path MTU, by what it is compared with. */
	VHCA_REASON_PEER_MTU,
	VHCA_REASON_PORT_MTU,		/* the smaller active MTU of the two ports */
	VHCA_REASON_PACKET_LENGTH,	/* a packet's payload, from a peer on the wire */
	VHCA_REASONS
};

/* In place of an enum vhca_wqe_opcode. */
#define VHCA_FINDING_RECV 0xff

/* A feeder is a work queue that completes on a given CQ. */
enum vhca_feeder_kind {
	VHCA_FEEDER_SEND,
	VHCA_FEEDER_RECV,
	VHCA_FEEDER_SRQ,
	VHCA_FEEDER_KINDS
};

/* The details are of the first occurrence. @count is of all with this owner, kind and reason. */
struct vhca_finding {
	struct vhca_owner owner;
	__u8 kind;
	__u8 reason;
	__u8 opcode;
	__u8 reserved;
	__u64 count;
	__u64 wr_id;
	__u32 qpn;
	__u32 cqn;
	union {
		struct {
			__u32 depth;
			__u32 outstanding;
		} queue;
		struct {
			__u64 address;	/* of the message's first entry */
			__u32 length;
			__u32 offset;	/* the change is within @span bytes from here */
			__u32 span;
		} change;
		struct {
			__u64 address;
			__u64 length;
			__u64 mr_address;
			__u64 mr_length;
			__u64 excess;
			__u32 key;
			__u16 missing;	/* enum vhca_access */
			__u16 is_remote;
		} key;
		struct {
			__u64 capacity;	/* of all the queues that feed the CQ */
			__u32 queues;
			__u32 depth;
			struct vhca_feeder {
				__u32 qpn;
				__u16 kind;
				__u16 depth;
			} feeders[VHCA_MAX_FEEDERS];
		} overrun;
		struct {
			__u32 unpolled;
			__u32 waited_ms;
		} stranded;
		struct {
			__u32 qpn;
			__u32 ours;	/* PSNs or MTUs */
			__u32 theirs;
		} peer;
	};
};

struct vhca_finding_totals {
	__s32 pid;	/* in */
	__u32 kinds;	/* in: a bit for each enum vhca_finding_kind */
	__u64 count;	/* of the occurrences with that pid and one of those kinds */
	__u64 lost;	/* for want of room, of any owner and kind but notes */
	__u32 findings;	/* in the table */
	__u32 reserved;
};

#endif
