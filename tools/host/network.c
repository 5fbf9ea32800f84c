// SPDX-License-Identifier: GPL-2.0
/* Packets that adapters have sent. Carrying them is up to the caller. */

#include <stdlib.h>
#include <zlib.h>

#include "device/host.h"
#include "host_net.h"
#include "user_host.h"

static struct list_head sent = { &sent, &sent };

u32 crc32_le(u32 crc, const u8 *bytes, size_t size)
{
	return ~crc32_z(~crc, bytes, size);
}

bool vdev_host_force_wire(struct vdev_host *host, bool forced)
{
	return true;
}

bool vdev_host_is_congested(struct vdev_host *host)
{
	return host->congested_at && host->packets_out >= host->congested_at;
}

bool vdev_tx_open(struct vdev_tx *tx, struct vdev_host *host, const struct vhca_gid *source,
		  const u8 *destination, u16 port)
{
	*tx = (struct vdev_tx) { .host = host, .network = source->network };
	return true;
}

/* These packets have no Ethernet header, and one queue. */
void vdev_tx_set_priority(struct vdev_tx *tx, u8 priority)
{
}

u8 *vdev_tx_prepare(struct vdev_tx *tx, u32 size)
{
	struct host_packet *packet = malloc(offsetof(struct host_packet, bytes) + size);

	if (!packet)
		return NULL;
	packet->sender = tx->host;
	packet->network = tx->network;
	packet->size = size;
	tx->packet = packet;
	return packet->bytes;
}

void vdev_tx_send(struct vdev_tx *tx)
{
	list_add_tail(&tx->packet->link, &sent);
	tx->host->packets_out++;
	tx->packet = NULL;
}

void vdev_tx_close(struct vdev_tx *tx)
{
	free(tx->packet);
}

/* With one thread, packets keep their order. */
bool vdev_host_claim_cpu(int *cpu)
{
	*cpu = 0;
	return true;
}

void vdev_work_queue_on(int cpu, struct vdev_work *work)
{
	vdev_work_queue(NULL, work);
}

void vdev_host_release_cpu(int *cpu)
{
	*cpu = VDEV_NO_CPU;
}

struct host_packet *host_take_packet(void)
{
	struct host_packet *packet;

	if (list_empty(&sent))
		return NULL;
	packet = list_first_entry(&sent, struct host_packet, link);
	list_del_init(&packet->link);
	if (packet->sender)
		packet->sender->packets_out--;
	return packet;
}

void host_disown_packets(struct vdev_host *host)
{
	for (struct list_head *link = sent.next; link != &sent; link = link->next) {
		struct host_packet *packet = container_of(link, struct host_packet, link);

		if (packet->sender == host)
			packet->sender = NULL;
	}
}
