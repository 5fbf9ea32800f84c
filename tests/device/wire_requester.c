// SPDX-License-Identifier: GPL-2.0
/* How a requester paces itself on the wire, and what it does about its peer's replies. */

#include "rig/peer.h"

#define MTU 1024
#define TIMEOUT_NS 67108864ULL
#define GREATEST_WINDOW 256

static struct end set_up(void)
{
	return peer_set_up(VHCA_QP_RC, default_path());
}

static void post(struct end *end, u64 wr_id, u32 opcode, u32 length)
{
	qp_post(end->qp, end_wqe(end, wr_id, opcode, length));
}

static void reply(struct end *end, u8 syndrome, u32 psn)
{
	PEER_SEND(end->qp, OP_ACK, .syndrome = syndrome, .psn = psn);
}

/* Takes all packets, whose PSNs must count up from @psn. Returns how many there were. */
static u32 take_from(u32 psn)
{
	u32 count = peer_waiting();

	for (u32 i = 0; i < count; i++) {
		struct raw raw = peer_take();
		const u8 *bth = raw_bth(&raw);

		ASSERT_EQ(bth[9] << 16 | bth[10] << 8 | bth[11], psn + i);
	}
	return count;
}

TEST(wire_ack_completes_all_requests_up_to_its_psn)
{
	struct end end = set_up();

	for (u32 i = 0; i < 3; i++)
		post(&end, i, VHCA_WQE_WRITE, 2 * MTU);
	ASSERT_EQ(take_from(0), 6);
	/* The low bits of an ACK's syndrome are a count of credits. */
	reply(&end, 0x05, 4);
	EXPECT_CQE(end.cq, 0, SUCCESS);
	EXPECT_CQE(end.cq, 1, SUCCESS);
	ASSERT_EQ(cq_unpolled(end.cq), 0);
	reply(&end, AETH_ACK, 5);
	EXPECT_CQE(end.cq, 2, SUCCESS);
}

TEST(wire_reply_for_a_psn_that_is_not_under_way_is_ignored)
{
	static const u8 syndromes[] = { AETH_ACK, AETH_RNR, AETH_SEQUENCE, AETH_ACCESS };
	struct end end = set_up();

	post(&end, 1, VHCA_WQE_WRITE, 8);
	peer_discard(1);
	for (u32 i = 0; i < ARRAY_SIZE(syndromes); i++) {
		reply(&end, syndromes[i], 1);
		reply(&end, syndromes[i], 0xffffff);
	}
	ASSERT_EQ(cq_unpolled(end.cq), 0);
	ASSERT_EQ(peer_waiting(), 0);
	reply(&end, AETH_ACK, 0);
	EXPECT_CQE(end.cq, 1, SUCCESS);
}

TEST(wire_nak_fails_its_request_and_acknowledges_those_before)
{
	static const u32 rows[][2] = {
		{ AETH_INVALID, VHCA_CQE_REM_INV_REQ_ERR },
		{ AETH_ACCESS, VHCA_CQE_REM_ACCESS_ERR },
		{ AETH_OPERATION, VHCA_CQE_REM_OP_ERR },
	};
	struct end end = set_up();

	for (u32 row = 0; row < ARRAY_SIZE(rows); row++) {
		peer_connect(end.qp, default_path());
		for (u32 i = 0; i < 3; i++)
			post(&end, i, VHCA_WQE_SEND, 8);
		reply(&end, rows[row][0], 1);
		EXPECT_CQE(end.cq, 0, SUCCESS);
		expect_cqe(HERE, end.cq, 1, rows[row][1]);
		EXPECT_CQE(end.cq, 2, WR_FLUSH_ERR);
	}
}

TEST(wire_sequence_nak_repeats_from_its_psn_once_however_often_it_comes)
{
	struct end end = set_up();
	const u8 *bytes = end_snapshot(&end);

	post(&end, 1, VHCA_WQE_WRITE, 3 * MTU);
	peer_discard(3);
	for (u32 i = 0; i < 10; i++)
		reply(&end, AETH_SEQUENCE, 1);
	EXPECT_PACKET(end.qp, OP_WRITE_MIDDLE, .psn = 1, .payload = bytes + MTU, .length = MTU);
	EXPECT_PACKET(end.qp, OP_WRITE_LAST, .psn = 2, .wants_ack = true,
		      .payload = bytes + 2 * MTU, .length = MTU);
	ASSERT_EQ(peer_waiting(), 0);
	ASSERT_EQ(counter(end.adapter, VHCA_COUNT_RETRIES), 1);
	reply(&end, AETH_ACK, 2);
	EXPECT_CQE(end.cq, 1, SUCCESS);
}

