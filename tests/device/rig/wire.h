/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Intercepts requests on their way to the responder, by the linker's --wrap. A request here is a
 * burst if it is delivered locally, and one packet on the wire.
 */

#ifndef VHCA_TESTS_WIRE_H
#define VHCA_TESTS_WIRE_H

#include "device/transport/transport.h"
#include "network.h"

#define WIRE_LOG 64

struct wire {
	/*
	 * What happens to each request to come: '.' nothing, 'q' the request is lost,
	 * 'a' its reply is lost. '*' repeats the one before for ever.
	 */
	const char *script;
	/* If set, this gets each request instead, and may pass it to wire_deliver(). */
	enum vdev_outcome (*carry)(struct vdev_qp *responder, const struct vdev_burst *request,
				   struct vdev_burst *reply);

	/* Requests that were sent, lost ones too, and the first few of them. */
	u32 count;
	struct {
		u64 time;
		u32 psn;
		u32 length;
	} log[WIRE_LOG];
};

extern struct wire wire;

/* The most bytes in one request. */
static inline u32 wire_max_burst(u32 mtu)
{
	return on_wire() ? mtu : VDEV_MAX_BURST;
}

/* Also clears the log. */
void wire_script(const char *script);

#define wire_deliver __real_vdev_responder_receive
typeof(vdev_responder_receive) __real_vdev_responder_receive, __wrap_vdev_responder_receive;

#endif
