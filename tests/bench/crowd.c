// SPDX-License-Identifier: GPL-2.0
/* What many QPs and large MRs cost. */

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "link.h"

#define FEW 1000
#define MANY 10000
#define TURNS 10
#define DEREGISTRATIONS 200
/* 0.64 ms, as in rdma-core's examples and perftest */
#define RNR_TIMER 12
#define FEW_WAITING 500
#define MANY_WAITING 5000
#define TRACING "/sys/kernel/tracing/"
#define MR_SIZE (128 * MIB)
#define MRS 16

/* Creates and connects QPs in pairs, on the path of @end. Returns the milliseconds taken. */
static double connect_qps(struct end *end, struct ibv_qp **qps, int count)
{
	struct ibv_qp_attr path = path_of(end);
	double start = seconds();

	path.min_rnr_timer = RNR_TIMER;
	for (int i = 0; i < count; i += 2) {
		qps[i] = create_qp(end, NULL, 1);
		qps[i + 1] = create_qp(end, NULL, 1);
		connect_qp(qps[i], qps[i + 1], path);
		connect_qp(qps[i + 1], qps[i], path);
	}
	return (seconds() - start) * 1000;
}

static void destroy_qps(struct ibv_qp **qps, int count)
{
	while (count--)
		must(!ibv_destroy_qp(qps[count]));
}

/* Timers, work, interrupts and tasklets of the module, as the kernel's own tracepoints see them. */
static double wakeups_in_a_second(void)
{
	unsigned int count = 0;
	char line[512];
	FILE *trace;

	write_text(TRACING "trace", "");
	write_text(TRACING "set_event",
		   "hrtimer_expire_entry timer_expire_entry workqueue_execute_start vhca_irq");
	sleep(1);
	write_text(TRACING "set_event", "");

	trace = fopen(TRACING "trace", "r");
	must(trace);
	while (fgets(line, sizeof(line), trace))
		count += !!strstr(line, "[vhca]") || strstr(line, " vhca_irq:");
	fclose(trace);
	return count;
}

/* The second vhca device has no idle QPs, so the two can be measured in turns. */
static void sample_busy_qp(void)
{
	double crowded = 0, alone = 0;

	for (int turn = 0; turn < TURNS; turn++) {
		crowded += write_rate(link_on(VHCA, 0), SAMPLE_SECONDS / 4);
		alone += write_rate(link_on(UNMODERATED, 0), SAMPLE_SECONDS / 4);
	}
	record(WRITES_IN_CROWD, VHCA, crowded / TURNS);
	record(WRITES_ALONE, VHCA, alone / TURNS);
}

void measure_crowd(void)
{
	struct end *end = &link_on(VHCA, 0)->client;
	static struct ibv_qp *qps[MANY];

	record(CONNECT_MANY, VHCA, connect_qps(end, qps, MANY));
	sample_busy_qp();
	record(IDLE_WAKEUPS, VHCA, wakeups_in_a_second());
	destroy_qps(qps, MANY);

	record(CONNECT_FEW, VHCA, connect_qps(end, qps, FEW));
	destroy_qps(qps, FEW);
}

/* The microseconds that it takes to deregister an MR which a write has just used. */
static double time_deregistration(struct end *end)
{
	struct ibv_mr *mr = register_memory(end->pd, end->mr->addr, SMALL);
	struct ibv_sge sge;
	struct ibv_send_wr wr = make_request(end, IBV_WR_RDMA_WRITE, &sge, SMALL);
	double start;

	sge.lkey = mr->lkey;
	post(end, &wr);
	drain(end, 1);
	start = seconds();
	must(!ibv_dereg_mr(mr));
	return (seconds() - start) * 1e6;
}

