// SPDX-License-Identifier: GPL-2.0
/* Which adapters reach each other. */

#include "rig/network.h"
#include "rig/peer.h"

static struct pair two_adapters(void)
{
	struct pair pair;

	pair.a = end_create(adapter_create());
	pair.b = end_create(adapter_create());
	pair_connect(&pair, default_path());
	return pair;
}

static void join(struct adapter *adapter, u32 index, u64 network)
{
	adapter->gid.network = network;
	MUST(adapter, ADD_GID, index, .gid = adapter->gid);
}

/* Whether a write of new bytes arrives, or runs out of retries. */
static bool reaches(struct pair *pair)
{
	u64 word = random_u64();
	bool arrived;

	mr_write(pair->a.mr, 0, &word, sizeof(word));
	pair_post(pair, 1, VHCA_WQE_WRITE, sizeof(word));
	elapse(NSEC_PER_SEC);
	arrived = mr_word(pair->b.mr, 0) == word;
	expect_cqe(HERE, pair->a.cq, 1, arrived ? VHCA_CQE_SUCCESS : VHCA_CQE_RETRY_EXC_ERR);
	if (!arrived)
		pair_connect(pair, default_path());
	return arrived;
}

TEST_LOCAL_AND_WIRE(adapters_reach_each_other_within_one_network_only)
{
	struct pair pair = two_adapters();

	ASSERT(reaches(&pair));
	join(pair.b.adapter, 0, 5);
	ASSERT(!reaches(&pair));
	join(pair.a.adapter, 0, 5);
	ASSERT(reaches(&pair));
}

TEST_LOCAL_AND_WIRE(adapters_need_both_links_up)
{
	struct pair pair = two_adapters();
	struct adapter *adapters[] = { pair.a.adapter, pair.b.adapter };

	for (u32 i = 0; i < 2; i++) {
		ASSERT(reaches(&pair));
		MUST(adapters[i], SET_LINK, 0, .value = false);
		ASSERT(!reaches(&pair));
		MUST(adapters[i], SET_LINK, 0, .value = true);
	}
}

TEST_LOCAL_AND_WIRE(adapters_ride_out_a_short_loss_of_the_link)
{
	struct pair pair = two_adapters();

	MUST(pair.b.adapter, SET_LINK, 0, .value = false);
	pair_post(&pair, 1, VHCA_WQE_READ, END_BYTES);
	await_timer();
	MUST(pair.b.adapter, SET_LINK, 0, .value = true);
	await_timer();
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	ASSERT(mrs_match(pair.a.mr, pair.b.mr, END_BYTES));
}

TEST_LOCAL_AND_WIRE(adapters_follow_an_address_as_it_goes_and_comes)
{
	struct pair pair = two_adapters();

	ASSERT(reaches(&pair));
	MUST(pair.b.adapter, DEL_GID, 0);
	ASSERT(!reaches(&pair));
	join(pair.b.adapter, VHCA_MAX_GIDS - 1, 0);
	ASSERT(reaches(&pair));
	MUST(pair.a.adapter, DEL_GID, 0);
	ASSERT(!reaches(&pair));
}

TEST_LOCAL_AND_WIRE(adapters_ignore_a_stranger_that_knows_the_qp_number)
{
	struct pair pair = two_adapters();
	struct pair stranger = { end_create(adapter_create()), pair.b };

	qp_connect(stranger.a.qp, pair.b.qp, default_path());
	ASSERT(!reaches(&stranger));
}

/* A packet on the wire does not name the QP that sent it. */
TEST(a_stranger_with_the_peers_address_cannot_fail_a_qp)
{
	struct pair pair = pair_create(default_path());
	struct pair stranger = { end_create(pair.a.adapter), pair.b };
	struct send_wqe read = pair_wqe(&stranger, 1, VHCA_WQE_READ, 8);

	qp_connect(stranger.a.qp, pair.b.qp, default_path());
	read.head.control.rdma.rkey++;
	qp_push(stranger.a.qp, &read);
	qp_ring(stranger.a.qp);
	elapse(NSEC_PER_SEC);
	EXPECT_CQE(stranger.a.cq, 1, RETRY_EXC_ERR);
	ASSERT(reaches(&pair));
}

TEST_LOCAL_AND_WIRE(a_qp_does_not_answer_at_its_ports_other_address)
{
	struct pair pair = two_adapters();
	struct adapter *remote = pair.b.adapter;

	remote->gid.raw[15] ^= 0x80;
	join(remote, 1, 0);
	qp_connect(pair.a.qp, pair.b.qp, default_path());
	ASSERT(!reaches(&pair));
}

