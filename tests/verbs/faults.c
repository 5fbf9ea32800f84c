// SPDX-License-Identifier: GPL-2.0
/* What a program sees of each fault of "vhca fault". */
#include "observe.h"

#define BATCH 16
#define BATCHES 16
#define SLOT (6 * KIB)

/* Variants that are no QP types, so their tests must name the type of each endpoint. */
#define ON_OPCODE(suffix, name) { suffix, IBV_WR_##name }
#define TEST_TRIGGERED(id) \
	TEST_VARIANTS(id, TEST_DEFAULT_SECONDS, { "_at_once", 0 }, { "_on_a_request", 2 })

static const char * const packet_faults[] = { "drop", "duplicate", "reorder" };

static struct endpoint *new_short_timeout_pair(size_t size)
{
	struct endpoint *a = new_endpoint(.type = IBV_QPT_RC, .size = size);
	struct endpoint *b = new_endpoint(.type = IBV_QPT_RC, .size = size);

	a->attr.timeout = TIMEOUT_4_MS;
	connect_pair(a, b);
	return a;
}

static void inject_packet_faults(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(packet_faults); i++)
		inject("%s percent=5 seed=1", packet_faults[i]);
}

static void expect_each_fault_fired(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(packet_faults); i++) {
		test_case("%s", packet_faults[i]);
		ASSERT_GT(times_fired(packet_faults[i]), 0);
	}
}

/* Messages have from two to six packets. */
static u32 length_of(u32 id)
{
	return KIB + 1 + next_random(&id) % (SLOT - KIB);
}

/* Returns the target offset. Writes overlap, so that a late or repeated one would show. */
static size_t post_message(struct endpoint *ep, enum ibv_wr_opcode opcode, u32 id)
{
	size_t from = id % BATCH * SLOT, to = opcode == IBV_WR_RDMA_WRITE ? from / 16 : from;
	struct ibv_send_wr *wr = new_wr(ep, opcode, id, length_of(id));
	struct ibv_sge room = sge_in(ep->peer->mr, to, SLOT);

	if (opcode == IBV_WR_SEND)
		post_recv_list(ep->peer, id, &room, 1);
	wr->sg_list->addr += from;
	set_remote(wr, room.addr, ep->peer->mr->rkey);
	post_wr(ep, wr);
	return to;
}

static void move_batch(struct endpoint *ep, enum ibv_wr_opcode opcode, u32 first)
{
	u8 *source = opcode == IBV_WR_RDMA_READ ? ep->peer->buf : ep->buf;
	u8 *target = opcode == IBV_WR_RDMA_READ ? ep->buf : ep->peer->buf;
	static u8 expected[BATCH * SLOT];

	fill(source, sizeof(expected), first);
	for (u32 id = first; id < first + BATCH; id++)
		memcpy(expected + post_message(ep, opcode, id), source + id % BATCH * SLOT,
		       length_of(id));

	for (u32 id = first; id < first + BATCH; id++) {
		expect_ok(ep->send_cq, id);
		if (opcode == IBV_WR_SEND)
			ASSERT_EQ(expect_ok(ep->peer->recv_cq, id).byte_len, length_of(id));
	}
	ASSERT_MEM_EQ(target, expected, sizeof(expected));
}

TEST_VARIANTS(fault_injected_rc_delivers_once_and_in_order, TEST_DEFAULT_SECONDS,
	      ON_OPCODE("_sends", SEND), ON_OPCODE("_writes", RDMA_WRITE),
	      ON_OPCODE("_reads", RDMA_READ))
{
	struct endpoint *ep = new_short_timeout_pair(BATCH * SLOT);

	inject_packet_faults();
	for (u32 batch = 0; batch < BATCHES; batch++) {
		test_case("batch %u", batch);
		move_batch(ep, test_variant(), batch * BATCH);
	}
	expect_working(ep);
	expect_each_fault_fired();
}

/* Posts an atomic, of either kind, that takes the counter from @id to @id + 1. */
static void post_increment(struct endpoint *ep, u64 id)
{
	bool swaps = id % 3 == 0;
	struct ibv_send_wr *wr = new_wr(ep, swaps ? IBV_WR_ATOMIC_CMP_AND_SWP :
						    IBV_WR_ATOMIC_FETCH_AND_ADD, id, sizeof(u64));

	wr->sg_list->addr += id * sizeof(u64);
	wr->wr.atomic.compare_add = swaps ? id : 1;
	wr->wr.atomic.swap = id + 1;
	post_wr(ep, wr);
}

TEST(fault_injected_rc_executes_each_atomic_once)
{
	const u64 count = 2 * BATCH * BATCHES;
	struct endpoint *ep = new_short_timeout_pair(count * sizeof(u64));
	const u64 *old = (u64 *)ep->buf, *total = (u64 *)ep->peer->buf;

	inject_packet_faults();
	for (u64 done = 0, posted = 0; done < count; done++) {
		while (posted < count && posted - done < ep->cap.max_send_wr)
			post_increment(ep, posted++);
		expect_ok(ep->send_cq, done);
		ASSERT_EQ(old[done], done);
	}
	expect_idle(ep);
	ASSERT_EQ(*total, count);
	expect_each_fault_fired();
}

