// SPDX-License-Identifier: GPL-2.0
/*
 * The requester's PSNs run free in 32 bits, and are cut to 24 in packets:
 *
 *	unacked_psn <= cursor_psn <= unsent_psn <= next_psn
 *
 * @cursor and @cursor_psn are the request and the packet to send next. A retry
 * takes them back to the oldest packet that is not acknowledged. On UC and UD,
 * to have sent a packet acknowledges it.
 *
 * On the wire at most @window packets are unacknowledged. A retry halves it, since
 * all that follows a lost packet is wasted, and it grows back by one with each
 * reply that brings progress.
 */

#include "carrier.h"
#include "datagram.h"
#include "key.h"
#include "qp.h"
#include "stray.h"

#define PACKET_COST (VDEV_MAX_RUN / VDEV_SLICE_WQES)
#define LEAST_WINDOW 8
/* A receiver answers a batch of 64 packets at once. Several keep both ends at work. */
#define GREATEST_WINDOW 256
#define RNR_DOUBLINGS 10
#define RETRIES_PER_DOUBLING 16

/* The RNR timer's encoding, in units of 10 us: 65536, 1, 2, 3, 4, 6, 8, 12 ... */
static u64 rnr_delay_ns(u8 code)
{
	u32 units;

	if (code < 2)
		units = code ?: 65536;
	else
		units = (2 + code % 2) << (code / 2 - 1);
	return units * 10ULL * NSEC_PER_USEC;
}

static void set_deadline(struct vdev_sq *sq, u64 delay_ns)
{
	sq->at.deadline = vdev_host_now() + delay_ns;
}

/* On the wire the next deadline is sure to come, so the timer may as well run on. */
static void clear_deadline(struct vdev_sq *sq)
{
	if (unlikely(sq->at.deadline)) {
		sq->at.deadline = 0;
		sq->at.rnr_waiting = false;
		if (!sq->at.on_wire) {
			sq->at.timer_due = 0;
			vdev_timer_stop(&sq->timer);
		}
	}
}

static struct vdev_request *oldest(struct vdev_sq *sq)
{
	return vdev_sq_request(sq, sq->at.done);
}

static u32 end_psn(const struct vdev_qp *qp, const struct vdev_request *request)
{
	return request->first_psn + vdev_packets(request->length, qp->attr.mtu);
}

static u32 offset_at(const struct vdev_qp *qp, const struct vdev_request *request, u32 psn)
{
	return (psn - request->first_psn) * qp->attr.mtu;
}

/* Makes sq.wqe the WQE of a request that has started. */
static inline bool load(struct vdev_qp *qp, u32 index)
{
	return likely(qp->sq.at.wqe_valid && qp->sq.at.wqe_index == index) ||
	       vdev_sq_reload(qp, index);
}

static void go_back(struct vdev_sq *sq)
{
	sq->at.cursor = sq->at.done;
	sq->at.cursor_psn = sq->at.unacked_psn;
	clear_deadline(sq);
}

static void retry(struct vdev_qp *qp)
{
	if (qp->sq.at.retries++ >= qp->attr.retry_count) {
		vdev_sq_fail(qp, VHCA_CQE_RETRY_EXC_ERR);
		return;
	}
	vdev_count(qp->vdev, VHCA_COUNT_RETRIES);
	qp->sq.at.window = max(qp->sq.at.window / 2, LEAST_WINDOW);
	go_back(&qp->sq);
}

/*
 * Late replies can tell of one loss many times before anything has been sent again,
 * and on the wire until what was sent again has been answered.
 */
static void retry_on_reply(struct vdev_qp *qp)
{
	struct vdev_sq_progress *at = &qp->sq.at;

	if (at->cursor_psn == at->unacked_psn || at->recovering)
		return;
	at->recovering = at->on_wire;
	retry(qp);
}

/* The peer's timer is only a least wait, and endless retries at its shortest would eat a CPU. */
static u64 endless_delay_ns(struct vdev_sq *sq)
{
	if (sq->at.endless_retries < RNR_DOUBLINGS * RETRIES_PER_DOUBLING)
		sq->at.endless_retries++;
	return rnr_delay_ns(1) << (sq->at.endless_retries / RETRIES_PER_DOUBLING);
}

