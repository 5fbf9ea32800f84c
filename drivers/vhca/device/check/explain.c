// SPDX-License-Identifier: GPL-2.0
/* What is wrong with a key. */

#include "device/key.h"
#include "device/mr.h"
#include "explain.h"
#include "findings.h"

static enum vhca_reason explain_absence(struct vdev *checker, struct vdev *home, u32 qpn, u32 key)
{
	const struct vdev_qp *user = vdev_table_find(&home->qps, qpn);

	if (user && READ_ONCE(user->is_abandoned))
		return VHCA_REASON_NONE;
	/* Only the adapter that is checking keeps graves. */
	return home == checker && vdev_key_is_buried(home, key) ? VHCA_REASON_DEREGISTERED :
								  VHCA_REASON_UNKNOWN;
}

static enum vhca_reason explain_range(const struct vdev_mr *mr, struct vhca_finding *finding)
{
	u64 address = finding->key.address, offset = address - mr->iova;

	if (address < mr->iova) {
		finding->key.excess = mr->iova - address;
		return VHCA_REASON_BEFORE_START;
	}
	if (offset <= mr->length && finding->key.length <= mr->length - offset)
		return VHCA_REASON_NONE;
	finding->key.excess = offset - mr->length + finding->key.length;
	return VHCA_REASON_PAST_END;
}

static enum vhca_reason explain_identity(const struct vdev_mr *mr, u32 key, bool is_remote)
{
	if (vdev_mr_is_window(mr) && !is_remote)
		return VHCA_REASON_MW_AS_LKEY;
	if (!vdev_mr_is_open(mr))
		return VHCA_REASON_INVALID;
	if (key == vdev_mr_key(mr, is_remote))
		return VHCA_REASON_NONE;
	if (key == vdev_mr_key(mr, !is_remote))
		return is_remote ? VHCA_REASON_LKEY_AS_RKEY : VHCA_REASON_RKEY_AS_LKEY;
	return mr->kind == VHCA_MR_PINNED || mr->kind == VHCA_MR_DMA ? VHCA_REASON_UNKNOWN :
								       VHCA_REASON_INVALID;
}

/* The finding has the key and the range already. */
static enum vhca_reason explain_use(struct vdev *checker, const struct vdev_rights *rights,
				    u32 access, struct vhca_finding *finding)
{
	u32 key = finding->key.key;
	const struct vdev_mr *mr = vdev_table_find(&rights->vdev->mrs, vdev_key_index(key));
	enum vhca_reason reason;

	if (!mr)
		return explain_absence(checker, rights->vdev, rights->qpn, key);
	reason = explain_identity(mr, key, finding->key.is_remote);
	if (reason)
		return reason;
	if (mr->pdn != rights->pdn)
		return VHCA_REASON_FOREIGN_PD;
	if (mr->kind == VHCA_MW_TYPE_2 && mr->qpn != rights->qpn)
		return VHCA_REASON_FOREIGN_QP;

	finding->key.mr_address = mr->iova;
	finding->key.mr_length = mr->length;
	finding->key.missing = access & ~mr->access;
	if (finding->key.missing)
		return VHCA_REASON_RIGHTS;
	return mr->kind == VHCA_MR_DMA ? VHCA_REASON_NONE : explain_range(mr, finding);
}

static void describe_use(struct vhca_finding *finding, u32 key, u64 address, u64 length,
			 bool is_remote)
{
	finding->key = (typeof(finding->key)) {
		.key = key,
		.address = address,
		.length = length,
		.is_remote = is_remote,
	};
}

bool vdev_explain_buffer(struct vdev *checker, const struct vdev_buffer *buffer, u64 length,
			 struct vhca_finding *finding)
{
	for (const struct vhca_sge *sge = buffer->sge; length; length -= sge++->length) {
		if (!sge->length)
			continue;
		describe_use(finding, sge->key, sge->addr, sge->length,
			     vdev_access_is_remote(buffer->access));
		finding->reason = explain_use(checker, buffer->rights, buffer->access, finding);
		if (finding->reason)
			return true;
	}
	return false;
}

/* What a request needs of the peer's memory, or 0. */
static u32 remote_need(const struct vdev_send_wqe *wqe, struct vhca_sge *range)
{
	const struct vhca_wqe_control *control = &wqe->control;

	*range = (struct vhca_sge) { control->remote_addr, wqe->length, control->rdma.rkey };
	switch (wqe->operation->packet) {
	case VDEV_WRITE:
		return VHCA_ACCESS_REMOTE_WRITE;
	case VDEV_READ:
		return VHCA_ACCESS_REMOTE_READ;
	case VDEV_COMPARE_SWAP:
	case VDEV_FETCH_ADD:
		range->key = control->atomic.rkey;
		return VHCA_ACCESS_REMOTE_ATOMIC;
	case VDEV_ATOMIC_WRITE:
		range->length = sizeof(u64);
		return VHCA_ACCESS_REMOTE_WRITE;
	case VDEV_FLUSH:
		range->key = control->flush.rkey;
		range->length = control->flush.level == VHCA_FLUSH_RANGE ? wqe->flush_length : 0;
		return VHCA_ACCESS_FLUSH;
	default:
		return 0;
	}
}

