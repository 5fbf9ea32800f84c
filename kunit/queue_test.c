// SPDX-License-Identifier: GPL-2.0
/* A kernel consumer's queues: who owns the slots, flushing, purging and overrun. */

#include "fixture.h"

static void rule01_slots_come_back_at_poll(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 1);

	KUNIT_ASSERT_EQ(test, post_recv(test, qp, 1, MESSAGE_BYTES), 0);
	KUNIT_ASSERT_EQ(test, post_send(test, qp, 2, IB_SEND_SIGNALED), 0);
	wait_for_sends(qp);
	KUNIT_ASSERT_EQ(test, counter(test, VHCA_COUNT_CQES), 2);

	KUNIT_EXPECT_EQ(test, post_recv(test, qp, 3, MESSAGE_BYTES), -ENOMEM);
	expect_wc(test, cq, 1, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, post_recv(test, qp, 3, MESSAGE_BYTES), 0);

	KUNIT_EXPECT_EQ(test, post_nop(qp, 4, 0), -ENOMEM);
	expect_wc(test, cq, 2, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, post_nop(qp, 4, 0), 0);
}

static void rule02_unsignaled_requests_keep_their_slots_until_a_later_cqe(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);

	for (int i = 0; i < 6; i++)
		KUNIT_ASSERT_EQ(test, post_nop(qp, i, 0), 0);
	write_cqe(test, qp, 6);
	expect_wc(test, cq, 6, IB_WC_SUCCESS);

	for (int i = 0; i < 7; i++)
		KUNIT_ASSERT_EQ(test, post_nop(qp, i, 0), 0);
	wait_for_sends(qp);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_REQUESTS), 14);
	expect_empty(test, cq);
	KUNIT_EXPECT_EQ(test, post_nop(qp, 7, IB_SEND_SIGNALED), -ENOMEM);
}

static void rule03_full_queue_names_the_bad_request_and_keeps_the_earlier(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 3);
	struct ib_sge sge = sge_of(test, qp->buffer, MESSAGE_BYTES);
	struct ib_sge room = sge_of(test, qp->buffer, BUFFER_SIZE);
	struct ib_recv_wr recv[5];
	struct ib_ud_wr send[5];
	const struct ib_send_wr *bad_send;
	const struct ib_recv_wr *bad_recv;

	for (int i = 0; i < 5; i++) {
		recv[i] = (struct ib_recv_wr) { .wr_id = i, .sg_list = &room, .num_sge = 1 };
		recv[i].next = i < 4 ? &recv[i + 1] : NULL;
		send[i] = send_wr(qp, 100, &sge, 0);
		send[i].wr.next = i < 4 ? &send[i + 1].wr : NULL;
	}
	KUNIT_EXPECT_EQ(test, ib_post_recv(qp->ibqp, recv, &bad_recv), -ENOMEM);
	KUNIT_EXPECT_PTR_EQ(test, bad_recv, &recv[3]);
	KUNIT_EXPECT_EQ(test, ib_post_send(qp->ibqp, &send[0].wr, &bad_send), -ENOMEM);
	KUNIT_EXPECT_PTR_EQ(test, bad_send, &send[3].wr);

	for (int i = 0; i < 3; i++)
		expect_wc(test, cq, i, IB_WC_SUCCESS);
}

static void rule04_failure_completes_though_unsignaled_and_the_rest_is_flushed(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);

	move_qp(test, qp, IB_QPS_SQD);
	KUNIT_ASSERT_EQ(test, post_nop(qp, 1, 0), 0);
	KUNIT_ASSERT_EQ(test, post_bad_send(test, qp, 2), 0);
	KUNIT_ASSERT_EQ(test, post_nop(qp, 3, 0), 0);
	move_qp(test, qp, IB_QPS_RTS);
	expect_wc(test, cq, 2, IB_WC_LOC_PROT_ERR);
	expect_wc(test, cq, 3, IB_WC_WR_FLUSH_ERR);

	KUNIT_ASSERT_EQ(test, post_nop(qp, 4, 0), 0);
	expect_wc(test, cq, 4, IB_WC_WR_FLUSH_ERR);
	KUNIT_EXPECT_EQ(test, qp_state(test, qp), is_reliable(qp) ? IB_QPS_ERR : IB_QPS_SQE);

	if (!is_reliable(qp))
		move_qp(test, qp, IB_QPS_ERR);
	for (int i = 5; i < 8; i++) {
		KUNIT_ASSERT_EQ(test, post_recv(test, qp, i, MESSAGE_BYTES), 0);
		expect_wc(test, cq, i, IB_WC_WR_FLUSH_ERR);
	}
}

