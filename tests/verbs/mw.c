// SPDX-License-Identifier: GPL-2.0
/* What an MW can be bound to, and what its key then reaches. */
#include "binding.h"

#define SIZE (16 * KIB)

/* The client uses the MWs that the owner binds to its MR. */
static struct endpoint *client, *owner;
static struct ibv_mr *base_mr;
static u8 *memory;

static void set_up(void)
{
	client = new_pair();
	owner = client->peer;
	base_mr = new_bindable(SIZE);
	memory = base_mr->addr;
}

static struct ibv_mw *next_mw(enum ibv_mw_type type)
{
	test_case("type %d", type);
	return new_mw(default_pd(), type);
}

TEST_CONNECTED(mw_opens_a_part_of_a_closed_mr)
{
	set_up();
	for_each_mw_type(type) {
		struct ibv_mw *mw = next_mw(type);
		u32 unbound = mw->rkey;

		memset(memory, 0, SIZE);
		expect_no_reach(client, memory + 4000, unbound);
		bind_mw(owner, mw, part_of(base_mr, 4000, 5000));
		expect_no_reach(client, memory + 4000, unbound);
		expect_no_reach(client, memory + 4000, base_mr->rkey);
		ASSERT(is_zero(memory, SIZE));

		expect_reach(client, memory + 4000, mw->rkey, memory + 4000, 5000);
		expect_reach(client, memory + 8999, mw->rkey, memory + 8999, 1);
		ASSERT(is_zero(memory, 4000));
		ASSERT(is_zero(memory + 9000, SIZE - 9000));
	}
}

static void expect_allowed(const struct operation *op, u64 *word, u32 key)
{
	struct ibv_send_wr *wr = new_wr(client, op->opcode, 1, 8);
	u64 *local = (u64 *)client->buf;

	*local = 100;
	*word = op->atomic ? 0 : 200;
	set_remote(wr, (uintptr_t)word, key);
	post_wr(client, wr);
	expect_ok(client->send_cq, 1);
	WAIT_UNTIL(__atomic_load_n(word, __ATOMIC_RELAXED) == (op->atomic ? 1 : *local));
	ASSERT_EQ(*local, op->atomic ? 0 : op->fetches ? 200 : 100);
}

TEST_CONNECTED(mw_has_its_own_rights_whatever_the_mr_has)
{
	static const int rights[] = {
		IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_REMOTE_READ, IBV_ACCESS_REMOTE_ATOMIC,
	};
	struct ibv_mr *open;

	set_up();
	open = new_mr(default_pd(), memory, SIZE, BINDABLE | REMOTE_ACCESS);
	for_each_mw_type(type) {
		for (size_t i = 0; i < ARRAY_SIZE(rights); i++) {
			struct ibv_mw_bind_info info = part_of(open, 64, 64);
			u32 key;

			info.mw_access_flags = rights[i];
			key = bind_mw(owner, next_mw(type), info);
			for_each_operation(op) {
				if (op->takes_receive)
					continue;
				test_case("type %d, rights %#x, %s", type, rights[i], op->name);
				if (op->remote_access == rights[i])
					expect_allowed(op, (u64 *)(memory + 72), key);
				else
					expect_denied(client, op->opcode, memory + 72, key);
			}
		}
	}
}

TEST(mw_for_reading_needs_no_writable_mr)
{
	struct ibv_mw_bind_info info;

	set_up();
	info = part_of(new_mr(default_pd(), memory, SIZE, IBV_ACCESS_MW_BIND), 0, SIZE);
	info.mw_access_flags = IBV_ACCESS_REMOTE_READ;
	for_each_mw_type(type)
		expect_allowed(operation_of(IBV_WR_RDMA_READ), (u64 *)memory,
			       bind_mw(owner, next_mw(type), info));
}

static struct ibv_mw_bind_info all_with(struct ibv_pd *pd, int mr_access, int mw_access)
{
	struct ibv_mw_bind_info info = part_of(new_mr(pd, memory, SIZE, mr_access), 0, SIZE);

	info.mw_access_flags = mw_access;
	if (mr_access & IBV_ACCESS_ZERO_BASED)
		info.addr = 0;
	return info;
}

/* Bind info for an MR with another key: a deregistered MR's, or one that is no MR's. */
static struct ibv_mw_bind_info all_by_key(u32 key)
{
	struct ibv_mr *mr = malloc(sizeof(*mr));

	*mr = *base_mr;
	mr->lkey = key;
	return part_of(mr, 0, SIZE);
}

static u32 stale_mr_key(void)
{
	struct ibv_mr *mr = new_mr(default_pd(), memory, SIZE, BINDABLE);
	u32 key = mr->lkey;

	ASSERT_EQ(ibv_dereg_mr(mr), 0);
	return key;
}

