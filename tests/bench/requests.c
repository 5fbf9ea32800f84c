// SPDX-License-Identifier: GPL-2.0
/* Posting and polling, by the calls that an end's shape asks for. */

#include <err.h>

#include "link.h"

#define POLL_BATCH 16

struct ibv_mr *register_memory(struct ibv_pd *pd, void *memory, size_t size)
{
	bool has_atomics = pd->context->device->transport_type != IBV_TRANSPORT_IWARP;
	struct ibv_mr *mr = ibv_reg_mr(pd, memory, size, IBV_ACCESS_LOCAL_WRITE |
				       IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
				       (has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0));

	must(mr);
	return mr;
}

/* Equal parts of @whole, spread over the buffer. */
static struct ibv_sge *scatter(struct end *end, struct ibv_sge whole)
{
	uint32_t count = end->shape.sges;

	for (uint32_t i = 0; i < count; i++)
		end->sges[i] = (struct ibv_sge) {
			whole.addr + i * (BUFFER_SIZE / count), whole.length / count, whole.lkey
		};
	return end->sges;
}

struct ibv_send_wr make_request(struct end *end, enum ibv_wr_opcode opcode, struct ibv_sge *sge,
				uint32_t size)
{
	struct ibv_send_wr wr = {
		.wr_id = 1,
		.num_sge = end->shape.sges,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED | (end->shape.inline_bytes ? IBV_SEND_INLINE : 0),
		.wr.rdma = { end->remote.address, end->remote.key },
	};

	*sge = (struct ibv_sge) { (uintptr_t)end->mr->addr, size, end->mr->lkey };
	wr.sg_list = wr.num_sge == 1 ? sge : scatter(end, *sge);
	if (opcode == IBV_WR_RDMA_READ)
		wr.send_flags = IBV_SEND_SIGNALED;
	if (end->ah)
		wr.wr.ud = (typeof(wr.wr.ud)) { end->ah, end->peer->qp->qp_num, QKEY };
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP)
		wr.wr.atomic = (typeof(wr.wr.atomic)) {
			end->remote.address, 1, 1, end->remote.key
		};
	return wr;
}

/* For writes and sends. */
static void post_extended(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	ibv_wr_start(qp);
	for (; wr; wr = wr->next) {
		qp->wr_id = wr->wr_id;
		qp->wr_flags = wr->send_flags;
		if (wr->opcode == IBV_WR_SEND)
			ibv_wr_send(qp);
		else
			ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		ibv_wr_set_sge(qp, wr->sg_list->lkey, wr->sg_list->addr, wr->sg_list->length);
	}
	must(!ibv_wr_complete(qp));
}

void post(struct end *end, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	if (end->shape.is_extended)
		post_extended(ibv_qp_to_qp_ex(end->qp), wr);
	else
		must(!ibv_post_send(end->qp, wr, &bad));
	if (end->shape.qps > 1)
		end->qp = end->qps[end->turn++ % end->shape.qps];
}

void post_receives(struct end *end, unsigned int count)
{
	struct ibv_sge sge = { (uintptr_t)end->mr->addr, BUFFER_SIZE, end->mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	while (count--)
		must(end->srq ? !ibv_post_srq_recv(end->srq, &wr, &bad) :
				!ibv_post_recv(end->qp, &wr, &bad));
}

/* One completion in each batch: rxe's provider breaks a CQ whose batch finds no more. */
static int poll_extended(struct ibv_cq_ex *cq, struct ibv_wc *wc)
{
	int count = 0;

	for (; count < POLL_BATCH && !ibv_start_poll(cq, &(struct ibv_poll_cq_attr) {}); count++) {
		wc[count].wr_id = cq->wr_id;
		wc[count].status = cq->status;
		wc[count].byte_len = ibv_wc_read_byte_len(cq);
		ibv_end_poll(cq);
	}
	return count;
}

static unsigned int take(const struct end *end, struct ibv_cq *cq, struct ibv_wc *wc)
{
	int count = end->shape.is_extended ? poll_extended((struct ibv_cq_ex *)cq, wc) :
					     ibv_poll_cq(cq, POLL_BATCH, wc);

	must(count >= 0);
	for (int i = 0; i < count; i++)
		if (wc[i].status)
			errx(1, "%s: %s", ibv_get_device_name(cq->context->device),
			     ibv_wc_status_str(wc[i].status));
	return count;
}

unsigned int take_sends(struct end *end)
{
	struct ibv_wc wc[POLL_BATCH];
	unsigned int sum = 0;

	for (unsigned int left = take(end, end->send_cq, wc); left--;)
		sum += wc[left].wr_id;
	return sum;
}

unsigned int take_receives(struct end *end)
{
	struct ibv_wc wc[POLL_BATCH];
	unsigned int count = take(end, end->recv_cq, wc);

	post_receives(end, count);
	return count;
}