/* The other QPs are in the MR's PD, and each has a receive posted. */
void measure_deregistration(void)
{
	struct end *end = &link_on(VHCA, 0)->client;
	struct ibv_sge sge = { (uintptr_t)end->mr->addr, SMALL, end->mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;
	double timings[DEREGISTRATIONS];
	static struct ibv_qp *qps[FEW];

	connect_qps(end, qps, FEW);
	for (int i = 0; i < FEW; i++)
		must(!ibv_post_recv(qps[i], &wr, &bad));
	for (int i = 0; i < DEREGISTRATIONS; i++)
		timings[i] = time_deregistration(end);
	record(DEREGISTRATION, VHCA, percentile(timings, DEREGISTRATIONS, 50));
	destroy_qps(qps, FEW);
}

/* In per cent of one CPU, while this thread sleeps. */
static double load(void)
{
	double start = seconds(), idle = idle_seconds();

	sleep(1);
	idle = (idle_seconds() - idle) / (seconds() - start);
	return 100 * (sysconf(_SC_NPROCESSORS_ONLN) - idle);
}

/* Each QP has an unsignaled send for a peer that never posts a receive. */
static void sample_rnr(int count, enum figure rate, enum figure cost)
{
	struct link *link = link_on(VHCA, 0);
	static struct ibv_qp *qps[MANY_WAITING];
	struct ibv_send_wr wr, *bad;
	struct ibv_sge sge;

	wr = make_request(&link->client, IBV_WR_SEND, &sge, SMALL);
	wr.send_flags = 0;
	connect_qps(&link->client, qps, count);
	for (int i = 0; i < count; i++)
		must(!ibv_post_send(qps[i], &wr, &bad));
	/* The first retries of each QP come quickly. */
	sleep(1);
	record(cost, VHCA, load());
	record(rate, VHCA, write_rate(link, 2 * SAMPLE_SECONDS));
	destroy_qps(qps, count);
}

void measure_rnr(void)
{
	record(WRITES_BEFORE_RNR, VHCA, write_rate(link_on(VHCA, 0), 2 * SAMPLE_SECONDS));
	sample_rnr(FEW_WAITING, WRITES_BESIDE_FEW_RNR, FEW_RNR_LOAD);
	sample_rnr(MANY_WAITING, WRITES_BESIDE_MANY_RNR, MANY_RNR_LOAD);
}

static double free_or_anonymous(void)
{
	return free_memory() + sum_in_file("/proc/meminfo", "AnonPages:") * KIB;
}

/* Returns the bytes that each of MANY QPs takes, without the library's share. */
static double qp_memory(struct end *end, struct ibv_srq *srq, struct ibv_qp **qps)
{
	double before = free_or_anonymous();

	for (int i = 0; i < MANY; i++)
		qps[i] = create_qp(end, srq, 1);
	return (before - free_or_anonymous()) / MANY;
}

/* A QP on an SRQ has one ring less, which shows what a ring costs in all. */
static void sample_qp_memory(void)
{
	struct ibv_srq_init_attr attr = { .attr = { 1, 1, 0 } };
	struct end *end = &link_on(VHCA, 0)->client;
	struct ibv_srq *srq = ibv_create_srq(end->pd, &attr);
	static struct ibv_qp *qps[2 * MANY];
	double two_rings, ring;

	must(srq);
	two_rings = qp_memory(end, NULL, qps);
	ring = two_rings - qp_memory(end, srq, qps + MANY);
	record(QP_MEMORY, VHCA, two_rings - 2 * ring);
	record(RING_MEMORY, VHCA, ring - getpagesize());
	destroy_qps(qps, 2 * MANY);
	must(!ibv_destroy_srq(srq));
}

/* The same small pages many times over, so that their cost stands out from the noise. */
static void sample_page_memory(void)
{
	void *memory = map_memory(MR_SIZE);
	struct ibv_pd *pd = link_on(VHCA, 0)->client.pd;
	struct ibv_mr *mrs[1 + MRS];
	double before;

	mrs[0] = register_memory(pd, memory, MR_SIZE);
	before = free_memory();
	for (int i = 1; i <= MRS; i++)
		mrs[i] = register_memory(pd, memory, MR_SIZE);
	record(PAGE_MEMORY, VHCA,
	       (before - free_memory()) / MRS / (MR_SIZE / getpagesize()));

	for (int i = 0; i <= MRS; i++)
		must(!ibv_dereg_mr(mrs[i]));
	munmap(memory, MR_SIZE);
}

void measure_memory(void)
{
	sample_page_memory();
	sample_qp_memory();
}
