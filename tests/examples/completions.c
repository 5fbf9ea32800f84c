// SPDX-License-Identifier: GPL-2.0
/* Waiting for completions, by spinning or on events. */
#include <poll.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "example.h"

long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void sleep_ms(int ms)
{
	if (ms)
		usleep(ms * 1000);
}

/* A shared CQ may give a completion of another queue, which is counted for that one. */
bool poll_one(struct end *end, struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int found = ibv_poll_cq(cq, 1, &wc);

	if (found < 0)
		errx(EXIT_SYMPTOM, "cannot poll");
	if (!found)
		return false;
	if (wc.status != IBV_WC_SUCCESS)
		errx(EXIT_SYMPTOM, "a request failed: %s", ibv_wc_status_str(wc.status));

	if (wc.qp_num != end->qp->qp_num)
		end = end->peer;
	if (wc.opcode & IBV_WC_RECV)
		end->receives++;
	else
		end->sends++;
	return true;
}

void arm(struct ibv_cq *cq)
{
	if (ibv_req_notify_cq(cq, 0))
		errx(EXIT_SYMPTOM, "cannot ask for an event");
}

void await_event(struct end *end)
{
	struct pollfd channel = { .fd = end->channel->fd, .events = POLLIN };
	struct ibv_cq *cq;
	void *context;

	if (poll(&channel, 1, DEADLINE_MS) != 1 || ibv_get_cq_event(end->channel, &cq, &context))
		errx(EXIT_SYMPTOM, "no event in %d ms", DEADLINE_MS);
	ibv_ack_cq_events(cq, 1);
}

static void await_one(struct end *end, struct ibv_cq *cq)
{
	long deadline = now_ms() + DEADLINE_MS;

	for (bool late = false; !poll_one(end, cq); late = now_ms() > deadline) {
		if (late)
			errx(EXIT_SYMPTOM, "no completion in %d ms", DEADLINE_MS);
		if (!end->options->events) {
			sched_yield();
			continue;
		}
		arm(cq);
		if (poll_one(end, cq))
			return;
		await_event(end);
	}
}

void await_sends(struct end *end, int total)
{
	while (end->sends < total)
		await_one(end, end->send_cq);
}

void await_receives(struct end *end, int total)
{
	while (end->receives < total)
		await_one(end, end->receive_cq);
}