static void retry_after_rnr(struct vdev_qp *qp, u8 timer)
{
	u64 delay = rnr_delay_ns(timer);
	struct vdev_sq *sq = &qp->sq;

	if (sq->at.rnr_waiting)
		return;
	if (qp->attr.rnr_retry == VDEV_RNR_RETRY_FOREVER) {
		delay = max(delay, endless_delay_ns(sq));
	} else if (sq->at.rnr_retries++ >= qp->attr.rnr_retry) {
		vdev_sq_fail(qp, VHCA_CQE_RNR_RETRY_EXC_ERR);
		return;
	}
	vdev_count(qp->vdev, VHCA_COUNT_RNR_RETRIES);
	go_back(sq);
	sq->at.retries = 0;
	sq->at.rnr_waiting = true;
	set_deadline(sq, delay);
}

/* The oldest request is through for @packets more. */
static inline void advance(struct vdev_qp *qp, u32 packets)
{
	struct vdev_sq *sq = &qp->sq;

	sq->at.unacked_psn += packets;
	sq->at.retries = 0;
	sq->at.rnr_retries = 0;
	sq->at.endless_retries = 0;
	sq->at.recovering = false;
	clear_deadline(sq);
	if (sq->at.unacked_psn == end_psn(qp, oldest(sq)))
		vdev_sq_retire(sq, VHCA_CQE_SUCCESS);
	/* The reply to a repeated packet can cover those not yet repeated. */
	if ((s32)(sq->at.unacked_psn - sq->at.cursor_psn) > 0)
		go_back(sq);
}

/*
 * The responder has seen @packets more. That settles sends and writes, but to
 * pass over a read or an atomic means that its response was lost.
 */
static bool acknowledge(struct vdev_qp *qp, u32 packets)
{
	struct vdev_sq *sq = &qp->sq;

	while (packets) {
		u32 part = min(packets, end_psn(qp, oldest(sq)) - sq->at.unacked_psn);

		if (vdev_operation_of(oldest(sq))->has_response) {
			retry_on_reply(qp);
			return false;
		}
		advance(qp, part);
		packets -= part;
	}
	return true;
}

static enum vhca_cqe_status check_response(struct vdev_qp *qp, const struct vdev_packet *response)
{
	struct vdev_sq *sq = &qp->sq;
	const struct vdev_request *request = oldest(sq);
	u32 left = request->length - offset_at(qp, request, sq->at.unacked_psn);
	const struct vdev_operation *operation = vdev_operation_of(request);
	bool is_atomic = vdev_is_atomic(operation->packet);
	enum vdev_packet_kind due = is_atomic ? VDEV_ATOMIC_RESPONSE : VDEV_READ_RESPONSE;

	/* The carrier has counted a packet that does not fit. */
	if (!vdev_packet_fits(response, qp->attr.mtu))
		return VHCA_CQE_BAD_RESP_ERR;
	if (!operation->has_response || response->kind != due) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_OPCODE);
		return VHCA_CQE_BAD_RESP_ERR;
	}
	if (response->flags & VDEV_LAST ? response->length != left : response->length >= left) {
		vdev_count(qp->vdev, VHCA_COUNT_BAD_LENGTH);
		return VHCA_CQE_BAD_RESP_ERR;
	}
	return load(qp, sq->at.done) ? VHCA_CQE_SUCCESS : VHCA_CQE_LOC_QP_OP_ERR;
}

/* A response of @total bytes is stored whole or not at all. Its first run has @first of them. */
static bool vdev_requester_may_store(const struct vdev_buffer *buffer, u32 first, u32 total)
{
	/* A copy checks an entry before it touches it. */
	if (!total || (first == total && buffer->sge->length == total))
		return true;
	return vdev_buffer_check(buffer, total);
}

/*
 * Takes in one run of a response. We ask again for the rest of a long read, so
 * that nothing refers to the responder's memory between slices.
 */
