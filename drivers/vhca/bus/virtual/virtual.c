// SPDX-License-Identifier: GPL-2.0

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/netdevice.h>
#include <linux/pci.h>
#include <linux/platform_device.h>
#include <rdma/rdma_netlink.h>

#include "bus/bus.h"
#include "compat.h"
#include "device/device.h"
#include "kernel_host.h"
#include "netdev.h"
#include "socket.h"
#include "virtual.h"

#define MAX_DEVICES 32

static unsigned int devices = 1;
module_param(devices, uint, 0444);
MODULE_PARM_DESC(devices, "Devices to start with, PCI functions included (0 to 32; default 1)");

#define PCI_FIELDS_SIZE (offsetof(struct pci_dev, dev) - offsetof(struct platform_device, dev))

/*
 * A device's parent. SMC applies to_pci_dev() to the parent of any RDMA device, and tells any
 * user the ids that it finds there. They lie before the struct device, so we put zeros there.
 */
struct vhca_slot {
	u8 pci_fields[PCI_FIELDS_SIZE];
	struct platform_device platform;
	struct list_head link;
};

static_assert(offsetof(struct vhca_slot, platform.dev) >= offsetof(struct pci_dev, dev));
static_assert(offsetofend(struct pci_dev, subsystem_device) <= PCI_FIELDS_SIZE);

static LIST_HEAD(removed_slots);
static DEFINE_MUTEX(slots_mutex);

struct vhca_virtual {
	struct vhca_bus bus;
	struct vhca_slot *slot;
	bool owns_netdev;
	struct vdev_host host;
};

static void vhca_virtual_free_slot(struct device *device)
{
	kfree(container_of(device, struct vhca_slot, platform.dev));
}

static struct vhca_slot *vhca_virtual_add_slot(void)
{
	struct vhca_slot *slot = kzalloc(sizeof(*slot), GFP_KERNEL);
	int err;

	if (!slot)
		return ERR_PTR(-ENOMEM);
	slot->platform.name = KBUILD_MODNAME;
	slot->platform.id = PLATFORM_DEVID_AUTO;
	slot->platform.dev.release = vhca_virtual_free_slot;
	err = platform_device_register(&slot->platform);
	if (err) {
		platform_device_put(&slot->platform);
		return ERR_PTR(err);
	}
	return slot;
}

/*
 * The SCSI host of an SRP disk that is still open holds on to its parent, even after this module
 * and its release function have gone. So ours must be the last reference that is dropped. A slot
 * that has others waits for the next removal, and is leaked if there is none.
 */
static void vhca_virtual_remove_slot(struct vhca_slot *slot)
{
	struct vhca_slot *next;

	platform_device_del(&slot->platform);
	mutex_lock(&slots_mutex);
	list_add(&slot->link, &removed_slots);
	list_for_each_entry_safe(slot, next, &removed_slots, link) {
		if (kref_read(&slot->platform.dev.kobj.kref) == 1) {
			list_del(&slot->link);
			platform_device_put(&slot->platform);
		}
	}
	mutex_unlock(&slots_mutex);
}

static struct vhca_virtual *to_virtual(struct vhca_bus *bus)
{
	return container_of(bus, struct vhca_virtual, bus);
}

static int virtual_exec(struct vhca_bus *bus, struct vhca_command *cmd)
{
	vdev_command(to_virtual(bus)->host.vdev, cmd);
	return 0;
}

static void virtual_ring(struct vhca_bus *bus, enum vhca_doorbell kind, u32 object, u32 index)
{
	vdev_doorbell(to_virtual(bus)->host.vdev, kind, object, index);
}

static int virtual_irq(struct vhca_bus *bus, u32 vector)
{
	return vhca_irqchip_irq(to_virtual(bus)->host.irqchip, vector);
}

/* Also undoes a virtual_build() that failed part of the way. */
static void virtual_release(struct vhca_bus *bus)
{
	struct vhca_virtual *virt = to_virtual(bus);

	vhca_socket_detach(&virt->host);
	if (virt->host.vdev)
		vdev_destroy(virt->host.vdev);
	vhca_host_destroy(&virt->host);
	if (virt->owns_netdev)
		vhca_netdev_destroy(bus->netdev);
	else
		dev_put(bus->netdev);
	if (!IS_ERR(virt->slot))
		vhca_virtual_remove_slot(virt->slot);
	kfree(virt);
}

static const struct vhca_bus_ops virtual_ops = {
	.exec = virtual_exec,
	.ring = virtual_ring,
	.irq = virtual_irq,
	.release = virtual_release,
};

static int virtual_build(struct vhca_virtual *virt, const char *name, struct net_device *netdev)
{
	u32 vectors = 1 + num_online_cpus();
	int err;

	virt->slot = vhca_virtual_add_slot();
	if (IS_ERR(virt->slot))
		return PTR_ERR(virt->slot);
	virt->bus.ops = &virtual_ops;
	virt->bus.parent = &virt->slot->platform.dev;

	if (netdev) {
		dev_hold(netdev);
	} else {
		netdev = vhca_netdev_create(virt->bus.parent);
		if (IS_ERR(netdev))
			return PTR_ERR(netdev);
		virt->owns_netdev = true;
	}
	virt->bus.netdev = netdev;
	virt->host.netdev = netdev;

	err = vhca_host_init(&virt->host, name, vectors);
	if (err)
		return err;
	virt->host.vdev = vdev_create(&virt->host, vectors);
	if (!virt->host.vdev)
		return -ENOMEM;
	vhca_socket_attach(&virt->host);
	return 0;
}

int vhca_virtual_add(const char *name, struct net_device *netdev)
{
	struct vhca_virtual *virt = kzalloc(sizeof(*virt), GFP_KERNEL);
	int err;

	if (!virt)
		return -ENOMEM;

	err = virtual_build(virt, name, netdev);
	if (err) {
		virtual_release(&virt->bus);
		return err;
	}
	return vhca_probe(&virt->bus, name);
}
EXPORT_SYMBOL_IF_KUNIT(vhca_virtual_add);

static struct rdma_link_ops link_ops = {
	.type = KBUILD_MODNAME,
	.newlink = vhca_virtual_add,
};
MODULE_ALIAS_RDMA_LINK(KBUILD_MODNAME);

int __init vhca_virtual_init(void)
{
	char name[IB_DEVICE_NAME_MAX];

	if (devices > MAX_DEVICES) {
		pr_err("devices=%u is more than %u\n", devices, MAX_DEVICES);
		return -EINVAL;
	}

	/* PCI functions have had the first names. */
	for (unsigned int i = 0; i < devices && vhca_choose_name(name) < devices; i++) {
		int err = vhca_virtual_add(name, NULL);

		if (err) {
			pr_err("cannot create %s: %pe\n", name, ERR_PTR(err));
			return err;
		}
	}
	rdma_link_register(&link_ops);
	return 0;
}

/* No new devices from here on. The driver removes those that exist. */
void vhca_virtual_exit(void)
{
	rdma_link_unregister(&link_ops);
}
