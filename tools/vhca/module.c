// SPDX-License-Identifier: GPL-2.0
/* Finding, loading and unloading kernel modules. */

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "system.h"

static bool run_modprobe(const char *first, const char *second)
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

static const char *kernel_release(void)
{
	static struct utsname system;

	uname(&system);
	return system.release;
}

void module_need(const char *name, const char *parameter)
{
	if (exists(format("/sys/module/%s", name)) || run_modprobe(name, parameter))
		return;
	if (!run_modprobe("--dry-run", name))
		die("Linux %s lacks the module %s; on Ubuntu, install linux-modules-extra-%s",
		    kernel_release(), name, kernel_release());
	die("cannot load the kernel's module %s; \"modprobe %s\" tells why", name, name);
}

/* If the DKMS package is installed, ends the program with the reason that it has no module. */
static void explain_dkms(void)
{
	const char *release = kernel_release();
	glob_t found;

	if (glob("/usr/src/vhca-*/dkms.conf", 0, NULL, &found))
		return;
	if (!exists(format("/lib/modules/%s/build/Makefile", release)))
		die("DKMS needs the kernel's headers to build the module: install linux-headers-%s",
		    release);
	die("DKMS has not built the module for Linux %s; \"dkms autoinstall\" tells why", release);
}

static bool file_says(const char *path, const char *word)
{
	char line[80];

	return read_line(path, line, sizeof(line)) && strstr(line, word);
}

/* Returns a sentence to append to the message about a failed load, or "". */
static const char *signature_hint(void)
{
	static const char lockdown[] = "/sys/kernel/security/lockdown";

	if (file_says("/sys/module/module/parameters/sig_enforce", "Y") ||
	    (exists(lockdown) && !file_says(lockdown, "[none]")))
		return ". This kernel takes only signed modules, as under Secure Boot";
	return "";
}

/*
 * Returns NULL if this program has been copied out of its build tree, since anybody may own the
 * files around the copy.
 */
static const char *file_in_build_tree(const char *name)
{
	static const char place[] = "/tools/vhca/vhca";
	char *program = realpath("/proc/self/exe", NULL);
	int tree;

	if (!program)
		die("cannot read /proc/self/exe: %m");
	tree = strlen(program) - strlen(place);
	if (tree < 0 || strcmp(program + tree, place))
		return NULL;
	return format("%.*s/%s", tree, program, name);
}

const char *module_sibling(const char *name)
{
	const char *file = getenv("VHCA_MODULE");

	if (!file || !*file)
		return file_in_build_tree(name);
	return format("%.*s%s", (int)(basename(file) - file), file, name);
}

const char *module_find(void)
{
	const char *file = getenv("VHCA_MODULE");

	if (file && *file) {
		if (access(file, R_OK))
			die("cannot read VHCA_MODULE, %s: %m", file);
		return file;
	}
	if (run_modprobe("--dry-run", "vhca"))
		return NULL;
	file = file_in_build_tree("vhca.ko");
	if (file && exists(file))
		return file;
	explain_dkms();
	die("the module is neither installed nor built for Linux %s: run %s, or set VHCA_MODULE",
	    kernel_release(), file ? "make" : "make install");
}

static void load_file(const char *file)
{
	int fd = open(file, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || syscall(SYS_finit_module, fd, "", 0)) {
		int error = errno;

		if (error == ENOEXEC)
			die("%s is not a module for the running kernel", file);
		die("cannot load %s: %s; the kernel's log may tell why%s", file, strerror(error),
		    signature_hint());
	}
	close(fd);
}

void module_load(const char *file)
{
	module_need("ib_uverbs", NULL);
	if (file)
		load_file(file);
	else if (!run_modprobe("vhca", NULL))
		die("cannot load the installed module; \"modprobe vhca\" tells why%s",
		    signature_hint());
}

void module_unload(void)
{
	if (!syscall(SYS_delete_module, "vhca", O_NONBLOCK))
		return;
	if (errno == EWOULDBLOCK)
		die("cannot unload the module: it is in use");
	die("cannot unload the module: %m");
}
