// SPDX-License-Identifier: GPL-2.0
/* MRs whose addresses or pages are not the ordinary ones. */
#include <sys/mman.h>

#include "binding.h"
#include "machine.h"

#define HUGE (2 * MIB)
/* The memory on each side of an MR that must stay zero. */
#define MARGIN 64

static struct endpoint *a, *b;

/* An MR, and the address that requests use for its first byte. */
struct target {
	struct ibv_mr *mr;
	u64 base;
};

static void set_up(size_t size)
{
	a = new_endpoint(.size = size);
	b = new_endpoint();
	connect_pair(a, b);
}

static struct target at_iova(u8 *memory, size_t length, u64 iova)
{
	struct ibv_mr *mr = ibv_reg_mr_iova(default_pd(), memory, length, iova, FULL_ACCESS);

	ASSERT(mr);
	return (struct target){ mr, iova };
}

static struct target in_place(u8 *memory, size_t length)
{
	return at_iova(memory, length, (uintptr_t)memory);
}

static struct target zero_based(u8 *memory, size_t length)
{
	return (struct target){
		new_mr(default_pd(), memory, length, FULL_ACCESS | IBV_ACCESS_ZERO_BASED), 0
	};
}

static void run_remote(struct target target, enum ibv_wr_opcode opcode, size_t offset, u32 length)
{
	struct ibv_send_wr *wr = new_wr(a, opcode, 1, length);

	set_remote(wr, target.base + offset, target.mr->rkey);
	post_wr(a, wr);
	expect_ok(a->send_cq, 1);
}

/* The last bytes serve as a receive's buffer, and then as a send's. */
static void expect_local_use(struct target target)
{
	const u32 length = target.mr->length < 5000 ? target.mr->length : 5000;
	const size_t offset = target.mr->length - length;
	struct ibv_sge sge = { target.base + offset, length, target.mr->lkey };
	struct ibv_send_wr *wr = new_wr(b, IBV_WR_RDMA_WRITE, 3, length);

	fill(a->buf, length, 2);
	post_recv_list(b, 1, &sge, 1);
	post(a, IBV_WR_SEND, 2, length);
	expect_ok(b->recv_cq, 1);
	expect_ok(a->send_cq, 2);
	ASSERT_MEM_EQ(target.mr->addr + offset, a->buf, length);

	memset(a->buf, 0, length);
	*wr->sg_list = sge;
	post_wr(b, wr);
	expect_ok(b->send_cq, 3);
	ASSERT_MEM_EQ(a->buf, target.mr->addr + offset, length);
}

static void expect_atomic_on_last_word(struct target target)
{
	size_t offset = target.mr->length - 8 - (target.base + target.mr->length) % 8;
	u64 *word = target.mr->addr + offset;

	if ((uintptr_t)word % 8)
		return;
	*word = 41;
	run_remote(target, IBV_WR_ATOMIC_FETCH_AND_ADD, offset, 8);
	ASSERT_EQ(*(u64 *)a->buf, 41);
	ASSERT_EQ(*word, 42);
}

/* Each address of the MR leads to its own byte, and no other address to any. */
static void expect_exact(struct target target)
{
	const size_t length = target.mr->length;
	u8 *memory = target.mr->addr;

	memset(memory - MARGIN, 0, MARGIN + length + MARGIN);
	expect_reach(a, target.base, target.mr->rkey, memory, length);
	run_remote(target, IBV_WR_RDMA_READ, length / 2, length - length / 2);
	ASSERT_MEM_EQ(a->buf, memory + length / 2, length - length / 2);
	expect_local_use(target);
	expect_atomic_on_last_word(target);

	expect_no_reach(a, target.base - 1, target.mr->rkey);
	expect_no_reach(a, target.base + length - 7, target.mr->rkey);
	if (target.base != (uintptr_t)memory)
		expect_no_reach(a, memory, target.mr->rkey);
	ASSERT(is_zero(memory - MARGIN, MARGIN));
	ASSERT(is_zero(memory + length, MARGIN));
	ASSERT_EQ(ibv_dereg_mr(target.mr), 0);
}

TEST(mr_may_have_any_iova_with_the_same_offset_in_its_page)
{
	static const u64 iovas[] = {
		0, 1, 4095, (1ull << 32) - 5000, (1ull << 63) - 5000, -20000ull,
	};
	u8 *page = new_buffer(32 * KIB) + 4 * KIB;

	set_up(16 * KIB);
	for (size_t i = 0; i < ARRAY_SIZE(iovas); i++) {
		test_case("iova %#llx", iovas[i]);
		expect_exact(at_iova(page + iovas[i] % (4 * KIB), 10000, iovas[i]));
	}
	ASSERT(!ibv_reg_mr_iova(default_pd(), page, 8, 1, FULL_ACCESS));
	ASSERT_EQ(errno, EINVAL);
}

TEST(mr_cannot_wrap_around_the_end_of_all_addresses)
{
	ASSERT(!ibv_reg_mr_iova(default_pd(), new_buffer(8 * KIB), 8 * KIB, -4096ull, FULL_ACCESS));
	ASSERT_EQ(errno, EINVAL);
}

