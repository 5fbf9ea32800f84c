/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that the device knows of its surroundings.
 *
 * Each host brings a "host_env.h" with the kernel's basic vocabulary (types,
 * lists, locks, RCU, the xarray, allocation, the CRC), the trace_vhca_*() points,
 * and the structures that are named here. It also defines these functions.
 *
 * The device's allocations are charged to no cgroup, whose throttling would stall the commands
 * of everybody. The driver's rings and pinned pages, which are most of the memory, are charged.
 */

#ifndef _VDEV_HOST_H
#define _VDEV_HOST_H

#include "host_env.h"

#define VDEV_ROCE_PORT 4791

struct vdev_host;
struct vhca_gid;

/* NULL unless all @length bytes are memory, without a gap. */
void *vdev_host_map(struct vdev_host *host, u64 dma, u32 length);

/*
 * Devices may reach the same memory through different pointers. This is a number for the byte
 * at @bytes that is the same for all of them, and counts up through one mapping.
 */
uintptr_t vdev_host_location(const void *bytes);

/*
 * Each host_env.h declares vdev_host_is_fenced(host), so that it can be inline: whether the
 * driver has taken its memory back. Pointers stay valid, but a copy that was under way is void.
 */

/* Any context. The interrupt is taken later, never inside this call. */
void vdev_host_raise(struct vdev_host *host, u32 vector);

void vdev_host_count(struct vdev_host *host, u32 counter, u64 amount);
u64 vdev_host_counter(struct vdev_host *host, u32 counter);

/* Monotonic nanoseconds, never zero. */
u64 vdev_host_now(void);

/*
 * A timer's function may run in hard IRQ context, and never early. Starting a
 * timer again moves it. Only _sync() waits for a function that is running.
 */
void vdev_timer_init(struct vdev_timer *timer, void (*expire)(struct vdev_timer *));
void vdev_timer_start(struct vdev_timer *timer, u64 delay_ns);
void vdev_timer_stop(struct vdev_timer *timer);
void vdev_timer_stop_sync(struct vdev_timer *timer);

/*
 * Work may sleep, is queued from any context, and never runs beside itself.
 * Cancelling waits for it, even if it queues itself again.
 */
void vdev_work_init(struct vdev_work *work, void (*run)(struct vdev_work *));
void vdev_work_queue(struct vdev_host *host, struct vdev_work *work);
void vdev_work_cancel_sync(struct vdev_work *work);

/* Like work, but it may not sleep, and runs right after the packets that have arrived. */
void vdev_soon_init(struct vdev_soon *soon, void (*run)(struct vdev_soon *));
void vdev_soon_queue(struct vdev_soon *soon);
void vdev_soon_cancel_sync(struct vdev_soon *soon);

/* From a command: the device needs the network even for peers on this host, or no longer. */
bool vdev_host_force_wire(struct vdev_host *host, bool forced);

/* The rest is called under RCU and a lock. Whether enough is on its way out for now. */
bool vdev_host_is_congested(struct vdev_host *host);

/*
 * An outlet takes IP packets for one destination. Opening fails if there is no way
 * there. A packet is prepared, which may fail, then filled in, then sent or not.
 */
bool vdev_outlet_open(struct vdev_outlet *outlet, struct vdev_host *host,
		      const struct vhca_gid *source, const u8 *destination, u16 port);
u8 *vdev_outlet_prepare(struct vdev_outlet *outlet, u32 size);
void vdev_outlet_send(struct vdev_outlet *outlet);
void vdev_outlet_close(struct vdev_outlet *outlet);

#endif
