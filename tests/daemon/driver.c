// SPDX-License-Identifier: GPL-2.0
#include <endian.h>

#include "rig.h"

enum { SEND_SHIFT = 8, RECV_SHIFT = 6 };

const __u8 broadcast[6] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

void fill(void *bytes, size_t size, unsigned int seed)
{
	for (__u8 *byte = bytes; size--; byte++) {
		seed = seed * 1664525 + 1013904223;
		*byte = seed >> 24;
	}
}

__u64 guest_alloc(struct guest *guest, size_t size)
{
	__u64 dma = guest->unused;

	guest->unused += (size + PAGE - 1) & -PAGE;
	guest_at(guest, guest->unused - 1);
	memset(guest_at(guest, dma), 0, size);
	return dma;
}

void guest_set_run(struct guest *guest, __u32 run)
{
	STORE(guest->registers->run, htole32(run));
	guest_wake(guest);
}

/* The caller must have stored the cookie in the exchange: one more than the register "seen". */
enum vhca_start_status guest_try_start(struct guest *guest, __u64 exchange, __u32 eqs)
{
	struct vhca_registers *registers = guest->registers;
	__u32 run = le32toh(registers->seen) + 1;

	registers->exchange_low = htole32(exchange);
	registers->exchange_high = htole32(exchange >> 32);
	registers->eqs = htole32(eqs);
	guest_set_run(guest, run);
	AWAIT(le32toh(LOAD(registers->seen)) == run);
	return le32toh(registers->status);
}

void guest_start(struct guest *guest)
{
	__u64 dma = guest_alloc(guest, sizeof(*guest->exchange));

	guest->exchange = guest_at(guest, dma);
	guest->exchange->cookie = le32toh(guest->registers->seen) + 1;
	ASSERT_EQ(guest_try_start(guest, dma, EQS), VHCA_STARTED);
	guest->wakes = 0;
}

void guest_stop(struct guest *guest)
{
	guest_set_run(guest, 0);
	AWAIT(!LOAD(guest->registers->seen));
}

void guest_notify(struct guest *guest)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (!LOAD(guest->exchange->polling)) {
		STORE(guest->exchange->polling, 1);
		guest_wake(guest);
	}
}

void guest_record(struct guest *guest, __u32 kind, __u32 object, __u32 index)
{
	struct vhca_exchange *exchange = guest->exchange;
	__u32 posted = exchange->progress.posted;

	AWAIT(posted - LOAD(exchange->progress.done) < VHCA_RECORDS);
	exchange->records[posted % VHCA_RECORDS] =
		(struct vhca_record){ kind << VHCA_RECORD_KIND_SHIFT | object, index };
	STORE(exchange->progress.posted, posted + 1);
	guest_notify(guest);
}

static void await_done(struct vhca_progress *progress)
{
	AWAIT(LOAD(progress->done) == progress->posted);
}

void guest_sync(struct guest *guest)
{
	guest_record(guest, VHCA_RECORD_NOTHING, 0, 0);
	await_done(&guest->exchange->progress);
}

enum vhca_status guest_command(struct guest *guest, const struct vhca_command *command)
{
	guest->exchange->command = *command;
	guest_record(guest, VHCA_RECORD_COMMAND, 0, 0);
	await_done(&guest->exchange->progress);
	return guest->exchange->command.status;
}

__u64 guest_counter(struct guest *guest, enum vhca_counter counter)
{
	MUST(guest, QUERY_COUNTERS);
	return guest->exchange->command.counters[counter];
}

struct vhca_page_list guest_pages(struct guest *guest, __u64 dma, size_t size)
{
	struct vhca_page_list list = { .count = (size + PAGE - 1) / PAGE, .page_shift = 12 };
	struct vhca_page_block *block = NULL;

	for (__u32 i = 0; i < list.count; i++) {
		if (i % VHCA_PAGES_PER_BLOCK == 0) {
			__u64 next = guest_alloc(guest, sizeof(*block));

			*(block ? &block->next : &list.first_block) = next;
			block = guest_at(guest, next);
		}
		block->pages[i % VHCA_PAGES_PER_BLOCK] = dma + i * PAGE;
	}
	return list;
}

