// SPDX-License-Identifier: GPL-2.0
/* MRs, QPs and whole processes that come and go, also under traffic. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "observe.h"

TEST(an_mr_may_start_anywhere_and_have_its_own_address)
{
	const u64 iova = 0xabc000000000 + 4000;
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_mr *mr = ibv_reg_mr_iova(default_pd(), b->buf + 4000, 5000, iova, FULL_ACCESS);
	struct ibv_send_wr *wr = new_wr(a, IBV_WR_RDMA_WRITE, 1, 4990);

	ASSERT(mr);
	fill(a->buf, 4990, 1);
	set_remote(wr, iova + 10, mr->rkey);
	post_wr(a, wr);
	expect_ok(a->send_cq, 1);
	ASSERT(is_zero(b->buf, 4010));
	ASSERT_MEM_EQ(b->buf + 4010, a->buf, b->size - 4010);

	set_remote(wr, (uintptr_t)b->buf + 4010, mr->rkey);
	post_wr(a, wr);
	expect_wc(a->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
}

TEST(an_mr_keeps_its_pages_when_they_are_unmapped)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	u8 *expected = new_buffer(b->size);

	fill(b->buf, b->size, 1);
	fill(expected, b->size, 1);
	ASSERT_EQ(munmap(b->buf, b->size), 0);
	post(a, IBV_WR_RDMA_READ, 1, a->size);

	expect_ok(a->send_cq, 1);
	ASSERT_MEM_EQ(a->buf, expected, a->size);
}

static int try_register(void *addr, size_t size, unsigned int access)
{
	return ibv_reg_mr(default_pd(), addr, size, access) ? 0 : errno;
}

TEST(registration_checks_the_memory_and_the_flags)
{
	const size_t page = getpagesize();
	u8 *buf = new_buffer(3 * page);

	ASSERT_EQ(try_register(buf, page, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	ASSERT_EQ(try_register(buf, page, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	ASSERT_EQ(try_register(buf, page, 1 << 19), EINVAL);
	ASSERT_EQ(try_register(buf, SIZE_MAX, 0), EINVAL);

	ASSERT_EQ(mprotect(buf, page, PROT_READ), 0);
	ASSERT_EQ(try_register(buf, page, IBV_ACCESS_LOCAL_WRITE), EFAULT);
	ASSERT_EQ(try_register(buf, page, IBV_ACCESS_REMOTE_READ), 0);

	ASSERT_EQ(munmap(buf + 2 * page, page), 0);
	ASSERT_EQ(try_register(buf + page, page + 1, 0), EFAULT);
}

TEST(an_object_in_use_cannot_be_destroyed)
{
	struct ibv_pd *pd = new_pd();
	struct endpoint *ep = new_loop(.pd = pd);

	ASSERT_EQ(ibv_destroy_cq(ep->send_cq), EBUSY);
	ASSERT_EQ(ibv_dealloc_pd(pd), EBUSY);
	expect_working(ep);

	ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
	ASSERT_EQ(ibv_destroy_cq(ep->send_cq), 0);
	ASSERT_EQ(ibv_dealloc_pd(pd), EBUSY);
	ASSERT_EQ(ibv_dereg_mr(ep->mr), 0);
	ASSERT_EQ(ibv_dealloc_pd(pd), 0);
}

/* A thread that repeats one request until it fails. */
struct flood {
	struct endpoint *ep;
	struct ibv_send_wr *wr;
	atomic_int completed;
	enum ibv_wc_status status;
	pthread_t thread;
};

static void *run_flood(void *arg)
{
	struct flood *flood = arg;

	do {
		post_wr(flood->ep, flood->wr);
		flood->status = await_wc(flood->ep->send_cq).status;
		flood->completed++;
	} while (flood->status == IBV_WC_SUCCESS);
	return NULL;
}

static void start_flood(struct flood *flood, struct endpoint *ep, struct ibv_send_wr *wr)
{
	*flood = (struct flood){ .ep = ep, .wr = wr };
	flood->thread = start_thread(run_flood, flood);
	WAIT_UNTIL(flood->completed >= 2);
}

static enum ibv_wc_status end_of(struct flood *flood)
{
	join_thread(flood->thread);
	return flood->status;
}

