// SPDX-License-Identifier: GPL-2.0
/* The clock, the CPUs and the kernel's files. */

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

void require(bool condition, const char *text, const char *function)
{
	if (!condition)
		err(1, "%s: %s", function, text);
}

double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	for (int i = 0; i < CPU_SETSIZE; i++)
		if (cpu < 0 || i == cpu)
			CPU_SET(i, &set);
	must(!sched_setaffinity(0, sizeof(set), &set));
}

void on_two_cpus(void *(*first)(void *), void *first_arg, void *(*second)(void *),
		 void *second_arg)
{
	pthread_t thread;

	pin(1);
	must(!pthread_create(&thread, NULL, second, second_arg));
	pin(0);
	first(first_arg);
	must(!pthread_join(thread, NULL));
	pin(ANY_CPU);
}

const char *run(const char *format, ...)
{
	static char line[8 * KIB];
	va_list arguments;
	char *command;
	FILE *output;

	va_start(arguments, format);
	must(vasprintf(&command, format, arguments) > 0);
	va_end(arguments);
	output = popen(command, "r");
	must(output);
	for (*line = 0; fgets(line, sizeof(line), output);)
		;
	if (pclose(output))
		errx(1, "this failed: %s", command);
	free(command);
	return line;
}

void *map_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	must(memory != MAP_FAILED);
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

void write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_TRUNC);
	ssize_t written;

	/* set_event takes one word at a time. */
	while (fd >= 0 && *text && (written = write(fd, text, strlen(text))) > 0)
		text += written;
	if (fd < 0 || *text || close(fd))
		err(1, "%s", path);
}

double sum_in_file(const char *path, const char *label)
{
	FILE *file = fopen(path, "r");
	bool found = false;
	double sum = 0;
	char line[256];

	if (!file)
		err(1, "%s", path);
	while (fgets(line, sizeof(line), file)) {
		const char *text = line + strspn(line, " ");

		if (!strncmp(text, label, strlen(label))) {
			sum += atof(text + strlen(label));
			found = true;
		}
	}
	fclose(file);
	if (!found)
		errx(1, "%s has no line with '%s'", path, label);
	return sum;
}

double free_memory(void)
{
	write_text("/proc/sys/vm/stat_refresh", "1");
	/* Each CPU keeps a list of free pages, which MemFree leaves out. */
	return sum_in_file("/proc/meminfo", "MemFree:") * KIB +
	       sum_in_file("/proc/zoneinfo", "count:") * getpagesize();
}

double idle_seconds(void)
{
	FILE *file = fopen("/proc/uptime", "r");
	double idle;

	must(file && fscanf(file, "%*f %lf", &idle) == 1);
	fclose(file);
	return idle;
}

double read_counter(enum device device, const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/hw_counters/%s",
		 devices[device].name, name);
	return sum_in_file(path, "");
}
