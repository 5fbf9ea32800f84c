// SPDX-License-Identifier: GPL-2.0

#include "memo.h"
#include "qp.h"

static bool has_trigger(const struct vhca_fault *fault)
{
	return fault->chance || fault->nth;
}

static bool is_immediate(const struct vhca_fault *fault)
{
	return fault->kind >= VHCA_FAULT_QP_FATAL && !has_trigger(fault);
}

static bool vdev_fault_is_pending(const struct vhca_fault *fault)
{
	return fault->kind && !is_immediate(fault) && !(fault->nth && fault->seen >= fault->nth);
}

static bool concerns(const struct vhca_fault *fault, const struct vdev_qp *qp)
{
	/* Nothing would revive the GSI QP, so it only ever loses packets. */
	if (qp->type == VHCA_QP_GSI)
		return fault->qpn == qp->object.name && (BIT(fault->kind) & VDEV_PACKET_FAULTS);
	return !fault->qpn || fault->qpn == qp->object.name;
}

bool vdev_faults_concern(const struct vdev_qp *qp, u32 kinds)
{
	const struct vdev_faults *faults = &qp->vdev->faults;

	if (qp->type != VHCA_QP_GSI && (READ_ONCE(faults->common_kinds) & kinds))
		return true;
	for (u32 i = 0; i < VHCA_MAX_FAULTS; i++)
		if ((READ_ONCE(faults->aimed[i].kinds) & kinds) &&
		    READ_ONCE(faults->aimed[i].qpn) == qp->object.name)
			return true;
	return false;
}

/* Under the lock, after a change to the slots. Returns whether the health has changed. */
static bool sum_up(struct vdev *vdev)
{
	struct vdev_faults *faults = &vdev->faults;
	u32 kinds = 0, common_kinds = 0, health = 0, before = faults->health;

	for (u32 i = 0; i < VHCA_MAX_FAULTS; i++) {
		const struct vhca_fault *fault = &faults->slots[i];
		u32 pending = vdev_fault_is_pending(fault) ? BIT(fault->kind) : 0;

		kinds |= pending;
		common_kinds |= fault->qpn ? 0 : pending;
		WRITE_ONCE(faults->aimed[i].kinds, fault->qpn ? pending : 0);
		WRITE_ONCE(faults->aimed[i].qpn, fault->qpn);
		if (fault->fired && fault->kind == VHCA_FAULT_PORT_DOWN)
			health |= VHCA_PORT_CUT;
		if (fault->fired && fault->kind == VHCA_FAULT_DEVICE_FATAL)
			health |= VHCA_PORT_CUT | VHCA_DEVICE_DEAD;
	}
	/* A dead device fails the requests of QPs that have yet to be put in the error state. */
	if (health & VHCA_DEVICE_DEAD)
		common_kinds |= BIT(VHCA_FAULT_DEVICE_FATAL);
	WRITE_ONCE(faults->common_kinds, common_kinds);
	WRITE_ONCE(faults->kinds, kinds | common_kinds);
	WRITE_ONCE(faults->health, health);
	WRITE_ONCE(vdev->port.cut, health & VHCA_PORT_CUT);
	return health != before;
}

static void announce_health(struct vdev *vdev)
{
	vdev_void_memos();
	if (vdev_faults_killed(&vdev->faults))
		vdev_sweep_for_doomed(&vdev->sweep);
	vdev_eq_announce(vdev, VHCA_EQE_HEALTH);
}

/* Each of these @kinds counts the occurrence, and the first that fires decides. */
static enum vhca_fault_kind roll(struct vdev_qp *qp, u32 kinds, bool by_chance, u32 *value)
{
	struct vdev_faults *faults = &qp->vdev->faults;
	enum vhca_fault_kind kind = VHCA_FAULT_NONE;
	bool changed = false;

	spin_lock(&faults->lock);
	for (u32 i = 0; i < VHCA_MAX_FAULTS; i++) {
		struct vhca_fault *fault = &faults->slots[i];

		if (!(BIT(fault->kind) & kinds) || !vdev_fault_is_pending(fault) ||
		    !concerns(fault, qp) || (by_chance && !fault->chance) ||
		    !vhca_fault_fires(fault))
			continue;
		if (fault->nth || fault->kind >= VHCA_FAULT_PORT_DOWN)
			changed |= sum_up(qp->vdev);
		if (fault->kind >= VHCA_FAULT_PORT_DOWN)
			continue;
		if (kind) {
			fault->fired--;
		} else {
			kind = fault->kind;
			*value = fault->value;
		}
	}
	spin_unlock(&faults->lock);
	if (changed)
		announce_health(qp->vdev);
	return kind;
}

