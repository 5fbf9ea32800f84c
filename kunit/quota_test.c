// SPDX-License-Identifier: GPL-2.0
/* What is left to kernel consumers once processes have all that is advertised. */

#include "fixture.h"

#define RESERVE 1000

static void device_has_more_than_it_advertises(struct kunit *test)
{
	struct fixture *f = test->priv;
	const struct ib_device_attr *attrs = &f->ibdev->attrs;
	const struct vhca_caps *caps = &f->dev->caps;

	KUNIT_EXPECT_GE(test, caps->max_qp, attrs->max_qp + RESERVE);
	KUNIT_EXPECT_GE(test, caps->max_cq, attrs->max_cq + RESERVE);
	KUNIT_EXPECT_GE(test, caps->max_srq, attrs->max_srq + RESERVE);
	KUNIT_EXPECT_GE(test, caps->max_mr, attrs->max_mr + RESERVE);
}

static void kernel_needs_no_quota(struct kunit *test)
{
	struct vhca_quota *quotas = ((struct fixture *)test->priv)->dev->quotas;
	struct test_cq *cq;
	struct test_qp *qp;
	struct ib_pd *pd;

	for (int kind = 0; kind < VHCA_QUOTAS; kind++)
		atomic_set(&quotas[kind].used, quotas[kind].limit);

	/* A kernel PD comes with a key. */
	pd = make_pd(test);
	make_srq(test, pd, 1);
	make_ah(test, pd, path_from(test, 0));
	cq = make_cq(test, 1);
	qp = make_loop(test, cq->ibcq, 1);
	write_cqe(test, qp, 1);
	expect_wc(test, cq, 1, IB_WC_SUCCESS);

	destroy_qp(test, qp);
	destroy_cq(test, cq);
	for (int kind = 0; kind < VHCA_QUOTAS; kind++)
		KUNIT_EXPECT_EQ(test, atomic_read(&quotas[kind].used), quotas[kind].limit);
}

static void cq_pool_fails_at_once_if_the_limit_is_too_low_for_it(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct ib_cq *cq;

	KUNIT_ASSERT_EQ(test, vhca_limit_set(f->dev, VHCA_LIMIT_CQE, 256), 0);
	cq = ib_cq_pool_get(f->ibdev, 513, 0, IB_POLL_SOFTIRQ);
	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(cq), -EINVAL);
	KUNIT_EXPECT_EQ(test, vhca_limit_set(f->dev, VHCA_LIMIT_CQE, VHCA_MAX_CQ_DEPTH), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(device_has_more_than_it_advertises),
	KUNIT_CASE(kernel_needs_no_quota),
	KUNIT_CASE(cq_pool_fails_at_once_if_the_limit_is_too_low_for_it),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_quota",
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
