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

list_kunit() {
	list_matches '^\s*KUNIT_CASE\w*\(\K\w+' "$@"
}

# read_declarations FILE: in a subshell. The variables of a guest are not set here.
read_declarations() {
	set +u
	. "$TOP/scripts/testing/declare.sh"
	# shellcheck source=/dev/null
	. "$1"
}

# place PATH PLACEMENT...: print "SET KERNEL PATH" for each kernel.
place() {
	local set='' word

	for word in "${@:2}"; do
		case $word in
		--quick | --all | --soak) set=${word#--} ;;
		*)
			[[ $set && " host ${GUESTS[*]} ${SOAK_GUESTS[*]} " = *" $word "* ]] ||
				die "$1 cannot run on '${*:2}'; see scripts/testing/declare.sh"
			echo "$set $word $1"
			;;
		esac
	done
}

# place_functions FILE [PLACEMENT]: its tests in their order, less those of files that it sources.
place_functions() (
	local name=${1##*/} function line file placement at=0 functions

	read_declarations "$1"
	mapfile -t functions < <(compgen -A function test_)
	# This makes "declare -F" say where a function is defined.
	shopt -s extdebug
	declare -F "${functions[@]}" | sort -k2n | while read -r function line file; do
		[ "$file" = "$1" ] || continue
		placement=${PLACEMENTS[$1]:-${2:?$1 lacks all_run_on}}
		for (( ; at < line; at++)); do
			placement=${PLACEMENTS[$1:$at]-$placement}
		done
		# shellcheck disable=SC2086 # it is words
		place "${name%.sh}/${function#test_}" $placement
	done
)

# place_directory DIR [PLACEMENT]
place_directory() {
	local file

	grep -l ^test_ "$TOP/tests/$1"/*.sh | while read -r file; do
		place_functions "$file" "${2:-}"
	done
}

# placed_on KERNEL: filter the output of place.
placed_on() {
	awk -v kernel="$1" -v soak="${VHCA_SOAK:-}" '$2 == kernel && (soak || $1 != "soak") { print $3 }'
}

# scenarios_ask NEED FILE: what the scenarios that FILE lists have declared.
scenarios_ask() {
	local name

	awk -F/ '$1 == "scenario" { print $3 }' "$2" | sort -u | while read -r name; do
		(read_declarations "$TOP/tests/scenarios/$name.sh" && echo "${NEEDS[$1]}")
	done | xargs -rn 1 | sort -u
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
	local kernel verbs scenarios

	"$TOP/scripts/lint" --list | prefix lint/
	list_program device | prefix device/
	list_program daemon | prefix daemon/
	printf 'fuzz/%s\n' packet queue
	place_directory runner '--all host' | placed_on host |
		if [ "${VHCA_SOAK:-}" ]; then cat; else grep -v /the_packages_work_; fi | prefix runner/
	place_directory nodes '--all host' | placed_on host | prefix nodes/

	verbs=$(list_program verbs)
	scenarios=$(place_directory scenarios)
	for kernel in "${GUESTS[@]}" ${VHCA_SOAK:+"${SOAK_GUESTS[@]}"}; do
		usual_verbs "$kernel" <<<"$verbs" | prefix "verbs/$kernel/"
		case $kernel in
		debug) list_kunit "$TOP"/kunit/*.c ;;
		pci-debug) list_kunit "$TOP"/kunit/{arm,eq}_test.c ;;
		esac | prefix "kunit/$kernel/"
		placed_on "$kernel" <<<"$scenarios" | prefix "scenario/$kernel/"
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