TEST(wire_gap_in_a_response_asks_for_the_rest_of_the_read)
{
	struct vhca_sge rest = PEER_SGE(2 * MTU);
	struct end end = set_up();
	u8 bytes[3 * MTU];

	random_fill(bytes, sizeof(bytes));
	post(&end, 1, VHCA_WQE_READ, 3 * MTU);
	peer_discard(1);
	PEER_SEND(end.qp, OP_RESPONSE_FIRST, .payload = bytes, .length = MTU);
	PEER_SEND(end.qp, OP_RESPONSE_LAST, .psn = 2, .payload = bytes, .length = MTU);
	rest.addr += MTU;
	EXPECT_PACKET(end.qp, OP_READ, .psn = 1, .wants_ack = true, .remote = rest);

	PEER_SEND(end.qp, OP_RESPONSE_FIRST, .psn = 1, .payload = bytes + MTU, .length = MTU);
	PEER_SEND(end.qp, OP_RESPONSE_LAST, .psn = 2, .payload = bytes + 2 * MTU, .length = MTU);
	EXPECT_CQE(end.cq, 1, SUCCESS);
	ASSERT_MEM_EQ(end_snapshot(&end), bytes, sizeof(bytes));
}

TEST(wire_ack_that_passes_an_atomic_repeats_it)
{
	struct end end = set_up();

	post(&end, 1, VHCA_WQE_FETCH_ADD, 8);
	post(&end, 2, VHCA_WQE_WRITE, 8);
	peer_discard(2);
	reply(&end, AETH_ACK, 1);
	ASSERT_EQ(cq_unpolled(end.cq), 0);
	ASSERT_EQ(take_from(0), 2);

	PEER_SEND(end.qp, OP_ATOMIC_ACK, .original = 0x1122334455667788);
	EXPECT_CQE(end.cq, 1, SUCCESS);
	ASSERT_EQ(mr_word(end.mr, 0), 0x1122334455667788);
}

static struct end begin_long_write(void)
{
	struct vhca_qp_attr path = default_path();
	struct end end;

	path.mtu = VHCA_MIN_MTU;
	end = peer_set_up(VHCA_QP_RC, path);
	post(&end, 1, VHCA_WQE_WRITE, END_BYTES);
	ASSERT_EQ(take_from(0), GREATEST_WINDOW);
	return end;
}

TEST(wire_window_grows_back_with_each_ack_up_to_its_limit)
{
	struct end end = begin_long_write();
	u32 sent = GREATEST_WINDOW / 2;

	elapse(TIMEOUT_NS);
	ASSERT_EQ(take_from(0), sent);
	for (u32 acks = 1; acks < 200; acks++) {
		reply(&end, AETH_ACK, acks - 1);
		sent += take_from(sent);
		ASSERT_EQ(sent - acks, min(GREATEST_WINDOW / 2 + acks, GREATEST_WINDOW));
	}
}

TEST(wire_window_halves_with_each_timeout)
{
	static const u32 windows[] = { 128, 64, 32, 16, 8, 8 };
	struct end end = begin_long_write();

	for (u32 i = 0; i < ARRAY_SIZE(windows); i++) {
		elapse(TIMEOUT_NS);
		ASSERT_EQ(take_from(0), windows[i]);
	}
	ASSERT_EQ(counter(end.adapter, VHCA_COUNT_RETRIES), ARRAY_SIZE(windows));
}

TEST(wire_window_does_not_grow_with_stale_replies)
{
	struct end end = begin_long_write();

	elapse(TIMEOUT_NS);
	ASSERT_EQ(take_from(0), GREATEST_WINDOW / 2);
	for (u32 i = 0; i < 10; i++)
		reply(&end, AETH_ACK, 0xffffff);
	ASSERT_EQ(peer_waiting(), 0);
}

