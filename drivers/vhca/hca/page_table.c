// SPDX-License-Identifier: GPL-2.0
/*
 * A paged MR's page table has tables only where it has pages. An entry has VHCA_PTE_DRIVER for as
 * long as it holds a DMA mapping, which outlasts VHCA_PTE_VALID until the device has been drained.
 */

#include <linux/hmm.h>

#include "page_table.h"

#define MAPPED (VHCA_PTE_VALID | VHCA_PTE_DRIVER)

static u64 *vhca_table_entry(const struct vhca_table *table, u32 index)
{
	return (u64 *)table->entries.cpu + index;
}

static void vhca_table_set(struct vhca_table *table, u32 index, u64 value)
{
	u64 *entry = vhca_table_entry(table, index);

	table->valid += (value & VHCA_PTE_VALID) - (*entry & VHCA_PTE_VALID);
	/* Orders the zeros of a new table, or the contents of a new page, before the entry. */
	virt_store_release(entry, value);
}

static struct vhca_table *vhca_table_alloc(struct vhca_dev *dev, u32 below)
{
	struct vhca_table *table = kzalloc(struct_size(table, children,
						       below ? VHCA_TABLE_ENTRIES : 0),
					   GFP_KERNEL_ACCOUNT);

	if (table && !vhca_dma_alloc(dev, &table->entries, VHCA_TABLE_ENTRIES * sizeof(u64), true))
		return table;
	kfree(table);
	return NULL;
}

static void vhca_table_free(struct vhca_dev *dev, struct vhca_table *table)
{
	if (table)
		vhca_dma_free(dev, &table->entries);
	kfree(table);
}

int vhca_tables_alloc_spares(struct vhca_dev *dev, struct vhca_spare_tables *spares)
{
	for (u32 below = 0; below < spares->needed; below++) {
		spares->tables[below] = spares->tables[below] ?: vhca_table_alloc(dev, below);
		if (!spares->tables[below])
			return -ENOMEM;
	}
	return 0;
}

void vhca_tables_free_spares(struct vhca_dev *dev, struct vhca_spare_tables *spares)
{
	for (u32 below = 0; below < VHCA_MAX_TABLE_LEVELS; below++)
		vhca_table_free(dev, spares->tables[below]);
}

/* The table of the last level for @page. It is made of @spares if need be, and if they suffice. */
static struct vhca_table *vhca_tables_descend(struct vhca_tables *tables,
					      struct vhca_spare_tables *spares, u64 page)
{
	struct vhca_table *table = tables->root;

	for (u32 below = tables->levels - 1; below; below--) {
		u32 index = vhca_table_index(page, below);

		if (!table->children[index]) {
			spares->needed = below;
			for (u32 i = 0; i < below; i++)
				if (!spares->tables[i])
					return NULL;
			swap(table->children[index], spares->tables[below - 1]);
		}
		/* A table that a failed fill has left empty can be there, but invalid. */
		vhca_table_set(table, index,
			       table->children[index]->entries.dma[0] | VHCA_PTE_VALID);
		table = table->children[index];
	}
	return table;
}

/* Returns 1 if the entry has changed. A valid entry already has this very page. */
static int vhca_table_map(struct vhca_dev *dev, struct vhca_table *table, u32 index,
			  unsigned long pfn)
{
	u64 old = *vhca_table_entry(table, index), new = old;
	struct page *page = hmm_pfn_to_page(pfn);

	if (!(old & VHCA_PTE_VALID)) {
		if (is_pci_p2pdma_page(page))
			return -EFAULT;
		new = ib_dma_map_page(&dev->ibdev, page, 0, PAGE_SIZE, DMA_BIDIRECTIONAL);
		if (ib_dma_mapping_error(&dev->ibdev, new))
			return -EFAULT;
		new |= MAPPED;
	}
	/* What cleans the page invalidates it first, so dirtying it before the write will do. */
	if ((pfn & HMM_PFN_WRITE) && !(old & VHCA_PTE_WRITABLE)) {
		set_page_dirty(page);
		new |= VHCA_PTE_WRITABLE;
	}
	vhca_table_set(table, index, new);
	return new != old;
}

