// SPDX-License-Identifier: GPL-2.0
/* UD: the network header, addresses, Q_Keys, and what a process can send to the GSI QP. */
#include <netinet/ip.h>

#include "observe.h"

/* What follows the IP header besides the data: UDP, BTH, DETH and ICRC. */
#define FRAMING (8 + 12 + 8 + 4)
#define TRAFFIC_CLASS 0xb8
#define FLOW_LABEL 0xabcde
/* ib_core takes the hop limit from the route, whatever the address handle asks for. */
#define HOP_LIMIT IPDEFTTL

/* In wc.sl. */
enum { NETWORK_IPV6 = 1, NETWORK_IPV4 };

#define OWN_QKEY 0x80000000
#define GSI_QP 1
#define GSI_QKEY 0x80010000
#define MAD_SIZE 256

static struct endpoint *new_pair_on(int gid_index)
{
	struct endpoint *a = new_endpoint(), *b = new_endpoint();

	a->attr.ah_attr.grh = (struct ibv_global_route){
		.sgid_index = gid_index, .traffic_class = TRAFFIC_CLASS, .flow_label = FLOW_LABEL,
	};
	b->attr.ah_attr.grh.sgid_index = gid_index;
	connect_pair(a, b);
	return a;
}

static struct ibv_wc deliver(struct endpoint *a, struct ibv_send_wr *wr)
{
	struct endpoint *b = a->peer;

	memset(header_of(b), 0xff, GRH_SIZE);
	post_recv(b, 2, b->size);
	post_wr(a, wr);
	ASSERT_EQ(expect_ok(a->send_cq, wr->wr_id).opcode, IBV_WC_SEND);
	return expect_ok(b->recv_cq, 2);
}

TEST_UD(ud_ah_can_go_right_after_the_post)
{
	struct endpoint *a = new_pair(), *b = a->peer;

	for (int i = 0; i < 50; i++) {
		post_recv(b, 2, 8);
		post(a, IBV_WR_SEND, 1, 8);
		ASSERT_EQ(ibv_destroy_ah(a->ah), 0);
		a->ah = NULL;
		expect_ok(a->send_cq, 1);
		expect_ok(b->recv_cq, 2);
	}
}

TEST_UD(ud_carries_every_size_up_to_the_mtu)
{
	const u32 lengths[] = { 0, 1, 3, KIB + 1, port_mtu() - 1, port_mtu() };
	struct endpoint *a = new_pair(), *b = a->peer;

	fill(a->buf, a->size, 1);
	for_each_operation(op) {
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			struct ibv_wc wc;

			test_case("%s of %u bytes", op->name, lengths[i]);
			memset(b->buf, 0, b->size);
			wc = deliver(a, new_wr(a, op->opcode, 1, lengths[i]));

			ASSERT_EQ(wc.opcode, IBV_WC_RECV);
			ASSERT_EQ(wc.byte_len, GRH_SIZE + lengths[i]);
			ASSERT_EQ(wc.qp_num, b->qp->qp_num);
			ASSERT_EQ(wc.src_qp, a->qp->qp_num);
			ASSERT_EQ(wc.pkey_index, 0);
			ASSERT_EQ(wc.wc_flags, IBV_WC_GRH | (op->immediate ? IBV_WC_WITH_IMM : 0));
			if (op->immediate)
				ASSERT_EQ(wc.imm_data, IMMEDIATE);
			ASSERT_MEM_EQ(b->buf, a->buf, lengths[i]);
			ASSERT(is_zero(b->buf + lengths[i], b->size - lengths[i]));
		}
	}
}

/* Data is padded to a whole word, and immediate data takes one more. */
static const struct {
	enum ibv_wr_opcode opcode;
	u32 length, on_the_wire;
} packets[] = {
	{ IBV_WR_SEND, 0, FRAMING },
	{ IBV_WR_SEND, 101, FRAMING + 104 },
	{ IBV_WR_SEND_WITH_IMM, 1000, FRAMING + 1004 },
};

