// SPDX-License-Identifier: GPL-2.0
/* The far end of a link between two nodes. */

#include "link.h"

/* Echoes each message. A message says how to wait for the next one. */
void run_peer(const struct device_info *device)
{
	struct end *end = accept_remote(device);
	enum waiting waiting = EVENTS;
	unsigned int outstanding = 0;

	do {
		await_message(end, waiting);
		waiting = *next_waiting(end);
		arm(end, waiting);
		outstanding = send_message(end, SMALL, outstanding);
	} while (waiting != NO_MORE);
	await_disconnect(end);
}

void stop_peer(void)
{
	struct end *end = &link_on(VHCA, 0)->client;

	*next_waiting(end) = NO_MORE;
	drain(end, send_message(end, SMALL, 0));
	await_message(end, YIELD);
	must(!rdma_disconnect(end->id));
}
