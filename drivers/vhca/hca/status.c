// SPDX-License-Identifier: GPL-2.0
/*
 * An object leaves its xarray before it is freed, so under the xarray's lock we can
 * copy what the driver knows. One that is gone when we ask the device is left out.
 */

#include <linux/seq_file.h>

#include "cmd.h"
#include "cq.h"
#include "qp.h"
#include "status.h"

/* A position in the file is a kind of object, above that object's number. */
#define KIND_SHIFT 32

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

const char *const vhca_waits[VHCA_WAITS] = {
	[VHCA_WAIT_NOTHING] = "nothing",
	[VHCA_WAIT_RTS] = "rts",
	[VHCA_WAIT_RESET] = "reset",
	[VHCA_WAIT_SIGNALED] = "signaled-request",
	[VHCA_WAIT_RECEIVE] = "peer-receive",
	[VHCA_WAIT_CHECK] = "check",
	[VHCA_WAIT_CQ_ROOM] = "cq-room",
	[VHCA_WAIT_LINK] = "link",
	[VHCA_WAIT_PEER_ADDRESS] = "peer-address",
	[VHCA_WAIT_PEER_QP] = "peer-qp",
	[VHCA_WAIT_PEER_READY] = "peer-ready",
	[VHCA_WAIT_PEER_CONNECTED] = "peer-connection",
	[VHCA_WAIT_PEER_PSN] = "peer-psn",
	[VHCA_WAIT_PORT_MTU] = "port-mtu",
	[VHCA_WAIT_ACK] = "ack",
};

static const char *const cq_states[VHCA_CQ_STATES] = {
	[VHCA_CQ_UNARMED] = "unarmed",
	[VHCA_CQ_ARMED_SOLICITED] = "solicited",
	[VHCA_CQ_ARMED] = "armed",
	[VHCA_CQ_MODERATING] = "moderating",
	[VHCA_CQ_DEAD] = "dead",
};

static void show_owner(struct seq_file *file, const struct vhca_owner *owner)
{
	struct vhca_owner_text room;

	seq_printf(file, " pid=%d owner=%s\n", owner->pid, vhca_owner_name(owner, &room));
}

/* Under the xarray's lock, which does not keep the QP's CQs or its SRQ. */
static void show_known_qp(struct seq_file *file, const struct vhca_qp *qp,
			  const struct vhca_qp_view *view)
{
	seq_printf(file, "qp number=%u type=%s state=%s waits_for=%s peer=%u", qp->ibqp.qp_num,
		   qp_types[qp->ibqp.qp_type], qp_states[view->state], vhca_waits[view->wait],
		   view->dest_qpn);
	seq_printf(file, " sends=%u send_depth=%u receives=%u send_cq=%u recv_cq=%u", view->sends,
		   qp->sq.ring.depth, view->receives, view->send_cqn, view->recv_cqn);
	seq_printf(file, " send_psn=%u recv_psn=%u retries=%u", view->send_psn, view->recv_psn,
		   view->retries);
	seq_printf(file, " library=%s",
		   qp->is_stock ? "stock" : qp->is_user ? "libvhca" : "kernel");
	show_owner(file, &qp->owner);
}

static void show_qp(struct seq_file *file, struct vhca_dev *dev, u32 qpn)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_INSPECT_QP, .object = qpn };
	const struct vhca_qp *qp;

	if (vhca_cmd(dev, &cmd) || cmd.qp_view.state >= VHCA_QP_STATES ||
	    cmd.qp_view.wait >= VHCA_WAITS)
		return;

	xa_lock(&dev->qps);
	qp = xa_load(&dev->qps, qpn);
	if (qp)
		show_known_qp(file, qp, &cmd.qp_view);
	xa_unlock(&dev->qps);
}

static const char *cq_wait(const struct vhca_cq_view *view)
{
	if (view->state == VHCA_CQ_DEAD)
		return "destroy";
	if (!view->unpolled)
		return "nothing";
	return view->state == VHCA_CQ_ARMED ? "poll-after-arm" : "poll";
}

static void show_cq(struct seq_file *file, struct vhca_dev *dev, u32 cqn)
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
			   cqn, cq_states[view->state], cq_wait(view), view->unpolled, view->depth,
			   cq->eq->eqn);
		show_owner(file, &cq->owner);
	}
	xa_unlock(&dev->cqs);
}

static void show_eq(struct seq_file *file, struct vhca_dev *dev, u32 eqn)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_INSPECT_EQ, .object = eqn };
	const struct vhca_eq *eq = &dev->eqs[eqn];

	if (!vhca_cmd(dev, &cmd))
		seq_printf(file, "eq number=%u state=%s unread=%u depth=%u irq=%d interrupts=%llu\n",
			   eqn, cmd.eq_view.armed ? "armed" : "unarmed", cmd.eq_view.unreported,
			   eq->entries, eq->irq, READ_ONCE(eq->interrupts));
}

/* Moves *@position on to where an object is. */
static void *status_start(struct seq_file *file, loff_t *position)
{
	struct vhca_dev *dev = file_inode(file->file)->i_private;
	struct xarray *tables[] = { [KIND_QP] = &dev->qps, [KIND_CQ] = &dev->cqs };
	unsigned long number = lower_32_bits(*position);
	u64 kind = *position >> KIND_SHIFT;

	for (; kind < KIND_EQ && !xa_find(tables[kind], &number, U32_MAX, XA_PRESENT); kind++)
		number = 0;
	*position = kind << KIND_SHIFT | number;
	return kind < KIND_EQ || number < dev->caps.vectors ? position : NULL;
}

static void *status_next(struct seq_file *file, void *item, loff_t *position)
{
	++*position;
	return status_start(file, position);
}

static void status_stop(struct seq_file *file, void *item)
{
}

static int status_show(struct seq_file *file, void *item)
{
	static void (*const show[])(struct seq_file *file, struct vhca_dev *dev, u32 number) = {
		[KIND_QP] = show_qp, [KIND_CQ] = show_cq, [KIND_EQ] = show_eq,
	};
	loff_t position = *(loff_t *)item;

	show[position >> KIND_SHIFT](file, file_inode(file->file)->i_private,
				     lower_32_bits(position));
	return 0;
}

static const struct seq_operations status_ops = {
	.start = status_start,
	.next = status_next,
	.stop = status_stop,
	.show = status_show,
};

static int status_open(struct inode *inode, struct file *file)
{
	return seq_open(file, &status_ops);
}

const struct file_operations vhca_status_fops = {
	.owner = THIS_MODULE,
	.open = status_open,
	.read = seq_read,
	.llseek = seq_lseek,
	.release = seq_release,
};
