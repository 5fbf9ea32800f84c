// SPDX-License-Identifier: GPL-2.0
/* What the device lacks, what it refuses and what it advertises: rule 18. */
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "observe.h"

#define MAX_QP_WR 32768
#define MAX_CQE 4194303
#define MAX_MESSAGE (2048 * MIB)

static int error_of(const void *object)
{
	return object ? 0 : errno;
}

static int try_create_qp(enum ibv_qp_type type, struct ibv_qp_cap cap)
{
	static struct ibv_cq *cq;
	struct ibv_qp_init_attr init = { .qp_type = type, .cap = cap };
	struct ibv_qp *qp;

	cq = cq ?: new_cq(1);
	init.send_cq = cq;
	init.recv_cq = cq;
	qp = ibv_create_qp(default_pd(), &init);
	return qp ? ibv_destroy_qp(qp) : errno;
}

static int try_create_cq(int entries, int vector)
{
	struct ibv_cq *cq = ibv_create_cq(context(), entries, NULL, NULL, vector);

	return cq ? ibv_destroy_cq(cq) : errno;
}

static int try_register(unsigned int access)
{
	return error_of(ibv_reg_mr(default_pd(), new_buffer(8), 8, access));
}

static void expect_silence(int log)
{
	const char *line = next_log_line(log, "vhca");

	if (line)
		FAIL("the kernel logged: %s", line);
}

TEST(rule18_a_missing_verb_is_eopnotsupp_and_not_logged)
{
	struct ibv_xrcd_init_attr xrcd = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, .fd = -1,
	};
	struct ibv_cq_init_attr_ex lenient_cq = {
		.cqe = 1,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
		.flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN,
	};
	struct ibv_qp_cap cap = { .max_send_wr = 1, .max_recv_wr = 1 };
	struct ibv_alloc_dm_attr memory = { .length = 64 };
	int log = open_log(), err;

	ASSERT_EQ(try_create_qp(IBV_QPT_RAW_PACKET, cap), EOPNOTSUPP);
	ASSERT_EQ(try_create_qp(IBV_QPT_XRC_SEND, cap), EOPNOTSUPP);
	ASSERT_EQ(error_of(ibv_open_xrcd(context(), &xrcd)), EOPNOTSUPP);
	ASSERT_EQ(error_of(ibv_alloc_dm(context(), &memory)), EOPNOTSUPP);
	ASSERT_EQ(error_of(ibv_create_cq_ex(context(), &lenient_cq)), EOPNOTSUPP);
	ASSERT_EQ(try_register(IBV_ACCESS_ZERO_BASED), EOPNOTSUPP);
	/* The core answers this one before the driver is asked, and 6.1 says EINVAL. */
	err = try_register(IBV_ACCESS_ON_DEMAND);
	ASSERT(err == EOPNOTSUPP || err == EINVAL);
	expect_silence(log);
}

TEST(rule18_a_request_past_a_limit_is_einval_and_not_logged)
{
	struct ibv_device_attr limits = device_attr();
	const struct ibv_qp_cap caps[] = {
		{ .max_send_wr = limits.max_qp_wr + 1 }, { .max_send_wr = ~0u },
		{ .max_recv_wr = limits.max_qp_wr + 1 }, { .max_recv_wr = ~0u },
		{ .max_send_sge = limits.max_sge + 1 }, { .max_send_sge = 1u << 28 },
		{ .max_recv_sge = limits.max_sge + 1 }, { .max_recv_sge = 1u << 28 },
		{ .max_inline_data = MAX_INLINE + 1 }, { .max_inline_data = ~0u },
	};
	int log = open_log();

	ASSERT_EQ(try_create_cq(limits.max_cqe + 1, 0), EINVAL);
	ASSERT_EQ(try_create_cq(-1, 0), EINVAL);
	ASSERT_EQ(try_create_cq(0, 0), EINVAL);
	ASSERT_EQ(try_create_cq(1, context()->num_comp_vectors), EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(caps); i++) {
		test_case("row %zu", i);
		ASSERT_EQ(try_create_qp(IBV_QPT_RC, caps[i]), EINVAL);
	}
	expect_silence(log);
}

