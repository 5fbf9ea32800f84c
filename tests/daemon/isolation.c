// SPDX-License-Identifier: GPL-2.0
#include <endian.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "rig.h"

/* The first two are connected to each other, and the third is up to the test. */
static struct guest *start_with_bystanders(struct daemon *daemon)
{
	struct guest *guests = daemon_start(daemon, 3, "");

	guests_connect(&guests[2], &guests[1], false);
	guests_connect(&guests[0], &guests[1], false);
	return &guests[2];
}

static void check_bystanders(struct daemon *daemon)
{
	guests_check(&daemon->guests[0], &daemon->guests[1]);
	guests_check(&daemon->guests[1], &daemon->guests[0]);
}

static void end_with_bystanders(struct daemon *daemon)
{
	check_bystanders(daemon);
	guests_connect(&daemon->guests[2], &daemon->guests[0], false);
	guests_check(&daemon->guests[2], &daemon->guests[0]);
	daemon_end(daemon);
}

TEST(garbage_records_harm_no_other_guest)
{
	static const __u32 objects[] = { 0, CQ_EQN, EQS, CQN, QPN, 0xffffff };
	static const __u32 indices[] = { 0, 1, ENTRIES, 1U << 31, UINT32_MAX };
	struct daemon daemon;
	struct guest *guest = start_with_bystanders(&daemon);

	fill(guest->sq, 16 * PAGE, 1);
	for (__u32 kind = 0; kind < 256; kind++)
		for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
			for (size_t j = 0; j < ARRAY_SIZE(indices); j++)
				guest_record(guest, kind, objects[i], indices[j]);
	guest_sync(guest);
	end_with_bystanders(&daemon);
}

TEST(a_backlog_of_long_writes_holds_up_no_command)
{
	struct daemon daemon;
	struct guest *guest = daemon_start(&daemon, 2, "");
	struct vhca_sge source = DMA_SGE(STREAM_START, MIB);
	const int writes = ENTRIES - 1;

	guests_connect(guest, guest + 1, false);
	daemon_freeze(&daemon);
	for (int i = 0; i < writes; i++) {
		guest_send(guest, VHCA_WQE_WRITE, source, STREAM_START, DMA_KEY);
		guest_record(guest, VHCA_DB_SEND_NOW, QPN, guest->sq->producer);
	}
	guest->exchange->command.opcode = VHCA_CMD_QUERY_COUNTERS;
	guest_record(guest, VHCA_RECORD_COMMAND, 0, 0);
	ASSERT_EQ(kill(daemon.pid, SIGCONT), 0);
	guest_sync(guest);
	ASSERT_LT(guest->exchange->command.counters[VHCA_COUNT_CQES], writes / 4);
	daemon_end(&daemon);
}

TEST(garbage_commands_harm_no_other_guest)
{
	static const __u32 words[] = { 0, 0, 0, 1, 2, CQN, QPN, 12, 64, PAGE, 1U << 31, ~0U };
	struct daemon daemon;
	struct guest *guest = start_with_bystanders(&daemon);

	ASSERT_EQ(COMMAND(guest, OPCODES), VHCA_BAD_OPCODE);
	/* The garbage names the first pages, so the exchange must not be there. */
	guest->unused = HIGH_START;
	guest_start(guest);
	for (int i = 0; i < 8 * VHCA_CMD_OPCODES; i++) {
		struct vhca_command command;

		test_case("command %d", i);
		for (size_t at = 0; at < sizeof(command); at += sizeof(*words))
			memcpy((char *)&command + at, &words[random() % ARRAY_SIZE(words)], 4);
		command.opcode = i % VHCA_CMD_OPCODES;
		ASSERT_LE(guest_command(guest, &command), VHCA_DEAD);
	}
	end_with_bystanders(&daemon);
}

TEST(garbage_counts_harm_no_other_guest)
{
	static const __u32 counts[] = { VHCA_RECORDS + 1, 1U << 31, UINT32_MAX };
	struct daemon daemon;
	struct guest *guest = start_with_bystanders(&daemon), *other = daemon.guests;

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		test_case("%#x", counts[i]);
		guest_start(guest);
		fill(guest->exchange, offsetof(struct vhca_exchange, records), i);
		STORE(guest->exchange->progress.posted, counts[i]);
		STORE(guest->exchange->transmit.progress.posted, counts[i]);
		STORE(guest->exchange->receive.progress.posted, counts[i]);
		guest_wake(guest);
		guest_transmit(other, guest_frame(other, broadcast, 60), 60);
		check_bystanders(&daemon);
	}
	end_with_bystanders(&daemon);
}

