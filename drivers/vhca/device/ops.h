/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How the core (device.c, transport/, queue/ and memory/) reaches the rest of the device.
 *
 * wire/, fault/ and check/ are features. Each adds commands to the device, and installs a table
 * of operations on the objects that it acts on:
 *
 *	net	carries a QP's packets to and from other hosts		wire/
 *	filter	fails a QP's requests, and drops or delays its packets	fault/
 *	monitor	watches a QP or a CQ, and may delay its work		check/
 *
 * A filter or a monitor that is not installed costs a test of its pointer.
 */

#ifndef _VDEV_OPS_H
#define _VDEV_OPS_H

#include "burst.h"

struct vdev_cq;
struct vdev_eq;
struct vdev_qp;
struct vdev_srq;
struct vdev_xmit;

/* Runs a command. One member is set; the last four get the object that the command names. */
struct vdev_handler {
	enum vhca_status (*device)(struct vdev *vdev, struct vhca_command *cmd);
	enum vhca_status (*eq)(struct vdev_eq *eq, struct vhca_command *cmd);
	enum vhca_status (*cq)(struct vdev_cq *cq, struct vhca_command *cmd);
	enum vhca_status (*srq)(struct vdev_srq *srq, struct vhca_command *cmd);
	enum vhca_status (*qp)(struct vdev_qp *qp, struct vhca_command *cmd);
};

/*
 * These may sleep. exit() and detach_qp() are called for every feature, even if its init() or
 * attach_qp() has failed, or was never reached because that of another feature failed.
 */
struct vdev_feature {
	bool (*init)(struct vdev *vdev);
	void (*exit)(struct vdev *vdev);	/* optional */
	bool (*attach_qp)(struct vdev_qp *qp);
	void (*detach_qp)(struct vdev_qp *qp);	/* once the QP has been reset */
	struct vdev_handler commands[VHCA_CMD_OPCODES];
};

extern const struct vdev_feature vdev_wire_feature, vdev_fault_feature, vdev_check_feature;

/* The most packets in a burst for net->send(). The last of them asks for an ACK. */
#define VDEV_NET_BURST_PACKETS 32U

/* Every QP has these. */
struct vdev_net_ops {
	/* Under sq.lock and RCU. If the QP may not send now, it is run again when it may. */
	bool (*may_send)(struct vdev_qp *qp);
	/* Likewise. The reply comes later, through vdev_requester_receive(). */
	enum vdev_outcome (*send)(struct vdev_qp *qp, const struct vdev_burst *request);
	/* From the QP's tasklet. Sends the replies that are due. */
	void (*respond)(struct vdev_qp *qp);
	/* Under rq.lock. The responder's page fault is over. */
	void (*resume)(struct vdev_qp *qp);
	/* Under both of the QP's locks, before a command changes its attributes. */
	void (*modify)(struct vdev_qp *qp, enum vhca_qp_state new_state);
};

/* Installed, removed and called under sq.lock. */
struct vdev_filter_ops {
	/* Sets or clears sq.is_filtered. A filter that has nothing left to do may remove itself. */
	void (*begin_pass)(struct vdev_qp *qp);
	/* Before and after each burst. Sends delayed packets, and returns their cost. */
	u32 (*send_delayed)(struct vdev_xmit *xmit);
	/* The status with which the request that is starting is to fail, or success. */
	enum vhca_cqe_status (*start)(struct vdev_qp *qp);
	/* Wraps vdev_xmit_deliver(), while sq.is_filtered is set. */
	enum vdev_outcome (*send)(struct vdev_xmit *xmit);
	/* Whether to drop a reply that has come from the wire. */
	bool (*drops_reply)(struct vdev_qp *qp);
	/* The QP is being reset. */
	void (*reset)(struct vdev_qp *qp);
};

/* Installed and removed under both of the QP's locks and its send CQ's. */
struct vdev_qp_monitor_ops {
	/*
	 * In any context and under no lock, so these can race with the removal. The first comes
	 * before the QP can see the WQEs up to the masked index @end, and the second after.
	 */
	void (*posted)(struct vdev_qp *qp, u32 end);
	void (*doorbell)(struct vdev_qp *qp);
	/* Does the work that was delayed, so that a command does not overtake it. May sleep. */
	void (*catch_up)(struct vdev_qp *qp);

