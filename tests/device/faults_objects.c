// SPDX-License-Identifier: GPL-2.0
/* Faults that fail a request, a QP, a CQ, the port or the device. */

#include "rig/checking.h"

static u32 health(struct adapter *adapter)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_HEALTH };

	ASSERT_EQ(execute(adapter, &cmd), VHCA_OK);
	return cmd.value;
}

static void write_succeeds(struct pair *pair)
{
	pair_post(pair, 1, VHCA_WQE_WRITE, 8);
	EXPECT_CQE(pair->a.cq, 1, SUCCESS);
}

TEST(fault_fails_the_nth_request_with_its_status_and_does_not_run_it)
{
	struct pair pair = pair_create(default_path());

	SET_FAULT(pair.a.adapter, 0, FAIL, .value = VHCA_CQE_REM_OP_ERR, .nth = 3);
	for (u32 i = 1; i <= 4; i++) {
		pair_post_recv(&pair, i);
		pair_push(&pair, i, VHCA_WQE_SEND, 4 * KIB);
	}
	qp_ring(pair.a.qp);
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
	EXPECT_CQE(pair.a.cq, 3, REM_OP_ERR);
	EXPECT_CQE(pair.a.cq, 4, WR_FLUSH_ERR);
	ASSERT_EQ(cq_drain(pair.b.cq), 2);

	pair_connect(&pair, default_path());
	write_succeeds(&pair);
	ASSERT_EQ(fault_query(pair.a.adapter, 0).fired, 1);
}

TEST(fault_fails_requests_by_chance)
{
	struct pair pair = pair_create(default_path());
	u32 failures = 0;

	SET_FAULT(pair.a.adapter, 0, FAIL, .value = VHCA_CQE_LOC_LEN_ERR,
		  .chance = VHCA_CERTAIN / 4);
	for (u32 i = 0; i < 1000; i++) {
		bool failed;

		pair_post(&pair, i, VHCA_WQE_WRITE, 8);
		failed = fault_query(pair.a.adapter, 0).fired > failures;
		expect_cqe(HERE, pair.a.cq, i, failed ? VHCA_CQE_LOC_LEN_ERR : VHCA_CQE_SUCCESS);
		failures += failed;
		if (failed)
			pair_connect(&pair, default_path());
	}
	/* Three standard deviations. */
	ASSERT_GE(failures, 209);
	ASSERT_LE(failures, 291);
}

TEST(fault_qp_fatal_without_a_trigger_fires_as_it_is_set_and_only_then)
{
	struct pair pair = pair_create(default_path());
	struct adapter *adapter = pair.a.adapter;

	pair_post_recv(&pair, 1);
	SET_FAULT(adapter, 0, QP_FATAL, .qpn = pair.b.qp->number);
	EXPECT_EVENT(adapter->async, QP_FATAL, pair.b.qp->number);
	AWAIT_CQE(pair.b.cq, 1, WR_FLUSH_ERR);
	ASSERT_EQ(qp_query(pair.a.qp).state, VHCA_QPS_RTS);
	ASSERT_EQ(fault_query(adapter, 0).fired, 1);

	test_case("all QPs");
	pair_connect(&pair, default_path());
	SET_FAULT(adapter, 0, QP_FATAL);
	EXPECT_EVENT(adapter->async, QP_FATAL, pair.a.qp->number);
	EXPECT_EVENT(adapter->async, QP_FATAL, pair.b.qp->number);
	ASSERT_EQ(fault_query(adapter, 0).fired, 2);

	/* With this fault pending, requests consult all slots. Slot 0 must not fire again. */
	SET_FAULT(adapter, 1, QP_FATAL, .nth = 2);
	pair_connect(&pair, default_path());
	write_succeeds(&pair);
	pair_post(&pair, 2, VHCA_WQE_WRITE, 8);
	EXPECT_CQE(pair.a.cq, 2, WR_FLUSH_ERR);
	EXPECT_EVENT(adapter->async, QP_FATAL, pair.a.qp->number);
}

TEST_VARIANTS(fault_takes_down_a_cq_and_its_qp, TEST_DEFAULT_SECONDS,
	      { "_by_an_overrun", VHCA_FAULT_CQ_OVERRUN }, { "_by_an_error", VHCA_FAULT_CQ_ERROR })
{
	bool overruns = test_variant() == VHCA_FAULT_CQ_OVERRUN;

	for (u32 nth = 0; nth < 3; nth++) {
		struct pair pair = pair_create(default_path());
		struct adapter *adapter = pair.a.adapter;

		test_case("nth %u", nth);
		MUST(adapter, SET_FAULT, 0,
		     .fault = { test_variant(), .qpn = pair.a.qp->number, .nth = nth });
		for (u32 i = 0; i < nth; i++) {
			ASSERT_EQ(eq_drain(adapter->async), 0);
			pair_post(&pair, i, VHCA_WQE_WRITE, 8);
		}
		settle();
		expect_event(HERE, adapter->async, VHCA_EQE_CQ_ERROR, pair.a.cq->number,
			     overruns ? VHCA_SYNDROME_OVERRUN : VHCA_SYNDROME_INJECTED);
		EXPECT_EVENT(adapter->async, QP_FATAL, pair.a.qp->number);
		ASSERT_EQ(counter(adapter, VHCA_COUNT_CQ_OVERRUNS), overruns);
		ASSERT_EQ(counter(adapter, VHCA_COUNT_CQ_ACCESS_ERRORS), !overruns);
		ASSERT_EQ(qp_query(pair.b.qp).state, VHCA_QPS_RTS);
	}
}

