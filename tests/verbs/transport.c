// SPDX-License-Identifier: GPL-2.0
/* ACKs, retries, timers, PSNs and MTUs: rules 15 and 16. */
#include <sys/ioctl.h>

#include "machine.h"
#include "observe.h"

#define PSN_MASK 0xffffff

static struct endpoint *new_pair_with_timeout(u8 timeout)
{
	struct endpoint *a = new_endpoint();

	a->attr.timeout = timeout;
	connect_pair(a, new_endpoint());
	return a;
}

/* The endpoint's peer is in RESET, and answers nothing. */
static struct endpoint *new_unanswered(u8 timeout, u8 retry_cnt)
{
	struct endpoint *a = new_endpoint();

	a->attr.timeout = timeout;
	a->attr.retry_cnt = retry_cnt;
	set_peers(a, new_endpoint());
	restart_in(a, IBV_QPS_RTS);
	return a;
}

TEST(rule15_a_reply_can_complete_before_the_send_it_answers)
{
	struct ibv_cq *cq = new_cq(15);
	struct endpoint *a = new_endpoint(.send_cq = cq, .recv_cq = cq), *b = new_endpoint();
	enum { REQUEST, REPLY, LATER };

	a->attr.timeout = TIMEOUT_NEVER;
	connect_pair(a, b);
	post_recv(a, REPLY, 8);
	post_recv(b, REQUEST, 8);

	set("lose_acks", 1);
	post(a, IBV_WR_SEND, REQUEST, 8);
	expect_ok(b->recv_cq, REQUEST);
	post(b, IBV_WR_SEND, REPLY, 8);
	expect_ok(cq, REPLY);
	expect_empty(cq);

	/* The next ACK covers the lost one. */
	post(a, IBV_WR_RDMA_WRITE, LATER, 0);
	expect_ok(cq, REQUEST);
	expect_ok(cq, LATER);
}

TEST(rule15_a_lost_ack_does_not_deliver_twice)
{
	struct endpoint *a = new_pair_with_timeout(TIMEOUT_4_MS), *b = a->peer;

	for (const struct operation *op = operations; op < operations + OPERATIONS; op++) {
		u64 retries = counter("retries");

		if (!op->takes_receive)
			continue;
		test_case("%s", op->name);
		post_recv(b, 1, 3000);
		post_recv(b, 2, 3000);
		set("lose_acks", 2);
		post(a, op->opcode, 3, 3000);

		expect_ok(a->send_cq, 3);
		ASSERT_GT(counter("retries"), retries);
		ASSERT_EQ(expect_ok(b->recv_cq, 1).byte_len, 3000);
		post(a, op->opcode, 4, 5);
		expect_ok(a->send_cq, 4);
		ASSERT_EQ(expect_ok(b->recv_cq, 2).byte_len, 5);
	}
}

TEST(rule15_each_queue_completes_in_order_when_replies_are_lost)
{
	struct endpoint *a = new_pair_with_timeout(TIMEOUT_4_MS), *b = a->peer;
	const int count = 3 * OPERATIONS;

	for (int lost = 1; lost <= OPERATIONS; lost++) {
		test_case("%d replies lost", lost);
		set("lose_acks", lost);
		for (int i = 0; i < count; i++) {
			const struct operation *op = &operations[(i + lost) % OPERATIONS];

			if (op->takes_receive)
				post_recv(b, i, 8);
			post(a, op->opcode, i, 8);
		}
		for (int i = 0; i < count; i++) {
			const struct operation *op = &operations[(i + lost) % OPERATIONS];

			ASSERT_EQ(expect_ok(a->send_cq, i).opcode, op->completes_as);
			if (op->takes_receive)
				expect_ok(b->recv_cq, i);
		}
	}
}

TEST(a_lost_read_response_is_asked_for_again)
{
	const u32 length = 3 * BURST + 100;
	struct endpoint *a = new_endpoint(.size = length), *b = new_endpoint(.size = length);

	a->attr.timeout = TIMEOUT_4_MS;
	connect_pair(a, b);
	for (int lost = 1; lost <= 4; lost++) {
		test_case("%d responses lost", lost);
		fill(b->buf, length, lost);
		set("lose_acks", lost);
		post(a, IBV_WR_RDMA_READ, 1, length);

		ASSERT_EQ(expect_ok(a->send_cq, 1).byte_len, length);
		ASSERT_MEM_EQ(a->buf, b->buf, length);
	}
}

