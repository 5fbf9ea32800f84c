# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016 # much here is for the inner shells
#
# The saved guest is used, and is never stale; and a damaged cache heals.

# A cache of this file's own, which borrows the downloads and starts with a copy of the builds.
own_cache() {
	local cache kernel work

	if [ ! -d cache ]; then
		read -r cache kernel work < <(with_library \
			'need_vm $DEFAULT_KERNEL; need_module; echo $CACHE $KERNEL $WORK')
		mkdir -p "cache/${work##*/}"
		cp -a "$kernel" cache
		cp -a "$work/${kernel##*/}" "$work"/vm-* "cache/${work##*/}"
		find "$cache" -maxdepth 1 -name 'qemu*' -type d -exec ln -s {} cache \;
	fi
	export VHCA_CACHE=$HERE/cache
}

# A boot chooses the netdev's address at random, so it tells which boot a guest comes from.
boot_of() {
	"${@:-vm}" -- cat /sys/class/net/vhcanet0/address
}

# boots_again WHAT CMD...: after CMD, the guest is not the one from before, and is saved in turn.
boots_again() {
	local before after

	before=$(boot_of)
	"${@:2}"
	after=$(boot_of)
	[ "$after" != "$before" ] || fail "the saved guest has outlived $1"
	equal "the boot that is saved after $1" "$(boot_of)" "$after"
}

state_of_guest() {
	vm -- sh -c 'cat /sys/class/net/vhcanet0/address "$0" /proc/sys/kernel/random/boot_id; date +%s%6N
		od -An -N8 -tx8 /dev/urandom; grep -o -m1 "^[0-9a-f]*" /proc/self/maps' "$OUTSIDE/file" | xargs
}

runs_on --quick host
test_a_restored_guest_has_fresh_files_clock_and_randomness() {
	local first second before field

	own_cache
	make_outside
	echo one >"$OUTSIDE/file"
	# This run saves the guest, whose clock is then well behind for the third.
	vm -- cat "$OUTSIDE/file"
	read -ra first < <(state_of_guest)
	echo two >"$OUTSIDE/file"
	before=${EPOCHREALTIME//[!0-9]/}
	read -ra second < <(state_of_guest)
	equal "the boot" "${second[0]}" "${first[0]}"
	equal "the files" "${first[1]} ${second[1]}" 'one two'
	[[ ${second[3]} -ge $before && ${second[3]} -le ${EPOCHREALTIME//[!0-9]/} ]] ||
		fail "the clock says ${second[3]}"
	for field in 2 4 5; do
		[ "${first[field]}" != "${second[field]}" ] || fail "both guests have ${first[field]}"
	done
}

test_options_are_noticed() {
	own_cache
	vm -- true
	equal "the CPUs" "$(VHCA_CPUS=1 vm -- nproc)" 1
	[ "$(VHCA_MEMORY=512 vm -- awk '/MemTotal/ { print $2 }' /proc/meminfo)" -lt 524288 ]
	contains "the command line" "$(VHCA_KERNEL_OPTIONS=vhca_test=1 vm -- cat /proc/cmdline)" vhca_test=1
	equal "QEMU's option" \
		"$(VHCA_QEMU_OPTIONS='-smbios type=1,product=test' vm -- cat /sys/class/dmi/id/product_name)" test
	[ "$(boot_of vm --cold)" != "$(boot_of)" ]
}

test_another_kernel_image_is_noticed() {
	local image

	own_cache
	image=$(realpath cache/kernel-*/vmlinuz)
	cp --preserve "$image" image
	boots_again "its kernel" mv image "$image"
}

test_another_qemu_is_noticed() {
	own_cache
	mkdir -p wrapper
	with_library 'need_qemu; echo "#!/bin/bash"; echo "exec ${QEMU[*]@Q}" | sed "s/ .-accel.*/ \"\$@\"/"' \
		>wrapper/qemu-system-x86_64.new
	install wrapper/qemu-system-x86_64{.new,}
	PATH=$PWD/wrapper:$PATH boots_again "its QEMU" install wrapper/qemu-system-x86_64{.new,}
}

# with_modprobe_options ARGUMENT...: scripts/run on a host whose /etc/modprobe.d is "modprobe.d".
with_modprobe_options() {
	unshare --map-root-user --mount sh -c 'mount --bind modprobe.d /etc/modprobe.d && exec "$@"' sh \
		"$TOP/scripts/run" --timeout 600 "$@"
}

test_the_hosts_module_options_are_noticed() {
	local size

	own_cache
	mkdir -p modprobe.d
	for size in 256 1024; do
		echo "options ib_core recv_queue_size=$size" >modprobe.d/test.conf
		equal "the option" \
			"$(with_modprobe_options -- cat /sys/module/ib_core/parameters/recv_queue_size)" $size
	done
}

flip_a_byte() {
	local state byte

	for state in cache/saved/*; do
		byte=$(od -An -j 50000000 -N1 -tu1 "$state")
		# shellcheck disable=SC2059 # the format is the byte
		printf "\\x$(printf %x $((255 - byte)))" | dd of="$state" bs=1 seek=50000000 conv=notrunc status=none
	done
}

runs_on --quick host
test_a_saved_guest_with_a_wrong_byte_heals() {
	own_cache
	boots_again "a wrong byte" flip_a_byte
}

# heals WHAT CMD...
heals() {
	vm -- true
	"${@:2}"
	rm -f healed.status
	record healed vm -- ibv_devices
	status_is 0
	contains "the devices after $1" "$OUT" vhca0
	contains stderr "$ERR" "is damaged, and is made again"
}

test_short_files_and_missing_programs_heal() {
	own_cache
	heals "a short state" eval 'truncate -s 1M cache/saved/*'
	heals "an empty state" eval 'truncate -s 0 cache/saved/*'
	heals "a missing program" eval 'rm cache/work-*/vm-*/vm-host'
	heals "a short init" eval 'rm -r cache/saved; truncate -s 1K cache/work-*/vm-*/init'
}

runs_on --soak host
test_a_damaged_kernel_or_module_heals() {
	own_cache
	heals "a short module" eval 'rm -r cache/saved; truncate -s 1K cache/work-*/kernel-*/.guest/run/vhca/vhca.ko'
	heals "a short kernel" truncate -s 1M cache/kernel-*/vmlinuz
}

# A copy of the checkout starts with a copy of the build, which is then only brought up to date.
test_another_module_is_noticed() {
	local from to

	own_cache
	mkdir -p changed
	cp -r "$TOP"/{Kbuild,Makefile,drivers,include,kunit,scripts,tools} changed
	from=$(with_library 'echo $WORK')
	TOP=$PWD/changed
	to=$(with_library 'echo $WORK')
	cp -a "$from" "$to"
	vm --vm changing -- true
	at_exit vm --vm changing --stop

	echo 'MODULE_VERSION("changed");' >>changed/drivers/vhca/module.c
	equal "the module's version" "$(vm -- cat /sys/module/vhca/version)" changed
	contains "a kept VM's notice" "$(vm --vm changing -- true 2>&1)" "has a vhca from other sources"
}
