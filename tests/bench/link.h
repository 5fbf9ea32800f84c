/* SPDX-License-Identifier: GPL-2.0 */
/* Two ends of one driver, connected by rdma_cm, which siw cannot do without. */

#ifndef VHCA_BENCH_LINK_H
#define VHCA_BENCH_LINK_H

#include <rdma/rdma_cma.h>

#include "bench.h"

#define QUEUE_DEPTH 128
#define BUFFER_SIZE sweep_size(SWEEP_SIZES - 1)

/* Where a buffer is, for the other end. */
struct remote_buffer {
	uint64_t address;
	uint32_t key;
};

#define MAX_SGES 30
#define MAX_QPS 100

/* All zero is one RC QP, with the classic calls. */
struct shape {
	enum ibv_qp_type type;
	unsigned int qps;	/* that take turns, on the same CQs */
	uint32_t sges;		/* in each request */
	uint32_t inline_bytes;	/* if not 0, each request is inline */
	bool has_srq;
	bool is_extended;	/* uses ibv_wr_*() and ibv_start_poll() */
};

/* An end has its own PD, CQs and buffer. */
struct end {
	struct shape shape;
	struct rdma_cm_id *id;	/* of the latest RC QP */
	struct ibv_pd *pd;
	struct ibv_qp *qp;	/* takes the next request */
	struct ibv_qp *qps[MAX_QPS];
	unsigned int turn;
	struct ibv_srq *srq;
	struct ibv_ah *ah;
	struct ibv_sge sges[MAX_SGES];
	struct ibv_comp_channel *channel;	/* of @recv_cq */
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_mr *mr;
	struct remote_buffer remote;
	struct end *peer;	/* NULL if it is on another node */
};

/* Between uses, no send is outstanding and each end has all its receives posted. */
struct link {
	struct end client;
	struct end server;
};

/* A device has two links, numbered 0 and 1, each made at its first use. */
struct link *link_on(enum device device, int number);
/* Returns false if the device cannot make a link of that shape. */
bool open_link(struct link *link, enum device device, struct shape shape);
/* Makes one more RC connection between the ends, and takes it down again. */
void connect_once(const struct link *link, enum device device);
/* The server's end of a link to another node. It prints a line once it listens. */
struct end *accept_remote(const struct device_info *device);
void await_disconnect(struct end *end);

struct ibv_qp *create_qp(const struct end *end, struct ibv_srq *srq, uint32_t depth);
/* The attributes of a QP that rdma_cm has connected, for connect_qp(). iWARP has none. */
struct ibv_qp_attr path_of(const struct end *end);
void connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer, struct ibv_qp_attr path);

static inline bool is_iwarp(const struct end *end)
{
	return end->pd->context->device->transport_type == IBV_TRANSPORT_IWARP;
}

/* requests.c */

#define QKEY 0x11111111

struct ibv_mr *register_memory(struct ibv_pd *pd, void *memory, size_t size);
/* From the start of our buffer to the start of the peer's. Signaled. */
struct ibv_send_wr make_request(struct end *end, enum ibv_wr_opcode opcode, struct ibv_sge *sge,
				uint32_t size);
void post(struct end *end, struct ibv_send_wr *wr);
void post_receives(struct end *end, unsigned int count);
/* Polls once, and returns the sum of the wr_ids. */
unsigned int take_sends(struct end *end);
/* Polls once, posts as many new receives as have completed, and returns that count. */
unsigned int take_receives(struct end *end);

/* traffic.c */

struct stream {
	struct link *link;
	enum ibv_wr_opcode opcode;
	uint32_t size;
	unsigned int per_doorbell;
	double seconds;
	double rate;	/* out: requests per second */
};

void *run_stream(void *stream);
/* The rate of 64 B writes, one per doorbell, in thousands per second. */
double write_rate(struct link *link, double seconds);
/* The median of the halved round trips of sends, in microseconds, for threads that poll. */
double send_latency(struct link *link, uint32_t size);
/* The median time of one request, in microseconds. */
double request_latency(struct end *end, enum ibv_wr_opcode opcode, uint32_t size);
/* The time of one small read, in microseconds. */
double time_read(struct end *end);

#define SMALL 64

enum waiting {
	SPIN,
	YIELD,	/* both CPUs are taken, and a peer's workers may need one */
	EVENTS,
	NO_MORE,
};

/* A message tells a peer on another node how to wait for the next. */
static inline uint8_t *next_waiting(struct end *end)
{
	return end->mr->addr;
}

/* Sends a message. Returns the sends that are @outstanding then; waits only at a full queue. */
unsigned int send_message(struct end *end, uint32_t size, unsigned int outstanding);
void arm(struct end *end, enum waiting waiting);
void await_message(struct end *end, enum waiting waiting);
void drain(struct end *end, unsigned int outstanding);

#endif
