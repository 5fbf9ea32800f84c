// SPDX-License-Identifier: GPL-2.0
/* Fast registration, and the two ways to invalidate it. */

#include <linux/kthread.h>

#include "fixture.h"

#define MEMORY_BYTES SZ_256K
#define MAX_PAGES 4096
#define PATTERN 0xa5

/* A QP that writes to itself: from @source, through @mr, into @memory. */
struct setup {
	struct test_cq *cq;
	struct test_qp *qp;
	struct ib_mr *mr;
	u8 *source;
	u8 *memory;	/* aligned to its size */
};

KUNIT_DEFINE_ACTION_WRAPPER(dereg_mr_action, ib_dereg_mr, struct ib_mr *);

static struct ib_mr *make_mr(struct kunit *test, struct ib_pd *pd, u32 pages)
{
	struct ib_mr *mr = ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, pages);

	add_cleanup(test, dereg_mr_action, mr);
	return mr;
}

static struct setup make_setup(struct kunit *test, u32 pages)
{
	struct setup b = {
		.source = allocate(test, MEMORY_BYTES),
		.memory = allocate(test, MEMORY_BYTES),
		.mr = make_mr(test, ((struct fixture *)test->priv)->pd, pages),
		.cq = make_cq(test, 15),
	};

	b.qp = make_loop(test, b.cq->ibcq, 7);
	memset(b.source, PATTERN, MEMORY_BYTES);
	return b;
}

/* As with sge_of(), the mapping needs no undoing. */
static int map_list(struct kunit *test, struct ib_mr *mr, struct scatterlist *list, int count,
		    u32 offset, u32 page_size)
{
	KUNIT_ASSERT_EQ(test, ib_dma_map_sg(mr->device, list, count, DMA_BIDIRECTIONAL), count);
	return ib_map_mr_sg(mr, list, count, &offset, page_size);
}

/* Also gives the MR its next key. */
static void map(struct kunit *test, struct ib_mr *mr, void *bytes, u32 length)
{
	struct scatterlist list;

	sg_init_one(&list, bytes, length);
	KUNIT_ASSERT_EQ(test, map_list(test, mr, &list, 1, 0, PAGE_SIZE), 1);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
}

static struct ib_reg_wr register_wr(struct ib_mr *mr, int access)
{
	return (struct ib_reg_wr) {
		.wr = { .wr_id = 1, .opcode = IB_WR_REG_MR, .send_flags = IB_SEND_SIGNALED },
		.mr = mr,
		.key = mr->rkey,
		.access = access,
	};
}

static struct ib_send_wr invalidate_wr(enum ib_wr_opcode opcode, u32 key)
{
	return (struct ib_send_wr) {
		.wr_id = 1,
		.opcode = opcode,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = key,
	};
}

static struct ib_rdma_wr write_wr(struct ib_sge *sge, u64 address, u32 rkey)
{
	return (struct ib_rdma_wr) {
		.wr = {
			.wr_id = 1,
			.sg_list = sge,
			.num_sge = 1,
			.opcode = IB_WR_RDMA_WRITE,
			.send_flags = IB_SEND_SIGNALED,
		},
		.remote_addr = address,
		.rkey = rkey,
	};
}

/* Leaves the QP ready for the next request, whatever became of this one. */
static struct ib_wc run(struct kunit *test, struct setup *b, struct ib_send_wr *wr)
{
	struct ib_wc wc;

	KUNIT_ASSERT_EQ(test, ib_post_send(b->qp->ibqp, wr, NULL), 0);
	WAIT_UNTIL(test, ib_poll_cq(b->cq->ibcq, 1, &wc) == 1);
	if (wc.status)
		reconnect_qp(test, b->qp, b->qp);
	return wc;
}

static enum ib_wc_status enable(struct kunit *test, struct setup *b, struct ib_mr *mr, int access)
{
	struct ib_reg_wr wr = register_wr(mr, access);

	return run(test, b, &wr.wr).status;
}

