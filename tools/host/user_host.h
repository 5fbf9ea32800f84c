/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A process as the device's host.
 *
 * Nothing happens by itself: the caller runs the work, moves the clock and
 * collects the interrupts and packets. All adapters of a process share one clock,
 * one work queue and one heap (see env/alloc.h), and must be used from one thread.
 */

#ifndef _VHCA_USER_HOST_H
#define _VHCA_USER_HOST_H

#include "device/device.h"

#define HOST_MAX_VECTORS 256
#define HOST_NEVER U64_MAX

struct host_dma_range {
	u64 dma;
	u64 size;
	void *memory;
};

struct host_packet {
	struct list_head link;
	struct vdev_host *sender;
	u64 network;
	u32 size;
	u8 bytes[];
};

/* One of several mappings of the same memory, which all have the same @location. */
struct host_alias {
	struct list_head link;
	const u8 *memory;
	u64 size;
	uintptr_t location;
};

/* Starts out zeroed. */
struct vdev_host {
	struct host_dma_range *ranges;	/* in order of address */
	size_t range_count;
	size_t range_capacity;
	u32 raised[HOST_MAX_VECTORS];
	u32 packets_out;	/* that nobody has taken yet */
	u32 congested_at;	/* a limit on @packets_out, or 0 for none */
	bool prefers_tasklets;	/* to work items, as the kernel does in a softirq */
	bool is_fenced;		/* a signal handler may set it */
};

/* Call it after vdev_destroy(). The memory behind the DMA ranges stays the caller's. */
void host_destroy(struct vdev_host *host);

/*
 * Lets the device reach @size bytes of @memory at the address @dma. No access spans two ranges.
 * Returns 0, -EINVAL for an empty or wrapping range, -EEXIST for one that overlaps another, or
 * -ENOMEM.
 */
int host_dma_add(struct vdev_host *host, u64 dma, void *memory, u64 size);
/* The device keeps pointers to the pages of its objects: destroy those first. */
int host_dma_remove(struct vdev_host *host, u64 dma);

/* For vdev_host_location(). A @location must differ from every real pointer. */
void host_alias_add(struct host_alias *alias, const void *memory, u64 size, uintptr_t location);
void host_alias_remove(struct host_alias *alias);

/* How often @vector has been raised since the last call. */
u32 host_take_interrupts(struct vdev_host *host, u32 vector);

/* The oldest packet that any adapter has sent, for the caller to free(); or NULL. */
struct host_packet *host_take_packet(void);
/* Part of host_destroy(): its packets stay, without a sender. */
void host_disown_packets(struct vdev_host *host);

/* Runs the oldest work. Returns false if there was none. */
bool host_run_work(void);

/* When the next timer is due, on the clock of vdev_host_now(), or HOST_NEVER. */
u64 host_next_timer(void);
/* Moves the clock forward, firing each timer at its time. Runs no work. */
void host_advance_to(u64 time);
/* From now on the clock moves by itself. Timers still fire only in host_advance_to(). */
void host_use_real_clock(void);
/* How often any timer has been started or stopped. */
u64 host_timer_calls(void);

#endif
