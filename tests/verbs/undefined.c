// SPDX-License-Identifier: GPL-2.0
/* What verbs leaves undefined is not made helpful: rule 22. */
#include "observe.h"

enum { RECEIVE = 1, WRITE };

static void flush_a_receive_and_a_write(struct endpoint *ep)
{
	post_recv(ep, RECEIVE, 8);
	move_to(ep, IBV_QPS_ERR);
	post(ep, IBV_WR_RDMA_WRITE, WRITE, 8);
}

TEST_NEEDS_LIBRARY(rule22_a_poll_writes_only_four_fields_of_an_error);
TEST(rule22_a_poll_writes_only_four_fields_of_an_error)
{
	struct endpoint *a = new_pair();

	flush_a_receive_and_a_write(a);
	for (int id = RECEIVE; id <= WRITE; id++) {
		struct ibv_wc wc, expected;

		fill(&wc, sizeof(wc), id);
		memcpy(&expected, &wc, sizeof(wc));
		expected.wr_id = id;
		expected.status = IBV_WC_WR_FLUSH_ERR;
		expected.vendor_err = 0;
		expected.qp_num = a->qp->qp_num;
		WAIT_UNTIL(ibv_poll_cq(id == RECEIVE ? a->recv_cq : a->send_cq, 1, &wc));
		ASSERT_MEM_EQ(&wc, &expected, sizeof(wc));
	}
}

TEST_NEEDS_STOCK(rule22_the_stock_provider_gets_zeros_in_an_error);
TEST(rule22_the_stock_provider_gets_zeros_in_an_error)
{
	struct endpoint *a = new_pair();

	flush_a_receive_and_a_write(a);
	ASSERT_EQ(expect_flushed(a->recv_cq, RECEIVE).opcode, 0);
	ASSERT_EQ(expect_flushed(a->send_cq, WRITE).opcode, 0);
}

TEST(rule22_under_a_check_an_error_seems_to_be_of_the_other_queue)
{
	struct endpoint *a = new_pair();
	struct ibv_wc wc;

	start_check(1);
	flush_a_receive_and_a_write(a);
	wc = expect_flushed(a->recv_cq, RECEIVE);
	ASSERT_EQ(wc.opcode, IBV_WC_SEND);
	ASSERT_EQ(wc.qp_num, a->qp->qp_num);
	ASSERT_GT(wc.byte_len, a->size);
	ASSERT_EQ(expect_flushed(a->send_cq, WRITE).opcode, IBV_WC_RECV);
}

TEST_UD(rule22_under_a_check_an_ipv4_header_seems_to_be_ipv6)
{
	struct endpoint *a = new_endpoint(), *b = new_endpoint();
	struct ibv_ah_attr reply;
	struct ibv_wc wc;

	a->attr.ah_attr.grh.sgid_index = ipv4_gid_index();
	b->attr.ah_attr.grh.sgid_index = ipv4_gid_index();
	connect_pair(a, b);
	start_check(1);
	post_recv(b, 1, 8);
	post(a, IBV_WR_SEND, 2, 8);
	wc = expect_ok(b->recv_cq, 1);
	ASSERT_EQ(be32toh(header_of(b)->version_tclass_flow) >> 28, 6);

	/* ibv_init_ah_from_wc() still finds the IPv4 header. */
	ASSERT_EQ(ibv_init_ah_from_wc(context(), PORT, &wc, header_of(b), &reply), 0);
	ASSERT_MEM_EQ(&reply.grh.dgid, &b->attr.ah_attr.grh.dgid, sizeof(reply.grh.dgid));
}
