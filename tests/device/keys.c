// SPDX-License-Identifier: GPL-2.0
/* Requests that change keys, or must take effect only once, among retries. */

#include "rig/rig.h"
#include "rig/wire.h"

#define MR_PAGES (END_BYTES / PAGE_BYTES + 1)

static const struct qp_kind privileged = { .flags = VHCA_QP_PRIVILEGED };

static struct pair kernel_pair(void)
{
	return pair_create_as(default_path(), privileged);
}

static void run(struct end *end, struct send_wqe wqe)
{
	qp_post(end->qp, wqe);
	EXPECT_CQE(end->cq, wqe.head.control.wr_id, SUCCESS);
}

/* A WQE that maps @key, of @kind, to the MR of @end. */
static struct send_wqe enable_wqe(u64 wr_id, struct end *end, enum vhca_mr_kind kind, u32 key)
{
	return (kind == VHCA_MR_FAST ? register_wqe : bind_wqe)(wr_id, key, end->mr);
}

/* A request of @a whose remote key is @key. */
static struct send_wqe wqe_with_key(struct pair *pair, u64 wr_id, u32 opcode, u32 key)
{
	return make_wqe(wr_id, opcode, mr_sge(pair->a.mr, 0, 8),
			(struct vhca_sge) { pair->b.mr->iova, 8, key });
}

TEST_LOCAL_AND_WIRE(atomic_write_that_is_repeated_stores_once)
{
	struct pair pair = pair_create(default_path());
	const u64 reused = 7;

	wire_script("a");
	pair_post(&pair, 0x1122334455667788, VHCA_WQE_ATOMIC_WRITE, 8);
	ASSERT_EQ(mr_word(pair.b.mr, 0), 0x1122334455667788);
	mr_write(pair.b.mr, 0, &reused, sizeof(reused));

	await_timer();
	ASSERT_EQ(wire.count, 2);
	EXPECT_CQE(pair.a.cq, 0x1122334455667788, SUCCESS);
	ASSERT_EQ(mr_word(pair.b.mr, 0), reused);
}

static void repeat_a_send_with_invalidate(enum vhca_mr_kind kind)
{
	struct pair pair = kernel_pair();
	u32 key = key_create(pair.b.adapter, kind, MR_PAGES);
	struct vhca_cqe cqe;

	test_case("key of kind %u", kind);
	run(&pair.b, enable_wqe(1, &pair.b, kind, key));
	pair_post_recv(&pair, 2);
	pair_post_recv(&pair, 3);
	wire_script("a");
	qp_post(pair.a.qp, wqe_with_key(&pair, 4, VHCA_WQE_SEND_INVALIDATE, key));
	cqe = EXPECT_CQE(pair.b.cq, 2, SUCCESS);
	ASSERT_EQ(cqe.flags, VHCA_CQE_WITH_INVALIDATE);
	ASSERT_EQ(cqe.invalidated_key, key);

	/* This works only on a key that is invalid. The repeat must leave it valid. */
	run(&pair.b, enable_wqe(5, &pair.b, kind, key));
	await_timer();
	ASSERT_EQ(wire.count, 2);
	EXPECT_CQE(pair.a.cq, 4, SUCCESS);
	ASSERT_EQ(cq_unpolled(pair.b.cq), 0);
	run(&pair.a, wqe_with_key(&pair, 6, VHCA_WQE_WRITE, key));
}

TEST_LOCAL_AND_WIRE(send_with_invalidate_that_is_repeated_invalidates_once)
{
	repeat_a_send_with_invalidate(VHCA_MR_FAST);
	repeat_a_send_with_invalidate(VHCA_MW_TYPE_2);
}

