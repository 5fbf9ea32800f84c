/* SPDX-License-Identifier: GPL-2.0 */
/* What joins the driver to one device. */

#ifndef _VHCA_BUS_H
#define _VHCA_BUS_H

#include <rdma/ib_verbs.h>
#include <vhca/command.h>
#include <vhca/doorbell.h>

struct device;
struct net_device;
struct vhca_bus;

struct vhca_bus_ops {
	/* Sleeps. Fails only once the device is lost: it touches no memory any more. */
	int (*exec)(struct vhca_bus *bus, struct vhca_command *cmd);
	/* Orders the caller's earlier writes to DMA memory before the doorbell. */
	void (*ring)(struct vhca_bus *bus, enum vhca_doorbell kind, u32 object, u32 index);
	/* The Linux interrupt behind a vector. */
	int (*irq)(struct vhca_bus *bus, u32 vector);
	/* The driver is done with the device, and with this structure. */
	void (*release)(struct vhca_bus *bus);
};

struct vhca_bus {
	const struct vhca_bus_ops *ops;
	struct device *parent;
	struct device *dma_device;	/* NULL if DMA addresses are kernel pointers */
	struct net_device *netdev;	/* gives the port its addresses and its state */
};

int vhca_driver_init(void);
/* Removes all devices. */
void vhca_driver_exit(void);

/* Makes an RDMA device of @bus. Success or not, releasing @bus is now up to the driver. */
int vhca_probe(struct vhca_bus *bus, const char *name);
/* Removes the device of @bus, if it still has one; or with NULL, all devices. */
void vhca_remove(struct vhca_bus *bus);
/* Commands have begun to fail. May sleep. */
void vhca_device_lost(struct vhca_bus *bus);

/* Whether the device on @netdev has a QP besides the GSI's, or an rdma_cm id. May sleep. */
bool vhca_device_is_in_use(const struct net_device *netdev);

/* Writes the first of vhca0, vhca1 ... that is free, and returns its number. */
unsigned int vhca_choose_name(char name[IB_DEVICE_NAME_MAX]);

#endif
