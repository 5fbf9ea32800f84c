/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One adapter, as the rest of the device sees it.
 *
 * Lock order:
 *
 *	qp->sq.lock		one QP's requester
 *	  qp->rq.lock		a responder: of that QP or of its peer, never both
 *	    sweep.lock, faults.lock, the lock of the log in writes.h
 *	    mr->lock		changing a key; waits for copies, which lock only the log
 *	    srq->lock
 *	    cq->lock		irqsave
 *	      eq->lock		irqsave; also under srq->lock
 *	      findings->lock	irqsave
 *
 * A responder answers by returning, so no path leads back to an sq.lock. Those
 * that are not irqsave are also taken by packets, so the outermost is _bh.
 *
 * Lifetimes: commands come one at a time, so they use the tables and the
 * @users counts freely. Everyone else holds a reference (see table.h), or
 * follows a pointer that @users pins: from a QP to its CQs and SRQ, from all
 * to EQs. Copies hold regions in a way of their own: see mr.h. A requester finds
 * its peer under RCU, and relies on its rq.lock: a QP is reset before it goes.
 * An adapter outlives its objects, and is found by its peers under RCU.
 */

#ifndef _VDEV_ADAPTER_H
#define _VDEV_ADAPTER_H

#include "device.h"
#include "fault.h"
#include "port.h"
#include "sweep.h"
#include "table.h"

struct vdev_findings;

struct vdev {
	struct vdev_host *host;
	u32 vectors;
	struct vdev_table eqs;
	struct vdev_table cqs;
	struct vdev_table qps;
	struct vdev_table mrs;
	struct vdev_table srqs;
	struct xarray groups;
	struct vdev_port port;
	struct vdev_sweep sweep;
	atomic_t settings[VHCA_SETTINGS];
	struct vdev_faults faults;

	/* See vdev_check_delays_gsi(). */
	u64 quiet_at;
	u64 gsi_due;	/* when its latest wait ends, or 0 */
	u32 gsi_posted;	/* its send queue's index when that wait began */

	/* For commands. Others reach the last two only while they have a part in a check. */
	bool checking;
	u32 seed;
	struct vdev_findings *findings;
};

static inline u32 vdev_setting(struct vdev *vdev, enum vhca_setting setting)
{
	return atomic_read(&vdev->settings[setting]);
}

static inline struct vdev *vdev_of_port(struct vdev_port *port)
{
	return container_of(port, struct vdev, port);
}

static inline bool vdev_loses_reply(struct vdev *vdev)
{
	return unlikely(vdev_setting(vdev, VHCA_SET_LOSE_ACKS)) &&
	       atomic_dec_if_positive(&vdev->settings[VHCA_SET_LOSE_ACKS]) >= 0;
}

static inline void vdev_count(struct vdev *vdev, enum vhca_counter counter)
{
	vdev_host_count(vdev->host, counter, 1);
}

#endif
