// SPDX-License-Identifier: GPL-2.0

#include "carrier.h"
#include "qp.h"
#include "stray.h"

/* Of one QP. With that many, the first is due at once. */
#define MAX_STRAYS 256
/* How long a reordered packet waits for another to pass it. */
#define OVERTAKING_NS NSEC_PER_MSEC

struct vdev_stray {
	struct list_head link;	/* in the order of @due */
	u64 due;
	bool awaits_overtaking;
	struct vdev_packet packet;
	struct vdev_envelope envelope;
	u8 payload[];
};

static struct vdev_stray *to_stray(struct list_head *link)
{
	return container_of(link, struct vdev_stray, link);
}

static void enqueue(struct vdev_sq *sq, struct vdev_stray *stray)
{
	struct list_head *later = &sq->strays;

	while (later->prev != &sq->strays && to_stray(later->prev)->due > stray->due)
		later = later->prev;
	list_add_tail(&stray->link, later);
}

/* Without memory the packet is lost, which a network may also do. */
static enum vdev_outcome hold_up(struct vdev_carrier *carrier, u64 delay_ns, bool overtaking)
{
	const struct vdev_packet *packet = &carrier->request;
	struct vdev_sq *sq = &carrier->qp->sq;
	struct vdev_stray *stray;

	stray = kzalloc(struct_size(stray, payload, packet->length), GFP_NOWAIT | __GFP_NOWARN);
	if (!stray)
		return VDEV_NO_REPLY;

	stray->packet = *packet;
	stray->packet.payload = (struct vdev_buffer) { .bytes = stray->payload };
	if (vdev_buffer_copy(&stray->packet.payload, &packet->payload, packet->length)) {
		kfree(stray);
		return VDEV_UNREADABLE;
	}
	if (packet->envelope) {
		stray->envelope = *packet->envelope;
		stray->packet.envelope = &stray->envelope;
	}
	stray->due = vdev_host_now() + delay_ns;
	stray->awaits_overtaking = overtaking;
	enqueue(sq, stray);
	sq->stray_count++;
	return VDEV_NO_REPLY;
}

static void overtake(struct vdev_sq *sq)
{
	for (struct list_head *link = sq->strays.next, *next; link != &sq->strays; link = next) {
		struct vdev_stray *stray = to_stray(link);

		next = link->next;
		if (stray->awaits_overtaking) {
			stray->awaits_overtaking = false;
			stray->due = vdev_host_now();
			list_del_init(link);
			enqueue(sq, stray);
		}
	}
}

static enum vdev_outcome deliver_twice(struct vdev_carrier *carrier)
{
	enum vdev_outcome first = vdev_carrier_deliver(carrier, &carrier->request);

	if (first == VDEV_UNREADABLE)
		return first;
	carrier->request.flags &= ~VDEV_NEXT_RUN;
	return vdev_carrier_deliver(carrier, &carrier->request) == VDEV_REPLIED ? VDEV_REPLIED :
										   first;
}

enum vdev_outcome vdev_stray_send(struct vdev_carrier *carrier)
{
	enum vdev_outcome outcome;
	u32 delay_us = 0;

	switch (vdev_fault_of_packet(carrier->qp, &delay_us)) {
	case VHCA_FAULT_DROP:
		return VDEV_NO_REPLY;
	case VHCA_FAULT_DELAY:
		return hold_up(carrier, (u64)delay_us * NSEC_PER_USEC, false);
	case VHCA_FAULT_REORDER:
		return hold_up(carrier, OVERTAKING_NS, true);
	case VHCA_FAULT_DUPLICATE:
		outcome = deliver_twice(carrier);
		break;
	default:
		outcome = vdev_carrier_deliver(carrier, &carrier->request);
	}
	overtake(&carrier->qp->sq);
	return outcome == VDEV_REPLIED && vdev_fault_drops_reply(carrier->qp) ? VDEV_NO_REPLY :
										outcome;
}

static void stray_free(struct vdev_sq *sq, struct vdev_stray *stray)
{
	list_del_init(&stray->link);
	sq->stray_count--;
	kfree(stray);
}

u64 vdev_stray_next(const struct vdev_sq *sq)
{
	return sq->stray_count ? to_stray(sq->strays.next)->due : 0;
}

bool vdev_stray_deliver(struct vdev_carrier *carrier, enum vdev_outcome *outcome)
{
	struct vdev_sq *sq = &carrier->qp->sq;
	struct vdev_stray *stray = to_stray(sq->strays.next);

	if (!sq->stray_count || (sq->stray_count < MAX_STRAYS && vdev_host_now() < stray->due))
		return false;
	*outcome = vdev_carrier_deliver(carrier, &stray->packet);
	stray_free(sq, stray);
	return true;
}

void vdev_stray_drop_all(struct vdev_sq *sq)
{
	while (sq->stray_count)
		stray_free(sq, to_stray(sq->strays.next));
}