TEST_EACH_TYPE(fault_delay_brings_a_packet_late_and_intact)
{
	struct endpoint *ep = new_pair();
	double start;

	inject("delay us=100000 nth=1");
	start = test_now();
	fill(ep->buf, 100, 1);
	post_recv(ep->peer, 1, 100);
	post(ep, IBV_WR_SEND, 2, 100);
	expect_ok(ep->peer->recv_cq, 1);
	ASSERT(test_now() - start >= 0.1);
	ASSERT_MEM_EQ(ep->peer->buf, ep->buf, 100);
	expect_ok(ep->send_cq, 2);
	expect_working(ep);
	ASSERT_EQ(times_fired("delay"), 1);
}

TEST(fault_fail_gives_its_status_to_the_nth_request_of_one_qp)
{
	static const struct {
		const char *name;
		enum ibv_wc_status status;
	} cases[] = {
		{ "loc-len-err", IBV_WC_LOC_LEN_ERR },
		{ "loc-qp-op-err", IBV_WC_LOC_QP_OP_ERR },
		{ "loc-prot-err", IBV_WC_LOC_PROT_ERR },
		{ "wr-flush-err", IBV_WC_WR_FLUSH_ERR },
		{ "mw-bind-err", IBV_WC_MW_BIND_ERR },
		{ "bad-resp-err", IBV_WC_BAD_RESP_ERR },
		{ "rem-inv-req-err", IBV_WC_REM_INV_REQ_ERR },
		{ "rem-access-err", IBV_WC_REM_ACCESS_ERR },
		{ "rem-op-err", IBV_WC_REM_OP_ERR },
		{ "retry-exc-err", IBV_WC_RETRY_EXC_ERR },
		{ "rnr-retry-exc-err", IBV_WC_RNR_RETRY_EXC_ERR },
	};
	struct endpoint *ep = new_pair(), *bystander = new_pair();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		test_case("%s", cases[i].name);
		inject("fail status=%s qp=%u nth=3", cases[i].name, ep->qp->qp_num);
		post_recv(ep, 9, 0);
		for (int id = 1; id <= 4; id++) {
			expect_working(bystander);
			post_flagged(ep, IBV_WR_RDMA_WRITE, id, 3 * KIB,
				     id == 2 ? IBV_SEND_SIGNALED : 0);
		}
		expect_ok(ep->send_cq, 2);
		expect_wc(ep->send_cq, 3, cases[i].status);
		expect_flushed(ep->send_cq, 4);
		expect_flushed(ep->recv_cq, 9);
		ASSERT_EQ(state_of(ep), IBV_QPS_ERR);

		connect_pair(ep, ep->peer);
		expect_working(ep);
		ASSERT_EQ(times_fired("fail"), 1);
		clear_faults();
	}
}

/* The endpoint has a receive posted, which expect_fatal() expects to be flushed. */
static struct endpoint *new_victim(struct ibv_cq *send_cq)
{
	struct endpoint *ep = new_loop(.type = IBV_QPT_RC, .send_cq = send_cq);

	post_recv(ep, 9, 0);
	return ep;
}

/* Fires a fault at once, or by the request whose number is the variant. Posts request 2. */
static void trigger(const char *kind, struct endpoint *ep, bool names_qp)
{
	if (test_variant())
		inject("%s qp=%u nth=%d", kind, ep->qp->qp_num, test_variant());
	expect_idle(ep);
	expect_no_async();
	if (!test_variant() && names_qp)
		inject("%s qp=%u", kind, ep->qp->qp_num);
	else if (!test_variant())
		inject("%s", kind);
	post_nop(ep, 2);
}

static void expect_fatal(struct endpoint *ep)
{
	expect_async(IBV_EVENT_QP_FATAL, ep->qp);
	ASSERT_EQ(state_of(ep), IBV_QPS_ERR);
	expect_flushed(ep->recv_cq, 9);
}

static void expect_recovery(struct endpoint *ep)
{
	connect_pair(ep, ep->peer);
	expect_working(ep);
}

TEST_TRIGGERED(fault_qp_fatal_flushes_one_qp)
{
	struct endpoint *ep = new_victim(NULL);
	struct endpoint *other = new_loop(.type = IBV_QPT_RC, .send_cq = ep->send_cq);

	trigger("qp-fatal", ep, true);
	expect_fatal(ep);
	expect_flushed(ep->send_cq, 2);
	expect_no_async();
	expect_working(other);
	expect_recovery(ep);
}

