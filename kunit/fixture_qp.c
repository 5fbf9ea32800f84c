// SPDX-License-Identifier: GPL-2.0
/* The fixture's QPs and SRQs, of whichever type the case is run for. */

#include <rdma/ib_cache.h>

#include "fixture.h"

#define TIMEOUT_67_MS 14
#define NOBODY 0xfffffe

KUNIT_DEFINE_ACTION_WRAPPER(destroy_qp_action, ib_destroy_qp, struct ib_qp *);
KUNIT_DEFINE_ACTION_WRAPPER(destroy_srq_action, ib_destroy_srq, struct ib_srq *);

static void destroy_ah_action(void *ah)
{
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
}

/* What each type needs to enter INIT, RTR and RTS. */
static const struct {
	const char *name;
	int init, rtr, rts;
} types[] = {
	[IB_QPT_RC] = {
		"RC", IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
		IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
		IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
		IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
		IB_QP_MAX_QP_RD_ATOMIC,
	},
	[IB_QPT_UC] = {
		"UC", IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
		IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN, IB_QP_SQ_PSN,
	},
	[IB_QPT_UD] = { "UD", IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY, 0, IB_QP_SQ_PSN },
	[IB_QPT_GSI] = { "GSI", IB_QP_PKEY_INDEX | IB_QP_QKEY, 0, IB_QP_SQ_PSN },
};

static const void *next_type(const enum ib_qp_type *previous, char *name, enum ib_qp_type first,
			     enum ib_qp_type last)
{
	static const enum ib_qp_type order[] = { IB_QPT_RC, IB_QPT_UC, IB_QPT_UD, IB_QPT_GSI };
	const enum ib_qp_type *type = previous ? previous + 1 : order;

	if (previous && *previous == last)
		return NULL;
	while (!previous && *type != first)
		type++;
	strscpy(name, types[*type].name, KUNIT_PARAM_DESC_SIZE);
	return type;
}

const void *all_types(const void *previous, char *name)
{
	return next_type(previous, name, IB_QPT_RC, IB_QPT_GSI);
}

const void *connected_types(const void *previous, char *name)
{
	return next_type(previous, name, IB_QPT_RC, IB_QPT_UC);
}

const void *unreliable_types(const void *previous, char *name)
{
	return next_type(previous, name, IB_QPT_UC, IB_QPT_GSI);
}

const void *datagram_types(const void *previous, char *name)
{
	return next_type(previous, name, IB_QPT_UD, IB_QPT_GSI);
}

const void *srq_types(const void *previous, char *name)
{
	return next_type(previous, name, IB_QPT_RC, IB_QPT_UD);
}

static void srq_event(struct ib_event *event, void *context)
{
	struct test_srq *srq = context;

	if (event->event == IB_EVENT_SRQ_LIMIT_REACHED && event->element.srq == srq->ibsrq)
		atomic_inc(&srq->limit_events);
}

struct test_srq *make_srq(struct kunit *test, struct ib_pd *pd, u32 depth)
{
	struct test_srq *srq = allocate(test, sizeof(*srq));
	struct ib_srq_init_attr attr = {
		.event_handler = srq_event,
		.srq_context = srq,
		.attr = { .max_wr = depth, .max_sge = 1 },
	};

	srq->buffer = allocate(test, GRH_BYTES + MESSAGE_BYTES);
	srq->sge = sge_of(test, srq->buffer, GRH_BYTES + MESSAGE_BYTES);
	srq->sge.lkey = pd->local_dma_lkey;
	srq->ibsrq = ib_create_srq(pd, &attr);
	add_cleanup(test, destroy_srq_action, srq->ibsrq);
	return srq;
}

void destroy_srq(struct kunit *test, struct test_srq *srq)
{
	kunit_release_action(test, destroy_srq_action, srq->ibsrq);
}

int post_srq_recv(struct test_srq *srq, u64 wr_id)
{
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = &srq->sge, .num_sge = 1 };

	return ib_post_srq_recv(srq->ibsrq, &wr, NULL);
}

