// SPDX-License-Identifier: GPL-2.0
/* Faults that drop, duplicate, delay and reorder packets. */

#include "rig/checking.h"
#include "rig/wire.h"

#define MTU 1024
#define TIMEOUT_NS 67108864ULL

static struct pair pair_of(enum vhca_qp_type type)
{
	return pair_create_as(default_path(), (struct qp_kind) { type });
}

/* Of the packets that reached the responder, a digit for each. */
static void expect_psns(const char *expected)
{
	char psns[WIRE_LOG + 1] = "";

	ASSERT_LE(wire.count, WIRE_LOG);
	for (u32 i = 0; i < wire.count; i++)
		psns[i] = '0' + wire.log[i].psn;
	ASSERT_STR_EQ(psns, expected);
}

TEST_LOCAL_AND_WIRE(fault_on_the_nth_packet_is_repaired)
{
	static const struct {
		u32 kind;
		const char *psns, *wire_psns;	/* where a NAK comes after the whole message */
	} rows[] = {
		{ VHCA_FAULT_DROP, "02123", "023123" },
		{ VHCA_FAULT_DUPLICATE, "01123", "01123" },
		{ VHCA_FAULT_REORDER, "02123", "021323" },
		{ VHCA_FAULT_DELAY, "021231", "0231231" },
	};

	for (u32 i = 0; i < ARRAY_SIZE(rows); i++) {
		struct pair pair = pair_of(VHCA_QP_RC);

		test_case("kind %u", rows[i].kind);
		wire_script("");
		MUST(pair.a.adapter, SET_FAULT, 0, .fault = { rows[i].kind, 500, .nth = 2 });
		pair_post(&pair, 1, VHCA_WQE_WRITE, 4 * MTU);
		EXPECT_CQE(pair.a.cq, 1, SUCCESS);
		elapse(LONG_ENOUGH);
		expect_psns(on_wire() ? rows[i].wire_psns : rows[i].psns);
		ASSERT(mrs_match(pair.a.mr, pair.b.mr, 4 * MTU));
		ASSERT_EQ(fault_query(pair.a.adapter, 0).fired, 1);
	}
}

TEST_LOCAL_AND_WIRE(fault_delay_is_exact_and_carries_the_bytes_as_they_were)
{
	struct pair pair = pair_of(VHCA_QP_UC);
	u64 sent = mr_word(pair.a.mr, 0);

	SET_FAULT(pair.a.adapter, 0, DELAY, .value = 1234);
	pair_post_recv(&pair, 1);
	pair_post(&pair, 2, VHCA_WQE_SEND, 8);
	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
	mr_write(pair.a.mr, 0, &(u64) { ~sent }, sizeof(sent));
	SET_FAULT(pair.a.adapter, 0, NONE);
	ASSERT_EQ(await_cqe(pair.b.cq), 1234 * NSEC_PER_USEC);
	ASSERT_EQ(mr_word(pair.b.mr, 0), sent);
}

TEST_LOCAL_AND_WIRE(fault_delay_beyond_the_timeout_does_not_put_off_the_retry)
{
	struct pair pair = pair_of(VHCA_QP_RC);
	u64 before = mr_word(pair.b.mr, 0);

	SET_FAULT(pair.a.adapter, 0, DELAY, .value = 200000, .nth = 1);
	pair_post(&pair, 1, VHCA_WQE_FETCH_ADD, 8);
	ASSERT_EQ(await_cqe(pair.a.cq), TIMEOUT_NS);
	elapse(LONG_ENOUGH);
	expect_psns("00");
	ASSERT_EQ(cq_drain(pair.a.cq), 1);
	ASSERT_EQ(mr_word(pair.a.mr, 0), before);
	ASSERT_EQ(mr_word(pair.b.mr, 0), before + 1);
}

TEST_LOCAL_AND_WIRE(fault_delay_burst_of_late_acks_costs_one_retry)
{
	struct pair pair = pair_of(VHCA_QP_RC);

	/* Ten packets are late. Their repeats get through, and then a read but not its response. */
	SET_FAULT(pair.a.adapter, 0, DELAY, .value = 100000);
	pair_post(&pair, 1, VHCA_WQE_WRITE, 10 * MTU);
	SET_FAULT(pair.a.adapter, 0, NONE);
	AWAIT_CQE(pair.a.cq, 1, SUCCESS);
	wire_script("a");
	pair_post(&pair, 2, VHCA_WQE_READ, 8);

	ASSERT_EQ(await_cqe(pair.a.cq), 100 * MS - TIMEOUT_NS);
	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_RETRIES), 2);
}

