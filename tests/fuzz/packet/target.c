// SPDX-License-Identifier: GPL-2.0
/*
 * Plays an input against one adapter, and puts the adapter back as it was. Memory that
 * no packet may touch is poisoned, so ASan reports a read of it as well as a write.
 */

#include <stdlib.h>

#include "device/rig/network.h"
#include "device/transport/ip.h"
#include "device/wire/roce.h"
#include "device/wire/wire.h"
#include "input.h"

#define DEPTH 7
#define OPEN_BYTES (72 * KIB)
#define SMALL_BYTES 1024
/* Local buffers end here, well inside their MR. */
#define BUFFER_END (20 * KIB)
#define DAMAGE_SPAN 96

static struct {
	struct adapter *adapter;
	struct vhca_gid gids[2];
	struct cq *cq;
	struct qp *qps[QP_CHOICES];
	struct mr *buffers;
	struct mr mrs[KEYS];
	u8 read_only[SMALL_BYTES];
	u8 filler[RAW_MAX_PAYLOAD];
	size_t allocations;
} target;

/* The state of the current input. */
static struct run {
	struct qp *qp;
	struct vdev_qp *device_qp;
	u32 mtu;
	u64 posted;
	u64 completed;
	u32 messages;
	bool has_mw;
} run;

/* Only its first @usable bytes may be touched. */
static struct mr *guarded_mr(u32 length, u32 usable, u32 access)
{
	struct mr *mr = mr_create(target.adapter, length, access);
	u32 start = mr->iova % PAGE_BYTES;

	poison(mr->memory, 0, start);
	poison(mr->memory, start + usable, mr->memory->size);
	return mr;
}

static void register_as(const struct mr *mr, u32 pdn)
{
	MUST(target.adapter, CREATE_MR, mr->key,
	     .mr = { mr->memory->list, mr->iova, mr->length, pdn, VHCA_ACCESS_ALL });
}

static void create_mrs(void)
{
	struct mr *mrs = target.mrs;

	target.buffers = guarded_mr(2 * BUFFER_END, BUFFER_END, VHCA_ACCESS_LOCAL_WRITE);
	mrs[KEY_OPEN] = *guarded_mr(OPEN_BYTES + SMALL_BYTES, OPEN_BYTES, VHCA_ACCESS_ALL);
	mrs[KEY_READ_ONLY] = *guarded_mr(SMALL_BYTES, SMALL_BYTES, VHCA_ACCESS_REMOTE_READ);
	mrs[KEY_LOCAL_ONLY] = *guarded_mr(SMALL_BYTES, 0, VHCA_ACCESS_LOCAL_WRITE);
	mrs[KEY_FOREIGN] = *guarded_mr(SMALL_BYTES, 0, VHCA_ACCESS_ALL);
	mrs[KEY_DESTROYED] = *guarded_mr(SMALL_BYTES, 0, VHCA_ACCESS_ALL);

	mrs[KEY_OPEN].length = OPEN_BYTES;
	MUST(target.adapter, DESTROY_MR, mrs[KEY_OPEN].key);
	register_as(&mrs[KEY_OPEN], RIG_PDN);
	MUST(target.adapter, DESTROY_MR, mrs[KEY_FOREIGN].key);
	register_as(&mrs[KEY_FOREIGN], RIG_PDN + 1);
	MUST(target.adapter, DESTROY_MR, mrs[KEY_DESTROYED].key);

	mrs[KEY_MW] = mrs[KEY_OPEN];
	mrs[KEY_MW].key = ++target.adapter->last_number << VHCA_KEY_INDEX_SHIFT;
	mr_read(&mrs[KEY_READ_ONLY], 0, target.read_only, SMALL_BYTES);
}

static void create_qps(void)
{
	static const enum vhca_qp_type types[QP_CHOICES] = {
		VHCA_QP_RC, VHCA_QP_RC, VHCA_QP_UC, VHCA_QP_UC, VHCA_QP_UD, VHCA_QP_GSI,
	};
	struct srq *srq = srq_create(target.adapter, DEPTH, WQE_SHIFT);

	target.cq = cq_create(target.adapter, 127);
	for (u32 i = 0; i < QP_CHOICES; i++) {
		bool shares = i == QP_RC_SRQ || i == QP_UC_SRQ;

		target.qps[i] = qp_create_as(target.cq, DEPTH, (struct qp_kind) { types[i] },
					     shares ? srq : NULL);
	}
}

/* Whatever the input, the device sends only valid packets, and only to its peer. */
static void check_packet(struct host_packet *packet)
{
	u8 source[VDEV_GID_SIZE], destination[VDEV_GID_SIZE];
	u32 ip_size = vdev_ip_read(packet->bytes, packet->size, source, destination);
	struct vdev_packet frame = {};

	ASSERT(ip_size);
	ASSERT(!memcmp(destination, peer_gid(target.adapter), sizeof(destination)));
	ASSERT_EQ(vdev_roce_read(&frame, packet->bytes, packet->size, ip_size),
		  VHCA_COUNT_PACKETS_RECEIVED);
	ASSERT_NE(frame.burst.kind, VDEV_RESERVED);
	ASSERT_EQ(frame.qpn, PEER_QPN);
	ASSERT_LE(frame.burst.length, vdev_qp_is_datagram(run.device_qp) ? VHCA_MAX_MTU : run.mtu);
	free(packet);
}

