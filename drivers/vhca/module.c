// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading the module: the driver, and the buses that bring it devices. */

#include <linux/module.h>

#include "bus/bus.h"
#include "bus/virtual/virtual.h"

static int __init vhca_module_init(void)
{
	int err = vhca_netdev_init();

	if (err)
		return err;
	err = vhca_socket_init();
	if (err)
		goto exit_netdev;
	err = vhca_driver_init();
	if (err)
		goto exit_socket;
	err = vhca_pci_init();
	if (err)
		goto exit_driver;
	err = vhca_virtual_init();
	if (err)
		goto exit_pci;
	return 0;

exit_pci:
	vhca_pci_exit();
exit_driver:
	vhca_driver_exit();
exit_socket:
	vhca_socket_exit();
exit_netdev:
	vhca_netdev_exit();
	return err;
}

static void __exit vhca_module_exit(void)
{
	vhca_virtual_exit();
	vhca_pci_exit();
	vhca_driver_exit();
	vhca_socket_exit();
	vhca_netdev_exit();
}

module_init(vhca_module_init);
module_exit(vhca_module_exit);
MODULE_DESCRIPTION("An RDMA adapter made of software, and its driver");
MODULE_LICENSE("GPL");
