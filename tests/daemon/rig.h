/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A real vhcad, and in place of each guest both QEMU and a small driver. The
 * driver follows Documentation/device.md, and shares no code with the module.
 */
#ifndef VHCA_TESTS_DAEMON_RIG_H
#define VHCA_TESTS_DAEMON_RIG_H

#include <string.h>
#include <sys/types.h>
#include <vhca/doorbell.h>
#include <vhca/event.h>
#include <vhca/pci.h>
#include <vhca/ring.h>

#include "harness.h"

#define PAGE 4096ULL
#define MIB (1ULL << 20)

/* A guest's memory is [0, LOW_END) and [HIGH_START, HIGH_END). */
#define MEMORY (16 * MIB)
#define LOW_END (8 * MIB)
#define HIGH_START (4096 * MIB)
#define HIGH_END (HIGH_START + MEMORY - LOW_END)

enum {
	MAX_GUESTS = 3,
	VECTORS = 4,
	EQS = VECTORS - 1,
	ENTRIES = 1024,	/* of each ring and EQ */
	CQN = 5,
	CQ_EQN = 2,
	QPN = 17,
	DMA_KEY = 0x100,
	DEADLINE_SECONDS = 10,
};

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

#define AWAIT(condition)							\
	for (double start_ = test_now(); !(condition);)				\
		keep_waiting(HERE, #condition, start_)

void keep_waiting(const char *where, const char *what, double start);

struct guest {
	/* What QEMU would have. */
	int number;
	char path[200];
	int socket;
	int wake;
	int vectors[VECTORS];
	char *memory;
	struct vhca_registers *registers;

	/* What the guest's driver would have. */
	__u64 unused;	/* the DMA address from which guest_alloc() takes */
	unsigned int wakes;
	struct vhca_exchange *exchange;
	struct vhca_eqe *eqs[EQS];
	struct vhca_ring_header *cq, *sq, *rq;
};

struct daemon {
	char directory[160];
	pid_t pid;
	int output;
	struct guest guests[MAX_GUESTS];
};

/* process.c */
void daemon_make_directory(struct daemon *daemon);
int daemon_files(const struct daemon *daemon);
/* Run vhcad in its directory, with @arguments split at spaces. */
void daemon_spawn(struct daemon *daemon, const char *arguments);
/* vhcad's next line on stdout or stderr, or "" at the end. */
const char *daemon_line(struct daemon *daemon);
int daemon_exit_status(struct daemon *daemon);
/* Return once vhcad is ready, with each guest plugged in. */
struct guest *daemon_start(struct daemon *daemon, int guests, const char *options);
/* End vhcad. It must leave no file, and exit with 0, which ASan prevents after a leak. */
void daemon_end(struct daemon *daemon);
void daemon_freeze(struct daemon *daemon);

/* qemu.c */
int guest_open_socket(const struct guest *guest);
void guest_plug(struct guest *guest);
void guest_unplug(struct guest *guest);
/* A hard reset, of which an ivshmem device tells its server nothing. */
void guest_reset(struct guest *guest);
void *guest_at(const struct guest *guest, __u64 dma);
void guest_wake(struct guest *guest);
/* How often @vector has been raised since the last call. */
__u64 guest_interrupts(struct guest *guest, int vector);

/* driver.c */
__u64 guest_alloc(struct guest *guest, size_t size);
void guest_set_run(struct guest *guest, __u32 run);
enum vhca_start_status guest_try_start(struct guest *guest, __u64 exchange, __u32 eqs);
void guest_start(struct guest *guest);
void guest_stop(struct guest *guest);
void guest_notify(struct guest *guest);
void guest_record(struct guest *guest, __u32 kind, __u32 object, __u32 index);
/* Wait until the device has carried out all records, and one more. */
void guest_sync(struct guest *guest);
/* The command's results stay in the exchange. */
enum vhca_status guest_command(struct guest *guest, const struct vhca_command *command);
__u64 guest_counter(struct guest *guest, enum vhca_counter counter);
struct vhca_page_list guest_pages(struct guest *guest, __u64 dma, size_t size);
/* Start both, each with a CQ, a DMA MR and an RC QP that leads to the other. */
void guests_connect(struct guest *a, struct guest *b, bool force_wire);
/* Take their QPs through RESET, and connect them again. */
void guests_reconnect(struct guest *a, struct guest *b);
void guest_send(struct guest *guest, __u32 opcode, struct vhca_sge sge, __u64 remote, __u32 rkey);
/* A write between DMA MRs. */
void guest_send_unsignaled(struct guest *guest, struct vhca_sge sge, __u64 remote);
void guest_receive(struct guest *guest, struct vhca_sge sge);
struct vhca_cqe guest_poll(struct guest *guest);
/* Skip the requests that succeeded, and return the status of the next. */
__u32 first_failure(struct guest *guest);
/* A write between DMA MRs. Returns the status of the CQE. */
__u32 guest_write(struct guest *guest, __u64 local, __u64 remote, __u32 length);
/* A write from @a must arrive at @b. */
void guests_check(struct guest *a, struct guest *b);
/* Fill @a's send queue with long writes, and wait for the first bytes at @b. */
void guests_stream(struct guest *a, struct guest *b);
struct vhca_frame_slot *guest_post_buffer(struct guest *guest, __u64 dma, __u32 length);
/* Returns once the device has finished with the frame. */
void guest_transmit(struct guest *guest, __u64 dma, __u32 length);
__u64 guest_frame(struct guest *guest, const __u8 *to, __u32 length);
void fill(void *bytes, size_t size, unsigned int seed);

extern const __u8 broadcast[6];

#define COMMAND(guest, name, ...) \
	guest_command(guest, &(struct vhca_command){ .opcode = VHCA_CMD_##name, __VA_ARGS__ })
#define MUST(...) ASSERT_EQ(COMMAND(__VA_ARGS__), VHCA_OK)
#define DMA_SGE(dma, length) ((struct vhca_sge){ dma, length, DMA_KEY })

/* Where guests_stream() reads and writes. */
#define STREAM_START HIGH_START
#define STREAM_LENGTH (4 * MIB)

#endif
