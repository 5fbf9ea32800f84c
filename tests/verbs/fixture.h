/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Connected endpoints on vhca0, and what a test expects of them. Helpers
 * fail the test rather than return an error, and nothing needs to be freed.
 */
#ifndef VHCA_TESTS_FIXTURE_H
#define VHCA_TESTS_FIXTURE_H

#include <endian.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "harness.h"

typedef __u8 u8;
typedef __u32 u32;
typedef __u64 u64;

#define KIB 1024u
#define MIB (1024 * KIB)

#define DEVICE_NAME "vhca0"
#define PORT 1
#define MAX_SGE 32
#define MAX_INLINE 512
#define MAX_RD_ATOMIC 128
/* The device moves a message in bursts of this many bytes. */
#define BURST (64 * KIB)
/* A doorbell moves this many bytes itself, and leaves the rest to a worker. */
#define DOORBELL_BUDGET MIB

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define FULL_ACCESS (IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)
#define BAD_KEY 0xdeadbeef
#define IMMEDIATE htobe32(0x01020304)
#define QKEY 0x11223344
#define GRH_SIZE 40
/* RoCE has no QP 0. */
#define NO_SUCH_QP 0

/*
 * One body, run as the tests ID_rc, ID_uc and ID_ud. In each, tested_type() is
 * that type, and so is every endpoint that is not given another.
 */
#define ON_RC { "_rc", IBV_QPT_RC }
#define ON_UC { "_uc", IBV_QPT_UC }
#define ON_UD { "_ud", IBV_QPT_UD }
#define TEST_EACH_TYPE(id) TEST_VARIANTS(id, TEST_DEFAULT_SECONDS, ON_RC, ON_UC, ON_UD)
#define TEST_CONNECTED(id) TEST_VARIANTS(id, TEST_DEFAULT_SECONDS, ON_RC, ON_UC)
#define TEST_UNRELIABLE(id) TEST_VARIANTS(id, TEST_DEFAULT_SECONDS, ON_UC, ON_UD)
/* TEST_UC() and TEST_UD() add no suffix to the name. */
#define TEST_UC(id) TEST_VARIANTS(id, TEST_DEFAULT_SECONDS, { "", IBV_QPT_UC })
#define TEST_UD(id) TEST_VARIANTS(id, TEST_DEFAULT_SECONDS, { "", IBV_QPT_UD })

static inline enum ibv_qp_type tested_type(void)
{
	return test_variant() ?: IBV_QPT_RC;
}

const char *type_name(enum ibv_qp_type type);

/* Values of ibv_qp_attr.timeout and .rnr_retry */
#define TIMEOUT_NEVER 0
#define TIMEOUT_4_MS 10
#define TIMEOUT_1_S 18
#define RNR_RETRY_FOREVER 7

/* Only a failing test waits this long. It has to allow for an emulated debug kernel. */
#define WAIT_SECONDS 20

struct waiter {
	unsigned int spins;
	double deadline;
};

void keep_waiting(const char *where, const char *what, struct waiter *waiter);