static void rule04_receives_go_on_in_sqe_and_sends_resume_in_rts(struct kunit *test)
{
	struct ib_qp_attr resume = { .qp_state = IB_QPS_RTS, .cur_qp_state = IB_QPS_SQE };
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_qp(test, cq->ibcq, 3), *peer = make_qp(test, cq->ibcq, 3);

	connect_qp(test, qp, peer);
	connect_qp(test, peer, qp);
	KUNIT_ASSERT_EQ(test, post_recv(test, qp, 1, MESSAGE_BYTES), 0);
	KUNIT_ASSERT_EQ(test, post_recv(test, peer, 2, MESSAGE_BYTES), 0);
	KUNIT_ASSERT_EQ(test, post_bad_send(test, qp, 3), 0);
	KUNIT_ASSERT_EQ(test, post_send(test, qp, 4, 0), 0);
	expect_wc(test, cq, 3, IB_WC_LOC_PROT_ERR);
	expect_wc(test, cq, 4, IB_WC_WR_FLUSH_ERR);

	KUNIT_ASSERT_EQ(test, post_recv(test, qp, 5, MESSAGE_BYTES), 0);
	KUNIT_ASSERT_EQ(test, post_send(test, peer, 0, 0), 0);
	KUNIT_ASSERT_EQ(test, post_send(test, peer, 0, 0), 0);
	expect_wc(test, cq, 1, IB_WC_SUCCESS);
	expect_wc(test, cq, 5, IB_WC_SUCCESS);

	KUNIT_ASSERT_EQ(test, ib_modify_qp(qp->ibqp, &resume, IB_QP_STATE | IB_QP_CUR_STATE), 0);
	KUNIT_ASSERT_EQ(test, post_send(test, qp, 6, IB_SEND_SIGNALED), 0);
	expect_wc(test, cq, 2, IB_WC_SUCCESS);
	expect_wc(test, cq, 6, IB_WC_SUCCESS);
	expect_empty(test, cq);
}

static void rule04_qp_that_fails_in_rtr_flushes_sends(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_qp(test, cq->ibcq, 1), *sender = make_qp(test, cq->ibcq, 1);

	connect_qp(test, sender, qp);
	prepare_qp(test, qp, sender);
	KUNIT_EXPECT_EQ(test, post_nop(qp, 1, 0), -EINVAL);

	KUNIT_ASSERT_EQ(test, post_recv(test, qp, 2, MESSAGE_BYTES - 1), 0);
	KUNIT_ASSERT_EQ(test, post_send(test, sender, 3, IB_SEND_SIGNALED), 0);
	expect_wc(test, cq, 2, IB_WC_LOC_LEN_ERR);
	expect_wc(test, cq, 3, is_reliable(qp) ? IB_WC_REM_INV_REQ_ERR : IB_WC_SUCCESS);

	KUNIT_ASSERT_EQ(test, post_nop(qp, 4, 0), 0);
	expect_wc(test, cq, 4, IB_WC_WR_FLUSH_ERR);
}

struct late_post {
	struct test_qp *qp;
	int result;
};

static void post_late(void *data)
{
	struct late_post *post = data;

	post->result = post_nop(post->qp, 100, IB_SEND_SIGNALED);
}

