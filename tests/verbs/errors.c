// SPDX-License-Identifier: GPL-2.0
/* The documented errors, each with every request and QP type that can meet it. */
#include "advertised.h"
#include "machine.h"
#include "trial.h"

static u8 *start_of(const struct range *range)
{
	return (u8 *)(uintptr_t)range->sge.addr;
}

/* Use a new region, whose ends are this far from those of the range. */
static struct ibv_mr *use_region(struct trial *t, struct ibv_pd *pd, int start, int end, int access)
{
	struct ibv_mr *mr = new_mr(pd, start_of(t->range) + start,
				   t->range->sge.length - start + end, access);

	t->range->sge.lkey = t->range == &t->ranges[REMOTE] ? mr->rkey : mr->lkey;
	return mr;
}

static void exact_fit(struct trial *t)
{
	use_region(t, default_pd(), 0, 0, every_region_right());
}

static void unknown_key(struct trial *t)
{
	t->range->sge.lkey = BAD_KEY;
}

static void altered_key(struct trial *t)
{
	t->range->sge.lkey ^= 1;
}

static void freed_key(struct trial *t)
{
	ASSERT_EQ(ibv_dereg_mr(use_region(t, default_pd(), 0, 0, every_region_right())), 0);
}

static void other_pd(struct trial *t)
{
	use_region(t, new_pd(), 0, 0, every_region_right());
}

static void starts_early(struct trial *t)
{
	use_region(t, default_pd(), 1, 1, every_region_right());
}

static void ends_late(struct trial *t)
{
	use_region(t, default_pd(), 0, -1, every_region_right());
}

/* It starts above the region's start, and ends below its end. */
static void wraps(struct trial *t)
{
	t->range->sge.addr = -8ull;
}

static void lacks_right(struct trial *t)
{
	int lacking = t->range->access;

	if (lacking == IBV_ACCESS_LOCAL_WRITE)
		lacking |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
	use_region(t, default_pd(), 0, 0, every_region_right() & ~lacking);
}

/* The region around the window allows everything. */
static void use_window(struct trial *t, enum ibv_mw_type type, int start, int end, int lacking)
{
	struct ibv_mw_bind_info info = part_of(t->b->mr, start, t->range->sge.length - start + end);

	info.mw_access_flags &= ~lacking;
	t->range->sge.lkey = bind_window(t->b, new_window(default_pd(), type), info);
}

static void type_1_starts_early(struct trial *t)
{
	use_window(t, IBV_MW_TYPE_1, 1, 1, 0);
}

static void type_2_starts_early(struct trial *t)
{
	use_window(t, IBV_MW_TYPE_2, 1, 1, 0);
}

static void type_1_ends_late(struct trial *t)
{
	use_window(t, IBV_MW_TYPE_1, 0, -1, 0);
}

static void type_2_ends_late(struct trial *t)
{
	use_window(t, IBV_MW_TYPE_2, 0, -1, 0);
}

static void window_wraps(struct trial *t)
{
	use_window(t, IBV_MW_TYPE_2, 0, 0, 0);
	wraps(t);
}

static void window_lacks_right(struct trial *t)
{
	use_window(t, IBV_MW_TYPE_1, 0, 0, t->range->access);
}

static void window_holds_region(struct trial *t)
{
	struct ibv_mr *mr = use_region(t, default_pd(), 0, 0, BINDABLE);

	for_each_window_type(type) {
		struct ibv_mw *mw = new_window(default_pd(), type);

		t->range->sge.lkey = bind_window(t->b, mw, part_of(mr, 0, mr->length));
		ASSERT_EQ(ibv_dereg_mr(mr), EBUSY);
		if (type == IBV_MW_TYPE_1)
			ASSERT_EQ(ibv_dealloc_mw(mw), 0);
	}
}

static void dooms_a_region(struct trial *t)
{
	resize_message(t, 100);
	t->doomed_key = t->range->owner->mr->rkey;
}

