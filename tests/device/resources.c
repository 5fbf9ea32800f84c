// SPDX-License-Identifier: GPL-2.0
/* Running out of memory, reaching the limits, and tearing down. */

#include "rig/rig.h"
#include "rig/wire.h"

/* Far from the rig's own numbers, so that the tables have to grow. */
#define NEW_NUMBER 0xabcd00

static struct vhca_command eq_command(struct adapter *adapter)
{
	return (struct vhca_command) {
		.opcode = VHCA_CMD_CREATE_EQ,
		.eq = { memory_create(adapter, PAGE_BYTES)->list, 8 },
	};
}

static struct vhca_command cq_command(struct adapter *adapter)
{
	return (struct vhca_command) {
		.opcode = VHCA_CMD_CREATE_CQ,
		.object = NEW_NUMBER,
		.cq = { ring_create(adapter, 2, VHCA_CQE_SHIFT, 1).desc, 1 },
	};
}

static struct vhca_command mr_command(struct adapter *adapter)
{
	return (struct vhca_command) {
		.opcode = VHCA_CMD_CREATE_MR,
		.object = NEW_NUMBER,
		.mr = { memory_create(adapter, PAGE_BYTES)->list, 0, PAGE_BYTES },
	};
}

static struct vhca_command qp_command(struct cq *cq)
{
	return (struct vhca_command) {
		.opcode = VHCA_CMD_CREATE_QP,
		.object = NEW_NUMBER,
		.qp = {
			.sq = ring_create(cq->adapter, 2, 8, 1).desc,
			.rq = ring_create(cq->adapter, 2, 8, 1).desc,
			.send_cqn = cq->number,
			.recv_cqn = cq->number,
		},
	};
}

static struct vhca_command srq_command(struct adapter *adapter)
{
	return (struct vhca_command) {
		.opcode = VHCA_CMD_CREATE_SRQ,
		.object = NEW_NUMBER,
		.srq.ring = ring_create(adapter, 2, 8, 1).desc,
	};
}

static struct vhca_command key_command(enum vhca_mr_kind kind)
{
	return (struct vhca_command) {
		.opcode = VHCA_CMD_CREATE_MR,
		.object = NEW_NUMBER,
		.mr = { .pages.count = VHCA_MAX_FAST_PAGES, .kind = kind },
	};
}

static struct vhca_command mcast_command(enum vhca_opcode opcode, u32 qpn, u32 group)
{
	return (struct vhca_command) {
		.opcode = opcode,
		.object = qpn,
		.gid.raw = { 0xff, [14] = group >> 8, [15] = group },
	};
}

/* Fails each allocation in turn, until the command succeeds. Returns how many it makes. */
static u32 fail_allocations(struct adapter *adapter, struct vhca_command cmd)
{
	u64 live = host_heap.live;

	for (u32 nth = 1; ; nth++) {
		test_case("opcode %u, allocation %u", cmd.opcode, nth);
		host_heap.fail_in = nth;
		execute(adapter, &cmd);
		if (host_heap.fail_in) {
			host_heap.fail_in = 0;
			ASSERT_EQ(cmd.status, VHCA_OK);
			return nth - 1;
		}
		ASSERT_EQ(cmd.status, VHCA_NO_RESOURCES);
		ASSERT_EQ(host_heap.live, live);
	}
}

/* The first entry of one of this host's xarrays takes this many allocations. */
#define TABLE_NODES 4

TEST(commands_that_run_out_of_memory_change_nothing)
{
	struct adapter *adapter = adapter_create_bare();
	struct cq *cq;

	ASSERT_EQ(fail_allocations(adapter, (struct vhca_command) { .opcode = VHCA_CMD_ADD_GID }),
		  1);
	ASSERT_EQ(fail_allocations(adapter, eq_command(adapter)), 2 + TABLE_NODES);
	adapter->completions = eq_create(adapter, 1, 8);
	ASSERT_EQ(fail_allocations(adapter, mr_command(adapter)), 2 + TABLE_NODES);
	ASSERT_EQ(fail_allocations(adapter, cq_command(adapter)), 2 + TABLE_NODES);
	cq = cq_create(adapter, 1);
	ASSERT_EQ(fail_allocations(adapter, qp_command(cq)), 5 + TABLE_NODES);

	/* No failure has leaked a reference to a CQ or an EQ. */
	MUST(adapter, DESTROY_QP, NEW_NUMBER);
	MUST(adapter, DESTROY_CQ, cq->number);
	MUST(adapter, DESTROY_CQ, NEW_NUMBER);
	MUST(adapter, DESTROY_EQ, 1);
	MUST(adapter, DESTROY_EQ, 0);
}

