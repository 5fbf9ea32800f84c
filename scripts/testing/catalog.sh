# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Which tests there are. A test's path is GROUP/NAME on the host, and
# GROUP/KERNEL/NAME in a guest. The catalog has a line "SET PATH" for each,
# with the smallest set that holds it: quick, all or soak.

# A placement says 6.12 for the default kernel, whichever that is here.
readonly GUESTS=("$DEFAULT_KERNEL" 6.1 debug pci nocheck) SOAK_GUESTS=(pci-debug latest kcsan threaded)
readonly HOST_GROUPS='lint|device|daemon|fuzz|runner|nodes' GUEST_GROUPS='verbs|stock|kunit|scenario'

# Where the tests run that are not shell functions, in the form of declare.sh.
declare -rA PLACEMENT=(
	[lint]='--quick host'
	[device]='--quick host'
	[daemon]='--quick host'
	[fuzz]='--quick host'
	[verbs]='--quick 6.12 pci --all 6.1 debug nocheck --soak pci-debug latest kcsan threaded'
	[stock]='--all 6.12 --soak pci debug'
	[kunit]='--quick debug --soak pci-debug'
)
# Of the stock tests, those that cannot run with the library
readonly STOCK_ONLY_PLACEMENT='--quick 6.12 --soak pci debug'

# Tests in another set than their group, or in none. The first expression that matches counts.
readonly EXCEPTIONS=(
	soak 'lint/(latest|arm64)'
	# The debug kernel takes minutes to reach the limits.
	soak 'verbs/debug/rule18_.*'
	# To fill the device takes up to hours.
	none 'verbs/(pci-debug|latest|kcsan|threaded)/.*_holds_all_.*'
	# These start a check, and that kernel's module has no checker.
	none 'verbs/nocheck/(checked_.*|.*_a_check(_.*)?)'
	soak 'kunit/pci-debug/(arm|eq)_test/.*'
	none 'kunit/pci-debug/.*'
)

# run_guest GUEST ARGUMENT...: scripts/run, for a guest that may be more than a kernel.
run_guest() {
	case $1 in
	pci) "$TOP/scripts/run" --bus pci "${@:2}" ;;
	pci-debug) "$TOP/scripts/run" --bus pci --kernel debug "${@:2}" ;;
	threaded) VHCA_KERNEL_OPTIONS=threadirqs "$TOP/scripts/run" --kernel debug "${@:2}" ;;
	*) "$TOP/scripts/run" --kernel "$@" ;;
	esac
}

has_guest() {
	case $1 in
	pci) ;;
	pci-debug | threaded) has_kernel debug ;;
	*) has_kernel "$1" ;;
	esac
}

