/* SPDX-License-Identifier: GPL-2.0 */
/* The driver's side of include/vhca/user.h: what libvhca calls. */

#ifndef _VHCA_HCA_USER_H
#define _VHCA_HCA_USER_H

#include <vhca/user.h>

#include "hca.h"

struct vhca_ucontext {
	struct ib_ucontext ibucontext;
	bool has_library;
};

/* Whether a verb comes from a process that has only the stock provider. */
static inline bool vhca_user_is_stock(struct ib_udata *udata)
{
	struct vhca_ucontext *context =
		rdma_udata_to_drv_context(udata, struct vhca_ucontext, ibucontext);

	return udata && !READ_ONCE(context->has_library);
}

extern const struct uapi_definition vhca_user_methods[];

#endif
