/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the device needs from its host, which is either the kernel or a process.
 *
 * Each host defines the functions below, and brings two headers. "host_env.h" has the kernel's
 * basic names (types, lists, locks, RCU, the xarray, allocation), the trace_vhca_*() points and the
 * structures that are named here. "host_net.h" has its names for packet formats.
 *
 * The device's allocations are charged to no cgroup, whose throttling would stall the commands
 * of everybody. The driver's rings and pinned pages, which are most of the memory, are charged.
 */

#ifndef _VDEV_HOST_H
#define _VDEV_HOST_H

#include "host_env.h"

#define VDEV_ROCE_PORT 4791
#define VDEV_GID_SIZE 16
/* The offset of an IPv4 address in its GID. */
#define VDEV_IPV4_IN_GID 12
#define VDEV_NO_CPU (-1)

struct vdev_host;
struct vhca_gid;

/* Translates a DMA address. NULL unless all @length bytes are memory, without a gap. */
void *vdev_host_map(struct vdev_host *host, u64 dma, u32 length);

/*
 * Each host_env.h declares vdev_host_map_own(), which does the same for an address that the driver
 * has mapped itself, and has not had from a consumer. A host in the driver's kernel may trust that.
 */

/*
 * Devices may reach the same memory through different pointers. This returns a number for the
 * byte at @bytes that is the same for all of them, and is contiguous within one mapping.
 */
uintptr_t vdev_host_location(const void *bytes);

/*
 * Each host_env.h declares vdev_host_is_fenced(host), so that it can be inline: whether the
 * driver has revoked all DMA. Pointers stay valid, but a copy that was under way has failed.
 */

/* Makes what this CPU has written there persistent, if the memory can be. */
void vdev_host_persist(void *bytes, u32 length);

/* Any context. The interrupt is taken later, never inside this call. */
void vdev_host_raise_irq(struct vdev_host *host, u32 vector);

/* Monotonic nanoseconds, never zero. */
u64 vdev_host_now(void);

/*
 * A timer's function may run in hard IRQ context, and never early. Starting a timer that is
 * pending changes its expiry. Only _sync() waits for a function that is running.
 */
void vdev_timer_init(struct vdev_timer *timer, void (*expire)(struct vdev_timer *));
void vdev_timer_start(struct vdev_timer *timer, u64 delay_ns);
void vdev_timer_stop(struct vdev_timer *timer);
void vdev_timer_stop_sync(struct vdev_timer *timer);

/*
 * A work item may sleep, can be queued from any context, and never runs on two CPUs at once.
 * Cancelling waits for it, even if it queues itself again.
 */
void vdev_work_init(struct vdev_work *work, void (*run)(struct vdev_work *));
void vdev_work_queue(struct vdev_host *host, struct vdev_work *work);
/* The item runs elsewhere if it is running there already, or if @cpu is offline. */
void vdev_work_queue_on(int cpu, struct vdev_work *work);
void vdev_work_cancel_sync(struct vdev_work *work);

/* A tasklet may not sleep, and runs on the CPU that first schedules it, after its packets. */
void vdev_tasklet_init(struct vdev_tasklet *tasklet, void (*run)(struct vdev_tasklet *));
void vdev_tasklet_schedule(struct vdev_tasklet *tasklet);
void vdev_tasklet_kill(struct vdev_tasklet *tasklet);
/* Whether a tasklet that is scheduled now would run without waiting for the scheduler. */
bool vdev_tasklet_would_run_soon(struct vdev_host *host);

/*
 * From a command. While @forced, the device sends packets even to peers on this host. Fails if the
 * host cannot carry them.
 */
bool vdev_host_force_wire(struct vdev_host *host, bool forced);

/* The rest is called under RCU and one of a QP's locks, unless it says otherwise. */

/* Whether the transmit queues are full. */
bool vdev_host_is_congested(struct vdev_host *host);

/*
 * Transmits IP packets to one destination. Opening fails if there is no route. Each packet is
 * prepared, which may fail, then filled in, and then sent or not. @priority is a VLAN tag's.
 */
bool vdev_tx_open(struct vdev_tx *tx, struct vdev_host *host, const struct vhca_gid *source,
		  const u8 *destination, u16 port);
void vdev_tx_set_priority(struct vdev_tx *tx, u8 priority);
u8 *vdev_tx_prepare(struct vdev_tx *tx, u32 size);
void vdev_tx_send(struct vdev_tx *tx);
void vdev_tx_close(struct vdev_tx *tx);

/*
 * A network may queue packets on the CPU that sent them, as veth and the loopback do, so that
 * those of another CPU overtake them. A sender that needs them in order claims a CPU. That sets
 * *@cpu to this one, and fails if it names another that may still have packets queued.
 */
bool vdev_host_claim_cpu(int *cpu);
/* From a work item. Sets *@cpu to VDEV_NO_CPU if it is this CPU, and no packets are queued. */
void vdev_host_release_cpu(int *cpu);

/* Starts @timer for @expiry, a time of vdev_host_now() that may have passed. */
static inline void vdev_timer_start_at(struct vdev_timer *timer, u64 expiry)
{
	u64 now = vdev_host_now();

	vdev_timer_start(timer, expiry > now ? expiry - now : 0);
}

static inline bool vdev_gid_is_ipv4(const u8 *gid)
{
	static const u8 prefix[VDEV_IPV4_IN_GID] = { [10] = 0xff, [11] = 0xff };

	return !memcmp(gid, prefix, sizeof(prefix));
}

#endif
