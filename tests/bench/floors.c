// SPDX-License-Identifier: GPL-2.0
/* Baselines for the other figures: the guest's cost of system calls, interrupts and copies. */

#include <fcntl.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <vhca/user.h>

#include "link.h"

#define FLOORS "/sys/module/vhca_floors/parameters/"
#define CALLS_PER_CLOCK 100
#define WAKEUPS 1000

static double time_calls(long number, long a, long b, long c)
{
	double start = seconds();
	unsigned long count;

	for (count = 0; seconds() < start + SAMPLE_SECONDS; count += CALLS_PER_CLOCK)
		for (int i = 0; i < CALLS_PER_CLOCK; i++)
			must(syscall(number, a, b, c) >= 0);
	return (seconds() - start) * 1e6 / count;
}

static void call(struct ibv_context *context, enum vhca_user_method method,
		 struct ib_uverbs_attr first, struct ib_uverbs_attr second)
{
	struct {
		struct ib_uverbs_ioctl_hdr header;
		struct ib_uverbs_attr attrs[2];
	} request = {
		.header.length = sizeof(request) - (second.attr_id ? 0 : sizeof(second)),
		.header.object_id = VHCA_OBJECT_LIBRARY,
		.header.method_id = method,
		.header.num_attrs = 1 + !!second.attr_id,
		.header.driver_id = RDMA_DRIVER_RXE,
		.attrs = { first, second },
	};

	must(!ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, &request));
}

#define ATTR(id, size, value) ((struct ib_uverbs_attr) { id, size, .data = (uintptr_t)(value) })

/* The library's system call, with nothing new in the queue. */
static double empty_doorbell(struct ibv_qp *qp)
{
	long file = open("/proc/" VHCA_UAR_FILE, O_RDONLY);
	struct vhca_user_qp rings;
	double time;

	call(qp->context, VHCA_METHOD_BIND_FILE, ATTR(VHCA_ATTR_VALUE, 8, file), ATTR(0, 0, 0));
	call(qp->context, VHCA_METHOD_QUERY_QP, ATTR(VHCA_ATTR_HANDLE, 0, qp->handle),
	     ATTR(VHCA_ATTR_RESULT, sizeof(rings), &rings));
	time = time_calls(SYS_ioctl, file, VHCA_IOCTL_RING, rings.sq.doorbell);
	close(file);
	return time;
}

static int there[2], back[2];
static double wakeups[WAKEUPS];

static void *ping(void *unused)
{
	char byte = 0;

	for (int i = 0; i < WAKEUPS; i++) {
		double start = seconds();

		must(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
		wakeups[i] = (seconds() - start) * 1e6 / 2;
	}
	return unused;
}

static void *pong(void *unused)
{
	char byte;

	for (int i = 0; i < WAKEUPS; i++)
		must(read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1);
	return unused;
}

/* A send that is awaited in ibv_get_cq_event() takes such a wake-up too. */
static double pipe_wakeup(void)
{
	must(there[1] || (!pipe(there) && !pipe(back)));
	on_two_cpus(ping, NULL, pong, NULL);
	return percentile(wakeups, WAKEUPS, 50);
}

void measure_floors(void)
{
	record(EMPTY_DOORBELL, VHCA, empty_doorbell(link_on(VHCA, 0)->client.qp));
	record(NULL_CALL, VHCA, time_calls(SYS_getppid, 0, 0, 0));
	record(PIPE_WAKEUP, VHCA, pipe_wakeup());
	record(BARE_INTERRUPT, VHCA, sum_in_file(FLOORS "interrupt_ns", "") / 1000);
	record(KERNEL_COPY, VHCA, 64.0 * KIB / MIB * 1e9 / sum_in_file(FLOORS "copy_ns", ""));
}
