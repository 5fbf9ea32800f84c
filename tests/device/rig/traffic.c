// SPDX-License-Identifier: GPL-2.0

#include "device/transport/transport.h"
#include "network.h"
#include "traffic.h"

#define BATCH 40
#define MAX_LENGTH (140 * KIB)
#define SLOT_BYTES (MAX_LENGTH + KIB)
#define BUFFER_BYTES (1024 * KIB)
#define TARGET_BYTES (160 * KIB)
#define END_PAGES (END_BYTES / PAGE_BYTES + 1)

/* An MR, and what the model says that it holds. */
struct mirror {
	struct mr *mr;
	u8 *bytes;
	u32 used;
};

static struct traffic {
	struct pair pair;
	/* Requests have buffers of their own, but overlap in the target. */
	struct mirror local;
	struct mirror receives;
	struct mirror target;
	bool read_under_way;
	u32 own_key;	/* an MW, or a fast MR if @is_kernel */
	bool own_key_is_open;
	bool is_kernel;
	u32 peer_key;	/* a fast MR, which can be invalidated repeatedly */

	struct vhca_cqe send_cqes[BATCH];
	struct vhca_cqe recv_cqes[BATCH];
	struct recv_wqe recv_wqes[BATCH];
	u32 sends;
	u32 recvs;
} traffic;

static struct mirror mirror_create(struct adapter *adapter, u32 length)
{
	struct mirror mirror = {
		.mr = mr_create(adapter, length, VHCA_ACCESS_ALL),
		.bytes = adapter_alloc(adapter, length),
	};

	mr_read(mirror.mr, 0, mirror.bytes, length);
	return mirror;
}

static void mirror_check(const struct mirror *mirror)
{
	static u8 actual[BUFFER_BYTES];

	mr_read(mirror->mr, 0, actual, mirror->mr->length);
	ASSERT_MEM_EQ(actual, mirror->bytes, mirror->mr->length);
}

/* Sets @length bytes aside, in pieces with gaps between them. Some pieces are empty. */
static u32 scatter(struct mirror *mirror, struct vhca_sge *sge, u32 length)
{
	u32 count = one_in(2) ? 1 : random_between(1, VHCA_MAX_SGE);

	for (u32 i = 0; i < count; i++) {
		u32 part = i == count - 1 ? length : random_between(0, 2 * length / (count - i));

		if (i < count - 1 && one_in(8))
			part = 0;
		sge[i] = part ? mr_sge(mirror->mr, mirror->used, part) :
				(struct vhca_sge) { .addr = random_u64(), .key = random_u64() };
		mirror->used += part + random_below(16);
		length -= part;
	}
	return count;
}

static void model_copy(struct mirror *mirror, const struct vhca_sge *sge, u8 *message, u32 length,
		       bool to_mirror)
{
	for (u32 part; length; sge++, message += part, length -= part) {
		u8 *bytes;

		part = min(length, sge->length);
		if (!part)
			continue;
		bytes = mirror->bytes + (sge->addr - mirror->mr->iova);
		memcpy(to_mirror ? bytes : message, to_mirror ? message : bytes, part);
	}
}

static u32 random_length(void)
{
	u32 mtu = qp_query(traffic.pair.a.qp).mtu;

	if (one_in(12))
		return one_in(2) ? random_between(0, MAX_LENGTH) :
				   VDEV_MAX_BURST * random_between(1, 2) + random_below(3) - 1;
	if (one_in(4))
		return mtu * random_between(1, 3) + random_below(3) - 1;
	return one_in(8) ? 0 : random_below(one_in(2) ? VHCA_MAX_INLINE : 5000);
}

static struct recv_wqe *expect_receive(const struct vhca_wqe_control *control, u32 length)
{
	struct recv_wqe *wqe = &traffic.recv_wqes[traffic.recvs];
	u32 flags = VHCA_CQE_WITH_IMM;

