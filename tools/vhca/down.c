// SPDX-License-Identifier: GPL-2.0
/* vhca down: the steps of "up" in reverse, as far as nothing of the user's rests on them. */

#include <string.h>

#include "base.h"
#include "command.h"
#include "journal.h"
#include "library.h"
#include "module.h"
#include "undo.h"

/* Returns whether the device is gone. */
static bool undo_device(const struct device *device)
{
	const struct netdev *netdev = &device->netdev;
	bool made = journal_has(DEED_MADE, device->sysfs);
	bool raised = journal_has(DEED_RAISED, netdev_sysfs(netdev));
	const char *obstacle = undo_obstacle(netdev, device->name);

	undo_address(device);
	if ((made || raised) && obstacle) {
		say("%s stays up: %s has %s that \"up\" did not make; remove it and repeat",
		    device->name, netdev->name, obstacle);
		return false;
	}

	journal_drop(DEED_RAISED, netdev_sysfs(netdev));
	journal_drop(DEED_RAISED, device->sysfs);
	if (made)
		device_delete(device);
	else if (raised)
		netdev_set_up(netdev, false);
	return made;
}

static void down(const struct arguments *arguments)
{
	struct device device;

	if (!device_find(&device, arguments->device) || undo_device(&device)) {
		if (!strcmp(device.name, DEFAULT_DEVICE))
			undo_stand_in();
		if (journal_has(DEED_MADE, MODULE_SYSFS) && !device_any_left())
			module_unload();
	}
	/* A module that "up" loaded keeps its library. */
	if (!journal_has(DEED_MADE, MODULE_SYSFS) && !device_any_raised())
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
	.keeps_journal = true,
	.run = down,
};
