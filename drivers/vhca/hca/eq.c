// SPDX-License-Identifier: GPL-2.0
/*
 * Event queues. An EQ's hard IRQ handler reads its EQEs. It passes asynchronous events straight to
 * their consumers, and leaves the completion handlers of CQs to the EQ's tasklet.
 */

#include <linux/sched/clock.h>

#include "paging.h"

#define TASKLET_BUDGET_NS NSEC_PER_MSEC

static_assert(VHCA_EQ_SPARE > VHCA_EQ_BATCH);

static const char *const cq_errors[VHCA_SYNDROMES] = {
	[VHCA_SYNDROME_NONE] = "error",
	[VHCA_SYNDROME_OVERRUN] = "overrun: a completion found it full, and is lost",
	[VHCA_SYNDROME_FATAL_OVERRUN] = "overrun: a completion found it full, and the CQ is dead",
	[VHCA_SYNDROME_BAD_INDEX] = "access error: its consumer index is impossible",
	[VHCA_SYNDROME_PAST_PRODUCER] =
		"access error: its consumer index is one past the last CQE, as older rdma-core leaves it when ibv_end_poll() follows an ibv_next_poll() that found nothing",
	[VHCA_SYNDROME_INJECTED] = "access error: a fault that was asked for",
};

static const enum ib_event_type ib_events[VHCA_EQE_TYPES] = {
	[VHCA_EQE_ESTABLISHED] = IB_EVENT_COMM_EST,
	[VHCA_EQE_SQ_DRAINED] = IB_EVENT_SQ_DRAINED,
	[VHCA_EQE_QP_REQUEST_ERROR] = IB_EVENT_QP_REQ_ERR,
	[VHCA_EQE_QP_ACCESS_ERROR] = IB_EVENT_QP_ACCESS_ERR,
	[VHCA_EQE_QP_FATAL] = IB_EVENT_QP_FATAL,
	[VHCA_EQE_LAST_WQE] = IB_EVENT_QP_LAST_WQE_REACHED,
	[VHCA_EQE_SRQ_LIMIT] = IB_EVENT_SRQ_LIMIT_REACHED,
	[VHCA_EQE_SRQ_ERROR] = IB_EVENT_SRQ_ERR,
};

/* Entry number @index, or NULL if the device has not written it yet. */
static struct vhca_eqe *vhca_eq_entry(struct vhca_eq *eq, u32 index)
{
	struct vhca_eqe *eqe = (struct vhca_eqe *)eq->buffer.cpu + (index & (eq->entries - 1));

	/* Orders the ownership check before reading the entry, and any CQE behind it. */
	return smp_load_acquire(&eqe->owner) == vhca_eqe_owner(index, eq->entries) ? eqe : NULL;
}

static irqreturn_t vhca_eq_interrupt(int irq, void *data)
{
	struct vhca_eq *eq = data;
	struct vhca_eqe *eqe;
	u32 unreported = 0;

	trace_vhca_irq(eq->dev->ibdev.index, eq->eqn);
	spin_lock(&eq->lock);
	WRITE_ONCE(eq->interrupts, eq->interrupts + 1);

	for (u32 left = eq->budget; left && (eqe = vhca_eq_entry(eq, eq->consumed)); left--) {
		/*
		 * Events can arrive as fast as this loop takes them, so that the EQ never runs
		 * empty. The device is therefore told of the free entries after each batch.
		 */
		if (unreported++ == eq->batch) {
			vhca_doorbell(eq->dev, VHCA_DB_EQ_UPDATE, eq->eqn, eq->consumed);
			unreported = 1;
		}
		trace_vhca_eqe_read(eq->eqn, eq->consumed, eqe);
		if (eqe->type != VHCA_EQE_NONE)
			eq->handle(eq, eqe);
		eq->consumed++;
	}

	/* The arm raises the vector again if the budget left entries, or if more came meanwhile. */
	vhca_doorbell(eq->dev, VHCA_DB_EQ_ARM, eq->eqn, eq->consumed);
	spin_unlock(&eq->lock);
	return IRQ_HANDLED;
}

static void vhca_eq_make_ready(struct vhca_eq *eq, struct vhca_eq_call *call)
{
	list_add_tail(&call->link, &eq->ready);
	tasklet_schedule(&eq->tasklet);
}

void vhca_eq_queue_call(struct vhca_eq *eq, struct vhca_eq_call *call)
{
	lockdep_assert_held(&eq->lock);
	if (!call->pending++ && !call->suspended)
		vhca_eq_make_ready(eq, call);
}
EXPORT_SYMBOL_IF_KUNIT(vhca_eq_queue_call);