TEST_LOCAL_AND_WIRE(send_with_invalidate_leaves_the_key_until_its_last_packet_has_a_receive)
{
	struct pair pair = kernel_pair(), other = pair;
	u32 key = key_create(pair.b.adapter, VHCA_MR_FAST, MR_PAGES);
	struct send_wqe send = wqe_with_key(&pair, 1, VHCA_WQE_SEND_INVALIDATE, key);
	char script[END_BYTES / VHCA_MIN_MTU + 1];

	other.a = end_create(pair.a.adapter);
	other.b.qp = qp_create(pair.b.cq, 1);
	pair_connect(&other, default_path());
	run(&pair.b, register_wqe(2, key, pair.b.mr));

	send.sge[0].length = END_BYTES;
	qp_post(pair.a.qp, send);
	run(&other.a, wqe_with_key(&other, 3, VHCA_WQE_WRITE, key));

	pair_post_recv(&pair, 4);
	memset(script, '.', sizeof(script));
	strcpy(script + END_BYTES / wire_max_burst(default_path().mtu) - 1, "q");
	wire_script(script);
	await_timer();
	run(&other.a, wqe_with_key(&other, 5, VHCA_WQE_WRITE, key));

	elapse(NSEC_PER_SEC);
	EXPECT_CQE(pair.b.cq, 4, SUCCESS);
	qp_post(other.a.qp, wqe_with_key(&other, 6, VHCA_WQE_WRITE, key));
	EXPECT_CQE(other.a.cq, 6, REM_ACCESS_ERR);
}

TEST_LOCAL_AND_WIRE(invalidation_waits_until_the_request_that_uses_its_key_is_acknowledged)
{
	static const u32 opcodes[] = { VHCA_WQE_WRITE, VHCA_WQE_SEND, VHCA_WQE_READ };

	for (u32 i = 0; i < 2 * ARRAY_SIZE(opcodes); i++) {
		struct pair pair = kernel_pair();
		u32 key = key_create(pair.a.adapter, VHCA_MR_FAST, MR_PAGES);
		struct send_wqe use = pair_wqe(&pair, 2, opcodes[i / 2], 8);

		test_case("opcode %u, %s lost", opcodes[i / 2], i % 2 ? "reply" : "request");
		use.sge[0].key = key;
		pair_post_recv(&pair, 10);
		run(&pair.a, register_wqe(1, key, pair.a.mr));
		wire_script(i % 2 ? "a" : "q");
		qp_post(pair.a.qp, use);
		qp_post(pair.a.qp, wqe_with_key(&pair, 3, VHCA_WQE_LOCAL_INVALIDATE, key));
		use.head.control.wr_id = 4;
		qp_post(pair.a.qp, use);
		ASSERT_EQ(wire.count, 1);
		ASSERT_EQ(cq_unpolled(pair.a.cq), 0);

		elapse(NSEC_PER_SEC);
		EXPECT_CQE(pair.a.cq, 2, SUCCESS);
		EXPECT_CQE(pair.a.cq, 3, SUCCESS);
		EXPECT_CQE(pair.a.cq, 4, LOC_PROT_ERR);
		ASSERT(mrs_match(pair.a.mr, pair.b.mr, 8));
	}
}

TEST_LOCAL_AND_WIRE(rule04_local_request_behind_one_that_fails_never_runs)
{
	for (u32 kind = VHCA_MR_FAST; kind < VHCA_MR_KINDS; kind++) {
		struct pair pair = kernel_pair();
		u32 key = key_create(pair.b.adapter, kind, MR_PAGES);
		struct pair back = { pair.b, pair.a };

		test_case("key of kind %u", kind);
		wire_script("q*");
		pair_post(&back, 1, VHCA_WQE_WRITE, 8);
		qp_post(pair.b.qp, enable_wqe(2, &pair.b, kind, key));
		elapse(NSEC_PER_SEC);
		EXPECT_CQE(pair.b.cq, 1, RETRY_EXC_ERR);
		EXPECT_CQE(pair.b.cq, 2, WR_FLUSH_ERR);

		wire_script("");
		pair_connect(&pair, default_path());
		qp_post(pair.a.qp, wqe_with_key(&pair, 3, VHCA_WQE_WRITE, key));
		EXPECT_CQE(pair.a.cq, 3, REM_ACCESS_ERR);
	}
}

