// SPDX-License-Identifier: GPL-2.0
/* QP 1 in the hands of its real owner, ib_core's MAD layer. */

#include "fixture.h"

#define VENDOR_CLASS 0x09
#define MAX_MADS 4

/* Each MAD has a number, which is its attribute modifier and fills its data. */
struct agent {
	struct ib_mad_agent *ibagent;
	struct ib_ah *ah;
	atomic_t sent;
	enum ib_wc_status status[MAX_MADS];
	atomic_t received;
	struct ib_mad mads[MAX_MADS];
	struct ib_wc wc;
};

KUNIT_DEFINE_ACTION_WRAPPER(unregister_action, ib_unregister_mad_agent, struct ib_mad_agent *);

static void mad_sent(struct ib_mad_agent *ibagent, struct ib_mad_send_wc *wc)
{
	struct ib_mad_hdr *header = wc->send_buf->mad;
	struct agent *agent = ibagent->context;

	agent->status[be32_to_cpu(header->attr_mod)] = wc->status;
	ib_free_send_mad(wc->send_buf);
	atomic_inc_return(&agent->sent);
}

static void mad_received(struct ib_mad_agent *ibagent, struct ib_mad_send_buf *request,
			 struct ib_mad_recv_wc *wc)
{
	struct agent *agent = ibagent->context;

	agent->mads[atomic_read(&agent->received) % MAX_MADS] = *wc->recv_buf.mad;
	agent->wc = *wc->wc;
	ib_free_recv_mad(wc);
	atomic_inc_return(&agent->received);
}

static struct agent *make_agent(struct kunit *test)
{
	struct ib_mad_reg_req wanted = { .mgmt_class = VENDOR_CLASS, .mgmt_class_version = 1 };
	struct agent *agent = allocate(test, sizeof(*agent));
	struct fixture *f = test->priv;

	__set_bit(IB_MGMT_METHOD_SEND, wanted.method_mask);
	agent->ibagent = ib_register_mad_agent(f->ibdev, VHCA_PORT, IB_QPT_GSI, &wanted, 0,
					       mad_sent, mad_received, agent, 0);
	add_cleanup(test, unregister_action, agent->ibagent);
	agent->ah = make_ah(test, agent->ibagent->qp->pd, path_from(test, 0));
	return agent;
}

static void send_mad(struct kunit *test, struct agent *agent, struct ib_ah *ah, u32 number)
{
	struct ib_mad_send_buf *buffer;
	struct ib_mad *mad;

	buffer = ib_create_send_mad(agent->ibagent, 1, 0, 0, IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA,
				    GFP_KERNEL, IB_MGMT_BASE_VERSION);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, buffer);
	buffer->ah = ah;
	mad = buffer->mad;
	mad->mad_hdr = (struct ib_mad_hdr) {
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = VENDOR_CLASS,
		.class_version = 1,
		.method = IB_MGMT_METHOD_SEND,
		.attr_mod = cpu_to_be32(number),
	};
	memset(mad->data, number, sizeof(mad->data));
	KUNIT_ASSERT_EQ(test, ib_post_send_mad(buffer, NULL), 0);
}

static void expect_mad(struct kunit *test, struct agent *agent, int nth, u32 number)
{
	const struct ib_mad *mad = &agent->mads[nth];

	WAIT_UNTIL(test, atomic_read_acquire(&agent->received) > nth);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(mad->mad_hdr.attr_mod), number);
	KUNIT_EXPECT_NULL(test, memchr_inv(mad->data, number, sizeof(mad->data)));
}

static void mad_reaches_its_agent_through_the_only_gsi_qp(struct kunit *test)
{
	struct agent *agent = make_agent(test);
	struct ib_qp *qp = agent->ibagent->qp;
	struct ib_qp_init_attr second = {
		.send_cq = qp->send_cq,
		.recv_cq = qp->recv_cq,
		.cap = { 1, 1, 1, 1 },
		.qp_type = IB_QPT_GSI,
		.port_num = VHCA_PORT,
	};

	KUNIT_EXPECT_EQ(test, qp->qp_num, 1);
	KUNIT_ASSERT_EQ(test, PTR_ERR_OR_ZERO(ib_create_qp(qp->pd, &second)), -EBUSY);

	send_mad(test, agent, agent->ah, 3);
	expect_mad(test, agent, 0, 3);
	KUNIT_EXPECT_EQ(test, agent->wc.src_qp, 1);
	KUNIT_EXPECT_EQ(test, agent->wc.byte_len, GRH_BYTES + MESSAGE_BYTES);
	WAIT_UNTIL(test, atomic_read_acquire(&agent->sent) == 1);
	KUNIT_EXPECT_EQ(test, agent->status[3], IB_WC_SUCCESS);
}

static void rule04_mad_layer_recovers_from_sqe_and_its_qp_can_be_drained(struct kunit *test)
{
	struct ib_ah *foreign = make_ah(test, make_pd(test), path_from(test, 0));
	struct agent *agent = make_agent(test);
	struct test_qp qp = { .ibqp = agent->ibagent->qp };
	u64 cqes;

	/* Held back, so that the last two are there to be flushed. The layer posts them again. */
	move_qp(test, &qp, IB_QPS_SQD);
	for (int i = 0; i < MAX_MADS; i++)
		send_mad(test, agent, i == 1 ? foreign : agent->ah, i);
	move_qp(test, &qp, IB_QPS_RTS);

	WAIT_UNTIL(test, atomic_read_acquire(&agent->sent) == MAX_MADS);
	for (int i = 0; i < MAX_MADS; i++)
		KUNIT_EXPECT_EQ(test, agent->status[i],
				i == 1 ? IB_WC_LOC_QP_OP_ERR : IB_WC_SUCCESS);
	expect_mad(test, agent, 0, 0);
	expect_mad(test, agent, 1, 2);
	expect_mad(test, agent, 2, 3);
	KUNIT_EXPECT_EQ(test, qp_state(test, &qp), IB_QPS_RTS);

	cqes = counter(test, VHCA_COUNT_CQES);
	ib_drain_qp(qp.ibqp);
	/* The drain's own two, and the layer's receives, of which it has 64 at the least. */
	KUNIT_EXPECT_GE(test, counter(test, VHCA_COUNT_CQES) - cqes, 2 + 64);
	KUNIT_EXPECT_EQ(test, atomic_read(&agent->received), 3);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(mad_reaches_its_agent_through_the_only_gsi_qp),
	KUNIT_CASE(rule04_mad_layer_recovers_from_sqe_and_its_qp_can_be_drained),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_mad",
	.init = fixture_init_with_mad_layer,
	.test_cases = cases,
};

kunit_test_suite(suite);
