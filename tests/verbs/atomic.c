// SPDX-License-Identifier: GPL-2.0
#include "observe.h"

static u64 *words(struct endpoint *ep)
{
	return (u64 *)ep->buf;
}

/* Returns the value found. */
static u64 run_atomic(struct endpoint *ep, struct ibv_send_wr *wr, u64 compare_add, u64 swap)
{
	struct ibv_wc wc;

	wr->wr.atomic.compare_add = compare_add;
	wr->wr.atomic.swap = swap;
	post_wr(ep, wr);
	wc = expect_ok(ep->send_cq, wr->wr_id);
	ASSERT_EQ(wc.opcode, operation_of(wr->opcode)->completes_as);
	ASSERT_EQ(wc.byte_len, 8);
	return words(ep)[0];
}

TEST(atomics_return_the_old_value_and_leave_the_new)
{
	static const struct {
		enum ibv_wr_opcode opcode;
		u64 before, compare_add, swap, after;
	} cases[] = {
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, 5, 0, 9, 5 },
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, 0xffffffff, 1, 9, 0x100000000 },
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, 0x0102030405060708, ~0ull, 9, 0x0102030405060707 },
		{ IBV_WR_ATOMIC_CMP_AND_SWP, 5, 5, 0x0102030405060708, 0x0102030405060708 },
		{ IBV_WR_ATOMIC_CMP_AND_SWP, 5, 6, 9, 5 },
		{ IBV_WR_ATOMIC_CMP_AND_SWP, 5, 0x100000005, 9, 5 },
	};
	struct endpoint *a = new_pair(), *b = a->peer;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct ibv_send_wr *wr = new_wr(a, cases[i].opcode, 1, 8);

		test_case("row %zu", i);
		words(b)[1] = cases[i].before;
		wr->wr.atomic.remote_addr += 8;

		ASSERT_EQ(run_atomic(a, wr, cases[i].compare_add, cases[i].swap), cases[i].before);
		ASSERT_EQ(words(b)[1], cases[i].after);
		ASSERT_EQ(words(b)[0] | words(b)[2] | words(a)[1], 0);
	}
}

TEST(an_atomics_result_may_straddle_pages)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_send_wr *wr = new_wr(a, IBV_WR_ATOMIC_CMP_AND_SWP, 1, 8);

	fill(b->buf, 8, 1);
	wr->sg_list->addr += 4093;
	post_wr(a, wr);

	expect_ok(a->send_cq, 1);
	ASSERT_MEM_EQ(a->buf + 4093, b->buf, 8);
}

TEST(rule21_an_atomic_with_a_bad_buffer_has_happened)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	const struct ibv_sge buffers[] = {
		{ (uintptr_t)a->buf, 8, BAD_KEY },
		{ (uintptr_t)a->buf, 8, a->mr->lkey ^ 1 },
		{ -4ull, 8, a->mr->lkey },
		sge_in(new_mr(new_pd(), a->buf, 8, FULL_ACCESS), 0, 8),
		sge_in(new_mr(default_pd(), a->buf, 8, 0), 0, 8),
		sge_in(new_mr(default_pd(), a->buf, 7, FULL_ACCESS), 0, 8),
		sge_in(new_mr(default_pd(), a->buf + 1, 8, FULL_ACCESS), -1, 8),
	};

	words(b)[0] = 100;
	for (size_t i = 0; i < 2 * ARRAY_SIZE(buffers); i++) {
		struct ibv_send_wr *wr = new_wr(a, i % 2 ? IBV_WR_ATOMIC_CMP_AND_SWP :
							   IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 8);

		test_case("buffer %zu, opcode %d", i / 2, wr->opcode);
		*wr->sg_list = buffers[i / 2];
		wr->wr.atomic.compare_add = i % 2 ? 100 + i : 1;
		wr->wr.atomic.swap = 101 + i;
		post_wr(a, wr);

		expect_wc(a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
		ASSERT_EQ(words(b)[0], 101 + i);
		ASSERT_EQ(words(a)[0], 0);
		ASSERT_EQ(state_of(b), IBV_QPS_RTS);
		connect_pair(a, b);
	}
}

