// SPDX-License-Identifier: GPL-2.0

#include <sys/utsname.h>
#include <unistd.h>

#include "bench.h"

#define TITLE_WIDTH 46

static const struct description figures[SWEEP_BANDWIDTH] = {
	[WRITE_BANDWIDTH] = { "write_bandwidth", "64 KiB write", "MiB/s" },
	[READ_BANDWIDTH] = { "read_bandwidth", "64 KiB read", "MiB/s" },
	[SEND_BANDWIDTH] = { "send_bandwidth", "64 KiB send", "MiB/s" },
	[SINGLE_WRITES] = { "single_writes", "64 B writes, 1 per doorbell", "1000/s" },
	[LISTED_WRITES] = { "listed_writes", "64 B writes, 32 per doorbell", "1000/s" },
	[SEND_LATENCY] = { "send_latency", "send latency", "us", true },
	[SEND_LATENCY_99] = { "send_latency_99", "send latency, 99th percentile", "us", true },
	[READ_LATENCY] = { "read_latency", "read latency", "us", true },
	[EVENT_LATENCY] = { "event_latency", "send latency with events", "us", true },
	[NVME_RANDOM] = { "nvme_random", "NVMe 4 KiB random reads", "1000/s" },
	[NVME_SINGLE] = { "nvme_single", "NVMe 4 KiB reads, one at a time", "1000/s" },
	[NVME_SEQUENTIAL] = { "nvme_sequential", "NVMe 128 KiB sequential reads", "MiB/s" },
	[NFS_RANDOM] = { "nfs_random", "NFS 3,000 B random reads", "1000/s" },
	[NFS_SEQUENTIAL] = { "nfs_sequential", "NFS 1 MB sequential reads", "MiB/s" },
	[NFS_WRITES] = { "nfs_writes", "NFS 1 MB sequential writes", "MiB/s" },
	[ALLREDUCE_SMALL] = { "allreduce_small", "MPI_Allreduce of 100 B", "us", true },
	[ALLREDUCE_LARGE] = { "allreduce_large", "MPI_Allreduce of 1 MB", "us", true },
	[NULL_CALL] = { "null_call", "floor: a null system call", "us", true },
	[PIPE_WAKEUP] = { "pipe_wakeup", "floor: waking the other CPU by a pipe", "us", true },
	[KERNEL_COPY] = { "kernel_copy", "floor: a 64 KiB kernel copy", "MiB/s" },
	[EMPTY_DOORBELL] = { "empty_doorbell", "floor: an empty doorbell", "us", true },
	[BARE_INTERRUPT] = { "bare_interrupt", "floor: a bare interrupt", "us", true },
	[NVME_LOOP] = { "nvme_loop", "floor: NVMe 4 KiB reads by nvme-loop", "1000/s" },
	[NVME_RANDOM_UNMODERATED] = { "nvme_random_unmoderated", "NVMe 4 KiB reads without DIM",
				      "1000/s" },
	[NVME_INTERRUPTS] = { "nvme_interrupts", "interrupts with DIM", "per 100 reads", true },
	[NVME_INTERRUPTS_UNMODERATED] = { "nvme_interrupts_unmoderated", "interrupts without DIM",
					  "per 100 reads", true },
	[ONE_PAIR] = { "one_pair", "64 B writes, one pair", "1000/s" },
	[TWO_PAIRS] = { "two_pairs", "64 B writes, two pairs", "1000/s" },
	[WRITES_ALONE] = { "writes_alone", "64 B writes, alone", "1000/s" },
	[WRITES_IN_CROWD] = { "writes_in_crowd", "64 B writes among 10,000 QPs", "1000/s" },
	[IDLE_WAKEUPS] = { "idle_wakeups", "wake-ups with 10,000 idle QPs", "1/s", true },
	[CONNECT_FEW] = { "connect_1000", "connecting 1,000 QPs", "ms", true },
	[CONNECT_MANY] = { "connect_10000", "connecting 10,000 QPs", "ms", true },
	[FEW_QPS] = { "qps_2000", "2,000 QPs", "ms", true },
	[MANY_QPS] = { "qps_20000", "20,000 QPs", "ms", true },
	[FEW_QPS_MEMORY] = { "qps_2000_memory", "memory of 2,000 QPs", "MiB", true },
	[MANY_QPS_MEMORY] = { "qps_20000_memory", "memory of 20,000 QPs", "MiB", true },
	[FEW_MRS] = { "mrs_2000", "2,000 MRs", "ms", true },
	[MANY_MRS] = { "mrs_20000", "20,000 MRs", "ms", true },
	[FEW_MRS_MEMORY] = { "mrs_2000_memory", "memory of 2,000 MRs", "MiB", true },
	[MANY_MRS_MEMORY] = { "mrs_20000_memory", "memory of 20,000 MRs", "MiB", true },
	[FEW_CQS] = { "cqs_2000", "2,000 CQs", "ms", true },
	[MANY_CQS] = { "cqs_20000", "20,000 CQs", "ms", true },
	[FEW_CQS_MEMORY] = { "cqs_2000_memory", "memory of 2,000 CQs", "MiB", true },
	[MANY_CQS_MEMORY] = { "cqs_20000_memory", "memory of 20,000 CQs", "MiB", true },
	[SHORT_WRITE] = { "write_100_kb", "a write of 100 kB", "us", true },
	[LONG_WRITE] = { "write_1_mb", "a write of 1 MB", "us", true },
	[DEREGISTRATION] = { "deregistration", "deregistration among 1,000 QPs", "us", true },
	[WRITES_BEFORE_RNR] = { "writes_before_rnr", "64 B writes, no QP in RNR", "1000/s" },
	[WRITES_BESIDE_FEW_RNR] = { "writes_beside_rnr_500", "64 B writes, 500 QPs in RNR",
				    "1000/s" },
	[WRITES_BESIDE_MANY_RNR] = { "writes_beside_rnr_5000", "64 B writes, 5,000 QPs in RNR",
				     "1000/s" },
	[FEW_RNR_LOAD] = { "rnr_load_500", "load of 500 QPs in RNR", "% of a CPU", true },
	[MANY_RNR_LOAD] = { "rnr_load_5000", "load of 5,000 QPs in RNR", "% of a CPU", true },
	[QP_MEMORY] = { "qp_memory", "memory per QP beyond its rings", "B", true },
	[RING_MEMORY] = { "ring_memory", "memory per ring beyond its pages", "B", true },
	[PAGE_MEMORY] = { "page_memory", "memory per registered page", "B", true },
	[PINNED_BANDWIDTH] = { "pinned_bandwidth", "64 KiB write, pinned", "MiB/s" },
	[PAGED_BANDWIDTH] = { "paged_bandwidth", "64 KiB write, paged and resident", "MiB/s" },
	[FIRST_TOUCH] = { "first_touch", "64 KiB write, first touch", "MiB/s" },
	[FIRST_TOUCH_SMALL] = { "first_touch_small", "4 KiB write, first touch", "MiB/s" },
	[SPARSE_MEMORY] = { "sparse_memory", "memory per page of a sparse TiB", "B", true },
	[BYSTANDER_LATENCY_99] = { "bystander_latency_99", "read beside a 1 GiB write, 99th", "us",
				   true },
	[BYSTANDER_WAKEUP_99] = { "bystander_wakeup_99", "wake-up beside a 1 GiB write, 99th", "us",
				  true },
	[LONG_WRITES] = { "long_writes", "1 MiB write", "MiB/s" },
	[LONG_WRITE_MMIO] = { "long_write_mmio", "MMIO per 100 writes of 1 MiB", "writes", true },
	[SMALL_WRITE_MMIO] = { "small_write_mmio", "MMIO per 100 writes of 64 B", "writes", true },
	[EVENT_MMIO] = { "event_mmio", "MMIO per 100 sends with events", "writes", true },
	[EVENT_INTERRUPTS] = { "event_interrupts", "per 100 sends with events", "interrupts",
			       true },
};

