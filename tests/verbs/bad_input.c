// SPDX-License-Identifier: GPL-2.0
/*
 * A process can write anything into its own rings. The worst that may come of
 * it is the end of its own QP, with the error that verbs defines.
 */
#include "../../include/vhca/ring.h"
#include "observe.h"

/* Sizes by which find_ring() tells the victim's rings from all others. */
#define SQ_DEPTH 7
#define RQ_DEPTH 3
#define CQ_DEPTH 15

#define KERNEL_REG_MR 0x20

static struct endpoint *victim, *bystander;
static struct rxe_queue_buf *sq, *rq, *cq;
/* A UD send as the library wrote it, for the AH's number, which no verb returns. */
static struct rxe_send_wr datagram;

static void set_up(void)
{
	bystander = new_pair(.pd = new_pd());
	victim = new_endpoint(.send_depth = SQ_DEPTH, .recv_depth = RQ_DEPTH,
			      .send_cq = new_cq(CQ_DEPTH), .inline_size = 64);
	connect_pair(victim, new_endpoint());
	fill(victim->buf, victim->size, 1);
	sq = find_ring(SQ_DEPTH);
	rq = find_ring(RQ_DEPTH);
	cq = find_ring(CQ_DEPTH);
	if (tested_type() == IBV_QPT_UD) {
		post(victim, IBV_WR_SEND, 1, 0);
		expect_ok(victim->send_cq, 1);
		datagram = ((struct rxe_send_wqe *)sq->data)->wr;
	}
}

static void expect_bystander_unharmed(void)
{
	ASSERT(is_zero(bystander->buf + KIB, bystander->size - KIB));
	ASSERT(is_zero(bystander->peer->buf + KIB, bystander->size - KIB));
	expect_working(bystander);
	expect_working(bystander->peer);
}

/* The library's doorbell is this system call with no request in it. */
static int call_post_send(struct endpoint *ep, const struct ib_uverbs_send_wr *wr)
{
	struct ib_uverbs_post_send_resp response;
	struct ib_uverbs_post_send body = {
		.response = (uintptr_t)&response,
		.qp_handle = ep->qp->handle,
		.wr_count = wr ? 1 : 0,
		.wqe_size = sizeof(*wr),
	};
	struct ib_uverbs_cmd_hdr header = {
		.command = IB_USER_VERBS_CMD_POST_SEND,
		.in_words = (sizeof(header) + sizeof(body) + body.wr_count * sizeof(*wr)) / 4,
		.out_words = sizeof(response) / 4,
	};
	u8 message[sizeof(header) + sizeof(body) + sizeof(*wr)], *end;

	end = mempcpy(message, &header, sizeof(header));
	end = mempcpy(end, &body, sizeof(body));
	if (wr)
		end = mempcpy(end, wr, sizeof(*wr));
	return write(context()->cmd_fd, message, end - message) < 0 ? errno : 0;
}

static int ring_doorbell(void)
{
	return call_post_send(victim, NULL);
}

static void *slot(struct rxe_queue_buf *ring, u32 index)
{
	return ring->data + ((index & ring->index_mask) << ring->log2_elem_size);
}

/* A write of 8 bytes in the next slot, for the caller to corrupt. On UD it is a send. */
static struct rxe_send_wqe *draft_wqe(void)
{
	struct rxe_send_wqe *wqe = slot(sq, sq->producer_index);

	memset(wqe, 0, 1 << sq->log2_elem_size);
	wqe->wr.wr_id = 1;
	wqe->wr.opcode = tested_type() == IBV_QPT_UD ? IBV_WR_SEND : IBV_WR_RDMA_WRITE;
	wqe->wr.send_flags = IBV_SEND_SIGNALED;
	if (tested_type() == IBV_QPT_UD) {
		wqe->wr.wr.ud = datagram.wr.ud;
	} else {
		wqe->wr.wr.rdma.remote_addr = (uintptr_t)victim->peer->buf;
		wqe->wr.wr.rdma.rkey = victim->peer->mr->rkey;
	}
	wqe->dma.length = 8;
	wqe->dma.num_sge = 1;
	wqe->dma.sge[0] = (struct rxe_sge){ (uintptr_t)victim->buf, 8, victim->mr->lkey };
	return wqe;
}