TEST(rule21_a_bad_rkey_wins_over_a_bad_lkey)
{
	struct endpoint *a = new_pair(), *b = a->peer;

	for_each_operation(op) {
		struct ibv_send_wr *wr = new_wr(a, op->opcode, 1, 8);

		if (!op->fetches)
			continue;
		test_case("%s", op->name);
		wr->sg_list->lkey = BAD_KEY;
		set_remote(wr, (uintptr_t)b->buf, BAD_KEY);
		post_wr(a, wr);

		expect_wc(a->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
		expect_async(IBV_EVENT_QP_ACCESS_ERR, b->qp);
		connect_pair(a, b);
	}
}

TEST(rule23_a_check_refuses_more_reads_than_the_responder_allows)
{
	struct endpoint *a = new_endpoint(), *b = new_endpoint();
	struct ibv_send_wr *first;

	b->attr.max_dest_rd_atomic = 1;
	connect_pair(a, b);
	first = new_wr(a, IBV_WR_RDMA_READ, 1, 8);
	start_check(1);
	for (int i = 0; i < 3; i++) {
		post_wr(a, first);
		expect_ok(a->send_cq, 1);
	}

	first->next = new_wr(a, IBV_WR_RDMA_READ, 2, 8);
	post_wr(a, first);
	expect_ok(a->send_cq, 1);
	expect_wc(a->send_cq, 2, IBV_WC_REM_INV_REQ_ERR);
	expect_async(IBV_EVENT_QP_REQ_ERR, b->qp);
}

TEST(atomics_whose_responses_are_lost_run_once)
{
	static const u8 depths[] = { 1, 3, MAX_RD_ATOMIC };
	const int count = MAX_RD_ATOMIC + 8;
	struct endpoint *a = new_endpoint(.send_depth = count), *b = new_endpoint();

	a->attr.timeout = TIMEOUT_4_MS;
	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		struct ibv_send_wr *list = NULL;

		test_case("%d outstanding", depths[i]);
		a->attr.max_rd_atomic = depths[i];
		b->attr.max_dest_rd_atomic = depths[i];
		connect_pair(a, b);
		words(b)[0] = 1000 * i;
		for (int j = count - 1; j >= 0; j--) {
			struct ibv_send_wr *wr = new_wr(a, IBV_WR_ATOMIC_FETCH_AND_ADD, j, 8);

			wr->sg_list->addr += 8 * j;
			wr->next = list;
			list = wr;
		}
		set("lose_acks", depths[i]);
		post_wr(a, list);

		for (int j = 0; j < count; j++) {
			expect_ok(a->send_cq, j);
			ASSERT_EQ(words(a)[j], 1000 * i + j);
		}
		ASSERT_EQ(words(b)[0], 1000 * i + count);
	}
}

#define INCREMENTS 1000

static struct ibv_mr *counter_mr;
static atomic_int times_seen[2 * INCREMENTS];

static struct ibv_send_wr *new_counter_wr(struct endpoint *ep, enum ibv_wr_opcode opcode)
{
	struct ibv_send_wr *wr = new_wr(ep, opcode, 1, 8);

	set_remote(wr, (uintptr_t)counter_mr->addr, counter_mr->rkey);
	return wr;
}

static void claim(u64 value)
{
	ASSERT_LT(value, ARRAY_SIZE(times_seen));
	ASSERT_EQ(++times_seen[value], 1);
}

static void *count_by_adding(void *ep)
{
	struct ibv_send_wr *wr = new_counter_wr(ep, IBV_WR_ATOMIC_FETCH_AND_ADD);

	for (int i = 0; i < INCREMENTS; i++)
		claim(run_atomic(ep, wr, 1, 0));
	return NULL;
}

static void *count_by_swapping(void *ep)
{
	struct ibv_send_wr *wr = new_counter_wr(ep, IBV_WR_ATOMIC_CMP_AND_SWP);
	u64 guess = 0, found;

	for (int i = 0; i < INCREMENTS; i++) {
		while ((found = run_atomic(ep, wr, guess, guess + 1)) != guess)
			guess = found;
		claim(guess++);
	}
	return NULL;
}

static void race_with_adding(void *(*rival)(void *))
{
	struct endpoint *first = new_pair(), *second = new_pair();
	pthread_t other;

	counter_mr = new_mr(default_pd(), new_buffer(8), 8, FULL_ACCESS);
	other = start_thread(rival, second);
	count_by_adding(first);
	join_thread(other);
	ASSERT_EQ(*(u64 *)counter_mr->addr, 2 * INCREMENTS);
}

TEST(adds_from_two_qps_never_collide)
{
	race_with_adding(count_by_adding);
}

TEST(adds_and_swaps_from_two_qps_never_collide)
{
	race_with_adding(count_by_swapping);
}
