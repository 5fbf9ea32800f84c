/* SPDX-License-Identifier: GPL-2.0 */
/* One netlink request at a time, and its replies. */
#ifndef VHCA_TOOL_NETLINK_H
#define VHCA_TOOL_NETLINK_H

#include <stddef.h>

#include <linux/netlink.h>

struct request {
	struct nlmsghdr header;
	char body[256];
};

/* @fixed is the family's own header, which comes before the attributes. */
void request_start(struct request *request, int type, int flags, const void *fixed, size_t size);
struct nlattr *request_put(struct request *request, int type, const void *data, size_t size);
void request_put_u32(struct request *request, int type, __u32 value);
void request_put_string(struct request *request, int type, const char *text);
/* Makes all that was put after @nest a part of it. */
void request_end_nest(struct request *request, struct nlattr *nest);

typedef void reply_handler(const struct nlmsghdr *reply, void *arg);

/* Calls @handle, if any, for each reply. Returns 0, or -1 with errno set. */
int request_send(struct request *request, int protocol, reply_handler *handle, void *arg);

/* The payload of an attribute, or NULL. @fixed is the size of the family's header. */
const void *reply_find(const struct nlmsghdr *reply, size_t fixed, int type);

#endif /* VHCA_TOOL_NETLINK_H */
