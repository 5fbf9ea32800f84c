// SPDX-License-Identifier: GPL-2.0
#include <endian.h>

#include "rig.h"

/* A bad range starts at @address or, if @straddles, ends just after @address. */
static const struct bad_address {
	const char *name;
	__u64 address;
	bool straddles;
} bad_addresses[] = {
	{ "the start of the hole", LOW_END },
	{ "into the hole", LOW_END, true },
	{ "where memory would end without the hole", MEMORY - MIB },
	{ "out of the hole", HIGH_START, true },
	{ "the end of memory", HIGH_END },
	{ "over the end of memory", HIGH_END, true },
	{ "far away", 1ULL << 63 },
	{ "round to zero", 0, true },
};

static const __u64 ends[] = { LOW_END, HIGH_END };

/*
 * The start of bad range @i, of @size bytes. If it straddles, @step of them lie past its address.
 */
static __u64 bad_range(size_t i, size_t size, size_t step)
{
	test_case("%s", bad_addresses[i].name);
	return bad_addresses[i].address - (bad_addresses[i].straddles ? size - step : 0);
}

static bool is_memory(__u64 dma)
{
	return dma < LOW_END || (dma >= HIGH_START && dma < HIGH_END);
}

static enum vhca_start_status start_at(struct guest *guest, __u64 dma)
{
	/* Store a valid cookie, so that only the address can make the start fail. */
	if (is_memory(dma))
		*(__u32 *)guest_at(guest, dma) = le32toh(guest->registers->seen) + 1;
	else if (dma < MEMORY)
		*(__u32 *)(guest->memory + dma) = le32toh(guest->registers->seen) + 1;
	return guest_try_start(guest, dma, 1);
}

TEST(the_exchange_must_be_in_memory)
{
	size_t size = (sizeof(struct vhca_exchange) + 63) & -64;
	struct daemon daemon;
	struct guest *guest = daemon_start(&daemon, 1, "");

	for (size_t i = 0; i < ARRAY_SIZE(bad_addresses); i++)
		ASSERT_EQ(start_at(guest, bad_range(i, size, 64)), VHCA_START_BAD_DMA);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		test_case("up to %#llx", ends[i]);
		guest->exchange = memset(guest_at(guest, ends[i] - size), 0, size);
		ASSERT_EQ(start_at(guest, ends[i] - size), VHCA_STARTED);
		MUST(guest, QUERY_DEVICE);
	}
	daemon_end(&daemon);
}

static enum vhca_status make_mr(struct guest *guest, struct vhca_page_list list)
{
	enum vhca_status status = COMMAND(guest, CREATE_MR, .object = 0x200,
					  .mr = { list, 0, (__u64)list.count << list.page_shift });

	ASSERT_EQ(COMMAND(guest, DESTROY_MR, .object = 0x200), status ? VHCA_BAD_OBJECT : VHCA_OK);
	return status;
}

TEST(pages_and_their_blocks_must_be_in_memory)
{
	size_t size = sizeof(struct vhca_page_block);
	struct daemon daemon;
	struct guest *guest = daemon_start(&daemon, 1, "");
	struct vhca_page_list list;

	guest_start(guest);
	for (size_t i = 0; i < ARRAY_SIZE(bad_addresses); i++) {
		list = guest_pages(guest, bad_range(i, 2 * PAGE, PAGE), 2 * PAGE);
		ASSERT_EQ(make_mr(guest, list), VHCA_BAD_PARAMETER);
		ASSERT_EQ(COMMAND(guest, CREATE_EQ, .eq = { list, 1024 }), VHCA_BAD_PARAMETER);

		/* The block holds zeros, which name a valid page 250 times. */
		list = (struct vhca_page_list){ bad_range(i, size, 8), VHCA_PAGES_PER_BLOCK, 12 };
		ASSERT_EQ(make_mr(guest, list), VHCA_BAD_PARAMETER);

		list = guest_pages(guest, 0, 2 * VHCA_PAGES_PER_BLOCK * PAGE);
		*(__u64 *)guest_at(guest, list.first_block) = bad_range(i, size, 8);
		ASSERT_EQ(make_mr(guest, list), VHCA_BAD_PARAMETER);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		test_case("up to %#llx", ends[i]);
		ASSERT_EQ(make_mr(guest, guest_pages(guest, ends[i] - PAGE, PAGE)), VHCA_OK);
		list = (struct vhca_page_list){ ends[i] - size, VHCA_PAGES_PER_BLOCK, 12 };
		ASSERT_EQ(make_mr(guest, list), VHCA_OK);
		/* A block needs room only for its link and its pages. */
		list = (struct vhca_page_list){ ends[i] - 2 * sizeof(__u64), 1, 12 };
		ASSERT_EQ(make_mr(guest, list), VHCA_OK);
		list.count = 2;
		ASSERT_EQ(make_mr(guest, list), VHCA_BAD_PARAMETER);

		list = guest_pages(guest, ends[i] - 8 * MIB, PAGE);
		list.page_shift = 23;
		ASSERT_EQ(make_mr(guest, list), VHCA_OK);
		list.page_shift = 24;
		ASSERT_EQ(make_mr(guest, list), VHCA_BAD_PARAMETER);
	}
	daemon_end(&daemon);
}