static void dooms_nothing(struct trial *t)
{
	resize_message(t, 100);
	t->doomed_key = BAD_KEY;
}

static void over_2_gib(struct trial *t)
{
	t->range->sge.length = MAX_MESSAGE + 1;
}

static void over_the_mtu(struct trial *t)
{
	resize_message(t, port_mtu() + 1);
}

static void no_bytes(struct trial *t)
{
	t->range->sge.length = 0;
}

static void a_byte_less(struct trial *t)
{
	t->range->sge.length--;
}

static void a_byte_more(struct trial *t)
{
	t->range->sge.length++;
}

static void off_by_1(struct trial *t)
{
	t->range->sge.addr += 1;
}

static void off_by_4(struct trial *t)
{
	t->range->sge.addr += 4;
}

static void is_inline(struct trial *t)
{
	resize_message(t, 8);
	t->send_flags = IBV_SEND_INLINE;
}

static void no_room_for_the_header(struct trial *t)
{
	resize_message(t, 0);
	a_byte_less(t);
}

static void reconnect(struct trial *t)
{
	connect_pair(t->a, t->b);
}

static void may_not_ask(struct trial *t)
{
	t->a->attr.max_rd_atomic = 0;
	reconnect(t);
}

static void may_not_answer(struct trial *t)
{
	t->b->attr.max_dest_rd_atomic = 0;
	reconnect(t);
}

static void qp_lacks_right(struct trial *t)
{
	t->b->attr.qp_access_flags &= ~t->range->access;
	reconnect(t);
}

static void larger_mtu_here(struct trial *t)
{
	t->a->attr.path_mtu = IBV_MTU_4096;
	reconnect(t);
}

static void larger_mtu_there(struct trial *t)
{
	t->b->attr.path_mtu = IBV_MTU_4096;
	reconnect(t);
}

static void ah_of_other_pd(struct trial *t)
{
	t->ah = ibv_create_ah(new_pd(), &t->a->attr.ah_attr);
	ASSERT(t->ah);
}

static void wrong_qkey(struct trial *t)
{
	t->a->attr.qkey ^= 1;
}

static void no_receive(struct trial *t)
{
	resize_message(t, 3000);
	t->no_receive = true;
	t->a->attr.rnr_retry = 0;
	reconnect(t);
}

/* The receive is in the PD of the QP, which is not that of the SRQ. */
static void key_of_the_qps_pd(struct trial *t)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 3, .max_sge = 1 } };
	struct ibv_srq *srq = ibv_create_srq(new_pd(), &init);

	ASSERT(srq);
	t->b = new_endpoint(.srq = srq);
	t->range->sge = sge_in(t->b->mr, 0, t->range->sge.length);
	reconnect(t);
}

static void key_of_the_srqs_pd(struct trial *t)
{
	key_of_the_qps_pd(t);
	t->range->sge.lkey = t->b->recv_mr->lkey;
}

static void give_up_at_once(struct trial *t)
{
	t->a->attr.timeout = 1;
	t->a->attr.retry_cnt = 0;
	restart_in(t->a, IBV_QPS_RTS);
}

static void no_such_qp(struct trial *t)
{
	t->a->attr.dest_qp_num ^= 1 << 23;
	give_up_at_once(t);
}

static void no_such_address(struct trial *t)
{
	t->a->attr.ah_attr.grh.dgid.raw[15] ^= 1;
	give_up_at_once(t);
}

static void peer_of_other_type(struct trial *t)
{
	enum ibv_qp_type other = tested_type() == IBV_QPT_UC ? IBV_QPT_RC : IBV_QPT_UC;
	static struct endpoint *stranger;

	if (!stranger)
		stranger = new_endpoint(.type = other);
	connect_pair(t->a, stranger);
	give_up_at_once(t);
}

static void peer_in_init(struct trial *t)
{
	restart_in(t->b, IBV_QPS_INIT);
	give_up_at_once(t);
}

