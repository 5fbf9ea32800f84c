/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The transport. A doorbell has the engine run a QP's requester, which cuts requests into bursts.
 * xmit.c hands each burst to the responder of a peer on this host, which returns its reply; or to
 * the QP's net operations, and then the reply comes later.
 */

#ifndef _VDEV_TRANSPORT_H
#define _VDEV_TRANSPORT_H

#include "device/queue/qp.h"
#include "host_net.h"

#define VDEV_RNR_RETRY_FOREVER 7
/* What a burst costs of a pass's budget, beside the bytes that it copies. */
#define VDEV_BURST_COST (VDEV_MAX_BURST / VDEV_BUDGET_WQES)

/* Packets, as the port's counters have them. */
struct vdev_traffic {
	u32 packets;
	u32 words;
};

/*
 * A transmit context. It is open for one pass of a requester, under sq.lock and RCU. From the
 * first burst on it holds the peer's rq.lock, which also covers the payload of a reply.
 */
struct vdev_xmit {
	struct vdev_qp *qp;
	struct vdev_qp *destination;	/* the local QP with dest_qpn; may not be connected to us */
	struct vdev_qp *peer;		/* @destination, once it is locked */
	bool on_wire;			/* for a UD QP: destinations that are not local are */
	struct vdev_burst request;
	struct vdev_burst reply;
	struct vdev_traffic sent, received;	/* to and from @peer; counted at the close */
};

/* engine.c */
enum vdev_job {
	VDEV_JOB_PASS = 1 << 0,
	VDEV_JOB_RESPOND = 1 << 1,	/* see struct vdev_net_ops */
};

void vdev_engine_init(struct vdev_qp *qp);
void vdev_engine_doorbell(struct vdev *vdev, enum vhca_doorbell kind, u32 qpn, u32 index);
/* Does some passes, and leaves the rest to the QP's work item. May sleep. */
void vdev_engine_run(struct vdev_qp *qp);
/* In any context. Has the QP's tasklet or its work item run it, whichever is quicker. */
void vdev_engine_run_later(struct vdev_qp *qp);
/* In any context. Has the QP's tasklet do @jobs, a mask of enum vdev_job. */
void vdev_engine_defer(struct vdev_qp *qp, u32 jobs);
/* Does one pass, under sq.lock. Returns true if more could be done right away. */
bool vdev_engine_pass(struct vdev_qp *qp);

/* requester.c, under sq.lock. */
void vdev_requester_set_psn(struct vdev_qp *qp, u32 psn);
/* Returns true if more could be sent right away. */
bool vdev_requester_pass(struct vdev_qp *qp);
/* Has the next pass send all that is not acknowledged again. This costs no retry. */
void vdev_requester_go_back(struct vdev_sq *sq);
/* Takes the reply of a local peer. Returns the bytes that it copied. */
u32 vdev_requester_take_reply(struct vdev_qp *qp, const struct vdev_burst *reply);
/* Takes a reply from the wire, under RCU. The caller sees to it that a pass follows. */
void vdev_requester_receive(struct vdev_qp *qp, const struct vdev_burst *reply);

/* xmit.c */
void vdev_xmit_open(struct vdev_xmit *xmit, struct vdev_qp *qp);
/*
 * Opens a context only to look at a peer on this host, even if packets to it take the wire. Returns
 * whether an adapter on this host has the peer's GID.
 */
bool vdev_xmit_open_local(struct vdev_xmit *xmit, struct vdev_qp *qp);
void vdev_xmit_close(struct vdev_xmit *xmit);
/* Locks and returns a connected QP's local peer; NULL if none would take our packets. */
struct vdev_qp *vdev_xmit_lock_peer(struct vdev_xmit *xmit);
/* Takes @request to the peer's responder, or to the wire. */
enum vdev_outcome vdev_xmit_deliver(struct vdev_xmit *xmit, const struct vdev_burst *request);
/* Why an RC QP gets no reply. Under its sq.lock, with no transmit context open. */
enum vhca_wait vdev_xmit_diagnose(struct vdev_qp *qp, u32 *peer_psn);

/* xmit->request goes through the filter, and is then delivered. */
static inline enum vdev_outcome vdev_xmit_filter(struct vdev_xmit *xmit)
{
	if (unlikely(xmit->qp->sq.is_filtered))
		return xmit->qp->filter->send(xmit);
	return vdev_xmit_deliver(xmit, &xmit->request);
}

/* Before that it goes through the monitor. */
static inline enum vdev_outcome vdev_xmit_send(struct vdev_xmit *xmit)
{
	if (unlikely(xmit->qp->monitor))
		return xmit->qp->monitor->send(xmit);
	return vdev_xmit_filter(xmit);
}

