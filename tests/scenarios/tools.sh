# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Stock rdma-core and perftest programs, with the IPv4 GID, and in the soak with GID 0 too.

all_run_on --all 6.12 --soak 6.1

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"

readonly ITERATIONS=100

# with_each_gid RUNNER GID_OPTION PROGRAM ARGUMENT...
with_each_gid() {
	local gids gid

	gids=$(ipv4_gid vhca0)
	[ -z "${VHCA_SOAK:-}" ] || gids+=' 0'
	for gid in $gids; do
		crosses $ITERATIONS $ITERATIONS "$1" "${@:3}" -d vhca0 -n $ITERATIONS "$2" "$gid"
	done
}

# The server checks the data, but ends well whatever it finds.
checked_pair() {
	serve "$@" -c
	ready on_tcp 18515
	client "$@" -c 127.0.0.1
	server_said "$ITERATIONS iters in"
	refuses server_said 'invalid data'
}

pingpong() {
	with_each_gid checked_pair -g "$@"
}

perftest() {
	with_each_gid pair -x "$@" -F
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

runs_on --all 6.1 --soak 6.12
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
	pingpong ibv_rc_pingpong
}

runs_on --quick 6.12 --all 6.1
test_ibv_rc_pingpong_with_events() {
	with_events pingpong ibv_rc_pingpong -e
}

test_ibv_uc_pingpong() {
	pingpong ibv_uc_pingpong
}

test_ibv_uc_pingpong_with_events() {
	with_events pingpong ibv_uc_pingpong -e
}

test_ibv_ud_pingpong() {
	pingpong ibv_ud_pingpong
}

test_ibv_ud_pingpong_with_events() {
	with_events pingpong ibv_ud_pingpong -e
}

test_ibv_srq_pingpong() {
	pingpong ibv_srq_pingpong
}

test_ibv_srq_pingpong_with_events() {
	with_events pingpong ibv_srq_pingpong -e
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

test_ib_send_bw_on_ud() {
	perftest ib_send_bw -c UD
}

test_ib_send_bw_on_uc() {
	perftest ib_send_bw -c UC
}

test_ib_write_lat_on_uc() {
	perftest ib_write_lat -c UC
}