	if (control->opcode == VHCA_WQE_SEND)
		flags = 0;
	else if (control->opcode == VHCA_WQE_SEND_INVALIDATE)
		flags = VHCA_CQE_WITH_INVALIDATE;

	*wqe = (struct recv_wqe) { .head.wr_id = random_u64() };
	traffic.recv_cqes[traffic.recvs++] = (struct vhca_cqe) {
		.wr_id = wqe->head.wr_id,
		.opcode = control->opcode == VHCA_WQE_WRITE_IMM ? VHCA_CQE_RECV_RDMA_WITH_IMM :
								  VHCA_CQE_RECV,
		.length = length,
		.imm = flags ? control->imm : 0,
		.flags = flags,
	};
	return wqe;
}

static void model_outbound(struct send_wqe *wqe, u8 *target, u32 length)
{
	struct vhca_wqe_control *control = &wqe->head.control;
	static u8 message[MAX_LENGTH];
	struct recv_wqe *receive = NULL;

	model_copy(&traffic.local, wqe->sge, message, length, false);
	if (length <= VHCA_MAX_INLINE && one_in(2)) {
		control->flags |= VHCA_WQE_INLINE;
		wqe->head.data.length = length;
		memcpy(wqe->bytes, message, length);
	}
	if (control->opcode != VHCA_WQE_WRITE)
		receive = expect_receive(control, length);

	if (control->opcode == VHCA_WQE_WRITE || control->opcode == VHCA_WQE_WRITE_IMM) {
		memcpy(target, message, length);
		return;
	}
	receive->head.data.num_sge = scatter(&traffic.receives, receive->sge,
					     length + random_below(2) * random_below(100));
	model_copy(&traffic.receives, receive->sge, message, length, true);
}

static void model_atomic(struct send_wqe *wqe, u64 *word)
{
	struct vhca_wqe_control *control = &wqe->head.control;

	model_copy(&traffic.local, wqe->sge, (u8 *)word, sizeof(*word), true);
	control->atomic.compare_add = one_in(2) ? *word : random_u64();
	control->atomic.swap = random_u64();
	if (control->opcode == VHCA_WQE_FETCH_ADD)
		*word += control->atomic.compare_add;
	else if (*word == control->atomic.compare_add)
		*word = control->atomic.swap;
}

/* A read may be done again, so nothing may change the target until it is over. */
static void fence_if_needed(struct vhca_wqe_control *control)
{
	bool leaves_target = control->opcode >= VHCA_WQE_SEND && control->opcode <= VHCA_WQE_READ;

	if (traffic.read_under_way && !leaves_target) {
		control->flags |= VHCA_WQE_FENCE;
		traffic.read_under_way = false;
	}
	traffic.read_under_way |= control->opcode == VHCA_WQE_READ;
}

static void push(struct send_wqe *wqe, u32 completion, u32 length)
{
	qp_push(traffic.pair.a.qp, wqe);
	if (wqe->head.control.flags & VHCA_WQE_SIGNALED)
		traffic.send_cqes[traffic.sends++] = (struct vhca_cqe) {
			.wr_id = wqe->head.control.wr_id,
			.opcode = completion,
			.length = length,
		};
}

static void push_key_change(void)
{
	struct mr *mr = traffic.pair.a.mr;
	u32 key = traffic.own_key, completion;
	struct send_wqe wqe;

	if (traffic.own_key_is_open) {
		wqe = make_wqe(random_u64(), VHCA_WQE_LOCAL_INVALIDATE, (struct vhca_sge) {},
			       (struct vhca_sge) { .key = key });
		completion = VHCA_CQE_LOCAL_INVALIDATE;
	} else {
		wqe = (traffic.is_kernel ? register_wqe : bind_wqe)(random_u64(), key, mr);
		completion = traffic.is_kernel ? VHCA_CQE_REGISTER : VHCA_CQE_BIND;
	}
	traffic.own_key_is_open = !traffic.own_key_is_open;
	push(&wqe, completion, 0);
}

