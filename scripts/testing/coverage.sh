# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Which lines of drivers/ the tests run, in the guests whose kernel has gcov. Each leaves
# its counts in the scratch directory. What the device's user-space build runs is not counted.

# shellcheck disable=SC2034 # for scripts/test
readonly COVERED_TESTS=(kunit verbs/debug scenario/debug scenario/pci-debug/pci)
# shellcheck disable=SC2034 # likewise
readonly TOO_LONG_TO_COVER='all_faults_together|_holds_all_|allocation_of_the_module'
readonly LEAST_PERCENT=90
# Event queues, interrupts and arming
readonly EVERY_LINE=(hca/eq.c hca/cq.c hca/core_cq.c device/queue/eq.c device/queue/cq.c
	bus/virtual/irq.c)

start_coverage() {
	export VHCA_COVERAGE=1
	# The larger sizes reach no more lines.
	unset VHCA_SOAK
}

# counted_lines OUTPUT: FILE LINE COUNT for each line that has code.
counted_lines() {
	gcov --stdout "$SCRATCH"/gcov-*/*.gcda | awk -F: '
		$2 + 0 == 0 && $3 == "Source" { file = sub(/.*drivers\/vhca\//, "", $4) ? $4 : "" }
		file && $2 + 0 && $1 !~ /-/ { counts[file " " ($2 + 0)] += $1 }
		END { for (line in counts) print line, counts[line] }' | sort -k1,1 -k2n >"$1"
}

# verdict NAME CMD...
verdict() {
	local status=0

	start_timer
	"${@:2}" || status=$?
	result $status "coverage/$1"
}

enough_lines() {
	awk -v least=$LEAST_PERCENT '
		function add(part) { lines[part]++; run[part] += $3 > 0 }
		{ add("drivers/"); sub(/[^\/]*$/, "", $1); if ($1) add("drivers/vhca/" $1) }
		END {
			for (part in lines)
				printf "# %-28s %5d of %5d lines, %.1f%%\n", part, run[part],
					lines[part], 100 * run[part] / lines[part] | "sort"
			close("sort")
			exit !NR || 100 * run["drivers/"] < least * lines["drivers/"]
		}' "$1"
}

# all_lines FILE SOURCE
all_lines() {
	awk -v file="$2" '
		$1 == file { lines++ }
		$1 == file && !$3 { print "# " file ":" $2 " is never run"; missed++ }
		END { exit !lines || missed }' "$1"
}

report_coverage() {
	local counts=$WORK/coverage file

	verdict is_readable counted_lines "$counts"
	echo "# The count of each line is in $counts"
	verdict enough_lines enough_lines "$counts"
	for file in "${EVERY_LINE[@]}"; do
		verdict "every_line/$file" all_lines "$counts" "$file"
	done
}
