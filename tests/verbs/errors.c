// SPDX-License-Identifier: GPL-2.0
/* The documented errors, each with every request and QP type that can meet it. */
#include "advertised.h"
#include "machine.h"
#include "error_case.h"

static u8 *start_of(const struct range *range)
{
	return (u8 *)(uintptr_t)range->sge.addr;
}

/* Use a new MR, whose ends are this far from those of the range. */
static struct ibv_mr *use_mr(struct error_case *t, struct ibv_pd *pd, int start, int end,
			     int access)
{
	struct ibv_mr *mr = new_mr(pd, start_of(t->range) + start,
				   t->range->sge.length - start + end, access);

	t->range->sge.lkey = t->range == &t->ranges[REMOTE] ? mr->rkey : mr->lkey;
	return mr;
}

static void exact_fit(struct error_case *t)
{
	use_mr(t, default_pd(), 0, 0, every_mr_right());
}

static void unknown_key(struct error_case *t)
{
	t->range->sge.lkey = BAD_KEY;
}

static void altered_key(struct error_case *t)
{
	t->range->sge.lkey ^= 1;
}

static void freed_key(struct error_case *t)
{
	ASSERT_EQ(ibv_dereg_mr(use_mr(t, default_pd(), 0, 0, every_mr_right())), 0);
}

static void other_pd(struct error_case *t)
{
	use_mr(t, new_pd(), 0, 0, every_mr_right());
}

static void starts_early(struct error_case *t)
{
	use_mr(t, default_pd(), 1, 1, every_mr_right());
}

static void ends_late(struct error_case *t)
{
	use_mr(t, default_pd(), 0, -1, every_mr_right());
}

/* The range starts above the MR's start and, after wrapping, ends below the MR's end. */
static void wraps(struct error_case *t)
{
	t->range->sge.addr = -8ull;
}

static void lacks_right(struct error_case *t)
{
	int lacking = t->range->access;

	if (lacking == IBV_ACCESS_LOCAL_WRITE)
		lacking |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
	use_mr(t, default_pd(), 0, 0, every_mr_right() & ~lacking);
}

/* The MR around the MW allows everything. */
static void use_mw(struct error_case *t, enum ibv_mw_type type, int start, int end, int lacking)
{
	struct ibv_mw_bind_info info = part_of(t->b->mr, start, t->range->sge.length - start + end);

	info.mw_access_flags &= ~lacking;
	t->range->sge.lkey = bind_mw(t->b, new_mw(default_pd(), type), info);
}

static void type_1_starts_early(struct error_case *t)
{
	use_mw(t, IBV_MW_TYPE_1, 1, 1, 0);
}

static void type_2_starts_early(struct error_case *t)
{
	use_mw(t, IBV_MW_TYPE_2, 1, 1, 0);
}

static void type_1_ends_late(struct error_case *t)
{
	use_mw(t, IBV_MW_TYPE_1, 0, -1, 0);
}

static void type_2_ends_late(struct error_case *t)
{
	use_mw(t, IBV_MW_TYPE_2, 0, -1, 0);
}

static void mw_wraps(struct error_case *t)
{
	use_mw(t, IBV_MW_TYPE_2, 0, 0, 0);
	wraps(t);
}

static void mw_lacks_right(struct error_case *t)
{
	use_mw(t, IBV_MW_TYPE_1, 0, 0, t->range->access);
}

static void mw_holds_mr(struct error_case *t)
{
	struct ibv_mr *mr = use_mr(t, default_pd(), 0, 0, BINDABLE);

	for_each_mw_type(type) {
		struct ibv_mw *mw = new_mw(default_pd(), type);

		t->range->sge.lkey = bind_mw(t->b, mw, part_of(mr, 0, mr->length));
		ASSERT_EQ(ibv_dereg_mr(mr), EBUSY);
		if (type == IBV_MW_TYPE_1)
			ASSERT_EQ(ibv_dealloc_mw(mw), 0);
	}
}

static void invalidates_an_mr(struct error_case *t)
{
	resize_message(t, 100);
	t->invalidate_key = t->range->owner->mr->rkey;
}

static void invalidates_no_key(struct error_case *t)
{
	resize_message(t, 100);
	t->invalidate_key = BAD_KEY;
}

static void over_2_gib(struct error_case *t)
{
	t->range->sge.length = MAX_MESSAGE + 1;
}