static void push_request(bool signaled)
{
	static const struct operation {
		u32 opcode;
		u32 completion;
	} operations[] = {
		{ VHCA_WQE_WRITE, VHCA_CQE_RDMA_WRITE },
		{ VHCA_WQE_WRITE_IMM, VHCA_CQE_RDMA_WRITE },
		{ VHCA_WQE_SEND, VHCA_CQE_SEND },
		{ VHCA_WQE_SEND_IMM, VHCA_CQE_SEND },
		{ VHCA_WQE_SEND_INVALIDATE, VHCA_CQE_SEND },
		{ VHCA_WQE_READ, VHCA_CQE_RDMA_READ },
		{ VHCA_WQE_COMPARE_SWAP, VHCA_CQE_COMP_SWAP },
		{ VHCA_WQE_FETCH_ADD, VHCA_CQE_FETCH_ADD },
		{ VHCA_WQE_ATOMIC_WRITE, VHCA_CQE_ATOMIC_WRITE },
		{ VHCA_WQE_FLUSH, VHCA_CQE_FLUSH },
	};
	const struct operation *operation = &operations[random_below(ARRAY_SIZE(operations))];
	u32 opcode = operation->opcode;
	bool atomic = opcode > VHCA_WQE_READ && opcode != VHCA_WQE_SEND_INVALIDATE;
	bool has_buffer = opcode <= VHCA_WQE_SEND_INVALIDATE;
	u32 length = atomic ? 8 : random_length();
	u32 offset = atomic ? 8 * random_below(4) : random_below(one_in(2) ? 64 : 20 * KIB);
	struct send_wqe wqe = make_wqe(random_u64(), opcode, (struct vhca_sge) {},
				       mr_sge(traffic.target.mr, offset, length));
	u8 *target = traffic.target.bytes + offset;

	wqe.head.control.flags = signaled ? VHCA_WQE_SIGNALED : 0;
	wqe.head.control.imm = opcode == VHCA_WQE_SEND_INVALIDATE ? traffic.peer_key : random_u64();
	if (has_buffer)
		wqe.head.data.num_sge = scatter(&traffic.local, wqe.sge, length);
	fence_if_needed(&wqe.head.control);
	if (opcode == VHCA_WQE_ATOMIC_WRITE)
		memcpy(target, wqe.bytes, length);
	else if (opcode == VHCA_WQE_FETCH_ADD || opcode == VHCA_WQE_COMPARE_SWAP)
		model_atomic(&wqe, (u64 *)target);
	else if (opcode == VHCA_WQE_READ)
		model_copy(&traffic.local, wqe.sge, target, length, true);
	else if (opcode != VHCA_WQE_FLUSH)
		model_outbound(&wqe, target, length);

	push(&wqe, operation->completion, has_buffer ? length : 0);
}

static void expect_cqes(struct end *end, const struct vhca_cqe *expected, u32 count)
{
	for (; count; count--, expected++) {
		struct vhca_cqe cqe = EXPECT_CQE(end->cq, expected->wr_id, SUCCESS);

		ASSERT_EQ(cqe.opcode, expected->opcode);
		ASSERT_EQ(cqe.length, expected->length);
		ASSERT_EQ(cqe.imm, expected->imm);
		ASSERT_EQ(cqe.flags, expected->flags);
		ASSERT_EQ(cqe.qpn, end->qp->number);
	}
	ASSERT_EQ(cq_unpolled(end->cq), 0);
}

