// SPDX-License-Identifier: GPL-2.0
#include <netinet/in.h>
#include <sched.h>
#include <sys/mman.h>

#include "fixture.h"

void keep_waiting(const char *where, const char *what, struct waiter *waiter)
{
	/* Mostly spin: a system call on each turn would hide the narrow races. */
	if (++waiter->spins % 256)
		return;
	if (!waiter->deadline)
		waiter->deadline = test_now() + WAIT_SECONDS;
	if (test_now() > waiter->deadline)
		test_fail(where, "timed out waiting for %s", what);
	sched_yield();
}

/* Failure is harmless: the threads then run wherever they are allowed to. */
static void run_on_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

pthread_t start_thread(void *(*body)(void *), void *arg)
{
	pthread_t thread;

	run_on_cpu(0);
	ASSERT_EQ(pthread_create(&thread, NULL, body, arg), 0);
	run_on_cpu(sysconf(_SC_NPROCESSORS_ONLN) - 1);
	return thread;
}

void join_thread(pthread_t thread)
{
	ASSERT_EQ(pthread_join(thread, NULL), 0);
}

static struct ibv_device **devices;

/* Listing loads every provider library, which is too slow to repeat for each test. */
static __attribute__((constructor)) void list_devices(void)
{
	devices = ibv_get_device_list(NULL);
}

struct ibv_context *context(void)
{
	static struct ibv_context *opened;

	if (!opened && test_is_stock())
		setenv("VHCA_NO_LIBRARY", "1", true);
	for (int i = 0; !opened && devices && devices[i]; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), DEVICE_NAME))
			opened = ibv_open_device(devices[i]);
	if (!opened)
		FAIL("cannot open " DEVICE_NAME);
	return opened;
}

struct ibv_pd *new_pd(void)
{
	struct ibv_pd *pd = ibv_alloc_pd(context());

	if (!pd)
		FAIL("ibv_alloc_pd: %m");
	return pd;
}

struct ibv_pd *default_pd(void)
{
	static struct ibv_pd *pd;

	if (!pd)
		pd = new_pd();
	return pd;
}

struct ibv_device_attr device_attr(void)
{
	struct ibv_device_attr attr;

	ASSERT_EQ(ibv_query_device(context(), &attr), 0);
	return attr;
}

struct ibv_port_attr port_attr(void)
{
	struct ibv_port_attr attr;

	ASSERT_EQ(ibv_query_port(context(), PORT, &attr), 0);
	return attr;
}

u32 port_mtu(void)
{
	return 128 << port_attr().active_mtu;
}

u32 at_most(u32 length)
{
	return tested_type() == IBV_QPT_UD && length > port_mtu() ? port_mtu() : length;
}

union ibv_gid gid_at(int index)
{
	struct ibv_gid_entry entry;

	ASSERT_EQ(ibv_query_gid_ex(context(), PORT, index, &entry, 0), 0);
	return entry.gid;
}

int ipv4_gid_index(void)
{
	int count = port_attr().gid_tbl_len;
	struct ibv_gid_entry entry;
	struct in6_addr addr;

	for (int i = 0; i < count; i++) {
		if (ibv_query_gid_ex(context(), PORT, i, &entry, 0))
			continue;
		memcpy(&addr, entry.gid.raw, sizeof(addr));
		if (IN6_IS_ADDR_V4MAPPED(&addr))
			return i;
	}
	FAIL(DEVICE_NAME " has no IPv4 address");
}

u8 *new_buffer(size_t size)
{
	void *buf = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT(buf != MAP_FAILED);
	return buf;
}

struct ibv_mr *new_mr(struct ibv_pd *pd, void *addr, size_t size, unsigned int access)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, addr, size, access);

	if (!mr)
		FAIL("ibv_reg_mr: %m");
	return mr;
}

u32 next_random(u32 *state)
{
	*state = *state * 1664525 + 1013904223;
	return *state ^ *state >> 16;
}

void fill(void *buf, size_t size, u32 seed)
{
	u8 *bytes = buf;
	size_t i = 0;

	for (; i + sizeof(u32) <= size; i += sizeof(u32)) {
		u32 word = next_random(&seed) | 0x01010101;

		memcpy(bytes + i, &word, sizeof(word));
	}
	for (; i < size; i++)
		bytes[i] = next_random(&seed) | 1;
}

