# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016 # jq's programs have variables
#
# What vhca check makes of a finding: its stacks, SARIF, --ignore, and which notes it prints.

all_run_on --all 6.12
installs jq
builds reports

. "$TOP/tests/scenarios/checking.bash"

SOURCES=$TOP/tests/reports
CALLERS=$VHCA_PROGRAMS/callers
LOGGER=$VHCA_PROGRAMS/logger

# line_of COMMENT: in callers.c.
line_of() {
	grep -nF "/* $1 */" "$SOURCES/callers.c" | cut -d: -f1
}

# The frames of the first stack of each report in REPORT, without their offsets and the lines of system headers.
posts() {
	awk '/^vhca/ { stack = 0 } / here:$/ { stack++ } stack == 1 && sub(/^    #[0-9]+ /, "")' \
		<<<"$REPORT" | sed -E 's/\+0x[0-9a-f]+\)/)/; s| /usr/include/.*||'
}

stack_of_direct() {
	printf '%s\n' ibv_post_recv "inlined callers.c:$(line_of inlined)" \
		"direct callers.c:$(line_of direct)" "main callers.c:$(line_of main)"
}

# reported_with WHERE [CMD...]: which of the three ways are left if the finding is ignored there.
reported_with() {
	checked 0 --ignore "queue-overposted:$1" -- "${@:2}" "$CALLERS" direct layer callback
	posts | awk '/^layer_receive/ { way = "layer" } /^layer_call_back/ { way = "callback" }
		/^main/ { print way ? way : "direct"; way = "" }' | xargs
}

runs_on --quick 6.12
test_a_stack_has_its_inlined_frames_and_ends_at_main() {
	cd "$SOURCES" || return
	checked 0 --json $JSON -- "$CALLERS" direct
	equal "the stack" "$(posts)" "$(stack_of_direct)"
	json_says '.findings[0].stacks[] | select(.role == "post") | .frames[2] | .function == "direct"
		and .file == "callers.c" and .line == $line and (.module | endswith("/callers"))' \
		--argjson line "$(line_of direct)"
	json_says '.notes == []'
}

test_stacks_that_differ_above_a_large_frame_are_told_apart() {
	checked 0 --json $JSON -- "$CALLERS" large large-callback large
	json_says '[.findings[].count] == [2, 1]'
	equal "the callers" "$(posts | cut -d' ' -f1 | grep -A1 -x large | xargs)" \
		'large main -- large layer_call_back'
}

test_a_thread_and_a_member_function_are_named() {
	checked 0 -- "$CALLERS" thread
	equal "the functions" "$(posts | cut -d' ' -f1 | xargs)" 'ibv_post_recv inlined direct in_thread'
	checked 0 -- "$CALLERS" member
	contains "the stack" "$(posts)" $'\nqueue::refill '
	checked 0 --hazards --ignore queue-overposted:refill -- "$CALLERS" member
}

test_a_stack_shows_what_the_files_still_have() {
	cp "$CALLERS" "$VHCA_PROGRAMS/liblayer.so.1" "$FILES"
	cd "$SOURCES" || return
	objcopy --only-keep-debug "$FILES"/callers{,.debug}

	objcopy --strip-debug "$FILES/callers"
	checked 0 -- "$FILES/callers" direct
	equal "the symbols" "$(posts | xargs)" "direct ($FILES/callers) main ($FILES/callers)"
	objcopy --strip-all --add-gnu-debuglink="$FILES/callers.debug" "$FILES/callers"
	checked 0 -- "$FILES/callers" direct
	equal "the stack from a separate file" "$(posts)" "$(stack_of_direct)"

	objcopy --only-keep-debug "$LOGGER" "$FILES/callers.debug"
	checked 0 -- "$FILES/callers" direct
	equal "the stack beside another build's file" "$(posts | xargs)" \
		"($FILES/callers) ($FILES/callers)"
}

