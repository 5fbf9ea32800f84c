/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the command finds and changes on the machine: modules, libvhca, netdevs, addresses, RDMA
 * devices and their debugfs files. A function that has no way to report a failure ends the
 * program with a message.
 */
#ifndef VHCA_TOOL_SYSTEM_H
#define VHCA_TOOL_SYSTEM_H

#include <libmnl/libmnl.h>
#include <net/if.h>
#include <netinet/in.h>

#include "util.h"

/* journal.c: what "up" has done, for "down" to undo */

enum journal_action {
	JOURNAL_CREATED,
	JOURNAL_BROUGHT_UP,
};

/* Locks the journal until the program ends, so that only one "up" or "down" runs at a time. */
void journal_open(void);
/*
 * An @object is a directory, usually in sysfs. Entries are named by its inode number, which sysfs
 * does not reuse, so an entry never applies to a later object of the same name.
 */
void journal_add(enum journal_action action, const char *object);
bool journal_has(enum journal_action action, const char *object);
void journal_drop(enum journal_action action, const char *object);

/* module.c: finding, loading and unloading kernel modules */

#define MODULE_SYSFS "/sys/module/vhca"

/* Returns the file to load vhca from, or NULL for the installed module. */
const char *module_find(void);
/* Returns the path of @name beside $VHCA_MODULE, else in the build tree, else NULL. */
const char *module_sibling(const char *name);
void module_load(const char *file);
void module_unload(void);
/* Loads one of the kernel's own modules, if need be. @parameter may be NULL. */
void module_need(const char *name, const char *parameter);

/*
 * library.c: having libibverbs load the libvhca of a build tree. A library that "make install"
 * or a package has installed is left alone.
 */

void library_install(void);
void library_remove(void);

/* netlink.c: one request at a time */

/* Returns an empty request, which is valid until the next call. */
struct nlmsghdr *netlink_start(int type, int flags);
/* Calls @handle, unless it is NULL, for each reply. Returns 0, or -1 with errno set. */
int netlink_send(int protocol, const struct nlmsghdr *request, mnl_cb_t handle, void *arg);

/* netdev.c: the network devices of this namespace */

struct netdev {
	unsigned int index;
	char name[IF_NAMESIZE];
};

bool netdev_find(struct netdev *netdev, unsigned int index);
const char *netdev_sysfs(const struct netdev *netdev);
/* Whether @netdev belongs to a vhca PCI function whose RDMA device has been deleted. */
bool netdev_lacks_rdma_device(const struct netdev *netdev);
/* Whether a VLAN, a bridge or the like is on top of @netdev. */
bool netdev_has_upper(const struct netdev *netdev);
bool netdev_is_up(const struct netdev *netdev);
void netdev_set_up(const struct netdev *netdev, bool up);
void netdev_delete(const struct netdev *netdev);
/* The module makes private netdevs only as it loads. For a later device, "up" makes a dummy. */
void netdev_create_dummy(struct netdev *netdev);
/* Finds the dummy netdev that "up" has made. */
bool netdev_find_dummy(struct netdev *netdev);

/* address.c: the IP addresses of netdevs, and which of them "up" gave */

#define DEFAULT_ADDRESS "192.0.2.1"
#define DEFAULT_PREFIX 24

struct address {
	struct in_addr ip;
	unsigned int prefix;	/* 0 if the user named none */
	unsigned int netdev;
	bool ours;		/* "up" gave it */
};

/* A member that is zero matches any address. */
struct address_filter {
	struct in_addr ip;
	unsigned int netdev, other_than_netdev;
	bool ours;
};

/* Parses A[/PREFIX]. Ends the program unless rdma_cm could use the address. */
struct address address_parse(const char *text);
/* Finds the first IPv4 address that matches. */
bool address_find(struct address *found, struct address_filter filter);
/* Whether @netdev has an address, IPv4 or IPv6, that neither "up" nor the kernel gave it. */
bool address_has_foreign(const struct netdev *netdev);
/* Whether @netdev has an IPv6 address that the kernel still checks for duplicates. */
bool address_has_tentative(const struct netdev *netdev);
void address_add(const struct netdev *netdev, const struct address *address);
void address_delete(const struct netdev *netdev, const struct address *address);

/* device.c: vhca's RDMA devices, and their GIDs */

#define DEFAULT_DEVICE "vhca0"

struct device {
	const char *name;
	const char *sysfs;
	unsigned int index;
	struct netdev netdev;
};

/*
 * Returns false only if the default device is missing. Ends the program if any other is missing,
 * or if the device is not one of vhca's.
 */
bool device_find(struct device *device, const char *name);
bool device_any_left(void);
/* Whether any device has had an "up", and no "down" since. */
bool device_any_brought_up(void);
/* Whether an RDMA device of any driver, other than @except, is on @netdev. */
bool device_shares(const struct netdev *netdev, const char *except);
void device_create(const char *name, const struct netdev *netdev);
void device_delete(const struct device *device);
bool device_is_active(const struct device *device);
/* ib_core updates GIDs from a worker, some time after an address changes. Returns the index. */
int device_await_gid(const struct device *device, struct in_addr ip);
void device_await_no_gid(const struct device *device, struct in_addr ip);

/* debugfs.c: a device's files in debugfs */

/* Returns the directory of the device called @name. */
const char *debugfs_dir(const char *name);
/* Returns all of a file as one string, which the caller frees. */
char *debugfs_read(const char *dir, const char *file);
/* Writes @line with a single write(), as the module requires. */
void debugfs_write(const char *dir, const char *file, const char *line);
/* Ends the program with the module's explanation of the write to @file that has just failed. */
__noreturn void debugfs_die_of_last_error(const char *dir, const char *file);

#endif /* VHCA_TOOL_SYSTEM_H */