TEST_VARIANTS(a_dma_mr_ends_with_memory, TEST_DEFAULT_SECONDS, { "", 0 },
	      { "_on_the_wire", 1 })
{
	struct daemon daemon;
	struct guest *a = daemon_start(&daemon, 2, ""), *b = a + 1;
	__u64 good = 4 * MIB;

	guests_connect(a, b, test_variant());
	for (size_t i = 0; i < ARRAY_SIZE(bad_addresses); i++) {
		__u64 bad = bad_range(i, 100, 1);

		ASSERT_EQ(guest_write(a, bad, good, 100), VHCA_CQE_LOC_PROT_ERR);
		guests_reconnect(a, b);
		ASSERT_EQ(guest_write(a, good, bad, 100), VHCA_CQE_REM_ACCESS_ERR);
		guests_reconnect(a, b);
		guest_receive(b, DMA_SGE(bad, 100));
		guest_send(a, VHCA_WQE_SEND, DMA_SGE(good, 100), 0, 0);
		ASSERT_EQ(guest_poll(b).status, VHCA_CQE_LOC_PROT_ERR);
		ASSERT_EQ(guest_poll(a).status, VHCA_CQE_REM_OP_ERR);
		guests_reconnect(a, b);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		__u64 from = ends[i] - 100, to = ends[!i] - 100;

		test_case("up to %#llx", ends[i]);
		fill(guest_at(a, from), 100, i);
		ASSERT_EQ(guest_write(a, from, to, 100), VHCA_CQE_SUCCESS);
		ASSERT_MEM_EQ(guest_at(b, to), guest_at(a, from), 100);
	}
	daemon_end(&daemon);
}

TEST(frames_must_be_in_memory)
{
	struct daemon daemon;
	struct guest *a = daemon_start(&daemon, 2, ""), *b = a + 1;
	__u64 frame = guest_frame(a, broadcast, 100);
	struct vhca_frame_slot *slot;

	guest_start(a);
	guest_start(b);
	for (size_t i = 0; i < ARRAY_SIZE(bad_addresses); i++) {
		slot = guest_post_buffer(b, bad_range(i, 100, 1), 100);
		guest_transmit(a, bad_range(i, 100, 1), 100);
		ASSERT_EQ(b->exchange->receive.progress.done, i);
		guest_transmit(a, frame, 100);
		ASSERT_EQ(b->exchange->receive.progress.done, i + 1);
		ASSERT_EQ(slot->length, 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		test_case("up to %#llx", ends[i]);
		memcpy(guest_at(a, ends[i] - 100), guest_at(a, frame), 100);
		slot = guest_post_buffer(b, ends[!i] - 100, 100);
		guest_transmit(a, ends[i] - 100, 100);
		ASSERT_EQ(slot->length, 100);
		ASSERT_MEM_EQ(guest_at(b, ends[!i] - 100), guest_at(a, frame), 100);
	}
	daemon_end(&daemon);
}