static void publish_wqe(void)
{
	((struct vhca_ring_header *)sq)->produced++;
	__atomic_store_n(&sq->producer_index, (sq->producer_index + 1) & SQ_DEPTH,
			 __ATOMIC_RELEASE);
}

static void expect_wqe_to_fail(enum ibv_wc_status status)
{
	post_recv(victim->peer, 2, KIB);
	publish_wqe();
	ASSERT_EQ(ring_doorbell(), 0);
	expect_wc(victim->send_cq, 1, status);
	ASSERT_EQ(state_of(victim), send_error_state(victim));
	ASSERT(is_zero(victim->peer->buf, victim->peer->size));
	expect_bystander_unharmed();
	connect_pair(victim, victim->peer);
}

TEST(an_unknown_opcode_is_a_local_qp_error)
{
	static const u32 opcodes[] = {
		IBV_WR_TSO, IBV_WR_DRIVER1, 31, KERNEL_REG_MR, 0xf0, 0x100, 0x10002, ~0u,
	};

	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		test_case("opcode %#x", opcodes[i]);
		draft_wqe()->wr.opcode = opcodes[i];
		expect_wqe_to_fail(IBV_WC_LOC_QP_OP_ERR);
	}
}

TEST_UD(a_datagram_qp_refuses_a_bind_and_a_made_up_address_handle)
{
	static const u32 numbers[] = { 0, 0xffff, 0x10000, 0x7fffffff, ~0u };
	struct rxe_send_wqe *wqe;

	set_up();
	draft_wqe()->wr.opcode = IBV_WR_BIND_MW;
	expect_wqe_to_fail(IBV_WC_LOC_QP_OP_ERR);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		test_case("address handle %#x", numbers[i]);
		if (numbers[i] == datagram.wr.ud.ah_num)
			continue;
		wqe = draft_wqe();
		wqe->wr.wr.ud.ah_num = numbers[i];
		/* With the stock provider, it is the driver that writes the AV. */
		if (!test_is_stock())
			((struct vhca_send_wqe *)wqe)->av.valid = false;
		expect_wqe_to_fail(IBV_WC_LOC_QP_OP_ERR);
	}
}

TEST_EACH_TYPE(a_wqe_that_claims_more_than_it_holds_is_a_local_qp_error)
{
	set_up();
	for (int i = 0; i < 4; i++) {
		const u32 excess[] = { 1, 0x100, 0x10000000, 0xffff0000 };
		struct rxe_send_wqe *wqe;

		test_case("%#x SGEs too many", excess[i]);
		draft_wqe()->dma.num_sge = victim->cap.max_send_sge + excess[i];
		expect_wqe_to_fail(IBV_WC_LOC_QP_OP_ERR);

		test_case("%#x inline bytes too many", excess[i]);
		wqe = draft_wqe();
		wqe->wr.send_flags |= IBV_SEND_INLINE;
		wqe->dma.length = victim->cap.max_inline_data + excess[i];
		expect_wqe_to_fail(IBV_WC_LOC_QP_OP_ERR);
	}
}

TEST(lengths_whose_sum_overflows_are_a_length_error)
{
	struct rxe_send_wqe *wqe;

	set_up();
	wqe = draft_wqe();
	wqe->dma.num_sge = 2;
	wqe->dma.sge[1] = wqe->dma.sge[0];
	wqe->dma.sge[0].length = 16;
	wqe->dma.sge[1].length = -8u;
	expect_wqe_to_fail(IBV_WC_LOC_LEN_ERR);
}