static enum ib_wc_status invalidate(struct kunit *test, struct setup *b, u32 key)
{
	struct ib_send_wr wr = invalidate_wr(IB_WR_LOCAL_INV, key);

	return run(test, b, &wr).status;
}

static enum ib_wc_status write_to(struct kunit *test, struct setup *b, u64 address, u32 length,
				  u32 rkey)
{
	struct ib_sge sge = sge_of(test, b->source, length);
	struct ib_rdma_wr wr = write_wr(&sge, address, rkey);

	return run(test, b, &wr.wr).status;
}

/* Tries @key as an lkey, which fails alike on RC and UC. */
static bool is_valid(struct kunit *test, struct setup *b, u64 address, u32 key)
{
	struct ib_sge sge = { .addr = address, .length = 1, .lkey = key };
	struct ib_rdma_wr wr = write_wr(&sge, sge_of(test, b->qp->buffer, 1).addr,
					((struct fixture *)test->priv)->mr->rkey);
	enum ib_wc_status status = run(test, b, &wr.wr).status;

	if (status)
		KUNIT_EXPECT_EQ(test, status, IB_WC_LOC_PROT_ERR);
	return !status;
}

static void expect_untouched(struct kunit *test, const u8 *bytes, size_t length)
{
	KUNIT_EXPECT_NULL(test, memchr_inv(bytes, 0, length));
}

/* Maps the pages of the memory backwards, less the start of the first and the end of the last. */
static void write_backwards(struct kunit *test, struct setup *b, u32 page_size, int pages)
{
	const u32 head = page_size / 2 + 3, tail = 5, length = pages * page_size - head - tail;
	struct scatterlist *list = allocate(test, pages * sizeof(*list));
	u8 *expected = allocate(test, pages * page_size);

	sg_init_table(list, pages);
	for (int i = 0; i < pages; i++)
		sg_set_buf(&list[i], b->memory + (pages - 1 - i) * page_size,
			   page_size - (i == pages - 1 ? tail : 0));
	KUNIT_ASSERT_EQ(test, map_list(test, b->mr, list, pages, head, page_size), pages);
	KUNIT_ASSERT_EQ(test, b->mr->length, length);
	KUNIT_ASSERT_EQ(test, enable(test, b, b->mr, ALL_RIGHTS), IB_WC_SUCCESS);

	memset(b->memory, 0, MEMORY_BYTES);
	KUNIT_EXPECT_FALSE(test, is_valid(test, b, b->mr->iova - 1, b->mr->lkey));
	KUNIT_EXPECT_FALSE(test, is_valid(test, b, b->mr->iova + length, b->mr->lkey));
	KUNIT_EXPECT_EQ(test, write_to(test, b, b->mr->iova, length, b->mr->rkey), IB_WC_SUCCESS);
	memcpy(expected + head, b->source, length);
	for (int i = 0; i < pages; i++)
		KUNIT_EXPECT_EQ_MSG(test, memcmp(b->memory + (pages - 1 - i) * page_size,
						 expected + i * page_size, page_size), 0,
				    "page %d of %u bytes", i, page_size);
	KUNIT_ASSERT_EQ(test, invalidate(test, b, b->mr->rkey), IB_WC_SUCCESS);
}

static void rule17_registration_maps_scattered_pages_of_any_size_exactly(struct kunit *test)
{
	struct setup b = make_setup(test, MEMORY_BYTES / SZ_4K);

	for (int i = 0; i < MEMORY_BYTES; i++)
		b.source[i] = 1 + i % 251;
	write_backwards(test, &b, SZ_4K, 1);
	write_backwards(test, &b, SZ_4K, MEMORY_BYTES / SZ_4K);
	write_backwards(test, &b, SZ_8K, 3);
	write_backwards(test, &b, SZ_64K, MEMORY_BYTES / SZ_64K);
}

