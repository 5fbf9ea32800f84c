// SPDX-License-Identifier: GPL-2.0
/* Unloading vhca at the end, when a leak or a forgotten timer shows. */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guest.h"

#define UNLOAD_PERIOD_US 10000
#define UNLOAD_TRIES	6000

/* Reports on an unloaded module have addresses in place of names, so the log gets its address. */
static bool log_module(const char *name)
{
	FILE *modules = fopen("/proc/modules", "re");
	bool found = false;
	char line[512];

	while (modules && !found && fgets(line, sizeof(line), modules))
		found = !strncmp(line, name, strlen(name)) && line[strlen(name)] == ' ';
	if (found)
		write_all(STDOUT_FILENO, line, strlen(line));
	if (modules)
		fclose(modules);
	return found;
}

/* Processes that have been killed take a moment to close their files. */
static bool remove_module(const char *name)
{
	if (!log_module(name))
		return true;
	for (int i = 0; i < UNLOAD_TRIES; i++) {
		if (!syscall(SYS_delete_module, name, O_NONBLOCK))
			return true;
		if (errno != EWOULDBLOCK)
			break;
		usleep(UNLOAD_PERIOD_US);
	}
	warn("cannot unload %s", name);
	return false;
}

bool stop_unload(const struct request *request)
{
	sync();
	if (!remove_module("vhca_kunit") || !remove_module("vhca"))
		return false;
	if (access("/sys/kernel/debug/kmemleak", F_OK) && access("/sys/kernel/debug/gcov", F_OK))
		return true;
	return run_script("/run/vhca/examine", request->directory, request->environment);
}
