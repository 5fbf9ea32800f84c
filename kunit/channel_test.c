// SPDX-License-Identifier: GPL-2.0
/* The PCI bus's ring of records when it is full. The test plays the device. */

#include "bus/pci/channel.h"
#include "fixture.h"

enum { QPN = 7, CQN = 7, OTHER_QPN = 8, EQN = 1 };

struct rig {
	struct kunit *test;
	struct vhca_channel channel;
	u32 wake_register;
	struct work_struct runner;	/* of @cmd */
	struct vhca_command cmd;
	int err;
};

static void run_command(struct work_struct *work)
{
	struct rig *rig = container_of(work, struct rig, runner);

	rig->err = vhca_channel_exec(&rig->channel, &rig->cmd);
}

static void start_command(struct rig *rig, enum vhca_opcode opcode, u32 object)
{
	rig->cmd = (struct vhca_command) { .opcode = opcode, .object = object };
	queue_work(system_unbound_wq, &rig->runner);
}

static u32 waiting(const struct rig *rig)
{
	const struct vhca_progress *progress = &rig->channel.exchange->progress;

	/* Pairs with the driver's release, which follows the records. */
	return smp_load_acquire(&progress->posted) - progress->done;
}

/* Interrupts only where the device has to. */
static void expect_record(struct rig *rig, u32 kind, u32 object, u32 index)
{
	struct vhca_exchange *exchange = rig->channel.exchange;
	u32 done = exchange->progress.done;
	struct vhca_record record;
	bool interrupts;

	WAIT_UNTIL(rig->test, waiting(rig));
	interrupts = kind == VHCA_RECORD_COMMAND || waiting(rig) > VHCA_RECORDS / 2;
	record = exchange->records[done % VHCA_RECORDS];
	KUNIT_ASSERT_EQ(rig->test, record.what, kind << VHCA_RECORD_KIND_SHIFT | object);
	KUNIT_ASSERT_EQ(rig->test, record.index, index);
	/* After our read of the record. */
	smp_store_release(&exchange->progress.done, done + 1);
	if (interrupts)
		vhca_channel_interrupt(&rig->channel);
}

static void finish_command(struct rig *rig)
{
	expect_record(rig, VHCA_RECORD_COMMAND, 0, 0);
	flush_work(&rig->runner);
	KUNIT_ASSERT_EQ(rig->test, rig->err, 0);
	KUNIT_ASSERT_EQ(rig->test, rig->cmd.status, VHCA_OK);
}

static void command(struct rig *rig, enum vhca_opcode opcode, u32 object)
{
	start_command(rig, opcode, object);
	finish_command(rig);
}

static void ring(struct rig *rig, enum vhca_doorbell kind, u32 object, u32 index)
{
	vhca_channel_ring(&rig->channel, kind, object, index);
}

static void fill_ring(struct rig *rig)
{
	for (u32 i = 0; i < VHCA_RECORDS; i++)
		ring(rig, VHCA_DB_EQ_UPDATE, EQN, i);
}

static void take_filling(struct rig *rig)
{
	for (u32 i = 0; i < VHCA_RECORDS; i++)
		expect_record(rig, VHCA_DB_EQ_UPDATE, EQN, i);
}

static void end_rig(void *data)
{
	struct rig *rig = data;

	WRITE_ONCE(rig->channel.is_lost, true);
	wake_up(&rig->channel.answered);
	flush_work(&rig->runner);
	vhca_channel_empty(&rig->channel);
}

static struct rig *make_rig(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);
	struct vhca_channel *channel;

	KUNIT_ASSERT_NOT_NULL(test, rig);
	channel = &rig->channel;
	channel->exchange = kunit_kzalloc(test, sizeof(*channel->exchange), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, channel->exchange);
	channel->wake = (void __force __iomem *)&rig->wake_register;
	spin_lock_init(&channel->lock);
	INIT_LIST_HEAD(&channel->deferred);
	INIT_LIST_HEAD(&channel->command.link);
	xa_init(&channel->objects);
	init_waitqueue_head(&channel->answered);
	rig->test = test;
	INIT_WORK(&rig->runner, run_command);
	afterwards(test, end_rig, rig);

	command(rig, VHCA_CMD_CREATE_EQ, EQN);
	command(rig, VHCA_CMD_CREATE_CQ, CQN);
	command(rig, VHCA_CMD_CREATE_QP, QPN);
	return rig;
}

static void full_ring_keeps_the_first_and_latest_doorbell_of_each_kind(struct kunit *test)
{
	struct rig *rig = make_rig(test);

	fill_ring(rig);
	for (u32 i = 1; i <= 100; i++) {
		ring(rig, VHCA_DB_SEND, QPN, 2 * i);
		ring(rig, VHCA_DB_RECV, QPN, 0);
		ring(rig, VHCA_DB_SEND_NOW, QPN, 2 * i + 1);
		ring(rig, VHCA_DB_ARM_NEXT, CQN, i);
	}
	ring(rig, VHCA_DB_ARM_SOLICITED, CQN, 101);
	ring(rig, VHCA_DB_EQ_ARM, EQN, 5);

	take_filling(rig);
	for (u32 i = 1; i <= 100; i += 99) {
		expect_record(rig, VHCA_DB_SEND, QPN, 2 * i);
		expect_record(rig, VHCA_DB_RECV, QPN, 0);
		expect_record(rig, VHCA_DB_SEND_NOW, QPN, 2 * i + 1);
	}
	expect_record(rig, VHCA_DB_ARM_NEXT, CQN, 1);
	expect_record(rig, VHCA_DB_ARM_NEXT, CQN, 100);
	expect_record(rig, VHCA_DB_ARM_SOLICITED, CQN, 101);
	expect_record(rig, VHCA_DB_EQ_ARM, EQN, 5);
	KUNIT_EXPECT_EQ(test, waiting(rig), 0);
}

static void command_comes_after_deferred_doorbells(struct kunit *test)
{
	struct rig *rig = make_rig(test);

	fill_ring(rig);
	ring(rig, VHCA_DB_SEND, QPN, 1);
	start_command(rig, VHCA_CMD_MODIFY_QP, QPN);
	WAIT_UNTIL(test, READ_ONCE(rig->channel.command.count));

	take_filling(rig);
	expect_record(rig, VHCA_DB_SEND, QPN, 1);
	KUNIT_EXPECT_TRUE(test, work_busy(&rig->runner));
	finish_command(rig);
}

static void nothing_is_deferred_for_an_object_that_does_not_exist(struct kunit *test)
{
	struct rig *rig = make_rig(test);

	command(rig, VHCA_CMD_DESTROY_QP, QPN);
	fill_ring(rig);
	ring(rig, VHCA_DB_SEND, QPN, 1);
	ring(rig, VHCA_DB_SEND, OTHER_QPN, 1);
	take_filling(rig);
	KUNIT_EXPECT_EQ(test, waiting(rig), 0);
	command(rig, VHCA_CMD_CREATE_QP, QPN);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(full_ring_keeps_the_first_and_latest_doorbell_of_each_kind),
	KUNIT_CASE_SLOW(command_comes_after_deferred_doorbells),
	KUNIT_CASE_SLOW(nothing_is_deferred_for_an_object_that_does_not_exist),
	{}
};

static struct kunit_suite suite = {
	.name = "vhca_channel",
	.test_cases = cases,
};

kunit_test_suite(suite);