int vhca_tables_fill(struct vhca_tables *tables, struct vhca_spare_tables *spares, u64 first,
		     const unsigned long *pfns, u32 count)
{
	struct vhca_table *table = NULL;
	int changed = 0;

	for (u32 i = 0; i < count; i++) {
		int result;

		if (!(pfns[i] & HMM_PFN_VALID))
			continue;
		table = table ?: vhca_tables_descend(tables, spares, first);
		if (!table)
			return -ENOSPC;
		result = vhca_table_map(tables->dev, table, vhca_table_index(first + i, 0),
					pfns[i]);
		if (result < 0)
			return result;
		changed += result;
	}
	return changed;
}

/* The last page, up to @last, of those under the same entry as @page. */
static u64 vhca_table_entry_end(u64 page, u32 below, u64 last)
{
	return min(page | (BIT_ULL(below * VHCA_TABLE_SHIFT) - 1), last);
}

static u64 vhca_table_invalidate(struct vhca_table *table, u32 below, u64 first, u64 last)
{
	u64 count = 0;

	for (u64 page = first, end; page <= last && table->valid; page = end + 1) {
		u32 index = vhca_table_index(page, below);
		u64 entry = *vhca_table_entry(table, index);

		end = vhca_table_entry_end(page, below, last);
		if (!(entry & VHCA_PTE_VALID))
			continue;
		count += !below ? 1 :
			 vhca_table_invalidate(table->children[index], below - 1, page, end);
		if (!below || !table->children[index]->valid)
			vhca_table_set(table, index, entry & ~(u64)VHCA_PTE_VALID);
	}
	return count;
}

u64 vhca_tables_invalidate(struct vhca_tables *tables, u64 first, u64 last)
{
	return vhca_table_invalidate(tables->root, tables->levels - 1, first, last);
}

static void vhca_table_prune(struct vhca_dev *dev, struct vhca_table *table, u32 below, u64 first,
			     u64 last)
{
	for (u64 page = first, end; page <= last; page = end + 1) {
		u32 index = vhca_table_index(page, below);
		u64 entry = *vhca_table_entry(table, index);

		end = vhca_table_entry_end(page, below, last);
		if (below && entry)
			vhca_table_prune(dev, table->children[index], below - 1, page, end);
		if (!entry || (entry & VHCA_PTE_VALID))
			continue;

		vhca_table_set(table, index, 0);
		if (below) {
			vhca_table_free(dev, table->children[index]);
			table->children[index] = NULL;
		} else {
			ib_dma_unmap_page(&dev->ibdev, entry & ~(u64)VHCA_PTE_FLAGS, PAGE_SIZE,
					  DMA_BIDIRECTIONAL);
		}
	}
}

void vhca_tables_prune(struct vhca_tables *tables, u64 first, u64 last)
{
	vhca_table_prune(tables->dev, tables->root, tables->levels - 1, first, last);
}

int vhca_tables_init(struct vhca_tables *tables, struct vhca_dev *dev, u64 last)
{
	tables->dev = dev;
	tables->levels = DIV_ROUND_UP(fls64(last | 1), VHCA_TABLE_SHIFT);
	tables->root = vhca_table_alloc(dev, tables->levels - 1);
	return tables->root ? 0 : -ENOMEM;
}

void vhca_tables_destroy(struct vhca_tables *tables)
{
	u64 last = BIT_ULL(tables->levels * VHCA_TABLE_SHIFT) - 1;

	vhca_tables_invalidate(tables, 0, last);
	vhca_tables_prune(tables, 0, last);
	vhca_table_free(tables->dev, tables->root);
}

struct vhca_page_table vhca_tables_describe(const struct vhca_tables *tables)
{
	return (struct vhca_page_table) {
		.root = tables->root->entries.dma[0],
		.levels = tables->levels,
		.page_shift = PAGE_SHIFT,
	};
}
