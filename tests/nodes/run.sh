# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What scripts/run --nodes promises.

all_run_on --quick host

probe() {
	record nodes-probe vm --nodes 2 -- "$TOP/tests/nodes/probe" <<<typed
}

test_nodes_know_their_places_and_the_first_has_stdin() {
	probe
	contains stdout "$OUT" "node0: rank 0 of 2, peers 192.0.2.2, input 'typed'"
	contains stdout "$OUT" "node1: rank 1 of 2, peers 192.0.2.1, input ''"
	equal stderr "$(grep ^node <<<"$ERR" | sort | xargs)" "node0: stderr node1: stderr"
}

test_nodes_have_addresses_and_no_route_out() {
	probe
	grep -E '^node0: GIDs (0000:){5}ffff:c000:0201 2001:0db8:(0000:){5}0001$' <<<"$OUT"
	grep -E '^node1: GIDs (0000:){5}ffff:c000:0202 2001:0db8:(0000:){5}0002$' <<<"$OUT"
	equal "nodes with only the link's routes" \
		"$(grep -c 'routes 192.0.2.0/24 2001:db8::/64 fe80::/64$' <<<"$OUT")" 2
}

test_node_that_is_done_still_takes_commands() {
	probe
	contains stdout "$OUT" "node0 answers in $(pwd -P)"
	contains stdout "$OUT" "on-node: status 9, complaint"
}

test_status_is_that_of_the_failure() {
	probe
	status_is 42
	contains stderr "$ERR" "node1: the command ended with status 42"
}

# Node 1 never ends by itself, and its report must outweigh node 0's status.
runs_on --all host
test_failure_stops_the_others_and_any_splat_counts() {
	# shellcheck disable=SC2016 # for the guests' shells
	record nodes-splat vm --nodes 2 -- sh -c '[ $VHCA_RANK = 0 ] || exec sleep infinity
		on-node node1 "echo BUG: on purpose >/dev/kmsg"; exit 3'
	status_is 123
	contains stderr "$ERR" "node1: the guest's kernel reported a bug"
	# A node that was told to stop, and did not time out, has come to unload the module.
	grep -E '^vhca [0-9]+ ' "${ERR##*kept in }"
	rm "${ERR##*kept in }"
}

runs_on --all host
test_each_of_four_nodes_reaches_each_other() {
	local bus

	for bus in virtual pci; do
		record nodes-four-$bus vm --nodes 4 --bus $bus -- "$TOP/tests/nodes/all-pairs"
		status_is 0
		equal "the pairs on the $bus bus" "$(sort <<<"$OUT" | xargs)" \
			'0-1 0-2 0-3 1-0 1-2 1-3 2-0 2-1 2-3 3-0 3-1 3-2'
	done
}

test_timeout_ends_all_nodes() {
	record nodes-timeout vm --nodes 2 --timeout 1 -- sleep infinity
	status_is 124
	rm "${ERR##*kept in }"
}

test_bad_options_are_explained() {
	record nodes-none vm --nodes 0 -- true
	status_is 125
	contains stderr "$ERR" "--nodes takes a number from 1 to 16, not '0'"
	record nodes-idle vm --nodes 2
	status_is 125
	contains stderr "$ERR" "--nodes needs a command"
}
