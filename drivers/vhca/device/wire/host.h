/* SPDX-License-Identifier: GPL-2.0 */
/* What the wire needs of the device's host, besides the outlet of device/host.h. */

#ifndef _VDEV_WIRE_HOST_H
#define _VDEV_WIRE_HOST_H

#include "device/host.h"

#define VDEV_NO_CPU (-1)

/* Of the packets that follow: 0 to 7, as in a VLAN tag. */
void vdev_outlet_set_priority(struct vdev_outlet *outlet, u8 priority);

/*
 * A network may queue packets on the CPU that sent them, as veth and the loopback do. Those of
 * another CPU can then pass them. These are called under a lock.
 */

/* Makes *@cpu this CPU, unless it names another that may still have packets queued. */
bool vdev_host_claim_cpu(int *cpu);
/* Like vdev_work_queue(). The work runs elsewhere if it is running there, or @cpu has gone. */
void vdev_work_queue_on(int cpu, struct vdev_work *work);
/* From such work: makes *@cpu VDEV_NO_CPU if it is this CPU, and has no packets queued. */
void vdev_host_release_cpu(int *cpu);

#endif
