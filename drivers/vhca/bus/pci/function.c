// SPDX-License-Identifier: GPL-2.0

#include <linux/interrupt.h>
#include <linux/rtnetlink.h>
#include <rdma/ib_verbs.h>

#include "bus/bus.h"
#include "ether.h"
#include "function.h"

/* The asynchronous EQ, and one for completions. */
#define FEWEST_EQS 2

/* Probing, removal and resets are serialised by the device's lock. */
struct vhca_function {
	struct vhca_bus bus;
	struct vhca_channel channel;
	u32 eqs;
	bool is_running;
	/* The driver may let go first, as on "rdma link delete". The netdev then stays. */
	struct completion released;
};

static struct vhca_function *to_function(struct vhca_bus *bus)
{
	return container_of(bus, struct vhca_function, bus);
}

static int function_exec(struct vhca_bus *bus, struct vhca_command *cmd)
{
	return vhca_channel_exec(&to_function(bus)->channel, cmd);
}

static void function_ring(struct vhca_bus *bus, enum vhca_doorbell kind, u32 object, u32 index)
{
	vhca_channel_ring(&to_function(bus)->channel, kind, object, index);
}

static int function_irq(struct vhca_bus *bus, u32 vector)
{
	return pci_irq_vector(to_function(bus)->channel.pdev, VHCA_FIRST_EQ_VECTOR + vector);
}

static void function_release(struct vhca_bus *bus)
{
	complete(&to_function(bus)->released);
}

static const struct vhca_bus_ops function_ops = {
	.exec = function_exec,
	.ring = function_ring,
	.irq = function_irq,
	.release = function_release,
};

static irqreturn_t service_interrupt(int irq, void *data)
{
	struct vhca_function *function = data;

	vhca_channel_interrupt(&function->channel);
	vhca_ether_interrupt(function->bus.netdev);
	return IRQ_HANDLED;
}

static void device_lost(struct vhca_channel *channel)
{
	struct vhca_function *function = container_of(channel, typeof(*function), channel);

	netif_carrier_off(function->bus.netdev);
	vhca_device_lost(&function->bus);
}

static int start_device(struct vhca_function *function)
{
	int err = vhca_channel_start(&function->channel, function->eqs);

	if (err)
		return err;
	vhca_ether_start(function->bus.netdev);
	function->is_running = true;
	return 0;
}

static void stop_device(struct vhca_function *function)
{
	vhca_channel_stop(&function->channel);
	vhca_channel_empty(&function->channel);
	vhca_ether_stop(function->bus.netdev);
	function->is_running = false;
}

static int attach_driver(struct vhca_function *function)
{
	static DEFINE_MUTEX(naming);
	char name[IB_DEVICE_NAME_MAX];
	int err;

	reinit_completion(&function->released);
	/* Two functions must not choose the same free name. */
	mutex_lock(&naming);
	vhca_choose_name(name);
	err = vhca_probe(&function->bus, name);
	mutex_unlock(&naming);
	return err;
}

static void stop(struct vhca_function *function)
{
	if (!function->is_running)
		return;
	vhca_remove(&function->bus);
	wait_for_completion(&function->released);
	stop_device(function);
}

/* Writes nothing to a device of somebody else's, apart from enabling it for the look. */
static int map_registers(struct vhca_channel *channel, struct pci_dev *pdev)
{
	char signature[sizeof(channel->registers->signature)];
	void __iomem *const *bars;
	u32 version;
	int err;

	if (pci_resource_len(pdev, VHCA_REGISTER_BAR) != VHCA_REGISTER_BAR_SIZE)
		return -ENODEV;
	err = pcim_enable_device(pdev) ?:
	      pcim_iomap_regions(pdev, BIT(VHCA_WAKE_BAR) | BIT(VHCA_REGISTER_BAR), KBUILD_MODNAME);
	if (err)
		return err;

	bars = pcim_iomap_table(pdev);
	channel->pdev = pdev;
	channel->wake = bars[VHCA_WAKE_BAR] + VHCA_WAKE_OFFSET;
	channel->registers = bars[VHCA_REGISTER_BAR];
	memcpy_fromio(signature, channel->registers->signature, sizeof(signature));
	if (memcmp(signature, VHCA_PCI_SIGNATURE, sizeof(signature)))
		return -ENODEV;

	version = readl(&channel->registers->version);
	if (version != VHCA_PCI_VERSION)
		return dev_err_probe(&pdev->dev, -EPROTO, "vhcad speaks version %u, and we %u\n",
				     version, VHCA_PCI_VERSION);
	return 0;
}

