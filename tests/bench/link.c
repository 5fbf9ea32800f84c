// SPDX-License-Identifier: GPL-2.0

#include <arpa/inet.h>
#include <err.h>
#include <string.h>
#include <sys/mman.h>

#include "link.h"

#define CM_TIMEOUT_MS 10000
#define POLL_BATCH 16

struct ibv_mr *register_memory(struct ibv_pd *pd, void *memory, size_t size)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, memory, size, IBV_ACCESS_LOCAL_WRITE |
				       IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);

	must(mr);
	return mr;
}

struct ibv_send_wr make_request(struct end *end, enum ibv_wr_opcode opcode, struct ibv_sge *sge,
				uint32_t size)
{
	*sge = (struct ibv_sge) { (uintptr_t)end->mr->addr, size, end->mr->lkey };
	return (struct ibv_send_wr) {
		.wr_id = 1,
		.sg_list = sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)end->peer->mr->addr, end->peer->mr->rkey },
	};
}

void post(struct end *end, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	must(!ibv_post_send(end->qp, wr, &bad));
}

static void post_receives(struct end *end, unsigned int count)
{
	struct ibv_sge sge = { (uintptr_t)end->mr->addr, BUFFER_SIZE, end->mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	while (count--)
		must(!ibv_post_recv(end->qp, &wr, &bad));
}

static unsigned int take(struct ibv_cq *cq, struct ibv_wc *wc)
{
	int count = ibv_poll_cq(cq, POLL_BATCH, wc);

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

	for (unsigned int left = take(end->send_cq, wc); left--;)
		sum += wc[left].wr_id;
	return sum;
}

unsigned int take_receives(struct end *end)
{
	struct ibv_wc wc[POLL_BATCH];
	unsigned int count = take(end->recv_cq, wc);

	post_receives(end, count);
	return count;
}

static void create_qp(struct end *end)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};

	must(!rdma_create_qp(end->id, end->pd, &attr));
	end->qp = end->id->qp;
}

static void equip(struct end *end)
{
	struct ibv_context *context = end->id->verbs;
	void *buffer = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	end->pd = ibv_alloc_pd(context);
	end->channel = ibv_create_comp_channel(context);
	must(buffer != MAP_FAILED && end->pd && end->channel);
	end->send_cq = ibv_create_cq(context, QUEUE_DEPTH, NULL, NULL, 0);
	end->recv_cq = ibv_create_cq(context, QUEUE_DEPTH, NULL, end->channel, 0);
	must(end->send_cq && end->recv_cq);
	/* Small pages, whatever the kernel's default. */
	madvise(buffer, BUFFER_SIZE, MADV_NOHUGEPAGE);
	end->mr = register_memory(end->pd, buffer, BUFFER_SIZE);
	create_qp(end);
	post_receives(end, QUEUE_DEPTH);
}

/* Returns the identifier that the event is about. */
static struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	must(!rdma_get_cm_event(channel, &event));
	if (event->event != type)
		errx(1, "%s in place of %s", rdma_event_str(event->event), rdma_event_str(type));
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

static struct rdma_cm_id *create_id(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	must(channel && !rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	return id;
}

static void connect_link(struct link *link, const struct device_info *device)
{
	struct rdma_conn_param param = {
		.responder_resources = 16,
		.initiator_depth = 16,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
	struct rdma_cm_id *listener = create_id(), *client = create_id();
	struct sockaddr_in address = { .sin_family = AF_INET };

	must(inet_pton(AF_INET, device->address, &address.sin_addr) == 1);
	must(!rdma_bind_addr(listener, (struct sockaddr *)&address) && !rdma_listen(listener, 1));
	must(!rdma_resolve_addr(client, (struct sockaddr *)&address, rdma_get_local_addr(listener),
				CM_TIMEOUT_MS));
	expect(client->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	must(!strcmp(ibv_get_device_name(client->verbs->device), device->name));
	must(!rdma_resolve_route(client, CM_TIMEOUT_MS));
	expect(client->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);

	link->client = (struct end) { .id = client, .peer = &link->server };
	equip(&link->client);
	must(!rdma_connect(client, &param));
	link->server = (struct end) {
		.id = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST),
		.peer = &link->client,
	};
	equip(&link->server);
	must(!rdma_accept(link->server.id, &param));
	expect(client->channel, RDMA_CM_EVENT_ESTABLISHED);
	expect(listener->channel, RDMA_CM_EVENT_ESTABLISHED);
}

struct link *link_on(enum device device, int number)
{
	static struct link links[DEVICES][2];
	struct link *link = &links[device][number];

	if (!link->client.id)
		connect_link(link, &devices[device]);
	return link;
}
