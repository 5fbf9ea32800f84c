// SPDX-License-Identifier: GPL-2.0
/* Random traffic over a wire that loses and repeats. */

#include "rig/traffic.h"
#include "rig/wire.h"

/* Each fault costs two retries at worst, and there are seven. */
#define FAULTS_IN_A_ROW 3
/* Not NULL, which the device would take for an MR that is gone. */
#define UNMAPPED ((void *)8)

static struct faults {
	struct vdev_qp *requester;
	u32 one_in;
	u32 unacked_psn;
	u32 in_a_row;
	struct vdev_burst old;
	u64 total;
} faults;

static enum vdev_outcome deliver(struct vdev_qp *responder, struct vdev_burst request,
				 struct vdev_burst *reply)
{
	/* The responder must not read a duplicate's payload, so make that crash. */
	if (vdev_psn_before(request.psn, responder->rq.expected_psn)) {
		request.payload = (struct vdev_buffer) { .bytes = UNMAPPED };
		faults.old = request;
	}
	return wire_deliver(responder, &request, reply);
}

static bool fault_is_due(void)
{
	if (faults.unacked_psn != faults.requester->sq.unacked_psn) {
		faults.unacked_psn = faults.requester->sq.unacked_psn;
		faults.in_a_row = 0;
	}
	if (faults.in_a_row == FAULTS_IN_A_ROW || !one_in(faults.one_in))
		return false;
	faults.in_a_row++;
	faults.total++;
	return true;
}

static enum vdev_outcome carry(struct vdev_qp *responder, const struct vdev_burst *request,
			       struct vdev_burst *reply)
{
	if (!fault_is_due())
		return deliver(responder, *request, reply);

	switch (random_below(4)) {
	case 0:	/* The request is lost. */
		return VDEV_NO_REPLY;
	case 1:	/* Its reply is lost. */
		deliver(responder, *request, reply);
		return VDEV_NO_REPLY;
	case 2:	/* It arrives twice. */
		deliver(responder, *request, reply);
		return deliver(responder, *request, reply);
	default: /* An old request turns up after it, and is answered a second time. */
		deliver(responder, *request, reply);
		return faults.old.mtu ? deliver(responder, faults.old, reply) : VDEV_NO_REPLY;
	}
}

TEST_LOCAL_AND_WIRE(lossy_wire_delivers_every_byte_once_and_in_order)
{
	for (u32 round = 0; round < (on_wire() ? 8 : 60); round++) {
		struct pair *pair;

		random_round(round);
		pair = traffic_start();
		faults = (struct faults) {
			.requester = vdev_table_find(&pair->a.adapter->vdev->qps,
						     pair->a.qp->number),
			.one_in = random_between(1, 10),
		};
		wire.carry = carry;
		for (int batch = 0; batch < 30; batch++)
			traffic_run(NULL);

		ASSERT_GT(faults.total, 0);
		traffic_end();
	}
}
