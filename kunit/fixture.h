/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each test gets a device with its counters and settings at zero. Whatever it makes
 * with these helpers is destroyed after it, newest first.
 *
 * ib_core's MAD layer is kept off that device, so that QP 1 and all the EQs are
 * the test's own. A case's parameter is the type of its QPs; without one, RC.
 */

#ifndef _VHCA_KUNIT_FIXTURE_H
#define _VHCA_KUNIT_FIXTURE_H

#include <kunit/test.h>
#include <linux/delay.h>
#include <rdma/ib_mad.h>

#include "hca/objects.h"

#define DEADLINE (30 * HZ)
#define BUFFER_SIZE (4 * PAGE_SIZE)
/* The one length that every type of QP takes. */
#define MESSAGE_BYTES IB_MGMT_MAD_SIZE
#define GRH_BYTES sizeof(struct ib_grh)
#define ALL_RIGHTS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ | \
		    IB_ACCESS_REMOTE_ATOMIC)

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
	enum ib_qp_type qp_type;
	struct test_qp *gsi;
	u64 counted_before[VHCA_COUNTERS];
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
	struct ib_ud_wr to;	/* where its datagrams go */
};

/* An SRQ whose receives all share a buffer for one message. */
struct test_srq {
	struct ib_srq *ibsrq;
	atomic_t limit_events;
	u8 *buffer;
	struct ib_sge sge;
};

/* For KUNIT_CASE_PARAM(). */
const void *all_types(const void *previous, char *name);
const void *connected_types(const void *previous, char *name);
const void *unreliable_types(const void *previous, char *name);
const void *datagram_types(const void *previous, char *name);
const void *srq_types(const void *previous, char *name);

/* A device takes long to add, so the cases of a suite that leaves its EQs alone share one. */
int add_shared_device(struct kunit_suite *suite);
void remove_shared_device(struct kunit_suite *suite);
int fixture_init(struct kunit *test);
int fixture_init_with_mad_layer(struct kunit *test);
/* Asserts that @object is neither NULL nor an error, and calls @action on it after the test. */
void add_cleanup(struct kunit *test, kunit_action_t *action, void *object);
void *allocate(struct kunit *test, size_t size);
struct ib_pd *make_pd(struct kunit *test);
u64 counter(struct kunit *test, enum vhca_counter which);
void set(struct kunit *test, enum vhca_setting setting, u32 value);
/* Gives the bus a copy of its ops for the case to change, until unpatch_bus() or the case's end. */
struct vhca_bus_ops *patch_bus(struct kunit *test);
void unpatch_bus(void);
const struct vhca_bus_ops *real_bus_ops(void);
/* Calls @step once: after the device has run the next such command, before the driver goes on. */
void after_command(struct kunit *test, enum vhca_opcode opcode, void (*step)(void *data),
		   void *data);
/* Lets the case destroy an object twice. */
void ignore_bad_objects(struct kunit *test);
void run_on_cpu(struct kunit *test, int cpu);
/* @run must not return before kthread_should_stop(). */
struct task_struct *spawn_thread(struct kunit *test, int (*run)(void *data), void *data, int cpu);
void stop_thread(struct kunit *test, struct task_struct *thread);

struct test_cq *make_cq(struct kunit *test, int entries);
void destroy_cq(struct kunit *test, struct test_cq *cq);
/* Each arm of this CQ raises an event, at once and in any context. */
struct test_cq *make_firing_cq(struct kunit *test);
/* A CQ that ib_core polls. */
struct ib_cq *alloc_core_cq(struct kunit *test, int entries, enum ib_poll_context context);
void free_core_cq(struct kunit *test, struct ib_cq *cq);

struct test_srq *make_srq(struct kunit *test, struct ib_pd *pd, u32 depth);
void destroy_srq(struct kunit *test, struct test_srq *srq);
int post_srq_recv(struct test_srq *srq, u64 wr_id);

/* From a GID of the port to that same GID. */
struct rdma_ah_attr path_from(struct kunit *test, u8 gid_index);
struct ib_ah *make_ah(struct kunit *test, struct ib_pd *pd, struct rdma_ah_attr path);

/* There is only one GSI QP: while it exists, the others of its case are UD. */
struct test_qp *make_qp(struct kunit *test, struct ib_cq *cq, u32 depth);
struct test_qp *make_qp_on_srq(struct kunit *test, struct ib_cq *cq, u32 depth,
			       struct test_srq *srq);
void destroy_qp(struct kunit *test, struct test_qp *qp);
/* From RESET to INIT, to RTR, and to RTS; and from any state to RTS. */
int init_qp(struct test_qp *qp);
void prepare_qp(struct kunit *test, struct test_qp *qp, struct test_qp *peer);
void connect_qp(struct kunit *test, struct test_qp *qp, struct test_qp *peer);
void reconnect_qp(struct kunit *test, struct test_qp *qp, struct test_qp *peer);
/* A QP that is its own peer. */
struct test_qp *make_loop(struct kunit *test, struct ib_cq *cq, u32 depth);
void move_qp(struct kunit *test, struct test_qp *qp, enum ib_qp_state state);
enum ib_qp_state qp_state(struct kunit *test, struct test_qp *qp);

struct ib_sge sge_of(struct kunit *test, void *bytes, u32 length);
/* A request that succeeds and takes no receive: an empty write, or a datagram to nobody. */
int post_nop(struct test_qp *qp, u64 wr_id, int flags);
/* A send to the peer, for any type of QP. @sge may be NULL. */
struct ib_ud_wr send_wr(struct test_qp *qp, u64 wr_id, struct ib_sge *sge, int flags);
/* Both send MESSAGE_BYTES. The bad send is unsignaled, and has a wrong lkey. */
int post_send(struct kunit *test, struct test_qp *qp, u64 wr_id, int flags);
int post_bad_send(struct kunit *test, struct test_qp *qp, u64 wr_id);
/* With room for @length bytes, behind the header if there is one. */
int post_recv(struct kunit *test, struct test_qp *qp, u64 wr_id, u32 length);
/* Returns when the device has done what it can with the QP's posted sends. */
void wait_for_sends(struct test_qp *qp);
/* Returns when one more CQE is in the send CQ of a connected QP. */
void write_cqe(struct kunit *test, struct test_qp *qp, u64 wr_id);

struct ib_wc expect_wc(struct kunit *test, struct test_cq *cq, u64 wr_id, enum ib_wc_status status);
void expect_empty(struct kunit *test, struct test_cq *cq);

static inline bool is_datagram(const struct test_qp *qp)
{
	return qp->ibqp->qp_type == IB_QPT_UD || qp->ibqp->qp_type == IB_QPT_GSI;
}

static inline bool is_reliable(const struct test_qp *qp)
{
	return qp->ibqp->qp_type == IB_QPT_RC;
}

static inline void arm(struct test_cq *cq)
{
	ib_req_notify_cq(cq->ibcq, IB_CQ_NEXT_COMP);
}

/* Makes an EQ again, after vhca_eq_destroy(). */
static inline int remake_eq(struct vhca_eq *eq)
{
	return vhca_eq_create(eq->dev, eq->eqn, VHCA_EQ_BUDGET, "again", eq->handle);
}

/* The EQ of make_cq()'s CQs. */
static inline struct vhca_eq *first_eq(struct kunit *test)
{
	return &((struct fixture *)test->priv)->dev->eqs[1];
}

#endif