static void over_the_mtu(struct error_case *t)
{
	resize_message(t, port_mtu() + 1);
}

static void no_bytes(struct error_case *t)
{
	t->range->sge.length = 0;
}

static void a_byte_less(struct error_case *t)
{
	t->range->sge.length--;
}

static void a_byte_more(struct error_case *t)
{
	t->range->sge.length++;
}

static void off_by_1(struct error_case *t)
{
	t->range->sge.addr += 1;
}

static void off_by_4(struct error_case *t)
{
	t->range->sge.addr += 4;
}

static void is_inline(struct error_case *t)
{
	resize_message(t, 8);
	t->send_flags = IBV_SEND_INLINE;
}

static void no_room_for_the_header(struct error_case *t)
{
	resize_message(t, 0);
	a_byte_less(t);
}

static void reconnect(struct error_case *t)
{
	connect_pair(t->a, t->b);
}

static void no_initiator_depth(struct error_case *t)
{
	t->a->attr.max_rd_atomic = 0;
	reconnect(t);
}

static void no_responder_resources(struct error_case *t)
{
	t->b->attr.max_dest_rd_atomic = 0;
	reconnect(t);
}

static void qp_lacks_right(struct error_case *t)
{
	t->b->attr.qp_access_flags &= ~t->range->access;
	reconnect(t);
}

static void larger_mtu_here(struct error_case *t)
{
	t->a->attr.path_mtu = IBV_MTU_4096;
	reconnect(t);
}

static void larger_mtu_there(struct error_case *t)
{
	t->b->attr.path_mtu = IBV_MTU_4096;
	reconnect(t);
}

static void ah_of_other_pd(struct error_case *t)
{
	t->ah = ibv_create_ah(new_pd(), &t->a->attr.ah_attr);
	ASSERT(t->ah);
}

static void wrong_qkey(struct error_case *t)
{
	t->a->attr.qkey ^= 1;
}

static void no_receive(struct error_case *t)
{
	resize_message(t, 3000);
	t->no_receive = true;
	t->a->attr.rnr_retry = 0;
	reconnect(t);
}

/* The receive is in the PD of the QP, which is not that of the SRQ. */
static void key_of_the_qps_pd(struct error_case *t)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 3, .max_sge = 1 } };
	struct ibv_srq *srq = ibv_create_srq(new_pd(), &init);

	ASSERT(srq);
	t->b = new_endpoint(.srq = srq);
	t->range->sge = sge_in(t->b->mr, 0, t->range->sge.length);
	reconnect(t);
}

static void key_of_the_srqs_pd(struct error_case *t)
{
	key_of_the_qps_pd(t);
	t->range->sge.lkey = t->b->recv_mr->lkey;
}

static void give_up_at_once(struct error_case *t)
{
	t->a->attr.timeout = 1;
	t->a->attr.retry_cnt = 0;
	restart_in(t->a, IBV_QPS_RTS);
}

static void no_such_qp(struct error_case *t)
{
	t->a->attr.dest_qp_num ^= 1 << 23;
	give_up_at_once(t);
}

static void no_such_address(struct error_case *t)
{
	t->a->attr.ah_attr.grh.dgid.raw[15] ^= 1;
	give_up_at_once(t);
}

static void peer_of_other_type(struct error_case *t)
{
	enum ibv_qp_type other = tested_type() == IBV_QPT_UC ? IBV_QPT_RC : IBV_QPT_UC;
	static struct endpoint *other_peer;

	if (!other_peer)
		other_peer = new_endpoint(.type = other);
	connect_pair(t->a, other_peer);
	give_up_at_once(t);
}

static void peer_in_init(struct error_case *t)
{
	restart_in(t->b, IBV_QPS_INIT);
	give_up_at_once(t);
}

/* The case's receives are posted later, and have to be flushed. */
static void peer_in_error(struct error_case *t)
{
	move_to(t->b, IBV_QPS_ERR);
	give_up_at_once(t);
}

static void peer_of_other_qp(struct error_case *t)
{
	t->b->attr.dest_qp_num = t->b->qp->qp_num;
	restart_in(t->b, IBV_QPS_RTS);
	give_up_at_once(t);
}

static void peer_of_other_gid(struct error_case *t)
{
	t->b->attr.ah_attr.grh.dgid.raw[15] ^= 1;
	restart_in(t->b, IBV_QPS_RTS);
	give_up_at_once(t);
}

