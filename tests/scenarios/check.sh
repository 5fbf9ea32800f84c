# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# vhca check and vhca fault as commands: statuses, options, reports and refusals.

all_run_on --all 6.12 --soak pci
installs jq
builds examples

DEBUGFS=/sys/kernel/debug/vhca/vhca0
EXAMPLE=$VHCA_PROGRAMS/example
JSON=/run/findings.json
WITH_VIOLATION=("$EXAMPLE" send-queue-unsignaled wrong)
WITH_HAZARD=("$EXAMPLE" region-in-use wrong)

# checked STATUS ARGUMENT...: vhca check ends with STATUS. Sets REPORT to its stderr.
checked() {
	local status=0

	REPORT=$(vhca check "${@:2}" 2>&1 >/dev/null) || status=$?
	[ $status = "$1" ] || fail "the status of 'check ${*:2}' is $status, not $1: $REPORT"
}

# json_says CONDITION [JQ_OPTION...]
json_says() {
	jq -e "${@:2}" "$1" $JSON >/dev/null || fail "not true: $1, of $(<$JSON)"
}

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
	refuses grep -P '^(?!vhca: to replay)(?=vhca:|  ).{81}' <<<"$REPORT"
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
	checked 0 --seed 1 --hazards --trap --json $JSON -- \
		env VHCA_NO_LIBRARY=1 "$EXAMPLE" region-in-use cured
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
	json_says '.findings[0].process == "a \"\\x\u001b[2J\n=%s\u00ff"'
}

runs_on --all 6.12 --soak debug
test_a_check_has_the_device_until_it_is_killed() {
	local settings depth

	vhca set arm_fires_on_unpolled=1
	settings=$(vhca set)
	depth=$(granted_cq_depth)
	checked 0 --seed 77 --json $JSON true
	start_check
	equal "the depth under the check" "$(granted_cq_depth)" 8
	rejected 1 "vhca0 is already being checked" vhca check --json $JSON true
	json_says '.seed == 77'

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
	local id

	equal "the empty list" "$(vhca fault --json)" '{"faults": []}'
	vhca fault delay us=7 percent=2.25
	vhca fault create object=pd nth=1
	refuses ibv_rc_pingpong -d vhca0 -g 1
	id=$(vhca fault | awk '$2 == "create" && $3 == 1 && $4 == 1 && /object=pd/ { print $1 }')
	vhca fault clear "${id:?}"
	vhca fault --json >$JSON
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
