// SPDX-License-Identifier: GPL-2.0
/* Sends, writes and reads put the right bytes in the right place, and no others. */
#include "observe.h"

#define GUARD 64

static void expect_completions(struct endpoint *a, const struct operation *op, u32 length)
{
	struct ibv_wc wc = expect_ok(a->send_cq, 1);

	ASSERT_EQ(wc.opcode, op->completes_as);
	ASSERT_EQ(wc.qp_num, a->qp->qp_num);
	if (op->fetches)
		ASSERT_EQ(wc.byte_len, length);
	if (!op->takes_receive) {
		expect_empty(a->peer->recv_cq);
		return;
	}
	wc = expect_ok(a->peer->recv_cq, 2);
	ASSERT_EQ(wc.opcode, op->remote_access ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
	ASSERT_EQ(wc.qp_num, a->peer->qp->qp_num);
	ASSERT_EQ(wc.byte_len, length);
	ASSERT_EQ(wc.wc_flags, op->immediate ? IBV_WC_WITH_IMM : 0);
	if (op->immediate)
		ASSERT_EQ(wc.imm_data, IMMEDIATE);
}

/* Move @length bytes between the given offsets, which leave room for a guard on each side. */
static void transfer(struct endpoint *a, const struct operation *op, u32 length,
		     size_t local_offset, size_t remote_offset)
{
	struct endpoint *b = a->peer;
	u8 *local = a->buf + local_offset, *remote = b->buf + remote_offset;
	u8 *source = op->fetches ? remote : local, *target = op->fetches ? local : remote;
	struct ibv_sge room = sge_in(b->mr, remote_offset, length + GUARD);
	struct ibv_send_wr *wr = new_wr(a, op->opcode, 1, length);

	test_case("%s of %u bytes, offsets %zu and %zu", op->name, length,
		  local_offset, remote_offset);
	memset(target - GUARD, 0, length + 2 * GUARD);
	wr->sg_list->addr += local_offset;
	set_remote(wr, (uintptr_t)remote, b->mr->rkey);
	if (op->takes_receive)
		post_recv_list(b, 2, &room, op->remote_access ? 0 : 1);
	post_wr(a, wr);

	expect_completions(a, op, length);
	ASSERT_MEM_EQ(target, source, length);
	ASSERT(is_zero(target - GUARD, GUARD));
	ASSERT(is_zero(target + length, GUARD));
}

static void transfer_every_size(enum ibv_wr_opcode opcode)
{
	static const u32 lengths[] = {
		0, 1, 3, 8, 255, KIB - 1, KIB, KIB + 1, 4 * KIB, 4 * KIB + 1, BURST - 1, BURST,
		BURST + 1, 3 * BURST + 777, DOORBELL_BUDGET + 1,
	};
	const struct operation *op = operation_of(opcode);
	const u32 longest = 3 * MIB + 12345;
	struct endpoint *a = new_pair(.size = longest + 16 * KIB);

	fill(op->fetches ? a->peer->buf : a->buf, a->size, opcode);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		transfer(a, op, lengths[i], 4096, 4096);
		transfer(a, op, lengths[i], 4095, 8189);
		transfer(a, op, lengths[i], 1001, 3002);
	}
	transfer(a, op, longest, 4093, 777);
}

TEST(send_carries_every_size)
{
	transfer_every_size(IBV_WR_SEND);
}

TEST(send_with_immediate_carries_every_size)
{
	transfer_every_size(IBV_WR_SEND_WITH_IMM);
}

TEST(write_carries_every_size)
{
	transfer_every_size(IBV_WR_RDMA_WRITE);
}

TEST(write_with_immediate_carries_every_size)
{
	transfer_every_size(IBV_WR_RDMA_WRITE_WITH_IMM);
}

TEST(read_carries_every_size)
{
	transfer_every_size(IBV_WR_RDMA_READ);
}

