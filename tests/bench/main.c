// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: bench --list
 *        bench ROUNDS DEVICE=ADDRESS... EXPERIMENT...
 *
 * Prints a table, and writes bench.json and sweep.dat into the current directory.
 */

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

struct device_info devices[DEVICES] = {
	[VHCA] = { "vhca", "vhca0", NULL },
	[RXE] = { "rxe", "rxe0", NULL },
	[SIW] = { "siw", "siw0", NULL },
	[UNMODERATED] = { "unmoderated", "vhca1", NULL },
};

static struct experiment {
	const char *name;
	void (*measure)(void);
	bool chosen;
} experiments[] = {
	{ "floors", measure_floors, false },
	{ "bandwidth", measure_bandwidth, false },
	{ "rate", measure_rate, false },
	{ "latency", measure_latency, false },
	{ "nvme", measure_nvme, false },
	{ "pairs", measure_pairs, false },
	{ "crowd", measure_crowd, false },
	{ "memory", measure_memory, false },
	{ "bystanders", measure_bystanders, false },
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

int main(int argc, char **argv)
{
	int rounds = argc > 1 ? atoi(argv[1]) : 0;

	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (size_t i = 0; i < ARRAY_SIZE(experiments); i++)
			puts(experiments[i].name);
		return 0;
	}

	if (rounds < 1 || rounds > MAX_ROUNDS)
		errx(2, "there can be 1 to %d rounds", MAX_ROUNDS);
	for (int i = 2; i < argc; i++)
		take_argument(argv[i]);
	must(devices[VHCA].address && devices[UNMODERATED].address);

	for (int round = 1; round <= rounds; round++) {
		fprintf(stderr, "vhca: round %d of %d\n", round, rounds);
		for (size_t i = 0; i < ARRAY_SIZE(experiments); i++)
			if (experiments[i].chosen)
				experiments[i].measure();
	}
	report(rounds);
	return 0;
}
