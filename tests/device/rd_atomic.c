// SPDX-License-Identifier: GPL-2.0
/* How many reads and atomics may be under way, and what becomes of one more. */

#include "rig/checking.h"
#include "rig/peer.h"
#include "rig/wire.h"

#define MOST VHCA_MAX_RD_ATOMIC
#define DEPTH (2 * MOST)

static struct vhca_qp_attr path_with(u32 max_rd_atomic, u32 max_dest_rd_atomic)
{
	struct vhca_qp_attr path = default_path();

	path.max_rd_atomic = max_rd_atomic;
	path.max_dest_rd_atomic = max_dest_rd_atomic;
	return path;
}

static struct pair deep_pair(struct vhca_qp_attr path)
{
	struct pair pair = pair_create(default_path());

	pair.a.cq = cq_create(pair.a.adapter, DEPTH);
	pair.a.qp = qp_create(pair.a.cq, DEPTH);
	pair_connect(&pair, path);
	return pair;
}

static struct pair checked_deep_pair(u32 max_rd_atomic, u32 max_dest_rd_atomic)
{
	struct pair pair = deep_pair(path_with(max_rd_atomic, max_dest_rd_atomic));

	check_start(pair.a.adapter, 1);
	return pair;
}

static void push_adds(struct pair *pair, u32 first, u32 end)
{
	for (u32 i = first; i < end; i++) {
		struct send_wqe wqe = pair_wqe(pair, i, VHCA_WQE_FETCH_ADD, 8);

		wqe.sge[0].addr += 8 * i;
		qp_push(pair->a.qp, &wqe);
	}
}

static void expect_adds(struct pair *pair, u64 start, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		AWAIT_CQE(pair->a.cq, i, SUCCESS);
		ASSERT_EQ(mr_word(pair->a.mr, 8 * i), start + i);
	}
	ASSERT_EQ(mr_word(pair->b.mr, 0), start + count);
}

TEST_LOCAL_AND_WIRE(rule23_max_rd_atomic_bounds_the_atomics_under_way_and_each_runs_once)
{
	struct pair pair = deep_pair(path_with(1, 1));

	for (u32 limit = 1; limit <= MOST; limit++) {
		u64 start = mr_word(pair.b.mr, 0);

		test_case("max_rd_atomic %u", limit);
		pair_connect(&pair, path_with(limit, limit));
		push_adds(&pair, 0, limit + 4);
		wire_script("a*");
		qp_ring(pair.a.qp);
		ASSERT_EQ(wire.count, limit);
		await_timer();
		ASSERT_EQ(wire.count, 2 * limit);
		ASSERT_EQ(mr_word(pair.b.mr, 0), start + limit);

		wire_script("");
		expect_adds(&pair, start, limit + 4);
	}
}

static void raise_limits(struct qp *qp)
{
	struct vhca_qp_attr attr;

	qp_move(qp, VHCA_QPS_SQD);
	attr = qp_query(qp);
	attr.max_rd_atomic = MOST;
	attr.max_dest_rd_atomic = MOST;
	MUST(qp->adapter, MODIFY_QP, qp->number, .qp_attr = attr);
	qp_move(qp, VHCA_QPS_RTS);
}

TEST_LOCAL_AND_WIRE(rule23_limits_can_grow_while_atomics_are_under_way)
{
	struct pair pair = deep_pair(path_with(4, 4));
	u64 start = mr_word(pair.b.mr, 0);

	/* Enough to go round both ends' rings. */
	push_adds(&pair, 0, 41);
	qp_ring(pair.a.qp);
	wire_script("a*");
	push_adds(&pair, 41, 200);
	qp_ring(pair.a.qp);
	raise_limits(pair.b.qp);
	raise_limits(pair.a.qp);
	settle();
	ASSERT_EQ(wire.count, MOST);
	wire_script("");
	expect_adds(&pair, start, 200);
}

TEST(rule23_a_modify_without_memory_for_its_limits_changes_nothing)
{
	for (u32 nth = 1; nth <= 2; nth++) {
		struct pair pair = deep_pair(path_with(1, 1));
		struct vhca_qp_attr attr = qp_query(pair.a.qp);

		attr.max_rd_atomic = MOST;
		attr.max_dest_rd_atomic = MOST;
		host_heap.fail_in = nth;
		ASSERT_EQ(COMMAND(pair.a.adapter, MODIFY_QP, pair.a.qp->number, .qp_attr = attr),
			  VHCA_NO_RESOURCES);
		ASSERT_EQ(qp_query(pair.a.qp).max_rd_atomic, 1);
		pair_post(&pair, 1, VHCA_WQE_FETCH_ADD, 8);
		EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	}
}

static void push_reads(struct pair *pair, u32 count, u32 flags)
{
	for (u32 i = 0; i < count; i++) {
		struct send_wqe wqe = pair_wqe(pair, i, VHCA_WQE_READ, 8);

		wqe.head.control.flags |= flags;
		qp_push(pair->a.qp, &wqe);
	}
}

static void expect_reads(struct pair *pair, u32 count)
{
	for (u32 i = 0; i < count; i++)
		AWAIT_CQE(pair->a.cq, i, SUCCESS);
}