static u32 take_response(struct vdev_qp *qp, const struct vdev_packet *response)
{
	enum vhca_cqe_status status = check_response(qp, response);
	u32 length = min(response->length, VDEV_MAX_RUN);
	struct vdev_sq *sq = &qp->sq;
	u32 offset = offset_at(qp, oldest(sq), sq->at.unacked_psn);
	struct vdev_buffer buffer = vdev_sq_buffer(sq, offset);

	if (!status && !offset && !vdev_requester_may_store(&buffer, length, sq->wqe.length))
		status = VHCA_CQE_LOC_PROT_ERR;
	if (status) {
		vdev_sq_fail(qp, status);
		return 0;
	}

	switch (vdev_buffer_copy(&buffer, &response->payload, length)) {
	case VDEV_COPIED:
		advance(qp, vdev_packets(length, qp->attr.mtu));
		if (length < response->length) {
			go_back(sq);
			sq->at.wants_next_run = true;
		}
		break;
	case VDEV_BAD_SOURCE:
		/* The responder will find the same when we ask again, and refuse. */
		go_back(sq);
		break;
	case VDEV_BAD_DESTINATION:
		vdev_sq_fail(qp, VHCA_CQE_LOC_PROT_ERR);
		break;
	}
	return length;
}

/* Returns the bytes that it copied. */
static u32 take_reply(struct vdev_qp *qp, const struct vdev_packet *reply)
{
	struct vdev_sq *sq = &qp->sq;
	u32 before = vdev_psn_distance(sq->at.unacked_psn, reply->psn);

	if (before >= sq->at.unsent_psn - sq->at.unacked_psn ||
	    !acknowledge(qp, reply->kind == VDEV_ACK ? before + 1 : before))
		return 0;

	switch (reply->kind) {
	case VDEV_READ_RESPONSE:
	case VDEV_ATOMIC_RESPONSE:
		return take_response(qp, reply);
	case VDEV_NAK_RNR:
		retry_after_rnr(qp, reply->rnr_timer);
		break;
	case VDEV_NAK_SEQUENCE:
		retry_on_reply(qp);
		break;
	case VDEV_NAK_INVALID:
		vdev_sq_fail(qp, VHCA_CQE_REM_INV_REQ_ERR);
		break;
	case VDEV_NAK_ACCESS:
		vdev_sq_fail(qp, VHCA_CQE_REM_ACCESS_ERR);
		break;
	case VDEV_NAK_OPERATION:
		vdev_sq_fail(qp, VHCA_CQE_REM_OP_ERR);
		break;
	default:
		break;
	}
	return 0;
}

void vdev_requester_take(struct vdev_qp *qp, const struct vdev_packet *reply)
{
	struct vdev_sq_progress *at = &qp->sq.at;
	u32 unacked_psn = at->unacked_psn, done = at->done;

	if ((vdev_qp_awaits_fault(qp, VDEV_PACKET_FAULTS) && vdev_fault_drops_reply(qp)) ||
	    (qp->ledger && vdev_check_loses_reply(qp, reply)))
		return;

	/* The rest of a long response may be ahead of the part that we have asked for again. */
	if (at->recovering && !at->rnr_waiting && reply->kind == VDEV_READ_RESPONSE)
		clear_deadline(&qp->sq);
	take_reply(qp, reply);
	if (unlikely(qp->ledger) && at->done != done)
		vdev_check_answered(qp, at->done - 1);
	at->window += at->unacked_psn != unacked_psn && at->window < GREATEST_WINDOW;
	vdev_sq_report(qp);
}

/* The header fields that only some requests with a response have. */
static void add_operands(struct vdev_packet *packet, const struct vdev_send_wqe *wqe)
{
	const struct vhca_wqe_control *control = &wqe->control;

	if (vdev_is_atomic(packet->kind)) {
		packet->remote.key = control->atomic.rkey;
		packet->compare_add = control->atomic.compare_add;
		packet->swap = control->atomic.swap;
	} else if (packet->kind == VDEV_ATOMIC_WRITE) {
		memcpy(&packet->swap, wqe->tail.bytes, sizeof(packet->swap));
	} else if (packet->kind == VDEV_FLUSH) {
		packet->remote.length = wqe->flush_length;
		packet->remote.key = control->flush.rkey;
		packet->flush.placement = control->flush.placement;
		packet->flush.level = control->flush.level;
	}
}

