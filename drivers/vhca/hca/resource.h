/* SPDX-License-Identifier: GPL-2.0 */
/* What "rdma resource show -dd" adds about our objects. */

#ifndef _VHCA_HCA_RESOURCE_H
#define _VHCA_HCA_RESOURCE_H

#include "hca.h"

extern const struct ib_device_ops vhca_resource_ops;

#endif
