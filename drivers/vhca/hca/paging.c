// SPDX-License-Identifier: GPL-2.0
/*
 * On-demand paging. A paged MR mirrors its process's page tables in one of its own. Page faults
 * and prefetches fill that in, and an MMU notifier empties it.
 *
 * This calls hmm_range_fault() itself, and not through ib_umem_odp. That one has arrays for the
 * whole of a range, touched or not, and their meaning differs among the kernels that we support.
 *
 * Lock order: the mmap lock, then paging->mutex. Reclaim takes that mutex, so its holder must not
 * allocate, nor run a command.
 */

#include <linux/hmm.h>
#include <linux/magic.h>
#include <linux/memcontrol.h>
#include <linux/mmu_notifier.h>
#include <linux/sched/mm.h>

#include "page_table.h"
#include "paging.h"

/* Pages for one call of hmm_range_fault(). A divisor of VHCA_TABLE_ENTRIES. */
#define BATCH_PAGES 64
/* Further advice for an MR is ignored while so many prefetches wait. */
#define MAX_PREFETCHES 4096
#define PREFETCH_THREADS 4

struct vhca_paging {
	struct mmu_interval_notifier notifier;
	struct ib_pd *ibpd;
	struct vhca_mr *mr;
	unsigned long base;	/* the address of the first page */
	u64 last_page;		/* of those that the process could have */
	u64 first;		/* the offset of @iova from @base */
	u64 iova;
	u64 length;
	u32 key;
	bool is_writable;

	refcount_t users;	/* one while the MR exists, and one for each fault or advice */
	struct completion unused;
	bool is_dying;

	struct mutex mutex;	/* for the rest */
	struct vhca_tables tables;
	struct list_head prefetches;
	u32 prefetch_count;
	struct work_struct prefetch_work;
};

/* Pages to be filled in, by their numbers in the MR. */
struct vhca_paging_range {
	u64 next;
	u64 last;
	unsigned long hmm_flags;
	atomic64_t *count;
	const bool *is_cancelled;
};

struct vhca_prefetch {
	struct list_head link;
	struct vhca_paging_range range;
};

/* A fault can sleep for as long as a file system likes, so each has a work item of its own. */
static struct workqueue_struct *fault_wq;
/* Prefetches wait only for each other. */
static struct workqueue_struct *prefetch_wq;

static bool vhca_paging_invalidate(struct mmu_interval_notifier *notifier,
				   const struct mmu_notifier_range *range, unsigned long seq)
{
	struct vhca_paging *paging = container_of(notifier, struct vhca_paging, notifier);
	u64 first = (max(range->start, paging->base) - paging->base) >> PAGE_SHIFT;
	u64 last = min_t(u64, (range->end - 1 - paging->base) >> PAGE_SHIFT, paging->last_page);
	struct vhca_bus *bus = paging->tables.dev->bus;
	u64 count;

	if (!mmu_notifier_range_blockable(range))
		return false;

	mutex_lock(&paging->mutex);
	mmu_interval_set_seq(notifier, seq);
	count = vhca_tables_invalidate(&paging->tables, first, last);
	if (count) {
		bus->ops->drain(bus, paging->key);
		vhca_tables_prune(&paging->tables, first, last);
		atomic64_add(count, &paging->mr->counts.invalidations);
	}
	mutex_unlock(&paging->mutex);
	return true;
}

static const struct mmu_interval_notifier_ops vhca_paging_notifier_ops = {
	.invalidate = vhca_paging_invalidate,
};

/* HMM, unlike get_user_pages(), would give us a shadow stack, or the pages of memfd_secret(). */
static bool vhca_paging_is_forbidden(const struct vm_area_struct *vma)
{
	return (vma->vm_flags & VM_SHADOW_STACK) ||
	       (vma->vm_file && file_inode(vma->vm_file)->i_sb->s_magic == SECRETMEM_MAGIC);
}

/* Cuts @hmm to the mapping at its start. */
static int vhca_paging_read_ptes(struct mm_struct *mm, struct hmm_range *hmm)
{
	struct vm_area_struct *vma;
	int err = -EFAULT;

	mmap_read_lock(mm);
	vma = vma_lookup(mm, hmm->start);
	if (vma && !vhca_paging_is_forbidden(vma)) {
		hmm->end = min(hmm->end, vma->vm_end);
		hmm->notifier_seq = mmu_interval_read_begin(hmm->notifier);
		err = hmm_range_fault(hmm);
	}
	mmap_read_unlock(mm);
	return err;
}

