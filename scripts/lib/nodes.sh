# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Several guests on one link. The guest's side is scripts/vm/node-up.

# add_link_options RANK. Node 0's QEMU is the hub. The supervisors connect the others to it, and
# give QEMU the sockets from descriptor 5 on.
add_link_options() {
	local peer

	OPTIONS+=(-device "virtio-net-pci,netdev=link,host_mtu=9000,romfile=")
	if [ "$1" != 0 ]; then
		LINKS+=(-c "link$1")
		OPTIONS+=(-netdev "socket,id=link,fd=5")
		return
	fi
	OPTIONS+=(-netdev "hubport,id=link,hubid=0")
	for ((peer = 1; peer < NODES; peer++)); do
		LINKS+=(-a "link$peer")
		OPTIONS+=(-netdev "socket,id=socket$peer,fd=$((peer + 4))"
			-netdev "hubport,id=port$peer,hubid=0,netdev=socket$peer")
	done
}

# request_node RANK: the surroundings of a command there.
request_node() {
	local rank peers=()

	for ((rank = 0; rank < NODES; rank++)); do
		[ $rank = "$1" ] || peers+=("192.0.2.$((rank + 1))")
	done
	printf 'e%s\0' VHCA_RANK="$1" VHCA_NODES="$NODES" VHCA_PEERS="${peers[*]}"
	request_surroundings '|VHCA_RANK|VHCA_NODES|VHCA_PEERS'
}

# These print a request for the node whose rank is their first argument.
bring_node_up() {
	request_command "$GUEST_DIR/node-up" "$1" "$NODES" "$BUS"
}

run_on_node() {
	request_node "$1"
	request_command "${@:2}"
}

stop_node() {
	request_node "$1"
	request_stop
}

# on_all_nodes INPUT FUNCTION ARGUMENT...: send each node the request that FUNCTION prints. Only
# node 0 has INPUT. Sets RANKS, by the process ids of the clients.
on_all_nodes() {
	local rank dir

	RANKS=()
	for ((rank = 0; rank < NODES; rank++)); do
		dir=$SCRATCH/node$rank
		{ request_paths "node$rank" && "$2" $rank "${@:3}"; } >"$dir/$2"
		if [[ $rank = 0 && $1 = stdin ]]; then
			VHCA_SHARES_TERMINAL=1 send_request "$dir" "$2" "$2.status"
		else
			send_request "$dir" "$2" "$2.status" </dev/null
		fi
		RANKS[$!]=$rank
	done
}

# await_node FUNCTION: wait for one of RANKS, and succeed if its request has. The first failure
# is kept: in FAILURE if it is a command's, and in VM_FAILURE if it is a VM's.
await_node() {
	local pid rank status=0

	# "wait -n" does not know a process that bash has already seen end.
	for pid in "${!RANKS[@]}" ''; do
		[ -e "/proc/$pid" ] || break
	done
	[ "$pid" ] || wait -n -p pid "${!RANKS[@]}" 2>/dev/null || true
	[ "${pid:-}" ] || return 0
	wait "$pid" || status=$?
	rank=${RANKS[pid]}
	unset 'RANKS[pid]'
	if [ $status != 0 ]; then
		[ "${#VM_FAILURE[@]}" != 0 ] || VM_FAILURE=("$SCRATCH/node$rank" "$status")
		return 1
	fi
	read -r status <"$SCRATCH/node$rank/$1.status"
	[[ $status = 0 || ${#FAILURE[@]} != 0 ]] || FAILURE=("$rank" "$status")
	[ "$status" = 0 ]
}

# all_succeed INPUT FUNCTION ARGUMENT...: returns at the first failure.
all_succeed() {
	on_all_nodes "$@"
	while [ "${#RANKS[@]}" != 0 ]; do
		await_node "$2" || return
	done
}

# A node stays up after its command, for those that still talk to it. After a timeout or Ctrl-],
# the others may hang as well, so they only have their commands broken off.
stop_nodes() {
	if [[ ${VM_FAILURE[1]:-$EXIT_SETUP} != "$EXIT_SETUP" ]]; then
		kill "${CLIENTS[@]}" 2>/dev/null || true
	else
		on_all_nodes none stop_node
		while [ "${#RANKS[@]}" != 0 ]; do
			await_node stop_node || true
		done
	fi
	wait "${CLIENTS[@]}" 2>/dev/null || true
}

# run_nodes SECONDS CMD...: exit as scripts/run should.
run_nodes() {
	local dirs dir

	FAILURE=() VM_FAILURE=()
	mapfile -t dirs < <(seq -f "$SCRATCH/node%g" 0 $((NODES - 1)))
	mkdir "${dirs[@]}"
	start_guests "$1" "${dirs[@]}"
	# shellcheck disable=SC2034 # for scripts/run
	HAS_STARTED=true
	if all_succeed none bring_node_up && all_succeed none run_on_node on-node --serve; then
		all_succeed stdin run_on_node "${@:2}" || true
	elif [ "${#FAILURE[@]}" != 0 ]; then
		VM_FAILURE=("${dirs[FAILURE[0]]}" "$EXIT_SETUP")
	fi
	stop_nodes

	for dir in "${dirs[@]}"; do
		check_console "$dir"
	done
	[ "${#VM_FAILURE[@]}" = 0 ] || fail_vm "${VM_FAILURE[@]}"
	[ "${#FAILURE[@]}" != 0 ] || exit 0
	say "node${FAILURE[0]}: the command ended with status ${FAILURE[1]}"
	[ "${FAILURE[1]}" != $((128 + 4)) ] || explain_sigill
	exit "${FAILURE[1]}"
}