static void rule18_registration_takes_as_many_pages_as_advertised(struct kunit *test)
{
	struct scatterlist *list = allocate(test, (MAX_PAGES + 1) * sizeof(*list));
	struct setup b = make_setup(test, MAX_PAGES);
	struct fixture *f = test->priv;
	u64 last;

	KUNIT_EXPECT_EQ(test, f->ibdev->attrs.max_fast_reg_page_list_len, MAX_PAGES);
	KUNIT_EXPECT_TRUE(test, f->ibdev->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS);
	KUNIT_EXPECT_EQ(test, -EINVAL,
			PTR_ERR_OR_ZERO(ib_alloc_mr(f->pd, IB_MR_TYPE_MEM_REG, MAX_PAGES + 1)));
	KUNIT_EXPECT_EQ(test, -EOPNOTSUPP,
			PTR_ERR_OR_ZERO(ib_alloc_mr(f->pd, IB_MR_TYPE_SG_GAPS, 1)));

	/* All are one page of memory, but for the last that fits. */
	sg_init_table(list, MAX_PAGES + 1);
	for (int i = 0; i <= MAX_PAGES; i++)
		sg_set_buf(&list[i], b.memory + (i == MAX_PAGES - 1 ? PAGE_SIZE : 0), PAGE_SIZE);
	KUNIT_ASSERT_EQ(test, map_list(test, b.mr, list, MAX_PAGES + 1, 0, PAGE_SIZE), MAX_PAGES);
	KUNIT_ASSERT_EQ(test, enable(test, &b, b.mr, ALL_RIGHTS), IB_WC_SUCCESS);

	last = b.mr->iova + (MAX_PAGES - 1) * PAGE_SIZE;
	KUNIT_EXPECT_EQ(test, write_to(test, &b, last, PAGE_SIZE, b.mr->rkey), IB_WC_SUCCESS);
	KUNIT_EXPECT_FALSE(test, is_valid(test, &b, last + PAGE_SIZE, b.mr->lkey));
	expect_untouched(test, b.memory, PAGE_SIZE);
	KUNIT_EXPECT_MEMEQ(test, b.memory + PAGE_SIZE, b.source, PAGE_SIZE);
}

static void one_list_registers_uses_and_invalidates_a_key(struct kunit *test)
{
	static const int opcodes[] = { IB_WC_REG_MR, IB_WC_RDMA_WRITE, IB_WC_LOCAL_INV };
	struct setup b = make_setup(test, 2);
	struct ib_sge sge = sge_of(test, b.source, 100);

	/* More often than there are keys. */
	for (int round = 0; round < 260; round++) {
		u8 *target = b.memory + 100 * round;
		struct ib_send_wr invalidation;
		struct ib_rdma_wr write;
		struct ib_reg_wr reg;

		map(test, b.mr, target, 100);
		/* Storage protocols choose an address of their own. */
		b.mr->iova = offset_in_page(target) + ((u64)round << 32);
		reg = register_wr(b.mr, ALL_RIGHTS);
		write = write_wr(&sge, b.mr->iova, b.mr->rkey);
		invalidation = invalidate_wr(IB_WR_LOCAL_INV, b.mr->rkey);
		reg.wr.next = &write.wr;
		write.wr.next = &invalidation;
		KUNIT_ASSERT_EQ(test, ib_post_send(b.qp->ibqp, &reg.wr, NULL), 0);
		wait_for_sends(b.qp);

		for (int i = 0; i < ARRAY_SIZE(opcodes); i++)
			KUNIT_ASSERT_EQ(test, expect_wc(test, b.cq, 1, IB_WC_SUCCESS).opcode,
					opcodes[i]);
		KUNIT_ASSERT_MEMEQ(test, target, b.source, 100);
		expect_untouched(test, target + 100, 100);
	}
}

