// SPDX-License-Identifier: GPL-2.0
/* callers WAY...: posts to a full queue in each of those ways, which have different stacks. */

#include <pthread.h>
#include <string.h>

#include "layer.h"

/* The name that C++ would give queue::refill(ibv_qp *). */
int refill(struct ibv_qp *qp) __asm__("_ZN5queue6refillEP6ibv_qp");

static inline __attribute__((always_inline)) int inlined(struct ibv_qp *qp)
{
	struct ibv_recv_wr request = {}, *refused;

	return ibv_post_recv(qp, &request, &refused); /* inlined */
}

static __attribute__((noinline)) int direct(struct ibv_qp *qp)
{
	return inlined(qp); /* direct */
}

__attribute__((noinline)) int refill(struct ibv_qp *qp)
{
	return inlined(qp);
}

/* Its return address is more than a page from the next. */
static __attribute__((noinline)) int large(struct ibv_qp *qp)
{
	char frame[100000];

	__asm__ volatile("" : : "r"(frame) : "memory");
	return direct(qp) + frame[0];
}

static void *in_thread(void *qp)
{
	return direct(qp) ? NULL : qp;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	for (int i = 1; i < argc; i++) {
		struct ibv_qp *qp = layer_open();

		if (!strcmp(argv[i], "direct"))
			direct(qp); /* main */
		else if (!strcmp(argv[i], "layer"))
			layer_receive(qp);
		else if (!strcmp(argv[i], "callback"))
			layer_call_back(direct, qp);
		else if (!strcmp(argv[i], "large"))
			large(qp);
		else if (!strcmp(argv[i], "large-callback"))
			layer_call_back(large, qp);
		else if (!strcmp(argv[i], "member"))
			refill(qp);
		else if (!pthread_create(&thread, NULL, in_thread, qp))
			pthread_join(thread, NULL);
	}
	return 0;
}
