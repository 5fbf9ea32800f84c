/* SPDX-License-Identifier: GPL-2.0 */
/* Event queues, and the events that wait for room in them. */

#ifndef _VDEV_QUEUE_EQ_H
#define _VDEV_QUEUE_EQ_H

#include <vhca/event.h>

#include "device/adapter.h"
#include "device/memory/pages.h"

/* An event's code is its type or, for a CQ error, VHCA_EQE_TYPES plus its syndrome. */
#define VDEV_EVENT_CODES (VHCA_EQE_TYPES + VHCA_SYNDROMES)

/* An object's link to an EQ. It counts the events that find the EQ full, so none is lost. */
struct vdev_event_source {
	struct vdev_eq *eq;
	u32 object;
	u32 deferred[VDEV_EVENT_CODES];
	struct list_head link;
};

struct vdev_eq {
	struct vdev_object object;
	struct vdev *vdev;
	struct vdev_pages pages;
	u32 entries;
	u32 users;
	struct vdev_event_source device_events;

	spinlock_t lock;	/* for the fields below, and the sources' counts and links */
	u32 produced;
	u32 consumed;
	bool armed;
	struct list_head waiting;	/* sources with deferred events; empty unless full */
};

enum vhca_status vdev_eq_create(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_eq_destroy(struct vdev_eq *eq, struct vhca_command *cmd);
void vdev_eq_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 eqn, u32 consumed);
void vdev_eq_post_device_event(struct vdev *vdev, enum vhca_eqe_type type);

void vdev_eq_attach(struct vdev_event_source *source, struct vdev_eq *eq, u32 object);
void vdev_eq_detach(struct vdev_event_source *source);
void vdev_eq_post(struct vdev_event_source *source, enum vhca_eqe_type type,
		  enum vhca_eqe_syndrome syndrome);

#endif