static struct vhca_ring_desc make_ring(struct guest *guest, struct vhca_ring_header **ring,
				       __u32 shift)
{
	size_t size = sizeof(**ring) + (ENTRIES << shift);
	__u64 dma = guest_alloc(guest, size);

	*ring = guest_at(guest, dma);
	return (struct vhca_ring_desc){
		guest_pages(guest, dma, size), ENTRIES, shift, ENTRIES - 1
	};
}

static void *ring_entry(struct vhca_ring_header *ring, __u32 index, __u32 shift)
{
	return (char *)(ring + 1) + (index << shift);
}

static struct vhca_gid gid_of(const struct guest *guest)
{
	return (struct vhca_gid){ .raw = { [10] = 0xff, 0xff, 192, 0, 2, 1 + guest->number } };
}

static void make_objects(struct guest *guest)
{
	struct vhca_create_qp qp = { .send_cqn = CQN, .recv_cqn = CQN, .type = VHCA_QP_RC };
	size_t eq_size = ENTRIES * sizeof(struct vhca_eqe);

	for (int eqn = 0; eqn < EQS; eqn++) {
		__u64 dma = guest_alloc(guest, eq_size);

		guest->eqs[eqn] = guest_at(guest, dma);
		MUST(guest, CREATE_EQ, .object = eqn,
		     .eq = { guest_pages(guest, dma, eq_size), ENTRIES });
		guest_record(guest, VHCA_DB_EQ_ARM, eqn, 0);
	}
	MUST(guest, ADD_GID, .gid = gid_of(guest));
	MUST(guest, SET_LINK, .value = 1);
	MUST(guest, CREATE_CQ, .object = CQN,
	     .cq = { make_ring(guest, &guest->cq, VHCA_CQE_SHIFT), CQ_EQN });
	MUST(guest, CREATE_MR, .object = DMA_KEY, .mr.kind = VHCA_MR_DMA,
	     .mr.access = VHCA_ACCESS_LOCAL_WRITE | VHCA_ACCESS_REMOTE_WRITE);
	qp.sq = make_ring(guest, &guest->sq, SEND_SHIFT);
	qp.rq = make_ring(guest, &guest->rq, RECV_SHIFT);
	MUST(guest, CREATE_QP, .object = QPN, .qp = qp);
}

static void connect_qp(struct guest *guest, const struct guest *peer)
{
	struct vhca_gid own = gid_of(guest), other = gid_of(peer);
	struct vhca_qp_attr attr = {
		.access = VHCA_ACCESS_REMOTE_WRITE,
		.dest_qpn = QPN,
		.mtu = 1024,
		.timeout = 12,
		.retry_count = 1,
		.hop_limit = 64,
	};

	memcpy(attr.sgid, own.raw, sizeof(attr.sgid));
	memcpy(attr.dgid, other.raw, sizeof(attr.dgid));
	for (attr.state = VHCA_QPS_RESET; attr.state <= VHCA_QPS_RTS; attr.state++) {
		MUST(guest, MODIFY_QP, .object = QPN, .qp_attr = attr);
		if (attr.state == VHCA_QPS_RESET) {
			guest->sq->producer = 0;
			guest->rq->producer = 0;
		}
	}
}

void guests_reconnect(struct guest *a, struct guest *b)
{
	connect_qp(a, b);
	connect_qp(b, a);
}

void guests_connect(struct guest *a, struct guest *b, bool force_wire)
{
	struct guest *both[] = { a, b };

	for (int i = 0; i < 2; i++) {
		guest_start(both[i]);
		MUST(both[i], SET_SETTING, .object = VHCA_SET_FORCE_WIRE, .value = force_wire);
		make_objects(both[i]);
	}
	guests_reconnect(a, b);
}

/* The wr_id of a WQE is its place in the ring. */
static void write_send(struct guest *guest, __u32 opcode, struct vhca_sge sge, __u64 remote,
		       __u32 rkey)
{
	__u32 index = guest->sq->producer;
	struct vhca_send_wqe *wqe = ring_entry(guest->sq, index, SEND_SHIFT);

	*wqe = (struct vhca_send_wqe){
		.control = { .wr_id = index, .opcode = opcode, .flags = VHCA_WQE_SIGNALED,
			     .remote_addr = remote, .rdma.rkey = rkey },
		.data = { .length = sge.length, .num_sge = 1 },
	};
	memcpy(wqe + 1, &sge, sizeof(sge));
	STORE(guest->sq->producer, (index + 1) % ENTRIES);
}

