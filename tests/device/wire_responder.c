// SPDX-License-Identifier: GPL-2.0
/* How a responder answers a peer whose packets are lost, repeated or come in bursts. */

#include "rig/peer.h"

#define MTU 1024

static struct end set_up(void)
{
	return peer_set_up(VHCA_QP_RC, default_path());
}

static struct raw write_word(struct end *end, u32 psn, u64 word)
{
	return PEER_PACKET(end->qp, OP_WRITE_ONLY, .psn = psn, .wants_ack = true,
			   .remote = mr_sge(end->mr, 0, 8), .payload = &word, .length = 8);
}

static void expect_response(struct end *end, u32 psn, u32 msn, u64 word)
{
	EXPECT_PACKET(end->qp, OP_RESPONSE_ONLY, .psn = psn, .syndrome = AETH_ACK, .msn = msn,
		      .payload = &word, .length = 8);
}

TEST(wire_gap_gets_one_sequence_nak_until_it_is_filled)
{
	struct end end = set_up();

	peer_send(write_word(&end, 0, 10));
	EXPECT_AETH(end.qp, ACK, 0, 1);
	peer_send(write_word(&end, 2, 12));
	EXPECT_AETH(end.qp, SEQUENCE, 1, 1);
	peer_send(write_word(&end, 3, 13));
	ASSERT_EQ(peer_waiting(), 0);
	ASSERT_EQ(mr_word(end.mr, 0), 10);

	peer_send(write_word(&end, 1, 11));
	EXPECT_AETH(end.qp, ACK, 1, 2);
	peer_send(write_word(&end, 3, 13));
	EXPECT_AETH(end.qp, SEQUENCE, 2, 2);
	ASSERT_EQ(mr_word(end.mr, 0), 11);
	ASSERT_EQ(counter(end.adapter, VHCA_COUNT_OUT_OF_SEQUENCE), 3);
}

TEST(wire_rnr_nak_has_the_timer_and_silences_what_follows)
{
	struct end end = set_up();

	PEER_SEND(end.qp, OP_SEND_ONLY);
	EXPECT_PACKET(end.qp, OP_ACK, .syndrome = AETH_RNR | default_path().min_rnr_timer);
	peer_send(write_word(&end, 1, 11));
	ASSERT_EQ(peer_waiting(), 0);

	qp_post_recv(end.qp, 1, mr_sge(end.mr, 0, 8));
	PEER_SEND(end.qp, OP_SEND_ONLY);
	EXPECT_AETH(end.qp, ACK, 0, 1);
	EXPECT_CQE(end.cq, 1, SUCCESS);
}

TEST(wire_duplicate_is_acknowledged_and_not_carried_out)
{
	struct end end = set_up();

	qp_post_recv(end.qp, 1, mr_sge(end.mr, 8, 8));
	qp_post_recv(end.qp, 2, mr_sge(end.mr, 8, 8));
	PEER_SEND(end.qp, OP_SEND_ONLY, .wants_ack = true);
	peer_send(write_word(&end, 1, 11));
	peer_discard(2);

	PEER_SEND(end.qp, OP_SEND_ONLY, .wants_ack = true);
	EXPECT_AETH(end.qp, ACK, 1, 2);
	peer_send(write_word(&end, 1, 99));
	EXPECT_AETH(end.qp, ACK, 1, 2);
	ASSERT_EQ(cq_drain(end.cq), 1);
	ASSERT_EQ(mr_word(end.mr, 0), 11);
	ASSERT_EQ(counter(end.adapter, VHCA_COUNT_DUPLICATES), 2);
}

TEST(wire_read_is_replayed_from_where_the_peer_asks)
{
	struct end end = set_up();
	const u8 *bytes = end_snapshot(&end);

	PEER_SEND(end.qp, OP_READ, .remote = mr_sge(end.mr, 0, 3 * MTU));
	peer_discard(3);
	PEER_SEND(end.qp, OP_READ, .psn = 1, .remote = mr_sge(end.mr, MTU, 2 * MTU));
	for (u32 psn = 1; psn <= 2; psn++)
		EXPECT_PACKET(end.qp, psn == 1 ? OP_RESPONSE_FIRST : OP_RESPONSE_LAST, .psn = psn,
			      .syndrome = AETH_ACK, .msn = 1, .payload = bytes + psn * MTU,
			      .length = MTU);
	ASSERT_EQ(qp_query(end.qp).rq_psn, 3);
	ASSERT_EQ(counter(end.adapter, VHCA_COUNT_DUPLICATES), 1);
}

