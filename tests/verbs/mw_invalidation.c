// SPDX-License-Identifier: GPL-2.0
/* The ways in which an MW's key becomes invalid, and what is true from then on. */
#include <sys/wait.h>

#include "binding.h"
#include "machine.h"

#define SIZE (4 * BURST)

static struct endpoint *client, *owner;
static struct ibv_mr *base_mr;
static u8 *memory;

static void set_up(void)
{
	client = new_pair(.size = SIZE, .extended = true);
	owner = client->peer;
	base_mr = new_bindable(SIZE);
	memory = base_mr->addr;
}

static struct ibv_mw *bound_mw(enum ibv_mw_type type)
{
	struct ibv_mw *mw = new_mw(default_pd(), type);

	bind_mw(owner, mw, part_of(base_mr, 0, SIZE));
	return mw;
}

TEST_CONNECTED(invalidation_kills_a_key_and_may_be_repeated)
{
	struct ibv_mw *mw, *other;
	u32 old;

	set_up();
	mw = bound_mw(IBV_MW_TYPE_2);
	other = bound_mw(IBV_MW_TYPE_2);
	old = mw->rkey;
	invalidate(owner, old);
	invalidate(owner, old);
	expect_key_error(owner, new_invalidation(1, old ^ 0x80));
	expect_no_reach(client, memory, old);
	expect_reach(client, memory, other->rkey, memory, 8);

	/* The old key does not work again, and cannot invalidate the new one. */
	bind_mw(owner, mw, part_of(base_mr, 0, SIZE));
	expect_no_reach(client, memory, old);
	expect_key_error(owner, new_invalidation(1, old));
	expect_reach(client, memory, mw->rkey, memory, 8);
}

static struct ibv_send_wr *new_send_with_invalidate(u32 key, u32 length)
{
	struct ibv_send_wr *wr = new_wr(client, IBV_WR_SEND_WITH_INV, 1, length);

	wr->invalidate_rkey = key;
	return wr;
}

static void expect_invalidating_receive(u32 key, u32 length)
{
	struct ibv_wc wc = expect_ok(owner->recv_cq, 2);

	ASSERT_EQ(wc.opcode, IBV_WC_RECV);
	ASSERT_EQ(wc.wc_flags, IBV_WC_WITH_INV);
	ASSERT_EQ(wc.invalidated_rkey, key);
	ASSERT_EQ(wc.byte_len, length);
	ASSERT_MEM_EQ(owner->buf, client->buf, length);
}

TEST_CONNECTED(invalidation_is_only_for_a_type_2_mw_of_the_same_qp)
{
	struct endpoint *neighbour = new_pair();
	u32 keys[3];

	set_up();
	keys[0] = new_mr(default_pd(), memory, SIZE, FULL_ACCESS)->rkey;
	keys[1] = bound_mw(IBV_MW_TYPE_1)->rkey;
	keys[2] = bind_mw(neighbour->peer, new_mw(default_pd(), IBV_MW_TYPE_2),
			  part_of(base_mr, 0, SIZE));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		test_case("key %zu", i);
		expect_key_error(owner, new_invalidation(1, keys[i]));
		if (tested_type() == IBV_QPT_RC) {
			post_recv(owner, 2, 8);
			post_wr(client, new_send_with_invalidate(keys[i], 8));
			expect_wc(client->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
			expect_wc(owner->recv_cq, 2, IBV_WC_MW_BIND_ERR);
			connect_pair(client, owner);
		}
		expect_reach(neighbour, memory, keys[i], memory, 8);
	}
	expect_key_error(owner, new_invalidation(1, BAD_KEY));
}

TEST(invalidation_by_a_send_is_reported_with_its_receive)
{
	static const u32 lengths[] = { 0, 100, 2 * BURST + 1 };

	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		u32 key = bound_mw(IBV_MW_TYPE_2)->rkey;

		test_case("%u bytes", lengths[i]);
		for (int repeat = 0; repeat < 2; repeat++) {
			fill(client->buf, lengths[i], repeat);
			post_recv(owner, 2, SIZE);
			post_wr(client, new_send_with_invalidate(key, lengths[i]));
			expect_invalidating_receive(key, lengths[i]);
			ASSERT_EQ(expect_ok(client->send_cq, 1).opcode, IBV_WC_SEND);
		}
		post_recv(owner, 3, 0);
		post(client, IBV_WR_SEND, 4, 0);
		ASSERT_EQ(expect_ok(owner->recv_cq, 3).wc_flags, 0);
		expect_ok(client->send_cq, 4);
		expect_no_reach(client, memory, key);
	}
	ASSERT_EQ(ibv_dereg_mr(base_mr), 0);
}

