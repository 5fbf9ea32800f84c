# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# vhca check and vhca fault as commands: statuses, options, reports and refusals.

all_run_on --all 6.12 --soak pci
installs jq
builds examples

. "$TOP/tests/scenarios/checking.bash"

DEBUGFS=/sys/kernel/debug/vhca/vhca0
EXAMPLE=$VHCA_PROGRAMS/example
WITH_VIOLATION=("$EXAMPLE" send-queue-unsignaled wrong)
WITH_HAZARD=("$EXAMPLE" region-in-use wrong)

# start_check OPTION...: in the background, of a program that sleeps. Sets CHECK and PROGRAM.
start_check() {
	rm -f /run/program
	vhca check "$@" -- sh -c 'echo $$ >/run/program; exec sleep 60' 2>/run/report &
	CHECK=$!
	wait_for "the program to start" test -s /run/program
	PROGRAM=$(</run/program)
}

# check_ends_with STATUS
check_ends_with() {
	local status=0

	wait "$CHECK" || status=$?
	REPORT=$(</run/report)
	equal "the status after '$REPORT'" $status "$1"
}

# granted_cq_depth: what ibv_rc_pingpong gets when it asks for 8 entries.
granted_cq_depth() {
	ibv_rc_pingpong -d vhca0 -g 1 -r 7 >/dev/null &
	wait_for "the server to listen" listening $!
	sed -n "s/^cq .* depth=\([0-9]*\) .* pid=$! .*/\1/p" $DEBUGFS/status
	kill $!
	wait $! || true
}

# write_is_refused LINE: on stdout. The module gives a cause that is safe to print.
write_is_refused() {
	local cause

	! printf '%s\n' "$1" 2>/dev/null || fail "the module took '$1'"
	read -r cause <$DEBUGFS/refusal
	[[ $cause && $cause != *[^[:print:]]* ]] || fail "the cause for '$1' is '$cause'"
}

test_without_a_finding_the_status_is_the_programs() {
	checked 0 --seed 7 -- "$EXAMPLE" send-queue-unsignaled cured
	contains "the report" "$REPORT" 'no violations and no hazards'
	checked 3 --seed 7 sh -c 'exit 3' --runs
	contains "the report" "$REPORT" "vhca check --seed 7 -- sh -c 'exit 3' --runs"
	checked 137 sh -c 'kill -KILL $$'
	checked 126 /etc
	checked 127 /nowhere
	contains "the last line" "${REPORT##*$'\n'}" "cannot run '/nowhere'"
	rejected 2 'see vhca check --help' vhca check --runs 0 true
	equal "what came through" "$(echo text | vhca check cat 2>/dev/null)" text
}

runs_on --quick 6.12 --all pci
test_a_violation_is_reported_once_and_fails() {
	checked 66 --seed 1 --json $JSON -- "${WITH_VIOLATION[@]}"
	equal "the reports" "$(grep -c '^vhca: violation: send-queue-uns' <<<"$REPORT")" 1
	contains "the report" "$REPORT" 'process: example (pid '
	contains "the report" "$REPORT" 'cure:    Set IBV_SEND_SIGNALED'
	refuses grep -P '^(?!vhca: to |    #)(?=vhca:|  ).{81}' <<<"$REPORT"
	json_says '.device == "vhca0" and .seed == 1 and .runs == 1 and .status == 66 and
		.lost == 0 and (.findings[] | select(.name == "send-queue-unsignaled") |
		.class == "violation" and .count >= 1 and .pid > 0 and .depth > 0 and
		(.wr_id | startswith("0x")) and (.message | contains("?") | not) and .rule and .cure)'
}

test_hazards_ignore_and_trap_decide_what_fails() {
	checked 0 --seed 1 --trap -- "${WITH_HAZARD[@]}"
	contains "the report" "$REPORT" 'vhca: hazard: region-in-use'
	checked 66 --seed 1 --hazards -- "${WITH_HAZARD[@]}"
	checked 0 --seed 1 --hazards --trap --ignore region-in-use --json $JSON -- "${WITH_HAZARD[@]}"
	refuses grep 'hazard: region-in-use' <<<"$REPORT"
	grep -F '"findings": []' $JSON

	ulimit -c 0
	checked 66 --seed 1 --trap -- "${WITH_VIOLATION[@]}"
	contains "the report" "$REPORT" "ended with status $((128 + $(kill -l TRAP)))"
}

