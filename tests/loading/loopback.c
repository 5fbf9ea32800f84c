// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: loopback [-c DEVICE | -x DEVICE | -r COMMAND]...
 *
 * The options act in order. -c and -x open a device, and write over a QP that is its own peer:
 * with the classic calls, or with those extended ones that many stock providers get wrong. Each
 * prints the file that polls for it. -r runs a shell command while the QPs still exist.
 */

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PORT 1
#define GID_INDEX 1
#define DEPTH 4
#define WRITES 40
#define TEXT "hello world"
#define WAIT_SECONDS 60

#define CHECK(condition)							\
	do {									\
		if (!(condition))						\
			errx(1, "line %d: expected %s", __LINE__, #condition);	\
	} while (0)

#ifdef WITH_DLOPEN
static void *find_verb(const char *name, const char *version)
{
	void *libibverbs = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_LOCAL), *verb;

	CHECK(libibverbs);
	verb = dlvsym(libibverbs, name, version);
	CHECK(verb);
	return verb;
}

#define VERB_OF(version, name) ((typeof(name) *)find_verb(#name, version))
#else
#define VERB_OF(version, name) ((void)(version), (name))
#endif
#define VERB(name) VERB_OF("IBVERBS_1.1", name)

static struct loop {
	struct ibv_context *context;
	struct ibv_cq_ex *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	char target[sizeof(TEXT)];
} loops[8];

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = VERB(ibv_get_device_list)(NULL);
	struct ibv_context *context = NULL;

	CHECK(devices);
	for (int i = 0; devices[i]; i++)
		if (!strcmp(devices[i]->name, name))
			context = VERB(ibv_open_device)(devices[i]);
	CHECK(context);
	VERB(ibv_free_device_list)(devices);
	return context;
}

static void create_objects(struct loop *loop)
{
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_RC,
		.cap = { DEPTH, DEPTH, 1, 1, sizeof(TEXT) },
		.sq_sig_all = true,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = VERB(ibv_alloc_pd)(loop->context),
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE,
	};

	loop->cq = ibv_create_cq_ex(loop->context, &(struct ibv_cq_init_attr_ex) { .cqe = DEPTH });
	CHECK(init.pd && loop->cq);
	init.send_cq = ibv_cq_ex_to_cq(loop->cq);
	init.recv_cq = init.send_cq;
	/* ibv_create_qp_ex() refers to a symbol of libibverbs. */
	loop->qp = verbs_get_ctx(loop->context)->create_qp_ex(loop->context, &init);
	loop->mr = VERB(ibv_reg_mr)(init.pd, loop->target, sizeof(loop->target),
				    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	CHECK(loop->qp && loop->mr);
}

static void connect_to_itself(struct ibv_qp *qp)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = {
			.grh = { .sgid_index = GID_INDEX, .hop_limit = 1 },
			.is_global = true,
			.port_num = PORT,
		},
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
	};

	CHECK(!VERB(ibv_query_gid)(qp->context, PORT, GID_INDEX, &attr.ah_attr.grh.dgid));
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		CHECK(!VERB(ibv_modify_qp)(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]));
}

static void write_classic(struct loop *loop, uint64_t id)
{
	struct ibv_send_wr *bad, wr = {
		.wr_id = id,
		.sg_list = &(struct ibv_sge) { (uintptr_t)TEXT, sizeof(TEXT), 0 },
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_INLINE,
		.wr.rdma = { (uintptr_t)loop->target, loop->mr->rkey },
	};
	struct ibv_wc wc;
	int count;

	CHECK(!ibv_post_send(loop->qp, &wr, &bad));
	do
		count = ibv_poll_cq(loop->qp->send_cq, 1, &wc);
	while (!count);
	CHECK(count == 1 && wc.wr_id == id && wc.status == IBV_WC_SUCCESS);
}

static void write_extended(struct loop *loop, uint64_t id)
{
	const struct ibv_data_buf halves[] = { { TEXT, 6 }, { &TEXT[6], sizeof(TEXT) - 6 } };
	struct ibv_qp_ex *qp = VERB_OF("IBVERBS_1.6", ibv_qp_to_qp_ex)(loop->qp);
	struct ibv_poll_cq_attr attr = {};
	int result;

	ibv_wr_start(qp);
	qp->wr_id = id;
	qp->wr_flags = 0;
	ibv_wr_rdma_write(qp, loop->mr->rkey, (uintptr_t)loop->target);
	ibv_wr_set_inline_data_list(qp, 2, halves);
	CHECK(!ibv_wr_complete(qp));

	do
		result = ibv_start_poll(loop->cq, &attr);
	while (result == ENOENT);
	CHECK(!result && loop->cq->wr_id == id && loop->cq->status == IBV_WC_SUCCESS);
	CHECK(ibv_next_poll(loop->cq) == ENOENT);
	ibv_end_poll(loop->cq);
	CHECK(ibv_start_poll(loop->cq, &attr) == ENOENT);
}

static void use_device(struct loop *loop, const char *name, bool extended)
{
	Dl_info poller;

	loop->context = open_device(name);
	create_objects(loop);
	connect_to_itself(loop->qp);
	for (uint64_t id = 1; id <= WRITES; id++) {
		memset(loop->target, 0, sizeof(loop->target));
		(extended ? write_extended : write_classic)(loop, id);
		CHECK(!memcmp(loop->target, TEXT, sizeof(TEXT)));
	}

	CHECK(dladdr(loop->context->ops.poll_cq, &poller));
	printf("%s: %s\n", name, poller.dli_fname);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	size_t count = 0;
	int option;

	alarm(WAIT_SECONDS);
	while ((option = getopt(argc, argv, "c:x:r:")) != -1) {
		CHECK(option != '?' && count < sizeof(loops) / sizeof(*loops));
		if (option == 'r')
			CHECK(!system(optarg));
		else
			use_device(&loops[count++], optarg, option == 'x');
	}
	return 0;
}
