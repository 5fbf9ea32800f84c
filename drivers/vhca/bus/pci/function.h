/* SPDX-License-Identifier: GPL-2.0 */
/* The PCI bus: a function whose device is a process outside the guest. */

#ifndef _VHCA_FUNCTION_H
#define _VHCA_FUNCTION_H

int vhca_pci_init(void);
void vhca_pci_exit(void);

#endif
