// SPDX-License-Identifier: GPL-2.0
/* QPs, and pairs of them. */

#include "rig.h"

/* Room for the longest WQE. Behind the ring's header, every fourth straddles two pages. */
#define WQE_SHIFT 10

struct qp *qp_create(struct cq *cq, u32 depth)
{
	struct adapter *adapter = cq->adapter;
	struct qp *qp = adapter_alloc(adapter, sizeof(*qp));

	*qp = (struct qp) {
		.adapter = adapter,
		.cq = cq,
		.sq = ring_create(adapter, entries_for(depth), WQE_SHIFT, depth),
		.rq = ring_create(adapter, entries_for(depth), WQE_SHIFT, depth),
		.number = ++adapter->last_number,
	};
	MUST(adapter, CREATE_QP, qp->number,
	     .qp = { qp->sq.desc, qp->rq.desc, RIG_PDN, cq->number, cq->number });
	return qp;
}

struct vhca_qp_attr qp_query(struct qp *qp)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_QP, .object = qp->number };

	ASSERT_EQ(execute(qp->adapter, &cmd), VHCA_OK);
	return cmd.qp_attr;
}

void qp_move(struct qp *qp, enum vhca_qp_state state)
{
	struct vhca_qp_attr attr = qp_query(qp);

	attr.state = state;
	MUST(qp->adapter, MODIFY_QP, qp->number, .qp_attr = attr);
	if (state == VHCA_QPS_RESET) {
		qp->sq.header->producer = 0;
		qp->rq.header->producer = 0;
	}
}

struct vhca_qp_attr default_path(void)
{
	return (struct vhca_qp_attr) {
		.access = VHCA_ACCESS_ALL,
		.mtu = 1024,
		.timeout = 14,
		.retry_count = 7,
		.rnr_retry = 7,
		.min_rnr_timer = 12,
		.max_rd_atomic = VHCA_MAX_RD_ATOMIC,
		.max_dest_rd_atomic = VHCA_MAX_RD_ATOMIC,
	};
}

void qp_connect(struct qp *qp, const struct qp *peer, struct vhca_qp_attr path)
{
	memcpy(path.sgid, qp->adapter->gid.raw, sizeof(path.sgid));
	memcpy(path.dgid, peer->adapter->gid.raw, sizeof(path.dgid));
	path.dest_qpn = peer->number;

	qp_move(qp, VHCA_QPS_RESET);
	for (path.state = VHCA_QPS_INIT; path.state <= VHCA_QPS_RTS; path.state++)
		MUST(qp->adapter, MODIFY_QP, qp->number, .qp_attr = path);
}

struct send_wqe make_wqe(u64 wr_id, u32 opcode, struct vhca_sge local, struct vhca_sge remote)
{
	struct send_wqe wqe = { .head.data.num_sge = 1, .sge = { local } };
	struct vhca_wqe_control *control = &wqe.head.control;

	control->wr_id = wr_id;
	control->opcode = opcode;
	control->flags = VHCA_WQE_SIGNALED;
	control->remote_addr = remote.addr;
	if (opcode == VHCA_WQE_FETCH_ADD || opcode == VHCA_WQE_COMPARE_SWAP) {
		control->atomic.compare_add = opcode == VHCA_WQE_FETCH_ADD;
		control->atomic.rkey = remote.key;
	} else {
		control->rdma.rkey = remote.key;
	}
	return wqe;
}

void qp_push(struct qp *qp, const struct send_wqe *wqe)
{
	ring_push(&qp->sq, wqe, sizeof(*wqe));
}

void qp_ring(struct qp *qp)
{
	doorbell(qp->adapter, VHCA_DB_SEND_NOW, qp->number, qp->sq.header->producer);
	settle();
}

void qp_post_recv(struct qp *qp, u64 wr_id, struct vhca_sge sge)
{
	struct recv_wqe wqe = { .head = { .wr_id = wr_id, .data.num_sge = 1 }, .sge = { sge } };

	ring_push(&qp->rq, &wqe, sizeof(wqe));
}

struct end end_create(struct adapter *adapter)
{
	struct end end = { .adapter = adapter, .cq = cq_create(adapter, 2 * END_DEPTH) };

	end.qp = qp_create(end.cq, END_DEPTH);
	end.region = region_create(adapter, END_BYTES, VHCA_ACCESS_ALL);
	return end;
}

void pair_connect(struct pair *pair, struct vhca_qp_attr path)
{
	path.rq_psn = path.sq_psn;
	qp_connect(pair->a.qp, pair->b.qp, path);
	qp_connect(pair->b.qp, pair->a.qp, path);
}

struct pair pair_create(struct vhca_qp_attr path)
{
	struct pair pair = { .a = end_create(adapter_create()) };

	pair.b = end_create(pair.a.adapter);
	pair_connect(&pair, path);
	return pair;
}

struct send_wqe pair_wqe(const struct pair *pair, u64 wr_id, u32 opcode, u32 length)
{
	return make_wqe(wr_id, opcode, region_sge(pair->a.region, 0, length),
			region_sge(pair->b.region, 0, length));
}

void pair_push(struct pair *pair, u64 wr_id, u32 opcode, u32 length)
{
	struct send_wqe wqe = pair_wqe(pair, wr_id, opcode, length);

	qp_push(pair->a.qp, &wqe);
}

void pair_post(struct pair *pair, u64 wr_id, u32 opcode, u32 length)
{
	pair_push(pair, wr_id, opcode, length);
	qp_ring(pair->a.qp);
}

void pair_post_recv(struct pair *pair, u64 wr_id)
{
	qp_post_recv(pair->b.qp, wr_id, region_sge(pair->b.region, 0, END_BYTES));
}