/* Returns -EBUSY if an invalidation has come since the PTEs were read. */
static int vhca_paging_commit(struct vhca_paging *paging, struct vhca_spare_tables *spares,
			      const struct hmm_range *hmm, struct vhca_paging_range *range)
{
	u32 count = (hmm->end - hmm->start) >> PAGE_SHIFT;
	int result = -EBUSY;

	for (u32 i = 0; i < count && !paging->is_writable; i++)
		hmm->hmm_pfns[i] &= ~HMM_PFN_WRITE;

	mutex_lock(&paging->mutex);
	if (!mmu_interval_read_retry(hmm->notifier, hmm->notifier_seq))
		result = vhca_tables_fill(&paging->tables, spares, range->next, hmm->hmm_pfns,
					  count);
	mutex_unlock(&paging->mutex);

	if (result == -ENOSPC)
		return vhca_tables_alloc_spares(paging->tables.dev, spares) ?: -EBUSY;
	if (result < 0)
		return result;
	atomic64_add(result, range->count);
	range->next += count;
	return 0;
}

/* Fills in up to @most pages. */
static int vhca_paging_fill_batch(struct vhca_paging *paging, struct vhca_spare_tables *spares,
				  struct vhca_paging_range *range, u32 most)
{
	unsigned long timeout = jiffies + msecs_to_jiffies(HMM_RANGE_DEFAULT_TIMEOUT);
	u64 last = min3(range->last, range->next | (most - 1), paging->last_page);
	unsigned long pfns[BATCH_PAGES];
	struct hmm_range hmm = {
		.notifier = &paging->notifier,
		.start = paging->base + (range->next << PAGE_SHIFT),
		.end = paging->base + ((last + 1) << PAGE_SHIFT),
		.hmm_pfns = pfns,
		.default_flags = range->hmm_flags,
	};
	int err;

	if (range->next > last)
		return -EFAULT;
	do {
		memset(pfns, 0, sizeof(pfns));
		err = vhca_paging_read_ptes(paging->notifier.mm, &hmm) ?:
		      vhca_paging_commit(paging, spares, &hmm, range);
		cond_resched();
	} while (err == -EBUSY && time_before(jiffies, timeout));
	return err;
}

/* On failure, range->next is the page that could not be had. The tables are the process's cost. */
static int vhca_paging_fill(struct vhca_paging *paging, struct vhca_paging_range *range)
{
	struct mm_struct *mm = paging->notifier.mm;
	struct vhca_spare_tables spares = {};
	struct mem_cgroup *memcg, *own_memcg;
	u32 most = BATCH_PAGES;
	int err = 0;

	if (!mmget_not_zero(mm))
		return -EFAULT;
	memcg = get_mem_cgroup_from_mm(mm);
	own_memcg = set_active_memcg(memcg);

	while (!err && range->next <= range->last) {
		if (READ_ONCE(paging->is_dying) || fatal_signal_pending(current) ||
		    (range->is_cancelled && READ_ONCE(*range->is_cancelled)))
			err = -EINTR;
		else
			err = vhca_paging_fill_batch(paging, &spares, range, most);
		/* HMM does not say which page has failed, such as one past the end of a file. */
		if (err == -EFAULT && most > 1) {
			most = 1;
			err = 0;
		}
	}

	set_active_memcg(own_memcg);
	mem_cgroup_put(memcg);
	vhca_tables_free_spares(paging->tables.dev, &spares);
	mmput_async(mm);
	return err;
}

static struct vhca_paging_range vhca_paging_range(u64 offset, u32 length, unsigned long hmm_flags,
						  atomic64_t *count)
{
	return (struct vhca_paging_range) {
		.next = offset >> PAGE_SHIFT,
		.last = (offset + length - 1) >> PAGE_SHIFT,
		.hmm_flags = hmm_flags,
		.count = count,
	};
}

static struct vhca_paging *vhca_paging_get(struct vhca_dev *dev, u32 key)
{
	struct vhca_paging *paging;

	xa_lock(&dev->mrs);
	paging = xa_load(&dev->mrs, FIELD_GET(VHCA_KEY_INDEX, key));
	if (paging && paging->key == key)
		refcount_inc(&paging->users);
	else
		paging = NULL;
	xa_unlock(&dev->mrs);
	return paging;
}

static void vhca_paging_put(struct vhca_paging *paging)
{
	if (refcount_dec_and_test(&paging->users))
		complete(&paging->unused);
}