TEST(invalidation_by_a_send_needs_the_send_to_be_received)
{
	u32 key;

	set_up();
	key = bound_mw(IBV_MW_TYPE_2)->rkey;
	client->attr.rnr_retry = 0;
	connect_pair(client, owner);
	post_wr(client, new_send_with_invalidate(key, 8));
	expect_wc(client->send_cq, 1, IBV_WC_RNR_RETRY_EXC_ERR);
	connect_pair(client, owner);

	post_recv(owner, 2, BURST + 8);
	post_wr(client, new_send_with_invalidate(key, 2 * BURST));
	expect_wc(owner->recv_cq, 2, IBV_WC_LOC_LEN_ERR);
	expect_wc(client->send_cq, 1, IBV_WC_REM_INV_REQ_ERR);
	connect_pair(client, owner);
	expect_reach(client, memory, key, memory, 8);
}

TEST(invalidation_by_a_send_is_not_repeated_with_the_send)
{
	u64 retries = counter("retries");
	struct ibv_mw *mw;

	set_up();
	mw = bound_mw(IBV_MW_TYPE_2);
	client->attr.timeout = TIMEOUT_4_MS + 5;
	connect_pair(client, owner);
	set("lose_acks", 1);
	post_recv(owner, 2, 8);
	post_wr(client, new_send_with_invalidate(mw->rkey, 8));
	expect_invalidating_receive(mw->rkey, 8);

	/* The retransmitted send names a key that is gone, and must not fail for that. */
	bind_mw(owner, mw, part_of(base_mr, 0, SIZE));
	expect_ok(client->send_cq, 1);
	ASSERT_GT(counter("retries"), retries);
	expect_reach(client, memory, mw->rkey, memory, 8);
}

static struct ibv_qp_ex *start_request(struct endpoint *ep, u64 id)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	ibv_wr_start(qp);
	qp->wr_id = id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

TEST(invalidation_and_bind_can_be_posted_by_the_wr_calls)
{
	struct ibv_mw *mw = new_mw(default_pd(), IBV_MW_TYPE_2);
	struct ibv_mw_bind_info info;
	struct ibv_qp_ex *qp;

	set_up();
	info = part_of(base_mr, 8, 8);
	for (int local = 0; local < 2; local++) {
		qp = start_request(owner, 1);
		ibv_wr_bind_mw(qp, mw, ibv_inc_rkey(mw->rkey), &info);
		ASSERT_EQ(ibv_wr_complete(qp), 0);
		expect_ok(owner->send_cq, 1);
		mw->rkey = ibv_inc_rkey(mw->rkey);
		expect_reach(client, memory + 8, mw->rkey, memory + 8, 8);

		qp = start_request(local ? owner : client, 3);
		if (local) {
			ibv_wr_local_inv(qp, mw->rkey);
		} else {
			post_recv(owner, 2, 8);
			ibv_wr_send_inv(qp, mw->rkey);
			ibv_wr_set_sge(qp, client->mr->lkey, (uintptr_t)client->buf, 8);
		}
		ASSERT_EQ(ibv_wr_complete(qp), 0);
		expect_ok(qp->qp_base.send_cq, 3);
		if (!local)
			expect_invalidating_receive(mw->rkey, 8);
		expect_no_reach(client, memory + 8, mw->rkey);
	}
}

TEST(mw_holds_its_mr_until_it_lets_go_in_any_way)
{
	struct ibv_mr *elsewhere = new_bindable(8);
	struct ibv_mw *mws[5];

	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(mws); i++)
		mws[i] = bound_mw(i % 2 ? IBV_MW_TYPE_2 : IBV_MW_TYPE_1);
	/* Bound twice, it still counts once. */
	bind_mw(owner, mws[0], part_of(base_mr, 0, SIZE));

	for (size_t i = 0; i < ARRAY_SIZE(mws); i++) {
		u32 key = mws[i]->rkey;

		test_case("MW %zu", i);
		ASSERT_EQ(ibv_dereg_mr(base_mr), EBUSY);
		expect_reach(client, memory, key, memory, 8);
		if (i < 2)
			revoke_mw(owner, mws[i], base_mr);
		else if (i < 4)
			ASSERT_EQ(ibv_dealloc_mw(mws[i]), 0);
		else
			bind_mw(owner, mws[i], part_of(elsewhere, 0, 8));
		expect_no_reach(client, memory, key);
	}
	ASSERT_EQ(ibv_dereg_mr(base_mr), 0);
	ASSERT_EQ(ibv_dereg_mr(elsewhere), EBUSY);
}

TEST_CONNECTED(mw_outlives_the_qp_that_bound_it)
{
	struct ibv_mw *first, *second;

	set_up();
	first = bound_mw(IBV_MW_TYPE_1);
	second = bound_mw(IBV_MW_TYPE_2);
	ASSERT_EQ(ibv_destroy_qp(owner->qp), 0);

	/* The new QP is likely to be where the old one was in the kernel's memory. */
	owner = new_endpoint();
	connect_pair(client, owner);
	expect_reach(client, memory, first->rkey, memory, 8);
	expect_no_reach(client, memory, second->rkey);

	ASSERT_EQ(ibv_dealloc_mw(first), 0);
	ASSERT_EQ(ibv_dealloc_mw(second), 0);
	ASSERT_EQ(ibv_dereg_mr(base_mr), 0);
}

