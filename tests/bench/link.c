// SPDX-License-Identifier: GPL-2.0

#include <arpa/inet.h>
#include <err.h>
#include <string.h>
#include <sys/mman.h>

#include "link.h"

#define CM_TIMEOUT_MS 10000
#define PEER_PORT 7471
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
		.wr.rdma = { end->remote.address, end->remote.key },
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

static void create_resources(struct end *end)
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

/* Returns the identifier that the event is about. Notes the peer's buffer in @remote, if given. */
static struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type,
				 struct remote_buffer *remote)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	must(!rdma_get_cm_event(channel, &event));
	if (event->event != type)
		errx(1, "%s in place of %s", rdma_event_str(event->event), rdma_event_str(type));
	id = event->id;
	if (remote) {
		must(event->param.conn.private_data_len >= sizeof(*remote));
		memcpy(remote, event->param.conn.private_data, sizeof(*remote));
	}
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

static struct sockaddr_in address_of(const struct device_info *device, uint16_t port)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(port) };

	must(inet_pton(AF_INET, device->address, &address.sin_addr) == 1);
	return address;
}

static struct rdma_cm_id *listen_at(struct sockaddr_in address)
{
	struct rdma_cm_id *listener = create_id();

	must(!rdma_bind_addr(listener, (struct sockaddr *)&address) && !rdma_listen(listener, 1));
	return listener;
}

/* @step is rdma_connect() or rdma_accept(). */
static void send_parameters(struct end *end,
			    int (*step)(struct rdma_cm_id *, struct rdma_conn_param *))
{
	struct remote_buffer buffer = { (uintptr_t)end->mr->addr, end->mr->rkey };
	struct rdma_conn_param param = {
		.private_data = &buffer,
		.private_data_len = sizeof(buffer),
		.responder_resources = 16,
		.initiator_depth = 16,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};

	must(!step(end->id, &param));
}

static void start_connecting(struct end *end, const struct device_info *device, void *from,
			     void *to)
{
	end->id = create_id();
	must(!rdma_resolve_addr(end->id, from, to, CM_TIMEOUT_MS));
	expect(end->id->channel, RDMA_CM_EVENT_ADDR_RESOLVED, NULL);
	must(!strcmp(ibv_get_device_name(end->id->verbs->device), device->name));
	must(!rdma_resolve_route(end->id, CM_TIMEOUT_MS));
	expect(end->id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED, NULL);
	create_resources(end);
	send_parameters(end, rdma_connect);
}

static void take_request(struct end *end, struct rdma_cm_id *listener)
{
	end->id = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST, &end->remote);
	create_resources(end);
}

static void connect_local(struct link *link, const struct device_info *device)
{
	struct sockaddr_in address = address_of(device, 0);
	struct rdma_cm_id *listener = listen_at(address);

	link->client.peer = &link->server;
	link->server.peer = &link->client;
	start_connecting(&link->client, device, &address, rdma_get_local_addr(listener));
	take_request(&link->server, listener);
	send_parameters(&link->server, rdma_accept);
	expect(link->client.id->channel, RDMA_CM_EVENT_ESTABLISHED, &link->client.remote);
	expect(listener->channel, RDMA_CM_EVENT_ESTABLISHED, NULL);
}

static void connect_remote(struct end *end, const struct device_info *device)
{
	struct sockaddr_in address = address_of(device, PEER_PORT);

	start_connecting(end, device, NULL, &address);
	expect(end->id->channel, RDMA_CM_EVENT_ESTABLISHED, &end->remote);
}

struct end *accept_remote(const struct device_info *device)
{
	struct rdma_cm_id *listener = listen_at(address_of(device, PEER_PORT));
	static struct end end;

	must(puts("listening") >= 0 && !fflush(stdout));
	take_request(&end, listener);
	arm(&end, EVENTS);
	send_parameters(&end, rdma_accept);
	expect(listener->channel, RDMA_CM_EVENT_ESTABLISHED, NULL);
	return &end;
}

void await_disconnect(struct end *end)
{
	expect(end->id->channel, RDMA_CM_EVENT_DISCONNECTED, NULL);
}

struct link *link_on(enum device device, int number)
{
	static struct link links[DEVICES][2];
	struct link *link = &links[device][number];

	if (link->client.id)
		return link;
	if (devices[device].is_remote)
		connect_remote(&link->client, &devices[device]);
	else
		connect_local(link, &devices[device]);
	return link;
}
