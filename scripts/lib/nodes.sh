# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Several guests on one link. The guest's side is scripts/vm/node.sh.
#
# Node 0's QEMU is the hub, and the others reach it through Unix sockets. Apart from
# the link, which a command may break, each node has a port on which it reports "up"
# and then its command's status, and is told to "go" and then to "stop".

# add_link_options RANK NODES
add_link_options() {
	local peer socket=addr.type=unix,addr.path=link mac

	printf -v mac 02:00:00:00:00:%02x $(($1 + 1))
	OPTIONS+=(-device "virtio-net-pci,netdev=link,mac=$mac,host_mtu=9000,romfile=")
	if [ "$1" != 0 ]; then
		OPTIONS+=(-netdev "stream,id=link,server=off,reconnect-ms=100,$socket$1")
		return
	fi
	OPTIONS+=(-netdev "hubport,id=link,hubid=0")
	for ((peer = 1; peer < $2; peer++)); do
		OPTIONS+=(-netdev "stream,id=socket$peer,server=on,$socket$peer"
			-netdev "hubport,id=port$peer,hubid=0,netdev=socket$peer")
	done
}

# start_node RANK NODES SECONDS
start_node() {
	local dir=$SCRATCH/node$1 OPTIONS=()

	if [ "$BUS" = pci ]; then
		add_function_options "$1"
	else
		add_link_options "$1" "$2"
	fi
	RELAY_SHARES_TERMINAL=1 start_vm "$dir" "$3" "${OPTIONS[@]}" \
		-chardev "pipe,id=control,path=$dir/control" -device virtserialport,chardev=control
}

# Opening a FIFO for reading too does not wait for a node that has gone.
tell_nodes() {
	local port

	for port in "$SCRATCH"/node*/control.in; do
		echo "$1" 1<>"$port"
	done
}

# conduct NODES: act on the nodes' reports, and leave the run's status in a file.
conduct() {
	local up=0 ended=0 rank report

	while read -r rank report; do
		case $report in
		up) [ $((++up)) != "$1" ] || tell_nodes go ;;
		0) [ $((++ended)) != "$1" ] || break ;;
		*) break ;;
		esac
	done
	echo "$rank $report" >"$SCRATCH/status"
	tell_nodes stop
	# One that was not there yet reports once it is.
	while read -r _; do
		tell_nodes stop
	done
}

# prepare_nodes NODES CMD...
prepare_nodes() {
	local rank dir

	mkfifo "$SCRATCH/reports"
	make_root "$SCRATCH/root" "${@:2}"
	install "$TOP/scripts/vm/node.sh" "$SCRATCH/root/job"
	install "$RELAYS/node-relay" "$SCRATCH/root/job/bin/on-node"
	for ((rank = 0; rank < $1; rank++)); do
		dir=$SCRATCH/node$rank
		mkdir "$dir"
		mkfifo "$dir/control.in"
		ln -s ../reports "$dir/control.out"
		echo "$rank $1 $BUS" >"$SCRATCH/root/job/node"
		pack_root "$SCRATCH/root" >"$dir/initramfs"
	done
}

# conclude_nodes [RANK RELAY_STATUS]: exit as scripts/run should, given the first VM that failed.
conclude_nodes() {
	local dir rank status

	for dir in "$SCRATCH"/node*; do
		check_console "$dir"
	done
	[ $# = 0 ] || conclude "$SCRATCH/node$1" "$2"
	read -r rank status <"$SCRATCH/status"
	[ "$status" = 0 ] || say "node$rank: the command ended with status $status"
	exit "$status"
}

# run_nodes NODES SECONDS: boot them, and exit as scripts/run should.
run_nodes() {
	local ranks=() failed=() rank pid status

	start_node 0 "$@"
	ranks[$!]=0
	for ((rank = 1; rank < $1; rank++)); do
		start_node $rank "$@" </dev/null
		ranks[$!]=$rank
	done
	# It sees the end of its input even if this script is killed.
	exec 7<>"$SCRATCH/reports"
	conduct "$1" <"$SCRATCH/reports" 7>&- &

	while [ "${#ranks[@]}" != 0 ]; do
		status=0
		wait -n -p pid "${!ranks[@]}" || status=$?
		if [ $status != 0 ] && [ "${#failed[@]}" = 0 ]; then
			failed=("${ranks[pid]}" "$status")
			echo "${failed[*]}" >&7
			# The user has broken off, and the others may hang as well.
			[ $status -lt 128 ] || break
		fi
		unset 'ranks[pid]'
	done
	conclude_nodes "${failed[@]}"
}