static void add(struct end *end, u32 psn)
{
	PEER_SEND(end->qp, OP_FETCH_ADD, .psn = psn, .remote = mr_sge(end->mr, 0, 8),
		  .swap_add = 3);
}

TEST(wire_atomic_is_replayed_from_its_saved_result)
{
	const u32 count = VHCA_MAX_RD_ATOMIC + 1;
	struct end end = set_up();
	u64 first = mr_word(end.mr, 0);

	for (u32 psn = 0; psn < count; psn++) {
		add(&end, psn);
		EXPECT_PACKET(end.qp, OP_ATOMIC_ACK, .psn = psn, .syndrome = AETH_ACK,
			      .msn = psn + 1, .original = first + 3 * psn);
	}
	for (u32 psn = 1; psn < count; psn++) {
		add(&end, psn);
		EXPECT_PACKET(end.qp, OP_ATOMIC_ACK, .psn = psn, .syndrome = AETH_ACK, .msn = count,
			      .original = first + 3 * psn);
	}
	/* This result is no longer saved: the peer had it before it could send the last. */
	add(&end, 0);
	ASSERT_EQ(peer_waiting(), 0);
	ASSERT_EQ(mr_word(end.mr, 0), first + 3 * count);
}

TEST(wire_compare_and_swap_reads_its_operands_in_order)
{
	struct end end = set_up();
	u64 first = mr_word(end.mr, 0);

	PEER_SEND(end.qp, OP_COMPARE_SWAP, .remote = mr_sge(end.mr, 0, 8), .compare = first,
		  .swap_add = 7);
	EXPECT_PACKET(end.qp, OP_ATOMIC_ACK, .syndrome = AETH_ACK, .msn = 1, .original = first);
	ASSERT_EQ(mr_word(end.mr, 0), 7);
}

static void deliver(struct raw raw)
{
	peer_deliver(&raw);
}

TEST(wire_burst_of_requests_gets_one_ack)
{
	struct end end = set_up();

	for (u32 psn = 0; psn < 10; psn++)
		deliver(write_word(&end, psn, psn));
	settle();
	EXPECT_AETH(end.qp, ACK, 9, 10);
	ASSERT_EQ(peer_waiting(), 0);
}

TEST(wire_ack_is_sent_on_request_and_at_the_end_of_a_message)
{
	struct end end = set_up();
	const u8 *bytes = end_snapshot(&end);

	PEER_SEND(end.qp, OP_WRITE_FIRST, .remote = mr_sge(end.mr, 0, 3 * MTU),
		  .payload = bytes, .length = MTU);
	ASSERT_EQ(peer_waiting(), 0);
	PEER_SEND(end.qp, OP_WRITE_MIDDLE, .psn = 1, .wants_ack = true, .payload = bytes,
		  .length = MTU);
	EXPECT_AETH(end.qp, ACK, 1, 0);
	PEER_SEND(end.qp, OP_WRITE_LAST, .psn = 2, .payload = bytes, .length = MTU);
	EXPECT_AETH(end.qp, ACK, 2, 1);
}

TEST(wire_response_stands_for_the_ack_before_it)
{
	struct end end = set_up();

	deliver(write_word(&end, 0, 10));
	PEER_SEND(end.qp, OP_READ, .psn = 1, .remote = mr_sge(end.mr, 0, 8));
	expect_response(&end, 1, 2, 10);
	ASSERT_EQ(peer_waiting(), 0);
}

TEST(wire_ack_that_is_owed_leaves_before_the_qp_does)
{
	struct end end = set_up();

	deliver(write_word(&end, 0, 10));
	MUST(end.adapter, DESTROY_QP, end.qp->number);
	settle();
	EXPECT_AETH(end.qp, ACK, 0, 1);
}