TEST(rule16_every_retry_count_is_finite)
{
	struct endpoint *a = new_unanswered(TIMEOUT_4_MS, 0);

	for (int count = 0; count <= 7; count++) {
		u64 retries = counter("retries");

		test_case("retry_cnt %d", count);
		a->attr.retry_cnt = count;
		restart_in(a, IBV_QPS_RTS);
		post(a, IBV_WR_SEND, 1, 8);

		expect_wc(a->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
		ASSERT_EQ(counter("retries") - retries, count);
		ASSERT_EQ(state_of(a), IBV_QPS_ERR);
	}
}

TEST(rule16_progress_restores_the_retry_count)
{
	struct endpoint *a = new_endpoint();

	a->attr.timeout = TIMEOUT_4_MS;
	a->attr.retry_cnt = 2;
	connect_pair(a, new_endpoint());
	for (int i = 0; i < 4; i++) {
		set("lose_acks", 2);
		post(a, IBV_WR_RDMA_WRITE, i, 8);
		expect_ok(a->send_cq, i);
	}
	set("lose_acks", 3);
	post(a, IBV_WR_RDMA_WRITE, 9, 8);
	expect_wc(a->send_cq, 9, IBV_WC_RETRY_EXC_ERR);
}

TEST(rule16_rnr_retries_below_seven_are_finite)
{
	struct endpoint *a = new_endpoint(), *b = new_endpoint();

	for (int count = 0; count < RNR_RETRY_FOREVER; count++) {
		u64 retries = counter("rnr_retries");

		test_case("rnr_retry %d", count);
		a->attr.rnr_retry = count;
		connect_pair(a, b);
		post(a, count % 2 ? IBV_WR_SEND : IBV_WR_RDMA_WRITE_WITH_IMM, 1, 8);

		expect_wc(a->send_cq, 1, IBV_WC_RNR_RETRY_EXC_ERR);
		ASSERT_EQ(counter("rnr_retries") - retries, count);
		ASSERT_EQ(state_of(a), IBV_QPS_ERR);
		ASSERT_EQ(state_of(b), IBV_QPS_RTS);
	}
}

TEST(rule16_rnr_retry_seven_is_endless)
{
	struct endpoint *a = new_endpoint(), *b = new_endpoint();
	u64 retries = counter("rnr_retries");

	a->attr.retry_cnt = 0;
	connect_pair(a, b);
	fill(a->buf, 3000, 1);
	post(a, IBV_WR_SEND, 1, 3000);
	WAIT_UNTIL(counter("rnr_retries") > retries + 50 || state_of(a) != IBV_QPS_RTS);
	expect_empty(a->send_cq);

	post_recv(b, 2, 3000);
	expect_ok(a->send_cq, 1);
	expect_ok(b->recv_cq, 2);
	ASSERT_MEM_EQ(b->buf, a->buf, 3000);
}

TEST(rule16_the_ack_timer_honours_timeout)
{
	struct endpoint *never = new_unanswered(TIMEOUT_NEVER, 0), *hours = new_unanswered(31, 0);
	struct endpoint *a = new_unanswered(15, 1);
	const double period = 4096.0 * (1 << 15) / 1e9;
	double start;

	post(never, IBV_WR_SEND, 1, 8);
	post(hours, IBV_WR_SEND, 1, 8);
	start = test_now();
	post(a, IBV_WR_SEND, 1, 8);

	expect_wc(a->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
	ASSERT(test_now() - start >= 2 * period);
	expect_empty(never->send_cq);
	expect_empty(hours->send_cq);
}

TEST(rule16_the_rnr_timer_honours_the_responders_min_rnr_timer)
{
	static const struct {
		u8 code;
		double seconds;
	} timers[] = { { 20, 0.01024 }, { 27, 0.12288 }, { 0, 0.65536 } };
	struct endpoint *a = new_endpoint(), *b = new_endpoint();

	a->attr.rnr_retry = 1;
	a->attr.min_rnr_timer = 1;
	for (size_t i = 0; i < ARRAY_SIZE(timers); i++) {
		double start;

		test_case("min_rnr_timer %d", timers[i].code);
		b->attr.min_rnr_timer = timers[i].code;
		connect_pair(a, b);
		start = test_now();
		post(a, IBV_WR_SEND, 1, 8);

		expect_wc(a->send_cq, 1, IBV_WC_RNR_RETRY_EXC_ERR);
		ASSERT(test_now() - start >= timers[i].seconds);
	}
}

TEST(rule16_psns_wrap)
{
	struct endpoint *a = new_endpoint(), *b = new_endpoint();

	a->attr.timeout = TIMEOUT_4_MS;
	for (int i = 0; i < 2 * OPERATIONS; i++) {
		const struct operation *op = &operations[i / 2];
		u32 packets = op->atomic ? 1 : 5, length = op->atomic ? 8 : 4 * KIB + 1;

		test_case("%s, %d replies lost", op->name, i % 2);
		a->attr.sq_psn = PSN_MASK - packets / 2;
		connect_pair(a, b);
		fill(op->fetches ? b->buf : a->buf, length, i);
		if (op->takes_receive)
			post_recv(b, 1, length);
		set("lose_acks", i % 2);
		post(a, op->opcode, 2, length);
		expect_ok(a->send_cq, 2);
		if (op->takes_receive)
			expect_ok(b->recv_cq, 1);
		if (!op->atomic)
			ASSERT_MEM_EQ(b->buf, a->buf, length);

		/* A fresh responder that expects the wrapped number takes the next message. */
		b->attr.rq_psn = (a->attr.sq_psn + packets) & PSN_MASK;
		restart_in(b, IBV_QPS_RTS);
		expect_working(a);
	}
}

TEST(rule16_a_path_mtu_that_the_peer_does_not_accept_is_an_error)
{
	static const struct {
		enum ibv_mtu requester, responder;
		enum ibv_wr_opcode opcode;
		u32 length;
		enum ibv_wc_status status;
	} cases[] = {
		{ IBV_MTU_4096, IBV_MTU_1024, IBV_WR_RDMA_WRITE, 1024, IBV_WC_SUCCESS },
		{ IBV_MTU_4096, IBV_MTU_1024, IBV_WR_RDMA_WRITE, 1025, IBV_WC_REM_INV_REQ_ERR },
		{ IBV_MTU_4096, IBV_MTU_1024, IBV_WR_RDMA_WRITE, 8192, IBV_WC_REM_INV_REQ_ERR },
		{ IBV_MTU_256, IBV_MTU_1024, IBV_WR_RDMA_WRITE, 256, IBV_WC_SUCCESS },
		{ IBV_MTU_256, IBV_MTU_1024, IBV_WR_RDMA_WRITE, 257, IBV_WC_REM_INV_REQ_ERR },
		{ IBV_MTU_1024, IBV_MTU_4096, IBV_WR_RDMA_READ, 1024, IBV_WC_SUCCESS },
		{ IBV_MTU_1024, IBV_MTU_4096, IBV_WR_RDMA_READ, 4096, IBV_WC_BAD_RESP_ERR },
		{ IBV_MTU_4096, IBV_MTU_1024, IBV_WR_RDMA_READ, 4096, IBV_WC_BAD_RESP_ERR },
	};
	struct endpoint *a = new_endpoint(), *b = new_endpoint();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		test_case("row %zu", i);
		a->attr.path_mtu = cases[i].requester;
		b->attr.path_mtu = cases[i].responder;
		connect_pair(a, b);
		post(a, cases[i].opcode, 1, cases[i].length);

		expect_wc(a->send_cq, 1, cases[i].status);
		if (cases[i].status == IBV_WC_REM_INV_REQ_ERR) {
			expect_async(IBV_EVENT_QP_REQ_ERR, b->qp);
			ASSERT_EQ(state_of(b), IBV_QPS_ERR);
		}
		expect_no_async();
	}
}

static void set_netdev_mtu(const void *mtu)
{
	struct ifreq ifreq = { .ifr_name = NETDEV_NAME, .ifr_mtu = *(const int *)mtu };

	netdev_ioctl(SIOCSIFMTU, &ifreq);
}

TEST(rule24_packets_longer_than_the_ports_mtu_do_not_arrive)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };
	struct endpoint *a = new_endpoint(), *b = new_endpoint();
	struct ifreq ifreq = { .ifr_name = NETDEV_NAME };

	netdev_ioctl(SIOCGIFMTU, &ifreq);
	test_cleanup(set_netdev_mtu, &ifreq.ifr_mtu, sizeof(ifreq.ifr_mtu));
	set_netdev_mtu(&(int){ 1500 });
	a->attr.path_mtu = IBV_MTU_4096;
	b->attr.path_mtu = IBV_MTU_4096;
	a->attr.timeout = TIMEOUT_4_MS;
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		connect_pair(a, b);
		post(a, opcodes[i], 1, 1024);
		expect_ok(a->send_cq, 1);
		post(a, opcodes[i], 2, 1025);
		expect_wc(a->send_cq, 2, IBV_WC_RETRY_EXC_ERR);
	}
}

