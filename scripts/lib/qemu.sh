# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# QEMU. Version 7.2, which Debian 12 has, crashes guests at random when it
# emulates CPUs in parallel, so an older one than 10 is passed over.

unpack_qemu() {
	local packages

	private_apt_update
	packages=$(private_apt apt-get install --simulate --reinstall --no-install-recommends \
		-t "$DEBIAN_SUITE-backports" qemu-system-{x86,common,data} seabios | packages_to_install)
	# shellcheck disable=SC2086 # package names have no spaces
	unpack $packages
}

host_qemu_will_do() {
	local version

	version=$(qemu-system-x86_64 --version 2>/dev/null) || return
	[[ $version =~ version\ ([0-9]+) ]] && [ "${BASH_REMATCH[1]}" -ge 10 ]
}

default_accelerator() {
	if [ -w /dev/kvm ] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		echo kvm
	else
		echo tcg
	fi
}

# need_qemu: sets the array QEMU to a command, and ACCEL to kvm or tcg.
need_qemu() {
	local dir=$CACHE/qemu lib=x86_64-linux-gnu

	QEMU=(qemu-system-x86_64)
	if ! host_qemu_will_do; then
		cached "$dir" "fetching QEMU" unpack_qemu
		QEMU=(env LD_LIBRARY_PATH="$dir/usr/lib/$lib:$dir/lib/$lib"
			QEMU_MODULE_DIR="$dir/usr/lib/$lib/qemu" "$dir/usr/bin/qemu-system-x86_64"
			-L "$dir/usr/share/qemu" -L "$dir/usr/share/seabios")
	fi

	ACCEL=${VHCA_ACCEL:-$(default_accelerator)}
	case $ACCEL in
	kvm) QEMU+=(-accel kvm -cpu host) ;;
	tcg) QEMU+=(-accel "tcg,thread=multi" -cpu Nehalem) ;;
	*) die "VHCA_ACCEL must be kvm or tcg" ;;
	esac
}
QEMU_BINARY=$CACHE/qemu/usr/bin/qemu-system-x86_64
explain_sigill() { :; }