static void post_that_races_with_a_reset_is_refused(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);
	struct late_post post = { qp };

	write_cqe(test, qp, 1);
	after_command(test, VHCA_CMD_MODIFY_QP, post_late, &post);
	move_qp(test, qp, IB_QPS_RESET);
	KUNIT_EXPECT_EQ(test, post.result, -EINVAL);

	connect_qp(test, qp, qp);
	write_cqe(test, qp, 2);
	expect_wc(test, cq, 2, IB_WC_SUCCESS);
	expect_empty(test, cq);
}

static void rule05_short_poll_has_drained_the_cq(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);
	struct ib_wc wc[6];

	/* Three times, so that a poll crosses the end of the ring. */
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 7; i++)
			write_cqe(test, qp, i);
		KUNIT_ASSERT_EQ(test, ib_poll_cq(cq->ibcq, 2, wc), 2);
		KUNIT_ASSERT_EQ(test, ib_poll_cq(cq->ibcq, 6, wc), 5);
		for (int i = 0; i < 5; i++)
			KUNIT_EXPECT_EQ(test, wc[i].wr_id, 2 + i);
		expect_empty(test, cq);
	}
}

static void poll_one(struct test_cq *cq)
{
	struct ib_wc wc;

	if (ib_poll_cq(cq->ibcq, 1, &wc) == 1)
		cq->context = (void *)(uintptr_t)wc.wr_id;
}

static void rule05_cqe_is_there_when_its_event_comes(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);

	cq->on_event = poll_one;
	for (int i = 1; i <= 200; i++) {
		arm(cq);
		KUNIT_ASSERT_EQ(test, post_nop(qp, i, IB_SEND_SIGNALED), 0);
		WAIT_UNTIL(test, atomic_read_acquire(&cq->events) == i);
		KUNIT_ASSERT_EQ(test, (uintptr_t)cq->context, i);
	}
}

static void rule19_reset_and_destroy_purge_only_that_qps_cqes(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 15);
	struct test_qp *qp = make_loop(test, cq->ibcq, 3), *kept = make_loop(test, cq->ibcq, 3);

	for (int destroy = 0; destroy < 2; destroy++) {
		for (int i = 0; i < 3; i++) {
			KUNIT_ASSERT_EQ(test, post_recv(test, qp, 100, MESSAGE_BYTES), 0);
			KUNIT_ASSERT_EQ(test, post_send(test, qp, 200, IB_SEND_SIGNALED), 0);
			wait_for_sends(qp);
			write_cqe(test, kept, i);
		}
		KUNIT_ASSERT_EQ(test, counter(test, VHCA_COUNT_CQES), 9 * (destroy + 1));
		if (destroy)
			destroy_qp(test, qp);
		else
			reconnect_qp(test, qp, qp);

		for (int i = 0; i < 3; i++)
			KUNIT_EXPECT_PTR_EQ(test, expect_wc(test, cq, i, IB_WC_SUCCESS).qp,
					    kept->ibqp);
		expect_empty(test, cq);
	}
}

static void resized_cq_keeps_its_entries_and_has_its_new_depth(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 31), *purged = make_loop(test, cq->ibcq, 1);
	int written = 0, polled = 0;

	/* Five entries, across the end of the ring. */
	while (written < 10) {
		write_cqe(test, qp, written++);
		if (written <= 5)
			expect_wc(test, cq, polled++, IB_WC_SUCCESS);
	}
	KUNIT_EXPECT_EQ(test, ib_resize_cq(cq->ibcq, 3), -EINVAL);
	KUNIT_EXPECT_EQ(test, ib_resize_cq(cq->ibcq, VHCA_MAX_CQ_DEPTH + 1), -EINVAL);
	KUNIT_EXPECT_EQ(test, cq->ibcq->cqe, 7);
	write_cqe(test, purged, 100);

	KUNIT_ASSERT_EQ(test, ib_resize_cq(cq->ibcq, 10), 0);
	KUNIT_EXPECT_EQ(test, cq->ibcq->cqe, 15);
	destroy_qp(test, purged);
	while (written - polled < 15)
		write_cqe(test, qp, written++);
	while (written - polled > 3)
		expect_wc(test, cq, polled++, IB_WC_SUCCESS);

	KUNIT_ASSERT_EQ(test, ib_resize_cq(cq->ibcq, 3), 0);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_CQ_OVERRUNS), 0);
	write_cqe(test, qp, 200);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_CQ_OVERRUNS), 1);
	while (polled < written)
		expect_wc(test, cq, polled++, IB_WC_SUCCESS);
	expect_empty(test, cq);
}

