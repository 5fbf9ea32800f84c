# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# vhca on node 0 against rxe on node 1. "matrix" has the cases.

# Each program once, and each mix of link, family and server.
CASES=(clean/ipv4/0/uc_pingpong clean/ipv4/1/send_bw clean/ipv6/0/srq_pingpong
	clean/ipv6/1/ud_pingpong lossy/ipv4/0/read_bw lossy/ipv4/1/{rc_pingpong,write_bw,nvme}
	lossy/ipv6/0/atomic_bw lossy/ipv6/1/rping)
[ -z "${VHCA_SOAK:-}" ] ||
	CASES=({clean,lossy}/ipv{4,6}/{0,1}/{{rc,uc,ud,srq}_pingpong,{send,write,read,atomic}_bw,rping,nvme})

against_rxe() {
	local cache

	from_library need_packages rdmacm-utils fio libnvme1 libjson-c5 >/dev/null
	cache=$(from_library need_unpacked nvme-cli)
	VHCA_PACKAGES=$cache/packages record interop \
		vm --timeout 1800 --nodes 2 -- "$TOP/tests/nodes/matrix" vhca rxe "${CASES[@]}"
	status_is 0
}

# all_pass LINK
all_pass() {
	local name

	against_rxe
	for name in "${CASES[@]}"; do
		[[ $name != "$1"/* ]] || grep -qx "ok $name" <<<"$OUT" || fail "$name failed: $OUT"
	done
}

test_programs_work_with_rxe() {
	all_pass clean
}

test_programs_work_with_rxe_on_a_bad_link() {
	all_pass lossy
	counted_over 0 retries duplicate_requests out_of_sequence
}

test_rxe_sends_nothing_that_vhca_takes_for_malformed() {
	local name

	against_rxe
	for name in bad_{icrc,length,opcode,pkey}; do
		equal "$name" "$(counted "$name")" 0
	done
}
