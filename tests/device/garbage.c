// SPDX-License-Identifier: GPL-2.0
/*
 * Garbage in commands, doorbells, WQEs, addresses and indices. The sanitizers
 * watch each access, and settle() watches for work that does not end.
 */

#include "rig/garbage.h"
#include "rig/wire.h"

#define COMPLETIONS (VHCA_CQE_RECV_RDMA_WITH_IMM + 1)

static struct pair *pair;
/* A bit for each status that was seen. */
static u32 statuses;
static bool checking;
static u64 commands_done;
static u32 types_that_did[COMPLETIONS];

static void collect(struct end *end, struct qp_kind kind)
{
	struct vhca_cqe cqe;

	while (cq_poll(end->cq, &cqe)) {
		statuses |= BIT(cqe.status);
		if (cqe.status)
			continue;
		types_that_did[cqe.opcode] |= BIT(kind.type);
		ASSERT(cqe.opcode != VHCA_CQE_REGISTER || (kind.flags & VHCA_QP_PRIVILEGED));
	}
}

static void resume_sends(struct qp *qp)
{
	struct vhca_qp_attr attr = qp_query(qp);

	if (attr.state != VHCA_QPS_SQE)
		return;
	attr.state = VHCA_QPS_RTS;
	attr.resume = true;
	/* The command may find the queue corrupt. */
	COMMAND(qp->adapter, MODIFY_QP, qp->number, .qp_attr = attr);
}

static void run_connection(struct qp_kind kind)
{
	pair_connect(pair, random_path());
	if (one_in(8))
		qp_connect(pair->b.qp, pair->a.qp, random_path());
	for (int step = 0; step < 12; step++) {
		struct end *end = one_in(4) ? &pair->b : &pair->a;

		write_garbage(end);
		if (checking && one_in(2))
			elapse(random_below(100 * NSEC_PER_MSEC));
		collect(&pair->a, kind);
		collect(&pair->b, kind);
		if (one_in(2))
			resume_sends(end->qp);
	}
	/* A completion that is still held may kill its CQ. */
	if (checking)
		elapse(NSEC_PER_SEC);
}

static void expect_what_each_type_can_do(void)
{
	const u32 rc = BIT(VHCA_QP_RC), connected = rc | BIT(VHCA_QP_UC);
	const u32 all = BIT(VHCA_QP_TYPES) - 1;
	const u32 able[COMPLETIONS] = {
		[VHCA_CQE_SEND] = all,
		[VHCA_CQE_RECV] = all,
		[VHCA_CQE_RDMA_WRITE] = connected,
		[VHCA_CQE_RECV_RDMA_WITH_IMM] = connected,
		[VHCA_CQE_BIND] = connected,
		[VHCA_CQE_REGISTER] = connected,
		[VHCA_CQE_LOCAL_INVALIDATE] = connected,
		[VHCA_CQE_RDMA_READ] = rc,
		[VHCA_CQE_COMP_SWAP] = rc,
		[VHCA_CQE_FETCH_ADD] = rc,
		[VHCA_CQE_ATOMIC_WRITE] = rc,
		[VHCA_CQE_FLUSH] = rc,
	};

	for (u32 opcode = 0; opcode < COMPLETIONS; opcode++) {
		test_case("completions with opcode %u", opcode);
		ASSERT_EQ(types_that_did[opcode], able[opcode]);
	}
}

TEST(garbage_in_queues_writes_only_where_it_may)
{
	for (u32 round = 0; round < 1500; round++) {
		struct qp_kind kind;

		random_round(round);
		kind = random_kind();
		pair = victim_create(kind);
		checking = one_in(3);
		if (checking)
			MUST(pair->a.adapter, START_CHECK, 0, .value = round);
		/* The QPs of a dead CQ cannot be connected again. */
		for (int i = 0; i < 10; i++)
			if (!counter(pair->a.adapter, VHCA_COUNT_CQ_ACCESS_ERRORS) &&
			    !(checking && counter(pair->a.adapter, VHCA_COUNT_CQ_OVERRUNS)))
				run_connection(kind);
		victim_destroy();
	}

	/* The garbage got far enough into the device to cause every status. */
	ASSERT_EQ(statuses,
		  BIT(VHCA_CQE_SUCCESS) | BIT(VHCA_CQE_LOC_LEN_ERR) | BIT(VHCA_CQE_LOC_QP_OP_ERR) |
		  BIT(VHCA_CQE_LOC_PROT_ERR) | BIT(VHCA_CQE_WR_FLUSH_ERR) |
		  BIT(VHCA_CQE_BAD_RESP_ERR) | BIT(VHCA_CQE_REM_INV_REQ_ERR) |
		  BIT(VHCA_CQE_REM_ACCESS_ERR) | BIT(VHCA_CQE_REM_OP_ERR) |
		  BIT(VHCA_CQE_RETRY_EXC_ERR) | BIT(VHCA_CQE_RNR_RETRY_EXC_ERR) |
		  BIT(VHCA_CQE_KEY_ERR) | BIT(VHCA_CQE_LOC_ACCESS_ERR));
	expect_what_each_type_can_do();
}

