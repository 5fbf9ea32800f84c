/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's names for packet formats, in a process: see device/host.h. */

#ifndef _VHCA_HOST_NET_H
#define _VHCA_HOST_NET_H

#include <arpa/inet.h>
#include <endian.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/udp.h>

#include "env/base.h"

#define GENMASK(high, low) ((2UL << (high)) - BIT(low))
#define FIELD_PREP(mask, value) ({ u64 m_ = (mask); (u64)(value) << __ffs(m_) & m_; })
#define FIELD_GET(mask, word) ({ u64 m_ = (mask); ((word) & m_) >> __ffs(m_); })

#define HOST_UNALIGNED(order, bits) \
static inline u##bits get_unaligned_##order##bits(const void *bytes) \
{ \
	u##bits value; \
	memcpy(&value, bytes, sizeof(value)); \
	return order##bits##toh(value); \
} \
static inline void put_unaligned_##order##bits(u##bits value, void *bytes) \
{ \
	value = hto##order##bits(value); \
	memcpy(bytes, &value, sizeof(value)); \
}

HOST_UNALIGNED(be, 16)
HOST_UNALIGNED(be, 32)
HOST_UNALIGNED(be, 64)
HOST_UNALIGNED(le, 32)

enum {
	INET_ECN_MASK = 3,
	IP_DF = 0x4000,
	CSUM_MANGLED_0 = 0xffff,

	IB_LRH_BYTES = 8,
	IB_UDP_BYTES = 8,
	IB_BTH_BYTES = 12,
	IB_DETH_BYTES = 8,
	IB_ICRC_BYTES = 4,
	IB_DEFAULT_PKEY_FULL = 0xffff,
	IB_GRH_FLOWLABEL_MASK = 0xfffff,
};

enum {
	IB_OPCODE_SEND_FIRST,
	IB_OPCODE_SEND_MIDDLE,
	IB_OPCODE_SEND_LAST,
	IB_OPCODE_SEND_LAST_WITH_IMMEDIATE,
	IB_OPCODE_SEND_ONLY,
	IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE,
	IB_OPCODE_RDMA_WRITE_FIRST,
	IB_OPCODE_RDMA_WRITE_MIDDLE,
	IB_OPCODE_RDMA_WRITE_LAST,
	IB_OPCODE_RDMA_WRITE_LAST_WITH_IMMEDIATE,
	IB_OPCODE_RDMA_WRITE_ONLY,
	IB_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE,
	IB_OPCODE_RDMA_READ_REQUEST,
	IB_OPCODE_RDMA_READ_RESPONSE_FIRST,
	IB_OPCODE_RDMA_READ_RESPONSE_MIDDLE,
	IB_OPCODE_RDMA_READ_RESPONSE_LAST,
	IB_OPCODE_RDMA_READ_RESPONSE_ONLY,
	IB_OPCODE_ACKNOWLEDGE,
	IB_OPCODE_ATOMIC_ACKNOWLEDGE,
	IB_OPCODE_COMPARE_SWAP,
	IB_OPCODE_FETCH_ADD,
	IB_OPCODE_SEND_LAST_WITH_INVALIDATE = 0x16,
	IB_OPCODE_SEND_ONLY_WITH_INVALIDATE,
	IB_OPCODE_FLUSH = 0x1c,
	IB_OPCODE_ATOMIC_WRITE,

	IB_OPCODE_RC = 0x00,
	IB_OPCODE_UC = 0x20,
	IB_OPCODE_UD = 0x60,
	IB_OPCODE_CNP = 0x80,
};

u32 crc32_le(u32 crc, const u8 *bytes, size_t size);

static inline u16 ip_fast_csum(const void *header, unsigned int words)
{
	u32 sum = 0;

	for (u32 i = 0; i < 4 * words; i += 2)
		sum += get_unaligned_be16(header + i);
	sum = (sum & 0xffff) + (sum >> 16);
	return htons(~(sum + (sum >> 16)));
}

static inline void ip6_flow_hdr(struct ipv6hdr *header, unsigned int class, __be32 label)
{
	put_unaligned_be32(6U << 28 | class << 20 | ntohl(label), header);
}

static inline void ipv6_addr_set_v4mapped(__be32 address, struct in6_addr *mapped)
{
	*mapped = (struct in6_addr) { .s6_addr32 = { 0, 0, htonl(0xffff), address } };
}

/* The port is constant for a flow, so that its packets take one route. */
static inline u16 rdma_get_udp_sport(u32 label, u32 qpn, u32 peer_qpn)
{
	u64 flow = label;

	if (!flow) {
		flow = (u64)qpn * peer_qpn;
		flow ^= flow >> 20;
		flow = (flow ^ flow >> 40) & IB_GRH_FLOWLABEL_MASK;
	}
	return 0xc000 | (flow ^ flow >> 14);
}

#endif
