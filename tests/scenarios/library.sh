# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The newest rdma-core that Debian has, in the place of the host's.

all_run_on --soak latest
prepared_by need_latest_library

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"

readonly SYSTEM=$VHCA_PACKAGES/latest-rdma-core/system LEAST_PASSES=97

# The providers that a library looks for are listed in /etc.
use_latest_library() {
	mount --bind "$SYSTEM/etc/libibverbs.d" /etc/libibverbs.d
	at_exit umount /etc/libibverbs.d
}

with_it() {
	"$TOP/scripts/vm/with-usr" "$SYSTEM" "$@"
}

test_verbs() {
	use_latest_library
	VHCA_SOAK='' with_it "$VHCA_PROGRAMS/verbs-test"
}

test_its_own_suite() {
	local ran skipped

	use_latest_library
	cp -r "$SYSTEM/usr/share/doc/rdma-core/tests" "$FILES"
	rm "$FILES"/tests/test_{mlx5,efa,cuda}*
	gunzip "$FILES"/tests/*.gz
	with_it /usr/bin/python3 "$FILES/tests/run_tests.py" --dev vhca0 --gid "$(ipv4_gid vhca0)" -v \
		2>&1 | tee "$FILES/log"
	ran=$(grep -oP '^Ran \K\d+' "$FILES/log")
	skipped=$(grep -oP '^OK \(skipped=\K\d+(?=\)$)' "$FILES/log")
	note "$((ran - skipped)) tests pass, and $skipped are skipped"
	[ $((ran - skipped)) -ge $LEAST_PASSES ] || fail "only $((ran - skipped)) tests passed"
}
