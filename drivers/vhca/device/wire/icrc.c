// SPDX-License-Identifier: GPL-2.0
/* The invariant CRC: Ethernet's, with ones in place of all that a router may change. */

#include "roce.h"

/* Stands for InfiniBand's local route header. */
#define PREFIX_SIZE 8

void vdev_icrc(u8 *icrc, const u8 *bytes, u32 size, u32 ip_size)
{
	u8 masked[PREFIX_SIZE + VDEV_IPV6_SIZE + VDEV_UDP_SIZE + VDEV_BTH_SIZE] __aligned(8);
	u32 headers = ip_size + VDEV_UDP_SIZE + VDEV_BTH_SIZE, crc;
	u8 *ip = masked + PREFIX_SIZE, *udp = ip + ip_size, *bth = udp + VDEV_UDP_SIZE;

	memset(masked, 0xff, PREFIX_SIZE);
	memcpy(ip, bytes, headers);
	if (ip_size == VDEV_IPV4_SIZE) {
		ip[1] = 0xff;			/* type of service */
		ip[8] = 0xff;			/* time to live */
		memset(ip + 10, 0xff, 2);	/* checksum */
	} else {
		ip[0] |= 0x0f;			/* traffic class ... */
		memset(ip + 1, 0xff, 3);	/* ... and flow label */
		ip[7] = 0xff;			/* hop limit */
	}
	memset(udp + 6, 0xff, 2);		/* checksum */
	bth[4] = 0xff;				/* congestion marks */

	crc = crc32_le(U32_MAX, masked, PREFIX_SIZE + headers);
	crc = ~crc32_le(crc, bytes + headers, size - headers - VDEV_ICRC_SIZE);
	for (u32 i = 0; i < VDEV_ICRC_SIZE; i++)
		icrc[i] = crc >> 8 * i;
}
