// SPDX-License-Identifier: GPL-2.0
/*
 * A kernel consumer posts a pointer where a DMA address belongs. As it loads, the module sends
 * itself one message on each RDMA device, and fails to load if one does not arrive.
 */

#include <linux/delay.h>
#include <linux/module.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_verbs.h>

#define PORT 1
#define DEADLINE (3 * HZ)

static bool cured;
module_param(cured, bool, 0);
MODULE_PARM_DESC(cured, "Avoid the mistake");

static const char greeting[] = "hello";
static int result = -ENODEV;

static int connect_to_itself(struct ib_qp *qp)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = PORT,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.ah_attr = { .type = RDMA_AH_ATTR_TYPE_ROCE, .port_num = PORT },
	};
	union ib_gid gid;
	int err = rdma_query_gid(qp->device, PORT, 0, &gid);

	if (err)
		return err;
	rdma_ah_set_grh(&attr.ah_attr, &gid, 0, 0, 1, 0);
	err = ib_modify_qp(qp, &attr,
			   IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	attr.qp_state = IB_QPS_RTR;
	err = err ?: ib_modify_qp(qp, &attr,
				  IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN |
				  IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	attr.qp_state = IB_QPS_RTS;
	return err ?: ib_modify_qp(qp, &attr,
				   IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
				   IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC);
}

static int await_completion(struct ib_cq *cq)
{
	unsigned long end = jiffies + DEADLINE;
	struct ib_wc wc;

	while (!ib_poll_cq(cq, 1, &wc)) {
		if (time_after(jiffies, end))
			return -ETIMEDOUT;
		msleep(20);
	}
	return wc.status == IB_WC_SUCCESS ? 0 : -EIO;
}

static noinline int exchange(struct ib_qp *qp, u64 from, u64 to)
{
	struct ib_sge source = { from, sizeof(greeting), qp->pd->local_dma_lkey };
	struct ib_sge target = { to, sizeof(greeting), qp->pd->local_dma_lkey };
	struct ib_recv_wr receive = { .sg_list = &target, .num_sge = 1 };
	struct ib_send_wr send = { .sg_list = &source, .num_sge = 1, .opcode = IB_WR_SEND };

	return ib_post_recv(qp, &receive, NULL) ?: ib_post_send(qp, &send, NULL) ?:
	       await_completion(qp->send_cq) ?: await_completion(qp->send_cq);
}

/* The first half of @buffer is for the send, and the second for the receive. */
static int greet(struct ib_qp *qp)
{
	const size_t size = 2 * sizeof(greeting);
	char *buffer = kzalloc(size, GFP_KERNEL);
	int err = -ENOMEM;
	u64 dma;

	if (!buffer)
		return err;
	strscpy(buffer, greeting, size);
	dma = ib_dma_map_single(qp->device, buffer, size, DMA_BIDIRECTIONAL);
	if (!ib_dma_mapping_error(qp->device, dma)) {
		err = exchange(qp, cured ? dma : (uintptr_t)greeting, dma + sizeof(greeting));
		ib_modify_qp(qp, &(struct ib_qp_attr) { .qp_state = IB_QPS_RESET }, IB_QP_STATE);
		ib_dma_unmap_single(qp->device, dma, size, DMA_BIDIRECTIONAL);
	}
	if (!err && strcmp(buffer + sizeof(greeting), greeting))
		err = -EBADMSG;
	kfree(buffer);
	return err;
}

static int use_qp(struct ib_pd *pd, struct ib_cq *cq)
{
	struct ib_qp *qp = ib_create_qp(pd, &(struct ib_qp_init_attr) {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 1, 1, 1, 1 },
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_RC,
	});
	int err;

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	err = connect_to_itself(qp) ?: greet(qp);
	ib_destroy_qp(qp);
	return err;
}

static int use_cq(struct ib_pd *pd)
{
	struct ib_cq *cq = ib_create_cq(pd->device, NULL, NULL, NULL,
					&(struct ib_cq_init_attr) { .cqe = 2 });
	int err;

	if (IS_ERR(cq))
		return PTR_ERR(cq);
	err = use_qp(pd, cq);
	ib_destroy_cq(cq);
	return err;
}

static int add_device(struct ib_device *device)
{
	struct ib_pd *pd = ib_alloc_pd(device, 0);
	int err = IS_ERR(pd) ? PTR_ERR(pd) : use_cq(pd);

	if (!IS_ERR(pd))
		ib_dealloc_pd(pd);
	if (err || result == -ENODEV)
		result = err;
	return 0;
}

static struct ib_client client = { .name = KBUILD_MODNAME, .add = add_device };

static int __init example_init(void)
{
	int err = ib_register_client(&client);

	if (err)
		return err;
	ib_unregister_client(&client);
	return result;
}
module_init(example_init);

static void __exit example_exit(void)
{
}
module_exit(example_exit);

MODULE_DESCRIPTION("The mistake behind vhca's finding unmapped-address, and its cure");
MODULE_LICENSE("GPL");