TEST(keys_that_run_out_of_memory_change_nothing)
{
	for (u32 kind = VHCA_MR_DMA; kind < VHCA_MR_KINDS; kind++)
		ASSERT_EQ(fail_allocations(adapter_create_bare(), key_command(kind)),
			  1 + (kind == VHCA_MR_FAST) + TABLE_NODES);
}

TEST(srqs_and_multicast_groups_that_run_out_of_memory_change_nothing)
{
	struct adapter *adapter = adapter_create();
	struct vhca_command qp = qp_command(cq_create(adapter, 1));
	struct vhca_command leave = mcast_command(VHCA_CMD_DETACH_MCAST, NEW_NUMBER, 1);

	ASSERT_EQ(fail_allocations(adapter, srq_command(adapter)), 2 + TABLE_NODES);
	qp.qp.type = VHCA_QP_UD;
	qp.qp.flags = VHCA_QP_USES_SRQ;
	qp.qp.srqn = NEW_NUMBER;
	ASSERT_EQ(fail_allocations(adapter, qp), 4 + TABLE_NODES);
	ASSERT_EQ(fail_allocations(adapter, mcast_command(VHCA_CMD_ATTACH_MCAST, NEW_NUMBER, 1)),
		  1 + TABLE_NODES);

	ASSERT_EQ(execute(adapter, &leave), VHCA_OK);
	ASSERT_EQ(execute(adapter, &leave), VHCA_BAD_PARAMETER);
	ASSERT_EQ(COMMAND(adapter, DESTROY_SRQ, NEW_NUMBER), VHCA_IN_USE);
	MUST(adapter, DESTROY_QP, NEW_NUMBER);
	MUST(adapter, DESTROY_SRQ, NEW_NUMBER);
}

/* Moves @ring's queue to a new ring of the same size, after failing each allocation. */
static void resize_without_memory(struct adapter *adapter, enum vhca_opcode opcode, u32 number,
				  struct ring *ring)
{
	struct ring new = ring_create(adapter, ring->desc.entries, ring->desc.entry_shift,
				      ring->desc.depth);
	struct vhca_command cmd = { .opcode = opcode, .object = number, .resize.ring = new.desc };

	ASSERT_EQ(fail_allocations(adapter, cmd), 1);
	*ring = new;
}

TEST(resizing_that_runs_out_of_memory_keeps_the_entries)
{
	struct pair pair = pair_create_as(default_path(),
					  (struct qp_kind) { .flags = VHCA_QP_USES_SRQ });
	struct srq *srq = pair.b.qp->srq;

	pair_post_recv(&pair, 1);
	resize_without_memory(srq->adapter, VHCA_CMD_RESIZE_SRQ, srq->number, &srq->ring);
	pair_post(&pair, 2, VHCA_WQE_SEND, 8);
	resize_without_memory(srq->adapter, VHCA_CMD_RESIZE_CQ, pair.b.cq->number,
			      &pair.b.cq->ring);
	EXPECT_CQE(pair.b.cq, 1, SUCCESS);
}

TEST(creating_a_device_without_memory_leaves_nothing)
{
	struct vdev_host host = {};

	for (u32 nth = 1; nth <= 1 + TABLE_NODES; nth++) {
		host_heap.fail_in = nth;
		ASSERT(!vdev_create(&host, 1));
		ASSERT_EQ(host_heap.live, 0);
	}
}

static struct vhca_caps query_caps(struct adapter *adapter)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_DEVICE };

	ASSERT_EQ(execute(adapter, &cmd), VHCA_OK);
	return cmd.caps;
}

static void reach_limit(struct adapter *adapter, struct vhca_command create, u32 limit,
			u32 number_shift, enum vhca_opcode destroy)
{
	for (u32 i = 0; i <= limit; i++) {
		create.object = i << number_shift;
		ASSERT_EQ(execute(adapter, &create), i < limit ? VHCA_OK : VHCA_NO_RESOURCES);
	}
	ASSERT_EQ(execute(adapter, &(struct vhca_command) { .opcode = destroy }), VHCA_OK);
	ASSERT_EQ(execute(adapter, &create), VHCA_OK);
}

TEST(rule18_max_cq_is_reached_and_one_more_is_refused)
{
	struct adapter *adapter = adapter_create();

	reach_limit(adapter, cq_command(adapter), query_caps(adapter).max_cq, 0,
		    VHCA_CMD_DESTROY_CQ);
}

TEST(rule18_max_qp_is_reached_and_one_more_is_refused)
{
	struct adapter *adapter = adapter_create();

	reach_limit(adapter, qp_command(cq_create(adapter, 1)), query_caps(adapter).max_qp, 0,
		    VHCA_CMD_DESTROY_QP);
}

