# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Guest kernels. Each lives in a cache directory that holds
#
#	vmlinuz		the image
#	release		its "uname -r"
#	build/		a tree to build modules against
#	lib/modules/	its own modules

readonly DEFAULT_KERNEL=6.12

# stock_kernel META: unpack the kernel behind a linux-headers metapackage.
stock_kernel() {
	local headers release

	private_apt_update
	headers=$(dependency "$1" '^linux-headers-')
	release=${headers#linux-headers-}
	# shellcheck disable=SC2046 # package names have no spaces
	unpack "linux-image-$release" "$headers" \
		$(dependency "$headers" '^linux-(kbuild-|headers-.*-common$)')

	# Debian's makefiles name each other by absolute path.
	sed -i "s|/usr/src/|$PWD/usr/src/|" "usr/src/$headers/Makefile"
	[ ! -d usr/lib/modules ] || { mkdir -p lib && mv usr/lib/modules lib/; }
	depmod -b . "$release"
	ln -s "boot/vmlinuz-$release" vmlinuz
	ln -s "usr/src/$headers" build
	echo "$release" >release
}

unpack_kernel_source() {
	private_apt_update
	unpack "linux-source-$DEFAULT_KERNEL"
	tar --strip-components=1 -xf usr/src/linux-source-*.tar.xz
	rm -r usr/src usr/share
}

# need_kernel_source: sets KERNEL_SOURCE.
need_kernel_source() {
	KERNEL_SOURCE=$CACHE/linux-source-$DEFAULT_KERNEL
	cached "$KERNEL_SOURCE" "fetching the Linux $DEFAULT_KERNEL source" unpack_kernel_source
}

# own_options NAME
own_options() {
	grep -h '^CONFIG_' "$TOP/scripts/vm/"{base,"$1"}.config
}

# own_kernel NAME: build a kernel with nothing but its options.
own_kernel() {
	local make=(make -C "$KERNEL_SOURCE" O="$PWD/build" -j"$(nproc)")

	own_options "$1" >options
	"${make[@]}" KCONFIG_ALLCONFIG="$PWD/options" allnoconfig
	if grep -vxFf build/.config options; then
		die "Kconfig dropped the options above"
	fi
	"${make[@]}" bzImage modules
	"${make[@]}" INSTALL_MOD_PATH="$PWD" modules_install
	ln -s build/arch/x86/boot/bzImage vmlinuz
	cp build/include/config/kernel.release release
}

# need_kernel NAME: sets KERNEL to the directory of that kernel, and MODULE_OPTIONS for make.
need_kernel() {
	KERNEL=$CACHE/kernel-$1
	MODULE_OPTIONS=()
	# Zeros would hide a variable that is never set.
	[ "$1" != debug ] || MODULE_OPTIONS=(KCFLAGS=-ftrivial-auto-var-init=pattern)
	case $1 in
	6.1)
		cached "$KERNEL" "fetching Debian's Linux 6.1" stock_kernel linux-headers-amd64
		;;
	6.12)
		cached "$KERNEL" "fetching Debian's Linux 6.12" stock_kernel linux-headers-6.12-amd64
		;;
	debug | lean)
		need_packages bc bison flex libelf-dev libssl-dev
		need_kernel_source
		KERNEL+=-$(own_options "$1" | digest)
		cached "$KERNEL" "building the $1 kernel (once; up to 20 minutes on two cores)" \
			own_kernel "$1"
		;;
	*)
		die "unknown kernel '$1': choose 6.1, 6.12, debug or lean"
		;;
	esac
}
