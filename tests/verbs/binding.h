/* SPDX-License-Identifier: GPL-2.0 */
/* Binding and invalidating MWs, and finding out what a key reaches. */
#ifndef VHCA_TESTS_BINDING_H
#define VHCA_TESTS_BINDING_H

#include "observe.h"

/* With no remote rights, so that all remote access has to go through an MW. */
#define BINDABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)

#define for_each_mw_type(type) \
	for (enum ibv_mw_type type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++)

struct ibv_mr *new_bindable(size_t size);
struct ibv_mw *new_mw(struct ibv_pd *pd, enum ibv_mw_type type);

/* A part of @mr, by its virtual address and with every remote right. */
struct ibv_mw_bind_info part_of(struct ibv_mr *mr, size_t offset, size_t length);

/* Signaled requests. The bind asks for the MW's next key. */
struct ibv_send_wr *new_bind(u64 id, struct ibv_mw *mw, struct ibv_mw_bind_info info);
struct ibv_send_wr *new_invalidation(u64 id, u32 key);

/* Bind in the way that the MW's type calls for. The new key is returned, and in mw->rkey. */
u32 bind_mw(struct endpoint *ep, struct ibv_mw *mw, struct ibv_mw_bind_info info);
void invalidate(struct endpoint *ep, u32 key);
/* Unbind an MW of type 1, or invalidate one of type 2. */
void revoke_mw(struct endpoint *ep, struct ibv_mw *mw, struct ibv_mr *mr);

/* Each expect_*() below leaves the pair connected, and overwrites its buffers. */
void expect_key_error_at(const char *where, struct endpoint *ep, struct ibv_send_wr *wr);
void expect_reach_at(const char *where, struct endpoint *ep, u64 addr, u32 key, u8 *memory,
		     u32 length);
void expect_denied_at(const char *where, struct endpoint *ep, enum ibv_wr_opcode opcode,
		      u64 addr, u32 key);

/* @wr fails with MW_BIND_ERR. */
#define expect_key_error(ep, wr) expect_key_error_at(HERE, ep, wr)
/* A write of @length bytes to @addr lands at @memory. */
#define expect_reach(ep, addr, key, memory, length) \
	expect_reach_at(HERE, ep, (uintptr_t)(addr), key, memory, length)
/* The responder refuses 8 bytes at @addr, in the way of its QP type. */
#define expect_denied(ep, opcode, addr, key) \
	expect_denied_at(HERE, ep, opcode, (uintptr_t)(addr), key)
#define expect_no_reach(ep, addr, key) expect_denied(ep, IBV_WR_RDMA_WRITE, addr, key)

#endif /* VHCA_TESTS_BINDING_H */