static void rule17_key_is_good_only_from_registration_to_invalidation(struct kunit *test)
{
	struct setup b = make_setup(test, 1);
	u32 stale;

	map(test, b.mr, b.memory, 8);
	stale = b.mr->lkey;
	KUNIT_EXPECT_FALSE(test, is_valid(test, &b, b.mr->iova, stale));
	KUNIT_ASSERT_EQ(test, enable(test, &b, b.mr, ALL_RIGHTS), IB_WC_SUCCESS);
	KUNIT_EXPECT_TRUE(test, is_valid(test, &b, b.mr->iova, stale));

	KUNIT_EXPECT_EQ(test, invalidate(test, &b, stale), IB_WC_SUCCESS);
	KUNIT_EXPECT_FALSE(test, is_valid(test, &b, b.mr->iova, stale));
	KUNIT_EXPECT_EQ(test, invalidate(test, &b, stale), IB_WC_SUCCESS);

	map(test, b.mr, b.memory, 8);
	KUNIT_ASSERT_EQ(test, enable(test, &b, b.mr, ALL_RIGHTS), IB_WC_SUCCESS);
	KUNIT_EXPECT_FALSE(test, is_valid(test, &b, b.mr->iova, stale));
	KUNIT_EXPECT_TRUE(test, is_valid(test, &b, b.mr->iova, b.mr->lkey));
}

/* Lustre invalidates the key that it posted last, though that registration was flushed. */
static void invalidation_needs_only_the_index_of_a_key(struct kunit *test)
{
	struct setup b = make_setup(test, 1);
	u32 valid;

	map(test, b.mr, b.memory, 8);
	KUNIT_ASSERT_EQ(test, enable(test, &b, b.mr, ALL_RIGHTS), IB_WC_SUCCESS);
	valid = b.mr->lkey;
	map(test, b.mr, b.memory, 8);

	KUNIT_EXPECT_EQ(test, invalidate(test, &b, b.mr->rkey), IB_WC_SUCCESS);
	KUNIT_EXPECT_FALSE(test, is_valid(test, &b, b.mr->iova, valid));
	map(test, b.mr, b.memory, 8);
	KUNIT_EXPECT_EQ(test, enable(test, &b, b.mr, ALL_RIGHTS), IB_WC_SUCCESS);
}

static void rule17_valid_mr_keeps_its_pages_and_rights(struct kunit *test)
{
	struct setup b = make_setup(test, 1);
	u64 iova;
	u32 key;

	map(test, b.mr, b.memory, 8);
	KUNIT_ASSERT_EQ(test, enable(test, &b, b.mr, ALL_RIGHTS), IB_WC_SUCCESS);
	iova = b.mr->iova;
	key = b.mr->rkey;

	map(test, b.mr, b.memory + PAGE_SIZE, 8);
	KUNIT_EXPECT_EQ(test, enable(test, &b, b.mr, IB_ACCESS_REMOTE_READ), IB_WC_MW_BIND_ERR);
	KUNIT_EXPECT_EQ(test, write_to(test, &b, iova, 8, key), IB_WC_SUCCESS);
	KUNIT_EXPECT_MEMEQ(test, b.memory, b.source, 8);

	KUNIT_ASSERT_EQ(test, invalidate(test, &b, key), IB_WC_SUCCESS);
	KUNIT_ASSERT_EQ(test, enable(test, &b, b.mr, IB_ACCESS_REMOTE_READ), IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, write_to(test, &b, b.mr->iova, 8, b.mr->rkey), IB_WC_REM_ACCESS_ERR);
	expect_untouched(test, b.memory + PAGE_SIZE, 8);
}

