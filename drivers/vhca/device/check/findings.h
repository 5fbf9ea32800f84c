/* SPDX-License-Identifier: GPL-2.0 */
/* An adapter's checks: what each has found, and the orderings that it may use. */

#ifndef _VDEV_CHECK_FINDINGS_H
#define _VDEV_CHECK_FINDINGS_H

#include "device/adapter.h"

struct vdev_findings *vdev_findings_create(void);
void vdev_findings_destroy(struct vdev_findings *findings);

/* For commands. A start discards what the check has found before, unless @attach fails. */
enum vhca_status vdev_findings_start(struct vdev *vdev, u32 id, u32 seed,
				     bool (*attach)(struct vdev *vdev));
void vdev_findings_stop(struct vdev *vdev, u32 id);
bool vdev_findings_is_running(struct vdev *vdev, u32 id);
u32 vdev_findings_running(struct vdev *vdev);
enum vhca_status vdev_findings_allow(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_findings_free(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_findings_count(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_findings_read(struct vdev *vdev, struct vhca_command *cmd);

/* For monitors, in any context. The first two go by the check that chooses for @owner. */
u32 vdev_findings_seed(struct vdev *vdev, const struct vhca_owner *owner);
/*
 * @ordering has all but its kind filled in. Returns whether it may be used, and then records it for
 * the check's user.
 */
bool vdev_findings_use_ordering(struct vdev *vdev, struct vhca_finding *ordering);
void vdev_findings_add(struct vdev *vdev, const struct vhca_finding *finding);
void vdev_findings_add_freed_key(struct vdev *vdev, u32 key);
bool vdev_findings_key_was_freed(struct vdev *vdev, u32 key);

#endif
