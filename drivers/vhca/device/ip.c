// SPDX-License-Identifier: GPL-2.0

#include "bytes.h"
#include "ip.h"

#define IPV4_PLAIN (4 << 4 | VDEV_IPV4_SIZE / 4)
#define IPV4_DONT_FRAGMENT 0x4000
#define PROTOCOL_UDP 17
#define ECN_MASK 3

/* We do not slow down for congestion marks, so our packets must not claim to be ECN-capable. */
static u8 vdev_ip_traffic_class(const struct vdev_path *path)
{
	return path->traffic_class & ~ECN_MASK;
}

static void write_ipv4(u8 *header, const struct vdev_path *path, u32 length)
{
	u32 sum = 0;

	header[0] = IPV4_PLAIN;
	header[1] = vdev_ip_traffic_class(path);
	vdev_put(header + 2, 2, VDEV_IPV4_SIZE + length);
	/* What cannot be fragmented needs no identification. */
	vdev_put(header + 4, 4, IPV4_DONT_FRAGMENT);
	header[8] = path->hop_limit;
	header[9] = PROTOCOL_UDP;
	vdev_put(header + 10, 2, 0);
	memcpy(header + 12, path->source.raw + VDEV_IPV4_IN_GID, 4);
	memcpy(header + 16, path->destination + VDEV_IPV4_IN_GID, 4);

	for (u32 i = 0; i < VDEV_IPV4_SIZE; i += 2)
		sum += vdev_get(header + i, 2);
	sum = (sum & 0xffff) + (sum >> 16);
	vdev_put(header + 10, 2, ~(sum + (sum >> 16)));
}

static void write_ipv6(u8 *header, const struct vdev_path *path, u32 length)
{
	vdev_put(header, 4, 6U << 28 | vdev_ip_traffic_class(path) << 20 |
			    (path->flow_label & VDEV_FLOW_LABEL_MASK));
	vdev_put(header + 4, 2, length);
	header[6] = PROTOCOL_UDP;
	header[7] = path->hop_limit;
	memcpy(header + 8, path->source.raw, VDEV_GID_SIZE);
	memcpy(header + 24, path->destination, VDEV_GID_SIZE);
}

void vdev_ip_write(u8 *header, u32 size, const struct vdev_path *path, u32 length)
{
	if (size == VDEV_IPV4_SIZE)
		write_ipv4(header, path, length);
	else
		write_ipv6(header, path, length);
}

static void map_ipv4(u8 *gid, const u8 *address)
{
	memset(gid, 0, VDEV_IPV4_IN_GID);
	vdev_put(gid + VDEV_IPV4_IN_GID - 2, 2, 0xffff);
	memcpy(gid + VDEV_IPV4_IN_GID, address, 4);
}

u32 vdev_ip_read(const u8 *packet, u32 size, u8 *source, u8 *destination)
{
	if (size >= VDEV_IPV4_SIZE && packet[0] == IPV4_PLAIN && packet[9] == PROTOCOL_UDP &&
	    vdev_get(packet + 2, 2) == size) {
		map_ipv4(source, packet + 12);
		map_ipv4(destination, packet + 16);
		return VDEV_IPV4_SIZE;
	}
	if (size < VDEV_IPV6_SIZE || packet[0] >> 4 != 6 || packet[6] != PROTOCOL_UDP ||
	    vdev_get(packet + 4, 2) != size - VDEV_IPV6_SIZE)
		return 0;

	memcpy(source, packet + 8, VDEV_GID_SIZE);
	memcpy(destination, packet + 24, VDEV_GID_SIZE);
	/* These would pass for IPv4 addresses, behind the back of its firewall. */
	return vdev_gid_is_ipv4(source) || vdev_gid_is_ipv4(destination) ? 0 : VDEV_IPV6_SIZE;
}
