/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Commands.
 *
 * The driver runs one command at a time, and may sleep while it does. The
 * device answers in the same structure. A command that fails changes nothing.
 *
 * The driver chooses the number of each object. Once a destroy command has
 * returned, the device touches that object's memory no more and writes no more
 * events for it; those that it has written stay in their EQ.
 *
 * A protection domain is only a number, which a QP must share with the MRs
 * and address vectors that it uses.
 */

#ifndef _VHCA_COMMAND_H
#define _VHCA_COMMAND_H

#include <linux/types.h>
#include <vhca/check.h>
#include <vhca/fault.h>
#include <vhca/inspect.h>
#include <vhca/paging.h>

enum vhca_opcode {
	/*			   object	member of the union */
	VHCA_CMD_QUERY_DEVICE,	/* -		caps, out */
	VHCA_CMD_QUERY_COUNTERS,/* counter set	counters, out */
	VHCA_CMD_GET_SETTING,	/* setting	value, out */
	VHCA_CMD_SET_SETTING,	/* setting	value */
	VHCA_CMD_SET_LINK,	/* -		value: nonzero for up */
	VHCA_CMD_SET_MTU,	/* -		value: the longest datagram */
	VHCA_CMD_ADD_GID,	/* GID index	gid */
	VHCA_CMD_DEL_GID,	/* GID index */
	VHCA_CMD_CREATE_EQ,	/* EQ number	eq */
	VHCA_CMD_DESTROY_EQ,	/* EQ number */
	VHCA_CMD_CREATE_CQ,	/* CQ number	cq */
	VHCA_CMD_MODERATE_CQ,	/* CQ number	moderation */
	VHCA_CMD_RESIZE_CQ,	/* CQ number	resize */
	VHCA_CMD_DESTROY_CQ,	/* CQ number */
	VHCA_CMD_CREATE_MR,	/* key		mr */
	VHCA_CMD_DESTROY_MR,	/* its first key	value: nonzero if its process exits */
	VHCA_CMD_CREATE_SRQ,	/* SRQ number	srq */
	VHCA_CMD_RESIZE_SRQ,	/* SRQ number	resize, with entries of the old size */
	VHCA_CMD_ARM_SRQ,	/* SRQ number	value: the limit */
	VHCA_CMD_QUERY_SRQ,	/* SRQ number	value: the limit, out */
	VHCA_CMD_DESTROY_SRQ,	/* SRQ number */
	VHCA_CMD_CREATE_QP,	/* QP number	qp */
	VHCA_CMD_MODIFY_QP,	/* QP number	qp_attr */
	VHCA_CMD_QUERY_QP,	/* QP number	qp_attr, out */
	VHCA_CMD_ATTACH_MCAST,	/* QP number	gid.raw; VHCA_IN_USE for a member */
	VHCA_CMD_DETACH_MCAST,	/* QP number	gid.raw */
	VHCA_CMD_DESTROY_QP,	/* QP number */
	VHCA_CMD_INSPECT_QP,	/* QP number	qp_view, out */
	VHCA_CMD_INSPECT_CQ,	/* CQ number	cq_view, out */
	VHCA_CMD_INSPECT_EQ,	/* EQ number	eq_view, out */
	VHCA_CMD_START_CHECK,	/* check	value: the seed */
	VHCA_CMD_ALLOW_ORDERING,/* check	allowed */
	VHCA_CMD_STOP_CHECK,	/* check */
	VHCA_CMD_FREE_CHECK,	/* check */
	VHCA_CMD_COUNT_FINDINGS,/* check	totals */
	VHCA_CMD_READ_FINDING,	/* from 0	finding, out; its owner.check is the check, in */
	VHCA_CMD_REPORT_WAITS,	/* check, or 0	waits */
	VHCA_CMD_MARK_STALE,	/* key		stale */
	VHCA_CMD_POLLED,	/* CQ number	value: the index of a CQE with checksums */
	VHCA_CMD_BEFORE_ARM,	/* CQ number	value, out: see check.h */
	VHCA_CMD_DESTROY_AH,	/* AH number	value: its PD. Only a check needs this */
	VHCA_CMD_SET_FAULT,	/* slot		fault, perhaps of no kind */
	VHCA_CMD_QUERY_FAULT,	/* slot		fault, out */
	VHCA_CMD_QUERY_HEALTH,	/* -		value, out: enum vhca_health */
	VHCA_CMD_QUERY_PAGE_FAULT,/* QP number	page_fault, out */
	VHCA_CMD_RESUME_QP,	/* QP number	page_fault: the one that is done; out: the next */
	VHCA_CMD_CREATE_COUNTERS,/* counter set */
	VHCA_CMD_BIND_COUNTERS,	/* QP number	value: the counter set */
	VHCA_CMD_DESTROY_COUNTERS,/* counter set */
	VHCA_CMD_TIMESTAMP_CQ,	/* CQ number	Its CQEs have timestamps from now on */
	VHCA_CMD_QUERY_CLOCK,	/* -		ticks, out: as in a timestamp */
	VHCA_CMD_OPCODES
};

