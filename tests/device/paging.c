// SPDX-License-Identifier: GPL-2.0
/* Page faults, with the test in the driver's part. */

#include "rig/network.h"
#include "rig/notes.h"

#define READ_WRITE (VHCA_PTE_VALID | VHCA_PTE_WRITABLE)
/* More than two bursts */
#define LONG (150 * KIB)

static void make_paged(struct end *end)
{
	end->mr = paged_mr_create(end->adapter, END_BYTES, VHCA_ACCESS_ALL);
}

static void set_all_pages(const struct end *end, u64 flags)
{
	mr_set_pages(end->mr, 0, MR_OFFSET + END_BYTES, flags);
}

static struct vhca_page_fault ask(const struct end *end, u16 opcode, struct vhca_page_fault fault)
{
	struct vhca_command cmd = { opcode, .object = end->qp->number, .page_fault = fault };

	ASSERT_EQ(execute(end->adapter, &cmd), VHCA_OK);
	return cmd.page_fault;
}

static struct vhca_page_fault query(const struct end *end, enum vhca_side side)
{
	return ask(end, VHCA_CMD_QUERY_PAGE_FAULT, (struct vhca_page_fault) { .side = side });
}

/* Takes the event, which must be the only one. */
static struct vhca_page_fault expect_fault(const struct end *end, enum vhca_side side)
{
	struct vhca_page_fault fault = query(end, side);

	expect_event(HERE, end->adapter->async, VHCA_EQE_REQUESTER_FAULT + side,
		     end->qp->number, 0);
	ASSERT_EQ(eq_drain(end->adapter->async), 0);
	ASSERT_GT(fault.length, 0);
	ASSERT_EQ(fault.key, end->mr->key);
	return fault;
}

/* Returns the next fault. A peer on the wire has to wait for its RNR timer. */
static struct vhca_page_fault resume(const struct end *end, struct vhca_page_fault fault)
{
	fault = ask(end, VHCA_CMD_RESUME_QP, fault);
	settle();
	if (on_wire())
		elapse(MS);
	return fault;
}

static struct vhca_page_fault resolve(const struct end *end, struct vhca_page_fault fault)
{
	mr_set_pages(end->mr, fault.offset, fault.length,
		     fault.is_write ? READ_WRITE : VHCA_PTE_VALID);
	return resume(end, fault);
}

static void refuse(const struct end *end, struct vhca_page_fault fault)
{
	fault.has_failed = true;
	ASSERT_EQ(resume(end, fault).length, 0);
}

static enum vhca_wait wait_of(const struct end *end)
{
	struct vhca_command cmd = { VHCA_CMD_INSPECT_QP, .object = end->qp->number };

	ASSERT_EQ(execute(end->adapter, &cmd), VHCA_OK);
	return cmd.qp_view.wait;
}

TEST_LOCAL_AND_WIRE(page_fault_holds_the_requester_for_any_time)
{
	struct pair pair = pair_create(default_path());
	struct vhca_page_fault fault;

	make_paged(&pair.a);
	mr_set_pages(pair.a.mr, 0, 20 * PAGE_BYTES, VHCA_PTE_VALID);
	pair_push(&pair, 1, VHCA_WQE_WRITE, LONG);
	pair_post(&pair, 2, VHCA_WQE_WRITE, 0);
	fault = expect_fault(&pair.a, VHCA_REQUESTER);
	ASSERT_EQ(fault.offset, 20 * PAGE_BYTES);
	ASSERT_EQ(fault.offset + fault.length, MR_OFFSET + LONG);
	ASSERT_EQ(fault.is_write, false);

	elapse(100 * NSEC_PER_SEC);
	ASSERT_EQ(cq_unpolled(pair.a.cq), 0);
	ASSERT_EQ(wait_of(&pair.a), VHCA_WAIT_PAGE_FAULT);
	resolve(&pair.a, fault);
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
	ASSERT(mrs_match(pair.a.mr, pair.b.mr, LONG));
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_DUPLICATES), 0);
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_PAGE_FAULTS), 1);
}

