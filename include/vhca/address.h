/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The address table: where datagrams go.
 *
 * Consumers make address handles in atomic context, where no command can run.
 * So the table is an array in DMA memory, zeroed at first, which the driver
 * writes as it likes and the device reads for each datagram.
 */

#ifndef _VHCA_ADDRESS_H
#define _VHCA_ADDRESS_H

#include <linux/types.h>

#define VHCA_ADDRESSES 65536

/*
 * An entry is valid while @version is odd. The driver increments it after it
 * has filled the entry, and again to withdraw it.
 */
struct vhca_address {
	__u8 dgid[16];
	__u32 version;
	__u32 pdn;
	__u32 flow_label;
	__u8 sgid_index;
	__u8 hop_limit;
	__u8 traffic_class;
	__u8 reserved;
};

#endif
