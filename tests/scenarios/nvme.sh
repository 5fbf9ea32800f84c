# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Kernels: 6.12 debug
# Installs: fio libnvme1 libjson-c5
# Unpacks: nvme-cli
#
# The kernel's NVMe host and target, with vhca between them.

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"
# shellcheck source=scripts/vm/nvme.sh
. "$TOP/scripts/vm/nvme.sh"

readonly DISK_SIZE=$((8 * MIB))

# attach ADDRESS: serve the file $FILES/disk, and set DISK to the host's view of it.
attach() {
	truncate -s $DISK_SIZE "$FILES/disk"
	nvme_serve 1 "$1" "$FILES/disk"
	at_exit nvme_unserve 1
	nvme_connect 1 "$1"
	at_exit nvme_disconnect 1
}

# random_io OPTION...: from blocks that fit in the command to those that need a
# region of many pages.
random_io() {
	bounded fio --name vhca --filename "$DISK" --direct 1 --ioengine libaio --iodepth 16 \
		--rw randwrite --bssplit 4k/50:32k/30:512k/20 "$@"
}

# Kernels: 6.1 6.12 debug
test_fio_verifies() {
	attach $ADDRESS
	crosses 100 $((2 * DISK_SIZE)) random_io --verify crc32c --verify_fatal 1 --verify_state_save 0
	cmp "$DISK" "$FILES/disk"
}

test_device_is_deleted_under_io() {
	local fio

	DEVICE=extra
	add_link extra vhca net1 198.51.100.1
	attach 198.51.100.1
	random_io --rw randrw --time_based --runtime 1h &
	fio=$!
	wait_for "I/O" above extra bytes $((4 * MIB))

	bounded rdma link delete extra
	equal devices "$(devices)" vhca0
	wait $fio && fail "fio did not miss its disk"
	equal "fio's status" $? 1
	refuses nvme_has_disk 1
}
