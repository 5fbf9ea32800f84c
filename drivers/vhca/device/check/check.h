/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The checker, as the rest of the device sees it.
 *
 * A QP is being checked while it has a ledger, which comes and goes under both
 * its locks and that of its send CQ. A CQ is while it has a lookout, which does so
 * under the CQ's lock, and outlasts the ledgers of its QPs. Callers test those pointers.
 */

#ifndef _VDEV_CHECK_H
#define _VDEV_CHECK_H

#include <vhca/command.h>

#include "device/packet.h"

struct vdev_carrier;
struct vdev_cq;
struct vdev_mr;
struct vdev_qp;

enum vhca_status vdev_check_start(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_check_stop(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_check_tally(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_check_read(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_check_before_arm(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_check_ah_going(struct vdev *vdev, struct vhca_command *cmd);
/* Once the objects are gone. */
void vdev_check_free(struct vdev *vdev);

/* From commands, whether or not there is a check. */
enum vhca_status vdev_check_attach_qp(struct vdev_qp *qp);
void vdev_check_detach_qp(struct vdev_qp *qp);
void vdev_check_detach_cq(struct vdev_cq *cq);
/* Catches up on all that was held back, so that a command does not overtake it. */
void vdev_check_finish(struct vdev_qp *qp);
void vdev_check_region_going(struct vdev *vdev, const struct vdev_mr *mr, bool at_exit);

/* In any context, before the QP is run. */
void vdev_check_doorbell(struct vdev_qp *qp);
/*
 * From the GSI QP's doorbell, whether or not there is a check. Its messages wait out
 * the latest hold, or a client could connect while its server waits for a CQE, and
 * does not listen yet. No later hold or message makes a wait longer. If this returns
 * true, the QP's timer will run it.
 */
bool vdev_check_delays_gsi(struct vdev_qp *qp);

/* Under sq.lock. These two do a slice of work, and return true if there is more. */
bool vdev_check_admit(struct vdev_qp *qp);
bool vdev_check_release(struct vdev_qp *qp);
bool vdev_check_may_start(struct vdev_qp *qp, u32 index);
bool vdev_check_is_holding(struct vdev_qp *qp);
/* In place of vdev_carrier_transmit(). */
enum vdev_outcome vdev_check_send(struct vdev_carrier *carrier);
/* Looks at a reply from the wire, and says whether it is to be lost. */
bool vdev_check_loses_reply(struct vdev_qp *qp, const struct vdev_packet *reply);
/* A reply from the wire has just ended request @index. Under RCU, with no carrier open. */
void vdev_check_answered(struct vdev_qp *qp, u32 index);
/* Takes over the requests that are done. No carrier is open. */
void vdev_check_collect(struct vdev_qp *qp);
/* The send queue has become empty without CQEs. */
void vdev_check_restart(struct vdev_qp *qp);

/* Under rq.lock. */
/* The QP has been reset. */
void vdev_check_restart_receives(struct vdev_qp *qp);
/* A request from the wire does not fit the path MTU. */
void vdev_check_request_length(struct vdev_qp *qp, const struct vdev_packet *request);
/* The receive that was taken is about to complete ... */
void vdev_check_receive(struct vdev_qp *qp, enum vhca_cqe_status status);
/* ... and this takes the place of vdev_cq_write(). */
bool vdev_check_write_receive(struct vdev_qp *qp, const struct vhca_cqe *cqe, bool solicited);

/* Under the CQ's lock. */
/* The newest @later CQEs count as having come after the arm. */
void vdev_check_armed(struct vdev_cq *cq, u32 later);
/* Whether the newest CQE is to stay out of sight for now. */
bool vdev_check_hides(struct vdev_cq *cq, const struct vhca_cqe *cqe);
void vdev_check_lift_curtain(struct vdev_cq *cq);
/* Whether the event that is due is to wait for vdev_cq_release_event(). */
bool vdev_check_defers(struct vdev_cq *cq);
void vdev_check_event_raised(struct vdev_cq *cq);

#endif
