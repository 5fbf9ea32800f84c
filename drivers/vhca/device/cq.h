/* SPDX-License-Identifier: GPL-2.0 */
/* Completion queues: writing CQEs, arming, moderation, and CQ errors. */

#ifndef _VDEV_CQ_H
#define _VDEV_CQ_H

#include "eq.h"
#include "ring.h"

/* In order: each takes in the one before. */
enum vdev_arm {
	VDEV_UNARMED,
	VDEV_ARMED_SOLICITED,
	VDEV_ARMED_NEXT,
	VDEV_EVENT_HELD,	/* the event is due, and moderation delays it */
};

struct vdev_lookout;

struct vdev_cq {
	struct vdev_object object;
	struct vdev *vdev;
	struct vdev_source completions;
	struct vdev_source errors;
	u32 users;
	bool is_user;
	bool is_stock;
	u64 queue_depths;	/* that its QPs asked for, less those of SRQs */
	struct vhca_owner owner;

	spinlock_t lock;	/* for the rest */
	struct vdev_ring ring;
	u32 produced;
	u32 consumed;
	u32 reserved;		/* entries, for the requests of stock QPs that are under way */
	u32 since_event;	/* CQEs since the last event; saturates */
	u32 since_solicited;	/* CQEs since the last solicited one; saturates */
	enum vdev_arm arm;
	bool overrunning;
	bool dead;

	struct vhca_moderation moderation;
	u32 held;		/* CQEs that the held event stands for */
	struct vdev_timer timer;
	struct vdev_lookout *lookout;	/* see check/check.h */
};

enum vhca_status vdev_cq_create(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_cq_moderate(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_cq_resize(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_cq_destroy(struct vdev *vdev, struct vhca_command *cmd);
void vdev_cq_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 cqn, u32 seen);

/*
 * Reserves an entry, which the next CQE uses up. Fails if the CQ is full though it is as deep as
 * its queues, an SRQ of @srq_depth included.
 */
bool vdev_cq_reserve(struct vdev_cq *cq, u32 srq_depth);
/* For requests that end without a CQE. */
void vdev_cq_unreserve(struct vdev_cq *cq, u32 count);

/* These return false if the completion was lost. */
bool vdev_cq_write_locked(struct vdev_cq *cq, const struct vhca_cqe *cqe, bool solicited);
bool vdev_cq_write(struct vdev_cq *cq, const struct vhca_cqe *cqe, bool solicited);

/* For checks and faults, under the lock. */
void vdev_cq_publish(struct vdev_cq *cq);
/* Raises an event that is being held, if there is one. */
void vdev_cq_release_event(struct vdev_cq *cq);
void vdev_cq_overrun(struct vdev_cq *cq);
void vdev_cq_fail_access(struct vdev_cq *cq, enum vhca_eqe_syndrome syndrome);

static inline bool vdev_cq_is_dead(const struct vdev_cq *cq)
{
	return READ_ONCE(cq->dead);
}

#endif
