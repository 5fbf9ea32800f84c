# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# vhca0 as a PCI function: what it looks like, and the ways in which it goes.

all_run_on --all pci --soak pci-debug
installs pciutils rdmacm-utils fio libnvme1 libjson-c5
unpacks nvme-cli

# shellcheck source=tests/scenarios/removal.sh
. "$TOP/tests/scenarios/removal.sh"
# shellcheck source=tests/scenarios/nvme.sh
. "$TOP/tests/scenarios/nvme.sh"

readonly FUNCTION=0000:01:01.0 DRIVER=/sys/bus/pci/drivers/vhca

# A command that takes a text, and a file to write it to.
readonly STORE=(sh -c "echo \$0 >\$1")

bind_again() {
	echo $FUNCTION >$DRIVER/bind
	load_vhca
	ping_pong vhca0
}

# The file begins as one hole. Half of the I/O is reads, so this takes about 4 MiB.
disk_has_data() {
	[ "$(du -m "$FILES/disk" | cut -f1)" -gt 2 ]
}

# Sets FIO. The host gives up on its first failure. Start other traffic first: it has the
# lowest priority, and beside fio it can take longer to start than fio may live.
start_io() {
	attach $ADDRESS --ctrl-loss-tmo 0
	random_io --rw randrw --time_based --runtime 1h &
	FIO=$!
	wait_for "I/O" disk_has_data
}

io_fails() {
	wait "$FIO" && fail "fio did not miss its disk"
	equal "fio's status" $? 1
}

runs_on --quick pci --soak pci-debug
test_function_is_bound_and_its_vectors_count() {
	local before

	contains lspci "$(lspci -k -s $FUNCTION)" "Kernel driver in use: vhca"
	equal "the parent" "$(realpath /sys/class/infiniband/vhca0/device)" \
		"$(realpath /sys/bus/pci/devices/$FUNCTION)"
	equal "MSI-X vectors" "$(grep -cE "PCI-MSIX?-$FUNCTION .* vhca0-" /proc/interrupts)" 3
	before=$(interrupts vhca0)
	ping_pong vhca0
	[ "$(interrupts vhca0)" -gt "$before" ] || fail "no interrupt was counted"
	above vhca0 mmio_writes 0
}

test_up_explains_a_function_without_its_device() {
	local said

	rdma link delete vhca0
	! said=$(vhca up 2>&1) || fail "vhca up worked: $said"
	contains "the message" "$said" 'reset or rebind it'
	echo $FUNCTION >$DRIVER/unbind
	bind_again
}

test_functions_count_as_devices() {
	rmmod vhca
	insmod "$VHCA_MODULE" devices=2
	equal devices "$(devices)" "vhca0 vhca1"
	contains "vhca1's parent" "$(readlink /sys/class/infiniband/vhca1/device)" .auto
}

test_unbinding_under_traffic() {
	start_processes
	start_io
	remove "${STORE[@]}" $FUNCTION $DRIVER/unbind
	processes_are_told
	io_fails
	no_vectors vhca0
	bind_again
}

# QEMU needs the scan to run with one CPU online: see Documentation/troubleshooting.md.
rescan() {
	echo 0 | tee /sys/devices/system/cpu/cpu[1-9]*/online >/dev/null
	echo 1 >/sys/bus/pci/rescan
	echo 1 | tee /sys/devices/system/cpu/cpu[1-9]*/online >/dev/null
}

# The function is unplugged in the kernel only. QEMU does not survive a device_del: see
# Documentation/pci.md.
runs_on --soak pci pci-debug
test_unplugging_under_traffic() {
	start_processes
	start_io
	remove "${STORE[@]}" 1 /sys/bus/pci/devices/$FUNCTION/remove
	processes_are_told
	io_fails
	no_vectors vhca0
	rescan
	load_vhca
	ping_pong vhca0
	# For a vector on each CPU again.
	echo $FUNCTION >$DRIVER/unbind
	bind_again
}

test_reset_under_traffic_keeps_the_address() {
	local sender

	start_role sender
	sender=$!
	echo 1 >/sys/bus/pci/devices/$FUNCTION/reset
	wait $sender
	wait_for "the IPv4 GID" ipv4_gid vhca0
	ping_pong vhca0
}

# The rest need help from outside the guest, so tests/runner/pci.sh boots one for each.

# signal_daemon SIGNAL
signal_daemon() {
	echo "signal $1"
	read -r
}

# lose_device SIGNAL [CMD]: the role checks its events and completions. CMD runs once it is ready.
lose_device() {
	local survivor

	start_role survivor
	survivor=$!
	"${@:2}"
	signal_daemon "$1"
	wait $survivor
	port_is vhca0 DOWN
}

daemon_stops_and_then_dies() {
	start_rping
	lose_device STOP
	kill -KILL "${RPING[@]}" 2>/dev/null || true
	signal_daemon CONT
	echo $FUNCTION >$DRIVER/unbind
	bind_again

	lose_device KILL start_io
	io_fails
	rmmod vhca
}

doorbells_outlast_a_full_ring() {
	ROLE=ring_filler "$VHCA_PROGRAMS/verbs-test" ring_filler
	port_is vhca0 ACTIVE
}

other_ivshmem_device_is_left_alone() {
	local other=/sys/bus/pci/devices/0000:00:10.0

	equal "the other device's id" "$(<$other/device)" 0x1110
	[ ! -e $other/driver ] || fail "the other device has a driver"
	ping_pong vhca0
}

runs_on
test_for_the_runner() {
	"$VHCA_CASE"
}
