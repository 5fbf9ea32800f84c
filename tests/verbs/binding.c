// SPDX-License-Identifier: GPL-2.0
#include "binding.h"

#define OWN_ID 0x62696e64

struct ibv_mr *new_bindable(size_t size)
{
	return new_mr(default_pd(), new_buffer(size), size, BINDABLE);
}

struct ibv_mw *new_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = ibv_alloc_mw(pd, type);

	if (!mw)
		FAIL("ibv_alloc_mw: %m");
	return mw;
}

struct ibv_mw_bind_info part_of(struct ibv_mr *mr, size_t offset, size_t length)
{
	return (struct ibv_mw_bind_info){ mr, (uintptr_t)mr->addr + offset, length, REMOTE_ACCESS };
}

static struct ibv_send_wr *new_local_wr(u64 id, enum ibv_wr_opcode opcode)
{
	struct ibv_send_wr *wr = calloc(1, sizeof(*wr));

	ASSERT(wr);
	wr->wr_id = id;
	wr->opcode = opcode;
	wr->send_flags = IBV_SEND_SIGNALED;
	return wr;
}

struct ibv_send_wr *new_bind(u64 id, struct ibv_mw *mw, struct ibv_mw_bind_info info)
{
	struct ibv_send_wr *wr = new_local_wr(id, IBV_WR_BIND_MW);

	wr->bind_mw.mw = mw;
	wr->bind_mw.rkey = ibv_inc_rkey(mw->rkey);
	wr->bind_mw.bind_info = info;
	return wr;
}

struct ibv_send_wr *new_invalidation(u64 id, u32 key)
{
	struct ibv_send_wr *wr = new_local_wr(id, IBV_WR_LOCAL_INV);

	wr->invalidate_rkey = key;
	return wr;
}

u32 bind_mw(struct endpoint *ep, struct ibv_mw *mw, struct ibv_mw_bind_info info)
{
	struct ibv_mw_bind request = { OWN_ID, IBV_SEND_SIGNALED, info };

	if (mw->type == IBV_MW_TYPE_1) {
		ASSERT_EQ(ibv_bind_mw(ep->qp, mw, &request), 0);
	} else {
		post_wr(ep, new_bind(OWN_ID, mw, info));
		mw->rkey = ibv_inc_rkey(mw->rkey);
	}
	ASSERT_EQ(expect_ok(ep->send_cq, OWN_ID).opcode, IBV_WC_BIND_MW);
	return mw->rkey;
}

void invalidate(struct endpoint *ep, u32 key)
{
	post_wr(ep, new_invalidation(OWN_ID, key));
	ASSERT_EQ(expect_ok(ep->send_cq, OWN_ID).opcode, IBV_WC_LOCAL_INV);
}

void revoke_mw(struct endpoint *ep, struct ibv_mw *mw, struct ibv_mr *mr)
{
	if (mw->type == IBV_MW_TYPE_1)
		bind_mw(ep, mw, part_of(mr, 0, 0));
	else
		invalidate(ep, mw->rkey);
}

void expect_key_error_at(const char *where, struct endpoint *ep, struct ibv_send_wr *wr)
{
	post_wr(ep, wr);
	expect_wc_at(where, ep->send_cq, wr->wr_id, IBV_WC_MW_BIND_ERR);
	ASSERT_EQ(state_of(ep), send_error_state(ep));
	connect_pair(ep, ep->peer);
}

static void post_remote(struct endpoint *ep, enum ibv_wr_opcode opcode, u64 addr, u32 key,
			u32 length)
{
	struct ibv_send_wr *wr = new_wr(ep, opcode, OWN_ID, length);
	static u32 seed;

	fill(ep->buf, length, ++seed);
	set_remote(wr, addr, key);
	post_wr(ep, wr);
}

void expect_reach_at(const char *where, struct endpoint *ep, u64 addr, u32 key, u8 *memory,
		     u32 length)
{
	/* On UC, only the receive shows that the write was carried out. */
	post_recv(ep->peer, OWN_ID, 0);
	post_remote(ep, IBV_WR_RDMA_WRITE_WITH_IMM, addr, key, length);
	expect_wc_at(where, ep->send_cq, OWN_ID, IBV_WC_SUCCESS);
	expect_wc_at(where, ep->peer->recv_cq, OWN_ID, IBV_WC_SUCCESS);
	test_compare_bytes(where, "the write in place", memory, ep->buf, length);
}

void expect_denied_at(const char *where, struct endpoint *ep, enum ibv_wr_opcode opcode,
		      u64 addr, u32 key)
{
	if (ep->qp->qp_type == IBV_QPT_RC) {
		post_remote(ep, opcode, addr, key, 8);
		expect_wc_at(where, ep->send_cq, OWN_ID, IBV_WC_REM_ACCESS_ERR);
		expect_async_at(where, IBV_EVENT_QP_ACCESS_ERR, ep->peer->qp);
		connect_pair(ep, ep->peer);
	} else {
		u64 dropped = counter("dropped_invalid");

		post_remote(ep, opcode, addr, key, 8);
		expect_wc_at(where, ep->send_cq, OWN_ID, IBV_WC_SUCCESS);
		expect_working_at(where, ep);
		if (counter("dropped_invalid") != dropped + 1)
			test_fail(where, "expected the write to be dropped");
	}
}
