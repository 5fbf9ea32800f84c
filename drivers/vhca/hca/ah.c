// SPDX-License-Identifier: GPL-2.0

#include <linux/vmalloc.h>
#include <rdma/rdma_user_rxe.h>

#include "ah.h"
#include "cmd.h"
#include "memory.h"
#include "pd.h"

/* To the user library, index 0 means a kernel that has no table. */
#define FIRST_INDEX 1

struct vhca_addresses {
	struct vhca_memory memory;
	spinlock_t lock;	/* for the rest */
	u32 next;
	DECLARE_BITMAP(used, VHCA_ADDRESSES);
};

static struct vhca_address *entry_at(struct vhca_addresses *table, u32 index)
{
	return (struct vhca_address *)table->memory.cpu + index;
}

/* Indices go round, so that a stale one stays invalid for as long as can be. */
static bool claim_index(struct vhca_addresses *table, u32 *index)
{
	unsigned long flags;

	spin_lock_irqsave(&table->lock, flags);
	*index = find_next_zero_bit(table->used, VHCA_ADDRESSES, table->next);
	if (*index == VHCA_ADDRESSES)
		*index = find_next_zero_bit(table->used, VHCA_ADDRESSES, FIRST_INDEX);
	if (*index < VHCA_ADDRESSES) {
		__set_bit(*index, table->used);
		table->next = *index + 1;
	}
	spin_unlock_irqrestore(&table->lock, flags);
	return *index < VHCA_ADDRESSES;
}

static int vhca_destroy_ah(struct ib_ah *ibah, u32 destroy_flags)
{
	struct vhca_addresses *table = to_vhca(ibah->device)->addresses;
	u32 index = to_vhca_ah(ibah)->index;
	struct vhca_address *entry = entry_at(table, index);
	unsigned long flags;

	/* Programs destroy a handle right after the post, since adapters copy it then. */
	if (ibah->uobject && (destroy_flags & RDMA_DESTROY_AH_SLEEPABLE))
		vhca_flush_doorbells(to_vhca(ibah->device));
	WRITE_ONCE(entry->version, entry->version + 1);
	spin_lock_irqsave(&table->lock, flags);
	__clear_bit(index, table->used);
	spin_unlock_irqrestore(&table->lock, flags);
	vhca_pd_return(ibah->pd, VHCA_QUOTA_AH);
	return 0;
}

static void fill_entry(struct vhca_address *entry, u32 pdn, const struct ib_global_route *grh)
{
	/* A device that sees the new fields must see that the old ones were withdrawn. */
	dma_wmb();
	memcpy(entry->dgid, grh->dgid.raw, sizeof(entry->dgid));
	entry->pdn = pdn;
	entry->flow_label = grh->flow_label;
	entry->sgid_index = grh->sgid_attr->index;
	entry->hop_limit = grh->hop_limit;
	entry->traffic_class = grh->traffic_class;
	/* Orders the fields before the version that vouches for them. */
	smp_store_release(&entry->version, entry->version + 1);
}

/* ib_core has checked the port and found the source GID. */
static int vhca_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *attr,
			  struct ib_udata *udata)
{
	struct vhca_addresses *table = to_vhca(ibah->device)->addresses;
	struct vhca_ah *ah = to_vhca_ah(ibah);
	int err = 0;

	if (!vhca_pd_take(ibah->pd, VHCA_QUOTA_AH))
		return -ENOMEM;
	if (!claim_index(table, &ah->index)) {
		vhca_pd_return(ibah->pd, VHCA_QUOTA_AH);
		return -ENOMEM;
	}
	fill_entry(entry_at(table, ah->index), vhca_pdn(ibah->pd), rdma_ah_read_grh(attr->ah_attr));

	if (udata) {
		struct rxe_create_ah_resp resp = { .ah_num = ah->index };

		err = vhca_respond(udata, &resp, sizeof(resp));
	}
	if (err)
		vhca_destroy_ah(ibah, 0);
	return err;
}

static int vhca_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	struct vhca_address *entry = entry_at(to_vhca(ibah->device)->addresses,
					      to_vhca_ah(ibah)->index);

	*attr = (struct rdma_ah_attr) { .type = ibah->type, .port_num = VHCA_PORT };
	rdma_ah_set_grh(attr, NULL, entry->flow_label, entry->sgid_index, entry->hop_limit,
			entry->traffic_class);
	rdma_ah_set_dgid_raw(attr, entry->dgid);
	return 0;
}

const struct ib_device_ops vhca_ah_ops = {
	.create_ah = vhca_create_ah,
	.create_user_ah = vhca_create_ah,
	.destroy_ah = vhca_destroy_ah,
	.query_ah = vhca_query_ah,
	INIT_RDMA_OBJ_SIZE(ib_ah, vhca_ah, ibah),
};

int vhca_addresses_start(struct vhca_dev *dev)
{
	struct vhca_addresses *table = kvzalloc(sizeof(*table), GFP_KERNEL);
	struct vhca_command cmd = { .opcode = VHCA_CMD_SET_ADDRESSES };
	struct vhca_chain chain;
	int err;

	if (!table)
		return -ENOMEM;
	err = vhca_memory_alloc(dev, &table->memory, VHCA_ADDRESSES * sizeof(struct vhca_address));
	if (err) {
		kvfree(table);
		return err;
	}
	spin_lock_init(&table->lock);
	table->next = FIRST_INDEX;
	dev->addresses = table;

	err = vhca_chain_build(dev, &chain, &cmd.addresses, table->memory.pages,
			       table->memory.count) ?: vhca_cmd(dev, &cmd);
	vhca_chain_free(dev, &chain);
	return err;
}

/* Also after a start that failed, or none. */
void vhca_addresses_stop(struct vhca_dev *dev)
{
	if (!dev->addresses)
		return;
	vhca_cmd_on(dev, VHCA_CMD_SET_ADDRESSES, 0);
	vfree(vhca_memory_unmap(dev, &dev->addresses->memory));
	kvfree(dev->addresses);
}
