// SPDX-License-Identifier: GPL-2.0
/* Invalidations of a paged MR, at moments that a process cannot choose. */

#include <linux/hw_breakpoint.h>
#include <linux/mman.h>

#include "fixture.h"

#define STALL_MS 300

struct paged {
	unsigned long address;
	struct ib_mr *ibmr;
	struct vhca_paging_counts *counts;
};

KUNIT_DEFINE_ACTION_WRAPPER(deregister, ib_dereg_mr, struct ib_mr *);
KUNIT_DEFINE_ACTION_WRAPPER(release_page, put_page, struct page *);

/* One page, which the device has. */
static struct paged make_paged(struct kunit *test)
{
	struct ib_pd *pd = ((struct fixture *)test->priv)->pd;
	struct paged paged;
	struct ib_sge sge;

	paged.address = kunit_vm_mmap(test, NULL, 0, PAGE_SIZE, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, 0);
	paged.ibmr = ib_reg_user_mr(pd, paged.address, PAGE_SIZE, paged.address,
				    ALL_RIGHTS | IB_ACCESS_ON_DEMAND);
	add_cleanup(test, deregister, paged.ibmr);
	paged.counts = &vhca_to_mr(paged.ibmr)->counts;

	sge = (struct ib_sge) { paged.address, PAGE_SIZE, paged.ibmr->lkey };
	ib_advise_mr(pd, IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE, IB_UVERBS_ADVISE_MR_FLAG_FLUSH,
		     &sge, 1);
	KUNIT_ASSERT_EQ(test, atomic64_read(&paged.counts->prefetches), 1);
	return paged;
}

static atomic_t stalls_begun, stalls_ended, stalls_ended_by_drain;

static void stall(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	if (atomic_inc_return(&stalls_begun) == 1) {
		mdelay(STALL_MS);
		atomic_inc(&stalls_ended);
	}
}

static void remove_watchpoint(void *events)
{
	unregister_wide_hw_breakpoint((__force struct perf_event * __percpu *)events);
}

/* The first copy to the page at @address stops for a while after its first word. */
static void stall_a_copy(struct kunit *test, unsigned long address)
{
	struct perf_event_attr attr;
	struct page *page;

	KUNIT_ASSERT_EQ(test, get_user_pages_fast(address, 1, FOLL_WRITE, &page), 1);
	add_cleanup(test, release_page, page);
	atomic_set(&stalls_begun, 0);
	atomic_set(&stalls_ended, 0);
	hw_breakpoint_init(&attr);
	attr.bp_addr = (uintptr_t)page_address(page);
	attr.bp_len = HW_BREAKPOINT_LEN_8;
	attr.bp_type = HW_BREAKPOINT_W;
	add_cleanup(test, remove_watchpoint,
		    (__force void *)register_wide_hw_breakpoint(&attr, stall, NULL));
}

static void drain_and_look(struct vhca_bus *bus, u32 key)
{
	real_bus_ops()->drain(bus, key);
	atomic_set(&stalls_ended_by_drain, atomic_read(&stalls_ended));
}

static void unmap_waits_for_a_copy_under_way(struct kunit *test)
{
	struct test_qp *qp = make_loop(test, make_cq(test, 1)->ibcq, 1);
	struct ib_sge sge = sge_of(test, qp->buffer, PAGE_SIZE);
	struct paged paged = make_paged(test);
	struct ib_rdma_wr wr = {
		.wr = { .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_RDMA_WRITE },
		.remote_addr = paged.address,
		.rkey = paged.ibmr->rkey,
	};

	stall_a_copy(test, paged.address);
	atomic_set(&stalls_ended_by_drain, 0);
	patch_bus(test)->drain = drain_and_look;
	KUNIT_ASSERT_EQ(test, ib_post_send(qp->ibqp, &wr.wr, NULL), 0);
	/* A sleep might end on the CPU that is stalled. */
	for (unsigned long end = jiffies + DEADLINE; !atomic_read(&stalls_begun); cond_resched())
		KUNIT_ASSERT_TRUE(test, time_before(jiffies, end));

	vm_munmap(paged.address, PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, atomic_read(&stalls_ended_by_drain), 1);
}

static void leaked_mr_stops_following_its_process(struct kunit *test)
{
	struct paged paged;

	ignore_bad_objects(test);
	paged = make_paged(test);
	vhca_driver_stop_leaked(((struct fixture *)test->priv)->dev);
	vm_munmap(paged.address, PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, atomic64_read(&paged.counts->invalidations), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(unmap_waits_for_a_copy_under_way),
	KUNIT_CASE(leaked_mr_stops_following_its_process),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_paging",
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