enum vhca_status {
	VHCA_OK,
	VHCA_BAD_OPCODE,
	VHCA_BAD_OBJECT,	/* no such number, or one that is taken */
	VHCA_BAD_PARAMETER,
	VHCA_BAD_STATE,		/* not a transition from the QP's state */
	VHCA_IN_USE,		/* another object depends on it; a CQ fills too fast to resize */
	VHCA_NO_RESOURCES,
	VHCA_DEAD,		/* see VHCA_DEVICE_DEAD */
};

enum {
	VHCA_MAX_GIDS = 32,
	VHCA_MAX_RD_ATOMIC = 128,
	VHCA_MAX_QPN = 0xffffff,
	VHCA_MULTICAST_QPN = VHCA_MAX_QPN,
	VHCA_MAX_MCAST_GROUPS = 1024,
	VHCA_MAX_MCAST_QPS = 64,
	VHCA_MAX_FAST_PAGES = 4096,
	VHCA_MIN_PAGE_SHIFT = 12,
	VHCA_MAX_PAGE_SHIFT = 30,
	VHCA_MIN_MTU = 256,
	VHCA_MAX_MTU = 4096,
	VHCA_KEY_INDEX_SHIFT = 8,	/* no two MRs or MWs share the upper 24 bits */
};

struct vhca_caps {
	__u32 vectors;
	__u32 max_cq;
	__u32 max_qp;
	__u32 max_mr;	/* MWs included */
	__u32 max_srq;
};

/*
 * This set always exists. A QP that is bound to another set has its requests, retries, drops, page
 * faults and sent packets counted there instead.
 */
#define VHCA_PORT_COUNTERS 0

enum vhca_counter {
	VHCA_COUNT_SEND_DOORBELLS,
	VHCA_COUNT_REQUESTS,		/* send WQEs that succeeded */
	VHCA_COUNT_BYTES,		/* their payload */
	VHCA_COUNT_RETRIES,
	VHCA_COUNT_RNR_RETRIES,
	VHCA_COUNT_CQES,
	VHCA_COUNT_CQ_OVERRUNS,		/* CQEs lost to a full CQ */
	VHCA_COUNT_CQ_ACCESS_ERRORS,
	VHCA_COUNT_EQES,
	VHCA_COUNT_EQ_DOORBELLS,
	VHCA_COUNT_EQ_FULL_DEFERRALS,
	VHCA_COUNT_DROPPED_NO_PEER,	/* the DROPPED counters are of UC and UD messages */
	VHCA_COUNT_DROPPED_NO_RECEIVE,
	VHCA_COUNT_DROPPED_BAD_QKEY,
	VHCA_COUNT_DROPPED_INVALID,
	VHCA_COUNT_DROPPED_PAGE_FAULT,
	VHCA_COUNT_PAGE_FAULTS,
	VHCA_COUNT_DUPLICATES,		/* RC requests that came again */
	VHCA_COUNT_OUT_OF_SEQUENCE,	/* RC requests that came too early */
	VHCA_COUNT_PACKETS_SENT,	/* from here on, the wire */
	VHCA_COUNT_PACKETS_RECEIVED,	/* with valid headers */
	VHCA_COUNT_PAUSES,
	VHCA_COUNT_NO_ROUTE,
	VHCA_COUNT_BAD_LENGTH,
	VHCA_COUNT_BAD_ICRC,
	VHCA_COUNT_BAD_OPCODE,
	VHCA_COUNT_BAD_PKEY,
	VHCA_COUNT_BAD_QP,
	VHCA_COUNT_BAD_SOURCE,
	VHCA_COUNT_CNPS,		/* congestion notifications that came */
	VHCA_COUNT_MMIO_WRITES,		/* that woke a PCI function */
	/* The port's traffic, local or not, as packets would carry it. A word has four bytes. */
	VHCA_COUNT_TX_PACKETS,
	VHCA_COUNT_TX_WORDS,		/* of the BTH, the payload and the ICRC */
	VHCA_COUNT_TX_MULTICASTS,
	VHCA_COUNT_RX_PACKETS,
	VHCA_COUNT_RX_WORDS,
	VHCA_COUNT_RX_MULTICASTS,
	VHCA_COUNTERS
};

