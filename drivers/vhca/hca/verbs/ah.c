// SPDX-License-Identifier: GPL-2.0
/* Address handles. The device keeps none: a post copies the address vector into the WQE. */

#include "ah.h"
#include "verbs.h"

/* The stock provider takes AH number 0 to mean a kernel that does not number them. */
#define AH_RANGE XA_LIMIT(1, INT_MAX)

/* Lets a check look for requests that still use the AH. */
static void vhca_ah_report_destroy(struct ib_ah *ibah)
{
	struct vhca_dev *dev = vhca_to_dev(ibah->device);
	u64 trap = vhca_check_trap_begin(dev);

	vhca_cmd(dev, &(struct vhca_command) {
		.opcode = VHCA_CMD_DESTROY_AH,
		.object = vhca_to_ah(ibah)->number,
		.value = vhca_to_pd(ibah->pd)->pdn,
	});
	if (ibah->uobject)
		vhca_check_trap_end(dev, trap);
}

static int vhca_ah_destroy(struct ib_ah *ibah, u32 destroy_flags)
{
	struct vhca_dev *dev = vhca_to_dev(ibah->device);
	struct vhca_ah *ah = vhca_to_ah(ibah);

	if (vhca_check_is_running(dev) && (destroy_flags & RDMA_DESTROY_AH_SLEEPABLE) &&
	    !vhca_uobject_is_cleanup(ibah->uobject))
		vhca_ah_report_destroy(ibah);

	if (ah->is_stock)
		xa_erase(&dev->ahs, ah->number);
	vhca_pd_uncharge(ibah->pd, VHCA_QUOTA_AH);
	return 0;
}

/*
 * Numbers are cyclic, so that a stale one stays invalid for as long as possible. Only the stock
 * provider's are looked up. The others just tell a check which AH of a PD a request has used.
 */
static int vhca_ah_alloc_number(struct vhca_dev *dev, struct vhca_ah *ah)
{
	if (!ah->is_stock) {
		ah->number = atomic_inc_return(&dev->last_ah);
		return 0;
	}
	if (xa_alloc_cyclic(&dev->ahs, &ah->number, ah, AH_RANGE, &dev->next_stock_ah,
			    GFP_KERNEL) < 0)
		return -ENOMEM;
	return 0;
}

/* ib_core has checked the port and found the source GID. Posts that were made keep the old AV. */
static int vhca_ah_modify(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	struct vhca_av *av = &vhca_to_ah(ibah)->av;

	if (!vhca_ah_attr_is_valid(attr))
		return -EINVAL;

	*av = (struct vhca_av) {
		.valid = true,
		.pdn = vhca_to_pd(ibah->pd)->pdn,
		.flow_label = grh->flow_label,
		.sgid_index = grh->sgid_attr->index,
		.hop_limit = grh->hop_limit,
		.traffic_class = grh->traffic_class,
		.service_level = rdma_ah_get_sl(attr),
	};
	memcpy(av->dgid, grh->dgid.raw, sizeof(av->dgid));
	return 0;
}

static int vhca_ah_create(struct ib_ah *ibah, struct rdma_ah_init_attr *attr,
			  struct ib_udata *udata)
{
	struct vhca_ah *ah = vhca_to_ah(ibah);
	int err = vhca_ah_modify(ibah, attr->ah_attr);

	if (err)
		return err;
	if (!vhca_pd_charge(ibah->pd, VHCA_QUOTA_AH))
		return -ENOMEM;
	ah->is_stock = vhca_udata_is_stock(udata);
	err = vhca_ah_alloc_number(vhca_to_dev(ibah->device), ah);
	if (err) {
		vhca_pd_uncharge(ibah->pd, VHCA_QUOTA_AH);
		return err;
	}

	if (udata) {
		struct rxe_create_ah_resp resp = { .ah_num = ah->number };

		err = vhca_udata_respond(udata, &resp, sizeof(resp));
	}
	if (err)
		vhca_ah_destroy(ibah, 0);
	return err;
}

static int vhca_ah_query(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	struct vhca_av *av = &vhca_to_ah(ibah)->av;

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
	.create_ah = vhca_ah_create,
	.create_user_ah = vhca_ah_create,
	.destroy_ah = vhca_ah_destroy,
	.modify_ah = vhca_ah_modify,
	.query_ah = vhca_ah_query,
	INIT_RDMA_OBJ_SIZE(ib_ah, vhca_ah, ibah),
};
