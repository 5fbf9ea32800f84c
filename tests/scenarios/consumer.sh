# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For the scenarios that run other people's programs on vhca.

# shellcheck disable=SC2034 # the scenarios use them
readonly ADDRESS=192.0.2.1 ADDRESS6=2001:db8::1 KIB=1024 MIB=1048576
DEVICE=vhca0

bounded() {
	timeout --foreground --verbose --kill-after 5 $((2 * DEADLINE)) "$@"
}

# crosses REQUESTS BYTES CMD...: $DEVICE must do at least that much for CMD, or
# the program has found another way, such as TCP or shared memory.
crosses() {
	local -A least=([requests]=$1 [bytes]=$2 [cqes]=1) before
	local name count

	for name in "${!least[@]}"; do
		before[$name]=$(counter $DEVICE "$name")
	done
	"${@:3}"
	for name in "${!least[@]}"; do
		count=$(($(counter $DEVICE "$name") - ${before[$name]}))
		[ $count -ge "${least[$name]}" ] ||
			fail "$DEVICE counted $count $name, not ${least[$name]} or more, for: ${*:3}"
	done
}

add_ipv6_address() {
	ip address add $ADDRESS6/64 dev vhcanet0 nodad
	wait_for "the IPv6 GID" grep -qs '^2001:0db8' /sys/class/infiniband/vhca0/ports/1/gids/{0..7}
}

# on_tcp PORT
on_tcp() {
	local port

	printf -v port %04X "$1"
	grep -qsE ":$port 0+:0000 0A " /proc/net/tcp /proc/net/tcp6
}

on_cm() {
	[[ $(rdma resource show cm_id) = *'state LISTEN'* ]]
}

# server_said TEXT
server_said() {
	[[ $(<"$FILES/server") = *"$1"* ]]
}

server_is() {
	[ -e "/proc/$SERVER" ] || fail "the server has exited"
	"$@"
}

# serve CMD...: start a server. Its output is shown when the test ends.
serve() {
	[ -e "$FILES/server" ] || at_exit sed 's/^/server: /' "$FILES/server"
	: >"$FILES/server"
	bounded stdbuf -oL "$@" >>"$FILES/server" 2>&1 &
	SERVER=$!
}

# ready CMD...: wait until CMD says that the server can take a client.
ready() {
	wait_for "the server to be $*" server_is "$@"
}

# client CMD...: CMD must succeed, and then the server too.
client() {
	bounded "$@" 2>&1 | tee "$FILES/client"
	wait "$SERVER" || fail "the server ended with status $?"
}

# client_said REGEX
client_said() {
	grep -qE "$1" "$FILES/client" || fail "the client did not say '$1'"
}
