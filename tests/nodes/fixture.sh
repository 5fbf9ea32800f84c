# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Tests with two guests. They run on the host, as those of tests/runner do.

# shellcheck source=tests/runner/fixture.sh
. "$TOP/tests/runner/fixture.sh"

# from_library FUNCTION ARGUMENT...: one of scripts/lib's. Prints the cache's path.
from_library() {
	# shellcheck disable=SC2016 # for the inner shell
	bash -c '. "$0/scripts/lib/common.sh"; "$@"; echo "$CACHE"' "$TOP" "$@"
}

# counted NAME: its value in the statistics that the command has printed.
counted() {
	grep -oP "^link vhca0/1.* $1 \K\d+" <<<"$OUT" || fail "no counter $1 in: $OUT"
}

# counted_over LEAST NAME...
counted_over() {
	local name count

	for name in "${@:2}"; do
		count=$(counted "$name")
		[ "$count" -gt "$1" ] || fail "$name is only $count"
	done
}
