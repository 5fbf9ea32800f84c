// SPDX-License-Identifier: GPL-2.0
/* A limit that has been lowered is advertised, can be reached, and cannot be passed. */
#include "machine.h"
#include "observe.h"

/* Returns an errno, and what was granted in @cap. */
static int try_qp(struct ibv_qp_cap *cap)
{
	struct ibv_qp_init_attr init = { .cap = *cap, .qp_type = IBV_QPT_RC };

	init.send_cq = new_cq(1);
	init.recv_cq = init.send_cq;
	if (!ibv_create_qp(default_pd(), &init))
		return errno;
	*cap = init.cap;
	return 0;
}

static int try_srq(u32 depth, u32 sges)
{
	struct ibv_srq_init_attr init = { .attr = { depth, sges, 0 } };

	return ibv_create_srq(default_pd(), &init) ? 0 : errno;
}

TEST(rule18_lowered_queue_limits_hold_and_nothing_is_rounded_past_them)
{
	const struct ibv_qp_cap most = { 20, 20, 3, 3, 10 };
	struct ibv_qp_cap cap = { 17, 17, 3, 3, 1 };

	set("max_qp_wr", 20);
	set("max_sge", 3);
	set("max_inline", 10);
	ASSERT_EQ(device_attr().max_qp_wr, 20);
	ASSERT_EQ(device_attr().max_srq_wr, 20);
	ASSERT_EQ(device_attr().max_sge, 3);
	ASSERT_EQ(device_attr().max_srq_sge, 3);

	ASSERT_EQ(try_qp(&cap), 0);
	ASSERT_MEM_EQ(&cap, &most, sizeof(cap));
	for (size_t i = 0; i < sizeof(cap) / sizeof(u32); i++) {
		test_case("one more of field %zu", i);
		cap = most;
		((u32 *)&cap)[i]++;
		ASSERT_EQ(try_qp(&cap), EINVAL);
	}
	ASSERT_EQ(try_srq(20, 3), 0);
	ASSERT_EQ(try_srq(21, 3), EINVAL);
	ASSERT_EQ(try_srq(20, 4), EINVAL);
}

TEST(rule18_a_queue_is_full_at_its_lowered_depth)
{
	struct endpoint *ep;

	set("max_qp_wr", 20);
	ep = new_pair(.send_depth = 20, .recv_depth = 20);
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(try_post_nop(ep, i, 0), 0);
	ASSERT_EQ(try_post_nop(ep, 20, 0), ENOMEM);
}

TEST(rule18_a_lowered_cq_limit_holds_for_resizing_too)
{
	struct ibv_cq *cq;

	set("max_cqe", 100);
	ASSERT_EQ(device_attr().max_cqe, 100);
	cq = new_cq(70);
	ASSERT_EQ(cq->cqe, 100);
	ASSERT_EQ(ibv_resize_cq(cq, 101), EINVAL);
	ASSERT(!ibv_create_cq(context(), 101, NULL, NULL, 0));
	ASSERT_EQ(errno, EINVAL);
}

TEST(rule18_a_qp_limit_below_what_exists_refuses_new_ones_and_spares_the_old)
{
	struct ibv_qp_cap cap = { 1, 1, 1, 1, 0 };
	struct endpoint *ep = new_pair();

	set("max_qp", 1);
	ASSERT_EQ(device_attr().max_qp, 1);
	ASSERT_EQ(try_qp(&cap), ENOMEM);
	expect_working(ep);

	set("max_qp", 3);
	ASSERT_EQ(try_qp(&cap), 0);
	ASSERT_EQ(try_qp(&cap), ENOMEM);
}

TEST(rule18_a_lowered_read_depth_holds)
{
	struct endpoint *ep = new_endpoint();

	ASSERT_EQ(try_set("max_rd_atom", "0"), EINVAL);
	ASSERT_EQ(try_set("max_rd_atom", "129"), EINVAL);
	set("max_rd_atom", 2);
	ASSERT_EQ(device_attr().max_qp_rd_atom, 2);
	ASSERT_EQ(device_attr().max_qp_init_rd_atom, 2);

	move_to(ep, IBV_QPS_INIT);
	ep->attr.max_dest_rd_atomic = 3;
	ASSERT_EQ(try_move(ep, IBV_QPS_RTR), EINVAL);
	ep->attr.max_dest_rd_atomic = 2;
	move_to(ep, IBV_QPS_RTR);
	ep->attr.max_rd_atomic = 3;
	ASSERT_EQ(try_move(ep, IBV_QPS_RTS), EINVAL);
	ep->attr.max_rd_atomic = 2;
	move_to(ep, IBV_QPS_RTS);
}

TEST(rule18_a_lowered_mtu_holds_for_paths)
{
	struct endpoint *a = new_endpoint(), *b = new_endpoint();

	ASSERT_EQ(try_set("max_mtu", "300"), EINVAL);
	ASSERT_EQ(port_attr().max_mtu, IBV_MTU_4096);
	set("max_mtu", 1024);
	ASSERT_EQ(port_attr().max_mtu, IBV_MTU_1024);
	ASSERT_EQ(port_attr().active_mtu, IBV_MTU_1024);

	move_to(a, IBV_QPS_INIT);
	a->attr.path_mtu = IBV_MTU_2048;
	ASSERT_EQ(try_move(a, IBV_QPS_RTR), EINVAL);
	a->attr.path_mtu = IBV_MTU_1024;
	connect_pair(a, b);
	fill(a->buf, a->size, 1);
	post(a, IBV_WR_RDMA_WRITE, 1, a->size);
	expect_ok(a->send_cq, 1);
	ASSERT_MEM_EQ(b->buf, a->buf, a->size);

	set("max_mtu", 4096);
	ASSERT_EQ(port_attr().active_mtu, IBV_MTU_4096);
	a->attr.path_mtu = IBV_MTU_4096;
	restart_in(a, IBV_QPS_RTR);
}

TEST_UD(rule18_a_lowered_mtu_holds_for_datagrams)
{
	struct endpoint *ep = new_pair();

	set("max_mtu", 1024);
	/* The limit holds whatever becomes of the netdev. */
	write_number("/sys/class/net/vhcanet0/mtu", 9000);
	ASSERT_EQ(port_mtu(), 1024);
	post_recv(ep->peer, 1, 2048);
	post(ep, IBV_WR_SEND, 2, 1024);
	post(ep, IBV_WR_SEND, 3, 1025);
	ASSERT_EQ(expect_ok(ep->peer->recv_cq, 1).byte_len, GRH_SIZE + 1024);
	expect_ok(ep->send_cq, 2);
	expect_wc(ep->send_cq, 3, IBV_WC_LOC_LEN_ERR);
}