TEST_LOCAL_AND_WIRE(page_fault_of_a_responder_costs_one_rnr_retry)
{
	static const u32 opcodes[] = { VHCA_WQE_SEND, VHCA_WQE_WRITE_IMM, VHCA_WQE_READ };
	struct vhca_qp_attr path = default_path();

	path.rnr_retry = 1;
	for (u32 i = 0; i < ARRAY_SIZE(opcodes); i++) {
		struct pair pair = pair_create(path);
		struct vhca_page_fault fault;

		test_case("opcode %u", opcodes[i]);
		make_paged(&pair.b);
		pair_post_recv(&pair, 7);
		pair_post(&pair, 1, opcodes[i], LONG);
		fault = expect_fault(&pair.b, VHCA_RESPONDER);
		ASSERT_EQ(fault.offset, 0);
		ASSERT_EQ(fault.is_write, opcodes[i] != VHCA_WQE_READ);
		ASSERT_EQ(wait_of(&pair.a),
			  on_wire() ? VHCA_WAIT_RECEIVE : VHCA_WAIT_PEER_PAGE_FAULT);

		resolve(&pair.b, fault);
		EXPECT_CQE(pair.a.cq, 1, SUCCESS);
		ASSERT(mrs_match(pair.a.mr, pair.b.mr, LONG));
		ASSERT_EQ(cq_drain(pair.b.cq), opcodes[i] != VHCA_WQE_READ);
		ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_RNR_RETRIES), 1);
	}
}

TEST_LOCAL_AND_WIRE(page_fault_of_half_a_second_is_within_six_rnr_retries)
{
	struct vhca_qp_attr path = default_path();
	struct pair pair;

	path.rnr_retry = 6;
	pair = pair_create(path);
	make_paged(&pair.b);
	pair_post(&pair, 1, VHCA_WQE_WRITE, 64);
	elapse(500 * MS);
	resolve(&pair.b, expect_fault(&pair.b, VHCA_RESPONDER));
	AWAIT_CQE(pair.a.cq, 1, SUCCESS);
}

TEST_LOCAL_AND_WIRE(page_fault_in_the_middle_of_a_read_at_either_end)
{
	for (enum vhca_side side = 0; side < VHCA_SIDES; side++) {
		struct pair pair = pair_create(default_path());
		struct end *end = side == VHCA_REQUESTER ? &pair.a : &pair.b;
		struct vhca_page_fault fault;

		test_case("side %u", side);
		make_paged(end);
		set_all_pages(end, READ_WRITE);
		mr_set_pages(end->mr, 25 * PAGE_BYTES, 1, 0);
		pair_post(&pair, 1, VHCA_WQE_READ, LONG);
		fault = expect_fault(end, side);
		ASSERT_EQ(fault.offset, 25 * PAGE_BYTES);
		ASSERT_EQ(cq_unpolled(pair.a.cq), 0);
		resolve(end, fault);
		EXPECT_CQE(pair.a.cq, 1, SUCCESS);
		ASSERT(mrs_match(pair.a.mr, pair.b.mr, LONG));
		ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_RETRIES), 0);
	}
}

TEST_LOCAL_AND_WIRE(page_faults_at_both_ends_run_an_atomic_once)
{
	struct pair pair = pair_create(default_path());
	u64 before;

	make_paged(&pair.a);
	make_paged(&pair.b);
	/* A page that can only be read is as good as absent. */
	set_all_pages(&pair.a, VHCA_PTE_VALID);
	set_all_pages(&pair.b, VHCA_PTE_VALID);
	before = mr_word(pair.b.mr, 0);
	pair_post(&pair, 1, VHCA_WQE_FETCH_ADD, 8);
	ASSERT_EQ(mr_word(pair.b.mr, 0), before);
	resolve(&pair.b, expect_fault(&pair.b, VHCA_RESPONDER));
	resolve(&pair.a, expect_fault(&pair.a, VHCA_REQUESTER));
	EXPECT_CQE(pair.a.cq, 1, SUCCESS);
	ASSERT_EQ(mr_word(pair.a.mr, 0), before);
	ASSERT_EQ(mr_word(pair.b.mr, 0), before + 1);
}

TEST_LOCAL_AND_WIRE(page_fault_that_fails_is_like_a_bad_key)
{
	static const struct {
		u32 opcode, side, status;
	} cases[] = {
		{ VHCA_WQE_WRITE, VHCA_REQUESTER, VHCA_CQE_LOC_PROT_ERR },
		{ VHCA_WQE_READ, VHCA_REQUESTER, VHCA_CQE_LOC_PROT_ERR },
		{ VHCA_WQE_SEND, VHCA_RESPONDER, VHCA_CQE_REM_OP_ERR },
		{ VHCA_WQE_WRITE, VHCA_RESPONDER, VHCA_CQE_REM_ACCESS_ERR },
		{ VHCA_WQE_READ, VHCA_RESPONDER, VHCA_CQE_REM_ACCESS_ERR },
		{ VHCA_WQE_FETCH_ADD, VHCA_RESPONDER, VHCA_CQE_REM_ACCESS_ERR },
		{ VHCA_WQE_ATOMIC_WRITE, VHCA_RESPONDER, VHCA_CQE_REM_ACCESS_ERR },
	};

	for (u32 i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pair pair = pair_create(default_path());
		struct end *end;

		test_case("case %u", i);
		end = &pair.a;
		if (cases[i].side == VHCA_RESPONDER)
			end = &pair.b;
		make_paged(end);
		pair_post_recv(&pair, 7);
		pair_post(&pair, 1, cases[i].opcode, 8);
		refuse(end, expect_fault(end, cases[i].side));
		expect_cqe(HERE, pair.a.cq, 1, cases[i].status);
	}
}

