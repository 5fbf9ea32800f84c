// SPDX-License-Identifier: GPL-2.0
/* The fixture's requests, and what it expects of their completions. */
#include "fixture.h"

#define MARKER_ID 0x6d61726b6572

const struct operation operations[OPERATIONS] = {
	{ "send", IBV_WR_SEND, IBV_WC_SEND, .takes_receive = true },
	{ "send with immediate", IBV_WR_SEND_WITH_IMM, IBV_WC_SEND,
	  .takes_receive = true, .immediate = true },
	{ "write", IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE,
	  .remote_access = IBV_ACCESS_REMOTE_WRITE },
	{ "write with immediate", IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE,
	  .remote_access = IBV_ACCESS_REMOTE_WRITE, .takes_receive = true, .immediate = true },
	{ "read", IBV_WR_RDMA_READ, IBV_WC_RDMA_READ,
	  .remote_access = IBV_ACCESS_REMOTE_READ, .fetches = true },
	{ "fetch and add", IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD,
	  .remote_access = IBV_ACCESS_REMOTE_ATOMIC, .fetches = true, .atomic = true },
	{ "compare and swap", IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP,
	  .remote_access = IBV_ACCESS_REMOTE_ATOMIC, .fetches = true, .atomic = true },
};

const struct operation *operation_of(enum ibv_wr_opcode opcode)
{
	for (int i = 0; i < OPERATIONS; i++)
		if (operations[i].opcode == opcode)
			return &operations[i];
	FAIL("opcode %d is not in the table", opcode);
}

bool type_has(enum ibv_qp_type type, const struct operation *op)
{
	if (type == IBV_QPT_UD)
		return !op->remote_access;
	return type == IBV_QPT_RC || !op->fetches;
}

const struct operation *next_operation(const struct operation *op)
{
	while (++op < operations + OPERATIONS)
		if (type_has(tested_type(), op))
			return op;
	return NULL;
}

void set_remote(struct ibv_send_wr *wr, u64 addr, u32 rkey)
{
	if (wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		wr->wr.atomic.remote_addr = addr;
		wr->wr.atomic.rkey = rkey;
	} else {
		wr->wr.rdma.remote_addr = addr;
		wr->wr.rdma.rkey = rkey;
	}
}

static void init_wr(struct ibv_send_wr *wr, struct ibv_sge *sge, struct endpoint *ep,
		    enum ibv_wr_opcode opcode, u64 id, u32 length)
{
	*sge = sge_in(ep->mr, 0, length);
	*wr = (struct ibv_send_wr){
		.wr_id = id,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = sge,
		.num_sge = length ? 1 : 0,
		.imm_data = IMMEDIATE,
	};
	if (ep->qp->qp_type == IBV_QPT_UD) {
		wr->wr.ud.ah = ah_of(ep);
		wr->wr.ud.remote_qpn = ep->attr.dest_qp_num;
		wr->wr.ud.remote_qkey = ep->attr.qkey;
		return;
	}
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr->wr.atomic.compare_add = 1;
	if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		wr->wr.atomic.swap = 1;
	set_remote(wr, (uintptr_t)ep->peer->buf, ep->peer->mr->rkey);
}

struct ibv_send_wr *new_wr(struct endpoint *ep, enum ibv_wr_opcode opcode, u64 id, u32 length)
{
	struct ibv_sge *sges = calloc(MAX_SGE, sizeof(*sges));
	struct ibv_send_wr *wr = malloc(sizeof(*wr));

	ASSERT(sges && wr);
	init_wr(wr, sges, ep, opcode, id, length);
	return wr;
}

int try_post_wr(struct endpoint *ep, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(ep->qp, wr, &bad);
}

int try_post(struct endpoint *ep, enum ibv_wr_opcode opcode, u64 id, u32 length, int flags)
{
	struct ibv_send_wr wr;
	struct ibv_sge sge;

	init_wr(&wr, &sge, ep, opcode, id, length);
	wr.send_flags = flags;
	return try_post_wr(ep, &wr);
}

