/* SPDX-License-Identifier: GPL-2.0 */
/* Who made an object. */

#ifndef _VHCA_HCA_OWNER_H
#define _VHCA_HCA_OWNER_H

#include <linux/sched.h>
#include <rdma/restrack.h>

struct vhca_owner {
	pid_t pid;	/* in the first PID namespace; 0 for the kernel */
	char name[TASK_COMM_LEN];	/* of the process, which chose it, or of the module */
};

static inline void vhca_owner_init(struct vhca_owner *owner, const struct rdma_restrack_entry *res,
				   bool is_user)
{
	if (is_user) {
		owner->pid = task_tgid_nr(current);
		get_task_comm(owner->name, current->group_leader);
	} else {
		strscpy(owner->name, res->kern_name ?: "", sizeof(owner->name));
	}
}

#endif
