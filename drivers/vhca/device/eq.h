/* SPDX-License-Identifier: GPL-2.0 */
/* Event queues, and the events that wait for room in them. */

#ifndef _VDEV_EQ_H
#define _VDEV_EQ_H

#include <vhca/event.h>

#include "adapter.h"
#include "pages.h"

/* An event's code is its type or, for a CQ error, VHCA_EQE_TYPES plus its syndrome. */
#define VDEV_EVENT_CODES (VHCA_EQE_TYPES + VHCA_SYNDROMES)

/* What ties an object to an EQ. Deferring an event needs no memory but this. */
struct vdev_source {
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
	struct vdev_source own;	/* for events of no object */

	spinlock_t lock;	/* for the rest, and for its sources */
	u32 produced;
	u32 consumed;
	bool armed;
	struct list_head waiting;	/* sources, in turn; empty unless the EQ is full */
};

enum vhca_status vdev_eq_create(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_eq_destroy(struct vdev *vdev, struct vhca_command *cmd);
void vdev_eq_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 eqn, u32 consumed);
/* An event of the adapter as a whole. */
void vdev_eq_announce(struct vdev *vdev, enum vhca_eqe_type type);

void vdev_source_attach(struct vdev_source *source, struct vdev_eq *eq, u32 object);
void vdev_source_detach(struct vdev_source *source);
void vdev_source_post(struct vdev_source *source, enum vhca_eqe_type type,
		      enum vhca_eqe_syndrome syndrome);

#endif
