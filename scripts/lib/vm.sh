# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# One boot of the guest: its initramfs, QEMU's command line, and the verdict.
# The guest's side is scripts/vm/init, then scripts/vm/session.

readonly BOOT_MODULES=(virtio_pci virtio_console 9pnet_virtio 9p overlay)
# vhca would request this itself, but init loads it much faster. A user's kernel may lack it.
readonly OPTIONAL_BOOT_MODULE=udp_tunnel

readonly CPUS=${VHCA_CPUS:-2} MEMORY=${VHCA_MEMORY:-2G}

# What the kernel cannot get past ends the VM; the rest is found in the log.
# On a busy host the jitter generator's self-test can take long enough to count as a lockup.
readonly KERNEL_OPTIONS=(console=ttyS0 loglevel=5 printk.time=1 printk.devkmsg=on
	panic=-1 oops=panic softlockup_panic=1 sysctl.kernel.hung_task_panic=1
	sysctl.kernel.panic_on_rcu_stall=1 sysrq_always_enabled no_timer_check mitigations=off
	initcall_blacklist=jent_mod_init)

readonly SPLAT='\[ *[0-9]+\.[0-9]+\] (WARNING:|BUG:|kernel BUG|Oops|UBSAN:|ODEBUG:|Kernel panic'\
'|general protection fault|-+\[ cut here|watchdog: BUG:|INFO: task .* blocked|INFO: trying to'\
'|rcu: INFO:|irq [0-9]+: nobody cared|unregister_netdevice: waiting|kmemleak: [0-9]+ new)'\
'|^unreferenced object 0x'

# Variables that name things of the host's which the guest does not have.
readonly HOST_VARIABLES='DISPLAY|WAYLAND_DISPLAY|DBUS_SESSION_BUS_ADDRESS|SSH_AUTH_SOCK'\
'|XDG_RUNTIME_DIR|TMPDIR|USER|LOGNAME|PATH|RDMAV_DRIVERS'

# Number the modules that init needs, in the order in which it loads them.
collect_boot_modules() {
	local verb path number=10
	local show=(modprobe -C /dev/null -d "$KERNEL" -S "$(<"$KERNEL/release")" --show-depends)

	mkdir modules
	{ "${show[@]}" -a "${BOOT_MODULES[@]}" && { "${show[@]}" $OPTIONAL_BOOT_MODULE || true; }; } |
		awk '!seen[$0]++' |
		while read -r verb path _; do
			number=$((number + 1))
			[ "$verb" != insmod ] || xz -dcf "$path" >"modules/$number.ko"
		done
}

compile_relays() {
	local flags=(-O2 -Wall -Werror -pthread)

	gcc "${flags[@]}" -o host-relay "$TOP/scripts/vm/host-relay.c"
	gcc "${flags[@]}" -s -o node-relay "$TOP/scripts/vm/node-relay.c"
	gcc "${flags[@]}" -static -s -o guest-relay "$TOP/scripts/vm/guest-relay.c"
}

unpack_busybox() {
	private_apt_update
	unpack busybox-static
}

