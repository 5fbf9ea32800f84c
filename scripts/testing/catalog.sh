# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Which tests there are. A test's path is GROUP/NAME on the host, and
# GROUP/KERNEL/NAME in a guest.

readonly GUESTS=(6.12 6.1 debug pci) SOAK_GUESTS=(pci-debug latest kcsan threaded)

# run_guest GUEST ARGUMENT...: scripts/run, for a guest that may be more than a kernel.
run_guest() {
	case $1 in
	pci) "$TOP/scripts/run" --bus pci "${@:2}" ;;
	pci-debug) "$TOP/scripts/run" --bus pci --kernel debug "${@:2}" ;;
	threaded) VHCA_KERNEL_OPTIONS=threadirqs "$TOP/scripts/run" --kernel debug "${@:2}" ;;
	*) "$TOP/scripts/run" --kernel "$@" ;;
	esac
}

prefix() {
	sed "s|^|$1|"
}

# list_program NAME: build NAME-test, and print its tests.
list_program() {
	build_program "$TOP/tests" "$1-test"
	"$PROGRAMS/$1-test" --list | grep . || die "$1-test lists no tests"
}

# list_matches REGEX FILE...: print FILE/MATCH, less directory and suffix.
list_matches() {
	local regex=$1 file name
	shift

	for file; do
		name=${file##*/}
		grep -oP "$regex" "$file" | prefix "${name%.*}/" || true
	done | grep . || die "found no tests in $*"
}

# A function whose line ends in "# soak" is only for that.
list_functions() {
	local more='(?!.*# soak$)'

	[ -z "${VHCA_SOAK:-}" ] || more=
	list_matches '^test_\K\w+(?=\(\))'"$more" "$@"
}

list_kunit() {
	list_matches '^\s*KUNIT_CASE\w*\(\K\w+' "$@"
}

# list_scenarios KERNEL: a file's first "# Kernels:" line holds for all its
# tests, except for one that has such a line of its own above it. A kernel in
# parentheses is for the soak.
list_scenarios() {
	awk -v kernel="$1" -v soak="${VHCA_SOAK:-}" '
		FNR == 1 {
			usual = own = ""
			file = FILENAME
			gsub(/.*\/|\.sh$/, "", file)
		}
		/^# Kernels:/ { if (usual) own = $0 " "; else usual = $0 " " }
		/^test_[A-Za-z0-9_]+\(\)/ {
			kernels = own ? own : usual
			if (soak)
				gsub(/[()]/, "", kernels)
			if (index(kernels, " " kernel " "))
				print file "/" substr($0, 6, index($0, "(") - 6)
			own = ""
		}' "$TOP"/tests/scenarios/*.sh | grep . || die "found no scenarios for $1"
}

# scenarios_ask FIELD FILE: the words of the "# FIELD:" lines of the scenarios
# that FILE lists.
scenarios_ask() {
	local name

	awk -F/ '$1 == "scenario" { print $3 }' "$2" | sort -u | while read -r name; do
		sed -n "s/^# $1: //p" "$TOP/tests/scenarios/$name.sh"
	done | tr ' ' '\n' | sort -u
}

# usual_verbs KERNEL: the debug kernel takes minutes to reach the limits, and does so in the
# soak. To fill the device takes up to hours, so the soak's own guests do not.
usual_verbs() {
	case $1/${VHCA_SOAK:-} in
	debug/) grep -v ^rule18_ ;;
	pci-debug/* | latest/* | kcsan/* | threaded/*) grep -v _holds_all_ ;;
	*) cat ;;
	esac
}

list_tests() {
	local kernel verbs

	"$TOP/scripts/lint" --list | prefix lint/
	list_program device | prefix device/
	list_program daemon | prefix daemon/
	printf 'fuzz/%s\n' packet queue
	list_functions "$TOP"/tests/runner/*.sh | prefix runner/
	list_functions "$TOP"/tests/nodes/*.sh | prefix nodes/

	verbs=$(list_program verbs)
	for kernel in "${GUESTS[@]}" ${VHCA_SOAK:+"${SOAK_GUESTS[@]}"}; do
		usual_verbs "$kernel" <<<"$verbs" | prefix "verbs/$kernel/"
		case $kernel in
		debug) list_kunit "$TOP"/kunit/*.c ;;
		pci-debug) list_kunit "$TOP"/kunit/{arm,eq}_test.c ;;
		esac | prefix "kunit/$kernel/"
		list_scenarios "$kernel" | prefix "scenario/$kernel/"
		echo "guest/$kernel/ends_cleanly"
	done
}

# select_tests FILE [NAME...]: the tests in FILE that a NAME matches, and the
# final check of each guest that they need.
select_tests() {
	local -A chosen=()
	local all name test kernel found

	mapfile -t all <"$1"
	shift
	[ $# != 0 ] || set -- '*'

	for name; do
		found=false
		for test in "${all[@]}"; do
			# shellcheck disable=SC2053 # the name is a glob
			[[ /$test/ = */${name%/}/* ]] || continue
			kernel=${test#*/}
			chosen[$test]=1 found=true
			[[ $test =~ ^(runner|nodes)/ ]] || chosen[guest/${kernel%%/*}/ends_cleanly]=1
		done
		$found || die "no test matches '$name'; see scripts/test --list"
	done
	for test in "${all[@]}"; do
		[ -z "${chosen[$test]:-}" ] || echo "$test"
	done
}
