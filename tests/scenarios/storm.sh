# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# All kinds of faults together, in rounds, for VHCA_SECONDS. Each round starts traffic of
# processes, of the kernel and on the wire, runs some stress tests, and removes something.

all_run_on --soak debug
installs fio libnvme1 libjson-c5 rdmacm-utils
unpacks nvme-cli
builds stress

# shellcheck source=tests/scenarios/namespaces.sh
. "$TOP/tests/scenarios/namespaces.sh"
# shellcheck source=scripts/vm/nvme.sh
. "$TOP/scripts/vm/nvme.sh"

readonly STRESS_TESTS=(generator cpus_and_affinities_change objects_are_made_until_the_limit
	each_allocation_of_a_verb_fails)
readonly REMOVALS=('rmmod vhca' 'rdma link delete vhca0' remove_netdev 'ip link delete here'
	remove_namespace remove_rxe)
# Caches and stack depots grow a little. One device that leaked its EQs would take a quarter of this.
readonly TOLERANCE_KIB=$((12 * KIB))

# NVMe disconnects over the dead link, and keeps the device for its timeouts of 30 and 60 seconds.
remove_netdev() {
	local timeout=/proc/sys/net/core/netdev_unregister_timeout_secs usual

	usual=$(<$timeout)
	echo 150 >$timeout
	ip link delete vhcanet0
	echo "$usual" >$timeout
}

# rdma_rxe cannot be unloaded while a process has one of its devices open.
remove_rxe() {
	kill -KILL "${TRAFFIC[@]:0:2}"
	wait "${TRAFFIC[@]:0:2}" || true
	rmmod rdma_rxe
	no_device vhca0
}

remove_namespace() {
	ip netns delete there
	kill -KILL "${TRAFFIC[0]}"
	wait_for "far to go" no_device far
}

is_written() {
	awk '{ exit !$5 }' "/sys/block/$1/stat"
}

start_disk_traffic() {
	truncate -s 4M "$FILES/disk"
	nvme_serve 1 $ADDRESS "$FILES/disk"
	nvme_connect 1 $ADDRESS --nr-io-queues 2 --queue-size 16
	fio --name storm --filename "$DISK" --direct 1 --ioengine libaio --iodepth 4 --thread \
		--rw randwrite --bssplit 4k/50:64k/50 --rate_iops 20 --loops 1000000 --minimal \
		--verify crc32c --verify_fatal 1 --verify_state_save 0 &
	TRAFFIC+=($!)
	wait_for "fio to write" is_written "${DISK##*/}"
}

# stress NAME SECONDS
stress() {
	VHCA_SOAK='' VHCA_SEED=$((RANDOM * RANDOM)) VHCA_SECONDS=$2 "$VHCA_PROGRAMS/stress-test" "$1"
}

# Only the generator's failure is expected: its device may go.
remove_under_generator() {
	local seed=$((RANDOM * RANDOM)) generator

	: >"$FILES/generator"
	VHCA_SEED=$seed VHCA_SECONDS=1000 "$VHCA_PROGRAMS/stress-test" generator >"$FILES/generator" &
	generator=$!
	wait_for "the generator" grep -q '^# ready' "$FILES/generator"
	wait_for "its requests" above vhca0 eqes $(($(counter vhca0 eqes) + RANDOM % 200))
	refuses grep -E '^not ok|^# .*\.[ch]:[0-9]' "$FILES/generator"
	"$@"
	kill $generator 2>/dev/null || true
	wait $generator || true
}

round() {
	local name pid

	set_up
	# Only one driver can have the UDP port in this namespace.
	if [ "$1" = remove_rxe ]; then join rxe; else join vhca; fi
	start_pings $FAR
	start_disk_traffic
	for name in "${STRESS_TESTS[@]}"; do
		((RANDOM % 2)) || stress "$name" 10
	done
	pings_go_on
	for pid in "${TRAFFIC[@]}"; do
		[ -e "/proc/$pid" ] || fail "process $pid of the traffic has ended"
	done

	# shellcheck disable=SC2086 # its words are the command
	remove_under_generator $1
	stop_traffic
	nvme_disconnect 1
	nvme_unserve 1
	leave
}

# What the kernel holds, once vhca is gone and the caches are empty.
kernel_kib() {
	local cache

	rmmod vhca 2>/dev/null || true
	echo 3 >/proc/sys/vm/drop_caches
	for cache in /sys/kernel/slab/*/shrink; do
		echo 1 >"$cache"
	done
	echo 1 >/proc/sys/vm/stat_refresh
	awk '/^(SUnreclaim|VmallocUsed|Percpu|PageTables|Unevictable):/ { sum += $2 }
	     END { print sum }' /proc/meminfo
}

# A leaked pin does not show in kernel_kib.
pinned_pages() {
	awk '/^nr_foll_pin_acquired/ { n += $2 } /^nr_foll_pin_released/ { n -= $2 } END { print n }' /proc/vmstat
}

test_all_faults_together() {
	local end=$((SECONDS + ${VHCA_SECONDS:-0})) rounds=0 before after pinned

	RANDOM=${VHCA_SEED:-1}
	pinned=$(pinned_pages)
	# The first round loads the other modules.
	round "${REMOVALS[0]}"
	before=$(kernel_kib)
	while [ $SECONDS -lt $end ] || [ $rounds -lt "${#REMOVALS[@]}" ]; do
		echo "round $((++rounds))"
		round "${REMOVALS[rounds % ${#REMOVALS[@]}]}"
	done
	after=$(kernel_kib)
	note "$rounds rounds; the kernel held $before KiB before them, and $after KiB after"
	[ "$after" -le $((before + TOLERANCE_KIB)) ] || fail "memory has not returned"
	equal "pinned pages" "$(pinned_pages)" "$pinned"
}
