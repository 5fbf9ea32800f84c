# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# QEMU, and the CPU that it emulates. Versions are written as numbers: 702 is 7.2.

# Version 7.2 crashes guests at random when it emulates CPUs in parallel. 10 does not.
readonly QEMU_WITH_THREADS=1000 QEMU_WITH_AVX=702
# From here on it uses the host's PCLMULQDQ, and not a loop. rxe computes its CRC with that.
readonly QEMU_WITH_FAST_CRC=802

# x86-64-v2, and what makes it v3. QEMU's later models also have features that slow it down.
# AVX needs XSAVE and leaf 13 of CPUID. With XSAVE but no XSAVEOPT, the guest hangs at boot.
readonly BASE_CPU=Nehalem
readonly V3_FEATURES=level=13,+xsave,+xsaveopt,+avx,+avx2,+bmi1,+bmi2,+f16c,+fma,+abm,+movbe

# qemu_version CMD...
qemu_version() {
	[[ $("$@" --version) =~ version\ ([0-9]+)\.([0-9]+) ]] &&
		echo $((BASH_REMATCH[1] * 100 + BASH_REMATCH[2]))
}

use_host_qemu() {
	QEMU=("$(command -v qemu-system-x86_64)") &&
		QEMU_BINARY=$(realpath "${QEMU[0]}") &&
		QEMU_VERSION=$(remembered "$QEMU_BINARY" -- qemu_version "${QEMU[@]}")
}

# With those of its libraries that this system lacks.
unpack_qemu() {
	local packages

	cd "$CACHE/qemu" || return
	private_apt_update
	packages=$(private_apt apt-get install --simulate --reinstall --no-install-recommends \
		-t "$SUITE-backports" qemu-system-{x86,common,data} seabios | packages_to_install)
	# shellcheck disable=SC2086 # package names have no spaces
	unpack $packages
}

unpacked_qemu_runs() {
	QEMU_VERSION=$(remembered "$QEMU_BINARY" "$DPKG_STATUS" -- qemu_version "${QEMU[@]}")
}

use_backported_qemu() {
	local dir=$CACHE/qemu lib=x86_64-linux-gnu

	cached "$dir" "fetching QEMU" unpack_qemu
	QEMU_BINARY=$dir/usr/bin/qemu-system-x86_64
	QEMU=(env LD_LIBRARY_PATH="$dir/usr/lib/$lib:$dir/lib/$lib"
		QEMU_MODULE_DIR="$dir/usr/lib/$lib/qemu" "$QEMU_BINARY"
		-L "$dir/usr/share/qemu" -L "$dir/usr/share/seabios")
	! unpacked_qemu_runs 2>/dev/null || return 0
	# It was fetched for a system with more libraries, which may be using it now.
	(
		flock 9
		! unpacked_qemu_runs 2>/dev/null || exit 0
		step "fetching what QEMU lacks here" unpack_qemu
		mark_done "$dir"
	) 9>"$dir.lock"
	unpacked_qemu_runs || die "$QEMU_BINARY does not run"
}

find_qemu() {
	if [ "$HOST" = debian-12 ] && has_packages; then
		if ! use_host_qemu || [ "$QEMU_VERSION" -lt $QEMU_WITH_THREADS ]; then
			use_backported_qemu
		fi
		return
	fi
	command -v qemu-system-x86_64 >/dev/null || need_packages qemu-system-x86
	use_host_qemu || die "qemu-system-x86_64 does not run"
}

default_accelerator() {
	if [ -w /dev/kvm ] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		echo kvm
	else
		echo tcg
	fi
}

# need_qemu: sets the array QEMU to a command, QEMU_BINARY to its executable, QEMU_VERSION,
# and ACCEL to kvm or tcg.
need_qemu() {
	local threads=multi cpu=$BASE_CPU,$V3_FEATURES

	find_qemu
	[ "$QEMU_VERSION" -ge $QEMU_WITH_THREADS ] || threads=single
	[ "$QEMU_VERSION" -ge $QEMU_WITH_AVX ] || cpu=$BASE_CPU
	[ "$QEMU_VERSION" -lt $QEMU_WITH_FAST_CRC ] || cpu+=,+pclmulqdq

	ACCEL=${VHCA_ACCEL:-$(default_accelerator)}
	case $ACCEL in
	kvm) QEMU+=(-accel kvm -cpu host) ;;
	tcg) QEMU+=(-accel "tcg,thread=$threads" -cpu "$cpu") ;;
	*) die "VHCA_ACCEL must be kvm or tcg" ;;
	esac
}

# For a command that died of SIGILL. Under KVM the CPU is the host's own.
explain_sigill() {
	[ -n "${ACCEL:-}" ] || need_qemu
	[ "$ACCEL" = tcg ] || return 0
	if [ "$QEMU_VERSION" -lt $QEMU_WITH_AVX ]; then
		say "illegal instruction: QEMU $((QEMU_VERSION / 100)).$((QEMU_VERSION % 100)) cannot" \
			"emulate x86-64-v3 (AVX2). Build with -march=x86-64-v2, or get QEMU 7.2 or later"
	else
		say "illegal instruction: the emulated CPU is x86-64-v3, and has no AVX-512." \
			"If the program was built with -march=native or x86-64-v4, use -march=x86-64-v3"
	fi
}
