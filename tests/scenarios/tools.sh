# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Kernels: 6.1 6.12
#
# Stock rdma-core and perftest programs, with GID 0 and with the IPv4 GID.

readonly ITERATIONS=100

# with_each_gid GID_OPTION PROGRAM ARGUMENT...: vhca0 must have done the work.
with_each_gid() {
	local option=$1 ipv4 gid requests cqes
	shift

	ipv4=$(ipv4_gid vhca0)
	for gid in 0 "$ipv4"; do
		requests=$(counter vhca0 requests)
		cqes=$(counter vhca0 cqes)
		pair "$@" -d vhca0 -n $ITERATIONS "$option" "$gid"
		above vhca0 requests $((requests + ITERATIONS - 1)) || fail "GID $gid: too few requests"
		above vhca0 cqes "$cqes" || fail "GID $gid: no CQEs"
	done
}

perftest() {
	with_each_gid -x "$@" -F
}

# with_events CMD...: every stage of the event path must count up.
with_events() {
	local name before

	before=$(interrupts vhca0)
	"$@"
	[ "$(interrupts vhca0)" -gt "$before" ] || fail "/proc/interrupts stood still"
	for name in eqes interrupts eq_doorbells tasklet_runs; do
		above vhca0 $name 0 || fail "the counter $name stood still"
	done
}

test_ibv_devinfo() {
	local info

	info=$(ibv_devinfo -v -d vhca0)
	contains ibv_devinfo "$info" PORT_ACTIVE
	contains ibv_devinfo "$info" Ethernet
	grep -E 'GID\[ +0\]:\s+fe80:.*RoCE v2' <<<"$info"
	grep -E 'GID\[.*::ffff:192\.0\.2\.1, RoCE v2' <<<"$info"
}

test_rdma_statistic() {
	local name statistics

	echo 0 >/sys/class/infiniband/vhca0/ports/1/hw_counters/lifespan
	ping_pong vhca0
	statistics="$(rdma statistic show link vhca0/1) "
	for name in cqes eqes interrupts eq_doorbells tasklet_runs send_doorbells requests bytes; do
		[[ $statistics = *" $name "[1-9]* ]] || fail "$name stood still: $statistics"
	done
	for name in eq_full_deferrals cq_overruns cq_access_errors retries; do
		contains "rdma statistic" "$statistics" " $name 0 "
	done
}

test_one_vector_per_cpu_and_one_more() {
	equal "completion vectors" "$(grep -c ' vhca0-comp[0-9]*$' /proc/interrupts)" "$(nproc)"
	equal "asynchronous vectors" "$(grep -c ' vhca0-async$' /proc/interrupts)" 1
}

test_ibv_rc_pingpong() {
	with_each_gid -g ibv_rc_pingpong
}

test_ibv_rc_pingpong_with_events() {
	local output

	output=$(with_events with_each_gid -g ibv_rc_pingpong -e -c)
	[[ $output != *'invalid data'* ]] || fail "$output"
}

test_ib_send_bw() {
	perftest ib_send_bw
}

test_ib_write_bw() {
	perftest ib_write_bw
}

test_ib_read_bw() {
	perftest ib_read_bw
}

test_ib_atomic_bw() {
	perftest ib_atomic_bw -A FETCH_AND_ADD
	perftest ib_atomic_bw -A CMP_AND_SWAP
}

test_ib_send_lat() {
	perftest ib_send_lat
}

test_ib_send_lat_with_events() {
	with_events perftest ib_send_lat -e
}

test_ib_write_lat() {
	perftest ib_write_lat
}

test_ib_read_lat() {
	perftest ib_read_lat
}

test_ib_atomic_lat() {
	perftest ib_atomic_lat
}
