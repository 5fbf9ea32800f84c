// SPDX-License-Identifier: GPL-2.0

#include <stddef.h>

#include "address.h"
#include "journal.h"
#include "undo.h"

const char *undo_obstacle(const struct netdev *netdev, const char *device)
{
	if (address_has_foreign(netdev))
		return "an address";
	if (device_shares(netdev, device))
		return "an RDMA device";
	if (netdev_has_upper(netdev))
		return "an upper netdev";
	return NULL;
}

static bool take_address(const struct netdev *netdev, struct address *address)
{
	struct address_filter ours = { .netdev = netdev->index, .ours = true };

	if (!address_find(address, ours))
		return false;
	address_delete(netdev, address);
	return true;
}

void undo_address(const struct device *device)
{
	struct address address;

	if (take_address(&device->netdev, &address))
		device_await_no_gid(device, address.ip);
}

void undo_stand_in(void)
{
	struct address address;
	struct netdev netdev;

	if (!netdev_find_stand_in(&netdev))
		return;
	take_address(&netdev, &address);
	if (undo_obstacle(&netdev, DEFAULT_DEVICE))
		journal_drop(DEED_MADE, netdev_sysfs(&netdev));
	else
		netdev_delete(&netdev);
}
