// SPDX-License-Identifier: GPL-2.0
/* The QP state machine, its attributes and its asynchronous events. */
#include "observe.h"

static bool is_legal(enum ibv_qp_state from, enum ibv_qp_state to)
{
	switch (to) {
	case IBV_QPS_RESET:
		return true;
	case IBV_QPS_INIT:
		return from == IBV_QPS_RESET || from == IBV_QPS_INIT;
	case IBV_QPS_RTR:
		return from == IBV_QPS_INIT;
	case IBV_QPS_RTS:
		return from >= IBV_QPS_RTR && from <= IBV_QPS_SQE;
	case IBV_QPS_SQD:
		return from == IBV_QPS_RTS || from == IBV_QPS_SQD;
	case IBV_QPS_ERR:
		return from != IBV_QPS_RESET;
	default:
		return false;
	}
}

TEST_EACH_TYPE(only_legal_transitions_are_made)
{
	struct endpoint *ep = new_endpoint();

	ASSERT_EQ(state_of(ep), IBV_QPS_RESET);
	for (enum ibv_qp_state from = IBV_QPS_RESET; from <= IBV_QPS_ERR; from++) {
		/* An RC QP never gets there. */
		if (from == IBV_QPS_SQE && tested_type() == IBV_QPT_RC)
			continue;
		for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_UNKNOWN; to++) {
			test_case("from state %d to %d", from, to);
			restart_in(ep, from);
			ASSERT_EQ(try_move(ep, to), is_legal(from, to) ? 0 : EINVAL);
			ASSERT_EQ(state_of(ep), is_legal(from, to) ? to : from);
		}
	}
}

TEST_EACH_TYPE(a_transition_takes_all_of_its_attributes_and_no_others)
{
	int foreign = tested_type() == IBV_QPT_UD ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY;
	struct endpoint *ep = new_endpoint();

	for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
		int mask = required_mask(tested_type(), to - 1, to);

		ep->attr.qp_state = to;
		for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1) {
			test_case("to state %d without %#x", to, bit);
			if (mask & bit)
				ASSERT_EQ(ibv_modify_qp(ep->qp, &ep->attr, mask & ~bit), EINVAL);
		}
		test_case("to state %d with an attribute of another type", to);
		ASSERT_EQ(ibv_modify_qp(ep->qp, &ep->attr, mask | foreign), EINVAL);
		move_to(ep, to);
	}
	expect_working(ep);
}

#define EXPECT_REFUSED(ep, to, assignment)					\
	do {									\
		struct endpoint changed = *(ep);					\
										\
		test_case("%s", #assignment);					\
		changed.attr.assignment;						\
		expect_refused(&changed, to);					\
	} while (0)

static void expect_refused(struct endpoint *ep, enum ibv_qp_state to)
{
	restart_in(ep, to - 1);
	ASSERT_EQ(try_move(ep, to), EINVAL);
	ASSERT_EQ(state_of(ep), to - 1);
}

TEST(an_attribute_out_of_range_is_refused)
{
	struct endpoint *ep = new_endpoint();

	EXPECT_REFUSED(ep, IBV_QPS_INIT, port_num = 0);
	EXPECT_REFUSED(ep, IBV_QPS_INIT, port_num = 2);
	EXPECT_REFUSED(ep, IBV_QPS_INIT, pkey_index = 1000);
	EXPECT_REFUSED(ep, IBV_QPS_RTR, path_mtu = 0);
	EXPECT_REFUSED(ep, IBV_QPS_RTR, path_mtu = IBV_MTU_4096 + 1);
	EXPECT_REFUSED(ep, IBV_QPS_RTR, dest_qp_num = 1 << 24);
	EXPECT_REFUSED(ep, IBV_QPS_RTR, max_dest_rd_atomic = MAX_RD_ATOMIC + 1);
	EXPECT_REFUSED(ep, IBV_QPS_RTR, min_rnr_timer = 32);
	EXPECT_REFUSED(ep, IBV_QPS_RTR, ah_attr.is_global = 0);
	EXPECT_REFUSED(ep, IBV_QPS_RTR, ah_attr.port_num = 2);
	EXPECT_REFUSED(ep, IBV_QPS_RTS, timeout = 32);
	EXPECT_REFUSED(ep, IBV_QPS_RTS, retry_cnt = 8);
	EXPECT_REFUSED(ep, IBV_QPS_RTS, rnr_retry = 8);
	EXPECT_REFUSED(ep, IBV_QPS_RTS, max_rd_atomic = MAX_RD_ATOMIC + 1);
}

TEST(a_source_gid_that_does_not_exist_is_refused)
{
	struct endpoint *ep = new_endpoint();

	move_to(ep, IBV_QPS_INIT);
	ep->attr.ah_attr.grh.sgid_index = 255;
	/* ib_core refuses the index, with an error number that depends on its version. */
	ASSERT_NE(try_move(ep, IBV_QPS_RTR), 0);
	ASSERT_EQ(state_of(ep), IBV_QPS_INIT);
}

TEST(a_refused_modify_changes_nothing)
{
	struct endpoint *ep = new_loop();
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS, .min_rnr_timer = 32 };
	int mask = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER;

	ASSERT_EQ(ibv_modify_qp(ep->qp, &attr, mask), EINVAL);
	ASSERT_EQ(query_qp(ep).qp_access_flags, REMOTE_ACCESS);
	post(ep, IBV_WR_RDMA_READ, 1, 8);
	expect_ok(ep->send_cq, 1);
}