TEST_LOCAL_AND_WIRE(rule23_a_check_refuses_one_more_than_the_responder_allows)
{
	for (u32 allowed = 1; allowed < MOST; allowed *= 2) {
		struct pair pair = checked_deep_pair(MOST, allowed);

		test_case("max_dest_rd_atomic %u", allowed);
		push_reads(&pair, allowed + 1, 0);
		qp_ring(pair.a.qp);
		expect_reads(&pair, allowed);
		AWAIT_CQE(pair.a.cq, allowed, REM_INV_REQ_ERR);
		EXPECT_EVENT(pair.b.adapter->async, QP_REQUEST_ERROR, pair.b.qp->number);
		adapter_destroy(pair.a.adapter);
	}
}

TEST_LOCAL_AND_WIRE(rule23_a_check_counts_atomics_that_were_posted_one_by_one)
{
	struct pair pair = checked_deep_pair(2, 1);
	u64 start = mr_word(pair.b.mr, 0);

	pair_post(&pair, 0, VHCA_WQE_FETCH_ADD, 8);
	pair_post(&pair, 1, VHCA_WQE_FETCH_ADD, 8);
	AWAIT_CQE(pair.a.cq, 0, SUCCESS);
	AWAIT_CQE(pair.a.cq, 1, REM_INV_REQ_ERR);
	ASSERT_EQ(mr_word(pair.b.mr, 0), start + 1);
}

TEST_LOCAL_AND_WIRE(rule23_a_check_refuses_no_requester_that_keeps_to_the_limit)
{
	static const struct {
		const char *by;
		u32 max_rd_atomic, batch, flags;
	} rows[] = {
		{ "its own limit", 4, DEPTH, 0 },
		{ "waiting for completions", MOST, 4, 0 },
		{ "fences", MOST, DEPTH, VHCA_WQE_FENCE },
	};

	for (u32 i = 0; i < ARRAY_SIZE(rows); i++) {
		struct pair pair = checked_deep_pair(rows[i].max_rd_atomic, 4);

		test_case("by %s", rows[i].by);
		for (u32 done = 0; done < 3 * DEPTH; done += rows[i].batch) {
			wire_script(done % 3 ? "" : ".a..q");
			push_reads(&pair, rows[i].batch, rows[i].flags);
			qp_ring(pair.a.qp);
			expect_reads(&pair, rows[i].batch);
		}
	}
}

TEST_LOCAL_AND_WIRE(rule23_a_check_takes_a_drained_send_queue_for_idle)
{
	struct pair pair = checked_deep_pair(MOST, 1);

	qp_post(pair.a.qp, unsignaled(pair_wqe(&pair, 0, VHCA_WQE_READ, 8)));
	qp_move(pair.a.qp, VHCA_QPS_SQD);
	elapse(LONG_ENOUGH);
	qp_move(pair.a.qp, VHCA_QPS_RTS);
	pair_post(&pair, 1, VHCA_WQE_READ, 8);
	AWAIT_CQE(pair.a.cq, 1, SUCCESS);
}

static void peer_reads(struct end *end, u32 psn)
{
	PEER_SEND(end->qp, OP_READ, .psn = psn, .remote = mr_sge(end->mr, 0, 8));
}

static void expect_response(struct end *end, u32 psn, u64 word)
{
	EXPECT_PACKET(end->qp, OP_RESPONSE_ONLY, .psn = psn, .syndrome = AETH_ACK, .msn = psn + 1,
		      .payload = &word, .length = 8);
}

/* A peer on Soft-RoCE that is told 3 sends 4. */
TEST(rule23_responses_that_wait_are_limited_to_the_next_power_of_two)
{
	static const u32 rows[][2] = { { 1, 1 }, { 3, 4 }, { MOST, MOST } };

	for (u32 i = 0; i < ARRAY_SIZE(rows); i++) {
		struct end end = peer_set_up(VHCA_QP_RC, path_with(1, rows[i][0]));
		struct vdev_host *host = &end.adapter->host;
		u32 room = rows[i][1];

		host->congested_at = 1;
		host->packets_out = 1;
		for (u32 psn = 0; psn <= room; psn++)
			peer_reads(&end, psn);
		host->congested_at = 0;
		await_timer();
		for (u32 psn = 0; psn < room; psn++)
			expect_response(&end, psn, mr_word(end.mr, 0));
		EXPECT_AETH(end.qp, INVALID, room, room);
		adapter_destroy(end.adapter);
	}
}

TEST(rule23_a_check_holds_a_response_only_while_nothing_depends_on_it)
{
	struct end end = peer_set_up(VHCA_QP_RC, default_path());
	u64 word = mr_word(end.mr, 0), other = ~word;

	check_start(end.adapter, 1);
	peer_reads(&end, 0);
	ASSERT_EQ(peer_waiting(), 0);
	PEER_SEND(end.qp, OP_WRITE_ONLY, .psn = 1, .remote = mr_sge(end.mr, 0, 8),
		  .payload = &other, .length = 8);
	expect_response(&end, 0, word);
	EXPECT_AETH(end.qp, ACK, 1, 2);

	/* The peer's timeout has passed. */
	peer_reads(&end, 2);
	ASSERT_EQ(peer_waiting(), 0);
	peer_reads(&end, 2);
	expect_response(&end, 2, other);
	peer_discard(peer_waiting());

	peer_reads(&end, 3);
	ASSERT_EQ(peer_waiting(), 0);
	MUST(end.adapter, DESTROY_QP, end.qp->number);
	settle();
	expect_response(&end, 3, other);
}
