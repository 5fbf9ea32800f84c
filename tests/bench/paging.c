// SPDX-License-Identifier: GPL-2.0
/* On-demand paging, on the devices that have it. */

#include <sys/mman.h>

#include "link.h"

#define PAGE (4 * KIB)
#define PAGED (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	       IBV_ACCESS_ON_DEMAND)
#define UNTOUCHED (32 * MIB)
#define IN_FLIGHT 16
#define TERABYTE (1ULL << 40)
#define SPARSE_PAGES 4096

static uint64_t paging_caps(struct link *link)
{
	struct ibv_device_attr_ex attr;

	must(!ibv_query_device_ex(link->client.pd->context, NULL, &attr));
	return attr.odp_caps.general_caps;
}

static struct ibv_mr *register_paged(struct end *end, void *memory, size_t size)
{
	struct ibv_mr *mr = ibv_reg_mr(end->pd, memory, size, PAGED);

	must(mr);
	return mr;
}

static double write_bandwidth(struct link *link, double seconds)
{
	struct stream stream = { link, IBV_WR_RDMA_WRITE, 64 * KIB, 1, seconds, 0 };

	run_stream(&stream);
	return stream.rate * stream.size / MIB;
}

/* The same QPs and the same pages, but through paged MRs at both ends. */
static double paged_bandwidth(const struct link *pinned)
{
	struct link link = *pinned;
	double bandwidth;

	link.client.mr = register_paged(&link.client, link.client.mr->addr, BUFFER_SIZE);
	link.server.mr = register_paged(&link.server, link.server.mr->addr, BUFFER_SIZE);
	link.client.remote.key = link.server.mr->rkey;
	write_bandwidth(&link, 0);
	bandwidth = write_bandwidth(&link, SAMPLE_SECONDS);
	must(!ibv_dereg_mr(link.client.mr) && !ibv_dereg_mr(link.server.mr));
	return bandwidth;
}

/* Writes @size bytes to each of @count places, @step apart. Returns the seconds that it took. */
static double write_each(struct end *end, char *first, uint32_t rkey, uint32_t size, size_t step,
			 size_t count)
{
	struct ibv_sge sge;
	struct ibv_send_wr wr = make_request(end, IBV_WR_RDMA_WRITE, &sge, size);
	double start = seconds();

	wr.wr.rdma.rkey = rkey;
	for (size_t posted = 0, completed = 0; completed < count; completed += take_sends(end)) {
		for (; posted < count && posted < completed + IN_FLIGHT; posted++) {
			wr.wr.rdma.remote_addr = (uintptr_t)first + posted * step;
			post(end, &wr);
		}
	}
	return seconds() - start;
}

/* In MiB/s. Each write goes to pages that the process has never had. */
static double first_touch(struct link *link, uint32_t size, size_t total)
{
	char *memory = map_memory(total);
	struct ibv_mr *mr = register_paged(&link->server, memory, total);
	double took = write_each(&link->client, memory, mr->rkey, size, size, total / size);

	must(!ibv_dereg_mr(mr) && !munmap(memory, total));
	return total / took / MIB;
}

/* Beyond the pages themselves and the process's own page tables, in bytes for each page. */
static double sparse_cost(struct link *link)
{
	const size_t step = TERABYTE / SPARSE_PAGES;
	char *memory = map_memory(TERABYTE);
	struct ibv_mr *mr;
	double cost;

	for (size_t i = 0; i < SPARSE_PAGES; i++)
		memory[i * step] = 1;
	cost = free_memory();
	mr = register_paged(&link->server, NULL, SIZE_MAX);
	write_each(&link->client, memory, mr->rkey, SMALL, step, SPARSE_PAGES);
	cost -= free_memory();
	must(!ibv_dereg_mr(mr) && !munmap(memory, TERABYTE));
	return cost / SPARSE_PAGES;
}

void measure_paging(void)
{
	for_each_device() {
		struct link *link = link_on(device, 0);

		if (!paging_caps(link))
			continue;
		record(PINNED_BANDWIDTH, device, write_bandwidth(link, SAMPLE_SECONDS));
		record(PAGED_BANDWIDTH, device, paged_bandwidth(link));
		record(FIRST_TOUCH, device, first_touch(link, 64 * KIB, UNTOUCHED));
		record(FIRST_TOUCH_SMALL, device, first_touch(link, PAGE, UNTOUCHED / 8));
		if (paging_caps(link) & IBV_ODP_SUPPORT_IMPLICIT)
			record(SPARSE_MEMORY, device, sparse_cost(link));
	}
}
