/* SPDX-License-Identifier: GPL-2.0 */
/* One netlink request at a time. Callers build and parse the messages with libmnl. */
#ifndef VHCA_TOOL_NETLINK_H
#define VHCA_TOOL_NETLINK_H

#include <libmnl/libmnl.h>

/* Returns an empty request, which is valid until the next call. */
struct nlmsghdr *netlink_start(int type, int flags);
/* Calls @handle, unless it is NULL, for each reply. Returns 0, or -1 with errno set. */
int netlink_send(int protocol, const struct nlmsghdr *request, mnl_cb_t handle, void *arg);

#endif /* VHCA_TOOL_NETLINK_H */
