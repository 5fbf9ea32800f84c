// SPDX-License-Identifier: GPL-2.0

#include "cq.h"
#include "event.h"
#include "qp.h"
#include "srq.h"

static const char *const cq_errors[VHCA_SYNDROMES] = {
	[VHCA_SYNDROME_NONE] = "error",
	[VHCA_SYNDROME_OVERRUN] = "overrun: a completion found it full, and is lost",
	[VHCA_SYNDROME_FATAL_OVERRUN] = "overrun: a completion found it full, and the CQ is dead",
	[VHCA_SYNDROME_BAD_INDEX] = "access error: its consumer index is impossible",
	[VHCA_SYNDROME_PAST_PRODUCER] =
		"access error: its consumer index is one past the last CQE, as older rdma-core leaves it when ibv_end_poll() follows an ibv_next_poll() that found nothing",
	[VHCA_SYNDROME_INJECTED] = "access error: a fault that was asked for",
};

static const enum ib_event_type core_events[VHCA_EQE_TYPES] = {
	[VHCA_EQE_ESTABLISHED] = IB_EVENT_COMM_EST,
	[VHCA_EQE_SQ_DRAINED] = IB_EVENT_SQ_DRAINED,
	[VHCA_EQE_QP_REQUEST_ERROR] = IB_EVENT_QP_REQ_ERR,
	[VHCA_EQE_QP_ACCESS_ERROR] = IB_EVENT_QP_ACCESS_ERR,
	[VHCA_EQE_QP_FATAL] = IB_EVENT_QP_FATAL,
	[VHCA_EQE_LAST_WQE] = IB_EVENT_QP_LAST_WQE_REACHED,
	[VHCA_EQE_SRQ_LIMIT] = IB_EVENT_SRQ_LIMIT_REACHED,
	[VHCA_EQE_SRQ_ERROR] = IB_EVENT_SRQ_ERR,
};

static void handle_completion(struct vhca_eq *eq, const struct vhca_eqe *eqe)
{
	struct vhca_cq *cq = xa_load(&eq->dev->cqs, eqe->object);

	if (cq && cq->eq == eq)
		vhca_eq_queue_call(eq, &cq->call);
}

static void handle_cq_error(struct vhca_dev *dev, const struct vhca_eqe *eqe)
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

static void handle_qp_event(struct vhca_dev *dev, const struct vhca_eqe *eqe)
{
	struct ib_event event = { .device = &dev->ibdev, .event = core_events[eqe->type] };
	struct vhca_qp *qp = xa_load(&dev->qps, eqe->object);

	if (qp && qp->ibqp.event_handler) {
		event.element.qp = &qp->ibqp;
		qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
	}
}

static void handle_srq_event(struct vhca_dev *dev, const struct vhca_eqe *eqe)
{
	struct ib_event event = { .device = &dev->ibdev, .event = core_events[eqe->type] };
	struct vhca_srq *srq = xa_load(&dev->srqs, eqe->object);

	if (srq && srq->ibsrq.event_handler) {
		event.element.srq = &srq->ibsrq;
		srq->ibsrq.event_handler(&event, srq->ibsrq.srq_context);
	}
}

static void handle_async(struct vhca_eq *eq, const struct vhca_eqe *eqe)
{
	if (eqe->type == VHCA_EQE_CQ_ERROR)
		handle_cq_error(eq->dev, eqe);
	else if (eqe->type >= VHCA_EQE_ESTABLISHED && eqe->type <= VHCA_EQE_LAST_WQE)
		handle_qp_event(eq->dev, eqe);
	else if (eqe->type >= VHCA_EQE_SRQ_LIMIT && eqe->type <= VHCA_EQE_SRQ_ERROR)
		handle_srq_event(eq->dev, eqe);
	else if (eqe->type == VHCA_EQE_HEALTH)
		schedule_work(&eq->dev->health_work);
}

static void destroy_eqs(struct vhca_dev *dev, u32 count)
{
	while (count--)
		vhca_eq_destroy(&dev->eqs[count]);
	kfree(dev->eqs);
	dev->eqs = NULL;
}

/* Each EQ has room for an event from every object that could use it. */
int vhca_events_start(struct vhca_dev *dev, const char *name)
{
	dev->eqs = kcalloc(dev->caps.vectors, sizeof(*dev->eqs), GFP_KERNEL);
	if (!dev->eqs)
		return -ENOMEM;

	for (u32 eqn = 0; eqn < dev->caps.vectors; eqn++) {
		bool async = eqn == VHCA_ASYNC_EQ;
		u32 objects = dev->caps.max_cq + (async ? dev->caps.max_qp + dev->caps.max_srq : 0);
		int err = vhca_eq_create(dev, eqn, objects + VHCA_EQ_SPARE, name,
					 async ? handle_async : handle_completion);

		if (err) {
			destroy_eqs(dev, eqn);
			return err;
		}
	}
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(vhca_events_start);

void vhca_events_stop(struct vhca_dev *dev)
{
	destroy_eqs(dev, dev->caps.vectors);
	cancel_work_sync(&dev->health_work);
}
EXPORT_SYMBOL_IF_KUNIT(vhca_events_stop);
