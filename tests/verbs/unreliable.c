// SPDX-License-Identifier: GPL-2.0
/* UC carries what it can, and like UD it drops the rest without telling the sender. */
#include "observe.h"

#define PSN_MASK 0xffffff
#define LONG_MESSAGE (3 * BURST + 777)

/* The message gets there whole, and nothing lands behind it. */
static void expect_carried(struct endpoint *a, const struct operation *op, u32 length)
{
	struct endpoint *b = a->peer;
	struct ibv_wc wc;

	memset(b->buf, 0, length + 1);
	if (op->takes_receive)
		post_recv(b, 2, op->remote_access ? 0 : b->size);
	post(a, op->opcode, 1, length);

	ASSERT_EQ(expect_ok(a->send_cq, 1).opcode, op->completes_as);
	if (op->takes_receive) {
		wc = expect_ok(b->recv_cq, 2);
		ASSERT_EQ(wc.opcode, op->remote_access ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
		ASSERT_EQ(wc.byte_len, length);
		ASSERT_EQ(wc.wc_flags, op->immediate ? IBV_WC_WITH_IMM : 0);
		if (op->immediate)
			ASSERT_EQ(wc.imm_data, IMMEDIATE);
	}
	WAIT_UNTIL(!memcmp(b->buf, a->buf, length));
	ASSERT_EQ(b->buf[length], 0);
}

static struct endpoint *new_filled_pair(u32 longest)
{
	struct endpoint *a = new_pair(.size = longest + 1);

	fill(a->buf, a->size, 1);
	watch_drops();
	return a;
}

static void expect_dropped(struct endpoint *a, struct ibv_send_wr *wr, const char *cause)
{
	post_wr(a, wr);
	expect_ok(a->send_cq, wr->wr_id);
	expect_drops(cause, 1);
}

TEST_UC(uc_carries_every_operation_at_every_size)
{
	static const u32 lengths[] = {
		0, 1, KIB, KIB + 1, BURST, BURST + 1, LONG_MESSAGE, DOORBELL_BUDGET + 1,
	};
	struct endpoint *a = new_filled_pair(DOORBELL_BUDGET + 1);

	for_each_operation(op) {
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			test_case("%s of %u bytes", op->name, lengths[i]);
			expect_carried(a, op, lengths[i]);
		}
	}
	expect_no_drops();
}

TEST_UC(uc_drops_a_long_send_whole_and_takes_the_next)
{
	struct endpoint *a = new_filled_pair(LONG_MESSAGE), *b = a->peer;

	expect_dropped(a, new_wr(a, IBV_WR_SEND, 1, LONG_MESSAGE), "dropped_no_receive");
	ASSERT(is_zero(b->buf, b->size));

	expect_carried(a, operation_of(IBV_WR_SEND), LONG_MESSAGE - 1);
	expect_no_drops();
}

TEST_UC(uc_recovers_from_a_write_that_lost_its_immediate_data)
{
	struct endpoint *a = new_filled_pair(LONG_MESSAGE);

	for_each_operation(op) {
		test_case("%s", op->name);
		/* Only its last packet asks for a receive. */
		expect_dropped(a, new_wr(a, IBV_WR_RDMA_WRITE_WITH_IMM, 1, LONG_MESSAGE),
			       "dropped_no_receive");
		expect_carried(a, op, LONG_MESSAGE);
	}
	expect_no_drops();
}

TEST_UC(uc_keeps_the_receive_of_a_refused_write_for_the_next_message)
{
	struct endpoint *a = new_filled_pair(LONG_MESSAGE), *b = a->peer;
	struct ibv_send_wr *wr = new_wr(a, IBV_WR_RDMA_WRITE_WITH_IMM, 1, LONG_MESSAGE);

	post_recv(b, 7, 100);
	wr->wr.rdma.rkey = BAD_KEY;
	expect_dropped(a, wr, "dropped_invalid");

	post(a, IBV_WR_SEND, 2, 100);
	ASSERT_EQ(expect_ok(b->recv_cq, 7).byte_len, 100);
	ASSERT_MEM_EQ(b->buf, a->buf, 100);
	ASSERT(is_zero(b->buf + 100, b->size - 100));
	expect_no_async();
}

TEST_UNRELIABLE(rule15_an_unreliable_send_awaits_no_ack)
{
	struct endpoint *a = new_pair(), *b = a->peer;

	set("lose_acks", 1);
	for (int i = 0; i < 8; i++) {
		post_recv(b, i, 8);
		post(a, IBV_WR_SEND, i, 8);
	}
	for (int i = 0; i < 8; i++) {
		expect_ok(a->send_cq, i);
		expect_ok(b->recv_cq, i);
	}
	ASSERT_EQ(setting("lose_acks"), 1);
}

TEST_UNRELIABLE(rule16_a_dropped_message_is_never_sent_again)
{
	struct endpoint *a = new_filled_pair(KIB), *b = a->peer;
	u64 retries = counter("retries") + counter("rnr_retries");

	expect_dropped(a, new_wr(a, IBV_WR_SEND, 1, 8), "dropped_no_receive");
	expect_working(a);
	restart_in(b, IBV_QPS_INIT);
	expect_dropped(a, new_wr(a, IBV_WR_SEND, 1, 8), "dropped_invalid");
	move_to(b, IBV_QPS_RTR);
	expect_working(a);

	expect_no_drops();
	ASSERT_EQ(counter("retries") + counter("rnr_retries"), retries);
}

TEST_UNRELIABLE(rule16_unreliable_psns_wrap_and_need_not_match)
{
	static const struct {
		u32 sent, expected;
	} psns[] = {
		{ PSN_MASK, PSN_MASK }, { PSN_MASK - 70, PSN_MASK - 70 },
		{ 1000, 1001 }, { 1000, 999 }, { 0, 1 << 23 },
	};
	const u32 length = at_most(LONG_MESSAGE);
	struct endpoint *a = new_filled_pair(length), *b = a->peer;

	for (size_t i = 0; i < ARRAY_SIZE(psns); i++) {
		test_case("PSN %#x where %#x is expected", psns[i].sent, psns[i].expected);
		a->attr.sq_psn = psns[i].sent;
		b->attr.rq_psn = psns[i].expected;
		restart_in(a, IBV_QPS_RTS);
		restart_in(b, IBV_QPS_RTS);
		for (int message = 0; message < 2; message++) {
			memset(b->buf, 0, length);
			post_recv(b, 1, length);
			post_unsignaled(a, IBV_WR_SEND, 2, length);
			expect_ok(b->recv_cq, 1);
			ASSERT_MEM_EQ(b->buf, a->buf, length);
		}
	}
	expect_no_drops();
}

TEST_UC(rule16_uc_takes_only_the_messages_that_fit_both_path_mtus)
{
	struct endpoint *a = new_filled_pair(4 * KIB);

	a->attr.path_mtu = IBV_MTU_4096;
	restart_in(a, IBV_QPS_RTS);
	for_each_operation(op) {
		test_case("%s", op->name);
		expect_dropped(a, new_wr(a, op->opcode, 1, KIB + 1), "dropped_invalid");
		expect_carried(a, op, KIB);
	}
}

TEST_UNRELIABLE(a_sender_outlives_its_peer)
{
	struct endpoint *a = new_filled_pair(KIB);

	expect_working(a);
	ASSERT_EQ(ibv_destroy_qp(a->peer->qp), 0);
	expect_dropped(a, new_wr(a, IBV_WR_SEND, 1, 8), "dropped_no_peer");
	ASSERT_EQ(state_of(a), IBV_QPS_RTS);
}