test_ignoring_a_library_keeps_the_programs_own_findings() {
	equal "beside the library's" "$(reported_with liblayer)" 'direct callback'
	equal "beside its file's" "$(reported_with reports/layer.c)" 'direct callback'
	equal "beside its functions'" "$(reported_with 'layer_*')" 'direct callback'
	contains "the replay" "$(vhca check --ignore 'bad-key:a*' true 2>&1)" "--ignore 'bad-key:a*' --"
	equal "beside an inlined function's" "$(reported_with inlined)" layer
	equal "beside the program's" "$(reported_with callers)" layer
	equal "with a part of a name" "$(reported_with ayer.c)" 'direct layer callback'
}

test_a_system_librarys_finding_is_its_callers_too() {
	local in_system=(env LD_LIBRARY_PATH=/usr/local/lib) JSON=$FILES/sarif

	mount --bind "$VHCA_PROGRAMS" /usr/local/lib
	at_exit umount /usr/local/lib
	cd "$FILES" || return
	equal "beside main's" "$(reported_with main "${in_system[@]}")" callback
	equal "beside the library's" "$(reported_with liblayer "${in_system[@]}")" 'direct callback'

	checked 0 --sarif "$JSON" -- "${in_system[@]}" "$CALLERS" layer
	json_says '.runs[0].results[0].locations[0].physicalLocation.artifactLocation.uri |
		test("^file:///.*/callers.c$")'
}

test_sarif_puts_a_finding_on_the_users_line() {
	local JSON=$FILES/sarif

	cd "$SOURCES/.." || return
	checked 0 --json "$FILES/json" --sarif "$JSON" -- "$CALLERS" direct
	json_says '.version == "2.1.0" and (.runs[0] | (.results | length) == 1 and
		any(.tool.driver.rules[]; .id == "queue-overposted") and (.results[0] |
		.ruleId == "queue-overposted" and .level == "warning" and
		.locations == [{physicalLocation: {artifactLocation: {uri: "reports/callers.c"},
			region: {startLine: $line}}}] and
		(.stacks[0].frames | length) == 4 and
		(.relatedLocations | length) == (.stacks | length)))' --argjson line "$(line_of inlined)"

	rejected 1 "--sarif will not overwrite" vhca check --sarif "$FILES/json" true
	rejected 1 "--json will not overwrite" vhca check --json "$JSON" true
	checked 0 --sarif "$JSON" -- env VHCA_NO_LIBRARY=1 "$CALLERS" direct
	json_says '.runs[0].results | length > 0 and
		all(.locations[0].physicalLocation.artifactLocation.uri == "./callers")'
}

# notes FIRST LAST: a line of the log for each.
notes() {
	seq -f 'finding name=objects-left reason=none count=1 stack_call=%.0f' "$1" "$2" |
		sed -E 's/[0-9]+$/& left=note-&/'
}

printed_notes() {
	grep -oP 'note-\K\d+' <<<"$REPORT" | xargs
}

test_notes_are_held_back_until_the_program_fails() {
	checked 0 --json $JSON -- "$LOGGER" < <(notes 1 20)
	equal "the notes of a success" "$(printed_notes)" '1 2 3'
	contains "the summary" "$REPORT" '20 reports'
	contains "the summary" "$REPORT" '--notes would print 17 more notes'
	json_says '.findings == [] and (.notes | length) == 20'

	checked 3 -- sh -c '"$0"; exit 3' "$LOGGER" < <(notes 1 20; notes 7 7)
	equal "the notes of a failure" "$(printed_notes)" '1 2 3 7 17 18 19 20'
	checked 0 --notes -- "$LOGGER" < <(notes 1 20)
	equal "all notes" "$(printed_notes)" "$(seq -s ' ' 20)"
}

# ended STATUS LINE...: sets PRINTED to the names of the reports of a program that logs those lines.
# A line without a kind is a finding's, and starts with its name.
ended() {
	checked "$1" --json $JSON -- sh -c '"$0"; exit $1' "$LOGGER" "$1" < <(
		printf '%s\n' "${@:2}" | sed -E '/^object /!s/^/finding count=1 name=/'
	)
	PRINTED=$(sed -nE 's/^vhca: (violation|hazard|note): ([^ ]*).*/\2/p' <<<"$REPORT" | xargs)
}

