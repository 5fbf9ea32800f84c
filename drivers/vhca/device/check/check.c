// SPDX-License-Identifier: GPL-2.0
/* Starting and stopping checks. The monitors are installed for as long as any of them runs. */

#include "check.h"

static const struct vdev_monitor_ops vdev_check_ops = {
	.destroy_mr = vdev_check_destroy_mr,
	.delays_gsi = vdev_check_delays_gsi,
};

static void vdev_check_detach_all(struct vdev *vdev)
{
	unsigned long number;
	struct vdev_qp *qp;
	struct vdev_cq *cq;

	vdev_checker(vdev)->running = false;
	xa_for_each(&vdev->qps.objects, number, qp) {
		vdev_check_detach_qp(qp);
		cond_resched();
	}
	xa_for_each(&vdev->cqs.objects, number, cq) {
		if (cq->monitor)
			cq->monitor->destroy(cq);
		cond_resched();
	}
	vdev_sites_free(vdev_checker(vdev));
	vdev_write_log_stop();
}

static bool vdev_check_attach_all(struct vdev *vdev)
{
	unsigned long number;
	struct vdev_qp *qp;

	if (vdev_checker(vdev)->running)
		return true;
	vdev_checker(vdev)->running = true;
	vdev_write_log_start();
	xa_for_each(&vdev->qps.objects, number, qp) {
		if (!vdev_check_attach_qp(qp)) {
			vdev_check_detach_all(vdev);
			return false;
		}
		cond_resched();
	}
	return true;
}

static enum vhca_status vdev_check_start(struct vdev *vdev, struct vhca_command *cmd)
{
	return vdev_findings_start(vdev, cmd->object, cmd->value, vdev_check_attach_all);
}

static enum vhca_status vdev_check_stop(struct vdev *vdev, struct vhca_command *cmd)
{
	s64 budget = VDEV_CATCH_UP_BUDGET;
	unsigned long number;
	struct vdev_qp *qp;

	if (!vdev_findings_is_running(vdev, cmd->object))
		return VHCA_BAD_STATE;

	/* What is held back may still lead to a finding of this check. */
	xa_for_each(&vdev->qps.objects, number, qp) {
		if (qp->owner.check == cmd->object ||
		    !vdev_findings_is_running(vdev, qp->owner.check))
			vdev_check_catch_up_within(qp, &budget);
		cond_resched();
	}
	if (vdev_findings_running(vdev) == 1)
		vdev_check_detach_all(vdev);
	vdev_findings_stop(vdev, cmd->object);
	return VHCA_OK;
}

static bool vdev_check_init(struct vdev *vdev)
{
	struct vdev_checker *checker = kzalloc(sizeof(*checker), GFP_KERNEL);

	vdev->monitor = &vdev_check_ops;
	vdev->monitor_data = checker;
	if (!checker)
		return false;
	vdev_check_init_monitors(checker);
	checker->findings = vdev_findings_create();
	return checker->findings;
}

static void vdev_check_exit(struct vdev *vdev)
{
	struct vdev_checker *checker = vdev_checker(vdev);

	if (!checker)
		return;
	if (checker->running)
		vdev_write_log_stop();
	vdev_sites_free(checker);
	vdev_findings_destroy(checker->findings);
	kfree(checker);
}

const struct vdev_feature vdev_check_feature = {
	.init = vdev_check_init,
	.exit = vdev_check_exit,
	.attach_qp = vdev_check_attach_qp,
	.detach_qp = vdev_check_detach_qp,
	.commands[VHCA_CMD_START_CHECK].device = vdev_check_start,
	.commands[VHCA_CMD_ALLOW_ORDERING].device = vdev_findings_allow,
	.commands[VHCA_CMD_STOP_CHECK].device = vdev_check_stop,
	.commands[VHCA_CMD_FREE_CHECK].device = vdev_findings_free,
	.commands[VHCA_CMD_COUNT_FINDINGS].device = vdev_findings_count,
	.commands[VHCA_CMD_READ_FINDING].device = vdev_findings_read,
	.commands[VHCA_CMD_REPORT_WAITS].device = vdev_check_report_waits,
	.commands[VHCA_CMD_MARK_STALE].device = vdev_check_mark_stale,
	.commands[VHCA_CMD_POLLED].cq = vdev_check_polled,
	.commands[VHCA_CMD_BEFORE_ARM].cq = vdev_check_before_arm,
	.commands[VHCA_CMD_DESTROY_AH].device = vdev_check_destroy_ah,
};