/*
 * A local peer answers each request before the next one starts. Under a check it is told how many
 * an adapter could have under way: those that neither a fence nor a CQE has shown to be done.
 */
static u32 vdev_requester_under_way(const struct vdev_carrier *carrier)
{
	const struct vdev_qp *qp = carrier->qp, *peer = carrier->found;
	const struct vdev_sq_progress *at = &qp->sq.at;
	u8 unfenced, unknown;

	/* For a request that is sent again, the counts have moved on. */
	if (likely(!qp->ledger && !(peer && READ_ONCE(peer->ledger))) ||
	    at->cursor_psn != at->unsent_psn)
		return 0;
	unfenced = at->responses_asked - at->responses_fenced;
	unknown = at->responses_asked - at->responses_known;
	/* A count that has wrapped is too low, which never refuses a correct program. */
	return min(min_t(u8, unknown, qp->attr.max_rd_atomic), unfenced);
}

static u32 longest_run(const struct vdev_carrier *carrier)
{
	const struct vdev_qp *qp = carrier->qp;
	u32 room = qp->sq.at.window - (qp->sq.at.cursor_psn - qp->sq.at.unacked_psn);

	if (unlikely(carrier->is_faulty))
		return qp->attr.mtu;
	if (!carrier->on_wire)
		return VDEV_MAX_RUN;
	return min(min(room, VDEV_WIRE_RUN_PACKETS) * qp->attr.mtu, VDEV_MAX_RUN);
}

/* Describes the loaded WQE from @offset on. Returns the bytes that this covers. */
static u32 build_packet(struct vdev_carrier *carrier, u32 offset)
{
	struct vdev_packet *packet = &carrier->request;
	struct vdev_qp *qp = carrier->qp;
	const struct vdev_send_wqe *wqe = &qp->sq.wqe;
	const struct vhca_wqe_control *control = &wqe->control;
	u32 left = wqe->length - offset;

	packet->kind = wqe->operation->packet;
	packet->psn = qp->sq.at.cursor_psn & VDEV_PSN_MASK;
	packet->mtu = qp->attr.mtu;
	packet->remote.addr = control->remote_addr + offset;
	packet->remote.length = left;
	packet->remote.key = control->rdma.rkey;
	if (wqe->operation->has_response) {
		add_operands(packet, wqe);
		packet->flags = VDEV_FIRST | VDEV_LAST |
				(qp->sq.at.wants_next_run ? VDEV_NEXT_RUN : 0);
		qp->sq.at.wants_next_run = false;
		packet->under_way = vdev_requester_under_way(carrier);
		packet->length = 0;
		return left;
	}

	packet->payload = vdev_sq_buffer(&qp->sq, offset);
	packet->length = min(left, longest_run(carrier));
	packet->flags = offset ? 0 : VDEV_FIRST;
	if (packet->length == left) {
		packet->imm = control->imm;	/* or the key to invalidate */
		packet->flags |= VDEV_LAST | wqe->operation->last_flags |
				 (control->flags & VHCA_WQE_SOLICITED ? VDEV_SOLICITED : 0);
	}
	return packet->length;
}

static void move_cursor(struct vdev_qp *qp, const struct vdev_request *request, u32 packets)
{
	struct vdev_sq_progress *at = &qp->sq.at;

	at->cursor_psn += packets;
	if (at->cursor_psn == end_psn(qp, request))
		at->cursor++;
	if ((s32)(at->cursor_psn - at->unsent_psn) > 0)
		at->unsent_psn = at->cursor_psn;
}

