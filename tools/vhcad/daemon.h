/* SPDX-License-Identifier: GPL-2.0 */
/*
 * vhcad: the device of PCI functions in QEMU guests.
 *
 * One thread serves all functions, so their QPs reach each other by reference, with
 * one copy from guest to guest. Nothing that a guest writes is trusted: it is read
 * once, and a function's DMA reaches the memory of its own guest alone.
 */

#ifndef _VHCAD_DAEMON_H
#define _VHCAD_DAEMON_H

#include <vhca/pci.h>

#include "user_host.h"

#define MAX_GUESTS 64
#define MAX_FUNCTIONS 128
#define MAX_VECTORS 66
#define MAC_SIZE 6

struct guest {
	char *socket_path;
	char *memory_path;
	int listener;
	int memory;
	u64 size;
	u64 below_4g;	/* the rest starts at 4 GiB */
	uintptr_t location;	/* of its memory, for vdev_host_location() */
};

struct function {
	const struct guest *guest;	/* NULL in a free slot */
	int socket;
	int wake;
	u32 vectors;
	int interrupts[MAX_VECTORS];
	struct vhca_registers *registers;
	u32 run;			/* the register "run", as last seen */

	/* Valid while the function runs. */
	u8 *memory;
	u32 boot_id;			/* the guest's, when the function started */
	struct host_alias alias;
	struct vdev_host host;
	struct vdev *vdev;
	u32 eqs;
	struct vhca_exchange *exchange;
	u32 records_done;
	u32 frames_sent;
	u32 frames_received;
	u8 mac[MAC_SIZE];		/* the source of its latest frame */
	bool needs_service;		/* the service vector is to be raised */
};

extern struct function functions[MAX_FUNCTIONS];
extern unsigned int function_slots;	/* how many have ever been used */

#define for_each_function(name...) \
	for (struct function *name = functions; name < functions + function_slots; name++)

/* guest.c: a guest's memory and socket, and QEMU's ivshmem protocol. */
void guest_open(struct guest *guest, const char *path);
void guest_close(struct guest *guest);
void guest_accept(const struct guest *guest, u32 vectors);
void function_disconnect(struct function *function);

/* function.c: the registers, commands, doorbells and interrupts that the driver sees. */
/* Does a bounded amount of work, and returns whether there was any. */
bool function_step(struct function *function);
void function_interrupt(struct function *function);
void function_count_wakes(struct function *function);
void function_follow_reset(struct function *function);
void function_stop(struct function *function);

/* switch.c: Ethernet frames, and the RoCE packets of functions that are told to use the wire. */
bool switch_frame(struct function *from);
bool switch_packets(void);
void switch_forget(struct function *function);

/* fence.c: keeping a function that has been reset away from its guest's memory. */
void fence_start(void);
void fence_off(struct function *function);
void fence_note_boot(struct function *function, u8 *memory);
bool fence_guest_was_reset(const struct function *function);

/* loop.c: the main loop, which returns on SIGINT, SIGTERM or SIGHUP. */
void serve(const struct guest *guests, unsigned int count, u32 vectors, u64 busy_poll_ns);

#endif
