// SPDX-License-Identifier: GPL-2.0
/* Messages with known contents, and the requests that move them. */
#include <string.h>

#include "example.h"

uint8_t *slot(const struct end *end, int n)
{
	return end->memory + (size_t)n * end->options->size;
}

/* Never 0, as new memory is, and different in each byte from the messages around it. */
static uint8_t byte_of(int message, int offset)
{
	return 1 + (message + offset) % 251;
}

void fill(struct end *end, int n, int message)
{
	uint8_t *bytes = slot(end, n);

	for (int i = 0; i < end->options->size; i++)
		bytes[i] = byte_of(message, i);
}

void verify(const struct end *end, int n, int message)
{
	const uint8_t *bytes = slot(end, n);

	for (int i = 0; i < end->options->size; i++)
		if (bytes[i] != byte_of(message, i))
			errx(EXIT_SYMPTOM, "message %d is damaged at byte %d", message, i);
}

bool needs_receive(const struct options *options)
{
	return options->opcode != IBV_WR_RDMA_WRITE && options->opcode != IBV_WR_RDMA_READ;
}

struct ibv_sge slot_sge(const struct end *end, int n)
{
	return (struct ibv_sge) { (uintptr_t)slot(end, n), end->options->size, end->mr->lkey };
}

struct ibv_send_wr request_for(const struct end *end, struct ibv_sge *sge, int to, int flags)
{
	return (struct ibv_send_wr) {
		.wr_id = to,
		.sg_list = sge,
		.num_sge = 1,
		.opcode = end->options->opcode,
		.send_flags = flags,
		.wr.rdma.remote_addr = (uintptr_t)slot(end->peer, to),
		.wr.rdma.rkey = end->peer->mr->rkey,
	};
}

int post_request(struct end *end, struct ibv_send_wr *request)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(end->qp, request, &bad);
}

int post_from(struct end *end, int from, int to, int flags)
{
	struct ibv_sge sge = slot_sge(end, from);
	struct ibv_send_wr request;

	/* With sq_sig_all, a request is signaled without saying so. */
	if (end->options->sq_sig_all)
		flags &= ~IBV_SEND_SIGNALED;
	request = request_for(end, &sge, to, flags);
	return post_request(end, &request);
}

int post(struct end *end, int n, int flags)
{
	return post_from(end, n, n, flags);
}

int post_receive_sge(struct end *end, struct ibv_sge *sge)
{
	struct ibv_recv_wr *bad, request = { .wr_id = sge->addr, .sg_list = sge, .num_sge = 1 };

	return ibv_post_recv(end->qp, &request, &bad);
}

int post_receive(struct end *end, int n)
{
	struct ibv_sge sge = slot_sge(end, n);

	return post_receive_sge(end, &sge);
}

void must_post(int error)
{
	if (error)
		errx(EXIT_SYMPTOM, "cannot post: %s", strerror(error));
}

/* The client posts the requests, so the data goes to the server unless they are reads. */
static struct end *source(struct pair *pair)
{
	return pair->client.options->opcode == IBV_WR_RDMA_READ ? &pair->server : &pair->client;
}

void fill_messages(struct pair *pair)
{
	for (int n = 0; n < pair->client.options->count; n++)
		fill(source(pair), n, n);
}

void post_receives(struct pair *pair)
{
	const struct options *options = pair->server.options;

	for (int n = 0; needs_receive(options) && n < options->count; n++)
		must_post(post_receive(&pair->server, n));
}

void verify_messages(struct pair *pair)
{
	const struct options *options = pair->server.options;

	if (needs_receive(options))
		await_receives(&pair->server, options->count);
	for (int n = 0; n < options->count; n++)
		verify(source(pair)->peer, n, n);
}