TEST_UD(ud_over_ipv6_starts_with_the_ipv6_header)
{
	struct endpoint *a = new_pair_on(0);
	const struct ibv_grh *header = header_of(a->peer);
	union ibv_gid gid = gid_at(0);

	for (size_t i = 0; i < ARRAY_SIZE(packets); i++) {
		test_case("%u bytes", packets[i].length);
		ASSERT_EQ(deliver(a, new_wr(a, packets[i].opcode, 1, packets[i].length)).sl,
			  NETWORK_IPV6);

		ASSERT_EQ(be32toh(header->version_tclass_flow),
			  6 << 28 | TRAFFIC_CLASS << 20 | FLOW_LABEL);
		ASSERT_EQ(be16toh(header->paylen), packets[i].on_the_wire);
		ASSERT_EQ(header->next_hdr, IPPROTO_UDP);
		ASSERT_EQ(header->hop_limit, HOP_LIMIT);
		ASSERT_MEM_EQ(&header->sgid, &gid, sizeof(gid));
		ASSERT_MEM_EQ(&header->dgid, &gid, sizeof(gid));
	}
}

/* The words of a valid header add up to all ones, in arithmetic that wraps the carry around. */
static bool checksum_holds(const struct iphdr *header)
{
	const u8 *bytes = (const u8 *)header;
	u32 sum = 0;

	for (size_t i = 0; i < sizeof(*header); i += 2)
		sum += bytes[i] << 8 | bytes[i + 1];
	return sum % 0xffff == 0;
}

TEST_UD(ud_over_ipv4_starts_with_zeros_and_the_ipv4_header)
{
	struct endpoint *a = new_pair_on(ipv4_gid_index());
	const struct iphdr *header = (const struct iphdr *)a->peer->buf - 1;
	union ibv_gid gid = gid_at(ipv4_gid_index());

	for (size_t i = 0; i < ARRAY_SIZE(packets); i++) {
		test_case("%u bytes", packets[i].length);
		ASSERT_EQ(deliver(a, new_wr(a, packets[i].opcode, 1, packets[i].length)).sl,
			  NETWORK_IPV4);

		ASSERT(is_zero(header_of(a->peer), GRH_SIZE - sizeof(*header)));
		ASSERT_EQ(header->version, 4);
		ASSERT_EQ(header->ihl, 5);
		ASSERT_EQ(header->tos, TRAFFIC_CLASS);
		ASSERT_EQ(be16toh(header->tot_len), sizeof(*header) + packets[i].on_the_wire);
		ASSERT_EQ(be16toh(header->frag_off), IP_DF);
		ASSERT_EQ(header->ttl, HOP_LIMIT);
		ASSERT_EQ(header->protocol, IPPROTO_UDP);
		ASSERT_MEM_EQ(&header->saddr, gid.raw + 12, 4);
		ASSERT_MEM_EQ(&header->daddr, gid.raw + 12, 4);
		ASSERT(checksum_holds(header));
	}
}

TEST_UD(ud_header_may_straddle_sges)
{
	static const u32 cuts[] = { 0, 1, 20, GRH_SIZE - 1, GRH_SIZE, GRH_SIZE + 1 };
	struct endpoint *a = new_pair(), *b = a->peer;
	u8 whole[GRH_SIZE + 100];

	fill(a->buf, 100, 1);
	deliver(a, new_wr(a, IBV_WR_SEND, 1, 100));
	memcpy(whole, header_of(b), sizeof(whole));
	for (size_t i = 0; i < ARRAY_SIZE(cuts); i++) {
		u32 cut = cuts[i], rest = sizeof(whole) - cut;
		struct ibv_sge sges[] = { sge_in(b->mr, 4090, cut), sge_in(b->mr, 0, rest) };

		test_case("cut after %u bytes", cut);
		memset(b->buf, 0, b->size);
		post_recv_list(b, 2, sges, 2);
		post_unsignaled(a, IBV_WR_SEND, 1, 100);

		ASSERT_EQ(expect_ok(b->recv_cq, 2).byte_len, sizeof(whole));
		ASSERT_MEM_EQ(b->buf + 4090, whole, cut);
		ASSERT_MEM_EQ(b->buf, whole + cut, rest);
		ASSERT(is_zero(b->buf + rest, 4090 - rest));
		ASSERT(is_zero(b->buf + 4090 + cut, KIB));
	}
}

