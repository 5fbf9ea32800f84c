// SPDX-License-Identifier: GPL-2.0

#include "wire.h"

struct wire wire;

void wire_script(const char *script)
{
	wire = (struct wire) { .script = script };
}

static char next_action(void)
{
	if (!wire.script || !*wire.script)
		return '.';
	return wire.script[1] == '*' ? *wire.script : *wire.script++;
}

enum vdev_outcome __wrap_vdev_responder_receive(struct vdev_qp *responder,
						const struct vdev_burst *request,
						struct vdev_burst *reply)
{
	enum vdev_outcome outcome;
	char action = next_action();

	if (wire.count < WIRE_LOG) {
		wire.log[wire.count].time = vdev_host_now();
		wire.log[wire.count].psn = request->psn;
		wire.log[wire.count].length = request->length;
	}
	wire.count++;

	if (wire.carry)
		return wire.carry(responder, request, reply);
	if (action == 'q')
		return VDEV_NO_REPLY;
	outcome = wire_deliver(responder, request, reply);
	return action == 'a' && outcome == VDEV_REPLIED ? VDEV_NO_REPLY : outcome;
}