bool vdev_explain_remote(struct vdev_qp *qp, struct vdev_qp *peer, const struct vdev_send_wqe *wqe,
			 struct vhca_finding *finding)
{
	struct vhca_sge range;
	u32 access = remote_need(wqe, &range);
	struct vdev_buffer target = vdev_qp_target(peer, &range, access, 0);

	if (!access)
		return false;
	if (peer->attr.access & access)
		return vdev_explain_buffer(qp->vdev, &target, range.length, finding);

	describe_use(finding, range.key, range.addr, range.length, true);
	finding->key.missing = access;
	finding->reason = VHCA_REASON_QP_RIGHTS;
	return true;
}

bool vdev_explain_refusal(const struct vdev_send_wqe *wqe, struct vhca_finding *finding)
{
	struct vhca_sge range;

	if (wqe->control.opcode == VHCA_WQE_SEND_INVALIDATE)
		range = (struct vhca_sge) { .key = wqe->control.invalidate_key };
	else if (!remote_need(wqe, &range))
		return false;

	describe_use(finding, range.key, range.addr, range.length, true);
	finding->kind = VHCA_FOUND_KEY_REFUSED;
	finding->reason = VHCA_REASON_REFUSED;
	return true;
}

/* Of the key that was to change, whatever it leads to. */
static enum vhca_reason explain_subject(struct vdev *checker, struct vdev_qp *qp, u32 kinds,
					struct vhca_finding *finding)
{
	u32 key = finding->key.key;
	const struct vdev_mr *mr = vdev_table_find(&qp->vdev->mrs, vdev_key_index(key));

	if (!mr)
		return explain_absence(checker, qp->vdev, qp->object.name, key);
	if (mr->pdn != qp->pdn)
		return VHCA_REASON_FOREIGN_PD;
	return kinds & BIT(mr->kind) ? VHCA_REASON_NONE : VHCA_REASON_WRONG_KIND;
}

static enum vhca_reason explain_bind(struct vdev *checker, struct vdev_qp *qp,
				     const struct vhca_wqe_control *control,
				     struct vhca_finding *finding)
{
	struct vdev_rights rights = qp->sq.rights;
	enum vhca_reason reason;

	describe_use(finding, control->bind.mw_key, control->iova, control->bind.length, true);
	reason = explain_subject(checker, qp, BIT(VHCA_MW_TYPE_1) | BIT(VHCA_MW_TYPE_2),
				 finding);
	if (reason || !control->bind.length)
		return reason;
	describe_use(finding, control->bind.mr_key, control->iova, control->bind.length, false);
	return explain_use(checker, &rights, vdev_bind_needs(control), finding);
}

static enum vhca_reason explain_invalidation(struct vdev *checker, struct vdev_qp *qp, u32 key,
					     struct vhca_finding *finding)
{
	const struct vdev_mr *mr = vdev_table_find(&qp->vdev->mrs, vdev_key_index(key));
	enum vhca_reason reason;

	describe_use(finding, key, 0, 0, true);
	reason = explain_subject(checker, qp, BIT(VHCA_MR_FAST) | BIT(VHCA_MW_TYPE_2), finding);
	if (reason || !mr || (mr->kind == VHCA_MR_FAST && !vdev_mr_is_open(mr)))
		return reason;
	if (mr->key != key)
		return VHCA_REASON_INVALID;
	if (mr->kind == VHCA_MW_TYPE_2 && vdev_mr_is_open(mr) && mr->qpn != qp->object.name)
		return VHCA_REASON_FOREIGN_QP;
	return VHCA_REASON_NONE;
}

bool vdev_explain_change(struct vdev *checker, struct vdev_qp *qp,
			 const struct vhca_wqe_control *control, struct vhca_finding *finding)
{
	switch (control->opcode) {
	case VHCA_WQE_BIND:
		finding->reason = explain_bind(checker, qp, control, finding);
		break;
	case VHCA_WQE_REGISTER:
		describe_use(finding, control->reg.key, control->iova, control->reg.length, true);
		finding->reason = explain_subject(checker, qp, BIT(VHCA_MR_FAST), finding);
		break;
	default:
		finding->reason = explain_invalidation(checker, qp, control->invalidate_key,
						       finding);
	}
	return finding->reason;
}
