# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What happens to a PCI function from outside its guest. The soak uses the debug kernel.

installs rdmacm-utils fio libnvme1 libjson-c5
unpacks nvme-cli
builds verbs

# tell STORY: one of tests/scenarios/pci.sh, whose requests for signals we carry out.
tell() {
	local kernel=6.12 line run from to

	[ -z "${VHCA_SOAK:-}" ] || kernel=debug
	mkfifo "$1.in" "$1.out"
	VHCA_STORY=$1 NESTED=1 "$TOP/scripts/run" --bus pci --kernel $kernel --timeout 900 -- \
		"$TOP/scripts/testing/run-function" "$TOP/tests/scenarios" pci/for_the_runner \
		<"$1.in" >"$1.out" &
	run=$!
	exec {to}>"$1.in" {from}<"$1.out"
	while IFS= read -r line <&"$from"; do
		echo "$line"
		[[ $line = 'signal '* ]] || continue
		kill -"${line#signal }" "$(pgrep -x -P $run vhcad)"
		echo >&"$to"
	done
	wait $run
}

runs_on --soak host
test_daemon_stops_and_then_dies() {
	tell daemon_stops_and_then_dies
}

# The stranger is as large as our register BAR, so that the driver has to look inside.
test_stranger_stays() {
	head -c 65536 /dev/urandom | tee stranger.before >stranger
	VHCA_QEMU_OPTIONS="-device ivshmem-plain,memdev=stranger,addr=10 \
		-object memory-backend-file,id=stranger,size=64K,share=on,mem-path=$PWD/stranger" \
		tell stranger_stays
	cmp stranger stranger.before
}
