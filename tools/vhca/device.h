/* SPDX-License-Identifier: GPL-2.0 */
/* RDMA devices of vhca, and their GIDs. */
#ifndef VHCA_TOOL_DEVICE_H
#define VHCA_TOOL_DEVICE_H

#include <netinet/in.h>

#include "netdev.h"

#define DEFAULT_DEVICE "vhca0"

struct device {
	const char *name;
	const char *sysfs;
	unsigned int index;
	struct netdev netdev;
};

/*
 * False only if the default device is missing. Ends the program if any other is,
 * or if the device is not one of vhca's.
 */
bool device_find(struct device *device, const char *name);
bool device_any_left(void);
/* Whether a device has had an "up", and no "down" since. */
bool device_any_raised(void);
/* Whether an RDMA device of any driver, other than @except, is on @netdev. */
bool device_shares(const struct netdev *netdev, const char *except);

void device_create(const char *name, const struct netdev *netdev);
void device_delete(const struct device *device);

bool device_is_active(const struct device *device);

/* ib_core follows a netdev's addresses from a worker. The first returns the GID's index. */
int device_await_gid(const struct device *device, struct in_addr ip);
void device_await_no_gid(const struct device *device, struct in_addr ip);

#endif /* VHCA_TOOL_DEVICE_H */
