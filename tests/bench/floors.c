// SPDX-License-Identifier: GPL-2.0
/* Baselines for the other figures: the guest's cost of a system call, an interrupt and a copy. */

#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <vhca/user.h>

#include "link.h"

#define FLOORS "/sys/module/vhca_floors/parameters/"
#define DOORBELLS 100

/* The library's system call, with nothing new in the queue. */
static double empty_doorbell(struct ibv_qp *qp)
{
	struct {
		struct ib_uverbs_ioctl_hdr header;
		struct ib_uverbs_attr handle;
	} request = {
		.header.length = sizeof(request),
		.header.object_id = VHCA_OBJECT_LIBRARY,
		.header.method_id = VHCA_METHOD_RING_QP,
		.header.num_attrs = 1,
		.header.driver_id = RDMA_DRIVER_RXE,
		.handle.attr_id = VHCA_ATTR_HANDLE,
		.handle.data = qp->handle,
	};
	double start = seconds();
	unsigned long count;

	for (count = 0; seconds() < start + SAMPLE_SECONDS; count += DOORBELLS)
		for (int i = 0; i < DOORBELLS; i++)
			must(!ioctl(qp->context->cmd_fd, RDMA_VERBS_IOCTL, &request));
	return (seconds() - start) * 1e6 / count;
}

void measure_floors(void)
{
	record(EMPTY_DOORBELL, VHCA, empty_doorbell(link_on(VHCA, 0)->client.qp));
	record(BARE_INTERRUPT, VHCA, sum_in_file(FLOORS "interrupt_ns", "") / 1000);
	record(KERNEL_COPY, VHCA, 64.0 * KIB / MIB * 1e9 / sum_in_file(FLOORS "copy_ns", ""));
}
