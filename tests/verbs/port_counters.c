// SPDX-License-Identifier: GPL-2.0
/* The port's standard counters. */

#include "observe.h"

/* The BTH and the ICRC */
#define HEADER_WORDS 4

struct traffic {
	u64 packets, words;
};

static struct traffic traffic(const char *direction)
{
	return (struct traffic) {
		port_counter("port", direction, "packets"), port_counter("port", direction, "data")
	};
}

static void expect_counted(struct endpoint *a, const struct operation *op, u32 length)
{
	struct traffic sent = traffic("xmit"), received = traffic("rcv");
	u32 mtu = tested_type() == IBV_QPT_UD ? port_mtu() : 128u << a->attr.path_mtu;
	/* RC adds an ACK, or a read's request. */
	u64 packets = (length - 1) / mtu + 1 + (tested_type() == IBV_QPT_RC);

	test_case("%s of %u bytes", op->name, length);
	if (op->takes_receive)
		post_recv(a->peer, 2, length);
	post(a, op->opcode, 1, length);
	expect_ok(a->send_cq, 1);
	WAIT_UNTIL(traffic("rcv").packets - received.packets >= packets &&
		   traffic("xmit").packets - sent.packets >= packets);
	ASSERT_EQ(traffic("xmit").packets - sent.packets, packets);
	ASSERT_EQ(traffic("rcv").packets - received.packets, packets);
	ASSERT_EQ(traffic("xmit").words - sent.words, (length + 3) / 4 + packets * HEADER_WORDS);
	ASSERT_EQ(traffic("rcv").words - received.words, (length + 3) / 4 + packets * HEADER_WORDS);
}

TEST_EACH_TYPE(port_counts_the_same_traffic_locally_and_on_the_wire)
{
	for (int on_wire = 0; on_wire < 2; on_wire++) {
		struct endpoint *a = new_pair();

		set("force_wire", on_wire);
		for_each_operation(op)
			if (!op->atomic)
				expect_counted(a, op, at_most(10001));
	}
}
