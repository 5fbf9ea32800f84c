// SPDX-License-Identifier: GPL-2.0

#include "eq.h"

static bool vdev_eq_is_full(const struct vdev_eq *eq)
{
	return eq->produced - eq->consumed == eq->entries;
}

static void vdev_eq_write(struct vdev_eq *eq, const struct vdev_event_source *source, u8 code)
{
	u8 type = code < VHCA_EQE_TYPES ? code : VHCA_EQE_CQ_ERROR;
	u32 slot = eq->produced & (eq->entries - 1);
	struct vhca_eqe *eqe = vdev_pages_at(&eq->pages, slot * sizeof(*eqe));

	eqe->object = source->object;
	eqe->type = type;
	eqe->syndrome = code < VHCA_EQE_TYPES ? VHCA_SYNDROME_NONE : code - VHCA_EQE_TYPES;
	trace_vhca_eqe_write(eq->object.number, eq->produced, type, source->object);
	vdev_count(eq->vdev, VHCA_COUNT_EQES);
	/* Orders the fields, and the CQE that they announce, before the owner bit. */
	smp_store_release(&eqe->owner, vhca_eqe_owner(eq->produced, eq->entries));
	eq->produced++;
}

static void vdev_eq_interrupt_if_due(struct vdev_eq *eq)
{
	if (eq->armed && eq->produced != eq->consumed) {
		eq->armed = false;
		vdev_host_raise_irq(eq->vdev->host, eq->object.number);
	}
}

static u8 vdev_eq_first_deferred(const struct vdev_event_source *source)
{
	for (u8 code = 0; code < VDEV_EVENT_CODES; code++)
		if (source->deferred[code])
			return code;
	return VHCA_EQE_NONE;
}

/* One event from each source in turn, so that a busy one starves nobody. */
static void vdev_eq_write_deferred(struct vdev_eq *eq)
{
	while (!list_empty(&eq->waiting) && !vdev_eq_is_full(eq)) {
		struct vdev_event_source *source =
			list_first_entry(&eq->waiting, typeof(*source), link);
		u8 code = vdev_eq_first_deferred(source);

		vdev_eq_write(eq, source, code);
		source->deferred[code]--;
		list_del_init(&source->link);
		if (vdev_eq_first_deferred(source) != VHCA_EQE_NONE)
			list_add_tail(&source->link, &eq->waiting);
	}
}

void vdev_eq_post(struct vdev_event_source *source, enum vhca_eqe_type type,
		  enum vhca_eqe_syndrome syndrome)
{
	u8 code = syndrome ? VHCA_EQE_TYPES + syndrome : type;
	struct vdev_eq *eq = source->eq;
	unsigned long flags;

	spin_lock_irqsave(&eq->lock, flags);
	if (unlikely(vdev_eq_is_full(eq))) {
		vdev_count(eq->vdev, VHCA_COUNT_EQ_FULL_DEFERRALS);
		if (source->deferred[code] < U32_MAX)
			source->deferred[code]++;
		if (list_empty(&source->link))
			list_add_tail(&source->link, &eq->waiting);
	} else {
		vdev_eq_write(eq, source, code);
		vdev_eq_interrupt_if_due(eq);
	}
	spin_unlock_irqrestore(&eq->lock, flags);
}

void vdev_eq_post_device_event(struct vdev *vdev, enum vhca_eqe_type type)
{
	struct vdev_eq *eq = vdev_table_get(&vdev->eqs, VHCA_ASYNC_EQ);

	if (eq) {
		vdev_eq_post(&eq->device_events, type, VHCA_SYNDROME_NONE);
		vdev_table_put(&eq->object);
	}
}

void vdev_eq_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 eqn, u32 consumed)
{
	struct vdev_eq *eq = vdev_table_get(&vdev->eqs, eqn);
	unsigned long flags;

	if (!eq)
		return;

	vdev_count(vdev, VHCA_COUNT_EQ_DOORBELLS);
	spin_lock_irqsave(&eq->lock, flags);
	if (consumed - eq->consumed <= eq->produced - eq->consumed)
		eq->consumed = consumed;
	if (kind == VHCA_DB_EQ_ARM)
		eq->armed = true;
	vdev_eq_write_deferred(eq);
	vdev_eq_interrupt_if_due(eq);
	spin_unlock_irqrestore(&eq->lock, flags);
	vdev_table_put(&eq->object);
}

void vdev_eq_attach(struct vdev_event_source *source, struct vdev_eq *eq, u32 object)
{
	source->eq = eq;
	source->object = object;
	INIT_LIST_HEAD(&source->link);
	eq->users++;
}

void vdev_eq_detach(struct vdev_event_source *source)
{
	struct vdev_eq *eq = source->eq;
	unsigned long flags;

	spin_lock_irqsave(&eq->lock, flags);
	list_del_init(&source->link);
	spin_unlock_irqrestore(&eq->lock, flags);
	eq->users--;
}

static void vdev_eq_free(struct vdev_eq *eq)
{
	vdev_pages_free(&eq->pages);
	kfree_rcu(eq, object.rcu);
}

enum vhca_status vdev_eq_create(struct vdev *vdev, struct vhca_command *cmd)
{
	u32 entries = cmd->eq.entries;
	enum vhca_status status;
	struct vdev_eq *eq;

	if (cmd->object >= vdev->vectors)
		return VHCA_BAD_OBJECT;
	if (!is_power_of_2(entries) || entries > VHCA_MAX_EQ_ENTRIES)
		return VHCA_BAD_PARAMETER;

	eq = kzalloc(sizeof(*eq), GFP_KERNEL);
	if (!eq)
		return VHCA_NO_RESOURCES;

	eq->object.number = cmd->object;
	eq->vdev = vdev;
	eq->entries = entries;
	spin_lock_init(&eq->lock);
	INIT_LIST_HEAD(&eq->waiting);
	eq->device_events.eq = eq;
	INIT_LIST_HEAD(&eq->device_events.link);
	status = vdev_pages_import(&eq->pages, vdev->host, &cmd->eq.pages, 0,
				   entries * sizeof(struct vhca_eqe));
	if (!status)
		status = vdev_table_add(&vdev->eqs, &eq->object);
	if (status)
		vdev_eq_free(eq);
	return status;
}

enum vhca_status vdev_eq_destroy(struct vdev_eq *eq, struct vhca_command *cmd)
{
	if (eq->users)
		return VHCA_IN_USE;

	vdev_table_remove(&eq->vdev->eqs, &eq->object);
	vdev_eq_free(eq);
	return VHCA_OK;
}
