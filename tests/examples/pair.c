// SPDX-License-Identifier: GPL-2.0
/* Two QPs on the first vhca device, each with its own PD and memory. */
#include <stdlib.h>
#include <string.h>

#include "example.h"

#define PORT 1

static void *made(void *object, const char *what)
{
	if (!object)
		err(EXIT_SETUP, "cannot create %s", what);
	return object;
}

static void done(int error, const char *what)
{
	if (error)
		errx(EXIT_SETUP, "cannot %s: %s", what, strerror(error));
}

static struct ibv_context *open_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context;

	for (int i = 0; devices && devices[i]; i++) {
		if (strncmp(ibv_get_device_name(devices[i]), "vhca", 4))
			continue;
		context = made(ibv_open_device(devices[i]), "a context");
		ibv_free_device_list(devices);
		return context;
	}
	errx(EXIT_SETUP, "there is no vhca device");
}

static struct ibv_cq *create_cq(struct end *end, int needed)
{
	int size = end->options->cq_size ?: needed;

	return made(ibv_create_cq(end->pd->context, size, NULL, end->channel, 0), "a CQ");
}

static void create_cqs(struct end *end)
{
	const struct options *options = end->options;
	enum cq_layout layout = options->layout;

	if (layout == ONE_CQ && end->peer->send_cq) {
		end->channel = end->peer->channel;
		end->send_cq = end->peer->send_cq;
	} else {
		int queues = layout == ONE_CQ ? 4 : layout == CQ_PER_QP ? 2 : 1;

		end->channel = made(ibv_create_comp_channel(end->pd->context), "a channel");
		end->send_cq = create_cq(end, queues * options->count);
	}
	end->receive_cq = layout == CQ_PER_QUEUE ? create_cq(end, options->count) : end->send_cq;
}

static void create_qp(struct end *end)
{
	struct ibv_qp_init_attr init = {
		.qp_type = end->options->datagrams ? IBV_QPT_UD : IBV_QPT_RC,
		.send_cq = end->send_cq,
		.recv_cq = end->receive_cq,
		.sq_sig_all = end->options->sq_sig_all,
		.cap.max_send_wr = end->options->send_depth,
		.cap.max_recv_wr = end->options->receive_depth,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.cap.max_inline_data = end->options->max_inline,
	};
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT,
		.qp_access_flags = ALL_ACCESS,
		.qkey = QKEY,
	};
	int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		   (end->options->datagrams ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);

	end->qp = made(ibv_create_qp(end->pd, &init), "a QP");
	end->cap = init.cap;
	done(ibv_modify_qp(end->qp, &attr, mask), "move a QP to INIT");
}

struct ibv_mr *register_memory(struct ibv_pd *pd, void *start, size_t length, int access)
{
	return made(ibv_reg_mr(pd, start, length, access), "an MR");
}

static void create_end(struct end *end, struct ibv_context *context)
{
	size_t length = (size_t)end->options->count * end->options->size;

	end->pd = made(ibv_alloc_pd(context), "a PD");
	end->memory = made(calloc(1, length), "a buffer");
	end->mr = register_memory(end->pd, end->memory, length, ALL_ACCESS);
	create_cqs(end);
	create_qp(end);
}

void create_pair(struct pair *pair, const struct options *options)
{
	*pair = (struct pair) {
		.context = open_device(),
		.client = { .options = options, .peer = &pair->server },
		.server = { .options = options, .peer = &pair->client },
	};
	create_end(&pair->client, pair->context);
	create_end(&pair->server, pair->context);
}

static uint32_t first_psn(const struct end *end)
{
	return (end->qp->qp_num * 1000 + 5000) & 0xffffff;
}

struct link usual_link(const struct end *end)
{
	return (struct link) {
		.peer_qpn = end->peer->qp->qp_num,
		.send_psn = first_psn(end),
		.receive_psn = first_psn(end->peer),
		.mtu = IBV_MTU_1024,
		.timeout = 14,
		.rnr_retry = 7,
	};
}

static struct ibv_ah_attr own_ah_attr(struct ibv_context *context)
{
	struct ibv_ah_attr address = { .is_global = 1, .port_num = PORT, .grh.hop_limit = 1 };
	struct ibv_global_route *route = &address.grh;

	for (; !ibv_query_gid(context, PORT, route->sgid_index, &route->dgid); route->sgid_index++)
		if (route->dgid.global.interface_id)
			return address;
	errx(EXIT_SETUP, "the device has no GID");
}

struct ibv_ah *create_own_ah(struct end *end)
{
	struct ibv_ah_attr address = own_ah_attr(end->pd->context);

	return made(ibv_create_ah(end->pd, &address), "an address handle");
}

void connect_end(struct end *end, struct link link)
{
	int to_rtr = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	int to_rts = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
		     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.ah_attr = own_ah_attr(end->pd->context),
		.path_mtu = link.mtu,
		.dest_qp_num = link.peer_qpn,
		.rq_psn = link.receive_psn,
		.sq_psn = link.send_psn,
		.max_dest_rd_atomic = 4,
		.max_rd_atomic = 4,
		.min_rnr_timer = 12,
		.timeout = link.timeout,
		.retry_cnt = 7,
		.rnr_retry = link.rnr_retry,
	};

	if (end->options->datagrams) {
		to_rtr = IBV_QP_STATE;
		to_rts = IBV_QP_STATE | IBV_QP_SQ_PSN;
	}
	done(ibv_modify_qp(end->qp, &attr, to_rtr), "move a QP to RTR");
	attr.qp_state = IBV_QPS_RTS;
	done(ibv_modify_qp(end->qp, &attr, to_rts), "move a QP to RTS");
}

void open_pair(struct pair *pair, const struct options *options)
{
	create_pair(pair, options);
	connect_end(&pair->client, usual_link(&pair->client));
	connect_end(&pair->server, usual_link(&pair->server));
}

void deregister(struct end *end)
{
	if (end->mr)
		done(ibv_dereg_mr(end->mr), "free an MR");
	end->mr = NULL;
}

void destroy_qp(struct end *end)
{
	if (end->qp)
		done(ibv_destroy_qp(end->qp), "destroy a QP");
	end->qp = NULL;
}

static void destroy_cqs(struct end *end)
{
	if (end->receive_cq != end->send_cq)
		done(ibv_destroy_cq(end->receive_cq), "destroy a CQ");
	done(ibv_destroy_cq(end->send_cq), "destroy a CQ");
	done(ibv_destroy_comp_channel(end->channel), "destroy a channel");
}

static void free_memory(struct end *end)
{
	deregister(end);
	free(end->memory);
	done(ibv_dealloc_pd(end->pd), "free a PD");
}

void close_pair(struct pair *pair)
{
	destroy_qp(&pair->client);
	destroy_qp(&pair->server);
	if (pair->server.send_cq != pair->client.send_cq)
		destroy_cqs(&pair->server);
	destroy_cqs(&pair->client);
	free_memory(&pair->client);
	free_memory(&pair->server);
	ibv_close_device(pair->context);
}