TEST_LOCAL_AND_WIRE(adapters_outlive_a_peer_that_is_destroyed)
{
	struct pair pair = two_adapters();

	pair_post(&pair, 1, VHCA_WQE_SEND, 8);
	adapter_destroy(pair.b.adapter);
	elapse(NSEC_PER_SEC);
	EXPECT_CQE(pair.a.cq, 1, RETRY_EXC_ERR);
}

static u32 wait_of(struct end *end)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_INSPECT_QP, .object = end->qp->number };

	ASSERT_EQ(execute(end->adapter, &cmd), VHCA_OK);
	return cmd.qp_view.wait;
}

TEST(inspecting_tells_whose_link_is_down)
{
	struct pair pair = { end_create(adapter_create()), end_create(adapter_create()) };

	pair_connect(&pair, default_path());
	MUST(pair.a.adapter, SET_LINK, 0, .value = 0);
	MUST(pair.b.adapter, SET_LINK, 0, .value = 0);
	pair_post(&pair, 1, VHCA_WQE_WRITE, 8);
	ASSERT_EQ(wait_of(&pair.a), VHCA_WAIT_LINK);
	MUST(pair.a.adapter, SET_LINK, 0, .value = 1);
	ASSERT_EQ(wait_of(&pair.a), VHCA_WAIT_PEER_ADDRESS);
	MUST(pair.b.adapter, SET_LINK, 0, .value = 1);
	ASSERT_EQ(wait_of(&pair.a), VHCA_WAIT_ACK);
	elapse(NSEC_PER_SEC);
	ASSERT_EQ(wait_of(&pair.a), VHCA_WAIT_NOTHING);
}

TEST_LOCAL_AND_WIRE(rule24_packets_longer_than_either_ports_mtu_do_not_arrive)
{
	static const u32 opcodes[] = { VHCA_WQE_WRITE, VHCA_WQE_SEND, VHCA_WQE_READ };
	static const u32 lengths[] = { 513, 1024 + 8, END_BYTES };

	for (u32 i = 0; i < 2 * ARRAY_SIZE(opcodes) * ARRAY_SIZE(lengths); i++) {
		u32 opcode = opcodes[i / 2 % ARRAY_SIZE(opcodes)];
		u32 length = lengths[i / 2 / ARRAY_SIZE(opcodes)];
		struct pair pair = two_adapters();
		struct end *small = i % 2 ? &pair.b : &pair.a;

		test_case("opcode %u, %u bytes, the %s port", opcode, length,
			  i % 2 ? "far" : "near");
		MUST(small->adapter, SET_MTU, 0, .value = 512);
		pair_post_recv(&pair, 1);
		pair_post_recv(&pair, 2);
		pair_post(&pair, 3, opcode, 512);
		EXPECT_CQE(pair.a.cq, 3, SUCCESS);

		pair_post(&pair, 4, opcode, length);
		ASSERT_EQ(wait_of(&pair.a), VHCA_WAIT_PORT_MTU);
		elapse(NSEC_PER_SEC);
		EXPECT_CQE(pair.a.cq, 4, RETRY_EXC_ERR);
		ASSERT_GT(counter(small->adapter, VHCA_COUNT_BAD_LENGTH), 0);
		adapter_destroy(pair.a.adapter);
		adapter_destroy(pair.b.adapter);
	}
}

TEST_LOCAL_AND_WIRE(rule24_unreliable_messages_longer_than_a_ports_mtu_are_dropped)
{
	for (u32 i = 0; i < 3; i++) {
		struct qp_kind kind = { i < 2 ? VHCA_QP_UC : VHCA_QP_UD };
		struct pair pair = two_adapters();
		struct end *small = i ? &pair.b : &pair.a;

		test_case("QP type %u, the %s port", kind.type, i ? "far" : "near");
		avs_create(pair.a.adapter);
		memcpy(pair.a.adapter->avs[0].dgid, pair.b.adapter->gid.raw, 16);
		pair.a.qp = qp_create_as(pair.a.cq, END_DEPTH, kind, NULL);
		pair.b.qp = qp_create_as(pair.b.cq, END_DEPTH, kind, NULL);
		pair_connect(&pair, default_path());
		MUST(small->adapter, SET_MTU, 0, .value = 512);
		pair_post_recv(&pair, 1);
		for (u32 length = 513; length >= 512; length--) {
			qp_post(pair.a.qp, make_wqe(2, VHCA_WQE_SEND,
						    mr_sge(pair.a.mr, 0, length),
						    (struct vhca_sge) { pair.b.qp->number }));
			EXPECT_CQE(pair.a.cq, 2, SUCCESS);
			ASSERT_EQ(cq_unpolled(pair.b.cq), length == 512);
		}
		ASSERT_EQ(counter(small->adapter, VHCA_COUNT_DROPPED_INVALID), 1);
	}
}

