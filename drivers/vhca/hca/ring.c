// SPDX-License-Identifier: GPL-2.0
/* The rings of work queues and CQs, and their mapping into a process. */

#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "objects.h"

/* A process's backing is freed with @entry, so that an mmap() under way can outlast the ring. */
struct vhca_ring_backing {
	struct vhca_dma_buffer buffer;
	u32 requested;
	/* The rest is for a process's ring. */
	struct mm_struct *charged;
	bool has_entry;
	struct rdma_user_mmap_entry entry;
	unsigned long mapped_at;
};

static size_t vhca_ring_size(const struct vhca_ring *ring)
{
	return PAGE_ALIGN(sizeof(*ring->header) + ((size_t)(ring->mask + 1) << ring->entry_shift));
}

/* Other adapters' rings are pinned user memory, so these count against RLIMIT_MEMLOCK too. */
static int vhca_ring_charge(struct vhca_dev *dev, struct vhca_ring *ring)
{
	s64 pages = vhca_ring_size(ring) >> PAGE_SHIFT;
	u64 pinned = atomic64_add_return(pages, &current->mm->pinned_vm);

	if (pinned > rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT && !capable(CAP_IPC_LOCK)) {
		atomic64_sub(pages, &current->mm->pinned_vm);
		vhca_limit_note_shortage(dev, VHCA_SHORTAGE_MEMLOCK, vhca_ring_size(ring));
		return -ENOMEM;
	}
	ring->backing->charged = current->mm;
	mmgrab(current->mm);
	return 0;
}

static void vhca_ring_uncharge(struct vhca_ring *ring)
{
	struct mm_struct *mm = ring->backing->charged;

	if (mm) {
		atomic64_sub(vhca_ring_size(ring) >> PAGE_SHIFT, &mm->pinned_vm);
		mmdrop(mm);
	}
}

static int vhca_ring_add_mmap_entry(struct vhca_ring *ring, struct ib_udata *udata)
{
	struct uverbs_attr_bundle *attrs = container_of(udata, typeof(*attrs), driver_udata);
	struct vhca_ring_backing *backing = ring->backing;
	int err;

	/* The offset only names the ring. ib_core would fill a slot for each page of the entry. */
	err = rdma_user_mmap_entry_insert(attrs->context, &backing->entry, PAGE_SIZE);
	backing->has_entry = !err;
	return err;
}

static void vhca_ring_free_backing(struct vhca_ring_backing *backing)
{
	vhca_dma_free_pages(&backing->buffer);
	kfree(backing);
}

/* Refuses a @depth over @limit, and may round it up as far as @limit. Rounds @entry_size up. */
int vhca_ring_create(struct vhca_dev *dev, struct vhca_ring *ring, u32 depth,
		     enum vhca_limit limit, u32 entry_size, struct ib_udata *udata)
{
	int err;

	if (depth > vhca_limit(dev, limit))
		return -EINVAL;

	ring->mask = roundup_pow_of_two(depth + 1) - 1;
	/*
	 * A work queue whose depth is a power of two gets just that depth, as on mlx5. Its ring has
	 * twice the slots, and with all of them the queue could overrun its CQ.
	 */
	if (limit == VHCA_LIMIT_QP_WR && is_power_of_2(depth))
		ring->depth = depth;
	else
		ring->depth = vhca_limit_grant(dev, limit, depth, ring->mask);
	ring->entry_shift = order_base_2(entry_size);

	ring->backing = kzalloc(sizeof(*ring->backing), GFP_KERNEL_ACCOUNT);
	if (!ring->backing)
		return -ENOMEM;

	ring->backing->requested = depth;
	err = (udata ? vhca_ring_charge(dev, ring) : 0) ?:
	      vhca_dma_alloc(dev, &ring->backing->buffer, vhca_ring_size(ring), !udata);
	if (err) {
		vhca_ring_uncharge(ring);
		kfree(ring->backing);
		return err;
	}

	ring->header = ring->backing->buffer.cpu;
	ring->header->entry_shift = ring->entry_shift;
	ring->header->index_mask = ring->mask;

	err = udata ? vhca_ring_add_mmap_entry(ring, udata) : 0;
	if (err)
		vhca_ring_destroy(dev, ring);
	return err;
}

/* Each WQE has @header bytes, then room for at least @sges SGEs or @bytes of inline data. */
int vhca_ring_create_wq(struct vhca_dev *dev, struct vhca_wq *wq, u32 depth, u32 header, u32 sges,
			u32 bytes, struct ib_udata *udata)
{
	const u32 sge_size = sizeof(struct vhca_sge);
	int err;

	if (sges > vhca_limit(dev, VHCA_LIMIT_SGE) || bytes > vhca_limit(dev, VHCA_LIMIT_INLINE))
		return -EINVAL;
	err = vhca_ring_create(dev, &wq->ring, depth, VHCA_LIMIT_QP_WR,
			       header + max(sges * sge_size, bytes), udata);
	if (err)
		return err;

	wq->ring.max_sge = vhca_limit_grant(dev, VHCA_LIMIT_SGE, sges,
					    (BIT(wq->ring.entry_shift) - header) / sge_size);
	spin_lock_init(&wq->lock);
	return 0;
}