enum vhca_fault_kind vdev_fault_of_packet(struct vdev_qp *qp, u32 *value)
{
	return roll(qp, VDEV_PACKET_FAULTS, false, value);
}

bool vdev_fault_drops_reply(struct vdev_qp *qp)
{
	u32 unused;

	return roll(qp, BIT(VHCA_FAULT_DROP), true, &unused);
}

/* Under sq.lock. */
static void strike(struct vdev_qp *qp, enum vhca_fault_kind kind)
{
	struct vdev_cq *cq = qp->sq.cq;
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	if (kind == VHCA_FAULT_CQ_OVERRUN && !cq->dead)
		vdev_cq_overrun(cq);
	else if (kind == VHCA_FAULT_CQ_ERROR && !cq->dead)
		vdev_cq_fail_access(cq, VHCA_SYNDROME_INJECTED);
	spin_unlock_irqrestore(&cq->lock, flags);
	if (vdev_qp_state(qp) != VHCA_QPS_RESET)
		vdev_qp_fatal(qp);
}

enum vhca_cqe_status vdev_fault_of_request(struct vdev_qp *qp)
{
	u32 status = VHCA_CQE_SUCCESS;
	enum vhca_fault_kind kind = roll(qp, VDEV_REQUEST_FAULTS, false, &status);

	if (kind == VHCA_FAULT_FAIL)
		return status;
	if (kind)
		strike(qp, kind);
	else if (vdev_faults_killed(&qp->vdev->faults) && qp->type != VHCA_QP_GSI)
		vdev_qp_fatal(qp);
	else
		return VHCA_CQE_SUCCESS;
	return VHCA_CQE_WR_FLUSH_ERR;
}

/* Returns how many QPs it hit. */
static u32 strike_now(struct vdev *vdev, const struct vhca_fault *fault)
{
	unsigned long number;
	struct vdev_qp *qp;
	u32 count = 0;

	xa_for_each(&vdev->qps.objects, number, qp) {
		if (!concerns(fault, qp))
			continue;
		spin_lock_bh(&qp->sq.lock);
		strike(qp, fault->kind);
		spin_unlock_bh(&qp->sq.lock);
		count++;
		cond_resched();
	}
	return count;
}

static bool is_valid(const struct vhca_fault *fault)
{
	if (fault->kind == VHCA_FAULT_FAIL &&
	    (fault->value > VHCA_CQE_RNR_RETRY_EXC_ERR || !(BIT(fault->value) & VHCA_CQE_FAILURES)))
		return false;
	if (fault->kind == VHCA_FAULT_DELAY && fault->value > VHCA_MAX_DELAY_US)
		return false;
	return fault->kind < VHCA_FAULT_KINDS && fault->chance <= VHCA_CERTAIN;
}

static void store(struct vdev *vdev, u32 slot, const struct vhca_fault *fault)
{
	bool changed;

	spin_lock_bh(&vdev->faults.lock);
	vdev->faults.slots[slot] = *fault;
	changed = sum_up(vdev);
	spin_unlock_bh(&vdev->faults.lock);
	if (changed)
		announce_health(vdev);
}

enum vhca_status vdev_fault_set(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vhca_fault fault = cmd->fault;

	if (cmd->object >= VHCA_MAX_FAULTS)
		return VHCA_BAD_OBJECT;
	if (!is_valid(&fault))
		return VHCA_BAD_PARAMETER;

	fault.seen = 0;
	fault.fired = is_immediate(&fault);
	if (is_immediate(&fault) && fault.kind < VHCA_FAULT_PORT_DOWN)
		fault.fired = strike_now(vdev, &fault);
	store(vdev, cmd->object, &fault);
	/* Not left to the sweep, which may come after the fault has been cleared. */
	if (is_immediate(&fault) && fault.kind == VHCA_FAULT_DEVICE_FATAL)
		strike_now(vdev, &(struct vhca_fault) { .kind = VHCA_FAULT_QP_FATAL });
	return VHCA_OK;
}

enum vhca_status vdev_fault_query(struct vdev *vdev, struct vhca_command *cmd)
{
	if (cmd->object >= VHCA_MAX_FAULTS)
		return VHCA_BAD_OBJECT;

	spin_lock_bh(&vdev->faults.lock);
	cmd->fault = vdev->faults.slots[cmd->object];
	spin_unlock_bh(&vdev->faults.lock);
	return VHCA_OK;
}

enum vhca_status vdev_fault_health(struct vdev *vdev, struct vhca_command *cmd)
{
	cmd->value = READ_ONCE(vdev->faults.health);
	return VHCA_OK;
}