void guest_send(struct guest *guest, __u32 opcode, struct vhca_sge sge, __u64 remote, __u32 rkey)
{
	write_send(guest, opcode, sge, remote, rkey);
	guest_record(guest, VHCA_DB_SEND, QPN, guest->sq->producer);
}

void guest_send_unsignaled(struct guest *guest, struct vhca_sge sge, __u64 remote)
{
	struct vhca_send_wqe *wqe = ring_entry(guest->sq, guest->sq->producer, SEND_SHIFT);

	write_send(guest, VHCA_WQE_WRITE, sge, remote, DMA_KEY);
	wqe->control.flags = 0;
	guest_record(guest, VHCA_DB_SEND, QPN, guest->sq->producer);
}

void guest_receive(struct guest *guest, struct vhca_sge sge)
{
	__u32 index = guest->rq->producer;
	struct vhca_recv_wqe *wqe = ring_entry(guest->rq, index, RECV_SHIFT);

	*wqe = (struct vhca_recv_wqe){ index, .data = { .length = sge.length, .num_sge = 1 } };
	memcpy(wqe + 1, &sge, sizeof(sge));
	STORE(guest->rq->producer, (index + 1) % ENTRIES);
}

struct vhca_cqe guest_poll(struct guest *guest)
{
	__u32 index = guest->cq->consumer;
	struct vhca_cqe cqe;

	AWAIT(LOAD(guest->cq->producer) != index);
	memcpy(&cqe, ring_entry(guest->cq, index, VHCA_CQE_SHIFT), sizeof(cqe));
	STORE(guest->cq->consumer, (index + 1) % ENTRIES);
	return cqe;
}

__u32 first_failure(struct guest *guest)
{
	__u32 status;

	do {
		status = guest_poll(guest).status;
	} while (status == VHCA_CQE_SUCCESS);
	return status;
}

__u32 guest_write(struct guest *guest, __u64 local, __u64 remote, __u32 length)
{
	guest_send(guest, VHCA_WQE_WRITE, DMA_SGE(local, length), remote, DMA_KEY);
	return guest_poll(guest).status;
}

void guests_check(struct guest *a, struct guest *b)
{
	__u64 from = guest_alloc(a, PAGE), to = guest_alloc(b, PAGE);

	fill(guest_at(a, from), PAGE, from);
	ASSERT_EQ(guest_write(a, from, to, PAGE), VHCA_CQE_SUCCESS);
	ASSERT_MEM_EQ(guest_at(b, to), guest_at(a, from), PAGE);
}

void guests_stream(struct guest *a, struct guest *b)
{
	char *first = guest_at(b, STREAM_START);

	memset(guest_at(a, STREAM_START), 's', STREAM_LENGTH);
	memset(first, 'b', STREAM_LENGTH);
	for (int i = 0; i < ENTRIES - 1; i++)
		write_send(a, VHCA_WQE_WRITE, DMA_SGE(STREAM_START, STREAM_LENGTH), STREAM_START,
			   DMA_KEY);
	guest_record(a, VHCA_DB_SEND, QPN, a->sq->producer);
	AWAIT(LOAD(*first) == 's');
}

static struct vhca_frame_slot *post_slot(struct vhca_frame_ring *ring, __u64 dma, __u32 length)
{
	struct vhca_frame_slot *slot = &ring->slots[ring->progress.posted % VHCA_FRAME_SLOTS];

	*slot = (struct vhca_frame_slot){ dma, length };
	STORE(ring->progress.posted, ring->progress.posted + 1);
	return slot;
}

struct vhca_frame_slot *guest_post_buffer(struct guest *guest, __u64 dma, __u32 length)
{
	return post_slot(&guest->exchange->receive, dma, length);
}

void guest_transmit(struct guest *guest, __u64 dma, __u32 length)
{
	post_slot(&guest->exchange->transmit, dma, length);
	guest_notify(guest);
	await_done(&guest->exchange->transmit.progress);
}

__u64 guest_frame(struct guest *guest, const __u8 *to, __u32 length)
{
	__u64 dma = guest_alloc(guest, length);
	__u8 *frame = guest_at(guest, dma);

	fill(frame, length, dma);
	memcpy(frame, to, 6);
	memcpy(frame + 6, guest->registers->mac, 6);
	return dma;
}