TEST(access_can_be_withdrawn_in_rts)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_qp_attr attr = { .qp_access_flags = IBV_ACCESS_REMOTE_READ };

	post(a, IBV_WR_RDMA_WRITE, 1, 8);
	expect_ok(a->send_cq, 1);
	ASSERT_EQ(ibv_modify_qp(b->qp, &attr, IBV_QP_ACCESS_FLAGS), 0);
	post(a, IBV_WR_RDMA_WRITE, 2, 8);
	expect_wc(a->send_cq, 2, IBV_WC_REM_INV_REQ_ERR);
}

TEST(query_returns_what_modify_set)
{
	struct endpoint *ep = new_endpoint();
	struct ibv_qp_attr *want = &ep->attr, got;

	want->qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
	want->path_mtu = IBV_MTU_512;
	want->dest_qp_num = 0xabcdef;
	want->rq_psn = 0x123456;
	want->sq_psn = 0xfedcba;
	want->max_rd_atomic = 4;
	want->max_dest_rd_atomic = 8;
	want->min_rnr_timer = 21;
	want->timeout = 19;
	want->retry_cnt = 5;
	want->rnr_retry = 3;
	want->ah_attr.grh = (struct ibv_global_route){
		.dgid = gid_at(ipv4_gid_index()), .sgid_index = ipv4_gid_index(),
		.flow_label = 0x54321, .traffic_class = 0x28,
	};
	restart_in(ep, IBV_QPS_RTS);
	got = query_qp(ep);

	ASSERT_EQ(got.qp_state, IBV_QPS_RTS);
	ASSERT_EQ(got.port_num, PORT);
	ASSERT_EQ(got.pkey_index, 0);
	ASSERT_EQ(got.qp_access_flags, want->qp_access_flags);
	ASSERT_EQ(got.path_mtu, want->path_mtu);
	ASSERT_EQ(got.dest_qp_num, want->dest_qp_num);
	ASSERT_EQ(got.rq_psn, want->rq_psn);
	ASSERT_EQ(got.sq_psn, want->sq_psn);
	ASSERT_EQ(got.max_rd_atomic, want->max_rd_atomic);
	ASSERT_EQ(got.max_dest_rd_atomic, want->max_dest_rd_atomic);
	ASSERT_EQ(got.min_rnr_timer, want->min_rnr_timer);
	ASSERT_EQ(got.timeout, want->timeout);
	ASSERT_EQ(got.retry_cnt, want->retry_cnt);
	ASSERT_EQ(got.rnr_retry, want->rnr_retry);
	ASSERT_EQ(got.ah_attr.is_global, 1);
	ASSERT_EQ(got.ah_attr.port_num, PORT);
	ASSERT_EQ(got.ah_attr.grh.sgid_index, want->ah_attr.grh.sgid_index);
	ASSERT_EQ(got.ah_attr.grh.flow_label, want->ah_attr.grh.flow_label);
	ASSERT_EQ(got.ah_attr.grh.traffic_class, want->ah_attr.grh.traffic_class);
	ASSERT_MEM_EQ(&got.ah_attr.grh.dgid, &want->ah_attr.grh.dgid, sizeof(union ibv_gid));
}

