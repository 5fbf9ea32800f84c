// SPDX-License-Identifier: GPL-2.0
/* What ten times as many objects cost, and a message of ten times the size. */

#include "link.h"

#define FEW 2000
#define MANY (10 * FEW)
#define MR_SIZE 3000
#define SHORT_MESSAGE 100000

static void *make_qp(struct end *end)
{
	return create_qp(end, NULL, 1);
}

static int destroy_qp(void *qp)
{
	return ibv_destroy_qp(qp);
}

static void *make_mr(struct end *end)
{
	return register_memory(end->pd, end->mr->addr, MR_SIZE);
}

static int destroy_mr(void *mr)
{
	return ibv_dereg_mr(mr);
}

static void *make_cq(struct end *end)
{
	return ibv_create_cq(end->pd->context, 1, NULL, NULL, 0);
}

static int destroy_cq(void *cq)
{
	return ibv_destroy_cq(cq);
}

static const struct kind {
	void *(*make)(struct end *end);
	int (*destroy)(void *object);
	enum figure first;	/* of four: the times of FEW and of MANY, and then their memory */
} kinds[] = {
	{ make_qp, destroy_qp, FEW_QPS },
	{ make_mr, destroy_mr, FEW_MRS },
	{ make_cq, destroy_cq, FEW_CQS },
};

static void make_all(const struct kind *kind, void **objects, int count)
{
	for (int i = 0; i < count; i++) {
		objects[i] = kind->make(&link_on(VHCA, 0)->client);
		must(objects[i]);
	}
}

/* The oldest is destroyed first, which is the worse order for a sorted array. */
static void destroy_all(const struct kind *kind, void **objects, int count)
{
	for (int i = 0; i < count; i++)
		must(!kind->destroy(objects[i]));
}

static void sample_objects(const struct kind *kind, bool many)
{
	double memory = free_memory(), start = seconds(), time;
	int count = many ? MANY : FEW;
	static void *objects[MANY];

	make_all(kind, objects, count);
	time = seconds() - start;
	memory -= free_memory();

	start = seconds();
	destroy_all(kind, objects, count);
	record(kind->first + many, VHCA, (time + seconds() - start) * 1000);
	record(kind->first + 2 + many, VHCA, memory / MIB);
}

void measure_scale(void)
{
	struct end *end = &link_on(VHCA, 0)->client;
	static void *ballast[FEW];

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		/* These take the room that the kernel's slabs have left, which seems to be free. */
		make_all(&kinds[i], ballast, FEW);
		sample_objects(&kinds[i], false);
		sample_objects(&kinds[i], true);
		destroy_all(&kinds[i], ballast, FEW);
	}
	record(SHORT_WRITE, VHCA, request_latency(end, IBV_WR_RDMA_WRITE, SHORT_MESSAGE));
	record(LONG_WRITE, VHCA, request_latency(end, IBV_WR_RDMA_WRITE, 10 * SHORT_MESSAGE));
}