TEST(every_mtu_carries_every_operation)
{
	struct endpoint *a = new_pair(.size = 2 * BURST), *b = a->peer;

	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= IBV_MTU_4096; mtu++) {
		a->attr.path_mtu = mtu;
		b->attr.path_mtu = mtu;
		connect_pair(a, b);
		for (const struct operation *op = operations; !op->atomic; op++) {
			fill(op->fetches ? b->buf : a->buf, a->size, mtu);
			transfer(a, op, 128 << mtu, 100, 200);
			transfer(a, op, BURST + (128 << mtu) + 1, 100, 200);
		}
	}
}

TEST(a_write_with_immediate_leaves_the_receive_buffer_alone)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_sge unused = sge_in(b->mr, KIB, KIB);

	fill(a->buf, 100, 1);
	post_recv_list(b, 2, &unused, 1);
	post(a, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 100);

	expect_completions(a, operation_of(IBV_WR_RDMA_WRITE_WITH_IMM), 100);
	ASSERT(is_zero(b->buf + 100, b->size - 100));
}

TEST(a_long_message_waits_for_its_receive)
{
	const u32 length = 2 * BURST + 5;
	struct endpoint *a = new_pair(.size = length), *b = a->peer;

	for (const struct operation *op = operations; op < operations + OPERATIONS; op++) {
		u64 retries = counter("rnr_retries");

		if (!op->takes_receive)
			continue;
		test_case("%s", op->name);
		fill(a->buf, length, op->opcode);
		post(a, op->opcode, 1, length);
		WAIT_UNTIL(counter("rnr_retries") > retries);
		post_recv(b, 2, length);

		expect_completions(a, op, length);
		ASSERT_MEM_EQ(b->buf, a->buf, length);
	}
}

TEST(inline_data_is_taken_at_posting_and_needs_no_key)
{
	static const u32 lengths[] = { 0, 1, 63, 257, MAX_INLINE };
	struct endpoint *a = new_pair(.inline_size = MAX_INLINE), *b = a->peer;
	u8 data[MAX_INLINE], sent[MAX_INLINE];

	/* At this MTU the longer ones take two packets. */
	a->attr.path_mtu = IBV_MTU_256;
	b->attr.path_mtu = IBV_MTU_256;
	connect_pair(a, b);
	for (const struct operation *op = operations; !op->fetches; op++) {
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			struct ibv_send_wr *wr = new_wr(a, op->opcode, 1, 0);
			u32 length = lengths[i], half = length / 2;

			test_case("%s of %u bytes", op->name, length);
			fill(sent, length, i);
			memcpy(data, sent, length);
			memset(b->buf, 0, b->size);
			wr->sg_list[0] = (struct ibv_sge){ (uintptr_t)data, half, BAD_KEY };
			wr->sg_list[1].addr = (uintptr_t)data + half;
			wr->sg_list[1].length = length - half;
			wr->num_sge = 2;
			wr->send_flags |= IBV_SEND_INLINE;
			post_wr(a, wr);
			memset(data, 0, length);
			if (op->takes_receive)
				post_recv(b, 2, b->size);

			expect_completions(a, op, length);
			ASSERT_MEM_EQ(b->buf, sent, length);
			ASSERT(is_zero(b->buf + length, b->size - length));
		}
	}
}

#define SLOT (16 * KIB)

/* Cut @length bytes into uneven pieces, laid out backwards with gaps, in two MRs. */
static void cut_up(struct ibv_sge *sges, int count, struct ibv_mr *mrs[2], u32 length, u32 *seed)
{
	u32 share = length / count, cut = 0;

	for (int i = 0; i < count; i++) {
		u32 end = i == count - 1 ? length : (i + 1) * share - next_random(seed) % share;

		sges[i] = sge_in(mrs[i % 2], (MAX_SGE - 1 - i) * SLOT + i + 1, end - cut);
		cut = end;
	}
}

/* Collect the pieces in @out, and zero them. */
static void take_pieces(u8 *out, const struct ibv_sge *sges, int count)
{
	for (int i = 0; i < count; i++) {
		void *piece = (void *)(uintptr_t)sges[i].addr;

		out = mempcpy(out, piece, sges[i].length);
		memset(piece, 0, sges[i].length);
	}
}

