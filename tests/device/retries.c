// SPDX-License-Identifier: GPL-2.0
/* The requester's timers and retry counts, to the nanosecond. */

#include "rig/rig.h"
#include "rig/wire.h"

/* 4.096 us times 2 to the power of default_path()'s timeout. */
#define TIMEOUT_NS 67108864ULL

/* The RNR NAK timer field as the InfiniBand specification tabulates it, in microseconds. */
static const u32 rnr_timer_us[32] = {
	655360, 10, 20, 30, 40, 60, 80, 120,
	160, 240, 320, 480, 640, 960, 1280, 1920,
	2560, 3840, 5120, 7680, 10240, 15360, 20480, 30720,
	40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520,
};

static void expect_cqe_in(struct pair *pair, u64 ns, u64 wr_id, u32 status)
{
	if (ns) {
		elapse(ns - 1);
		ASSERT_EQ(cq_unpolled(pair->a.cq), 0);
		elapse(1);
	}
	expect_cqe(HERE, pair->a.cq, wr_id, status);
}

TEST_LOCAL_AND_WIRE(rule16_a_lost_request_is_repeated_after_exactly_the_ack_timeout)
{
	struct vhca_qp_attr path = default_path();
	struct pair pair = pair_create(path);
	u64 ns = 8192;

	for (path.timeout = 1; path.timeout < 32; path.timeout++, ns *= 2) {
		test_case("timeout %u", path.timeout);
		pair_connect(&pair, path);
		wire_script("q");
		pair_post(&pair, 1, VHCA_WQE_WRITE, 8);
		expect_cqe_in(&pair, ns, 1, VHCA_CQE_SUCCESS);
		ASSERT_EQ(wire.count, 2);
	}
}

TEST_LOCAL_AND_WIRE(rule16_a_timeout_of_zero_waits_for_ever)
{
	struct vhca_qp_attr path = default_path();
	struct pair pair;

	path.timeout = 0;
	pair = pair_create(path);
	wire_script("q");
	pair_post(&pair, 1, VHCA_WQE_WRITE, 8);
	ASSERT_EQ(host_next_timer(), HOST_NEVER);
	ASSERT_EQ(cq_unpolled(pair.a.cq), 0);
}

TEST_LOCAL_AND_WIRE(rule16_later_requests_do_not_put_off_the_timeout)
{
	struct pair pair = pair_create(default_path());

	wire_script("qq");
	pair_post(&pair, 1, VHCA_WQE_WRITE, 8);
	elapse(1000);
	pair_post(&pair, 2, VHCA_WQE_WRITE, 8);
	expect_cqe_in(&pair, TIMEOUT_NS - 1000, 1, VHCA_CQE_SUCCESS);
	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
}

TEST_LOCAL_AND_WIRE(rule16_every_retry_count_is_finite)
{
	struct vhca_qp_attr path = default_path();
	struct pair pair = pair_create(path);

	for (path.retry_count = 0; path.retry_count <= 7; path.retry_count++) {
		u64 before = counter(pair.a.adapter, VHCA_COUNT_RETRIES);
		u32 tries = path.retry_count + 1;

		test_case("retry_count %u", path.retry_count);
		pair_connect(&pair, path);
		wire_script("q*");
		pair_post(&pair, 1, VHCA_WQE_WRITE, 8);
		expect_cqe_in(&pair, tries * TIMEOUT_NS, 1, VHCA_CQE_RETRY_EXC_ERR);
		ASSERT_EQ(wire.count, tries);
		for (u32 i = 0; i < tries; i++)
			ASSERT_EQ(wire.log[i].time - wire.log[0].time, i * TIMEOUT_NS);
		ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_RETRIES) - before, path.retry_count);
		ASSERT_EQ(qp_query(pair.a.qp).state, VHCA_QPS_ERR);
	}
}

TEST_LOCAL_AND_WIRE(rule16_progress_restores_the_retry_count)
{
	struct pair pair = pair_create(default_path());

	for (u32 i = 0; i < 3; i++) {
		wire_script("qaqaqaq");
		pair_post(&pair, i, VHCA_WQE_WRITE, 8);
		expect_cqe_in(&pair, 7 * TIMEOUT_NS, i, VHCA_CQE_SUCCESS);
	}
}

TEST_LOCAL_AND_WIRE(rule16_a_gap_in_the_psns_is_repaired_without_a_timeout)
{
	struct pair pair = pair_create(default_path());

	wire_script("q");
	pair_post(&pair, 1, VHCA_WQE_WRITE, 8);
	pair_post(&pair, 2, VHCA_WQE_WRITE, 8);
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
	/* On the wire the timer is left to run out, which must do nothing. */
	if (on_wire())
		await_timer();
	ASSERT_EQ(wire.count, 4);
	ASSERT_EQ(host_next_timer(), HOST_NEVER);
}