TEST(mr_that_is_zero_based_may_start_anywhere)
{
	static const struct {
		size_t offset, length;
	} cases[] = {
		{ 0, 8192 }, { 8, 4096 }, { 1, 10000 }, { 4095, 4098 }, { 4088, 16 },
	};
	u8 *page = new_buffer(32 * KIB) + 4 * KIB;

	set_up(16 * KIB);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		test_case("%zu bytes at %zu", cases[i].length, cases[i].offset);
		expect_exact(zero_based(page + cases[i].offset, cases[i].length));
	}
}

TEST(mr_refuses_an_atomic_on_a_word_that_is_misaligned_in_memory)
{
	/* Within a page, and across two. */
	static const size_t starts[] = { 1, 4, 4092 };
	u8 *memory = new_buffer(8 * KIB);

	set_up(0);
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		u32 key = zero_based(memory + starts[i], 64).mr->rkey;

		test_case("start %zu", starts[i]);
		expect_denied(a, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, key);
		expect_denied(a, IBV_WR_ATOMIC_CMP_AND_SWP, 8, key);
		ASSERT(is_zero(memory, 8 * KIB));
	}
}

/* Small pages, aligned so that huge ones can take their place. */
static u8 *new_aligned_buffer(size_t size)
{
	u8 *memory = new_buffer(size + HUGE);

	return memory + -(uintptr_t)memory % HUGE;
}

/* @memory has two huge pages, and then small ones. */
static void expect_exact_on_huge_pages(u8 *memory)
{
	const struct {
		const char *name;
		size_t offset, length;
	} cases[] = {
		{ "inside one", HUGE / 2 + 4097, 10001 },
		{ "across two", HUGE - 70001, 140003 },
		{ "across two, from an aligned word", HUGE - 4104, 8200 },
		{ "on to small pages", 2 * HUGE - 5001, 15003 },
		{ "over a whole one", HUGE - 4099, HUGE + 5001 },
	};

	set_up(HUGE + 8 * KIB);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		u8 *start = memory + cases[i].offset;

		test_case("%s", cases[i].name);
		expect_exact(in_place(start, cases[i].length));
		if (cases[i].length > HUGE)
			continue;
		test_case("%s, zero-based", cases[i].name);
		expect_exact(zero_based(start, cases[i].length));
		/* Such an address agrees with the memory's in no more than a small page. */
		test_case("%s, at an iova", cases[i].name);
		expect_exact(at_iova(start, cases[i].length, 0x7000 + cases[i].offset % (4 * KIB)));
	}
}

static void map_huge_page(u8 *addr, int file, int index)
{
	ASSERT(mmap(addr, HUGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
		    index * HUGE) == addr);
}

TEST(mr_on_hugetlb_pages_may_have_unaligned_ends)
{
	int file = memfd_create("huge", MFD_HUGETLB);
	u8 *memory = new_aligned_buffer(3 * HUGE);

	reserve_huge_pages(2);
	ASSERT_EQ(ftruncate(file, 2 * HUGE), 0);
	/* In both orders, since in one of them the two may be adjacent in the machine. */
	map_huge_page(memory, file, 0);
	map_huge_page(memory + HUGE, file, 1);
	expect_exact_on_huge_pages(memory);

	test_case("swapped");
	map_huge_page(memory, file, 1);
	map_huge_page(memory + HUGE, file, 0);
	expect_exact(in_place(memory + HUGE - 70001, 140003));
}

static u64 transparent_huge_memory(void)
{
	return number_in("/proc/self/smaps_rollup", "AnonHugePages:") * KIB;
}

TEST(mr_on_transparent_huge_pages_may_have_unaligned_ends)
{
	u8 *memory = new_aligned_buffer(3 * HUGE);
	u64 before = transparent_huge_memory();

	ASSERT_EQ(madvise(memory, 2 * HUGE, MADV_HUGEPAGE), 0);
	ASSERT_EQ(madvise(memory + 2 * HUGE, HUGE, MADV_NOHUGEPAGE), 0);
	memory[HUGE] = 1;
	memory[0] = 1;
	ASSERT_EQ(transparent_huge_memory() - before, 2 * HUGE);
	expect_exact_on_huge_pages(memory);
}

TEST(rule26_an_mr_may_be_empty)
{
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_mr *empty = new_mr(default_pd(), b->buf, 0, FULL_ACCESS);
	struct ibv_send_wr *wr = new_wr(a, IBV_WR_RDMA_WRITE, 1, 0);

	ASSERT_EQ(ibv_dereg_mr(new_mr(default_pd(), NULL, 0, 0)), 0);
	set_remote(wr, (uintptr_t)b->buf, empty->rkey);
	post_wr(a, wr);
	expect_ok(a->send_cq, 1);
	expect_denied(a, IBV_WR_RDMA_WRITE, b->buf, empty->rkey);
	ASSERT_EQ(ibv_dereg_mr(empty), 0);
}