/* responder.c and message.c, under rq.lock. The payload of @reply may point into @reply. */
enum vdev_outcome vdev_responder_receive(struct vdev_qp *qp, const struct vdev_burst *request,
					 struct vdev_burst *reply);
/* Tells a monitor why @request is about to fail, or to be dropped. */
void vdev_responder_explain(struct vdev_qp *qp, const struct vdev_burst *request,
			    enum vhca_reason reason);

enum vdev_place_result {
	VDEV_PLACED,
	/* Nothing has changed. What follows from these depends on the transport. */
	VDEV_PAYLOAD_GONE,
	VDEV_NO_RECEIVE,
	VDEV_NO_PAGE,
	VDEV_INVALID,
	VDEV_DENIED,
	/* The QP is in the error state, and its consumer has been told. */
	VDEV_FAILED_INVALID,
	VDEV_FAILED_ACCESS,
	VDEV_FAILED_OPERATION,
};

enum vdev_place_result vdev_message_place(struct vdev_qp *qp, const struct vdev_burst *request);

/* paging.c, under RCU and the lock of that side. */

static inline struct vdev_page_fault *vdev_paging_state(struct vdev_qp *qp, enum vhca_side side)
{
	return side == VHCA_REQUESTER ? &qp->sq.page_fault : &qp->rq.page_fault;
}

/* Makes @miss the pending fault, and raises no event. */
void vdev_paging_hold(struct vdev_qp *qp, struct vdev_page_fault *fault,
		      const struct vdev_miss *miss);
/*
 * For @length bytes of @buffer that could not be accessed, of @needed in all. Returns true if that
 * side of the QP now has a page fault, after which it is to try again; and false for an error.
 * A requester's @psn is 0.
 */
bool vdev_paging_fault(struct vdev_qp *qp, enum vhca_side side, u32 psn,
		       const struct vdev_buffer *buffer, u32 length, u32 needed);
/* Likewise, for the next bytes of the receive in rq.wqe. */
bool vdev_paging_fault_in_receive(struct vdev_qp *qp, u32 psn, u32 length, u32 needed);
enum vdev_outcome vdev_paging_nak(const struct vdev_burst *request, struct vdev_burst *reply);
/* A peer on the wire learns of a fault's end only by trying, so its waits grow with each NAK. */
u8 vdev_paging_next_rnr_timer(struct vdev_qp *qp);

/* resume.c */
enum vhca_status vdev_paging_query(struct vdev_qp *qp, struct vhca_command *cmd);
enum vhca_status vdev_paging_resume(struct vdev_qp *qp, struct vhca_command *cmd);

/* datagram.c, under RCU. Fills in @datagram from the WQE, or gives the reason not to send it. */
bool vdev_datagram_prepare(struct vdev_xmit *xmit, struct vdev_datagram *datagram,
			   enum vdev_outcome *outcome);
enum vdev_outcome vdev_datagram_deliver(struct vdev_xmit *xmit, const struct vdev_burst *request);
/* These return false if the adapter has no such UD QP, or none in the multicast group. */
bool vdev_datagram_to_qp(struct vdev *vdev, u32 qpn, const struct vdev_burst *request,
			 enum vdev_outcome *outcome);
bool vdev_datagram_to_group(struct vdev *vdev, const u8 *mgid, const struct vdev_burst *request,
			    enum vdev_outcome *outcome);

/* mcast.c. A QP keeps its place in @qpns, so a sender misses no member when another detaches. */
struct vdev_mcast_group {
	u8 mgid[VDEV_GID_SIZE];
	u32 number;
	u32 members;
	u32 qpns[VHCA_MAX_MCAST_QPS];	/* VHCA_MULTICAST_QPN in a place that is free */
	struct rcu_head rcu;
};

enum vhca_status vdev_mcast_attach(struct vdev_qp *qp, struct vhca_command *cmd);
enum vhca_status vdev_mcast_detach(struct vdev_qp *qp, struct vhca_command *cmd);
void vdev_mcast_detach_all(struct vdev_qp *qp);
/* For commands, and under RCU. */
struct vdev_mcast_group *vdev_mcast_find(struct vdev *vdev, const u8 *mgid);

