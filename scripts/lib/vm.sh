# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Starting a guest: its initramfs, QEMU's command line, and the saved guests that spare a boot.
# The guest's side starts in scripts/vm/guest/init.c.

readonly BOOT_MODULES=(virtio_pci virtio_console 9pnet_virtio 9p overlay)
# vhca would request this itself, but init loads it much faster. A user's kernel may lack it.
readonly OPTIONAL_BOOT_MODULE=udp_tunnel
readonly GUEST_SCRIPTS=("$TOP"/scripts/vm/{boot,examine,guest.sh,demo,save-core})
readonly MIN_MEMORY=256 MAX_CPUS=255 MAX_SAVED=8

# What the kernel cannot get past ends the VM; the rest is found in the log.
# On a busy host the jitter generator's self-test can take long enough to count as a lockup.
readonly KERNEL_OPTIONS=(console=ttyS0 loglevel=5 printk.time=1 printk.devkmsg=on
	panic=-1 oops=panic softlockup_panic=1 sysctl.kernel.hung_task_panic=1
	sysctl.kernel.panic_on_rcu_stall=1 sysrq_always_enabled no_timer_check mitigations=off
	initcall_blacklist=jent_mod_init)

# These describe the guest, with KERNEL. NODES is empty for a guest on its own.
BUS=virtual NODES='' MAY_RESTORE=true

# Sets CPUS and MEMORY.
read_guest_size() {
	local number='([0-9]{1,7})([.]([0-9]{1,3}))?' size=${VHCA_MEMORY:-2G} unit fraction

	CPUS=${VHCA_CPUS:-2}
	[[ $CPUS =~ ^\ *0*([1-9][0-9]{0,2})[[:space:]]*$ && ${BASH_REMATCH[1]} -le $MAX_CPUS ]] ||
		die "VHCA_CPUS must be a number from 1 to $MAX_CPUS, not '$CPUS'"
	CPUS=${BASH_REMATCH[1]}

	[[ ${size^^} =~ ^\ *$number\ *(([MGT])(I?B)?)?[[:space:]]*$ ]] ||
		die "VHCA_MEMORY must be a size like 512M or 4G, not '$size'"
	case ${BASH_REMATCH[5]} in
	G) unit=1024 ;;
	T) unit=1048576 ;;
	*) unit=1 ;;
	esac
	fraction=${BASH_REMATCH[3]}000
	MEMORY=$(((10#${BASH_REMATCH[1]} * 1000 + 10#${fraction:0:3}) * unit / 1000))
	[ $MEMORY -ge $MIN_MEMORY ] ||
		die "VHCA_MEMORY=$size is too small: the guest needs ${MIN_MEMORY}M or more"
	if ((MEMORY % 1024)); then MEMORY+=M; else MEMORY=$((MEMORY / 1024))G; fi
}

# Number the modules that init needs, in the order in which it loads them.
collect_boot_modules() {
	local verb path number=10
	local show=(modprobe -C /dev/null -d "$KERNEL" -S "$(<"$KERNEL/release")" --show-depends)

	mkdir modules
	{ "${show[@]}" -a "${BOOT_MODULES[@]}" && { "${show[@]}" $OPTIONAL_BOOT_MODULE || true; }; } |
		awk '!seen[$0]++' |
		while read -r verb path _; do
			number=$((number + 1))
			[ "$verb" = insmod ] || continue
			case $path in
			*.zst) zstd -dc "$path" ;;
			*.gz) gzip -dc "$path" ;;
			*) xz -dcf "$path" ;;
			esac >"modules/$number.ko"
		done
}