static void qp_event(struct ib_event *event, void *context)
{
	struct test_qp *qp = context;

	if (event->element.qp == qp->ibqp)
		atomic_inc(&qp->events[event->event]);
}

struct test_qp *make_qp_on_srq(struct kunit *test, struct ib_cq *cq, u32 depth,
			       struct test_srq *srq)
{
	struct test_qp *qp = allocate(test, sizeof(*qp));
	struct fixture *f = test->priv;
	struct ib_qp_init_attr attr = {
		.event_handler = qp_event,
		.qp_context = qp,
		.send_cq = cq,
		.recv_cq = cq,
		.srq = srq ? srq->ibsrq : NULL,
		.cap = { depth, depth, .max_send_sge = 3, .max_recv_sge = 3 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = f->qp_type == IB_QPT_GSI && f->gsi ? IB_QPT_UD : f->qp_type,
		.port_num = VHCA_PORT,
	};

	qp->buffer = allocate(test, BUFFER_SIZE);
	qp->ibqp = ib_create_qp(f->pd, &attr);
	add_cleanup(test, destroy_qp_action, qp->ibqp);
	if (attr.qp_type == IB_QPT_GSI)
		f->gsi = qp;
	return qp;
}

struct test_qp *make_qp(struct kunit *test, struct ib_cq *cq, u32 depth)
{
	return make_qp_on_srq(test, cq, depth, NULL);
}

void destroy_qp(struct kunit *test, struct test_qp *qp)
{
	struct fixture *f = test->priv;

	kunit_release_action(test, destroy_qp_action, qp->ibqp);
	if (f->gsi == qp)
		f->gsi = NULL;
}

struct rdma_ah_attr path_from(struct kunit *test, u8 gid_index)
{
	struct rdma_ah_attr path = { .type = RDMA_AH_ATTR_TYPE_ROCE, .port_num = VHCA_PORT };
	struct fixture *f = test->priv;
	union ib_gid gid;

	KUNIT_ASSERT_EQ(test, rdma_query_gid(f->ibdev, VHCA_PORT, gid_index, &gid), 0);
	rdma_ah_set_grh(&path, &gid, 0, gid_index, 1, 0);
	return path;
}

struct ib_ah *make_ah(struct kunit *test, struct ib_pd *pd, struct rdma_ah_attr path)
{
	struct ib_ah *ah = rdma_create_ah(pd, &path, RDMA_CREATE_AH_SLEEPABLE);

	add_cleanup(test, destroy_ah_action, ah);
	return ah;
}

int init_qp(struct test_qp *qp)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.qp_access_flags = ALL_RIGHTS,
		.port_num = VHCA_PORT,
		.qkey = IB_QP1_QKEY,
	};

	return ib_modify_qp(qp->ibqp, &attr, IB_QP_STATE | types[qp->ibqp->qp_type].init);
}

void prepare_qp(struct kunit *test, struct test_qp *qp, struct test_qp *peer)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_RTR,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = peer->ibqp->qp_num,
		.ah_attr = path_from(test, 0),
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 12,
	};
	int mask = IB_QP_STATE | types[qp->ibqp->qp_type].rtr;

	KUNIT_ASSERT_EQ(test, init_qp(qp), 0);
	KUNIT_ASSERT_EQ(test, ib_modify_qp(qp->ibqp, &attr, mask), 0);
	if (is_datagram(qp)) {
		qp->to.ah = make_ah(test, qp->ibqp->pd, attr.ah_attr);
		qp->to.remote_qpn = peer->ibqp->qp_num;
		qp->to.remote_qkey = IB_QP1_QKEY;
		qp->to.port_num = VHCA_PORT;
	}
}

void connect_qp(struct kunit *test, struct test_qp *qp, struct test_qp *peer)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_RTS,
		.max_rd_atomic = 4,
		.timeout = TIMEOUT_67_MS,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
	int mask = IB_QP_STATE | types[qp->ibqp->qp_type].rts;

	prepare_qp(test, qp, peer);
	KUNIT_ASSERT_EQ(test, ib_modify_qp(qp->ibqp, &attr, mask), 0);
}

