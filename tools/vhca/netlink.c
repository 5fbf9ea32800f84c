// SPDX-License-Identifier: GPL-2.0
/* One netlink request at a time. Callers build and parse the messages with libmnl. */

#include <errno.h>
#include <string.h>

#include "system.h"

/* A request has a few attributes, the longest of which is a device's name. */
#define REQUEST_BYTES 256
/* The kernel makes no part of a dump larger than this. */
#define REPLY_BYTES 32768

struct nlmsghdr *netlink_start(int type, int flags)
{
	static struct nlmsghdr buffer[REQUEST_BYTES / sizeof(struct nlmsghdr)];
	struct nlmsghdr *request = mnl_nlmsg_put_header(memset(buffer, 0, sizeof(buffer)));

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	return request;
}

/*
 * An ACK and the end of a dump both start with 0 or a negative errno. libmnl's own handlers
 * would ignore the errno of a dump.
 */
static int handle_last_reply(const struct nlmsghdr *reply, void *arg)
{
	(void)arg;
	errno = -*(const int *)mnl_nlmsg_get_payload(reply);
	return errno ? MNL_CB_ERROR : MNL_CB_STOP;
}

/* Returns 0 or an errno. */
static int send_once(int protocol, const struct nlmsghdr *request, mnl_cb_t handle, void *arg)
{
	static mnl_cb_t control[] = {
		[NLMSG_ERROR] = handle_last_reply,
		[NLMSG_DONE] = handle_last_reply,
	};
	static struct nlmsghdr buffer[REPLY_BYTES / sizeof(struct nlmsghdr)];
	struct mnl_socket *socket = mnl_socket_open2(protocol, SOCK_CLOEXEC);
	int result = MNL_CB_OK, err;

	if (!socket)
		return errno;
	if (mnl_socket_sendto(socket, request, request->nlmsg_len) < 0)
		result = MNL_CB_ERROR;
	while (result == MNL_CB_OK) {
		ssize_t size = mnl_socket_recvfrom(socket, buffer, sizeof(buffer));

		result = size < 0 ? MNL_CB_ERROR :
			 mnl_cb_run2(buffer, size, 0, 0, handle, arg, control,
				     MNL_ARRAY_SIZE(control));
	}
	err = result == MNL_CB_ERROR ? errno : 0;
	mnl_socket_close(socket);
	return err;
}

int netlink_send(int protocol, const struct nlmsghdr *request, mnl_cb_t handle, void *arg)
{
	bool is_dump = (request->nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP;

	/* libmnl ends a dump with EINTR if the kernel's list has changed in the middle of it. */
	do
		errno = send_once(protocol, request, handle, arg);
	while (is_dump && errno == EINTR);
	return errno ? -1 : 0;
}