TEST(wire_congestion_delays_requests_without_loss_or_retries)
{
	for (u32 type = VHCA_QP_RC; type <= VHCA_QP_UD; type++) {
		struct end end = peer_set_up(type, default_path());
		struct send_wqe wqe = end_wqe(&end, 1, VHCA_WQE_SEND, 8);
		struct vdev_host *host = &end.adapter->host;

		test_case("QP type %u", type);
		wqe.head.control.datagram.ah_number = 0;
		host->congested_at = 1;
		host->packets_out = 1;
		qp_post(end.qp, wqe);
		elapse(10 * TIMEOUT_NS);
		ASSERT_EQ(peer_waiting(), 0);
		ASSERT_EQ(cq_unpolled(end.cq), 0);
		ASSERT_GT(counter(end.adapter, VHCA_COUNT_PAUSES), 0);

		host->packets_out = 0;
		await_timer();
		ASSERT_EQ(take_from(0), 1);
		ASSERT_EQ(cq_unpolled(end.cq), type != VHCA_QP_RC);
		ASSERT_EQ(counter(end.adapter, VHCA_COUNT_RETRIES), 0);
		adapter_destroy(end.adapter);
	}
}

/* The link is down for a little longer than @timeouts ACK timeouts. */
static struct end write_during_outage(u32 timeouts)
{
	struct end end = set_up();

	MUST(end.adapter, SET_LINK, 0, .value = false);
	post(&end, 1, VHCA_WQE_WRITE, 8);
	elapse(timeouts * TIMEOUT_NS + 1);
	ASSERT_EQ(peer_waiting(), 0);
	ASSERT_EQ(counter(end.adapter, VHCA_COUNT_NO_ROUTE), timeouts + 1);
	MUST(end.adapter, SET_LINK, 0, .value = true);
	elapse(TIMEOUT_NS);
	return end;
}

TEST(wire_outage_within_the_retry_budget_does_no_harm)
{
	struct end end = write_during_outage(6);

	ASSERT_EQ(take_from(0), 1);
	reply(&end, AETH_ACK, 0);
	EXPECT_CQE(end.cq, 1, SUCCESS);
}

TEST(wire_outage_beyond_the_retry_budget_fails_the_request)
{
	struct end end = write_during_outage(7);

	EXPECT_CQE(end.cq, 1, RETRY_EXC_ERR);
	ASSERT_EQ(peer_waiting(), 0);
}

TEST(wire_has_no_route_between_ip_versions)
{
	struct end end = peer_set_up(VHCA_QP_UD, default_path());
	struct send_wqe wqe = end_wqe(&end, 1, VHCA_WQE_SEND, 8);

	memcpy(end.adapter->avs[0].dgid, (u8[16]) { [10] = 0xff, 0xff, 192, 0, 2, 200 }, 16);
	wqe.head.control.datagram.ah_number = 0;
	qp_post(end.qp, wqe);
	EXPECT_CQE(end.cq, 1, SUCCESS);
	ASSERT_EQ(peer_waiting(), 0);
	ASSERT_EQ(counter(end.adapter, VHCA_COUNT_NO_ROUTE), 1);
}

/* Returns how many packets the doorbell itself has sent. */
static u32 post_unsignaled_alone(struct end *end)
{
	struct send_wqe wqe = end_wqe(end, 0, VHCA_WQE_WRITE, 8);
	u32 before = counter(end->adapter, VHCA_COUNT_PACKETS_SENT);

	wqe.head.control.flags = 0;
	qp_push(end->qp, &wqe);
	doorbell(end->adapter, VHCA_DB_SEND_NOW, end->qp->number, end->qp->sq.header->producer);
	return counter(end->adapter, VHCA_COUNT_PACKETS_SENT) - before;
}

TEST(wire_stream_of_requests_is_left_to_the_worker_until_all_is_acknowledged)
{
	struct end end = set_up();

	for (u32 i = 0; i < 8; i++)
		ASSERT_EQ(post_unsignaled_alone(&end), i < 4);
	post(&end, 1, VHCA_WQE_WRITE, 8);
	ASSERT_EQ(post_unsignaled_alone(&end), 0);
	settle();
	ASSERT_EQ(take_from(0), 10);

	reply(&end, AETH_ACK, 8);
	EXPECT_CQE(end.cq, 1, SUCCESS);
	ASSERT_EQ(post_unsignaled_alone(&end), 0);
	settle();
	reply(&end, AETH_ACK, 10);
	ASSERT_EQ(post_unsignaled_alone(&end), 1);
}

TEST(wire_requests_in_turns_with_the_peer_are_sent_at_once)
{
	struct end end = set_up();

	for (u32 turn = 0; turn < 4; turn++) {
		for (u32 i = 0; i < 3; i++)
			ASSERT_EQ(post_unsignaled_alone(&end), 1);
		PEER_SEND(end.qp, OP_WRITE_ONLY, .psn = turn);
	}
}
