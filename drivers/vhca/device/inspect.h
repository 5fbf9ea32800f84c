/* SPDX-License-Identifier: GPL-2.0 */
/* Telling what an object is doing, or waiting for. */

#ifndef _VDEV_INSPECT_H
#define _VDEV_INSPECT_H

#include "adapter.h"

enum vhca_status vdev_inspect_qp(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_inspect_cq(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_inspect_eq(struct vdev *vdev, struct vhca_command *cmd);

#endif