TEST(rule18_an_object_is_advertised_only_if_it_can_be_made)
{
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_ah_attr ah = new_endpoint()->attr.ah_attr;
	struct ibv_device_attr attr = device_attr();
	struct ibv_device_attr_ex extended;
	struct ibv_pd *pd = default_pd();

	ASSERT_EQ(error_of(ibv_create_srq(pd, &srq)), attr.max_srq ? 0 : EOPNOTSUPP);
	ASSERT_EQ(error_of(ibv_create_ah(pd, &ah)), attr.max_ah ? 0 : EOPNOTSUPP);
	ASSERT_EQ(error_of(ibv_alloc_mw(pd, IBV_MW_TYPE_1)), attr.max_mw ? 0 : EOPNOTSUPP);
	ASSERT_EQ(attr.device_cap_flags & (IBV_DEVICE_XRC | IBV_DEVICE_AUTO_PATH_MIG), 0);
	ASSERT_EQ(ibv_query_device_ex(context(), NULL, &extended), 0);
	ASSERT_EQ(extended.odp_caps.general_caps, 0);
	ASSERT_EQ(extended.max_dm_size, 0);
}

TEST(rule18_the_deepest_queues_hold_what_they_report)
{
	const u32 depth = device_attr().max_qp_wr;
	struct endpoint *ep = new_loop(.send_depth = depth, .recv_depth = depth, .sges = 1);
	struct ibv_send_wr *wrs = calloc(depth + 1, sizeof(*wrs)), *bad;

	ASSERT_EQ(ep->cap.max_send_wr, depth);
	ASSERT_EQ(ep->cap.max_recv_wr, depth);
	for (u32 i = 0; i < depth; i++) {
		post_recv(ep, i, 0);
		wrs[i] = (struct ibv_send_wr){
			.wr_id = i, .opcode = IBV_WR_SEND, .next = &wrs[i + 1],
		};
	}
	ASSERT_EQ(try_post_recv(ep, depth, 0), ENOMEM);
	wrs[depth - 1].send_flags = IBV_SEND_SIGNALED;
	ASSERT_EQ(ibv_post_send(ep->qp, wrs, &bad), ENOMEM);
	ASSERT(bad == &wrs[depth]);

	for (u32 i = 0; i < depth; i++)
		expect_ok(ep->recv_cq, i);
	expect_ok(ep->send_cq, depth - 1);
}

TEST(rule18_the_largest_cq_works)
{
	struct ibv_cq *cq = new_cq(device_attr().max_cqe);

	ASSERT_EQ(cq->cqe, device_attr().max_cqe);
	expect_working(new_loop(.send_cq = cq));
}

/* At the smallest MTU it spans half of all PSNs, the most that a message may. */
TEST_WITH_LIMIT(rule18_the_longest_message_arrives, 300)
{
	const u32 length = port_attr().max_msg_sz, piece = length / device_attr().max_sge;
	struct endpoint *ep = new_endpoint(.size = piece + 4 * KIB, .sges = device_attr().max_sge);
	struct ibv_send_wr *wr = new_wr(ep, IBV_WR_SEND, 1, 0);
	struct ibv_sge scatter[MAX_SGE];
	u64 bytes = counter("bytes");
	struct ibv_wc wc;

	/* Every piece is the same memory, at both ends, so the test is of lengths alone. */
	for (; wr->num_sge < MAX_SGE; wr->num_sge++) {
		wr->sg_list[wr->num_sge] = sge_in(ep->mr, 4 * KIB, piece);
		scatter[wr->num_sge] = sge_in(ep->mr, 0, piece);
	}
	ep->attr.path_mtu = IBV_MTU_256;
	restart_in(ep, IBV_QPS_RTS);
	post_recv_list(ep, 2, scatter, MAX_SGE);
	post_wr(ep, wr);

	while (!ibv_poll_cq(ep->send_cq, 1, &wc))
		usleep(10000);
	ASSERT_EQ(wc.status, IBV_WC_SUCCESS);
	ASSERT_EQ(expect_ok(ep->recv_cq, 2).byte_len, length);
	ASSERT_EQ(counter("bytes") - bytes, length);
	expect_working(ep);

	wr->sg_list[0] = sge_in(ep->mr, 0, piece + 1);
	post_wr(ep, wr);
	expect_wc(ep->send_cq, 1, IBV_WC_LOC_LEN_ERR);
}

TEST(rule18_every_completion_vector_delivers)
{
	for (int vector = 0; vector < context()->num_comp_vectors; vector++) {
		struct endpoint *ep = new_loop(.send_cq = new_cq_on_vector(1, vector));

		test_case("vector %d", vector);
		arm(ep->send_cq);
		expect_idle(ep);
		expect_event(ep->send_cq);
	}
}

