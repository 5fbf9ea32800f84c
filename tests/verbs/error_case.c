// SPDX-License-Identifier: GPL-2.0
#include "error_case.h"

/* rdma-core 44 has no names for these. */
#define WR_FLUSH 14
#define ACCESS_FLUSH (1 << 8)
#define CAP_FLUSH (1ull << 38)
#define CAP_ATOMIC_WRITE (1ull << 40)

/* rxe_send_wr.wr.flush */
struct flush {
	u64 addr;
	u32 length, rkey;
	u8 placement, level;
};

/* Several bursts, so that a check made only on reaching the bad byte comes too late. */
#define LONG_MESSAGE (2 * BURST + 8)
/* A receive is checked a burst at a time. This is several packets of one burst. */
#define SHORT_MESSAGE 3000
/* The size by which find_ring() tells the requester's send queue. */
#define SQ_DEPTH 7
#define SOURCE_BYTE 0x5a

enum { EARLIER = 1, TESTED, LATER, SPARE };

#define RC (1 << IBV_QPT_RC)
#define UC (1 << IBV_QPT_UC)
#define UD (1 << IBV_QPT_UD)

#define SEND (REACHES_PEER | HAS_LKEY | ANY_LENGTH | TAKES_RECEIVE | FILLS_RECEIVE)
#define RDMA (REACHES_PEER | HAS_RKEY | FITS_MW)
#define WRITE (RDMA | HAS_LKEY | ANY_LENGTH | WRITES)
#define FETCH (RDMA | HAS_LKEY | FETCHES | HAS_RESPONSE)

static const struct request {
	const char *name;
	int opcode;
	unsigned int types, traits;
	int remote_access;
	u64 capability;
} requests[] = {
	{ "send", IBV_WR_SEND, RC | UC | UD, SEND, 0, 0 },
	{ "send with immediate", IBV_WR_SEND_WITH_IMM, RC | UC | UD, SEND, 0, 0 },
	{ "send with invalidate", IBV_WR_SEND_WITH_INV, RC, SEND | REMOTE_INV, 0, 0 },
	{ "write", IBV_WR_RDMA_WRITE, RC | UC, WRITE, IBV_ACCESS_REMOTE_WRITE, 0 },
	{ "write with immediate", IBV_WR_RDMA_WRITE_WITH_IMM, RC | UC, WRITE | TAKES_RECEIVE,
	  IBV_ACCESS_REMOTE_WRITE, 0 },
	{ "read", IBV_WR_RDMA_READ, RC, FETCH | ANY_LENGTH, IBV_ACCESS_REMOTE_READ, 0 },
	{ "fetch and add", IBV_WR_ATOMIC_FETCH_AND_ADD, RC, FETCH | ONE_WORD,
	  IBV_ACCESS_REMOTE_ATOMIC, 0 },
	{ "compare and swap", IBV_WR_ATOMIC_CMP_AND_SWP, RC, FETCH | ONE_WORD,
	  IBV_ACCESS_REMOTE_ATOMIC, 0 },
	{ "atomic write", IBV_WR_ATOMIC_WRITE, RC, RDMA | HAS_RESPONSE | ONE_WORD,
	  IBV_ACCESS_REMOTE_WRITE, CAP_ATOMIC_WRITE },
	{ "flush", WR_FLUSH, RC, REACHES_PEER | HAS_RKEY | HAS_RESPONSE, ACCESS_FLUSH, CAP_FLUSH },
	{ "bind", IBV_WR_BIND_MW, RC | UC, BINDS, 0, 0 },
	{ "local invalidate", IBV_WR_LOCAL_INV, RC | UC, LOCAL_INV, 0, 0 },
};

/* The pair that every case starts from. */
static struct {
	struct endpoint *ep;
	struct ibv_qp_attr attr;
} initial[2];

static struct rxe_queue_buf *sq;
static u64 capabilities;
static u32 longest;

static int flush_right(void)
{
	return capabilities & CAP_FLUSH ? ACCESS_FLUSH : 0;
}

int every_mr_right(void)
{
	return FULL_ACCESS | IBV_ACCESS_MW_BIND | flush_right();
}

int every_qp_right(void)
{
	return REMOTE_ACCESS | flush_right();
}

