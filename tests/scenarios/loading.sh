# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# How libvhca gets into a process: from scripts/run, and from "vhca up" in a build tree.

all_run_on --all 6.12 --soak pci
builds loading

readonly CONFIG=/etc/libibverbs.d/vhca.driver
readonly FROM_RUN=/run/vhca/lib/libvhca-rdmav34.so FROM_UP=/usr/local/lib/vhca-up/libvhca-rdmav34.so
readonly OTHER_VERSION=$VHCA_PROGRAMS/other-version/libvhca.so
readonly REFUSAL='libvhca: the vhca module that is loaded is of another version;'\
' using the stock provider alone'

# loopback ARGUMENT...: all that it prints, with "stock" for the stock provider's path.
loopback() {
	"$VHCA_PROGRAMS/loopback" "$@" 2>&1 | sed 's|/.*/librxe-.*|stock|'
}

as_nobody() {
	install -m 755 "$VHCA_PROGRAMS/loopback" /run/loopback
	env -i setpriv --reuid=65534 --regid=65534 --clear-groups /run/loopback "$@" 2>&1
}

# has_the_library PROGRAM
has_the_library() {
	"$VHCA_PROGRAMS/$1" -x vhca0 -r 'vhca status' >"$FILES/out" 2>"$FILES/err" ||
		fail "$1 failed: $(<"$FILES/err")"
	equal stderr "$(<"$FILES/err")" ''
	grep -Fx "vhca0: $FROM_RUN" "$FILES/out"
	grep -E "^[0-9]+ +RC +RTS .* libvhca +$1 " "$FILES/out"
}

runs_on --quick 6.12 --soak pci
test_any_user_has_it_with_an_empty_environment() {
	equal "the output" "$(as_nobody -x vhca0)" "vhca0: $FROM_RUN"
}

test_a_program_that_uses_dlopen_has_it() {
	refuses grep libibverbs <(ldd "$VHCA_PROGRAMS/loopback-dlopen")
	has_the_library loopback-dlopen
}

test_a_program_built_with_asan_has_it() {
	has_the_library loopback-asan
}

test_rxe_in_the_same_process_does_not_have_it() {
	add_link rxe0 rxe net1 198.51.100.1
	equal "the output" "$(loopback -c rxe0 -x vhca0 -c rxe0)" \
		"$(printf '%s\n' 'rxe0: stock' "vhca0: $FROM_RUN" 'rxe0: stock')"
}

test_a_process_can_do_without() {
	local value

	VHCA_NO_LIBRARY=1 loopback -c vhca0 -r 'vhca status' >"$FILES/out"
	grep -Fx 'vhca0: stock' "$FILES/out"
	refuses grep libvhca "$FILES/out"
	for value in '' 0; do
		equal "the output" "$(VHCA_NO_LIBRARY=$value loopback -c vhca0)" "vhca0: $FROM_RUN"
	done
}

# The library that scripts/run has named in /etc would work, so this also shows which one counts.
test_a_module_of_another_version_gets_one_line() {
	ln -s "$OTHER_VERSION" "$FILES/libvhca-rdmav34.so"
	equal "the output" "$(RDMAV_DRIVERS=$FILES/libvhca loopback -c vhca0 -c vhca0)" \
		"$(printf '%s\n' "$REFUSAL" 'vhca0: stock' 'vhca0: stock')"
}

# A machine without libvhca or the module, and a build tree TREE that only root can enter.
use_build_tree() {
	TREE=$FILES/tree
	install -D -t "$TREE/tools/vhca" "$(command -v vhca)"
	cp "$VHCA_MODULE" /run/vhca/lib/libvhca.so "$TREE"
	chmod 700 "$TREE"
	rmmod vhca
	mv $CONFIG "$FILES"
	at_exit mv "$FILES/vhca.driver" $CONFIG
	at_exit rm -rf "${FROM_UP%/*}"
	unset RDMAV_DRIVERS VHCA_MODULE
	PATH=$TREE/tools/vhca:$PATH
}

# All that could be installed, and whether it is still the same file.
files() {
	find /etc/libibverbs.d /usr/local/lib -maxdepth 2 ! -path '*/python*' -printf '%p %i\n' | sort
}

