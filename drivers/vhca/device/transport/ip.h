/* SPDX-License-Identifier: GPL-2.0 */
/* The IP headers of RoCEv2 packets, which a UD receive also gets in place of a GRH. */

#ifndef _VDEV_TRANSPORT_IP_H
#define _VDEV_TRANSPORT_IP_H

#include "device/burst.h"
#include "host_net.h"

static inline bool vdev_ip_is_multicast(const u8 *gid)
{
	return vdev_gid_is_ipv4(gid) ? gid[VDEV_IPV4_IN_GID] >> 4 == 0xe : gid[0] == 0xff;
}

static inline u32 vdev_ip_size(const struct vdev_path *path)
{
	return vdev_gid_is_ipv4(path->source.raw) && vdev_gid_is_ipv4(path->destination) ?
	       sizeof(struct iphdr) : sizeof(struct ipv6hdr);
}

/* Sets a datagram's network type, and returns where its IP header of @size bytes goes. */
static inline u8 *vdev_ip_place_in_grh(struct vdev_datagram *datagram, u32 size)
{
	datagram->network = size == sizeof(struct iphdr) ? VHCA_CQE_IPV4 : VHCA_CQE_IPV6;
	return datagram->grh + sizeof(datagram->grh) - size;
}

/* Writes the header for @length bytes of UDP. @size is vdev_ip_size(@path). */
void vdev_ip_write(u8 *header, u32 size, const struct vdev_path *path, u32 length);

/*
 * Gets the addresses of a packet of @size bytes, as GIDs. Returns the size of its header; or 0 if
 * the packet is not UDP, has options or extension headers, or gives another size.
 */
u32 vdev_ip_read(const u8 *packet, u32 size, u8 *source, u8 *destination);

#endif
