// SPDX-License-Identifier: GPL-2.0
/* The kernel as the device's host: the functions of device/host.h, less those in tx.c. */

#include <linux/libnvdimm.h>
#include <linux/mm.h>

#include "compat.h"
#include "device/host.h"
#include "virtual.h"

#define CREATE_TRACE_POINTS
#include "device_trace.h"

/* ib_core's virtual DMA: an address is a pointer into the kernel's linear map. */
void *vdev_host_map(struct vdev_host *host, u64 dma, u32 length)
{
	u64 end = dma + length;

	if (end < dma || end != (uintptr_t)end)
		return NULL;
	for (u64 page = ALIGN_DOWN(dma, PAGE_SIZE); page < end; page += PAGE_SIZE)
		if (!virt_addr_valid((void *)(uintptr_t)page))
			return NULL;
	return (void *)(uintptr_t)dma;
}

uintptr_t vdev_host_location(const void *bytes)
{
	return (uintptr_t)bytes;
}

void vdev_host_persist(void *bytes, u32 length)
{
	arch_wb_cache_pmem(bytes, length);
	/* The flush that counts on this may be answered by another CPU. */
	pmem_wmb();
}

void vdev_host_raise_irq(struct vdev_host *host, u32 vector)
{
	vhca_irq_raise(host->irqchip, vector);
}

u64 vdev_host_now(void)
{
	return ktime_get_ns();
}

static enum hrtimer_restart vhca_host_timer_expired(struct hrtimer *hrtimer)
{
	struct vdev_timer *timer = container_of(hrtimer, struct vdev_timer, hrtimer);

	timer->expire(timer);
	return HRTIMER_NORESTART;
}

void vdev_timer_init(struct vdev_timer *timer, void (*expire)(struct vdev_timer *))
{
	hrtimer_setup(&timer->hrtimer, vhca_host_timer_expired, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	timer->expire = expire;
}

void vdev_timer_start(struct vdev_timer *timer, u64 delay_ns)
{
	hrtimer_start(&timer->hrtimer, ns_to_ktime(delay_ns), HRTIMER_MODE_REL);
}

void vdev_timer_stop(struct vdev_timer *timer)
{
	hrtimer_try_to_cancel(&timer->hrtimer);
}

void vdev_timer_stop_sync(struct vdev_timer *timer)
{
	hrtimer_cancel(&timer->hrtimer);
}

static void vhca_host_run_work(struct work_struct *item)
{
	struct vdev_work *work = container_of(item, struct vdev_work, work);

	work->run(work);
}

void vdev_work_init(struct vdev_work *work, void (*run)(struct vdev_work *))
{
	INIT_WORK(&work->work, vhca_host_run_work);
	work->run = run;
}

void vdev_work_queue(struct vdev_host *host, struct vdev_work *work)
{
	queue_work(host->workqueue, &work->work);
}

void vdev_work_cancel_sync(struct vdev_work *work)
{
	cancel_work_sync(&work->work);
}

static void vhca_host_run_tasklet(struct tasklet_struct *item)
{
	struct vdev_tasklet *tasklet = container_of(item, struct vdev_tasklet, tasklet);

	tasklet->run(tasklet);
}

void vdev_tasklet_init(struct vdev_tasklet *tasklet, void (*run)(struct vdev_tasklet *))
{
	tasklet_setup(&tasklet->tasklet, vhca_host_run_tasklet);
	tasklet->run = run;
}

void vdev_tasklet_schedule(struct vdev_tasklet *tasklet)
{
	tasklet_schedule(&tasklet->tasklet);
}

void vdev_tasklet_kill(struct vdev_tasklet *tasklet)
{
	tasklet_kill(&tasklet->tasklet);
}

/* Softirqs are also off in a kernel consumer's post, unless that comes with interrupts off. */
bool vdev_tasklet_would_run_soon(struct vdev_host *host)
{
	return irq_count();
}

bool vdev_host_force_wire(struct vdev_host *host, bool forced)
{
	return host->force_wire(host, forced);
}

/* @host starts out zeroed, and needs destroying even if this fails. */
int vhca_host_init(struct vdev_host *host, const char *name, u32 vectors)
{
	/* Storage runs over RDMA, so reclaim may wait for this work. */
	host->workqueue = alloc_workqueue("%.20s", WQ_MEM_RECLAIM | WQ_UNBOUND, 0, name);
	host->irqchip = vhca_irq_create_chip(vectors);
	return host->workqueue && host->irqchip ? 0 : -ENOMEM;
}

void vhca_host_destroy(struct vdev_host *host)
{
	if (host->workqueue)
		destroy_workqueue(host->workqueue);
	if (host->irqchip)
		vhca_irq_destroy_chip(host->irqchip);
}
