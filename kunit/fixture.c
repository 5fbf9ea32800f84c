// SPDX-License-Identifier: GPL-2.0

#include <linux/module.h>
#include <rdma/ib_cache.h>

#include "bus/virtual/virtual.h"
#include "fixture.h"
#include "hca/cmd.h"

#define DEVICE_NAME "vhca_kunit"
#define ALL_RIGHTS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | \
		    IB_ACCESS_REMOTE_ATOMIC)
#define TIMEOUT_67_MS 14

KUNIT_DEFINE_ACTION_WRAPPER(unregister_action, ib_unregister_device_and_put, struct ib_device *);
KUNIT_DEFINE_ACTION_WRAPPER(dealloc_pd_action, ib_dealloc_pd, struct ib_pd *);
KUNIT_DEFINE_ACTION_WRAPPER(dereg_mr_action, ib_dereg_mr, struct ib_mr *);
KUNIT_DEFINE_ACTION_WRAPPER(destroy_cq_action, ib_destroy_cq, struct ib_cq *);
KUNIT_DEFINE_ACTION_WRAPPER(destroy_qp_action, ib_destroy_qp, struct ib_qp *);

static void afterwards(struct kunit *test, kunit_action_t *action, void *object)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, object);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, action, object), 0);
}

static void *allocate(struct kunit *test, size_t size)
{
	void *memory = kunit_kzalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	return memory;
}

int fixture_init(struct kunit *test)
{
	struct fixture *f = allocate(test, sizeof(*f));

	test->priv = f;
	KUNIT_ASSERT_EQ(test, vhca_virtual_add(DEVICE_NAME, NULL), 0);
	f->ibdev = ib_device_get_by_name(DEVICE_NAME, RDMA_DRIVER_RXE);
	afterwards(test, unregister_action, f->ibdev);
	f->dev = to_vhca(f->ibdev);
	f->pd = ib_alloc_pd(f->ibdev, 0);
	afterwards(test, dealloc_pd_action, f->pd);

	/* What IB_PD_UNSAFE_GLOBAL_RKEY would give, without its warning in the log. */
	f->mr = f->ibdev->ops.get_dma_mr(f->pd, ALL_RIGHTS);
	afterwards(test, dereg_mr_action, f->mr);
	f->mr->device = f->ibdev;
	f->mr->pd = f->pd;
	atomic_inc(&f->pd->usecnt);
	return 0;
}

u64 counter(struct kunit *test, enum vhca_counter which)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_COUNTERS };
	struct fixture *f = test->priv;

	KUNIT_ASSERT_EQ(test, vhca_cmd(f->dev, &cmd), 0);
	return cmd.counters[which];
}

void set(struct kunit *test, enum vhca_setting setting, u32 value)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_SET_SETTING,
		.object = setting,
		.value = value,
	};
	struct fixture *f = test->priv;

	KUNIT_ASSERT_EQ(test, vhca_cmd(f->dev, &cmd), 0);
}

void run_on_cpu(struct kunit *test, int cpu)
{
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(cpu)), 0);
}

static void cq_completion(struct ib_cq *ibcq, void *context)
{
	struct test_cq *cq = context;

	if (cq->on_event)
		cq->on_event(cq);
	/* Fully ordered: who sees the count also sees what on_event() did. */
	atomic_inc_return(&cq->events);
}

static void cq_error(struct ib_event *event, void *context)
{
	struct test_cq *cq = context;

	if (event->event == IB_EVENT_CQ_ERR && event->element.cq == cq->ibcq)
		atomic_inc(&cq->errors);
}

struct test_cq *make_cq(struct kunit *test, int entries)
{
	struct ib_cq_init_attr attr = { .cqe = entries };
	struct test_cq *cq = allocate(test, sizeof(*cq));
	struct fixture *f = test->priv;

	cq->ibcq = ib_create_cq(f->ibdev, cq_completion, cq_error, cq, &attr);
	afterwards(test, destroy_cq_action, cq->ibcq);
	return cq;
}

void destroy_cq(struct kunit *test, struct test_cq *cq)
{
	kunit_release_action(test, destroy_cq_action, cq->ibcq);
}

/* Its one CQE is never polled. Disowned, it survives the QP that wrote it. */
struct test_cq *make_firing_cq(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 1);
	struct test_qp *qp = make_loop(test, cq->ibcq, 1);
	struct vhca_cqe *cqe = vhca_ring_entry(&to_vhca_cq(cq->ibcq)->ring, 0);

	set(test, VHCA_SET_ARM_FIRES_ON_UNPOLLED, 1);
	write_cqe(test, qp, 0);
	cqe->qpn = 0;
	destroy_qp(test, qp);
	return cq;
}

static void qp_event(struct ib_event *event, void *context)
{
	struct test_qp *qp = context;

	if (event->element.qp == qp->ibqp)
		atomic_inc(&qp->events[event->event]);
}

