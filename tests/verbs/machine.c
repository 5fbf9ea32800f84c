// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <linux/capability.h>

#include "machine.h"

#define HUGE_PAGES "/proc/sys/vm/nr_hugepages"

static FILE *open_file(const char *path, const char *mode)
{
	FILE *file = fopen(path, mode);

	if (!file)
		FAIL("%s: %m", path);
	return file;
}

u64 number_in(const char *path, const char *label)
{
	FILE *file = open_file(path, "r");
	char line[256];

	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, label, strlen(label))) {
			fclose(file);
			return strtoull(line + strlen(label), NULL, 10);
		}
	}
	FAIL("%s has no \"%s\"", path, label);
}

void write_number(const char *path, u64 value)
{
	FILE *file = open_file(path, "w");

	fprintf(file, "%llu\n", value);
	ASSERT_EQ(fclose(file), 0);
}

void refresh_statistics(void)
{
	write_number("/proc/sys/vm/stat_refresh", 1);
}

u64 locked_memory(void)
{
	return number_in("/proc/self/status", "VmPin:") * KIB;
}

void limit_locked_memory(u64 bytes)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3];
	struct rlimit limit = { bytes, bytes };

	ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	ASSERT_EQ(syscall(SYS_capget, &header, caps), 0);
	caps[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
	ASSERT_EQ(syscall(SYS_capset, &header, caps), 0);
}

static void restore_huge_pages(const void *count)
{
	write_number(HUGE_PAGES, *(const u64 *)count);
}

void reserve_huge_pages(u64 count)
{
	u64 before = number_in(HUGE_PAGES, "");

	test_cleanup(restore_huge_pages, &before, sizeof(before));
	write_number(HUGE_PAGES, before + count);
	ASSERT_EQ(number_in(HUGE_PAGES, ""), before + count);
}

void netdev_ioctl(unsigned long request, struct ifreq *ifreq)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	ASSERT_EQ(ioctl(fd, request, ifreq), 0);
	close(fd);
}

static void restore_flags(const void *saved)
{
	struct ifreq ifreq = *(const struct ifreq *)saved;

	netdev_ioctl(SIOCSIFFLAGS, &ifreq);
}

void resolve_every_address(void)
{
	struct ifreq ifreq = { .ifr_name = NETDEV_NAME };

	netdev_ioctl(SIOCGIFFLAGS, &ifreq);
	if (ifreq.ifr_flags & IFF_NOARP)
		return;
	test_cleanup(restore_flags, &ifreq, sizeof(ifreq));
	ifreq.ifr_flags |= IFF_NOARP;
	netdev_ioctl(SIOCSIFFLAGS, &ifreq);
}

bool soaking(void)
{
	return !strcmp(getenv("VHCA_SOAK") ?: "", "1");
}
