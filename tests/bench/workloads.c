// SPDX-License-Identifier: GPL-2.0
/* The other ways to move data: transports, calls, queues and gather lists, small and large. */

#include <assert.h>
#include <stdatomic.h>

#include "link.h"

#define FEW_BYTES 100
#define MANY_BYTES 100020
/* What siw can take. */
#define INLINE_BYTES 60
#define FEW_SGES 6
/* For two threads on a QP: the posts between polls, and the requests in flight. */
#define POSTS 8
#define DEPTH 32

struct workload {
	struct description description;
	double (*measure)(struct link *link, const struct workload *workload);
	enum ibv_wr_opcode opcode;
	uint32_t size;
	struct shape shape;
};

/* A small request counts in thousands, and a large one in MiB. */
static double in_units(const struct workload *workload, double rate)
{
	return *workload->description.unit == 'M' ? rate * workload->size / MIB : rate / 1000;
}

static double stream(struct link *link, const struct workload *workload)
{
	struct stream stream = { link, workload->opcode, workload->size, 1, SAMPLE_SECONDS, 0 };

	run_stream(&stream);
	return in_units(workload, stream.rate);
}

static double latency(struct link *link, const struct workload *workload)
{
	if (workload->opcode == IBV_WR_SEND)
		return send_latency(link, workload->size);
	return request_latency(&link->client, workload->opcode, workload->size);
}

struct shared_qp {
	struct end *end;
	struct ibv_send_wr wr;
	double until;
	atomic_uint posted;
	atomic_uint completed;
};

/* Either thread may take the other's completions. */
static void *post_and_poll(void *argument)
{
	struct shared_qp *shared = argument;

	while (seconds() < shared->until) {
		for (int i = 0; i < POSTS && shared->posted - shared->completed < DEPTH; i++) {
			shared->posted++;
			post(shared->end, &shared->wr);
		}
		shared->completed += take_sends(shared->end);
	}
	return NULL;
}

static double two_threads(struct link *link, const struct workload *workload)
{
	double start = seconds();
	struct ibv_sge sge;
	struct shared_qp shared = {
		&link->client, make_request(&link->client, workload->opcode, &sge, workload->size),
		start + SAMPLE_SECONDS,
	};

	on_two_cpus(post_and_poll, &shared, post_and_poll, &shared);
	drain(&link->client, shared.posted - shared.completed);
	return in_units(workload, shared.posted / (seconds() - start));
}

#define RATE(key, title) { key, title, "1000/s", false }
#define BANDWIDTH(key, title) { key, title, "MiB/s", false }
#define LATENCY(key, title) { key, title, "us", true }
#define SEND IBV_WR_SEND
#define WRITE IBV_WR_RDMA_WRITE
#define READ IBV_WR_RDMA_READ

static const struct workload workloads[] = {
	{ RATE("send_small", "100 B sends"), stream, SEND, FEW_BYTES },
	{ RATE("read_small", "100 B reads"), stream, READ, FEW_BYTES },
	{ RATE("write_medium", "3,000 B writes"), stream, WRITE, 3000 },
	{ BANDWIDTH("write_large", "1 MB writes"), stream, WRITE, 1000003 },
	{ BANDWIDTH("read_large", "1 MB reads"), stream, READ, 1000003 },
	{ LATENCY("send_medium_latency", "3,000 B send latency"), latency, SEND, 3000 },
	{ RATE("extended_small", "extended calls, 100 B writes"), stream, WRITE, FEW_BYTES,
	  { .is_extended = true } },
	{ BANDWIDTH("extended_large", "extended calls, 100 kB sends"), stream, SEND, MANY_BYTES,
	  { .is_extended = true } },
	{ LATENCY("extended_latency", "extended calls, send latency"), latency, SEND, FEW_BYTES,
	  { .is_extended = true } },
	{ RATE("inline", "inline, 60 B sends"), stream, SEND, INLINE_BYTES,
	  { .inline_bytes = INLINE_BYTES } },
	{ LATENCY("inline_latency", "inline, send latency"), latency, SEND, INLINE_BYTES,
	  { .inline_bytes = INLINE_BYTES } },
	{ RATE("sges_6_small", "6 SGEs, 120 B writes"), stream, WRITE, 120, { .sges = FEW_SGES } },
	{ RATE("sges_30_small", "30 SGEs, 600 B writes"), stream, WRITE, 600,
	  { .sges = MAX_SGES } },
	{ BANDWIDTH("sges_30_large", "30 SGEs, 100 kB writes"), stream, WRITE, MANY_BYTES,
	  { .sges = MAX_SGES } },
	{ RATE("uc_small", "UC, 100 B sends"), stream, SEND, FEW_BYTES, { IBV_QPT_UC } },
	{ BANDWIDTH("uc_large", "UC, 100 kB sends"), stream, SEND, MANY_BYTES, { IBV_QPT_UC } },
	{ RATE("ud_small", "UD, 100 B sends"), stream, SEND, FEW_BYTES, { IBV_QPT_UD } },
	{ BANDWIDTH("ud_large", "UD, 4,000 B sends"), stream, SEND, 4000, { IBV_QPT_UD } },
	{ LATENCY("ud_latency", "UD, send latency"), latency, SEND, FEW_BYTES, { IBV_QPT_UD } },
	{ RATE("srq_small", "SRQ, 100 B sends"), stream, SEND, FEW_BYTES, { .has_srq = true } },
	{ BANDWIDTH("srq_large", "SRQ, 100 kB sends"), stream, SEND, MANY_BYTES,
	  { .has_srq = true } },
	/* These name their type, since iWARP has no atomics. */
	{ RATE("fetch_add", "fetch-and-adds"), stream, IBV_WR_ATOMIC_FETCH_AND_ADD, 8,
	  { IBV_QPT_RC } },
	{ LATENCY("compare_swap_latency", "compare-and-swap latency"), latency,
	  IBV_WR_ATOMIC_CMP_AND_SWP, 8, { IBV_QPT_RC } },
	{ RATE("qps_small", "100 QPs on a CQ, 100 B writes"), stream, WRITE, FEW_BYTES,
	  { .qps = MAX_QPS } },
	{ BANDWIDTH("qps_large", "100 QPs on a CQ, 100 kB writes"), stream, WRITE, MANY_BYTES,
	  { .qps = MAX_QPS } },
	{ RATE("threads_small", "2 threads on a QP, 100 B writes"), two_threads, WRITE, FEW_BYTES },
	{ BANDWIDTH("threads_large", "2 threads on a QP, 100 kB writes"), two_threads, WRITE,
	  MANY_BYTES },
};

static_assert(ARRAY_SIZE(workloads) == WORKLOADS, "each has a figure");

const struct description *describe_workload(unsigned int index)
{
	return &workloads[index].description;
}

void measure_workloads(void)
{
	static struct link links[WORKLOADS][COMPARED];

	for (unsigned int i = 0; i < WORKLOADS; i++) {
		for_each_device() {
			struct link *link = &links[i][device];

			if (link->client.qp || open_link(link, device, workloads[i].shape))
				record(FIRST_WORKLOAD + i, device,
				       workloads[i].measure(link, &workloads[i]));
		}
	}
}