/* Other tests reach each of these limits. */
TEST(the_device_describes_itself)
{
	struct ibv_device_attr device = device_attr();
	struct ibv_port_attr port = port_attr();
	__be16 pkey;

	ASSERT_EQ(device.max_qp_wr, MAX_QP_WR);
	ASSERT_EQ(device.max_cqe, MAX_CQE);
	ASSERT_EQ(device.max_sge, MAX_SGE);
	ASSERT_EQ(device.max_sge_rd, MAX_SGE);
	ASSERT_EQ(device.max_qp_rd_atom, MAX_RD_ATOMIC);
	ASSERT_EQ(device.max_qp_init_rd_atom, MAX_RD_ATOMIC);
	ASSERT_NE(device.atomic_cap, IBV_ATOMIC_NONE);
	ASSERT(device.device_cap_flags & IBV_DEVICE_RC_RNR_NAK_GEN);
	ASSERT(device.node_guid && device.vendor_id && device.vendor_id != 0xffffff);
	ASSERT_EQ(device.phys_port_cnt, 1);
	ASSERT_EQ(context()->num_comp_vectors, sysconf(_SC_NPROCESSORS_ONLN));

	ASSERT_EQ(port.state, IBV_PORT_ACTIVE);
	ASSERT_EQ(port.link_layer, IBV_LINK_LAYER_ETHERNET);
	ASSERT_EQ(port.max_mtu, IBV_MTU_4096);
	ASSERT_EQ(port.max_msg_sz, MAX_MESSAGE);
	ASSERT_EQ(ibv_query_pkey(context(), PORT, 0, &pkey), 0);
	ASSERT_EQ(be16toh(pkey), 0xffff);
	ASSERT_EQ(ibv_query_port(context(), PORT + 1, &port), EINVAL);
}

TEST(a_qp_may_ask_for_empty_queues)
{
	ASSERT_EQ(try_create_qp(IBV_QPT_RC, (struct ibv_qp_cap){}), 0);
}

static void limit_locked_memory(rlim_t bytes)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3];
	struct rlimit limit = { bytes, bytes };

	ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	ASSERT_EQ(syscall(SYS_capget, &header, caps), 0);
	caps[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	ASSERT_EQ(syscall(SYS_capset, &header, caps), 0);
}

TEST(rings_count_as_locked_memory)
{
	struct ibv_qp_cap large_sq = { .max_send_wr = MAX_QP_WR, .max_recv_wr = 1023 };
	struct ibv_qp_cap large_rq = { .max_send_wr = 1023, .max_recv_wr = MAX_QP_WR };
	struct ibv_qp_cap modest = { .max_send_wr = 1023, .max_recv_wr = 1023 };
	/* A little over half of the limit. */
	const int entries = 8191;

	limit_locked_memory(MIB);
	/* Neither a refusal nor a destroyed ring may stay on the account. */
	for (int i = 0; i < 5; i++) {
		ASSERT_EQ(try_create_qp(IBV_QPT_RC, large_sq), ENOMEM);
		ASSERT_EQ(try_create_qp(IBV_QPT_RC, large_rq), ENOMEM);
		ASSERT_EQ(try_create_qp(IBV_QPT_RC, modest), 0);
		ASSERT_EQ(try_create_cq(entries, 0), 0);
	}
	new_cq(entries);
	ASSERT_EQ(try_create_cq(entries, 0), ENOMEM);
}

TEST(settings_keep_to_their_range)
{
	static const struct {
		const char *name, *largest, *too_large;
	} cases[] = {
		{ "arm_fires_on_unpolled", "1", "2" },
		{ "overrun_is_fatal", "1", "2" },
		{ "user_cq_count", "65535", "65536" },
		{ "user_cq_period_us", "65535", "4294967297" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *name = cases[i].name;

		test_case("%s", name);
		ASSERT_EQ(try_set(name, cases[i].largest), 0);
		ASSERT_EQ(try_set(name, cases[i].too_large), EINVAL);
		ASSERT_EQ(try_set(name, "-1"), EINVAL);
		ASSERT_EQ(try_set(name, "many"), EINVAL);
		ASSERT_EQ(setting(name), atoi(cases[i].largest));
	}
}