TEST_LOCAL_AND_WIRE(fault_delay_burst_of_late_rnr_naks_costs_one_retry)
{
	struct vhca_qp_attr path = default_path();
	struct pair pair;

	/* The send and two repeats arrive at one time, before the receive. */
	path.rnr_retry = 1;
	path.timeout = 10;
	pair = pair_create(path);
	for (u32 i = 0; i < 3; i++)
		SET_FAULT(pair.a.adapter, i, DELAY, .value = 10000 - i * 4194, .nth = i + 1);
	pair_post(&pair, 1, VHCA_WQE_SEND, 8);
	elapse(10 * MS + 100 * NSEC_PER_USEC);
	expect_psns("000");

	pair_post_recv(&pair, 2);
	AWAIT_CQE(pair.a.cq, 1, SUCCESS);
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_RNR_RETRIES), 1);
}

TEST_LOCAL_AND_WIRE(fault_delay_of_a_read_until_its_key_has_gone_harms_nobody)
{
	struct pair pair = pair_create(default_path());

	SET_FAULT(pair.a.adapter, 0, DELAY, .value = 100000, .nth = 1);
	pair_post(&pair, 1, VHCA_WQE_READ, 8);
	AWAIT_CQE(pair.a.cq, 1, SUCCESS);
	MUST(pair.b.adapter, DESTROY_MR, pair.b.mr->key);
	elapse(LONG_ENOUGH);
	ASSERT_EQ(qp_query(pair.a.qp).state, VHCA_QPS_RTS);
	ASSERT_EQ(qp_query(pair.b.qp).state, VHCA_QPS_RTS);
}

TEST_LOCAL_AND_WIRE(fault_reorder_waits_for_the_next_packet_or_a_millisecond)
{
	struct pair pair = pair_of(VHCA_QP_UC);

	SET_FAULT(pair.a.adapter, 0, REORDER, .nth = 1);
	SET_FAULT(pair.a.adapter, 1, REORDER, .nth = 3);
	for (u32 i = 0; i < 3; i++)
		pair_post(&pair, i, VHCA_WQE_WRITE, 8);
	elapse(MS - 1);
	expect_psns("10");
	elapse(1);
	expect_psns("102");
}

TEST_LOCAL_AND_WIRE(fault_delay_that_is_shorter_overtakes)
{
	struct pair pair = pair_of(VHCA_QP_UC);

	SET_FAULT(pair.a.adapter, 0, DELAY, .value = 2000, .nth = 1);
	SET_FAULT(pair.a.adapter, 1, DELAY, .value = 1000);
	pair_post(&pair, 1, VHCA_WQE_WRITE, 3 * MTU);
	elapse(2 * MS);
	expect_psns("120");
}

TEST_LOCAL_AND_WIRE(fault_delay_holds_a_bounded_number_of_packets_and_a_reset_drops_them)
{
	struct pair pair = pair_of(VHCA_QP_UC);

	SET_FAULT(pair.a.adapter, 0, DELAY, .value = 1000);
	pair_post(&pair, 1, VHCA_WQE_WRITE, 256 * MTU);
	pair_post(&pair, 2, VHCA_WQE_WRITE, 9 * MTU);
	expect_psns("0123456789");
	pair_connect(&pair, default_path());
	elapse(LONG_ENOUGH);
	ASSERT_EQ(wire.count, 10);
}

TEST_LOCAL_AND_WIRE(fault_for_one_qp_spares_the_other)
{
	struct pair pair = pair_of(VHCA_QP_RC), back = { pair.b, pair.a };

	SET_FAULT(pair.a.adapter, 0, DROP, .qpn = pair.a.qp->number);
	pair_post(&back, 1, VHCA_WQE_WRITE, 8);
	EXPECT_CQE(back.a.cq, 1, SUCCESS);
	pair_post(&pair, 2, VHCA_WQE_WRITE, 8);
	AWAIT_CQE(pair.a.cq, 2, RETRY_EXC_ERR);
	ASSERT_EQ(fault_query(pair.a.adapter, 0).seen, 8);
	ASSERT_EQ(fault_query(pair.a.adapter, 0).fired, 8);
}