/* Ratios between vhca's own medians. */
static const struct quotient {
	const char *key;
	const char *title;
	enum figure dividend;
	enum figure divisor;
} quotients[] = {
	{ "write_to_copy", "64 KiB write / kernel copy", WRITE_BANDWIDTH, KERNEL_COPY },
	{ "read_to_copy", "64 KiB read / kernel copy", READ_BANDWIDTH, KERNEL_COPY },
	{ "send_to_copy", "64 KiB send / kernel copy", SEND_BANDWIDTH, KERNEL_COPY },
	{ "dim_interrupts", "interrupts, with / without DIM", NVME_INTERRUPTS,
	  NVME_INTERRUPTS_UNMODERATED },
	{ "dim_reads", "NVMe reads, with / without DIM", NVME_RANDOM, NVME_RANDOM_UNMODERATED },
	{ "paged", "paged and resident / pinned", PAGED_BANDWIDTH, PINNED_BANDWIDTH },
	{ "two_pairs", "two pairs / one pair", TWO_PAIRS, ONE_PAIR },
	{ "crowd", "among 10,000 QPs / alone", WRITES_IN_CROWD, WRITES_ALONE },
	{ "connect", "connecting 10,000 / 1,000 QPs", CONNECT_MANY, CONNECT_FEW },
	{ "qps", "20,000 / 2,000 QPs, time", MANY_QPS, FEW_QPS },
	{ "qps_memory", "20,000 / 2,000 QPs, memory", MANY_QPS_MEMORY, FEW_QPS_MEMORY },
	{ "mrs", "20,000 / 2,000 MRs, time", MANY_MRS, FEW_MRS },
	{ "mrs_memory", "20,000 / 2,000 MRs, memory", MANY_MRS_MEMORY, FEW_MRS_MEMORY },
	{ "cqs", "20,000 / 2,000 CQs, time", MANY_CQS, FEW_CQS },
	{ "cqs_memory", "20,000 / 2,000 CQs, memory", MANY_CQS_MEMORY, FEW_CQS_MEMORY },
	{ "size", "a write of 1 MB / 100 kB", LONG_WRITE, SHORT_WRITE },
	{ "rnr", "beside 5,000 QPs in RNR / none", WRITES_BESIDE_MANY_RNR, WRITES_BEFORE_RNR },
};