TEST(page_fault_that_failed_for_one_packet_is_tried_again_for_another)
{
	struct pair pair = pair_create(default_path());
	struct vhca_page_fault fault;

	make_paged(&pair.b);
	pair_post(&pair, 1, VHCA_WQE_WRITE, 8);
	fault = expect_fault(&pair.b, VHCA_RESPONDER);
	/* The page arrives by a prefetch, just after the driver has given up. */
	set_all_pages(&pair.b, READ_WRITE);
	refuse(&pair.b, fault);
	expect_cqe(HERE, pair.a.cq, 1, VHCA_CQE_SUCCESS);

	set_all_pages(&pair.b, 0);
	pair_post(&pair, 2, VHCA_WQE_WRITE, 8);
	resolve(&pair.b, expect_fault(&pair.b, VHCA_RESPONDER));
	expect_cqe(HERE, pair.a.cq, 2, VHCA_CQE_SUCCESS);
}

TEST_LOCAL_AND_WIRE(page_fault_drops_an_unreliable_message_and_keeps_the_receive)
{
	for (enum vhca_qp_type type = VHCA_QP_UC; type <= VHCA_QP_UD; type++) {
		struct pair pair = pair_create_as(default_path(), (struct qp_kind) { type });
		u32 length = type == VHCA_QP_UC ? LONG : 200;

		test_case("type %u", type);
		avs_create(pair.a.adapter);
		make_paged(&pair.a);
		make_paged(&pair.b);
		mr_set_pages(pair.a.mr, 0, type == VHCA_QP_UC ? 100 * KIB : 0, VHCA_PTE_VALID);
		set_all_pages(&pair.b, READ_WRITE);
		pair_post_recv(&pair, 7);
		pair_post_recv(&pair, 8);

		/* The sender's fault loses nothing. */
		qp_post(pair.a.qp, type == VHCA_QP_UC ? pair_wqe(&pair, 1, VHCA_WQE_SEND, length) :
							noted_datagram(&pair, length));
		resolve(&pair.a, expect_fault(&pair.a, VHCA_REQUESTER));
		EXPECT_CQE(pair.b.cq, 7, SUCCESS);

		set_all_pages(&pair.b, 0);
		for (u32 try = 0; try < 2; try++) {
			ASSERT_EQ(cq_unpolled(pair.b.cq), 0);
			qp_post(pair.a.qp,
				type == VHCA_QP_UC ? pair_wqe(&pair, 1, VHCA_WQE_SEND, length) :
						     noted_datagram(&pair, length));
			if (!try)
				resolve(&pair.b, expect_fault(&pair.b, VHCA_RESPONDER));
		}
		EXPECT_CQE(pair.b.cq, 8, SUCCESS);
		ASSERT_EQ(cq_drain(pair.a.cq), 3);
		ASSERT_EQ(counter(pair.b.adapter, VHCA_COUNT_DROPPED_PAGE_FAULT), 1);
		ASSERT_EQ(counter(pair.b.adapter, VHCA_COUNT_DROPPED_INVALID), 0);
	}
}

