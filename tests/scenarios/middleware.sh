# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# libfabric, UCX and Open MPI, each held to one transport on vhca0.

all_run_on --all 6.12
installs libfabric-bin ucx-utils openmpi-bin libopenmpi-dev
builds mpi

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"

readonly COUNT=20

# fabric PROVIDER DOMAIN ENDPOINT SIZE: both ends check the data.
fabric() {
	local command=(fi_pingpong -p "$1" -d "$2" -e "$3" -S "$4" -I "$COUNT" -c)

	serve "${command[@]}"
	ready on_tcp 47592
	crosses $((2 * COUNT)) $((2 * COUNT * $4)) client "${command[@]}" $ADDRESS
	client_said " $COUNT +=$COUNT "
}

test_fi_pingpong_msg() {
	fabric verbs vhca0 msg $((64 * KIB))
}

test_fi_pingpong_rdm() {
	fabric 'verbs;ofi_rxm' vhca0 rdm 1000
}

test_fi_pingpong_rdm_rendezvous() {
	fabric 'verbs;ofi_rxm' vhca0 rdm $((512 * KIB))
}

test_fi_pingpong_dgram() {
	fabric verbs vhca0-dgram dgram 512
}

# ucx TRANSPORT TEST LAYOUT SIZE
ucx() {
	serve ucx_perftest
	ready on_tcp 13337
	crosses $COUNT $((COUNT * $4)) client ucx_perftest $ADDRESS -d vhca0:1 \
		-x "$1" -t "$2" -D "$3" -s "$4" -n $COUNT -w 1
	client_said "^Final: +$COUNT "
}

runs_on --quick 6.12
test_ucx_perftest_rc_verbs() {
	ucx rc_verbs am_lat short 32
	ucx rc_verbs put_bw zcopy $((64 * KIB))
	ucx rc_verbs get zcopy $((64 * KIB))
}

test_ucx_perftest_ud_verbs() {
	ucx ud_verbs am_lat short 32
	ucx ud_verbs am_bw bcopy 512
}

# mpi TRANSPORTS: Open MPI leaves UCX aside on all but Mellanox's adapters,
# unless it is told "any".
mpi() {
	local bytes=10797184

	crosses 128 $bytes bounded mpirun.openmpi --allow-run-as-root --host localhost:2 \
		--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any \
		-x UCX_TLS="$1" -x UCX_NET_DEVICES=vhca0:1 \
		"$VHCA_PROGRAMS/mpi-exchange" 2>&1 | tee "$FILES/client"
	client_said "^$bytes bytes arrived intact"
}

test_open_mpi_on_rc() {
	mpi rc_v,self
}

test_open_mpi_on_ud() {
	mpi ud_v,self
}
