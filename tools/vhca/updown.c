// SPDX-License-Identifier: GPL-2.0
/*
 * vhca up and vhca down.
 *
 * "up" checks all that the user can get wrong before its first change, and notes each change in
 * the journal. "down" undoes the changes in reverse, unless something of the user's needs them.
 */

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "command.h"
#include "system.h"

/*
 * Returns what the user has put on @netdev and would lose if it were deleted or set down, or NULL.
 * @device is the RDMA device that "up" was run for, and does not count.
 */
static const char *find_dependent(const struct netdev *netdev, const char *device)
{
	if (address_has_foreign(netdev))
		return "an address";
	if (device_shares(netdev, device))
		return "an RDMA device";
	if (netdev_has_upper(netdev))
		return "an upper netdev";
	return NULL;
}

static bool remove_our_address(const struct netdev *netdev, struct address *address)
{
	struct address_filter ours = { .netdev = netdev->index, .ours = true };

	if (!address_find(address, ours))
		return false;
	address_delete(netdev, address);
	return true;
}

/* Removes the address that "up" gave, if there is one. */
static void undo_address(const struct device *device)
{
	struct address address;

	if (remove_our_address(&device->netdev, &address))
		device_await_no_gid(device, address.ip);
}

/*
 * Deletes the dummy netdev that "up" made for a default device that is now gone. If the user has
 * put something on the netdev, it stays, and is the user's from now on.
 */
static void undo_dummy_netdev(void)
{
	struct address address;
	struct netdev netdev;

	if (!netdev_find_dummy(&netdev))
		return;
	remove_our_address(&netdev, &address);
	if (find_dependent(&netdev, DEFAULT_DEVICE))
		journal_drop(JOURNAL_CREATED, netdev_sysfs(&netdev));
	else
		netdev_delete(&netdev);
}

/* Without --address, prefer the address from an earlier "up", then any that the netdev has. */
static struct address choose_address(const char *requested, const struct netdev *netdev)
{
	struct address address;

	if (!requested && netdev) {
		struct address_filter any = { .netdev = netdev->index };
		struct address_filter ours = { .netdev = netdev->index, .ours = true };

		if (address_find(&address, ours) || address_find(&address, any))
			return address;
	}
	return address_parse(requested ?: DEFAULT_ADDRESS);
}

/* rdma_cm finds the device by the address, so no two netdevs may share one. */
static void check_free(const struct address *address, unsigned int own_netdev)
{
	struct address_filter elsewhere = { .ip = address->ip, .other_than_netdev = own_netdev };
	struct address conflict;
	struct netdev netdev;

	if (!address_find(&conflict, elsewhere) || !netdev_find(&netdev, conflict.netdev))
		return;
	if (netdev_lacks_rdma_device(&netdev))
		die("%s belongs to %s, a PCI function without its RDMA device; reset or rebind it",
		    inet_ntoa(address->ip), netdev.name);
	die("%s belongs to %s; choose another with --address", inet_ntoa(address->ip), netdev.name);
}

/*
 * A deleted default device leaves its dummy netdev behind. Returns that netdev's index if it still
 * has @address from an earlier "up", which is then no conflict, and otherwise 0.
 */
static unsigned int leftover_netdev(const struct address *address)
{
	struct address_filter ours = { .ip = address->ip, .ours = true };
	struct address found;
	struct netdev netdev;

	if (!netdev_find_dummy(&netdev))
		return 0;
	ours.netdev = netdev.index;
	return address_find(&found, ours) ? netdev.index : 0;
}

/* A loaded module is not reloaded: it may have other devices, and be another build. */
static void make_default_device(struct device *device)
{
	bool loaded = exists(MODULE_SYSFS);
	const char *file = loaded ? NULL : module_find();
	struct netdev netdev;

	undo_dummy_netdev();
	if (!loaded) {
		module_load(file);
		journal_add(JOURNAL_CREATED, MODULE_SYSFS);
	}
	if (!device_find(device, DEFAULT_DEVICE)) {
		netdev_create_dummy(&netdev);
		device_create(DEFAULT_DEVICE, &netdev);
		if (!device_find(device, DEFAULT_DEVICE))
			die(DEFAULT_DEVICE " was deleted or renamed as soon as it was made");
	}
	journal_add(JOURNAL_CREATED, device->sysfs);
}

static void bring_up_netdev(const struct netdev *netdev)
{
	if (netdev_is_up(netdev))
		return;
	netdev_set_up(netdev, true);
	journal_add(JOURNAL_BROUGHT_UP, netdev_sysfs(netdev));
}

/* A netdev has at most one address from "up". An address of the user's keeps its prefix. */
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

	check_free(&address, found ? device.netdev.index : leftover_netdev(&address));
	if (!found)
		make_default_device(&device);
	module_need("ib_uverbs", NULL);
	module_need("rdma_ucm", NULL);
	bring_up_netdev(&device.netdev);
	give_address(&device, &address);
	gid = device_await_gid(&device, address.ip);
	if (device_is_active(&device))
		await_ipv6(&device.netdev);
	journal_add(JOURNAL_BROUGHT_UP, device.sysfs);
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
	.locks_journal = true,
	.run = up,
};

/* Returns whether the device is gone. */
static bool undo_device(const struct device *device)
{
	const struct netdev *netdev = &device->netdev;
	bool made = journal_has(JOURNAL_CREATED, device->sysfs);
	bool brought_up = journal_has(JOURNAL_BROUGHT_UP, netdev_sysfs(netdev));
	const char *dependent = find_dependent(netdev, device->name);

	undo_address(device);
	if ((made || brought_up) && dependent) {
		say("%s stays up: %s has %s that \"up\" did not make; remove it and repeat",
		    device->name, netdev->name, dependent);
		return false;
	}

	journal_drop(JOURNAL_BROUGHT_UP, netdev_sysfs(netdev));
	journal_drop(JOURNAL_BROUGHT_UP, device->sysfs);
	if (made)
		device_delete(device);
	else if (brought_up)
		netdev_set_up(netdev, false);
	return made;
}

static void down(const struct arguments *arguments)
{
	struct device device;

	if (!device_find(&device, arguments->device) || undo_device(&device)) {
		if (!strcmp(device.name, DEFAULT_DEVICE))
			undo_dummy_netdev();
		if (journal_has(JOURNAL_CREATED, MODULE_SYSFS) && !device_any_left())
			module_unload();
	}
	/* The copy of libvhca stays as long as a module that "up" loaded does. */
	if (!journal_has(JOURNAL_CREATED, MODULE_SYSFS) && !device_any_brought_up())
		library_remove();
}

const struct command down_command = {
	.name = "down",
	.synopsis = "down",
	.help = "    Undo what \"up\" did, and only that: its address goes, then the device,\n"
		"    the module and the copy of libvhca if \"up\" made them. A device stays\n"
		"    while anything of yours is on its netdev, and the rest while there are\n"
		"    other devices.\n",
	.options = "",
	.locks_journal = true,
	.run = down,
};
