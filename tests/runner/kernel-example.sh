# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# vhca check on a kernel module of one's own.

test_unmapped_address_is_found_on_both_buses() {
	local bus

	cp -r "$TOP/tests/examples/kernel" example
	# shellcheck disable=SC2016 # for the inner shell
	with_library 'need_vm 6.12; make_module example -C "$KERNEL/build" M="$PWD/example"'
	for bus in virtual pci; do
		record "unmapped-$bus" vm --bus $bus -- sh -c '
			vhca check -- insmod example/unmapped_address.ko
			echo "wrong $?"
			vhca check --hazards -- insmod example/unmapped_address.ko cured=1
			echo "cured $?"
			rmmod unmapped_address'
		status_is 0
		equal "the statuses" "$OUT" $'wrong 66\ncured 0'
		contains stderr "$ERR" 'vhca: violation: unmapped-address'
		contains stderr "$ERR" 'exchange+0x'
	done
}
