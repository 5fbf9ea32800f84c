// SPDX-License-Identifier: GPL-2.0
/* Adapters, and the passing of time. */

#include <stdlib.h>

#include "network.h"

/* One run of a work item copies about 1 MiB, and no test moves more than 2 GiB at once. */
#define MAX_WORK_TURNS 10000

struct allocation {
	struct list_head link;
	void *memory;
};

static struct list_head adapters = { &adapters, &adapters };

static void tear_down(void)
{
	while (!list_empty(&adapters))
		adapter_destroy(list_first_entry(&adapters, struct adapter, link));
	network = (struct network) {};
	while (network_run())
		;
	ASSERT_EQ(host_heap.live, 0);
	ASSERT_EQ(host_next_timer(), HOST_NEVER);
	ASSERT(!host_run_work());
}

struct adapter *adapter_create_bare(void)
{
	struct adapter *adapter = calloc(1, sizeof(*adapter));
	static u32 created;

	ASSERT(adapter);
	if (!created++)
		atexit(tear_down);

	adapter->vdev = vdev_create(&adapter->host, RIG_VECTORS);
	ASSERT(adapter->vdev);
	memcpy(adapter->gid.raw, &created, sizeof(created));
	adapter->last_number = 16;
	adapter->last_dma = 0x12345678000;
	INIT_LIST_HEAD(&adapter->allocations);
	list_add_tail(&adapter->link, &adapters);
	return adapter;
}

struct adapter *adapter_create(void)
{
	struct adapter *adapter = adapter_create_bare();

	MUST(adapter, ADD_GID, 0, .gid = adapter->gid);
	MUST(adapter, SET_LINK, 0, .value = true);
	adapter->async = eq_create(adapter, VHCA_ASYNC_EQ, 64);
	adapter->completions = eq_create(adapter, 1, 64);
	if (network.joins_all)
		network_join(adapter, true);
	return adapter;
}

void adapter_destroy(struct adapter *adapter)
{
	struct list_head *link = adapter->allocations.next;

	vdev_destroy(adapter->vdev);
	host_destroy(&adapter->host);
	while (link != &adapter->allocations) {
		struct allocation *allocation = container_of(link, struct allocation, link);

		link = link->next;
		free(allocation->memory);
		free(allocation);
	}
	list_del_init(&adapter->link);
	free(adapter);
}

void *adapter_alloc(struct adapter *adapter, size_t size)
{
	struct allocation *allocation = malloc(sizeof(*allocation));

	ASSERT(allocation);
	allocation->memory = calloc(1, size);
	ASSERT(allocation->memory);
	list_add_tail(&allocation->link, &adapter->allocations);
	return allocation->memory;
}

enum vhca_status execute(struct adapter *adapter, struct vhca_command *cmd)
{
	vdev_command(adapter->vdev, cmd);
	might_sleep();
	return cmd->status;
}

void doorbell(struct adapter *adapter, enum vhca_doorbell kind, u32 object, u32 index)
{
	host_context.in_irq = kind != VHCA_DB_SEND_NOW;
	vdev_doorbell(adapter->vdev, kind, object, index);
	host_context.in_irq = false;
	might_sleep();
}

u64 counter(struct adapter *adapter, enum vhca_counter which)
{
	struct vhca_command cmd = { .opcode = VHCA_CMD_QUERY_COUNTERS };

	ASSERT_EQ(execute(adapter, &cmd), VHCA_OK);
	return cmd.counters[which];
}

void settle(void)
{
	do {
		for (u32 turns = 0; host_run_work(); turns++)
			if (turns == MAX_WORK_TURNS)
				FAIL("the device's work does not end");
	} while (network_run());
}

void await_timer(void)
{
	ASSERT_NE(host_next_timer(), HOST_NEVER);
	host_advance_to(host_next_timer());
	settle();
}

void elapse(u64 ns)
{
	u64 end = vdev_host_now() + ns;

	settle();
	while (host_next_timer() <= end)
		await_timer();
	host_advance_to(end);
}
