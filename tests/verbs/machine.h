/* SPDX-License-Identifier: GPL-2.0 */
/* What a test asks of the machine, apart from the device. */
#ifndef VHCA_TESTS_MACHINE_H
#define VHCA_TESTS_MACHINE_H

#include <net/if.h>

#include "fixture.h"

#define NETDEV_NAME "vhcanet0"

/* The number after @label, on the first line of the file that starts with it. */
u64 number_in(const char *path, const char *label);
void write_number(const char *path, u64 value);

/* Have the kernel add up its per-CPU counts, so that /proc/meminfo and vmstat are exact. */
void refresh_statistics(void);

/* The bytes that count against this process's RLIMIT_MEMLOCK. */
u64 locked_memory(void);
/* Call this before the device is opened: it drops a capability, and uverbs refuses a change. */
void limit_locked_memory(u64 bytes);

/* Enlarge the hugetlb pool until the test is over. */
void reserve_huge_pages(u64 count);

void netdev_ioctl(unsigned long request, struct ifreq *ifreq);
/* Turn ARP off until the test is over. With ARP, ib_core refuses an address that nobody has. */
void resolve_every_address(void);

/* VHCA_SOAK=1 asks for the counts that take minutes. */
bool soaking(void);
#define SOAK(id) TEST_WITH_LIMIT(id, 1500)

#endif /* VHCA_TESTS_MACHINE_H */