TEST_TRIGGERED(fault_cq_overrun_fails_one_qp_and_spares_the_cq)
{
	struct endpoint *ep = new_victim(NULL);
	struct endpoint *other = new_loop(.type = IBV_QPT_RC, .send_cq = ep->send_cq);
	u64 overruns = counter("cq_overruns");

	trigger("cq-overrun", ep, true);
	expect_async(IBV_EVENT_CQ_ERR, ep->send_cq);
	expect_fatal(ep);
	expect_flushed(ep->send_cq, 2);
	expect_no_async();
	ASSERT_EQ(counter("cq_overruns"), overruns + 1);
	expect_working(other);
	expect_recovery(ep);
}

TEST_TRIGGERED(fault_cq_error_kills_the_cq_and_its_qps)
{
	struct endpoint *ep = new_victim(NULL), *other = new_victim(ep->send_cq);
	struct endpoint *bystander = new_loop(.type = IBV_QPT_RC);

	trigger("cq-error", ep, true);
	expect_async(IBV_EVENT_CQ_ERR, ep->send_cq);
	expect_fatal(ep);
	expect_fatal(other);
	expect_no_async();
	expect_empty(ep->send_cq);
	expect_working(bystander);

	ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
	ASSERT_EQ(ibv_destroy_qp(other->qp), 0);
	ASSERT_EQ(ibv_destroy_cq(ep->send_cq), 0);
}

static void expect_port(enum ibv_port_state state)
{
	expect_async(state == IBV_PORT_ACTIVE ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR,
		     context());
	ASSERT_EQ(port_attr().state, state);
}

TEST_TRIGGERED(fault_port_down_stops_traffic_until_port_up)
{
	struct endpoint *waiting = new_loop(.type = IBV_QPT_RC),
			*failing = new_short_timeout_pair(0);

	trigger("port-down", waiting, false);
	expect_port(IBV_PORT_DOWN);
	post_nop(failing, 1);
	expect_wc(failing->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
	expect_empty(waiting->send_cq);

	inject("port-up");
	expect_port(IBV_PORT_ACTIVE);
	expect_ok(waiting->send_cq, 2);
	expect_recovery(failing);
	expect_no_async();
}

TEST_TRIGGERED(fault_device_fatal_fails_everything_until_it_is_cleared)
{
	struct endpoint *ep = new_victim(NULL), *idle = new_victim(NULL);

	trigger("device-fatal", ep, false);
	expect_async(IBV_EVENT_DEVICE_FATAL, context());
	expect_port(IBV_PORT_DOWN);
	expect_fatal(ep);
	expect_fatal(idle);
	expect_flushed(ep->send_cq, 2);
	ASSERT(!ibv_create_cq(context(), 1, NULL, NULL, 0));
	ASSERT_EQ(errno, EIO);
	ASSERT_EQ(ibv_destroy_qp(idle->qp), 0);

	clear_faults();
	expect_port(IBV_PORT_ACTIVE);
	ASSERT_EQ(state_of(ep), IBV_QPS_ERR);
	expect_recovery(ep);
	expect_working(new_pair(.type = IBV_QPT_RC));
}

enum object { PD, MR, AH, CQ, QP, SRQ, OBJECTS };

/* Returns an errno. */
static int try_create(enum object object, struct endpoint *model)
{
	struct ibv_qp_init_attr qp = {
		.send_cq = model->send_cq,
		.recv_cq = model->recv_cq,
		.cap = model->cap,
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_srq_init_attr srq = { .attr = { 1, 1, 0 } };
	struct ibv_pd *pd = model->qp->pd;

	switch (object) {
	case PD:
		return ibv_alloc_pd(context()) ? 0 : errno;
	case MR:
		return ibv_reg_mr(pd, model->buf, model->size, FULL_ACCESS) ? 0 : errno;
	case AH:
		return ibv_create_ah(pd, &model->attr.ah_attr) ? 0 : errno;
	case CQ:
		return ibv_create_cq(context(), 1, NULL, NULL, 0) ? 0 : errno;
	case QP:
		return ibv_create_qp(pd, &qp) ? 0 : errno;
	default:
		return ibv_create_srq(pd, &srq) ? 0 : errno;
	}
}

TEST(fault_create_fails_the_nth_object_of_one_kind)
{
	static const char * const names[OBJECTS] = { "pd", "mr", "ah", "cq", "qp", "srq" };
	struct endpoint *model = new_loop();

	for (enum object failing = 0; failing < OBJECTS; failing++) {
		inject("create object=%s nth=2", names[failing]);
		for (int n = 1; n <= 3; n++) {
			for (enum object object = 0; object < OBJECTS; object++) {
				test_case("%s %d, object=%s", names[object], n, names[failing]);
				ASSERT_EQ(try_create(object, model),
					  object == failing && n == 2 ? ENOMEM : 0);
			}
		}
		ASSERT_EQ(times_fired("create"), 1);
		clear_faults();
	}
}
