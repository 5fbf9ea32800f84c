// SPDX-License-Identifier: GPL-2.0
/* The control verbs. Each row is the time to make one object and destroy it again. */

#include <assert.h>
#include <string.h>

#include "link.h"

#define MAX_TIMINGS 10000
#define LARGE_MR 10000000

struct trial {
	enum device device;
	struct end *end;
	uint32_t size;
	void *memory;
	struct ibv_qp_attr path;
};

static void open_device(const struct trial *trial)
{
	struct ibv_context *context = ibv_open_device(trial->end->pd->context->device);

	must(context && !ibv_close_device(context));
}

static void pd(const struct trial *trial)
{
	struct ibv_pd *pd = ibv_alloc_pd(trial->end->pd->context);

	must(pd && !ibv_dealloc_pd(pd));
}

static void mr(const struct trial *trial)
{
	must(!ibv_dereg_mr(register_memory(trial->end->pd, trial->memory, trial->size)));
}

static void cq(const struct trial *trial)
{
	struct ibv_cq *cq = ibv_create_cq(trial->end->pd->context, trial->size, NULL, NULL, 0);

	must(cq && !ibv_destroy_cq(cq));
}

static void qp(const struct trial *trial)
{
	must(!ibv_destroy_qp(create_qp(trial->end, NULL, trial->size)));
}

static void connected_qp(const struct trial *trial)
{
	struct ibv_qp *qp = create_qp(trial->end, NULL, trial->size);

	connect_qp(qp, qp, trial->path);
	must(!ibv_destroy_qp(qp));
}

static void query_qp(const struct trial *trial)
{
	path_of(trial->end);
}

static void srq(const struct trial *trial)
{
	struct ibv_srq_init_attr attr = { .attr = { trial->size, 1, 0 } };
	struct ibv_srq *srq = ibv_create_srq(trial->end->pd, &attr);

	must(srq && !ibv_destroy_srq(srq));
}

static void ah(const struct trial *trial)
{
	struct ibv_ah_attr attr = trial->path.ah_attr;
	struct ibv_ah *ah = ibv_create_ah(trial->end->pd, &attr);

	must(ah && !ibv_destroy_ah(ah));
}

static void connection(const struct trial *trial)
{
	connect_once(link_on(trial->device, 0), trial->device);
}

#define TIME(key, title) { key, title, "us", true }

static const struct control {
	struct description description;
	void (*run)(const struct trial *trial);
	uint32_t size;
	bool needs_path;
} controls[] = {
	{ TIME("open_device", "opening a device"), open_device },
	{ TIME("pd", "a PD"), pd },
	{ TIME("mr_small", "an MR of 3,000 B"), mr, 3000 },
	{ TIME("mr_large", "an MR of 10 MB"), mr, LARGE_MR },
	{ TIME("cq_small", "a CQ of 100 entries"), cq, 100 },
	{ TIME("cq_large", "a CQ of 10,000 entries"), cq, 10000 },
	{ TIME("qp_small", "a QP of depth 10"), qp, 10 },
	{ TIME("qp_large", "a QP of depth 3,000"), qp, 3000 },
	{ TIME("qp_connected", "a QP of depth 10, taken to RTS"), connected_qp, 10, true },
	{ TIME("query_qp", "querying a QP"), query_qp },
	{ TIME("srq", "an SRQ of depth 1,000"), srq, 1000 },
	{ TIME("ah", "an address handle"), ah, 0, true },
	{ TIME("connection", "an rdma_cm connection"), connection },
};

static_assert(ARRAY_SIZE(controls) == CONTROLS, "each has a figure");

const struct description *describe_control(unsigned int index)
{
	return &controls[index].description;
}

static double median_time(const struct control *control, const struct trial *trial)
{
	static double timings[MAX_TIMINGS];
	double before = seconds(), last = before + SAMPLE_SECONDS;
	size_t count = 0;

	while (count < MAX_TIMINGS && before < last) {
		double now;

		control->run(trial);
		now = seconds();
		timings[count++] = (now - before) * 1e6;
		before = now;
	}
	return percentile(timings, count, 50);
}

void measure_control(void)
{
	static char *memory;

	if (!memory)
		memory = memset(map_memory(LARGE_MR), 1, LARGE_MR);
	for (unsigned int i = 0; i < CONTROLS; i++) {
		const struct control *control = &controls[i];

		for_each_device() {
			struct end *end = &link_on(device, 0)->client;
			struct trial trial = { device, end, control->size, memory, path_of(end) };

			if (!control->needs_path || !is_iwarp(end))
				record(FIRST_CONTROL + i, device, median_time(control, &trial));
		}
	}
}
