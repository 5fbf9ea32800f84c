// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "rig.h"

/* Returns the daemon's count of context switches, or -1 if it is not asleep. */
static long switches_if_asleep(const struct daemon *daemon)
{
	char line[256];
	bool asleep = false;
	long switches = 0;
	FILE *status;

	snprintf(line, sizeof(line), "/proc/%d/status", daemon->pid);
	status = fopen(line, "r");
	ASSERT(status);
	while (fgets(line, sizeof(line), status)) {
		asleep |= !strncmp(line, "State:\tS", 8);
		if (strstr(line, "ctxt_switches:"))
			switches += atol(strchr(line, ':') + 1);
	}
	fclose(status);
	return asleep ? switches : -1;
}

/* Waits until the daemon has slept for 100 ms without waking. */
static void await_sleep(const struct daemon *daemon)
{
	double start = test_now(), since = start;
	long last = -1;

	while (last < 0 || test_now() - since < 0.1) {
		long switches = switches_if_asleep(daemon);

		if (switches < 0 || switches != last)
			since = test_now();
		last = switches;
		keep_waiting(HERE, "the daemon to sleep", start);
	}
}

TEST(no_wake_is_needed_while_it_polls)
{
	struct daemon daemon;
	struct guest *guest = daemon_start(&daemon, 1, "--look-us 1000000");
	__u64 frame = guest_frame(guest, broadcast, 60), before;

	guest_start(guest);
	guest_sync(guest);
	before = guest_counter(guest, VHCA_COUNT_MMIO_WRITES);
	guest->wakes = 0;
	for (int i = 0; i < 10; i++) {
		ASSERT_EQ(LOAD(guest->exchange->polling), 1);
		guest_sync(guest);
		guest_transmit(guest, frame, 60);
	}
	ASSERT_EQ(guest_counter(guest, VHCA_COUNT_MMIO_WRITES), before);
	ASSERT_EQ(guest->wakes, 0);
	daemon_end(&daemon);
}

TEST(a_sleeping_daemon_needs_a_wake)
{
	struct daemon daemon;
	struct guest *guest = daemon_start(&daemon, 1, "");
	struct vhca_exchange *exchange;
	__u64 before;

	guest_start(guest);
	exchange = guest->exchange;
	await_sleep(&daemon);
	ASSERT_EQ(exchange->polling, 0);
	exchange->records[0].what = (__u32)VHCA_RECORD_NOTHING << VHCA_RECORD_KIND_SHIFT;
	STORE(exchange->progress.posted, 1);
	await_sleep(&daemon);
	ASSERT_EQ(exchange->progress.done, 0);
	guest_notify(guest);
	AWAIT(LOAD(exchange->progress.done) == 1);

	/* The wake that started the function may have been counted too. */
	await_sleep(&daemon);
	before = guest_counter(guest, VHCA_COUNT_MMIO_WRITES);
	guest->wakes = 0;
	for (int wakes = 1; wakes < 4; wakes++) {
		await_sleep(&daemon);
		ASSERT_EQ(guest_counter(guest, VHCA_COUNT_MMIO_WRITES) - before, wakes);
		ASSERT_EQ(guest->wakes, wakes);
	}
	daemon_end(&daemon);
}

/* The daemon's own CPU time, in seconds. */
static double cpu_time(const struct daemon *daemon)
{
	struct timespec time;
	clockid_t clock;

	ASSERT_EQ(clock_getcpuclockid(daemon->pid, &clock), 0);
	ASSERT_EQ(clock_gettime(clock, &time), 0);
	return time.tv_sec + time.tv_nsec / 1e9;
}

TEST(polling_that_finds_nothing_is_left_out_once_and_then_tried_again)
{
	struct daemon daemon;
	struct guest *guest = daemon_start(&daemon, 1, "--look-us 400000");
	double before;

	guest_start(guest);
	await_sleep(&daemon);

	before = cpu_time(&daemon);
	guest_sync(guest);
	await_sleep(&daemon);
	ASSERT(cpu_time(&daemon) - before < 0.1);

	before = test_now();
	guest_sync(guest);
	await_sleep(&daemon);
	ASSERT(test_now() - before >= 0.4);
	daemon_end(&daemon);
}

/* Each record races with the daemon's going to sleep. */
TEST(no_wake_is_lost)
{
	struct daemon daemon;
	struct guest *guest = daemon_start(&daemon, 1, "--look-us 0");
	double start = test_now();

	guest_start(guest);
	while (test_now() - start < 0.3) {
		struct vhca_progress *progress = &guest->exchange->progress;

		guest_record(guest, VHCA_RECORD_NOTHING, 0, 0);
		for (int spins = 0; spins < 5000 && LOAD(progress->done) != progress->posted;)
			spins++;
		AWAIT(LOAD(progress->done) == progress->posted);
	}
	daemon_end(&daemon);
}

/* The driver needs that interrupt to post the doorbells that found the ring full. */
TEST(a_ring_that_was_over_half_full_interrupts)
{
	struct daemon daemon;
	struct guest *guest = daemon_start(&daemon, 1, "");

	guest_start(guest);
	for (int records = VHCA_RECORDS / 2; records <= VHCA_RECORDS / 2 + 1; records++) {
		daemon_freeze(&daemon);
		for (int i = 0; i < records; i++)
			guest_record(guest, VHCA_RECORD_NOTHING, 0, 0);
		ASSERT_EQ(kill(daemon.pid, SIGCONT), 0);
		AWAIT(LOAD(guest->exchange->progress.done) == guest->exchange->progress.posted);
		await_sleep(&daemon);
		ASSERT_EQ(guest_interrupts(guest, VHCA_SERVICE_VECTOR), records > VHCA_RECORDS / 2);
	}
	daemon_end(&daemon);
}

/* One guest has had traffic, one is stopped with a record unread, and one has gone. */
TEST(an_idle_daemon_sleeps)
{
	struct daemon daemon;
	struct guest *a = daemon_start(&daemon, 3, ""), *b = a + 1, *c = a + 2;

	guest_start(c);
	guests_connect(a, b, true);
	guests_check(a, b);
	guest_stop(b);
	guest_record(b, VHCA_RECORD_NOTHING, 0, 0);
	guest_wake(c);
	guest_unplug(c);
	await_sleep(&daemon);
	daemon_end(&daemon);
}