static void poll_late(void *data)
{
	struct test_qp *qp = data;
	struct ib_wc wc;

	post_nop(qp, 2, IB_SEND_SIGNALED);
	wait_for_sends(qp);
	for (int i = 0; i < 3 && ib_poll_cq(qp->ibqp->send_cq, 1, &wc); i++)
		qp->buffer[i] = wc.wr_id;
}

static void rule05_poll_finds_a_cqe_that_went_to_the_new_ring_during_a_resize(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 1);
	struct test_qp *qp = make_loop(test, cq->ibcq, 3);

	write_cqe(test, qp, 1);
	after_command(test, VHCA_CMD_RESIZE_CQ, poll_late, qp);
	KUNIT_ASSERT_EQ(test, ib_resize_cq(cq->ibcq, 3), 0);
	KUNIT_EXPECT_STREQ(test, (char *)qp->buffer, "\1\2");
	expect_empty(test, cq);
}

static void rule13_overrun_loses_one_cqe_and_fails_only_its_qp(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 3);
	struct test_qp *loser = make_loop(test, cq->ibcq, 7), *other = make_loop(test, cq->ibcq, 7);

	for (int i = 0; i < 3; i++)
		write_cqe(test, other, i);
	write_cqe(test, loser, 100);
	write_cqe(test, loser, 101);
	WAIT_UNTIL(test, atomic_read(&loser->events[IB_EVENT_QP_FATAL]));
	KUNIT_EXPECT_EQ(test, atomic_read(&cq->errors), 1);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_EQES), 2);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_CQ_OVERRUNS), 2);
	KUNIT_EXPECT_EQ(test, qp_state(test, loser), IB_QPS_ERR);

	for (int i = 0; i < 3; i++)
		expect_wc(test, cq, i, IB_WC_SUCCESS);
	write_cqe(test, other, 3);
	expect_wc(test, cq, 3, IB_WC_SUCCESS);

	reconnect_qp(test, loser, loser);
	write_cqe(test, loser, 4);
	expect_wc(test, cq, 4, IB_WC_SUCCESS);
}

static void rule14_impossible_index_kills_the_cq_and_all_its_qps(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *idle = make_loop(test, cq->ibcq, 7), *busy = make_loop(test, cq->ibcq, 7);
	struct vhca_ring_header *header = vhca_to_cq(cq->ibcq)->ring.header;

	WRITE_ONCE(header->consumer, 3);
	write_cqe(test, busy, 1);
	WRITE_ONCE(header->consumer, 0);

	WAIT_UNTIL(test, atomic_read(&idle->events[IB_EVENT_QP_FATAL]));
	KUNIT_EXPECT_EQ(test, atomic_read(&cq->errors), 1);
	KUNIT_EXPECT_EQ(test, qp_state(test, idle), IB_QPS_ERR);
	KUNIT_EXPECT_EQ(test, qp_state(test, busy), IB_QPS_ERR);
	KUNIT_EXPECT_EQ(test, counter(test, VHCA_COUNT_CQ_ACCESS_ERRORS), 1);
	write_cqe(test, idle, 2);
	expect_empty(test, cq);

	move_qp(test, idle, IB_QPS_RESET);
	KUNIT_EXPECT_EQ(test, init_qp(idle), -EINVAL);
}

static void rule03_too_much_inline_data_is_enomem_and_too_many_sges_einval(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);
	struct ib_sge sge = { (uintptr_t)qp->buffer, vhca_to_qp(qp->ibqp)->max_inline + 1 };
	struct ib_ud_wr send = send_wr(qp, 1, &sge, IB_SEND_INLINE);

	KUNIT_EXPECT_EQ(test, ib_post_send(qp->ibqp, &send.wr, NULL), -ENOMEM);
	send.wr.send_flags = 0;
	send.wr.num_sge = VHCA_MAX_SGE + 1;
	KUNIT_EXPECT_EQ(test, ib_post_send(qp->ibqp, &send.wr, NULL), -EINVAL);
}

