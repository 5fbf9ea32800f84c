// SPDX-License-Identifier: GPL-2.0
/*
 * The device holds as many objects as it advertises, and no more: rule 18.
 * A soak fills it. Otherwise these tests stop at a small number.
 */
#include <sys/socket.h>
#include <sys/wait.h>

#include "advertised.h"
#include "binding.h"
#include "machine.h"
#include "srq_fixture.h"

/* One process cannot map all the rings. */
#define WORKERS 3
#define SMALL_NUMBER 12

/* Made before all the other objects, and only in the test's own process. */
static struct endpoint *first;

struct kind {
	const char *name;
	int limit;
	/* How many the first endpoint has. */
	int in_use;
	/* NULL if the device refuses. */
	void *(*create)(void);
	/* Shows that the object works, and destroys it. */
	void (*use_and_destroy)(void *object);
};

static __noreturn void work(const struct kind *kind, int link)
{
	int count;

	ASSERT_EQ(read(link, &count, sizeof(count)), sizeof(count));
	for (int i = 0; i < count; i++)
		if (!kind->create())
			FAIL("number %d of this process's %d %s: %m", i, count, kind->name);
	ASSERT_EQ(write(link, &count, sizeof(count)), sizeof(count));
	ASSERT_EQ(read(link, &count, sizeof(count)), sizeof(count));
	_exit(EXIT_SUCCESS);
}

/* Call this first, so that each process opens the device for itself. */
static int start_worker(const struct kind *kind)
{
	int links[2];
	pid_t pid;

	ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, links), 0);
	pid = fork();
	ASSERT_GE(pid, 0);
	close(links[!pid]);
	if (!pid)
		work(kind, links[0]);
	return links[1];
}

static void distribute(const int *links, int total)
{
	int count;

	for (int i = 0; i < WORKERS; i++) {
		count = (total + i) / WORKERS;
		ASSERT_EQ(write(links[i], &count, sizeof(count)), sizeof(count));
	}
	for (int i = 0; i < WORKERS; i++)
		ASSERT_EQ(read(links[i], &count, sizeof(count)), sizeof(count));
}

static void stop_workers(const int *links)
{
	int status = 0;

	for (int i = 0; i < WORKERS; i++) {
		ASSERT_EQ(write(links[i], &status, sizeof(status)), sizeof(status));
		ASSERT_GT(wait(&status), 0);
		ASSERT_EQ(status, 0);
	}
}

/* Free memory, less the processes' own. */
static int64_t memory_left_to_the_kernel(void)
{
	refresh_statistics();
	return (number_in("/proc/meminfo", "MemAvailable:") +
		number_in("/proc/meminfo", "AnonPages:")) * KIB;
}

static void fill_device(struct kind kind)
{
	int others = soaking() ? kind.limit - kind.in_use - 1 : SMALL_NUMBER, links[WORKERS];
	int64_t memory;
	void *last;

	for (int i = 0; i < WORKERS; i++)
		links[i] = start_worker(&kind);
	first = new_loop();
	memory = memory_left_to_the_kernel();
	distribute(links, others);
	if (soaking())
		test_note("%d %s, each with %lld bytes of kernel memory", kind.limit, kind.name,
			  (long long)(memory - memory_left_to_the_kernel()) / others);

	/* The second object takes the place that the first has freed. */
	for (int i = 0; i < 2; i++) {
		last = kind.create();
		ASSERT(last);
		if (soaking()) {
			ASSERT(!kind.create());
			ASSERT(errno == ENOMEM || errno == EINVAL);
		}
		kind.use_and_destroy(last);
	}
	stop_workers(links);
	expect_working(first);
}

/* The smallest QP there is, in RTS, after it has carried one message. */
static void *create_qp(void)
{
	static struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC, .cap.max_send_wr = 1 };
	static struct endpoint ep = {
		.attr = {
			.port_num = PORT, .path_mtu = IBV_MTU_1024, .timeout = TIMEOUT_1_S,
			.ah_attr = { .is_global = 1, .port_num = PORT, .grh.hop_limit = 1 },
		},
	};
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED };
	struct ibv_qp *qp;

	if (!init.srq) {
		init.srq = new_srq(1, 1);
		init.send_cq = new_cq(3);
		init.recv_cq = init.send_cq;
		ep.attr.ah_attr.grh.dgid = gid_at(0);
	}
	qp = ibv_create_qp(default_pd(), &init);
	if (!qp)
		return NULL;
	ep.qp = qp;
	ep.attr.dest_qp_num = qp->qp_num;
	restart_in(&ep, IBV_QPS_RTS);
	post_recv_list(&ep, 0, NULL, 0);
	post_wr(&ep, &wr);
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(expect_ok(qp->send_cq, 0).qp_num, qp->qp_num);
	return &ep;
}

static void use_qp(void *object)
{
	struct endpoint *last = object;

	last->attr.qp_access_flags = REMOTE_ACCESS;
	last->recv_cq = last->qp->recv_cq;
	last->buf = new_buffer(first->size);
	last->mr = new_mr(default_pd(), last->buf, first->size, FULL_ACCESS);
	last->recv_mr = last->mr;
	connect_pair(first, last);
	expect_working(first);

	ASSERT_EQ(ibv_destroy_qp(last->qp), 0);
	last->attr.rq_psn = last->attr.sq_psn;
	connect_pair(first, first);
}

