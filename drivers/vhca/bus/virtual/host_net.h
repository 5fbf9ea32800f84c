/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's names for packet formats: see device/host.h. */

#ifndef _VHCA_HOST_NET_H
#define _VHCA_HOST_NET_H

#include <linux/bitfield.h>
#include <linux/crc32.h>
#include <net/inet_ecn.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_pack.h>

#include "compat.h"

#endif
