// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: bench --list [wire]
 *        bench ROUNDS DEVICE=ADDRESS... EXPERIMENT...
 *
 * Prints a table, and writes bench.json and sweep.dat into the current directory.
 * Between two nodes, where ADDRESS is the peer's, the same takes several runs:
 *
 *        bench --peer DEVICE=ADDRESS
 *        bench --turn DEVICE=ADDRESS EXPERIMENT... >>SAMPLES
 *        bench --report ROUNDS <SAMPLES
 *
 * So does the cost of a check, for which the second run is made under one:
 *
 *        bench --unchecked ROUNDS DEVICE=ADDRESS... EXPERIMENT... >>SAMPLES
 *        bench --checked ROUNDS DEVICE=ADDRESS... EXPERIMENT... >>SAMPLES
 */

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

/* A check's first hold windows fill whole samples, in which few requests are made. */
#define CHECK_WARM_UPS 10

struct device_info devices[DEVICES] = {
	[VHCA] = { "vhca", "vhca0", NULL },
	[RXE] = { "rxe", "rxe0", NULL },
	[SIW] = { "siw", "siw0", NULL },
	[PCI] = { "pci", "pci0", NULL },
	[CHECKED] = { "checked", "", NULL },
	[UNMODERATED] = { "unmoderated", "vhca1", NULL },
};

static struct experiment {
	const char *name;
	void (*measure)(void);
	bool crosses_wire;
	bool chosen;
} experiments[] = {
	{ "floors", measure_floors, false },
	{ "bandwidth", measure_bandwidth, true },
	{ "rate", measure_rate, true },
	{ "latency", measure_latency, true },
	{ "workloads", measure_workloads, false },
	{ "control", measure_control, false },
	{ "nvme", measure_nvme, false },
	{ "nfs", measure_nfs, false },
	{ "mpi", measure_mpi, false },
	{ "pairs", measure_pairs, false },
	{ "crowd", measure_crowd, false },
	{ "scale", measure_scale, false },
	{ "deregistration", measure_deregistration, false },
	{ "rnr", measure_rnr, false },
	{ "memory", measure_memory, false },
	{ "paging", measure_paging, false },
	{ "bystanders", measure_bystanders, false },
	{ "buses", measure_buses, false },
	{ "sweep", measure_sweep, false },
};

static void take_argument(char *argument)
{
	const char *name = strsep(&argument, "=");

	for (enum device device = 0; argument && device < DEVICES; device++) {
		if (!strcmp(name, devices[device].name)) {
			devices[device].address = argument;
			return;
		}
	}
	for (size_t i = 0; !argument && i < ARRAY_SIZE(experiments); i++) {
		if (!strcmp(name, experiments[i].name)) {
			experiments[i].chosen = true;
			return;
		}
	}
	errx(2, "'%s' is no device and no experiment", name);
}

static FILE *create(const char *path)
{
	FILE *file = fopen(path, "w");

	if (!file)
		err(1, "%s", path);
	return file;
}

static void report(unsigned int rounds)
{
	FILE *json = create("bench.json"), *sweep = create("sweep.dat");

	write_table(stdout, rounds);
	write_json(json, rounds);
	write_sweep(sweep);
	must(!fclose(json) && !fclose(sweep));
}

static void list(bool wire)
{
	for (size_t i = 0; i < ARRAY_SIZE(experiments); i++)
		if (!wire || experiments[i].crosses_wire)
			puts(experiments[i].name);
}

static void take_arguments(char **arguments)
{
	while (*arguments)
		take_argument(*arguments++);
}

static void run_round(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(experiments); i++)
		if (experiments[i].chosen)
			experiments[i].measure();
}

/* Moves the one device that is named to devices[VHCA]. Returns its former index. */
static enum device take_only_device(char **arguments)
{
	enum device device;
	struct device_info info;

	take_arguments(arguments);
	device = devices[VHCA].address ? VHCA : RXE;
	info = devices[device];
	must(info.address);
	devices[device].address = NULL;
	devices[VHCA] = info;
	devices[VHCA].is_remote = true;
	return device;
}

static void take_turn(char **arguments)
{
	enum device device = take_only_device(arguments);

	run_round();
	stop_peer();
	write_samples(stdout, device);
}

static void run_rounds(int rounds, int warm_ups, char **arguments)
{
	if (rounds < 1 || rounds > MAX_ROUNDS)
		errx(2, "there can be 1 to %d rounds", MAX_ROUNDS);
	take_arguments(arguments);
	must(devices[VHCA].address && devices[UNMODERATED].address);

	for (int round = 1; round <= warm_ups; round++) {
		fprintf(stderr, "vhca: warm-up %d of %d\n", round, warm_ups);
		run_round();
	}
	discard_samples();
	for (int round = 1; round <= rounds; round++) {
		fprintf(stderr, "vhca: round %d of %d\n", round, rounds);
		run_round();
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "--list")) {
		list(argc > 2);
	} else if (!strcmp(mode, "--peer")) {
		take_only_device(argv + 2);
		run_peer(&devices[VHCA]);
	} else if (!strcmp(mode, "--turn")) {
		take_turn(argv + 2);
	} else if (!strcmp(mode, "--report") && argc == 3) {
		read_samples(stdin);
		report(atoi(argv[2]));
	} else if (!strcmp(mode, "--unchecked") && argc > 2) {
		run_rounds(atoi(argv[2]), 1, argv + 3);
		write_samples(stdout, VHCA);
	} else if (!strcmp(mode, "--checked") && argc > 2) {
		run_rounds(atoi(argv[2]), CHECK_WARM_UPS, argv + 3);
		write_samples(stdout, CHECKED);
	} else {
		run_rounds(atoi(mode), 0, argv + 2);
		report(atoi(mode));
	}
	return 0;
}