void reconnect_qp(struct kunit *test, struct test_qp *qp, struct test_qp *peer)
{
	move_qp(test, qp, IB_QPS_RESET);
	connect_qp(test, qp, peer);
}

struct test_qp *make_loop(struct kunit *test, struct ib_cq *cq, u32 depth)
{
	struct test_qp *qp = make_qp(test, cq, depth);

	connect_qp(test, qp, qp);
	return qp;
}

void move_qp(struct kunit *test, struct test_qp *qp, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	KUNIT_ASSERT_EQ(test, ib_modify_qp(qp->ibqp, &attr, IB_QP_STATE), 0);
}

enum ib_qp_state qp_state(struct kunit *test, struct test_qp *qp)
{
	struct ib_qp_init_attr init_attr;
	struct ib_qp_attr attr;

	KUNIT_ASSERT_EQ(test, ib_query_qp(qp->ibqp, &attr, IB_QP_STATE, &init_attr), 0);
	return attr.qp_state;
}

/* Without an IOMMU a mapping is only arithmetic, and needs no undoing. */
struct ib_sge sge_of(struct kunit *test, void *bytes, u32 length)
{
	struct fixture *f = test->priv;

	return (struct ib_sge) {
		.addr = ib_dma_map_single(f->ibdev, bytes, length, DMA_BIDIRECTIONAL),
		.length = length,
		.lkey = f->pd->local_dma_lkey,
	};
}

int post_nop(struct test_qp *qp, u64 wr_id, int flags)
{
	struct ib_rdma_wr write = {
		.wr = { .wr_id = wr_id, .opcode = IB_WR_RDMA_WRITE, .send_flags = flags },
	};
	struct ib_ud_wr send = send_wr(qp, wr_id, NULL, flags);

	send.remote_qpn = NOBODY;
	return ib_post_send(qp->ibqp, is_datagram(qp) ? &send.wr : &write.wr, NULL);
}

struct ib_ud_wr send_wr(struct test_qp *qp, u64 wr_id, struct ib_sge *sge, int flags)
{
	struct ib_ud_wr send = qp->to;

	send.wr = (struct ib_send_wr) {
		.wr_id = wr_id,
		.sg_list = sge,
		.num_sge = !!sge,
		.opcode = IB_WR_SEND,
		.send_flags = flags,
	};
	return send;
}

int post_send(struct kunit *test, struct test_qp *qp, u64 wr_id, int flags)
{
	struct ib_sge sge = sge_of(test, qp->buffer, MESSAGE_BYTES);
	struct ib_ud_wr send = send_wr(qp, wr_id, &sge, flags);

	return ib_post_send(qp->ibqp, &send.wr, NULL);
}

int post_bad_send(struct kunit *test, struct test_qp *qp, u64 wr_id)
{
	struct ib_sge sge = sge_of(test, qp->buffer, MESSAGE_BYTES);
	struct ib_ud_wr send = send_wr(qp, wr_id, &sge, 0);

	sge.lkey++;
	return ib_post_send(qp->ibqp, &send.wr, NULL);
}

int post_recv(struct kunit *test, struct test_qp *qp, u64 wr_id, u32 length)
{
	struct ib_sge sge = sge_of(test, qp->buffer, length + (is_datagram(qp) ? GRH_BYTES : 0));
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 };

	return ib_post_recv(qp->ibqp, &wr, NULL);
}

void wait_for_sends(struct test_qp *qp)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_DEVICE };
	struct vhca_bus *bus = vhca_to_dev(qp->ibqp->device)->bus;

	bus->ops->ring(bus, VHCA_DB_SEND_NOW, qp->ibqp->qp_num,
		       vhca_ring_producer(&vhca_to_qp(qp->ibqp)->sq.ring));
	/* A function's doorbells arrive late, but before any command. */
	if (bus->dma_device)
		vhca_cmd(vhca_to_dev(qp->ibqp->device), &cmd);
}

void write_cqe(struct kunit *test, struct test_qp *qp, u64 wr_id)
{
	KUNIT_ASSERT_EQ(test, post_nop(qp, wr_id, IB_SEND_SIGNALED), 0);
	wait_for_sends(qp);
}
