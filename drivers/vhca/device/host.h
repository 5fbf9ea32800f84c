/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that the device knows of its surroundings.
 *
 * Each host brings a "host_env.h" with the kernel's basic vocabulary (types,
 * lists, locks, RCU, the xarray, allocation), the trace_vhca_*() points, and
 * struct vdev_timer and struct vdev_work. It also defines these functions.
 */

#ifndef _VDEV_HOST_H
#define _VDEV_HOST_H

#include "host_env.h"

struct vdev_host;

/* NULL unless all @length bytes are memory, without a gap. */
void *vdev_host_map(struct vdev_host *host, u64 dma, u32 length);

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

#endif