static void expect_unfit_mrs_refused(void)
{
	struct ibv_pd *pd = default_pd();
	u32 mw_key = bind_mw(owner, next_mw(IBV_MW_TYPE_1), part_of(base_mr, 0, SIZE));
	const struct {
		const char *name;
		struct ibv_mw_bind_info info;
	} cases[] = {
		{ "no right to bind", all_with(pd, FULL_ACCESS, IBV_ACCESS_REMOTE_READ) },
		{ "zero-based", all_with(pd, BINDABLE | IBV_ACCESS_ZERO_BASED, REMOTE_ACCESS) },
		{ "writes to const", all_with(pd, IBV_ACCESS_MW_BIND, IBV_ACCESS_REMOTE_WRITE) },
		{ "atomics on const", all_with(pd, IBV_ACCESS_MW_BIND, IBV_ACCESS_REMOTE_ATOMIC) },
		{ "another PD", all_with(new_pd(), BINDABLE, REMOTE_ACCESS) },
		{ "starts later", part_of(base_mr, -1, 8) },
		{ "ends earlier", part_of(base_mr, 1, SIZE) },
		{ "length wraps", part_of(base_mr, 8, SIZE_MAX) },
		{ "length over 32 bits", part_of(base_mr, 0, (1ull << 32) + 8) },
		{ "deregistered", all_by_key(stale_mr_key()) },
		{ "wrong key byte", all_by_key(base_mr->lkey ^ 1) },
		{ "an MW", all_by_key(mw_key) },
	};

	for_each_mw_type(type) {
		struct ibv_mw *mw = next_mw(type);

		for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
			test_case("type %d, MR: %s", type, cases[i].name);
			expect_key_error(owner, new_bind(1, mw, cases[i].info));
		}
		expect_no_reach(client, memory, ibv_inc_rkey(mw->rkey));
		bind_mw(owner, mw, part_of(base_mr, 0, SIZE));
		expect_reach(client, memory, mw->rkey, memory, SIZE);
	}
	/* No refusal has left a reference to an MR. */
	for (size_t i = 0; i < 5; i++)
		ASSERT_EQ(ibv_dereg_mr(cases[i].info.mr), 0);
}

TEST_CONNECTED(mw_is_not_bound_to_an_unfit_mr)
{
	set_up();
	expect_unfit_mrs_refused();
}

TEST_CONNECTED(mw_must_exist_and_be_in_the_pd_of_the_qp)
{
	struct ibv_pd *foreign = new_pd();

	set_up();
	for_each_mw_type(type) {
		struct ibv_mw *mw = new_mw(foreign, type), impostor = *mw;
		struct ibv_mw_bind_info whole = part_of(base_mr, 0, SIZE);

		test_case("type %d", type);
		expect_key_error(owner, new_bind(1, mw, whole));
		expect_key_error(owner, new_bind(2, mw, all_with(foreign, BINDABLE, 0)));

		impostor.rkey = owner->mr->rkey;
		expect_key_error(owner, new_bind(3, &impostor, whole));
		expect_reach(client, owner->buf, owner->mr->rkey, owner->buf, 8);

		mw = next_mw(type);
		impostor = *mw;
		ASSERT_EQ(ibv_dealloc_mw(mw), 0);
		expect_key_error(owner, new_bind(4, &impostor, whole));
	}
}

TEST(mw_takes_only_the_low_byte_of_its_new_key)
{
	set_up();
	for_each_mw_type(type) {
		struct ibv_mw *mw = next_mw(type);
		struct ibv_send_wr *wr = new_bind(1, mw, part_of(base_mr, 0, SIZE));
		u8 byte = mw->rkey + 77;

		wr->bind_mw.rkey = (BAD_KEY & ~0xff) | byte;
		post_wr(owner, wr);
		expect_ok(owner->send_cq, 1);
		expect_no_reach(client, memory, wr->bind_mw.rkey);
		expect_reach(client, memory, (mw->rkey & ~0xff) | byte, memory, 8);
	}
}

TEST_CONNECTED(mw_key_is_no_local_key)
{
	set_up();
	for_each_mw_type(type) {
		u32 key = bind_mw(owner, next_mw(type), part_of(base_mr, 0, SIZE));
		struct ibv_send_wr *wr = new_wr(owner, IBV_WR_RDMA_WRITE, 1, 8);
		struct ibv_sge sge = { (uintptr_t)memory, 8, key };

		*wr->sg_list = sge;
		post_wr(owner, wr);
		expect_wc(owner->send_cq, 1, IBV_WC_LOC_PROT_ERR);
		connect_pair(client, owner);

		fill(client->buf, 8, 1);
		post_recv_list(owner, 2, &sge, 1);
		post(client, IBV_WR_SEND, 3, 8);
		expect_wc(owner->recv_cq, 2, IBV_WC_LOC_PROT_ERR);
		ASSERT(is_zero(memory, 8));
		await_wc(client->send_cq);
		connect_pair(client, owner);
	}
}