TEST(rule18_max_mr_is_reached_and_one_more_is_refused)
{
	struct adapter *adapter = adapter_create();

	reach_limit(adapter, mr_command(adapter), query_caps(adapter).max_mr, VHCA_KEY_INDEX_SHIFT,
		    VHCA_CMD_DESTROY_MR);
}

TEST(rule18_max_srq_is_reached_and_one_more_is_refused)
{
	struct adapter *adapter = adapter_create();

	reach_limit(adapter, srq_command(adapter), query_caps(adapter).max_srq, 0,
		    VHCA_CMD_DESTROY_SRQ);
}

static enum vhca_status join(struct adapter *adapter, u32 qpn, u32 group)
{
	struct vhca_command cmd = mcast_command(VHCA_CMD_ATTACH_MCAST, qpn, group);

	return execute(adapter, &cmd);
}

TEST(rule18_multicast_groups_and_their_members_reach_their_limits)
{
	struct adapter *adapter = adapter_create();
	struct vhca_command create = qp_command(cq_create(adapter, 1));

	create.qp.type = VHCA_QP_UD;
	for (create.object = 0; create.object <= VHCA_MAX_MCAST_QPS; create.object++) {
		ASSERT_EQ(execute(adapter, &create), VHCA_OK);
		ASSERT_EQ(join(adapter, create.object, 0),
			  create.object < VHCA_MAX_MCAST_QPS ? VHCA_OK : VHCA_NO_RESOURCES);
	}
	for (u32 group = 1; group <= VHCA_MAX_MCAST_GROUPS; group++)
		ASSERT_EQ(join(adapter, 0, group),
			  group < VHCA_MAX_MCAST_GROUPS ? VHCA_OK : VHCA_NO_RESOURCES);

	/* A QP that is destroyed is detached from all its multicast groups. */
	MUST(adapter, DESTROY_QP, 0);
	ASSERT_EQ(join(adapter, VHCA_MAX_MCAST_QPS, 0), VHCA_OK);
	ASSERT_EQ(join(adapter, 1, VHCA_MAX_MCAST_GROUPS), VHCA_OK);
}

TEST(rule18_each_vector_takes_an_eq_and_there_are_no_more)
{
	struct adapter *adapter = adapter_create_bare();
	struct vhca_command cmd = eq_command(adapter);

	ASSERT_EQ(query_caps(adapter).vectors, RIG_VECTORS);
	for (cmd.object = 0; cmd.object < RIG_VECTORS; cmd.object++)
		ASSERT_EQ(execute(adapter, &cmd), VHCA_OK);
	ASSERT_EQ(execute(adapter, &cmd), VHCA_BAD_OBJECT);
}

TEST(objects_in_use_cannot_be_destroyed)
{
	struct end end = end_create(adapter_create());

	ASSERT_EQ(COMMAND(end.adapter, DESTROY_CQ, end.cq->number), VHCA_IN_USE);
	MUST(end.adapter, DESTROY_QP, end.qp->number);
	ASSERT_EQ(COMMAND(end.adapter, DESTROY_EQ, VHCA_ASYNC_EQ), VHCA_IN_USE);
	ASSERT_EQ(COMMAND(end.adapter, DESTROY_EQ, 1), VHCA_IN_USE);
	MUST(end.adapter, DESTROY_CQ, end.cq->number);
	MUST(end.adapter, DESTROY_EQ, VHCA_ASYNC_EQ);
	MUST(end.adapter, DESTROY_EQ, 1);
}

TEST(destroying_a_busy_device_leaves_no_memory_timer_or_work)
{
	struct pair pair = pair_create(default_path());
	struct adapter *adapter = pair.a.adapter;
	struct cq *deferring = cq_create_on(eq_create(adapter, 2, 1), 7, 0);
	struct cq *holding = cq_create(adapter, 7), *dying = cq_create(adapter, 7);

	wire_script("q");
	pair_post(&pair, 1, VHCA_WQE_WRITE, 8);
	qp_move(pair.b.qp, VHCA_QPS_ERR);
	doorbell(adapter, VHCA_DB_RECV, pair.b.qp->number, 0);

	for (int i = 0; i < 3; i++) {
		cq_arm(deferring, VHCA_DB_ARM_NEXT);
		ASSERT(cq_inject(deferring, i, CQE_PLAIN));
	}
	MUST(adapter, MODERATE_CQ, holding->number, .moderation = { 8, 100 });
	cq_arm(holding, VHCA_DB_ARM_NEXT);
	ASSERT(cq_inject(holding, 0, CQE_PLAIN));
	dying->ring.header->consumer = 99;
	cq_arm(dying, VHCA_DB_ARM_NEXT);

	adapter_destroy(adapter);
	ASSERT_EQ(host_heap.live, 0);
	ASSERT_EQ(host_next_timer(), HOST_NEVER);
	ASSERT(!host_run_work());
}