TEST(garbage_that_lengthens_a_wqe_between_retries_fails_it)
{
	struct pair own = pair_create(default_path());
	struct send_wqe longer = pair_wqe(&own, 99, VHCA_WQE_WRITE, 16);

	wire_script("qq");
	pair_push(&own, 1, VHCA_WQE_WRITE, 8);
	pair_post(&own, 2, VHCA_WQE_WRITE, 8);
	memory_write(own.a.qp->sq.memory, ring_offset(&own.a.qp->sq, 0), &longer, sizeof(longer));
	await_timer();
	EXPECT_CQE(own.a.cq, 1, LOC_QP_OP_ERR);
	EXPECT_CQE(own.a.cq, 2, WR_FLUSH_ERR);
	ASSERT(!mrs_match(own.a.mr, own.b.mr, 8));
}

static struct vhca_ring_desc random_ring(u32 entry_shift)
{
	u32 entries = 1 << random_below(5), depth = random_below(entries);
	u64 size = sizeof(struct vhca_ring_header) + (entries << entry_shift);
	/* Whole pages, since a corrupted descriptor may legally use all that it lists. */
	struct memory *memory = memory_create(pair->a.adapter, (size | (PAGE_BYTES - 1)) + 1);

	for (u64 offset = 0; offset < size; offset += 4 * random_between(1, 16)) {
		u32 word = one_in(2) ? 0 : random_edge();

		memory_write(memory, offset, &word, sizeof(word));
	}
	return (struct vhca_ring_desc) { memory->list, entries, entry_shift, depth };
}

static struct vhca_page_list random_pages(void)
{
	struct vhca_page_list list = memory_create(pair->a.adapter, 2 * PAGE_BYTES)->list;

	if (one_in(8))
		corrupt(vdev_host_map(&pair->a.adapter->host, list.first_block, 24), 24);
	return list;
}