/* The trial's receives are posted after this, and have to be flushed. */
static void peer_in_error(struct trial *t)
{
	move_to(t->b, IBV_QPS_ERR);
	give_up_at_once(t);
}

static void peer_of_other_qp(struct trial *t)
{
	t->b->attr.dest_qp_num = t->b->qp->qp_num;
	restart_in(t->b, IBV_QPS_RTS);
	give_up_at_once(t);
}

static void peer_of_other_gid(struct trial *t)
{
	t->b->attr.ah_attr.grh.dgid.raw[15] ^= 1;
	restart_in(t->b, IBV_QPS_RTS);
	give_up_at_once(t);
}

static void psn_ahead(struct trial *t)
{
	t->a->attr.sq_psn = (t->a->attr.sq_psn + 10) & 0xffffff;
	give_up_at_once(t);
}

static const struct verdict success;
static const struct verdict protection = { .anywhere = IBV_WC_LOC_PROT_ERR };
static const struct verdict operation = { .anywhere = IBV_WC_LOC_QP_OP_ERR };
static const struct verdict length = { .anywhere = IBV_WC_LOC_LEN_ERR };
static const struct verdict key_misuse = { .anywhere = IBV_WC_MW_BIND_ERR };
static const struct verdict bad_response = { .anywhere = IBV_WC_BAD_RESP_ERR };

static const struct verdict denied = {
	.reliable = { IBV_WC_REM_ACCESS_ERR, .event = IBV_EVENT_QP_ACCESS_ERR },
	.unreliable = { .dropped = "dropped_invalid" },
};

static const struct verdict invalid = {
	.reliable = { IBV_WC_REM_INV_REQ_ERR, .event = IBV_EVENT_QP_REQ_ERR },
	.unreliable = { .dropped = "dropped_invalid" },
};

static const struct verdict invalid_send = {
	.reliable = { IBV_WC_REM_INV_REQ_ERR, .receive = IBV_WC_REM_INV_REQ_ERR },
	.unreliable = { .dropped = "dropped_invalid" },
};

static const struct verdict short_receive = {
	.reliable = { IBV_WC_REM_INV_REQ_ERR, .receive = IBV_WC_LOC_LEN_ERR },
	.unreliable = { .receive = IBV_WC_LOC_LEN_ERR },
};

static const struct verdict bad_receive = {
	.reliable = { IBV_WC_REM_OP_ERR, .receive = IBV_WC_LOC_PROT_ERR },
	.unreliable = { .receive = IBV_WC_LOC_PROT_ERR },
};

static const struct verdict not_invalidated = {
	.reliable = { IBV_WC_REM_ACCESS_ERR, .receive = IBV_WC_MW_BIND_ERR, .filled = true },
};

static const struct verdict not_ready = {
	.reliable = { .request = IBV_WC_RNR_RETRY_EXC_ERR },
	.unreliable = { .dropped = "dropped_no_receive" },
};

static const struct verdict no_peer = {
	.reliable = { .request = IBV_WC_RETRY_EXC_ERR },
	.unreliable = { .dropped = "dropped_no_peer" },
};

static const struct verdict unheard = {
	.reliable = { .request = IBV_WC_RETRY_EXC_ERR },
	.unreliable = { .dropped = "dropped_invalid" },
};

static const struct verdict bad_qkey = { .unreliable.dropped = "dropped_bad_qkey" };

