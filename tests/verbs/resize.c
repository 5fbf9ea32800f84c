// SPDX-License-Identifier: GPL-2.0
/* Resizing CQs and SRQs, which swaps a ring under the device and the library. */
#include "observe.h"
#include "srq_fixture.h"

/* The ring is moved on by @passed entries, and then holds @held. */
static const struct resizing {
	u32 from, passed, held, asked, depth;
} resizings[] = {
	{ 7, 0, 0, 9, 15 },
	{ 7, 0, 7, 100, 127 },
	{ 7, 5, 7, 9, 15 },
	{ 7, 21, 5, 7, 7 },
	{ 15, 14, 0, 1, 1 },
	{ 15, 12, 7, 7, 7 },
	{ 15, 9, 3, 3, 3 },
	{ 127, 120, 20, 20, 31 },
};

static const struct resizing *start_case(size_t index)
{
	const struct resizing *row = &resizings[index];

	test_case("%u to %u, holding %u after %u", row->from, row->asked, row->held, row->passed);
	return row;
}

/* Wait for the CQEs without polling them. */
static void produce(struct endpoint *ep, u32 first, u32 count)
{
	u64 cqes = counter("cqes");

	for (u32 id = first; id < first + count; id++)
		post(ep, IBV_WR_RDMA_WRITE, id, 0);
	WAIT_UNTIL(counter("cqes") == cqes + count);
}

static void consume(struct ibv_cq *cq, u32 first, u32 count)
{
	for (u32 id = first; id < first + count; id++)
		expect_ok(cq, id);
}

static void pass_through(struct endpoint *ep, u32 count)
{
	for (u32 id = 0; id < count; id++) {
		post(ep, IBV_WR_RDMA_WRITE, id, 0);
		expect_ok(ep->send_cq, id);
	}
}

TEST(resize_cq_keeps_the_entries_and_has_exactly_the_new_depth)
{
	for (size_t i = 0; i < ARRAY_SIZE(resizings); i++) {
		const struct resizing *row = start_case(i);
		struct ibv_cq *cq = new_cq(row->from);
		struct endpoint *ep = new_loop(.send_cq = cq, .send_depth = 255);

		pass_through(ep, row->passed);
		produce(ep, 0, row->held);
		ASSERT_EQ(ibv_resize_cq(cq, row->asked), 0);
		ASSERT_EQ(cq->cqe, row->depth);

		produce(ep, row->held, row->depth - row->held);
		ASSERT_EQ(state_of(ep), IBV_QPS_RTS);
		post(ep, IBV_WR_RDMA_WRITE, row->depth, 0);
		expect_async(IBV_EVENT_CQ_ERR, cq);
		expect_async(IBV_EVENT_QP_FATAL, ep->qp);
		consume(cq, 0, row->depth);
		expect_empty(cq);
	}
}

/* With this many entries, the device copies them while the CQ is unlocked. */
TEST(resize_cq_keeps_over_a_thousand_entries)
{
	struct ibv_cq *cq = new_cq(2047);
	struct endpoint *ep = new_loop(.send_cq = cq, .send_depth = 2047);

	produce(ep, 0, 1100);
	ASSERT_EQ(ibv_resize_cq(cq, 4095), 0);
	produce(ep, 1100, 1);
	consume(cq, 0, 1101);
	expect_empty(cq);
}

TEST(resize_cq_keeps_every_field_of_an_entry)
{
	struct endpoint *a = new_pair(.type = IBV_QPT_UD), *b = a->peer;
	struct ibv_wc before, after;

	for (int i = 0; i < 2; i++) {
		post_recv(b, 1, 100);
		post(a, IBV_WR_SEND_WITH_IMM, 2, 50);
		expect_ok(a->send_cq, 2);
	}
	before = expect_ok(b->recv_cq, 1);
	ASSERT_EQ(ibv_resize_cq(b->recv_cq, 1000), 0);
	after = expect_ok(b->recv_cq, 1);
	ASSERT_MEM_EQ(&before, &after, offsetof(struct ibv_wc, dlid_path_bits));
}

TEST(resize_cq_that_is_refused_changes_nothing)
{
	const int refused[] = { 7, 1, 0, -1, device_attr().max_cqe + 1 };
	struct ibv_cq *cq = new_cq(15);
	struct endpoint *ep = new_loop(.send_cq = cq);

	pass_through(ep, 12);
	produce(ep, 0, 8);
	arm(cq);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		test_case("to %d", refused[i]);
		ASSERT_EQ(ibv_resize_cq(cq, refused[i]), EINVAL);
		ASSERT_EQ(cq->cqe, 15);
	}
	expect_no_event(cq);
	produce(ep, 8, 7);
	expect_event(cq);
	consume(cq, 0, 15);
	expect_no_async();
}

