/* SPDX-License-Identifier: GPL-2.0 */
/* What the device shows besides completions: events, counters, settings, log and rings. */
#ifndef VHCA_TESTS_OBSERVE_H
#define VHCA_TESTS_OBSERVE_H

#include <rdma/rdma_user_rxe.h>

#include "fixture.h"

/*
 * Each EQ delivers in order. So the expect_no_*() calls raise a marker event
 * on the same EQ, wait for it, and fail if another came first. For completion
 * events that is vector 0.
 */
void expect_event_at(const char *where, struct ibv_cq *cq);
void expect_no_event_at(const char *where, struct ibv_cq *cq);
void expect_async_at(const char *where, enum ibv_event_type type, const void *object);
void expect_no_async_at(const char *where);

#define arm(cq) ASSERT_EQ(ibv_req_notify_cq(cq, 0), 0)
#define arm_solicited(cq) ASSERT_EQ(ibv_req_notify_cq(cq, 1), 0)
#define expect_event(cq) expect_event_at(HERE, cq)
#define expect_no_event(cq) expect_no_event_at(HERE, cq)
/*
 * Wait for this event of a QP, CQ or SRQ, or of context() for the port and the
 * device. Others that come first are kept for later.
 */
#define expect_async(type, object) expect_async_at(HERE, type, object)
#define expect_no_async() expect_no_async_at(HERE)

/* Go to SQD and ask for IBV_EVENT_SQ_DRAINED. */
void start_draining(struct endpoint *ep);

/* Counters belong to the device: the tests assume that nobody else uses it. */
u64 counter(const char *name);

/*
 * Since the last watch_drops() or expect_drops(), exactly @count messages
 * were dropped, all of them for @cause, which names a counter.
 */
void watch_drops(void);
void expect_drops_at(const char *where, const char *cause, u64 count);

#define expect_drops(cause, count) expect_drops_at(HERE, cause, count)
#define expect_no_drops() expect_drops("", 0)

/* A setting gets its old value back when the test is over. */
int try_set(const char *name, const char *text);
void set(const char *name, unsigned int value);
u64 setting(const char *name);

/* For "lose_acks": more replies than any test causes. */
#define ALL_REPLIES 1000

/* Add a fault, in the words of "vhca fault". All are cleared when the test is over. */
__printf(1, 2) void inject(const char *fmt, ...);
void clear_faults(void);
/* How often the first fault of this kind has fired. */
u64 times_fired(const char *kind);

/* The check lasts until the file that this returns is closed, or the test is over. */
int start_check(unsigned int seed);

/* Open the kernel's log at its end, and find the next line that has @word. */
int open_log(void);
const char *next_log_line(int log, const char *word);

/* The one ring of this process that holds @entries, as the library has mapped it. */
struct rxe_queue_buf *find_ring(u32 entries);

/* One of the port's standard counters, by the three parts of its name. */
u64 port_counter(const char *kind, const char *direction, const char *what);

#endif /* VHCA_TESTS_OBSERVE_H */