static const struct description *describe(enum figure figure)
{
	if (figure < FIRST_WORKLOAD || figure >= FIRST_CONTROL + CONTROLS)
		return &figures[figure];
	return figure < FIRST_CONTROL ? describe_workload(figure - FIRST_WORKLOAD) :
					describe_control(figure - FIRST_CONTROL);
}

/* How many times better vhca does than @device, or 0 if either was not measured. */
static double advantage(enum figure figure, enum device device)
{
	double own = summarize(figure, VHCA).median, other = summarize(figure, device).median;

	if (!own || !other)
		return 0;
	return describe(figure)->is_cost ? other / own : own / other;
}

static const char *ratio_name(void)
{
	return devices[CHECKED].address ? "cost" : "speedup";
}

/* Returns the cost of a check, or else vhca's speedup over the best peer; 0 if there is neither. */
static double ratio_of(enum figure figure)
{
	double least = 0;

	if (devices[CHECKED].address)
		return advantage(figure, CHECKED);
	for (enum device peer = RXE; peer <= SIW; peer++) {
		double ratio = advantage(figure, peer);

		if (ratio && (!least || ratio < least))
			least = ratio;
	}
	return least;
}

/* Returns 0 if either figure was not measured. */
static double divide(const struct quotient *quotient)
{
	double divisor = summarize(quotient->divisor, VHCA).median;

	return divisor ? summarize(quotient->dividend, VHCA).median / divisor : 0;
}

static const char *kernel_release(void)
{
	static struct utsname name;

	must(!uname(&name));
	return name.release;
}

static void write_row(FILE *out, enum figure figure)
{
	char text[80];

	snprintf(text, sizeof(text), "%s, %s", describe(figure)->title, describe(figure)->unit);
	fprintf(out, "%-*s", TITLE_WIDTH, text);
	for_each_device() {
		struct summary summary = summarize(figure, device);
		int digits = summary.median < 100;

		if (!summary.count && !ratio_of(figure) && !summarize(figure, PCI).count)
			break;
		snprintf(text, sizeof(text), "%.*f (%.*f-%.*f)", digits, summary.median, digits,
			 summary.least, digits, summary.greatest);
		fprintf(out, " %20s", summary.count ? text : "");
	}
	if (ratio_of(figure))
		fprintf(out, " %7.1fx", ratio_of(figure));
	fputc('\n', out);
}

