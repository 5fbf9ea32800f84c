// SPDX-License-Identifier: GPL-2.0
/*
 * fio, on what each device serves to itself: a null disk as /run/disks/DEVICE, and a file in memory
 * by NFS.
 */

#include <err.h>
#include <unistd.h>

#include "bench.h"

#define RANDOM "--rw randread --bs 4k"
#define SEQUENTIAL "--rw read --bs 128k"
#define DEPTH " --iodepth 32"
#define DIRECT "--direct 1 --ioengine libaio --norandommap"
#define TIMED "--time_based --runtime 1 --gtod_reduce 1 --minimal"
/* Fields 6 and 7 of fio's terse output are about reads, and 47 and 48 about writes. */
#define TOTALS "awk -F ';' '!$5 { print $6 + $47, $7 + $48 }'"
#define MOUNT "/run/imported"

struct transfers {
	double kib;
	double kib_per_second;
};

static struct transfers run_fio(const char *directory, const char *file, const char *pattern)
{
	const char *line = run("fio --name bench --filename %s/%s %s %s %s | %s", directory, file,
			       pattern, DIRECT, TIMED, TOTALS);
	struct transfers done;

	if (sscanf(line, "%lf %lf", &done.kib, &done.kib_per_second) != 2 || !done.kib)
		errx(1, "fio %s has failed on %s/%s", pattern, directory, file);
	return done;
}

#define run_reads(device, pattern) \
	run_fio("/run/disks", devices[device].name, pattern DEPTH)

static void sample_vhca(enum device device, enum figure rate, enum figure interrupt_count)
{
	double before = read_counter(device, "interrupts");
	struct transfers reads = run_reads(device, RANDOM);

	record(rate, VHCA, reads.kib_per_second / 4 / 1000);
	record(interrupt_count, VHCA,
	       100 * (read_counter(device, "interrupts") - before) / (reads.kib / 4));
}

void measure_nvme(void)
{
	if (!access("/run/disks/loop", F_OK))
		record(NVME_LOOP, VHCA,
		       run_fio("/run/disks", "loop", RANDOM DEPTH).kib_per_second / 4 / 1000);
	sample_vhca(UNMODERATED, NVME_RANDOM_UNMODERATED, NVME_INTERRUPTS_UNMODERATED);
	sample_vhca(VHCA, NVME_RANDOM, NVME_INTERRUPTS);
	for_each_device()
		if (device != VHCA)
			record(NVME_RANDOM, device,
			       run_reads(device, RANDOM).kib_per_second / 4 / 1000);
	for_each_device()
		record(NVME_SINGLE, device,
		       run_fio("/run/disks", devices[device].name, RANDOM).kib_per_second / 4000);
	for_each_device()
		record(NVME_SEQUENTIAL, device, run_reads(device, SEQUENTIAL).kib_per_second / KIB);
}

#define nfs_kib_per_second(pattern) run_fio(MOUNT, "file", pattern).kib_per_second

/* One mount at a time, since the client would share a connection among those of one server. */
void measure_nfs(void)
{
	for_each_device() {
		run("mount.nfs4 %s:/ " MOUNT " -o proto=rdma,port=20049", devices[device].address);
		record(NFS_RANDOM, device,
		       nfs_kib_per_second("--rw randread --bs 3000 --iodepth 32") * KIB / 3e6);
		record(NFS_SEQUENTIAL, device,
		       nfs_kib_per_second("--rw read --bs 1000000 --iodepth 4") / KIB);
		record(NFS_WRITES, device,
		       nfs_kib_per_second("--rw write --bs 1000000 --iodepth 4") / KIB);
		run("umount --internal-only " MOUNT);
	}
}
