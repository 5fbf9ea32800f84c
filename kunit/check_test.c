// SPDX-License-Identifier: GPL-2.0
/* A kernel consumer under a check. */

#include "fixture.h"

/* With this seed the last four exchanges start on time, and leave the server the most slack. */
#define SEED 11
#define EXCHANGES 8

enum { REQUEST, REQUEST_RECEIVE, REPLY, REPLY_RECEIVE };

/* Its sends and receives complete on one CQ, which shows their order. */
struct endpoint {
	struct test_cq *cq;
	struct test_qp *qp;
};

static void command(struct kunit *test, struct vhca_command *cmd)
{
	KUNIT_ASSERT_EQ(test, vhca_cmd(((struct fixture *)test->priv)->dev, cmd), 0);
}

static void stop_check(void *dev)
{
	vhca_cmd(dev, &(struct vhca_command) { .opcode = VHCA_CMD_STOP_CHECK });
}

static void start_check(struct kunit *test)
{
	command(test, &(struct vhca_command) { .opcode = VHCA_CMD_START_CHECK, .value = SEED });
	add_cleanup(test, stop_check, ((struct fixture *)test->priv)->dev);
}

static u32 count_findings(struct kunit *test)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_COUNT_FINDINGS };

	command(test, &cmd);
	return cmd.totals.findings;
}

static struct endpoint make_endpoint(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 15);

	return (struct endpoint) { cq, make_qp(test, cq->ibcq, 7) };
}

/* Returns whether the client had the reply before its request's completion. */
static bool reply_overtakes(struct kunit *test, struct endpoint *client, struct endpoint *server)
{
	struct ib_wc first;

	KUNIT_ASSERT_EQ(test, post_recv(test, client->qp, REPLY_RECEIVE, MESSAGE_BYTES), 0);
	KUNIT_ASSERT_EQ(test, post_recv(test, server->qp, REQUEST_RECEIVE, MESSAGE_BYTES), 0);
	KUNIT_ASSERT_EQ(test, post_send(test, client->qp, REQUEST, IB_SEND_SIGNALED), 0);
	wait_for_sends(client->qp);
	expect_wc(test, server->cq, REQUEST_RECEIVE, IB_WC_SUCCESS);
	KUNIT_ASSERT_EQ(test, post_send(test, server->qp, REPLY, IB_SEND_SIGNALED), 0);

	WAIT_UNTIL(test, ib_poll_cq(client->cq->ibcq, 1, &first) == 1);
	KUNIT_EXPECT_EQ(test, first.status, IB_WC_SUCCESS);
	expect_wc(test, client->cq, first.wr_id == REQUEST ? REPLY_RECEIVE : REQUEST,
		  IB_WC_SUCCESS);
	expect_wc(test, server->cq, REPLY, IB_WC_SUCCESS);
	return first.wr_id == REPLY_RECEIVE;
}

static int count_overtakings(struct kunit *test, struct endpoint *client, struct endpoint *server)
{
	int count = 0;

	for (int i = 0; i < EXCHANGES; i++)
		count += reply_overtakes(test, client, server);
	return count;
}

/* The device holds a completion for a limited time, which a slow server can miss. */
static void reply_comes_before_the_request_completes(struct kunit *test)
{
	struct endpoint client = make_endpoint(test), server = make_endpoint(test);

	connect_qp(test, client.qp, server.qp);
	connect_qp(test, server.qp, client.qp);
	KUNIT_EXPECT_EQ(test, count_overtakings(test, &client, &server), 0);

	start_check(test);
	KUNIT_EXPECT_GT(test, count_overtakings(test, &client, &server), 0);
	KUNIT_EXPECT_EQ(test, count_findings(test), 0);
}

static void mistake_is_found_under_the_name_of_the_module(struct kunit *test)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_READ_FINDING };
	const struct vhca_finding *finding = &cmd.finding;
	struct test_cq *cq = make_cq(test, 15);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);

	start_check(test);
	KUNIT_ASSERT_EQ(test, post_bad_send(test, qp, 42), 0);
	expect_wc(test, cq, 42, IB_WC_LOC_PROT_ERR);

	KUNIT_ASSERT_EQ(test, count_findings(test), 1);
	command(test, &cmd);
	KUNIT_EXPECT_EQ(test, finding->kind, VHCA_FOUND_BAD_KEY);
	KUNIT_EXPECT_EQ(test, finding->owner.pid, 0);
	KUNIT_EXPECT_STREQ(test, &finding->owner.name[0], KBUILD_MODNAME);
	KUNIT_EXPECT_EQ(test, finding->qpn, qp->ibqp->qp_num);
	KUNIT_EXPECT_EQ(test, finding->wr_id, 42);
	KUNIT_EXPECT_EQ(test, finding->count, 1);
}

/* A check provokes this mistake only on a process's CQ. */
static int exec_as_for_a_process(struct vhca_bus *bus, struct vhca_command *cmd)
{
	if (cmd->opcode == VHCA_CMD_CREATE_CQ)
		cmd->cq.flags |= VHCA_CQ_USER;
	return real_bus_ops()->exec(bus, cmd);
}

static void later_cqe_does_not_hide_a_stranded_one(struct kunit *test)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_READ_FINDING };
	struct test_cq *cq;
	struct test_qp *qp;
	u64 cqes;

	patch_bus(test)->exec = exec_as_for_a_process;
	cq = make_cq(test, 15);
	unpatch_bus();
	qp = make_loop(test, cq->ibcq, 7);
	start_check(test);

	/* A flushed request is never stranded, so the first must succeed. */
	cqes = counter(test, VHCA_COUNT_CQES);
	KUNIT_ASSERT_EQ(test, post_nop(qp, 1, IB_SEND_SIGNALED), 0);
	WAIT_UNTIL(test, counter(test, VHCA_COUNT_CQES) > cqes);
	move_qp(test, qp, IB_QPS_ERR);
	arm(cq);
	write_cqe(test, qp, 2);
	WAIT_UNTIL(test, atomic_read(&cq->events));

	KUNIT_ASSERT_EQ(test, count_findings(test), 1);
	command(test, &cmd);
	KUNIT_EXPECT_EQ(test, cmd.finding.kind, VHCA_FOUND_STRANDED);
	KUNIT_EXPECT_EQ(test, cmd.finding.wr_id, 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(reply_comes_before_the_request_completes),
	KUNIT_CASE(mistake_is_found_under_the_name_of_the_module),
	KUNIT_CASE_SLOW(later_cqe_does_not_hide_a_stranded_one),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_check",
	.suite_init = add_shared_device,
	.suite_exit = remove_shared_device,
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
