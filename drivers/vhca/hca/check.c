// SPDX-License-Identifier: GPL-2.0
/* The driver's part in a check: starting and stopping it, and SIGTRAP for a process at fault. */

#include <linux/sched/signal.h>

#include "hca.h"

/* These are found some time after the mistake, perhaps in a call that is not to blame. */
#define LATE_KINDS (BIT(VHCA_FOUND_CHANGED) | BIT(VHCA_FOUND_STRANDED))

/* @traps has a bit for each enum vhca_finding_kind that is to raise SIGTRAP. */
int vhca_check_start(struct vhca_dev *dev, u32 seed, u32 traps)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_START_CHECK, .value = seed };
	int err = vhca_cmd(dev, &cmd);

	if (err)
		return err;
	WRITE_ONCE(dev->check_running, true);
	WRITE_ONCE(dev->check_traps, traps & ~LATE_KINDS);
	return 0;
}

int vhca_check_stop(struct vhca_dev *dev)
{
	WRITE_ONCE(dev->check_traps, 0);
	WRITE_ONCE(dev->check_running, false);
	return vhca_cmd_unless_lost(dev, &(struct vhca_command) { .opcode = VHCA_CMD_STOP_CHECK });
}

/* How many findings of the trapped kinds the calling process has had, or VHCA_NO_TRAP. */
u64 vhca_check_count_trapped(struct vhca_dev *dev)
{
	struct vhca_command cmd = {
		.opcode = VHCA_CMD_COUNT_FINDINGS,
		.totals = { .pid = task_tgid_nr(current), .kinds = READ_ONCE(dev->check_traps) },
	};

	return !cmd.totals.kinds || vhca_cmd(dev, &cmd) ? VHCA_NO_TRAP : cmd.totals.count;
}

void vhca_check_raise_trap(struct vhca_dev *dev, u64 before)
{
	u64 after = vhca_check_count_trapped(dev);

	/* Not as SI_KERNEL, which gdb would take for a breakpoint, and step back a byte. */
	if (after != VHCA_NO_TRAP && after > before)
		send_sig(SIGTRAP, current, 0);
}