/* A local request is alone under way, and takes no PSN. */
static void run_local(struct vdev_qp *qp, struct vdev_request *request)
{
	if (!vdev_key_change(qp, &qp->sq.wqe.control)) {
		request->status = VHCA_CQE_KEY_ERR;
		return;
	}
	qp->sq.at.cursor++;
	vdev_sq_retire(&qp->sq, VHCA_CQE_SUCCESS);
}

/* Sends one run of the request at the cursor. Returns the bytes that were copied. */
static u32 transmit(struct vdev_qp *qp, struct vdev_request *request, struct vdev_carrier *carrier)
{
	struct vdev_packet *packet = &carrier->request;
	enum vdev_outcome outcome;
	u32 packets;

	packets = vdev_packets(build_packet(carrier, offset_at(qp, request, qp->sq.at.cursor_psn)),
			       qp->attr.mtu);
	outcome = vdev_qp_is_datagram(qp) ? vdev_datagram_send(carrier) :
					    vdev_carrier_send(carrier);
	if (outcome == VDEV_UNREADABLE || outcome == VDEV_BAD_ADDRESS) {
		request->status = outcome == VDEV_UNREADABLE ? VHCA_CQE_LOC_PROT_ERR :
							       VHCA_CQE_LOC_QP_OP_ERR;
		return 0;
	}

	move_cursor(qp, request, packets);
	if (qp->type != VHCA_QP_RC)
		advance(qp, packets);
	if (outcome == VDEV_MULTICAST)
		return VDEV_MAX_RUN;
	return packet->length + (outcome == VDEV_REPLIED ? take_reply(qp, &carrier->reply) : 0);
}

/* Takes the request at the cursor one step on. Returns the bytes that were copied. */
static u32 step(struct vdev_qp *qp, struct vdev_request *request, struct vdev_carrier *carrier)
{
	if (!load(qp, qp->sq.at.cursor))
		request->status = VHCA_CQE_LOC_QP_OP_ERR;
	else if (qp->sq.wqe.operation->is_local)
		run_local(qp, request);
	else
		return transmit(qp, request, carrier);
	return 0;
}

static struct vdev_request *next_to_send(struct vdev_qp *qp)
{
	enum vhca_qp_state state = vdev_qp_state(qp);
	struct vdev_sq *sq = &qp->sq;
	struct vdev_request *request;

	if (state == VHCA_QPS_ERR || sq->at.rnr_waiting)
		return NULL;
	if (sq->at.cursor == sq->at.started && (state != VHCA_QPS_RTS || !vdev_sq_start(qp)))
		return NULL;

	/* Nothing passes a bad request. */
	request = vdev_sq_request(sq, sq->at.cursor);
	return likely(!request->status) ? request : NULL;
}

/* A bad request fails once those before it are done. */
static void check_oldest(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;

	if (unlikely(sq->at.done != sq->at.started) && oldest(sq)->status &&
	    vdev_qp_state(qp) != VHCA_QPS_ERR)
		vdev_sq_fail(qp, oldest(sq)->status);
}

static void check_deadline(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;

	if (likely(!sq->at.deadline) || vdev_host_now() < sq->at.deadline)
		return;
	if (sq->at.rnr_waiting)
		clear_deadline(sq);
	else
		retry(qp);
}

/* Returns what they cost. */
static u32 deliver_strays(struct vdev_carrier *carrier)
{
	struct vdev_qp *qp = carrier->qp;
	enum vdev_outcome outcome;
	u32 cost = 0;

	while (cost < VDEV_MAX_RUN && vdev_qp_state(qp) != VHCA_QPS_ERR &&
	       vdev_stray_deliver(carrier, &outcome)) {
		cost += outcome == VDEV_MULTICAST ? VDEV_MAX_RUN : PACKET_COST;
		if (outcome == VDEV_REPLIED)
			cost += take_reply(qp, &carrier->reply);
	}
	return cost;
}

/* Strays share the timer with the deadline. */
static void start_timer(struct vdev_sq *sq)
{
	u64 due = vdev_stray_next(sq), now = vdev_host_now();

	if (!due || (sq->at.deadline && sq->at.deadline < due))
		due = sq->at.deadline;
	if (!sq->stray_count && sq->at.timer_due > now && sq->at.timer_due <= due)
		return;
	sq->at.timer_due = due;
	vdev_timer_start(&sq->timer, due > now ? due - now : 0);
}

