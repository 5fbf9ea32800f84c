// SPDX-License-Identifier: GPL-2.0
/* A learning Ethernet switch between the functions, and delivery of their RoCE packets. */

#include <stdlib.h>

#include "daemon.h"

#define SHORTEST_FRAME (2 * MAC_SIZE + 2)

/* Returns the next slot that the driver has posted, after the @done finished ones, or NULL. */
static struct vhca_frame_slot *next_slot(struct vhca_frame_ring *ring, u32 done)
{
	/* Pairs with the driver's release, which follows the slots. */
	u32 waiting = smp_load_acquire(&ring->progress.posted) - done;

	if (!waiting || waiting > VHCA_FRAME_SLOTS)
		return NULL;
	return &ring->slots[done % VHCA_FRAME_SLOTS];
}

static void finish_slot(struct function *function, struct vhca_frame_ring *ring, u32 *done)
{
	/* The driver may reuse the buffer once it sees the new count. */
	smp_store_release(&ring->progress.done, ++*done);
	function->needs_service = true;
}

/* A function with no buffer loses the frame. */
static void deliver(struct function *to, const u8 *frame, u32 length)
{
	struct vhca_frame_slot *slot = next_slot(&to->exchange->receive, to->frames_received);
	u8 *buffer;

	if (!slot)
		return;
	buffer = vdev_host_map(&to->host, READ_ONCE(slot->dma), length);
	if (!buffer || READ_ONCE(slot->length) < length)
		length = 0;
	else
		memmove(buffer, frame, length);
	WRITE_ONCE(slot->length, length);
	finish_slot(to, &to->exchange->receive, &to->frames_received);
}

/* The broadcast address stands for none, since forward() looks up only unicast addresses. */
void switch_forget(struct function *function)
{
	memset(function->mac, 0xff, MAC_SIZE);
}

static void learn(struct function *from, const u8 *source)
{
	memcpy(from->mac, source, MAC_SIZE);
	for_each_function(other)
		if (other != from && !memcmp(other->mac, from->mac, MAC_SIZE))
			switch_forget(other);
}

static void forward(struct function *from, const u8 *frame, u32 length)
{
	struct function *known = NULL;

	learn(from, frame + MAC_SIZE);
	for_each_function(to)
		if (to->vdev && !(frame[0] & 1) && !memcmp(to->mac, frame, MAC_SIZE))
			known = to;
	for_each_function(to)
		if (to->vdev && to != from && (!known || to == known))
			deliver(to, frame, length);
}

bool switch_frame(struct function *from)
{
	struct vhca_frame_slot *slot = next_slot(&from->exchange->transmit, from->frames_sent);
	const u8 *frame;
	u32 length;

	if (!slot)
		return false;
	length = READ_ONCE(slot->length);
	frame = vdev_host_map(&from->host, READ_ONCE(slot->dma), length);
	if (frame && length >= SHORTEST_FRAME && length <= VHCA_MAX_FRAME)
		forward(from, frame, length);
	finish_slot(from, &from->exchange->transmit, &from->frames_sent);
	return true;
}

bool switch_packets(void)
{
	static struct vdev_rx rx = { .is_loopback = true };
	struct host_packet *packet;
	bool busy = false;

	while ((packet = host_take_packet())) {
		rx.network = packet->network;
		rcu_read_lock();
		vdev_receive(&rx, packet->bytes, packet->size);
		rcu_read_unlock();
		free(packet);
		busy = true;
	}
	return busy;
}
