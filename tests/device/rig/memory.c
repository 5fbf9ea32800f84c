// SPDX-License-Identifier: GPL-2.0
/* DMA memory, and regions of it. */

#include "rig.h"

#define REGION_OFFSET 1000

static u32 pages_in(u64 size)
{
	return (size + PAGE_BYTES - 1) / PAGE_BYTES;
}

static void *dma_alloc(struct adapter *adapter, u32 size, u32 window, u64 *dma)
{
	void *memory = adapter_alloc(adapter, size);

	adapter->last_dma += 2 * PAGE_BYTES;
	*dma = adapter->last_dma;
	ASSERT_EQ(host_dma_add(&adapter->host, *dma, memory, window), 0);
	return memory;
}

struct vhca_page_list memory_repeat(struct adapter *adapter, const struct memory *memory, u64 size)
{
	struct vhca_page_list list = { .count = pages_in(size), .page_shift = PAGE_BITS };
	struct vhca_page_block *block = NULL;

	for (u32 i = 0; i < list.count; i++) {
		if (i % VHCA_PAGES_PER_BLOCK == 0)
			block = dma_alloc(adapter, sizeof(*block), sizeof(*block),
					  block ? &block->next : &list.first_block);
		block->pages[i % VHCA_PAGES_PER_BLOCK] = memory->dma[i % pages_in(memory->size)];
	}
	return list;
}

struct memory *memory_create(struct adapter *adapter, u64 size)
{
	struct memory *memory = adapter_alloc(adapter, sizeof(*memory));
	u32 count = pages_in(size);

	memory->size = size;
	memory->page = adapter_alloc(adapter, count * sizeof(*memory->page));
	memory->dma = adapter_alloc(adapter, count * sizeof(*memory->dma));
	/* A short last page is mapped as a whole one: it is for ASan to see the overrun. */
	for (u32 i = 0; i < count; i++)
		memory->page[i] = dma_alloc(adapter, min_t(u64, size - i * PAGE_BYTES, PAGE_BYTES),
					    PAGE_BYTES, &memory->dma[i]);
	memory->list = memory_repeat(adapter, memory, size);
	return memory;
}

static void transfer(const struct memory *memory, u64 offset, void *to, const void *from,
		     u64 length)
{
	ASSERT_LE(offset + length, memory->size);
	for (u64 done = 0, part; done < length; done += part, offset += part) {
		u8 *bytes = memory->page[offset / PAGE_BYTES] + offset % PAGE_BYTES;

		part = min(length - done, PAGE_BYTES - offset % PAGE_BYTES);
		memcpy(to ? to + done : bytes, from ? from + done : bytes, part);
	}
}

void memory_read(const struct memory *memory, u64 offset, void *to, u64 length)
{
	transfer(memory, offset, to, NULL, length);
}

void memory_write(const struct memory *memory, u64 offset, const void *from, u64 length)
{
	transfer(memory, offset, NULL, from, length);
}

struct region *region_create(struct adapter *adapter, u32 length, u32 access)
{
	struct region *region = adapter_alloc(adapter, sizeof(*region));
	struct memory *memory = memory_create(adapter, REGION_OFFSET + length);
	u32 number = ++adapter->last_number;

	for (u64 offset = 0; offset < memory->size; offset += PAGE_BYTES)
		random_fill(memory->page[offset / PAGE_BYTES],
			    min_t(u64, memory->size - offset, PAGE_BYTES));
	*region = (struct region) {
		.memory = memory,
		.iova = ((u64)number << 32) + REGION_OFFSET,
		.length = length,
		.key = number << VHCA_KEY_INDEX_SHIFT | 0x5a,
	};
	MUST(adapter, CREATE_MR, region->key,
	     .mr = { memory->list, region->iova, length, RIG_PDN, access });
	return region;
}

u32 key_create(struct adapter *adapter, enum vhca_mr_kind kind, u32 pages)
{
	u32 key = ++adapter->last_number << VHCA_KEY_INDEX_SHIFT;

	MUST(adapter, CREATE_MR, key, .mr = { .pages.count = pages, .pdn = RIG_PDN, .kind = kind });
	return key;
}

void addresses_create(struct adapter *adapter)
{
	adapter->addresses = adapter_alloc(adapter, RIG_ADDRESSES * sizeof(*adapter->addresses));
	for (u32 i = 0; i < RIG_ADDRESSES; i++) {
		adapter->addresses[i] = (struct vhca_av) { .valid = true, .pdn = RIG_PDN };
		memcpy(adapter->addresses[i].dgid, adapter->gid.raw, sizeof(adapter->gid.raw));
	}
}

struct vhca_sge region_sge(const struct region *region, u32 offset, u32 length)
{
	return (struct vhca_sge) { region->iova + offset, length, region->key };
}

void region_read(const struct region *region, u32 offset, void *to, u32 length)
{
	memory_read(region->memory, REGION_OFFSET + offset, to, length);
}

void region_write(const struct region *region, u32 offset, const void *from, u32 length)
{
	memory_write(region->memory, REGION_OFFSET + offset, from, length);
}

u64 region_word(const struct region *region, u32 offset)
{
	u64 word;

	region_read(region, offset, &word, sizeof(word));
	return word;
}

bool regions_match(const struct region *a, const struct region *b, u32 length)
{
	u8 left[PAGE_BYTES], right[PAGE_BYTES];

	for (u32 offset = 0; offset < length; offset += PAGE_BYTES) {
		u32 part = min(length - offset, PAGE_BYTES);

		region_read(a, offset, left, part);
		region_read(b, offset, right, part);
		if (memcmp(left, right, part))
			return false;
	}
	return true;
}