TEST_CONNECTED(mw_of_type_1_moves_with_each_bind)
{
	struct ibv_mr *second = new_bindable(SIZE);
	struct ibv_mw *mw = next_mw(IBV_MW_TYPE_1);
	u32 old;

	set_up();
	old = bind_mw(owner, mw, part_of(base_mr, 0, SIZE));
	bind_mw(owner, mw, part_of(second, 0, SIZE));
	expect_no_reach(client, memory, old);
	expect_no_reach(client, memory, mw->rkey);
	expect_no_reach(client, second->addr, old);
	expect_reach(client, second->addr, mw->rkey, second->addr, SIZE);

	/* A bind that fails leaves the last one in force. */
	expect_key_error(owner, new_bind(1, mw, part_of(base_mr, 1, SIZE)));
	expect_reach(client, second->addr, mw->rkey, second->addr, SIZE);

	old = mw->rkey;
	bind_mw(owner, mw, part_of(second, 0, 0));
	expect_no_reach(client, second->addr, old);
	expect_no_reach(client, second->addr, mw->rkey);
	ASSERT(is_zero(memory, SIZE));

	/* Further than the key's low byte goes. */
	for (int i = 0; i < 300; i++)
		bind_mw(owner, mw, part_of(base_mr, i, 8));
	expect_reach(client, memory + 299, mw->rkey, memory + 299, 8);
}

TEST_CONNECTED(mw_of_type_1_serves_its_pd_and_of_type_2_its_qp)
{
	struct endpoint *neighbour = new_pair(), *stranger = new_pair(.pd = new_pd());

	set_up();
	for_each_mw_type(type) {
		u32 key = bind_mw(owner, next_mw(type), part_of(base_mr, 0, SIZE));

		expect_no_reach(stranger, memory, key);
		if (type == IBV_MW_TYPE_1)
			expect_reach(neighbour, memory, key, memory, 8);
		else
			expect_no_reach(neighbour, memory, key);
		expect_reach(client, memory, key, memory, 8);
	}
}

TEST_CONNECTED(mw_of_type_2_is_bound_once_and_is_not_empty)
{
	struct ibv_mw *mw = next_mw(IBV_MW_TYPE_2);

	set_up();
	expect_key_error(owner, new_bind(1, mw, part_of(base_mr, 0, 0)));
	bind_mw(owner, mw, part_of(base_mr, 0, 8));
	expect_key_error(owner, new_bind(2, mw, part_of(base_mr, 8, 8)));
	expect_key_error(owner, new_bind(3, mw, part_of(base_mr, 0, 0)));
	expect_reach(client, memory, mw->rkey, memory, 8);

	/* Once it is free, any QP may have it. */
	invalidate(owner, mw->rkey);
	bind_mw(client, mw, part_of(base_mr, 8, 8));
	expect_no_reach(client, memory + 8, mw->rkey);
	expect_reach(owner, memory + 8, mw->rkey, memory + 8, 8);
}

TEST_CONNECTED(mw_may_be_zero_based_only_if_of_type_2)
{
	struct ibv_mw *mw = next_mw(IBV_MW_TYPE_2);
	struct ibv_mw_bind_info info;

	set_up();
	info = part_of(base_mr, 4001, 5000);
	info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	expect_key_error(owner, new_bind(1, new_mw(default_pd(), IBV_MW_TYPE_1), info));

	bind_mw(owner, mw, info);
	expect_reach(client, 0, mw->rkey, memory + 4001, 5000);
	expect_reach(client, 4992, mw->rkey, memory + 8993, 8);
	expect_no_reach(client, 4993, mw->rkey);
	expect_no_reach(client, -1, mw->rkey);
	expect_no_reach(client, memory + 4001, mw->rkey);
	ASSERT(is_zero(memory, 4001));
	ASSERT(is_zero(memory + 9001, SIZE - 9001));

	/* The next bind is not zero-based. */
	invalidate(owner, mw->rkey);
	bind_mw(owner, mw, part_of(base_mr, 100, 8));
	expect_reach(client, memory + 100, mw->rkey, memory + 100, 8);
}

TEST(mw_that_is_zero_based_refuses_an_atomic_misaligned_in_memory)
{
	struct ibv_mw_bind_info info;

	set_up();
	info = part_of(base_mr, 4092, 64);
	info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	expect_denied(client, IBV_WR_ATOMIC_FETCH_AND_ADD, 0,
		      bind_mw(owner, next_mw(IBV_MW_TYPE_2), info));
	ASSERT(is_zero(memory, SIZE));
}