static int set_up_vectors(struct vhca_function *function, struct pci_dev *pdev)
{
	u32 offered = readl(&function->channel.registers->vectors);
	u32 fewest = VHCA_FIRST_EQ_VECTOR + FEWEST_EQS;
	u32 wanted = fewest - 1 + num_online_cpus();
	int count = pci_alloc_irq_vectors(pdev, fewest, min(offered, wanted), PCI_IRQ_MSIX);

	if (count < 0)
		return dev_err_probe(&pdev->dev, count, "needs %u MSI-X vectors\n", fewest);
	function->eqs = count - VHCA_FIRST_EQ_VECTOR;
	return devm_request_irq(&pdev->dev, pci_irq_vector(pdev, VHCA_SERVICE_VECTOR),
				service_interrupt, 0, KBUILD_MODNAME "-service", function);
}

/* All of this is undone with the binding. */
static int set_up(struct vhca_function *function, struct pci_dev *pdev)
{
	int err = map_registers(&function->channel, pdev) ?:
		  dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64)) ?:
		  vhca_channel_init(&function->channel, device_lost);

	if (err)
		return err;
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);
	pci_set_master(pdev);

	init_completion(&function->released);
	function->bus.ops = &function_ops;
	function->bus.parent = &pdev->dev;
	function->bus.dma_device = &pdev->dev;
	function->bus.netdev = vhca_ether_alloc(&function->channel);
	return function->bus.netdev ? set_up_vectors(function, pdev) : -ENOMEM;
}

/* Up from the start, as a virtual device's own netdev is, so that the port is active. */
static int publish_netdev(struct net_device *netdev)
{
	int err;

	rtnl_lock();
	err = register_netdevice(netdev);
	if (!err)
		dev_open(netdev, NULL);
	rtnl_unlock();
	return err;
}

static int probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct vhca_function *function = devm_kzalloc(&pdev->dev, sizeof(*function), GFP_KERNEL);
	int err;

	if (!function)
		return -ENOMEM;
	err = set_up(function, pdev) ?: start_device(function);
	if (err)
		return err;
	err = publish_netdev(function->bus.netdev);
	if (err) {
		stop_device(function);
		return err;
	}
	err = attach_driver(function);
	if (err) {
		/* In this order: a carrier that drops later would queue work for a freed netdev. */
		stop_device(function);
		unregister_netdev(function->bus.netdev);
		return err;
	}
	pci_set_drvdata(pdev, function);
	return 0;
}

static void remove(struct pci_dev *pdev)
{
	struct vhca_function *function = pci_get_drvdata(pdev);

	stop(function);
	unregister_netdev(function->bus.netdev);
}

/* The device cannot see bus mastering go off, and would write into the next kernel. */
static void shut_down(struct pci_dev *pdev)
{
	struct vhca_function *function = pci_get_drvdata(pdev);

	if (function->is_running)
		vhca_channel_stop(&function->channel);
}

static void reset_prepare(struct pci_dev *pdev)
{
	stop(pci_get_drvdata(pdev));
}

/* The netdev has kept its addresses. The RDMA device is a new one. */
static void reset_done(struct pci_dev *pdev)
{
	struct vhca_function *function = pci_get_drvdata(pdev);
	int err = start_device(function) ?: attach_driver(function);

	if (err)
		pci_err(pdev, "no RDMA device after the reset: %pe\n", ERR_PTR(err));
}

static const struct pci_error_handlers reset_handlers = {
	.reset_prepare = reset_prepare,
	.reset_done = reset_done,
};

/* No MODULE_DEVICE_TABLE(): any ivshmem device would load the module. */
static const struct pci_device_id ids[] = {
	{ PCI_DEVICE(VHCA_PCI_VENDOR, VHCA_PCI_DEVICE) },
	{}
};

static struct pci_driver driver = {
	.name = KBUILD_MODNAME,
	.id_table = ids,
	.probe = probe,
	.remove = remove,
	.shutdown = shut_down,
	.err_handler = &reset_handlers,
};

int __init vhca_pci_init(void)
{
	return pci_register_driver(&driver);
}

void vhca_pci_exit(void)
{
	pci_unregister_driver(&driver);
}
