// SPDX-License-Identifier: GPL-2.0
/*
 * What a very long write does to real-time threads, which get a CPU as soon as
 * the kernel can give it up, and to the reads that one of them posts.
 */

#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "link.h"

#define LONG_WRITE (1024 * MIB)
#define PIECE (16 * MIB)
#define SLEEP_US 500
#define MAX_TIMINGS 100000

static struct ibv_mr *source, *target;
static atomic_bool written;

static struct {
	size_t count;
	double lateness[MAX_TIMINGS];
} sleeps[2];
static double reads[MAX_TIMINGS];

/* One piece of memory, mapped over and over. */
static struct ibv_mr *register_long(struct ibv_pd *pd)
{
	char *memory = mmap(NULL, LONG_WRITE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = memfd_create("piece", 0);

	must(memory != MAP_FAILED && fd >= 0 && !ftruncate(fd, PIECE));
	for (size_t offset = 0; offset < LONG_WRITE; offset += PIECE)
		must(mmap(memory + offset, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			  fd, 0) != MAP_FAILED);
	close(fd);
	return register_memory(pd, memory, LONG_WRITE);
}

static void set_policy(int policy)
{
	must(!sched_setscheduler(0, policy, &(struct sched_param) { policy == SCHED_FIFO }));
}

static void time_sleep(int cpu)
{
	double start = seconds();

	usleep(SLEEP_US);
	sleeps[cpu].lateness[sleeps[cpu].count] = (seconds() - start) * 1e6 - SLEEP_US;
	must(++sleeps[cpu].count < MAX_TIMINGS);
}

static void *sleep_until_written(void *end)
{
	set_policy(SCHED_FIFO);
	while (!take_sends(end))
		time_sleep(0);
	written = true;
	set_policy(SCHED_OTHER);
	return NULL;
}

static void *sleep_and_read(void *end)
{
	set_policy(SCHED_FIFO);
	do {
		reads[sleeps[1].count] = time_read(end);
		time_sleep(1);
	} while (!written);
	return NULL;
}

void measure_bystanders(void)
{
	struct link *link = link_on(VHCA, 1);
	struct ibv_send_wr wr;
	struct ibv_sge sge;
	double late[2];

	if (!source) {
		source = register_long(link->client.pd);
		target = register_long(link->server.pd);
	}
	wr = make_request(&link->client, IBV_WR_RDMA_WRITE, &sge, LONG_WRITE);
	sge.addr = (uintptr_t)source->addr;
	sge.lkey = source->lkey;
	wr.wr.rdma.remote_addr = (uintptr_t)target->addr;
	wr.wr.rdma.rkey = target->rkey;

	written = false;
	sleeps[0].count = 0;
	sleeps[1].count = 0;
	post(&link->client, &wr);
	on_two_cpus(sleep_until_written, &link->client, sleep_and_read, &link_on(VHCA, 0)->client);

	for (int cpu = 0; cpu < 2; cpu++)
		late[cpu] = percentile(sleeps[cpu].lateness, sleeps[cpu].count, 99);
	record(BYSTANDER_WAKEUP_99, VHCA, late[late[1] > late[0]]);
	record(BYSTANDER_LATENCY_99, VHCA, percentile(reads, sleeps[1].count, 99));
}
