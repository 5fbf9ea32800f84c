// SPDX-License-Identifier: GPL-2.0

#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>

#include "cmd.h"
#include "ring.h"

/* Owns a user ring's memory, so that an mmap() under way can outlast the ring. */
struct vhca_mapping {
	struct rdma_user_mmap_entry entry;
	void *cpu;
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
	ring->charged = current->mm;
	mmgrab(ring->charged);
	return 0;
}

static void uncharge(struct vhca_ring *ring)
{
	if (ring->charged) {
		atomic64_sub(ring_size(ring) >> PAGE_SHIFT, &ring->charged->pinned_vm);
		mmdrop(ring->charged);
	}
}

static int offer_mapping(struct vhca_ring *ring, struct ib_udata *udata)
{
	struct uverbs_attr_bundle *attrs = container_of(udata, typeof(*attrs), driver_udata);
	struct vhca_mapping *mapping = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);
	int err;

	if (!mapping)
		return -ENOMEM;

	mapping->cpu = ring->header;
	err = rdma_user_mmap_entry_insert(attrs->context, &mapping->entry, ring_size(ring));
	if (err)
		kfree(mapping);
	else
		ring->mapping = &mapping->entry;
	return err;
}

int vhca_ring_create(struct vhca_dev *dev, struct vhca_ring *ring, u32 depth,
		     enum vhca_limit limit, u32 entry_size, struct ib_udata *udata)
{
	int err;

	if (depth > vhca_limit(dev, limit))
		return -EINVAL;

	ring->mask = roundup_pow_of_two(depth + 1) - 1;
	ring->depth = vhca_grant(dev, limit, depth, ring->mask);
	ring->entry_shift = order_base_2(entry_size);

	err = udata ? charge(ring) : 0;
	if (err)
		return err;
	err = vhca_memory_alloc(dev, &ring->memory, ring_size(ring));
	if (err) {
		uncharge(ring);
		return err;
	}

	ring->header = ring->memory.cpu;
	ring->header->entry_shift = ring->entry_shift;
	ring->header->index_mask = ring->mask;

	err = udata ? offer_mapping(ring, udata) : 0;
	if (err)
		vhca_ring_destroy(dev, ring);
	return err;
}

void vhca_ring_destroy(struct vhca_dev *dev, struct vhca_ring *ring)
{
	void *cpu = vhca_memory_unmap(dev, &ring->memory);

	if (ring->mapping)
		rdma_user_mmap_entry_remove(ring->mapping);
	else
		vfree(cpu);
	uncharge(ring);
}

int vhca_ring_describe(struct vhca_dev *dev, const struct vhca_ring *ring,
		       struct vhca_ring_desc *desc, struct vhca_chain *chain)
{
	desc->entries = ring->mask + 1;
	desc->entry_shift = ring->entry_shift;
	desc->depth = ring->depth;
	return vhca_chain_build(dev, chain, &desc->pages, ring->memory.pages, ring->memory.count);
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
		.offset = rdma_user_mmap_get_offset(ring->mapping),
		.size = ring_size(ring),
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
	void *cpu;
	int err;

	if (!entry)
		return -EINVAL;
	err = may_map(vma) ? 0 : -ENOMEM;
	cpu = container_of(entry, struct vhca_mapping, entry)->cpu;
	for (size_t offset = 0; !err && offset < entry->npages * PAGE_SIZE; offset += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + offset, vmalloc_to_page(cpu + offset));
	rdma_user_mmap_entry_put(entry);
	return err;
}

void vhca_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct vhca_mapping *mapping = container_of(entry, struct vhca_mapping, entry);

	vfree(mapping->cpu);
	kfree(mapping);
}