static void psn_ahead(struct error_case *t)
{
	t->a->attr.sq_psn = (t->a->attr.sq_psn + 10) & 0xffffff;
	give_up_at_once(t);
}

static const struct expectation success;
static const struct expectation protection = { .anywhere = IBV_WC_LOC_PROT_ERR };
static const struct expectation operation = { .anywhere = IBV_WC_LOC_QP_OP_ERR };
static const struct expectation length = { .anywhere = IBV_WC_LOC_LEN_ERR };
static const struct expectation key_misuse = { .anywhere = IBV_WC_MW_BIND_ERR };
static const struct expectation bad_response = { .anywhere = IBV_WC_BAD_RESP_ERR };

static const struct expectation denied = {
	.reliable = { IBV_WC_REM_ACCESS_ERR, .event = IBV_EVENT_QP_ACCESS_ERR },
	.unreliable = { .dropped = "dropped_invalid" },
};

static const struct expectation invalid = {
	.reliable = { IBV_WC_REM_INV_REQ_ERR, .event = IBV_EVENT_QP_REQ_ERR },
	.unreliable = { .dropped = "dropped_invalid" },
};

static const struct expectation invalid_send = {
	.reliable = { IBV_WC_REM_INV_REQ_ERR, .receive = IBV_WC_REM_INV_REQ_ERR },
	.unreliable = { .dropped = "dropped_invalid" },
};

static const struct expectation short_receive = {
	.reliable = { IBV_WC_REM_INV_REQ_ERR, .receive = IBV_WC_LOC_LEN_ERR },
	.unreliable = { .receive = IBV_WC_LOC_LEN_ERR },
};

static const struct expectation bad_receive = {
	.reliable = { IBV_WC_REM_OP_ERR, .receive = IBV_WC_LOC_PROT_ERR },
	.unreliable = { .receive = IBV_WC_LOC_PROT_ERR },
};

static const struct expectation not_invalidated = {
	.reliable = { IBV_WC_REM_ACCESS_ERR, .receive = IBV_WC_MW_BIND_ERR, .filled = true },
};

static const struct expectation not_ready = {
	.reliable = { .request = IBV_WC_RNR_RETRY_EXC_ERR },
	.unreliable = { .dropped = "dropped_no_receive" },
};

static const struct expectation no_peer = {
	.reliable = { .request = IBV_WC_RETRY_EXC_ERR },
	.unreliable = { .dropped = "dropped_no_peer" },
};

static const struct expectation unanswered = {
	.reliable = { .request = IBV_WC_RETRY_EXC_ERR },
	.unreliable = { .dropped = "dropped_invalid" },
};

static const struct expectation bad_qkey = { .unreliable.dropped = "dropped_bad_qkey" };

