// SPDX-License-Identifier: GPL-2.0
/* fio, on a null disk that each device serves to itself as /run/disks/DEVICE. */

#include <err.h>

#include "bench.h"

#define RANDOM "--rw randread --bs 4k"
#define SEQUENTIAL "--rw read --bs 128k"

struct reads {
	double kib;
	double kib_per_second;
};

static struct reads run_reads(enum device on, const char *pattern)
{
	struct reads reads;
	char command[256];
	FILE *output;

	snprintf(command, sizeof(command),
		 "fio --name bench --filename /run/disks/%s %s --direct 1 --ioengine libaio %s",
		 devices[on].name, pattern,
		 "--iodepth 32 --time_based --runtime 1 --norandommap --gtod_reduce 1 --minimal");
	output = popen(command, "r");
	must(output);
	if (fscanf(output, "3;%*[^;];bench;%*d;0;%lf;%lf;%*[^\n]", &reads.kib,
		   &reads.kib_per_second) != 2 || pclose(output) || !reads.kib)
		errx(1, "this failed: %s", command);
	return reads;
}

static void sample_vhca(enum device device, enum figure rate, enum figure interrupt_count)
{
	double before = read_counter(device, "interrupts");
	struct reads reads = run_reads(device, RANDOM);

	record(rate, VHCA, reads.kib_per_second / 4 / 1000);
	record(interrupt_count, VHCA,
	       100 * (read_counter(device, "interrupts") - before) / (reads.kib / 4));
}

void measure_nvme(void)
{
	sample_vhca(UNMODERATED, NVME_RANDOM_UNMODERATED, NVME_INTERRUPTS_UNMODERATED);
	sample_vhca(VHCA, NVME_RANDOM, NVME_INTERRUPTS);
	for_each_device()
		if (device != VHCA)
			record(NVME_RANDOM, device,
			       run_reads(device, RANDOM).kib_per_second / 4 / 1000);
	for_each_device()
		record(NVME_SEQUENTIAL, device, run_reads(device, SEQUENTIAL).kib_per_second / KIB);
}
