// SPDX-License-Identifier: GPL-2.0
/* The status file names the true reason why a queue is stuck. */
#include <stdio.h>

#include "machine.h"
#include "observe.h"

#define STATUS "/sys/kernel/debug/vhca/" DEVICE_NAME "/status"

/* The value of @key in the line of that object, or "" if there is none. */
static const char *status_of(const char *kind, u32 number, const char *key)
{
	static char line[512], value[80];
	FILE *file = fopen(STATUS, "r");
	char start[32], word[32];

	ASSERT(file);
	snprintf(start, sizeof(start), "%s number=%u ", kind, number);
	snprintf(word, sizeof(word), " %s=", key);
	*value = '\0';
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, start, strlen(start)) && strstr(line, word))
			ASSERT(sscanf(strstr(line, word) + strlen(word), "%79s", value) == 1);
	fclose(file);
	return value;
}

static const char *qp_status(struct endpoint *ep, const char *key)
{
	return status_of("qp", ep->qp->qp_num, key);
}

static const char *send_cq_status(struct endpoint *ep, const char *key)
{
	return status_of("cq", atoi(qp_status(ep, "send_cq")), key);
}

/* A pair whose first QP waits for ever for a reply. */
static struct endpoint *new_pair_without_timeout(void)
{
	struct endpoint *ep = new_endpoint();

	ep->attr.timeout = TIMEOUT_NEVER;
	connect_pair(ep, new_endpoint());
	return ep;
}

static void expect_write_to_wait_for(struct endpoint *ep, const char *reason)
{
	post(ep, IBV_WR_RDMA_WRITE, 1, 8);
	ASSERT_STR_EQ(qp_status(ep, "waits_for"), reason);
	ASSERT_STR_EQ(qp_status(ep, "sends"), "1");
}

TEST_EACH_TYPE(status_follows_a_qp_through_its_life)
{
	struct endpoint *ep = new_endpoint();
	u32 number = ep->qp->qp_num;

	ASSERT_STR_EQ(qp_status(ep, "type"), type_name(tested_type()));
	ASSERT_EQ(atoi(qp_status(ep, "pid")), getpid());
	ASSERT_STR_EQ(qp_status(ep, "state"), "RESET");
	ASSERT_STR_EQ(qp_status(ep, "waits_for"), "rts");

	restart_in(ep, IBV_QPS_RTR);
	ASSERT_STR_EQ(qp_status(ep, "waits_for"), "nothing");
	move_to(ep, IBV_QPS_RTS);
	post_recv(ep, 1, 8);
	post_recv(ep, 2, 8);
	ASSERT_STR_EQ(qp_status(ep, "waits_for"), "nothing");
	ASSERT_STR_EQ(qp_status(ep, "receives"), "2");

	for (u32 i = 0; i < ep->cap.max_send_wr; i++) {
		ASSERT_STR_EQ(qp_status(ep, "waits_for"), "nothing");
		ASSERT_EQ(try_post_nop(ep, i, 0), 0);
	}
	ASSERT_STR_EQ(qp_status(ep, "waits_for"), "signaled-request");

	move_to(ep, IBV_QPS_ERR);
	ASSERT_STR_EQ(qp_status(ep, "waits_for"), "reset");
	ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
	ASSERT_STR_EQ(status_of("qp", number, "state"), "");
}

TEST(status_tells_what_is_wrong_with_the_peer)
{
	struct endpoint *ep = new_pair_without_timeout();

	ASSERT_EQ(ibv_destroy_qp(ep->peer->qp), 0);
	expect_write_to_wait_for(ep, "peer-qp");

	ep = new_pair_without_timeout();
	restart_in(ep->peer, IBV_QPS_INIT);
	expect_write_to_wait_for(ep, "peer-ready");

	ep = new_pair_without_timeout();
	connect_pair(ep->peer, new_endpoint());
	expect_write_to_wait_for(ep, "peer-connection");

	resolve_every_address();
	ep = new_pair_without_timeout();
	ep->attr.ah_attr.grh.dgid.raw[15] ^= 1;
	restart_in(ep, IBV_QPS_RTS);
	expect_write_to_wait_for(ep, "peer-address");
}

TEST(status_tells_a_wrong_psn_from_a_lost_reply)
{
	struct endpoint *ep;

	for (int error = -100; error <= 100; error += 200) {
		ep = new_pair_without_timeout();
		ep->attr.sq_psn = (ep->attr.sq_psn + error) & 0xffffff;
		restart_in(ep, IBV_QPS_RTS);
		expect_write_to_wait_for(ep, "peer-psn");
	}

	ep = new_pair_without_timeout();
	set("lose_acks", 1);
	expect_write_to_wait_for(ep, "ack");
}

TEST(status_shows_a_send_that_waits_for_a_receive)
{
	struct endpoint *ep = new_pair();

	post(ep, IBV_WR_SEND, 1, 8);
	for (int i = 0; i < 100; i++)
		ASSERT_STR_EQ(qp_status(ep, "waits_for"), "peer-receive");
	post_recv(ep->peer, 2, 8);
	expect_ok(ep->send_cq, 1);
	ASSERT_STR_EQ(qp_status(ep, "waits_for"), "nothing");
}

TEST(status_shows_a_completion_that_an_arm_has_stranded)
{
	struct endpoint *ep = new_pair();

	post_nop(ep, 1);
	ASSERT_STR_EQ(send_cq_status(ep, "waits_for"), "poll");
	arm(ep->send_cq);
	ASSERT_STR_EQ(send_cq_status(ep, "waits_for"), "poll-after-arm");
	ASSERT_STR_EQ(send_cq_status(ep, "unpolled"), "1");
	expect_ok(ep->send_cq, 1);
	ASSERT_STR_EQ(send_cq_status(ep, "waits_for"), "nothing");
	ASSERT_STR_EQ(send_cq_status(ep, "state"), "armed");
}

static atomic_bool churned;

static void *read_status(void *steady)
{
	do {
		ASSERT_STR_EQ(qp_status(steady, "state"), "RTS");
	} while (!churned);
	return NULL;
}

TEST(status_can_be_read_while_objects_come_and_go)
{
	pthread_t reader = start_thread(read_status, new_loop());

	for (int i = 0; i < 50; i++) {
		struct endpoint *ep = new_endpoint();

		ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
		ASSERT_EQ(ibv_destroy_cq(ep->send_cq), 0);
		ASSERT_EQ(ibv_destroy_cq(ep->recv_cq), 0);
	}
	churned = true;
	join_thread(reader);
}