TEST(rule21_a_bad_rkey_fails_the_receive_of_a_one_packet_write_with_immediate)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_send_wr *wr = new_wr(a, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 8);

	set_remote(wr, (uintptr_t)b->buf, BAD_KEY);
	post_recv(b, 2, 0);
	post_wr(a, wr);

	expect_wc(a->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
	expect_wc(b->recv_cq, 2, IBV_WC_LOC_ACCESS_ERR);
	expect_async(IBV_EVENT_QP_ACCESS_ERR, b->qp);
}

TEST(a_retry_reaches_a_peer_that_became_ready_late)
{
	struct endpoint *a = new_unanswered(TIMEOUT_1_S - 1, 7), *b = a->peer;

	fill(a->buf, 8, 1);
	post(a, IBV_WR_RDMA_WRITE, 1, 8);
	restart_in(b, IBV_QPS_RTS);

	expect_ok(a->send_cq, 1);
	ASSERT_MEM_EQ(b->buf, a->buf, 8);
}

TEST_EACH_TYPE(an_ipv4_gid_carries_traffic)
{
	struct endpoint *a = new_endpoint(), *b = new_endpoint();

	a->attr.ah_attr.grh.sgid_index = ipv4_gid_index();
	b->attr.ah_attr.grh.sgid_index = ipv4_gid_index();
	connect_pair(a, b);
	expect_working(a);
	expect_working(b);
}
