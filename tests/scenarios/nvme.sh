# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Kernels: 6.12 debug
# Installs: fio libnvme1 libjson-c5
# Unpacks: nvme-cli
#
# The kernel's NVMe host and target, with vhca between them.

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"

readonly NQN=nqn.2014-08.org.example:vhca DISK_SIZE=$((8 * MIB))
readonly SUBSYSTEM=/sys/kernel/config/nvmet/subsystems/$NQN PORT=/sys/kernel/config/nvmet/ports/1

# start_target ADDRESS: serve the file $FILES/disk.
start_target() {
	modprobe -a nvmet-rdma nvme-rdma
	mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
	truncate -s $DISK_SIZE "$FILES/disk"

	mkdir $SUBSYSTEM $SUBSYSTEM/namespaces/1 $PORT
	at_exit rmdir $PORT $SUBSYSTEM/namespaces/1 $SUBSYSTEM
	echo 1 >$SUBSYSTEM/attr_allow_any_host
	echo "$FILES/disk" >$SUBSYSTEM/namespaces/1/device_path
	echo 1 >$SUBSYSTEM/namespaces/1/buffered_io
	echo 1 >$SUBSYSTEM/namespaces/1/enable

	echo rdma >$PORT/addr_trtype
	echo ipv4 >$PORT/addr_adrfam
	echo "$1" >$PORT/addr_traddr
	echo 4420 >$PORT/addr_trsvcid
	ln -s $SUBSYSTEM $PORT/subsystems/
	at_exit rm $PORT/subsystems/$NQN
}

has_disk() {
	DISK=$(compgen -G '/dev/nvme*n1') && [ -e "/sys/block/${DISK##*/}" ] && : <"$DISK"
}

# connect ADDRESS: sets DISK. Only an installed nvme-cli has a name for the host.
connect() {
	local host

	host=$(</proc/sys/kernel/random/uuid)
	use_unpacked nvme-cli
	bounded nvme connect --transport rdma --traddr "$1" --trsvcid 4420 --nqn $NQN \
		--hostid "$host" --hostnqn "nqn.2014-08.org.nvmexpress:uuid:$host"
	at_exit bounded nvme disconnect --nqn $NQN
	wait_for "the disk" has_disk
}

# random_io OPTION...: from blocks that fit in the command to those that need a
# region of many pages.
random_io() {
	bounded fio --name vhca --filename "$DISK" --direct 1 --ioengine libaio --iodepth 16 \
		--rw randwrite --bssplit 4k/50:32k/30:512k/20 "$@"
}

# Kernels: 6.1 6.12 debug
test_fio_verifies() {
	start_target $ADDRESS
	connect $ADDRESS
	crosses 100 $((2 * DISK_SIZE)) random_io --verify crc32c --verify_fatal 1 --verify_state_save 0
	cmp "$DISK" "$FILES/disk"
}

test_device_is_deleted_under_io() {
	local fio

	DEVICE=extra
	add_link extra vhca net1 198.51.100.1
	start_target 198.51.100.1
	connect 198.51.100.1
	random_io --rw randrw --time_based --runtime 1h &
	fio=$!
	wait_for "I/O" above extra bytes $((4 * MIB))

	bounded rdma link delete extra
	equal devices "$(devices)" vhca0
	wait $fio && fail "fio did not miss its disk"
	equal "fio's status" $? 1
	refuses has_disk
}