TEST(wire_message_count_starts_again_after_a_reset)
{
	struct end end = set_up();

	for (u32 life = 0; life < 2; life++) {
		peer_send(write_word(&end, 0, 10));
		EXPECT_AETH(end.qp, ACK, 0, 1);
		peer_connect(end.qp, default_path());
	}
}

TEST(wire_long_response_leaves_in_passes_of_under_128_kib)
{
	struct end end = set_up();
	u32 sent = 0;

	deliver(PEER_PACKET(end.qp, OP_READ, .remote = mr_sge(end.mr, 0, END_BYTES)));
	do {
		ASSERT_LT((end.adapter->host.packets_out - sent) * MTU, 128 * KIB);
		sent = end.adapter->host.packets_out;
	} while (host_run_work());
	ASSERT_EQ(sent, END_BYTES / MTU);
}

static void congest(struct end *end, bool congested)
{
	end->adapter->host.congested_at = congested;
	end->adapter->host.packets_out = congested;
}

static void read_word(struct end *end, u32 psn)
{
	PEER_SEND(end->qp, OP_READ, .psn = psn, .remote = mr_sge(end->mr, 8, 8));
}

TEST(wire_congestion_holds_a_response_and_all_replies_behind_it)
{
	struct end end = set_up();

	congest(&end, true);
	read_word(&end, 0);
	peer_send(write_word(&end, 1, 11));
	elapse(NSEC_PER_MSEC);
	ASSERT_EQ(peer_waiting(), 0);
	ASSERT_GT(counter(end.adapter, VHCA_COUNT_PAUSES), 0);

	congest(&end, false);
	await_timer();
	expect_response(&end, 0, 1, mr_word(end.mr, 8));
	EXPECT_AETH(end.qp, ACK, 1, 2);
}

TEST(wire_repeated_read_replaces_the_responses_that_wait_from_there_on)
{
	struct end end = set_up();

	congest(&end, true);
	for (u32 psn = 0; psn < 3; psn++)
		read_word(&end, psn);
	read_word(&end, 1);
	congest(&end, false);
	await_timer();
	expect_response(&end, 0, 1, mr_word(end.mr, 8));
	expect_response(&end, 1, 3, mr_word(end.mr, 8));
	ASSERT_EQ(peer_waiting(), 0);
}

TEST(wire_flood_of_reads_holds_bounded_memory)
{
	struct end end = set_up();
	size_t before = host_heap.live;

	congest(&end, true);
	for (u32 psn = 0; psn < 1000; psn++)
		read_word(&end, psn);
	/* The responses that it allows, and the NAK of the next. */
	ASSERT_EQ(host_heap.live - before, VHCA_MAX_RD_ATOMIC + 1);
	peer_connect(end.qp, default_path());
	ASSERT_EQ(host_heap.live, before);
}

TEST(wire_flood_of_repeated_reads_holds_bounded_memory)
{
	struct end end = set_up();
	size_t before = host_heap.live;

	for (u32 psn = 0; psn < 1000; psn++)
		read_word(&end, psn);
	congest(&end, true);
	for (u32 psn = 0; psn < 1000; psn++)
		read_word(&end, psn);
	ASSERT_EQ(host_heap.live - before, 2 * VHCA_MAX_RD_ATOMIC);
}

TEST(rule17_response_that_waits_does_not_outlive_its_mr)
{
	struct end end = set_up();

	congest(&end, true);
	read_word(&end, 0);
	MUST(end.adapter, DESTROY_MR, end.mr->key);
	congest(&end, false);
	await_timer();
	EXPECT_AETH(end.qp, ACCESS, 0, 1);
	ASSERT_EQ(peer_waiting(), 0);
}

TEST(wire_replay_that_outlives_its_mr_is_refused_only_if_asked_for_again)
{
	struct end end = set_up();

	read_word(&end, 0);
	expect_response(&end, 0, 1, mr_word(end.mr, 8));
	congest(&end, true);
	read_word(&end, 0);
	MUST(end.adapter, DESTROY_MR, end.mr->key);
	congest(&end, false);
	await_timer();
	ASSERT_EQ(peer_waiting(), 0);
	read_word(&end, 0);
	EXPECT_AETH(end.qp, ACCESS, 0, 1);
}
