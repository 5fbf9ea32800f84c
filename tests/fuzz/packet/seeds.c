// SPDX-License-Identifier: GPL-2.0
/* The first inputs: exchanges of packets at an MTU of 256, most of them valid. */

#include "input.h"

#define MAX_STEPS 8

#define PACKET(op, ...) { ACT_PACKET, op, __VA_ARGS__ }
#define POST(op, bytes) { ACT_POST_SEND, VHCA_WQE_##op, .length = (bytes) }
#define RECV { ACT_POST_RECV, .length = 1024 }
#define TIMER { ACT_TIMER }
#define FAULT(which, ...) { ACT_FAULT, FAULT_##which, __VA_ARGS__ }
#define STEPS(...) { { __VA_ARGS__ }, sizeof((struct step[]) { __VA_ARGS__ }) }

static const struct seed {
	enum qp_choice qp;
	u32 messages;
	struct {
		struct step steps[MAX_STEPS];
		size_t size;
	} script;
} seeds[] = {
	/* An RC message that takes a receive counts twice. */
	{ QP_RC, 2, STEPS(RECV, PACKET(OP_SEND_FIRST, .length = 256),
			  PACKET(OP_SEND_MIDDLE, .length = 256),
			  PACKET(OP_SEND_LAST_IMM, .length = 5)) },
	{ QP_RC, 2, STEPS(RECV, PACKET(OP_WRITE_FIRST, STEP_FROM_END, .length = 256,
				       .claimed = 517),
			  PACKET(OP_WRITE_MIDDLE, .length = 256),
			  PACKET(OP_WRITE_LAST_IMM, .length = 5)) },
	{ QP_RC_SRQ, 2, STEPS(PACKET(OP_SEND_FIRST, .length = 256),
			      PACKET(OP_SEND_LAST, .length = 256)) },
	{ QP_RC, 2, STEPS(PACKET(OP_SEND_ONLY), RECV, PACKET(OP_SEND_ONLY, .psn = 1),
			  PACKET(OP_SEND_ONLY), PACKET(OP_SEND_ONLY, .psn = -1)) },
	{ QP_RC, 1, STEPS(PACKET(OP_WRITE_ONLY, .length = 9, .claimed = 9)) },
	{ QP_RC, 1, STEPS(PACKET(OP_READ, .claimed = 600, .key = KEY_READ_ONLY),
			  PACKET(OP_READ, .psn = -1, .claimed = 88)) },
	{ QP_RC, 3, STEPS(FAULT(CONGESTION, .length = 1),
			  PACKET(OP_READ, STEP_IN_BURST, .claimed = 600),
			  PACKET(OP_READ, STEP_IN_BURST | STEP_FROM_END, .claimed = 600),
			  PACKET(OP_FETCH_ADD), TIMER) },
	{ QP_RC, 1, STEPS(PACKET(OP_READ, .claimed = LONG_MARK | 40)) },
	{ QP_RC, 2, STEPS(PACKET(OP_FETCH_ADD), PACKET(OP_COMPARE_SWAP),
			  PACKET(OP_FETCH_ADD, .psn = -2)) },
	{ QP_RC, 2, STEPS(PACKET(OP_ATOMIC_WRITE, .length = 8, .claimed = 8),
			  PACKET(OP_FLUSH, .claimed = 8, .syndrome = VHCA_FLUSH_TO_GLOBAL)) },
	{ QP_RC, 4, STEPS(POST(BIND, 0), PACKET(OP_READ, .claimed = 8, .key = KEY_MW),
			  RECV, PACKET(OP_SEND_ONLY_INVALIDATE, .key = KEY_MW)) },
	{ QP_RC, 0, STEPS({ ACT_DAMAGED_PACKET, OP_READ, STEP_STALE_ICRC, .damage_at = 50,
			    .damage = 1 }) },
	{ QP_RC, 0, STEPS({ ACT_DAMAGED_PACKET, OP_COMPARE_SWAP, STEP_CUT, .cut_to = 64 }) },

	{ QP_RC, 2, STEPS(POST(SEND, 600), POST(WRITE_IMM, 8),
			  PACKET(OP_ACK, .psn = 1, .syndrome = AETH_SEQUENCE),
			  PACKET(OP_ACK, .psn = 2)) },
	{ QP_RC, 1, STEPS(POST(SEND_INVALIDATE, 8), PACKET(OP_ACK, .syndrome = AETH_RNR),
			  TIMER, TIMER, PACKET(OP_ACK)) },
	{ QP_RC, 1, STEPS(POST(WRITE, LONG_MARK | 56), PACKET(OP_ACK, .psn = 63),
			  PACKET(OP_ACK, .psn = 1)) },
	{ QP_RC, 1, STEPS(POST(READ, 8), PACKET(OP_RESPONSE_ONLY, .length = 8)) },
	{ QP_RC, 1, STEPS(POST(READ, 517), PACKET(OP_RESPONSE_FIRST, .length = 256),
			  PACKET(OP_RESPONSE_MIDDLE, .length = 256),
			  PACKET(OP_RESPONSE_LAST, .length = 5)) },
	{ QP_RC, 3, STEPS(POST(FETCH_ADD, 8), POST(ATOMIC_WRITE, 8), POST(FLUSH, 8),
			  PACKET(OP_ATOMIC_ACK), PACKET(OP_RESPONSE_ONLY),
			  PACKET(OP_RESPONSE_ONLY)) },

	{ QP_UC, 2, STEPS(RECV, PACKET(OP_UC | OP_SEND_FIRST, .length = 256),
			  PACKET(OP_UC | OP_SEND_MIDDLE, .length = 256),
			  PACKET(OP_UC | OP_SEND_LAST_IMM, .length = 5), POST(SEND, 300)) },
	{ QP_UC, 1, STEPS(RECV, PACKET(OP_UC | OP_WRITE_FIRST, STEP_FROM_END, .length = 256,
				       .claimed = 517),
			  PACKET(OP_UC | OP_WRITE_MIDDLE, .length = 256),
			  PACKET(OP_UC | OP_WRITE_LAST_IMM, .length = 5)) },
	{ QP_UC_SRQ, 1, STEPS(PACKET(OP_UC | OP_SEND_FIRST, .length = 256),
			      PACKET(OP_UC | OP_SEND_ONLY_IMM, .length = 5)) },
	{ QP_UD, 3, STEPS(RECV, RECV, PACKET(OP_UD | OP_SEND_ONLY_IMM, .length = 9),
			  PACKET(OP_UD | OP_SEND_ONLY, STEP_MULTICAST), POST(SEND, 9)) },
	{ QP_GSI, 1, STEPS(RECV, PACKET(OP_UD | OP_SEND_ONLY, .length = 256)) },
};

void seeds_create(void)
{
	for (u32 i = 0; i < 2 * ARRAY_SIZE(seeds); i++) {
		const struct seed *seed = &seeds[i / 2];
		struct {
			struct setup setup;
			struct step steps[MAX_STEPS];
		} input = { { seed->qp, .ipv4 = i % 2, .before_wrap = i % 2 } };
		size_t size = sizeof(input.setup) + seed->script.size;

		memcpy(input.steps, seed->script.steps, seed->script.size);
		test_case("seed %u", i);
		ASSERT_EQ(target_run((const u8 *)&input, size), seed->messages);
		seed_save(&input, size);
	}
}
