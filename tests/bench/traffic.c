// SPDX-License-Identifier: GPL-2.0
/* Bandwidth, message rate and latency, for vhca and its peers. */

#include <err.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>

#include "link.h"

#define LIST 32
#define BYTES_IN_FLIGHT (4 * MIB)
#define LOST_SECONDS 60
#define MAX_TIMINGS 100000

static double time_request(struct end *end, enum ibv_wr_opcode opcode, uint32_t size)
{
	struct ibv_sge sge;
	struct ibv_send_wr wr = make_request(end, opcode, &sge, size);
	double start = seconds();

	post(end, &wr);
	while (!take_sends(end))
		;
	return (seconds() - start) * 1e6;
}

double time_read(struct end *end)
{
	return time_request(end, IBV_WR_RDMA_READ, SMALL);
}

/* One thread drives both ends, which leaves a CPU to devices that can use it. */
void *run_stream(void *argument)
{
	struct stream *stream = argument;
	struct end *client = &stream->link->client;
	/* Small requests are signaled once in a burst, as fast programs do. */
	unsigned int burst = stream->size <= 4 * KIB && client->shape.qps == 1 ? LIST : 1;
	unsigned int depth = stream->size < BYTES_IN_FLIGHT / QUEUE_DEPTH ?
			     QUEUE_DEPTH : BYTES_IN_FLIGHT / stream->size;
	unsigned long posted = 0, completed = 0, received = 0;
	struct ibv_send_wr wrs[LIST];
	double start = seconds(), now;
	struct ibv_sge sge;
	bool more = true;

	for (unsigned int i = 0; i < burst; i++) {
		wrs[i] = make_request(client, stream->opcode, &sge, stream->size);
		wrs[i].wr_id = burst;
		wrs[i].send_flags &= i == burst - 1 ? ~0 : ~IBV_SEND_SIGNALED;
		wrs[i].next = (i + 1) % stream->per_doorbell ? &wrs[i + 1] : NULL;
	}

	while (more || completed < posted || received < posted) {
		unsigned long limit = (completed < received ? completed : received) + depth;

		for (; more && posted + burst <= limit; posted += burst)
			for (unsigned int i = 0; i < burst; i += stream->per_doorbell)
				post(client, &wrs[i]);
		completed += take_sends(client);
		received = stream->opcode == IBV_WR_SEND ? received + take_receives(client->peer) :
							   posted;
		now = seconds();
		more = now < start + stream->seconds;
		if (now > start + LOST_SECONDS)
			errx(1, "%s has lost a message",
			     ibv_get_device_name(client->pd->context->device));
	}
	/* An iWARP write completes before it has arrived. */
	if (is_iwarp(client))
		time_read(client);
	stream->rate = posted / (seconds() - start);
	return NULL;
}

static double rate(struct link *link, enum ibv_wr_opcode opcode, uint32_t size,
		   unsigned int per_doorbell, double seconds)
{
	struct stream stream = { link, opcode, size, per_doorbell, seconds, 0 };

	run_stream(&stream);
	return stream.rate;
}

double write_rate(struct link *link, double seconds)
{
	return rate(link, IBV_WR_RDMA_WRITE, SMALL, 1, seconds) / 1000;
}

static void sample_bandwidth(enum figure figure, enum ibv_wr_opcode opcode, uint32_t size,
			     double seconds)
{
	for_each_device()
		record(figure, device,
		       rate(link_on(device, 0), opcode, size, 1, seconds) * size / MIB);
}

void measure_bandwidth(void)
{
	sample_bandwidth(WRITE_BANDWIDTH, IBV_WR_RDMA_WRITE, 64 * KIB, SAMPLE_SECONDS);
	sample_bandwidth(READ_BANDWIDTH, IBV_WR_RDMA_READ, 64 * KIB, SAMPLE_SECONDS);
	/* A peer on another node would echo the sends. */
	if (!devices[VHCA].is_remote)
		sample_bandwidth(SEND_BANDWIDTH, IBV_WR_SEND, 64 * KIB, SAMPLE_SECONDS);
}