static const struct error_row rows[] = {
	{ "nothing is wrong", 0, LOCAL, NULL, &success },

	{ "lkey fits exactly", HAS_LKEY, LOCAL, exact_fit, &success },
	/* An atomic has happened by then: see atomic.c. */
	{ "lkey is unknown", ANY_LENGTH, LOCAL, unknown_key, &protection },
	{ "lkey is a bit off", ANY_LENGTH, LOCAL, altered_key, &protection },
	{ "lkey was freed", ANY_LENGTH, LOCAL, freed_key, &protection },
	{ "lkey of another PD", ANY_LENGTH, LOCAL, other_pd, &protection },
	{ "a byte before the lkey", ANY_LENGTH, LOCAL, starts_early, &protection },
	{ "a byte after the lkey", ANY_LENGTH, LOCAL, ends_late, &protection },
	{ "local address wraps", ANY_LENGTH, LOCAL, wraps, &protection },
	{ "lkey is read-only", FETCHES | ANY_LENGTH, LOCAL, lacks_right, &protection },

	{ "the type lacks the opcode", LACKING, LOCAL, NULL, &operation },
	{ "inline", FETCHES, LOCAL, is_inline, &operation },
	{ "max_rd_atomic is 0", HAS_RESPONSE, LOCAL, may_not_ask, &operation },
	{ "address handle of another PD", DATAGRAM, LOCAL, ah_of_other_pd, &operation },

	{ "over 2 GiB", ANY_LENGTH, LOCAL, over_2_gib, &length },
	{ "over the port's MTU", DATAGRAM, LOCAL, over_the_mtu, &length },
	{ "0 bytes", ONE_WORD | FETCHES, LOCAL, no_bytes, &length },
	{ "7 bytes", ONE_WORD | FETCHES, LOCAL, a_byte_less, &length },
	{ "9 bytes", ONE_WORD | FETCHES, LOCAL, a_byte_more, &length },

	{ "bind fits exactly", BINDS, LOCAL, exact_fit, &success },
	{ "bind to a freed region", BINDS, LOCAL, freed_key, &key_misuse },
	{ "bind in another PD", BINDS, LOCAL, other_pd, &key_misuse },
	{ "bind a byte before the region", BINDS, LOCAL, starts_early, &key_misuse },
	{ "bind a byte after the region", BINDS, LOCAL, ends_late, &key_misuse },
	{ "bind wraps", BINDS, LOCAL, wraps, &key_misuse },
	{ "region is not bindable", BINDS, LOCAL, lacks_right, &key_misuse },
	{ "invalidating a region", INVALIDATES_HERE, LOCAL, dooms_a_region, &key_misuse },
	{ "invalidating no key", INVALIDATES_HERE, LOCAL, dooms_nothing, &key_misuse },
	{ "invalidating a region", INVALIDATES_THERE, REMOTE, dooms_a_region, &not_invalidated },
	{ "invalidating no key", INVALIDATES_THERE, REMOTE, dooms_nothing, &not_invalidated },

	{ "rkey fits exactly", HAS_RKEY, REMOTE, exact_fit, &success },
	{ "rkey is unknown", HAS_RKEY, REMOTE, unknown_key, &denied },
	{ "rkey is a bit off", HAS_RKEY, REMOTE, altered_key, &denied },
	{ "rkey was freed", HAS_RKEY, REMOTE, freed_key, &denied },
	{ "rkey of another PD", HAS_RKEY, REMOTE, other_pd, &denied },
	{ "a byte before the rkey", HAS_RKEY, REMOTE, starts_early, &denied },
	{ "a byte after the rkey", HAS_RKEY, REMOTE, ends_late, &denied },
	{ "remote address wraps", HAS_RKEY, REMOTE, wraps, &denied },
	{ "rkey lacks the right", HAS_RKEY, REMOTE, lacks_right, &denied },

	{ "window keeps its region busy", FITS_WINDOW, REMOTE, window_holds_region, &success },
	{ "a byte before a type 1 window", FITS_WINDOW, REMOTE, type_1_starts_early, &denied },
	{ "a byte before a type 2 window", FITS_WINDOW, REMOTE, type_2_starts_early, &denied },
	{ "a byte after a type 1 window", FITS_WINDOW, REMOTE, type_1_ends_late, &denied },
	{ "a byte after a type 2 window", FITS_WINDOW, REMOTE, type_2_ends_late, &denied },
	{ "address in a window wraps", FITS_WINDOW, REMOTE, window_wraps, &denied },
	{ "window lacks the right", FITS_WINDOW, REMOTE, window_lacks_right, &denied },

	{ "responder QP lacks the right", HAS_RKEY, REMOTE, qp_lacks_right, &invalid },
	{ "max_dest_rd_atomic is 0", HAS_RESPONSE, REMOTE, may_not_answer, &invalid },
	{ "misaligned by 1", ONE_WORD, REMOTE, off_by_1, &invalid },
	{ "misaligned by 4", ONE_WORD, REMOTE, off_by_4, &invalid },
	{ "packets too large", WRITES, REMOTE, larger_mtu_here, &invalid },
	{ "packets too small", WRITES, REMOTE, larger_mtu_there, &invalid },
	{ "packets too large", CONNECTED | FILLS_RECEIVE, REMOTE, larger_mtu_here, &invalid_send },
	{ "packets too small", CONNECTED | FILLS_RECEIVE, REMOTE, larger_mtu_there, &invalid_send },
	{ "response too small", FETCHES | ANY_LENGTH, LOCAL, larger_mtu_here, &bad_response },
	{ "response too large", FETCHES | ANY_LENGTH, LOCAL, larger_mtu_there, &bad_response },

	{ "receive fits exactly", FILLS_RECEIVE, RECEIVE, exact_fit, &success },
	{ "receive is a byte short", FILLS_RECEIVE, RECEIVE, a_byte_less, &short_receive },
	{ "receive is empty", FILLS_RECEIVE, RECEIVE, no_bytes, &short_receive },
	{ "no room for the header", DATAGRAM, RECEIVE, no_room_for_the_header, &short_receive },
	{ "receive's key is unknown", FILLS_RECEIVE, RECEIVE, unknown_key, &bad_receive },
	{ "receive's key is a bit off", FILLS_RECEIVE, RECEIVE, altered_key, &bad_receive },
	{ "receive's key was freed", FILLS_RECEIVE, RECEIVE, freed_key, &bad_receive },
	{ "receive in another PD", FILLS_RECEIVE, RECEIVE, other_pd, &bad_receive },
	{ "receive starts a byte early", FILLS_RECEIVE, RECEIVE, starts_early, &bad_receive },
	{ "receive ends a byte late", FILLS_RECEIVE, RECEIVE, ends_late, &bad_receive },
	{ "receive wraps", FILLS_RECEIVE, RECEIVE, wraps, &bad_receive },
	{ "receive is read-only", FILLS_RECEIVE, RECEIVE, lacks_right, &bad_receive },
	{ "SRQ's receive in the SRQ's PD", FILLS_RECEIVE, RECEIVE, key_of_the_srqs_pd, &success },
	{ "SRQ's receive in the QP's PD", FILLS_RECEIVE, RECEIVE, key_of_the_qps_pd, &bad_receive },
	{ "no receive", TAKES_RECEIVE, RECEIVE, no_receive, &not_ready },

	{ "wrong Q_Key", DATAGRAM, REMOTE, wrong_qkey, &bad_qkey },
	{ "no such QP", TRAVELS, REMOTE, no_such_qp, &no_peer },
	{ "no such address", TRAVELS, REMOTE, no_such_address, &no_peer },
	{ "peer of another type", TRAVELS, REMOTE, peer_of_other_type, &no_peer },
	{ "peer of another QP", TRAVELS | CONNECTED, REMOTE, peer_of_other_qp, &no_peer },
	{ "peer of another GID", TRAVELS | CONNECTED, REMOTE, peer_of_other_gid, &no_peer },
	{ "peer not in RTR yet", TRAVELS, REMOTE, peer_in_init, &unheard },
	{ "peer in the error state", TRAVELS, REMOTE, peer_in_error, &unheard },
	{ "peer expects an earlier PSN", TRAVELS | RELIABLE, REMOTE, psn_ahead, &unheard },
};

TEST_EACH_TYPE(rule17_errors_are_exact)
{
	resolve_every_address();
	run_trials(rows, ARRAY_SIZE(rows));
}