TEST(query_returns_what_create_granted)
{
	struct endpoint *ep = new_endpoint(.send_depth = 20, .recv_depth = 64, .sges = 3,
					   .inline_size = 70, .signal_all = true);
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	ASSERT_EQ(ep->cap.max_send_wr, 31);
	ASSERT_EQ(ep->cap.max_recv_wr, 64);
	ASSERT_GE(ep->cap.max_send_sge, 3);
	ASSERT_GE(ep->cap.max_recv_sge, 3);
	ASSERT_GE(ep->cap.max_inline_data, 70);

	ASSERT_EQ(ibv_query_qp(ep->qp, &attr, IBV_QP_CAP, &init), 0);
	ASSERT_MEM_EQ(&init.cap, &ep->cap, sizeof(ep->cap));
	ASSERT_MEM_EQ(&attr.cap, &ep->cap, sizeof(ep->cap));
	ASSERT_EQ(init.sq_sig_all, 1);
}

TEST_EACH_TYPE(rule26_a_send_posted_before_rts_is_refused_and_never_runs)
{
	struct endpoint *a = new_pair(.send_depth = 3), *b = a->peer;

	fill(a->buf, 8, 1);
	for (enum ibv_qp_state state = IBV_QPS_RESET; state < IBV_QPS_RTS; state++) {
		test_case("state %d", state);
		restart_in(b, IBV_QPS_RTS);
		post_recv(b, 2, 8);
		restart_in(a, state);
		for (int i = 0; i < 5; i++)
			ASSERT_EQ(try_post(a, IBV_WR_SEND, 1, 8, IBV_SEND_SIGNALED), EINVAL);
		for (enum ibv_qp_state next = state + 1; next <= IBV_QPS_RTS; next++)
			move_to(a, next);

		expect_idle(a);
		ASSERT(is_zero(b->buf, 8));
	}
}

TEST_CONNECTED(the_first_packet_in_rtr_establishes_communication)
{
	struct endpoint *a = new_pair(), *b = a->peer;

	expect_working(a);
	expect_no_async();

	for (int round = 0; round < 2; round++) {
		restart_in(a, IBV_QPS_RTS);
		restart_in(b, IBV_QPS_INIT);
		post_recv(b, 1, 8);
		move_to(b, IBV_QPS_RTR);
		expect_no_async();

		post_unsignaled(a, IBV_WR_SEND, 2, 8);
		expect_ok(b->recv_cq, 1);
		expect_async(IBV_EVENT_COMM_EST, b->qp);
		expect_working(a);
		expect_no_async();
		ASSERT_EQ(state_of(b), IBV_QPS_RTR);
	}
}

TEST(moving_to_the_error_state_flushes_without_an_event)
{
	struct endpoint *a = new_pair();

	for (int i = 0; i < 3; i++) {
		post_recv(a, i, 8);
		post_unsignaled(a, IBV_WR_SEND, i, 8);
	}
	move_to(a, IBV_QPS_ERR);

	for (int i = 0; i < 3; i++) {
		expect_flushed(a->recv_cq, i);
		expect_flushed(a->send_cq, i);
	}
	expect_no_async();
}

TEST(a_reset_discards_work_and_frees_every_slot)
{
	struct endpoint *a = new_pair(.send_depth = 7, .recv_depth = 7), *b = a->peer;

	for (int waiting = 7; waiting > 0; waiting -= 2) {
		test_case("%d requests waiting", waiting);
		for (int i = 0; i < waiting; i++) {
			post_recv(a, 99, 8);
			post(a, IBV_WR_SEND, 99, 8);
		}
		move_to(a, IBV_QPS_RESET);
		connect_pair(a, b);

		for (int i = 0; i < 7; i++) {
			post_recv(a, i, 8);
			post_flagged(a, IBV_WR_RDMA_WRITE, i, 8, i == 6 ? IBV_SEND_SIGNALED : 0);
		}
		expect_ok(a->send_cq, 6);
		for (int i = 0; i < 7; i++) {
			post(b, IBV_WR_SEND, i, 8);
			expect_ok(b->send_cq, i);
			expect_ok(a->recv_cq, i);
		}
	}
}

TEST(a_reset_in_mid_message_leaves_a_qp_fit_for_another_peer)
{
	const u32 length = 2 * DOORBELL_BUDGET;
	struct endpoint *a = new_pair(.size = length), *b = a->peer, *c = new_endpoint();
	struct ibv_wc wcs[8];

	for (int i = 0; i < 8; i++) {
		post_recv(b, i, length);
		post_unsignaled(a, IBV_WR_SEND, i, length);
	}
	move_to(b, IBV_QPS_RESET);
	move_to(a, IBV_QPS_RESET);
	ibv_poll_cq(b->recv_cq, ARRAY_SIZE(wcs), wcs);

	connect_pair(c, b);
	expect_working(c);
	connect_pair(a, c);
	expect_working(a);
}

