/* SPDX-License-Identifier: GPL-2.0 */
/* The faults that have been asked for: when they fire, and what they do to objects. */

#ifndef _VDEV_FAULT_H
#define _VDEV_FAULT_H

#include <vhca/command.h>
#include <vhca/ring.h>

#include "host.h"

struct vdev;
struct vdev_qp;

#define VDEV_PACKET_FAULTS (BIT(VHCA_FAULT_DROP) | BIT(VHCA_FAULT_DUPLICATE) | \
			    BIT(VHCA_FAULT_DELAY) | BIT(VHCA_FAULT_REORDER))
#define VDEV_REQUEST_FAULTS (BIT(VHCA_FAULT_KINDS) - BIT(VHCA_FAULT_FAIL))

struct vdev_faults {
	/* These sum up the slots, and are read without the lock. */
	u32 kinds;		/* a bit for each that waits to fire ... */
	u32 common_kinds;	/* ... for all QPs but the GSI ... */
	struct {
		u32 kinds;	/* ... and in each slot that names a QP */
		u32 qpn;
	} aimed[VHCA_MAX_FAULTS];
	u32 health;

	spinlock_t lock;	/* innermost */
	struct vhca_fault slots[VHCA_MAX_FAULTS];
};

enum vhca_status vdev_fault_set(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_fault_query(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_fault_health(struct vdev *vdev, struct vhca_command *cmd);

/* These are under sq.lock. A packet fault for the next request, or none; with its value. */
enum vhca_fault_kind vdev_fault_of_packet(struct vdev_qp *qp, u32 *value);
bool vdev_fault_drops_reply(struct vdev_qp *qp);
/* The status of a request that is starting. */
enum vhca_cqe_status vdev_fault_of_request(struct vdev_qp *qp);

/* The slow part of vdev_qp_awaits_fault(). */
bool vdev_faults_concern(const struct vdev_qp *qp, u32 kinds);

static inline bool vdev_faults_killed(const struct vdev_faults *faults)
{
	return unlikely(READ_ONCE(faults->health) & VHCA_DEVICE_DEAD);
}

#endif
