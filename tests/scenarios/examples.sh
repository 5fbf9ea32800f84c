# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# vhca check catches each mistake of tests/examples, and finds nothing in its cure.

all_run_on --all 6.12 --soak pci pci-debug
installs jq
builds examples

readonly FOUND=66

# run_checked FINDING wrong|cured N: variant N under seed N. Prints the exit status.
run_checked() {
	local status=0

	timeout --foreground 60 vhca check --hazards --seed "$3" --json "$REPORTS/$2-$3.json" -- \
		"$VHCA_PROGRAMS/example" "$@" >"$REPORTS/$2-$3.log" 2>&1 || status=$?
	echo $status
}

# A line for each report, "wrong-3: CLASS/NAME/REASON ...". jq is too slow to start for each.
summarize() {
	jq -r '(input_filename | sub(".*/"; "") | rtrimstr(".json")) + ":" +
		([.findings[] | " \(.class)/\(.name)/\(.reason // "")"] | add // "") +
		(if .lost > 0 then " lost" else "" end)' "$REPORTS"/*.json
}

# explain RUN MESSAGE
explain() {
	echo "$1: $2"
	sed 's/^/    /' "$REPORTS/$1.log"
}

# catches CLASS FINDING 'VARIANT...' [REASON...]: the variants take the reasons in turn, and
# the first three are also run cured. The soak runs all twenty both ways, and forgives one miss.
catches() {
	local class=$1 finding=$2 reasons=("${@:4}") variants misses=0 caught=0 clean=0
	local -A status found
	local cures n run findings wanted

	read -ra variants <<<"$3"
	cures=("${variants[@]:0:3}")
	[ -z "${VHCA_SOAK:-}" ] || variants=({0..19}) cures=({0..19}) misses=1
	REPORTS=$(mktemp -dp /run)

	for n in "${variants[@]}"; do
		status[wrong-$n]=$(run_checked "$finding" wrong "$n")
	done
	for n in "${cures[@]}"; do
		status[cured-$n]=$(run_checked "$finding" cured "$n")
	done
	while IFS=: read -r run findings; do
		found[$run]=$findings
	done < <(summarize)

	for n in "${variants[@]}"; do
		wanted=$class/$finding/
		[ ${#reasons[@]} = 0 ] || wanted+="${reasons[n % ${#reasons[@]}]} "
		run=wrong-$n
		if [[ ${status[$run]} = "$FOUND" && "${found[$run]:-} " = *" $wanted"* ]]; then
			caught=$((caught + 1))
		else
			explain "$run" "status ${status[$run]}, and no $wanted in:${found[$run]:-}"
		fi
	done
	for n in "${cures[@]}"; do
		run=cured-$n
		if [[ ${status[$run]} = 0 && -z ${found[$run]-no report} ]]; then
			clean=$((clean + 1))
		else
			explain "$run" "status ${status[$run]}, with:${found[$run]- no report}"
		fi
	done

	echo "$finding: $caught of ${#variants[@]} mistakes caught, $clean of ${#cures[@]} cures clean"
	[ $((caught + misses)) -ge ${#variants[@]} ] || fail "too many mistakes were missed"
	[ $clean = ${#cures[@]} ] || fail "a cure failed or got a finding"
}

test_send_queue_unsignaled() {
	catches violation send-queue-unsignaled 2
}

runs_on --quick 6.12 --all pci --soak pci-debug
test_send_buffer_changed() {
	catches violation send-buffer-changed '0 1 2'
}

# catches_bad_keys 'VARIANT...'
catches_bad_keys() {
	catches violation bad-key "$1" \
		unknown deregistered foreign-pd rkey-as-lkey lkey-as-rkey rights before-start past-end
}

test_bad_key() {
	catches_bad_keys '0 3 4 5 7 9 14 18'
}

runs_on --all 6.12 --soak debug
test_bad_key_on_the_wire() {
	vhca set force_wire=1
	catches_bad_keys '3 7'
	above vhca0 packets_sent 0
}

test_cq_overrun() {
	catches violation cq-overrun 9
}

test_queue_overposted() {
	catches hazard queue-overposted '0 2 4' send send receive
}

test_cq_overcommitted() {
	catches hazard cq-overcommitted '0 2'
}

test_region_in_use() {
	catches hazard region-in-use '0 3'
}

# How the driver knows ib_uverbs' cleanup depends on the kernel.
runs_on --all 6.12 6.1 --soak pci latest
test_address_handle_in_use() {
	catches hazard address-handle-in-use '0 1 2'
}

runs_on --all 6.12 pci --soak pci-debug
test_cqe_stranded() {
	catches hazard cqe-stranded 0
}

test_retries_exhausted() {
	catches hazard retries-exhausted '0 1 2 3 4' peer-qp peer-ready peer-psn peer-receive
}

test_bad_path_mtu() {
	catches hazard bad-path-mtu '0 2' peer-mtu
	ip link set vhcanet0 mtu 1500
	wait_for "the port's MTU to fall" sh -c 'ibv_devinfo | grep -q "active_mtu:.*1024"'
	catches hazard bad-path-mtu 1 port-mtu
}
