/* SPDX-License-Identifier: GPL-2.0 */
/* Faults on demand. The device has a slot for each, and tries them in order. */

#ifndef _VHCA_FAULT_H
#define _VHCA_FAULT_H

#include <linux/types.h>

#define VHCA_MAX_FAULTS 16
#define VHCA_CERTAIN 10000
#define VHCA_MAX_DELAY_US 10000000

enum vhca_fault_kind {
	VHCA_FAULT_NONE,
	/* These count packets. A drop by chance also takes replies. */
	VHCA_FAULT_DROP,
	VHCA_FAULT_DUPLICATE,
	VHCA_FAULT_DELAY,	/* by @value microseconds */
	VHCA_FAULT_REORDER,
	/* The rest count send requests. */
	VHCA_FAULT_FAIL,	/* with the status @value */
	/* Without a trigger, these happen once, when they are set. */
	VHCA_FAULT_QP_FATAL,
	VHCA_FAULT_CQ_OVERRUN,	/* of a QP's send CQ */
	VHCA_FAULT_CQ_ERROR,	/* of a QP's send CQ */
	VHCA_FAULT_PORT_DOWN,	/* lasts until its slot is cleared */
	VHCA_FAULT_DEVICE_FATAL,/* lasts until its slot is cleared */
	VHCA_FAULT_KINDS
};

/* With neither @chance nor @nth it has no trigger, and fires every time. */
struct vhca_fault {
	__u32 kind;
	__u32 value;
	__u32 qpn;	/* or 0, for all but the GSI */
	__u32 chance;	/* out of VHCA_CERTAIN */
	__u32 nth;
	__u32 seed;
	__u64 seen;	/* out */
	__u64 fired;	/* out */
};

enum vhca_health {
	VHCA_PORT_CUT = 1 << 0,
	VHCA_DEVICE_DEAD = 1 << 1,	/* its QPs are in error, and it makes no new objects */
};

/* Pseudo-random number @n of the sequence for @seed. The constants are SplitMix64's. */
static inline __u32 vhca_prng(__u64 seed, __u64 n)
{
	__u64 x = seed + (n + 1) * 0x9e3779b97f4a7c15ULL;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
	x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
	return (x ^ x >> 31) >> 32;
}

/* Whether the fault happens when it is set, and only then. */
static inline int vhca_fault_is_immediate(const struct vhca_fault *fault)
{
	return fault->kind >= VHCA_FAULT_QP_FATAL && fault->kind < VHCA_FAULT_KINDS &&
	       !fault->chance && !fault->nth;
}

/* Whether a fault that has been set can still fire. */
static inline int vhca_fault_is_pending(const struct vhca_fault *fault)
{
	return fault->kind && !vhca_fault_is_immediate(fault) &&
	       !(fault->nth && fault->seen >= fault->nth);
}

/* Counts an occurrence. Returns whether it is to go wrong. */
static inline int vhca_fault_fires(struct vhca_fault *fault)
{
	int fires = 1;

	fault->seen++;
	if (fault->nth)
		fires = fault->seen == fault->nth;
	else if (fault->chance)
		fires = fault->chance > vhca_prng((__u64)fault->kind << 32 | fault->seed,
						  fault->seen) % VHCA_CERTAIN;
	fault->fired += fires;
	return fires;
}

#endif
