// SPDX-License-Identifier: GPL-2.0

#include <rdma/ib_umem.h>

#include "cmd.h"
#include "memory.h"
#include "mr.h"
#include "pd.h"

#define MAX_KEY_INDEX (U32_MAX >> VHCA_KEY_INDEX_SHIFT)
#define DEVICE_ACCESS (VHCA_ACCESS_ALL | VHCA_ZERO_BASED)
#define RKEY_FLIP 0x80
#define HINTS (IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

struct vhca_mw {
	struct ib_mw ibmw;
	u32 name;
};

static int create_key(struct ib_pd *ibpd, const struct vhca_create_mr *desc, u32 *key)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_CREATE_MR, .mr = *desc };
	struct vhca_dev *dev = to_vhca(ibpd->device);
	int err = -ENOMEM;
	u32 index;

	if (!vhca_pd_take(ibpd, VHCA_QUOTA_KEY))
		return err;
	/* Keys go round, so that a stale one stays invalid for as long as can be. */
	if (xa_alloc_cyclic(&dev->mrs, &index, NULL, XA_LIMIT(1, MAX_KEY_INDEX), &dev->next_mr,
			    GFP_KERNEL) < 0)
		goto return_quota;

	cmd.object = index << VHCA_KEY_INDEX_SHIFT | get_random_u8();
	cmd.mr.pdn = vhca_pdn(ibpd);
	err = vhca_cmd(dev, &cmd);
	if (err)
		goto free_index;
	*key = cmd.object;
	return 0;

free_index:
	xa_erase(&dev->mrs, index);
return_quota:
	vhca_pd_return(ibpd, VHCA_QUOTA_KEY);
	return err;
}

static int destroy_key(struct ib_pd *ibpd, u32 key, bool at_exit)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_DESTROY_MR,
		.object = key,
		.value = at_exit,
	};
	struct vhca_dev *dev = to_vhca(ibpd->device);
	int err = vhca_cmd(dev, &cmd);

	if (err)
		return err;
	xa_erase(&dev->mrs, key >> VHCA_KEY_INDEX_SHIFT);
	vhca_pd_return(ibpd, VHCA_QUOTA_KEY);
	return 0;
}

static void free_mr(struct ib_device *ibdev, struct vhca_mr *mr)
{
	if (mr->capacity)
		ib_dma_unmap_single(ibdev, mr->pages_dma, mr->capacity * sizeof(*mr->pages),
				    DMA_TO_DEVICE);
	kfree(mr->pages);
	ib_umem_release(mr->umem);
	kfree(mr);
}

/* Gives @mr its key, or frees it: also if there is an @err already. */
static struct ib_mr *finish_mr(struct ib_pd *ibpd, struct vhca_mr *mr,
			       const struct vhca_create_mr *desc, int err)
{
	err = err ?: create_key(ibpd, desc, &mr->name);
	if (err) {
		free_mr(ibpd->device, mr);
		return ERR_PTR(err);
	}

	mr->kind = desc->kind;
	mr->ibmr.lkey = mr->name;
	mr->ibmr.rkey = mr->name ^ desc->rkey_flip;
	return &mr->ibmr;
}

/*
 * A DMA region reaches all memory, so each belongs to one kernel PD, where no
 * user QP can name it. That is why there is no device-wide local DMA lkey.
 */
static struct ib_mr *vhca_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct vhca_create_mr desc = { .kind = VHCA_MR_DMA, .access = access & VHCA_ACCESS_ALL };
	struct vhca_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);

	return mr ? finish_mr(ibpd, mr, &desc, 0) : ERR_PTR(-ENOMEM);
}

/* In the largest pages that the memory allows. */
static int describe_umem(struct vhca_dev *dev, struct vhca_mr *mr, struct vhca_create_mr *desc,
			 struct vhca_chain *chain)
{
	unsigned long size = ib_umem_find_best_pgsz(mr->umem, VHCA_PAGE_SIZES, desc->iova);
	struct ib_block_iter iter;
	u32 count = 0;
	u64 *pages;
	int err;

	if (!size)
		return -EINVAL;
	pages = kvmalloc_array(ib_umem_num_dma_blocks(mr->umem, size), sizeof(*pages),
			       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!pages)
		return -ENOMEM;

	rdma_umem_for_each_dma_block(mr->umem, &iter, size)
		pages[count++] = rdma_block_iter_dma_address(&iter);
	err = vhca_chain_build(dev, chain, &desc->pages, pages, count);
	desc->pages.page_shift = ilog2(size);
	mr->ibmr.page_size = size;
	kvfree(pages);
	return err;
}