bool is_zero(const void *buf, size_t size)
{
	const u8 *bytes = buf;

	return !size || (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1));
}

struct ibv_cq *new_cq_on_vector(int entries, int vector)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(context());
	struct ibv_cq *cq;

	ASSERT(channel);
	cq = ibv_create_cq(context(), entries, NULL, channel, vector);
	if (!cq)
		FAIL("ibv_create_cq: %m");
	return cq;
}

struct ibv_cq *new_cq(int entries)
{
	return new_cq_on_vector(entries, 0);
}

const char *type_name(enum ibv_qp_type type)
{
	return type == IBV_QPT_RC ? "RC" : type == IBV_QPT_UC ? "UC" : "UD";
}

/* All the send_ops_flags that the provider accepts for @type. */
static u64 extended_operations(enum ibv_qp_type type)
{
	u64 flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (type != IBV_QPT_UD)
		flags |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
			 IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_SEND_WITH_INV;
	if (type == IBV_QPT_RC)
		flags |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_LOCAL_INV |
			 IBV_QP_EX_WITH_ATOMIC_WRITE |
			 IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	return flags;
}

static void create_qp(struct endpoint *ep, const struct endpoint_options *options)
{
	struct ibv_qp_init_attr_ex init = {
		.qp_type = options->type,
		.qp_context = ep,
		.send_cq = ep->send_cq,
		.recv_cq = ep->recv_cq,
		.srq = options->srq,
		.cap = ep->cap,
		.sq_sig_all = options->signal_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = ep->mr->pd,
	};

	if (options->extended) {
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		init.send_ops_flags = extended_operations(options->type);
	}
	ep->qp = ibv_create_qp_ex(context(), &init);
	if (!ep->qp)
		FAIL("ibv_create_qp: %m");
	ep->cap = init.cap;
}

static struct ibv_qp_attr default_attr(u32 qp_num)
{
	return (struct ibv_qp_attr){
		.port_num = PORT,
		.qp_access_flags = REMOTE_ACCESS,
		.qkey = QKEY,
		.path_mtu = IBV_MTU_1024,
		.sq_psn = qp_num * 0x10101 & 0xffffff,
		.max_rd_atomic = MAX_RD_ATOMIC,
		.max_dest_rd_atomic = MAX_RD_ATOMIC,
		.timeout = TIMEOUT_1_S,
		.retry_cnt = 7,
		.min_rnr_timer = 12,
		.rnr_retry = RNR_RETRY_FOREVER,
		.ah_attr = { .is_global = 1, .port_num = PORT, .grh.hop_limit = 1 },
	};
}

static void create_buffer(struct endpoint *ep, const struct endpoint_options *options)
{
	struct ibv_pd *pd = options->pd ?: default_pd();
	struct ibv_pd *recv_pd = options->srq ? options->srq->pd : pd;
	size_t header = options->type == IBV_QPT_UD ? GRH_SIZE : 0;
	size_t lead = header ? getpagesize() : 0;

	ep->size = options->size ?: 16 * KIB;
	ep->buf = new_buffer(lead + ep->size) + lead;
	ep->mr = new_mr(pd, ep->buf, ep->size, FULL_ACCESS);
	ep->recv_mr = ep->mr;
	if (header || recv_pd != pd)
		ep->recv_mr = new_mr(recv_pd, ep->buf - header, header + ep->size, FULL_ACCESS);
}

struct endpoint *create_endpoint(struct endpoint_options options)
{
	struct endpoint *ep = calloc(1, sizeof(*ep));

	ASSERT(ep);
	options.type = options.type ?: tested_type();
	create_buffer(ep, &options);
	ep->cap = (struct ibv_qp_cap){
		.max_send_wr = options.send_depth ?: 31,
		.max_recv_wr = options.recv_depth ?: 31,
		.max_send_sge = options.sges ?: 2,
		.max_recv_sge = options.sges ?: 2,
		.max_inline_data = options.inline_size,
	};
	ep->send_cq = options.send_cq ?: new_cq(ep->cap.max_send_wr + 32);
	ep->recv_cq = options.recv_cq ?: new_cq(ep->cap.max_recv_wr + 32);
	create_qp(ep, &options);
	ep->attr = default_attr(ep->qp->qp_num);
	set_peers(ep, ep);
	return ep;
}

