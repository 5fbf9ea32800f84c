/* SPDX-License-Identifier: GPL-2.0 */
/* Counters, for "rdma statistic" and sysfs. */

#ifndef _VHCA_HCA_STATS_H
#define _VHCA_HCA_STATS_H

#include "hca.h"

extern const struct ib_device_ops vhca_stats_ops;

#endif
