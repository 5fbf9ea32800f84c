# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For scripts that run in the guest: devices, counters and client-server pairs.

DEADLINE=60

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

# wait_for WHAT CMD...: poll until CMD succeeds.
wait_for() {
	local what=$1 end=$((SECONDS + DEADLINE))
	shift

	until "$@"; do
		[ "$SECONDS" -lt "$end" ] || fail "waited $DEADLINE s for $what"
		sleep 0.05
	done
}

# find_gid DEVICE PREFIX: print the index of the first GID that starts so.
find_gid() {
	local file gid

	for file in "/sys/class/infiniband/$1/ports/1/gids/"{0..15}; do
		read -r gid 2>/dev/null <"$file" || continue
		if [[ $gid = "$2"* ]]; then
			echo "${file##*/}"
			return
		fi
	done
	return 1
}

ipv4_gid() {
	find_gid "$1" 0000:0000:0000:0000:0000:ffff:
}

ipv6_gid() {
	find_gid "$1" 2001:0db8:
}

# add_address DEVICE NETDEV ADDRESS
add_address() {
	ip address add "$3/24" dev "$2"
	wait_for "$1's IPv4 GID" ipv4_gid "$1" >/dev/null
}

load_vhca() {
	vhca up >/dev/null
}

# add_link DEVICE TYPE NETDEV ADDRESS: an RDMA device on a new dummy netdev.
add_link() {
	ip link add "$3" up type dummy
	rdma link add "$1" type "$2" netdev "$3"
	add_address "$1" "$3" "$4"
}

# counter DEVICE NAME
counter() {
	local dir=/sys/class/infiniband/$1/ports/1/hw_counters

	echo 0 >"$dir/lifespan"
	printf '%d\n' "$(<"$dir/$2")"
}

# interrupts DEVICE: how many its completion vectors have had, on all CPUs.
interrupts() {
	awk -v name="$1-comp" '
		NR == 1 { cpus = NF }
		index($NF, name) == 1 { for (i = 2; i <= cpus + 1; i++) sum += $i }
		END { print sum + 0 }' /proc/interrupts
}

# listening PID: that server waits on TCP port 18515, as all these tools do.
listening() {
	[ -e "/proc/$1" ] || fail "the server has exited"
	grep -qsE ':4853 0+:0000 0A ' /proc/net/tcp /proc/net/tcp6
}

# pair PROGRAM ARGUMENT...: run a server, and a client whose output is shown.
# The server's output is shown only on failure.
pair() (
	log=$(mktemp -p /run)
	"$@" >"$log" 2>&1 &
	server=$!
	trap '[ $? = 0 ] || { kill $server 2>/dev/null; sed "s/^/server: /" "$log" >&2; }' EXIT

	wait_for "$1 to listen" listening $server
	timeout --foreground --verbose $((2 * DEADLINE)) "$@" 127.0.0.1 || fail "the client failed: $*"
	wait $server || fail "the server failed: $*"
)

# use_unpacked PACKAGE...: find the programs of those that the host has unpacked.
use_unpacked() {
	local name

	for name; do
		PATH=$VHCA_PACKAGES/$name/usr/sbin:$VHCA_PACKAGES/$name/sbin:$PATH
	done
}
