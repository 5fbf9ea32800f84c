// SPDX-License-Identifier: GPL-2.0
/* A seed for each command and each request. Every opcode must succeed in one of them. */

#include "input.h"

#define LENGTH 8
#define RECEIVE { ACT_RECEIVE, .object = 1, .length = 1024 }
#define POLL { ACT_POLL }
/* As poll_cq() numbers them: nine kinds of request, a registration, and two kinds of receive. */
#define ALL_COMPLETIONS 0xb037f

struct input {
	struct setup setup;
	struct step steps[5];
};

static u32 completions;

static void add_requests(struct setup setup)
{
	for (u8 opcode = 0; opcode < VHCA_WQE_OPCODES; opcode++) {
		u8 key = opcode == VHCA_WQE_REGISTER ? KEY_FAST : KEY_MW_2;
		bool uses_key = opcode == VHCA_WQE_BIND || opcode == VHCA_WQE_REGISTER ||
				opcode == VHCA_WQE_LOCAL_INVALIDATE;
		struct input input = { setup, {
			RECEIVE,
			{ ACT_SEND, 0, opcode, 0, { 0, uses_key ? key : setup.type >= VHCA_QP_UD },
			  .length = LENGTH },
			{ ACT_SEND, 0, VHCA_WQE_LOCAL_INVALIDATE, 0, { 0, key } },
			{ ACT_TIMER },
			POLL,
		} };

		completions |= target_run((const u8 *)&input, sizeof(input));
		seed_save(&input, sizeof(input));
	}
}

/* Tries it on each object after each other command, until it succeeds. */
static void add_command(u8 opcode)
{
	for (u32 i = 0; i < VHCA_CMD_OPCODES * 32; i++) {
		u8 object = i % 8, choice = i / 8 % 2, other = i / 32;
		u8 type = i / 16 % 2 ? VHCA_QP_UD : VHCA_QP_RC;
		struct input input = { { type, VHCA_QP_USES_SRQ, .is_checked = choice }, {
			{ ACT_SEND, 0, VHCA_WQE_SEND, 0, { KEY_FOREIGN * choice },
			  .length = LENGTH },
			{ ACT_TIMER, .opcode = 3 },
			{ ACT_COMMAND, 0, other, object ^ 1, { choice }, .length = LENGTH },
			{ ACT_COMMAND, 0, other, object, { choice }, .length = LENGTH },
			{ ACT_COMMAND, 0, opcode, object, { choice }, .length = LENGTH },
		} };

		target_run((const u8 *)&input, sizeof(input));
		if (fixture.commands & BIT_ULL(opcode)) {
			seed_save(&input, sizeof(input));
			return;
		}
	}
	FAIL("command %u never succeeds", opcode);
}

void seeds_create(void)
{
	test_case("the seeds");
	add_requests((struct setup) { VHCA_QP_RC, VHCA_QP_PRIVILEGED });
	add_requests((struct setup) { VHCA_QP_UC, VHCA_QP_USES_SRQ, .is_checked = true });
	add_requests((struct setup) { VHCA_QP_UD });
	ASSERT_EQ(completions, ALL_COMPLETIONS);
	for (u8 opcode = 0; opcode < VHCA_CMD_OPCODES; opcode++)
		add_command(opcode);
}