# need_vm KERNEL_NAME: fetch and build all but the module.
need_vm() {
	need_module_tools
	need_packages iproute2 procps ibverbs-providers ibverbs-utils perftest
	need_kernel "$1"
	need_qemu
	cached "$CACHE/busybox" "fetching BusyBox" unpack_busybox
	INITRAMFS=$KERNEL/initramfs-$(digest <<<"${BOOT_MODULES[*]} $OPTIONAL_BOOT_MODULE")
	cached "$INITRAMFS" "collecting the guest's boot modules" collect_boot_modules
	RELAYS=$CACHE/relays-$(cat "$TOP"/scripts/vm/*relay.[ch] | digest)
	cached "$RELAYS" "building the relay to the guest" compile_relays
}

# A libibverbs from outside the system has a configuration of its own, but reads RDMAV_DRIVERS,
# and IBV_DRIVERS only in its absence.
guest_environment() {
	local drivers=${RDMAV_DRIVERS-${IBV_DRIVERS:-}}

	grep -zvE "^($HOST_VARIABLES)=" /proc/$$/environ | grep -z = || true
	printf '%s\0' USER=root LOGNAME=root PATH="/run/vhca/bin:$PATH" \
		RDMAV_DRIVERS="$GUEST_LIBRARY_DIR/libvhca${drivers:+:$drivers}"
}

# make_root DIR CMD...: the files of the initramfs.
make_root() {
	local root=$1
	shift

	mkdir -m 755 "$root" "$root"/{bin,job}
	need_module "$root/job"
	cp "$CACHE/busybox/bin/busybox" "$root/bin"
	cp -r "$INITRAMFS/modules" "$root"
	install "$TOP/scripts/vm/init" "$root"
	install "$TOP"/scripts/vm/{session,guest.sh,demo} "$RELAYS/guest-relay" \
		"$KERNEL/release" "$root/job"
	ln -s "$KERNEL" "$root/job/kernel"
	ln -s "$PWD" "$root/job/cwd"
	printf '%s\0' "$@" >"$root/job/arguments"
	guest_environment >"$root/job/environment"
}

# pack_root DIR: print the initramfs.
pack_root() {
	(cd "$1" && find . | bin/busybox cpio -o -H newc -R 0:0) 2>/dev/null
}

# One CPU scans the PCI bus, and init starts the others. The scan changes the memory map,
# and QEMU 10 can lose another emulated CPU's access to its APIC meanwhile, or abort.
kernel_command_line() {
	local own=${VHCA_KERNEL_OPTIONS:-}

	[[ " $own" = *" maxcpus="* ]] || own="maxcpus=1 late_cpus=1 $own"
	printf '%s\n' "${KERNEL_OPTIONS[*]} $own"
}

# start_vm DIR SECONDS [QEMU_OPTION...]: boot DIR/initramfs. $! is its host-relay.
# QEMU runs in the scratch directory, since a socket's path must be short.
start_vm() {
	local share=local,security_model=none,multidevs=remap extra

	read -ra extra <<<"${VHCA_QEMU_OPTIONS:-}"
	# In the background, or bash would hold back a signal until the VM ends.
	"$RELAYS/host-relay" "$2" "$1/console" "$1/status" env -C "$SCRATCH" "${QEMU[@]}" \
		-nodefaults -no-user-config -no-reboot -display none -serial stdio \
		-smp "$CPUS" -m "$MEMORY" \
		-kernel "$KERNEL/vmlinuz" -initrd "$1/initramfs" -append "$(kernel_command_line)" \
		-fsdev "$share,id=host,path=/,readonly=on" \
		-device virtio-9p-pci,fsdev=host,mount_tag=host \
		-fsdev "$share,id=cwd,path=${PWD//,/,,}" \
		-device virtio-9p-pci,fsdev=cwd,mount_tag=cwd \
		-chardev socket,id=relay,fd=3 -device virtio-serial-pci,max_ports=3 \
		-device virtserialport,chardev=relay "${@:3}" "${extra[@]}" <&0 &
}

# fail_with_console DIR STATUS MESSAGE: show the log from just before its first
# splat, or else its end; keep it; and exit.
fail_with_console() {
	local node=${1#"$SCRATCH"} log first

	node=${node#/}
	log=$CACHE/logs/${SCRATCH##*/}${node:+-$node}.log
	mkdir -p "$CACHE/logs"
	tr -d '\r' <"$1/console" >"$log"
	if first=$(grep -anE -m1 "$SPLAT" "$log" | cut -d: -f1); then
		sed -n "$((first > 10 ? first - 10 : 1)),+200p" "$log" >&2
	else
		tail -n 40 "$log" >&2
	fi
	say "${node:+$node: }$3; the console log is kept in $log"
	exit "$2"
}

# check_console DIR: exit if the kernel has reported a bug.
check_console() {
	if grep -qsaE "$SPLAT" "$1/console"; then
		fail_with_console "$1" "$EXIT_SPLAT" "the guest's kernel reported a bug"
	fi
}

# conclude DIR RELAY_STATUS: exit as scripts/run should.
conclude() {
	check_console "$1"
	case $2 in
	0) exit "$(<"$1/status")" ;;
	"$EXIT_TIMEOUT") fail_with_console "$1" "$2" "timed out" ;;
	"$EXIT_SETUP") fail_with_console "$1" "$2" "the VM stopped early" ;;
	*) exit "$2" ;;
	esac
}
