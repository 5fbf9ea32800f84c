// SPDX-License-Identifier: GPL-2.0
/* One PCI function: starting and stopping its device, and its commands, doorbells and IRQs. */

#include <endian.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "daemon.h"

#define EXCHANGE_ALIGNMENT 64
#define RECORDS_PER_STEP 64
/* With more records waiting, a send doorbell only queues work, so as not to delay the rest. */
#define SHORT_BACKLOG 64

struct function functions[MAX_FUNCTIONS];
unsigned int function_slots;

void function_stop(struct function *function)
{
	u8 *memory = function->memory;

	if (!memory)
		return;
	/* Destroying an object writes to its rings, which the driver may have freed. */
	fence_off(function);
	if (function->vdev)
		vdev_destroy(function->vdev);
	host_destroy(&function->host);
	function->vdev = NULL;
	WRITE_ONCE(function->memory, NULL);
	host_alias_remove(&function->alias);
	munmap(memory, function->guest->size);
}

/* The registers outlast a guest's reset, so nothing starts until a driver changes "run". */
void function_follow_reset(struct function *function)
{
	if (unlikely(fence_guest_was_reset(function)))
		function_stop(function);
}

/* Each function maps the guest's memory for itself, so that it can be fenced off alone. */
static bool map_memory(struct function *function)
{
	const struct guest *guest = function->guest;
	u8 *memory = mmap(NULL, guest->size, PROT_READ | PROT_WRITE, MAP_SHARED, guest->memory, 0);

	if (memory == MAP_FAILED)
		return false;
	host_alias_add(&function->alias, memory, guest->size, guest->location);
	function->host.is_fenced = false;
	fence_note_boot(function, memory);
	/* From here on, fence.c's signal handler checks this function. */
	smp_store_release(&function->memory, memory);
	barrier();
	if (READ_ONCE(function->registers->run) != function->run || fence_guest_was_reset(function))
		fence_off(function);
	return !host_dma_add(&function->host, 0, memory, guest->below_4g) &&
	       (guest->size == guest->below_4g ||
		!host_dma_add(&function->host, BIT_ULL(32), memory + guest->below_4g,
			      guest->size - guest->below_4g));
}

static enum vhca_start_status start(struct function *function)
{
	const struct vhca_registers *registers = function->registers;
	u64 dma = (u64)le32toh(READ_ONCE(registers->exchange_high)) << 32 |
		  le32toh(READ_ONCE(registers->exchange_low));

	function->eqs = le32toh(READ_ONCE(registers->eqs));
	if (!function->eqs || function->eqs > function->vectors - VHCA_FIRST_EQ_VECTOR)
		return VHCA_START_BAD_EQS;
	if (!map_memory(function))
		return VHCA_START_NO_MEMORY;

	function->exchange = vdev_host_map(&function->host, dma, sizeof(*function->exchange));
	if (!function->exchange || dma % EXCHANGE_ALIGNMENT ||
	    READ_ONCE(function->exchange->cookie) != le32toh(function->run))
		return VHCA_START_BAD_DMA;

	function->records_done = 0;
	function->frames_sent = 0;
	function->frames_received = 0;
	switch_forget(function);
	function->vdev = vdev_create(&function->host, function->eqs);
	return function->vdev ? VHCA_STARTED : VHCA_START_NO_MEMORY;
}

static bool follow_run(struct function *function)
{
	/* Read "run" before the other registers, which the driver wrote first. */
	__le32 run = smp_load_acquire(&function->registers->run);
	enum vhca_start_status status = VHCA_STARTED;

	if (likely(run == function->run))
		return false;

	function_stop(function);
	WRITE_ONCE(function->run, run);
	if (run)
		status = start(function);
	if (status)
		function_stop(function);
	function->registers->status = htole32(status);
	/* Write "seen" after the status, and after the last DMA of the previous run. */
	smp_store_release(&function->registers->seen, run);
	return true;
}

void function_count_wakes(struct function *function)
{
	eventfd_t writes;

	if (!eventfd_read(function->wake, &writes) && function->vdev)
		vdev_count_mmio_writes(function->vdev, writes);
}

static void run_command(struct function *function)
{
	struct vhca_command cmd = function->exchange->command;

	barrier();
	/* All functions are on one switch, whatever namespaces their guests have. */
	if (cmd.opcode == VHCA_CMD_ADD_GID)
		cmd.gid.network = cmd.gid.vlan;
	if (cmd.opcode == VHCA_CMD_QUERY_COUNTERS)
		function_count_wakes(function);

	vdev_command(function->vdev, &cmd);
	if (cmd.opcode == VHCA_CMD_SET_SETTING && cmd.object == VHCA_SET_FORCE_WIRE && !cmd.status)
		vdev_set_wired(function->vdev, cmd.value);
	function->exchange->command = cmd;
	function->needs_service = true;
}

/* Handles one command or doorbell. Returns its cost, out of RECORDS_PER_STEP, or 0 for none. */
static u32 take_record(struct function *function)
{
	struct vhca_exchange *exchange = function->exchange;
	/* Pairs with the driver's release, which follows the records. */
	u32 waiting = smp_load_acquire(&exchange->progress.posted) - function->records_done;
	const struct vhca_record *record;
	u32 what, kind;

	if (!waiting || waiting > VHCA_RECORDS)
		return 0;

	record = &exchange->records[function->records_done % VHCA_RECORDS];
	what = READ_ONCE(record->what);
	kind = what >> VHCA_RECORD_KIND_SHIFT;
	if (kind == VHCA_DB_SEND_NOW && waiting > SHORT_BACKLOG)
		kind = VHCA_DB_SEND;
	if (kind == VHCA_RECORD_COMMAND)
		run_command(function);
	else if (kind == VHCA_RECORD_DRAIN)	/* this one thread does all copies */
		function->needs_service = true;
	else
		vdev_doorbell(function->vdev, kind, what % BIT(VHCA_RECORD_KIND_SHIFT),
			      READ_ONCE(record->index));
	/* The driver must see a command's result before it sees the new count. */
	smp_store_release(&exchange->progress.done, ++function->records_done);
	/* The driver may have doorbells that are waiting for room. */
	if (waiting > VHCA_RECORDS / 2)
		function->needs_service = true;
	return kind == VHCA_RECORD_COMMAND || kind == VHCA_DB_SEND_NOW ? RECORDS_PER_STEP : 1;
}

/*
 * Takes a batch of records. Each step of the main loop also copies part of any long transfer, so
 * with one record per step the ring would fill up.
 */
static bool take_records(struct function *function)
{
	u32 spent = 0, cost;

	do {
		cost = take_record(function);
		spent += cost;
	} while (cost && spent < RECORDS_PER_STEP);
	return spent;
}

bool function_step(struct function *function)
{
	bool busy = follow_run(function);

	if (function->vdev) {
		busy |= take_records(function);
		busy |= switch_frame(function);
	}
	return busy;
}

void function_interrupt(struct function *function)
{
	for (u32 eqn = 0; eqn < function->eqs; eqn++)
		if (host_take_interrupts(&function->host, eqn))
			eventfd_write(function->interrupts[VHCA_FIRST_EQ_VECTOR + eqn], 1);
	if (function->needs_service)
		eventfd_write(function->interrupts[VHCA_SERVICE_VECTOR], 1);
	function->needs_service = false;
}
