// SPDX-License-Identifier: GPL-2.0
/* vhca up. All that the user can get wrong is checked before the first change. */

#include <arpa/inet.h>
#include <stdio.h>

#include "address.h"
#include "base.h"
#include "command.h"
#include "journal.h"
#include "library.h"
#include "module.h"
#include "undo.h"

/* With no wish from the user, an address that the netdev has will do, and ours is best. */
static struct address choose_address(const char *wish, const struct netdev *netdev)
{
	struct address address;

	if (!wish && netdev) {
		struct address_filter any = { .netdev = netdev->index };
		struct address_filter ours = { .netdev = netdev->index, .ours = true };

		if (address_find(&address, ours) || address_find(&address, any))
			return address;
	}
	return address_parse(wish ?: DEFAULT_ADDRESS);
}

/* rdma_cm finds the device by the address, so no two netdevs may share one. */
static void check_free(const struct address *address, unsigned int own_netdev)
{
	struct address_filter elsewhere = { .ip = address->ip, .other_than_netdev = own_netdev };
	struct address rival;
	struct netdev netdev;

	if (!address_find(&rival, elsewhere) || !netdev_find(&netdev, rival.netdev))
		return;
	if (netdev_is_of_bare_function(&netdev))
		die("%s belongs to %s, a PCI function without its RDMA device; reset or rebind it",
		    inet_ntoa(address->ip), netdev.name);
	die("%s belongs to %s; choose another with --address", inet_ntoa(address->ip), netdev.name);
}

/* The netdev that an earlier default device left with @address, which is ours to take back. */
static unsigned int former_holder(const struct address *address)
{
	struct address_filter ours = { .ip = address->ip, .ours = true };
	struct address found;
	struct netdev netdev;

	if (!netdev_find_stand_in(&netdev))
		return 0;
	ours.netdev = netdev.index;
	return address_find(&found, ours) ? netdev.index : 0;
}

/* A module that is loaded stays so: it may have other devices, and be another build. */
static void make_default_device(struct device *device)
{
	bool loaded = exists(MODULE_SYSFS);
	const char *file = loaded ? NULL : module_find();
	struct netdev netdev;

	undo_stand_in();
	if (!loaded) {
		module_load(file);
		journal_add(DEED_MADE, MODULE_SYSFS);
	}
	if (!device_find(device, DEFAULT_DEVICE)) {
		netdev_create_stand_in(&netdev);
		device_create(DEFAULT_DEVICE, &netdev);
		if (!device_find(device, DEFAULT_DEVICE))
			die(DEFAULT_DEVICE " was deleted or renamed as soon as it was made");
	}
	journal_add(DEED_MADE, device->sysfs);
}

static void raise_netdev(const struct netdev *netdev)
{
	if (netdev_is_up(netdev))
		return;
	netdev_set_up(netdev, true);
	journal_add(DEED_RAISED, netdev_sysfs(netdev));
}

/* A device has one address of ours at most. The user's own keep their prefixes. */
static void give_address(const struct device *device, const struct address *address)
{
	struct address_filter same = { .ip = address->ip, .netdev = device->netdev.index };
	struct address present;
	bool has_it = address_find(&present, same);

	if (has_it && present.ours && (!address->prefix || address->prefix == present.prefix))
		return;
	undo_address(device);
	if (!has_it || present.ours)
		address_add(&device->netdev, address);
}

/* GID 0 is listed at once, but nothing can connect to it until its address is usable. */
static void await_ipv6(const struct netdev *netdev)
{
	unsigned int pauses = 0;

	while (address_has_tentative(netdev))
		if (!keep_waiting(&pauses)) {
			say("%s's IPv6 addresses are still tentative", netdev->name);
			return;
		}
}

static void up(const struct arguments *arguments)
{
	struct device device;
	bool found = device_find(&device, arguments->device);
	struct address address = choose_address(arguments->address, found ? &device.netdev : NULL);
	int gid;

	check_free(&address, found ? device.netdev.index : former_holder(&address));
	if (!found)
		make_default_device(&device);
	module_need("ib_uverbs", NULL);
	module_need("rdma_ucm", NULL);
	raise_netdev(&device.netdev);
	give_address(&device, &address);
	gid = device_await_gid(&device, address.ip);
	if (device_is_active(&device))
		await_ipv6(&device.netdev);
	journal_add(DEED_RAISED, device.sysfs);
	library_install();

	printf("device: %s\nnetdev: %s\naddress: %s\ngid index: %d\n", device.name,
	       device.netdev.name, inet_ntoa(address.ip), gid);
	if (!device_is_active(&device))
		say("the port is down until %s has a carrier", device.netdev.name);
}

const struct command up_command = {
	.name = "up",
	.synopsis = "up [--address A[/PREFIX]]",
	.help = "    Make the device ready, and print its address and GID index. Loads the\n"
		"    module and creates vhca0 if need be; running it again is harmless.\n"
		"    The module is $VHCA_MODULE, else the installed one, else the build tree's.\n"
		"    Unless libvhca is installed, programs get a copy of the one beside it.\n"
		"    A is an IPv4 address, and replaces the one from an earlier \"up\". Without\n"
		"    it, the netdev keeps the address that it has, or gets 192.0.2.1/24.\n",
	.options = "a",
	.keeps_journal = true,
	.run = up,
};
