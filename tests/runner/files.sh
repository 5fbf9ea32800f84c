# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016 # much here is for the guest's shell
#
# Which of a command's writes reach the host.

all_run_on --quick host

# Sets TREE, a git work tree with a directory "build", and HOME. The cache stays where it is.
make_tree() {
	make_outside
	VHCA_CACHE=$(with_library 'echo "$CACHE"')
	TREE=$OUTSIDE/tree HOME=$OUTSIDE/home
	export VHCA_CACHE OUTSIDE
	mkdir -p "$TREE"/{.git,build} "$HOME"
	cd "$TREE/build" || exit
}

# unsaved TEXT: the file that stderr says has been kept has that text.
unsaved() {
	local copy=${ERR##*it is kept as }

	equal "the kept file" "$(<"$copy")" "$1"
	rm -r "${copy%%"$OUTSIDE"*}"
}

test_what_a_command_writes_is_on_the_host() {
	local odd=$'a b\n\xff'

	make_tree
	echo old | tee "$OUTSIDE"/{appended,linked,deleted} ../deleted >/dev/null
	ln "$OUTSIDE"/{linked,other-name}
	exec 7<"$OUTSIDE/appended"
	record written vm -- bash -ec '
		echo root >../report.xml; rm ../deleted; echo home >~/result
		cd "$OUTSIDE"
		echo new >>appended; echo new >linked; rm deleted
		mkdir -p new/empty; echo odd >"new/$0"; ln -s nowhere new/link
		echo x >script; chmod 4751 script; touch -d @1000000000 script
		truncate -s 1G sparse; echo end >>sparse
		echo guest | tee /etc/vhca-test /usr/vhca-test >/var/tmp/vhca-test
		exit 7' "$odd"
	status_is 7
	equal "the files" "$(cat ../report.xml ~/result "$OUTSIDE/new/$odd" | xargs)" 'root home odd'
	refuses test -e ../deleted
	cd "$OUTSIDE" || exit
	equal "what was deleted" "$(<deleted)" old
	equal "the file that was open" "$(xargs <&7)" 'old new'
	equal "the two names" "$(cat linked other-name | xargs)" 'new old'
	equal "the link" "$(readlink new/link)" nowhere
	test -d new/empty
	equal "the mode and time" "$(stat -c '%a %Y' script)" '751 1000000000'
	equal "the sparse file" "$(stat -c %s sparse) $(tail -c 4 sparse)" '1073741828 end'
	[ "$(stat -c %b sparse)" -lt 2048 ]
	equal "the system's" "$(ls /{etc,usr,var/tmp}/vhca-test 2>/dev/null || true)" ''
}

test_mappings_and_sockets_work_outside_the_live_directories() {
	make_tree
	gcc -o mapper "$TOP/tests/runner/mapper.c"
	record mapped vm -- ./mapper "$OUTSIDE/mapped" "$OUTSIDE/socket" </dev/null
	status_is 0
	equal "the file" "$(<"$OUTSIDE/mapped")" first
}

# The command waits for the host's change, and sees it in a live directory.
change_meanwhile() {
	DEADLINE=600 wait_for "the command" test -e "$OUTSIDE/live/written"
	echo host >"$OUTSIDE/both"
	touch "$OUTSIDE/live/changed"
}

test_a_share_is_live_and_the_hosts_change_survives() {
	make_tree
	mkdir "$OUTSIDE/live"
	echo old >"$OUTSIDE/both"
	change_meanwhile &
	record conflict vm --share ../../live -- sh -c 'cd "$OUTSIDE"; echo guest >both
		touch live/written; until [ -e live/changed ]; do sleep 0.05; done'
	wait $!
	status_is 0
	equal "the host's file" "$(<"$OUTSIDE/both")" host
	contains stderr "$ERR" "$OUTSIDE/both was not copied to the host (the host has changed it meanwhile)"
	unsaved guest
}

test_a_write_that_the_host_refuses_fails_the_run() {
	make_tree
	mkdir "$OUTSIDE/directory"
	ln -s directory "$OUTSIDE/link"
	record refused vm -- sh -c 'cd "$OUTSIDE"; rm link; mkdir link; echo guest >link/file'
	status_is 125
	contains stderr "$ERR" "$OUTSIDE/link/file was not copied to the host (Not a directory)"
	refuses test -e "$OUTSIDE/directory/file"
	unsaved guest
}

test_a_command_that_is_broken_off_keeps_its_files() {
	local status=0

	make_tree
	"$TOP/scripts/run" --timeout 600 -- sh -c 'echo log >~/log; touch started; sleep infinity' &
	DEADLINE=600 wait_for "the command" test -e started
	kill $!
	wait $! || status=$?
	equal "the status" $status 143
	equal "the log" "$(<~/log)" log
}

test_a_terminal_that_is_closed_loses_no_files() {
	local status=0

	make_tree
	setsid "$TOP/scripts/run" --timeout 600 -- sh -c 'mkdir ~/logs; cd ~/logs; touch $(seq 200)
		touch "$0/started"; sleep infinity' "$PWD" &
	DEADLINE=600 wait_for "the command" test -e started
	kill -HUP -- -$!
	wait $! || status=$?
	equal "the status and the files" "$status $(find ~/logs -type f | wc -l)" '129 200'
}

runs_on --all host
test_a_signal_does_not_cut_a_slow_copy_short() {
	local qemu

	make_tree
	"$TOP/scripts/run" --timeout 600 -- sh -c 'mkdir ~/logs; cd ~/logs; touch $(seq 300)' &
	DEADLINE=600 wait_for "the copy" test -e ~/logs
	qemu=$(descendants $! | xargs ps -o pid=,comm= | awk '/qemu|ld-linux/ { print $1 }')
	kill -STOP "$qemu"
	kill $!
	# Longer than a command gets to end.
	sleep 12
	kill -CONT "$qemu" || true
	refuses wait $!
	equal "the files" "$(find ~/logs -type f | wc -l)" 300
}

runs_on --all host
test_the_system_is_untouched_even_from_the_root() {
	make_tree
	cd /
	record from-root vm -- sh -c 'echo guest | tee etc/vhca-test >".$OUTSIDE/file"'
	status_is 0
	refuses test -e /etc/vhca-test
	equal "the other file" "$(<"$OUTSIDE/file")" guest
}
