/* SPDX-License-Identifier: GPL-2.0 */
/* Who made an object: a process of the first PID namespace, or a module. */

#ifndef _VHCA_HCA_OWNER_H
#define _VHCA_HCA_OWNER_H

#include <linux/sched.h>
#include <rdma/restrack.h>
#include <vhca/check.h>

struct vhca_owner_text {
	char text[4 * sizeof_field(struct vhca_owner, name) + 1];
};

void vhca_owner_init(struct vhca_owner *owner, const struct rdma_restrack_entry *res, bool is_user);
/* A process chooses its name. Whatever that holds, this is one word that is safe in a terminal. */
const char *vhca_owner_name(const struct vhca_owner *owner, struct vhca_owner_text *room);

#endif
