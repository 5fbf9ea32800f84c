// SPDX-License-Identifier: GPL-2.0
/* The root directory that commands see. */

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guest.h"

#define ROOT		"root"
#define SHARE_OPTIONS	"trans=virtio,version=9p2000.L,msize=512000,"
/* With these, each entry of the upper directory is a whole file under its own name. */
#define PLAIN_UPPER	"redirect_dir=off,index=off,metacopy=off"
#define DRIVER_FILE	OVERLAY "/etc/libibverbs.d/vhca.driver"

static void must_mount(const char *source, const char *target, const char *type,
		       unsigned long flags, const char *options)
{
	if (!mount(source, target, type, flags, options))
		return;
	if (errno != ENOENT || !make_directory(target) ||
	    mount(source, target, type, flags, options))
		err(1, "cannot mount %s", target);
}

void root_mount_own(void)
{
	must_mount("proc", "/proc", "proc", 0, NULL);
	must_mount("sysfs", "/sys", "sysfs", 0, NULL);
	must_mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL);
	must_mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, NULL);
	must_mount("devtmpfs", "/dev", "devtmpfs", 0, NULL);
	must_mount("devpts", "/dev/pts", "devpts", 0, "gid=5,mode=620,ptmxmode=666");
	must_mount("tmpfs", "/dev/shm", "tmpfs", 0, NULL);
}

/* copy_back.c reads access times, to notice a file that has been mapped. */
static void mount_overlay(void)
{
	must_mount("host", LOWER, "9p", MS_RDONLY, SHARE_OPTIONS "cache=loose");
	must_mount("tmpfs", CHANGES, "tmpfs", MS_STRICTATIME, NULL);
	make_directory(UPPER);
	make_directory(CHANGES "/work");
	must_mount("overlay", OVERLAY, "overlay", MS_STRICTATIME,
		   "lowerdir=" LOWER ",upperdir=" UPPER ",workdir=" CHANGES "/work," PLAIN_UPPER);

	/* In the place of any libvhca that the host has. */
	make_directory(OVERLAY "/etc/libibverbs.d");
	unlink(DRIVER_FILE);
	if (symlink("/run/vhca/lib/vhca.driver", DRIVER_FILE))
		err(1, DRIVER_FILE);
	/* MPI and others look up their own host name. */
	write_file(OVERLAY "/etc/hosts", "\n127.0.1.1 vhca\n");
}

/* The kernel runs modprobe in the root directory of process 1. */
void root_enter(bool for_good)
{
	mount_overlay();
	must_mount(OVERLAY, ROOT, NULL, MS_BIND, NULL);
	must_mount("dev", ROOT "/dev", NULL, MS_BIND | MS_REC, NULL);
	must_mount("proc", ROOT "/proc", NULL, MS_BIND | MS_REC, NULL);
	must_mount("sys", ROOT "/sys", NULL, MS_BIND | MS_REC, NULL);
	must_mount("run", ROOT "/run", NULL, MS_BIND, NULL);
	must_mount("kernel-modules", ROOT "/usr/lib/modules", NULL, MS_BIND, NULL);
	if (for_good)
		must_mount("live", LIVE, "9p", 0, SHARE_OPTIONS "cache=none");

	/* In a mere chroot, no process could make a user namespace. */
	if (chdir(ROOT) || (for_good && mount(".", "/", NULL, MS_MOVE, NULL)) || chroot("."))
		err(1, "cannot change the root directory");
}

/* QEMU cannot save a guest that has a share mounted. */
void root_leave(void)
{
	if (chroot(".") || umount2(ROOT, MNT_DETACH) || umount(OVERLAY) || umount(CHANGES) ||
	    umount(LOWER))
		err(1, "cannot unmount the host's files");
}

bool root_make_live(const char *directory)
{
	char source[sizeof(LIVE) + PATH_MAX];
	struct stat live, seen;

	snprintf(source, sizeof(source), LIVE "%s", directory);
	if (stat(source, &live))
		return false;
	if (stat(directory, &seen))
		make_directory(directory);
	else if (seen.st_dev == live.st_dev && seen.st_ino == live.st_ino)
		return true;
	return !mount(source, directory, NULL, MS_BIND, NULL);
}

/* A remount drops all directory entries that are not in use, which drop_caches may not. */
void root_forget_names(void)
{
	mount(NULL, OVERLAY, NULL, MS_REMOUNT | MS_STRICTATIME, NULL);
	mount(NULL, LOWER, NULL, MS_REMOUNT | MS_RDONLY, NULL);
}
