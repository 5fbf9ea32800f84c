// SPDX-License-Identifier: GPL-2.0

#include <arpa/inet.h>
#include <err.h>
#include <string.h>

#include "link.h"

#define CM_TIMEOUT_MS 10000
#define PEER_PORT 7471
#define WC_FLAGS (IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_QP_NUM)

static struct ibv_qp_init_attr_ex describe_qp(const struct end *end, uint32_t depth)
{
	const struct shape *shape = &end->shape;

	return (struct ibv_qp_init_attr_ex) {
		.send_cq = end->send_cq,
		.recv_cq = end->recv_cq,
		.srq = end->srq,
		.cap = { depth, depth, shape->sges, 1, shape->inline_bytes },
		.qp_type = shape->type,
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (shape->is_extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.pd = end->pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_SEND,
	};
}

struct ibv_qp *create_qp(const struct end *end, struct ibv_srq *srq, uint32_t depth)
{
	struct ibv_qp_init_attr_ex attr = describe_qp(end, depth);
	struct ibv_qp *qp;

	attr.srq = srq;
	qp = ibv_create_qp_ex(end->pd->context, &attr);
	must(qp);
	return qp;
}

struct ibv_qp_attr path_of(const struct end *end)
{
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr path;

	must(!ibv_query_qp(end->qp, &path, IBV_QP_AV, &unused));
	path.rq_psn = 0;
	path.sq_psn = 0;
	path.qkey = QKEY;
	return path;
}

void connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer, struct ibv_qp_attr path)
{
	static const int to_peer = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	static const int any[] = { IBV_QP_PKEY_INDEX | IBV_QP_PORT, 0, IBV_QP_SQ_PSN };
	static const int masks[][ARRAY_SIZE(any)] = {
		[IBV_QPT_RC] = {
			IBV_QP_ACCESS_FLAGS,
			to_peer | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
			IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
		},
		[IBV_QPT_UC] = { IBV_QP_ACCESS_FLAGS, to_peer },
		[IBV_QPT_UD] = { IBV_QP_QKEY },
	};

	path.dest_qp_num = peer->qp_num;
	for (size_t step = 0; step < ARRAY_SIZE(any); step++) {
		path.qp_state = IBV_QPS_INIT + step;
		must(!ibv_modify_qp(qp, &path,
				    IBV_QP_STATE | any[step] | masks[qp->qp_type][step]));
	}
}

static struct ibv_cq *create_cq(struct end *end, struct ibv_comp_channel *channel)
{
	struct ibv_cq_init_attr_ex attr = { QUEUE_DEPTH, .channel = channel, .wc_flags = WC_FLAGS };
	struct ibv_context *context = end->pd->context;
	struct ibv_cq *cq = end->shape.is_extended ?
			    ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &attr)) :
			    ibv_create_cq(context, QUEUE_DEPTH, NULL, channel, 0);

	must(cq);
	return cq;
}

/* siw's provider fails for a queue that is mapped from offset 0x90000. This CQ spans that. */
static void avoid_bad_offset(struct ibv_context *context)
{
	static struct ibv_cq *cq;

	cq = cq ?: ibv_create_cq(context, 16384, NULL, NULL, 0);
	must(cq);
}

static void create_resources(struct end *end, struct ibv_context *context)
{
	end->shape.type = end->shape.type ?: IBV_QPT_RC;
	end->shape.qps = end->shape.qps ?: 1;
	end->shape.sges = end->shape.sges ?: 1;
	end->pd = ibv_alloc_pd(context);
	end->channel = ibv_create_comp_channel(context);
	must(end->pd && end->channel);
	if (is_iwarp(end))
		avoid_bad_offset(context);
	end->send_cq = create_cq(end, NULL);
	end->recv_cq = create_cq(end, end->channel);
	end->mr = register_memory(end->pd, map_memory(BUFFER_SIZE), BUFFER_SIZE);
	if (end->shape.has_srq) {
		end->srq = ibv_create_srq(end->pd, &(struct ibv_srq_init_attr) {
			.attr = { QUEUE_DEPTH, 1, 0 },
		});
		must(end->srq);
	}
}