TEST(resize_cq_neither_fires_nor_changes_an_arm)
{
	struct endpoint *a = new_pair(), *b = a->peer;

	produce(a, 0, 3);
	arm(a->send_cq);
	arm_solicited(b->recv_cq);
	ASSERT_EQ(ibv_resize_cq(a->send_cq, 7), 0);
	ASSERT_EQ(ibv_resize_cq(b->recv_cq, 500), 0);
	expect_no_event(a->send_cq);

	post_recv(b, 1, 0);
	post(a, IBV_WR_SEND, 3, 0);
	expect_event(a->send_cq);
	expect_ok(b->recv_cq, 1);
	expect_no_event(b->recv_cq);

	/* Nor does it bring back an arm that has fired. */
	ASSERT_EQ(ibv_resize_cq(a->send_cq, 15), 0);
	post_recv(b, 2, 0);
	post_flagged(a, IBV_WR_SEND, 4, 0, IBV_SEND_SIGNALED | IBV_SEND_SOLICITED);
	expect_event(b->recv_cq);
	consume(a->send_cq, 0, 5);
	expect_no_event(a->send_cq);
}

TEST(resize_cq_does_not_hide_an_impossible_consumer_index)
{
	struct endpoint *ep = new_loop(.send_cq = new_cq(7));

	produce(ep, 0, 2);
	find_ring(7)->consumer_index = 5;
	ASSERT_NE(ibv_resize_cq(ep->send_cq, 15), 0);
	try_post(ep, IBV_WR_RDMA_WRITE, 2, 0, IBV_SEND_SIGNALED);
	expect_async(IBV_EVENT_CQ_ERR, ep->send_cq);
}

#define RACING_DEPTH 511
#define RACING_RESIZES 60
/* Enough entries that more arrive while they are being copied. */
#define LEFT_UNPOLLED 256

/* A thread that keeps completions coming, as far as the smallest CQ has room. */
static struct {
	struct endpoint *ep;
	bool arming;
	atomic_uint produced, consumed;
	atomic_bool stop;
} race;

static void *keep_producing(void *unused)
{
	while (!race.stop) {
		if (race.produced - race.consumed == RACING_DEPTH)
			continue;
		if (race.arming)
			arm(race.ep->send_cq);
		post(race.ep, IBV_WR_RDMA_WRITE, race.produced, 0);
		if (race.arming)
			expect_event(race.ep->send_cq);
		race.produced++;
	}
	return unused;
}

static void consume_up_to(u32 end)
{
	consume(race.ep->send_cq, race.consumed, end - race.consumed);
	race.consumed = end;
}

static void resize_under_traffic(bool arming)
{
	struct ibv_cq *cq = new_cq(RACING_DEPTH);
	pthread_t thread;

	race.ep = new_loop(.send_cq = cq, .send_depth = RACING_DEPTH);
	race.arming = arming;
	thread = start_thread(keep_producing, NULL);
	for (int i = 0; i < RACING_RESIZES; i++) {
		WAIT_UNTIL(race.produced - race.consumed > LEFT_UNPOLLED);
		consume_up_to(race.produced - LEFT_UNPOLLED);
		ASSERT_EQ(ibv_resize_cq(cq, RACING_DEPTH << (i + 1) % 2), 0);
	}
	race.stop = true;
	join_thread(thread);

	consume_up_to(race.produced);
	expect_idle(race.ep);
	expect_no_event(cq);
	expect_no_async();
}

TEST(resize_cq_under_traffic_loses_and_repeats_no_completion)
{
	resize_under_traffic(false);
}

TEST(resize_cq_beside_an_arming_thread_loses_and_repeats_no_event)
{
	resize_under_traffic(true);
}

TEST(resize_srq_keeps_the_receives_and_has_exactly_the_new_depth)
{
	for (size_t i = 0; i < ARRAY_SIZE(resizings); i++) {
		const struct resizing *row = start_case(i);
		struct ibv_srq *srq = new_srq(row->from, 1);
		struct endpoint *a = new_sender_to(srq);

		for (u32 j = 0; j < row->passed; j++) {
			fill_srq(srq, SRQ_IDS - 1, 1);
			expect_taken(a, SRQ_IDS - 1, 1);
		}
		fill_srq(srq, 0, row->held);
		ASSERT_EQ(try_resize_srq(srq, row->asked), 0);
		ASSERT_EQ(query_srq(srq).max_wr, row->depth);

		fill_srq(srq, row->held, row->depth - row->held);
		ASSERT_EQ(try_fill_srq(srq, row->depth, 1), ENOMEM);
		expect_taken(a, 0, row->depth);
	}
}

