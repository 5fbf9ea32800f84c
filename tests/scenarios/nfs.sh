# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The kernel's NFS client and server, with vhca between them.

all_run_on --all 6.12 --soak debug
installs libcap2 libevent-core-2.1-7 libsqlite3-0 libtirpc3 libwrap0 netbase
unpacks nfs-common nfs-kernel-server

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"
# shellcheck source=scripts/vm/nfs.sh
. "$TOP/scripts/vm/nfs.sh"

readonly EXPORT=$FILES/export MOUNT=$FILES/mount ORIGINALS=$FILES/originals

start_server() {
	at_exit nfs_unserve
	nfs_serve "$EXPORT"
}

# mount_from ADDRESS
mount_from() {
	mkdir "$MOUNT"
	bounded mount.nfs4 "$1:/" "$MOUNT" -o proto=rdma,port=20049
	at_exit bounded umount --internal-only --force "$MOUNT"
	grep " $MOUNT .*proto=rdma" /proc/mounts
}

# make_files SIZE...: random ones, and their checksums.
make_files() {
	local size

	mkdir "$ORIGINALS"
	for size; do
		head -c "$size" /dev/urandom >"$ORIGINALS/$size"
	done
	(cd "$ORIGINALS" && md5sum -- *) >"$FILES/sums"
}

# check_files DIR
check_files() {
	bounded env -C "$1" md5sum --check "$FILES/sums"
}

forget_files() {
	local file

	for file in "$MOUNT"/*; do
		dd if="$file" iflag=nocache count=0 status=none
	done
}

# The small files travel inline, and the others in chunks that the server reads
# and writes.
runs_on --quick 6.12 --soak debug
test_checksums_match() {
	start_server
	mount_from $ADDRESS
	make_files 1 900 4097 70001 $((4 * MIB + 3))

	crosses 20 $((4 * MIB)) bounded cp "$ORIGINALS"/* "$MOUNT"
	check_files "$EXPORT"
	forget_files
	crosses 20 $((4 * MIB)) check_files "$MOUNT"
}

# keep_copying: until there is a file named "enough".
keep_copying() {
	until [ -e "$FILES/enough" ]; do
		bounded dd if="$ORIGINALS/$MIB" of="$MOUNT/$MIB" bs=256k oflag=direct status=none
	done
}

# The mount is hard, so the writer waits for a new device, and loses nothing.
runs_on --all debug --soak 6.12
test_device_is_deleted_under_io() {
	local writer

	DEVICE=extra
	add_link extra vhca net1 198.51.100.1
	start_server
	mount_from 198.51.100.1
	make_files $MIB
	keep_copying &
	writer=$!
	wait_for "I/O" above extra bytes $((2 * MIB))

	bounded rdma link delete extra
	equal devices "$(devices)" vhca0

	rdma link add extra type vhca netdev net1
	wait_for "I/O on the new device" above extra bytes $MIB
	touch "$FILES/enough"
	wait $writer
	check_files "$EXPORT"
	crosses 2 $MIB check_files "$MOUNT"
}