TEST(scatter_and_gather_lists_of_every_length)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
	};
	struct endpoint *a = new_pair(.size = MAX_SGE * SLOT, .sges = MAX_SGE), *b = a->peer;
	struct ibv_mr *a_mrs[] = { a->mr, new_mr(default_pd(), a->buf, a->size, FULL_ACCESS) };
	struct ibv_mr *b_mrs[] = { b->mr, new_mr(default_pd(), b->buf, b->size, FULL_ACCESS) };
	u8 *local = new_buffer(a->size), *remote = new_buffer(a->size);
	u32 seed = 1;

	for (int i = 0; i < 3 * MAX_SGE; i++) {
		const struct operation *op = operation_of(opcodes[i % 3]);
		struct ibv_send_wr *wr = new_wr(a, op->opcode, 1, 0);
		int count = 1 + i / 3, remote_count = op->takes_receive ? count : 1;
		u32 length = count * (i % 2 ? 5001 : 7);
		struct ibv_sge there[MAX_SGE] = { sge_in(b->mr, 0, length) };
		struct ibv_sge *source = op->fetches ? there : wr->sg_list;

		test_case("%s of %u bytes in %d pieces", op->name, length, count);
		wr->num_sge = count;
		cut_up(wr->sg_list, count, a_mrs, length, &seed);
		if (op->takes_receive) {
			cut_up(there, count, b_mrs, length, &seed);
			post_recv_list(b, 2, there, count);
		}
		for (int j = 0; j < (op->fetches ? 1 : count); j++)
			fill((void *)(uintptr_t)source[j].addr, source[j].length, i << 8 | j);
		post_wr(a, wr);

		expect_completions(a, op, length);
		take_pieces(local, wr->sg_list, count);
		take_pieces(remote, there, remote_count);
		ASSERT_MEM_EQ(local, remote, length);
	}
	ASSERT(is_zero(a->buf, a->size));
	ASSERT(is_zero(b->buf, b->size));
}

TEST(empty_sges_are_skipped)
{
	struct endpoint *a = new_pair(.sges = 4), *b = a->peer;
	struct ibv_send_wr *wr = new_wr(a, IBV_WR_SEND, 1, 0);
	struct ibv_sge gather[] = {
		sge_in(a->mr, 0, 0), sge_in(a->mr, 0, 10),
		sge_in(a->mr, 5, 0), sge_in(a->mr, 10, 9),
	};
	struct ibv_sge scatter[] = {
		sge_in(b->mr, 0, 4), sge_in(b->mr, 99, 0),
		sge_in(b->mr, 4, 15), sge_in(b->mr, 0, 0),
	};

	fill(a->buf, 19, 1);
	wr->sg_list = gather;
	wr->num_sge = 4;
	post_recv_list(b, 2, scatter, 4);
	post_wr(a, wr);

	expect_completions(a, operation_of(IBV_WR_SEND), 19);
	ASSERT_MEM_EQ(b->buf, a->buf, b->size);
}

TEST(a_fence_waits_for_earlier_reads_and_atomics)
{
	struct endpoint *a = new_endpoint(), *b = new_endpoint();
	struct ibv_sge echo = sge_in(b->mr, KIB, 8);

	a->attr.timeout = TIMEOUT_4_MS;
	connect_pair(a, b);
	for (const struct operation *op = operations; op < operations + OPERATIONS; op++) {
		struct ibv_send_wr *fetch = new_wr(a, op->opcode, 1, 8);
		u8 original[8];

		if (!op->fetches)
			continue;
		test_case("%s", op->name);
		fill(original, 8, op->opcode);
		memcpy(b->buf, original, 8);
		post_recv_list(b, 3, &echo, 1);
		fetch->next = new_wr(a, IBV_WR_SEND, 2, 8);
		fetch->next->send_flags |= IBV_SEND_FENCE;
		/* Without the fence, the send would leave before the data has come. */
		set("lose_acks", 1);
		post_wr(a, fetch);

		expect_ok(a->send_cq, 1);
		expect_ok(a->send_cq, 2);
		expect_ok(b->recv_cq, 3);
		ASSERT_MEM_EQ(b->buf + KIB, original, 8);
	}
}

