// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "observe.h"

#define SETTINGS "/sys/kernel/debug/vhca/" DEVICE_NAME "/"
#define COUNTERS "/sys/class/infiniband/" DEVICE_NAME "/ports/1/hw_counters/"

static bool becomes_readable(int fd, int seconds)
{
	struct pollfd pollfd = { .fd = fd, .events = POLLIN };

	return poll(&pollfd, 1, seconds * 1000) == 1;
}

static struct endpoint *marker(void)
{
	static struct endpoint *ep;

	if (!ep) {
		struct ibv_cq *cq = new_cq(1);

		ep = new_loop(.send_cq = cq, .recv_cq = cq, .send_depth = 1, .recv_depth = 1);
	}
	return ep;
}

void expect_event_at(const char *where, struct ibv_cq *cq)
{
	struct ibv_cq *source;
	void *cq_context;

	if (!becomes_readable(cq->channel->fd, PATIENCE_SECONDS))
		test_fail(where, "waited in vain for a completion event");
	ASSERT_EQ(ibv_get_cq_event(cq->channel, &source, &cq_context), 0);
	ASSERT(source == cq);
	ibv_ack_cq_events(cq, 1);
}

void expect_no_event_at(const char *where, struct ibv_cq *cq)
{
	arm(marker()->send_cq);
	expect_idle_at(where, marker());
	expect_event_at(where, marker()->send_cq);
	if (becomes_readable(cq->channel->fd, 0))
		test_fail(where, "expected no completion event, but there is one");
}

/* Asynchronous events that have been read but not yet expected. */
static struct ibv_async_event unclaimed[64];
static size_t unclaimed_count;

static bool claim(enum ibv_event_type type, const void *object)
{
	for (size_t i = 0; i < unclaimed_count; i++) {
		const struct ibv_async_event *event = &unclaimed[i];
		const void *source = event->element.qp;

		if (event->event_type == type && source == object) {
			unclaimed[i] = unclaimed[--unclaimed_count];
			return true;
		}
	}
	return false;
}

static const char *first_unclaimed(void)
{
	return unclaimed_count ? ibv_event_type_str(unclaimed[0].event_type) : "none";
}

void expect_async_at(const char *where, enum ibv_event_type type, const void *object)
{
	while (!claim(type, object)) {
		if (!becomes_readable(context()->async_fd, PATIENCE_SECONDS))
			test_fail(where, "waited in vain for \"%s\"; other events: %s",
				  ibv_event_type_str(type), first_unclaimed());
		ASSERT_LT(unclaimed_count, ARRAY_SIZE(unclaimed));
		ASSERT_EQ(ibv_get_async_event(context(), &unclaimed[unclaimed_count]), 0);
		ibv_ack_async_event(&unclaimed[unclaimed_count++]);
	}
}

void start_draining(struct endpoint *ep)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	ASSERT_EQ(ibv_modify_qp(ep->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
}

void expect_no_async_at(const char *where)
{
	start_draining(marker());
	expect_async_at(where, IBV_EVENT_SQ_DRAINED, marker()->qp);
	move_to(marker(), IBV_QPS_RTS);
	if (unclaimed_count)
		test_fail(where, "expected no further event, but got \"%s\"", first_unclaimed());
}

static int open_in(const char *directory, const char *name, int flags)
{
	char path[200];
	int fd;

	snprintf(path, sizeof(path), "%s%s", directory, name);
	fd = open(path, flags);
	if (fd < 0)
		FAIL("%s: %m", path);
	return fd;
}

static u64 read_number(const char *directory, const char *name)
{
	int fd = open_in(directory, name, O_RDONLY);
	char text[32] = "";

	ASSERT_GT(read(fd, text, sizeof(text) - 1), 0);
	close(fd);
	return strtoull(text, NULL, 10);
}

static int write_text(const char *directory, const char *name, const char *text)
{
	int fd = open_in(directory, name, O_WRONLY);
	int err = write(fd, text, strlen(text)) < 0 ? errno : 0;

	close(fd);
	return err;
}

struct saved_file {
	char directory[80], name[40], text[32];
};

static void restore_file(const void *arg)
{
	const struct saved_file *saved = arg;

	ASSERT_EQ(write_text(saved->directory, saved->name, saved->text), 0);
}

static void restore_afterwards(const char *directory, const char *name)
{
	static struct saved_file files[16];
	static size_t count;
	struct saved_file *saved = &files[count];

	for (size_t i = 0; i < count; i++)
		if (!strcmp(files[i].name, name))
			return;
	ASSERT_LT(count++, ARRAY_SIZE(files));
	snprintf(saved->directory, sizeof(saved->directory), "%s", directory);
	snprintf(saved->name, sizeof(saved->name), "%s", name);
	snprintf(saved->text, sizeof(saved->text), "%llu", read_number(directory, name));
	test_cleanup(restore_file, saved, sizeof(*saved));
}

u64 counter(const char *name)
{
	static bool uncached;

	if (!uncached) {
		restore_afterwards(COUNTERS, "lifespan");
		ASSERT_EQ(write_text(COUNTERS, "lifespan", "0"), 0);
		uncached = true;
	}
	return read_number(COUNTERS, name);
}

int try_set(const char *name, const char *text)
{
	restore_afterwards(SETTINGS, name);
	return write_text(SETTINGS, name, text);
}

void set(const char *name, unsigned int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", value);
	ASSERT_EQ(try_set(name, text), 0);
}

u64 setting(const char *name)
{
	return read_number(SETTINGS, name);
}

int open_log(void)
{
	int log = open_in("/dev/", "kmsg", O_RDONLY | O_NONBLOCK);

	ASSERT_GE(lseek(log, 0, SEEK_END), 0);
	return log;
}

const char *next_log_line(int log, const char *word)
{
	static char record[8192];
	ssize_t length;

	while ((length = read(log, record, sizeof(record) - 1)) > 0) {
		record[length] = '\0';
		record[strcspn(record, "\n")] = '\0';
		if (strstr(record, word))
			return record;
	}
	ASSERT_EQ(errno, EAGAIN);
	return NULL;
}

struct rxe_queue_buf *find_ring(u32 entries)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	struct rxe_queue_buf *found = NULL;
	char line[512];

	ASSERT(maps);
	while (fgets(line, sizeof(line), maps)) {
		struct rxe_queue_buf *ring = (void *)strtoul(line, NULL, 16);

		if (!strstr(line, "/infiniband/uverbs") || ring->index_mask != entries)
			continue;
		if (found)
			FAIL("several rings hold %u entries", entries);
		found = ring;
	}
	fclose(maps);
	if (!found)
		FAIL("no ring holds %u entries", entries);
	return found;
}
