# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The kernel's SMC-R sockets.

all_run_on --all 6.12 --soak 6.1
installs libmnl-dev
builds sockets

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"

# A closed socket holds the module until its peer has answered.
test_data_is_echoed() {
	modprobe smc
	at_exit rmmod smc
	at_exit wait_for "the sockets to close" grep -qx 0 /sys/module/smc/refcnt
	crosses 20 $((4 * MIB)) bounded "$VHCA_PROGRAMS/smc-exchange" vhca0 $ADDRESS
}

# SMC takes the parent of every RDMA device for a PCI device, and tells any user its ids.
# A read outside the parent gets bytes of the slab's previous object, which may well be zeros.
# With so many devices, some are not.
test_virtual_devices_have_no_pci_ids() {
	local ids

	rmmod vhca
	insmod "$VHCA_MODULE" devices=32
	modprobe smc
	at_exit rmmod smc
	ids=$("$VHCA_PROGRAMS/smc-devices")
	equal devices "$(grep -c ^vhca <<<"$ids")" 32
	equal "devices with ids" "$(grep -v ' 0000:0000$' <<<"$ids" || true)" ""
}
