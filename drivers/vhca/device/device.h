/* SPDX-License-Identifier: GPL-2.0 */
/* The device, as its host sees it. */

#ifndef _VDEV_DEVICE_H
#define _VDEV_DEVICE_H

#include <vhca/command.h>
#include <vhca/doorbell.h>

#include "host.h"

struct vdev;

struct vdev *vdev_create(struct vdev_host *host, u32 vectors);
/* Also destroys whatever the driver left. */
void vdev_destroy(struct vdev *vdev);

void vdev_command(struct vdev *vdev, struct vhca_command *cmd);
void vdev_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 object, u32 index);

#endif
