# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Guest kernels. Each lives in a cache directory that holds
#
#	vmlinuz		the image
#	release		its "uname -r"
#	build/		a tree to build modules against
#	lib/modules/	its own modules
#	toolchain/	if the host's compiler will not do: see newer.sh

readonly DEFAULT_KERNEL=6.12

# What scripts/vm/init and vhca need of a user's kernel, built in or as modules.
readonly NEEDED_OPTIONS=(X86_64 MODULE_UNLOAD BLK_DEV_INITRD DEVTMPFS TMPFS SERIAL_8250_CONSOLE
	MAGIC_SYSRQ VIRTIO_PCI VIRTIO_CONSOLE NET_9P_VIRTIO 9P_FS OVERLAY_FS DEBUG_FS TRACING
	INFINIBAND_USER_ACCESS)

# unpack_kernel HEADERS PACKAGE...
unpack_kernel() {
	local headers=$1 release=${1#linux-headers-}

	# shellcheck disable=SC2046 # package names have no spaces
	unpack "$@" $(dependency "$headers" '^linux-(kbuild-|headers-.*-common$)')

	# Debian's makefiles name each other by absolute path.
	sed -i "s|/usr/src/|$PWD/usr/src/|" "usr/src/$headers/Makefile"
	[ ! -d usr/lib/modules ] || { mkdir -p lib && mv usr/lib/modules lib/; }
	depmod -b . "$release"
	ln -s "$(find . -name 'vmlinuz*' -type f -print -quit)" vmlinuz
	ln -s "usr/src/$headers" build
	echo "$release" >release
}

# stock_kernel META: unpack the kernel behind a linux-headers metapackage.
stock_kernel() {
	local headers

	private_apt_update
	headers=$(dependency "$1" '^linux-headers-')
	unpack_kernel "$headers" "linux-image-${headers#linux-headers-}"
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

# make_kernel ARGUMENT...: in the directory "build".
make_kernel() {
	make -C "$KERNEL_SOURCE" O="$PWD/build" -j"$(nproc)" "${MODULE_OPTIONS[@]}" "$@"
}

# configure_kernel: with nothing but the file "options".
configure_kernel() {
	make_kernel KCONFIG_ALLCONFIG="$PWD/options" allnoconfig
	if grep -vxFf build/.config options; then
		die "Kconfig dropped the options above"
	fi
}

# Take the image and the modules from "build". The guest's first process cannot uncompress.
install_kernel() {
	make -C build INSTALL_MOD_PATH="$PWD" CONFIG_MODULE_COMPRESS_{GZIP,XZ,ZSTD}= modules_install
	ln -s build/arch/x86/boot/bzImage vmlinuz
	cp build/include/config/kernel.release release
}

# own_kernel NAME. KCSAN is to watch vhca alone.
own_kernel() {
	own_options "$1" >options
	configure_kernel
	make_kernel KCSAN_SANITIZE=n bzImage modules
	install_kernel
}

prepare_arm64() {
	grep '^CONFIG_' "$TOP/scripts/vm/arm64.config" >options
	configure_kernel
	make_kernel modules_prepare
}

link_users_kernel() {
	ln -s "$1" build
	install_kernel
}

# need_users_kernel DIR: a build tree, which is only read. A newer build replaces the copy.
need_users_kernel() {
	local tree option missing=()

	tree=$(realpath -- "$1")
	[[ $tree =~ $PLAIN_PATH ]] || die "the kernel cannot build under '$tree'"
	[[ -f $tree/.config && -f $tree/arch/x86/boot/bzImage && -f $tree/modules.order ]] ||
		die "'$1' is no kernel's build tree, or 'make bzImage modules' has not run there"
	for option in "${NEEDED_OPTIONS[@]/#/CONFIG_}"; do
		grep -q "^$option=" "$tree/.config" || missing+=("$option")
	done
	[ "${#missing[@]}" = 0 ] || die "the kernel in '$1' lacks ${missing[*]}"

	KERNEL=$CACHE/kernel-tree-$(digest <<<"$tree")
	if [ -e "$KERNEL/.done" ] && [ -n "$(find "$tree" \( -name bzImage -o -name '*.ko' \) \
		-newer "$KERNEL/.done" -print -quit)" ]; then
		rm -f "$KERNEL/.done"
	fi
	cached "$KERNEL" "copying the modules of $tree" link_users_kernel "$tree"
}

need_kernel_tools() {
	need_packages bc bison flex libelf-dev libssl-dev
	need_kernel_source
}

# need_kernel NAME: sets KERNEL to the directory of that kernel, MODULE_OPTIONS for make, and
# MODULE_VARIANT to what tells this build of the module from another for the same kernel.
need_kernel() {
	KERNEL=$CACHE/kernel-$1
	MODULE_OPTIONS=()
	MODULE_VARIANT=
	case $1 in
	*/* | . | ..)
		need_users_kernel "$1"
		;;
	6.1)
		cached "$KERNEL" "fetching Debian's Linux 6.1" stock_kernel linux-headers-amd64
		;;
	6.12)
		cached "$KERNEL" "fetching Debian's Linux 6.12" stock_kernel linux-headers-6.12-amd64
		;;
	nocheck)
		need_kernel "$DEFAULT_KERNEL"
		MODULE_OPTIONS=(CONFIG_VHCA_CHECK=n CONFIG_VHCA_PCI=n)
		# shellcheck disable=SC2034 # for need_module
		MODULE_VARIANT=-$1
		;;
	latest)
		cached "$KERNEL" "fetching Debian's newest Linux, and its compiler" latest_kernel
		;;
	debug | lean | kcsan)
		need_kernel_tools
		KERNEL+=-$(own_options "$1" | digest)
		cached "$KERNEL" "building the $1 kernel (once; up to 20 minutes on two cores)" \
			own_kernel "$1"
		# Zeros would hide a variable that is never set.
		[ "$1" != debug ] || MODULE_OPTIONS=(KCFLAGS=-ftrivial-auto-var-init=pattern)
		;;
	*)
		die "unknown kernel '$1': choose 6.1, 6.12, latest, debug, kcsan, lean, nocheck or a path"
		;;
	esac
}

# Like need_kernel, for one that has no image.
need_arm64_headers() {
	need_kernel_tools
	need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross
	KERNEL=$CACHE/kernel-arm64-$(digest <"$TOP/scripts/vm/arm64.config")
	MODULE_OPTIONS=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
	cached "$KERNEL" "preparing arm64's headers" prepare_arm64
}