/* Only an end's first QP gets receives. */
static void create_qp_of_id(struct end *end)
{
	bool is_first = !end->pd;
	struct ibv_qp_init_attr_ex attr;

	if (is_first)
		create_resources(end, end->id->verbs);
	attr = describe_qp(end, QUEUE_DEPTH);
	must(!rdma_create_qp_ex(end->id, &attr));
	end->qp = end->id->qp;
	if (is_first)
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
	create_qp_of_id(end);
	send_parameters(end, rdma_connect);
}

static void take_request(struct end *end, struct rdma_cm_id *listener)
{
	end->id = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST, &end->remote);
	create_qp_of_id(end);
}

static void connect_rc(struct link *link, enum device device)
{
	static struct rdma_cm_id *listeners[DEVICES];
	struct sockaddr_in address = address_of(&devices[device], 0);
	struct rdma_cm_id *listener = listeners[device] ?: listen_at(address);

	listeners[device] = listener;
	start_connecting(&link->client, &devices[device], &address, rdma_get_local_addr(listener));
	take_request(&link->server, listener);
	send_parameters(&link->server, rdma_accept);
	expect(link->client.id->channel, RDMA_CM_EVENT_ESTABLISHED, &link->client.remote);
	expect(listener->channel, RDMA_CM_EVENT_ESTABLISHED, NULL);
}

void connect_once(const struct link *link, enum device device)
{
	struct link more = *link;
	struct rdma_cm_id *client, *server;
	struct rdma_event_channel *channel;

	connect_rc(&more, device);
	client = more.client.id;
	server = more.server.id;
	channel = client->channel;
	must(!rdma_disconnect(client));
	await_disconnect(&more.server);
	/* iWARP has closed the connection by now. */
	must(is_iwarp(&more.server) || !rdma_disconnect(server));
	await_disconnect(&more.client);
	rdma_destroy_qp(client);
	rdma_destroy_qp(server);
	must(!rdma_destroy_id(client) && !rdma_destroy_id(server));
	rdma_destroy_event_channel(channel);
}

/* rdma_cm connects no UC QP, so these take the path of an RC one. */
static void connect_unreliable(struct link *link, const struct end *model)
{
	struct end *ends[] = { &link->client, &link->server };
	struct ibv_qp_attr path = path_of(model);

	for (int i = 0; i < 2; i++) {
		create_resources(ends[i], model->pd->context);
		ends[i]->qp = create_qp(ends[i], NULL, QUEUE_DEPTH);
	}
	for (int i = 0; i < 2; i++) {
		connect_qp(ends[i]->qp, ends[!i]->qp, path);
		post_receives(ends[i], QUEUE_DEPTH);
		if (ends[i]->shape.type == IBV_QPT_UD) {
			ends[i]->ah = ibv_create_ah(ends[i]->pd, &path.ah_attr);
			must(ends[i]->ah);
		}
	}
}

static void connect_local(struct link *link, enum device device, struct shape shape)
{
	link->client = (struct end) { shape, .peer = &link->server };
	link->server = (struct end) { shape, .peer = &link->client };
	if (shape.type && shape.type != IBV_QPT_RC) {
		connect_unreliable(link, &link_on(device, 0)->client);
		return;
	}
	for (unsigned int i = 0; i < (shape.qps ?: 1); i++) {
		connect_rc(link, device);
		link->client.qps[i] = link->client.qp;
	}
}

/* iWARP has only RC, and siw's provider has no extended calls. */
bool open_link(struct link *link, enum device device, struct shape shape)
{
	const struct end *model = &link_on(device, 0)->client;
	struct ibv_device_attr attr;

	must(!ibv_query_device(model->pd->context, &attr));
	if ((is_iwarp(model) && (shape.type || shape.is_extended)) ||
	    shape.sges > (uint32_t)attr.max_sge)
		return false;
	connect_local(link, device, shape);
	return true;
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
		connect_local(link, device, (struct shape) {});
	return link;
}