/* Ends the running call. Returns the next one, unless there is none or the time is used up. */
static struct vhca_eq_call *vhca_eq_next_call(struct vhca_eq *eq, bool in_time)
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
	/* No barrier is needed: waiters join the queue under the lock. */
	if (waitqueue_active(&eq->call_ended))
		wake_up_all(&eq->call_ended);
	spin_unlock_irq(&eq->lock);
	return call;
}

static void vhca_eq_tasklet(struct tasklet_struct *tasklet)
{
	struct vhca_eq *eq = from_tasklet(eq, tasklet, tasklet);
	u64 end = local_clock() + TASKLET_BUDGET_NS;
	struct vhca_eq_call *call;

	WRITE_ONCE(eq->tasklet_runs, eq->tasklet_runs + 1);
	for (call = vhca_eq_next_call(eq, true); call;
	     call = vhca_eq_next_call(eq, local_clock() < end))
		call->run(call);
}

/* Keeps @call from running, and waits for a run under way. Pending runs wait for a resume. */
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
		vhca_eq_make_ready(eq, call);
	call->suspended = false;
	spin_unlock_irq(&eq->lock);
}

/*
 * For an object that the device has destroyed. Voids its unread events of the types @first to
 * @last, so that they cannot reach the next owner of its number, and waits for a hard IRQ handler
 * that has read one. Masking the vector would do as well, but would hold up the events of all other
 * objects if the caller were preempted.
 */
void vhca_eq_purge(struct vhca_eq *eq, u32 object, enum vhca_eqe_type first,
		   enum vhca_eqe_type last)
{
	struct vhca_eqe *eqe;

	spin_lock_irq(&eq->lock);
	for (u32 index = eq->consumed; (eqe = vhca_eq_entry(eq, index)); index++)
		if (eqe->object == object && eqe->type >= first && eqe->type <= last)
			eqe->type = VHCA_EQE_NONE;
	spin_unlock_irq(&eq->lock);
}

static void vhca_eq_handle_completion(struct vhca_eq *eq, const struct vhca_eqe *eqe)
{
	struct vhca_cq *cq = xa_load(&eq->dev->cqs, eqe->object);

	if (cq && cq->eq == eq)
		vhca_eq_queue_call(eq, &cq->call);
}

static void vhca_eq_handle_cq_error(struct vhca_dev *dev, const struct vhca_eqe *eqe)
{
	struct ib_event event = { .device = &dev->ibdev, .event = IB_EVENT_CQ_ERR };
	struct vhca_cq *cq = xa_load(&dev->cqs, eqe->object);

	if (!cq)
		return;

	ibdev_warn_ratelimited(&dev->ibdev, "CQ %u of %u entries: %s\n", cq->cqn,
			       READ_ONCE(cq->ibcq.cqe), cq_errors[eqe->syndrome % VHCA_SYNDROMES]);
	event.element.cq = &cq->ibcq;
	if (cq->ibcq.event_handler)
		cq->ibcq.event_handler(&event, cq->ibcq.cq_context);
}

static void vhca_eq_handle_qp_event(struct vhca_dev *dev, const struct vhca_eqe *eqe)
{
	struct ib_event event = { .device = &dev->ibdev, .event = ib_events[eqe->type] };
	struct vhca_qp *qp = xa_load(&dev->qps, eqe->object);

	if (qp && qp->ibqp.event_handler) {
		event.element.qp = &qp->ibqp;
		qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
	}
}

static void vhca_eq_handle_srq_event(struct vhca_dev *dev, const struct vhca_eqe *eqe)
{
	struct ib_event event = { .device = &dev->ibdev, .event = ib_events[eqe->type] };
	struct vhca_srq *srq = xa_load(&dev->srqs, eqe->object);

	if (srq && srq->ibsrq.event_handler) {
		event.element.srq = &srq->ibsrq;
		srq->ibsrq.event_handler(&event, srq->ibsrq.srq_context);
	}
}

static void vhca_eq_handle_page_fault(struct vhca_dev *dev, const struct vhca_eqe *eqe,
				      enum vhca_side side)
{
	struct vhca_qp *qp = xa_load(&dev->qps, eqe->object);

	if (VHCA_HAS_PAGING && qp)
		vhca_paging_queue_fault(qp, side);
}

static void vhca_eq_handle_async(struct vhca_eq *eq, const struct vhca_eqe *eqe)
{
	if (eqe->type == VHCA_EQE_CQ_ERROR)
		vhca_eq_handle_cq_error(eq->dev, eqe);
	else if (eqe->type >= VHCA_EQE_ESTABLISHED && eqe->type <= VHCA_EQE_LAST_WQE)
		vhca_eq_handle_qp_event(eq->dev, eqe);
	else if (eqe->type == VHCA_EQE_REQUESTER_FAULT)
		vhca_eq_handle_page_fault(eq->dev, eqe, VHCA_REQUESTER);
	else if (eqe->type == VHCA_EQE_RESPONDER_FAULT)
		vhca_eq_handle_page_fault(eq->dev, eqe, VHCA_RESPONDER);
	else if (eqe->type >= VHCA_EQE_SRQ_LIMIT && eqe->type <= VHCA_EQE_SRQ_ERROR)
		vhca_eq_handle_srq_event(eq->dev, eqe);
	else if (eqe->type == VHCA_EQE_HEALTH)
		schedule_work(&eq->dev->health_work);
}

