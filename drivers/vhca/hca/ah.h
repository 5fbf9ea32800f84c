/* SPDX-License-Identifier: GPL-2.0 */
/* Address handles. The device knows nothing of them: a post copies the address vector. */

#ifndef _VHCA_HCA_AH_H
#define _VHCA_HCA_AH_H

#include <vhca/ring.h>

#include "hca.h"

struct vhca_ah {
	struct ib_ah ibah;
	u32 number;
	struct vhca_av av;
};

static inline struct vhca_ah *to_vhca_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct vhca_ah, ibah);
}

extern const struct ib_device_ops vhca_ah_ops;

/* One that is not valid if no address handle of @ibpd has that number. */
struct vhca_av vhca_ah_find_av(struct ib_pd *ibpd, u32 number);

#endif
