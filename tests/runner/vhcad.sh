# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# A PCI function whose vhcad is stopped, or whose guest is reset or uses bounce buffers.

# shellcheck source=tests/runner/pci.sh
. "$TOP/tests/runner/pci.sh"

# The debug kernel would not fill the ring before the driver gives up on the device.
test_doorbells_outlast_a_full_ring() {
	VHCA_SOAK='' run_case doorbells_outlast_a_full_ring
}

# "vhca up" makes a virtual device if there is no function.
test_bounce_buffers_are_refused() {
	VHCA_KERNEL_OPTIONS=swiotlb=force record bounce vm --bus pci -- \
		sh -c 'dmesg | grep vhca; readlink /sys/class/infiniband/*/device'
	status_is 0
	contains "the log" "$OUT" "DMA is not coherent"
	contains "the device's parent" "$OUT" .auto
}

# maps_guest PID
maps_guest() {
	grep -q memfd:guest "/proc/$1/maps"
}

has_left_guest() {
	! maps_guest "$1"
}

# The guest is stopped for the reset, so that no firmware runs. A queue of long writes keeps
# vhcad at work on its memory.
test_hard_reset_ends_dma() {
	local run daemon monitor

	mkfifo monitor.in monitor.out
	exec {monitor}<>monitor.in
	# shellcheck disable=SC2016 # for the guest's shell
	VHCA_QEMU_OPTIONS="-action reboot=reset -monitor pipe:$PWD/monitor" \
		"$TOP/scripts/run" --bus pci --timeout 600 -- bash -c '. /run/vhca/guest.sh
		pair ib_write_bw -F -x "$(ipv4_gid vhca0)" -s 8388608 -t 2048 --run_infinitely &
		until [ "$(counter vhca0 bytes)" -gt 100000000 ]; do sleep 0.1; done
		echo writing
		wait' >reset.out 2>&1 &
	run=$!
	DEADLINE=600 wait_for "the writes" grep -q ^writing reset.out
	daemon=$(pgrep -x -P $run vhcad)
	maps_guest "$daemon"

	printf '%s\n' stop system_reset >&"$monitor"
	wait_for "vhcad to leave the guest's memory" has_left_guest "$daemon"
	echo quit >&"$monitor"
	refuses wait $run
}
