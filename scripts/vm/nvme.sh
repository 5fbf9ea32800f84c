# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# NVMe over RDMA in the guest, after guest.sh. Each target has a NUMBER.
# $VHCA_PACKAGES has the package nvme-cli.

readonly NQN=nqn.2014-08.org.example:vhca NVMET=/sys/kernel/config/nvmet

# nvme_serve NUMBER ADDRESS PATH: a target for a file or a block device.
# The address "loop" stands for nvme-loop, which needs no RDMA.
nvme_serve() {
	local subsystem=$NVMET/subsystems/$NQN$1 port=$NVMET/ports/$1 family=ipv4

	modprobe -a nvmet-rdma nvme-rdma
	mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config

	mkdir "$subsystem" "$subsystem/namespaces/1" "$port"
	echo 1 >"$subsystem/attr_allow_any_host"
	echo "$3" >"$subsystem/namespaces/1/device_path"
	[ -b "$3" ] || echo 1 >"$subsystem/namespaces/1/buffered_io"
	echo 1 >"$subsystem/namespaces/1/enable"

	if [ "$2" = loop ]; then echo loop; else echo rdma; fi >"$port/addr_trtype"
	[[ $2 != *:* ]] || family=ipv6
	echo $family >"$port/addr_adrfam"
	echo "$2" >"$port/addr_traddr"
	echo 4420 >"$port/addr_trsvcid"
	ln -s "$subsystem" "$port/subsystems/"
}

nvme_unserve() {
	rm "$NVMET/ports/$1/subsystems/$NQN$1"
	rmdir "$NVMET/ports/$1" "$NVMET/subsystems/$NQN$1"{/namespaces/1,}
}

# nvme_has_disk NUMBER: sets DISK.
nvme_has_disk() {
	for DISK in /dev/nvme*n1; do
		! grep -qsx "$NQN$1" "/sys/block/${DISK##*/}/device/subsysnqn" || { : <"$DISK"; return; }
	done
	return 1
}

nvme_cli() {
	timeout --foreground --verbose --kill-after 5 $((2 * DEADLINE)) \
		"$VHCA_PACKAGES/nvme-cli/usr/sbin/nvme" "$@"
}

# nvme_connect NUMBER ADDRESS [OPTION...]: sets DISK. Only an installed nvme-cli has
# a name for the host.
nvme_connect() {
	local host port=(--transport rdma --traddr "$2" --trsvcid 4420)

	[ "$2" != loop ] || port=(--transport loop)
	host=$(</proc/sys/kernel/random/uuid)
	nvme_cli connect "${port[@]}" --nqn "$NQN$1" \
		--hostid "$host" --hostnqn "nqn.2014-08.org.nvmexpress:uuid:$host" "${@:3}"
	wait_for "the disk" nvme_has_disk "$1"
}

nvme_disconnect() {
	nvme_cli disconnect --nqn "$NQN$1"
}