static void rule22_poll_writes_only_four_fields_of_an_error(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);
	struct ib_wc wc, expected;

	memset(&wc, 0x5a, sizeof(wc));
	memset(&expected, 0x5a, sizeof(expected));
	expected.wr_id = 1;
	expected.status = IB_WC_LOC_PROT_ERR;
	expected.vendor_err = 0;
	expected.qp = qp->ibqp;

	KUNIT_ASSERT_EQ(test, post_bad_send(test, qp, 1), 0);
	WAIT_UNTIL(test, ib_poll_cq(cq->ibcq, 1, &wc));
	KUNIT_EXPECT_MEMEQ(test, &wc, &expected, sizeof(wc));
}

static void rule25_post_takes_what_it_needs_of_the_address_handle(struct kunit *test)
{
	struct test_cq *cq = make_cq(test, 7);
	struct test_qp *qp = make_loop(test, cq->ibcq, 7);
	struct rdma_ah_attr path = path_from(test, 0);
	struct ib_sge sge = sge_of(test, qp->buffer, MESSAGE_BYTES);
	struct ib_ud_wr send = send_wr(qp, 2, &sge, 0);

	send.ah = rdma_create_ah(qp->ibqp->pd, &path, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, send.ah);
	move_qp(test, qp, IB_QPS_SQD);
	KUNIT_EXPECT_EQ(test, post_recv(test, qp, 1, MESSAGE_BYTES), 0);
	KUNIT_EXPECT_EQ(test, ib_post_send(qp->ibqp, &send.wr, NULL), 0);
	rdma_destroy_ah(send.ah, 0);

	move_qp(test, qp, IB_QPS_RTS);
	expect_wc(test, cq, 1, IB_WC_SUCCESS);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(rule01_slots_come_back_at_poll, all_types),
	KUNIT_CASE_PARAM(rule02_unsignaled_requests_keep_their_slots_until_a_later_cqe, all_types),
	KUNIT_CASE_PARAM(rule03_full_queue_names_the_bad_request_and_keeps_the_earlier, all_types),
	KUNIT_CASE_PARAM(rule04_failure_completes_though_unsignaled_and_the_rest_is_flushed,
			 all_types),
	KUNIT_CASE_PARAM(rule04_receives_go_on_in_sqe_and_sends_resume_in_rts, unreliable_types),
	KUNIT_CASE_PARAM(rule04_qp_that_fails_in_rtr_flushes_sends, all_types),
	KUNIT_CASE(rule03_too_much_inline_data_is_enomem_and_too_many_sges_einval),
	KUNIT_CASE(rule22_poll_writes_only_four_fields_of_an_error),
	KUNIT_CASE_PARAM(rule25_post_takes_what_it_needs_of_the_address_handle, datagram_types),
	KUNIT_CASE(post_that_races_with_a_reset_is_refused),
	KUNIT_CASE(rule05_short_poll_has_drained_the_cq),
	KUNIT_CASE(rule05_cqe_is_there_when_its_event_comes),
	KUNIT_CASE_PARAM(rule19_reset_and_destroy_purge_only_that_qps_cqes, all_types),
	KUNIT_CASE(resized_cq_keeps_its_entries_and_has_its_new_depth),
	KUNIT_CASE(rule05_poll_finds_a_cqe_that_went_to_the_new_ring_during_a_resize),
	KUNIT_CASE_PARAM(rule13_overrun_loses_one_cqe_and_fails_only_its_qp, all_types),
	KUNIT_CASE_PARAM(rule14_impossible_index_kills_the_cq_and_all_its_qps, all_types),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_queue",
	.suite_init = add_shared_device,
	.suite_exit = remove_shared_device,
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