test_consequences_are_not_printed_beside_their_cause() {
	local waiting='receive-waiting reason=peer-silent qp=5 stack_post=0x1'
	local unpolled='completion-unpolled reason=armed cq=7 qp=5 stack_post=0x2'
	local failed='error-completion reason=failed qp=5 stack_post=0x3'
	local hazard='retries-exhausted reason=ack qp=5 stack_post=0x3'
	local refused='verb-refused reason=unknown'

	ended 1 "$waiting" "$unpolled" "$failed"
	equal "with no cause" "$PRINTED" 'receive-waiting completion-unpolled error-completion'
	ended 255 "$waiting" "$unpolled" "$failed" "$hazard"
	equal "after a hazard" "$PRINTED" retries-exhausted
	json_says '(.notes | length) == 3'
	ended 124 "$waiting" "$unpolled" "$failed" "$hazard"
	equal "in a hang" "$PRINTED" 'retries-exhausted receive-waiting completion-unpolled'
	ended 143 "$waiting" "$unpolled" 'completion-without-event reason=never cq=7'
	equal "for the same CQ" "$PRINTED" 'completion-without-event receive-waiting'
	ended 143 "$unpolled" 'queue-idle reason=none cq=7 qp=5 stack_post=0x2'
	equal "beside a note that is no cause" "$PRINTED" 'queue-idle completion-unpolled'
	ended 1 "$waiting" "$refused"
	equal "after a refusal" "$PRINTED" verb-refused
	ended 1 "$waiting" "$refused" 'object kind=qp number=5 event=created stack=0x1'
	equal "after a probe" "$PRINTED" 'verb-refused receive-waiting'
}

test_a_store_that_the_device_does_not_confirm_is_dropped() {
	checked 0 --json $JSON -- "$LOGGER" \
		<<<'finding name=send-buffer-changed changed=1 stack_post=0x1 stack_access=0x2'
	json_says '.findings == [] and .notes == []'
}

test_nonsense_in_the_log_stays_text() {
	mkfifo "$FILES/fifo"
	head -c 5000 "$CALLERS" >"$FILES/cut"
	checked 0 --json $JSON --sarif "$FILES/sarif" -- "$LOGGER" <<-END
		module id=0x1 path=$FILES/fifo
		module id=0x2 path=$FILES/cut
		module id=0x3 path=/\\x1b[2J%s\\x0a\\x
		module id=0x4 path=$CALLERS
		stack id=0x1 frames=0x1:0x10,0x2:0x1200,0x3:0x1,0x4:0x0,0x9:0x1,,:,x
		object kind=ring number=-1 event=created stack=0x1
		object kind=pd number=4294967295 event=melted
		no such kind of line = == =
		finding with nothing
		finding name=objects-left reason=none class=violation pid=1 stack_call=0x1 left=\\x1b[2J%n x=01.5
	END
	refuses grep -P '[^[:print:]]' <<<"$REPORT"
	contains "the report" "$REPORT" 'closed with \x1b[2J%n left'
	contains "the report" "$REPORT" "#0 ($FILES/fifo+0x10)"
	contains "the report" "$REPORT" '#2 (/\x1b[2J%s\x0a\x5cx+0x1)'
	json_says '.findings == [] and (.notes[1] | .class == "note" and .pid > 1 and .x == "01.5")'
	jq -e .runs "$FILES/sarif" >/dev/null
}

# The lines are more than the log holds. The QP's number takes the slot of an earlier one.
test_a_flood_of_objects_is_drained() {
	checked 0 -- "$LOGGER" < <(
		echo 'stack id=0x1 frames=0x0:0x0'
		seq -f 'object kind=qp number=%.0f event=created stack=0x2' 30000
		echo 'object kind=qp number=131073 event=created stack=0x1'
		echo 'finding name=objects-left reason=none count=1 kind=qp number=131073 left=note-1'
	)
	contains "the report" "$REPORT" $'was created here:\n    #0 (in no file)'
}
