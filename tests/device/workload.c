// SPDX-License-Identifier: GPL-2.0
/* A correct program notices neither a check nor a bad network, except by the clock. */

#include "rig/checking.h"
#include "rig/network.h"
#include "rig/traffic.h"

#define ROUNDS 20
#define BATCHES 6
#define FIVE_PERCENT (VHCA_CERTAIN / 20)

enum condition {
	CHECK = 1 << 0,
	FAULTS = 1 << 1,
	DELAYS = 1 << 2,
	WIRE = 1 << 3,
	BAD_NETWORK = 1 << 4,
	CONGESTION = 1 << 5,
};

/* Returns how many slots it used. */
static u32 set_faults(struct adapter *adapter, u32 conditions)
{
	u32 seed = random_u64();

	SET_FAULT(adapter, 0, DROP, .chance = FIVE_PERCENT, .seed = seed);
	SET_FAULT(adapter, 1, DUPLICATE, .chance = FIVE_PERCENT, .seed = seed);
	SET_FAULT(adapter, 2, REORDER, .chance = FIVE_PERCENT, .seed = seed);
	if (!(conditions & DELAYS))
		return 3;
	/* From less than an RNR wait to more than a timeout. */
	SET_FAULT(adapter, 3, DELAY, .value = 50 << random_below(13), .chance = FIVE_PERCENT,
		  .seed = seed);
	return 4;
}

static void expect_no_findings(struct pair *pair)
{
	EXPECT_FINDINGS(pair->a.adapter, 0);
	EXPECT_FINDINGS(pair->b.adapter, 0);
}

TEST_VARIANTS(workload_has_every_byte_once_and_in_order, TEST_DEFAULT_SECONDS,
	      { "_under_a_check", CHECK },
	      { "_under_faults", FAULTS },
	      { "_under_faults_and_delays", FAULTS | DELAYS },
	      { "_under_faults_delays_and_a_check", FAULTS | DELAYS | CHECK },
	      { "_on_the_wire", WIRE },
	      { "_on_a_congested_wire", WIRE | CONGESTION },
	      { "_on_a_bad_wire", WIRE | BAD_NETWORK },
	      { "_on_a_bad_and_congested_wire", WIRE | BAD_NETWORK | CONGESTION },
	      { "_on_the_wire_under_faults_delays_and_a_check", WIRE | FAULTS | DELAYS | CHECK })
{
	u32 conditions = test_variant();

	for (u32 round = 0; round < ROUNDS; round++) {
		struct pair *pair;
		u32 faults = 0;

		random_round(round);
		pair = conditions & WIRE ? traffic_start_on_wire() : traffic_start();
		if (conditions & BAD_NETWORK)
			network = (struct network) { .loses = 3, .repeats = 3, .holds_back = 3 };
		if (conditions & CONGESTION) {
			pair->a.adapter->host.congested_at = 8;
			pair->b.adapter->host.congested_at = 8;
		}
		if (conditions & CHECK)
			check_start(pair->a.adapter, random_u64());
		if ((conditions & CHECK) && pair->b.adapter != pair->a.adapter)
			check_start(pair->b.adapter, random_u64());
		if (conditions & FAULTS)
			faults = set_faults(pair->a.adapter, conditions);

		for (u32 batch = 0; batch < BATCHES; batch++)
			traffic_run(NULL);

		for (u32 slot = 0; slot < faults; slot++)
			ASSERT_GT(fault_query(pair->a.adapter, slot).fired, 0);
		if (conditions & CHECK)
			expect_no_findings(pair);
		ASSERT_EQ(counter(pair->a.adapter, VHCA_COUNT_PACKETS_SENT) > 0,
			  !!(conditions & WIRE));
		ASSERT_EQ(counter(pair->a.adapter, VHCA_COUNT_PAUSES) > 0,
			  !!(conditions & CONGESTION));
		ASSERT_EQ(network.faults > 0, !!(conditions & BAD_NETWORK));
		if (!(conditions & (FAULTS | CHECK | BAD_NETWORK)))
			ASSERT_EQ(counter(pair->a.adapter, VHCA_COUNT_RETRIES), 0);
		traffic_end();
	}
}

static u32 toggles;

static void toggle_check(struct pair *pair)
{
	if (!one_in(4))
		return;
	if (toggles++ % 2) {
		check_stop(pair->a.adapter);
		EXPECT_FINDINGS(pair->a.adapter, 0);
	} else {
		check_start(pair->a.adapter, random_u64());
	}
}

TEST_VARIANTS(workload_loses_nothing_when_checks_start_and_stop, TEST_DEFAULT_SECONDS,
	      { "", 0 }, { "_under_faults", FAULTS | DELAYS })
{
	for (u32 round = 0; round < ROUNDS; round++) {
		struct pair *pair;

		random_round(round);
		pair = traffic_start();
		toggles = 0;
		if (test_variant())
			set_faults(pair->a.adapter, test_variant());
		for (u32 batch = 0; batch < BATCHES; batch++)
			traffic_run(toggle_check);
		ASSERT_GE(toggles, 2);
		traffic_end();
	}
}