TEST(an_mr_deregistered_under_traffic_is_touched_no_more)
{
	struct endpoint *a = new_pair(.size = 4 * BURST), *b = a->peer;

	for (int i = 0; i < 16; i++) {
		bool reading = i & 1, remote = i & 2, is_target = reading != remote;
		struct endpoint *owner = remote ? b : a;
		struct ibv_mr *mr = new_mr(default_pd(), owner->buf, owner->size, FULL_ACCESS);
		struct ibv_send_wr *wr;
		struct flood flood;

		test_case("%s MR of a %s", remote ? "remote" : "local",
			  reading ? "read" : "write");
		connect_pair(a, b);
		memset(reading ? b->buf : a->buf, 0x5a, a->size);
		wr = new_wr(a, reading ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 1, a->size);
		*(remote ? &wr->wr.rdma.rkey : &wr->sg_list->lkey) = mr->lkey;
		start_flood(&flood, a, wr);
		ASSERT_EQ(ibv_dereg_mr(mr), 0);
		memset(owner->buf, 0, owner->size);

		ASSERT_EQ(end_of(&flood), remote ? IBV_WC_REM_ACCESS_ERR : IBV_WC_LOC_PROT_ERR);
		if (is_target)
			ASSERT(is_zero(owner->buf, owner->size));
		else
			ASSERT(!memchr(owner->peer->buf, 0, owner->size));
	}
}

TEST(a_waiting_request_does_not_hold_its_mr)
{
	struct endpoint *a = new_pair(), *b = a->peer;

	fill(a->buf, 8, 1);
	post(a, IBV_WR_SEND, 1, 8);
	ASSERT_EQ(ibv_dereg_mr(a->mr), 0);
	post_recv(b, 2, 8);

	expect_wc(a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	ASSERT(is_zero(b->buf, 8));
	/* The responder is not to blame. */
	ASSERT_EQ(state_of(b), IBV_QPS_RTS);
	expect_empty(b->recv_cq);
}

TEST(a_responder_destroyed_under_traffic_writes_no_more)
{
	struct endpoint *a = new_endpoint(.size = 4 * BURST);

	a->attr.timeout = TIMEOUT_4_MS;
	fill(a->buf, a->size, 1);
	for (int i = 0; i < 4; i++) {
		struct endpoint *b = new_endpoint(.size = a->size);
		struct flood flood;

		connect_pair(a, b);
		start_flood(&flood, a, new_wr(a, IBV_WR_RDMA_WRITE, 1, a->size));
		ASSERT_EQ(ibv_destroy_qp(b->qp), 0);
		memset(b->buf, 0, b->size);

		ASSERT_EQ(end_of(&flood), IBV_WC_RETRY_EXC_ERR);
		ASSERT(is_zero(b->buf, b->size));
	}
}

TEST(a_requester_can_be_destroyed_with_work_in_progress)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
	};
	struct endpoint *b = new_endpoint(.size = DOORBELL_BUDGET), *witness = new_endpoint();

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct endpoint *a = new_endpoint(.size = b->size);
		struct ibv_send_wr *list = NULL;

		test_case("%s", operation_of(opcodes[i])->name);
		connect_pair(a, b);
		for (int j = 0; j < 16; j++) {
			struct ibv_send_wr *wr = new_wr(a, opcodes[i], j, a->size);

			wr->next = list;
			list = wr;
		}
		post_wr(a, list);
		ASSERT_EQ(ibv_destroy_qp(a->qp), 0);
		ASSERT_EQ(ibv_destroy_cq(a->send_cq), 0);
		ASSERT_EQ(ibv_dereg_mr(a->mr), 0);

		connect_pair(witness, b);
		expect_working(witness);
	}
}

/* What two processes exchange in order to connect. */
struct connection_info {
	u32 qp_num, psn, rkey;
	u8 *buf;
};

static void synchronize(int link)
{
	char token = 0;

	ASSERT_EQ(write(link, &token, 1), 1);
	ASSERT_EQ(read(link, &token, 1), 1);
}

/* The result's ->peer stands for the other process's buffer, and has no QP. */
static struct endpoint *connect_across(int link)
{
	struct endpoint *ep = new_endpoint(.size = 4 * BURST);
	struct connection_info mine = { ep->qp->qp_num, ep->attr.sq_psn, ep->mr->rkey, ep->buf };
	struct connection_info theirs;
	static struct ibv_mr remote_mr;
	static struct endpoint remote = { .mr = &remote_mr };

