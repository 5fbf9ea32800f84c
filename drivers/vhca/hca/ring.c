// SPDX-License-Identifier: GPL-2.0

#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "cmd.h"
#include "ring.h"

/* For a process it is freed with the entry, so that an mmap() under way can outlast the ring. */
struct vhca_ring_backing {
	struct vhca_memory memory;
	u32 requested;
	/* For a process's ring. */
	struct mm_struct *charged;
	bool has_entry;
	struct rdma_user_mmap_entry entry;
	unsigned long mapped_at;
};

static size_t ring_size(const struct vhca_ring *ring)
{
	return PAGE_ALIGN(sizeof(*ring->header) + ((size_t)(ring->mask + 1) << ring->entry_shift));
}

/* Other adapters' rings are pinned user memory, so ours count against the same limit. */
static int charge(struct vhca_ring *ring)
{
	s64 pages = ring_size(ring) >> PAGE_SHIFT;
	u64 pinned = atomic64_add_return(pages, &current->mm->pinned_vm);

	if (pinned > rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT && !capable(CAP_IPC_LOCK)) {
		atomic64_sub(pages, &current->mm->pinned_vm);
		return -ENOMEM;
	}
	ring->backing->charged = current->mm;
	mmgrab(current->mm);
	return 0;
}

static void uncharge(struct vhca_ring *ring)
{
	struct mm_struct *mm = ring->backing->charged;

	if (mm) {
		atomic64_sub(ring_size(ring) >> PAGE_SHIFT, &mm->pinned_vm);
		mmdrop(mm);
	}
}

static int offer_mapping(struct vhca_ring *ring, struct ib_udata *udata)
{
	struct uverbs_attr_bundle *attrs = container_of(udata, typeof(*attrs), driver_udata);
	struct vhca_ring_backing *backing = ring->backing;
	int err = rdma_user_mmap_entry_insert(attrs->context, &backing->entry, ring_size(ring));

	backing->has_entry = !err;
	return err;
}

static void vhca_ring_free_backing(struct vhca_ring_backing *backing)
{
	vhca_memory_free(&backing->memory);
	kfree(backing);
}

int vhca_ring_create(struct vhca_dev *dev, struct vhca_ring *ring, u32 depth,
		     enum vhca_limit limit, u32 entry_size, struct ib_udata *udata)
{
	int err;

	if (depth > vhca_limit(dev, limit))
		return -EINVAL;

	ring->mask = roundup_pow_of_two(depth + 1) - 1;
	/* As on mlx5. With twice the slots that were asked for, a queue could overrun its CQ. */
	if (limit == VHCA_LIMIT_QP_WR && is_power_of_2(depth))
		ring->depth = depth;
	else
		ring->depth = vhca_grant(dev, limit, depth, ring->mask);
	ring->entry_shift = order_base_2(entry_size);

	ring->backing = kzalloc(sizeof(*ring->backing), GFP_KERNEL_ACCOUNT);
	if (!ring->backing)
		return -ENOMEM;

	ring->backing->requested = depth;
	err = (udata ? charge(ring) : 0) ?:
	      vhca_memory_alloc(dev, &ring->backing->memory, ring_size(ring));
	if (err) {
		uncharge(ring);
		kfree(ring->backing);
		return err;
	}

	ring->header = ring->backing->memory.cpu;
	ring->header->entry_shift = ring->entry_shift;
	ring->header->index_mask = ring->mask;

	err = udata ? offer_mapping(ring, udata) : 0;
	if (err)
		vhca_ring_destroy(dev, ring);
	return err;
}

void vhca_ring_destroy(struct vhca_dev *dev, struct vhca_ring *ring)
{
	struct vhca_ring_backing *backing = ring->backing;

	uncharge(ring);
	vhca_memory_unmap(dev, &backing->memory);
	if (backing->has_entry)
		rdma_user_mmap_entry_remove(&backing->entry);
	else
		vhca_ring_free_backing(backing);
}

int vhca_ring_describe(struct vhca_dev *dev, const struct vhca_ring *ring,
		       struct vhca_ring_desc *desc, struct vhca_chain *chain)
{
	const struct vhca_memory *memory = &ring->backing->memory;

	desc->entries = ring->mask + 1;
	desc->entry_shift = ring->entry_shift;
	desc->depth = ring->depth;
	desc->requested = ring->backing->requested;
	return vhca_chain_build(dev, chain, &desc->pages, memory->pages, memory->count);
}

int vhca_ring_cmd(struct vhca_dev *dev, const struct vhca_ring *ring, struct vhca_command *cmd,
		  struct vhca_ring_desc *desc)
{
	struct vhca_chain chain;
	int err = vhca_ring_describe(dev, ring, desc, &chain) ?: vhca_cmd(dev, cmd);

	vhca_chain_free(dev, &chain);
	return err;
}

struct mminfo vhca_ring_mminfo(const struct vhca_ring *ring)
{
	return (struct mminfo) {
		.offset = rdma_user_mmap_get_offset(&ring->backing->entry),
		.size = ring_size(ring),
	};
}

struct vhca_user_ring vhca_ring_for_library(const struct vhca_ring *ring)
{
	return (struct vhca_user_ring) {
		.address = READ_ONCE(ring->backing->mapped_at),
		.mask = ring->mask,
		.entry_shift = ring->entry_shift,
		.depth = ring->depth,
		.max_sge = ring->max_sge,
	};
}

/*
 * A ring's pages stay for as long as they are mapped, and nothing tells us when that ends. So
 * the charge cannot follow them, and what a process has mapped is held to the limit by itself.
 */
static bool may_map(struct vm_area_struct *vma)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT, pages = vma_pages(vma);
	struct vm_area_struct *other;
	struct vma_iterator iterator;

	/* Mapped rings are among a process's file pages, so few need the search. */
	if (get_mm_counter(vma->vm_mm, MM_FILEPAGES) + pages <= limit ||
	    ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK))
		return true;

	vma_iter_init(&iterator, vma->vm_mm, 0);
	for_each_vma(iterator, other)
		if (other->vm_ops == vma->vm_ops && other->vm_flags & VM_MIXEDMAP)
			pages += vma_pages(other);
	return pages <= limit;
}

/* The VMA gets references to the pages and no operations of ours: it can outlive the module. */
int vhca_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(context, vma);
	struct vhca_ring_backing *backing;
	int err;

	if (!entry)
		return -EINVAL;
	err = may_map(vma) ? 0 : -ENOMEM;
	backing = container_of(entry, struct vhca_ring_backing, entry);
	for (u32 i = 0; !err && i < entry->npages; i++)
		err = vm_insert_page(vma, vma->vm_start + i * PAGE_SIZE,
				     vhca_memory_page(&backing->memory, i));
	if (!err)
		WRITE_ONCE(backing->mapped_at, vma->vm_start);
	rdma_user_mmap_entry_put(entry);
	return err;
}

void vhca_mmap_free(struct rdma_user_mmap_entry *entry)
{
	vhca_ring_free_backing(container_of(entry, struct vhca_ring_backing, entry));
}
