// SPDX-License-Identifier: GPL-2.0
/* Multicast groups: who gets a copy, and how members come and go. */
#include <sys/wait.h>

#include "advertised.h"
#include "observe.h"

#define MULTICAST_QP 0xffffff
#define LENGTH 100

static union ibv_gid ipv6_mgid(int number)
{
	return (union ibv_gid){ .raw = { 0xff, 0x0e, [14] = number >> 8, number } };
}

static union ibv_gid ipv4_mgid(int number)
{
	return (union ibv_gid){ .raw = { [10] = 0xff, 0xff, 239, 0, number >> 8, number } };
}

static int try_attach(struct endpoint *ep, union ibv_gid mgid)
{
	return ibv_attach_mcast(ep->qp, &mgid, 0);
}

static int try_detach(struct endpoint *ep, union ibv_gid mgid)
{
	return ibv_detach_mcast(ep->qp, &mgid, 0);
}

#define attach(ep, mgid) ASSERT_EQ(try_attach(ep, mgid), 0)
#define detach(ep, mgid) ASSERT_EQ(try_detach(ep, mgid), 0)

/* A QP with a receive to spare, so that a copy too many would show. */
static struct endpoint *new_listener(void)
{
	struct endpoint *ep = new_loop();

	post_recv(ep, 1, LENGTH);
	post_recv(ep, 1, LENGTH);
	return ep;
}

/* The data is sent from an offset, clear of where the sender's own copy lands. */
static void send_to_qp(struct endpoint *ep, union ibv_gid mgid, u32 qp_num)
{
	static u32 seed;
	struct ibv_send_wr *wr;

	ep->attr.ah_attr.grh.dgid = mgid;
	ep->attr.ah_attr.grh.sgid_index = mgid.raw[0] ? 0 : ipv4_gid_index();
	ep->attr.dest_qp_num = qp_num;
	wr = new_wr(ep, IBV_WR_SEND, 2, LENGTH);
	wr->sg_list->addr += KIB;
	fill(ep->buf + KIB, LENGTH, ++seed);
	post_wr(ep, wr);
	expect_ok(ep->send_cq, 2);
}

static void send_to(struct endpoint *ep, union ibv_gid mgid)
{
	send_to_qp(ep, mgid, MULTICAST_QP);
}

static void expect_one_copy(struct endpoint *ep, struct endpoint *sender)
{
	struct ibv_wc wc = expect_ok(ep->recv_cq, 1);

	ASSERT_EQ(wc.byte_len, GRH_SIZE + LENGTH);
	ASSERT_EQ(wc.qp_num, ep->qp->qp_num);
	ASSERT_EQ(wc.src_qp, sender->qp->qp_num);
	ASSERT_MEM_EQ(ep->buf, sender->buf + KIB, LENGTH);
	expect_empty(ep->recv_cq);
	post_recv(ep, 1, LENGTH);
}

static void expect_no_members(struct endpoint *sender, union ibv_gid mgid)
{
	watch_drops();
	send_to(sender, mgid);
	expect_drops("dropped_no_peer", 1);
}

TEST_UD(multicast_counts_once_on_the_port)
{
	static const char *const directions[] = { "xmit", "rcv" };
	struct endpoint *sender = new_listener(), *member = new_listener();

	attach(sender, ipv6_mgid(1));
	attach(member, ipv6_mgid(1));
	for (int i = 0; i < 2; i++) {
		u64 multicasts = port_counter("multicast", directions[i], "packets");
		u64 unicasts = port_counter("unicast", directions[i], "packets");

		send_to(sender, ipv6_mgid(1));
		expect_one_copy(member, sender);
		ASSERT_EQ(port_counter("multicast", directions[i], "packets"), multicasts + 1);
		ASSERT_EQ(port_counter("unicast", directions[i], "packets"), unicasts);
	}
}