TEST_LOCAL_AND_WIRE(rule16_the_responders_rnr_timer_sets_the_wait)
{
	struct vhca_qp_attr path = default_path();
	struct pair pair = pair_create(path);

	for (path.min_rnr_timer = 0; path.min_rnr_timer < 32; path.min_rnr_timer++) {
		test_case("min_rnr_timer %u", path.min_rnr_timer);
		qp_connect(pair.a.qp, pair.b.qp, default_path());
		qp_connect(pair.b.qp, pair.a.qp, path);
		wire_script("");
		pair_post(&pair, 1, VHCA_WQE_SEND, 8);
		pair_post_recv(&pair, 2);
		expect_cqe_in(&pair, rnr_timer_us[path.min_rnr_timer] * NSEC_PER_USEC, 1,
			      VHCA_CQE_SUCCESS);
		EXPECT_CQE(pair.b.cq, 2, SUCCESS);
		ASSERT_EQ(wire.count, 2);
	}
}

TEST_LOCAL_AND_WIRE(rule16_rnr_retry_below_seven_is_finite)
{
	struct vhca_qp_attr path = default_path();
	u64 wait = rnr_timer_us[path.min_rnr_timer] * NSEC_PER_USEC;
	struct pair pair = pair_create(path);

	for (path.rnr_retry = 0; path.rnr_retry < 7; path.rnr_retry++) {
		test_case("rnr_retry %u", path.rnr_retry);
		pair_connect(&pair, path);
		wire_script("");
		pair_post(&pair, 1, VHCA_WQE_SEND, 8);
		expect_cqe_in(&pair, path.rnr_retry * wait, 1, VHCA_CQE_RNR_RETRY_EXC_ERR);
		ASSERT_EQ(wire.count, path.rnr_retry + 1);
		ASSERT_EQ(qp_query(pair.b.qp).state, VHCA_QPS_RTS);
	}
}

TEST_LOCAL_AND_WIRE(rule16_rnr_retry_of_seven_is_endless)
{
	struct vhca_qp_attr path = default_path();
	u64 wait = rnr_timer_us[20] * NSEC_PER_USEC;
	struct pair pair;

	path.min_rnr_timer = 20;
	path.retry_count = 0;
	pair = pair_create(path);
	pair_post(&pair, 1, VHCA_WQE_SEND, 8);
	elapse(70000 * wait);
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_RNR_RETRIES), 70001);

	pair_post_recv(&pair, 2);
	expect_cqe_in(&pair, wait, 1, VHCA_CQE_SUCCESS);
}

TEST(rule16_endless_rnr_retries_slow_down_until_one_succeeds)
{
	const u64 shortest = 10 * NSEC_PER_USEC, longest = 1024 * shortest;
	struct vhca_qp_attr path = default_path();
	struct pair pair;

	path.min_rnr_timer = 1;
	pair = pair_create(path);
	pair_post(&pair, 1, VHCA_WQE_SEND, 8);
	/* 15 waits of the shortest length, and 16 of each doubling below the longest */
	elapse((16 * 1023 - 1) * shortest + 100 * longest);
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_RNR_RETRIES), 160 + 100);
	pair_post_recv(&pair, 2);
	expect_cqe_in(&pair, longest, 1, VHCA_CQE_SUCCESS);

	pair_post(&pair, 3, VHCA_WQE_SEND, 8);
	pair_post_recv(&pair, 4);
	expect_cqe_in(&pair, shortest, 3, VHCA_CQE_SUCCESS);
}

TEST(rule16_endless_rnr_retries_of_many_qps_slow_down_and_spare_a_newcomer)
{
	const u64 late = 30 * NSEC_PER_MSEC;
	struct vhca_qp_attr path = default_path();
	struct qp *qps[1000];
	struct pair pair;
	struct cq *cq;
	u64 before;

	path.min_rnr_timer = 12;
	pair = pair_create(path);
	cq = cq_create(pair.a.adapter, 2 * ARRAY_SIZE(qps));
	for (u32 i = 0; i < ARRAY_SIZE(qps); i++) {
		qps[i] = qp_create(cq, 1);
		qp_connect(qps[i], qps[i], path);
		qp_post(qps[i], pair_wqe(&pair, 1, VHCA_WQE_SEND, 0));
	}
	elapse(NSEC_PER_SEC);
	before = counter(pair.a.adapter, VHCA_COUNT_RNR_RETRIES);
	elapse(10 * NSEC_PER_SEC);
	ASSERT_LE(counter(pair.a.adapter, VHCA_COUNT_RNR_RETRIES) - before, 10 * 5000);

	pair_post(&pair, 1, VHCA_WQE_SEND, 8);
	elapse(late);
	pair_post_recv(&pair, 2);
	elapse(3 * late);
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);

	for (u32 i = 0; i < ARRAY_SIZE(qps); i++)
		qp_post_recv(qps[i], 2, mr_sge(pair.b.mr, 0, 8));
	elapse(2 * NSEC_PER_SEC + 10 * NSEC_PER_MSEC);
	ASSERT_EQ(cq_drain(cq), 2 * ARRAY_SIZE(qps));
}

