/* SPDX-License-Identifier: GPL-2.0 */
/* Big-endian fields of any width, at any alignment. */

#ifndef _VDEV_BYTES_H
#define _VDEV_BYTES_H

#include "host.h"

static __always_inline u64 vdev_get(const u8 *bytes, u32 size)
{
	u64 value = 0;

	for (u32 i = 0; i < size; i++)
		value = value << 8 | bytes[i];
	return value;
}

static __always_inline void vdev_put(u8 *bytes, u32 size, u64 value)
{
	for (; size--; value >>= 8)
		bytes[size] = value;
}

#endif
