// SPDX-License-Identifier: GPL-2.0
/* Datagrams for multicast groups, to the wire and from it. */

#include "rig/peer.h"

/* A member with two receives, so that a second copy would show. */
static struct end join(struct end end)
{
	end.cq = cq_create(end.adapter, 4);
	end.qp = qp_create_as(end.cq, 2, (struct qp_kind) { VHCA_QP_UD }, NULL);
	end.mr = mr_create(end.adapter, 64, VHCA_ACCESS_ALL);
	peer_connect(end.qp, default_path());
	MUST(end.adapter, ATTACH_MCAST, end.qp->number, .gid = peer_mgid(end.adapter));
	for (u32 i = 0; i < 2; i++)
		qp_post_recv(end.qp, i, mr_sge(end.mr, 0, 64));
	return end;
}

static void expect_one_copy(struct end *member)
{
	ASSERT_EQ(EXPECT_CQE(member->cq, 0, SUCCESS).length, 45);
	ASSERT_MEM_EQ(end_snapshot(member) + 40, "hello", 5);
	ASSERT_EQ(cq_unpolled(member->cq), 0);
}

static void send_to_group(struct end *end, u8 opcode, u32 qpn)
{
	struct vhca_gid group = peer_mgid(end->adapter);
	struct raw raw;

	raw_build(&raw, peer_gid(end->adapter), group.raw, &(struct fields) {
		.opcode = opcode, .qpn = qpn, .qkey = PEER_QKEY, .payload = "hello", .length = 5,
	});
	peer_send(raw);
}

TEST_ON_IP(wire_multicast_reaches_each_member_of_each_adapter_once)
{
	struct end one = peer_set_up(VHCA_QP_UD, default_path());
	struct end other = peer_set_up(VHCA_QP_UD, default_path());
	struct end members[] = { join(one), join(one), join(other) };

	qp_post_recv(one.qp, 1, mr_sge(one.mr, 0, 64));
	send_to_group(&one, OP_UD | OP_SEND_ONLY, VHCA_MULTICAST_QPN);
	for (u32 i = 0; i < ARRAY_SIZE(members); i++)
		expect_one_copy(&members[i]);
	ASSERT_EQ(cq_unpolled(one.cq), 0);
	ASSERT_EQ(counter(one.adapter, VHCA_COUNT_BAD_QP), 0);
}

TEST_ON_IP(wire_multicast_leaves_once_and_its_echo_is_ignored)
{
	struct end end = peer_set_up(VHCA_QP_UD, default_path()), member = join(end);
	struct send_wqe wqe = end_wqe(&end, 1, VHCA_WQE_SEND, 5);
	struct vhca_gid group = peer_mgid(end.adapter);
	struct raw sent, due;

	mr_write(end.mr, 0, "hello", 5);
	memcpy(end.adapter->avs[0].dgid, group.raw, sizeof(group.raw));
	wqe.head.control.destination.qpn = VHCA_MULTICAST_QPN;
	wqe.head.control.destination.qkey = VHCA_OWN_QKEY;
	wqe.head.control.datagram.ah_number = 0;
	qp_post(end.qp, wqe);
	EXPECT_CQE(end.cq, 1, SUCCESS);

	ASSERT_EQ(peer_waiting(), 1);
	sent = peer_take();
	raw_build(&due, end.adapter->gid.raw, group.raw, &(struct fields) {
		.opcode = OP_UD | OP_SEND_ONLY, .qpn = VHCA_MULTICAST_QPN, .qkey = PEER_QKEY,
		.source_qpn = end.qp->number, .payload = "hello", .length = 5,
	});
	memcpy(due.bytes + due.ip_size, sent.bytes + sent.ip_size, 2);
	raw_set_icrc(&due);
	ASSERT_MEM_EQ(raw_bth(&sent), raw_bth(&due), due.size - due.ip_size - RAW_UDP);

	peer_send(sent);
	expect_one_copy(&member);
}

TEST_ON_IP(wire_multicast_needs_a_member_a_datagram_and_the_groups_qp_number)
{
	struct end end = peer_set_up(VHCA_QP_UD, default_path()), member = join(end);

	send_to_group(&end, OP_UD | OP_SEND_ONLY, member.qp->number);
	send_to_group(&end, OP_SEND_ONLY, VHCA_MULTICAST_QPN);
	PEER_SEND(end.qp, OP_UD | OP_SEND_ONLY, .qpn = VHCA_MULTICAST_QPN, .qkey = PEER_QKEY);
	MUST(end.adapter, DETACH_MCAST, member.qp->number, .gid = peer_mgid(end.adapter));
	send_to_group(&end, OP_UD | OP_SEND_ONLY, VHCA_MULTICAST_QPN);
	ASSERT_EQ(cq_unpolled(member.cq), 0);
	ASSERT_EQ(counter(end.adapter, VHCA_COUNT_BAD_QP), 4);
}

TEST_ON_IP(wire_multicast_stays_on_its_link)
{
	struct end end = peer_set_up(VHCA_QP_UD, default_path()), member = join(end);
	struct vhca_gid elsewhere = end.adapter->gid;

	elsewhere.interface++;
	MUST(end.adapter, ADD_GID, 0, .gid = elsewhere);
	send_to_group(&end, OP_UD | OP_SEND_ONLY, VHCA_MULTICAST_QPN);
	MUST(end.adapter, ADD_GID, 0, .gid = end.adapter->gid);
	vdev_set_wired(end.adapter->vdev, false);
	send_to_group(&end, OP_UD | OP_SEND_ONLY, VHCA_MULTICAST_QPN);
	ASSERT_EQ(cq_unpolled(member.cq), 0);

	vdev_set_wired(end.adapter->vdev, true);
	send_to_group(&end, OP_UD | OP_SEND_ONLY, VHCA_MULTICAST_QPN);
	expect_one_copy(&member);
}