TEST_EACH_TYPE(a_receive_that_claims_more_sges_than_it_holds_fails)
{
	struct rxe_recv_wqe *wqe;

	set_up();
	wqe = slot(rq, rq->producer_index);
	post_recv(victim, 1, 8);
	wqe->dma.num_sge = 0x10000001;
	post(victim->peer, IBV_WR_SEND, 2, 8);

	expect_wc(victim->recv_cq, 1, IBV_WC_LOC_QP_OP_ERR);
	expect_wc(victim->peer->send_cq, 2,
		  tested_type() == IBV_QPT_RC ? IBV_WC_REM_OP_ERR : IBV_WC_SUCCESS);
	expect_bystander_unharmed();
}

TEST(a_request_passed_in_the_system_call_is_refused)
{
	struct ib_uverbs_send_wr wr = {
		.wr_id = 1, .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED,
	};

	set_up();
	ASSERT_EQ(call_post_send(victim, &wr), EINVAL);
	ASSERT_EQ(ring_doorbell(), 0);
	expect_idle(victim);
}

static void expect_fatal_to_the_victim_alone(void)
{
	expect_async(IBV_EVENT_QP_FATAL, victim->qp);
	ASSERT_EQ(state_of(victim), IBV_QPS_ERR);
	expect_no_async();
	expect_bystander_unharmed();
}

TEST(an_impossible_send_producer_index_is_fatal_to_the_qp)
{
	/* Two requests are outstanding, so 1 is a step back. */
	static const u32 indices[] = { 1, SQ_DEPTH + 1, SQ_DEPTH + 4, ~0u };
	struct ibv_wc wcs[CQ_DEPTH];

	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(indices); i++) {
		u32 start;

		test_case("index %u", indices[i]);
		start = sq->producer_index;
		post_unsignaled(victim, IBV_WR_RDMA_WRITE, 1, 0);
		post_unsignaled(victim, IBV_WR_RDMA_WRITE, 2, 0);
		sq->producer_index = indices[i] > SQ_DEPTH ? indices[i] :
							     (start + indices[i]) & SQ_DEPTH;
		ring_doorbell();
		expect_fatal_to_the_victim_alone();

		connect_pair(victim, victim->peer);
		ibv_poll_cq(victim->send_cq, CQ_DEPTH, wcs);
		expect_working(victim);
	}
}

TEST(an_impossible_receive_producer_index_is_fatal_to_the_qp)
{
	static const u32 indices[] = { RQ_DEPTH + 1, RQ_DEPTH + 2, ~0u };

	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(indices); i++) {
		struct endpoint *sender = new_endpoint();

		test_case("index %u", indices[i]);
		sender->attr.timeout = TIMEOUT_NEVER;
		connect_pair(sender, victim);
		expect_working(sender);

		rq->producer_index = indices[i];
		post(sender, IBV_WR_SEND, 1, 8);
		expect_fatal_to_the_victim_alone();
	}
}

TEST(the_device_does_not_read_back_what_it_published)
{
	struct rxe_queue_buf *rings[3], saved[3];
	u32 cqe_index;

	set_up();
	rings[0] = sq;
	rings[1] = rq;
	rings[2] = cq;
	post_recv(victim, 2, 8);
	draft_wqe();
	publish_wqe();
	cqe_index = cq->producer_index;
	for (int i = 0; i < 3; i++) {
		saved[i] = *rings[i];
		rings[i]->log2_elem_size = 30;
		rings[i]->index_mask = ~0u;
	}
	sq->consumer_index = 0x7fffffff;
	rq->consumer_index = 0x7fffffff;
	cq->producer_index = 0x7fffffff;

	ASSERT_EQ(ring_doorbell(), 0);
	WAIT_UNTIL(__atomic_load_n(&cq->producer_index, __ATOMIC_ACQUIRE) == cqe_index + 1);
	post(victim->peer, IBV_WR_SEND, 3, 8);
	expect_ok(victim->peer->send_cq, 3);

	for (int i = 0; i < 3; i++) {
		rings[i]->log2_elem_size = saved[i].log2_elem_size;
		rings[i]->index_mask = saved[i].index_mask;
	}
	expect_ok(victim->send_cq, 1);
	expect_ok(victim->recv_cq, 2);
	expect_working(victim);
	expect_working(victim->peer);
}