TEST(a_read_sees_the_write_before_it)
{
	const u32 length = DOORBELL_BUDGET + BURST;
	struct endpoint *a = new_pair(.size = 2 * length);
	struct ibv_send_wr *read = new_wr(a, IBV_WR_RDMA_READ, 2, length);

	fill(a->buf, length, 1);
	read->sg_list->addr += length;
	post_unsignaled(a, IBV_WR_RDMA_WRITE, 1, length);
	post_wr(a, read);

	expect_ok(a->send_cq, 2);
	ASSERT_MEM_EQ(a->buf + length, a->buf, length);
}

TEST(only_signaled_requests_complete)
{
	struct endpoint *a = new_pair();

	for (int i = 0; i < 3 * OPERATIONS; i++) {
		post_recv(a->peer, i, 8);
		post_flagged(a, operations[i % OPERATIONS].opcode, i, 8,
			     i % 3 ? 0 : IBV_SEND_SIGNALED);
	}
	for (int i = 0; i < 3 * OPERATIONS; i += 3)
		expect_ok(a->send_cq, i);
	expect_idle(a);
}

TEST(sq_sig_all_completes_every_request)
{
	struct endpoint *a = new_pair(.signal_all = true);

	for (int i = 0; i < OPERATIONS; i++) {
		post_recv(a->peer, i, 8);
		post_unsignaled(a, operations[i].opcode, ~0ull - i, 8);
		expect_ok(a->send_cq, ~0ull - i);
	}
}

TEST(a_long_list_completes_in_order)
{
	const int count = 1000;
	struct endpoint *a = new_pair(.send_depth = count, .recv_depth = count), *b = a->peer;
	struct ibv_send_wr *list = NULL;

	fill(a->buf, 8 * count, 1);
	for (int i = 0; i < count; i++) {
		struct ibv_send_wr *wr = new_wr(a, IBV_WR_SEND, count - 1 - i, 8);
		struct ibv_sge sge = sge_in(b->mr, 8 * i, 8);

		wr->sg_list->addr += 8 * wr->wr_id;
		wr->next = list;
		list = wr;
		post_recv_list(b, i, &sge, 1);
	}
	post_wr(a, list);

	for (int i = 0; i < count; i++) {
		expect_ok(a->send_cq, i);
		expect_ok(b->recv_cq, i);
	}
	ASSERT_MEM_EQ(b->buf, a->buf, b->size);
}

/* Write to the second quarter of the peer's buffer and read it back into the third. */
static void *write_and_read_back(void *arg)
{
	struct endpoint *ep = arg;
	const u32 length = ep->size / 4;
	struct ibv_send_wr *write = new_wr(ep, IBV_WR_RDMA_WRITE, 1, length);
	struct ibv_send_wr *read = new_wr(ep, IBV_WR_RDMA_READ, 2, length);

	write->wr.rdma.remote_addr += length;
	write->next = read;
	read->wr.rdma.remote_addr += length;
	read->sg_list->addr += 2 * length;
	for (int i = 0; i < 300; i++) {
		fill(ep->buf, length, ep->qp->qp_num << 16 | i);
		post_wr(ep, write);
		expect_ok(ep->send_cq, 1);
		expect_ok(ep->send_cq, 2);
		ASSERT_MEM_EQ(ep->buf + 2 * length, ep->buf, length);
	}
	return NULL;
}

TEST(both_ends_can_be_requesters_at_once)
{
	struct endpoint *a = new_pair();
	pthread_t other = start_thread(write_and_read_back, a->peer);

	write_and_read_back(a);
	join_thread(other);
}

#define POSTS_EACH 500

static void *post_many(void *ep)
{
	for (int i = 0; i < POSTS_EACH; i++)
		post(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 8);
	return NULL;
}

/* The library rings outside its lock, so doorbells can overtake each other. */
TEST(two_threads_can_post_to_one_qp)
{
	struct endpoint *a = new_pair(.send_depth = 2 * POSTS_EACH);
	pthread_t other = start_thread(post_many, a);

	post_many(a);
	join_thread(other);
	for (int i = 0; i < 2 * POSTS_EACH; i++)
		expect_ok(a->send_cq, 1);
	ASSERT_EQ(*(u64 *)a->peer->buf, 2 * POSTS_EACH);
	expect_no_async();
}
