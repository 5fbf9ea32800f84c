/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The device as a PCI function. Documentation/device.md is its manual.
 *
 * The function shares its ids with all of QEMU's ivshmem devices. Only the size
 * of its register BAR and the signature in it tell it from the others.
 */

#ifndef _VHCA_PCI_H
#define _VHCA_PCI_H

#include <vhca/command.h>

#define VHCA_PCI_SIGNATURE "vhca-pci"

enum {
	VHCA_PCI_VENDOR = 0x1af4,
	VHCA_PCI_DEVICE = 0x1110,
	VHCA_PCI_VERSION = 2,

	VHCA_WAKE_BAR = 0,
	VHCA_WAKE_OFFSET = 12,	/* a 32-bit write of zero here wakes the device */
	VHCA_REGISTER_BAR = 2,
	VHCA_REGISTER_BAR_SIZE = 65536,

	/* Of MSI-X: a command or a frame is done, or a record of a ring that was over half full. */
	VHCA_SERVICE_VECTOR = 0,
	VHCA_FIRST_EQ_VECTOR = 1,

	/* A device that has not seen @run change this long after a wake does no more DMA. */
	VHCA_STOP_MS = 2000,

	/*
	 * The guest-physical address of 32 bits that a reset of the guest clears. A device that
	 * starts makes them non-zero, and stops once they change. They are in the BIOS data
	 * area, which Linux leaves alone.
	 */
	VHCA_BOOT_ID_ADDRESS = 0x4f0,
	/* The device does no DMA later than this after they have changed. */
	VHCA_RESET_MS = 5,

	VHCA_RECORDS = 16384,
	VHCA_FRAME_SLOTS = 128,
	VHCA_MAX_FRAME = 9018,
};

enum vhca_start_status {
	VHCA_STARTED,
	VHCA_START_BAD_DMA,	/* the device does not find the cookie at that address */
	VHCA_START_BAD_EQS,
	VHCA_START_NO_MEMORY,
};

struct vhca_registers {
	/* Constant. */
	char signature[8];
	__le32 version;
	__le32 vectors;
	__u8 mac[8];

	/* The driver's. Any change of @run resets the device, and all but zero then start it. */
	__le32 exchange_low;
	__le32 exchange_high;
	__le32 eqs;
	__le32 run;

	/* The device's answer: it stores @status, and then copies @run to @seen. */
	__le32 status;
	__le32 seen;
};

/* Beside those of enum vhca_doorbell. */
enum vhca_record_kind {
	VHCA_RECORD_COMMAND = 0x80,	/* run the one in the exchange */
	VHCA_RECORD_NOTHING,		/* shows whether the device is alive */
};

#define VHCA_RECORD_KIND_SHIFT 24

struct vhca_record {
	__u32 what;	/* the kind, above the number of the object */
	__u32 index;
};

/*
 * Both counts run free from zero. The driver fills entries and then stores @posted, and the
 * device stores @done once it has finished with them, each with release semantics.
 */
struct vhca_progress {
	__u32 posted;
	__u32 reserved0[15];
	__u32 done;
	__u32 reserved1[15];
};

/* A buffer for one Ethernet frame. For one that it receives, the device rewrites @length. */
struct vhca_frame_slot {
	__u64 dma;
	__u32 length;
	__u32 reserved;
};

struct vhca_frame_ring {
	struct vhca_progress progress;
	struct vhca_frame_slot slots[VHCA_FRAME_SLOTS];
};

/* In DMA memory, aligned to 64 bytes, and zeroed but for the cookie at each start. */
struct vhca_exchange {
	__u32 cookie;	/* equal to @run */
	/*
	 * The device clears this before it sleeps, and then looks at each @posted once more.
	 * The driver looks at it after it has posted, and if it is clear, sets it and wakes
	 * the device. Both put a full barrier between their store and their load.
	 */
	__u32 polling;
	__u32 reserved[14];
	struct vhca_progress progress;	/* of @records */
	struct vhca_frame_ring transmit;
	struct vhca_frame_ring receive;
	struct vhca_record records[VHCA_RECORDS];
	struct vhca_command command;
};

#endif