/* The first member's copy lands on the entry of the sender's page, and so invalidates it. */
TEST(page_that_goes_amid_a_multicast_brings_no_second_copy)
{
	struct pair pair = pair_create_as(default_path(), (struct qp_kind) { VHCA_QP_UD });
	const u32 page = VHCA_NETWORK_HEADER_SIZE / sizeof(u64), key = 0x7700;
	const struct vhca_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
	struct adapter *adapter = pair.a.adapter;
	struct send_wqe wqe;

	avs_create(adapter);
	memcpy(adapter->avs[0].dgid, group.raw, sizeof(group.raw));
	make_paged(&pair.a);
	set_all_pages(&pair.a, READ_WRITE);
	mr_write(pair.a.mr, page * PAGE_BYTES, &(u64) { 0 }, sizeof(u64));
	MUST(adapter, CREATE_MR, key,
	     .mr = { pair.a.mr->leaves->list, 0, PAGE_BYTES, RIG_PDN, VHCA_ACCESS_ALL });
	MUST(adapter, ATTACH_MCAST, pair.a.qp->number, .gid = group);
	MUST(adapter, ATTACH_MCAST, pair.b.qp->number, .gid = group);
	qp_post_recv(pair.a.qp, 6, (struct vhca_sge) { 0, PAGE_BYTES, key });
	pair_post_recv(&pair, 7);

	wqe = noted_datagram(&pair, sizeof(u64));
	wqe.sge[0] = mr_sge(pair.a.mr, page * PAGE_BYTES, sizeof(u64));
	wqe.head.control.destination.qpn = VHCA_MULTICAST_QPN;
	/* Without memory for a copy of the payload, nothing is sent yet. */
	host_heap.fail_in = 1;
	qp_post(pair.a.qp, wqe);
	ASSERT_EQ(cq_unpolled(pair.a.cq), 0);
	resume(&pair.a, expect_fault(&pair.a, VHCA_REQUESTER));
	EXPECT_CQE(pair.a.cq, 6, SUCCESS);
	EXPECT_CQE(pair.b.cq, 7, SUCCESS);
	ASSERT_EQ(cq_drain(pair.a.cq), 1);
	ASSERT_EQ(counter(adapter, VHCA_COUNT_PAGE_FAULTS), 1);
}

TEST(page_fault_covers_each_sge_that_a_message_fills)
{
	struct pair pair = pair_create(default_path());
	struct recv_wqe wqe = { .head = { .wr_id = 7, .data.num_sge = 10 } };
	struct vhca_page_fault fault;

	make_paged(&pair.b);
	for (u32 i = 0; i < 10; i++)
		wqe.sge[i] = mr_sge(pair.b.mr, 2 * i * PAGE_BYTES, 100);
	ring_push(&pair.b.qp->rq, &wqe, sizeof(wqe));
	pair_post(&pair, 1, VHCA_WQE_SEND, 850);

	fault = expect_fault(&pair.b, VHCA_RESPONDER);
	for (u32 i = 0; i < 9; i++) {
		ASSERT_EQ(fault.offset, 2 * i * PAGE_BYTES);
		ASSERT_EQ(fault.length, MR_OFFSET + (i < 8 ? 100 : 50));
		fault = resolve(&pair.b, fault);
	}
	ASSERT_EQ(fault.length, 0);
	EXPECT_CQE(pair.b.cq, 7, SUCCESS);
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_RNR_RETRIES), 1);
}

TEST(page_fault_holds_no_other_qp)
{
	struct pair held = pair_create(default_path());
	struct pair other = { end_create(held.a.adapter), end_create(held.a.adapter) };

	pair_connect(&other, default_path());
	make_paged(&held.b);
	other.b.mr = held.b.mr;
	mr_set_pages(held.b.mr, 0, PAGE_BYTES, READ_WRITE);
	pair_post(&held, 1, VHCA_WQE_WRITE, LONG);
	expect_fault(&held.b, VHCA_RESPONDER);
	pair_post(&other, 2, VHCA_WQE_WRITE, 64);
	EXPECT_CQE(other.a.cq, 2, SUCCESS);
}

TEST(page_fault_through_a_window_names_its_mr)
{
	struct pair pair = pair_create(default_path());
	u32 key = key_create(pair.b.adapter, VHCA_MW_TYPE_2, 0);
	struct send_wqe bind, write = pair_wqe(&pair, 2, VHCA_WQE_WRITE, 64);
	struct vhca_page_fault fault;

	make_paged(&pair.b);
	bind = bind_wqe(1, key, pair.b.mr);
	bind.head.control.iova += 3 * PAGE_BYTES;
	bind.head.control.bind.length = 64;
	qp_post(pair.b.qp, bind);
	EXPECT_CQE(pair.b.cq, 1, SUCCESS);

	write.head.control.remote_addr = bind.head.control.iova;
	write.head.control.rdma.rkey = key;
	qp_post(pair.a.qp, write);
	fault = expect_fault(&pair.b, VHCA_RESPONDER);
	ASSERT_EQ(fault.offset, 3 * PAGE_BYTES);
	resolve(&pair.b, fault);
	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
	ASSERT_EQ(mr_word(pair.b.mr, 3 * PAGE_BYTES), mr_word(pair.a.mr, 0));
}

