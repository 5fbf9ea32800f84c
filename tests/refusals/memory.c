// SPDX-License-Identifier: GPL-2.0
/* Registering memory, and running out of resources. */
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "refusals.h"

#define PAGE 4096
#define WRITE IBV_ACCESS_LOCAL_WRITE
/* Older headers lack these. */
#define ACCESS_FLUSH_PERSISTENT (1 << 9)
#define CAP_FLUSH_PERSISTENT (1ull << 39)

static char *map(int pages, int flags, int fd)
{
	char *start = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, flags, fd, 0);

	NEED(start != MAP_FAILED);
	return start;
}

static void refuse_mappings(void)
{
	char *start = map(4, MAP_PRIVATE | MAP_ANONYMOUS, -1), path[] = "/run/a file XXXXXX";
	int fd = mkstemp(path);
	char *file = map(2, MAP_SHARED, fd);

	NEED(!mprotect(start + PAGE, PAGE, PROT_READ) && !mprotect(start + 2 * PAGE, PAGE, 0));
	refused(!ibv_reg_mr(pd, start + 8, 3 * PAGE, WRITE),
		"read-only errno=EFAULT bad_address=%p offset=4088 permissions=r--p mapping=anonymous",
		start + PAGE);
	/* For reading, Linux 6.1 pins even a page that has no access. */
	refused(!ibv_reg_mr(pd, start + 2 * PAGE, PAGE, IBV_ACCESS_LOCAL_WRITE),
		"no-access offset=0");
	NEED(!munmap(start + PAGE, PAGE));
	refused(!ibv_reg_mr(pd, start, PAGE + 1, WRITE),
		"unmapped address=%p length=4097 offset=4096", start);
	refused(!ibv_reg_mr(pd, NULL, 8, WRITE), "null-address length=8");
	NEED(!ftruncate(fd, 1));
	refused(!ibv_reg_mr(pd, file, 2 * PAGE, WRITE),
		"past-end-of-file offset=4096 mapping=/run/a?file?%s", path + sizeof(path) - 7);
	unlink(path);
}

void refuse_memory(void)
{
	struct ibv_device_attr_ex device;
	static char bytes[8];

	NEED(!ibv_query_device_ex(context, NULL, &device));
	if (device.device_cap_flags_ex & CAP_FLUSH_PERSISTENT)
		refused(!ibv_reg_mr(pd, bytes, 8, WRITE | ACCESS_FLUSH_PERSISTENT),
			"not-persistent errno=EOPNOTSUPP");
	refused(!ibv_reg_mr(pd, bytes, 8, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ),
		"no-local-write verb=ibv_reg_mr value=IBV_ACCESS_REMOTE_WRITE");
	refused(!ibv_reg_mr(pd, bytes, 8, 0x8001), "unknown-flags value=0x8001 unknown=0x8000");
	refused(!ibv_reg_mr(pd, bytes, -8, IBV_ACCESS_ON_DEMAND), "length address=%p", bytes);
	refused(!ibv_reg_mr(pd, bytes, -8, 0), "length address=%p", bytes);
	refused(!ibv_reg_mr_iova(pd, bytes, 8, (uintptr_t)bytes + 1, 0), "iova iova=%p", bytes + 1);
	refused(ibv_rereg_mr(NEED(ibv_reg_mr(pd, bytes, 8, 0)), IBV_REREG_MR_CHANGE_ACCESS, NULL,
			     NULL, 0, WRITE), "no-rereg");
	refused(!ibv_alloc_mw(pd, 3), "unsupported verb=ibv_alloc_mw argument=type value=3");
	refuse_mappings();
}

static void set_limit(int resource, rlim_t value)
{
	NEED(!setrlimit(resource, &(struct rlimit) { value, value }));
}

static void drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	NEED(!syscall(SYS_capset, &header, none));
}

/* The scenario has set max_qp to 1, and a fault for the second PD. No other group can follow. */
void refuse_resources(void)
{
	struct ibv_qp *qp = qp_in(IBV_QPT_UD, IBV_QPS_RESET);
	struct ibv_qp_init_attr shape = qp_shape(IBV_QPT_RC);
	char *start = map(64, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	refused(!ibv_alloc_pd(context), "fault verb=ibv_alloc_pd errno=ENOMEM");
	set_limit(RLIMIT_MEMLOCK, 32 * PAGE);
	refused(!ibv_create_qp(pd, &shape), "too-many limit=1");
	drop_capabilities();
	refused(!ibv_reg_mr(pd, start + 1, 32 * PAGE, 0), "memlock value=%d limit=%d", 33 * PAGE,
		32 * PAGE);
	refused(!ibv_create_cq(context, 4095, NULL, NULL, 0), "memlock verb=ibv_create_cq value=%d",
		65 * PAGE);
	set_limit(RLIMIT_MEMLOCK, 0);
	refused(!ibv_reg_mr(pd, start, 1, 0), "memlock errno=EPERM limit=0");
	refused(ibv_modify_qp(qp, WITH(qp_attr(qp, IBV_QPS_INIT), qkey, 0x80000001),
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
		"controlled-qkey value=0x80000001");
	set_limit(RLIMIT_NOFILE, 3);
	refused(!ibv_create_comp_channel(context), "file-limit limit=3");
}

/* The scenario has lowered vm.max_map_count. Neighbours with other rights are not merged. */
void refuse_mapping(void)
{
	int rights = 0;

	while (mmap(NULL, PAGE, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
		rights ^= PROT_READ;
	refused(!ibv_create_cq(context, 1, NULL, NULL, 0), "mapping-limit limit=1000");
}

void refuse_dead_device(void)
{
	NEED(!system("vhca fault device-fatal >&2"));
	refused(!ibv_create_cq(context, 1, NULL, NULL, 0), "device-failed errno=EIO");
}
