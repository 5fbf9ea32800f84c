# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# A user's own build tree.

runs_on --quick host
test_a_tree_that_will_not_do_is_explained() {
	mkdir -p poor-tree/arch/x86/boot
	record unbuilt-tree vm --kernel ./poor-tree -- true
	status_is 125
	contains stderr "$ERR" "'./poor-tree' is no kernel's build tree"

	touch poor-tree/{modules.order,arch/x86/boot/bzImage}
	printf '%s\n' CONFIG_X86_64=y CONFIG_TRACING=y '# CONFIG_9P_FS is not set' >poor-tree/.config
	grep -hv 9P_FS "$TOP/scripts/vm/"{base,lean}.config >>poor-tree/.config
	record poor-tree vm --kernel ./poor-tree -- true
	status_is 125
	contains stderr "$ERR" "lacks CONFIG_9P_FS"
}

runs_on --soak host
test_a_tree_boots_and_is_only_read() {
	local tree

	# shellcheck disable=SC2016 # for the inner shell
	tree=$(bash -c '. "$0/scripts/lib/common.sh"; need_vm debug; echo "$KERNEL/build"' "$TOP")
	touch before-the-boot
	record own-tree vm --kernel "$tree" -- sh -c 'uname -r && ibv_devinfo'
	status_is 0
	contains stdout "$OUT" -vhca-debug
	contains stdout "$OUT" PORT_ACTIVE
	equal "what has changed in the tree" "$(find "$tree" -newer before-the-boot)" ''
}
