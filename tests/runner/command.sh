# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What a command sees under scripts/run, and what its caller gets back.

all_run_on --quick host

readonly AWKWARD=$'a b,c "d\' $e=\n'
# shellcheck disable=SC2016 # these must arrive unexpanded
readonly ARGUMENTS=('' ' two  words ' '$(false)' '*' --kernel $'new\nline\n' $'\xff\\' "$AWKWARD")

boot_probe() (
	mkdir "$AWKWARD"
	cd "$AWKWARD" || exit
	head -c 3000000 /dev/urandom >"$HERE/input"
	PROBE=$AWKWARD vm -- "$TOP/tests/runner/probe" "${ARGUMENTS[@]}" <"$HERE/input"
)

probe() {
	record probe boot_probe
	cd "$AWKWARD" || exit
}

test_exit_status_is_the_commands() {
	probe
	status_is 42
}

test_arguments_arrive_intact() {
	probe
	printf '%s\0' "${ARGUMENTS[@]}" | cmp - arguments
}

test_directory_and_environment_are_the_callers() {
	probe
	printf '%s\0' "$(pwd -P && echo .)" "$AWKWARD" | cmp - surroundings
}

test_stdin_reaches_stdout_byte_for_byte() {
	probe
	cmp "$HERE/input" "$HERE/probe.out"
}

test_stderr_is_separate() {
	probe
	equal stderr "$(grep -v '^vhca: ' <<<"$ERR")" "BUG: this is only the command's stderr"
}

test_guest_is_ready_for_rdma() {
	probe
	grep -q . facts
	refuses grep -v "^ok " facts
}

# The typist waits for each answer, so this also shows that output is live.
type_at_shell() {
	# shellcheck disable=SC2016 # for the guest's shell
	echo 'echo "on $(tty) in $PWD"; sh -c "echo asleep \$((6 * 7)); exec sleep infinity"'
	DEADLINE=600 wait_for "the shell" grep -qs 'asleep 42' "$HERE/shell.out"
	printf '\003'
	wait_for "the interrupt" grep -qF '^C' "$HERE/shell.out"
	echo 'exit $?'
}

boot_shell() {
	# shellcheck disable=SC2016 # for the shell that script starts
	type_at_shell | TOP=$TOP SHELL=/bin/sh script -qec \
		'cd / && "$TOP/scripts/run" --timeout 600 -- bash --norc' /dev/null
}

runs_on --all host
test_shell_has_a_terminal_and_ctrl_c() {
	record shell boot_shell
	contains "the terminal" "$OUT" $'on /dev/pts/0 in /\r'
	status_is 130
}

runs_on --all host
test_demonstration_shows_each_stage() {
	record demo vm
	status_is 0
	contains "the demonstration" "$OUT" "address: 192.0.2.1"
	contains "the demonstration" "$OUT" PORT_ACTIVE
	contains "the demonstration" "$OUT" "1000 iters in"
	grep -E '^ 65536 +2000 ' <<<"$OUT"
	grep -E '^eqes +[1-9]' <<<"$OUT"
	grep -E ':( +0)* +[1-9][0-9]* .* vhca0-comp0$' <<<"$OUT"
}
