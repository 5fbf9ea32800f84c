// SPDX-License-Identifier: GPL-2.0
#include "rig.h"

enum { LENGTH = 5000, PACKETS = 5, KEY = 0x4200, IOVA = 0x70000000 };

#define TEST_BOTH_PATHS(id) \
	TEST_VARIANTS(id, TEST_DEFAULT_SECONDS, { "", 0 }, { "_on_the_wire", 1 })

static void expect_completion(struct guest *guest, __u32 opcode)
{
	struct vhca_eqe *eqe = guest->eqs[CQ_EQN];
	struct vhca_cqe cqe;
	__u64 interrupts;

	AWAIT((interrupts = guest_interrupts(guest, VHCA_FIRST_EQ_VECTOR + CQ_EQN)));
	ASSERT_EQ(interrupts, 1);
	ASSERT_EQ(LOAD(eqe->owner), 1);
	ASSERT_EQ(eqe->type, VHCA_EQE_COMPLETION);
	ASSERT_EQ(eqe->object, CQN);
	ASSERT_EQ(LOAD(guest->cq->producer), 1);
	cqe = guest_poll(guest);
	ASSERT_EQ(cqe.status, VHCA_CQE_SUCCESS);
	ASSERT_EQ(cqe.opcode, opcode);
	ASSERT_EQ(cqe.qpn, QPN);
	ASSERT_EQ(cqe.wqes_done, 1);
	if (opcode == VHCA_CQE_RECV)
		ASSERT_EQ(cqe.length, LENGTH);
}

static void expect_no_interrupts(struct guest *guest)
{
	guest_sync(guest);
	for (int vector = VHCA_FIRST_EQ_VECTOR; vector < VECTORS; vector++)
		ASSERT_EQ(guest_interrupts(guest, vector), 0);
}

TEST_BOTH_PATHS(a_send_interrupts_both_guests)
{
	struct daemon daemon;
	struct guest *a = daemon_start(&daemon, 2, ""), *b = a + 1;
	__u64 from = guest_alloc(a, LENGTH), to = HIGH_START + 3;

	guests_connect(a, b, test_variant());
	fill(guest_at(a, from), LENGTH, 1);
	guest_receive(b, DMA_SGE(to, 2 * LENGTH));
	guest_record(b, VHCA_DB_ARM_NEXT, CQN, 0);
	guest_record(a, VHCA_DB_ARM_NEXT, CQN, 0);
	guest_send(a, VHCA_WQE_SEND, DMA_SGE(from, LENGTH), 0, 0);
	expect_completion(b, VHCA_CQE_RECV);
	ASSERT_MEM_EQ(guest_at(b, to), guest_at(a, from), LENGTH + 1);
	expect_completion(a, VHCA_CQE_SEND);
	expect_no_interrupts(a);
	expect_no_interrupts(b);
	ASSERT_EQ(guest_counter(b, VHCA_COUNT_PACKETS_RECEIVED), test_variant() * PACKETS);
	daemon_end(&daemon);
}

/* All of the target is above 4 GiB, and its MR takes two blocks. */
TEST_BOTH_PATHS(a_write_interrupts_its_sender)
{
	struct daemon daemon;
	struct guest *a = daemon_start(&daemon, 2, ""), *b = a + 1;
	__u64 from = guest_alloc(a, LENGTH), offset = VHCA_PAGES_PER_BLOCK * PAGE - 100, target;
	struct vhca_frame_slot *slot;

	b->unused = HIGH_START;
	guests_connect(a, b, test_variant());
	slot = guest_post_buffer(b, guest_alloc(b, VHCA_MAX_FRAME), VHCA_MAX_FRAME);
	target = guest_alloc(b, MIB);
	MUST(b, CREATE_MR, .object = KEY,
	     .mr = { guest_pages(b, target, MIB), IOVA, MIB,
		     .access = VHCA_ACCESS_LOCAL_WRITE | VHCA_ACCESS_REMOTE_WRITE });
	fill(guest_at(a, from), LENGTH, 2);
	guest_record(b, VHCA_DB_ARM_NEXT, CQN, 0);
	guest_record(a, VHCA_DB_ARM_NEXT, CQN, 0);
	guest_send(a, VHCA_WQE_WRITE, DMA_SGE(from, LENGTH), IOVA + offset, KEY);
	expect_completion(a, VHCA_CQE_RDMA_WRITE);
	ASSERT_MEM_EQ(guest_at(b, target + offset), guest_at(a, from), LENGTH + 1);
	expect_no_interrupts(a);
	expect_no_interrupts(b);
	ASSERT_EQ(guest_counter(b, VHCA_COUNT_PACKETS_RECEIVED), test_variant() * PACKETS);
	/* No packet is a frame for the netdev. */
	ASSERT_EQ(b->exchange->receive.progress.done, 0);
	ASSERT_EQ(slot->length, VHCA_MAX_FRAME);
	daemon_end(&daemon);
}
