// SPDX-License-Identifier: GPL-2.0
/* vhca's RDMA devices, and their GIDs. */

#include <arpa/inet.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "system.h"

#include <rdma/rdma_netlink.h>

#define CLASS "/sys/class/infiniband"
#define PORT 1

static bool link_target_starts_with(const char *link, const char *prefix)
{
	char target[PATH_MAX] = "";

	return readlink(link, target, sizeof(target) - 1) > 0 &&
	       !strncmp(basename(target), prefix, strlen(prefix));
}

/*
 * vhca has rxe's driver id, so its devices are recognised by their parent: a platform device
 * vhca.N.auto, or a PCI function that is bound to vhca.
 */
static bool is_vhca(const char *name)
{
	return link_target_starts_with(format(CLASS "/%s/device", name), "vhca.") ||
	       link_target_starts_with(format(CLASS "/%s/device/driver", name), "vhca");
}

static struct nlmsghdr *start_request(int command, int flags)
{
	return netlink_start(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), flags);
}

static int note_index(const struct nlmsghdr *reply, void *arg)
{
	struct device *device = arg;
	unsigned int index = UINT_MAX;
	const struct nlattr *attr;
	const char *name = NULL;

	mnl_attr_for_each(attr, reply, 0) {
		if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_DEV_INDEX)
			index = mnl_attr_get_u32(attr);
		else if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_DEV_NAME)
			name = mnl_attr_get_str(attr);
	}
	if (name && !strcmp(name, device->name))
		device->index = index;
	return MNL_CB_OK;
}

static int note_netdev(const struct nlmsghdr *reply, void *index)
{
	const struct nlattr *attr;

	mnl_attr_for_each(attr, reply, 0)
		if (mnl_attr_get_type(attr) == RDMA_NLDEV_ATTR_NDEV_INDEX)
			*(unsigned int *)index = mnl_attr_get_u32(attr);
	return MNL_CB_OK;
}

/*
 * Fills in the index and the netdev of the device that is called @device->name. Fails for a
 * device that is being added or removed, or whose netdev is in another namespace.
 */
static bool identify(struct device *device)
{
	struct nlmsghdr *request = start_request(RDMA_NLDEV_CMD_GET, NLM_F_DUMP);
	unsigned int netdev = 0;

	device->index = UINT_MAX;
	if (netlink_send(NETLINK_RDMA, request, note_index, device))
		die("cannot list the RDMA devices: %m");

	request = start_request(RDMA_NLDEV_CMD_PORT_GET, 0);
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, device->index);
	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_PORT_INDEX, PORT);
	return !netlink_send(NETLINK_RDMA, request, note_netdev, &netdev) &&
	       netdev_find(&device->netdev, netdev);
}

static bool is_name(const char *name)
{
	return *name && *name != '.' && !strchr(name, '/');
}

bool device_find(struct device *device, const char *name)
{
	unsigned int pauses = 0;

	*device = (struct device){ .name = name, .sysfs = format(CLASS "/%s", name) };
	/* A device whose netdev was just deleted is still in sysfs, so wait for it to go. */
	while (is_name(name) && exists(device->sysfs)) {
		if (is_vhca(name)) {
			if (identify(device))
				return true;
		} else if (exists(format("%s/node_type", device->sysfs))) {
			die("%s is not a vhca device", name);
		}
		if (!keep_waiting(&pauses))
			die("%s has no netdev in this network namespace", name);
	}
	if (strcmp(name, DEFAULT_DEVICE))
		die("there is no device '%s'; \"rdma link\" lists those that exist", name);
	return false;
}

/* The names of all RDMA devices, with NULL after the last. */
static char **list_devices(void)
{
	static char *none;
	glob_t found;

	if (glob(CLASS "/*", 0, NULL, &found))
		return &none;
	for (char **path = found.gl_pathv; *path; path++)
		*path = basename(*path);
	return found.gl_pathv;
}

bool device_any_left(void)
{
	for (char **name = list_devices(); *name; name++)
		if (is_vhca(*name))
			return true;
	return false;
}

bool device_any_brought_up(void)
{
	for (char **name = list_devices(); *name; name++)
		if (journal_has(JOURNAL_BROUGHT_UP, format(CLASS "/%s", *name)))
			return true;
	return false;
}

bool device_shares(const struct netdev *netdev, const char *except)
{
	for (char **name = list_devices(); *name; name++) {
		struct device other = { .name = *name };

		if (strcmp(*name, except) && identify(&other) &&
		    other.netdev.index == netdev->index)
			return true;
	}
	return false;
}

void device_create(const char *name, const struct netdev *netdev)
{
	struct nlmsghdr *request = start_request(RDMA_NLDEV_CMD_NEWLINK, 0);

	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_DEV_NAME, name);
	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_LINK_TYPE, "vhca");
	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_NDEV_NAME, netdev->name);
	if (netlink_send(NETLINK_RDMA, request, NULL, NULL))
		die("cannot create %s on %s: %m", name, netdev->name);
}

void device_delete(const struct device *device)
{
	struct nlmsghdr *request = start_request(RDMA_NLDEV_CMD_DELLINK, 0);

	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, device->index);
	if (netlink_send(NETLINK_RDMA, request, NULL, NULL))
		die("cannot delete %s: %m", device->name);
}

bool device_is_active(const struct device *device)
{
	char state[32];

	return read_line(format("%s/ports/%d/state", device->sysfs, PORT), state, sizeof(state)) &&
	       strstr(state, "ACTIVE");
}

/* Returns the GID's index, or -1. Reading an empty entry may fail before the table has ended. */
static int find_gid(const struct device *device, struct in_addr ip)
{
	char path[PATH_MAX], text[INET6_ADDRSTRLEN];
	struct in6_addr gid;

	for (int index = 0;; index++) {
		snprintf(path, sizeof(path), "%s/ports/%d/gids/%d", device->sysfs, PORT, index);
		if (!read_line(path, text, sizeof(text))) {
			if (!exists(path))
				return -1;
		} else if (inet_pton(AF_INET6, text, &gid) == 1 && IN6_IS_ADDR_V4MAPPED(&gid) &&
			   gid.s6_addr32[3] == ip.s_addr) {
			return index;
		}
	}
}

int device_await_gid(const struct device *device, struct in_addr ip)
{
	unsigned int pauses = 0;
	int index;

	while ((index = find_gid(device, ip)) < 0)
		if (!keep_waiting(&pauses))
			die("%s got no GID for %s; its table may be full", device->name,
			    inet_ntoa(ip));
	return index;
}

void device_await_no_gid(const struct device *device, struct in_addr ip)
{
	unsigned int pauses = 0;

	while (find_gid(device, ip) >= 0)
		if (!keep_waiting(&pauses))
			die("%s keeps its GID for %s", device->name, inet_ntoa(ip));
}
