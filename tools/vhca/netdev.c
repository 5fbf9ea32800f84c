// SPDX-License-Identifier: GPL-2.0
/* The network devices of this namespace. */

#include <glob.h>
#include <stdio.h>

#include "system.h"

#include <linux/rtnetlink.h>

/* Enough for the largest path MTU. */
#define JUMBO_MTU 9000

bool netdev_find(struct netdev *netdev, unsigned int index)
{
	netdev->index = index;
	return if_indextoname(index, netdev->name);
}

const char *netdev_sysfs(const struct netdev *netdev)
{
	return format("/sys/class/net/%s", netdev->name);
}

bool netdev_lacks_rdma_device(const struct netdev *netdev)
{
	const char *sysfs = netdev_sysfs(netdev);

	return exists(format("%s/device/driver/module/drivers/pci:vhca", sysfs)) &&
	       !exists(format("%s/device/infiniband", sysfs));
}

bool netdev_has_upper(const struct netdev *netdev)
{
	glob_t found;

	if (glob(format("%s/upper_*", netdev_sysfs(netdev)), 0, NULL, &found))
		return false;
	globfree(&found);
	return true;
}

static struct nlmsghdr *start_request(int type, int flags, struct ifinfomsg link)
{
	struct nlmsghdr *request = netlink_start(type, flags);

	*(struct ifinfomsg *)mnl_nlmsg_put_extra_header(request, sizeof(link)) = link;
	return request;
}

static int note_flags(const struct nlmsghdr *reply, void *flags)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(reply);

	*(unsigned int *)flags = link->ifi_flags;
	return MNL_CB_OK;
}

bool netdev_is_up(const struct netdev *netdev)
{
	struct ifinfomsg link = { .ifi_index = netdev->index };
	unsigned int flags = 0;

	if (netlink_send(NETLINK_ROUTE, start_request(RTM_GETLINK, 0, link), note_flags, &flags))
		die("cannot query %s: %m", netdev->name);
	return flags & IFF_UP;
}

void netdev_set_up(const struct netdev *netdev, bool up)
{
	struct ifinfomsg link = {
		.ifi_index = netdev->index,
		.ifi_flags = up ? IFF_UP : 0,
		.ifi_change = IFF_UP,
	};

	if (netlink_send(NETLINK_ROUTE, start_request(RTM_SETLINK, 0, link), NULL, NULL))
		die("cannot set %s %s: %m", netdev->name, up ? "up" : "down");
}

void netdev_delete(const struct netdev *netdev)
{
	struct ifinfomsg link = { .ifi_index = netdev->index };

	if (netlink_send(NETLINK_ROUTE, start_request(RTM_DELLINK, 0, link), NULL, NULL))
		die("cannot delete %s: %m", netdev->name);
}

static void choose_name(struct netdev *netdev)
{
	unsigned short number = 0;

	do
		snprintf(netdev->name, sizeof(netdev->name), "vhcanet%u", number++);
	while (if_nametoindex(netdev->name));
}

void netdev_create_dummy(struct netdev *netdev)
{
	struct ifinfomsg link = { .ifi_flags = IFF_UP, .ifi_change = IFF_UP };
	struct nlmsghdr *request;
	struct nlattr *info;

	/* If the kernel loaded the dummy module on demand, that would make a dummy0 as well. */
	module_need("dummy", "numdummies=0");
	choose_name(netdev);

	request = start_request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, link);
	mnl_attr_put_strz(request, IFLA_IFNAME, netdev->name);
	mnl_attr_put_u32(request, IFLA_MTU, JUMBO_MTU);
	info = mnl_attr_nest_start(request, IFLA_LINKINFO);
	mnl_attr_put_strz(request, IFLA_INFO_KIND, "dummy");
	mnl_attr_nest_end(request, info);
	if (netlink_send(NETLINK_ROUTE, request, NULL, NULL))
		die("cannot create %s: %m", netdev->name);

	netdev->index = if_nametoindex(netdev->name);
	journal_add(JOURNAL_CREATED, netdev_sysfs(netdev));
}

bool netdev_find_dummy(struct netdev *netdev)
{
	struct if_nameindex *all = if_nameindex();
	bool found = false;

	if (!all)
		die("cannot list the netdevs: %m");
	for (struct if_nameindex *each = all; each->if_index && !found; each++)
		found = netdev_find(netdev, each->if_index) &&
			journal_has(JOURNAL_CREATED, netdev_sysfs(netdev));
	if_freenameindex(all);
	return found;
}