/* What a write of 64 KiB costs, with no fault in the way: 1 request and 3 locks. */
static void expect_full_speed(struct pair *pair)
{
	u64 locks = host_context.locks_taken;

	wire_script("");
	pair_post(pair, 1, VHCA_WQE_WRITE, 64 * KIB);
	ASSERT_EQ(wire.count, 1);
	ASSERT_EQ(host_context.locks_taken - locks, 3);
	EXPECT_CQE(pair->a.cq, 1, SUCCESS);
}

TEST(fault_for_one_qp_does_not_slow_another)
{
	struct pair pair = pair_of(VHCA_QP_RC);

	for (u32 kind = VHCA_FAULT_DROP; kind < VHCA_FAULT_KINDS; kind++) {
		test_case("kind %u", kind);
		MUST(pair.a.adapter, SET_FAULT, 0,
		     .fault = { kind, VHCA_CQE_LOC_LEN_ERR, pair.b.qp->number, .nth = 1 });
		expect_full_speed(&pair);
	}
}

TEST(fault_that_has_fired_slows_nothing)
{
	for (u32 kind = VHCA_FAULT_DROP; kind <= VHCA_FAULT_QP_FATAL; kind++) {
		struct pair pair = pair_of(VHCA_QP_RC);

		test_case("kind %u", kind);
		MUST(pair.a.adapter, SET_FAULT, 0,
		     .fault = { kind, VHCA_CQE_LOC_LEN_ERR, .nth = 1 });
		pair_post(&pair, 1, VHCA_WQE_WRITE, 8);
		elapse(LONG_ENOUGH);
		ASSERT_EQ(cq_drain(pair.a.cq), 1);
		ASSERT_EQ(fault_query(pair.a.adapter, 0).fired, 1);
		if (kind >= VHCA_FAULT_FAIL)
			pair_connect(&pair, default_path());
		expect_full_speed(&pair);
	}
}

TEST_LOCAL_AND_WIRE(fault_in_the_first_slot_decides)
{
	struct pair pair = pair_of(VHCA_QP_UC);

	SET_FAULT(pair.a.adapter, 3, DROP, .nth = 2);
	SET_FAULT(pair.a.adapter, VHCA_MAX_FAULTS - 1, DUPLICATE);
	pair_post(&pair, 1, VHCA_WQE_WRITE, 3 * MTU);
	expect_psns("0022");
	ASSERT_EQ(fault_query(pair.a.adapter, VHCA_MAX_FAULTS - 1).seen, 3);
	ASSERT_EQ(fault_query(pair.a.adapter, VHCA_MAX_FAULTS - 1).fired, 2);
}

/* Sends 10,000 packets, and returns how many were dropped. */
static u64 count_drops(struct pair *pair, u32 chance, u32 seed)
{
	struct vhca_fault fault;

	wire_script("");
	SET_FAULT(pair->a.adapter, 0, DROP, .chance = chance, .seed = seed);
	for (u32 i = 0; i < 100; i++) {
		pair_post(pair, i, VHCA_WQE_WRITE, 100 * MTU);
		EXPECT_CQE(pair->a.cq, i, SUCCESS);
	}
	fault = fault_query(pair->a.adapter, 0);
	ASSERT_EQ(fault.seen, 10000);
	ASSERT_EQ(wire.count, fault.seen - fault.fired);
	return fault.fired;
}

TEST_LOCAL_AND_WIRE(fault_by_chance_has_its_rate_and_follows_its_seed)
{
	struct pair pair = pair_of(VHCA_QP_UC);
	u64 drops = count_drops(&pair, VHCA_CERTAIN / 20, 1);

	/* Three standard deviations. */
	ASSERT_GE(drops, 435);
	ASSERT_LE(drops, 565);
	ASSERT_EQ(count_drops(&pair, VHCA_CERTAIN / 20, 1), drops);
	ASSERT_NE(count_drops(&pair, VHCA_CERTAIN / 20, 2), drops);
	ASSERT_EQ(count_drops(&pair, VHCA_CERTAIN, 1), 10000);
}

