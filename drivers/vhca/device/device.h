/* SPDX-License-Identifier: GPL-2.0 */
/* The device, as its host sees it. */

#ifndef _VDEV_DEVICE_H
#define _VDEV_DEVICE_H

#include <vhca/command.h>
#include <vhca/doorbell.h>

#include "host.h"

struct vdev;

/* A hint: where an address was last found. Any value is safe. */
struct vdev_route {
	u32 port;
	u32 gid_index;
};

/* Where a packet came in. */
struct vdev_rx {
	u64 network;
	u32 interface;
	bool is_loopback;
	struct vdev_route route;	/* worth keeping for the next packet */
};

struct vdev *vdev_create(struct vdev_host *host, u32 vectors);
/* Also destroys the objects that the driver has left. */
void vdev_destroy(struct vdev *vdev);

void vdev_command(struct vdev *vdev, struct vhca_command *cmd);
void vdev_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 object, u32 index);
/* Waits for the copies that are using a paged MR. Sleeps, but needs no command and no memory. */
void vdev_drain(struct vdev *vdev, u32 key);
void vdev_count_mmio_writes(struct vdev *vdev, u64 writes);

/* Whether the host's network carries the device's packets. At first it does not. */
void vdev_set_wired(struct vdev *vdev, bool wired);
/* Takes an IP packet for the RoCE port, of any device. Under RCU, and not from a hard IRQ. */
void vdev_receive(struct vdev_rx *rx, const u8 *bytes, u32 size);

#endif
