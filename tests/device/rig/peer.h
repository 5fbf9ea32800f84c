/* SPDX-License-Identifier: GPL-2.0 */
/* A peer on another host, whose part the test plays packet by packet. */

#ifndef VHCA_TESTS_PEER_H
#define VHCA_TESTS_PEER_H

#include "raw.h"

#define PEER_QPN 0xabcdef
#define PEER_QKEY 0x11223344
/* Some memory of the peer's. */
#define PEER_SGE(length) ((struct vhca_sge) { 0x0102030405060708, length, 0x0a0b0c0d })

/* Defines a test for each IP version. peer_set_up() uses that version. */
#define TEST_ON_IP(id) TEST_VARIANTS(id, TEST_DEFAULT_SECONDS, { "_ipv6", 0 }, { "_ipv4", 1 })

/* 192.0.2.200 or 2001:db8::c8, to go with the adapter's address. */
const u8 *peer_gid(const struct adapter *adapter);
/* 239.1.2.3 or ff0e::1:203, likewise. */
struct vhca_gid peer_mgid(const struct adapter *adapter);
/* Resets @qp and takes it to path.state, or to RTS if that is not set. */
void peer_connect(struct qp *qp, struct vhca_qp_attr path);
/*
 * An end on a new adapter, whose QP and AVs all lead to the peer. From now on the packets that
 * adapters send wait for peer_take().
 */
struct end peer_set_up(enum vhca_qp_type type, struct vhca_qp_attr path);
/* A contiguous copy of what its MR holds now. */
u8 *end_snapshot(const struct end *end);
/* A request between the start of its MR and PEER_SGE(). */
struct send_wqe end_wqe(const struct end *end, u64 wr_id, u32 opcode, u32 length);

/* From the peer, to @qp unless fields.qpn is set. */
struct raw peer_packet(const struct qp *qp, struct fields fields);
/* Runs no work, as if more of a burst were to come. */
void peer_deliver(const struct raw *raw);
/* Delivers, and settles. */
void peer_send(struct raw raw);
#define PEER_PACKET(qp, op, ...) peer_packet(qp, (struct fields) { .opcode = (op), __VA_ARGS__ })
#define PEER_SEND(...) peer_send(PEER_PACKET(__VA_ARGS__))

u32 peer_waiting(void);
struct raw peer_take(void);
void peer_discard(u32 count);

/* The next packet is exactly this, but for the fields that the ICRC masks, and its source port. */
struct raw expect_packet(const char *where, const struct qp *qp, struct fields fields);
#define EXPECT_PACKET(qp, op, ...) \
	expect_packet(HERE, qp, (struct fields) { .opcode = (op), __VA_ARGS__ })
#define EXPECT_AETH(qp, kind, at, messages) \
	EXPECT_PACKET(qp, OP_ACK, .syndrome = AETH_##kind, .psn = (at), .msn = (messages))

#endif