static int vhca_eq_create_in_device(struct vhca_eq *eq)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_CREATE_EQ,
		.object = eq->eqn,
		.eq.entries = eq->entries,
	};
	struct vhca_dma_list list;
	int err;

	err = vhca_dma_build_list(eq->dev, &list, &cmd.eq.pages, &eq->buffer) ?:
	      vhca_cmd(eq->dev, &cmd);
	vhca_dma_free_list(eq->dev, &list);
	return err;
}

static int vhca_eq_request_vector(struct vhca_eq *eq, const char *dev_name)
{
	struct vhca_bus *bus = eq->dev->bus;
	int err;

	if (eq->eqn == VHCA_ASYNC_EQ)
		snprintf(eq->name, sizeof(eq->name), "%s-async", dev_name);
	else
		snprintf(eq->name, sizeof(eq->name), "%s-comp%u", dev_name, eq->eqn - 1);
	/* The name becomes a directory in /proc/irq. */
	strreplace(eq->name, '/', '!');

	eq->irq = bus->ops->irq(bus, eq->eqn);
	if (eq->irq < 0)
		return eq->irq;
	err = request_irq(eq->irq, vhca_eq_interrupt, 0, eq->name, eq);
	if (!err && eq->eqn != VHCA_ASYNC_EQ) {
		unsigned int cpu = cpumask_local_spread(eq->eqn - 1, NUMA_NO_NODE);

		irq_set_affinity_and_hint(eq->irq, cpumask_of(cpu));
	}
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
	tasklet_setup(&eq->tasklet, vhca_eq_tasklet);

	err = vhca_dma_alloc(dev, &eq->buffer, eq->entries * sizeof(struct vhca_eqe), true);
	if (err)
		return err;
	err = vhca_eq_create_in_device(eq);
	if (err)
		goto free_buffer;
	err = vhca_eq_request_vector(eq, dev_name);
	if (err)
		goto destroy_in_device;

	vhca_doorbell(dev, VHCA_DB_EQ_ARM, eqn, 0);
	return 0;

destroy_in_device:
	vhca_cmd_destroy(dev, VHCA_CMD_DESTROY_EQ, eqn);
free_buffer:
	vhca_dma_free(dev, &eq->buffer);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(vhca_eq_create);

void vhca_eq_destroy(struct vhca_eq *eq)
{
	irq_update_affinity_hint(eq->irq, NULL);
	free_irq(eq->irq, eq);
	tasklet_kill(&eq->tasklet);
	vhca_cmd_destroy(eq->dev, VHCA_CMD_DESTROY_EQ, eq->eqn);
	vhca_dma_free(eq->dev, &eq->buffer);
}
EXPORT_SYMBOL_IF_KUNIT(vhca_eq_destroy);

static void vhca_eq_destroy_first(struct vhca_dev *dev, u32 count)
{
	while (count--)
		vhca_eq_destroy(&dev->eqs[count]);
	kfree(dev->eqs);
	dev->eqs = NULL;
}

/* Each EQ has room for an event from every object that could use it. */
int vhca_eq_create_all(struct vhca_dev *dev, const char *name)
{
	dev->eqs = kcalloc(dev->caps.vectors, sizeof(*dev->eqs), GFP_KERNEL);
	if (!dev->eqs)
		return -ENOMEM;

	for (u32 eqn = 0; eqn < dev->caps.vectors; eqn++) {
		bool async = eqn == VHCA_ASYNC_EQ;
		u32 objects = dev->caps.max_cq + (async ? dev->caps.max_qp + dev->caps.max_srq : 0);
		int err = vhca_eq_create(dev, eqn, objects + VHCA_EQ_SPARE, name,
					 async ? vhca_eq_handle_async : vhca_eq_handle_completion);

		if (err) {
			vhca_eq_destroy_first(dev, eqn);
			return err;
		}
	}
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(vhca_eq_create_all);

void vhca_eq_destroy_all(struct vhca_dev *dev)
{
	vhca_eq_destroy_first(dev, dev->caps.vectors);
	cancel_work_sync(&dev->health_work);
}
EXPORT_SYMBOL_IF_KUNIT(vhca_eq_destroy_all);
