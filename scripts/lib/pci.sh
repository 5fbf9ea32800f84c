# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The PCI bus: one vhcad for all guests of a run, and QEMU's options for reaching it.

# need_daemon: sets DAEMON to a copy that no other run's build can change.
need_daemon() {
	local dir=$WORK/daemon changes

	need_packages zlib1g-dev
	DAEMON=$SCRATCH/vhcad
	mkdir -p "$dir"
	(
		flock 9
		changes=$(copy_sources "$dir")
		if [ -n "$changes" ] || [ ! -e "$dir/.done" ]; then
			rm -f "$dir/.done"
			step "building vhcad" env -i PATH="$PATH" make -C "$dir" daemon
			touch "$dir/.done"
		fi
		cp "$dir/tools/vhcad/vhcad" "$DAEMON"
	) 9>"$dir.lock"
}

# The service vector, the asynchronous EQ's, and one for each CPU.
pci_vectors() {
	echo $((CPUS + 2))
}

# start_daemon GUESTS
start_daemon() {
	local names

	need_daemon
	mapfile -t names < <(seq -f guest%g 0 $(($1 - 1)))
	mkfifo "$SCRATCH/ready"
	env -C "$SCRATCH" setpriv --pdeathsig KILL "$DAEMON" --memory "$MEMORY" \
		--vectors "$(pci_vectors)" "${names[@]}" >"$SCRATCH/ready" </dev/null &
	read -r <"$SCRATCH/ready" || die "vhcad did not start"
}

# add_function_options RANK. Behind a bridge of its own, the function can be reset.
# The loader clears the boot id of include/vhca/pci.h whenever the guest is reset.
add_function_options() {
	OPTIONS+=(-machine memory-backend=ram
		-object "memory-backend-file,id=ram,size=$MEMORY,share=on,mem-path=guest$1.ram"
		-chardev "socket,id=vhcad,path=guest$1.socket"
		-device "pci-bridge,id=bridge,chassis_nr=1,shpc=off"
		-device "ivshmem-doorbell,chardev=vhcad,vectors=$(pci_vectors),bus=bridge,addr=1"
		-device "loader,addr=0x4f0,data=0,data-len=4")
}