test_a_trap_in_the_library_is_reported_too() {
	local finding

	ulimit -c 0
	for finding in use-after-destroy send-buffer-changed; do
		checked 66 --seed 1 --trap --json $JSON -- "$EXAMPLE" $finding wrong
		contains "the report" "$REPORT" "ended with status $((128 + $(kill -l TRAP)))"
		json_says "[.findings[].name] == [\"$finding\"]"
	done
	json_says '[.findings[0].stacks[].role] == ["access", "post"]'
}

test_json_overwrites_only_a_report() {
	local file

	cp /bin/true "$FILES/program"
	echo '{"device": "eth0", "mtu": 1500}' >"$FILES/settings"
	ln -s program "$FILES/link"
	for file in "$FILES"/{program,settings,link}; do
		cp "$file" "$FILES/before"
		rejected 1 "will not overwrite $file" vhca check --json "$file" 100
		cmp "$file" "$FILES/before"
	done

	: >$JSON
	checked 66 --seed 1 --json $JSON -- "${WITH_VIOLATION[@]}"
	checked 0 --json $JSON true
	json_says '.findings == [] and .notes == []'
	equal "the status in a pipe" "$(vhca check --json /dev/stdout true | jq .status)" 0
}

test_two_checks_do_not_write_one_file() {
	local said

	said=$(vhca check --json $JSON -- vhca check --json $JSON true 2>&1) || true
	contains "the output" "$said" "another check is writing $JSON"
	json_says '.status == 1'
}

# To the command, such a module is a debugfs directory that lacks the file "check".
test_a_module_without_the_checker_is_explained() {
	mkdir "$FILES/debugfs"
	cat $DEBUGFS/index >"$FILES/debugfs/index"
	mount --bind "$FILES/debugfs" $DEBUGFS
	at_exit umount $DEBUGFS
	rejected 1 "the module was built without the checker" vhca check touch "$FILES/ran"
	refuses test -e "$FILES/ran"
}

test_closed_streams_take_no_file_of_ours() {
	vhca check --json $JSON true >&- 2>&-
	json_says '.status == 0'
	vhca check --json $JSON sh -c 'test ! -e /dev/fd/2' <&- 2>&-
	json_says '.status == 0'
	refuses vhca status >&-
}

test_a_process_without_the_library_gets_a_note() {
	checked 0 --seed 1 --hazards --trap --json $JSON -- "$EXAMPLE" stock-provider cured
	json_says '.findings == [] and .notes == []'
	checked 0 --seed 1 --hazards --trap --json $JSON -- "$EXAMPLE" stock-provider wrong
	equal "the notes" "$(grep -c '^vhca: note: stock-provider$' <<<"$REPORT")" 1
	json_says '.findings == [] and (.notes | length) == 1 and (.notes[0] | .class == "note" and
		.process == "example" and (.message | contains("queue-overposted")))'
	checked 66 --seed 1 --hazards --ignore stock-provider --json $JSON -- \
		env VHCA_NO_LIBRARY=1 "$EXAMPLE" region-in-use wrong 3
	json_says '[.findings[].name] == ["region-in-use"] and .notes == []'
}

# The example sleeps until a timeout of its own, and then fails.
test_a_stranded_program_is_reported_and_not_woken() {
	checked 1 --seed 1 -- "$EXAMPLE" cqe-stranded wrong
	contains "the report" "${REPORT%%no event in*}" 'vhca: hazard: cqe-stranded'
	contains "the report" "$REPORT" 'no event in 3000 ms'
}

# The signal goes to vhca alone, and the server has not died when the notes are asked for.
test_an_interrupted_check_says_what_the_queues_wait_for() {
	# shellcheck disable=SC2016 # for the inner shell
	vhca check -- sh -c 'ibv_rc_pingpong -d vhca0 -g 1 & echo $! >"$0"; wait' "$FILES/server" \
		2>/run/report &
	CHECK=$!
	wait_for "the server to start" test -s "$FILES/server"
	at_exit kill "$(<"$FILES/server")"
	wait_for "the server to listen" listening "$(<"$FILES/server")"
	kill -TERM "$CHECK"
	check_ends_with 143
	contains "the report" "$REPORT" 'vhca: note: receive-waiting'
}