/* If not, an ACK, the end of a pause or the work of another CPU will run the QP again. */
static bool wire_has_room(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;

	if (sq->at.cursor_psn - sq->at.unacked_psn >= sq->at.window)
		return false;
	/* UC would lose a message whose packets pass each other. */
	if (qp->type == VHCA_QP_UC && !vdev_host_claim_cpu(&sq->cpu)) {
		vdev_work_queue_on(sq->cpu, &qp->cpu_work);
		return false;
	}
	if (!vdev_host_is_congested(qp->vdev->host))
		return true;
	WRITE_ONCE(sq->awaits_follow_up, true);
	vdev_wire_pause(qp);
	return false;
}

/*
 * Whether to send a packet at a time. That goes on after a fault until its packets are through:
 * a responder takes a whole run for a duplicate if it has had the first packet.
 */
static bool vdev_requester_is_faulty(struct vdev_qp *qp)
{
	struct vdev_sq_progress *at = &qp->sq.at;

	if (vdev_qp_awaits_fault(qp, VDEV_PACKET_FAULTS))
		at->is_faulty = true;
	else if (unlikely(at->is_faulty))
		at->is_faulty = qp->sq.stray_count ||
				(!at->on_wire && at->unacked_psn != at->unsent_psn);
	return at->is_faulty;
}

/* Returns whether there is more to send. */
static bool send_slice(struct vdev_qp *qp)
{
	struct vdev_carrier carrier = { .is_faulty = vdev_requester_is_faulty(qp) };
	bool may_cut_port = vdev_qp_awaits_fault(qp, VDEV_REQUEST_FAULTS);
	struct vdev_request *request;
	u32 cost = 0;

	rcu_read_lock();
	vdev_carrier_open(&carrier, qp);
	qp->sq.at.on_wire = carrier.on_wire;
	for (;;) {
		if (unlikely(qp->sq.stray_count))
			cost += deliver_strays(&carrier);
		request = next_to_send(qp);
		/* Starting a request may have cut the port. */
		if (unlikely(may_cut_port)) {
			vdev_carrier_close(&carrier);
			vdev_carrier_open(&carrier, qp);
		}
		if (carrier.on_wire && request && !wire_has_room(qp))
			request = NULL;
		if (!request || cost >= VDEV_MAX_RUN)
			break;
		cost += PACKET_COST + step(qp, request, &carrier);
	}
	vdev_carrier_close(&carrier);
	rcu_read_unlock();
	return request;
}

bool vdev_requester_run(struct vdev_qp *qp)
{
	struct vdev_sq *sq = &qp->sq;
	bool more;

	lockdep_assert_held(&sq->lock);

	check_deadline(qp);
	more = send_slice(qp);
	check_oldest(qp);
	/* Reporting makes room in a window that is full. */
	more |= vdev_sq_window_is_full(sq) && sq->at.reported != sq->at.done &&
		sq->at.started != sq->at.posted;
	vdev_sq_report(qp);

	/* What is acknowledged at once never touches the timer. */
	if (sq->at.unacked_psn != sq->at.cursor_psn && !sq->at.deadline && qp->attr.timeout &&
	    vdev_qp_state(qp) != VHCA_QPS_ERR)
		set_deadline(sq, vdev_ack_timeout_ns(qp->attr.timeout));
	if (unlikely(sq->at.deadline || sq->stray_count) && vdev_qp_state(qp) != VHCA_QPS_ERR)
		start_timer(sq);
	return more;
}

void vdev_requester_repeat(struct vdev_qp *qp)
{
	go_back(&qp->sq);
}

void vdev_requester_start(struct vdev_qp *qp, u32 psn)
{
	struct vdev_sq_progress *at = &qp->sq.at;

	at->next_psn = psn;
	at->unsent_psn = psn;
	at->unacked_psn = psn;
	at->window = GREATEST_WINDOW;
	go_back(&qp->sq);
}
