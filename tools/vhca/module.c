// SPDX-License-Identifier: GPL-2.0

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base.h"
#include "module.h"

static bool run_loader(const char *first, const char *second)
{
	char * const argv[] = { "modprobe", "--quiet", (char *)first, (char *)second, NULL };
	int status;
	pid_t pid;

	/* After "su", root's PATH may lack /sbin. */
	errno = posix_spawnp(&pid, "modprobe", NULL, NULL, argv, environ);
	if (errno)
		errno = posix_spawn(&pid, "/sbin/modprobe", NULL, NULL, argv, environ);
	if (errno || waitpid(pid, &status, 0) < 0)
		die("cannot run modprobe: %m");
	return !status;
}

void module_need(const char *name, const char *parameter)
{
	if (!exists(format("/sys/module/%s", name)) && !run_loader(name, parameter))
		die("cannot load the kernel's module %s; \"modprobe %s\" tells why", name, name);
}

/* NULL for a copy of this program elsewhere, whose surroundings may be anybody's. */
static const char *file_in_build_tree(void)
{
	static const char place[] = "/tools/vhca/vhca";
	char *program = realpath("/proc/self/exe", NULL);
	int tree;

	if (!program)
		die("cannot read /proc/self/exe: %m");
	tree = strlen(program) - strlen(place);
	if (tree < 0 || strcmp(program + tree, place))
		return NULL;
	return format("%.*s/vhca.ko", tree, program);
}

const char *module_find(void)
{
	const char *file = getenv("VHCA_MODULE");

	if (file && *file) {
		if (access(file, R_OK))
			die("cannot read VHCA_MODULE, %s: %m", file);
		return file;
	}
	if (run_loader("--dry-run", "vhca"))
		return NULL;
	file = file_in_build_tree();
	if (!file || !exists(file))
		die("the module is neither installed nor built: run make, or set VHCA_MODULE");
	return file;
}

static void load_file(const char *file)
{
	int fd = open(file, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || syscall(SYS_finit_module, fd, "", 0)) {
		if (errno == ENOEXEC)
			die("%s is not a module for the running kernel", file);
		die("cannot load %s: %m; the kernel's log may tell why", file);
	}
	close(fd);
}

void module_load(const char *file)
{
	module_need("ib_uverbs", NULL);
	if (file)
		load_file(file);
	else
		module_need("vhca", NULL);
}

void module_unload(void)
{
	if (!syscall(SYS_delete_module, "vhca", O_NONBLOCK))
		return;
	if (errno == EWOULDBLOCK)
		die("cannot unload the module: it is in use");
	die("cannot unload the module: %m");
}