void target_create(void)
{
	struct adapter *adapter = adapter_create();

	target.adapter = adapter;
	avs_create(adapter);
	create_mrs();
	create_qps();
	for (u32 ipv4 = 0; ipv4 < 2; ipv4++) {
		network_join(adapter, ipv4);
		target.gids[ipv4] = adapter->gid;
		MUST(adapter, ATTACH_MCAST, target.qps[QP_UD]->number,
		     .gid = peer_mgid(adapter));
	}
	MUST(adapter, ADD_GID, 1, .gid = target.gids[0]);
	random_fill(target.filler, sizeof(target.filler));
	network.carry = check_packet;
	target.allocations = host_heap.live;
}

static u32 bytes_in(u16 length)
{
	if ((length & 0xff00) == LONG_MARK)
		return (length & 0xff) * LONG_UNIT;
	return length % (2 * run.mtu + 600);
}

static struct vhca_sge buffer_of(u32 length)
{
	length %= BUFFER_END + 1;
	return mr_sge(target.buffers, BUFFER_END - length, length);
}

/* The wr_id is the inverted length, and so is negative, unlike that of a send. */
static void post_recv(u32 length)
{
	struct vhca_sge sge = buffer_of(length);

	qp_post_recv(run.qp, ~(u64)sge.length, sge);
}

void target_begin(const struct setup *setup)
{
	struct vhca_qp_attr path = default_path();
	struct adapter *adapter = target.adapter;

	run = (struct run) { .qp = target.qps[setup->qp % QP_CHOICES] };
	run.device_qp = vdev_table_find(&adapter->vdev->qps, run.qp->number);
	adapter->gid = target.gids[setup->ipv4 % 2];
	path.sgid_index = !(setup->ipv4 % 2);
	adapter->avs[0].sgid_index = path.sgid_index;
	memcpy(adapter->avs[0].dgid, peer_gid(adapter), VDEV_GID_SIZE);

	path.state = setup->only_receives % 2 ? VHCA_QPS_RTR : VHCA_QPS_RTS;
	path.mtu = VHCA_MIN_MTU << setup->mtu_shift % 5;
	run.mtu = path.mtu;
	path.sq_psn = -setup->before_wrap & VDEV_PSN_MASK;
	path.rq_psn = path.sq_psn;
	path.access &= ~(setup->denied | (setup->denied & 0x80 ? VHCA_ACCESS_FLUSH : 0));
	path.max_rd_atomic -= setup->fewer_reads % (VHCA_MAX_RD_ATOMIC + 1);
	path.max_dest_rd_atomic = path.max_rd_atomic;
	path.retry_count -= setup->fewer_retries % 8;
	path.rnr_retry = path.retry_count;
	peer_connect(run.qp, path);

	/* The SRQ outlives an input. Fill it, so that each input starts alike. */
	while (run.qp->srq && !ring_is_full(qp_receives(run.qp)))
		post_recv(PAGE_BYTES);
}

static void post_send(const struct step *step)
{
	struct vhca_sge local = buffer_of(bytes_in(step->length));
	u32 opcode = step->opcode % VHCA_WQE_OPCODES, mw_key = target.mrs[KEY_MW].key;
	struct send_wqe wqe = make_wqe(run.posted, opcode, local, PEER_SGE(local.length));

	if (run.device_qp->attr.state < VHCA_QPS_RTS || ring_is_full(&run.qp->sq))
		return;
	if (opcode == VHCA_WQE_BIND) {
		if (!run.has_mw)
			MUST(target.adapter, CREATE_MR, mw_key,
			     .mr = { .pdn = RIG_PDN, .kind = VHCA_MW_TYPE_2 });
		run.has_mw = true;
		wqe = bind_wqe(run.posted, mw_key, &target.mrs[KEY_OPEN]);
	} else if (vdev_qp_is_datagram(run.device_qp)) {
		wqe.head.control.destination.qpn = PEER_QPN;
		wqe.head.control.datagram.ah_number = 0;
	}
	run.posted++;
	qp_push(run.qp, &wqe);
	doorbell(target.adapter, VHCA_DB_SEND_NOW, run.qp->number, run.qp->sq.header->producer);
}

static void damage(struct raw *raw, const struct step *step)
{
	if (step->flags & STEP_CUT)
		raw_resize(raw, min(raw->size, step->cut_to));
	for (u32 i = 0; i < (step->flags & STEP_WIDE ? 8 : 1); i++)
		raw->bytes[step->damage_at % DAMAGE_SPAN + i] ^= step->damage;
	if (!(step->flags & STEP_STALE_ICRC))
		raw_set_icrc(raw);
}

