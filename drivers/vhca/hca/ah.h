/* SPDX-License-Identifier: GPL-2.0 */
/* Address handles, which are entries of the device's address table. */

#ifndef _VHCA_HCA_AH_H
#define _VHCA_HCA_AH_H

#include <vhca/address.h>

#include "hca.h"

struct vhca_ah {
	struct ib_ah ibah;
	u32 index;
};

static inline struct vhca_ah *to_vhca_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct vhca_ah, ibah);
}

extern const struct ib_device_ops vhca_ah_ops;

int vhca_addresses_start(struct vhca_dev *dev);
void vhca_addresses_stop(struct vhca_dev *dev);

#endif
