// SPDX-License-Identifier: GPL-2.0
/* UC messages that lose packets, the receives that they had begun, and datagrams' addresses. */

#include "rig/rig.h"
#include "rig/wire.h"

#define TWO_BURSTS (2 * VDEV_MAX_BURST)

static struct pair uc_pair(u32 flags)
{
	return pair_create_as(default_path(), (struct qp_kind) { VHCA_QP_UC, flags });
}

/* Counted for each message. */
static u32 bursts_lost;

static enum vdev_outcome lose_some(struct vdev_qp *responder, const struct vdev_burst *request,
				   struct vdev_burst *reply)
{
	if (!one_in(4 * VDEV_MAX_BURST / wire_max_burst(responder->attr.mtu)))
		return wire_deliver(responder, request, reply);
	bursts_lost++;
	return VDEV_NO_REPLY;
}

/* Often whole bursts, so that the start of one message and the end of another would fit. */
static u32 random_length(void)
{
	return one_in(2) ? VDEV_MAX_BURST * random_between(1, 3) : random_below(3 * VDEV_MAX_BURST);
}

/* Returns true if the message arrived. */
static bool send_one(struct pair *pair, u64 receive)
{
	static const u32 opcodes[] = { VHCA_WQE_SEND, VHCA_WQE_SEND_IMM, VHCA_WQE_WRITE_IMM };
	u32 opcode = opcodes[random_below(ARRAY_SIZE(opcodes))], length = random_length();
	struct send_wqe wqe = pair_wqe(pair, 0, opcode, length);
	struct vhca_cqe cqe;

	/* No page is as it was in the message before. */
	for (u32 offset = 0; offset < length; offset += PAGE_BYTES)
		mr_write(pair->a.mr, offset, &(u64) { random_u64() }, sizeof(u64));
	wqe.head.control.imm = random_u64();
	bursts_lost = 0;
	qp_post(pair->a.qp, wqe);
	EXPECT_CQE(pair->a.cq, 0, SUCCESS);
	ASSERT_EQ(cq_unpolled(pair->b.cq), !bursts_lost);
	if (bursts_lost)
		return false;

	cqe = EXPECT_CQE(pair->b.cq, receive, SUCCESS);
	ASSERT_EQ(cqe.length, length);
	ASSERT_EQ(cqe.imm, opcode == VHCA_WQE_SEND ? 0 : wqe.head.control.imm);
	ASSERT(mrs_match(pair->a.mr, pair->b.mr, length));
	return true;
}

TEST_LOCAL_AND_WIRE(uc_message_on_a_lossy_wire_arrives_whole_or_not_at_all)
{
	for (u32 round = 0; round < (on_wire() ? 4 : 20); round++) {
		struct vhca_qp_attr path = default_path();
		struct pair pair;
		u64 arrived = 0;

		random_round(round);
		pair = uc_pair(round % 2 ? VHCA_QP_USES_SRQ : 0);
		path.mtu = VHCA_MIN_MTU << random_below(5);
		path.sq_psn = VDEV_PSN_MASK - random_below(1000);
		pair_connect(&pair, path);
		wire.carry = lose_some;

		/* One receive is spare, which shows whether a lost message uses one up. */
		pair_post_recv(&pair, 0);
		pair_post_recv(&pair, 1);
		for (int message = 0; message < 200; message++)
			if (send_one(&pair, arrived))
				pair_post_recv(&pair, ++arrived + 1);

		ASSERT_GT(arrived, 0);
		ASSERT_EQ(host_next_timer(), HOST_NEVER);
		ASSERT_EQ(eq_drain(pair.b.adapter->async), 0);
		adapter_destroy(pair.a.adapter);
	}
}

/* Fills the SRQ of @b, numbering from 0, and has @b begin on the first receive. */
static struct pair begin_a_receive(void)
{
	struct pair pair = uc_pair(VHCA_QP_USES_SRQ);

	for (u32 i = 0; i < END_DEPTH; i++)
		pair_post_recv(&pair, i);
	wire_script(".q*");
	pair_post(&pair, 100, VHCA_WQE_SEND, TWO_BURSTS);
	wire_script("");
	ASSERT_EQ(cq_unpolled(pair.b.cq), 0);
	ASSERT(ring_is_full(qp_receives(pair.b.qp)));
	return pair;
}