static void send_packet(const struct step *step, bool damaged)
{
	const struct mr *mr = &target.mrs[step->key % KEYS];
	bool is_reply = step->opcode >= OP_RESPONSE_FIRST && step->opcode <= OP_ATOMIC_ACK;
	bool to_group = step->flags & STEP_MULTICAST;
	struct vhca_gid destination = to_group ? peer_mgid(target.adapter) : target.adapter->gid;
	struct fields fields = {
		.opcode = step->opcode,
		.solicited = step->flags & STEP_SOLICITED,
		.wants_ack = step->flags & STEP_WANTS_ACK,
		.qpn = to_group ? VHCA_MULTICAST_QPN : run.qp->number,
		.psn = step->psn + (is_reply ? run.device_qp->sq.unacked_psn :
					       run.device_qp->rq.expected_psn),
		.qkey = PEER_QKEY,
		.flush = step->syndrome,
		.remote = { mr->iova + step->offset, bytes_in(step->claimed), mr->key },
		.swap_add = step->claimed,
		.syndrome = step->syndrome,
		.imm = mr->key,
		.payload = target.filler,
		.length = bytes_in(step->length) % RAW_MAX_PAYLOAD,
	};
	static struct raw raw;

	if (step->flags & STEP_FROM_END)
		fields.remote.addr += (u64)mr->length - fields.remote.length;
	raw_build(&raw, peer_gid(target.adapter), destination.raw, &fields);
	if (damaged)
		damage(&raw, step);
	peer_deliver(&raw);
}

static void destroy_mw(void)
{
	if (run.has_mw)
		MUST(target.adapter, DESTROY_MR, target.mrs[KEY_MW].key);
	run.has_mw = false;
}

static void inject_fault(const struct step *step)
{
	switch (step->opcode % FAULTS) {
	case FAULT_CONGESTION:
		target.adapter->host.congested_at = step->length % 4;
		break;
	case FAULT_NO_MEMORY:
		/* Only a request with a response allocates memory, so send a read. */
		host_heap.fail_in = 1;
		send_packet(&(struct step) { .opcode = OP_READ, .claimed = step->claimed }, false);
		host_heap.fail_in = 0;
		break;
	case FAULT_LOST_REPLY:
		MUST(target.adapter, SET_SETTING, VHCA_SET_LOSE_ACKS, .value = 1);
		break;
	case FAULT_LINK:
		MUST(target.adapter, SET_LINK, 0, .value = !(step->length % 2));
		break;
	case FAULT_DRAIN:
		if (run.device_qp->attr.state == VHCA_QPS_RTS)
			qp_move(run.qp, VHCA_QPS_SQD);
		break;
	case FAULT_ERROR:
		qp_move(run.qp, VHCA_QPS_ERR);
		break;
	default:
		destroy_mw();
	}
}

/* Sends complete once each and in order, and no receive holds more than it can. */
static void check_completions(void)
{
	struct vhca_cqe cqe;

	while (cq_poll(target.cq, &cqe)) {
		ASSERT_EQ(cqe.qpn, run.qp->number);
		if ((s64)cqe.wr_id >= 0)
			ASSERT_EQ(cqe.wr_id, run.completed++);
		else if (!cqe.status && cqe.opcode == VHCA_CQE_RECV)
			ASSERT_LE(cqe.length, ~cqe.wr_id);
		run.messages += !cqe.status;
	}
}

void target_step(const struct step *step)
{
	switch (step->action % ACTIONS) {
	case ACT_POST_SEND:
		post_send(step);
		break;
	case ACT_POST_RECV:
		if (!run.qp->srq && !ring_is_full(&run.qp->rq))
			post_recv(bytes_in(step->length));
		break;
	case ACT_TIMER:
		if (host_next_timer() != HOST_NEVER)
			host_advance_to(host_next_timer());
		break;
	case ACT_FAULT:
		inject_fault(step);
		break;
	default:
		send_packet(step, step->action % ACTIONS == ACT_DAMAGED_PACKET);
	}
	if (!(step->flags & STEP_IN_BURST))
		settle();
	check_completions();
}

u32 target_end(void)
{
	struct adapter *adapter = target.adapter;
	u8 bytes[SMALL_BYTES];

	run.messages += vdev_wire_qp(run.device_qp)->msn;
	qp_move(run.qp, VHCA_QPS_RESET);
	destroy_mw();
	settle();
	while (host_next_timer() != HOST_NEVER)
		await_timer();
	check_completions();
	eq_drain(adapter->async);
	adapter->host.congested_at = 0;
	MUST(adapter, SET_SETTING, VHCA_SET_LOSE_ACKS, .value = 0);
	MUST(adapter, SET_LINK, 0, .value = true);

	ASSERT_EQ(host_heap.live, target.allocations);
	mr_read(&target.mrs[KEY_READ_ONLY], 0, bytes, sizeof(bytes));
	ASSERT(!memcmp(bytes, target.read_only, sizeof(bytes)));
	return run.messages;
}