TEST_UD(multicast_reaches_each_member_once_and_nobody_else)
{
	struct endpoint *sender = new_listener(), *member = new_listener();
	struct endpoint *outsider = new_listener();

	sender->attr.ah_attr.grh.hop_limit = 200;
	attach(outsider, ipv4_mgid(2));
	attach(outsider, ipv6_mgid(2));
	for (int ipv4 = 0; ipv4 <= 1; ipv4++) {
		union ibv_gid mgid = ipv4 ? ipv4_mgid(1) : ipv6_mgid(1);
		union ibv_gid source = gid_at(ipv4 ? ipv4_gid_index() : 0);
		size_t size = ipv4 ? 4 : 16;

		test_case("IPv%d", ipv4 ? 4 : 6);
		attach(member, mgid);
		send_to(sender, mgid);
		expect_one_copy(member, sender);
		expect_empty(sender->recv_cq);

		/* Either kind of header ends with the source and the destination. */
		ASSERT_MEM_EQ(member->buf - 2 * size, source.raw + 16 - size, size);
		ASSERT_MEM_EQ(member->buf - size, mgid.raw + 16 - size, size);

		/* The hop limit of the address handle, in IPv4's place or IPv6's. */
		ASSERT_EQ(((u8 *)header_of(member))[ipv4 ? 28 : 7], 200);

		attach(sender, mgid);
		send_to(sender, mgid);
		expect_one_copy(member, sender);
		expect_one_copy(sender, sender);
		expect_empty(outsider->recv_cq);
	}
}

TEST_UD(multicast_membership_is_not_counted_and_ends_group_by_group)
{
	struct endpoint *sender = new_loop(), *member = new_listener(), *other = new_listener();

	attach(member, ipv6_mgid(1));
	attach(member, ipv6_mgid(1));
	attach(member, ipv6_mgid(2));
	attach(other, ipv6_mgid(1));
	send_to(sender, ipv6_mgid(1));
	expect_one_copy(member, sender);
	expect_one_copy(other, sender);

	detach(member, ipv6_mgid(1));
	ASSERT_EQ(try_detach(member, ipv6_mgid(1)), EINVAL);
	send_to(sender, ipv6_mgid(1));
	expect_one_copy(other, sender);
	expect_empty(member->recv_cq);
	send_to(sender, ipv6_mgid(2));
	expect_one_copy(member, sender);

	detach(other, ipv6_mgid(1));
	expect_no_members(sender, ipv6_mgid(1));
}

TEST_UD(multicast_member_cannot_join_again_under_another_lid)
{
	struct endpoint *member = new_listener();
	union ibv_gid mgid = ipv6_mgid(1);

	attach(member, mgid);
	ASSERT_EQ(ibv_attach_mcast(member->qp, &mgid, 1), EBUSY);
	detach(member, mgid);
	ASSERT_EQ(ibv_destroy_qp(member->qp), 0);
}

TEST_UD(multicast_needs_a_ud_qp_an_mgid_and_the_multicast_qp_number)
{
	struct endpoint *sender = new_loop(), *member = new_listener();
	union ibv_gid unicast = gid_at(0);

	ASSERT_EQ(try_attach(new_loop(.type = IBV_QPT_RC), ipv6_mgid(1)), EINVAL);
	ASSERT_EQ(try_attach(new_loop(.type = IBV_QPT_UC), ipv6_mgid(1)), EINVAL);
	ASSERT_EQ(try_attach(member, unicast), EINVAL);
	attach(member, ipv6_mgid(1));

	watch_drops();
	send_to_qp(sender, ipv6_mgid(1), member->qp->qp_num);
	send_to_qp(sender, unicast, MULTICAST_QP);
	expect_drops("dropped_no_peer", 2);
	expect_empty(member->recv_cq);
}

