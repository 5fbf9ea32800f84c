# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# An NFS server on RDMA's port 20049 in the guest, after guest.sh. $VHCA_PACKAGES has the
# packages nfs-common and nfs-kernel-server.

readonly NFS_STATE=/run/nfs-server
NFS_MOUNTS=() NFS_DAEMONS=()

# nfs_mount_new TYPE DIR
nfs_mount_new() {
	mkdir -p "$2"
	mount -t "$1" none "$2"
	NFS_MOUNTS+=("$2")
}

# nfs_start_daemon PROGRAM ARGUMENT...: each logs that it is starting once it is set up.
nfs_start_daemon() {
	"$@" --foreground 2>"$NFS_STATE/$1" &
	NFS_DAEMONS+=($!)
	wait_for "$1" grep -qsi starting "$NFS_STATE/$1"
}

# nfs_serve DIR: export a new tmpfs there. Version 4 alone needs no rpcbind. nfsdcld knows of no
# earlier clients, which spares the server its grace period.
nfs_serve() {
	use_unpacked nfs-common nfs-kernel-server
	modprobe -a nfsd nfsv4 rpcrdma
	nfs_mount_new nfsd /proc/fs/nfsd
	nfs_mount_new tmpfs "$1"
	nfs_mount_new tmpfs /var/lib/nfs
	nfs_mount_new rpc_pipefs $NFS_STATE/pipes
	touch /var/lib/nfs/{etab,rmtab}

	exportfs -i -o rw,fsid=0,insecure,no_root_squash,no_subtree_check "*:$1"
	nfs_start_daemon nfsdcld --debug --pipefsdir $NFS_STATE/pipes
	nfs_start_daemon rpc.mountd --no-nfs-version 2 --no-nfs-version 3
	rpc.nfsd --no-nfs-version 3 --rdma=20049 --grace-time 10 2
}

nfs_unserve() {
	rpc.nfsd 0
	kill "${NFS_DAEMONS[@]}"
	wait "${NFS_DAEMONS[@]}" || true
	exportfs -f
	umount "${NFS_MOUNTS[@]}"
	rm -r $NFS_STATE
}