static int64_t pinned_pages(void)
{
	refresh_statistics();
	return number_in("/proc/vmstat", "nr_foll_pin_acquired") -
	       number_in("/proc/vmstat", "nr_foll_pin_released");
}

/* The kernel destroys a process's objects by age, so there are MWs of both ages. */
static void exit_with_mws_bound(int64_t pinned_before)
{
	for_each_mw_type(type) {
		struct ibv_mw *older = new_mw(default_pd(), type);

		set_up();
		bind_mw(owner, older, part_of(base_mr, 0, SIZE));
		bound_mw(type);
	}
	ASSERT_GT(pinned_pages(), pinned_before);
	_exit(EXIT_SUCCESS);
}

TEST(mw_does_not_keep_the_memory_of_a_process_that_has_ended)
{
	int64_t before = pinned_pages();
	pid_t pid = fork();
	int status;

	ASSERT_GE(pid, 0);
	if (!pid)
		exit_with_mws_bound(before);
	ASSERT_EQ(waitpid(pid, &status, 0), pid);
	ASSERT_EQ(status, 0);
	WAIT_UNTIL(pinned_pages() <= before);
}

/* A thread that keeps writing to the whole MW, through each of its QPs in turn. */
static struct {
	struct endpoint *writers[2];
	u32 key;
	atomic_uint writes;
	atomic_bool stop;
} traffic;

static void *keep_writing(void *unused)
{
	struct ibv_send_wr *wr = new_wr(traffic.writers[0], IBV_WR_RDMA_WRITE, 1, SIZE);

	set_remote(wr, (uintptr_t)memory, traffic.key);
	while (!traffic.stop) {
		struct endpoint *ep = traffic.writers[traffic.writes % 2];

		post_wr(ep, wr);
		await_wc(ep->send_cq);
		traffic.writes++;
	}
	return unused;
}

enum ending { INVALIDATE, UNBIND, REBIND, DEALLOCATE, ENDINGS };

static void end_mw(struct ibv_mw *mw, enum ending ending)
{
	if (ending == REBIND)
		bind_mw(owner, mw, part_of(base_mr, 0, SIZE));
	else if (ending == DEALLOCATE)
		ASSERT_EQ(ibv_dealloc_mw(mw), 0);
	else
		revoke_mw(owner, mw, base_mr);
}

/* One byte a page, since a late write could finish while all bytes were being cleared. */
static void clear_samples(void)
{
	for (size_t i = 4 * KIB; i <= SIZE; i += 4 * KIB)
		__atomic_store_n(&memory[i - 1], 0, __ATOMIC_RELAXED);
}

static void expect_samples_clear(void)
{
	for (size_t i = 4 * KIB; i <= SIZE; i += 4 * KIB)
		ASSERT_EQ(memory[i - 1], 0);
}

static void end_under_traffic(enum ending ending, struct endpoint *others[2])
{
	struct ibv_mw *mw = bound_mw(ending == INVALIDATE ? IBV_MW_TYPE_2 : IBV_MW_TYPE_1);
	pthread_t thread;
	u32 writes;

	for (int i = 0; i < 2; i++)
		traffic.writers[i] = ending == INVALIDATE ? client : others[i];
	traffic.key = mw->rkey;
	traffic.writes = 0;
	traffic.stop = false;
	thread = start_thread(keep_writing, NULL);
	WAIT_UNTIL(traffic.writes >= 2);
	ASSERT_NE(memory[SIZE - 1], 0);

	/* Wait until a write is under way. */
	__atomic_store_n(memory, 0, __ATOMIC_RELAXED);
	WAIT_UNTIL(__atomic_load_n(memory, __ATOMIC_RELAXED));
	end_mw(mw, ending);
	clear_samples();

	writes = traffic.writes;
	WAIT_UNTIL(traffic.writes >= writes + 3);
	traffic.stop = true;
	join_thread(thread);
	expect_samples_clear();
	for (int i = 0; i < 2; i++)
		connect_pair(traffic.writers[i], traffic.writers[i]->peer);
}

TEST_CONNECTED(mw_that_is_revoked_under_traffic_is_touched_no_more)
{
	struct endpoint *others[] = { new_pair(.size = SIZE), new_pair(.size = SIZE) };

	set_up();
	fill(client->buf, SIZE, 1);
	fill(others[0]->buf, SIZE, 1);
	for (int round = 0; round < 4 * ENDINGS; round++) {
		test_case("ending %d", round % ENDINGS);
		end_under_traffic(round % ENDINGS, others);
	}
}
