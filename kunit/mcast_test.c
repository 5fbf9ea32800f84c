// SPDX-License-Identifier: GPL-2.0
/* The netdev joins the multicast groups to which QPs are attached. */

#include <linux/rtnetlink.h>
#include <net/addrconf.h>

#include "fixture.h"

/* The netdev also joins this group for itself. */
static union ib_gid all_nodes = { .raw = { 0xff, 0x02, [15] = 1 } };

static struct net_device *netdev_of(struct kunit *test)
{
	return ((struct fixture *)test->priv)->dev->bus->netdev;
}

static int group_users(struct kunit *test)
{
	struct inet6_dev *ipv6;
	int count = 0;

	guard(rcu)();
	ipv6 = __in6_dev_get(netdev_of(test));
	for (struct ifmcaddr6 *group = ipv6 ? rcu_dereference(ipv6->mc_list) : NULL; group;
	     group = rcu_dereference(group->next))
		if (!memcmp(&group->mca_addr, &all_nodes, sizeof(all_nodes)))
			count = group->mca_users;
	return count;
}

static void set_mtu(struct kunit *test, int mtu)
{
	rtnl_lock();
	KUNIT_EXPECT_EQ(test, dev_set_mtu(netdev_of(test), mtu), 0);
	rtnl_unlock();
}

static struct ib_qp *make_ud_qp(struct kunit *test)
{
	((struct fixture *)test->priv)->qp_type = IB_QPT_UD;
	return make_loop(test, make_cq(test, 1)->ibcq, 1)->ibqp;
}

static void netdev_stays_joined_until_the_last_qp_detaches(struct kunit *test)
{
	struct ib_qp *first = make_ud_qp(test), *second = make_ud_qp(test);

	KUNIT_EXPECT_EQ(test, ib_attach_mcast(first, &all_nodes, 0), 0);
	KUNIT_EXPECT_EQ(test, ib_attach_mcast(second, &all_nodes, 0), 0);
	KUNIT_EXPECT_EQ(test, ib_detach_mcast(first, &all_nodes, 0), 0);
	KUNIT_EXPECT_EQ(test, group_users(test), 2);
	KUNIT_EXPECT_EQ(test, ib_detach_mcast(second, &all_nodes, 0), 0);
	KUNIT_EXPECT_EQ(test, group_users(test), 1);
}

static void membership_outlasts_an_mtu_too_small_for_ipv6(struct kunit *test)
{
	struct ib_qp *qp = make_ud_qp(test);

	KUNIT_EXPECT_EQ(test, ib_attach_mcast(qp, &all_nodes, 0), 0);
	set_mtu(test, IPV6_MIN_MTU - 1);
	KUNIT_EXPECT_EQ(test, group_users(test), 0);
	set_mtu(test, IPV6_MIN_MTU);
	KUNIT_EXPECT_EQ(test, group_users(test), 2);
	KUNIT_EXPECT_EQ(test, ib_detach_mcast(qp, &all_nodes, 0), 0);
	KUNIT_EXPECT_EQ(test, group_users(test), 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(netdev_stays_joined_until_the_last_qp_detaches),
	KUNIT_CASE(membership_outlasts_an_mtu_too_small_for_ipv6),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_mcast",
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
