// SPDX-License-Identifier: GPL-2.0

#include <endian.h>
#include <zlib.h>

#include "raw.h"

#define HAS_RETH (BIT(OP_WRITE_FIRST) | BIT(OP_WRITE_ONLY) | BIT(OP_WRITE_ONLY_IMM) | \
		  BIT(OP_READ) | BIT(OP_FLUSH) | BIT(OP_ATOMIC_WRITE))
#define HAS_AETH (BIT(OP_RESPONSE_FIRST) | BIT(OP_RESPONSE_LAST) | BIT(OP_RESPONSE_ONLY) | \
		  BIT(OP_ACK) | BIT(OP_ATOMIC_ACK))
#define HAS_IMM (BIT(OP_SEND_LAST_IMM) | BIT(OP_SEND_ONLY_IMM) | BIT(OP_WRITE_LAST_IMM) | \
		 BIT(OP_WRITE_ONLY_IMM) | BIT(OP_SEND_LAST_INVALIDATE) | \
		 BIT(OP_SEND_ONLY_INVALIDATE))

static void append(struct raw *raw, const void *bytes, u32 size)
{
	if (size)
		memcpy(raw->bytes + raw->size, bytes, size);
	raw->size += size;
}

static void append32(struct raw *raw, u32 value)
{
	value = htobe32(value);
	append(raw, &value, sizeof(value));
}

static void append64(struct raw *raw, u64 value)
{
	append32(raw, value >> 32);
	append32(raw, value);
}

static void append_ip(struct raw *raw, const u8 *source, const u8 *destination)
{
	if (gid_is_ipv4(source)) {
		append64(raw, 0x4500000000004000);
		append32(raw, 0x40110000);
		append(raw, source + 12, 4);
		append(raw, destination + 12, 4);
	} else {
		append64(raw, 0x6000000000001140);
		append(raw, source, 16);
		append(raw, destination, 16);
	}
}

static void append_extended(struct raw *raw, const struct fields *fields)
{
	u32 operation = BIT(fields->opcode & 0x1f);

	if ((fields->opcode & 0xe0) == OP_UD)
		append64(raw, (u64)fields->qkey << 32 | fields->source_qpn);
	if (operation == BIT(OP_FLUSH))
		append32(raw, fields->flush);
	if (operation & HAS_RETH) {
		append64(raw, fields->remote.addr);
		append64(raw, (u64)fields->remote.key << 32 | fields->remote.length);
	}
	if (operation & (BIT(OP_COMPARE_SWAP) | BIT(OP_FETCH_ADD))) {
		append64(raw, fields->remote.addr);
		append32(raw, fields->remote.key);
		append64(raw, fields->swap_add);
		append64(raw, fields->compare);
	}
	if (operation & HAS_AETH)
		append32(raw, (u32)fields->syndrome << 24 | fields->msn);
	if (operation == BIT(OP_ATOMIC_ACK))
		append64(raw, fields->original);
	if (operation & HAS_IMM)
		append32(raw, fields->imm);
}

void raw_build(struct raw *raw, const u8 *source, const u8 *destination,
	       const struct fields *fields)
{
	u32 pad = (4 - fields->length % 4) % 4;

	ASSERT_LE(fields->length, RAW_MAX_PAYLOAD);
	raw->size = 0;
	append_ip(raw, source, destination);
	raw->ip_size = raw->size;
	append64(raw, 0xc00012b700000000);

	/* The BTH, with MigReq set and the default P_Key. */
	append32(raw, (u32)fields->opcode << 24 | fields->solicited << 23 | pad << 20 | 0x40ffff);
	append32(raw, fields->qpn);
	append32(raw, (u32)fields->wants_ack << 31 | (fields->psn & 0xffffff));
	append_extended(raw, fields);
	append(raw, fields->payload, fields->length);
	append(raw, "\0\0\0", pad);
	raw_resize(raw, raw->size + RAW_ICRC);
	raw_set_icrc(raw);
}

static void set16(u8 *at, u32 value)
{
	at[0] = value >> 8;
	at[1] = value;
}

void raw_resize(struct raw *raw, u32 size)
{
	raw->size = size;
	if (raw->ip_size == 20)
		set16(raw->bytes + 2, size);
	else
		set16(raw->bytes + 4, size - raw->ip_size);
	set16(raw->bytes + raw->ip_size + 4, size - raw->ip_size);
}

void raw_set_icrc(struct raw *raw)
{
	/* The bits that may change on the way count as ones. */
	static const u8 ipv4[] = { [1] = 0xff, [8] = 0xff, [10] = 0xff, 0xff };
	static const u8 ipv6[sizeof(ipv4)] = { 0x0f, 0xff, 0xff, 0xff, [7] = 0xff };
	u32 size = raw->ip_size + RAW_UDP + RAW_BTH, crc;
	u8 headers[8 + 40 + RAW_UDP + RAW_BTH], *ip = headers + 8;

	if (raw->size < size + RAW_ICRC)
		return;
	memset(headers, 0xff, 8);
	memcpy(ip, raw->bytes, size);
	for (u32 i = 0; i < sizeof(ipv4); i++)
		ip[i] |= (raw->ip_size == 20 ? ipv4 : ipv6)[i];
	set16(ip + raw->ip_size + 6, 0xffff);
	ip[raw->ip_size + RAW_UDP + 4] = 0xff;

	crc = crc32(0, headers, 8 + size);
	crc = htole32(crc32(crc, raw->bytes + size, raw->size - size - RAW_ICRC));
	memcpy(raw->bytes + raw->size - RAW_ICRC, &crc, RAW_ICRC);
}
