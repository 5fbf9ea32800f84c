/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the driver offers libvhca beyond the stock provider's ABI: methods of
 * RDMA_VERBS_IOCTL, and a file for doorbells. The stock provider creates each queue and maps its
 * ring, and the library then asks where the ring is mapped and which doorbell it has.
 */

#ifndef _VHCA_USER_H
#define _VHCA_USER_H

#include <linux/ioctl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <vhca/ring.h>

/* Covers this file, ring.h and queue.h. The library and the module must agree on it. */
#define VHCA_USER_VERSION 4

/* How the library tells a vhca device from Soft-RoCE, whose driver id it has. */
#define VHCA_NODE_DESC "vhca software adapter"

/*
 * Below /proc. Once VHCA_METHOD_BIND_FILE has given an open file to a context, VHCA_IOCTL_RING does
 * the same as VHCA_METHOD_RING. Its argument is a value and not a pointer, so it has no size.
 */
#define VHCA_UAR_FILE "driver/vhca"
#define VHCA_IOCTL_RING _IOC(_IOC_WRITE, 0x1b, 0x76, 0)

/* A doorbell is a multiple of the stride. That of a QP sends, and that of a CQ arms it. */
#define VHCA_DOORBELL_STRIDE 2
#define VHCA_DOORBELL_SOLICITED 1

/* ib_uverbs allows a driver eight methods for each object. */
enum vhca_user_object {
	VHCA_OBJECT_LIBRARY = 1 << UVERBS_ID_NS_SHIFT,
	VHCA_OBJECT_CHECK,
	VHCA_OBJECT_CLOCK,
};

enum vhca_user_method {
	/* Before any queue is created. EPROTO if the versions differ. */
	VHCA_METHOD_ATTACH = 1 << UVERBS_ID_NS_SHIFT,	/* VALUE: VHCA_USER_VERSION */
	VHCA_METHOD_QUERY_CQ,	/* HANDLE; RESULT: struct vhca_user_ring */
	VHCA_METHOD_QUERY_SRQ,	/* HANDLE; RESULT: struct vhca_user_ring */
	VHCA_METHOD_QUERY_QP,	/* HANDLE; RESULT: struct vhca_user_qp */
	VHCA_METHOD_QUERY_AH,	/* HANDLE; RESULT: struct vhca_user_ah */
	VHCA_METHOD_BIND_FILE,	/* VALUE: a descriptor of VHCA_UAR_FILE */
	VHCA_METHOD_RING,	/* VALUE: a doorbell of this context, or else EIO */
	/* For a CQE with has_checksums. HANDLE of its CQ; VALUE: its index in the ring. */
	VHCA_METHOD_POLLED,
};

enum vhca_check_method {
	/* ENOTCONN unless the process is in the tree of a running check that has a log. */
	VHCA_METHOD_QUERY_CHECK = 1 << UVERBS_ID_NS_SHIFT,	/* RESULT: struct vhca_user_check */
	/* Likewise. EAGAIN if the log has stayed full for a while. */
	VHCA_METHOD_LOG,	/* TEXT: one line of printable ASCII, without its newline */
};

enum vhca_clock_method {
	VHCA_METHOD_QUERY_CLOCK = 1 << UVERBS_ID_NS_SHIFT,	/* RESULT: struct vhca_user_clock */
	VHCA_METHOD_TIMESTAMP_CQ,	/* HANDLE */
};

enum vhca_user_attribute {
	VHCA_ATTR_HANDLE = 1 << UVERBS_ID_NS_SHIFT,
	VHCA_ATTR_VALUE,	/* a __u64 */
	VHCA_ATTR_RESULT,
	VHCA_ATTR_TEXT,
};

struct vhca_user_ring {
	__aligned_u64 address;	/* where the ring was last mapped */
	__u32 mask;
	__u32 entry_shift;
	__u32 depth;
	__u32 max_sge;
	__u32 number;		/* of a CQ or an SRQ, as findings give it */
	__u32 doorbell;		/* of a CQ or a send queue */
};

struct vhca_user_qp {
	struct vhca_user_ring sq;
	struct vhca_user_ring rq;	/* zero if the QP has an SRQ */
	__u32 max_inline;
	__u32 reserved;
};

struct vhca_user_ah {
	struct vhca_av av;
	__u32 number;
	__u32 reserved;
};

/* The device's clock and CLOCK_REALTIME, at one moment. */
struct vhca_user_clock {
	__aligned_u64 ticks;
	__aligned_u64 real_ns;
};

#define VHCA_MAX_LOG_LINE 2048

/* Why the driver has refused to create an object with ENOMEM. */
struct vhca_user_shortage {
	__u32 cause;
	__u32 value;
};

enum vhca_shortage_cause {
	VHCA_SHORTAGE_NONE,
	VHCA_SHORTAGE_FAULT,
	VHCA_SHORTAGE_QUOTA,	/* of @value objects */
	VHCA_SHORTAGE_MEMLOCK,	/* for a ring of @value bytes */
};

struct vhca_user_check {
	__u32 seed;
	__u32 max_inline;			/* no verb shows this limit */
	struct vhca_user_shortage shortage;	/* the calling thread's latest, given once */
	char options[1020];	/* words from the check's user, which the driver only passes on */
};

#endif
