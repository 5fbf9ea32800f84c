// SPDX-License-Identifier: GPL-2.0
/*
 * The file "status": a line for each QP, CQ and EQ.
 *
 * An object leaves its xarray before it is freed, so the xarray's lock is enough to read it. An
 * object that is gone by the time the device is asked is left out.
 */

#include "debugfs.h"

/* A position in the file names an object. */
#define POSITION_KIND GENMASK_ULL(63, 32)
#define POSITION_NUMBER GENMASK_ULL(31, 0)

enum kind {
	KIND_QP,
	KIND_CQ,
	KIND_EQ,
};

static const char *const qp_types[] = {
	[IB_QPT_GSI] = "GSI", [IB_QPT_RC] = "RC", [IB_QPT_UC] = "UC", [IB_QPT_UD] = "UD",
};

static const char *const qp_states[VHCA_QP_STATES] = {
	[VHCA_QPS_RESET] = "RESET", [VHCA_QPS_INIT] = "INIT", [VHCA_QPS_RTR] = "RTR",
	[VHCA_QPS_RTS] = "RTS", [VHCA_QPS_SQD] = "SQD", [VHCA_QPS_SQE] = "SQE",
	[VHCA_QPS_ERR] = "ERR",
};

static const char *const cq_states[VHCA_CQ_STATES] = {
	[VHCA_CQ_UNARMED] = "unarmed",
	[VHCA_CQ_ARMED_SOLICITED] = "solicited",
	[VHCA_CQ_ARMED] = "armed",
	[VHCA_CQ_MODERATING] = "moderating",
	[VHCA_CQ_DEAD] = "dead",
};

static void vhca_status_show_owner(struct seq_file *file, const struct vhca_owner *owner)
{
	char name[VHCA_OWNER_TEXT];

	seq_printf(file, " pid=%d owner=%s\n", owner->pid, vhca_text_owner(owner, name));
}

/* Under the xarray's lock, which keeps the QP alive, but not its CQs or its SRQ. */
static void vhca_status_print_qp(struct seq_file *file, const struct vhca_qp *qp,
				 const struct vhca_qp_view *view)
{
	seq_printf(file, "qp number=%u type=%s state=%s waits_for=%s peer=%u", qp->ibqp.qp_num,
		   qp_types[qp->ibqp.qp_type], qp_states[view->state], vhca_text_waits[view->wait],
		   view->dest_qpn);
	seq_printf(file, " sends=%u send_depth=%u receives=%u send_cq=%u recv_cq=%u", view->sends,
		   qp->sq.ring.depth, view->receives, view->send_cqn, view->recv_cqn);
	seq_printf(file, " send_psn=%u recv_psn=%u retries=%u", view->send_psn, view->recv_psn,
		   view->retries);
	seq_printf(file, " library=%s",
		   qp->is_stock ? "stock" : qp->is_user ? "libvhca" : "kernel");
	vhca_status_show_owner(file, &qp->owner);
}

static void vhca_status_show_qp(struct seq_file *file, struct vhca_dev *dev, u32 qpn)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_INSPECT_QP, .object = qpn };
	const struct vhca_qp *qp;

	if (vhca_cmd(dev, &cmd) || cmd.qp_view.state >= VHCA_QP_STATES ||
	    cmd.qp_view.wait >= VHCA_WAITS)
		return;

	xa_lock(&dev->qps);
	qp = xa_load(&dev->qps, qpn);
	if (qp)
		vhca_status_print_qp(file, qp, &cmd.qp_view);
	xa_unlock(&dev->qps);
}

static const char *vhca_status_cq_wait(const struct vhca_cq_view *view)
{
	if (view->state == VHCA_CQ_DEAD)
		return "destroy";
	if (!view->unpolled)
		return "nothing";
	return view->state == VHCA_CQ_ARMED ? "poll-after-arm" : "poll";
}

static void vhca_status_show_cq(struct seq_file *file, struct vhca_dev *dev, u32 cqn)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_INSPECT_CQ, .object = cqn };
	const struct vhca_cq_view *view = &cmd.cq_view;
	const struct vhca_cq *cq;

	if (vhca_cmd(dev, &cmd) || view->state >= VHCA_CQ_STATES)
		return;

	xa_lock(&dev->cqs);
	cq = xa_load(&dev->cqs, cqn);
	if (cq) {
		seq_printf(file, "cq number=%u state=%s waits_for=%s unpolled=%u depth=%u eq=%u",
			   cqn, cq_states[view->state], vhca_status_cq_wait(view), view->unpolled,
			   view->depth, cq->eq->eqn);
		vhca_status_show_owner(file, &cq->owner);
	}
	xa_unlock(&dev->cqs);
}

static void vhca_status_show_eq(struct seq_file *file, struct vhca_dev *dev, u32 eqn)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_INSPECT_EQ, .object = eqn };
	const struct vhca_eq *eq = &dev->eqs[eqn];

	if (!vhca_cmd(dev, &cmd))
		seq_printf(file,
			   "eq number=%u state=%s unread=%u depth=%u irq=%d interrupts=%llu\n", eqn,
			   cmd.eq_view.armed ? "armed" : "unarmed", cmd.eq_view.unreported,
			   eq->entries, eq->irq, READ_ONCE(eq->interrupts));
}

/* Advances *@position to the next object that exists. */
static void *vhca_status_start(struct seq_file *file, loff_t *position)
{
	struct vhca_dev *dev = file->private;
	struct xarray *tables[] = { [KIND_QP] = &dev->qps, [KIND_CQ] = &dev->cqs };
	unsigned long number = FIELD_GET(POSITION_NUMBER, *position);
	u64 kind = FIELD_GET(POSITION_KIND, *position);

	for (; kind < KIND_EQ && !xa_find(tables[kind], &number, U32_MAX, XA_PRESENT); kind++)
		number = 0;
	*position = FIELD_PREP(POSITION_KIND, kind) | FIELD_PREP(POSITION_NUMBER, number);
	return kind < KIND_EQ || number < dev->caps.vectors ? position : NULL;
}

static void *vhca_status_next(struct seq_file *file, void *item, loff_t *position)
{
	++*position;
	return vhca_status_start(file, position);
}

static void vhca_status_stop(struct seq_file *file, void *item)
{
}

static int vhca_status_show(struct seq_file *file, void *item)
{
	static void (*const show[])(struct seq_file *file, struct vhca_dev *dev, u32 number) = {
		[KIND_QP] = vhca_status_show_qp,
		[KIND_CQ] = vhca_status_show_cq,
		[KIND_EQ] = vhca_status_show_eq,
	};
	loff_t position = *(loff_t *)item;

	show[FIELD_GET(POSITION_KIND, position)](file, file->private,
						 FIELD_GET(POSITION_NUMBER, position));
	return 0;
}

static const struct seq_operations vhca_status_sops = {
	.start = vhca_status_start,
	.next = vhca_status_next,
	.stop = vhca_status_stop,
	.show = vhca_status_show,
};

DEFINE_SEQ_ATTRIBUTE(vhca_status);

void vhca_status_add_file(struct vhca_dev *dev)
{
	debugfs_create_file("status", 0400, dev->debugfs.dir, dev, &vhca_status_fops);
}
