# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# "--kernel host": the kernel that is installed on this system.

# Sets HOST_RELEASE, HOST_MODULES and HOST_IMAGE. The running kernel need not be installed,
# as in a container or after an upgrade. Then it is the newest that is.
find_host_kernel() {
	local all=$HOST_ROOT/lib/modules newest

	HOST_RELEASE=$(uname -r)
	if [ ! -d "$all/$HOST_RELEASE/kernel" ] && newest=$(compgen -G "$all/*/kernel"); then
		newest=$(sort -V <<<"$newest")
		newest=${newest%/kernel}
		HOST_RELEASE=${newest##*/}
	fi
	HOST_MODULES=$all/$HOST_RELEASE
	HOST_IMAGE=$HOST_ROOT/boot/vmlinuz-$HOST_RELEASE
	[ ! -e "$HOST_MODULES/vmlinuz" ] || HOST_IMAGE=$HOST_MODULES/vmlinuz
}

# Like probe_package.
probe_host_kernel() {
	local status=0

	find_host_kernel
	if [[ ! -e $HOST_IMAGE || ! -e $HOST_MODULES/modules.dep ]]; then
		printf '  %-18s %s\n' linux-image "$HOST_IMAGE and its modules"
		status=1
	elif ! has_packages && grep -q '\.ko\.zst' "$HOST_MODULES/modules.dep"; then
		probe_package zstd || status=1
	fi
	if [ ! -e "$HOST_MODULES/build/.config" ]; then
		printf '  %-18s %s\n' linux-headers "$HOST_MODULES/build"
		status=1
	fi
	return $status
}

check_host_kernel() {
	local extra=linux-modules-extra-$HOST_RELEASE missing

	if ! missing=$(probe_host_kernel); then
		has_packages || explain_missing
		die "--kernel host needs these to be installed:"$'\n'"$missing"
	fi
	[ "$(printf '%s\n' 6.1 "$HOST_RELEASE" | sort -V | head -n 1)" = 6.1 ] ||
		die "vhca needs Linux 6.1 or later, and this system has $HOST_RELEASE"
	check_options_of "the kernel $HOST_RELEASE" "$HOST_MODULES/build/.config"
	grep -qs /ib_uverbs.ko "$HOST_MODULES"/modules.{dep,builtin} ||
		die "the RDMA modules of $HOST_RELEASE are not installed; Ubuntu has them in $extra"
	# Ubuntu lets only root read it.
	[ -r "$HOST_IMAGE" ] || can_sudo ||
		die "cannot read $HOST_IMAGE. As root, run: chmod a+r $HOST_IMAGE"
}

# copy_host_kernel ORIGIN. In the guest, the copy of the modules hides the original.
copy_host_kernel() {
	if [ -r "$HOST_IMAGE" ]; then cat "$HOST_IMAGE"; else sudo cat "$HOST_IMAGE"; fi >vmlinuz
	mkdir -p lib/modules
	cp -RH --reflink=auto "$HOST_MODULES" lib/modules
	ln -s "$(realpath "$HOST_MODULES/build")" build
	echo "$HOST_RELEASE" >release
	kernel_needs >needs
	echo "$1" >origin
}

host_kernel_is_copied() {
	[[ -e $KERNEL/origin && $(<"$KERNEL/origin") = "$1" ]]
}

need_host_kernel() {
	local origin

	find_host_kernel
	KERNEL=$CACHE/kernel-host-$HOST_RELEASE
	origin=$(stat -Lc '%s %y' "$HOST_IMAGE" "$HOST_MODULES"/{modules.dep,build/.config} 2>&1 || true)
	if ! host_kernel_is_copied "$origin"; then
		check_host_kernel
		# Another run may have copied it meanwhile.
		host_kernel_is_copied "$origin" || rm -f "$KERNEL/.done"
	fi
	cached "$KERNEL" "copying this system's Linux $HOST_RELEASE" copy_host_kernel "$origin"
}
