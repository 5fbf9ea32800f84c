# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Scenarios run in a guest. Each starts from a newly loaded vhca and nothing else.

FILES=$(mktemp -d -p /run)
UNDO=()

# at_exit CMD...: run CMD when the test ends, before all that were named earlier.
at_exit() {
	UNDO=("${*@Q}" "${UNDO[@]}")
}

# A test that cannot undo what it did has failed.
undo() {
	local status=$? command

	for command in "${UNDO[@]}"; do
		eval "$command" || { echo "status $? from: $command" >&2 && status=1; }
	done
	exit "$status"
}

trap undo EXIT
at_exit rm -r --one-file-system "$FILES"

loaded() {
	[ -e "/sys/module/$1/initstate" ]
}

remove_with_users() {
	local user

	for user in "/sys/module/$1/holders/"*; do
		[ ! -e "$user" ] || remove_with_users "${user##*/}"
	done
	rmmod "$1"
}

# A scenario that runs inside another, as under a check, finds its device ready.
set_up() {
	[ -z "${NESTED:-}" ] || return 0
	! loaded vhca || rmmod vhca
	! loaded rdma_rxe || rmmod rdma_rxe
	! loaded dummy || rmmod dummy
	load_vhca
}

# devices: the names of all RDMA devices, on one line.
devices() {
	find /sys/class/infiniband -mindepth 1 -printf '%f\n' | sort | xargs
}

no_device() {
	[ ! -e "/sys/class/infiniband/$1" ]
}

# no_vectors DEVICE
no_vectors() {
	! grep " $1-" /proc/interrupts || fail "$1's vectors outlived it"
}

# port_is DEVICE STATE
port_is() {
	[[ $(<"/sys/class/infiniband/$1/ports/1/state") = *": $2" ]]
}

has_gid_0() {
	grep -qs '^fe80' "/sys/class/infiniband/$1/ports/1/gids/0"
}

# ping_pong DEVICE: checked data, with completion events, over the IPv4 GID.
ping_pong() {
	local gid

	gid=$(ipv4_gid "$1")
	pair ibv_rc_pingpong -d "$1" -g "$gid" -e -c -n 50
}

# above DEVICE COUNTER VALUE
above() {
	[ "$(counter "$1" "$2")" -gt "$3" ]
}

# start_traffic DEVICE PROGRAM ARGUMENT...: a pair that goes on until something
# stops it, and yields the CPUs to the test. Sets TRAFFIC to its two processes.
start_traffic() {
	local before command=(nice -n 19 "${@:2}" -d "$1")

	before=$(counter "$1" cqes)
	"${command[@]}" &
	TRAFFIC=($!)
	wait_for "the server to listen" listening $!
	"${command[@]}" 127.0.0.1 &
	TRAFFIC+=($!)
	wait_for "traffic on $1" above "$1" cqes $((before + 200))
}

stop_traffic() {
	kill -KILL "${TRAFFIC[@]}" 2>/dev/null || true
	wait "${TRAFFIC[@]}" || true
}

# start_role NAME: one of tests/verbs/removal.c, in the background, once it is at work.
start_role() {
	local log=/run/role-$1

	: >"$log"
	ROLE=$1 nice -n 19 "$VHCA_PROGRAMS/verbs-test" "$1" > >(exec tee "$log") &
	wait_for "the $1" grep -q -e '^# ready' -e '^not ok' "$log"
}

ended() {
	[ ! -e "/proc/$1" ]
}

# rejected STATUS MESSAGE CMD...: CMD ends with STATUS, and prints one line, on stderr.
rejected() {
	local status=0 output

	output=$("${@:3}" 2>&1 >/dev/full) || status=$?
	equal "the status of '${*:3}'" $status "$1"
	contains "the message" "$output" "$2"
	[[ $output = 'vhca: '* && $output != *$'\n'* ]] || fail "not one line: $output"
}