test_runs_go_on_until_one_fails() {
	checked 0 --seed 4294967295 --runs 3 true
	equal "the seeds" "$(grep -oP 'with seed \K\d+' <<<"$REPORT" | xargs)" '4294967295 0 1'

	checked 5 --seed 10 --runs 9 --json $JSON sh -c 'mkdir /run/once || exit 5'
	grep -F '"seed": 11, "runs": 2, "status": 5' $JSON
	contains "the report" "$REPORT" 'to replay: vhca check --seed 11 --'
	rmdir /run/once

	checked 66 --seed 1 --runs 9 --json $JSON -- "${WITH_VIOLATION[@]}"
	grep -F '"seed": 1, "runs": 1, "status": 66' $JSON
}

test_a_bystander_counts_and_its_name_stays_text() {
	local name=$'a "\\x\e[2J\n=%s\xff'

	ln -sf "$EXAMPLE" "/run/$name"
	start_check --seed 1 --runs 9 --json $JSON
	"/run/$name" "${WITH_VIOLATION[@]:1}" &>/dev/null || true
	wait_for "the report" grep -q cure: /run/report
	kill -TERM "$CHECK"
	check_ends_with 66
	contains "the report" "$REPORT" 'process: a\x20\x22\x5cx\x1b[2J\x0a=%s\xff (pid '
	contains "the report" "$REPORT" 'ended with status 143'
	contains "the report" "$REPORT" "stacks:  None: the process is outside this check's tree"
	json_says '.findings[0].process == "a \"\\x\u001b[2J\n=%s\u00ff"'
}

# names FILE: of the findings in that JSON.
names() {
	jq -r '[.findings[].name] | unique | join(" ")' "$1"
}

# check_between_barriers NAME CMD...: in the background. Its program waits for the file "go", runs
# CMD, and waits for the file "end".
check_between_barriers() {
	# shellcheck disable=SC2016 # for the inner shell
	vhca check --seed 1 --json "$FILES/$1.json" -- sh -c 'touch "$0.ready"
		until [ -e "${0%/*}/go" ]; do sleep 0.05; done
		"$@"
		touch "$0.done"
		until [ -e "${0%/*}/end" ]; do sleep 0.05; done' "$FILES/$1" "${@:2}" 2>/dev/null &
	wait_for "the check $1" test -e "$FILES/$1.ready"
}

runs_on --all 6.12 --soak debug
test_checks_side_by_side_share_only_a_bystanders_findings() {
	local first second

	check_between_barriers first "${WITH_HAZARD[@]}"
	first=$!
	check_between_barriers second "$EXAMPLE" address-handle-in-use wrong
	second=$!
	touch "$FILES/go"
	"$EXAMPLE" queue-overposted wrong || true
	wait_for "both programs" test -e "$FILES/first.done" -a -e "$FILES/second.done"
	touch "$FILES/end"
	wait $first $second || true
	equal "the first's" "$(names "$FILES/first.json")" 'queue-overposted region-in-use'
	equal "the second's" "$(names "$FILES/second.json")" 'address-handle-in-use queue-overposted'
}

test_a_nested_check_keeps_its_findings() {
	checked 0 --hazards --json $JSON -- \
		vhca check --seed 1 --json "$FILES/inner.json" -- "${WITH_HAZARD[@]}"
	equal "the outer's" "$(names $JSON)" ''
	equal "the inner's" "$(names "$FILES/inner.json")" region-in-use
}

# Outside the tree, the finding would have no stack. The sleep is an orphan that outlives CMD.
test_a_daemon_stays_in_the_tree_and_is_not_waited_for() {
	mkfifo "$FILES"/{orphaned,ended}
	# shellcheck disable=SC2016 # for the inner shell
	checked 0 --seed 1 --json $JSON -- sh -c 'cd "$0"; exec 2>/dev/null
		(sleep 600 & echo $! >sleeper)
		( (cat orphaned; "$@"; echo >ended) &)
		echo >orphaned; cat ended' "$FILES" "${WITH_HAZARD[@]}"
	kill "$(<"$FILES/sleeper")"
	json_says '.findings[0] | .name == "region-in-use" and (.stacks | length) > 0'
}

runs_on --all 6.12 --soak debug
test_a_check_lasts_until_it_is_killed() {
	local settings depth

	vhca set arm_fires_on_unpolled=1
	settings=$(vhca set)
	depth=$(granted_cq_depth)
	start_check
	equal "the depth under the check" "$(granted_cq_depth)" 8
	checked 0 true
	equal "the depth after a second check" "$(granted_cq_depth)" 8

	kill -KILL "$CHECK"
	check_ends_with 137
	equal "the settings" "$(vhca set)" "$settings"
	equal "the depth" "$(granted_cq_depth)" "$depth"
	checked 0 true
	kill "$PROGRAM"

	checked 1 rdma link delete vhca0
	contains "the report" "$REPORT" 'vhca0 was removed during the check'
}

