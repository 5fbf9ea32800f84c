// SPDX-License-Identifier: GPL-2.0

#include <linux/sched/clock.h>

#include "cmd.h"
#include "eq.h"

#define TASKLET_BUDGET_NS NSEC_PER_MSEC

static_assert(VHCA_EQ_SPARE > VHCA_EQ_BATCH);

/* Entry number @index, if the device has written it. */
static struct vhca_eqe *eqe_at(struct vhca_eq *eq, u32 index)
{
	struct vhca_eqe *eqe = (struct vhca_eqe *)eq->memory.cpu + (index & (eq->entries - 1));

	/* Orders the ownership check before reading the entry, and any CQE behind it. */
	return smp_load_acquire(&eqe->owner) == vhca_eqe_owner(index, eq->entries) ? eqe : NULL;
}

static irqreturn_t eq_interrupt(int irq, void *data)
{
	struct vhca_eq *eq = data;
	struct vhca_eqe *eqe;
	u32 unreported = 0;

	trace_vhca_irq(eq->dev->ibdev.index, eq->eqn);
	spin_lock(&eq->lock);
	WRITE_ONCE(eq->interrupts, eq->interrupts + 1);

	for (u32 left = eq->budget; left && (eqe = eqe_at(eq, eq->consumed)); left--) {
		/*
		 * Events can arrive as fast as we take them, and then the EQ
		 * never runs empty. The device has to hear of the room that we
		 * make while we are still at it.
		 */
		if (unreported++ == eq->batch) {
			vhca_ring_doorbell(eq->dev, VHCA_DB_EQ_UPDATE, eq->eqn, eq->consumed);
			unreported = 1;
		}
		trace_vhca_eqe_read(eq->eqn, eq->consumed, eqe);
		if (eqe->type != VHCA_EQE_NONE)
			eq->handle(eq, eqe);
		eq->consumed++;
	}

	/* This raises the vector again if we left entries, or more came meanwhile. */
	vhca_ring_doorbell(eq->dev, VHCA_DB_EQ_ARM, eq->eqn, eq->consumed);
	spin_unlock(&eq->lock);
	return IRQ_HANDLED;
}

static void make_ready(struct vhca_eq *eq, struct vhca_eq_call *call)
{
	list_add_tail(&call->link, &eq->ready);
	tasklet_schedule(&eq->tasklet);
}

void vhca_eq_queue_call(struct vhca_eq *eq, struct vhca_eq_call *call)
{
	lockdep_assert_held(&eq->lock);
	if (!call->pending++ && !call->suspended)
		make_ready(eq, call);
}
EXPORT_SYMBOL_IF_KUNIT(vhca_eq_queue_call);

/* Ends the call that is running, and begins the next if there is one and time for it. */
static struct vhca_eq_call *next_call(struct vhca_eq *eq, bool in_time)
{
	struct vhca_eq_call *call;

	spin_lock_irq(&eq->lock);
	call = list_first_entry_or_null(&eq->ready, typeof(*call), link);
	if (call && !in_time) {
		tasklet_schedule(&eq->tasklet);
		call = NULL;
	}
	if (call) {
		list_del(&call->link);
		if (--call->pending)
			list_add_tail(&call->link, &eq->ready);
	}
	eq->running = call;
	/* Waiters join the queue under the lock. */
	if (waitqueue_active(&eq->call_ended))
		wake_up_all(&eq->call_ended);
	spin_unlock_irq(&eq->lock);
	return call;
}

static void eq_tasklet(struct tasklet_struct *tasklet)
{
	struct vhca_eq *eq = from_tasklet(eq, tasklet, tasklet);
	u64 end = local_clock() + TASKLET_BUDGET_NS;
	struct vhca_eq_call *call;

	WRITE_ONCE(eq->tasklet_runs, eq->tasklet_runs + 1);
	for (call = next_call(eq, true); call; call = next_call(eq, local_clock() < end))
		call->run(call);
}

/* Keeps @call from running, and waits for a run that is under way. Its runs stay pending. */
void vhca_eq_suspend_call(struct vhca_eq *eq, struct vhca_eq_call *call)
{
	spin_lock_irq(&eq->lock);
	if (call->pending && !call->suspended)
		list_del(&call->link);
	call->suspended = true;
	wait_event_lock_irq(eq->call_ended, eq->running != call, eq->lock);
	spin_unlock_irq(&eq->lock);
}