/* As if @from had sent it. */
static void forge(const struct end *from, const struct end *to, struct fields fields)
{
	struct raw raw = {};

	fields.qpn = to->qp->number;
	raw_build(&raw, from->adapter->gid.raw, to->adapter->gid.raw, &fields);
	peer_send(raw);
}

TEST_ON_IP(a_qp_whose_peer_is_local_takes_no_packet_from_the_wire)
{
	struct pair pair = { end_create(adapter_create()), end_create(adapter_create()) };
	u64 before = mr_word(pair.b.mr, 0), other = ~before;
	struct fields write = {
		OP_WRITE_ONLY, .remote = mr_sge(pair.b.mr, 0, 8), .payload = &other,
		.length = 8,
	};

	network_join(pair.a.adapter, test_variant());
	network_join(pair.b.adapter, test_variant());
	MUST(pair.a.adapter, SET_SETTING, VHCA_SET_FORCE_WIRE, .value = false);
	MUST(pair.b.adapter, SET_SETTING, VHCA_SET_FORCE_WIRE, .value = false);
	pair_connect(&pair, default_path());

	forge(&pair.a, &pair.b, write);
	ASSERT_EQ(mr_word(pair.b.mr, 0), before);
	ASSERT_EQ(counter(pair.b.adapter, VHCA_COUNT_BAD_SOURCE), 1);

	/* No receive is posted, so this is not acknowledged. */
	pair_post(&pair, 1, VHCA_WQE_SEND, 8);
	forge(&pair.b, &pair.a, (struct fields) { OP_ACK, .syndrome = AETH_ACK });
	ASSERT_EQ(cq_unpolled(pair.a.cq), 0);
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_BAD_SOURCE), 1);

	/* It is enough that one end is forced onto the wire. */
	MUST(pair.a.adapter, SET_SETTING, VHCA_SET_FORCE_WIRE, .value = true);
	pair_post_recv(&pair, 2);
	await_timer();
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	ASSERT_EQ(counter(pair.b.adapter, VHCA_COUNT_BAD_SOURCE), 1);
}

TEST_ON_IP(wire_packets_are_not_ecn_capable_whatever_the_traffic_class)
{
	for (u32 type = VHCA_QP_RC; type <= VHCA_QP_UD; type++) {
		struct vhca_qp_attr path = default_path();
		struct send_wqe wqe;
		struct end end;
		struct raw raw;

		path.traffic_class = 0x6b;
		end = peer_set_up(type, path);
		end.adapter->avs[0].traffic_class = path.traffic_class;
		wqe = end_wqe(&end, 1, VHCA_WQE_SEND, 8);
		wqe.head.control.datagram.ah_number = 0;
		qp_post(end.qp, wqe);
		raw = peer_take();
		if (test_variant())
			ASSERT_EQ(raw.bytes[1], 0x68);
		else
			ASSERT_EQ((raw.bytes[0] & 0xf) << 4 | raw.bytes[1] >> 4, 0x68);
	}
}

TEST_ON_IP(wire_cnp_is_counted_apart_and_changes_nothing)
{
	struct end end = peer_set_up(VHCA_QP_RC, default_path());
	struct raw cnp = PEER_PACKET(end.qp, OP_SEND_ONLY, .payload = (u8[16]) {}, .length = 16);

	raw_bth(&cnp)[0] = OP_CNP;
	raw_set_icrc(&cnp);
	peer_send(cnp);
	ASSERT_EQ(counter(end.adapter, VHCA_COUNT_CNPS), 1);
	ASSERT_EQ(counter(end.adapter, VHCA_COUNT_BAD_OPCODE), 0);
	ASSERT_EQ(peer_waiting(), 0);
	ASSERT_EQ(qp_query(end.qp).state, VHCA_QPS_RTS);
}