/* Returns the size of the arguments. */
static u32 plausible_arguments(struct vhca_command *cmd)
{
	struct end *end = one_in(2) ? &pair->a : &pair->b;
	struct qp_kind kind = random_kind();

	switch (cmd->opcode) {
	case VHCA_CMD_CREATE_EQ:
		cmd->eq = (struct vhca_create_eq) { random_pages(), 1 << random_below(12) };
		return sizeof(cmd->eq);
	case VHCA_CMD_CREATE_CQ:
		cmd->cq = (struct vhca_create_cq) { random_ring(VHCA_CQE_SHIFT), random_below(3) };
		return sizeof(cmd->cq);
	case VHCA_CMD_CREATE_MR:
		cmd->mr = (struct vhca_create_mr) {
			random_pages(), random_edge(), random_edge(), RIG_PDN, random_below(64),
			one_in(2) ? VHCA_MR_PINNED : random_below(VHCA_MR_KINDS),
		};
		return sizeof(cmd->mr);
	case VHCA_CMD_CREATE_QP:
		cmd->qp = (struct vhca_create_qp) {
			random_ring(random_between(8, 10)), random_ring(random_between(6, 10)),
			RIG_PDN, end->cq->number,
			one_in(2) ? end->cq->number : random_below(NUMBERS),
			kind.flags, kind.type, random_below(NUMBERS),
		};
		return sizeof(cmd->qp);
	case VHCA_CMD_CREATE_SRQ:
		cmd->srq = (struct vhca_create_srq) { random_ring(random_between(6, 10)), RIG_PDN };
		return sizeof(cmd->srq);
	case VHCA_CMD_RESIZE_CQ:
		cmd->resize = (struct vhca_resize) { random_ring(VHCA_CQE_SHIFT), one_in(2) };
		return sizeof(cmd->resize);
	case VHCA_CMD_RESIZE_SRQ:
		cmd->resize = (struct vhca_resize) {
			random_ring(one_in(2) ? WQE_SHIFT : random_between(6, 10)), one_in(2),
		};
		return sizeof(cmd->resize);
	case VHCA_CMD_ATTACH_MCAST:
	case VHCA_CMD_DETACH_MCAST:
		if (one_in(2))
			cmd->object = end->qp->number;
		cmd->gid = random_mgid();
		return sizeof(cmd->gid);
	case VHCA_CMD_SET_FAULT:
		cmd->fault = (struct vhca_fault) {
			one_in(2) * random_below(VHCA_FAULT_KINDS), random_below(16), 0,
			one_in(2) * random_below(VHCA_CERTAIN), one_in(2) * random_below(8),
		};
		cmd->object %= 2;
		return sizeof(cmd->fault);
	case VHCA_CMD_MARK_STALE:
		cmd->object = end->mr->key;
		cmd->stale = (struct vhca_stale_range) {
			random_below(end->mr->length), random_edge(), random_below(VHCA_REASONS),
		};
		return sizeof(cmd->stale);
	case VHCA_CMD_SET_MTU:
		cmd->value = VHCA_MIN_MTU << random_below(6);
		return sizeof(cmd->gid);
	case VHCA_CMD_MODIFY_QP:
		cmd->qp_attr = random_path();
		cmd->qp_attr.state = random_below(VHCA_QP_STATES);
		cmd->qp_attr.resume = one_in(2);
		cmd->qp_attr.dest_qpn = end->qp->number;
		memcpy(cmd->qp_attr.sgid, pair->a.adapter->gid.raw, sizeof(cmd->qp_attr.sgid));
		memcpy(cmd->qp_attr.dgid, pair->a.adapter->gid.raw, sizeof(cmd->qp_attr.dgid));
		return sizeof(cmd->qp_attr);
	default:
		cmd->value = random_edge();
		return sizeof(cmd->gid);
	}
}

static void random_command(void)
{
	struct vhca_command cmd = {
		.opcode = one_in(3) ? VHCA_CMD_MODIFY_QP : random_below(VHCA_CMD_OPCODES + 1),
		.object = one_in(10) ? random_edge() : random_below(NUMBERS),
	};
	u32 size = plausible_arguments(&cmd);
	u64 live = host_heap.live;

	if (cmd.opcode == VHCA_CMD_CREATE_MR || cmd.opcode == VHCA_CMD_DESTROY_MR)
		cmd.object <<= VHCA_KEY_INDEX_SHIFT;
	if (one_in(2))
		corrupt(&cmd.value, size);
	if (one_in(50))
		random_fill(&cmd.value, size);

	host_heap.fail_in = one_in(20) ? random_between(1, 3) : 0;
	statuses |= BIT(execute(pair->a.adapter, &cmd));
	host_heap.fail_in = 0;
	if (cmd.status)
		ASSERT_EQ(host_heap.live, live);
	else
		commands_done |= BIT(cmd.opcode);
}

TEST(garbage_in_commands_is_refused_or_harmless)
{
	host_heap.largest = 1024 * KIB;
	for (u32 round = 0; round < 100; round++) {
		random_round(round);
		pair = victim_create(random_kind());
		for (int step = 0; step < 800; step++) {
			/* Some commands are refused while there are QPs. */
			for (u32 qpn = 0; step == 700 && qpn < NUMBERS; qpn++)
				COMMAND(pair->a.adapter, DESTROY_QP, qpn);
			random_command();
			write_garbage(one_in(2) ? &pair->a : &pair->b);
			doorbell(pair->a.adapter, random_below(VHCA_DB_EQ_ARM + 1),
				 random_below(NUMBERS), random_below(4));
		}
		victim_destroy();
	}
	ASSERT_EQ(statuses, BIT(VHCA_DEAD + 1) - 1);
	ASSERT_EQ(commands_done, BIT(VHCA_CMD_OPCODES) - 1);
}