struct test_qp *make_qp(struct kunit *test, struct ib_cq *cq, u32 depth)
{
	struct test_qp *qp = allocate(test, sizeof(*qp));
	struct ib_qp_init_attr attr = {
		.event_handler = qp_event,
		.qp_context = qp,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { depth, depth, .max_send_sge = 3, .max_recv_sge = 3 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct fixture *f = test->priv;

	qp->buffer = allocate(test, BUFFER_SIZE);
	qp->ibqp = ib_create_qp(f->pd, &attr);
	afterwards(test, destroy_qp_action, qp->ibqp);
	return qp;
}

void destroy_qp(struct kunit *test, struct test_qp *qp)
{
	kunit_release_action(test, destroy_qp_action, qp->ibqp);
}

void prepare_qp(struct kunit *test, struct test_qp *qp, struct test_qp *peer)
{
	struct ib_qp_attr attr = {
		.qp_access_flags = ALL_RIGHTS,
		.port_num = VHCA_PORT,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = peer->ibqp->qp_num,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_ROCE, .port_num = VHCA_PORT },
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 12,
	};
	union ib_gid gid;

	KUNIT_ASSERT_EQ(test, rdma_query_gid(peer->ibqp->device, VHCA_PORT, 0, &gid), 0);
	rdma_ah_set_grh(&attr.ah_attr, &gid, 0, 0, 1, 0);

	attr.qp_state = IB_QPS_INIT;
	KUNIT_ASSERT_EQ(test, 0, ib_modify_qp(qp->ibqp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX |
					      IB_QP_PORT | IB_QP_ACCESS_FLAGS));
	attr.qp_state = IB_QPS_RTR;
	KUNIT_ASSERT_EQ(test, 0, ib_modify_qp(qp->ibqp, &attr, IB_QP_STATE | IB_QP_AV |
					      IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
					      IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER));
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

	prepare_qp(test, qp, peer);
	KUNIT_ASSERT_EQ(test, 0, ib_modify_qp(qp->ibqp, &attr, IB_QP_STATE | IB_QP_TIMEOUT |
					      IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
					      IB_QP_MAX_QP_RD_ATOMIC));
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

/* On the virtual bus a mapping is only a cast, and needs no undoing. */
struct ib_sge sge_of(struct kunit *test, void *bytes, u32 length)
{
	struct fixture *f = test->priv;

	return (struct ib_sge) {
		.addr = ib_dma_map_single(f->ibdev, bytes, length, DMA_BIDIRECTIONAL),
		.length = length,
		.lkey = f->pd->local_dma_lkey,
	};
}

int post_empty_write(struct test_qp *qp, u64 wr_id, int flags)
{
	struct ib_rdma_wr write = {
		.wr = { .wr_id = wr_id, .opcode = IB_WR_RDMA_WRITE, .send_flags = flags },
	};

	return ib_post_send(qp->ibqp, &write.wr, NULL);
}

int post_send(struct kunit *test, struct test_qp *qp, u64 wr_id, u32 length, int flags)
{
	struct ib_sge sge = sge_of(test, qp->buffer, length);
	struct ib_send_wr wr = {
		.wr_id = wr_id,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IB_WR_SEND,
		.send_flags = flags,
	};

	return ib_post_send(qp->ibqp, &wr, NULL);
}

int post_recv(struct kunit *test, struct test_qp *qp, u64 wr_id, u32 length)
{
	struct ib_sge sge = sge_of(test, qp->buffer, length);
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 };

	return ib_post_recv(qp->ibqp, &wr, NULL);
}

void settle(struct test_qp *qp)
{
	struct vhca_bus *bus = to_vhca(qp->ibqp->device)->bus;

	bus->ops->ring(bus, VHCA_DB_SEND_NOW, qp->ibqp->qp_num,
		       vhca_ring_producer(&to_vhca_qp(qp->ibqp)->sq.ring));
}

void write_cqe(struct kunit *test, struct test_qp *qp, u64 wr_id)
{
	KUNIT_ASSERT_EQ(test, post_empty_write(qp, wr_id, IB_SEND_SIGNALED), 0);
	settle(qp);
}

struct ib_wc expect_wc(struct kunit *test, struct test_cq *cq, u64 wr_id, enum ib_wc_status status)
{
	struct ib_wc wc;

	WAIT_UNTIL(test, ib_poll_cq(cq->ibcq, 1, &wc) == 1);
	KUNIT_EXPECT_EQ(test, wc.wr_id, wr_id);
	KUNIT_EXPECT_EQ_MSG(test, wc.status, status, "wr_id %llu", wr_id);
	return wc;
}

void expect_empty(struct kunit *test, struct test_cq *cq)
{
	struct ib_wc wc;

	KUNIT_EXPECT_EQ(test, ib_poll_cq(cq->ibcq, 1, &wc), 0);
}

MODULE_DESCRIPTION("KUnit tests of vhca");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
