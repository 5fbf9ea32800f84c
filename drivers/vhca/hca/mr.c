// SPDX-License-Identifier: GPL-2.0

#include <rdma/ib_umem.h>

#include "cmd.h"
#include "memory.h"
#include "mr.h"

#define MAX_KEY_INDEX (U32_MAX >> VHCA_KEY_INDEX_SHIFT)

/* Hints, and a right that nothing can use while there are no windows. */
#define IGNORED_ACCESS (IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL | IB_ACCESS_MW_BIND)

struct vhca_mr {
	struct ib_mr ibmr;
	struct ib_umem *umem;
};

static int vhca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	int pdn = ida_alloc_max(&to_vhca(ibpd->device)->pdns, VHCA_MAX_PD - 1, GFP_KERNEL);

	if (pdn < 0)
		return -ENOMEM;
	to_vhca_pd(ibpd)->pdn = pdn;
	return 0;
}

static int vhca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	ida_free(&to_vhca(ibpd->device)->pdns, to_vhca_pd(ibpd)->pdn);
	return 0;
}

static struct ib_mr *create_mr(struct ib_pd *ibpd, struct vhca_command *cmd, int access,
			       struct ib_umem *umem)
{
	struct vhca_dev *dev = to_vhca(ibpd->device);
	struct vhca_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	u32 index;
	int err;

	/* Keys go round, so that a stale one stays invalid for as long as can be. */
	if (!mr || xa_alloc_cyclic(&dev->mrs, &index, mr, XA_LIMIT(1, MAX_KEY_INDEX),
				   &dev->next_mr, GFP_KERNEL) < 0) {
		kfree(mr);
		return ERR_PTR(-ENOMEM);
	}

	cmd->opcode = VHCA_CMD_CREATE_MR;
	cmd->object = index << VHCA_KEY_INDEX_SHIFT | get_random_u8();
	cmd->mr.pdn = to_vhca_pd(ibpd)->pdn;
	cmd->mr.access = access & VHCA_ACCESS_ALL;
	err = vhca_cmd(dev, cmd);
	if (err) {
		xa_erase(&dev->mrs, index);
		kfree(mr);
		return ERR_PTR(err);
	}

	mr->umem = umem;
	mr->ibmr.lkey = cmd->object;
	mr->ibmr.rkey = cmd->object;
	return &mr->ibmr;
}

/*
 * A DMA region reaches all memory, so each belongs to one kernel PD, where no
 * user QP can name it. That is why there is no device-wide local DMA lkey.
 */
static struct ib_mr *vhca_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct vhca_command cmd = {};

	return create_mr(ibpd, &cmd, access, NULL);
}

static int describe_umem(struct vhca_dev *dev, struct ib_umem *umem, struct vhca_page_list *list,
			 struct vhca_chain *chain)
{
	u64 *pages = kvmalloc_array(ib_umem_num_pages(umem), sizeof(*pages),
				    GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	struct ib_block_iter iter;
	u32 count = 0;
	int err;

	if (!pages)
		return -ENOMEM;
	rdma_umem_for_each_dma_block(umem, &iter, PAGE_SIZE)
		pages[count++] = rdma_block_iter_dma_address(&iter);
	err = vhca_chain_build(dev, chain, list, pages, count);
	kvfree(pages);
	return err;
}

static struct ib_mr *vhca_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
				      int access, struct ib_udata *udata)
{
	struct vhca_command cmd = { .mr = { .iova = iova, .length = length } };
	struct vhca_dev *dev = to_vhca(ibpd->device);
	struct vhca_chain chain = {};
	struct ib_umem *umem;
	struct ib_mr *ibmr;
	int err;

	if (access & ~(VHCA_ACCESS_ALL | IGNORED_ACCESS))
		return ERR_PTR(-EOPNOTSUPP);
	/* With no pages, the device would take it for a DMA region. */
	if (!length || offset_in_page(start) != offset_in_page(iova))
		return ERR_PTR(-EINVAL);

	umem = ib_umem_get(ibpd->device, start, length, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);

	err = describe_umem(dev, umem, &cmd.mr.pages, &chain);
	ibmr = err ? ERR_PTR(err) : create_mr(ibpd, &cmd, access, umem);
	vhca_chain_free(dev, &chain);
	if (IS_ERR(ibmr))
		ib_umem_release(umem);
	return ibmr;
}

static int vhca_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct vhca_mr *mr = container_of(ibmr, struct vhca_mr, ibmr);
	struct vhca_dev *dev = to_vhca(ibmr->device);
	int err = vhca_cmd_on(dev, VHCA_CMD_DESTROY_MR, ibmr->lkey);

	if (err)
		return err;
	xa_erase(&dev->mrs, ibmr->lkey >> VHCA_KEY_INDEX_SHIFT);
	ib_umem_release(mr->umem);
	kfree(mr);
	return 0;
}

const struct ib_device_ops vhca_mr_ops = {
	.alloc_pd = vhca_alloc_pd,
	.dealloc_pd = vhca_dealloc_pd,
	.dereg_mr = vhca_dereg_mr,
	.get_dma_mr = vhca_get_dma_mr,
	.reg_user_mr = vhca_reg_user_mr,
	INIT_RDMA_OBJ_SIZE(ib_pd, vhca_pd, ibpd),
};