# place GROUP PLACEMENT NAME...: print the catalog's lines.
place() {
	local set='' prefix word

	[ $# -gt 2 ] || return 0
	for word in ${2//6.12/$DEFAULT_KERNEL}; do
		if [[ $word =~ ^--(quick|all|soak)$ ]]; then
			set=${word#--}
			continue
		elif [[ $set && $1 =~ $HOST_GROUPS && $word = host ]]; then
			prefix=$1
		elif [[ $set && $1 =~ $GUEST_GROUPS && " ${GUESTS[*]} ${SOAK_GUESTS[*]} " = *" $word "* ]]; then
			has_guest "$word" || continue
			prefix=$1/$word
		else
			die "$1/$3 cannot run on '$2'; see scripts/testing/declare.sh"
		fi
		printf "$set $prefix/%s\n" "${@:3}"
	done
}

# place_lines GROUP CMD...: the tests that CMD prints.
place_lines() {
	local text names

	text=$("${@:2}")
	[ "$text" ] || die "found no tests of $1"
	mapfile -t names <<<"$text"
	place "$1" "${PLACEMENT[$1]}" "${names[@]}"
}

# read_declarations FILE: in a subshell. The variables of a guest are not set here.
read_declarations() {
	set +u
	. "$TOP/scripts/testing/declare.sh"
	# shellcheck source=/dev/null
	. "$1"
}

# place_functions GROUP FILE [PLACEMENT]: in their order, less those of files that it sources.
place_functions() (
	local name=${2##*/} function line file placement at=0 functions

	read_declarations "$2"
	mapfile -t functions < <(compgen -A function test_)
	# This makes "declare -F" say where a function is defined.
	shopt -s extdebug
	declare -F "${functions[@]}" | sort -k2n | while read -r function line file; do
		[ "$file" = "$2" ] || continue
		placement=${PLACEMENTS[$2]:-${3:?$2 lacks all_run_on}}
		for (( ; at < line; at++)); do
			placement=${PLACEMENTS[$2:$at]-$placement}
		done
		place "$1" "$placement" "${name%.sh}/${function#test_}"
	done
)

# place_directory GROUP DIR [PLACEMENT]
place_directory() {
	local file

	grep -l ^test_ "$TOP/tests/$2"/*.sh | while read -r file; do
		place_functions "$1" "$file" "${3:-}"
	done
}

# list_program NAME [OPTION]: build NAME-test, and print its tests.
list_program() {
	build_program "$TOP/tests" "$1-test"
	"$PROGRAMS/$1-test" "${@:2}" --list
}

list_kunit() {
	(cd "$TOP/kunit" && grep -oP '^\s*KUNIT_CASE\w*\(\K\w+' -- *.c) | sed 's|\.c:|/|'
}

place_stock() {
	local usual stock names

	usual=$(list_program verbs)
	stock=$("$PROGRAMS/verbs-test" --stock --list)
	mapfile -t names < <(grep -Fx "$usual" <<<"$stock")
	place stock "${PLACEMENT[stock]}" "${names[@]}"
	mapfile -t names < <(grep -Fxv "$usual" <<<"$stock")
	place stock "$STOCK_ONLY_PLACEMENT" "${names[@]}"
}

# may_match GROUP [NAME...]: whether a NAME can match a test of that program, whatever its
# tests are called. If none can, the program need not be built to ask it.
may_match() {
	local name prefix

	[ $# != 1 ] || return 0
	for name in "${@:2}"; do
		name=${name%/}
		[[ $name = */* || $name =~ ^($HOST_GROUPS|$GUEST_GROUPS)$ ]] || return 0
		while read -r _ prefix; do
			# shellcheck disable=SC2053 # the name is a glob
			[[ /$prefix != */${name%/*}/* ]] || return 0
		done < <(place "$1" "${PLACEMENT[$1]}" '')
	done
	return 1
}

apply_exceptions() {
	awk -v table="${EXCEPTIONS[*]}" '
		BEGIN { count = split(table, word) }
		{
			for (i = 1; i < count && $2 !~ "^" word[i + 1] "$"; i += 2)
				;
			if (i < count)
				$1 = word[i]
		}
		$1 != "none"'
}

# catalog [NAME...]: all tests, or at least those that a NAME matches.
catalog() {
	local group

	{
		place_lines lint "$TOP/scripts/lint" --list
		for group in device daemon; do
			! may_match $group "$@" || place_lines $group list_program $group
		done
		place_lines fuzz printf '%s\n' packet queue
		place_directory runner runner '--all host'
		place_directory nodes nodes '--all host'
		! may_match verbs "$@" || place_lines verbs list_program verbs
		! may_match stock "$@" || place_stock
		place_lines kunit list_kunit
		place_directory scenario scenarios
	} | apply_exceptions
}

# list_tests SET [NAME...]: the host's tests, then each guest's with its final check.
list_tests() {
	catalog "${@:2}" | awk -v set="$1" -v host="^($HOST_GROUPS)\$" \
		-v guests="${GUESTS[*]} ${SOAK_GUESTS[*]}" '
		BEGIN { size["quick"] = 1; size["all"] = 2; size["soak"] = 3 }
		size[$1] <= size[set] {
			split($2, part, "/")
			if (part[1] ~ host)
				print $2
			else
				tests[part[2]] = tests[part[2]] $2 "\n"
		}
		END {
			count = split(guests, guest)
			for (i = 1; i <= count; i++)
				if (guest[i] in tests)
					print tests[guest[i]] "guest/" guest[i] "/ends_cleanly"
		}'
}

# declared NEED FILE: the words that the shell tests in FILE have declared with NEED.
declared() {
	local file

	awk -F/ '$1 == "scenario" { print "scenarios/" $3 } $1 ~ /^(runner|nodes)$/ { print $1 "/" $2 }' "$2" |
		sort -u | while read -r file; do
		(read_declarations "$TOP/tests/$file.sh" && echo "${NEEDS[$1]}")
	done | xargs -rn 1 | sort -u
}

# select_tests FILE [NAME...]: the tests in FILE that a NAME matches, and the
# final check of each guest that they need.
select_tests() {
	local -A chosen=()
	local all name test found

	mapfile -t all <"$1"
	shift
	[ $# != 0 ] || set -- '*'

	for name; do
		found=false
		for test in "${all[@]}"; do
			# shellcheck disable=SC2053 # the name is a glob
			[[ /$test/ = */${name%/}/* ]] || continue
			chosen[$test]=1 found=true
			[[ ! $test =~ ^($GUEST_GROUPS)/([^/]+) ]] ||
				chosen[guest/${BASH_REMATCH[2]}/ends_cleanly]=1
		done
		$found || die "no test matches '$name'; see scripts/test --all --list"
	done
	for test in "${all[@]}"; do
		[ -z "${chosen[$test]:-}" ] || echo "$test"
	done
}