TEST_UD(multicast_goes_on_past_a_member_that_cannot_take_it)
{
	struct endpoint *sender = new_loop(), *unready = new_loop(), *member = new_listener();

	attach(unready, ipv6_mgid(1));
	attach(member, ipv6_mgid(1));
	watch_drops();
	send_to(sender, ipv6_mgid(1));
	expect_one_copy(member, sender);
	expect_drops("dropped_no_receive", 1);

	unready->attr.qkey ^= 1;
	restart_in(unready, IBV_QPS_RTS);
	post_recv(unready, 3, LENGTH);
	send_to(sender, ipv6_mgid(1));
	expect_one_copy(member, sender);
	expect_drops("dropped_bad_qkey", 1);

	unready->attr.qkey ^= 1;
	restart_in(unready, IBV_QPS_RTS);
	post_recv(unready, 3, LENGTH - 1);
	send_to(sender, ipv6_mgid(1));
	expect_one_copy(member, sender);
	expect_wc(unready->recv_cq, 3, IBV_WC_LOC_LEN_ERR);

	send_to(sender, ipv6_mgid(1));
	expect_one_copy(member, sender);
	expect_drops("dropped_invalid", 1);
}

TEST_UD(multicast_member_cannot_be_destroyed)
{
	struct endpoint *sender = new_loop(), *member = new_listener();

	attach(member, ipv4_mgid(1));
	ASSERT_EQ(ibv_destroy_qp(member->qp), EBUSY);
	send_to(sender, ipv4_mgid(1));
	expect_one_copy(member, sender);

	detach(member, ipv4_mgid(1));
	ASSERT_EQ(ibv_destroy_qp(member->qp), 0);
}

TEST_UD(rule18_every_multicast_group_can_be_joined_and_no_more)
{
	struct endpoint *sender, *member;
	pid_t child = fork();
	int status, log;

	/* A process that exits as a member leaves its groups, so none is missing below. */
	if (!child) {
		member = new_listener();
		attach(member, ipv4_mgid(1));
		attach(member, ipv4_mgid(2));
		_exit(EXIT_SUCCESS);
	}
	ASSERT_EQ(waitpid(child, &status, 0), child);
	ASSERT_EQ(status, 0);
	sender = new_loop();
	member = new_listener();
	expect_no_members(sender, ipv4_mgid(1));

	log = open_log();
	ASSERT_EQ(device_attr().max_mcast_grp, MAX_MCAST_GROUPS);
	for (int i = 0; i < MAX_MCAST_GROUPS; i++)
		attach(member, ipv6_mgid(i));
	ASSERT_EQ(try_attach(member, ipv4_mgid(1)), ENOMEM);
	ASSERT(!next_log_line(log, "vhca"));
	send_to(sender, ipv6_mgid(MAX_MCAST_GROUPS - 1));
	expect_one_copy(member, sender);

	detach(member, ipv6_mgid(7));
	attach(member, ipv4_mgid(1));
	send_to(sender, ipv4_mgid(1));
	expect_one_copy(member, sender);
}

TEST_UD(rule18_a_multicast_group_takes_all_its_members_and_no_more)
{
	struct endpoint *sender = new_loop(), *members[MAX_MCAST_QPS];
	struct ibv_cq *cq = new_cq(2 * MAX_MCAST_QPS);
	bool served[MAX_MCAST_QPS] = {};

	ASSERT_EQ(device_attr().max_mcast_qp_attach, MAX_MCAST_QPS);
	for (int i = 0; i < MAX_MCAST_QPS; i++) {
		members[i] = new_endpoint(.size = LENGTH, .send_depth = 1, .recv_depth = 1,
					  .send_cq = cq, .recv_cq = cq);
		restart_in(members[i], IBV_QPS_RTR);
		post_recv(members[i], i, LENGTH);
		attach(members[i], ipv6_mgid(1));
	}
	ASSERT_EQ(try_attach(sender, ipv6_mgid(1)), ENOMEM);

	send_to(sender, ipv6_mgid(1));
	for (int i = 0; i < MAX_MCAST_QPS; i++) {
		struct ibv_wc wc = await_wc(cq);

		ASSERT_EQ(wc.status, IBV_WC_SUCCESS);
		ASSERT(!served[wc.wr_id]);
		served[wc.wr_id] = true;
		ASSERT_MEM_EQ(members[wc.wr_id]->buf, sender->buf + KIB, LENGTH);
	}

	detach(members[7], ipv6_mgid(1));
	attach(sender, ipv6_mgid(1));
}