TEST(page_fault_from_before_a_reset_does_not_fail_a_later_one)
{
	struct pair pair = pair_create(default_path());
	struct vhca_page_fault old, new;

	make_paged(&pair.a);
	pair_post(&pair, 1, VHCA_WQE_WRITE, LONG);
	old = expect_fault(&pair.a, VHCA_REQUESTER);
	pair_connect(&pair, default_path());
	ASSERT_EQ(query(&pair.a, VHCA_REQUESTER).length, 0);

	mr_set_pages(pair.a.mr, 0, 1, VHCA_PTE_VALID);
	pair_post(&pair, 2, VHCA_WQE_WRITE, LONG);
	new = expect_fault(&pair.a, VHCA_REQUESTER);
	old.has_failed = true;
	ASSERT_EQ(resume(&pair.a, old).offset, new.offset);
	resolve(&pair.a, new);
	EXPECT_CQE(pair.a.cq, 2, SUCCESS);
}

TEST(page_that_is_no_memory_fails_without_a_fault)
{
	struct pair pair = pair_create(default_path());

	make_paged(&pair.a);
	set_all_pages(&pair.a, VHCA_PTE_VALID | BIT_ULL(60));
	pair_post(&pair, 1, VHCA_WQE_WRITE, 64);
	EXPECT_CQE(pair.a.cq, 1, LOC_PROT_ERR);
	ASSERT_EQ(counter(pair.a.adapter, VHCA_COUNT_PAGE_FAULTS), 0);
}

/* Plays the driver until the request has completed. Returns the faults of each side. */
static void serve_faults(struct pair *pair, u32 faults[VHCA_SIDES])
{
	for (u32 i = 0; !cq_unpolled(pair->a.cq); i++) {
		ASSERT_LT(i, 1000);
		for (enum vhca_side side = 0; side < VHCA_SIDES; side++) {
			struct end *end = side == VHCA_REQUESTER ? &pair->a : &pair->b;
			struct vhca_page_fault fault = query(end, side);

			faults[side] += !!fault.length;
			if (fault.length)
				resume(end, fault);
		}
		elapse(MS);
	}
}

TEST(a_check_makes_page_faults_within_the_retries)
{
	static const u32 opcodes[] = { VHCA_WQE_SEND, VHCA_WQE_WRITE, VHCA_WQE_READ };

	for (u32 i = 0; i < 2 * ARRAY_SIZE(opcodes); i++) {
		struct vhca_qp_attr path = default_path();
		struct pair pair = checked_pair();
		u32 faults[VHCA_SIDES] = {};

		test_case("opcode %u, %s RNR retries", opcodes[i / 2], i % 2 ? "with" : "without");
		path.rnr_retry = i % 2 ? 3 : 0;
		pair_connect(&pair, path);
		make_paged(&pair.a);
		make_paged(&pair.b);
		set_all_pages(&pair.a, READ_WRITE);
		set_all_pages(&pair.b, READ_WRITE);
		pair_post_recv(&pair, 7);
		pair_post(&pair, 1, opcodes[i / 2], LONG);
		serve_faults(&pair, faults);
		EXPECT_CQE(pair.a.cq, 1, SUCCESS);
		ASSERT(mrs_match(pair.a.mr, pair.b.mr, LONG));
		ASSERT_EQ(faults[VHCA_REQUESTER], 1);
		ASSERT_EQ(faults[VHCA_RESPONDER], i % 2);
		EXPECT_FINDINGS(pair.a.adapter, 0);
	}
}

TEST(a_check_names_the_page_that_cannot_be_had)
{
	for (enum vhca_side side = 0; side < VHCA_SIDES; side++) {
		struct pair pair = checked_pair();
		struct end *end = side == VHCA_REQUESTER ? &pair.a : &pair.b;
		struct vhca_finding finding;
		u32 place = 0;

		test_case("side %u", side);
		MUST(pair.a.adapter, ALLOW_ORDERING, 0);
		make_paged(end);
		mr_set_pages(end->mr, 0, 2 * PAGE_BYTES, READ_WRITE);
		pair_post(&pair, 1, VHCA_WQE_WRITE, LONG);
		refuse(end, expect_fault(end, side));
		await_cqe(pair.a.cq);

		ASSERT(next_finding(pair.a.adapter, USUAL_KINDS, &place, &finding));
		ASSERT_EQ(finding.kind, VHCA_FOUND_BAD_KEY);
		ASSERT_EQ(finding.reason, VHCA_REASON_NO_PAGE);
		ASSERT_EQ(finding.key.is_remote, side == VHCA_RESPONDER);
		ASSERT_EQ(finding.key.excess, 2 * PAGE_BYTES - MR_OFFSET);
	}
}
