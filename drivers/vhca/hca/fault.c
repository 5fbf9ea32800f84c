// SPDX-License-Identifier: GPL-2.0
/*
 * The table of injected faults. The device acts on all kinds but VHCA_FAULT_CREATE, which the
 * driver applies itself.
 */

#include "hca.h"

/* Any context. Counts a creation, and returns whether a fault makes it fail. */
bool vhca_fault_fails_creation(struct vhca_dev *dev, enum vhca_quota_kind object)
{
	struct vhca_faults *faults = &dev->faults;
	unsigned long flags;
	bool fails = false;

	if (likely(!READ_ONCE(faults->fails_creations)))
		return false;

	spin_lock_irqsave(&faults->lock, flags);
	for (u32 i = 0; i < VHCA_MAX_FAULTS; i++)
		if (faults->slots[i].kind == VHCA_FAULT_CREATE && faults->slots[i].value == object)
			fails |= vhca_fault_fires(&faults->slots[i]);
	spin_unlock_irqrestore(&faults->lock, flags);
	return fails;
}

/* The fault in @slot, with the counts that the device has kept for it. */
struct vhca_fault vhca_fault_query(struct vhca_dev *dev, u32 slot)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_FAULT, .object = slot };
	struct vhca_fault fault;

	spin_lock_irq(&dev->faults.lock);
	fault = dev->faults.slots[slot];
	spin_unlock_irq(&dev->faults.lock);
	if (fault.kind && fault.kind != VHCA_FAULT_CREATE && !vhca_cmd(dev, &cmd)) {
		fault.seen = cmd.fault.seen;
		fault.fired = cmd.fault.fired;
	}
	return fault;
}

static int vhca_fault_store(struct vhca_dev *dev, u32 slot, const struct vhca_fault *fault)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_SET_FAULT, .object = slot };
	struct vhca_faults *faults = &dev->faults;
	bool fails_creations = false;
	int err;

	lockdep_assert_held(&faults->mutex);
	if (fault->kind != VHCA_FAULT_CREATE)
		cmd.fault = *fault;
	err = vhca_cmd(dev, &cmd);
	if (err)
		return err;

	faults->ids[slot] = fault->kind ? ++faults->last_id : 0;
	spin_lock_irq(&faults->lock);
	faults->slots[slot] = *fault;
	for (u32 i = 0; i < VHCA_MAX_FAULTS; i++)
		fails_creations |= faults->slots[i].kind == VHCA_FAULT_CREATE;
	spin_unlock_irq(&faults->lock);
	WRITE_ONCE(faults->fails_creations, fails_creations);
	return 0;
}

/* A port that is down or a device that is dead stays so while its fault has a slot. */
static bool vhca_fault_is_over(const struct vhca_fault *fault)
{
	return fault->kind != VHCA_FAULT_PORT_DOWN && fault->kind != VHCA_FAULT_DEVICE_FATAL &&
	       !vhca_fault_is_pending(fault);
}

/* A free slot, or else that of the oldest fault that is over; or -ENOSPC. */
static int vhca_fault_find_slot(struct vhca_dev *dev)
{
	const u32 *ids = dev->faults.ids;
	int found = -ENOSPC;

	for (int slot = 0; slot < VHCA_MAX_FAULTS; slot++) {
		struct vhca_fault fault = vhca_fault_query(dev, slot);

		/* A free slot counts as over, and has the lowest id. */
		if (vhca_fault_is_over(&fault) && (found < 0 || ids[slot] < ids[found]))
			found = slot;
	}
	return found;
}

/* -ENOENT if the fault needs a QP that does not exist, and -ENOSPC if the table is full. */
int vhca_fault_add(struct vhca_dev *dev, const struct vhca_fault *fault)
{
	int slot = vhca_fault_find_slot(dev);

	if (vhca_fault_is_immediate(fault) && fault->qpn && !xa_load(&dev->qps, fault->qpn))
		return -ENOENT;
	return slot < 0 ? slot : vhca_fault_store(dev, slot, fault);
}

static int vhca_fault_free_slot(struct vhca_dev *dev, u32 slot)
{
	return vhca_fault_store(dev, slot, &(struct vhca_fault) {});
}

/* Clears the port-down faults that have fired. */
int vhca_fault_restore_port(struct vhca_dev *dev)
{
	int err = 0;

	for (u32 slot = 0; !err && slot < VHCA_MAX_FAULTS; slot++) {
		struct vhca_fault fault = vhca_fault_query(dev, slot);

		if (fault.kind == VHCA_FAULT_PORT_DOWN && fault.fired)
			err = vhca_fault_free_slot(dev, slot);
	}
	return err;
}

/* Clears the fault @id, or with 0 all faults. -ENOENT if there is no such fault. */
int vhca_fault_clear(struct vhca_dev *dev, u32 id)
{
	int err = 0;

	for (u32 slot = 0; !err && slot < VHCA_MAX_FAULTS; slot++) {
		if (!id)
			err = vhca_fault_free_slot(dev, slot);
		else if (dev->faults.ids[slot] == id)
			return vhca_fault_free_slot(dev, slot);
	}
	return id ? -ENOENT : err;
}
