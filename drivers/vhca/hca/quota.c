// SPDX-License-Identifier: GPL-2.0

#include "quota.h"

#define USER_PDS 1048576
#define USER_AHS 64512
#define KERNEL_KEYS 65536
#define KERNEL_OTHERS 1024

void vhca_quotas_init(struct vhca_quota *quotas, const struct vhca_caps *caps)
{
	quotas[VHCA_QUOTA_PD].limit = USER_PDS;
	quotas[VHCA_QUOTA_KEY].limit = caps->max_mr - KERNEL_KEYS;
	quotas[VHCA_QUOTA_AH].limit = USER_AHS;
	quotas[VHCA_QUOTA_CQ].limit = caps->max_cq - KERNEL_OTHERS;
	quotas[VHCA_QUOTA_QP].limit = caps->max_qp - KERNEL_OTHERS;
	quotas[VHCA_QUOTA_SRQ].limit = caps->max_srq - KERNEL_OTHERS;
}
