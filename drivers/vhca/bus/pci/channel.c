// SPDX-License-Identifier: GPL-2.0

#include <linux/iopoll.h>
#include <linux/random.h>

#include "channel.h"

/* How long a device may leave its records untouched. Well below any lockup detector's time. */
#define PATIENCE_SECONDS 5
#define POLL_US 200
#define STALL_US 20

static void wake_device(struct vhca_channel *channel)
{
	writel(0, channel->wake);
}

/* Must not be preempted, since others take the wake for done as soon as we have claimed it. */
void vhca_channel_alert(struct vhca_channel *channel)
{
	u32 *looking = &channel->exchange->looking;

	/* Either the device sees what we have posted, or we see that it has stopped looking. */
	virt_mb();
	if (!READ_ONCE(*looking)) {
		WRITE_ONCE(*looking, 1);
		wake_device(channel);
	}
}

static bool is_full(const struct vhca_channel *channel)
{
	return channel->posted - vhca_progress_done(&channel->exchange->progress) >= VHCA_RECORDS;
}

/* No doorbell may be dropped or may sleep, so it stalls, as a write to a congested bus does. */
static void await_room(struct vhca_channel *channel)
{
	/* Not by the clock, for the reason that watch() has. */
	for (u32 us = 0; is_full(channel) && us < PATIENCE_SECONDS * USEC_PER_SEC; us += STALL_US)
		udelay(STALL_US);
	if (is_full(channel))
		WRITE_ONCE(channel->is_closed, true);
}

/* Returns the count of records that the device must reach to be done with this one. */
static u32 post_record(struct vhca_channel *channel, u8 kind, u32 object, u32 index)
{
	struct vhca_exchange *exchange = channel->exchange;
	unsigned long flags;
	u32 number;

	spin_lock_irqsave(&channel->lock, flags);
	if (unlikely(is_full(channel)) && !channel->is_closed)
		await_room(channel);
	number = channel->posted + 1;
	if (likely(!channel->is_closed)) {
		exchange->records[channel->posted++ % VHCA_RECORDS] = (struct vhca_record) {
			.what = (u32)kind << VHCA_RECORD_KIND_SHIFT | object,
			.index = index,
		};
		vhca_progress_post(&exchange->progress, number);
	}
	vhca_channel_alert(channel);
	spin_unlock_irqrestore(&channel->lock, flags);
	return number;
}

void vhca_channel_ring(struct vhca_channel *channel, u8 kind, u32 object, u32 index)
{
	post_record(channel, kind, object, index);
}

static bool has_reached(const struct vhca_channel *channel, u32 number)
{
	return (s32)(vhca_progress_done(&channel->exchange->progress) - number) >= 0;
}

/* The watchdog is the timeout: a command may wait behind much work, as long as that moves. */
int vhca_channel_exec(struct vhca_channel *channel, struct vhca_command *cmd)
{
	u32 number;

	channel->exchange->command = *cmd;
	number = post_record(channel, VHCA_RECORD_COMMAND, 0, 0);
	wait_event(channel->answered, has_reached(channel, number) || READ_ONCE(channel->is_lost));
	if (!has_reached(channel, number))
		return -ENODEV;
	*cmd = channel->exchange->command;
	return 0;
}

static int set_run(struct vhca_channel *channel, u32 run)
{
	u32 seen;

	writel(run, &channel->registers->run);
	wake_device(channel);
	return readl_poll_timeout(&channel->registers->seen, seen, seen == run, POLL_US,
				  VHCA_STOP_MS * USEC_PER_MSEC);
}

static void give_up(struct vhca_channel *channel)
{
	spin_lock_irq(&channel->lock);
	channel->is_closed = true;
	spin_unlock_irq(&channel->lock);

	/* Only then may a command that has failed be taken to have freed its object's memory. */
	set_run(channel, 0);
	WRITE_ONCE(channel->is_lost, true);
	wake_up(&channel->answered);
	channel->on_loss(channel);
}

/* Counts its own runs and not time, which also passes while the whole guest stands still. */
static void watch(struct work_struct *work)
{
	struct vhca_channel *channel = container_of(work, typeof(*channel), watchdog.work);
	u32 done = vhca_progress_done(&channel->exchange->progress);

	channel->silent_seconds = done == channel->last_done ? channel->silent_seconds + 1 : 0;
	channel->last_done = done;
	if (channel->silent_seconds >= PATIENCE_SECONDS || READ_ONCE(channel->is_closed)) {
		pci_err(channel->pdev, "the device has stopped answering; is vhcad running?\n");
		give_up(channel);
		return;
	}
	post_record(channel, VHCA_RECORD_NOTHING, 0, 0);
	queue_delayed_work(system_long_wq, &channel->watchdog, HZ);
}

static int explain_start(struct vhca_channel *channel, int err)
{
	struct device *device = &channel->pdev->dev;

	if (err)
		return dev_err_probe(device, err, "the device does not start; is vhcad running?\n");

	switch (readl(&channel->registers->status)) {
	case VHCA_STARTED:
		return 0;
	case VHCA_START_BAD_DMA:
		return dev_err_probe(device, -EIO,
				     "DMA fails: vhcad needs the guest's memory, and no IOMMU\n");
	case VHCA_START_NO_MEMORY:
		return dev_err_probe(device, -ENOMEM, "vhcad is out of memory\n");
	default:
		return dev_err_probe(device, -EINVAL, "the device refuses to start\n");
	}
}

int vhca_channel_start(struct vhca_channel *channel, u32 eqs)
{
	struct vhca_registers __iomem *registers = channel->registers;
	/* Unlike the last, in case the device has missed the reset between them. */
	u32 run = (readl(&registers->seen) ^ (get_random_u32() | 2)) | 1;
	int err;

	memset(channel->exchange, 0, sizeof(*channel->exchange));
	channel->exchange->cookie = run;
	channel->posted = 0;
	channel->is_closed = false;
	channel->is_lost = false;
	channel->last_done = 0;
	channel->silent_seconds = 0;

	writel(lower_32_bits(channel->exchange_dma), &registers->exchange_low);
	writel(upper_32_bits(channel->exchange_dma), &registers->exchange_high);
	writel(eqs, &registers->eqs);
	err = explain_start(channel, set_run(channel, run));
	if (err) {
		/* A late start may be under way, though @seen is still zero. */
		writel(0, &registers->run);
		wake_device(channel);
		msleep(VHCA_STOP_MS);
		return err;
	}
	queue_delayed_work(system_long_wq, &channel->watchdog, 0);
	return 0;
}

void vhca_channel_stop(struct vhca_channel *channel)
{
	cancel_delayed_work_sync(&channel->watchdog);
	if (!channel->is_lost)
		give_up(channel);
}

int vhca_channel_init(struct vhca_channel *channel, void (*on_loss)(struct vhca_channel *))
{
	spin_lock_init(&channel->lock);
	init_waitqueue_head(&channel->answered);
	INIT_DELAYED_WORK(&channel->watchdog, watch);
	channel->on_loss = on_loss;
	channel->exchange = dmam_alloc_coherent(&channel->pdev->dev, sizeof(*channel->exchange),
						&channel->exchange_dma, GFP_KERNEL);
	return channel->exchange ? 0 : -ENOMEM;
}