/* Sends a message to a new QP on the same SRQ. */
static void expect_next_receive(struct pair pair, u64 wr_id)
{
	const struct qp_kind uc = { VHCA_QP_UC };

	pair.a.qp = qp_create_as(pair.a.cq, 1, uc, NULL);
	pair.b.qp = qp_create_as(pair.b.cq, 1, uc, pair.b.qp->srq);
	pair_connect(&pair, default_path());
	pair_post(&pair, 101, VHCA_WQE_SEND, 8);
	ASSERT_EQ(EXPECT_CQE(pair.b.cq, wr_id, SUCCESS).qpn, pair.b.qp->number);
}

static void expect_free_slots(struct pair *pair, u32 slots, u32 abandoned)
{
	struct ring *ring = qp_receives(pair->b.qp);

	while (slots--)
		pair_post_recv(pair, 200);
	ASSERT(ring_is_full(ring));
	ASSERT_EQ(ring->header->abandoned, abandoned);
}

TEST_LOCAL_AND_WIRE(srq_receive_that_was_begun_goes_to_the_same_qps_next_message)
{
	struct pair pair = begin_a_receive();

	expect_next_receive(pair, 1);
	/* This takes the place in the ring that the first one had. */
	expect_free_slots(&pair, 1, 0);

	pair_post(&pair, 102, VHCA_WQE_SEND, 8);
	ASSERT_EQ(EXPECT_CQE(pair.b.cq, 0, SUCCESS).length, 8);
	ASSERT_EQ(counter(pair.b.adapter, VHCA_COUNT_DROPPED_INVALID), 1);
	expect_free_slots(&pair, 1, 0);
}

TEST_LOCAL_AND_WIRE(rule04_srq_receive_that_was_begun_is_the_only_one_flushed)
{
	struct pair pair = begin_a_receive();

	qp_move(pair.b.qp, VHCA_QPS_ERR);
	EXPECT_CQE(pair.b.cq, 0, WR_FLUSH_ERR);
	EXPECT_EVENT(pair.b.adapter->async, LAST_WQE, pair.b.qp->number);
	elapse(NSEC_PER_SEC);
	qp_move(pair.b.qp, VHCA_QPS_ERR);
	qp_move(pair.b.qp, VHCA_QPS_RESET);
	ASSERT_EQ(cq_unpolled(pair.b.cq), 0);
	ASSERT_EQ(eq_drain(pair.b.adapter->async), 0);

	expect_free_slots(&pair, 1, 0);
	expect_next_receive(pair, 1);
}

TEST_LOCAL_AND_WIRE(rule01_srq_receive_that_was_begun_gives_its_slot_back_on_reset_and_destroy)
{
	for (int destroy = 0; destroy < 2; destroy++) {
		struct pair pair = begin_a_receive();

		if (!destroy)
			qp_move(pair.b.qp, VHCA_QPS_RESET);
		else
			MUST(pair.b.adapter, DESTROY_QP, pair.b.qp->number);
		expect_free_slots(&pair, 1, 1);
		expect_next_receive(pair, 1);
	}
}

TEST_LOCAL_AND_WIRE(rule17_datagram_needs_a_valid_av_of_its_own_pd)
{
	static const struct {
		u32 valid, pdn, status;
	} rows[] = {
		{ true, RIG_PDN, VHCA_CQE_SUCCESS },
		{ false, RIG_PDN, VHCA_CQE_LOC_QP_OP_ERR },
		{ true, RIG_PDN + 1, VHCA_CQE_LOC_QP_OP_ERR },
	};

	for (u32 i = 0; i < ARRAY_SIZE(rows); i++) {
		struct pair pair = pair_create_as(default_path(), (struct qp_kind) { VHCA_QP_UD });
		struct vhca_av *av = &pair.a.adapter->avs[1];
		struct send_wqe wqe = pair_wqe(&pair, 1, VHCA_WQE_SEND, 8);

		test_case("row %u", i);
		av->valid = rows[i].valid;
		av->pdn = rows[i].pdn;
		wqe.head.control.destination.qpn = pair.b.qp->number;
		wqe.head.control.destination.qkey = VHCA_OWN_QKEY;
		wqe.head.control.datagram.ah_number = 1;
		pair_post_recv(&pair, 2);
		qp_post(pair.a.qp, wqe);
		expect_cqe(HERE, pair.a.cq, 1, rows[i].status);
		ASSERT_EQ(cq_unpolled(pair.b.cq), !rows[i].status);
	}
}