test_a_fault_that_is_over_gives_up_its_slot() {
	local i

	for i in {1..16}; do
		vhca fault create object=pd nth="$i"
	done
	refuses vhca fault create object=cq nth=1
	refuses ibv_rc_pingpong -d vhca0 -g 1
	vhca fault create object=cq nth=1
	contains "the list" "$(vhca fault)" object=cq
	vhca fault clear
}

runs_on --all 6.12 pci
test_faults_are_added_listed_and_cleared() {
	local id JSON=$FILES/faults.json

	equal "the empty list" "$(vhca fault --json)" '{"faults": []}'
	vhca fault delay us=7 percent=2.25
	vhca fault create object=pd nth=1
	refuses ibv_rc_pingpong -d vhca0 -g 1
	id=$(vhca fault | awk '$2 == "create" && $3 == 1 && $4 == 1 && /object=pd/ { print $1 }')
	vhca fault clear "${id:?}"
	vhca fault --json >"$JSON"
	json_says '.faults | length == 1 and (.[0] | .kind == "delay" and .us == 7 and .percent == 2.25)'

	vhca fault port-down
	wait_for "the port to go down" port_is vhca0 DOWN
	vhca fault clear
	wait_for "the port to come up" port_is vhca0 ACTIVE
	equal "the list" "$(<$DEBUGFS/faults)" ''
}

test_bad_arguments_run_nothing() {
	local program=(touch /run/ran) value

	for value in '' -1 1x 4294967296; do
		rejected 2 "--seed takes a number" vhca check --seed "$value" "${program[@]}"
	done
	rejected 2 "--runs takes a number from 1" vhca check --runs 0 "${program[@]}"
	rejected 2 "no finding 'bad\\x0akey'" vhca check --ignore $'bad\nkey' "${program[@]}"
	rejected 2 "needs a function, a file or a library" vhca check --ignore bad-key: "${program[@]}"
	for value in '' 1:2 0x1 0x1: '0x1:2 trap=x' 0x123456789:0; do
		rejected 2 "--watch takes STACK:OFFSET" vhca check --watch "$value" "${program[@]}"
	done
	rejected 2 "--sarif needs a file" vhca check --sarif -- "${program[@]}"
	rejected 2 "need a file each" vhca check --json /run/both --sarif /run/both "${program[@]}"
	rejected 2 "unknown option '--reset'" vhca check --reset "${program[@]}"
	rejected 2 "--json needs a file" vhca check --json -- "${program[@]}"
	rejected 2 "needs a program" vhca check --
	rejected 1 "cannot write /nowhere/file" vhca check --json /nowhere/file "${program[@]}"
	refuses test -e /run/ran

	rejected 2 "not one word" vhca fault $'drop\nclear'
	rejected 2 "not one word" vhca fault 'drop nth=1'
	rejected 2 "takes no argument" vhca fault --json drop
	rejected 2 "percent" vhca fault drop percent=101
	equal "the faults" "$(<$DEBUGFS/faults)" ''
}

runs_on --all 6.12 --soak debug
test_bad_writes_change_nothing() {
	local before line long

	printf -v long 'drop nth=%0900dx' 1
	vhca fault drop nth=1000000
	before=$(cat $DEBUGFS/{faults,settings})
	for line in '' leak $'\e[2J' 'drop nth' 'drop nth=0' 'drop nth=-1' 'drop percent=1.234' \
		'drop percent=5 nth=2' 'drop colour=red' 'drop qp=99999999999' fail 'fail status=ok' \
		create 'create object=ring' 'clear x' 'clear 999999' "$long"; do
		write_is_refused "$line" >$DEBUGFS/faults
	done
	for line in '' begin 'start seed=x' 'start seed=4294967296' 'start seed=1 trap=leak' \
		'start seed=1 colour=red' 'stop now'; do
		write_is_refused "$line" 1<>$DEBUGFS/check
	done
	write_is_refused 33 >$DEBUGFS/max_sge
	equal "the faults and settings" "$(cat $DEBUGFS/{faults,settings})" "$before"
	checked 0 true
}
