/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel as the device's environment: see device/host.h. */

#ifndef _VHCA_HOST_ENV_H
#define _VHCA_HOST_ENV_H

#include <linux/atomic.h>
#include <linux/bits.h>
#include <linux/completion.h>
#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/list.h>
#include <linux/log2.h>
#include <linux/math.h>
#include <linux/minmax.h>
#include <linux/nospec.h>
#include <linux/overflow.h>
#include <linux/percpu.h>
#include <linux/rcupdate.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/spinlock.h>
#include <linux/string.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "device_trace.h"

struct vdev_timer {
	struct hrtimer hrtimer;
	void (*expire)(struct vdev_timer *timer);
};

struct vdev_work {
	struct work_struct work;
	void (*run)(struct vdev_work *work);
};

struct vdev_tasklet {
	struct tasklet_struct tasklet;
	void (*run)(struct vdev_tasklet *tasklet);
};

struct vdev_tx {
	struct sock *sk;
	struct dst_entry *dst;
	struct sk_buff *skb;
	bool is_charged;	/* to the socket */
	bool tags_itself;	/* in place of the VLAN's netdev */
	u8 priority;
};

struct vdev_host;

static inline void *vdev_host_map_own(struct vdev_host *host, u64 dma, u32 length)
{
	return (void *)(uintptr_t)dma;
}

static inline bool vdev_host_is_fenced(const struct vdev_host *host)
{
	return false;
}

#endif