TEST_UD(ud_replies_to_each_sender_by_its_completion)
{
	struct endpoint *server = new_loop();

	for (int ipv4 = 0; ipv4 <= 1; ipv4++) {
		struct endpoint *client = new_pair_on(ipv4 ? ipv4_gid_index() : 0);
		struct ibv_send_wr *reply = new_wr(server, IBV_WR_SEND, 3, 8);
		struct ibv_wc wc;

		test_case("IPv%d", ipv4 ? 4 : 6);
		client->peer = server;
		client->attr.dest_qp_num = server->qp->qp_num;
		wc = deliver(client, new_wr(client, IBV_WR_SEND, 1, 8));

		reply->wr.ud.ah = ibv_create_ah_from_wc(default_pd(), &wc, header_of(server), PORT);
		reply->wr.ud.remote_qpn = wc.src_qp;
		ASSERT(reply->wr.ud.ah);
		server->peer = client;
		wc = deliver(server, reply);
		ASSERT_EQ(wc.src_qp, server->qp->qp_num);
		ASSERT_EQ(wc.sl, ipv4 ? NETWORK_IPV4 : NETWORK_IPV6);
	}
}

TEST_UD(ud_extended_cq_tells_the_sender_and_the_network)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = 3,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_SRC_QP | IBV_WC_EX_WITH_SL,
	};
	struct ibv_cq_ex *cq = ibv_create_cq_ex(context(), &init);
	struct ibv_poll_cq_attr attr = {};
	struct endpoint *a = new_endpoint();

	ASSERT(cq);
	connect_pair(a, new_endpoint(.recv_cq = ibv_cq_ex_to_cq(cq)));
	post_recv(a->peer, 1, 8);
	post(a, IBV_WR_SEND, 2, 8);

	WAIT_UNTIL(ibv_start_poll(cq, &attr) == 0);
	ASSERT_EQ(ibv_wc_read_byte_len(cq), GRH_SIZE + 8);
	ASSERT_EQ(ibv_wc_read_wc_flags(cq), IBV_WC_GRH);
	ASSERT_EQ(ibv_wc_read_src_qp(cq), a->qp->qp_num);
	ASSERT_EQ(ibv_wc_read_sl(cq), NETWORK_IPV6);
	ibv_end_poll(cq);
}

static void set_qkey(struct endpoint *ep, u32 qkey)
{
	ep->attr.qkey = qkey;
	ASSERT_EQ(ibv_modify_qp(ep->qp, &ep->attr, IBV_QP_QKEY), 0);
	ASSERT_EQ(query_qp(ep).qkey, qkey);
}

TEST_UD(ud_qkey_is_the_requests_unless_its_top_bit_is_set)
{
	static const struct {
		u32 sender, request, receiver;
		bool arrives;
	} cases[] = {
		{ 1, 2, 2, true }, { 2, 1, 2, false }, { 1, 0, 0, true }, { 1, 0, 1, false },
		{ 2, OWN_QKEY, 2, true }, { 2, OWN_QKEY | 1, 2, true },
		{ 1, OWN_QKEY | 2, 2, false }, { 1, OWN_QKEY | 2, OWN_QKEY | 2, false },
	};
	struct endpoint *a = new_pair(), *b = a->peer;
	struct ibv_send_wr *wr = new_wr(a, IBV_WR_SEND, 1, 8);

	watch_drops();
	post_recv(b, 2, 8);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		test_case("row %zu", i);
		set_qkey(a, cases[i].sender);
		set_qkey(b, cases[i].receiver);
		wr->wr.ud.remote_qkey = cases[i].request;
		post_wr(a, wr);

		expect_ok(a->send_cq, 1);
		expect_drops("dropped_bad_qkey", !cases[i].arrives);
		if (cases[i].arrives) {
			expect_ok(b->recv_cq, 2);
			post_recv(b, 2, 8);
		}
		expect_empty(b->recv_cq);
	}
}