TEST(fault_port_down_lasts_until_it_is_cleared)
{
	struct pair pair = pair_create(default_path());
	struct adapter *adapter = pair.a.adapter;

	SET_FAULT(adapter, 0, PORT_DOWN, .nth = 2);
	write_succeeds(&pair);
	ASSERT_EQ(health(adapter), 0);
	pair_post(&pair, 2, VHCA_WQE_WRITE, 8);
	EXPECT_EVENT(adapter->async, HEALTH, 0);
	ASSERT_EQ(health(adapter), VHCA_PORT_CUT);
	elapse(200 * MS);
	ASSERT_EQ(cq_unpolled(pair.a.cq), 0);

	SET_FAULT(adapter, 0, NONE);
	EXPECT_EVENT(adapter->async, HEALTH, 0);
	ASSERT_EQ(health(adapter), 0);
	AWAIT_CQE(pair.a.cq, 2, SUCCESS);

	SET_FAULT(adapter, 0, PORT_DOWN);
	pair_post(&pair, 3, VHCA_WQE_WRITE, 8);
	AWAIT_CQE(pair.a.cq, 3, RETRY_EXC_ERR);
}

TEST_VARIANTS(fault_device_fatal_fails_all_qps_and_new_objects, TEST_DEFAULT_SECONDS,
	      { "_at_once", 0 }, { "_at_a_request", 1 })
{
	struct pair pair = pair_create(default_path());
	struct adapter *adapter = pair.a.adapter;

	pair_post_recv(&pair, 1);
	SET_FAULT(adapter, 0, DEVICE_FATAL, .nth = test_variant());
	pair_post(&pair, 2, VHCA_WQE_WRITE, 8);
	EXPECT_CQE(pair.a.cq, 2, WR_FLUSH_ERR);
	EXPECT_CQE(pair.b.cq, 1, WR_FLUSH_ERR);
	EXPECT_EVENT(adapter->async, HEALTH, 0);
	ASSERT_EQ(health(adapter), VHCA_PORT_CUT | VHCA_DEVICE_DEAD);
	ASSERT_EQ(COMMAND(adapter, CREATE_MR, 0x123400, .mr.kind = VHCA_MR_DMA), VHCA_DEAD);

	SET_FAULT(adapter, 0, NONE);
	MUST(adapter, CREATE_MR, 0x123400, .mr.kind = VHCA_MR_DMA);
	pair_connect(&pair, default_path());
	write_succeeds(&pair);
}

TEST(fault_reaches_the_gsi_qp_only_by_its_number_and_only_in_packets)
{
	struct pair pair = pair_create_as(default_path(), (struct qp_kind) { VHCA_QP_GSI });
	struct send_wqe mad = make_wqe(1, VHCA_WQE_SEND, mr_sge(pair.a.mr, 0, 256),
				       (struct vhca_sge) { .addr = pair.b.qp->number });

	SET_FAULT(pair.a.adapter, 0, DROP);
	SET_FAULT(pair.a.adapter, 1, QP_FATAL, .qpn = pair.a.qp->number);
	SET_FAULT(pair.a.adapter, 2, DROP, .qpn = pair.a.qp->number, .nth = 2);
	for (u32 i = 0; i < 2; i++) {
		pair_post_recv(&pair, i);
		qp_post(pair.a.qp, mad);
		EXPECT_CQE(pair.a.cq, 1, SUCCESS);
		ASSERT_EQ(cq_drain(pair.b.cq), !i);
	}
}

TEST(fault_that_is_refused_changes_nothing)
{
	static const struct vhca_fault bad[] = {
		{ VHCA_FAULT_KINDS },
		{ VHCA_FAULT_DROP, .chance = VHCA_CERTAIN + 1 },
		{ VHCA_FAULT_DELAY, VHCA_MAX_DELAY_US + 1 },
		{ VHCA_FAULT_FAIL, VHCA_CQE_SUCCESS },
		{ VHCA_FAULT_FAIL, 3 },
		{ VHCA_FAULT_FAIL, 64 + VHCA_CQE_LOC_LEN_ERR },
	};
	struct vhca_fault good = { VHCA_FAULT_DELAY, VHCA_MAX_DELAY_US, 17, VHCA_CERTAIN }, kept;
	struct adapter *adapter = adapter_create();

	MUST(adapter, SET_FAULT, 0, .fault = good);
	for (u32 i = 0; i < ARRAY_SIZE(bad); i++)
		ASSERT_EQ(COMMAND(adapter, SET_FAULT, 0, .fault = bad[i]), VHCA_BAD_PARAMETER);
	ASSERT_EQ(COMMAND(adapter, SET_FAULT, VHCA_MAX_FAULTS, .fault = good), VHCA_BAD_OBJECT);
	ASSERT_EQ(COMMAND(adapter, QUERY_FAULT, VHCA_MAX_FAULTS), VHCA_BAD_OBJECT);
	kept = fault_query(adapter, 0);
	ASSERT_MEM_EQ(&kept, &good, sizeof(good));
}
