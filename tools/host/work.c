// SPDX-License-Identifier: GPL-2.0
/* The work queue. */

#include "user_host.h"

static struct list_head queue = { &queue, &queue };
static struct vdev_work *running;

void vdev_work_init(struct vdev_work *work, void (*run)(struct vdev_work *))
{
	INIT_LIST_HEAD(&work->link);
	work->run = run;
}

void vdev_work_queue(struct vdev_host *host, struct vdev_work *work)
{
	if (list_empty(&work->link))
		list_add_tail(&work->link, &queue);
}

void vdev_work_cancel_sync(struct vdev_work *work)
{
	might_sleep();
	host_require(work != running, "work waits for itself");
	list_del_init(&work->link);
}

static void vdev_tasklet_run(struct vdev_work *work)
{
	struct vdev_tasklet *tasklet = container_of(work, struct vdev_tasklet, work);

	/* As in a real tasklet, sleeping is a bug: might_sleep() aborts in an RCU reader. */
	rcu_read_lock();
	tasklet->run(tasklet);
	rcu_read_unlock();
}

void vdev_tasklet_init(struct vdev_tasklet *tasklet, void (*run)(struct vdev_tasklet *))
{
	vdev_work_init(&tasklet->work, vdev_tasklet_run);
	tasklet->run = run;
}

void vdev_tasklet_schedule(struct vdev_tasklet *tasklet)
{
	vdev_work_queue(NULL, &tasklet->work);
}

void vdev_tasklet_kill(struct vdev_tasklet *tasklet)
{
	vdev_work_cancel_sync(&tasklet->work);
}

bool vdev_tasklet_would_run_soon(struct vdev_host *host)
{
	return host->prefers_tasklets;
}

bool host_run_work(void)
{
	if (list_empty(&queue))
		return false;

	running = list_first_entry(&queue, struct vdev_work, link);
	list_del_init(&running->link);
	running->run(running);
	running = NULL;
	/* Aborts if the work has returned with a lock held. */
	might_sleep();
	return true;
}
