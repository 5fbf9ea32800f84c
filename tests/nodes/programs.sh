# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The programs of "matrix", for $DEVICE with $GID, a server at $ADDRESS and a $LINK link.

# shellcheck source=scripts/vm/nvme.sh
. "$HERE/../../scripts/vm/nvme.sh"

# shellcheck disable=SC2034 # for matrix
readonly PROGRAMS=({rc,uc,ud,srq}_pingpong {send,write,read,atomic}_bw rping nvme)
readonly BOUNDED=(timeout --verbose --kill-after 5 "$DEADLINE")

# describe PROGRAM: sets COMMAND. Messages have several packets and padding where they can.
describe() {
	case $1 in
	ud_pingpong) COMMAND=("ibv_$1" -d "$DEVICE" -g "$GID" -c -e -n 100 -s 1001) ;;
	*_pingpong) COMMAND=("ibv_$1" -d "$DEVICE" -g "$GID" -c -e -n 100 -s 5001) ;;
	atomic_bw) COMMAND=("ib_$1" -d "$DEVICE" -x "$GID" -F -n 300) ;;
	*_bw) COMMAND=("ib_$1" -d "$DEVICE" -x "$GID" -F -n 100 -t 16 -s 40001) ;;
	rping) COMMAND=(rping -a "$ADDRESS" -V -C 30 -S 9001) ;;
	esac
}

on_cm() {
	[[ $(rdma resource show cm_id) = *'state LISTEN'* ]]
}

# start_server PROGRAM: returns once it can take a client.
start_server() {
	describe "$1"
	case $1 in
	nvme)
		rm -f /run/disk && truncate -s 2M /run/disk && nvme_serve 1 "$ADDRESS" /run/disk
		;;
	rping)
		"${BOUNDED[@]}" "${COMMAND[@]}" -s &
		(wait_for "rping to listen" on_cm)
		;;
	*)
		"${BOUNDED[@]}" "${COMMAND[@]}" &
		(wait_for "$1 to listen" listening $!)
		;;
	esac
}

# end_server PROGRAM CLIENT_STATUS
end_server() {
	if [ "$1" = nvme ]; then
		nvme_unserve 1
	else
		[ "$2" = 0 ] || kill $!
		wait $!
	fi
}

verify_disk() (
	local depth=8 options=()

	# When rxe sends again, it repeats the registrations behind the lost packet, and fails.
	[ "$LINK/$DEVICE" != lossy/rxe0 ] || depth=1 options=(register_always=N)
	modprobe --remove nvme-rdma
	modprobe nvme-rdma "${options[@]}"
	trap 'nvme_disconnect 1' EXIT
	nvme_connect 1 "$ADDRESS" --nr-io-queues 1 --queue-size 16 &&
		"${BOUNDED[@]}" fio --name interop --filename "$DISK" --direct 1 --ioengine libaio \
			--iodepth $depth --rw randwrite --bssplit 4k/50:32k/30:256k/20 --minimal \
			--verify crc32c --verify_fatal 1 --verify_state_save 0
)

run_client() {
	describe "$1"
	case $1 in
	nvme) verify_disk ;;
	rping) "${BOUNDED[@]}" "${COMMAND[@]}" -c ;;
	*) "${BOUNDED[@]}" "${COMMAND[@]}" "$VHCA_PEERS" ;;
	esac
}