/* Values that get past the first check more often than random ones do. */
static u32 awkward_value(u32 *seed)
{
	const u32 values[] = {
		0, 1, 2, 3, 4, 5, 6, 8, 64, 4096, 0x7fffffff, 0x80000000, ~0u, next_random(seed),
		victim->mr->lkey, bystander->mr->lkey, (uintptr_t)bystander->buf + KIB,
	};

	return values[next_random(seed) % ARRAY_SIZE(values)];
}

static void scribble(void *wqe, size_t size, u32 *seed)
{
	u32 *word = (u32 *)wqe + next_random(seed) % (size / sizeof(u32));

	__atomic_store_n(word, awkward_value(seed), __ATOMIC_RELAXED);
}

#define USED_SEND_WQE (sizeof(struct rxe_send_wqe) + sizeof(struct rxe_sge))
#define USED_RECV_WQE (sizeof(struct rxe_recv_wqe) + sizeof(struct rxe_sge))

/* Whatever became of the request that was just posted, a signaled one after it completes. */
static void await_marker(struct endpoint *ep)
{
	const u64 id = 0x5e771e;
	struct ibv_wc wc;

	post_nop(ep, id);
	do {
		wc = await_wc(ep->send_cq);
	} while (wc.wr_id != id);
	if (wc.status != IBV_WC_SUCCESS)
		connect_pair(ep, ep->peer);
	while (ibv_poll_cq(ep->peer->recv_cq, 1, &wc))
		;
}

static void give_up_quickly(struct endpoint *ep)
{
	ep->attr.timeout = TIMEOUT_4_MS;
	ep->attr.retry_cnt = 0;
	ep->attr.rnr_retry = 0;
	connect_pair(ep, ep->peer);
}

TEST_EACH_TYPE(scribbled_wqes_always_complete)
{
	set_up();
	give_up_quickly(victim);
	for (u32 round = 0; round < 150; round++) {
		struct rxe_send_wqe *wqe = draft_wqe();
		u32 seed = round;

		test_case("seed %u", round);
		if (type_has(tested_type(), &operations[round % OPERATIONS]))
			wqe->wr.opcode = operations[round % OPERATIONS].opcode;
		try_post_recv(victim->peer, 2, KIB);
		for (int i = 0; i < 4; i++)
			scribble(wqe, USED_SEND_WQE, &seed);
		publish_wqe();
		await_marker(victim);
	}
	expect_bystander_unharmed();
}

static atomic_bool stop_scribbling;

static void *scribble_until_stopped(void *unused)
{
	u32 seed = 1;

	while (!stop_scribbling) {
		scribble(slot(sq, next_random(&seed)), USED_SEND_WQE, &seed);
		scribble(slot(rq, next_random(&seed)), USED_RECV_WQE, &seed);
		for (int i = 0; i < 500; i++)
			atomic_signal_fence(memory_order_seq_cst);
	}
	return unused;
}

TEST(wqes_that_change_while_the_device_reads_them_harm_nobody_else)
{
	struct ibv_wc wcs[64];
	pthread_t scribbler;

	set_up();
	give_up_quickly(victim);
	give_up_quickly(victim->peer);
	scribbler = start_thread(scribble_until_stopped, NULL);
	for (int round = 0; round < 50; round++) {
		for (int i = 0; i < RQ_DEPTH; i++) {
			try_post_recv(victim, 1, 4 * KIB);
			try_post(victim->peer, IBV_WR_SEND, 2, 4 * KIB, 0);
			try_post(victim, i ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, 3, 4 * KIB, 0);
		}
		connect_pair(victim, victim->peer);
		ibv_poll_cq(victim->send_cq, ARRAY_SIZE(wcs), wcs);
		ibv_poll_cq(victim->recv_cq, ARRAY_SIZE(wcs), wcs);
		ibv_poll_cq(victim->peer->send_cq, ARRAY_SIZE(wcs), wcs);
	}
	stop_scribbling = true;
	join_thread(scribbler);

	expect_bystander_unharmed();
	expect_working(victim);
	expect_working(victim->peer);
}