SOAK(rule18_the_device_holds_all_its_qps)
{
	fill_device((struct kind){ "QPs", MAX_QP, 1, create_qp, use_qp });
}

static void *create_cq(void)
{
	return ibv_create_cq(context(), 1, NULL, NULL, 0);
}

static void use_cq(void *cq)
{
	struct endpoint *ep = new_loop(.send_cq = cq, .recv_cq = first->recv_cq);

	expect_working(ep);
	ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
	ASSERT_EQ(ibv_destroy_cq(cq), 0);
}

SOAK(rule18_the_device_holds_all_its_cqs)
{
	fill_device((struct kind){ "CQs", MAX_CQ, 2, create_cq, use_cq });
}

static void *create_srq(void)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 1, .max_sge = 1 } };

	return ibv_create_srq(default_pd(), &init);
}

static void use_srq(void *srq)
{
	struct endpoint *ep = new_loop(.srq = srq);

	ASSERT_EQ(try_limit_srq(srq, 1), 0);
	expect_working(ep);
	expect_async(IBV_EVENT_SRQ_LIMIT_REACHED, srq);
	ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
	ASSERT_EQ(ibv_destroy_srq(srq), 0);
}

SOAK(rule18_the_device_holds_all_its_srqs)
{
	fill_device((struct kind){ "SRQs", MAX_SRQ, 0, create_srq, use_srq });
}

static void *create_ah(void)
{
	static struct ibv_ah_attr attr = { .port_num = PORT, .grh.hop_limit = 1 };

	if (!attr.is_global) {
		attr.is_global = 1;
		attr.grh.dgid = gid_at(0);
	}
	return ibv_create_ah(default_pd(), &attr);
}

static void use_ah(void *ah)
{
	struct endpoint *ep = new_loop(.type = IBV_QPT_UD);

	ep->ah = ah;
	memcpy(&ep->ah_attr, &ep->attr.ah_attr, sizeof(ep->ah_attr));
	expect_working(ep);
	ASSERT_EQ(ibv_destroy_ah(ah), 0);
}

SOAK(rule18_the_device_holds_all_its_address_handles)
{
	fill_device((struct kind){ "address handles", MAX_AH, 0, create_ah, use_ah });
}

static void *create_pd(void)
{
	return ibv_alloc_pd(context());
}

static void use_pd(void *pd)
{
	struct endpoint *ep = new_loop(.pd = pd);

	expect_working(ep);
	ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
	ASSERT_EQ(ibv_dereg_mr(ep->mr), 0);
	ASSERT_EQ(ibv_dealloc_pd(pd), 0);
}

SOAK(rule18_the_device_holds_all_its_pds)
{
	fill_device((struct kind){ "PDs", MAX_PD, 1, create_pd, use_pd });
}

/* The workers make MWs, which take less memory, and the last key is an MR's. */
static void *create_key(void)
{
	if (!first)
		return ibv_alloc_mw(default_pd(), IBV_MW_TYPE_1);
	return ibv_reg_mr(default_pd(), new_buffer(KIB), KIB, FULL_ACCESS);
}

static void use_key(void *object)
{
	struct ibv_mr *mr = object;

	expect_reach(first, mr->addr, mr->rkey, mr->addr, KIB);
	if (soaking())
		ASSERT(!ibv_alloc_mw(default_pd(), IBV_MW_TYPE_2));
	ASSERT_EQ(ibv_dereg_mr(mr), 0);
}

SOAK(rule18_the_device_holds_all_its_mrs_and_mws)
{
	fill_device((struct kind){ "MRs and MWs", MAX_KEYS, 1, create_key, use_key });
}

#define LIST 1024

SOAK(rule18_a_cq_holds_all_its_entries)
{
	const u32 entries = soaking() ? device_attr().max_cqe : 4 * LIST - 1;
	struct ibv_cq *cq = new_cq(entries);
	static struct ibv_recv_wr wrs[LIST];
	u64 cqes = counter("cqes");
	struct ibv_recv_wr *bad;

	/* Make one CQE more than the CQ holds. Flushed receives need the least memory. */
	for (u32 id = 0; id <= entries;) {
		u32 depth = soaking() ? 31 * LIST : LIST;
		struct endpoint *ep = new_loop(.recv_cq = cq, .recv_depth = depth, .sges = 1);

		for (; depth && id <= entries; depth -= LIST) {
			for (u32 i = 0; i < LIST; i++)
				wrs[i] = (struct ibv_recv_wr){
					.wr_id = id++,
					.next = i + 1 < LIST ? &wrs[i + 1] : NULL,
				};
			ASSERT_EQ(ibv_post_recv(ep->qp, wrs, &bad), 0);
		}
		move_to(ep, IBV_QPS_ERR);
		WAIT_UNTIL(id > entries || counter("cqes") == cqes + id);
	}
	expect_async(IBV_EVENT_CQ_ERR, cq);
	for (u32 id = 0; id < entries; id++)
		expect_flushed(cq, id);
	expect_empty(cq);
}