TEST(mw_uses_the_addresses_of_its_mr)
{
	const u64 iova = 0xabc000000000 + 100;
	struct ibv_mw_bind_info info = { NULL, iova + 4000, 200, REMOTE_ACCESS };

	set_up();
	info.mr = ibv_reg_mr_iova(default_pd(), memory + 100, 8000, iova, BINDABLE);
	ASSERT(info.mr);
	for_each_mw_type(type) {
		struct ibv_mw *mw = next_mw(type);

		expect_key_error(owner, new_bind(1, mw, part_of(info.mr, 4000, 200)));
		expect_reach(client, iova + 4000, bind_mw(owner, mw, info), memory + 4100, 200);
	}
}

static struct ibv_send_wr *new_write(struct endpoint *ep, u64 id, size_t offset, u32 key)
{
	struct ibv_send_wr *wr = new_wr(ep, IBV_WR_RDMA_WRITE, id, 8);

	set_remote(wr, (uintptr_t)memory + offset, key);
	return wr;
}

TEST_CONNECTED(mw_serves_the_requests_between_its_binds_in_one_list)
{
	struct endpoint *ep = new_loop();

	set_up();
	for_each_mw_type(type) {
		struct ibv_mw *mw = next_mw(type), rebound = *mw;
		u32 first = ibv_inc_rkey(mw->rkey), second = ibv_inc_rkey(first);
		struct ibv_send_wr *list[] = {
			new_bind(0, mw, part_of(base_mr, 0, 8)), new_write(ep, 1, 0, first),
			type == IBV_MW_TYPE_2 ? new_invalidation(2, first) :
						new_write(ep, 2, 0, first),
			new_bind(3, &rebound, part_of(base_mr, 8, 8)), new_write(ep, 4, 8, second),
		};

		rebound.rkey = first;
		list[3]->bind_mw.rkey = second;
		for (size_t i = 1; i < ARRAY_SIZE(list); i++)
			list[i - 1]->next = list[i];
		list[0]->send_flags = 0;
		fill(ep->buf, 8, type);
		post_wr(ep, list[0]);

		for (size_t id = 1; id < ARRAY_SIZE(list); id++)
			expect_ok(ep->send_cq, id);
		ASSERT_MEM_EQ(memory, ep->buf, 8);
		ASSERT_MEM_EQ(memory + 8, ep->buf, 8);
	}
}

TEST(mw_is_bound_only_when_earlier_requests_have_completed)
{
	struct ibv_mw *mw = next_mw(IBV_MW_TYPE_1);
	struct endpoint *neighbour = new_pair();
	u32 key = ibv_inc_rkey(mw->rkey);

	set_up();
	/* The send waits for a receive. Flushed behind it, the bind never runs. */
	post(owner, IBV_WR_SEND, 1, 8);
	post_wr(owner, new_bind(2, mw, part_of(base_mr, 0, SIZE)));
	move_to(owner, IBV_QPS_ERR);
	expect_flushed(owner->send_cq, 1);
	expect_flushed(owner->send_cq, 2);
	expect_no_reach(neighbour, memory, key);

	/* This write has been carried out, but its sender does not know that yet. */
	owner->attr.timeout = TIMEOUT_NEVER;
	connect_pair(client, owner);
	set("lose_acks", 1);
	post(owner, IBV_WR_RDMA_WRITE, 3, 8);
	post_wr(owner, new_bind(4, mw, part_of(base_mr, 0, SIZE)));
	WAIT_UNTIL(!setting("lose_acks"));
	expect_no_reach(neighbour, memory, key);
	expect_empty(owner->send_cq);

	connect_pair(client, owner);
	post(owner, IBV_WR_SEND, 5, 8);
	post_wr(owner, new_bind(6, mw, part_of(base_mr, 0, SIZE)));
	post_recv(client, 7, 8);
	expect_ok(owner->send_cq, 5);
	expect_ok(owner->send_cq, 6);
	expect_reach(neighbour, memory, key, memory, 8);
}

TEST_NEEDS_LIBRARY(rule26_an_mw_of_type_1_is_unbound_with_no_mr);
TEST_CONNECTED(rule26_an_mw_of_type_1_is_unbound_with_no_mr)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_mw *mw = new_mw(default_pd(), IBV_MW_TYPE_1);
	struct ibv_mr *mr = new_bindable(KIB);
	u32 key = bind_mw(b, mw, part_of(mr, 0, KIB));

	expect_no_reach(a, mr->addr, bind_mw(b, mw, (struct ibv_mw_bind_info){}));
	expect_no_reach(a, mr->addr, key);
	ASSERT_EQ(ibv_dereg_mr(mr), 0);
}
