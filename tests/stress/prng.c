// SPDX-License-Identifier: GPL-2.0
#include "generator.h"

static __thread u64 state;

void prng_seed(u64 seed)
{
	state = seed * 0x9e3779b97f4a7c15;
}

u32 below(u32 limit)
{
	state = state * 6364136223846793005 + 1442695040888963407;
	return (state >> 32) * limit >> 32;
}

bool one_in(u32 n)
{
	return !is_setting_up && !below(n);
}

struct object *any(enum kind kind)
{
	/* Objects of different PDs do little together. */
	return &objects[kind][is_setting_up || (kind == PD && !one_in(16)) ? 0 : below(SLOTS)];
}

/* No value may look like the kernel's bytes: see expect_no_kernel_bytes(). */
static u32 awkward_word(void)
{
	switch (below(6)) {
	case 0:
		return (1u << below(32)) + below(3) - 1;
	case 1:
		return -below(16);
	case 2:
		/* Any process's key, if its last byte is guessed. */
		return below(64 << 8);
	case 3:
		return any(below(KINDS))->number;
	default:
		return below(40);
	}
}

void corrupt(void *thing, size_t size)
{
	u32 word = awkward_word();

	if (below(4))
		memcpy((u8 *)thing + below(size / sizeof(word)) * sizeof(word), &word,
		       sizeof(word));
	else
		((u8 *)thing)[below(size)] = below(2) ? below(40) : 0xff;
}
