// SPDX-License-Identifier: GPL-2.0
/* With force_wire, all traffic is RoCEv2 packets through the network stack. */
#include "observe.h"

static void cross(struct endpoint *a, const struct operation *op, u32 length)
{
	struct endpoint *b = a->peer;
	u8 *source = op->fetches ? b->buf : a->buf, *target = op->fetches ? a->buf : b->buf;
	u64 sent = counter("packets_sent"), original;

	test_case("%s of %u bytes, GID %u", op->name, length, a->attr.ah_attr.grh.sgid_index);
	fill(source, length, length);
	memset(target, 0, length + 4);
	memcpy(&original, source, sizeof(original));
	if (op->takes_receive)
		post_recv(b, 2, length);
	post(a, op->opcode, 1, length);
	expect_ok(a->send_cq, 1);
	if (op->takes_receive)
		ASSERT_EQ(expect_ok(b->recv_cq, 2).byte_len, length + header_size(b));

	/* Only the data shows that a plain UC write has arrived. */
	WAIT_UNTIL(!memcmp(target, op->atomic ? (u8 *)&original : source, length));
	ASSERT(is_zero(target + length, 4));
	ASSERT_GE(counter("packets_sent") - sent, (length - 1) / (128 << a->attr.path_mtu) + 1);
}

TEST_EACH_TYPE(the_wire_carries_every_operation)
{
	const int gids[] = { 0, ipv4_gid_index() };
	struct endpoint *a = new_pair(.size = 16 * KIB);
	u64 bad = counter("bad_icrc") + counter("bad_length");
	u32 mtu = 128 << a->attr.path_mtu;

	set("force_wire", 1);
	for (size_t i = 0; i < ARRAY_SIZE(gids); i++) {
		a->attr.ah_attr.grh.sgid_index = gids[i];
		a->peer->attr.ah_attr.grh.sgid_index = gids[i];
		connect_pair(a, a->peer);
		for_each_operation(op) {
			cross(a, op, op->atomic ? 8 : 1);
			if (!op->atomic)
				cross(a, op, tested_type() == IBV_QPT_UD ? mtu : 2 * mtu + 2);
		}
	}
	ASSERT_EQ(counter("bad_icrc") + counter("bad_length"), bad);
}

TEST(a_long_read_on_the_wire_counts_no_duplicate)
{
	struct endpoint *a = new_pair(.size = 256 * KIB);
	u64 before = counter("duplicate_requests");

	for (int forced = 0; forced <= 1; forced++) {
		set("force_wire", forced);
		post(a, IBV_WR_RDMA_READ, 1, a->size);
		expect_ok(a->send_cq, 1);
		ASSERT_EQ(counter("duplicate_requests"), before);
	}
}

#define MESSAGES 16
/* A doorbell leaves the rest of each message to a worker, on any CPU. */
#define MESSAGE_BYTES (2 * DOORBELL_BUDGET)

static void *post_half(void *ep)
{
	for (int i = 0; i < MESSAGES / 2; i++)
		post(ep, IBV_WR_SEND, 1, MESSAGE_BYTES);
	return NULL;
}

/* The loopback, like a veth, queues packets on the CPU that sent them. */
TEST_UC(uc_on_the_wire_loses_no_message_that_two_cpus_post)
{
	struct endpoint *a = new_pair(.size = MESSAGE_BYTES, .send_depth = MESSAGES,
				      .recv_depth = MESSAGES);
	pthread_t other;

	a->attr.path_mtu = IBV_MTU_4096;
	a->peer->attr.path_mtu = IBV_MTU_4096;
	connect_pair(a, a->peer);
	set("force_wire", 1);
	watch_drops();
	for (int i = 0; i < MESSAGES; i++)
		post_recv(a->peer, i, MESSAGE_BYTES);
	other = start_thread(post_half, a);
	post_half(a);
	join_thread(other);

	for (int i = 0; i < MESSAGES; i++)
		expect_ok(a->send_cq, 1);
	expect_no_drops();
	for (int i = 0; i < MESSAGES; i++)
		ASSERT_EQ(expect_ok(a->peer->recv_cq, i).byte_len, MESSAGE_BYTES);
}