TEST(garbage_registers_harm_no_other_guest)
{
	struct daemon daemon;
	struct guest *guest = start_with_bystanders(&daemon);

	for (int i = 0; i < 10; i++) {
		fill(guest->registers, VHCA_REGISTER_BAR_SIZE, i);
		guest_wake(guest);
		check_bystanders(&daemon);
	}
	guest_stop(guest);
	/* The device must not trust its own register, which the guest can write. */
	guest->registers->vectors = htole32(100);
	*(__u32 *)guest_at(guest, HIGH_START) = 1;
	ASSERT_EQ(guest_try_start(guest, HIGH_START, VECTORS), VHCA_START_BAD_EQS);
	end_with_bystanders(&daemon);
}

TEST_VARIANTS(a_guest_can_leave_in_mid_traffic, TEST_DEFAULT_SECONDS, { "", 0 },
	      { "_on_the_wire", 1 })
{
	struct daemon daemon;
	struct guest *a = daemon_start(&daemon, 3, ""), *b = a + 1, *c = a + 2;

	guests_connect(a, b, test_variant());
	guests_stream(a, b);
	guest_unplug(b);
	ASSERT_EQ(first_failure(a), VHCA_CQE_RETRY_EXC_ERR);

	guests_connect(c, a, test_variant());
	guests_stream(c, a);
	guest_unplug(c);
	guest_plug(c);
	guest_plug(b);
	ASSERT_EQ(c->registers->seen, 0);
	guest_sync(a);
	guests_connect(b, c, test_variant());
	guests_check(b, c);
	daemon_end(&daemon);
}

TEST(a_guest_can_have_two_functions)
{
	struct daemon daemon;
	struct guest *first = daemon_start(&daemon, 1, ""), second = *first;

	second.number = 1;
	guest_plug(&second);
	second.unused = HIGH_START;
	guests_connect(first, &second, false);
	guests_check(first, &second);
	guests_check(&second, first);
	daemon_end(&daemon);
}

/* Several daemons share the one wait for VHCA_STOP_MS, and each is stopped at another point. */
TEST(a_stop_that_timed_out_still_ends_dma)
{
	static char reused[MEMORY];
	struct daemon daemons[4];
	double start;

	for (size_t i = 0; i < ARRAY_SIZE(daemons); i++) {
		struct guest *guests = daemon_start(&daemons[i], 2, "");

		guests_connect(&guests[0], &guests[1], false);
		guests_stream(&guests[0], &guests[1]);
		daemon_freeze(&daemons[i]);
		ASSERT_LT(guests[0].cq->producer, ENTRIES - 1);
		guest_set_run(&guests[i % 2], 0);
	}
	for (start = test_now(); test_now() - start < VHCA_STOP_MS / 1e3;)
		usleep(10000);

	memset(reused, 'r', MEMORY);
	for (size_t i = 0; i < ARRAY_SIZE(daemons); i++) {
		struct guest *guests = daemons[i].guests, *reset = &guests[i % 2];
		const char *target = guest_at(&guests[1], STREAM_START);

		test_case("the %s is reset", i % 2 ? "target" : "source");
		ASSERT_NE(reset->registers->seen, 0);
		memcpy(reset->memory, reused, MEMORY);
		ASSERT_EQ(kill(daemons[i].pid, SIGCONT), 0);
		AWAIT(!LOAD(reset->registers->seen));
		guest_sync(&guests[!(i % 2)]);
		ASSERT_MEM_EQ(reset->memory, reused, MEMORY);
		if (i % 2) {
			__u32 status = first_failure(&guests[0]);

			/* The status depends on whether vhcad stopped between copies or in one. */
			if (status != VHCA_CQE_RETRY_EXC_ERR)
				ASSERT_EQ(status, VHCA_CQE_REM_ACCESS_ERR);
		} else {
			ASSERT(!memchr(target, 'r', STREAM_LENGTH));
		}

		guests_connect(&guests[0], &guests[1], false);
		guests_check(&guests[0], &guests[1]);
		daemon_end(&daemons[i]);
	}
}
