# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What happens to a PCI function from outside its guest. The soak uses the debug kernel.

installs rdmacm-utils fio libnvme1 libjson-c5
unpacks nvme-cli
builds verbs

# run_case CASE: run that function of tests/scenarios/pci.sh, and signal vhcad when it asks.
run_case() {
	local kernel=6.12 line run from to

	[ -z "${VHCA_SOAK:-}" ] || kernel=debug
	mkfifo "$1.in" "$1.out"
	VHCA_CASE=$1 NESTED=1 "$TOP/scripts/run" --bus pci --kernel $kernel --timeout 900 -- \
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
	run_case daemon_stops_and_then_dies
}

# The other device is as large as our register BAR, so that the driver has to look inside.
test_other_ivshmem_device_is_left_alone() {
	head -c 65536 /dev/urandom | tee other.before >other
	VHCA_QEMU_OPTIONS="-device ivshmem-plain,memdev=other,addr=10 \
		-object memory-backend-file,id=other,size=64K,share=on,mem-path=$PWD/other" \
		run_case other_ivshmem_device_is_left_alone
	cmp other other.before
}