/* Returns false if the first page cannot be had. After -EBUSY the device just faults again. */
static bool vhca_paging_resolve(struct vhca_qp *qp, const struct vhca_page_fault *fault)
{
	struct vhca_paging *paging = vhca_paging_get(vhca_to_dev(qp->ibqp.device), fault->key);
	struct vhca_paging_range range;
	int err;

	if (!paging)
		return false;

	range = vhca_paging_range(fault->offset, fault->length,
				  HMM_PFN_REQ_FAULT | (fault->is_write ? HMM_PFN_REQ_WRITE : 0),
				  &paging->mr->counts.faults);
	range.is_cancelled = &qp->faults_are_stopped;
	err = fault->is_write && !paging->is_writable ? -EPERM : vhca_paging_fill(paging, &range);
	vhca_paging_put(paging);
	return !err || err == -EBUSY || range.next > fault->offset >> PAGE_SHIFT;
}

static void vhca_paging_fault_work(struct work_struct *work)
{
	struct vhca_fault_work *fault_work = container_of(work, struct vhca_fault_work, work);
	struct vhca_qp *qp = container_of(fault_work, struct vhca_qp, faults[fault_work->side]);
	struct vhca_dev *dev = vhca_to_dev(qp->ibqp.device);
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_QUERY_PAGE_FAULT,
		.object = qp->ibqp.qp_num,
		.page_fault.side = fault_work->side,
	};

	while (!vhca_cmd(dev, &cmd) && cmd.page_fault.length) {
		cmd.page_fault.has_failed = !vhca_paging_resolve(qp, &cmd.page_fault);
		cmd.opcode = VHCA_CMD_RESUME_QP;
	}
}

void vhca_paging_init_qp(struct vhca_qp *qp)
{
	for (u32 side = 0; side < VHCA_SIDES; side++) {
		INIT_WORK(&qp->faults[side].work, vhca_paging_fault_work);
		qp->faults[side].side = side;
	}
}

void vhca_paging_queue_fault(struct vhca_qp *qp, enum vhca_side side)
{
	queue_work(fault_wq, &qp->faults[side].work);
}

void vhca_paging_stop_qp(struct vhca_qp *qp)
{
	WRITE_ONCE(qp->faults_are_stopped, true);
	for (u32 side = 0; side < VHCA_SIDES; side++)
		cancel_work_sync(&qp->faults[side].work);
}

static struct vhca_prefetch *vhca_paging_take_prefetch(struct vhca_paging *paging)
{
	struct vhca_prefetch *prefetch;

	mutex_lock(&paging->mutex);
	prefetch = list_first_entry_or_null(&paging->prefetches, struct vhca_prefetch, link);
	if (prefetch) {
		list_del(&prefetch->link);
		paging->prefetch_count--;
	}
	mutex_unlock(&paging->mutex);
	return prefetch;
}

/* One at a time, so that MRs take turns. */
static void vhca_paging_prefetch_work(struct work_struct *work)
{
	struct vhca_paging *paging = container_of(work, struct vhca_paging, prefetch_work);
	struct vhca_prefetch *prefetch = vhca_paging_take_prefetch(paging);

	if (!prefetch)
		return;
	vhca_paging_fill(paging, &prefetch->range);
	kfree(prefetch);
	queue_work(prefetch_wq, work);
}

static int vhca_paging_queue_prefetch(struct vhca_paging *paging,
				      const struct vhca_paging_range *range)
{
	struct vhca_prefetch *prefetch = kmalloc(sizeof(*prefetch), GFP_KERNEL_ACCOUNT);

	if (!prefetch)
		return -ENOMEM;

	prefetch->range = *range;
	mutex_lock(&paging->mutex);
	if (paging->prefetch_count < MAX_PREFETCHES) {
		list_add_tail(&prefetch->link, &paging->prefetches);
		paging->prefetch_count++;
		prefetch = NULL;
	}
	mutex_unlock(&paging->mutex);
	kfree(prefetch);
	queue_work(prefetch_wq, &paging->prefetch_work);
	return 0;
}

static int vhca_paging_prefetch(struct vhca_paging *paging, const struct ib_sge *sge,
				unsigned long hmm_flags, bool waits)
{
	u64 offset = sge->addr - paging->iova;
	struct vhca_paging_range range = vhca_paging_range(paging->first + offset, sge->length,
							   hmm_flags,
							   &paging->mr->counts.prefetches);
	int err;

	if ((hmm_flags & HMM_PFN_REQ_WRITE) && !paging->is_writable)
		return -EPERM;
	if (sge->addr < paging->iova || sge->length > paging->length ||
	    offset > paging->length - sge->length)
		return -EFAULT;
	if (!sge->length)
		return 0;
	if (!waits)
		return vhca_paging_queue_prefetch(paging, &range);

	do
		err = vhca_paging_fill(paging, &range);
	while (err == -EBUSY);
	return err == -EPERM ? -EFAULT : err;
}

