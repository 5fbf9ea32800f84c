// SPDX-License-Identifier: GPL-2.0
/* What a request may cost, and how long one QP may keep a CPU: counted, never timed. */

#include "rig/checking.h"
#include "rig/wire.h"

#define MIB (1U << 20)
#define GIB (1U << 30)
#define LIST 32

static struct {
	u64 section;	/* in which the latest packet came */
	u64 bytes;	/* in that section */
	u64 most;
} copied;

static enum vdev_outcome count_bytes(struct vdev_qp *responder, const struct vdev_burst *request,
				     struct vdev_burst *reply)
{
	if (copied.section != host_context.atomic_sections)
		copied.bytes = 0;
	copied.section = host_context.atomic_sections;
	copied.bytes += request->length;
	if (copied.bytes > copied.most)
		copied.most = copied.bytes;
	return wire_deliver(responder, request, reply);
}

static struct vhca_sge long_mr(struct adapter *adapter)
{
	struct memory *page = memory_create(adapter, PAGE_BYTES);
	struct vhca_sge all = { 0, GIB, 0x100000 };

	MUST(adapter, CREATE_MR, all.key,
	     .mr = { memory_repeat(adapter, page, GIB), 0, GIB, RIG_PDN, VHCA_ACCESS_ALL });
	return all;
}

static void push_write(struct pair *pair, struct vhca_sge range)
{
	struct send_wqe wqe = make_wqe(1, VHCA_WQE_WRITE, range, range);

	qp_push(pair->a.qp, &wqe);
}

static void push_long_write(struct pair *pair)
{
	push_write(pair, long_mr(pair->a.adapter));
}

static void ring(struct pair *pair, enum vhca_doorbell kind)
{
	doorbell(pair->a.adapter, kind, pair->a.qp->number, pair->a.qp->sq.header->producer);
}

TEST(a_long_write_copies_under_128_kib_between_chances_to_reschedule)
{
	struct pair pair = pair_create(default_path());

	wire.carry = count_bytes;
	/* The worst case: a pass whose budget is nearly used up takes one more burst. */
	pair_push(&pair, 0, VHCA_WQE_WRITE, 60 * KIB);
	push_long_write(&pair);
	qp_ring(pair.a.qp);
	EXPECT_CQE(pair.a.cq, 0, SUCCESS);
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	ASSERT_EQ(copied.most, 124 * KIB);
}

TEST(a_long_write_takes_turns_of_1_mib_with_another_qp)
{
	struct pair big = pair_create(default_path()), small = pair_create(default_path());

	push_long_write(&big);
	wire_script(NULL);
	ring(&big, VHCA_DB_SEND_NOW);
	ASSERT_EQ(wire.count, 16);

	for (u32 turn = 1; turn <= 100; turn++) {
		pair_push(&small, turn, VHCA_WQE_WRITE, 8);
		ring(&small, VHCA_DB_SEND);
		while (!cq_unpolled(small.a.cq))
			ASSERT(host_run_work());
		EXPECT_CQE(small.a.cq, turn, SUCCESS);
		ASSERT_EQ(wire.count, 16 + turn * (16 + 1));
	}
}

TEST(a_checksum_that_fails_at_its_end_uses_up_the_budget_too)
{
	struct pair pair = checked_pair();
	struct vhca_sge range = long_mr(pair.a.adapter);

	range.length = 4 * MIB;
	range.addr = GIB - range.length + 1;
	for (u32 i = 0; i < 17; i++)
		push_write(&pair, range);
	ring(&pair, VHCA_DB_SEND_NOW);
	ASSERT_EQ(cq_unpolled(pair.a.cq), 0);
	AWAIT_CQE(pair.a.cq, 1, LOC_PROT_ERR);
}

TEST_VARIANTS(a_command_catches_up_on_192_mib_for_all_qps_together, TEST_DEFAULT_SECONDS,
	      { "_to_stop_a_check", true }, { "_to_deregister", false })
{
	struct adapter *adapter = checked_pair().a.adapter;
	struct vhca_sge all = long_mr(adapter);

	for (u32 i = 0; i < 8; i++) {
		struct pair pair = { end_create(adapter), end_create(adapter) };

		pair_connect(&pair, default_path());
		push_write(&pair, all);
		qp_ring(pair.a.qp);
	}
	wire_script(NULL);
	if (test_variant())
		check_stop(adapter);
	else
		MUST(adapter, DESTROY_MR, all.key);
	ASSERT_EQ(wire.count, 192 * MIB / (64 * KIB));
}

TEST(a_command_counts_checksums_in_what_it_catches_up_on)
{
	struct pair pair = checked_pair();
	struct vhca_sge range = long_mr(pair.a.adapter);

	range.length = 4 * MIB;
	for (u32 i = 0; i < END_DEPTH; i++)
		push_write(&pair, range);
	wire_script(NULL);
	ring(&pair, VHCA_DB_SEND);
	check_stop(pair.a.adapter);
	ASSERT_EQ(wire.count, 0);
}

TEST(a_list_of_writes_takes_three_locks_and_raises_one_event)
{
	struct pair pair = pair_create(default_path());
	u64 before;

	for (u32 i = 0; i < LIST; i++)
		pair_push(&pair, i, VHCA_WQE_WRITE, 64);
	cq_arm(pair.a.cq, VHCA_DB_ARM_NEXT);

	before = host_context.locks_taken;
	qp_ring(pair.a.qp);
	/* Those of the send queue, the peer and the CQ; and the EQ's, for the event. */
	ASSERT_EQ(host_context.locks_taken - before, 3 + 1);
	ASSERT_EQ(cq_drain(pair.a.cq), LIST);
	ASSERT_EQ(eq_drain(pair.a.adapter->completions), 1);
}

TEST(a_busy_qp_looks_up_no_key_and_no_peer_twice)
{
	struct pair pair = pair_create(default_path());
	u64 before;

	pair_post(&pair, 0, VHCA_WQE_WRITE, 64);
	for (u32 i = 1; i <= LIST; i++)
		pair_push(&pair, i, VHCA_WQE_WRITE, 64);

	before = host_lookups;
	qp_ring(pair.a.qp);
	/* The only lookup is the doorbell's, to find its QP. */
	ASSERT_EQ(host_lookups - before, 1);
	ASSERT_EQ(cq_drain(pair.a.cq), 1 + LIST);
}
