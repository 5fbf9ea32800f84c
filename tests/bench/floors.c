// SPDX-License-Identifier: GPL-2.0
/* What the guest itself can do. */

#include <rdma/ib_user_verbs.h>
#include <unistd.h>

#include "link.h"

#define FLOORS "/sys/module/vhca_floors/parameters/"
#define DOORBELLS 100

/* The library's system call, with nothing new in the queue. */
static double empty_doorbell(struct ibv_qp *qp)
{
	struct ib_uverbs_post_send_resp response;
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_post_send body;
	} command = {
		.header.command = IB_USER_VERBS_CMD_POST_SEND,
		.header.in_words = sizeof(command) / 4,
		.header.out_words = sizeof(response) / 4,
		.body.response = (uintptr_t)&response,
		.body.qp_handle = qp->handle,
		.body.wqe_size = sizeof(struct ibv_send_wr),
	};
	double start = seconds();
	unsigned long count;

	for (count = 0; seconds() < start + SAMPLE_SECONDS; count += DOORBELLS)
		for (int i = 0; i < DOORBELLS; i++)
			must(write(qp->context->cmd_fd, &command, sizeof(command)) > 0);
	return (seconds() - start) * 1e6 / count;
}

void measure_floors(void)
{
	record(EMPTY_DOORBELL, VHCA, empty_doorbell(link_on(VHCA, 0)->client.qp));
	record(BARE_INTERRUPT, VHCA, sum_in_file(FLOORS "interrupt_ns", "") / 1000);
	record(KERNEL_COPY, VHCA, 64.0 * KIB / MIB * 1e9 / sum_in_file(FLOORS "copy_ns", ""));
}
