// SPDX-License-Identifier: GPL-2.0
/* Packets can have any alignment, so each header is built or read in a copy. */

#include "ip.h"

void vdev_ip_write(u8 *header, u32 size, const struct vdev_path *path, u32 length)
{
	/* We do not slow down for congestion marks, so we must not claim to be ECN-capable. */
	u8 traffic_class = path->traffic_class & ~INET_ECN_MASK;

	if (size == sizeof(struct iphdr)) {
		/* A packet that cannot be fragmented needs no id. */
		struct iphdr ip = {
			.version = 4,
			.ihl = sizeof(ip) / 4,
			.tos = traffic_class,
			.tot_len = htons(sizeof(ip) + length),
			.frag_off = htons(IP_DF),
			.ttl = path->hop_limit,
			.protocol = IPPROTO_UDP,
		};

		memcpy(&ip.saddr, path->source.raw + VDEV_IPV4_IN_GID, sizeof(ip.saddr));
		memcpy(&ip.daddr, path->destination + VDEV_IPV4_IN_GID, sizeof(ip.daddr));
		ip.check = ip_fast_csum(&ip, ip.ihl);
		memcpy(header, &ip, sizeof(ip));
	} else {
		struct ipv6hdr ip = {
			.payload_len = htons(length),
			.nexthdr = IPPROTO_UDP,
			.hop_limit = path->hop_limit,
		};

		ip6_flow_hdr(&ip, traffic_class, htonl(path->flow_label & IB_GRH_FLOWLABEL_MASK));
		memcpy(&ip.saddr, path->source.raw, sizeof(ip.saddr));
		memcpy(&ip.daddr, path->destination, sizeof(ip.daddr));
		memcpy(header, &ip, sizeof(ip));
	}
}

u32 vdev_ip_read(const u8 *packet, u32 size, u8 *source, u8 *destination)
{
	struct ipv6hdr ip6;
	struct iphdr ip;

	if (size < sizeof(ip))
		return 0;
	memcpy(&ip, packet, sizeof(ip));
	if (ip.version == 4) {
		if (ip.ihl != sizeof(ip) / 4 || ip.protocol != IPPROTO_UDP ||
		    ntohs(ip.tot_len) != size)
			return 0;
		ipv6_addr_set_v4mapped(ip.saddr, &ip6.saddr);
		ipv6_addr_set_v4mapped(ip.daddr, &ip6.daddr);
	} else {
		if (ip.version != 6 || size < sizeof(ip6))
			return 0;
		memcpy(&ip6, packet, sizeof(ip6));
		/* Mapped addresses would pass for IPv4, without having passed its firewall. */
		if (ip6.nexthdr != IPPROTO_UDP || ntohs(ip6.payload_len) != size - sizeof(ip6) ||
		    vdev_gid_is_ipv4(ip6.saddr.s6_addr) || vdev_gid_is_ipv4(ip6.daddr.s6_addr))
			return 0;
	}
	memcpy(source, &ip6.saddr, VDEV_GID_SIZE);
	memcpy(destination, &ip6.daddr, VDEV_GID_SIZE);
	return ip.version == 4 ? sizeof(ip) : sizeof(ip6);
}