TEST(rule16_endless_rnr_retries_of_kernel_consumers_do_not_slow_each_other_down)
{
	const struct qp_kind kind = { .flags = VHCA_QP_PRIVILEGED };
	struct vhca_qp_attr path = default_path();
	struct qp *qps[200];
	struct pair pair;
	struct cq *cq;

	path.min_rnr_timer = 12;
	pair = pair_create(path);
	cq = cq_create(pair.a.adapter, 2 * ARRAY_SIZE(qps));
	for (u32 i = 0; i < ARRAY_SIZE(qps); i++) {
		qps[i] = qp_create_as(cq, 1, kind, NULL);
		qp_connect(qps[i], qps[i], path);
		qp_post(qps[i], pair_wqe(&pair, 1, VHCA_WQE_SEND, 0));
	}
	elapse(NSEC_PER_SEC);
	for (u32 i = 0; i < ARRAY_SIZE(qps); i++)
		qp_post_recv(qps[i], 2, mr_sge(pair.b.mr, 0, 8));
	elapse(11 * NSEC_PER_MSEC);
	ASSERT_EQ(cq_drain(cq), 2 * ARRAY_SIZE(qps));
}

TEST(rule16_a_request_acknowledged_at_once_uses_no_timer)
{
	struct pair pair = pair_create(default_path());
	u64 calls = host_timer_calls();

	for (u32 opcode = 0; opcode <= VHCA_WQE_FETCH_ADD; opcode++) {
		pair_post_recv(&pair, opcode);
		pair_post(&pair, opcode, opcode, opcode <= VHCA_WQE_READ ? END_BYTES : 8);
		EXPECT_CQE(pair.a.cq, opcode, SUCCESS);
	}
	ASSERT_EQ(host_timer_calls(), calls);
}

TEST_LOCAL_AND_WIRE(rule16_an_idle_device_has_no_timer_running)
{
	struct pair pair = pair_create(default_path());

	ASSERT_EQ(host_next_timer(), HOST_NEVER);

	test_case("after a reset in the middle of a retry");
	wire_script("q");
	pair_post(&pair, 1, VHCA_WQE_WRITE, 8);
	pair_connect(&pair, default_path());
	ASSERT_EQ(host_next_timer(), HOST_NEVER);

	test_case("after a QP has left the error state");
	qp_move(pair.a.qp, VHCA_QPS_ERR);
	elapse(NSEC_PER_SEC);
	qp_move(pair.a.qp, VHCA_QPS_RESET);
	await_timer();
	ASSERT_EQ(host_next_timer(), HOST_NEVER);
}

TEST(rule04_a_receive_posted_in_the_error_state_is_flushed_without_a_doorbell)
{
	struct pair pair = pair_create(default_path());

	qp_move(pair.b.qp, VHCA_QPS_ERR);
	for (u32 i = 0; i < 3; i++) {
		pair_post_recv(&pair, i);
		await_timer();
		EXPECT_CQE(pair.b.cq, i, WR_FLUSH_ERR);
	}
}

TEST(rule04_an_impossible_receive_index_in_the_error_state_costs_no_work)
{
	struct pair pair = pair_create(default_path());
	u32 runs = 0;

	qp_move(pair.b.qp, VHCA_QPS_ERR);
	pair.b.qp->rq.header->producer = ~0U;
	elapse(NSEC_PER_SEC);
	host_advance_to(host_next_timer());
	while (host_run_work())
		runs++;
	/* Only the error poller's own work has run. */
	ASSERT_EQ(runs, 1);
}

TEST_LOCAL_AND_WIRE(rule04_a_request_that_is_acknowledged_succeeds_whatever_became_of_its_wqe)
{
	struct pair pair = pair_create(default_path());
	struct send_wqe other = pair_wqe(&pair, 2, VHCA_WQE_WRITE, 16);

	wire_script("aaa");
	pair_push(&pair, 1, VHCA_WQE_WRITE, 8);
	pair_post(&pair, 2, VHCA_WQE_WRITE, 8);
	memory_write(pair.a.qp->sq.memory, ring_offset(&pair.a.qp->sq, 1), &other, sizeof(other));

	elapse(NSEC_PER_SEC);
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
	ASSERT_EQ(qp_query(pair.a.qp).state, VHCA_QPS_RTS);
}