struct endpoint *create_pair(struct endpoint_options options)
{
	struct endpoint *a = create_endpoint(options);

	connect_pair(a, create_endpoint(options));
	return a;
}

struct endpoint *create_loop(struct endpoint_options options)
{
	struct endpoint *ep = create_endpoint(options);

	restart_in(ep, IBV_QPS_RTS);
	return ep;
}

int required_mask(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to)
{
	int mask = IBV_QP_STATE;

	if (from == IBV_QPS_RESET && to == IBV_QPS_INIT) {
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT;
		mask |= type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	} else if (from == IBV_QPS_INIT && to == IBV_QPS_RTR) {
		if (type != IBV_QPT_UD)
			mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
		if (type == IBV_QPT_RC)
			mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	} else if (from == IBV_QPS_RTR && to == IBV_QPS_RTS) {
		mask |= IBV_QP_SQ_PSN;
		if (type == IBV_QPT_RC)
			mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				IBV_QP_MAX_QP_RD_ATOMIC;
	}
	return mask;
}

int try_move(struct endpoint *ep, enum ibv_qp_state state)
{
	int mask = required_mask(ep->qp->qp_type, ep->qp->state, state);

	ep->attr.qp_state = state;
	return ibv_modify_qp(ep->qp, &ep->attr, mask);
}

void move_to(struct endpoint *ep, enum ibv_qp_state state)
{
	int err = try_move(ep, state);

	if (err)
		FAIL("from state %d to %d: %s", ep->qp->state, state, strerror(err));
}

void restart_in(struct endpoint *ep, enum ibv_qp_state state)
{
	enum ibv_qp_state last = state == IBV_QPS_ERR ? IBV_QPS_INIT :
				 state == IBV_QPS_SQE ? IBV_QPS_RTS : state;

	if (ep->qp->state != IBV_QPS_RESET)
		move_to(ep, IBV_QPS_RESET);
	for (enum ibv_qp_state step = IBV_QPS_INIT; step <= last; step++)
		move_to(ep, step);
	if (state == IBV_QPS_SQE)
		fail_a_send(ep);
	if (state == IBV_QPS_ERR)
		move_to(ep, state);
}

static void set_peer(struct endpoint *ep, struct endpoint *peer)
{
	ep->peer = peer;
	ep->attr.dest_qp_num = peer->qp->qp_num;
	ep->attr.rq_psn = peer->attr.sq_psn;
	ep->attr.ah_attr.grh.dgid = gid_at(peer->attr.ah_attr.grh.sgid_index);
}

void set_peers(struct endpoint *a, struct endpoint *b)
{
	set_peer(a, b);
	set_peer(b, a);
}

void connect_pair(struct endpoint *a, struct endpoint *b)
{
	set_peers(a, b);
	restart_in(a, IBV_QPS_RTS);
	restart_in(b, IBV_QPS_RTS);
}

struct ibv_ah *ah_of(struct endpoint *ep)
{
	if (ep->ah && !memcmp(&ep->ah_attr, &ep->attr.ah_attr, sizeof(ep->ah_attr)))
		return ep->ah;
	memcpy(&ep->ah_attr, &ep->attr.ah_attr, sizeof(ep->ah_attr));
	ep->ah = ibv_create_ah(ep->qp->pd, &ep->ah_attr);
	if (!ep->ah)
		FAIL("ibv_create_ah: %m");
	return ep->ah;
}

struct ibv_qp_attr query_qp(struct endpoint *ep)
{
	enum ibv_qp_type type = ep->qp->qp_type;
	int mask = required_mask(type, IBV_QPS_RESET, IBV_QPS_INIT) |
		   required_mask(type, IBV_QPS_INIT, IBV_QPS_RTR) |
		   required_mask(type, IBV_QPS_RTR, IBV_QPS_RTS) | IBV_QP_CAP;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	ASSERT_EQ(ibv_query_qp(ep->qp, &attr, mask, &init), 0);
	return attr;
}
