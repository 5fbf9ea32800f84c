/* SPDX-License-Identifier: GPL-2.0 */
/* A single-threaded process as the device's environment: see device/host.h. */

#ifndef _VHCA_HOST_ENV_H
#define _VHCA_HOST_ENV_H

#include "env/alloc.h"
#include "env/base.h"
#include "env/list.h"
#include "env/sync.h"
#include "env/xarray.h"

#define CONFIG_VHCA_CHECK 1

#define trace_vhca_wqe(...) ((void)0)
#define trace_vhca_cqe(...) ((void)0)
#define trace_vhca_eqe_write(...) ((void)0)

struct vdev_timer {
	struct list_head link;
	u64 due;
	void (*expire)(struct vdev_timer *timer);
};

struct vdev_work {
	struct list_head link;
	void (*run)(struct vdev_work *work);
};

struct vdev_tasklet {
	struct vdev_work work;
	void (*run)(struct vdev_tasklet *tasklet);
};

struct vdev_tx {
	struct vdev_host *host;
	struct host_packet *packet;
	u64 network;
};

#define vdev_host_map_own vdev_host_map
bool vdev_host_is_fenced(const struct vdev_host *host);

#endif