/*
 * Expects @wqe to have failed, and then posts it on a privileged QP. It succeeds there only if its
 * key is still invalid, which shows that the failed attempt registered nothing.
 */
static void expect_registration_refused(struct end *end, struct send_wqe wqe)
{
	struct qp *kernel = qp_create_as(end->cq, 1, privileged, NULL);

	EXPECT_CQE(end->cq, 1, LOC_QP_OP_ERR);
	cq_drain(end->cq);
	qp_connect(kernel, kernel, default_path());
	wqe.head.control.flags |= VHCA_WQE_SIGNALED;
	qp_post(kernel, wqe);
	EXPECT_CQE(end->cq, 1, SUCCESS);
}

TEST(rule17_process_cannot_register_whatever_its_wqe_says)
{
	for (u32 type = 0; type < VHCA_QP_TYPES; type++) {
		struct pair pair = pair_create_as(default_path(), (struct qp_kind) { type });

		for (u32 flags = 0; flags < 2 * VHCA_WQE_INLINE; flags++) {
			u32 key = key_create(pair.a.adapter, VHCA_MR_FAST, MR_PAGES);
			struct send_wqe wqe = register_wqe(1, key, pair.a.mr);

			test_case("QP type %u, flags %#x", type, flags);
			wqe.head.control.flags = flags;
			pair_connect(&pair, default_path());
			qp_post(pair.a.qp, wqe);
			expect_registration_refused(&pair.a, wqe);
		}
	}
}

TEST_LOCAL_AND_WIRE(rule17_process_cannot_register_by_rewriting_a_wqe_that_waits)
{
	/* The first waits for a retry, and the second for its turn. */
	for (u32 slot = 0; slot < 2; slot++) {
		struct pair pair = pair_create(default_path());
		u32 key = key_create(pair.a.adapter, VHCA_MR_FAST, MR_PAGES);
		struct send_wqe wqe = register_wqe(1, key, pair.a.mr);
		struct ring *sq = &pair.a.qp->sq;

		wire_script("q");
		pair_post(&pair, !slot, VHCA_WQE_WRITE, 0);
		qp_post(pair.a.qp, wqe_with_key(&pair, slot, VHCA_WQE_LOCAL_INVALIDATE, key));
		memory_write(sq->memory, ring_offset(sq, slot), &wqe, sizeof(wqe));
		elapse(NSEC_PER_SEC);
		if (slot)
			EXPECT_CQE(pair.a.cq, 0, SUCCESS);
		expect_registration_refused(&pair.a, wqe);
	}
}

/* Lustre goes on to the next key even if its last invalidation and registration were flushed. */
TEST(local_invalidation_of_a_fast_mr_ignores_the_low_bits_of_the_key)
{
	struct pair pair = kernel_pair();
	u32 key = key_create(pair.b.adapter, VHCA_MR_FAST, MR_PAGES);

	run(&pair.b, register_wqe(1, key, pair.b.mr));
	run(&pair.b, wqe_with_key(&pair, 2, VHCA_WQE_LOCAL_INVALIDATE, key + 1));
	run(&pair.b, register_wqe(3, key + 2, pair.b.mr));
	run(&pair.a, wqe_with_key(&pair, 4, VHCA_WQE_WRITE, key + 2));

	/* A remote invalidation needs the exact key. */
	pair_post_recv(&pair, 5);
	qp_post(pair.a.qp, wqe_with_key(&pair, 6, VHCA_WQE_SEND_INVALIDATE, key + 1));
	EXPECT_CQE(pair.a.cq, 6, REM_ACCESS_ERR);
}

TEST(local_invalidation_of_an_mw_needs_its_whole_key)
{
	struct pair pair = kernel_pair();
	u32 key = key_create(pair.b.adapter, VHCA_MW_TYPE_2, 0);

	run(&pair.b, bind_wqe(1, key, pair.b.mr));
	qp_post(pair.b.qp, wqe_with_key(&pair, 2, VHCA_WQE_LOCAL_INVALIDATE, key + 1));
	EXPECT_CQE(pair.b.cq, 2, KEY_ERR);
}