void measure_rate(void)
{
	for_each_device()
		record(SINGLE_WRITES, device, write_rate(link_on(device, 0), SAMPLE_SECONDS));
	for_each_device()
		record(LISTED_WRITES, device, rate(link_on(device, 0), IBV_WR_RDMA_WRITE, SMALL,
						   LIST, SAMPLE_SECONDS) / 1000);
}

static struct {
	size_t count;
	double values[MAX_TIMINGS];
} timings;

struct exchange {
	struct link *link;
	uint32_t size;
	enum waiting waiting;
	double seconds;
	atomic_bool last;	/* set before the client's last message */
};

unsigned int send_message(struct end *end, uint32_t size, unsigned int outstanding)
{
	struct ibv_sge sge;
	struct ibv_send_wr wr = make_request(end, IBV_WR_SEND, &sge, size);

	post(end, &wr);
	outstanding++;
	do {
		outstanding -= take_sends(end);
	} while (outstanding == QUEUE_DEPTH);
	return outstanding;
}

void arm(struct end *end, enum waiting waiting)
{
	if (waiting == EVENTS)
		must(!ibv_req_notify_cq(end->recv_cq, 0));
}

/* The CQ was armed before the message could be sent, so each has its event. */
void await_message(struct end *end, enum waiting waiting)
{
	struct ibv_cq *cq;
	void *context;

	if (waiting == EVENTS) {
		must(!ibv_get_cq_event(end->channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
	}
	while (!take_receives(end))
		if (waiting == YIELD)
			sched_yield();
}

void drain(struct end *end, unsigned int outstanding)
{
	while (outstanding)
		outstanding -= take_sends(end);
}

static void *run_server(void *argument)
{
	struct exchange *exchange = argument;
	struct end *end = &exchange->link->server;
	unsigned int outstanding = 0;

	for (bool last = false; !last;) {
		await_message(end, exchange->waiting);
		last = exchange->last;
		if (!last)
			arm(end, exchange->waiting);
		outstanding = send_message(end, exchange->size, outstanding);
	}
	drain(end, outstanding);
	return NULL;
}

static void *run_client(void *argument)
{
	struct exchange *exchange = argument;
	struct end *end = &exchange->link->client;
	double start = seconds(), before = start;
	unsigned int outstanding = 0;

	for (timings.count = 0; !exchange->last; timings.count++) {
		double now;

		exchange->last = before > start + exchange->seconds ||
				 timings.count == MAX_TIMINGS - 1;
		*next_waiting(end) = exchange->last ? EVENTS : exchange->waiting;
		arm(end, exchange->waiting);
		outstanding = send_message(end, exchange->size, outstanding);
		await_message(end, exchange->waiting);
		now = seconds();
		timings.values[timings.count] = (now - before) * 1e6 / 2;
		before = now;
	}
	drain(end, outstanding);
	return NULL;
}

/* Leaves the halved round trips in @timings, and returns their median. */
static double ping_pong(struct link *link, uint32_t size, enum waiting waiting, double seconds)
{
	struct exchange exchange = { link, size, waiting, seconds, false };

	if (!link->client.peer) {
		run_client(&exchange);
	} else {
		arm(&exchange.link->server, waiting);
		on_two_cpus(run_client, &exchange, run_server, &exchange);
	}
	return percentile(timings.values, timings.count, 50);
}

double send_latency(struct link *link, uint32_t size)
{
	return fmin(ping_pong(link, size, SPIN, SAMPLE_SECONDS / 2),
		    ping_pong(link, size, YIELD, SAMPLE_SECONDS / 2));
}

double request_latency(struct end *end, enum ibv_wr_opcode opcode, uint32_t size)
{
	double last = seconds() + SAMPLE_SECONDS;

	for (timings.count = 0; timings.count < MAX_TIMINGS && seconds() < last; timings.count++)
		timings.values[timings.count] = time_request(end, opcode, size);
	return percentile(timings.values, timings.count, 50);
}

/* Each figure comes from the way of polling that suits the device better. */
static void sample_send_latency(enum device device)
{
	struct link *link = link_on(device, 0);
	double median = ping_pong(link, SMALL, SPIN, SAMPLE_SECONDS);
	double tail = percentile(timings.values, timings.count, 99);

	record(SEND_LATENCY, device, fmin(median, ping_pong(link, SMALL, YIELD, SAMPLE_SECONDS)));
	record(SEND_LATENCY_99, device, fmin(tail, percentile(timings.values, timings.count, 99)));
}

void measure_latency(void)
{
	for_each_device()
		sample_send_latency(device);
	for_each_device()
		record(READ_LATENCY, device,
		       request_latency(&link_on(device, 0)->client, IBV_WR_RDMA_READ, SMALL));
	for_each_device()
		record(EVENT_LATENCY, device,
		       ping_pong(link_on(device, 0), SMALL, EVENTS, SAMPLE_SECONDS));
}

void measure_sweep(void)
{
	for (int step = 0; step < SWEEP_SIZES; step++) {
		sample_bandwidth(SWEEP_BANDWIDTH + step, IBV_WR_RDMA_WRITE, sweep_size(step),
				 SAMPLE_SECONDS / 2);
		for_each_device()
			record(SWEEP_LATENCY + step, device,
			       ping_pong(link_on(device, 0), sweep_size(step), SPIN,
					 SAMPLE_SECONDS / 2));
	}
}

struct costs {
	double requests;
	double mmio;
	double interrupts;
};

/* Makes @mark the counters' values, and returns their growth for 100 requests. */
static struct costs costs_since(struct costs *mark, enum device device)
{
	struct costs before = *mark;
	double hundreds;

	mark->requests = read_counter(device, "requests");
	mark->mmio = read_counter(device, "mmio_writes");
	mark->interrupts = read_counter(device, "interrupts");
	hundreds = (mark->requests - before.requests) / 100;
	return (struct costs) {
		.mmio = (mark->mmio - before.mmio) / hundreds,
		.interrupts = (mark->interrupts - before.interrupts) / hundreds,
	};
}

static void sample_bus(enum device device)
{
	struct link *link = link_on(device, 0);
	struct costs mark = {}, costs;

	costs_since(&mark, device);
	record(LONG_WRITES, device, rate(link, IBV_WR_RDMA_WRITE, MIB, 1, SAMPLE_SECONDS));
	record(LONG_WRITE_MMIO, device, costs_since(&mark, device).mmio);
	write_rate(link, SAMPLE_SECONDS);
	record(SMALL_WRITE_MMIO, device, costs_since(&mark, device).mmio);
	ping_pong(link, SMALL, EVENTS, SAMPLE_SECONDS);
	costs = costs_since(&mark, device);
	record(EVENT_MMIO, device, costs.mmio);
	record(EVENT_INTERRUPTS, device, costs.interrupts);
}

void measure_buses(void)
{
	if (devices[PCI].address) {
		sample_bus(VHCA);
		sample_bus(PCI);
	}
}

void measure_pairs(void)
{
	struct stream streams[2];

	for (int i = 0; i < 2; i++)
		streams[i] = (struct stream) {
			link_on(VHCA, i), IBV_WR_RDMA_WRITE, SMALL, 1, 2 * SAMPLE_SECONDS, 0
		};

	record(ONE_PAIR, VHCA, write_rate(streams[0].link, 2 * SAMPLE_SECONDS));
	on_two_cpus(run_stream, &streams[0], run_stream, &streams[1]);
	record(TWO_PAIRS, VHCA, (streams[0].rate + streams[1].rate) / 1000);
}