TEST_EACH_TYPE(resize_srq_keeps_long_scatter_lists_and_the_limit)
{
	struct ibv_srq *srq = new_srq(3, MAX_SGE);
	struct endpoint *a = new_sender_to(srq), *b = a->peer;
	const u32 piece = 10, length = MAX_SGE * piece - header_size(b);
	struct ibv_sge scatter[MAX_SGE];

	for (int i = 0; i < MAX_SGE; i++)
		scatter[i] = sge_in(b->recv_mr, i * piece, piece);
	post_recv_list(b, 1, scatter, MAX_SGE);
	ASSERT_EQ(try_limit_srq(srq, 2), 0);
	ASSERT_EQ(try_resize_srq(srq, 100), 0);
	post_recv_list(b, 2, scatter, MAX_SGE);
	ASSERT_EQ(query_srq(srq).max_sge, MAX_SGE);
	ASSERT_EQ(query_srq(srq).srq_limit, 2);

	for (int id = 1; id <= 2; id++) {
		fill(a->buf, length, id);
		post(a, IBV_WR_SEND, id, length);
		expect_ok(b->recv_cq, id);
		expect_ok(a->send_cq, id);
		ASSERT_MEM_EQ(b->buf, a->buf, length);
	}
	expect_async(IBV_EVENT_SRQ_LIMIT_REACHED, srq);
	expect_no_async();
}

static int try_resize_and_limit(struct ibv_srq *srq, u32 depth, u32 limit)
{
	struct ibv_srq_attr attr = { .max_wr = depth, .srq_limit = limit };

	return ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT);
}

TEST(resize_srq_that_is_refused_changes_nothing)
{
	struct ibv_srq *srq = new_srq(15, 1);
	struct endpoint *a = new_sender_to(srq);

	fill_srq(srq, 0, 12);
	expect_taken(a, 0, 12);
	fill_srq(srq, 0, 8);
	ASSERT_EQ(try_limit_srq(srq, 1), 0);

	ASSERT_EQ(try_resize_srq(srq, 7), EINVAL);
	ASSERT_EQ(try_resize_srq(srq, device_attr().max_srq_wr + 1), EINVAL);
	ASSERT_EQ(try_resize_srq(srq, ~0u), EINVAL);
	ASSERT_EQ(try_resize_and_limit(srq, 7, 5), EINVAL);
	ASSERT_EQ(try_resize_and_limit(srq, 31, 32), EINVAL);

	ASSERT_EQ(query_srq(srq).max_wr, 15);
	ASSERT_EQ(query_srq(srq).srq_limit, 1);
	fill_srq(srq, 8, 7);
	expect_taken(a, 0, 15);
}

TEST(resize_srq_keeps_the_limit_within_the_depth)
{
	struct ibv_srq *srq = new_srq(15, 1);

	ASSERT_EQ(try_limit_srq(srq, 8), 0);
	ASSERT_EQ(try_resize_srq(srq, 7), EINVAL);
	ASSERT_EQ(query_srq(srq).max_wr, 15);

	ASSERT_EQ(try_resize_and_limit(srq, 7, 7), 0);
	ASSERT_EQ(query_srq(srq).max_wr, 7);
	ASSERT_EQ(try_resize_and_limit(srq, 63, 40), 0);
	ASSERT_EQ(query_srq(srq).srq_limit, 40);
}

TEST(resize_srq_does_not_hide_an_impossible_producer_index)
{
	struct ibv_srq *srq = new_srq(7, 1);
	struct endpoint *a = new_sender_to(srq);

	find_ring(7)->producer_index = 12;
	ASSERT_NE(try_resize_srq(srq, 15), 0);
	post(a, IBV_WR_SEND, 1, 8);
	expect_async(IBV_EVENT_SRQ_ERR, srq);
}

#define RACING_RECEIVES 1280

static atomic_bool all_taken;

static void *take_every_receive(void *sender)
{
	for (u32 id = 0; id < RACING_RECEIVES; id += 64) {
		WAIT_UNTIL(race.produced >= id + 64);
		expect_taken(sender, id, 64);
		race.consumed = id + 64;
	}
	all_taken = true;
	return NULL;
}

TEST(resize_srq_under_traffic_loses_and_repeats_no_receive)
{
	struct ibv_srq *srq = new_srq(RACING_DEPTH, 1);
	pthread_t thread = start_thread(take_every_receive, new_sender_to(srq));

	for (int i = 0; !all_taken; i++) {
		u32 end = race.consumed + RACING_DEPTH;

		if (end > RACING_RECEIVES)
			end = RACING_RECEIVES;
		fill_srq(srq, race.produced, end - race.produced);
		race.produced = end;
		ASSERT_EQ(try_resize_srq(srq, RACING_DEPTH << (i + 1) % 2), 0);
	}
	join_thread(thread);
	expect_no_async();
}
