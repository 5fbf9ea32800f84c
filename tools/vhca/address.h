/* SPDX-License-Identifier: GPL-2.0 */
/* The IP addresses of netdevs, and which of them "up" gave. */
#ifndef VHCA_TOOL_ADDRESS_H
#define VHCA_TOOL_ADDRESS_H

#include <netinet/in.h>

#include "netdev.h"

#define DEFAULT_ADDRESS "192.0.2.1"
#define DEFAULT_PREFIX 24

struct address {
	struct in_addr ip;
	/* 0 if the user named none. */
	unsigned int prefix;
	unsigned int netdev;
	bool ours;
};

/* A[/PREFIX]. Ends the program unless rdma_cm could use it. */
struct address address_parse(const char *text);

/* Zero matches anything. */
struct address_filter {
	struct in_addr ip;
	unsigned int netdev, other_than_netdev;
	bool ours;
};

/* The first IPv4 address that matches. */
bool address_find(struct address *found, struct address_filter filter);
/* Whether it has an address, IPv4 or IPv6, that neither "up" nor the kernel gave it. */
bool address_has_foreign(const struct netdev *netdev);
/* Whether it has an IPv6 address that the kernel still checks for duplicates. */
bool address_has_tentative(const struct netdev *netdev);

void address_add(const struct netdev *netdev, const struct address *address);
void address_delete(const struct netdev *netdev, const struct address *address);

#endif /* VHCA_TOOL_ADDRESS_H */
