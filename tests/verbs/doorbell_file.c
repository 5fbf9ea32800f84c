// SPDX-License-Identifier: GPL-2.0
/* The file through which libvhca rings doorbells, and what any process may do with it. */
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <rdma/rdma_user_ioctl_cmds.h>
#include <vhca/user.h>

#include "fixture.h"

#define DOORBELLS 64
#define ROUNDS 200

static int open_file(void)
{
	int fd = open("/proc/" VHCA_UAR_FILE, O_RDONLY);

	ASSERT(fd >= 0);
	return fd;
}

static int try_bind(struct ibv_context *owner, u64 fd)
{
	struct {
		struct ib_uverbs_ioctl_hdr header;
		struct ib_uverbs_attr value;
	} request = {
		.header.length = sizeof(request),
		.header.object_id = VHCA_OBJECT_LIBRARY,
		.header.method_id = VHCA_METHOD_BIND_FILE,
		.header.num_attrs = 1,
		.header.driver_id = RDMA_DRIVER_RXE,
		.value = { .attr_id = VHCA_ATTR_VALUE, .len = sizeof(fd), .data = fd },
	};

	return ioctl(owner->cmd_fd, RDMA_VERBS_IOCTL, &request) ? errno : 0;
}

static int bound_file(struct ibv_context *owner)
{
	int fd = open_file();

	ASSERT_EQ(try_bind(owner, fd), 0);
	return fd;
}

/* Rings all low numbers, and returns how many of them have an object. */
static u32 count_doorbells(int fd)
{
	u32 count = 0;

	for (unsigned long i = 0; i < DOORBELLS; i++)
		count += !ioctl(fd, VHCA_IOCTL_RING, i * VHCA_DOORBELL_STRIDE) || errno != EIO;
	return count;
}

static int lowest_free_descriptors(void)
{
	int fds[4], sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		fds[i] = dup(STDERR_FILENO);
		sum += fds[i];
	}
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
	return sum;
}

TEST_NEEDS_LIBRARY(a_doorbell_file_reaches_only_the_objects_of_its_context);
TEST(a_doorbell_file_reaches_only_the_objects_of_its_context)
{
	struct ibv_context *other = ibv_open_device(context()->device);
	struct endpoint *ep = new_loop();
	int own = bound_file(context());

	/* A QP and its two CQs */
	ASSERT_EQ(count_doorbells(own), 3);
	ASSERT_EQ(count_doorbells(bound_file(other)), 0);
	ASSERT_EQ(count_doorbells(open_file()), 0);
	ASSERT_EQ(ioctl(own, VHCA_IOCTL_RING, ~0UL) ? errno : 0, EIO);
	ASSERT_EQ(ioctl(own, VHCA_IOCTL_RING + 1, 0) ? errno : 0, ENOTTY);

	ASSERT_EQ(ibv_destroy_qp(ep->qp), 0);
	ASSERT_EQ(count_doorbells(own), 2);
}

TEST_NEEDS_LIBRARY(a_doorbell_file_outlasts_its_context);
TEST(a_doorbell_file_outlasts_its_context)
{
	int fd = open_file(), status;
	pid_t child = fork();

	if (!child) {
		ASSERT_EQ(try_bind(context(), fd), 0);
		new_loop();
		_exit(count_doorbells(fd));
	}
	ASSERT_EQ(waitpid(child, &status, 0), child);
	ASSERT_EQ(WEXITSTATUS(status), 3);
	WAIT_UNTIL(!count_doorbells(fd));
}

TEST(only_a_doorbell_file_can_be_bound_and_only_once)
{
	int fd = open_file();

	ASSERT_EQ(try_bind(context(), context()->cmd_fd), EBADF);
	ASSERT_EQ(try_bind(context(), open("/proc/version", O_RDONLY)), EBADF);
	ASSERT_EQ(try_bind(context(), open("/proc/" VHCA_UAR_FILE, O_PATH)), EBADF);
	ASSERT_EQ(try_bind(context(), -1), EBADF);
	ASSERT_EQ(try_bind(context(), (1ULL << 32) + fd), EBADF);
	ASSERT_EQ(try_bind(context(), fd), 0);
	ASSERT_EQ(try_bind(context(), fd), EBADF);
}

TEST_NEEDS_LIBRARY(a_post_and_an_arm_need_no_call_of_uverbs);
TEST(a_post_and_an_arm_need_no_call_of_uverbs)
{
	struct endpoint *ep = new_pair();
	int uverbs = dup(context()->cmd_fd);

	ASSERT(dup2(open("/dev/null", O_RDONLY), context()->cmd_fd) >= 0);
	ASSERT_EQ(ibv_req_notify_cq(ep->send_cq, 0), 0);
	post_nop(ep, 1);
	expect_ok(ep->send_cq, 1);
	ASSERT(dup2(uverbs, context()->cmd_fd) >= 0);
}

TEST_NEEDS_LIBRARY(a_process_without_proc_can_post_and_arm);
TEST(a_process_without_proc_can_post_and_arm)
{
	struct endpoint *ep;
	struct ibv_cq *cq;
	void *unused;

	ASSERT_EQ(unshare(CLONE_NEWNS), 0);
	ASSERT_EQ(mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL), 0);
	ASSERT_EQ(mount("none", "/proc/driver", "tmpfs", 0, NULL), 0);
	ep = new_pair();
	ASSERT_EQ(ibv_req_notify_cq(ep->send_cq, 0), 0);
	post_nop(ep, 1);
	ASSERT_EQ(ibv_get_cq_event(ep->send_cq->channel, &cq, &unused), 0);
	expect_ok(cq, 1);
}

TEST_NEEDS_LIBRARY(a_closed_device_leaves_no_descriptor_open);
TEST(a_closed_device_leaves_no_descriptor_open)
{
	struct ibv_device *device = context()->device;
	int before = lowest_free_descriptors();

	ASSERT_EQ(ibv_close_device(ibv_open_device(device)), 0);
	ASSERT_EQ(lowest_free_descriptors(), before);
}

struct ringer {
	int fd;
	atomic_uint rounds_with_objects;
	atomic_bool stop;
};

static void *ring_all(void *argument)
{
	struct ringer *ringer = argument;

	while (!ringer->stop)
		ringer->rounds_with_objects += !!count_doorbells(ringer->fd);
	return NULL;
}

TEST_NEEDS_LIBRARY(objects_can_be_destroyed_under_their_doorbells);
TEST(objects_can_be_destroyed_under_their_doorbells)
{
	struct ringer ringer = { .fd = bound_file(context()) };
	pthread_t thread = start_thread(ring_all, &ringer);

	for (u32 i = 0; i < ROUNDS || !ringer.rounds_with_objects; i++) {
		struct ibv_cq *cq = ibv_create_cq(context(), 64, NULL, NULL, 0);

		ASSERT(cq);
		ASSERT_EQ(ibv_destroy_qp(new_loop(.send_cq = cq, .recv_cq = cq)->qp), 0);
		ASSERT_EQ(ibv_destroy_cq(cq), 0);
	}
	ringer.stop = true;
	join_thread(thread);
	ASSERT_EQ(count_doorbells(ringer.fd), 0);
}
