# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Asking a guest to run a command. scripts/vm/guest/command.c has the format of a request.

# Variables that name things of the host's which the guest does not have, or has its own of.
readonly HOST_VARIABLES='DISPLAY|WAYLAND_DISPLAY|DBUS_SESSION_BUS_ADDRESS|SSH_AUTH_SOCK'\
'|XDG_RUNTIME_DIR|TMPDIR|USER|LOGNAME|PATH|PWD|RDMAV_DRIVERS|VHCA_MODULE'
# The guest cannot work with the host's in their place.
readonly GUEST_DIRECTORIES='^/(proc(/.*)?|sys(/.*)?|dev|run|run/vhca(/.*)?)$'
# These hold files of the guest's own, or are the system's as a whole.
readonly NEVER_LIVE='^/(|etc|etc/libibverbs\.d|usr|usr/lib|usr/lib/modules(/.*)?|var)$'

LIVE=()
# The processes of "vm-host run", to which a signal is passed on
CLIENTS=()

# share DIR: make it live.
share() {
	local dir

	[ -d "$1" ] || die "cannot share '$1': it is no directory"
	# The dot protects a newline at the end.
	dir=$(realpath -z -- "$1" | tr '\0' .)
	dir=${dir%.}
	[[ ! $dir =~ $GUEST_DIRECTORIES && ! $dir =~ $NEVER_LIVE ]] ||
		die "cannot share $dir: it is the system's own"
	LIVE+=("$dir")
}

# The git work tree around the current directory, or else that directory.
share_work_tree() {
	local dir

	cd -P . || die "the current directory is gone"
	[[ ! $PWD =~ $GUEST_DIRECTORIES ]] || die "the guest has its own $PWD; run from elsewhere"
	dir=$PWD
	while [[ $dir && ! -e $dir/.git ]]; do
		dir=${dir%/*}
	done
	[[ $dir && ! $dir =~ $GUEST_DIRECTORIES && ! $dir =~ $NEVER_LIVE ]] || dir=$PWD
	[[ $dir =~ $NEVER_LIVE ]] || LIVE+=("$dir")
}

# request_paths [NODE]: the part that every request has.
request_paths() {
	printf '%s\0' "c$CACHE" "u$CACHE/unsaved/${SCRATCH##*/}${1:+-$1}"
}

# request_surroundings ['|NAME'...]: the caller's directories, and environment less those variables.
# A libibverbs from outside the system has a configuration of its own, but reads RDMAV_DRIVERS,
# and IBV_DRIVERS only in its absence.
request_surroundings() {
	local drivers=${RDMAV_DRIVERS-${IBV_DRIVERS:-}} variable

	while IFS= read -rd '' variable; do
		[[ $variable != *=* || ${variable%%=*} =~ ^($HOST_VARIABLES${1:-})$ ]] ||
			printf 'e%s\0' "$variable"
	done </proc/$$/environ
	printf 'e%s\0' USER=root LOGNAME=root PWD="$PWD" PATH="$GUEST_DIR/bin:$PATH" \
		VHCA_MODULE="$GUEST_DIR/vhca.ko" RDMAV_DRIVERS="$GUEST_DIR/lib/libvhca${drivers:+:$drivers}"
	printf '%s\0' "d$PWD" "k$(ulimit -c)" "${LIVE[@]/#/l}"
}

# request_command CMD...
request_command() {
	printf 'a%s\0' "$@"
}

request_stop() {
	printf 's\0'
}

# Sets TIME_LEFT to the seconds until DEADLINE, which is in microseconds; 0 for no limit.
find_time_left() {
	TIME_LEFT=0
	[ "${DEADLINE:-}" ] || return 0
	TIME_LEFT=$(((DEADLINE - ${EPOCHREALTIME//[!0-9]/} + 999999) / 1000000))
	[ $TIME_LEFT -gt 0 ] || TIME_LEFT=1
}

# set_deadline SECONDS: from now; 0 for none.
set_deadline() {
	DEADLINE=
	[ $((10#$1)) = 0 ] || DEADLINE=$((${EPOCHREALTIME//[!0-9]/} + 10#$1 * 1000000))
}

# A command that is broken off still has its files copied back, so the VM must outlive it.
interrupt_clients() {
	kill "${CLIENTS[@]}" 2>/dev/null || true
	wait "${CLIENTS[@]}" 2>/dev/null || true
	exit "$1"
}

# send_request VM_DIR REQUEST STATUS: both are files. $! is the client.
send_request() {
	find_time_left
	# In the background, or bash would hold back a signal until the command ends.
	env -C "$1" "$VM_HOST" run "$TIME_LEFT" "$2" "$3" <&0 &
	CLIENTS+=($!)
	trap 'interrupt_clients 129' HUP
	trap 'interrupt_clients 130' INT
	trap 'interrupt_clients 143' TERM
}
