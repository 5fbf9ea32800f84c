// SPDX-License-Identifier: GPL-2.0
/* The IP addresses of netdevs, and which of them "up" gave. */

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

#include <linux/rtnetlink.h>

/* The IFA_PROTO of the addresses that "up" gives, by which they are told from the user's. */
#define OUR_PROTOCOL 118
/* Linux 5.18 added it, and Ubuntu 22.04 has older headers. */
#define IFA_PROTO 11

static const struct {
	in_addr_t network;
	unsigned int prefix;
	const char *what;
} unusable[] = {
	{ 0x00000000, 8, "names no host" },
	{ 0x7f000000, 8, "is a loopback address, which rdma_cm refuses" },
	{ 0xe0000000, 4, "is a multicast address" },
	{ 0xf0000000, 4, "is a reserved or broadcast address" },
};

static unsigned int prefix_of(const struct address *address)
{
	return address->prefix ?: DEFAULT_PREFIX;
}

static in_addr_t mask_of(unsigned int prefix)
{
	return INADDR_BROADCAST << (32 - prefix);
}

static void check_usable(const struct address *address, const char *text)
{
	in_addr_t ip = ntohl(address->ip.s_addr), hosts = ~mask_of(prefix_of(address));

	for (size_t i = 0; i < ARRAY_SIZE(unusable); i++)
		if ((ip & mask_of(unusable[i].prefix)) == unusable[i].network)
			die_of_usage("%s %s", text, unusable[i].what);
	if (prefix_of(address) < 31 && (ip & hosts) == hosts)
		die_of_usage("%s is the broadcast address of its subnet", text);
}

static unsigned int parse_prefix(const char *text)
{
	char *end;
	unsigned long prefix = strtoul(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || prefix < 1 || prefix > 32)
		die_of_usage("a prefix is a number from 1 to 32, not '%s'", text);
	return prefix;
}

struct address address_parse(const char *text)
{
	const char *slash = strchrnul(text, '/');
	struct address address = {};

	if (inet_pton(AF_INET, format("%.*s", (int)(slash - text), text), &address.ip) != 1)
		die_of_usage("'%s' is not an IPv4 address", text);
	if (*slash)
		address.prefix = parse_prefix(slash + 1);
	check_usable(&address, text);
	return address;
}

static void list_addresses(int family, mnl_cb_t handle, void *arg)
{
	struct nlmsghdr *request = netlink_start(RTM_GETADDR, NLM_F_DUMP);
	struct ifaddrmsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	header->ifa_family = family;
	if (netlink_send(NETLINK_ROUTE, request, handle, arg))
		die("cannot list the IP addresses: %m");
}

/* The IP address is 0 in the result unless the reply is about IPv4. */
static struct address parse_reply(const struct nlmsghdr *reply)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(reply);
	struct address address = { .prefix = header->ifa_prefixlen, .netdev = header->ifa_index };
	const struct nlattr *attr;

	mnl_attr_for_each(attr, reply, sizeof(*header)) {
		if (mnl_attr_get_type(attr) == IFA_LOCAL && header->ifa_family == AF_INET)
			address.ip.s_addr = mnl_attr_get_u32(attr);
		else if (mnl_attr_get_type(attr) == IFA_PROTO)
			address.ours = mnl_attr_get_u8(attr) == OUR_PROTOCOL;
	}
	return address;
}

static bool matches(const struct address *address, const struct address_filter *filter)
{
	return (!filter->ip.s_addr || address->ip.s_addr == filter->ip.s_addr) &&
	       (!filter->netdev || address->netdev == filter->netdev) &&
	       address->netdev != filter->other_than_netdev &&
	       (!filter->ours || address->ours);
}

struct search {
	struct address_filter filter;
	struct address *result;
	bool found;
};

static int note_match(const struct nlmsghdr *reply, void *arg)
{
	struct address address = parse_reply(reply);
	struct search *search = arg;

	if (!search->found && address.ip.s_addr && matches(&address, &search->filter)) {
		search->found = true;
		*search->result = address;
	}
	return MNL_CB_OK;
}

bool address_find(struct address *found, struct address_filter filter)
{
	struct search search = { .filter = filter, .result = found };

	list_addresses(AF_INET, note_match, &search);
	return search.found;
}

static int note_foreign(const struct nlmsghdr *reply, void *arg)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(reply);
	bool automatic = header->ifa_family == AF_INET6 && header->ifa_scope == RT_SCOPE_LINK;
	struct search *search = arg;

	if (header->ifa_index == search->filter.netdev && !automatic && !parse_reply(reply).ours)
		search->found = true;
	return MNL_CB_OK;
}

bool address_has_foreign(const struct netdev *netdev)
{
	struct search search = { .filter.netdev = netdev->index };

	list_addresses(AF_UNSPEC, note_foreign, &search);
	return search.found;
}

static int note_tentative(const struct nlmsghdr *reply, void *arg)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(reply);
	struct search *search = arg;

	if (header->ifa_index == search->filter.netdev &&
	    (header->ifa_flags & (IFA_F_TENTATIVE | IFA_F_DADFAILED)) == IFA_F_TENTATIVE)
		search->found = true;
	return MNL_CB_OK;
}

bool address_has_tentative(const struct netdev *netdev)
{
	struct search search = { .filter.netdev = netdev->index };

	list_addresses(AF_INET6, note_tentative, &search);
	return search.found;
}

static int change(int type, int flags, const struct netdev *netdev, const struct address *address)
{
	struct nlmsghdr *request = netlink_start(type, flags);
	struct ifaddrmsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	header->ifa_family = AF_INET;
	header->ifa_prefixlen = prefix_of(address);
	header->ifa_index = netdev->index;
	mnl_attr_put_u32(request, IFA_LOCAL, address->ip.s_addr);
	mnl_attr_put_u32(request, IFA_ADDRESS, address->ip.s_addr);
	mnl_attr_put_u8(request, IFA_PROTO, OUR_PROTOCOL);
	return netlink_send(NETLINK_ROUTE, request, NULL, NULL);
}

void address_add(const struct netdev *netdev, const struct address *address)
{
	if (change(RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL, netdev, address))
		die("cannot give %s to %s: %m", inet_ntoa(address->ip), netdev->name);
}

/* Without promote_secondaries, deleting a subnet's first address deletes its later ones too. */
void address_delete(const struct netdev *netdev, const struct address *address)
{
	const char *sysctl = format("/proc/sys/net/ipv4/conf/%s/promote_secondaries", netdev->name);
	char before[16];
	int failed;

	if (!read_line(sysctl, before, sizeof(before)) || !write_line(sysctl, "1"))
		die("cannot set %s: %m", sysctl);
	failed = change(RTM_DELADDR, 0, netdev, address);
	if (!write_line(sysctl, before))
		die("cannot restore %s: %m", sysctl);
	if (failed)
		die("cannot take %s from %s: %m", inet_ntoa(address->ip), netdev->name);
}