static struct ib_mr *vhca_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
				      int access, VHCA_REG_MR_ARGS)
{
	struct vhca_create_mr desc = {
		.kind = VHCA_MR_PINNED,
		.iova = iova,
		.length = length,
		.access = vhca_mr_flags(access),
		.rkey_flip = vhca_is_checking(to_vhca(ibpd->device)) ? RKEY_FLIP : 0,
	};
	struct vhca_dev *dev = to_vhca(ibpd->device);
	struct vhca_chain chain = {};
	struct ib_umem *umem;
	struct ib_mr *ibmr;
	struct vhca_mr *mr;

	if (access & ~(DEVICE_ACCESS | HINTS))
		return ERR_PTR(-EOPNOTSUPP);
	if (offset_in_page(start) != offset_in_page(iova))
		return ERR_PTR(-EINVAL);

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
	ibmr = finish_mr(ibpd, mr, &desc, umem ? describe_umem(dev, mr, &desc, &chain) : 0);
	vhca_chain_free(dev, &chain);
	return ibmr;
}

static int alloc_page_list(struct ib_device *ibdev, struct vhca_mr *mr, u32 capacity)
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

static struct ib_mr *vhca_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 max_pages)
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
	return finish_mr(ibpd, mr, &desc, alloc_page_list(ibpd->device, mr, max_pages));
}

static int add_page(struct ib_mr *ibmr, u64 dma)
{
	struct vhca_mr *mr = to_vhca_mr(ibmr);

	if (mr->count == mr->capacity)
		return -ENOMEM;
	mr->pages[mr->count++] = dma;
	return 0;
}

static int vhca_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int entries,
			  unsigned int *offset)
{
	struct vhca_mr *mr = to_vhca_mr(ibmr);
	size_t size = mr->capacity * sizeof(*mr->pages);
	int mapped;

	if (!mr->capacity || !is_power_of_2(ibmr->page_size) ||
	    !(ibmr->page_size & VHCA_PAGE_SIZES))
		return -EINVAL;

	mr->count = 0;
	ib_dma_sync_single_for_cpu(ibmr->device, mr->pages_dma, size, DMA_TO_DEVICE);
	mapped = ib_sg_to_pages(ibmr, sg, entries, offset, add_page);
	ib_dma_sync_single_for_device(ibmr->device, mr->pages_dma, size, DMA_TO_DEVICE);
	return mapped;
}

/* ib_uverbs cleans up after a process with an empty request. */
static bool is_cleanup(struct ib_udata *udata)
{
	struct uverbs_attr_bundle *attrs = container_of(udata, typeof(*attrs), driver_udata);

	return !attrs->ucore.inlen && bitmap_empty(attrs->attr_present, UVERBS_API_ATTR_BKEY_LEN);
}

static int vhca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct vhca_dev *dev = to_vhca(ibmr->device);
	struct vhca_mr *mr = to_vhca_mr(ibmr);
	u64 trap = vhca_trap_set(dev);
	int err = destroy_key(ibmr->pd, mr->name, udata && is_cleanup(udata));

	if (udata && !is_cleanup(udata))
		vhca_trap_spring(dev, trap);
	if (!err)
		free_mr(ibmr->device, mr);
	return err;
}

static int vhca_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct vhca_mw *mw = container_of(ibmw, struct vhca_mw, ibmw);
	struct vhca_create_mr desc = {
		.kind = ibmw->type == IB_MW_TYPE_1 ? VHCA_MW_TYPE_1 : VHCA_MW_TYPE_2,
	};
	int err = create_key(ibmw->pd, &desc, &mw->name);

	ibmw->rkey = mw->name;
	return err;
}

static int vhca_dealloc_mw(struct ib_mw *ibmw)
{
	return destroy_key(ibmw->pd, container_of(ibmw, struct vhca_mw, ibmw)->name,
			   vhca_is_cleaned_up(ibmw->uobject));
}

const struct ib_device_ops vhca_mr_ops = {
	.alloc_mr = vhca_alloc_mr,
	.alloc_mw = vhca_alloc_mw,
	.dealloc_mw = vhca_dealloc_mw,
	.dereg_mr = vhca_dereg_mr,
	.get_dma_mr = vhca_get_dma_mr,
	.map_mr_sg = vhca_map_mr_sg,
	.reg_user_mr = vhca_reg_user_mr,
	INIT_RDMA_OBJ_SIZE(ib_mw, vhca_mw, ibmw),
};