static void set_up(void)
{
	struct ibv_device_attr_ex attr;

	ASSERT_EQ(ibv_query_device_ex(context(), NULL, &attr), 0);
	capabilities = attr.device_cap_flags_ex;
	longest = at_most(LONG_MESSAGE);
	for (int i = 0; i < 2; i++) {
		struct endpoint *ep = new_endpoint(.size = longest + KIB, .extended = true,
						   .send_depth = i ? 0 : SQ_DEPTH);

		ep->mr = new_mr(default_pd(), ep->buf, ep->size, every_mr_right());
		ep->attr.qp_access_flags = every_qp_right();
		initial[i].ep = ep;
		initial[i].attr = ep->attr;
	}
	sq = find_ring(SQ_DEPTH);
	watch_drops();
}

static unsigned int traits_of(const struct request *request)
{
	enum ibv_qp_type type = tested_type();

	if (request->capability & ~capabilities)
		return 0;
	/* The library keeps a bind from a UD QP. bad_input.c writes one into the ring. */
	if (!(request->types & 1 << type))
		return request->traits & BINDS ? 0 : UNSUPPORTED;
	if (type == IBV_QPT_UD)
		return request->traits | DATAGRAM;
	return request->traits | CONNECTED | (type == IBV_QPT_RC ? RELIABLE : 0);
}

static bool has(const struct error_case *t, unsigned int traits)
{
	return traits_of(t->request) & traits;
}

void resize_message(struct error_case *t, u32 length)
{
	t->ranges[LOCAL].sge.length = length;
	t->ranges[REMOTE].sge.length = length;
	t->ranges[RECEIVE].sge.length = length + header_size(t->b);
}

static void begin(struct error_case *t, const struct request *request, enum place place)
{
	struct endpoint *a = initial[0].ep, *b = initial[1].ep;
	int local_access = request->traits & BINDS ? IBV_ACCESS_MW_BIND : IBV_ACCESS_LOCAL_WRITE;

	a->attr = initial[0].attr;
	b->attr = initial[1].attr;
	connect_pair(a, b);
	*t = (struct error_case){
		.request = request,
		.a = a,
		.b = b,
		.ranges = {
			[LOCAL] = { a, sge_in(a->mr, 0, 0), local_access },
			[REMOTE] = { b, sge_in(b->mr, 0, 0), request->remote_access },
			[RECEIVE] = { b, sge_in(b->mr, 0, 0), IBV_ACCESS_LOCAL_WRITE },
		},
		.range = &t->ranges[place],
	};
	resize_message(t, request->traits & ONE_WORD ? 8 :
			  place == RECEIVE ? SHORT_MESSAGE : longest);
}

static struct endpoint *source_of(const struct error_case *t)
{
	return t->request->traits & FETCHES ? t->b : t->a;
}

static struct endpoint *target_of(const struct error_case *t)
{
	return t->request->traits & FETCHES ? t->a : t->b;
}

static u32 key_to_invalidate(struct error_case *t)
{
	struct endpoint *ep = has(t, LOCAL_INV) ? t->a : t->b;

	if (t->invalidate_key || !has(t, LOCAL_INV | REMOTE_INV) ||
	    ep->qp->state != IBV_QPS_RTS)
		return t->invalidate_key;
	return bind_mw(ep, new_mw(default_pd(), IBV_MW_TYPE_2), part_of(initial[0].ep->mr, 0, 8));
}

static struct ibv_send_wr *new_tested_wr(struct error_case *t)
{
	const struct ibv_sge *local = &t->ranges[LOCAL].sge, *remote = &t->ranges[REMOTE].sge;
	struct ibv_send_wr *wr;

	if (has(t, BINDS)) {
		static struct ibv_mr mr;
		struct ibv_mw_bind_info info = {
			&mr, local->addr, local->length, REMOTE_ACCESS,
		};

		mr.lkey = local->lkey;
		mr.rkey = local->lkey;
		return new_bind(TESTED, new_mw(default_pd(), IBV_MW_TYPE_2), info);
	}
	if (has(t, LOCAL_INV))
		return new_invalidation(TESTED, key_to_invalidate(t));

	wr = new_wr(t->a, t->request->opcode, TESTED, 1);
	*wr->sg_list = *local;
	if (has(t, HAS_RKEY))
		set_remote(wr, remote->addr, remote->lkey);
	if (has(t, REMOTE_INV))
		wr->invalidate_rkey = key_to_invalidate(t);
	if (t->ah)
		wr->wr.ud.ah = t->ah;
	return wr;
}

