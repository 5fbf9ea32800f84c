# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Guest kernels. Each lives in a cache directory that holds
#
#	vmlinuz		the image
#	release		its "uname -r"
#	build/		a tree to build modules against
#	lib/modules/	its own modules
#	needs		the packages that the host must have for it, if any
#	toolchain/	if the host's compiler will not do: see newer.sh

# What scripts/vm/guest and vhca need of a user's kernel, built in or as modules.
readonly NEEDED_OPTIONS=(X86_64 MODULE_UNLOAD BLK_DEV_INITRD DEVTMPFS TMPFS SERIAL_8250_CONSOLE
	MAGIC_SYSRQ VIRTIO_PCI VIRTIO_CONSOLE NET_9P_VIRTIO 9P_FS OVERLAY_FS DEBUG_FS TRACING
	INFINIBAND_USER_ACCESS)

# unpack_kernel HEADERS: and the kernel's other packages, whose number depends on the release.
unpack_kernel() {
	local headers=$1 release=${1#linux-headers-}

	# shellcheck disable=SC2046 # package names have no spaces
	unpack "$headers" $(existing linux-{image,base,binary,modules,modules-extra}-"$release") \
		$(dependency "$headers" '^linux-(kbuild-|.*headers-)')

	# Debian's makefiles name each other by absolute path.
	sed -i --follow-symlinks "s|/usr/src/|$PWD/usr/src/|" "usr/src/$headers/Makefile"
	[ ! -d usr/lib/modules ] || { mkdir -p lib && cp -al usr/lib/modules lib && rm -r usr/lib/modules; }
	depmod -b . "$release"
	ln -s "$(find . -name 'vmlinuz*' -type f -print -quit)" vmlinuz
	chmod a+r vmlinuz
	ln -s "usr/src/$headers" build
	echo "$release" >release
}

# kernel_needs: the compiler that the kernel in this directory was built with, and what else its
# build tree and modules call for.
kernel_needs() {
	sed -nE 's/^CONFIG_CC_VERSION_TEXT="[^ ]*(gcc-[0-9]+) .*/\1/p
		s/^CONFIG_GENDWARFKSYMS=y/libdw1/p' build/.config
	! grep -q '\.ko\.zst' lib/modules/*/modules.dep || echo zstd
}

# stock_kernel META: unpack the kernel behind a linux-headers metapackage.
stock_kernel() {
	local headers

	private_apt_update
	# Whichever version of it the host has installed does not count.
	# shellcheck disable=SC2034 # for private_apt
	APT_OPTIONS=(-o Dir::State::status=/dev/null)
	headers=$(dependency "$1" '^linux-headers-') || die "apt's sources have no $1"
	unpack_kernel "$headers"
	kernel_needs >needs
}

# need_stock_kernel NAME
need_stock_kernel() {
	local entry meta

	for entry in "${STOCK_KERNELS[@]}"; do
		[ "${entry%%=*}" != "$1" ] || meta=${entry#*=}
	done
	if [ -n "$meta" ]; then
		cached "$KERNEL" "fetching the kernel '$1' of $HOST" stock_kernel "$meta"
	else
		cached "$KERNEL" "fetching Debian's newest Linux, and its compiler" latest_kernel
	fi
}

unpack_kernel_source() {
	private_apt_update
	unpack "linux-source-$SOURCE_VERSION"
	tar --strip-components=1 -xf usr/src/linux-source-*.tar.xz
	rm -r usr/src usr/share
}

# need_kernel_source: sets KERNEL_SOURCE.
need_kernel_source() {
	[ -n "$SOURCE_VERSION" ] || die "this needs the kernel source of Debian 12 or 13"
	KERNEL_SOURCE=$CACHE/linux-source-$SOURCE_VERSION
	cached "$KERNEL_SOURCE" "fetching the Linux $SOURCE_VERSION source" unpack_kernel_source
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

# check_options_of WHAT CONFIG
check_options_of() {
	local option missing=()

	for option in "${NEEDED_OPTIONS[@]/#/CONFIG_}"; do
		grep -q "^$option=" "$2" || missing+=("$option")
	done
	[ "${#missing[@]}" = 0 ] || die "$1 lacks ${missing[*]}"
}

# need_users_kernel DIR: a build tree, which is only read. A newer build replaces the copy.
need_users_kernel() {
	local tree

	tree=$(realpath -- "$1")
	[[ $tree =~ $PLAIN_PATH ]] || die "the kernel cannot build under '$tree'"
	[[ -f $tree/.config && -f $tree/arch/x86/boot/bzImage && -f $tree/modules.order ]] ||
		die "'$1' is no kernel's build tree, or 'make bzImage modules' has not run there"
	check_options_of "the kernel in '$1'" "$tree/.config"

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
# shellcheck disable=SC2153 # hosts.sh sets KERNELS
need_kernel() {
	[[ $1 = */* || $1 = . || $1 = .. ]] || has_kernel "$1" ||
		die "unknown kernel '$1': on $HOST, choose one of ${KERNELS[*]}, or a path"
	KERNEL=$CACHE/kernel-$1
	MODULE_OPTIONS=()
	MODULE_VARIANT=
	case $1 in
	*/* | . | ..)
		need_users_kernel "$1"
		;;
	host)
		need_host_kernel
		;;
	nocheck)
		need_kernel "$DEFAULT_KERNEL"
		MODULE_OPTIONS=(CONFIG_VHCA_CHECK=n CONFIG_VHCA_PCI=n)
		# shellcheck disable=SC2034 # for need_module
		MODULE_VARIANT=-$1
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
		need_stock_kernel "$1"
		;;
	esac
	# shellcheck disable=SC2046 # package names have no spaces
	[ ! -s "$KERNEL/needs" ] || need_packages $(<"$KERNEL/needs")
}

# Like need_kernel, for one that has no image.
need_arm64_headers() {
	need_kernel_tools
	need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross
	KERNEL=$CACHE/kernel-arm64-$(digest <"$TOP/scripts/vm/arm64.config")
	MODULE_OPTIONS=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
	cached "$KERNEL" "preparing arm64's headers" prepare_arm64
}
