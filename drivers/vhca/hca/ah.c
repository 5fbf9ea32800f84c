// SPDX-License-Identifier: GPL-2.0

#include <rdma/rdma_user_rxe.h>

#include "ah.h"
#include "cmd.h"
#include "pd.h"

/* To the stock provider, 0 means a kernel that does not number them. */
#define AH_RANGE XA_LIMIT(1, INT_MAX)

struct vhca_av vhca_ah_find_av(struct ib_pd *ibpd, u32 number)
{
	struct vhca_dev *dev = to_vhca(ibpd->device);
	struct vhca_av av = {};
	struct vhca_ah *ah;

	xa_lock_irq(&dev->ahs);
	ah = xa_load(&dev->ahs, number);
	if (ah && ah->av.pdn == vhca_pdn(ibpd))
		av = ah->av;
	xa_unlock_irq(&dev->ahs);
	return av;
}

static void vhca_ah_tell_check(struct ib_ah *ibah)
{
	struct vhca_dev *dev = to_vhca(ibah->device);
	u64 trap = vhca_trap_set(dev);

	vhca_cmd(dev, &(struct vhca_command) {
		.opcode = VHCA_CMD_DESTROY_AH,
		.object = to_vhca_ah(ibah)->number,
		.value = vhca_pdn(ibah->pd),
	});
	if (ibah->uobject)
		vhca_trap_spring(dev, trap);
}

static int vhca_destroy_ah(struct ib_ah *ibah, u32 destroy_flags)
{
	struct vhca_dev *dev = to_vhca(ibah->device);
	u32 number = to_vhca_ah(ibah)->number;
	unsigned long flags;

	if (vhca_is_checking(dev) && (destroy_flags & RDMA_DESTROY_AH_SLEEPABLE) &&
	    !vhca_is_cleaned_up(ibah->uobject))
		vhca_ah_tell_check(ibah);

	xa_lock_irqsave(&dev->ahs, flags);
	__xa_erase(&dev->ahs, number);
	xa_unlock_irqrestore(&dev->ahs, flags);
	vhca_pd_return(ibah->pd, VHCA_QUOTA_AH);
	return 0;
}

/* Numbers go round, so that a stale one stays invalid for as long as can be. */
static int vhca_ah_claim_number(struct vhca_dev *dev, struct vhca_ah *ah, gfp_t gfp)
{
	unsigned long flags;
	int result;

	xa_lock_irqsave(&dev->ahs, flags);
	result = __xa_alloc_cyclic(&dev->ahs, &ah->number, ah, AH_RANGE, &dev->next_ah, gfp);
	xa_unlock_irqrestore(&dev->ahs, flags);
	return result < 0 ? -ENOMEM : 0;
}

/* ib_core has checked the port and found the source GID. */
static int vhca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *attr,
			  struct ib_udata *udata)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr->ah_attr);
	bool may_sleep = attr->flags & RDMA_CREATE_AH_SLEEPABLE;
	struct vhca_ah *ah = to_vhca_ah(ibah);
	int err;

	ah->av = (struct vhca_av) {
		.valid = true,
		.pdn = vhca_pdn(ibah->pd),
		.flow_label = grh->flow_label,
		.sgid_index = grh->sgid_attr->index,
		.hop_limit = grh->hop_limit,
		.traffic_class = grh->traffic_class,
		.service_level = rdma_ah_get_sl(attr->ah_attr),
	};
	memcpy(ah->av.dgid, grh->dgid.raw, sizeof(ah->av.dgid));

	if (!vhca_pd_take(ibah->pd, VHCA_QUOTA_AH))
		return -ENOMEM;
	err = vhca_ah_claim_number(to_vhca(ibah->device), ah, may_sleep ? GFP_KERNEL : GFP_ATOMIC);
	if (err) {
		vhca_pd_return(ibah->pd, VHCA_QUOTA_AH);
		return err;
	}

	if (udata) {
		struct rxe_create_ah_resp resp = { .ah_num = ah->number };

		err = vhca_respond(udata, &resp, sizeof(resp));
	}
	if (err)
		vhca_destroy_ah(ibah, 0);
	return err;
}

static int vhca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	struct vhca_av *av = &to_vhca_ah(ibah)->av;

	*attr = (struct rdma_ah_attr) {
		.type = ibah->type,
		.port_num = VHCA_PORT,
		.sl = av->service_level,
	};
	rdma_ah_set_grh(attr, NULL, av->flow_label, av->sgid_index, av->hop_limit,
			av->traffic_class);
	rdma_ah_set_dgid_raw(attr, av->dgid);
	return 0;
}

const struct ib_device_ops vhca_ah_ops = {
	.create_ah = vhca_create_ah,
	.create_user_ah = vhca_create_ah,
	.destroy_ah = vhca_destroy_ah,
	.query_ah = vhca_query_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, vhca_ah, ibah),
};
