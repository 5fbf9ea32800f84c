// SPDX-License-Identifier: GPL-2.0

#include <stdlib.h>

#include "network.h"
#include "peer.h"

static struct list_head waiting = { &waiting, &waiting };
static u32 waiting_count;

const u8 *peer_gid(const struct adapter *adapter)
{
	static const u8 gids[2][16] = {
		{ 0x20, 0x01, 0x0d, 0xb8, [15] = 200 },
		{ [10] = 0xff, 0xff, 192, 0, 2, 200 },
	};

	return gids[gid_is_ipv4(adapter->gid.raw)];
}

struct vhca_gid peer_mgid(const struct adapter *adapter)
{
	static const struct vhca_gid groups[2] = {
		{ { 0xff, 0x0e, [13] = 1, 2, 3 } },
		{ { [10] = 0xff, 0xff, 239, 1, 2, 3 } },
	};

	return groups[gid_is_ipv4(adapter->gid.raw)];
}

void peer_connect(struct qp *qp, struct vhca_qp_attr path)
{
	u32 last = path.state ?: VHCA_QPS_RTS;

	memcpy(path.sgid, qp->adapter->gid.raw, sizeof(path.sgid));
	memcpy(path.dgid, peer_gid(qp->adapter), sizeof(path.dgid));
	path.dest_qpn = PEER_QPN;
	path.qkey = PEER_QKEY;

	qp_move(qp, VHCA_QPS_RESET);
	for (path.state = VHCA_QPS_INIT; path.state <= last; path.state++)
		MUST(qp->adapter, MODIFY_QP, qp->number, .qp_attr = path);
}

static void keep(struct host_packet *packet)
{
	list_add_tail(&packet->link, &waiting);
	waiting_count++;
}

struct end peer_set_up(enum vhca_qp_type type, struct vhca_qp_attr path)
{
	struct adapter *adapter = adapter_create();
	struct end end = { .adapter = adapter, .cq = cq_create(adapter, 2 * END_DEPTH) };

	network_join(adapter, test_variant());
	/* A peer on another host is reached by the wire even if that is not forced. */
	MUST(adapter, SET_SETTING, VHCA_SET_FORCE_WIRE, .value = false);
	network.carry = keep;

	avs_create(adapter);
	for (u32 i = 0; i < RIG_AVS; i++)
		memcpy(adapter->avs[i].dgid, peer_gid(adapter), sizeof(path.dgid));
	end.qp = qp_create_as(end.cq, END_DEPTH, (struct qp_kind) { type }, NULL);
	end.mr = mr_create(adapter, END_BYTES, VHCA_ACCESS_ALL);
	peer_connect(end.qp, path);
	return end;
}

u8 *end_snapshot(const struct end *end)
{
	u8 *bytes = adapter_alloc(end->adapter, end->mr->length);

	mr_read(end->mr, 0, bytes, end->mr->length);
	return bytes;
}

struct send_wqe end_wqe(const struct end *end, u64 wr_id, u32 opcode, u32 length)
{
	return make_wqe(wr_id, opcode, mr_sge(end->mr, 0, length), PEER_SGE(length));
}

struct raw peer_packet(const struct qp *qp, struct fields fields)
{
	struct raw raw = {};

	fields.qpn = fields.qpn ?: qp->number;
	raw_build(&raw, peer_gid(qp->adapter), qp->adapter->gid.raw, &fields);
	return raw;
}

void peer_deliver(const struct raw *raw)
{
	/* No larger than the packet, so that ASan sees a read beyond it. */
	struct host_packet *packet = malloc(offsetof(struct host_packet, bytes) + raw->size);

	ASSERT(packet);
	packet->network = 0;
	packet->size = raw->size;
	memcpy(packet->bytes, raw->bytes, raw->size);
	network_deliver(packet);
	free(packet);
}

void peer_send(struct raw raw)
{
	peer_deliver(&raw);
	settle();
}

u32 peer_waiting(void)
{
	return waiting_count;
}

struct raw peer_take(void)
{
	struct host_packet *packet;
	struct raw raw;

	ASSERT_GT(waiting_count, 0);
	packet = list_first_entry(&waiting, struct host_packet, link);
	list_del_init(&packet->link);
	waiting_count--;

	ASSERT_LE(packet->size, sizeof(raw.bytes));
	raw.size = packet->size;
	raw.ip_size = packet->bytes[0] >> 4 == 4 ? 20 : 40;
	memcpy(raw.bytes, packet->bytes, packet->size);
	free(packet);
	return raw;
}

void peer_discard(u32 count)
{
	while (count--)
		peer_take();
}

struct raw expect_packet(const char *where, const struct qp *qp, struct fields fields)
{
	struct raw sent, due;

	if (!waiting_count)
		test_fail(where, "expected a packet, but none was sent");
	sent = peer_take();
	fields.qpn = fields.qpn ?: PEER_QPN;
	raw_build(&due, qp->adapter->gid.raw, peer_gid(qp->adapter), &fields);
	memcpy(due.bytes + due.ip_size, sent.bytes + sent.ip_size, 2);
	raw_set_icrc(&due);

	test_compare_bytes(where, "this packet from its BTH on", raw_bth(&sent), raw_bth(&due),
			   min(sent.size, due.size) - due.ip_size - RAW_UDP);
	if (sent.size != due.size)
		test_fail(where, "expected %u bytes, but %u were sent", due.size, sent.size);
	return sent;
}
