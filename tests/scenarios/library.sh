# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Newer releases of rdma-core in the place of the host's: that of the next Debian, and the newest
# that Debian has.

all_run_on --soak latest
prepared_by need_newer_library need_latest_library
builds loading

# shellcheck source=tests/scenarios/consumer.sh
. "$TOP/tests/scenarios/consumer.sh"

readonly LEAST_PASSES=139

# use_library newer|latest. The providers that a library looks for are listed in /etc.
use_library() {
	SYSTEM=$VHCA_PACKAGES/$1-rdma-core/system
	mount --bind "$SYSTEM/etc/libibverbs.d" /etc/libibverbs.d
	at_exit umount /etc/libibverbs.d
}

with_library() {
	"$TOP/scripts/vm/with-usr" "$SYSTEM" "$@"
}

# run_verbs newer|latest
run_verbs() {
	local said provider

	use_library "$1"
	said=$(with_library "$VHCA_PROGRAMS/loopback" -x vhca0 2>&1)
	provider=("$SYSTEM"/usr/lib/*/libibverbs/librxe-*.so)
	equal "what polls" "$said" "vhca0: /run/vhca/lib/libvhca-${provider[0]##*-}"
	VHCA_SOAK='' with_library "$VHCA_PROGRAMS/verbs-test"
}

runs_on --soak 6.12 pci
test_verbs_with_the_newer() {
	run_verbs newer
}

runs_on --soak 6.12 pci latest
test_verbs_with_the_latest() {
	run_verbs latest
}

test_its_own_suite() {
	local ran skipped reason

	use_library latest
	cp -r "$SYSTEM/usr/share/doc/rdma-core/tests" "$FILES"
	rm "$FILES"/tests/test_{mlx5,efa,cuda}*
	gunzip "$FILES"/tests/*.gz
	with_library /usr/bin/python3 "$FILES/tests/run_tests.py" --dev vhca0 --gid "$(ipv4_gid vhca0)" -v \
		2>&1 | tee "$FILES/log"
	ran=$(grep -oP '^Ran \K\d+' "$FILES/log")
	skipped=$(grep -oP '^OK \(skipped=\K\d+(?=\)$)' "$FILES/log")
	note "$((ran - skipped)) tests pass, and $skipped are skipped"
	[ $((ran - skipped)) -ge $LEAST_PASSES ] || fail "only $((ran - skipped)) tests passed"
	grep -oP ' skipped \K.*' "$FILES/log" | sort | uniq -c | while read -r reason; do
		note "skipped: $reason"
	done
	refuses grep -iE ' skipped .*(odp|on.demand|advise|prefetch)' "$FILES/log"
}
