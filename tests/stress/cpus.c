// SPDX-License-Identifier: GPL-2.0
/* No event may be lost while its vector moves, or its CPU goes. */
#include <stdio.h>

#include "stress.h"

#define CPU_1_ONLINE "/sys/devices/system/cpu/cpu1/online"
#define MAX_IRQS 20

static int find_irqs(int *irqs)
{
	FILE *file = fopen("/proc/interrupts", "r");
	char line[512];
	int count = 0;

	ASSERT(file);
	while (count < MAX_IRQS && fgets(line, sizeof(line), file))
		if (strstr(line, " " DEVICE_NAME "-"))
			irqs[count++] = atoi(line);
	fclose(file);
	ASSERT_GE(count, 3);
	return count;
}

static void move_irq(int irq, int cpu)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/irq/%d/smp_affinity_list", irq);
	write_number(path, cpu);
}

static void bring_back(const void *path)
{
	write_number(path, 1);
}

TEST_WITH_LIMIT(cpus_and_affinities_change, 600)
{
	int irqs[MAX_IRQS], count = find_irqs(irqs);
	u32 seed = option("VHCA_SEED", 1);

	test_cleanup(bring_back, CPU_1_ONLINE, sizeof(CPU_1_ONLINE));
	start_bystander();
	for (int round = 0; round < (soaking() ? 20 : 4); round++) {
		for (int i = 0; i < 30; i++)
			move_irq(irqs[next_random(&seed) % count], next_random(&seed) % 2);
		await_bystander();
		for (int i = 0; i < count; i++)
			move_irq(irqs[i], 1);
		write_number(CPU_1_ONLINE, 0);
		await_bystander();
		write_number(CPU_1_ONLINE, 1);
	}
	stop_bystander();
}
