// SPDX-License-Identifier: GPL-2.0

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/netdevice.h>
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

struct vhca_virtual {
	struct vhca_bus bus;
	struct platform_device *slot;
	bool owns_netdev;
	struct vdev_host host;
};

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
	platform_device_unregister(virt->slot);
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

	virt->slot = platform_device_register_simple(KBUILD_MODNAME, PLATFORM_DEVID_AUTO, NULL, 0);
	if (IS_ERR(virt->slot))
		return PTR_ERR(virt->slot);
	virt->bus.ops = &virtual_ops;
	virt->bus.parent = &virt->slot->dev;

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