static void post_batch(void (*hook)(struct pair *pair))
{
	struct qp *sender = traffic.pair.a.qp;

	traffic.sends = 0;
	traffic.recvs = 0;
	traffic.local.used = 0;
	traffic.receives.used = 0;
	for (u32 left = random_between(1, BATCH); left--;) {
		if (traffic.local.used + 2 * SLOT_BYTES > BUFFER_BYTES ||
		    traffic.receives.used + 2 * SLOT_BYTES > BUFFER_BYTES)
			left = 0;
		if (one_in(16))
			push_key_change();
		else
			push_request(!left || one_in(2));
		if (!left || one_in(16))
			doorbell(sender->adapter, one_in(2) ? VHCA_DB_SEND : VHCA_DB_SEND_NOW,
				 sender->number, sender->sq.header->producer);
		if (hook)
			hook(&traffic.pair);
	}
}

void traffic_run(void (*hook)(struct pair *pair))
{
	u32 posted = 0;

	post_batch(hook);
	/* Receives are posted in random batches, so that some come too late. */
	do {
		for (u32 n = random_between(0, traffic.recvs - posted); n; n--)
			ring_push(qp_receives(traffic.pair.b.qp), &traffic.recv_wqes[posted++],
				  sizeof(struct recv_wqe));
		if (hook)
			hook(&traffic.pair);
		settle();
		if (host_next_timer() != HOST_NEVER)
			await_timer();
		ASSERT_EQ(qp_query(traffic.pair.a.qp).state, VHCA_QPS_RTS);
	} while (host_next_timer() != HOST_NEVER);

	expect_cqes(&traffic.pair.a, traffic.send_cqes, traffic.sends);
	expect_cqes(&traffic.pair.b, traffic.recv_cqes, traffic.recvs);
	mirror_check(&traffic.local);
	mirror_check(&traffic.receives);
	mirror_check(&traffic.target);
}

static struct pair *start(bool wired)
{
	struct vhca_qp_attr path = default_path();
	struct pair *pair = &traffic.pair;

	traffic = (struct traffic) { .is_kernel = one_in(2) };
	path.mtu = VHCA_MIN_MTU << random_below(5);
	path.sq_psn = VDEV_PSN_MASK - random_below(3000);
	path.max_rd_atomic = random_between(1, VHCA_MAX_RD_ATOMIC);
	path.max_dest_rd_atomic = path.max_rd_atomic;
	pair->a = end_create(adapter_create());
	pair->b = end_create(one_in(2) ? adapter_create() : pair->a.adapter);
	if (wired) {
		bool ipv4 = one_in(2);

		network_join(pair->a.adapter, ipv4);
		network_join(pair->b.adapter, ipv4);
	}
	if (traffic.is_kernel)
		pair->a.qp = qp_create_as(pair->a.cq, END_DEPTH,
					  (struct qp_kind) { .flags = VHCA_QP_PRIVILEGED }, NULL);
	if (one_in(2))
		pair->b.qp = qp_create_as(pair->b.cq, 1, (struct qp_kind) {},
					  srq_create(pair->b.adapter, END_DEPTH, WQE_SHIFT));
	pair_connect(pair, path);

	traffic.own_key = traffic.is_kernel ? key_create(pair->a.adapter, VHCA_MR_FAST, END_PAGES) :
					      key_create(pair->a.adapter, VHCA_MW_TYPE_2, 0);
	traffic.peer_key = key_create(pair->b.adapter, VHCA_MR_FAST, 1);
	traffic.local = mirror_create(pair->a.adapter, BUFFER_BYTES);
	traffic.receives = mirror_create(pair->b.adapter, BUFFER_BYTES);
	traffic.target = mirror_create(pair->b.adapter, TARGET_BYTES);
	return pair;
}

struct pair *traffic_start(void)
{
	return start(false);
}

struct pair *traffic_start_on_wire(void)
{
	return start(true);
}

void traffic_end(void)
{
	struct pair *pair = &traffic.pair;

	ASSERT_EQ(eq_drain(pair->a.adapter->async), 0);
	ASSERT_EQ(eq_drain(pair->b.adapter->async), 0);
	if (pair->b.adapter != pair->a.adapter)
		adapter_destroy(pair->b.adapter);
	adapter_destroy(pair->a.adapter);
}
