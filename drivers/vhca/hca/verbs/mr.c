// SPDX-License-Identifier: GPL-2.0
/* Memory regions and memory windows, which share one space of keys. */

#include <rdma/ib_umem.h>

#include "hca/paging.h"
#include "hca/stack.h"
#include "hca/stale.h"
#include "verbs.h"

#define KEY_RANGE XA_LIMIT(1, FIELD_MAX(VHCA_KEY_INDEX))
#define HINTS (IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)
/* Under a check an MR's rkey differs from its lkey in this bit, so that a mix-up fails. */
#define RKEY_FLIP 0x80

struct vhca_mw {
	struct ib_mw ibmw;
	u32 first_key;
};

static int vhca_mr_create_key(struct ib_pd *ibpd, const struct vhca_create_mr *desc, u32 *key)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_CREATE_MR, .mr = *desc };
	struct vhca_dev *dev = vhca_to_dev(ibpd->device);
	int err = -ENOMEM;
	u32 index;

	if (!vhca_pd_charge(ibpd, VHCA_QUOTA_KEY))
		return err;
	/* Indices are cyclic, so that a stale key stays invalid for as long as possible. */
	if (xa_alloc_cyclic(&dev->mrs, &index, NULL, KEY_RANGE, &dev->next_mr, GFP_KERNEL) < 0)
		goto uncharge;

	cmd.object = FIELD_PREP(VHCA_KEY_INDEX, index) | FIELD_PREP(VHCA_KEY_TAG, get_random_u8());
	cmd.mr.pdn = vhca_to_pd(ibpd)->pdn;
	err = vhca_cmd(dev, &cmd);
	if (err)
		goto free_index;
	*key = cmd.object;
	vhca_stack_log_object(dev, &ibpd->res, "mr", index, "created");
	return 0;

free_index:
	xa_erase(&dev->mrs, index);
uncharge:
	vhca_pd_uncharge(ibpd, VHCA_QUOTA_KEY);
	return err;
}

/*
 * The index stays reserved until the next is freed. Otherwise the xarray would allocate and free
 * three nodes for each MR of a program that registers a buffer for one transfer.
 */
static void vhca_mr_free_index(struct vhca_dev *dev, u32 index)
{
	xa_lock(&dev->mrs);
	if (xa_load(&dev->mrs, index))
		__xa_store(&dev->mrs, index, NULL, 0);
	__xa_erase(&dev->mrs, dev->freed_mr);
	dev->freed_mr = index;
	xa_unlock(&dev->mrs);
}

static int vhca_mr_destroy_key(struct ib_pd *ibpd, u32 key, bool at_exit)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_DESTROY_MR,
		.object = key,
		.value = at_exit,
	};
	struct vhca_dev *dev = vhca_to_dev(ibpd->device);
	u32 index = FIELD_GET(VHCA_KEY_INDEX, key);
	int err;

	vhca_stack_log_object(dev, &ibpd->res, "mr", index, "destroyed");
	err = vhca_cmd_unless_lost(dev, &cmd);
	if (err)
		return err;
	vhca_mr_free_index(dev, index);
	vhca_pd_uncharge(ibpd, VHCA_QUOTA_KEY);
	return 0;
}

static void vhca_mr_free(struct ib_device *ibdev, struct vhca_mr *mr)
{
	if (mr->capacity)
		ib_dma_unmap_single(ibdev, mr->pages_dma, mr->capacity * sizeof(*mr->pages),
				    DMA_TO_DEVICE);
	kfree(mr->pages);
	if (mr->watch)
		vhca_stale_unwatch(mr->watch);
	if (VHCA_HAS_PAGING && mr->paging)
		vhca_paging_destroy(mr->paging);
	ib_umem_release(mr->umem);
	kfree(mr);
}

/* Gives @mr its key. Frees @mr if that fails, or if the caller's earlier step left an @err. */
static struct ib_mr *vhca_mr_finish(struct ib_pd *ibpd, struct vhca_mr *mr,
				    const struct vhca_create_mr *desc, int err)
{
	err = err ?: vhca_mr_create_key(ibpd, desc, &mr->first_key);
	if (err) {
		vhca_mr_free(ibpd->device, mr);
		return ERR_PTR(err);
	}

	mr->kind = desc->kind;
	mr->ibmr.lkey = mr->first_key;
	mr->ibmr.rkey = mr->first_key ^ desc->rkey_flip;
	return &mr->ibmr;
}

/*
 * A DMA MR reaches all memory, so each belongs to one kernel PD, where no user QP can name it. For
 * the same reason there is no device-wide local DMA lkey.
 */
static struct ib_mr *vhca_mr_get_dma(struct ib_pd *ibpd, int access)
{
	struct vhca_create_mr desc = { .kind = VHCA_MR_DMA, .access = access & VHCA_ACCESS_ALL };
	struct vhca_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);

	return mr ? vhca_mr_finish(ibpd, mr, &desc, 0) : ERR_PTR(-ENOMEM);
}