TEST_EACH_TYPE(sqd_holds_new_requests_until_rts)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_send_wr *wr = new_wr(a, IBV_WR_SEND, 1, 8);
	struct ibv_sge room = sge_in(b->mr, KIB - header_size(b), header_size(b) + 8);

	move_to(a, IBV_QPS_SQD);
	fill(a->buf + KIB, 8, 1);
	wr->sg_list->addr += KIB;
	post_recv_list(b, 2, &room, 1);
	post_wr(a, wr);

	/* A QP in SQD goes on receiving. */
	expect_working(b);
	expect_empty(a->send_cq);
	ASSERT(is_zero(b->buf + KIB, 8));
	/* Nobody asked for IBV_EVENT_SQ_DRAINED. */
	expect_no_async();

	move_to(a, IBV_QPS_RTS);
	expect_ok(a->send_cq, 1);
	expect_ok(b->recv_cq, 2);
	ASSERT_MEM_EQ(b->buf + KIB, a->buf + KIB, 8);
}

TEST_EACH_TYPE(sqd_announces_the_drain_once_and_flushes_on_error)
{
	struct endpoint *a = new_pair();

	expect_working(a);
	start_draining(a);
	expect_async(IBV_EVENT_SQ_DRAINED, a->qp);
	ASSERT_EQ(query_qp(a).sq_draining, 0);
	post_nop(a, 1);
	expect_no_async();
	ASSERT_EQ(state_of(a), IBV_QPS_SQD);
	expect_empty(a->send_cq);

	move_to(a, IBV_QPS_ERR);
	expect_flushed(a->send_cq, 1);
}

TEST_CONNECTED(sqd_does_not_cut_a_message_short)
{
	const u32 length = 3 * DOORBELL_BUDGET;
	struct endpoint *a = new_pair(.size = length), *b = a->peer;
	struct ibv_wc wc;

	fill(a->buf, length, 1);
	post(a, IBV_WR_RDMA_WRITE, 1, length);
	WAIT_UNTIL(!is_zero(b->buf, 1));
	start_draining(a);

	expect_async(IBV_EVENT_SQ_DRAINED, a->qp);
	ASSERT_EQ(ibv_poll_cq(a->send_cq, 1, &wc), 1);
	ASSERT_EQ(wc.status, IBV_WC_SUCCESS);
	ASSERT_MEM_EQ(b->buf, a->buf, length);
}

TEST(sqd_is_drained_when_the_request_in_progress_completes)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	u64 retries = counter("rnr_retries");

	post(a, IBV_WR_SEND, 1, 8);
	WAIT_UNTIL(counter("rnr_retries") > retries);
	start_draining(a);
	post(a, IBV_WR_RDMA_WRITE, 2, 8);
	expect_no_async();
	ASSERT_EQ(query_qp(a).sq_draining, 1);

	post_recv(b, 3, 8);
	expect_async(IBV_EVENT_SQ_DRAINED, a->qp);
	ASSERT_EQ(query_qp(a).sq_draining, 0);
	expect_ok(a->send_cq, 1);
	expect_no_async();
	expect_empty(a->send_cq);

	move_to(a, IBV_QPS_RTS);
	expect_ok(a->send_cq, 2);
}

TEST(sqd_retries_a_request_whose_ack_was_lost)
{
	struct endpoint *a = new_endpoint();
	struct ibv_wc wc;

	a->attr.timeout = 15;
	connect_pair(a, new_endpoint());
	fill(a->buf, 8, 1);
	set("lose_acks", 1);
	post(a, IBV_WR_RDMA_WRITE, 1, 8);
	WAIT_UNTIL(!memcmp(a->peer->buf, a->buf, 8));
	start_draining(a);

	expect_async(IBV_EVENT_SQ_DRAINED, a->qp);
	ASSERT_EQ(ibv_poll_cq(a->send_cq, 1, &wc), 1);
	ASSERT_EQ(wc.status, IBV_WC_SUCCESS);
}

TEST(attributes_changed_in_sqd_take_effect)
{
	struct endpoint *a = new_pair();
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .rnr_retry = 0 };

	start_draining(a);
	expect_async(IBV_EVENT_SQ_DRAINED, a->qp);
	ASSERT_EQ(ibv_modify_qp(a->qp, &attr, IBV_QP_STATE | IBV_QP_RNR_RETRY), 0);
	move_to(a, IBV_QPS_RTS);

	post(a, IBV_WR_SEND, 1, 8);
	expect_wc(a->send_cq, 1, IBV_WC_RNR_RETRY_EXC_ERR);
}
