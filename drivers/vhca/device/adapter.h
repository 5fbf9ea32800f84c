/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One adapter, and the rules for locks and lifetimes in all of device/.
 *
 * Lock order:
 *
 *	qp->sq.lock		one QP's requester
 *	  qp->rq.lock		a responder: of that QP or of its peer, never both
 *	    poller.lock, faults->lock, the write log's lock
 *	    mr->lock		changing a key; waits for copies, which lock only the write log
 *	    srq->lock
 *	    cq->lock		irqsave
 *	      eq->lock		irqsave; also under srq->lock
 *	      findings->lock	irqsave
 *
 * A responder's reply is its return value, so no path leads back to an sq.lock. Packets take the
 * locks that are not irqsave in softirq context, so the outermost of those is taken with _bh.
 *
 * Lifetimes: commands run one at a time, so they use the tables and the @users counts without a
 * lock. All other code holds a reference (memory/table.h), or follows a pointer that @users pins:
 * from a QP to its CQs and SRQ, and from any object to its EQs. Copies hold MRs as memory/mr.h
 * describes. A requester finds its peer under RCU and then takes its rq.lock, which is safe since
 * a QP is reset before it is freed. An adapter outlives its objects; peers find it under RCU.
 */

#ifndef _VDEV_ADAPTER_H
#define _VDEV_ADAPTER_H

#include "device.h"
#include "memory/table.h"

#define VDEV_PORT 1

struct vdev_gid {
	struct vhca_gid gid;
	struct rcu_head rcu;
};

/* See transport/port.c. */
struct vdev_port {
	u32 number;	/* among the ports on this host */
	bool up;
	bool wired;	/* the host's network carries its packets */
	u32 mtu;
	struct vdev_gid __rcu *gids[VHCA_MAX_GIDS];
};

/* See queue/poller.c. */
struct vdev_poller {
	spinlock_t lock;	/* for @qps, @count and each QP's link */
	struct list_head qps;
	u32 count;
	atomic_t fatal_pending;
	struct vdev_timer timer;
	struct vdev_work work;
};

struct vdev_port_counters {
	u64 values[VHCA_COUNTERS];
};

struct vdev {
	struct vdev_host *host;
	u32 vectors;
	u32 health;	/* enum vhca_health */
	struct vdev_table eqs;
	struct vdev_table cqs;
	struct vdev_table qps;
	struct vdev_table mrs;
	struct vdev_table srqs;
	struct vdev_table counter_sets;
	struct vdev_port_counters __percpu *counters;
	u32 paged_mrs;
	struct xarray mcast_groups;
	struct vdev_port port;
	struct vdev_poller poller;
	atomic64_t rnr_bucket_empty;	/* a time; see transport/requester.c */
	atomic_t settings[VHCA_SETTINGS];

	/* See ops.h. */
	const struct vdev_feature *const *features;	/* ends with NULL */
	const struct vdev_monitor_ops *monitor;
	void *monitor_data;
	void *filter_data;
	u32 qp_net_size;	/* of each QP's net_data */
};

static inline u32 vdev_setting(struct vdev *vdev, enum vhca_setting setting)
{
	return atomic_read(&vdev->settings[setting]);
}

static inline bool vdev_is_dead(const struct vdev *vdev)
{
	return unlikely(READ_ONCE(vdev->health) & VHCA_DEVICE_DEAD);
}

static inline u32 vdev_port_mtu(const struct vdev *vdev)
{
	return READ_ONCE(vdev->port.mtu);
}

static inline void vdev_count_many(struct vdev *vdev, enum vhca_counter counter, u64 amount)
{
	this_cpu_add(vdev->counters->values[counter], amount);
}

static inline void vdev_count(struct vdev *vdev, enum vhca_counter counter)
{
	vdev_count_many(vdev, counter, 1);
}

#endif
