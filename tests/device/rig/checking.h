/* SPDX-License-Identifier: GPL-2.0 */
/* Checks and their findings, and faults. */

#ifndef VHCA_TESTS_CHECKING_H
#define VHCA_TESTS_CHECKING_H

#include "rig.h"

#define MS NSEC_PER_MSEC
/* Longer than a check holds anything, and than default_path()'s retries take. */
#define LONG_ENOUGH NSEC_PER_SEC

/* Of the end @a. All zero is like end_create(). */
struct shape {
	u32 depth;
	u32 cq_depth;
	u32 cq_flags;
	struct qp_kind kind;
};

#define STOCK_SHAPE(sq_depth, cq_depth) \
	((struct shape) { sq_depth, cq_depth, VHCA_CQ_USER | VHCA_CQ_STOCK, \
			  .kind.flags = VHCA_QP_STOCK })

/* Connected, on one adapter, with an owner, and under a check. */
struct pair checked_pair_as(struct shape shape);
struct pair checked_pair(void);
void check_start(struct adapter *adapter, u32 seed);
void check_stop(struct adapter *adapter);

/* What a post does that finds @ring full, short of ringing. */
void ring_refuse(struct ring *ring, u64 wr_id);

struct send_wqe unsignaled(struct send_wqe wqe);
/* From @a to @b of a pair of UD QPs, through the address handle @ah. */
struct send_wqe datagram_wqe(const struct pair *pair, u64 wr_id, u32 ah);
/* Goes from timer to timer until @cq has something to poll. Returns how long that took. */
u64 await_cqe(struct cq *cq);
void await_and_expect_cqe(const char *where, struct cq *cq, u64 wr_id, u32 status);
#define AWAIT_CQE(cq, wr_id, status) await_and_expect_cqe(HERE, cq, wr_id, VHCA_CQE_##status)

struct vhca_finding_totals tally(struct adapter *adapter, s32 pid, u32 kinds);
#define EXPECT_FINDINGS(adapter, number) ASSERT_EQ(tally(adapter, 0, 0).findings, number)

/* Compares every field. The owner is the adapter's, and the count 1, unless they are given. */
void expect_finding(const char *where, struct qp *qp, u32 index, struct vhca_finding expected);
#define EXPECT_FINDING(qp, index, name, ...) \
	expect_finding(HERE, qp, index, \
		       (struct vhca_finding) { .kind = VHCA_FOUND_##name, __VA_ARGS__ })

#define SET_FAULT(adapter, slot, name, ...) \
	MUST(adapter, SET_FAULT, slot, .fault = { .kind = VHCA_FAULT_##name, __VA_ARGS__ })
struct vhca_fault fault_query(struct adapter *adapter, u32 slot);

#endif