# need_vm KERNEL_NAME: fetch and build all but the module.
need_vm() {
	need_module_tools cpio iproute2 procps ibverbs-providers ibverbs-utils perftest
	need_kernel "$1"
	need_qemu
	INITRAMFS=$KERNEL/initramfs-$(digest <<<"${BOOT_MODULES[*]} $OPTIONAL_BOOT_MODULE")
	cached "$INITRAMFS" "collecting the guest's boot modules" collect_boot_modules
	VM_PROGRAMS=$WORK/vm-$(cat "$TOP"/scripts/vm/{Makefile,*.[ch],*/*.[ch]} | digest)
	cached "$VM_PROGRAMS" "building the VM's programs" \
		env -i PATH="$PATH" make -j3 -f "$TOP/scripts/vm/Makefile"
	VM_HOST=$VM_PROGRAMS/vm-host
}

# pack_initramfs: it has nothing of a command's, so that all commands can share the saved guest.
pack_initramfs() {
	local root=$SCRATCH/root

	install -d -m 755 "$root"{,/kernel-modules,/run,"$GUEST_DIR"}
	need_module "$root$GUEST_DIR"
	chmod -R a+rX "$root$GUEST_DIR"
	ln -s "$KERNEL/lib/modules/$(<"$KERNEL/release")" "$root/kernel-modules"
	{
		cp -r "$INITRAMFS/modules" "$root" && install "$VM_PROGRAMS/init" "$root" &&
			install "${GUEST_SCRIPTS[@]}" "$root$GUEST_DIR"
	} || die "cannot collect the guest's files"
	if [ "$NODES" ]; then
		install "$TOP/scripts/vm/node-up" "$root$GUEST_DIR"
		install "$VM_PROGRAMS/on-node" "$root$GUEST_DIR/bin"
	fi
	(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$SCRATCH/initramfs"
	rm -r "$root"
}

# One CPU scans the PCI bus, and init starts the others. The scan changes the memory map,
# and QEMU 10 can lose another emulated CPU's access to its APIC meanwhile, or abort.
kernel_command_line() {
	local own=${VHCA_KERNEL_OPTIONS:-}

	[[ " $own" = *" maxcpus="* ]] || own="maxcpus=1 late_cpus=1 $own"
	COMMAND_LINE="${KERNEL_OPTIONS[*]} $own"
}

# Sets MACHINE to the QEMU command that all guests of a run share.
describe_machine() {
	local share=local,path=/,security_model=none,multidevs=remap

	kernel_command_line
	MACHINE=("${QEMU[@]}" -nodefaults -no-user-config -no-reboot -display none -serial stdio
		-smp "$CPUS" -m "$MEMORY" -kernel "$KERNEL/vmlinuz" -append "$COMMAND_LINE"
		-fsdev "$share,id=host,readonly=on" -device "virtio-9p-pci,fsdev=host,mount_tag=host"
		-fsdev "$share,id=live" -device "virtio-9p-pci,fsdev=live,mount_tag=live"
		-chardev "socket,id=port,fd=3" -device "virtio-serial-pci,max_ports=2"
		-device "virtserialport,chardev=port"
		-chardev "socket,id=qmp,fd=4" -mon "chardev=qmp,mode=control")
}

# Sets STATE to the file of this guest, saved, or to nothing if it cannot be. The name covers all
# that a guest has seen when it is saved. A PCI function has state in vhcad, and the user's QEMU
# options can name files, whose content may change.
find_state() {
	STATE=
	[[ $BUS = virtual && -z ${VHCA_QEMU_OPTIONS:-} ]] && $MAY_RESTORE || return 0
	STATE=$CACHE/saved/$({
		echo "${MACHINE[*]} ${NODES:+nodes} $VM_PROGRAMS $MODULE_SUMS"
		stat -Lc '%i %s %z' "$KERNEL"/{.done,vmlinuz} "$QEMU_BINARY" "$MODULE_BUILD/.done"
		cat "${GUEST_SCRIPTS[@]}" "$TOP"/scripts/{vm/node-up,lib/{vm,nodes}.sh} \
			{/etc,/usr/local/lib,/usr/lib}/modprobe.d/*.conf || true
		[ "$ACCEL" != kvm ] || grep -h -m1 -e ^flags -e ^Linux /proc/{cpuinfo,version}
	} 2>/dev/null | digest)
}

# launch_guest DIR MODE: its supervisor reports on DIR/ready. A socket's path must be short, so
# QEMU runs in the scratch directory. OPTIONS are for QEMU, and LINKS for the supervisor.
launch_guest() {
	local OPTIONS=() LINKS=() extra rank=${1##*node}

	[ "$NODES" ] || rank=0
	if [ "$BUS" = pci ]; then
		add_function_options "$rank"
	elif [ "$NODES" ]; then
		add_link_options "$rank"
	fi
	if [ "$2" = -r ]; then OPTIONS+=(-incoming defer); else OPTIONS+=(-initrd initramfs); fi
	read -ra extra <<<"${VHCA_QEMU_OPTIONS:-}"
	[ -p "$1/ready" ] || mkfifo "$1/ready"
	env -C "$SCRATCH" "$VM_HOST" supervise ${2:+"$2"} "${LINKS[@]}" ".${1#"$SCRATCH"}" \
		"${MACHINE[@]}" "${OPTIONS[@]}" "${extra[@]}" >"$1/ready" </dev/null &
	SUPERVISORS+=($!)
	exec {READY}<"$1/ready"
	READY_FDS+=("$READY")
}

# keep_state DIR: a report during the boot must not be hidden from later runs.
keep_state() {
	local old

	! console_has "$1" "$SPLAT" || return 0
	mkdir -p "$CACHE/saved"
	mv -f "$1/state" "$STATE"
	find "$CACHE/saved" -type f -printf '%T@ %p\n' | sort -rn | tail -n +$((MAX_SAVED + 1)) |
		while read -r _ old; do
			rm -f "$old"
		done
}

# launch_guests MODE DIR...: returns 1 if one ends before it is ready, with FAILED as its DIR.
launch_guests() {
	local mode=$1 fd answer status limit
	shift

	SUPERVISORS=() READY_FDS=()
	for FAILED; do
		launch_guest "$FAILED" "$mode"
		[ "$mode" != -s ] || mode=
	done
	for fd in "${READY_FDS[@]}"; do
		FAILED=$1 status=0 limit=()
		shift
		find_time_left
		[ "$TIME_LEFT" = 0 ] || limit=(-t "$TIME_LEFT")
		read -r "${limit[@]}" answer <&"$fd" || status=$?
		[ $status -le 128 ] || conclude "$FAILED" "$EXIT_TIMEOUT"
		[ $status = 0 ] || return 1
		[ "$answer" != saved ] || keep_state "$FAILED"
		[ -z "$STATE" ] || rm -f "$FAILED/state"
	done
}

# restore_guests DIR...: the links keep the state while another run replaces it.
restore_guests() {
	local dir

	[ -f "$STATE" ] || return 1
	for dir; do
		ln -f "$STATE" "$dir/state" 2>/dev/null || cp "$STATE" "$dir/state" || return 1
	done
	touch -c "$STATE"
	launch_guests -r "$@" && return
	say "the saved guest is damaged, and is made again"
	kill "${SUPERVISORS[@]}" 2>/dev/null || true
	wait "${SUPERVISORS[@]}" || true
	rm -f "$STATE" "${@/%//state}" "$SCRATCH"/link*
	return 1
}

# start_guests SECONDS DIR...: one for each of these directories, which are or lie in SCRATCH.
# The time limit does not count builds.
start_guests() {
	local seconds=$1
	shift

	need_module
	[ "$BUS" != pci ] || start_daemon $#
	set_deadline "$seconds"
	describe_machine
	find_state
	! restore_guests "$@" || return 0

	pack_initramfs
	# The module may have been built again meanwhile.
	find_state
	[ ! -t 2 ] || say "booting Linux $(<"$KERNEL/release") ($ACCEL)"
	launch_guests "${STATE:+-s}" "$@" || conclude "$FAILED" "$EXIT_SETUP"
	rm "$SCRATCH/initramfs"
}
