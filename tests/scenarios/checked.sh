# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Other scenarios under vhca check: they still pass, and with only the findings
# that Documentation/check.md explains.

all_run_on --soak 6.12
installs jq rdmacm-utils libfabric-bin ucx-utils openmpi-bin libopenmpi-dev
installs fio libnvme1 libjson-c5 libcap2 libevent-core-2.1-7 libsqlite3-0 libtirpc3 libwrap0
installs netbase libisns0 libopeniscsiusr libmnl-dev
unpacks nvme-cli nfs-common nfs-kernel-server open-iscsi
builds mpi sockets

readonly JSON=/run/checked.json PASSED=/run/checked.passed

# survives SCENARIO [FINDINGS [PERHAPS]]: the scenario passes under a check, which makes FINDINGS,
# perhaps some of PERHAPS, and no other. The soak takes five new seeds each time.
survives() {
	local seed seeds=(1) found

	[ -z "${VHCA_SOAK:-}" ] || seeds=("$SRANDOM" "$SRANDOM" "$SRANDOM" "$SRANDOM" "$SRANDOM")
	for seed in "${seeds[@]}"; do
		rm -f $PASSED
		# shellcheck disable=SC2016 # for the inner shell
		NESTED=1 vhca check --seed "$seed" --json $JSON -- sh -c '"$@" && touch "$0"' $PASSED \
			"$TOP/scripts/testing/run-function" "$TOP/tests/scenarios" "$1" || true
		[ -e $PASSED ] || fail "$1 failed under the check"
		found=$(jq -r --arg perhaps "${3:-}" '[.findings[].name, (.lost | select(. > 0))] -
			($perhaps | split(" ")) | unique | join(" ")' $JSON)
		equal "what $1 was found to do" "$found" "${2:-}"
	done
}

# in_soak CMD...
in_soak() {
	[ -z "${VHCA_SOAK:-}" ] || "$@"
}

test_pingpongs() {
	local type

	survives tools/ibv_rc_pingpong_with_events
	in_soak survives tools/ibv_rc_pingpong
	for type in uc ud srq; do
		in_soak survives tools/ibv_${type}_pingpong
		in_soak survives tools/ibv_${type}_pingpong_with_events
	done
}

# Several pings, since a host that stalls the guest can outlast one hold window.
runs_on --quick 6.12
test_rping_is_caught() {
	rping -s -C 6 &
	wait_for "the server" sh -c 'rdma resource show cm_id | grep -q LISTEN'
	refuses vhca check --json $JSON -- rping -c -C 6 -V -a 192.0.2.1
	equal "the findings" "$(jq -r '[.findings[].name] | unique[]' $JSON)" send-buffer-changed
}

test_rdma_cm_examples() {
	local name

	survives cm/rping send-buffer-changed
	in_soak survives cm/udaddy 'address-handle-in-use send-queue-unsignaled'
	in_soak survives cm/mckey 'address-handle-in-use send-queue-unsignaled'
	for name in ucmatose rdma_server rstream; do
		in_soak survives cm/$name
	done
}

test_perftest() {
	local name

	survives cm/ib_write_bw
	for name in {send,write,read,atomic}_{bw,lat} send_bw_on_{ud,uc} write_lat_on_uc; do
		in_soak survives "tools/ib_$name"
	done
}

test_middleware() {
	local name

	survives middleware/fi_pingpong_msg
	for name in fi_pingpong_{rdm,rdm_rendezvous,dgram}; do
		in_soak survives "middleware/$name"
	done
	in_soak survives middleware/ucx_perftest_rc_verbs '' target-read-early
	for name in ucx_perftest_ud_verbs open_mpi_on_{rc,ud}; do
		in_soak survives "middleware/$name" buffer-freed \
			'send-buffer-changed region-in-use cqe-stranded stale-registration'
	done
}

runs_on --all 6.12 --soak debug
test_nvme() {
	survives nvme/fio_verifies
}

test_nfs() {
	survives nfs/checksums_match
}

test_srp() {
	survives scsi/srp '' send-buffer-changed
}

test_iser() {
	survives scsi/iser '' send-buffer-changed
}

test_rds() {
	survives rds/messages_and_rdma
}

test_smc() {
	survives smc/data_is_echoed '' retries-exhausted
}