void vhca_eq_resume_call(struct vhca_eq *eq, struct vhca_eq_call *call)
{
	spin_lock_irq(&eq->lock);
	if (call->pending && call->suspended)
		make_ready(eq, call);
	call->suspended = false;
	spin_unlock_irq(&eq->lock);
}

/*
 * Once the device has destroyed an object: voids its unread events of the given
 * types, so that they cannot reach the next owner of its number, and waits for
 * a hard handler that has read one. Masking the vector would do as well, but
 * would leave it masked for everybody if we were preempted.
 */
void vhca_eq_forget(struct vhca_eq *eq, u32 object, enum vhca_eqe_type first,
		    enum vhca_eqe_type last)
{
	struct vhca_eqe *eqe;

	spin_lock_irq(&eq->lock);
	for (u32 index = eq->consumed; (eqe = eqe_at(eq, index)); index++)
		if (eqe->object == object && eqe->type >= first && eqe->type <= last)
			eqe->type = VHCA_EQE_NONE;
	spin_unlock_irq(&eq->lock);
}

static int create_in_device(struct vhca_eq *eq)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_CREATE_EQ,
		.object = eq->eqn,
		.eq.entries = eq->entries,
	};
	struct vhca_chain chain;
	int err;

	err = vhca_chain_build(eq->dev, &chain, &cmd.eq.pages, eq->memory.pages,
			       eq->memory.count) ?: vhca_cmd(eq->dev, &cmd);
	vhca_chain_free(eq->dev, &chain);
	return err;
}

static int request_vector(struct vhca_eq *eq, const char *dev_name)
{
	struct vhca_bus *bus = eq->dev->bus;
	int err;

	if (eq->eqn == VHCA_ASYNC_EQ)
		snprintf(eq->name, sizeof(eq->name), "%s-async", dev_name);
	else
		snprintf(eq->name, sizeof(eq->name), "%s-comp%u", dev_name, eq->eqn - 1);
	/* It becomes a directory in /proc/irq. */
	strreplace(eq->name, '/', '!');

	eq->irq = bus->ops->irq(bus, eq->eqn);
	if (eq->irq < 0)
		return eq->irq;
	err = request_irq(eq->irq, eq_interrupt, 0, eq->name, eq);
	if (!err && eq->eqn != VHCA_ASYNC_EQ)
		irq_set_affinity_and_hint(eq->irq, cpumask_of(cpumask_local_spread(eq->eqn - 1,
										   NUMA_NO_NODE)));
	return err;
}

int vhca_eq_create(struct vhca_dev *dev, u32 eqn, u32 entries, const char *dev_name,
		   void (*handle)(struct vhca_eq *eq, const struct vhca_eqe *eqe))
{
	struct vhca_eq *eq = &dev->eqs[eqn];
	int err;

	*eq = (struct vhca_eq) {
		.dev = dev,
		.eqn = eqn,
		.entries = roundup_pow_of_two(entries),
		.batch = VHCA_EQ_BATCH,
		.budget = VHCA_EQ_BUDGET,
		.handle = handle,
	};
	spin_lock_init(&eq->lock);
	INIT_LIST_HEAD(&eq->ready);
	init_waitqueue_head(&eq->call_ended);
	tasklet_setup(&eq->tasklet, eq_tasklet);

	err = vhca_memory_alloc(dev, &eq->memory, eq->entries * sizeof(struct vhca_eqe));
	if (err)
		return err;
	err = create_in_device(eq);
	if (err)
		goto free_memory;
	err = request_vector(eq, dev_name);
	if (err)
		goto destroy_in_device;

	vhca_ring_doorbell(dev, VHCA_DB_EQ_ARM, eqn, 0);
	return 0;

destroy_in_device:
	vhca_cmd_on(dev, VHCA_CMD_DESTROY_EQ, eqn);
free_memory:
	vhca_memory_destroy(dev, &eq->memory);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(vhca_eq_create);

void vhca_eq_destroy(struct vhca_eq *eq)
{
	irq_update_affinity_hint(eq->irq, NULL);
	free_irq(eq->irq, eq);
	tasklet_kill(&eq->tasklet);
	vhca_cmd_on(eq->dev, VHCA_CMD_DESTROY_EQ, eq->eqn);
	vhca_memory_destroy(eq->dev, &eq->memory);
}
EXPORT_SYMBOL_IF_KUNIT(vhca_eq_destroy);