	/* Under sq.lock. The first two return true if they need another pass. */
	bool (*begin_pass)(struct vdev_qp *qp);
	bool (*end_pass)(struct vdev_qp *qp);
	/* Whether the next WQE may start. */
	bool (*may_start)(struct vdev_qp *qp);
	/* Wraps vdev_xmit_filter(). */
	enum vdev_outcome (*send)(struct vdev_xmit *xmit);
	/* For a reply from the wire: before it is processed, and after it has ended a request. */
	bool (*drops_reply)(struct vdev_qp *qp, const struct vdev_burst *reply);
	void (*replied)(struct vdev_qp *qp, u32 index);
	/*
	 * Returns the index, from sq.completed to sq.done, up to which requests may complete. Those
	 * from sq.counted to sq.done have become done since the last call.
	 */
	u32 (*may_complete)(struct vdev_qp *qp);
	/* Also under the CQ's lock. @cqe, of the request before sq.completed, is to be written. */
	void (*complete)(struct vdev_qp *qp, struct vhca_cqe *cqe);
	/* The send queue has been emptied without CQEs. */
	void (*discard)(struct vdev_qp *qp);

	/* Under rq.lock. The receive in rq.wqe is about to complete. */
	void (*receive)(struct vdev_qp *qp, const struct vhca_cqe *cqe);
	/* Wraps vdev_buffer_copy() for the payload of an RDMA write. */
	enum vdev_copy_result (*write)(const struct vdev_buffer *target,
				       const struct vdev_burst *request);
	/* How long a response is to wait before it goes on the wire, in nanoseconds. */
	u64 (*response_delay)(struct vdev_qp *qp);

	/*
	 * Under the rq.lock of @qp, which fails or drops @request. If @qp has no monitor, this is
	 * called through that of the request's sender.
	 */
	void (*rejected)(struct vdev_qp *qp, const struct vdev_burst *request,
			 enum vhca_reason reason);
	/*
	 * Under sq.lock and RCU. A datagram finds no QP on this host. If @request is NULL, the one
	 * in sq.wqe could not even be addressed.
	 */
	void (*unroutable)(struct vdev_qp *qp, const struct vdev_burst *request,
			   enum vhca_reason reason);
	/* Under sq.lock. A fault hits the QP, or the request or the burst of sq.wqe. */
	void (*injected)(struct vdev_qp *qp, enum vhca_fault_kind kind);
	/* A command is about to move the QP to @state, or to destroy it. These may sleep. */
	void (*before_modify)(struct vdev_qp *qp, enum vhca_qp_state state);
	void (*before_destroy)(struct vdev_qp *qp);

	/* A packet does not fit the path MTU. Under sq.lock for a reply, or else rq.lock. */
	void (*bad_length)(struct vdev_qp *qp, const struct vdev_burst *packet);
	/* Under either lock. A completion has found one of the QP's CQs full. */
	void (*overrun)(struct vdev_qp *qp, struct vdev_cq *cq, u64 wr_id, u32 stack);
};

/* Installed, removed and called under cq->lock, but for destroy(). An overrun is fatal. */
struct vdev_cq_monitor_ops {
	/* @cqe has been stored in @slot. Returns false to put off vdev_cq_publish(). */
	bool (*written)(struct vdev_cq *cq, const struct vhca_cqe *cqe, struct vhca_cqe *slot);
	/* The newest @later CQEs count as having come after the arm. */
	void (*armed)(struct vdev_cq *cq, u32 later);
	/* Whether the event that is due is to wait for vdev_cq_release_event(). */
	bool (*defers_event)(struct vdev_cq *cq);
	void (*event_raised)(struct vdev_cq *cq);
	/* CQEs that might have been written by now, but for the monitor's delays. */
	u32 (*delayed)(struct vdev_cq *cq);
	void (*resized)(struct vdev_cq *cq);
	void (*destroy)(struct vdev_cq *cq);
};

/* Installed on the adapter for all its life. */
struct vdev_monitor_ops {
	/* From the command, while the MR still works. */
	void (*destroy_mr)(struct vdev *vdev, const struct vdev_mr *mr, bool owner_is_exiting);
	/* From the GSI QP's doorbell. If this returns true, sq.timer will run the QP. */
	bool (*delays_gsi)(struct vdev_qp *qp);
};

#endif