void vhca_ring_destroy(struct vhca_dev *dev, struct vhca_ring *ring)
{
	struct vhca_ring_backing *backing = ring->backing;

	vhca_ring_uncharge(ring);
	vhca_dma_unmap(dev, &backing->buffer);
	if (backing->has_entry)
		rdma_user_mmap_entry_remove(&backing->entry);
	else
		vhca_ring_free_backing(backing);
}

/* Fills in @desc for a command. The caller frees @list even if this fails. */
int vhca_ring_describe(struct vhca_dev *dev, const struct vhca_ring *ring,
		       struct vhca_ring_desc *desc, struct vhca_dma_list *list)
{
	desc->entries = ring->mask + 1;
	desc->entry_shift = ring->entry_shift;
	desc->depth = ring->depth;
	desc->requested = ring->backing->requested;
	return vhca_dma_build_list(dev, list, &desc->pages, &ring->backing->buffer);
}

/* Runs @cmd, after filling in @desc, which is a member of it. */
int vhca_ring_cmd(struct vhca_dev *dev, const struct vhca_ring *ring, struct vhca_command *cmd,
		  struct vhca_ring_desc *desc)
{
	struct vhca_dma_list list;
	int err = vhca_ring_describe(dev, ring, desc, &list) ?: vhca_cmd(dev, cmd);

	vhca_dma_free_list(dev, &list);
	return err;
}

/*
 * An entry of any ring. vhca_ring_entry() does not work on a process's, which is not contiguous in
 * the kernel. Only the first VHCA_RING_ALIGN bytes are sure to be in the same page.
 */
void *vhca_ring_at(const struct vhca_ring *ring, u32 index)
{
	size_t offset = sizeof(*ring->header) + ((size_t)(index & ring->mask) << ring->entry_shift);

	static_assert(sizeof(*ring->header) % VHCA_RING_ALIGN == 0);
	return page_address(ring->backing->buffer.pages[offset / PAGE_SIZE]) + offset % PAGE_SIZE;
}

/* What the stock provider needs to map the ring. */
struct mminfo vhca_ring_mminfo(const struct vhca_ring *ring)
{
	return (struct mminfo) {
		.offset = rdma_user_mmap_get_offset(&ring->backing->entry),
		.size = vhca_ring_size(ring),
	};
}

/* What libvhca needs to use the ring, once the stock provider has mapped it. */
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
 * A ring's pages stay for as long as they are mapped, and the driver is not told of an unmap. So
 * pinned_vm cannot count them once the ring is destroyed. Instead, all rings that a process has
 * mapped must fit RLIMIT_MEMLOCK by themselves.
 */
static bool vhca_ring_may_map(struct vm_area_struct *vma)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT, pages = vma_pages(vma);
	struct vm_area_struct *other;
	struct vma_iterator iterator;

	/* Mapped rings are among a process's file pages, so that count mostly spares the walk. */
	if (get_mm_counter(vma->vm_mm, MM_FILEPAGES) + pages <= limit ||
	    ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK))
		return true;

	vma_iter_init(&iterator, vma->vm_mm, 0);
	for_each_vma(iterator, other)
		if (other->vm_ops == vma->vm_ops && other->vm_flags & VM_MIXEDMAP)
			pages += vma_pages(other);
	return pages <= limit;
}

/* The VMA gets references to the pages and none of vhca's operations: it can outlive the module. */
int vhca_ring_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get_pgoff(context, vma->vm_pgoff);
	unsigned long pages = vma_pages(vma);
	struct vhca_ring_backing *backing;
	int err;

	if (!entry)
		return -EINVAL;
	backing = container_of(entry, struct vhca_ring_backing, entry);
	if (!(vma->vm_flags & VM_SHARED) || pages != backing->buffer.count)
		err = -EINVAL;
	else
		err = vhca_ring_may_map(vma) ? 0 : -ENOMEM;
	err = err ?: vm_insert_pages(vma, vma->vm_start, backing->buffer.pages, &pages);
	if (!err)
		WRITE_ONCE(backing->mapped_at, vma->vm_start);
	rdma_user_mmap_entry_put(entry);
	return err;
}

void vhca_ring_mmap_free(struct rdma_user_mmap_entry *entry)
{
	vhca_ring_free_backing(container_of(entry, struct vhca_ring_backing, entry));
}