static void rule17_qp_cannot_change_foreign_and_dma_mrs(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct ib_pd *own = f->pd, *foreign = make_pd(test);
	struct setup b = make_setup(test, 1), other;

	f->pd = foreign;
	other = make_setup(test, 1);
	f->pd = own;

	map(test, other.mr, other.memory, 8);
	KUNIT_EXPECT_EQ(test, enable(test, &b, other.mr, ALL_RIGHTS), IB_WC_MW_BIND_ERR);
	KUNIT_ASSERT_EQ(test, enable(test, &other, other.mr, ALL_RIGHTS), IB_WC_SUCCESS);
	KUNIT_EXPECT_FALSE(test, is_valid(test, &b, other.mr->iova, other.mr->lkey));
	KUNIT_EXPECT_EQ(test, invalidate(test, &b, other.mr->rkey), IB_WC_MW_BIND_ERR);
	/* Registering again fails, so the MR is still valid. */
	KUNIT_EXPECT_EQ(test, enable(test, &other, other.mr, ALL_RIGHTS), IB_WC_MW_BIND_ERR);

	KUNIT_EXPECT_EQ(test, invalidate(test, &b, f->mr->rkey), IB_WC_MW_BIND_ERR);
	KUNIT_EXPECT_EQ(test, invalidate(test, &b, own->local_dma_lkey), IB_WC_MW_BIND_ERR);
	KUNIT_EXPECT_TRUE(test, is_valid(test, &b, sge_of(test, b.source, 1).addr,
					 own->local_dma_lkey));
}

static void send_with_invalidate_tells_the_receiver_which_key_is_gone(struct kunit *test)
{
	struct setup b = make_setup(test, 1);
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *sender = make_qp(test, cq->ibcq, 3), *receiver = make_qp(test, cq->ibcq, 3);
	struct fixture *f = test->priv;
	struct ib_send_wr send;
	struct ib_wc wc;

	connect_qp(test, sender, receiver);
	connect_qp(test, receiver, sender);
	map(test, b.mr, b.memory, 8);
	KUNIT_ASSERT_EQ(test, enable(test, &b, b.mr, ALL_RIGHTS), IB_WC_SUCCESS);

	send = invalidate_wr(IB_WR_SEND_WITH_INV, b.mr->rkey);
	KUNIT_ASSERT_EQ(test, post_recv(test, receiver, 2, 0), 0);
	KUNIT_ASSERT_EQ(test, ib_post_send(sender->ibqp, &send, NULL), 0);
	wc = expect_wc(test, cq, 2, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wc.opcode, IB_WC_RECV);
	KUNIT_EXPECT_EQ(test, wc.wc_flags, IB_WC_WITH_INVALIDATE);
	KUNIT_EXPECT_EQ(test, wc.ex.invalidate_rkey, b.mr->rkey);
	KUNIT_EXPECT_EQ(test, expect_wc(test, cq, 1, IB_WC_SUCCESS).opcode, IB_WC_SEND);
	KUNIT_EXPECT_FALSE(test, is_valid(test, &b, b.mr->iova, b.mr->lkey));

	send = invalidate_wr(IB_WR_SEND_WITH_INV, f->mr->rkey);
	KUNIT_ASSERT_EQ(test, post_recv(test, receiver, 3, 0), 0);
	KUNIT_ASSERT_EQ(test, ib_post_send(sender->ibqp, &send, NULL), 0);
	expect_wc(test, cq, 3, IB_WC_MW_BIND_ERR);
	expect_wc(test, cq, 1, IB_WC_REM_ACCESS_ERR);
	KUNIT_EXPECT_TRUE(test, is_valid(test, &b, sge_of(test, b.source, 1).addr, f->mr->lkey));
}

#define WRITE_BYTES SZ_64K

struct writer {
	struct test_cq *cq;
	struct test_qp *qp;
	struct ib_sge sge;
	struct ib_rdma_wr write;
	bool refused;
	bool stalled;
};

static int keep_writing(void *data)
{
	struct writer *writer = data;
	struct ib_wc wc;

	for (; !kthread_should_stop(); cond_resched()) {
		while (!ib_post_send(writer->qp->ibqp, &writer->write.wr, NULL))
			;
		wait_for_sends(writer->qp);
		while (ib_poll_cq(writer->cq->ibcq, 1, &wc))
			if (wc.status)
				WRITE_ONCE(writer->refused, true);
	}
	return 0;
}

/* A copy takes less time than an invalidation, unless an interrupt holds it up. */
static void stall(void *data)
{
	ktime_t end = ktime_add_ms(ktime_get(), 20);
	struct writer *writer = data;

	WRITE_ONCE(writer->stalled, true);
	while (READ_ONCE(writer->stalled) && ktime_before(ktime_get(), end))
		cpu_relax();
}