/* port.c */
bool vdev_port_register(struct vdev *vdev);
void vdev_port_unregister(struct vdev *vdev);
enum vhca_status vdev_port_set_link(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_port_set_mtu(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_port_add_gid(struct vdev *vdev, struct vhca_command *cmd);
enum vhca_status vdev_port_del_gid(struct vdev *vdev, struct vhca_command *cmd);
/* Counts a burst of a QP of @type that is lost because it exceeds the port's active MTU. */
void vdev_port_count_too_long(struct vdev *vdev, enum vhca_qp_type type,
			      const struct vdev_burst *burst);

/* These are called under RCU. They find only ports that are up, and can return NULL. */
const struct vhca_gid *vdev_port_gid(struct vdev *vdev, u32 index);
/* The GID @raw, which is probably at @index. */
const struct vhca_gid *vdev_port_find_gid(struct vdev *vdev, const u8 *raw, u32 index);
/* Any GID of the netdev @interface. */
const struct vhca_gid *vdev_port_gid_on(struct vdev *vdev, u32 interface);
/* The adapter on this host that has @dgid in @network. @from, if not NULL, is preferred. */
struct vdev *vdev_port_route(struct vdev *from, const u8 *dgid, u64 network,
			     struct vdev_route *route);
/* The adapter on this host that has a connected QP's destination GID. */
struct vdev *vdev_port_route_qp(struct vdev_qp *qp, struct vdev_route *route);
/* The adapter that has @dgid on the netdev of @rx, or for the loopback on any netdev. */
struct vdev *vdev_port_route_rx(struct vdev_rx *rx, const u8 *dgid);
/* The adapter in @network that comes after @previous, or with NULL the first. */
struct vdev *vdev_port_next(struct vdev *previous, u64 network);

/* Adds @packets that have @length bytes of payload in all. */
static inline struct vdev_traffic vdev_traffic_add(struct vdev_traffic traffic, u32 packets,
						   u32 length)
{
	traffic.packets += packets;
	traffic.words += (packets * (IB_BTH_BYTES + IB_ICRC_BYTES) + round_up(length, 4)) / 4;
	return traffic;
}

static inline struct vdev_traffic vdev_traffic_of_packet(u32 length)
{
	return vdev_traffic_add((struct vdev_traffic) {}, 1, length);
}

static inline void vdev_port_count_tx(struct vdev *vdev, struct vdev_traffic traffic)
{
	vdev_count_many(vdev, VHCA_COUNT_TX_PACKETS, traffic.packets);
	vdev_count_many(vdev, VHCA_COUNT_TX_WORDS, traffic.words);
}

static inline void vdev_port_count_rx(struct vdev *vdev, struct vdev_traffic traffic)
{
	vdev_count_many(vdev, VHCA_COUNT_RX_PACKETS, traffic.packets);
	vdev_count_many(vdev, VHCA_COUNT_RX_WORDS, traffic.words);
}

/* Traffic between two adapters on this host, which may be the same. */
static inline void vdev_port_count_local(struct vdev *from, struct vdev *to,
					 struct vdev_traffic traffic)
{
	vdev_port_count_tx(from, traffic);
	vdev_port_count_rx(to, traffic);
}

static inline const struct vhca_gid *vdev_port_sgid(struct vdev_qp *qp)
{
	return vdev_port_find_gid(qp->vdev, qp->attr.sgid, qp->attr.sgid_index);
}

static inline bool vdev_port_is_wired(const struct vdev *vdev)
{
	return READ_ONCE(vdev->port.wired);
}

/* Whether even a peer on this host is reached by packets. */
static inline bool vdev_port_forces_wire(struct vdev *vdev)
{
	return vdev_setting(vdev, VHCA_SET_FORCE_WIRE) && vdev_port_is_wired(vdev);
}

/* Whether the burst's packets fit the port's active MTU. Counts the burst if not. */
static inline bool vdev_port_fits(struct vdev *vdev, enum vhca_qp_type type,
				  const struct vdev_burst *burst)
{
	if (likely(min(burst->length, burst->mtu) <= vdev_port_mtu(vdev)))
		return true;
	vdev_port_count_too_long(vdev, type, burst);
	return false;
}

/* Whether VHCA_SET_LOSE_ACKS drops the reply that the adapter is about to send. */
static inline bool vdev_port_loses_reply(struct vdev *vdev)
{
	return unlikely(vdev_setting(vdev, VHCA_SET_LOSE_ACKS)) &&
	       atomic_dec_if_positive(&vdev->settings[VHCA_SET_LOSE_ACKS]) >= 0;
}

static inline bool vdev_mtu_is_valid(u32 mtu)
{
	return is_power_of_2(mtu) && mtu >= VHCA_MIN_MTU && mtu <= VHCA_MAX_MTU;
}

static inline u64 vdev_ack_timeout_ns(u8 code)
{
	return 4096ULL << code;
}

/* Soft-RoCE and some adapters round a limit on reads and atomics up to a power of two. */
static inline u32 vdev_round_rd_atomic(u32 limit)
{
	return limit ? roundup_pow_of_two(limit) : 0;
}

#endif