static void init_nop(struct ibv_send_wr *wr, struct endpoint *ep, u64 id)
{
	bool datagram = ep->qp->qp_type == IBV_QPT_UD;
	struct ibv_sge unused;

	init_wr(wr, &unused, ep, datagram ? IBV_WR_SEND : IBV_WR_RDMA_WRITE, id, 0);
	wr->sg_list = NULL;
	if (datagram)
		wr->wr.ud.remote_qpn = NO_SUCH_QP;
}

struct ibv_send_wr *new_nop(struct endpoint *ep, u64 id)
{
	struct ibv_send_wr *wr = malloc(sizeof(*wr));

	ASSERT(wr);
	init_nop(wr, ep, id);
	return wr;
}

int try_post_nop(struct endpoint *ep, u64 id, int flags)
{
	struct ibv_send_wr wr;

	init_nop(&wr, ep, id);
	wr.send_flags = flags;
	return try_post_wr(ep, &wr);
}

int try_post_recv_list(struct endpoint *ep, u64 id, struct ibv_sge *sges, int count)
{
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = sges, .num_sge = count }, *bad;

	if (ep->qp->srq)
		return ibv_post_srq_recv(ep->qp->srq, &wr, &bad);
	return ibv_post_recv(ep->qp, &wr, &bad);
}

int try_post_recv(struct endpoint *ep, u64 id, u32 length)
{
	struct ibv_sge sge = sge_in(ep->recv_mr, 0, header_size(ep) + length);

	return try_post_recv_list(ep, id, &sge, sge.length ? 1 : 0);
}

struct ibv_wc await_wc_at(const char *where, struct ibv_cq *cq)
{
	struct waiter waiter = {};
	struct ibv_wc wc;

	while (ibv_poll_cq(cq, 1, &wc) != 1)
		keep_waiting(where, "a completion", &waiter);
	return wc;
}

struct ibv_wc expect_wc_at(const char *where, struct ibv_cq *cq, u64 id, enum ibv_wc_status status)
{
	struct ibv_wc wc = await_wc_at(where, cq);

	if (wc.wr_id != id || wc.status != status)
		test_fail(where, "expected request %llu with \"%s\", but got %llu with \"%s\"",
			  id, ibv_wc_status_str(status),
			  (u64)wc.wr_id, ibv_wc_status_str(wc.status));
	return wc;
}

void expect_empty_at(const char *where, struct ibv_cq *cq)
{
	struct ibv_wc wc;

	if (ibv_poll_cq(cq, 1, &wc))
		test_fail(where, "expected no completion, but got %llu with \"%s\"",
			  (u64)wc.wr_id, ibv_wc_status_str(wc.status));
}

void expect_idle_at(const char *where, struct endpoint *ep)
{
	enum ibv_qp_state state = state_of(ep);
	bool failed = state == IBV_QPS_ERR || state == IBV_QPS_SQE;

	post_nop(ep, MARKER_ID);
	expect_wc_at(where, ep->send_cq, MARKER_ID, failed ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS);
}

void expect_working_at(const char *where, struct endpoint *ep)
{
	const u32 length = 100;
	static u32 seed;

	fill(ep->buf, length, ++seed);
	post_recv(ep->peer, MARKER_ID, length);
	post(ep, IBV_WR_SEND, MARKER_ID, length);
	expect_wc_at(where, ep->peer->recv_cq, MARKER_ID, IBV_WC_SUCCESS);
	expect_wc_at(where, ep->send_cq, MARKER_ID, IBV_WC_SUCCESS);
	test_compare_bytes(where, "the message intact", ep->peer->buf, ep->buf, length);
}

void fail_a_send(struct endpoint *ep)
{
	struct ibv_send_wr *wr = new_wr(ep, IBV_WR_SEND, MARKER_ID, 8);

	wr->sg_list->lkey = BAD_KEY;
	post_wr(ep, wr);
	expect_wc(ep->send_cq, MARKER_ID, IBV_WC_LOC_PROT_ERR);
	ASSERT_EQ(state_of(ep), send_error_state(ep));
}
