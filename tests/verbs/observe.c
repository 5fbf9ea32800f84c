// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "machine.h"
#include "observe.h"

#define SETTINGS "/sys/kernel/debug/vhca/" DEVICE_NAME "/"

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

		ep = new_loop(.type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq,
			      .send_depth = 1, .recv_depth = 1);
	}
	return ep;
}

void expect_event_at(const char *where, struct ibv_cq *cq)
{
	struct ibv_cq *source;
	void *cq_context;

	if (!becomes_readable(cq->channel->fd, WAIT_SECONDS))
		test_fail(where, "timed out waiting for a completion event");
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

static const void *source_of(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
		ASSERT_EQ(event->element.port_num, PORT);
		return context();
	case IBV_EVENT_DEVICE_FATAL:
		return context();
	default:
		return event->element.qp;
	}
}

static bool claim(enum ibv_event_type type, const void *object)
{
	for (size_t i = 0; i < unclaimed_count; i++) {
		const struct ibv_async_event *event = &unclaimed[i];

		if (event->event_type == type && source_of(event) == object) {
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
		if (!becomes_readable(context()->async_fd, WAIT_SECONDS))
			test_fail(where, "timed out waiting for \"%s\"; other events: %s",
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

static const void *end_of(const struct nlattr *attr)
{
	return (const void *)attr + NLA_ALIGN(attr->nla_len);
}

/* The first netlink attribute of @type from @attr on. It has to be there. */
static const struct nlattr *find_attribute(const struct nlattr *attr, const void *end, int type)
{
	for (; (const void *)attr < end; attr = end_of(attr))
		if ((attr->nla_type & NLA_TYPE_MASK) == type)
			return attr;
	FAIL("the counters lack attribute %d", type);
}

static const void *value_in(const struct nlattr *nest, int type)
{
	return find_attribute(nest + 1, end_of(nest), type) + 1;
}

/* Ask as "rdma statistic" does. The files in sysfs can be a jiffy out of date. */
static const struct nlattr *fetch_counters(void)
{
	struct {
		struct nlmsghdr header;
		struct {
			struct nlattr attr;
			u32 value;
		} device, port;
	} request = {
		.header = {
			.nlmsg_len = sizeof(request),
			.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_STAT_GET),
			.nlmsg_flags = NLM_F_REQUEST,
		},
		.device.attr = { sizeof(request.device), RDMA_NLDEV_ATTR_DEV_INDEX },
		.device.value = ibv_get_device_index(context()->device),
		.port.attr = { sizeof(request.port), RDMA_NLDEV_ATTR_PORT_INDEX },
		.port.value = PORT,
	};
	static struct nlmsghdr reply[512];
	static int link = -1;

	if (link < 0)
		link = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
	ASSERT_EQ(send(link, &request, sizeof(request), 0), sizeof(request));
	ASSERT_GT(recv(link, reply, sizeof(reply), 0), 0);
	ASSERT_NE(reply->nlmsg_type, NLMSG_ERROR);
	return find_attribute(NLMSG_DATA(reply), (void *)reply + reply->nlmsg_len,
			      RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
}

static u64 counter_in(const struct nlattr *table, const char *name)
{
	const struct nlattr *entry;
	u64 value;

	for (entry = table + 1; (const void *)entry < end_of(table); entry = end_of(entry)) {
		if (strcmp(value_in(entry, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME), name))
			continue;
		memcpy(&value, value_in(entry, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE),
		       sizeof(value));
		return value;
	}
	FAIL("the device does not count %s", name);
}

u64 counter(const char *name)
{
	return counter_in(fetch_counters(), name);
}

static const char * const drop_causes[] = {
	"dropped_no_peer", "dropped_no_receive", "dropped_bad_qkey", "dropped_invalid",
};

static u64 drops_seen[ARRAY_SIZE(drop_causes)];

/* Reads the counters into @drops. Returns how many drops are not yet in drops_seen. */
static u64 read_drops(u64 *drops)
{
	const struct nlattr *table = fetch_counters();
	u64 unseen = 0;

	for (size_t i = 0; i < ARRAY_SIZE(drop_causes); i++) {
		drops[i] = counter_in(table, drop_causes[i]);
		unseen += drops[i] - drops_seen[i];
	}
	return unseen;
}

void watch_drops(void)
{
	read_drops(drops_seen);
}

void expect_drops_at(const char *where, const char *cause, u64 count)
{
	u64 drops[ARRAY_SIZE(drop_causes)];
	struct waiter waiter = {};

	while (read_drops(drops) < count)
		keep_waiting(where, cause, &waiter);
	for (size_t i = 0; i < ARRAY_SIZE(drop_causes); i++) {
		u64 expected = strcmp(drop_causes[i], cause) ? 0 : count;

		if (drops[i] - drops_seen[i] != expected)
			test_fail(where, "expected %llu more in %s, but there are %llu",
				  expected, drop_causes[i], drops[i] - drops_seen[i]);
		drops_seen[i] = drops[i];
	}
}

static int open_setting(const char *name, int flags)
{
	char path[200];
	int fd;

	snprintf(path, sizeof(path), SETTINGS "%s", name);
	fd = open(path, flags);
	if (fd < 0)
		FAIL("%s: %m", path);
	return fd;
}

u64 setting(const char *name)
{
	int fd = open_setting(name, O_RDONLY);
	char text[32] = "";

	ASSERT_GT(read(fd, text, sizeof(text) - 1), 0);
	close(fd);
	return strtoull(text, NULL, 10);
}

static int write_setting(const char *name, const char *text)
{
	int fd = open_setting(name, O_WRONLY);
	int err = write(fd, text, strlen(text)) < 0 ? errno : 0;

	close(fd);
	return err;
}

struct saved_setting {
	char name[40], text[32];
};

static void restore_setting(const void *arg)
{
	const struct saved_setting *saved = arg;

	ASSERT_EQ(write_setting(saved->name, saved->text), 0);
}

static void restore_afterwards(const char *name)
{
	static struct saved_setting settings[16];
	static size_t count;
	struct saved_setting *saved = &settings[count];

	for (size_t i = 0; i < count; i++)
		if (!strcmp(settings[i].name, name))
			return;
	ASSERT_LT(count++, ARRAY_SIZE(settings));
	snprintf(saved->name, sizeof(saved->name), "%s", name);
	snprintf(saved->text, sizeof(saved->text), "%llu", setting(name));
	test_cleanup(restore_setting, saved, sizeof(*saved));
}

int try_set(const char *name, const char *text)
{
	restore_afterwards(name);
	return write_setting(name, text);
}

void set(const char *name, unsigned int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", value);
	ASSERT_EQ(try_set(name, text), 0);
}

void clear_faults(void)
{
	ASSERT_EQ(write_setting("faults", "clear"), 0);
}

static void clear_faults_hook(const void *unused)
{
	(void)unused;
	clear_faults();
}

void inject(const char *fmt, ...)
{
	static bool will_clear;
	char line[200];
	va_list args;

	if (!will_clear)
		test_cleanup(clear_faults_hook, NULL, 0);
	will_clear = true;

	va_start(args, fmt);
	vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);
	if (write_setting("faults", line))
		FAIL("the fault \"%s\" was refused", line);
}

u64 times_fired(const char *kind)
{
	int fd = open_setting("faults", O_RDONLY);
	char text[4096] = "", word[40];
	const char *fault;

	ASSERT_GE(read(fd, text, sizeof(text) - 1), 0);
	close(fd);
	snprintf(word, sizeof(word), " kind=%s ", kind);
	fault = strstr(text, word);
	if (!fault)
		FAIL("there is no fault of the kind %s", kind);
	return strtoull(strstr(fault, " fired=") + strlen(" fired="), NULL, 10);
}

int start_check(unsigned int seed)
{
	int check = open_setting("check", O_RDWR);

	ASSERT_GT(dprintf(check, "start seed=%u", seed), 0);
	return check;
}

int open_log(void)
{
	int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);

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

u64 port_counter(const char *kind, const char *direction, const char *what)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/counters/%s_%s_%s",
		 DEVICE_NAME, kind, direction, what);
	return number_in(path, "");
}