static bool vhca_mr_is_in(struct scatterlist *sg, unsigned long kind)
{
	return region_intersects(sg_phys(sg), sg->length, IORESOURCE_MEM, kind) ==
	       REGION_INTERSECTS;
}

static bool vhca_mr_is_persistent(struct ib_umem *umem)
{
	struct scatterlist *sg;
	int i;

	for_each_sgtable_sg(&umem->sgt_append.sgt, sg, i)
		if (!is_zone_device_page(sg_page(sg)) ||
		    !(vhca_mr_is_in(sg, IORES_DESC_PERSISTENT_MEMORY) ||
		      vhca_mr_is_in(sg, IORES_DESC_PERSISTENT_MEMORY_LEGACY)))
			return false;
	return true;
}

/* Builds the MR's page list, in the largest pages that the memory allows. */
static int vhca_mr_describe_umem(struct vhca_dev *dev, struct vhca_mr *mr,
				 struct vhca_create_mr *desc, struct vhca_dma_list *list)
{
	unsigned long size = ib_umem_find_best_pgsz(mr->umem, VHCA_PAGE_SIZES, desc->iova);
	struct ib_block_iter iter;

	if (!size)
		return -EINVAL;
	/* Another MR of the same memory may be the one that is flushed. */
	if (vhca_can_persist(dev) && vhca_mr_is_persistent(mr->umem))
		desc->access |= VHCA_WRITE_BACK;
	else if (desc->access & VHCA_ACCESS_PERSIST)
		return -EOPNOTSUPP;

	mr->ibmr.page_size = size;
	list->count = ib_umem_num_dma_blocks(mr->umem, size);
	rdma_umem_for_each_dma_block(mr->umem, &iter, size)
		if (!vhca_dma_add_page(list, rdma_block_iter_dma_address(&iter)))
			return -ENOMEM;
	return vhca_dma_map_list(dev, list, &desc->pages, ilog2(size));
}

/* The pages of a paged MR can change, so it cannot promise that they are persistent. */
static bool vhca_mr_access_is_supported(const struct vhca_dev *dev, int access)
{
	int extra = access & ~(VHCA_ACCESS_ALL | VHCA_ZERO_BASED | HINTS);

	return !extra || (extra == IB_ACCESS_ON_DEMAND && VHCA_HAS_PAGING) ||
	       (extra == VHCA_ACCESS_PERSIST && vhca_can_persist(dev));
}

static struct ib_mr *vhca_mr_reg_paged(struct ib_pd *ibpd, u64 start, struct vhca_create_mr *desc)
{
	struct vhca_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	struct vhca_paging *paging;
	struct ib_mr *ibmr;

	if (!mr)
		return ERR_PTR(-ENOMEM);

	desc->kind = VHCA_MR_PAGED;
	paging = vhca_paging_create(ibpd, mr, start, desc);
	mr->paging = IS_ERR(paging) ? NULL : paging;
	mr->ibmr.page_size = PAGE_SIZE;
	ibmr = vhca_mr_finish(ibpd, mr, desc, PTR_ERR_OR_ZERO(paging));
	if (!IS_ERR(ibmr))
		vhca_paging_publish(paging, mr->first_key);
	return ibmr;
}

static struct ib_mr *vhca_mr_reg_user(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
				      int access, VHCA_REG_MR_ARGS)
{
	struct vhca_create_mr desc = {
		.kind = VHCA_MR_PINNED,
		.iova = iova,
		.length = length,
		.access = vhca_mr_flags(access) | (access & VHCA_ACCESS_PERSIST),
		.rkey_flip = vhca_check_is_running(vhca_to_dev(ibpd->device)) ? RKEY_FLIP : 0,
	};
	struct vhca_dev *dev = vhca_to_dev(ibpd->device);
	struct vhca_dma_list list = {};
	struct ib_umem *umem;
	struct ib_mr *ibmr;
	struct vhca_mr *mr;

	if (!vhca_mr_access_is_supported(dev, access))
		return ERR_PTR(-EOPNOTSUPP);
	if (offset_in_page(start) != offset_in_page(iova))
		return ERR_PTR(-EINVAL);

	if (VHCA_HAS_PAGING && (access & IB_ACCESS_ON_DEMAND) && length)
		return vhca_mr_reg_paged(ibpd, start, &desc);

	/* An empty MR has a key and no pages. */
	umem = !length ? NULL : ib_umem_get_va(ibpd->device, start, length, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}

	mr->umem = umem;
	ibmr = vhca_mr_finish(ibpd, mr, &desc,
			      umem ? vhca_mr_describe_umem(dev, mr, &desc, &list) : 0);
	vhca_dma_free_list(dev, &list);
	if (vhca_check_is_running(dev) && umem && !IS_ERR(ibmr))
		mr->watch = vhca_stale_watch(dev, mr);
	return ibmr;
}