/* The errors are those of ibv_advise_mr(3). */
int vhca_paging_advise(struct ib_pd *ibpd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
		       struct ib_sge *sges, u32 count, struct uverbs_attr_bundle *attrs)
{
	static const unsigned long hmm_flags[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = HMM_PFN_REQ_FAULT,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = HMM_PFN_REQ_FAULT | HMM_PFN_REQ_WRITE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] = 0,
	};
	struct vhca_dev *dev = vhca_to_dev(ibpd->device);
	int err = 0;

	if (advice >= ARRAY_SIZE(hmm_flags))
		return -EOPNOTSUPP;

	for (u32 i = 0; i < count && !err; i++) {
		struct vhca_paging *paging = vhca_paging_get(dev, sges[i].lkey);

		if (!paging)
			return -ENOENT;
		err = paging->ibpd != ibpd ? -EPERM :
		      vhca_paging_prefetch(paging, &sges[i], hmm_flags[advice],
					   flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH);
		vhca_paging_put(paging);
	}
	return err;
}

struct vhca_paging *vhca_paging_create(struct ib_pd *ibpd, struct vhca_mr *mr, u64 start,
				       struct vhca_create_mr *desc)
{
	unsigned long base = ALIGN_DOWN(start, PAGE_SIZE), size;
	struct vhca_paging *paging;
	int err;

	if (!desc->length || start >= TASK_SIZE || desc->length > U64_MAX - start)
		return ERR_PTR(-EINVAL);
	/* An implicit MR has all addresses, of which the process can have only these. */
	size = PAGE_ALIGN(min_t(u64, start + desc->length, TASK_SIZE)) - base;

	paging = kzalloc(sizeof(*paging), GFP_KERNEL_ACCOUNT);
	if (!paging)
		return ERR_PTR(-ENOMEM);

	paging->ibpd = ibpd;
	paging->mr = mr;
	paging->base = base;
	paging->last_page = (size >> PAGE_SHIFT) - 1;
	paging->first = start - base;
	paging->iova = desc->iova;
	paging->length = desc->length;
	paging->is_writable = desc->access & VHCA_ACCESS_LOCAL_WRITE;
	refcount_set(&paging->users, 1);
	init_completion(&paging->unused);
	mutex_init(&paging->mutex);
	INIT_LIST_HEAD(&paging->prefetches);
	INIT_WORK(&paging->prefetch_work, vhca_paging_prefetch_work);

	err = vhca_tables_init(&paging->tables, vhca_to_dev(ibpd->device), paging->last_page);
	if (err)
		goto free;
	err = mmu_interval_notifier_insert(&paging->notifier, current->mm, base, size,
					   &vhca_paging_notifier_ops);
	if (err)
		goto destroy_tables;
	desc->table = vhca_tables_describe(&paging->tables);
	return paging;

destroy_tables:
	vhca_tables_destroy(&paging->tables);
free:
	kfree(paging);
	return ERR_PTR(err);
}

void vhca_paging_publish(struct vhca_paging *paging, u32 key)
{
	paging->key = key;
	/* The index is reserved, so this does not allocate. */
	xa_store(&paging->tables.dev->mrs, FIELD_GET(VHCA_KEY_INDEX, key), paging, GFP_KERNEL);
}

void vhca_paging_destroy(struct vhca_paging *paging)
{
	WRITE_ONCE(paging->is_dying, true);
	vhca_paging_put(paging);
	wait_for_completion(&paging->unused);
	cancel_work_sync(&paging->prefetch_work);
	while (paging->prefetch_count)
		kfree(vhca_paging_take_prefetch(paging));

	mmu_interval_notifier_remove(&paging->notifier);
	vhca_tables_destroy(&paging->tables);
	kfree(paging);
}

void vhca_paging_stop_leaked(struct vhca_dev *dev)
{
	struct vhca_paging *paging;
	unsigned long index;

	xa_for_each(&dev->mrs, index, paging) {
		vhca_cmd_destroy(dev, VHCA_CMD_DESTROY_MR, paging->key);
		xa_erase(&dev->mrs, index);
		paging->mr->paging = NULL;
		vhca_paging_destroy(paging);
	}
}

int __init vhca_paging_init(void)
{
	fault_wq = alloc_workqueue("vhca_page_fault", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!fault_wq)
		return -ENOMEM;
	prefetch_wq = alloc_workqueue("vhca_prefetch", WQ_UNBOUND, PREFETCH_THREADS);
	if (prefetch_wq)
		return 0;
	destroy_workqueue(fault_wq);
	return -ENOMEM;
}

void vhca_paging_exit(void)
{
	destroy_workqueue(prefetch_wq);
	destroy_workqueue(fault_wq);
}