TEST_LOCAL_AND_WIRE(fault_drop_by_chance_takes_replies_too_and_atomics_execute_once)
{
	struct pair pair = pair_of(VHCA_QP_RC);
	u64 first = mr_word(pair.b.mr, 0);

	SET_FAULT(pair.a.adapter, 0, DROP, .chance = VHCA_CERTAIN / 20);
	for (u32 i = 0; i < 1000; i++) {
		pair_post(&pair, i, VHCA_WQE_FETCH_ADD, 8);
		AWAIT_CQE(pair.a.cq, i, SUCCESS);
		ASSERT_EQ(mr_word(pair.a.mr, 0), first + i);
	}
	ASSERT_EQ(mr_word(pair.b.mr, 0), first + 1000);
	ASSERT_GT(wire.count, 1000);
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_RETRIES),
		  fault_query(pair.a.adapter, 0).fired);
}

#define MESSAGES 200
#define SLOT (4 * KIB)

/* The length of message @number, which has its own offset in the sender's MR. */
static u32 length_of(u32 number, bool is_datagram)
{
	if (is_datagram)
		return number * 37 % MTU;
	/* Often whole packets, so that the start of one and the end of another would fit. */
	return number % 3 ? 3 * MTU : number * 37 % (3 * MTU);
}

static void post_slot(struct pair *pair, u32 slot)
{
	qp_post_recv(pair->b.qp, slot, mr_sge(pair->b.mr, slot * SLOT, SLOT));
}

/* Verifies each message that has arrived, and returns their number. */
static u32 check_arrivals(struct pair *pair, bool is_datagram)
{
	u32 header = is_datagram ? VHCA_NETWORK_HEADER_SIZE : 0, count = 0;
	u8 sent[SLOT], received[SLOT];
	struct vhca_cqe cqe;

	for (; cq_poll(pair->b.cq, &cqe); count++) {
		u32 length = length_of(cqe.imm, is_datagram);

		ASSERT_EQ(cqe.status, VHCA_CQE_SUCCESS);
		ASSERT_EQ(cqe.length, header + length);
		mr_read(pair->a.mr, cqe.imm * KIB, sent, length);
		mr_read(pair->b.mr, cqe.wr_id * SLOT + header, received, length);
		ASSERT_MEM_EQ(received, sent, length);
		post_slot(pair, cqe.wr_id);
	}
	return count;
}

TEST_VARIANTS(fault_never_corrupts_a_message, TEST_DEFAULT_SECONDS,
	      { "_on_uc", VHCA_QP_UC }, { "_on_ud", VHCA_QP_UD })
{
	bool is_datagram = test_variant() == VHCA_QP_UD;

	for (u32 round = 0; round < 20; round++) {
		u64 fired[VHCA_FAULT_KINDS];
		struct pair pair;
		u32 arrived = 0;

		random_round(round);
		pair = pair_of(test_variant());
		for (u32 kind = VHCA_FAULT_DROP; kind <= VHCA_FAULT_REORDER; kind++)
			MUST(pair.a.adapter, SET_FAULT, kind,
			     .fault = { kind, 300, .chance = VHCA_CERTAIN / 10, .seed = round });
		for (u32 slot = 0; slot < END_DEPTH; slot++)
			post_slot(&pair, slot);

		for (u32 i = 0; i < MESSAGES; i++) {
			struct vhca_sge sge = mr_sge(pair.a.mr, i * KIB,
						     length_of(i, is_datagram));
			struct send_wqe wqe = make_wqe(i, VHCA_WQE_SEND_IMM, sge,
						       (struct vhca_sge) { pair.b.qp->number });

			wqe.head.control.imm = i;
			qp_post(pair.a.qp, wqe);
			EXPECT_CQE(pair.a.cq, i, SUCCESS);
			elapse(i == MESSAGES - 1 ? LONG_ENOUGH : random_below(200) * NSEC_PER_USEC);
			arrived += check_arrivals(&pair, is_datagram);
		}

		for (u32 kind = VHCA_FAULT_DROP; kind <= VHCA_FAULT_REORDER; kind++) {
			fired[kind] = fault_query(pair.a.adapter, kind).fired;
			ASSERT_GT(fired[kind], 0);
		}
		if (is_datagram)
			ASSERT_EQ(arrived, MESSAGES - fired[VHCA_FAULT_DROP] +
					   fired[VHCA_FAULT_DUPLICATE]);
		ASSERT_GT(arrived, MESSAGES / 5);
		adapter_destroy(pair.a.adapter);
	}
}
