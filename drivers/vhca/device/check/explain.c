// SPDX-License-Identifier: GPL-2.0
/*
 * What is wrong with a key. The data path keeps only the fact that a request failed, so these run
 * its validation again for the reason.
 */

#include "check.h"

/* No MR has the index of @key. */
static enum vhca_reason vdev_explain_missing(struct vdev *checked,
					     const struct vdev_protection *prot, u32 key)
{
	const struct vdev_qp *qp = vdev_table_find(&prot->vdev->qps, prot->qpn);

	/* A key that went with its process is not the program's mistake. */
	if (qp && READ_ONCE(qp->owner_is_exiting))
		return VHCA_REASON_NONE;
	/* Freed keys are recorded only on an adapter under check. */
	return prot->vdev == checked && vdev_findings_key_was_freed(checked, key) ?
	       VHCA_REASON_DEREGISTERED : VHCA_REASON_UNKNOWN;
}

static enum vhca_reason vdev_explain_range(const struct vdev_mr *mr, struct vhca_finding *finding)
{
	u64 address = finding->key.address;

	if (mr->kind == VHCA_MR_DMA || vdev_mr_contains(NULL, mr, address, finding->key.length))
		return VHCA_REASON_NONE;
	if (address < mr->iova) {
		finding->key.excess = mr->iova - address;
		return VHCA_REASON_BEFORE_START;
	}
	finding->key.excess = address - mr->iova - mr->length + finding->key.length;
	return VHCA_REASON_PAST_END;
}

/* Whether a request has failed because the driver could not get a page of that range. */
static enum vhca_reason vdev_explain_page(const struct vdev_mr *mr,
					  const struct vdev_protection *prot,
					  struct vhca_finding *finding)
{
	const struct vdev_qp *qp = vdev_table_find(&prot->vdev->qps, prot->qpn);
	u64 offset = vdev_mr_offset(mr, finding->key.address);
	const struct vdev_page_fault *fault;

	if (!qp || !vdev_mr_is_paged(mr) || READ_ONCE(qp->owner_is_exiting))
		return VHCA_REASON_NONE;
	fault = prot == &qp->sq.prot ? &qp->sq.page_fault : &qp->rq.page_fault;
	if (fault->state != VDEV_FAULT_FAILED_REQUEST ||
	    fault->miss.key != (READ_ONCE(mr->parent) ?: mr)->object.number ||
	    fault->miss.offset >= offset + finding->key.length ||
	    fault->miss.offset + BIT_ULL(mr->table.page_shift) <= offset)
		return VHCA_REASON_NONE;
	finding->key.excess = max(fault->miss.offset, offset) - offset;
	return VHCA_REASON_NO_PAGE;
}

/* @finding has the key and the range already. */
static enum vhca_reason vdev_explain_use(struct vdev *checked, const struct vdev_protection *prot,
					 u32 access, struct vhca_finding *finding)
{
	const struct vdev_mr *mr = vdev_mr_find(prot->vdev, finding->key.key);
	enum vhca_reason reason;
	bool is_open;

	if (!mr)
		return vdev_explain_missing(checked, prot, finding->key.key);
	is_open = vdev_mr_is_open(mr);
	reason = vdev_mr_validate(mr, prot, finding->key.key, finding->key.is_remote, access);
	if (!is_open && reason != VHCA_REASON_MW_AS_LKEY)
		return VHCA_REASON_INVALID;
	if (reason && reason != VHCA_REASON_RIGHTS)
		return reason;

	finding->key.mr_address = mr->iova;
	finding->key.mr_length = mr->length;
	finding->key.missing = access & ~mr->access;
	return reason ?: vdev_explain_range(mr, finding) ?: vdev_explain_page(mr, prot, finding);
}

static void vdev_explain_set_key(struct vhca_finding *finding, u32 key, u64 address, u64 length,
				 bool is_remote)
{
	finding->key = (typeof(finding->key)) {
		.key = key,
		.address = address,
		.length = length,
		.is_remote = is_remote,
	};
}

bool vdev_explain_buffer(struct vdev *checked, const struct vdev_buffer *buffer, u64 length,
			 struct vhca_finding *finding)
{
	for (const struct vhca_sge *sge = buffer->sge; length; length -= sge++->length) {
		if (!sge->length)
			continue;
		vdev_explain_set_key(finding, sge->key, sge->addr, sge->length,
				     vdev_buffer_has_rkeys(buffer));
		finding->reason = vdev_explain_use(checked, buffer->prot, buffer->access, finding);
		if (finding->reason)
			return true;
	}
	return false;
}

/* A flush of a whole MR has no range. */
static struct vhca_sge vdev_explain_remote_range(const struct vdev_send_wqe *wqe)
{
	struct vhca_sge range = vdev_wqe_remote(wqe);

	if (wqe->operation->kind == VDEV_FLUSH && wqe->control.flush.level != VHCA_FLUSH_RANGE)
		range.length = 0;
	return range;
}

bool vdev_explain_target(struct vdev *checked, struct vdev_qp *peer, struct vhca_sge range,
			 u32 access, struct vhca_finding *finding)
{
	struct vdev_buffer target = vdev_qp_target(peer, &range, access, 0);

	if (!access)
		return false;
	if (!(access & ~peer->attr.access))
		return vdev_explain_buffer(checked, &target, range.length, finding);

	vdev_explain_set_key(finding, range.key, range.addr, range.length, true);
	finding->key.missing = access & ~peer->attr.access;
	finding->reason = VHCA_REASON_QP_RIGHTS;
	return true;
}

bool vdev_explain_remote(struct vdev *checked, struct vdev_qp *peer,
			 const struct vdev_send_wqe *wqe, struct vhca_finding *finding)
{
	u32 access = vdev_remote_access(wqe->operation, wqe->control.flush.placement);

	return vdev_explain_target(checked, peer, vdev_explain_remote_range(wqe), access, finding);
}

bool vdev_explain_refusal(const struct vdev_send_wqe *wqe, struct vhca_finding *finding)
{
	struct vhca_sge range = vdev_explain_remote_range(wqe);

	if (wqe->control.opcode == VHCA_WQE_SEND_INVALIDATE)
		range = (struct vhca_sge) { .key = wqe->control.invalidate_key };
	else if (!wqe->operation->remote_access)
		return false;

	vdev_explain_set_key(finding, range.key, range.addr, range.length, true);
	finding->kind = VHCA_FOUND_KEY_REFUSED;
	finding->reason = VHCA_REASON_REFUSED;
	return true;
}

bool vdev_explain_change(struct vdev *checked, const struct vdev_protection *prot,
			 const struct vhca_wqe_control *control, struct vhca_finding *finding)
{
	bool is_bind = control->opcode == VHCA_WQE_BIND;
	u32 key = vdev_mr_key_to_change(control);
	const struct vdev_mr *mr = vdev_mr_find(prot->vdev, key);

	if (is_bind || control->opcode == VHCA_WQE_REGISTER)
		vdev_explain_set_key(finding, key, control->iova,
				     is_bind ? control->bind.length : control->reg.length, true);
	else
		vdev_explain_set_key(finding, key, 0, 0, true);
	finding->reason = mr ? vdev_mr_validate_change(mr, prot, control) :
			       vdev_explain_missing(checked, prot, key);

	if (!finding->reason && is_bind && control->bind.length) {
		vdev_explain_set_key(finding, control->bind.mr_key, control->iova,
				     control->bind.length, false);
		finding->reason = vdev_explain_use(checked, prot, vdev_mr_bind_access(control),
						   finding);
	}
	return finding->reason;
}