runs_on --quick 6.12
test_up_installs_it_for_any_user_and_down_undoes_that() {
	local before report installed

	use_build_tree
	before=$(files)
	report=$(umask 077 && vhca up 2>&1)
	equal "the output" "$(as_nobody -x vhca0)" "vhca0: $FROM_UP"
	cmp "$TREE/libvhca.so" "${FROM_UP/34/127}"

	installed=$(files)
	equal "the second report" "$(vhca up 2>&1)" "$report"
	equal "the files" "$(files)" "$installed"
	vhca down
	equal "the files" "$(files)" "$before"
}

runs_on --all 6.12
test_up_takes_the_one_beside_a_named_module() {
	use_build_tree
	mkdir "$FILES/other"
	cp "$TREE/vhca.ko" "$FILES/other"
	contains "the note" "$(VHCA_MODULE=$FILES/other/vhca.ko vhca up 2>&1 >/dev/null)" \
		"there is no $FILES/other/libvhca.so"
	equal "the output" "$(loopback -c vhca0)" 'vhca0: stock'

	cp "$OTHER_VERSION" "$FILES/other"
	VHCA_MODULE=vhca.ko env -C "$FILES/other" vhca up
	cmp "$OTHER_VERSION" $FROM_UP
}

runs_on --all 6.12
test_up_works_where_usr_is_read_only() {
	use_build_tree
	equal "the note" "$(unshare --mount sh -ec \
		'mount -t tmpfs -o ro none /usr/local/lib; vhca up 2>&1 >/dev/null')" \
		'vhca: programs get the stock provider alone: /usr/local/lib is read-only'
	equal "the output" "$(loopback -c vhca0)" 'vhca0: stock'
}

runs_on --all 6.12
test_up_after_a_rebuild_spares_running_programs() {
	use_build_tree
	vhca up
	cp "$OTHER_VERSION" "$TREE"
	equal "the output" "$(loopback -x vhca0 -r 'vhca up >/dev/null' -x vhca0)" \
		"$(printf 'vhca0: %s\n' $FROM_UP $FROM_UP)"
	equal "a new program's" "$(loopback -c vhca0)" "$REFUSAL"$'\nvhca0: stock'
}

# A reboot is imitated by removing the module and the journal.
runs_on --all 6.12
test_nothing_warns_without_the_tree_or_after_a_reboot() {
	local before

	use_build_tree
	before=$(files)
	vhca up
	rm -r "$TREE"
	hash -r
	equal "the output" "$(loopback -x vhca0)" "vhca0: $FROM_UP"

	rmmod vhca
	rm -r /run/vhca-up
	add_link rxe0 rxe net1 198.51.100.1
	equal "the output" "$(loopback -c rxe0)" 'rxe0: stock'
	vhca down
	equal "the files" "$(files)" "$before"
}

runs_on --all 6.12
test_an_installed_library_is_left_alone() {
	local before installed

	use_build_tree
	before=$(files)
	vhca up
	ln -sf /run/vhca/lib/vhca.driver $CONFIG
	vhca down
	equal "what is left of the copy" "$(files | grep -v ^$CONFIG)" "$before"

	installed=$(files)
	equal "the notes" "$(vhca up 2>&1 >/dev/null)" ''
	equal "the files" "$(files)" "$installed"
	vhca down
	equal "the files" "$(files)" "$installed"
}

runs_on --all 6.12
test_down_leaves_it_to_other_devices() {
	use_build_tree
	vhca up
	add_link extra vhca net1 198.51.100.1
	vhca down
	equal "the output" "$(loopback -x extra)" "extra: $FROM_UP"

	rmmod vhca
	insmod "$TREE/vhca.ko"
	rdma link add extra type vhca netdev net1
	vhca up
	vhca -d extra up
	vhca down
	equal "the output" "$(loopback -x extra)" "extra: $FROM_UP"
	vhca -d extra down
	equal "the output" "$(loopback -c extra)" 'extra: stock'
}

runs_on --all 6.12
test_up_needs_no_libibverbs_yet() {
	use_build_tree
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount sh -exc 'mount -t tmpfs tmpfs /etc; vhca up; test -e $0; vhca down
		test -z "$(ls /etc)"' $CONFIG
}