	ASSERT_EQ(write(link, &mine, sizeof(mine)), sizeof(mine));
	ASSERT_EQ(read(link, &theirs, sizeof(theirs)), sizeof(theirs));
	remote_mr.rkey = theirs.rkey;
	remote.buf = theirs.buf;
	ep->peer = &remote;
	ep->attr.dest_qp_num = theirs.qp_num;
	ep->attr.rq_psn = theirs.psn;
	ep->attr.timeout = TIMEOUT_4_MS;
	restart_in(ep, IBV_QPS_RTS);
	synchronize(link);
	return ep;
}

/* Call this first, so that each process opens the device for itself. */
static struct endpoint *connect_to_process(void (*body)(struct endpoint *), pid_t *pid)
{
	int links[2];

	ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, links), 0);
	*pid = fork();
	ASSERT_GE(*pid, 0);
	close(links[!*pid]);
	if (!*pid) {
		body(connect_across(links[0]));
		_exit(EXIT_SUCCESS);
	}
	return connect_across(links[1]);
}

static int status_of(pid_t pid)
{
	int status;

	ASSERT_EQ(waitpid(pid, &status, 0), pid);
	return status;
}

static void echo_by_write_then_wait(struct endpoint *ep)
{
	arm(ep->recv_cq);
	post_recv(ep, 1, ep->size);
	expect_event(ep->recv_cq);
	ASSERT_EQ(expect_ok(ep->recv_cq, 1).byte_len, ep->size);
	for (size_t i = 0; i < ep->size; i++)
		ep->buf[i] = ~ep->buf[i];
	post(ep, IBV_WR_RDMA_WRITE_WITH_IMM, 2, ep->size);
	expect_ok(ep->send_cq, 2);

	post_recv(ep, 3, 0);
	expect_ok(ep->recv_cq, 3);
}

TEST(two_processes_exchange_data)
{
	pid_t pid;
	struct endpoint *ep = connect_to_process(echo_by_write_then_wait, &pid);
	u8 *expected = new_buffer(ep->size);

	fill(ep->buf, ep->size, 1);
	for (size_t i = 0; i < ep->size; i++)
		expected[i] = ~ep->buf[i];
	post_recv(ep, 1, 0);
	post(ep, IBV_WR_SEND, 2, ep->size);
	expect_ok(ep->send_cq, 2);
	expect_ok(ep->recv_cq, 1);
	ASSERT_MEM_EQ(ep->buf, expected, ep->size);

	memset(ep->buf, 0, ep->size);
	post(ep, IBV_WR_RDMA_READ, 3, ep->size);
	expect_ok(ep->send_cq, 3);
	ASSERT_MEM_EQ(ep->buf, expected, ep->size);

	post(ep, IBV_WR_SEND, 4, 0);
	ASSERT_EQ(status_of(pid), 0);
}

static void read_for_ever(struct endpoint *ep)
{
	for (;;) {
		post(ep, IBV_WR_RDMA_READ, 1, ep->size);
		expect_ok(ep->send_cq, 1);
	}
}

TEST(the_key_of_another_process_is_no_local_key)
{
	pid_t pid;
	struct endpoint *ep = connect_to_process(read_for_ever, &pid), *loop = new_loop();
	struct ibv_send_wr *wr = new_wr(loop, IBV_WR_RDMA_WRITE, 1, 8);

	wr->sg_list->addr = (uintptr_t)ep->peer->buf;
	wr->sg_list->lkey = ep->peer->mr->rkey;
	post_wr(loop, wr);
	expect_wc(loop->send_cq, 1, IBV_WC_LOC_PROT_ERR);

	ASSERT_EQ(kill(pid, SIGKILL), 0);
	ASSERT(WIFSIGNALED(status_of(pid)));
}

TEST(a_peer_killed_under_traffic_leaves_an_error_and_a_working_device)
{
	pid_t pid;
	struct endpoint *ep = connect_to_process(read_for_ever, &pid);
	struct flood flood;

	start_flood(&flood, ep, new_wr(ep, IBV_WR_RDMA_WRITE, 1, ep->size));
	ASSERT_EQ(kill(pid, SIGKILL), 0);
	ASSERT(WIFSIGNALED(status_of(pid)));

	ASSERT_EQ(end_of(&flood), IBV_WC_RETRY_EXC_ERR);
	connect_pair(ep, new_endpoint());
	expect_working(ep);
}
