// SPDX-License-Identifier: GPL-2.0
/* Interrupts, and the end of a host. */

#include <stdlib.h>

#include "user_host.h"

void vdev_host_raise_irq(struct vdev_host *host, u32 vector)
{
	host_require(vector < HOST_MAX_VECTORS, "no such vector");
	host->raised[vector]++;
}

u32 host_take_interrupts(struct vdev_host *host, u32 vector)
{
	u32 count = host->raised[vector];

	host->raised[vector] = 0;
	return count;
}

/* No memory that a process maps is known to be persistent. */
void vdev_host_persist(void *bytes, u32 length)
{
}

void host_destroy(struct vdev_host *host)
{
	host_disown_packets(host);
	free(host->ranges);
	memset(host, 0, sizeof(*host));
}
