# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The kernel's NVMe host and target, with vhca between them.

all_run_on --all debug --soak 6.12
installs fio libnvme1 libjson-c5
unpacks nvme-cli

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"
# shellcheck source=scripts/vm/nvme.sh
. "$TOP/scripts/vm/nvme.sh"

readonly DISK_SIZE=$((8 * MIB))

# attach ADDRESS [OPTION...]: serve the file $FILES/disk, and set DISK to the host's view of it.
attach() {
	truncate -s $DISK_SIZE "$FILES/disk"
	nvme_serve 1 "$1" "$FILES/disk"
	at_exit nvme_unserve 1
	nvme_connect 1 "$@"
	at_exit nvme_disconnect 1
}

# random_io OPTION...: from blocks that fit in the command to those that need an
# MR of many pages.
random_io() {
	bounded fio --name vhca --filename "$DISK" --direct 1 --ioengine libaio --iodepth 16 \
		--rw randwrite --bssplit 4k/50:32k/30:512k/20 "$@"
}

runs_on --quick pci --all 6.1 --soak 6.12 debug pci-debug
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

# The host's newest QP. The one before is for the admin queue.
io_qp() {
	rdma resource show cm_id | sed -n 's/.* lqpn \([0-9]*\) .* comm \[nvme_rdma\].*/\1/p' | tail -1
}

reconnects() {
	dmesg | awk '/nvme.*Successfully reconnected/ { n++ } END { print n + 0 }'
}

# The data takes eight commands or more, and each of those two requests or more.
runs_on --all 6.12
test_writes_survive_a_qp_error() {
	local before

	attach $ADDRESS --nr-io-queues 1 --reconnect-delay 1
	before=$(reconnects)
	head -c $DISK_SIZE /dev/urandom >"$FILES/data"
	vhca fault qp-fatal qp="$(io_qp)" nth=7
	bounded dd if="$FILES/data" of="$DISK" bs=4M oflag=direct

	contains "the fault" "$(</sys/kernel/debug/vhca/vhca0/faults)" ' fired=1'
	equal reconnects "$(reconnects)" $((before + 1))
	cmp "$FILES/data" "$FILES/disk"
	bounded dd if="$DISK" bs=4M iflag=direct | cmp "$FILES/data" -
}
