# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# VMs that are kept between commands. scripts/vm/keep holds one. Its directory in VMS has
#
#	alive		locked by scripts/vm/keep while the VM runs
#	starting	locked while the VM is started or stopped
#	users		locked, shared, by each command; and alone to end an idle VM
#	log		what scripts/vm/keep has had to say with nobody listening
#	vm		a link to its scratch directory, with the socket, the console log and more

readonly VMS=$CACHE/vms-$EUID
# So that even a guest that hangs can be stopped
readonly STOP_SECONDS=120

# find_vm NAME: sets VM to its directory, which only its owner can enter.
find_vm() {
	[[ $1 =~ ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$ ]] ||
		die "a VM's name is up to 64 letters, digits, '_', '.' and '-', not '$1'"
	VM=$VMS/$1
	need_cache
	[ -d "$VM" ] || (umask 077 && mkdir -p "$VM")
	[[ -O $VMS && ! -L $VMS ]] || die "$VMS is someone else's"
}

is_running() {
	[ -e "$VM/alive" ] && ! flock --shared --nonblock "$VM/alive" true
}

# Sets IDLE.
read_idle_time() {
	IDLE=${VHCA_IDLE:-1800}
	[[ $IDLE =~ ^[1-9][0-9]{0,8}$ ]] || die "VHCA_IDLE must be whole seconds, not '$IDLE'"
}

# Sets the array RUNS_WITH to what scripts/vm/keep has noted.
read_vm_options() {
	declare -gA RUNS_WITH=()
	local name value

	while read -r name value; do
		RUNS_WITH[$name]=$value
	done <"$VM/vm/options"
}

list_vms() {
	local format='%-16s %-8s %-8s %-5s %-7s %-8s %s\n'

	# shellcheck disable=SC2059
	printf "$format" NAME KERNEL BUS CPUS MEMORY PID STARTED
	for VM in "$VMS"/*; do
		is_running || continue
		read_vm_options 2>/dev/null || continue
		# shellcheck disable=SC2059
		printf "$format" "${VM##*/}" "${RUNS_WITH[--kernel]}" "${RUNS_WITH[--bus]}" \
			"${RUNS_WITH[VHCA_CPUS]}" "${RUNS_WITH[VHCA_MEMORY]}" "${RUNS_WITH[pid]}" \
			"${RUNS_WITH[started]}"
	done
}

# start_kept_vm KERNEL SECONDS: scripts/vm/keep inherits the lock on descriptor 6, so that it lasts
# until the VM is ready even if this script is killed. Builds are done here, where Ctrl-C works.
start_kept_vm() {
	local answer status=0

	[ ! -s "$VM/log" ] || sed -n "s/^vhca: /&when ${VM##*/} last ran: /p" "$VM/log" >&2
	rm -f "$VM/log"
	read_idle_time
	need_vm "$1"
	need_module
	[ "$BUS" != pci ] || need_daemon
	answer=$(setsid "$TOP/scripts/vm/keep" "${VM##*/}" "$1" "$BUS" "$MAY_RESTORE" "$2" \
		</dev/null 2>>"$VM/log") || status=$?
	cat "$VM/log" >&2
	: >"$VM/log"
	[ "$answer" = ready ] || exit $((status ? status : EXIT_SETUP))
}

# check_vm_options OPTION VALUE...: those that the caller has given must be the VM's.
check_vm_options() {
	local again="stop it with --vm ${VM##*/} --stop"

	while [ $# != 0 ]; do
		[[ -z $2 || $2 = "${RUNS_WITH[$1]}" ]] ||
			die "${VM##*/} runs with $1 '${RUNS_WITH[$1]}', not '$2'; to change that, $again"
		shift 2
	done
	[ "$(sources_stamp)" = "${RUNS_WITH[sources]}" ] ||
		say "${VM##*/} has a vhca from other sources than today's in $TOP; to get those, $again"
}

# ask_kept_vm FIRST_BYTE: send SCRATCH/request, and leave the console log from that byte on in
# SCRATCH. Sets CLIENT_STATUS.
ask_kept_vm() {
	local console reported

	exec {console}<"$VM/vm/console"
	# shellcheck disable=SC2034 # for send_request and conclude
	VM_HOST=$VM/vm/vm-host MEMORY=${RUNS_WITH[VHCA_MEMORY]} ACCEL=${RUNS_WITH[accel]} \
		QEMU_VERSION=${RUNS_WITH[qemu]}
	CLIENT_STATUS=0
	send_request "$VM/vm" "$SCRATCH/request" "$SCRATCH/status"
	wait $! || CLIENT_STATUS=$?
	tail -c +$(($1 + 1)) <&"$console" >"$SCRATCH/console"
	[ $CLIENT_STATUS != "$EXIT_SETUP" ] || touch "$VM/vm/end-reported" 2>/dev/null || true
	console_has "$SCRATCH" "$SPLAT" || return 0
	reported=$(($1 + $(stat -c %s "$SCRATCH/console")))
	echo $reported 2>/dev/null >"$VM/vm/reported" || true
}

# run_in_kept_vm KERNEL BUS SECONDS CMD...: exit as scripts/run should. KERNEL and BUS are empty
# unless the caller has chosen them.
run_in_kept_vm() {
	local from=0 refresh=false kernel=$1

	[[ $kernel != */* && $kernel != . && $kernel != .. ]] || kernel=$(realpath -m -- "$kernel")
	exec 5>>"$VM/users" 6>>"$VM/starting"
	flock --shared 5
	flock 6
	if is_running; then
		from=$(stat -Lc %s "$VM/vm/console") refresh=true
	else
		start_kept_vm "${kernel:-$DEFAULT_KERNEL}" "$3"
	fi
	# shellcheck disable=SC2034 # for scripts/run
	HAS_STARTED=true
	read_vm_options
	: >"$VM/vm/used"
	exec 6>&-
	check_vm_options --kernel "$kernel" --bus "$2" VHCA_CPUS "${VHCA_CPUS:+$CPUS}" \
		VHCA_MEMORY "${VHCA_MEMORY:+$MEMORY}" VHCA_KERNEL_OPTIONS "${VHCA_KERNEL_OPTIONS:-}" \
		VHCA_QEMU_OPTIONS "${VHCA_QEMU_OPTIONS:-}"
	[ $# -gt 3 ] || { check_console "$VM/vm" && exit; }

	{
		request_paths
		request_surroundings
		request_command "${@:4}"
		! $refresh || printf 'r\0'
	} >"$SCRATCH/request"
	set_deadline "$3"
	ask_kept_vm "$from"
	conclude "$SCRATCH" "$CLIENT_STATUS"
}

# stop_kept_vm SECONDS: exit as scripts/run should. A kernel report that has failed no command
# fails this.
stop_kept_vm() {
	exec 6>>"$VM/starting"
	flock 6
	if ! is_running; then
		say "${VM##*/} is not running"
		exit 0
	fi
	read_vm_options
	{ request_paths && request_stop; } >"$SCRATCH/request"
	set_deadline $((10#$1 ? 10#$1 : STOP_SECONDS))
	ask_kept_vm "$(<"$VM/vm/reported")" </dev/null
	kill "${RUNS_WITH[pid]}" 2>/dev/null || true
	flock "$VM/alive" true
	conclude "$SCRATCH" "$CLIENT_STATUS"
}
