/* SPDX-License-Identifier: GPL-2.0 */
/* Multicast groups. */

#ifndef _VHCA_HCA_GROUP_H
#define _VHCA_HCA_GROUP_H

#include "hca.h"

extern const struct ib_device_ops vhca_group_ops;

#endif
