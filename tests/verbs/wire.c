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

	/* Only this tells that a plain UC write has arrived. */
	WAIT_UNTIL(!memcmp(target, op->atomic ? (u8 *)&original : source, length));
	ASSERT(is_zero(target + length, 4));
	ASSERT_GE(counter("packets_sent") - sent, (length - 1) / (128 << a->attr.path_mtu) + 1);
}

TEST_EACH_TYPE(the_wire_carries_every_operation)
{
	const int gids[] = { 0, ipv4_gid_index() };
	struct endpoint *a = new_pair(.size = 16 * KIB);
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
	ASSERT_EQ(counter("bad_icrc") + counter("bad_length"), 0);
}
