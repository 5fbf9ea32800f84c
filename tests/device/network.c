// SPDX-License-Identifier: GPL-2.0
/* Which adapters reach each other. */

#include "rig/network.h"
#include "rig/rig.h"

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

	region_write(pair->a.region, 0, &word, sizeof(word));
	pair_post(pair, 1, VHCA_WQE_WRITE, sizeof(word));
	elapse(NSEC_PER_SEC);
	arrived = region_word(pair->b.region, 0) == word;
	expect_cqe(HERE, pair->a.cq, 1, arrived ? VHCA_CQE_SUCCESS : VHCA_CQE_RETRY_EXC_ERR);
	if (!arrived)
		pair_connect(pair, default_path());
	return arrived;
}

TEST_ON_CARRIERS(adapters_reach_each_other_within_one_network_only)
{
	struct pair pair = two_adapters();

	ASSERT(reaches(&pair));
	join(pair.b.adapter, 0, 5);
	ASSERT(!reaches(&pair));
	join(pair.a.adapter, 0, 5);
	ASSERT(reaches(&pair));
}

TEST_ON_CARRIERS(adapters_need_both_links_up)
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

TEST_ON_CARRIERS(adapters_ride_out_a_short_loss_of_the_link)
{
	struct pair pair = two_adapters();

	MUST(pair.b.adapter, SET_LINK, 0, .value = false);
	pair_post(&pair, 1, VHCA_WQE_READ, END_BYTES);
	await_timer();
	MUST(pair.b.adapter, SET_LINK, 0, .value = true);
	await_timer();
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	ASSERT(regions_match(pair.a.region, pair.b.region, END_BYTES));
}

TEST_ON_CARRIERS(adapters_follow_an_address_as_it_goes_and_comes)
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

TEST_ON_CARRIERS(adapters_ignore_a_stranger_that_knows_the_qp_number)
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

TEST_ON_CARRIERS(a_qp_does_not_answer_at_its_ports_other_address)
{
	struct pair pair = two_adapters();
	struct adapter *far = pair.b.adapter;

	far->gid.raw[15] ^= 0x80;
	join(far, 1, 0);
	qp_connect(pair.a.qp, pair.b.qp, default_path());
	ASSERT(!reaches(&pair));
}

TEST_ON_CARRIERS(adapters_outlive_a_peer_that_is_destroyed)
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