/* All start at zero. */
enum vhca_setting {
	VHCA_SET_ARM_FIRES_ON_UNPOLLED,	/* an arm counts from the consumer index */
	VHCA_SET_OVERRUN_IS_FATAL,
	VHCA_SET_USER_CQ_COUNT,		/* the moderation that a VHCA_CQ_USER starts with */
	VHCA_SET_USER_CQ_PERIOD_US,
	VHCA_SET_LOSE_ACKS,		/* counts down, losing a reply each time */
	VHCA_SET_FORCE_WIRE,		/* also for local peers; VHCA_IN_USE without a wire */
	VHCA_SETTINGS
};

static inline __u32 vhca_setting_greatest(enum vhca_setting setting)
{
	static const __u32 greatest[VHCA_SETTINGS] = {
		[VHCA_SET_ARM_FIRES_ON_UNPOLLED] = 1,
		[VHCA_SET_OVERRUN_IS_FATAL] = 1,
		[VHCA_SET_USER_CQ_COUNT] = 0xffff,
		[VHCA_SET_USER_CQ_PERIOD_US] = 0xffff,
		[VHCA_SET_LOSE_ACKS] = 0x7fffffff,
		[VHCA_SET_FORCE_WIRE] = 1,
	};

	return greatest[setting];
}

/* An address of the port. Ports reach each other within one @network. */
struct vhca_gid {
	__u8 raw[16];
	__u64 network;
	__u32 interface;	/* the host's number for the link */
	__u16 vlan;		/* as in a CQE */
	__u16 reserved;
};

/*
 * Memory is handed over as the DMA addresses of its pages, in a linked list of blocks
 * that the device reads during the command. Pages are aligned to their size. The last
 * block need only be as long as its pages make it.
 */
#define VHCA_PAGES_PER_BLOCK 250

struct vhca_page_block {
	__u64 next;
	__u64 pages[VHCA_PAGES_PER_BLOCK];
};

struct vhca_page_list {
	__u64 first_block;
	__u32 count;
	__u32 page_shift;
};

/*
 * A ring starts at its first page. In a work queue @depth may be less than the
 * ring could hold; the device then lets the consumer index lag by the rest, so
 * that the ring looks full at that depth.
 */
struct vhca_ring_desc {
	struct vhca_page_list pages;
	__u32 entries;
	__u32 entry_shift;
	__u32 depth;
	__u32 requested;	/* the depth before the driver rounded it up */
};

/*
 * The device copies the queue to the new ring and sets both indices there. But a
 * driver that goes on using the queue meanwhile must keep its own side of it
 * @mirrored: its index, first in the new ring and then in the old, and its WQEs.
 */
struct vhca_resize {
	struct vhca_ring_desc ring;
	__u32 mirrored;
	__u32 reserved;
};

struct vhca_create_eq {
	struct vhca_page_list pages;
	__u32 entries;
	__u32 reserved;
};

enum vhca_cq_flags {
	VHCA_CQ_USER = 1 << 0,
	VHCA_CQ_STOCK = 1 << 1,	/* see VHCA_QP_STOCK. Its consumer index can lag the polls */
};

struct vhca_create_cq {
	struct vhca_ring_desc ring;
	__u32 eqn;
	__u32 flags;
	struct vhca_owner owner;
	__u32 reserved;
};

/*
 * An event that is due waits for @count CQEs, its own included, but no longer
 * than @period_us. No period means no waiting; no count, waiting out the period.
 */
struct vhca_moderation {
	__u16 count;
	__u16 period_us;
};

enum vhca_access {
	VHCA_ACCESS_LOCAL_WRITE = 1 << 0,
	VHCA_ACCESS_REMOTE_WRITE = 1 << 1,
	VHCA_ACCESS_REMOTE_READ = 1 << 2,
	VHCA_ACCESS_REMOTE_ATOMIC = 1 << 3,
	VHCA_ACCESS_BIND = 1 << 4,
	VHCA_ACCESS_FLUSH = 1 << 8,
	VHCA_ACCESS_ALL = 0x11f,
	VHCA_ACCESS_PERSIST = 1 << 9,	/* a flush to persistence */
	VHCA_QP_ACCESS = VHCA_ACCESS_ALL | VHCA_ACCESS_PERSIST,
	/* Not a right: addresses count from the start of the MR or MW. */
	VHCA_ZERO_BASED = 1 << 5,
	/* Not a right: the bytes of a write may be stored in any order. */
	VHCA_ACCESS_RELAXED = 1 << 10,
	/* Not a right: the memory is persistent, so written bytes must leave the CPU's caches. */
	VHCA_WRITE_BACK = 1 << 11,
	VHCA_MR_FLAGS = VHCA_QP_ACCESS | VHCA_ZERO_BASED | VHCA_ACCESS_RELAXED | VHCA_WRITE_BACK,
};