/* Clears a byte in each page as soon as it may: a copy that went on would set one again. */
static void invalidate_and_reuse(struct kunit *test, struct setup *b, enum ib_wr_opcode opcode)
{
	struct ib_send_wr wr = invalidate_wr(opcode, b->mr->rkey);
	struct ib_wc wc;

	wr.send_flags = opcode == IB_WR_LOCAL_INV ? IB_SEND_SIGNALED : 0;
	if (opcode == IB_WR_SEND_WITH_INV)
		KUNIT_ASSERT_EQ(test, post_recv(test, b->qp, 1, 0), 0);
	KUNIT_ASSERT_EQ(test, ib_post_send(b->qp->ibqp, &wr, NULL), 0);
	wait_for_sends(b->qp);
	WAIT_UNTIL(test, ib_poll_cq(b->cq->ibcq, 1, &wc) == 1);
	for (int end = WRITE_BYTES; end; end -= PAGE_SIZE)
		WRITE_ONCE(b->memory[end - 1], 0);
	KUNIT_ASSERT_EQ(test, wc.status, IB_WC_SUCCESS);
}

static void no_byte_changes_once_an_invalidation_has_completed(struct kunit *test)
{
	struct writer *writer = allocate(test, sizeof(*writer));
	struct setup b = make_setup(test, WRITE_BYTES / PAGE_SIZE);

	writer->cq = make_cq(test, 15);
	writer->qp = make_qp(test, writer->cq->ibcq, 7);
	writer->sge = sge_of(test, b.source, WRITE_BYTES);
	run_on_cpu(test, 0);

	for (int round = 0; round < 60; round++) {
		struct task_struct *thread;

		reconnect_qp(test, b.qp, b.qp);
		map(test, b.mr, b.memory, WRITE_BYTES);
		KUNIT_ASSERT_EQ(test, enable(test, &b, b.mr, ALL_RIGHTS), IB_WC_SUCCESS);
		reconnect_qp(test, writer->qp, writer->qp);
		writer->write = write_wr(&writer->sge, b.mr->iova, b.mr->rkey);
		writer->refused = false;
		thread = spawn_thread(test, keep_writing, writer, 1);

		WAIT_UNTIL(test, READ_ONCE(b.memory[WRITE_BYTES - 1]));
		smp_call_function_single(1, stall, writer, false);
		WAIT_UNTIL(test, READ_ONCE(writer->stalled));
		invalidate_and_reuse(test, &b, round % 2 ? IB_WR_SEND_WITH_INV : IB_WR_LOCAL_INV);
		WRITE_ONCE(writer->stalled, false);
		WAIT_UNTIL(test, READ_ONCE(writer->refused));
		stop_thread(test, thread);
		for (int end = WRITE_BYTES; end; end -= PAGE_SIZE)
			KUNIT_ASSERT_EQ_MSG(test, b.memory[end - 1], 0, "round %d", round);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(rule17_registration_maps_scattered_pages_of_any_size_exactly),
	KUNIT_CASE(rule18_registration_takes_as_many_pages_as_advertised),
	KUNIT_CASE_PARAM(one_list_registers_uses_and_invalidates_a_key, connected_types),
	KUNIT_CASE_PARAM(rule17_key_is_good_only_from_registration_to_invalidation,
			 connected_types),
	KUNIT_CASE(invalidation_needs_only_the_index_of_a_key),
	KUNIT_CASE(rule17_valid_mr_keeps_its_pages_and_rights),
	KUNIT_CASE(rule17_qp_cannot_change_foreign_and_dma_mrs),
	KUNIT_CASE(send_with_invalidate_tells_the_receiver_which_key_is_gone),
	KUNIT_CASE_SLOW(no_byte_changes_once_an_invalidation_has_completed),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_registration",
	.suite_init = add_shared_device,
	.suite_exit = remove_shared_device,
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