#define WAIT_UNTIL(condition) \
	for (struct waiter waiter_ = {}; !(condition); keep_waiting(HERE, #condition, &waiter_))

/* The new thread gets the first CPU and its caller the last, so that they do race. */
pthread_t start_thread(void *(*body)(void *), void *arg);
void join_thread(pthread_t thread);

/* The device, opened on first use. */
struct ibv_context *context(void);
struct ibv_pd *default_pd(void);
struct ibv_pd *new_pd(void);
struct ibv_device_attr device_attr(void);
struct ibv_port_attr port_attr(void);
u32 port_mtu(void);
/* @length, or as much of it as one message of tested_type() can carry. */
u32 at_most(u32 length);
union ibv_gid gid_at(int index);
int ipv4_gid_index(void);

/* Memory. A buffer is zeroed and starts on a page. */
u8 *new_buffer(size_t size);
struct ibv_mr *new_mr(struct ibv_pd *pd, void *addr, size_t size, unsigned int access);
/* A pattern with no zero byte and no period that a misplaced copy could hide in. */
void fill(void *buf, size_t size, u32 seed);
u32 next_random(u32 *state);
bool is_zero(const void *buf, size_t size);

static inline struct ibv_sge sge_in(const struct ibv_mr *mr, size_t offset, u32 length)
{
	return (struct ibv_sge){ (uintptr_t)mr->addr + offset, length, mr->lkey };
}

/* A CQ with a completion channel of its own. */
struct ibv_cq *new_cq_on_vector(int entries, int vector);
struct ibv_cq *new_cq(int entries);

/* Zero stands for the default. */
struct endpoint_options {
	enum ibv_qp_type type;		/* tested_type(): RC in a plain TEST() */
	size_t size;			/* of the buffer: 16 KiB */
	u32 send_depth, recv_depth;	/* 31 */
	u32 sges;			/* 2 */
	u32 inline_size;
	struct ibv_cq *send_cq;		/* new ones, large enough */
	struct ibv_cq *recv_cq;
	struct ibv_pd *pd;
	struct ibv_srq *srq;
	bool signal_all;
	bool extended;			/* for the ibv_wr_*() calls */
};

/* A QP with its CQs and a buffer that allows every access. */
struct endpoint {
	struct ibv_qp *qp;
	struct ibv_cq *send_cq, *recv_cq;
	struct ibv_qp_cap cap;
	struct ibv_mr *mr;
	u8 *buf;
	size_t size;
	/*
	 * The MR for post_recv(). It is @mr, unless a receive needs an SRQ's PD, or
	 * room before the buffer for a datagram's header.
	 */
	struct ibv_mr *recv_mr;
	/* What the QP is given on its way to RTS. Tests change it beforehand. */
	struct ibv_qp_attr attr;
	struct endpoint *peer;
	/* See ah_of(). */
	struct ibv_ah *ah;
	struct ibv_ah_attr ah_attr;
};

/* What a receive's byte_len counts besides the message. */
static inline u32 header_size(const struct endpoint *ep)
{
	return ep->qp->qp_type == IBV_QPT_UD ? GRH_SIZE : 0;
}

/* post_recv() puts a datagram's header just before the buffer, and its data at the start. */
static inline struct ibv_grh *header_of(const struct endpoint *ep)
{
	return (struct ibv_grh *)(ep->buf - GRH_SIZE);
}

/* The state that a failed send leads to. */
static inline enum ibv_qp_state send_error_state(const struct endpoint *ep)
{
	return ep->qp->qp_type == IBV_QPT_RC ? IBV_QPS_ERR : IBV_QPS_SQE;
}

/* An address handle for attr.ah_attr. It is made on first use, and anew if that has changed. */
struct ibv_ah *ah_of(struct endpoint *ep);

/* Returns an endpoint in RESET, whose destination is its own QP. */
struct endpoint *create_endpoint(struct endpoint_options options);
#define new_endpoint(...) create_endpoint((struct endpoint_options){ __VA_ARGS__ })

/* Two connected endpoints in RTS. The second is ->peer of the one returned. */
struct endpoint *create_pair(struct endpoint_options options);
#define new_pair(...) create_pair((struct endpoint_options){ __VA_ARGS__ })

/* One endpoint in RTS that is its own peer. */
struct endpoint *create_loop(struct endpoint_options options);
#define new_loop(...) create_loop((struct endpoint_options){ __VA_ARGS__ })

/* The attributes that a transition requires. */
int required_mask(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to);
int try_move(struct endpoint *ep, enum ibv_qp_state state);
void move_to(struct endpoint *ep, enum ibv_qp_state state);
/* A failed send is the only way to SQE. It takes an RC QP to the error state. */
void fail_a_send(struct endpoint *ep);
/* Go to RESET and from there to @state, by the shortest way. */
void restart_in(struct endpoint *ep, enum ibv_qp_state state);
/* Set each one's destination and expected PSN from the other. */
void set_peers(struct endpoint *a, struct endpoint *b);
/* Call set_peers(), and restart both in RTS, whatever their state. */
void connect_pair(struct endpoint *a, struct endpoint *b);
struct ibv_qp_attr query_qp(struct endpoint *ep);

static inline enum ibv_qp_state state_of(struct endpoint *ep)
{
	return query_qp(ep).qp_state;
}

/*
 * Requests: signaled, between the starts of the two buffers, unless changed.
 * Datagrams go to attr.dest_qp_num with attr.qkey. Receives go to the SRQ, if
 * there is one; post_recv() adds room for the header, post_recv_list() does not.
 */
struct ibv_send_wr *new_wr(struct endpoint *ep, enum ibv_wr_opcode opcode, u64 id, u32 length);
void set_remote(struct ibv_send_wr *wr, u64 addr, u32 rkey);
int try_post_wr(struct endpoint *ep, struct ibv_send_wr *wr);
int try_post(struct endpoint *ep, enum ibv_wr_opcode opcode, u64 id, u32 length, int flags);
/* A request that needs no receive and moves nothing: an empty write, or a datagram to nobody. */
struct ibv_send_wr *new_nop(struct endpoint *ep, u64 id);
int try_post_nop(struct endpoint *ep, u64 id, int flags);
int try_post_recv_list(struct endpoint *ep, u64 id, struct ibv_sge *sges, int count);
int try_post_recv(struct endpoint *ep, u64 id, u32 length);

#define post_wr(ep, wr) ASSERT_EQ(try_post_wr(ep, wr), 0)
#define post_flagged(ep, opcode, id, length, flags) \
	ASSERT_EQ(try_post(ep, opcode, id, length, flags), 0)
#define post(ep, opcode, id, length) post_flagged(ep, opcode, id, length, IBV_SEND_SIGNALED)
#define post_unsignaled(ep, opcode, id, length) post_flagged(ep, opcode, id, length, 0)
#define post_nop(ep, id) ASSERT_EQ(try_post_nop(ep, id, IBV_SEND_SIGNALED), 0)
#define post_recv_list(ep, id, sges, count) ASSERT_EQ(try_post_recv_list(ep, id, sges, count), 0)
#define post_recv(ep, id, length) ASSERT_EQ(try_post_recv(ep, id, length), 0)

struct operation {
	const char *name;
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode completes_as;
	int remote_access;
	bool takes_receive, immediate, fetches, atomic;
};

#define OPERATIONS 7
extern const struct operation operations[OPERATIONS];
const struct operation *operation_of(enum ibv_wr_opcode opcode);
bool type_has(enum ibv_qp_type type, const struct operation *op);
/* The next operation that tested_type() supports, or NULL. Every type supports the first. */
const struct operation *next_operation(const struct operation *op);

/* Variadic, since checkpatch would take the loop's variable for an expression. */
#define for_each_operation(op...) \
	for (const struct operation *op = operations; op; op = next_operation(op))

/* Completions. expect_wc() waits for the next one and returns it. */
struct ibv_wc await_wc_at(const char *where, struct ibv_cq *cq);
struct ibv_wc expect_wc_at(const char *where, struct ibv_cq *cq, u64 id, enum ibv_wc_status status);
void expect_empty_at(const char *where, struct ibv_cq *cq);
void expect_idle_at(const char *where, struct endpoint *ep);
void expect_working_at(const char *where, struct endpoint *ep);

#define await_wc(cq) await_wc_at(HERE, cq)
#define expect_wc(cq, id, status) expect_wc_at(HERE, cq, id, status)
#define expect_ok(cq, id) expect_wc(cq, id, IBV_WC_SUCCESS)
#define expect_flushed(cq, id) expect_wc(cq, id, IBV_WC_WR_FLUSH_ERR)
/* The CQ is empty now. That does not prove that no completion is on its way. */
#define expect_empty(cq) expect_empty_at(HERE, cq)
/*
 * No send completion is outstanding: that of a marker posted now comes next.
 * On UD the marker goes to nobody, and counts in "dropped_no_peer".
 */
#define expect_idle(ep) expect_idle_at(HERE, ep)
/* A message gets to the peer intact, and nothing else completes before it. */
#define expect_working(ep) expect_working_at(HERE, ep)

#endif /* VHCA_TESTS_FIXTURE_H */
