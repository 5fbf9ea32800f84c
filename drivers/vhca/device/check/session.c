// SPDX-License-Identifier: GPL-2.0
/* Starting and stopping a check, and which objects take part. */

#include "device/writes.h"
#include "findings.h"
#include "ledger.h"
#include "lookout.h"

enum vhca_status vdev_check_attach_qp(struct vdev_qp *qp)
{
	/* The connection manager is not what users want to test, and has timeouts of its own. */
	if (!qp->vdev->checking || qp->type == VHCA_QP_GSI)
		return VHCA_OK;
	if (!vdev_ledger_attach(qp))
		return VHCA_NO_RESOURCES;
	return VHCA_OK;
}

static void detach_all(struct vdev *vdev)
{
	s64 budget = VDEV_FINISHING_BUDGET;
	unsigned long number;
	struct vdev_qp *qp;
	struct vdev_cq *cq;

	vdev->checking = false;
	xa_for_each(&vdev->qps.objects, number, qp) {
		vdev_ledger_finish(qp, &budget);
		vdev_check_detach_qp(qp);
		cond_resched();
	}
	xa_for_each(&vdev->cqs.objects, number, cq) {
		vdev_check_detach_cq(cq);
		cond_resched();
	}
	vdev_writes_stop();
}

static enum vhca_status attach_all(struct vdev *vdev)
{
	unsigned long number;
	struct vdev_qp *qp;

	vdev->checking = true;
	vdev_writes_start();
	xa_for_each(&vdev->qps.objects, number, qp) {
		enum vhca_status status = vdev_check_attach_qp(qp);

		if (status) {
			detach_all(vdev);
			return status;
		}
		cond_resched();
	}
	return VHCA_OK;
}

enum vhca_status vdev_check_start(struct vdev *vdev, struct vhca_command *cmd)
{
	struct vdev_findings *findings;
	enum vhca_status status;

	if (vdev->checking)
		return VHCA_IN_USE;
	findings = vdev_findings_create();
	if (!findings)
		return VHCA_NO_RESOURCES;

	vdev->seed = cmd->value;
	swap(vdev->findings, findings);
	status = attach_all(vdev);
	if (status)
		swap(vdev->findings, findings);
	kvfree(findings);
	return status;
}

enum vhca_status vdev_check_stop(struct vdev *vdev, struct vhca_command *cmd)
{
	if (!vdev->checking)
		return VHCA_BAD_STATE;
	detach_all(vdev);
	return VHCA_OK;
}

void vdev_check_free(struct vdev *vdev)
{
	if (vdev->checking)
		vdev_writes_stop();
	kvfree(vdev->findings);
}