/* The order matters: the kinds whose keys can change come last, and among them the MWs. */
enum vhca_mr_kind {
	/* @iova's offset in a page is the MR's offset in its first page. */
	VHCA_MR_PINNED,
	/* Likewise, but it has a @table in place of @pages. */
	VHCA_MR_PAGED,
	/* Its addresses are DMA addresses, all of them. It has only @pdn and @access. */
	VHCA_MR_DMA,
	/*
	 * These have only @pdn, and WQEs give them memory and new keys. A fast-
	 * registered MR also has pages.count, for the most pages that it can take.
	 */
	VHCA_MR_FAST,
	VHCA_MW_TYPE_1,
	VHCA_MW_TYPE_2,
	VHCA_MR_KINDS
};

struct vhca_create_mr {
	struct vhca_page_list pages;
	__u64 iova;
	__u64 length;
	__u32 pdn;
	__u32 access;
	__u32 kind;
	__u8 rkey_flip;	/* the low bits in which a process's rkey differs from its key */
	__u8 reserved[3];
	struct vhca_page_table table;
};

struct vhca_create_srq {
	struct vhca_ring_desc ring;
	__u32 pdn;
	__u32 reserved;
};

enum vhca_qp_type {
	VHCA_QP_RC,
	VHCA_QP_UC,
	VHCA_QP_UD,
	VHCA_QP_GSI,	/* UD, which receives only management datagrams */
	VHCA_QP_TYPES
};

enum vhca_qp_flags {
	VHCA_QP_SIGNAL_ALL = 1 << 0,
	VHCA_QP_PRIVILEGED = 1 << 1,	/* its WQEs are the kernel's */
	VHCA_QP_USES_SRQ = 1 << 2,	/* @srqn in place of @rq */
	/*
	 * Its process has only rdma-core's stock provider, which takes a slot back as soon as
	 * the CQE is written. So where a CQ is as deep as its queues, a request or a receive
	 * is not started until that CQ has room for it.
	 */
	VHCA_QP_STOCK = 1 << 3,
};

/* A WQE may use all the room in its entry, up to the device's limits. */
struct vhca_create_qp {
	struct vhca_ring_desc sq;
	struct vhca_ring_desc rq;
	__u32 pdn;
	__u32 send_cqn;
	__u32 recv_cqn;
	__u32 flags;
	__u32 type;
	__u32 srqn;
	struct vhca_owner owner;
	__u32 reserved;
};

enum vhca_qp_state {
	VHCA_QPS_RESET,
	VHCA_QPS_INIT,
	VHCA_QPS_RTR,
	VHCA_QPS_RTS,
	VHCA_QPS_SQD,
	VHCA_QPS_SQE,	/* not a state of an RC QP */
	VHCA_QPS_ERR,
	VHCA_QP_STATES
};

/*
 * To modify a QP, query it, change what is to change, and send all of it back.
 * @rq_psn, @mtu and @dest_qpn are taken on entering RTR, and @sq_psn on leaving
 * it for RTS. Entering RESET clears everything, and takes the device's indices
 * back to zero: the driver must then do the same with the producer indices.
 */
struct vhca_qp_attr {
	__u8 sgid[16];
	__u8 dgid[16];
	__u32 state;
	__u32 access;
	__u32 dest_qpn;
	__u32 sq_psn;
	__u32 rq_psn;
	__u32 mtu;		/* in bytes */
	__u8 sgid_index;	/* where @sgid was; it may move */
	__u8 timeout;		/* the timers and retry counts are encoded as in verbs */
	__u8 retry_count;
	__u8 rnr_retry;
	__u8 min_rnr_timer;
	__u8 max_rd_atomic;
	__u8 max_dest_rd_atomic;
	__u8 notify_drained;
	__u8 draining;		/* out */
	__u8 resume;		/* needed to leave SQE, so that no modify does so unawares */
	__u8 hop_limit;
	__u8 traffic_class;
	__u32 qkey;
	__u32 flow_label;
	__u8 service_level;
	__u8 reserved[3];
};

struct vhca_command {
	__u16 opcode;
	__u16 status;
	__u32 object;
	union {
		struct vhca_caps caps;
		__u64 counters[VHCA_COUNTERS];
		__u32 value;
		__u64 ticks;
		struct vhca_gid gid;
		struct vhca_resize resize;
		struct vhca_create_eq eq;
		struct vhca_create_cq cq;
		struct vhca_moderation moderation;
		struct vhca_create_mr mr;
		struct vhca_create_srq srq;
		struct vhca_create_qp qp;
		struct vhca_qp_attr qp_attr;
		struct vhca_qp_view qp_view;
		struct vhca_cq_view cq_view;
		struct vhca_eq_view eq_view;
		struct vhca_allowed_ordering allowed;
		struct vhca_stale_range stale;
		struct vhca_waits waits;
		struct vhca_finding_totals totals;
		struct vhca_finding finding;
		struct vhca_fault fault;
		struct vhca_page_fault page_fault;
	};
};

#endif
