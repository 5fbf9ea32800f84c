// SPDX-License-Identifier: GPL-2.0
/* A QP's lookup caches must not return an MR or a peer that is gone. */

#include "rig/rig.h"

static struct pair busy_pair(void)
{
	struct pair pair = pair_create(default_path());

	pair_post(&pair, 1, VHCA_WQE_WRITE, 8);
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	return pair;
}

static void expect_next_write(struct pair *pair, u32 status)
{
	pair_post(pair, 2, VHCA_WQE_WRITE, 16);
	elapse(NSEC_PER_SEC);
	expect_cqe(HERE, pair->a.cq, 2, status);
	ASSERT_EQ(mrs_match(pair->a.mr, pair->b.mr, 16), status == VHCA_CQE_SUCCESS);
}

TEST(rule17_a_key_that_was_just_used_dies_with_its_mr)
{
	struct pair local = busy_pair(), remote;

	MUST(local.a.adapter, DESTROY_MR, local.a.mr->key);
	expect_next_write(&local, VHCA_CQE_LOC_PROT_ERR);

	remote = busy_pair();
	MUST(remote.b.adapter, DESTROY_MR, remote.b.mr->key);
	expect_next_write(&remote, VHCA_CQE_REM_ACCESS_ERR);
}

TEST(a_peer_that_was_just_reached_is_lost_with_its_qp_address_or_link)
{
	struct pair pair = busy_pair();

	MUST(pair.b.adapter, DESTROY_QP, pair.b.qp->number);
	expect_next_write(&pair, VHCA_CQE_RETRY_EXC_ERR);

	pair = busy_pair();
	MUST(pair.b.adapter, DEL_GID, 0);
	expect_next_write(&pair, VHCA_CQE_RETRY_EXC_ERR);

	pair = busy_pair();
	MUST(pair.b.adapter, SET_LINK, 0, .value = 0);
	expect_next_write(&pair, VHCA_CQE_RETRY_EXC_ERR);
}

TEST(a_reconnected_qp_reaches_the_same_number_at_another_address)
{
	struct pair first = { end_create(adapter_create()), end_create(adapter_create()) };
	struct pair second = { first.a, end_create(adapter_create()) };

	ASSERT_EQ(first.b.qp->number, second.b.qp->number);
	pair_connect(&first, default_path());
	expect_next_write(&first, VHCA_CQE_SUCCESS);
	pair_connect(&second, default_path());
	expect_next_write(&second, VHCA_CQE_SUCCESS);
}
