/* SPDX-License-Identifier: GPL-2.0 */
/* Differences between kernels. Kbuild probes the headers for HAVE_*. */

#ifndef _VHCA_COMPAT_H
#define _VHCA_COMPAT_H

#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

/* rdma_umem_for_each_dma_block() */
#ifdef HAVE_RDMA_ITER_H
#include <rdma/iter.h>
#endif

/* Linux 6.1 lacks this header, and Debian builds it without KUnit. */
#if IS_ENABLED(CONFIG_KUNIT)
#include <kunit/visibility.h>
#else
#define EXPORT_SYMBOL_IF_KUNIT(...)
#endif

/* The last argument of create_cq(). */
#ifdef HAVE_CREATE_CQ_ATTRS
#define vhca_create_cq_arg uverbs_attr_bundle

static inline struct ib_udata *vhca_create_cq_udata(struct uverbs_attr_bundle *attrs)
{
	return attrs ? &attrs->driver_udata : NULL;
}
#else
#define vhca_create_cq_arg ib_udata

static inline struct ib_udata *vhca_create_cq_udata(struct ib_udata *udata)
{
	return udata;
}
#endif

/* Flush and atomic write came together. */
#ifdef HAVE_FLUSH
#define VHCA_HAS_PLACEMENT 1
#define VHCA_PLACEMENT_CAPS (IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_ATOMIC_WRITE)
#else
#define VHCA_HAS_PLACEMENT 0
#define VHCA_PLACEMENT_CAPS 0
#endif

/* These take a struct socket, and need <net/udp_tunnel.h>. */
#ifdef HAVE_ENCAP_ENABLE_SK
#define vhca_udp_encap_enable(socket) udp_tunnel_encap_enable((socket)->sk)
#else
#define vhca_udp_encap_enable(socket) udp_tunnel_encap_enable(socket)
#endif

#ifdef HAVE_INET_FLAGS
#define vhca_stop_multicast_loop(socket) inet_clear_bit(MC_LOOP, (socket)->sk)
#else
#define vhca_stop_multicast_loop(socket) (inet_sk((socket)->sk)->mc_loop = 0)
#endif

#ifdef HAVE_FILL_RES_SRQ
#define VHCA_SRQ_RESOURCE_OP(fill) .fill_res_srq_entry = (fill),
#else
#define VHCA_SRQ_RESOURCE_OP(...)
#endif

#endif
