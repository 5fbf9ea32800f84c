// SPDX-License-Identifier: GPL-2.0
#include "srq_fixture.h"

#define MESSAGE 24
#define BUFFER (GRH_SIZE + MESSAGE)
#define BATCH 16

static struct ibv_mr *buffers;
static atomic_int times_taken[SRQ_IDS];

struct ibv_srq *new_srq(u32 depth, u32 sges)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = depth, .max_sge = sges } };
	struct ibv_srq *srq = ibv_create_srq(default_pd(), &init);

	if (!srq)
		FAIL("ibv_create_srq: %m");
	return srq;
}

struct ibv_srq_attr query_srq(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	ASSERT_EQ(ibv_query_srq(srq, &attr), 0);
	return attr;
}

int try_resize_srq(struct ibv_srq *srq, u32 depth)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = depth }, IBV_SRQ_MAX_WR);
}

int try_limit_srq(struct ibv_srq *srq, u32 limit)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = limit }, IBV_SRQ_LIMIT);
}

static struct ibv_sge buffer_of(u64 id)
{
	const size_t size = SRQ_IDS * BUFFER;

	ASSERT_LT(id, SRQ_IDS);
	if (!buffers)
		buffers = new_mr(default_pd(), new_buffer(size), size, IBV_ACCESS_LOCAL_WRITE);
	return sge_in(buffers, id * BUFFER, BUFFER);
}

struct endpoint *new_sender_to(struct ibv_srq *srq)
{
	struct endpoint *sender = new_endpoint();

	/* Before any thread can race to register them. */
	buffer_of(0);
	connect_pair(sender, new_endpoint(.srq = srq));
	return sender;
}

int try_fill_srq(struct ibv_srq *srq, u32 first, u32 count)
{
	int err = 0;

	for (u32 id = first; !err && id < first + count; id++) {
		struct ibv_sge sge = buffer_of(id);
		struct ibv_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 }, *bad;

		err = ibv_post_srq_recv(srq, &wr, &bad);
	}
	return err;
}

static void expect_message(const char *where, struct endpoint *receiver, const struct ibv_wc *wc,
			   const u8 *message)
{
	u8 *data = (u8 *)(uintptr_t)buffer_of(wc->wr_id).addr + header_size(receiver);

	ASSERT_EQ(wc->status, IBV_WC_SUCCESS);
	ASSERT_EQ(wc->qp_num, receiver->qp->qp_num);
	ASSERT_EQ(wc->byte_len, header_size(receiver) + MESSAGE);
	test_compare_bytes(where, "the message in its receive", data, message, MESSAGE);
}

void expect_taken_at(const char *where, struct endpoint *sender, u32 first, u32 count)
{
	static u32 seed;

	for (u32 id = first; id < first + count; id++) {
		struct ibv_wc wc;

		fill(sender->buf, MESSAGE, ++seed);
		post(sender, IBV_WR_SEND, id, MESSAGE);
		wc = expect_wc_at(where, sender->peer->recv_cq, id, IBV_WC_SUCCESS);
		expect_wc_at(where, sender->send_cq, id, IBV_WC_SUCCESS);
		expect_message(where, sender->peer, &wc, sender->buf);
	}
}

/* In lists, so that the time goes to taking receives and not to system calls. */
void fill_srq_and_send(struct endpoint *sender, u32 first, u32 count)
{
	struct ibv_send_wr *list = NULL;

	for (int i = BATCH - 1; i >= 0; i--) {
		struct ibv_send_wr *wr = new_wr(sender, IBV_WR_SEND, i, MESSAGE);

		wr->sg_list->addr += i * MESSAGE;
		wr->next = list;
		list = wr;
	}
	ASSERT_EQ(count % BATCH, 0);
	for (u32 id = first; id < first + count; id += BATCH) {
		fill_srq(sender->peer->qp->srq, id, BATCH);
		fill(sender->buf, BATCH * MESSAGE, id);
		post_wr(sender, list);
		for (int i = 0; i < BATCH; i++) {
			struct ibv_wc wc = await_wc(sender->peer->recv_cq);

			expect_message(HERE, sender->peer, &wc, sender->buf + i * MESSAGE);
			times_taken[wc.wr_id]++;
			expect_ok(sender->send_cq, i);
		}
	}
}

void expect_each_taken_once(u32 count)
{
	for (u32 id = 0; id < count; id++)
		if (times_taken[id] != 1)
			FAIL("receive %u completed %d times", id, times_taken[id]);
}
