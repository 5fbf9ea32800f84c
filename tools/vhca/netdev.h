/* SPDX-License-Identifier: GPL-2.0 */
/* Network devices of this namespace. */
#ifndef VHCA_TOOL_NETDEV_H
#define VHCA_TOOL_NETDEV_H

#include <net/if.h>
#include <stdbool.h>

struct netdev {
	unsigned int index;
	char name[IF_NAMESIZE];
};

bool netdev_find(struct netdev *netdev, unsigned int index);
const char *netdev_sysfs(const struct netdev *netdev);
/* Whether it is all that "rdma link delete" has left of a PCI function of ours. */
bool netdev_is_of_bare_function(const struct netdev *netdev);
/* Whether a VLAN, a bridge or the like is on top of it. */
bool netdev_has_upper(const struct netdev *netdev);
bool netdev_is_up(const struct netdev *netdev);
void netdev_set_up(const struct netdev *netdev, bool up);
void netdev_delete(const struct netdev *netdev);

/*
 * The module makes private netdevs only as it loads. For a device that is made
 * later, a dummy stands in.
 */
void netdev_create_stand_in(struct netdev *netdev);
bool netdev_find_stand_in(struct netdev *netdev);

#endif /* VHCA_TOOL_NETDEV_H */