static int vhca_mr_alloc_page_list(struct ib_device *ibdev, struct vhca_mr *mr, u32 capacity)
{
	mr->pages = kcalloc(capacity, sizeof(*mr->pages), GFP_KERNEL);
	if (!mr->pages)
		return -ENOMEM;
	mr->pages_dma = ib_dma_map_single(ibdev, mr->pages, capacity * sizeof(*mr->pages),
					  DMA_TO_DEVICE);
	if (ib_dma_mapping_error(ibdev, mr->pages_dma))
		return -ENOMEM;
	mr->capacity = capacity;
	return 0;
}

static struct ib_mr *vhca_mr_alloc(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
{
	struct vhca_create_mr desc = { .kind = VHCA_MR_FAST, .pages.count = max_pages };
	struct vhca_mr *mr;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (!max_pages || max_pages > VHCA_MAX_FAST_PAGES)
		return ERR_PTR(-EINVAL);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	return vhca_mr_finish(ibpd, mr, &desc,
			      vhca_mr_alloc_page_list(ibpd->device, mr, max_pages));
}

static int vhca_mr_add_page(struct ib_mr *ibmr, u64 dma)
{
	struct vhca_mr *mr = vhca_to_mr(ibmr);

	if (mr->count == mr->capacity)
		return -ENOMEM;
	mr->pages[mr->count++] = dma;
	return 0;
}

static int vhca_mr_map_sg(struct ib_mr *ibmr, struct scatterlist *sg, int entries,
			  unsigned int *offset)
{
	struct vhca_mr *mr = vhca_to_mr(ibmr);
	size_t size = mr->capacity * sizeof(*mr->pages);
	int mapped;

	if (!mr->capacity || !is_power_of_2(ibmr->page_size) ||
	    !(ibmr->page_size & VHCA_PAGE_SIZES))
		return -EINVAL;

	mr->count = 0;
	ib_dma_sync_single_for_cpu(ibmr->device, mr->pages_dma, size, DMA_TO_DEVICE);
	mapped = ib_sg_to_pages(ibmr, sg, entries, offset, vhca_mr_add_page);
	ib_dma_sync_single_for_device(ibmr->device, mr->pages_dma, size, DMA_TO_DEVICE);
	return mapped;
}

/* Whether ib_uverbs is destroying a closed file's objects, for which it passes an empty request. */
static bool vhca_mr_is_cleanup(struct ib_udata *udata)
{
	struct uverbs_attr_bundle *attrs = container_of(udata, typeof(*attrs), driver_udata);

	return !attrs->ucore.inlen && bitmap_empty(attrs->attr_present, UVERBS_API_ATTR_BKEY_LEN);
}

static int vhca_mr_dereg(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct vhca_dev *dev = vhca_to_dev(ibmr->device);
	struct vhca_mr *mr = vhca_to_mr(ibmr);
	u64 trap = vhca_check_trap_begin(dev);
	int err;

	if (vhca_check_is_running(dev))
		vhca_check_report_waits(dev, udata);
	err = vhca_mr_destroy_key(ibmr->pd, mr->first_key, udata && vhca_mr_is_cleanup(udata));
	if (udata && !vhca_mr_is_cleanup(udata))
		vhca_check_trap_end(dev, trap);
	if (!err)
		vhca_mr_free(ibmr->device, mr);
	return err;
}

static int vhca_mr_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct vhca_mw *mw = container_of(ibmw, struct vhca_mw, ibmw);
	struct vhca_create_mr desc = {
		.kind = ibmw->type == IB_MW_TYPE_1 ? VHCA_MW_TYPE_1 : VHCA_MW_TYPE_2,
	};
	int err = vhca_mr_create_key(ibmw->pd, &desc, &mw->first_key);

	ibmw->rkey = mw->first_key;
	return err;
}

static int vhca_mr_dealloc_mw(struct ib_mw *ibmw)
{
	return vhca_mr_destroy_key(ibmw->pd, container_of(ibmw, struct vhca_mw, ibmw)->first_key,
				   vhca_uobject_is_cleanup(ibmw->uobject));
}

const struct ib_device_ops vhca_mr_ops = {
	.advise_mr = VHCA_HAS_PAGING ? vhca_paging_advise : NULL,
	.alloc_mr = vhca_mr_alloc,
	.alloc_mw = vhca_mr_alloc_mw,
	.dealloc_mw = vhca_mr_dealloc_mw,
	.dereg_mr = vhca_mr_dereg,
	.get_dma_mr = vhca_mr_get_dma,
	.map_mr_sg = vhca_mr_map_sg,
	.reg_user_mr = vhca_mr_reg_user,
	INIT_RDMA_OBJ_SIZE(ib_mw, vhca_mw, ibmw),
};
