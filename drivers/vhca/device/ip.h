/* SPDX-License-Identifier: GPL-2.0 */
/* Paths between addresses, and the IP headers that RoCEv2 packets have on them. */

#ifndef _VDEV_IP_H
#define _VDEV_IP_H

#include <vhca/command.h>

#include "host.h"

#define VDEV_IPV4_SIZE 20
#define VDEV_IPV6_SIZE 40
#define VDEV_FLOW_LABEL_MASK 0xfffff
/* The bits of a service level that are an Ethernet priority. */
#define VDEV_PRIORITY_MASK 7

struct vdev_path {
	struct vhca_gid source;
	u8 destination[VDEV_GID_SIZE];
	u32 flow_label;
	u8 hop_limit;
	u8 traffic_class;
	u8 service_level;
};

static inline bool vdev_gid_is_multicast(const u8 *gid)
{
	return vdev_gid_is_ipv4(gid) ? gid[VDEV_IPV4_IN_GID] >> 4 == 0xe : gid[0] == 0xff;
}

static inline u32 vdev_ip_size(const struct vdev_path *path)
{
	return vdev_gid_is_ipv4(path->source.raw) && vdev_gid_is_ipv4(path->destination) ?
	       VDEV_IPV4_SIZE : VDEV_IPV6_SIZE;
}

/* The header for @length bytes of UDP. @size is that of vdev_ip_size(). */
void vdev_ip_write(u8 *header, u32 size, const struct vdev_path *path, u32 length);

/*
 * Finds the addresses in a packet of @size bytes. Returns the size of its header,
 * or 0 unless that is a plain one, of UDP, and of that size.
 */
u32 vdev_ip_read(const u8 *packet, u32 size, u8 *source, u8 *destination);

#endif
