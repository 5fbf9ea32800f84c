// SPDX-License-Identifier: GPL-2.0
/*
 * Memory runs out: for a process at its limit, and for the kernel at each allocation in
 * turn. The guest's final scan finds what an error path has leaked.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "stress.h"

#define FAULTS "/sys/kernel/debug/fail"

static const union ibv_gid mgid = { .raw = { 0xff, 0x0e, [15] = 3 } };
static struct endpoint *ud;
static struct ibv_cq *shared_cq;
static struct ibv_srq *shared_srq;

/* Each maker below returns NULL and sets errno, or returns the argument for its undo(). */

static void *open_context(void)
{
	return ibv_open_device(context()->device);
}

static void *make_pd(void)
{
	return ibv_alloc_pd(context());
}

static void *make_cq(void)
{
	return ibv_create_cq(context(), 100, NULL, NULL, 0);
}

static void *make_srq(void)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 100, .max_sge = 1 } };

	return ibv_create_srq(default_pd(), &init);
}

static void *make_qp(void)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC, .send_cq = shared_cq, .recv_cq = shared_cq,
		.cap = { .max_send_wr = 20, .max_recv_wr = 20 },
	};

	return ibv_create_qp(default_pd(), &init);
}

static void *make_mr(void)
{
	return ibv_reg_mr(default_pd(), ud->buf, ud->size, FULL_ACCESS);
}

static void *make_mw(void)
{
	return ibv_alloc_mw(default_pd(), IBV_MW_TYPE_2);
}

static void *make_ah(void)
{
	return ibv_create_ah(default_pd(), &ud->attr.ah_attr);
}

static void *result_of(int error)
{
	errno = error;
	return error ? NULL : ud;
}

static void *grow_cq(void)
{
	return result_of(ibv_resize_cq(shared_cq, shared_cq->cqe == 63 ? 127 : 63));
}

static void *grow_srq(void)
{
	return result_of(ibv_modify_srq(shared_srq, &(struct ibv_srq_attr){ .max_wr = 200 },
					IBV_SRQ_MAX_WR));
}

static void *join(void)
{
	return result_of(ibv_attach_mcast(ud->qp, &mgid, 0));
}

static int leave(void *endpoint)
{
	return ibv_detach_mcast(((struct endpoint *)endpoint)->qp, &mgid, 0);
}

#define UNDO(verb) ((int (*)(void *))(void (*)(void))(verb))

static const struct attempt {
	const char *name;
	void *(*make)(void);
	int (*undo)(void *made);
	bool is_locked_memory;
} verbs[] = {
	{ "a context", open_context, UNDO(ibv_close_device), false },
	{ "a PD", make_pd, UNDO(ibv_dealloc_pd), false },
	{ "a CQ", make_cq, UNDO(ibv_destroy_cq), true },
	{ "an SRQ", make_srq, UNDO(ibv_destroy_srq), true },
	{ "a QP", make_qp, UNDO(ibv_destroy_qp), true },
	{ "an MR", make_mr, UNDO(ibv_dereg_mr), true },
	{ "an MW", make_mw, UNDO(ibv_dealloc_mw), false },
	{ "an address handle", make_ah, UNDO(ibv_destroy_ah), false },
	{ "a multicast group", join, leave, false },
	{ "a CQ's new ring", grow_cq, NULL, false },
	{ "an SRQ's new ring", grow_srq, NULL, false },
};

static void set_up(void)
{
	ud = new_pair(.type = IBV_QPT_UD);
	shared_cq = new_cq(63);
	shared_srq = make_srq();
	ASSERT(shared_srq);
}

static void fill_to_the_limit(void)
{
	static void *made[LOCKED_LIMIT / (4 * KIB)];

	become_nobody();
	set_up();
	for (const struct attempt *verb = verbs; verb < verbs + ARRAY_SIZE(verbs); verb++) {
		u64 before = locked_memory();
		size_t count = 0;

		if (!verb->is_locked_memory)
			continue;
		test_case("%s", verb->name);
		while ((made[count] = verb->make()))
			ASSERT_LT(++count, ARRAY_SIZE(made));
		ASSERT_EQ(errno, ENOMEM);
		ASSERT_LE(locked_memory(), LOCKED_LIMIT);
		ASSERT_GT(locked_memory(), LOCKED_LIMIT - 32 * KIB);
		expect_working(ud);
		await_bystander();
		while (count--)
			ASSERT_EQ(verb->undo(made[count]), 0);
		ASSERT_EQ(locked_memory(), before);
	}
}

TEST_WITH_LIMIT(objects_are_made_until_the_limit, 300)
{
	start_bystander();
	join_process(start_process(fill_to_the_limit));
	stop_bystander();
}

/* Makes this thread's @nth allocation fail. With 0, disarms and returns what was left of @nth. */
static unsigned int fail_nth(unsigned int nth)
{
	static int file;
	char text[16] = {};
	int saved = errno;

	file = file ?: open("/proc/thread-self/fail-nth", O_RDWR);
	if (!nth)
		ASSERT_GT(pread(file, text, sizeof(text) - 1, 0), 0);
	ASSERT_GT(dprintf(file, "%u", nth), 0);
	errno = saved;
	return atoi(text);
}

static void allow_failures(bool of_pages)
{
	write_number(FAULTS "slab/ignore-gfp-wait", 0);
	write_number(FAULTS "slab/verbose", 0);
	write_number(FAULTS "_page_alloc/ignore-gfp-wait", 0);
	write_number(FAULTS "_page_alloc/ignore-gfp-highmem", 0);
	write_number(FAULTS "_page_alloc/min-order", of_pages ? 0 : 64);
	write_number(FAULTS "_page_alloc/verbose", 0);
}

static void fail_each_allocation(const struct attempt *attempt)
{
	unsigned int nth = 1, failures = 0;

	for (bool fired = true; fired; nth++) {
		void *made;

		test_case("%s without allocation %u", attempt->name, nth);
		fail_nth(nth);
		made = attempt->make();
		fired = !fail_nth(0);
		if (!made && !fired)
			FAIL("it failed by itself: %m");
		failures += !made;
		if (made && attempt->undo)
			ASSERT_EQ(attempt->undo(made), 0);
	}
	ASSERT_GT(failures, 0);
	test_note("%s: %u allocations, and %u failures", attempt->name, nth - 2, failures);
}

TEST_WITH_LIMIT(each_allocation_of_a_verb_fails, 300)
{
	start_bystander();
	set_up();
	allow_failures(true);
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		u64 before = locked_memory();

		fail_each_allocation(&verbs[i]);
		if (verbs[i].undo)
			ASSERT_EQ(locked_memory(), before);
		expect_working(ud);
	}
	stop_bystander();
}

static int module_file;

static void *load(void)
{
	return syscall(SYS_finit_module, module_file, "", 0) ? NULL : &module_file;
}

static int unload(void *loaded)
{
	return !loaded || syscall(SYS_delete_module, "vhca", 0);
}

/* Loading includes the first device. The test starts and ends with vhca unloaded. */
TEST_WITH_LIMIT(each_allocation_of_the_module_fails, 7200)
{
	module_file = open(getenv("VHCA_MODULE"), O_RDONLY);
	ASSERT_GE(module_file, 0);
	/* The EQs have thousands of pages, which all fail alike. */
	allow_failures(false);
	fail_each_allocation(&(struct attempt){ "the module", load, unload, false });
}