TEST_UD(ud_address_handle_serves_every_qp_of_its_pd_and_holds_the_pd)
{
	struct ibv_pd *pd = new_pd(), *empty = new_pd();
	struct endpoint *a = new_endpoint(.pd = pd), *other = new_loop(.pd = pd);
	struct ibv_send_wr *wr;
	struct ibv_ah *ah;

	/* The receiver's PD does not matter. */
	connect_pair(a, new_endpoint());
	wr = new_wr(a, IBV_WR_SEND, 1, 8);
	wr->wr.ud.ah = ah_of(other);
	deliver(a, wr);

	ah = ibv_create_ah(empty, &a->attr.ah_attr);
	ASSERT(ah);
	ASSERT_EQ(ibv_dealloc_pd(empty), EBUSY);
	ASSERT_EQ(ibv_destroy_ah(ah), 0);
	ASSERT_EQ(ibv_dealloc_pd(empty), 0);
}

TEST_UD(rule25_a_post_takes_what_it_needs_of_the_address_handle)
{
	struct endpoint *a = new_pair(), *b = a->peer;

	move_to(a, IBV_QPS_SQD);
	post_recv(b, 2, 8);
	post(a, IBV_WR_SEND, 1, 8);
	ASSERT_EQ(ibv_destroy_ah(a->ah), 0);
	a->ah = NULL;
	a->attr.ah_attr.grh.traffic_class = 32;
	ah_of(a);
	move_to(a, IBV_QPS_RTS);

	expect_ok(a->send_cq, 1);
	expect_ok(b->recv_cq, 2);
	/* The traffic class is the first handle's. */
	ASSERT_EQ(be32toh(header_of(b)->version_tclass_flow), 6 << 28);
}

TEST_UD(ud_address_handle_needs_a_port_and_a_source_gid)
{
	struct ibv_ah_attr good = new_endpoint()->attr.ah_attr, bad[] = { good, good, good };

	bad[0].is_global = 0;
	bad[1].port_num = PORT + 1;
	bad[2].grh.sgid_index = 255;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		test_case("row %zu", i);
		ASSERT(!ibv_create_ah(default_pd(), &bad[i]));
	}
	ASSERT(ibv_create_ah(default_pd(), &good));
}

/* The start of a management datagram. */
struct mad {
	u8 base_version, class, class_version, method;
};

enum { MAD_GET = 0x01, MAD_SEND = 0x03, MAD_GET_RESPONSE = 0x81 };

static void send_mad(struct endpoint *ep, u8 method, u32 length)
{
	/* Nobody serves this class of vendor's messages. */
	*(struct mad *)ep->buf = (struct mad){ 1, 0x09, 1, method };
	post(ep, IBV_WR_SEND, 1, length);
	expect_ok(ep->send_cq, 1);
}

TEST_UD(datagrams_of_a_process_leave_the_gsi_qp_working)
{
	const u32 lengths[] = { 0, MAD_SIZE - 1, MAD_SIZE + 1, port_mtu() };
	struct endpoint *ep = new_loop();

	ep->attr.dest_qp_num = GSI_QP;
	fill(ep->buf, ep->size, 1);
	watch_drops();
	send_mad(ep, MAD_SEND, MAD_SIZE);
	expect_drops("dropped_bad_qkey", 1);

	set_qkey(ep, GSI_QKEY);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		send_mad(ep, MAD_SEND, lengths[i]);
	expect_drops("dropped_invalid", ARRAY_SIZE(lengths));
	send_mad(ep, MAD_SEND, MAD_SIZE);

	/* The kernel answers a question even if only to say that it does not understand. */
	post_recv(ep, 2, MAD_SIZE);
	send_mad(ep, MAD_GET, MAD_SIZE);
	ASSERT_EQ(expect_ok(ep->recv_cq, 2).src_qp, GSI_QP);
	ASSERT_EQ(((struct mad *)ep->buf)->method, MAD_GET_RESPONSE);
	expect_no_drops();
}