void write_table(FILE *out, unsigned int rounds)
{
	fprintf(out, "Linux %s, %ld CPUs; median (range) of %u rounds\n%*s", kernel_release(),
		sysconf(_SC_NPROCESSORS_ONLN), rounds, TITLE_WIDTH, "");
	for_each_device()
		fprintf(out, " %20s", devices[device].label);
	fprintf(out, " %8s\n", ratio_name());

	for (enum figure figure = 0; figure < SWEEP_BANDWIDTH; figure++)
		if (summarize(figure, VHCA).count)
			write_row(out, figure);
	for (size_t i = 0; i < ARRAY_SIZE(quotients); i++)
		if (divide(&quotients[i]))
			fprintf(out, "%-*s %20.2f\n", TITLE_WIDTH, quotients[i].title,
				divide(&quotients[i]));
}

/* Goes before each member of an object or array. */
static void separate(FILE *out, unsigned int *members, const char *space)
{
	fprintf(out, "%s%s", (*members)++ ? "," : "", space);
}

/* Continues an object that has members already. */
static void write_json_devices(FILE *out, enum figure figure)
{
	for_each_device() {
		struct summary summary = summarize(figure, device);

		if (!summary.count)
			continue;
		fprintf(out, ",\n   \"%s\": {\"median\": %g, \"min\": %g, \"max\": %g, ",
			devices[device].label, summary.median, summary.least, summary.greatest);
		fputs("\"samples\": [", out);
		for (unsigned int i = 0; i < summary.count; i++)
			fprintf(out, "%s%g", i ? ", " : "", summary.samples[i]);
		fputs("]}", out);
	}
}

static void write_json_figures(FILE *out)
{
	unsigned int members = 0;

	for (enum figure figure = 0; figure < SWEEP_BANDWIDTH; figure++) {
		if (!summarize(figure, VHCA).count)
			continue;
		separate(out, &members, "\n  ");
		fprintf(out, "\"%s\": {\"title\": \"%s\", \"unit\": \"%s\"",
			describe(figure)->key, describe(figure)->title, describe(figure)->unit);
		if (ratio_of(figure))
			fprintf(out, ", \"%s\": %g", ratio_name(), ratio_of(figure));
		write_json_devices(out, figure);
		fputc('}', out);
	}
}

static void write_json_quotients(FILE *out)
{
	unsigned int members = 0;

	for (size_t i = 0; i < ARRAY_SIZE(quotients); i++) {
		if (!divide(&quotients[i]))
			continue;
		separate(out, &members, "\n  ");
		fprintf(out, "\"%s\": %g", quotients[i].key, divide(&quotients[i]));
	}
}

static void write_json_sweep(FILE *out, enum figure first)
{
	unsigned int members = 0;

	for (int step = 0; step < SWEEP_SIZES && summarize(first, VHCA).count; step++) {
		separate(out, &members, "\n  ");
		fprintf(out, "{\"bytes\": %u", sweep_size(step));
		write_json_devices(out, first + step);
		fputc('}', out);
	}
}

void write_json(FILE *out, unsigned int rounds)
{
	fprintf(out, "{\"kernel\": \"%s\", \"cpus\": %ld, \"rounds\": %u,\n \"figures\": {",
		kernel_release(), sysconf(_SC_NPROCESSORS_ONLN), rounds);
	write_json_figures(out);
	fputs("},\n \"ratios\": {", out);
	write_json_quotients(out);
	fputs("},\n \"bandwidth_by_size\": [", out);
	write_json_sweep(out, SWEEP_BANDWIDTH);
	fputs("],\n \"latency_by_size\": [", out);
	write_json_sweep(out, SWEEP_LATENCY);
	fputs("]}\n", out);
}

/* For plot.gp: a block for each device, under its label. */
void write_sweep(FILE *out)
{
	for_each_device() {
		fprintf(out, "%s\n", devices[device].label);
		for (int step = 0; step < SWEEP_SIZES; step++) {
			struct summary bandwidth = summarize(SWEEP_BANDWIDTH + step, device);
			struct summary latency = summarize(SWEEP_LATENCY + step, device);

			fprintf(out, "%u %g %g %g %g %g %g\n", sweep_size(step), bandwidth.median,
				bandwidth.least, bandwidth.greatest, latency.median, latency.least,
				latency.greatest);
		}
		fputs("\n\n", out);
	}
}