/* The library has no call for a flush, so the read that it has just written is made into one. */
static void build_flush(struct ibv_qp_ex *qp, const struct ibv_sge *remote, u32 position)
{
	u32 index = (sq->producer_index + position) & sq->index_mask;
	struct rxe_send_wqe *wqe = (void *)sq->data + (index << sq->log2_elem_size);
	struct flush flush = { remote->addr, remote->length, remote->lkey, .placement = 1 };

	ibv_wr_rdma_read(qp, 0, 0);
	wqe->wr.opcode = WR_FLUSH;
	memcpy(&wqe->wr.wr, &flush, sizeof(flush));
	wqe->dma.length = remote->length;
}

static void build_tested_wr(struct error_case *t, struct ibv_qp_ex *qp, u32 position)
{
	const struct ibv_sge *remote = &t->ranges[REMOTE].sge;
	const u64 word = SOURCE_BYTE * 0x0101010101010101ull;

	if (t->request->opcode == WR_FLUSH)
		build_flush(qp, remote, position);
	else if (t->request->opcode == IBV_WR_ATOMIC_WRITE)
		ibv_wr_atomic_write(qp, remote->lkey, remote->addr, &word);
	else if (t->request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		ibv_wr_atomic_fetch_add(qp, remote->lkey, remote->addr, 1);
	else
		ibv_wr_atomic_cmp_swp(qp, remote->lkey, remote->addr, word, 1);
	if (has(t, HAS_LKEY))
		ibv_wr_set_sge_list(qp, 1, &t->ranges[LOCAL].sge);
}

/* For what ibv_post_send() cannot express, or would refuse before the device saw it. */
static void post_as_batch(struct error_case *t, const struct ibv_send_wr *list)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(t->a->qp);
	u32 position = 0;

	ibv_wr_start(qp);
	for (const struct ibv_send_wr *wr = list; wr; wr = wr->next, position++) {
		qp->wr_id = wr->wr_id;
		qp->wr_flags = wr->send_flags;
		if (wr->wr_id == TESTED)
			build_tested_wr(t, qp, position);
		else
			ibv_wr_send(qp);
	}
	ASSERT_EQ(ibv_wr_complete(qp), 0);
}

/* A request that is to fail goes unsignaled, with one doorbell for it and its good neighbours. */
static void post_requests(struct error_case *t, struct ibv_send_wr *tested, bool fails,
			  bool earlier)
{
	struct ibv_send_wr *list = tested;

	tested->send_flags = t->send_flags | (fails ? 0 : IBV_SEND_SIGNALED);
	if (fails)
		tested->next = new_wr(t->a, IBV_WR_SEND, LATER, 0);
	if (earlier) {
		list = new_wr(t->a, IBV_WR_SEND, EARLIER, 0);
		list->next = tested;
	}
	/* In a batch, only the call that sets the data can make it inline. */
	if ((has(t, ONE_WORD) && !(t->send_flags & IBV_SEND_INLINE)) ||
	    (has(t, HAS_RESPONSE) && t->request->opcode == WR_FLUSH))
		post_as_batch(t, list);
	else
		post_wr(t->a, list);
}

static void post_receives(struct error_case *t, bool earlier)
{
	if (earlier)
		post_recv(t->b, EARLIER, 0);
	if (t->no_receive)
		return;
	post_recv_list(t->b, TESTED, &t->ranges[RECEIVE].sge, 1);
	if (!t->b->qp->srq)
		post_recv(t->b, SPARE, 0);
}

static void check_requester(struct error_case *t, const struct outcome *outcome, bool earlier)
{
	struct endpoint *a = t->a;

	if (earlier)
		expect_ok(a->send_cq, EARLIER);
	ASSERT_EQ(expect_wc(a->send_cq, TESTED, outcome->request).qp_num, a->qp->qp_num);
	if (outcome->request)
		expect_flushed(a->send_cq, LATER);
	ASSERT_EQ(state_of(a), outcome->request ? send_error_state(a) : IBV_QPS_RTS);
	expect_empty(a->send_cq);
}

static bool is_carried_out(const struct outcome *outcome)
{
	return !outcome->request && !outcome->receive && !outcome->dropped;
}

