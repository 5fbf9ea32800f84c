// SPDX-License-Identifier: GPL-2.0

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "netlink.h"

/* The kernel makes no part of a dump larger than this. */
#define REPLY_BYTES 32768

static void *append(struct request *request, const void *data, size_t size)
{
	char *end = (char *)request + request->header.nlmsg_len;

	request->header.nlmsg_len += NLMSG_ALIGN(size);
	assert(request->header.nlmsg_len <= sizeof(*request));
	return size ? memcpy(end, data, size) : end;
}

void request_start(struct request *request, int type, int flags, const void *fixed, size_t size)
{
	*request = (struct request){
		.header.nlmsg_len = NLMSG_HDRLEN,
		.header.nlmsg_type = type,
		.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags,
	};
	append(request, fixed, size);
}

struct nlattr *request_put(struct request *request, int type, const void *data, size_t size)
{
	struct nlattr header = { .nla_len = NLA_HDRLEN + size, .nla_type = type };
	struct nlattr *attr = append(request, &header, sizeof(header));

	append(request, data, size);
	return attr;
}

void request_put_u32(struct request *request, int type, __u32 value)
{
	request_put(request, type, &value, sizeof(value));
}

void request_put_string(struct request *request, int type, const char *text)
{
	request_put(request, type, text, strlen(text) + 1);
}

void request_end_nest(struct request *request, struct nlattr *nest)
{
	nest->nla_type |= NLA_F_NESTED;
	nest->nla_len = (char *)request + request->header.nlmsg_len - (char *)nest;
}

/* Returns an errno. Both kinds of last message start with a negative one, or 0. */
static int receive(int fd, reply_handler *handle, void *arg)
{
	static struct nlmsghdr buffer[REPLY_BYTES / sizeof(struct nlmsghdr)];

	for (;;) {
		ssize_t left = recv(fd, buffer, sizeof(buffer), 0);
		struct nlmsghdr *reply;

		if (left < 0)
			return errno;
		for (reply = buffer; NLMSG_OK(reply, left); reply = NLMSG_NEXT(reply, left)) {
			if (reply->nlmsg_type == NLMSG_ERROR || reply->nlmsg_type == NLMSG_DONE)
				return -*(int *)NLMSG_DATA(reply);
			if (handle)
				handle(reply, arg);
		}
	}
}

int request_send(struct request *request, int protocol, reply_handler *handle, void *arg)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);
	int err;

	if (fd < 0)
		return -1;
	if (send(fd, request, request->header.nlmsg_len, 0) < 0)
		err = errno;
	else
		err = receive(fd, handle, arg);
	close(fd);
	errno = err;
	return err ? -1 : 0;
}

const void *reply_find(const struct nlmsghdr *reply, size_t fixed, int type)
{
	size_t offset = NLMSG_SPACE(fixed);

	while (offset + NLA_HDRLEN <= reply->nlmsg_len) {
		const struct nlattr *attr = (const void *)((const char *)reply + offset);

		if (attr->nla_len < NLA_HDRLEN)
			break;
		if ((attr->nla_type & NLA_TYPE_MASK) == type)
			return attr + 1;
		offset += NLA_ALIGN(attr->nla_len);
	}
	return NULL;
}
