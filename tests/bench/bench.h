/* SPDX-License-Identifier: GPL-2.0 */
/* The benchmark: experiments record samples of figures, and a report sums them up. */

#ifndef VHCA_BENCH_H
#define VHCA_BENCH_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define KIB 1024U
#define MIB (1024 * KIB)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

/* A sample is short, so that all devices are measured under the same load on the host. */
#define SAMPLE_SECONDS 0.2

enum device {
	VHCA,
	RXE,
	SIW,
	PCI,	/* vhca on its other bus, which does not count as a peer */
	CHECKED,	/* vhca under a check, which does not either */
	COMPARED,
	UNMODERATED = COMPARED,	/* a second vhca, without DIM */
	DEVICES
};

struct device_info {
	const char *label;
	const char *name;
	const char *address;	/* NULL if the kernel lacks the device */
	bool is_remote;		/* the address is that of a peer on another node */
};

extern struct device_info devices[DEVICES];

/* The sweep's sizes are 64 B and each fourth power of two from there. */
#define SWEEP_SIZES 8
#define sweep_size(step) (64U << 2 * (step))

/* The rows of the tables in workloads.c and control.c. */
#define WORKLOADS 27
#define CONTROLS 13

enum figure {
	WRITE_BANDWIDTH,
	READ_BANDWIDTH,
	SEND_BANDWIDTH,
	SINGLE_WRITES,
	LISTED_WRITES,
	SEND_LATENCY,
	SEND_LATENCY_99,
	READ_LATENCY,
	EVENT_LATENCY,
	NVME_RANDOM,
	NVME_SINGLE,
	NVME_SEQUENTIAL,
	NFS_RANDOM,
	NFS_SEQUENTIAL,
	NFS_WRITES,
	ALLREDUCE_SMALL,
	ALLREDUCE_LARGE,
	FIRST_WORKLOAD,
	FIRST_CONTROL = FIRST_WORKLOAD + WORKLOADS,
	KERNEL_COPY = FIRST_CONTROL + CONTROLS,
	NULL_CALL,
	PIPE_WAKEUP,
	EMPTY_DOORBELL,
	BARE_INTERRUPT,
	NVME_LOOP,
	NVME_RANDOM_UNMODERATED,
	NVME_INTERRUPTS,
	NVME_INTERRUPTS_UNMODERATED,
	ONE_PAIR,
	TWO_PAIRS,
	WRITES_ALONE,
	WRITES_IN_CROWD,
	IDLE_WAKEUPS,
	CONNECT_FEW,
	CONNECT_MANY,
	FEW_QPS,
	MANY_QPS,
	FEW_QPS_MEMORY,
	MANY_QPS_MEMORY,
	FEW_MRS,
	MANY_MRS,
	FEW_MRS_MEMORY,
	MANY_MRS_MEMORY,
	FEW_CQS,
	MANY_CQS,
	FEW_CQS_MEMORY,
	MANY_CQS_MEMORY,
	SHORT_WRITE,
	LONG_WRITE,
	DEREGISTRATION,
	WRITES_BEFORE_RNR,
	WRITES_BESIDE_FEW_RNR,
	WRITES_BESIDE_MANY_RNR,
	FEW_RNR_LOAD,
	MANY_RNR_LOAD,
	QP_MEMORY,
	RING_MEMORY,
	PAGE_MEMORY,
	PINNED_BANDWIDTH,
	PAGED_BANDWIDTH,
	FIRST_TOUCH,
	FIRST_TOUCH_SMALL,
	SPARSE_MEMORY,
	BYSTANDER_LATENCY_99,
	BYSTANDER_WAKEUP_99,
	LONG_WRITES,
	LONG_WRITE_MMIO,
	SMALL_WRITE_MMIO,
	EVENT_MMIO,
	EVENT_INTERRUPTS,
	SWEEP_BANDWIDTH,
	SWEEP_LATENCY = SWEEP_BANDWIDTH + SWEEP_SIZES,
	FIGURES = SWEEP_LATENCY + SWEEP_SIZES
};

struct description {
	const char *key;
	const char *title;
	const char *unit;
	bool is_cost;
};

const struct description *describe_workload(unsigned int index);
const struct description *describe_control(unsigned int index);

/* samples.c */

#define MAX_ROUNDS 100

struct summary {
	unsigned int count;
	double median;
	double least;
	double greatest;
	const double *samples;
};

void record(enum figure figure, enum device device, double value);
struct summary summarize(enum figure figure, enum device device);
void discard_samples(void);
/* Sorts @values. */
double percentile(double *values, size_t count, unsigned int percent);
/* Samples as text, for another run of this program. All are written as @device's. */
void write_samples(FILE *out, enum device device);
void read_samples(FILE *in);

/* peer.c */

void run_peer(const struct device_info *device);
void stop_peer(void);

/* report.c */

void write_table(FILE *out, unsigned int rounds);
void write_json(FILE *out, unsigned int rounds);
void write_sweep(FILE *out);

/* Experiments. Each call takes one sample of its figures. */

void measure_bandwidth(void);
void measure_rate(void);
void measure_latency(void);
void measure_sweep(void);
void measure_floors(void);
void measure_workloads(void);
void measure_control(void);
void measure_nvme(void);
void measure_nfs(void);
void measure_mpi(void);
void measure_pairs(void);
void measure_crowd(void);
void measure_scale(void);
void measure_deregistration(void);
void measure_rnr(void);
void measure_memory(void);
void measure_paging(void);
void measure_bystanders(void);
void measure_buses(void);

/* system.c */

/* Ends the program unless @condition holds, naming it and errno. */
#define must(condition) require(condition, #condition, __func__)
void require(bool condition, const char *text, const char *function);

double seconds(void);
/* Keeps the calling thread on one CPU, or with ANY_CPU lets it go. */
#define ANY_CPU -1
void pin(int cpu);
/* Runs @first on CPU 0 and @second on CPU 1, and waits for both. */
void on_two_cpus(void *(*first)(void *), void *first_arg, void *(*second)(void *),
		 void *second_arg);
/* Runs a command line with the shell. Returns the last line that it printed. */
__attribute__((format(printf, 1, 2))) const char *run(const char *format, ...);
/* Anonymous memory in small pages, whatever the kernel's default. */
void *map_memory(size_t size);
void write_text(const char *path, const char *text);
/* The sum of the numbers that follow @label at the start of a line, blanks aside. */
double sum_in_file(const char *path, const char *label);
/* The time for which the CPUs have been idle since the boot, all together. */
double idle_seconds(void);
/* One of a vhca device's hardware counters. */
double read_counter(enum device device, const char *name);
/* Bytes that nobody has allocated. */
double free_memory(void);

/* Loops over the devices that are compared, in a variable named "device". */
#define for_each_device() \
	for (enum device device = 0; device < COMPARED; device = next_device(device))

static inline enum device next_device(enum device device)
{
	do
		device++;
	while (device < COMPARED && !devices[device].address);
	return device;
}

#endif