static const struct error_row rows[] = {
	{ "nothing is wrong", 0, LOCAL, NULL, &success },

	{ "lkey fits exactly", HAS_LKEY, LOCAL, exact_fit, &success },
	/* An atomic with a bad lkey has already been executed, so atomic.c tests those. */
	{ "lkey is unknown", ANY_LENGTH, LOCAL, unknown_key, &protection },
	{ "lkey is a bit off", ANY_LENGTH, LOCAL, altered_key, &protection },
	{ "lkey was freed", ANY_LENGTH, LOCAL, freed_key, &protection },
	{ "lkey of another PD", ANY_LENGTH, LOCAL, other_pd, &protection },
	{ "a byte before the lkey", ANY_LENGTH, LOCAL, starts_early, &protection },
	{ "a byte after the lkey", ANY_LENGTH, LOCAL, ends_late, &protection },
	{ "local address wraps", ANY_LENGTH, LOCAL, wraps, &protection },
	{ "lkey is read-only", FETCHES | ANY_LENGTH, LOCAL, lacks_right, &protection },

	{ "the type lacks the opcode", UNSUPPORTED, LOCAL, NULL, &operation },
	{ "inline", FETCHES, LOCAL, is_inline, &operation },
	{ "max_rd_atomic is 0", HAS_RESPONSE, LOCAL, no_initiator_depth, &operation },
	{ "address handle of another PD", DATAGRAM, LOCAL, ah_of_other_pd, &operation },

	{ "over 2 GiB", ANY_LENGTH, LOCAL, over_2_gib, &length },
	{ "over the port's MTU", DATAGRAM, LOCAL, over_the_mtu, &length },
	{ "0 bytes", ONE_WORD | FETCHES, LOCAL, no_bytes, &length },
	{ "7 bytes", ONE_WORD | FETCHES, LOCAL, a_byte_less, &length },
	{ "9 bytes", ONE_WORD | FETCHES, LOCAL, a_byte_more, &length },

	{ "bind fits exactly", BINDS, LOCAL, exact_fit, &success },
	{ "bind to a freed MR", BINDS, LOCAL, freed_key, &key_misuse },
	{ "bind in another PD", BINDS, LOCAL, other_pd, &key_misuse },
	{ "bind a byte before the MR", BINDS, LOCAL, starts_early, &key_misuse },
	{ "bind a byte after the MR", BINDS, LOCAL, ends_late, &key_misuse },
	{ "bind wraps", BINDS, LOCAL, wraps, &key_misuse },
	{ "MR is not bindable", BINDS, LOCAL, lacks_right, &key_misuse },
	{ "invalidating an MR", LOCAL_INV, LOCAL, invalidates_an_mr, &key_misuse },
	{ "invalidating no key", LOCAL_INV, LOCAL, invalidates_no_key, &key_misuse },
	{ "invalidating an MR", REMOTE_INV, REMOTE, invalidates_an_mr, &not_invalidated },
	{ "invalidating no key", REMOTE_INV, REMOTE, invalidates_no_key, &not_invalidated },

	{ "rkey fits exactly", HAS_RKEY, REMOTE, exact_fit, &success },
	{ "rkey is unknown", HAS_RKEY, REMOTE, unknown_key, &denied },
	{ "rkey is a bit off", HAS_RKEY, REMOTE, altered_key, &denied },
	{ "rkey was freed", HAS_RKEY, REMOTE, freed_key, &denied },
	{ "rkey of another PD", HAS_RKEY, REMOTE, other_pd, &denied },
	{ "a byte before the rkey", HAS_RKEY, REMOTE, starts_early, &denied },
	{ "a byte after the rkey", HAS_RKEY, REMOTE, ends_late, &denied },
	{ "remote address wraps", HAS_RKEY, REMOTE, wraps, &denied },
	{ "rkey lacks the right", HAS_RKEY, REMOTE, lacks_right, &denied },

	{ "MW keeps its MR busy", FITS_MW, REMOTE, mw_holds_mr, &success },
	{ "a byte before a type 1 MW", FITS_MW, REMOTE, type_1_starts_early, &denied },
	{ "a byte before a type 2 MW", FITS_MW, REMOTE, type_2_starts_early, &denied },
	{ "a byte after a type 1 MW", FITS_MW, REMOTE, type_1_ends_late, &denied },
	{ "a byte after a type 2 MW", FITS_MW, REMOTE, type_2_ends_late, &denied },
	{ "address in an MW wraps", FITS_MW, REMOTE, mw_wraps, &denied },
	{ "MW lacks the right", FITS_MW, REMOTE, mw_lacks_right, &denied },

	{ "responder QP lacks the right", HAS_RKEY, REMOTE, qp_lacks_right, &invalid },
	{ "max_dest_rd_atomic is 0", HAS_RESPONSE, REMOTE, no_responder_resources, &invalid },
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
	{ "no such QP", REACHES_PEER, REMOTE, no_such_qp, &no_peer },
	{ "no such address", REACHES_PEER, REMOTE, no_such_address, &no_peer },
	{ "peer of another type", REACHES_PEER, REMOTE, peer_of_other_type, &no_peer },
	{ "peer of another QP", REACHES_PEER | CONNECTED, REMOTE, peer_of_other_qp, &no_peer },
	{ "peer of another GID", REACHES_PEER | CONNECTED, REMOTE, peer_of_other_gid, &no_peer },
	{ "peer not in RTR yet", REACHES_PEER, REMOTE, peer_in_init, &unanswered },
	{ "peer in the error state", REACHES_PEER, REMOTE, peer_in_error, &unanswered },
	{ "peer expects an earlier PSN", REACHES_PEER | RELIABLE, REMOTE, psn_ahead, &unanswered },
};

TEST_EACH_TYPE(rule17_errors_are_exact)
{
	resolve_every_address();
	run_error_cases(rows, ARRAY_SIZE(rows));
}
