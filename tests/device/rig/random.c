// SPDX-License-Identifier: GPL-2.0

#include <stdlib.h>

#include "harness.h"
#include "random.h"

#define DEFAULT_SEED 1

static u64 state;

void random_round(u32 round)
{
	const char *text = getenv("VHCA_SEED");
	u64 seed = DEFAULT_SEED;
	char *end;

	if (text && *text) {
		seed = strtoull(text, &end, 0);
		if (*end)
			FAIL("VHCA_SEED=%s is not a number", text);
	}
	test_case("VHCA_SEED=%llu, round %u", seed, round);
	state = seed;
	state = random_u64() + round;
}

/* SplitMix64. */
u64 random_u64(void)
{
	u64 x = state += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

u32 random_below(u32 limit)
{
	return random_u64() % limit;
}

u32 random_between(u32 low, u32 high)
{
	return low + random_u64() % (high - low + 1ULL);
}

bool one_in(u32 n)
{
	return !random_below(n);
}

u64 random_edge(void)
{
	u64 power = BIT_ULL(random_below(one_in(4) ? 64 : 33));

	switch (random_below(5)) {
	case 0:
		return random_u64();
	case 1:
		return power + random_below(3) - 1;
	case 2:
		return -(u64)random_below(64);
	default:
		return random_below(34);
	}
}

void random_fill(void *to, size_t size)
{
	u64 word;

	for (; size >= sizeof(word); to += sizeof(word), size -= sizeof(word)) {
		word = random_u64();
		memcpy(to, &word, sizeof(word));
	}
	word = random_u64();
	memcpy(to, &word, size);
}
