/* SPDX-License-Identifier: GPL-2.0 */
/* What one check has found, and what it remembers in order to explain it. */

#ifndef _VDEV_CHECK_FINDINGS_H
#define _VDEV_CHECK_FINDINGS_H

#include "device/qp.h"

#define VDEV_GRAVES 256

struct vdev_findings {
	spinlock_t lock;	/* for all of it; innermost, and irqsave */
	u32 count;
	u32 notes;		/* among those */
	u64 lost;
	struct vhca_finding table[VHCA_FINDING_TABLE];
	u32 buried;
	u32 graves[VDEV_GRAVES];	/* the keys that went last */
};

struct vdev_findings *vdev_findings_create(void);

/* These are for whoever has a ledger or a lookout, in any context. */
void vdev_report(struct vdev *vdev, const struct vhca_finding *finding);
void vdev_bury_key(struct vdev *vdev, u32 key);
bool vdev_key_is_buried(struct vdev *vdev, u32 key);

static inline struct vhca_finding vdev_finding_on(const struct vdev_qp *qp,
						  enum vhca_finding_kind kind, u64 wr_id)
{
	return (struct vhca_finding) {
		.owner = qp->owner,
		.kind = kind,
		.wr_id = wr_id,
		.qpn = qp->object.name,
	};
}

#endif
