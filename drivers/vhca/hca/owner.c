// SPDX-License-Identifier: GPL-2.0

#include <linux/ctype.h>
#include <linux/sched/signal.h>

#include "owner.h"

void vhca_owner_init(struct vhca_owner *owner, const struct rdma_restrack_entry *res, bool is_user)
{
	if (is_user) {
		owner->pid = task_tgid_nr(current);
		get_task_comm(owner->name, current->group_leader);
	} else {
		strscpy(owner->name, res->kern_name ?: "", sizeof(owner->name));
	}
}

const char *vhca_owner_name(const struct vhca_owner *owner, struct vhca_owner_text *room)
{
	char *end = room->text;

	for (size_t i = 0; i < sizeof(owner->name) && owner->name[i]; i++) {
		u8 c = owner->name[i];

		if (isascii(c) && isgraph(c) && c != '\\' && c != '"')
			*end++ = c;
		else
			end += sprintf(end, "\\x%02x", c);
	}
	*end = '\0';
	return room->text;
}
