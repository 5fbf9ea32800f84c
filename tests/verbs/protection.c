// SPDX-License-Identifier: GPL-2.0
/* Keys and bounds: the parts of rule 17 that do not fit the table of errors.c. */
#include "observe.h"

/* Several bursts, so that a check made only on reaching the bad byte comes too late. */
#define LENGTH (2 * BURST + 8)

TEST_EACH_TYPE(rule17_the_last_sge_is_checked_before_the_first_moves)
{
	const u32 length = at_most(LENGTH);
	struct endpoint *a = new_pair(.size = length), *b = a->peer;

	for (const struct operation *op = operations; op && !op->atomic; op = next_operation(op)) {
		struct ibv_send_wr *wr = new_wr(a, op->opcode, 1, length - 1);

		test_case("%s", op->name);
		connect_pair(a, b);
		memset(a->buf, op->fetches ? 0 : 0x5a, length);
		memset(b->buf, op->fetches ? 0x5a : 0, length);
		wr->sg_list[wr->num_sge++] = (struct ibv_sge){ (uintptr_t)a->buf, 1, BAD_KEY };
		post_recv(b, 2, length);
		post_wr(a, wr);

		expect_wc(a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
		ASSERT(is_zero(op->fetches ? a->buf : b->buf, length));
	}
}

TEST_CONNECTED(rule17_a_request_needs_one_right_of_the_qp_and_no_other)
{
	struct endpoint *a = new_pair(), *b = a->peer;

	for_each_operation(op) {
		test_case("%s", op->name);
		b->attr.qp_access_flags = op->remote_access;
		connect_pair(a, b);
		*(u64 *)a->buf = op->fetches ? 0 : 7;
		*(u64 *)b->buf = op->fetches ? 7 : 0;
		post_recv(b, 2, 8);
		post(a, op->opcode, 1, 8);

		expect_ok(a->send_cq, 1);
		ASSERT_EQ(*(u64 *)(op->fetches ? a : b)->buf, 7);
	}
}

TEST_CONNECTED(rule17_a_message_does_not_overflow_its_receive)
{
	static const u32 lengths[] = { KIB, BURST, LENGTH - 1 };
	struct endpoint *a = new_pair(.size = LENGTH), *b = a->peer;

	fill(a->buf, LENGTH, 1);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		test_case("receive of %u bytes", lengths[i]);
		connect_pair(a, b);
		post_recv(b, 1, lengths[i]);
		post_recv(b, 2, LENGTH);
		post(a, IBV_WR_SEND, 3, lengths[i] + 1);

		expect_wc(b->recv_cq, 1, IBV_WC_LOC_LEN_ERR);
		expect_flushed(b->recv_cq, 2);
		expect_wc(a->send_cq, 3,
			  tested_type() == IBV_QPT_RC ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_SUCCESS);
		ASSERT(is_zero(b->buf + lengths[i], b->size - lengths[i]));
	}
	expect_no_async();
}

TEST_CONNECTED(rule17_a_zero_length_rdma_needs_no_key)
{
	struct endpoint *a = new_pair(), *b = a->peer;

	for (const struct operation *op = operations; op && !op->atomic; op = next_operation(op)) {
		struct ibv_send_wr *wr = new_wr(a, op->opcode, 1, 0);

		if (!op->remote_access)
			continue;
		test_case("%s", op->name);
		set_remote(wr, 0, BAD_KEY);
		if (op->takes_receive)
			post_recv(b, 2, 0);
		post_wr(a, wr);

		expect_ok(a->send_cq, 1);
		if (op->takes_receive)
			ASSERT_EQ(expect_ok(b->recv_cq, 2).byte_len, 0);
	}
}

static void expect_distinct(const u32 *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < i; j++)
			ASSERT_NE(numbers[i], numbers[j]);
}

TEST(rule17_a_freed_key_is_not_soon_reused)
{
	u8 *buf = new_buffer(8);
	/* More than a key's low byte alone could tell apart. */
	u32 keys[300];

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		struct ibv_mr *mr = new_mr(default_pd(), buf, 8, FULL_ACCESS);

		keys[i] = mr->rkey;
		ASSERT_EQ(ibv_dereg_mr(mr), 0);
	}
	expect_distinct(keys, ARRAY_SIZE(keys));
}

TEST(rule17_a_freed_qp_number_is_not_soon_reused)
{
	struct ibv_cq *cq = new_cq(1);
	u32 numbers[20];

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		struct endpoint *ep = new_endpoint(.send_cq = cq, .recv_cq = cq);

		numbers[i] = ep->qp->qp_num;
		ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
	}
	expect_distinct(numbers, ARRAY_SIZE(numbers));
}

TEST_EACH_TYPE(only_the_part_of_a_receive_that_is_reached_is_checked)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	const u32 room = header_size(b) + 100;
	struct ibv_sge sges[] = { sge_in(b->mr, 0, room), { (uintptr_t)b->buf, 100, BAD_KEY } };
	struct ibv_sge overhang = sge_in(b->mr, b->size - room, MIB);

	post_recv_list(b, 1, sges, 2);
	post_recv_list(b, 2, &overhang, 1);
	post_recv_list(b, 3, sges, 2);
	post_unsignaled(a, IBV_WR_SEND, 1, 100);
	post_unsignaled(a, IBV_WR_SEND, 2, 100);
	post_unsignaled(a, IBV_WR_SEND, 3, 101);

	expect_ok(b->recv_cq, 1);
	expect_ok(b->recv_cq, 2);
	expect_wc(b->recv_cq, 3, IBV_WC_LOC_PROT_ERR);
}