static void check_good_receive(struct error_case *t)
{
	struct ibv_wc wc = expect_ok(t->b->recv_cq, TESTED);

	ASSERT_EQ(wc.wc_flags & IBV_WC_GRH, has(t, DATAGRAM) ? IBV_WC_GRH : 0);
	ASSERT_EQ(wc.byte_len, t->ranges[LOCAL].sge.length + header_size(t->b));
}

/* The receives that the request left alone are still there, in order, for a flush to find. */
static void check_responder(struct error_case *t, const struct outcome *outcome, bool earlier)
{
	bool received = is_carried_out(outcome) && has(t, TAKES_RECEIVE);
	struct endpoint *b = t->b;
	enum ibv_qp_state state = outcome->receive || outcome->event ? IBV_QPS_ERR : b->qp->state;

	if (earlier)
		expect_ok(b->recv_cq, EARLIER);
	if (received)
		check_good_receive(t);
	if (outcome->receive)
		ASSERT_EQ(expect_wc(b->recv_cq, TESTED, outcome->receive).qp_num, b->qp->qp_num);
	if (outcome->event)
		expect_async(outcome->event, b->qp);
	ASSERT_EQ(state_of(b), state);

	if (state != IBV_QPS_ERR) {
		expect_empty(b->recv_cq);
		move_to(b, IBV_QPS_ERR);
	}
	if (b->qp->srq) {
		expect_async(IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
	} else if (!t->no_receive) {
		if (!received && !outcome->receive)
			expect_flushed(b->recv_cq, TESTED);
		expect_flushed(b->recv_cq, SPARE);
	}
	expect_empty(b->recv_cq);
}

static void check_memory(struct error_case *t, const struct outcome *outcome)
{
	const struct endpoint *source = source_of(t), *target = target_of(t);

	if ((is_carried_out(outcome) || outcome->filled) && has(t, HAS_LKEY | ONE_WORD)) {
		const u8 *data = target->buf + header_size(target);
		const u8 *end = data + t->ranges[LOCAL].sge.length;

		ASSERT_EQ(data[0], SOURCE_BYTE);
		ASSERT_MEM_EQ(data, data + 1, end - data - 1);
		ASSERT(is_zero(end, target->buf + target->size - end));
		return;
	}
	ASSERT(is_zero(target->buf, target->size));
	ASSERT_MEM_EQ(source->buf, source->buf + 1, source->size - 1);
}

static struct outcome outcome_of(const struct expectation *expectation)
{
	if (expectation->anywhere)
		return (struct outcome){ .request = expectation->anywhere };
	return tested_type() == IBV_QPT_RC ? expectation->reliable : expectation->unreliable;
}

static void run_case(const struct error_row *row, const struct request *request)
{
	const struct outcome expected = outcome_of(row->expectation), *outcome = &expected;
	bool earlier = outcome->request && outcome->request != IBV_WC_RETRY_EXC_ERR;
	struct ibv_send_wr *tested;
	struct error_case t;

	test_case("%s; %s on %s", row->name, request->name, type_name(tested_type()));
	begin(&t, request, row->place);
	if (row->make_wrong)
		row->make_wrong(&t);
	memset(source_of(&t)->buf, SOURCE_BYTE, source_of(&t)->size);
	memset(target_of(&t)->buf, 0, target_of(&t)->size);
	tested = new_tested_wr(&t);
	post_receives(&t, earlier);
	post_requests(&t, tested, outcome->request, earlier);

	check_requester(&t, outcome, earlier);
	expect_drops(outcome->dropped ?: "", outcome->dropped ? 1 : 0);
	check_responder(&t, outcome, earlier);
	check_memory(&t, outcome);
	expect_no_async();
}

void run_error_cases(const struct error_row *rows, size_t count)
{
	int cases = 0;

	set_up();
	for (const struct error_row *row = rows; row < rows + count; row++) {
		for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
			unsigned int traits = traits_of(&requests[i]);

			if (!traits || (row->traits & ~traits) ||
			    (traits == UNSUPPORTED && row->traits != UNSUPPORTED))
				continue;
			run_case(row, &requests[i]);
			cases++;
		}
	}
	ASSERT_GT(cases, 0);
	test_note("%d cases", cases);
}
