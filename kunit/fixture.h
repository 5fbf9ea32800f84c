/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each test gets a device of its own, with counters at zero. Whatever it makes
 * with these helpers is destroyed after it, newest first.
 */

#ifndef _VHCA_KUNIT_FIXTURE_H
#define _VHCA_KUNIT_FIXTURE_H

#include <kunit/test.h>
#include <linux/delay.h>

#include "hca/cq.h"
#include "hca/qp.h"

#define DEADLINE (30 * HZ)
#define BUFFER_SIZE (4 * PAGE_SIZE)

#define WAIT_UNTIL(test, condition)							\
	do {										\
		unsigned long deadline = jiffies + DEADLINE;				\
											\
		while (!(condition)) {							\
			KUNIT_ASSERT_TRUE_MSG(test, time_before(jiffies, deadline),	\
					      "still not: %s", #condition);		\
			usleep_range(50, 200);						\
		}									\
	} while (0)

struct fixture {
	struct ib_device *ibdev;
	struct vhca_dev *dev;
	struct ib_pd *pd;
	struct ib_mr *mr;	/* all memory, with all rights */
};

/* A CQ that counts its events. */
struct test_cq {
	struct ib_cq *ibcq;
	atomic_t events;
	atomic_t errors;
	void (*on_event)(struct test_cq *cq);
	void *context;
};

/* A QP that counts its events, with a buffer. */
struct test_qp {
	struct ib_qp *ibqp;
	atomic_t events[IB_EVENT_WQ_FATAL];
	u8 *buffer;
};

int fixture_init(struct kunit *test);
u64 counter(struct kunit *test, enum vhca_counter which);
void set(struct kunit *test, enum vhca_setting setting, u32 value);
void run_on_cpu(struct kunit *test, int cpu);

struct test_cq *make_cq(struct kunit *test, int entries);
void destroy_cq(struct kunit *test, struct test_cq *cq);
/* Each arm of this CQ raises an event, at once and in any context. */
struct test_cq *make_firing_cq(struct kunit *test);

struct test_qp *make_qp(struct kunit *test, struct ib_cq *cq, u32 depth);
void destroy_qp(struct kunit *test, struct test_qp *qp);
/* To RTR, and to RTS. */
void prepare_qp(struct kunit *test, struct test_qp *qp, struct test_qp *peer);
void connect_qp(struct kunit *test, struct test_qp *qp, struct test_qp *peer);
/* A QP that is its own peer. */
struct test_qp *make_loop(struct kunit *test, struct ib_cq *cq, u32 depth);
void move_qp(struct kunit *test, struct test_qp *qp, enum ib_qp_state state);
enum ib_qp_state qp_state(struct kunit *test, struct test_qp *qp);

struct ib_sge sge_of(struct kunit *test, void *bytes, u32 length);
int post_empty_write(struct test_qp *qp, u64 wr_id, int flags);
int post_send(struct kunit *test, struct test_qp *qp, u64 wr_id, u32 length, int flags);
int post_recv(struct kunit *test, struct test_qp *qp, u64 wr_id, u32 length);
/* Returns when the device has done what it can with the QP's posted sends. */
void settle(struct test_qp *qp);
/* Returns when one more CQE is in the send CQ of a connected QP. */
void write_cqe(struct kunit *test, struct test_qp *qp, u64 wr_id);

struct ib_wc expect_wc(struct kunit *test, struct test_cq *cq, u64 wr_id, enum ib_wc_status status);
void expect_empty(struct kunit *test, struct test_cq *cq);

static inline void arm(struct test_cq *cq)
{
	ib_req_notify_cq(cq->ibcq, IB_CQ_NEXT_COMP);
}

/* The EQ of make_cq()'s CQs. */
static inline struct vhca_eq *first_eq(struct kunit *test)
{
	return &((struct fixture *)test->priv)->dev->eqs[1];
}

#endif
